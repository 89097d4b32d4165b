"""Driving the debugger as a user does: by keys, and by reading the screen."""

import asyncio
import functools
import time
from contextlib import asynccontextmanager
from pathlib import Path

from textual.events import Key, MouseScrollDown
from textual.keys import _character_to_key

from hybridviz.session.settings import Settings
from hybridviz.tui.app import DebuggerApp
from hybridviz.tui.state.debugger import Debugger

SCRIPTS, TRACES = Path(__file__).parent / "scripts", Path(__file__).parent / "traces"
CONFLICT, DEFERRED = TRACES / "conflict.jsonl", TRACES / "deferred.jsonl"
PATIENCE = 60  # Only a failing test waits this long.


def journey(test):
    """Run an async test without a plugin."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(line.rstrip() for line in self.lines)

    @property
    def status(self):
        return self.lines[0]

    @property
    def caption(self):
        return self.lines[2]

    def pane(self, name):
        """What one pane shows, with its frame."""
        assert name in (panes := self.app.panes.panes), f"the panes are {', '.join(panes)}"
        pane = panes[name]
        assert pane.display, f"{name} is hidden:\n{self.screen}"
        x, y, width, height = pane.region
        return "\n".join(line[x : x + width] for line in self.lines[y : y + height])

    def row(self, name, text):
        """The first line of a pane that has `text`, with single spaces."""
        found = [line for line in self.pane(name).splitlines() if text in line]
        assert found, f"no {text!r} in {name}:\n{self.screen}"
        return " ".join(found[0].split())

    def selected(self, name):
        return self.row(name, "▌")

    async def settle(self):
        """Until every key is handled and the screen is laid out. Nothing here depends on the clock."""
        await asyncio.wait_for(self.app.typed_ahead.join(), PATIENCE)
        for _ in range(2):
            await self.pilot.pause(0)
            drawn = asyncio.Event()
            if self.app.is_running and self.app.screen.call_after_refresh(drawn.set):
                await asyncio.wait_for(drawn.wait(), PATIENCE)

    async def press(self, *keys):
        """All at once, as over a slow link. Pilot's own `press` guesses from CPU time when a key is done."""
        for key in keys:
            name = key if len(key) > 1 or key.isalnum() else _character_to_key(key)
            await self.app.on_event(Key(name, key if len(key) == 1 else None))
        await self.settle()

    async def type(self, text):
        await self.press(*text, "enter")

    async def until(self, text, where=lambda user: user.screen):
        deadline = time.monotonic() + PATIENCE
        while text not in where(self):
            assert time.monotonic() < deadline, f"{text!r} never appeared:\n{self.screen}"
            await asyncio.sleep(0.02)
        await self.settle()

    async def repeat(self, key, text, most=40):
        """Press `key` until the caption has `text`."""
        for _ in range(most):
            await self.press(key)
            if text in self.caption:
                return
        raise AssertionError(f"{key} never led to {text!r}:\n{self.screen}")

    async def click(self, text, times=1):
        await self.pilot.click(offset=self.place(text), times=times)
        await self.settle()

    async def wheel(self, text):
        await self.app.on_event(MouseScrollDown(None, *self.place(text), 0, 1, 0, False, False, False))
        await self.settle()

    def place(self, text):
        assert text in self.screen, f"no {text!r} in:\n{self.screen}"
        return next((line.index(text), y) for y, line in enumerate(self.lines) if text in line)


@asynccontextmanager
async def debugging(target, size=(160, 44), breakpoints=(), waits=True, watches=(), **settings):
    debugger = Debugger(str(target), Settings(**settings), breakpoints, watches)
    try:
        app = DebuggerApp(debugger)
        async with app.run_test(size=size) as pilot:
            user = User(app, pilot)
            while waits and debugger.is_busy and not debugger.live:
                await asyncio.sleep(0.02)
            await user.settle()
            yield user
    finally:
        debugger.close()
