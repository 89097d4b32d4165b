"""JSON Lines on the two pipes that the debugger passed down."""

from __future__ import annotations

import json
import os
import select
from typing import Any

Message = dict[str, Any]  # one JSON object


class Channel:
    """The script's end of the pipes.

    The process ends if the debugger is gone.
    """

    def __init__(self, commands: int, replies: int) -> None:
        self._commands, self._replies, self._unread = commands, replies, b""

    @property
    def has_command(self) -> bool:
        return bool(self._unread) or self._is_readable(wait=False)

    def _is_readable(self, wait: bool) -> bool:
        poller = select.poll()
        poller.register(self._commands, select.POLLIN)
        return bool(poller.poll(None if wait else 0))

    def receive(self, wait: bool) -> Message | None:
        while b"\n" not in self._unread:
            if not self._is_readable(wait):
                return None
            self._unread += os.read(self._commands, 1 << 16) or os._exit(1)
        line, _, self._unread = self._unread.partition(b"\n")
        message: Message = json.loads(line)
        return message

    def send(self, reply: Message) -> None:
        data = json.dumps(reply).encode() + b"\n"
        try:
            while data:
                data = data[os.write(self._replies, data) :]
        except BrokenPipeError:
            os._exit(1)
