"""`hybridviz debug` in a real pseudo-terminal."""

import os
import re
import select
import subprocess
import sys
import termios
import time
from pathlib import Path

import pyte

ROOT = Path(__file__).parents[2]


class Terminal:
    def __init__(self, *arguments, size=(120, 36), **environment):
        self.near, far = os.openpty()
        termios.tcsetwinsize(far, size[::-1])
        self.process = subprocess.Popen(
            [sys.executable, "-m", "hybridviz", "debug", *map(str, arguments)],
            stdin=far,
            stdout=far,
            stderr=far,
            cwd=ROOT,
            env=os.environ | {"TERM": "xterm-256color"} | environment,
        )
        os.close(far)
        self.seen, self.screen = b"", pyte.Screen(*size)
        self.emulator, self.unshown = pyte.ByteStream(self.screen), b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.near)

    def read(self, seconds):
        """Whether anything came in that time."""
        if not select.select([self.near], [], [], seconds)[0]:
            return False
        data = os.read(self.near, 1 << 16)
        self.seen, self.unshown = self.seen + data, self.unshown + data
        return True

    def expect(self, pattern, patience=60):
        """Wait for it among what was written since the last key."""
        deadline = time.monotonic() + patience
        while not (found := re.search(pattern.encode(), self.seen)):
            assert time.monotonic() < deadline, f"{pattern!r} never appeared after {self.seen[-2000:]!r}"
            self.read(0.1)
        return found

    def expect_on_screen(self, pattern, patience=60):
        """Wait until a terminal would show it."""
        deadline = time.monotonic() + patience
        while True:
            self.emulator.feed(self.unshown)
            self.unshown, shown = b"", "\n".join(self.screen.display)
            if re.search(pattern, shown):
                return
            assert time.monotonic() < deadline, f"{pattern!r} never appeared:\n{shown}"
            self.read(0.1)

    def send(self, keys):
        self.seen = b""
        os.write(self.near, keys.encode())
