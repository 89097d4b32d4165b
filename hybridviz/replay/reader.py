"""Reading a trace file, whole or while it grows."""

from __future__ import annotations

import os
from codecs import BOM_UTF8
from typing import BinaryIO

from ..errors import InputError
from ..schema import events
from .log import Log

MAX_BYTES = 4 << 30
MAX_LINE_BYTES = 256 << 20
_FIRST_BYTES = b'{"e":"run.started"'


class Reader:
    """Feeds `log` from a file. A last line that is not whole is left for the next `poll`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self.log = os.fspath(path), Log()
        self.offset = self._lines = 0

    def poll(self, limit: int | None = None) -> int:
        """Take up to `limit` new events, and say how many there were."""
        count = 0
        try:
            with open(self.path, "rb") as stream:
                if self.offset == 0:
                    self._check_start(stream.read(64))
                if (size := os.fstat(stream.fileno()).st_size) > MAX_BYTES:
                    raise InputError(f"{self.path} is too large: {size} bytes, of at most {MAX_BYTES}")
                stream.seek(self.offset)
                while count != limit and (line := self._whole_line(stream)):
                    self._take(line)
                    self.offset, count = self.offset + len(line), count + 1
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        if count:
            self.log.label_roots()
        return count

    def _check_start(self, start: bytes) -> None:
        if not _FIRST_BYTES.startswith(start.removeprefix(BOM_UTF8)[: len(_FIRST_BYTES)]):
            raise InputError(f"{self.path} is not a hybridviz trace")
        self.offset = len(BOM_UTF8) * start.startswith(BOM_UTF8)

    def _whole_line(self, stream: BinaryIO) -> bytes | None:
        line = stream.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise InputError(f"{self.path} is damaged: line {self._lines + 1} is over {MAX_LINE_BYTES} bytes")
        return line if line.endswith(b"\n") else None

    def _take(self, line: bytes) -> None:
        self._lines += 1
        try:
            event = events.decode(line)
            if isinstance(event, events.RunStarted) and event.format > events.FORMAT_VERSION:
                raise InputError(
                    f"{self.path} is in trace format {event.format}, and this release reads up to "
                    f"{events.FORMAT_VERSION}; upgrade hybridviz"
                )
            if event is not None:
                self.log.add(event)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, StopIteration):
            raise InputError(f"{self.path} is damaged at line {self._lines}") from None


def read(path: str | os.PathLike[str]) -> Log:
    reader = Reader(path)
    reader.poll()
    return reader.log
