"""RecordIO: a `.rec` file of byte strings, its `.idx` file of offsets, and the labelled header of a record.

A record is a marker, a word with its kind and length, its bytes, and padding to a multiple of four. Where
the bytes hold the marker at such a multiple, the record is split there into parts. So a marker at a multiple
of four always begins a part, and a reader can find a record from any offset.
"""

from __future__ import annotations

import io
import os
import stat
import struct
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from ..errors import BadArgument, BadFile, BadRecord, MissingFile, MissingRecordFile, Unsupported
from ..record import Site, birthplace
from .files import PathLike, reading, recognise

K = TypeVar("K")

MARKER = b"\x0a\x23\xd7\xce"
HEADER = struct.Struct("<IfQQ")
_PART = struct.Struct("<4sI")
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_SEARCH_BYTES = 1 << 16

RESTORE = "copy or pack the file again (`hybridviz show` lists its damage)"
REINDEX = "use the index that was written with this record file, or write a new one (docs/recordio.md)"

_latest = threading.local()


class IRHeader(NamedTuple):
    """What precedes an image in a record. `flag` counts the labels if `label` is an array, and is else 0."""

    flag: int
    label: float | np.ndarray
    id: int
    id2: int


class Record(NamedTuple):
    """One record's bytes, and where in its file they came from.

    `end` is the offset of the next record, and `made` the user's line that opened the file.
    """

    content: bytes
    path: str
    offset: int
    end: int
    made: Site | None

    def __str__(self) -> str:
        return f"the record at offset {self.offset} of {self.path}"

    def error(self, problem: str, fix: str = "pack the file again, with that record mended") -> BadRecord:
        return BadRecord(f"{self} {problem}", file=self.path, offset=self.offset, made=self.made, fix=fix)

    def handed_out(self) -> bytes:
        """The content, for code that passes bare bytes on. `record_of` can then tell where they are from."""
        _latest.record = self
        return self.content


def record_of(content: bytes) -> Record | None:
    """The record that this thread was handed last, if `content` is its end."""
    record: Record | None = getattr(_latest, "record", None)
    return record if record and record.content.endswith(content) else None


def split_header(content: bytes, record: Record | None = None) -> tuple[IRHeader, bytes]:
    """The header, and what follows it."""
    count = int.from_bytes(content[:4], "little")
    if len(content) < (start := HEADER.size + 4 * count):
        problem = f"has {len(content)} bytes, too few for a header with its labels"
        if record := record or record_of(content):
            raise record.error(problem, "write each record with recordio.pack or pack_img")
        raise BadFile(f"the record {problem}")
    header = IRHeader._make(HEADER.unpack_from(content))
    if count:
        header = header._replace(label=np.frombuffer(content[HEADER.size : start], "<f4"))
    return header, content[start:]


def _markers(content: bytes) -> Iterator[int]:
    at = -1
    while (at := content.find(MARKER, at + 1)) >= 0:
        if at % 4 == 0:
            yield at


def framed(content: bytes) -> bytes:
    """A record as the file holds it."""
    if len(content) >> _LENGTH_BITS:
        raise BadArgument(f"a record must be smaller than 512 MiB, and this one has {len(content)} bytes")
    cuts = list(_markers(content))
    kinds = [_FIRST, *[_MIDDLE] * (len(cuts) - 1), _LAST] if cuts else [_WHOLE]
    pieces = []
    for kind, start, stop in zip(kinds, [0, *(at + 4 for at in cuts)], [*cuts, len(content)]):
        pieces += [_PART.pack(MARKER, kind << _LENGTH_BITS | stop - start), content[start:stop]]
    return b"".join([*pieces, bytes(-len(content) % 4)])


def local_path(uri: PathLike) -> str:
    if not isinstance(uri, str | os.PathLike):
        raise BadArgument(f"a file name is needed, not a {type(uri).__name__}")
    path = os.fspath(uri).removeprefix("file://")
    if path.startswith(("s3://", "hdfs://", "http://", "https://")):
        fix = "copy the file to this machine, or mount its store, and pass that path"
        raise Unsupported(f"{path} is not supported: record files are read from local paths only", fix=fix)
    return path


class _Stream(io.BufferedReader):
    def __del__(self) -> None:
        self.close()  # with no ResourceWarning: a thread's stream ends with the thread


class RecordFile:
    """Reads records by offset. Each thread and process has its own stream, so all can share one of these."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.made = local_path(path), birthplace()
        self._absolute = os.path.abspath(self.path)
        self._streams = threading.local()
        self._stream()

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_streams": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _streams=threading.local())

    def close(self) -> None:
        """Let go of every stream. Reading opens one again."""
        self._streams = threading.local()

    def _stream(self) -> _Stream:
        own = self._streams
        if getattr(own, "pid", None) != os.getpid():  # A forked child must not share its parent's position.
            try:
                status = os.stat(self._absolute)
                if not stat.S_ISREG(status.st_mode):
                    raise BadFile(f"{self.path}: it is not a regular file", file=self.path)
                own.stream, own.pid, self.size = (
                    _Stream(io.FileIO(self._absolute)),
                    os.getpid(),
                    status.st_size,
                )
            except FileNotFoundError:
                fix = f"correct the path, which now leads to {self._absolute}"
                raise MissingRecordFile(f"{self.path}: no such file", file=self.path, fix=fix) from None
            except OSError as error:
                raise BadFile(f"{self.path}: {error.strerror}", file=self.path) from None
        stream: _Stream = own.stream
        return stream

    def bytes_at(self, offset: int, count: int) -> bytes:
        stream = self._stream()
        stream.seek(offset)
        return stream.read(count)

    def reaches(self, offset: int) -> bool:
        """Whether the file is this long. It may have grown since it was opened."""
        if offset > self.size:
            self.size = os.fstat(self._stream().fileno()).st_size
        return offset <= self.size

    def error(self, offset: int, problem: str, fix: str = RESTORE) -> BadRecord:
        return Record(b"", self.path, offset, offset, self.made).error(problem, fix)

    def _parts(self, offset: int) -> Iterator[tuple[int, int]]:
        """Where each part's bytes start, and how many they are."""
        at, kinds = offset, (_WHOLE, _FIRST)
        while True:
            if not MARKER.startswith((head := self.bytes_at(at, _PART.size))[:4]):
                raise self._unmarked(offset, head)
            if len(head) < _PART.size:
                raise self.error(offset, f"is cut short: the file ends at {self.size}")
            kind, length = divmod(_PART.unpack(head)[1], 1 << _LENGTH_BITS)
            if kind not in kinds:
                raise self.error(offset, f"has a damaged length word at offset {at + 4}")
            start, at, kinds = at + _PART.size, at + _PART.size + length + -length % 4, (_MIDDLE, _LAST)
            self._check_end(offset, start, at, length)
            yield start, length
            if kind in (_WHOLE, _LAST):
                return

    def _check_end(self, offset: int, start: int, end: int, length: int) -> None:
        """A part that no marker follows has a wrong length if it runs over another record."""
        is_within = self.reaches(end)
        if is_within and MARKER.startswith(self.bytes_at(end, 4)):
            return
        if (following := self.find(start, min(end, self.size))) is not None:
            problem = f"claims {length} bytes, but the next record begins at offset {following}"
            raise self.error(offset, f"has a damaged length: it {problem}")
        if not is_within:
            raise self.error(
                offset, f"is cut short: it claims {length} bytes, but the file ends at {self.size}"
            )

    def _unmarked(self, offset: int, head: bytes) -> BadRecord:
        if offset == 0 and not head.startswith(MARKER) and self.find(0, _SEARCH_BYTES) is None:
            seems = recognise(self.bytes_at(0, 512)) or "probably not a record file"
            fix = "name a .rec file that im2rec or mx.recordio wrote"
            return self.error(0, f"lacks the record marker: the file is {seems}", fix)
        return self.error(offset, f"lacks the record marker: it has the bytes {head[:4].hex(' ')} instead")

    def read(self, offset: int) -> Record:
        parts = list(self._parts(offset))
        content = MARKER.join([self.bytes_at(*part) for part in parts])
        return Record(content, self.path, offset, _end_of(*parts[-1]), self.made)

    def offsets(self, start: int, stop: int) -> Iterator[int]:
        """Of the record at `start`, and of those that follow it before `stop`. Their bytes are not read."""
        while start < stop:
            *_, last = self._parts(start)
            yield start
            start = _end_of(*last)

    def begins_record(self, offset: int) -> bool:
        head = self.bytes_at(offset, _PART.size) if offset % 4 == 0 and self.reaches(offset) else b""
        return head.startswith(MARKER) and (len(head) < _PART.size or head[-1] >> 5 in (_WHOLE, _FIRST))

    def find(self, start: int, stop: int) -> int | None:
        """The offset of the first record that begins in this range."""
        for block in range(start + -start % 4, stop, _SEARCH_BYTES):
            for at in _markers(self.bytes_at(block, _SEARCH_BYTES)):
                if block + at < stop and self.begins_record(block + at):
                    return block + at
        return None

    def check_indexed(self, offset: int, index: str) -> None:
        """Raise unless a record begins at `offset`, as the file `index` says."""
        if self.begins_record(offset):
            return
        if self.reaches(offset + 1):
            problem = "but no record begins there: the index is stale, or the record's marker is damaged"
        else:
            problem = f"but the file ends at {self.size}: the index is stale, or the file is cut short"
        raise self.error(
            offset, f"is listed in {index}, {problem}", f"{REINDEX}. If this is that index, {RESTORE}"
        )


def _end_of(start: int, length: int) -> int:
    return start + length + -length % 4


def index_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    """The numbered lines of an index file that are not blank."""
    try:
        with reading(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "replace") as text:
            yield from (each for each in enumerate(text, 1) if not each[1].isspace())
    except MissingFile as error:
        raise MissingRecordFile(str(error), **error.fields, fix=REINDEX) from None


def index_entry(path: PathLike, number: int, line: str, key_type: Callable[[str], K]) -> tuple[K, int]:
    """The key and the offset on a line of an index file."""
    try:
        key, offset = line.split("\t")[:2] if "\t" in line else line.split()
        if 0 <= int(offset) < 2**63:
            return key_type(key.strip()), int(offset)
    except ValueError:
        pass
    problem = f"line {number} of {path} is not a key, a tab and an offset: {line[:40].strip()!r}"
    raise BadRecord(problem, file=os.fspath(path), fix=f"check the order of the arguments, and {REINDEX}")


def read_index(path: PathLike, key_type: Callable[[str], K]) -> Iterator[tuple[K, int]]:
    return (index_entry(path, number, line, key_type) for number, line in index_lines(path))
