"""Handling keys that arrive together, as over a slow link, as if they had been typed slowly."""

from __future__ import annotations

import asyncio
import contextlib

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

_GLANCE = 0.05


class OrderedKeysApp(App[None]):
    """An app in which each key waits until the last, and any message that it caused, is handled.

    Textual routes a key by the focus when it arrives, which the key before may be about to move.
    """

    def __init__(self) -> None:
        super().__init__()
        self.typed_ahead: asyncio.Queue[events.Key | events.Paste] = asyncio.Queue()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.typed_ahead.put_nowait(event)
        else:
            await super().on_event(event)

    def on_ready(self) -> None:
        self.run_worker(self._pass_keys())

    async def _pass_keys(self) -> None:
        while True:
            await super().on_event(await self.typed_ahead.get())
            for _ in range(3):
                for node in (self.focused or self.screen).ancestors_with_self if self.screen_stack else ():
                    await _drained(node)
            self.typed_ahead.task_done()


async def _drained(node: MessagePump) -> None:
    reached = asyncio.Event()
    is_posted = node.post_message(events.Callback(reached.set))
    while is_posted and node.is_running and not reached.is_set():  # It may be removed before it answers.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_GLANCE):
                await reached.wait()
