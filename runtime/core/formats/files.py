"""Reading files, writing them atomically, and recognizing those that a failed download left."""

from __future__ import annotations

import io
import math
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from ..errors import BadArgument, BadFile, MissingFile

PathLike = str | os.PathLike[str]

_complete: ContextVar[dict[Path, Path] | None] = ContextVar("complete", default=None)

_SIGNATURES = (
    (b"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"),
    ((b"<!doctype", b"<html", b"<?xml"), "a web page (HTML); the download probably failed"),
    (b"\x1f\x8b", "gzip-compressed; unpack it first"),
    ((b"bzh", b"\xfd7zxz", b"\x28\xb5\x2f\xfd"), "compressed; unpack it first"),
    (b"\x89hdf", "an HDF5 file, perhaps from Keras"),
    (b"pk\x03\x04", "a zip archive; unpack it first"),
    ((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"), "a pickle, perhaps from PyTorch"),
    (b"\x12\x01\x00\x00\x00\x00\x00\x00", "a parameter file; are the arguments swapped?"),
    (b"\x08", "a protobuf, perhaps ONNX"),
    (b"{", "JSON; are the arguments swapped?"),
)


@contextmanager
def reading(path: PathLike, limit: float = math.inf) -> Iterator[BinaryIO]:
    """A seekable stream of a file or a pipe. A file of more than `limit` bytes is refused unread."""
    if not isinstance(path, str | os.PathLike):
        raise BadArgument(f"a file name is needed, not a {type(path).__name__}")
    try:
        status = os.stat(path)
        if stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode):
            raise BadFile(f"{os.fspath(path)}: it is a device, not a file", file=os.fspath(path))
        if status.st_size > limit:
            problem = f"too large: {status.st_size} bytes, where at most {limit} are read"
            raise BadFile(f"{os.fspath(path)}: {problem}", file=os.fspath(path))
        with open(path, "rb") as stream:
            yield stream if stream.seekable() else io.BytesIO(stream.read())
    except FileNotFoundError:
        raise MissingFile(f"{os.fspath(path)}: no such file", file=os.fspath(path)) from None
    except OSError as error:
        raise BadFile(f"{os.fspath(path)}: {error.strerror}", file=os.fspath(path)) from None


def read_bytes(path: PathLike, limit: float = math.inf) -> bytes:
    with reading(path, limit) as stream:
        return stream.read()


def files_at(paths: PathLike) -> list[PathLike]:
    """A file, the files in a folder, or several of those with `;` between them."""
    if isinstance(paths, str) and ";" in paths and not os.path.exists(paths):
        return [file for each in paths.split(";") for file in files_at(each)]
    if not isinstance(paths, str | os.PathLike) or not os.path.isdir(paths):
        return [paths]
    return [each for each in sorted(Path(paths).iterdir()) if each.is_file() and each.name[0] != "."]


def recognise(content: bytes) -> str | None:
    """What a file that is not the expected one seems to be."""
    start = content[:256].lstrip().lower()
    if not start:
        return "empty"
    if content[257:262] == b"ustar":
        return "a tar archive; unpack it first"
    if content[8:10] == b'{"' and not content[4:8].strip(b"\0"):
        return "a safetensors file"
    if not start.strip(b"\0"):
        return "filled with zeros; the download probably did not finish"
    return next((kind for signature, kind in _SIGNATURES if start.startswith(signature)), None)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on the disk."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():  # such as /dev/stdout
        with open(path, "wb") as stream:
            yield stream
        return
    partial = target.with_name(f".{target.name[:48]}.{secrets.token_hex(4)}.partial")
    with together() as complete:
        try:
            with open(partial, "xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            complete[partial] = target
        except FileNotFoundError:
            raise MissingFile(f"{os.fspath(path)}: its folder does not exist", file=os.fspath(path)) from None
        except OSError as error:
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            if partial not in complete:
                _discard(partial)


@contextmanager
def together() -> Iterator[dict[Path, Path]]:
    """The files written inside replace their old ones only if all are complete, as a checkpoint's must."""
    if (outer := _complete.get()) is not None:
        yield outer
        return
    complete: dict[Path, Path] = {}
    token = _complete.set(complete)
    try:
        yield complete
        for partial, target in complete.items():
            os.replace(partial, target)
    finally:
        _complete.reset(token)
        for partial in complete:
            _discard(partial)


def _discard(partial: Path) -> None:
    with suppress(OSError):
        partial.unlink()
