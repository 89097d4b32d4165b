"""`mx.recordio`: files of byte strings, read in order or by key, and labelled images as such strings."""

from __future__ import annotations

import numbers
import os
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import BinaryIO, TextIO

import numpy as np
from numpy.typing import ArrayLike

from .core.errors import BadArgument, MissingRecord, WrongMode
from .core.formats import image_files, records
from .core.formats.files import PathLike
from .core.formats.records import IRHeader

__all__ = ["IRHeader", "MXIndexedRecordIO", "MXRecordIO", "pack", "pack_img", "unpack", "unpack_img"]

_IR_FORMAT, _IR_SIZE = "IfQQ", records.HEADER.size  # Scripts that parse headers themselves use these.


class MXRecordIO:
    """The record file at `uri`, opened for reading ("r") or for writing ("w"), as `flag` says.

    A reader can be pickled, and used in a forked process. A writer belongs to the process that made it.
    """

    is_open = False

    def __init__(self, uri: PathLike, flag: str) -> None:
        self.uri, self.flag = records.local_path(uri), flag
        self._output: BinaryIO | None = None
        self.open()

    def open(self) -> None:
        """Go to the start of the file. For a writer, that empties it."""
        if self.flag not in ("r", "w"):
            raise BadArgument(f"the flag of a record file must be 'r' or 'w', not {self.flag!r}")
        self.close()
        self.writable, self.pid, self._offset = self.flag == "w", os.getpid(), 0
        if self.writable:
            self._output = open(self.uri, "wb")  # noqa: SIM115
        else:
            self._file = records.RecordFile(self.uri)
        self.is_open = True

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            (self._output or self._file).close()
            self._output = None

    def reset(self) -> None:
        """Open the file again."""
        self.open()

    def __del__(self) -> None:
        self.close()

    def __getstate__(self) -> dict[str, object]:
        if self._output:
            raise WrongMode(f"{self.uri} is being written, and its copy would empty it: call close() first")
        return vars(self)

    def _check_reading(self) -> None:
        if self.writable or not self.is_open:
            raise WrongMode(f"{self.uri} is not open for reading", fix="open it with the flag 'r'")

    def write(self, buf: bytes) -> None:
        """Append one record."""
        if self._output is None:
            raise WrongMode(f"{self.uri} is not open for writing", fix="open it with the flag 'w'")
        if self.pid != os.getpid():
            raise WrongMode(f"another process is writing {self.uri}", fix="write one file in each process")
        self._offset += self._output.write(records.framed(_as_bytes(buf)))
        self._output.flush()  # Or a forked child would write its copy of the buffer too.

    def read(self) -> bytes | None:
        """The next record, or None at the end of the file."""
        self._check_reading()
        return self._read_at(self._offset) if self._file.reaches(self._offset + 1) else None

    def _read_at(self, offset: int) -> bytes:
        record = self._file.read(offset)
        self._offset = record.end
        return record.handed_out()

    def tell(self) -> int:
        """The offset of the record that is read or written next."""
        return self._offset


class MXIndexedRecordIO(MXRecordIO):
    """A record file with the index file `idx_path`, whose keys `key_type` reads from text.

    `keys` lists the keys in the index's order, and `idx` has their offsets. Threads may share `read_idx`.
    """

    fidx: TextIO | None = None

    def __init__(
        self, idx_path: PathLike, uri: PathLike, flag: str, key_type: Callable[..., Hashable] = int
    ) -> None:
        self.idx_path, self.key_type = os.fspath(idx_path), key_type
        super().__init__(uri, flag)

    def open(self) -> None:
        super().open()
        self.idx: dict[Hashable, int] = {}
        self.keys: list[Hashable] = []
        if self.writable:
            self.fidx = open(self.idx_path, "w", buffering=1, encoding="utf-8", newline="\n")  # noqa: SIM115
            return
        for key, offset in records.read_index(self.idx_path, self.key_type):
            self.idx[key] = offset
            self.keys.append(key)

    def close(self) -> None:
        super().close()
        if self.fidx:
            self.fidx.close()
            self.fidx = None

    def _offset_of(self, key: Hashable) -> int:
        self._check_reading()
        if key not in self.idx:
            known = f"from {self.keys[0]!r} to {self.keys[-1]!r}" if self.keys else "none"
            problem = f"{self.idx_path} has no key {key!r}; its {len(self.keys)} keys are {known}"
            raise MissingRecord(problem, file=self.idx_path, fix="take the key from the reader's `keys`")
        self._file.check_indexed(self.idx[key], self.idx_path)
        return self.idx[key]

    def seek(self, idx: Hashable) -> None:
        """Make the record with this key the next that `read` gives."""
        self._offset = self._offset_of(idx)

    def read_idx(self, idx: Hashable) -> bytes:
        """The record with this key."""
        return self._read_at(self._offset_of(idx))

    def write_idx(self, idx: Hashable, buf: bytes) -> None:
        """Append a record under this key."""
        key, offset = self.key_type(idx), self.tell()
        if set(str(key)) & set("\t\r\n"):
            raise BadArgument(f"a key must be text without tabs and line breaks, not {key!r}")
        self.write(buf)
        print(key, offset, sep="\t", file=self.fidx)
        self.idx[key] = offset
        self.keys.append(key)


def _as_bytes(content: bytes) -> bytes:
    if not isinstance(content, bytes | bytearray | memoryview):
        fix = "convert it first, with .encode() for text or .tobytes() for an array"
        raise BadArgument(f"a record holds bytes, not a {type(content).__name__}", fix=fix)
    return bytes(content)


def pack(header: Sequence[ArrayLike], s: bytes) -> bytes:
    """The bytes `s` behind a header of (flag, label, id, id2). The label is a number or an array."""
    try:
        _, label, *ids = header
        if isinstance(label, numbers.Number):
            head = records.HEADER.pack(0, label, *ids)
        else:
            labels = np.asarray(label, "<f4")
            head = records.HEADER.pack(labels.size, 0, *ids) + labels.tobytes()
    except (struct.error, TypeError, ValueError, OverflowError) as error:
        layout = "(flag, label, id, id2), with numbers as the label and ids that are whole and not negative"
        raise BadArgument(f"a header must be {layout}; {error}") from None
    return head + _as_bytes(s)


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The header and the bytes that `pack` joined."""
    if s is None:
        raise BadArgument("there is no record to unpack", fix="stop reading when read() gives None")
    return records.split_header(_as_bytes(s))


def pack_img(header: Sequence[ArrayLike], img: ArrayLike, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """`pack` for an image of (height, width[, channels]), whose channels are blue first.

    `quality` is from 1 to 100 for a JPEG. For a PNG it is the level of compression, from 0 to 9.
    """
    return pack(header, image_files.write_pixels(_red_and_blue_swapped(np.asarray(img)), img_fmt, quality))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, np.ndarray | None]:
    """The header, and the image with blue first: in colour (1), in gray (0), or as it is stored (-1).

    A record that has only a header gives None for the image.
    """
    if iscolor not in (-1, 0, 1):
        raise BadArgument(f"iscolor must be 1 for colour, 0 for gray or -1 for either, not {iscolor!r}")
    header, content = unpack(s)
    if not content:
        return header, None
    image = image_files.decode(content, {-1: None, 0: 1, 1: 3}[iscolor], records.record_of(s) or "the record")
    return header, np.array(image[..., 0] if image.shape[2] == 1 else _red_and_blue_swapped(image), order="C")


def _red_and_blue_swapped(image: np.ndarray) -> np.ndarray:
    has_colour = image.ndim == 3 and image.shape[2] in (3, 4)
    return image[..., [2, 1, 0, 3][: image.shape[2]]] if has_colour else image
