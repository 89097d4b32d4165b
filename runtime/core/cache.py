"""The user's cache folder. Traces in it hold their source, so no other account may read any of it."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path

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
