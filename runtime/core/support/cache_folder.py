"""The user's cache folder. Traces in it hold their source, so no other account may read any of it."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

MOST_KERNELS = 8192
_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def folder() -> Path:
    """It is made if it can be. The user may name a folder with other files, which are left as they are."""
    if not (named := os.environ.get("HYBRIDVIZ_CACHE")):
        import platformdirs

        named = platformdirs.user_cache_dir("hybridviz")
    home = Path(named)
    with contextlib.suppress(OSError):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode, ours = home.stat().st_mode, ["*.hvtrace", "last", "last.*", "kernels"]
        if mode & _OTHERS:
            ours.append("kernels/*.kernel")  # There are thousands, so not on every run.
        for pattern in ours:
            for path in home.glob(pattern):
                _close(path)
        if not mode & stat.S_ISVTX:  # That marks a folder for everyone's files, such as /tmp.
            _close(home.resolve())
    return home


def _close(path: Path) -> None:
    with contextlib.suppress(OSError):  # It is another account's, or another run has pruned it.
        mode = path.lstat().st_mode
        if mode & _OTHERS and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_OTHERS)


def write(path: Path, content: bytes) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        stream.write(content)


@functools.cache
def _kernels() -> Path:
    kernels = folder() / "kernels"
    with contextlib.suppress(OSError):
        kernels.mkdir(mode=0o700, parents=True, exist_ok=True)
        if len(files := list(kernels.glob("k*.kernel"))) > MOST_KERNELS:
            for file in sorted(files, key=os.path.getmtime)[: -MOST_KERNELS // 2]:
                file.unlink()
    return kernels


def kernel(name: str, build: Callable[[], bytes]) -> bytes:
    """Machine code for any device. A file that is torn or damaged fails its digest, and is built again."""
    path = _kernels() / f"{name}.kernel"
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if content[:32] == hashlib.sha256(name.encode() + content[32:]).digest():
            return content[32:]
    binary = build()
    with contextlib.suppress(OSError):
        write(path, hashlib.sha256(name.encode() + binary).digest() + binary)
    return binary
