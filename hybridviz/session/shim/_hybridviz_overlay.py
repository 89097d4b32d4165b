"""In a trial of `hybridviz fix`, sends each write to a shadow of the file, and later reads after it.

The working folder is a mirror already. Python's own file functions are redirected for the rest. Writes
from native code and from other programs cannot be, so Linux's Landlock refuses them; without it, the trial
is stopped before it starts another program or opens a database.
"""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import functools
import io
import os
import shutil
import struct
import sys
import threading
from collections.abc import Callable
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_DEVICES = ("/dev/", "/proc/", "/sys/")
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _PR_SET_NO_NEW_PRIVS = 444, 445, 446, 38
_ANY_WRITE = 1 << 1 | sum(1 << bit for bit in range(4, 15))  # writing, making, removing, moving, truncating


class Overlay:
    def __init__(self, scratch: str, roots: list[str]) -> None:
        self._scratch, self._files, self._roots = scratch, os.path.join(scratch, "files"), roots
        self._inside = threading.local()

    def redirect(self, path: Any, writes: bool, keeps: bool = True) -> Any:
        """The path to use in the place of `path`. Without `keeps`, its content is about to be replaced."""
        if isinstance(path, int) or path is None or getattr(self._inside, "is_busy", False):
            return path
        self._inside.is_busy = True
        try:
            name = os.path.abspath(os.fsdecode(path))
            shadow = name if name.startswith(self._scratch + os.sep) else self._files + name
            if name.startswith(_DEVICES) and not name.startswith("/dev/shm/") or name == self._scratch:
                return path
            if writes:
                self._make_own(shadow, keeps)
            elif shadow != name and not self._is_shadowed(name, shadow):
                return path
            if shadow == name:
                return path
            return os.fsencode(shadow) if isinstance(path, bytes) else shadow
        finally:
            self._inside.is_busy = False

    def _is_shadowed(self, name: str, shadow: str) -> bool:
        is_mirrored = any(os.path.commonpath([root, name]) == root for root in self._roots)
        # The folders above a shadow are only there to hold it.
        return os.path.lexists(shadow) and (
            is_mirrored or not os.path.isdir(shadow) or not os.path.exists(name)
        )

    def _make_own(self, shadow: str, keeps: bool) -> None:
        """Turn each link on the way to `shadow` into a folder of links, and `shadow` itself into a copy."""
        if not shadow.startswith(self._files + os.sep):
            return
        walked = self._files
        for part in shadow[len(self._files) + 1 :].split(os.sep):
            walked = os.path.join(walked, part)
            real = os.path.realpath(walked) if os.path.islink(walked) else walked[len(self._files) :]
            is_mirrored = any(os.path.commonpath([root, real]) == root for root in self._roots)
            if os.path.islink(walked) and not real.startswith(self._scratch + os.sep):
                os.unlink(walked)
            elif os.path.lexists(walked) or is_mirrored:
                continue
            if os.path.isdir(real):
                os.mkdir(walked)
                for entry in (
                    os.listdir(real) if walked.startswith(tuple(self._files + x for x in self._roots)) else ()
                ):
                    os.symlink(os.path.join(real, entry), os.path.join(walked, entry))
            elif os.path.isfile(real) and walked == shadow:
                shutil.copyfile(real if keeps else os.devnull, walked)

    def stop(self, reason: str) -> None:
        with open(os.path.join(self._scratch, "refused"), "w") as note:
            note.write(reason)
        os._exit(1)


def _wrap(module: Any, name: str, redirected: Callable[..., tuple[Any, ...]]) -> None:
    """`redirected` gives the leading arguments to use."""
    original = getattr(module, name)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        first = next((key for key in ("file", "path") if key in keywords and not arguments), None)
        arguments = (keywords.pop(first),) if first else arguments
        if arguments and not any(keywords.get(key) is not None for key in ("dir_fd", "src_dir_fd")):
            leading = redirected(*arguments, **keywords)
            arguments = (*leading, *arguments[len(leading) :])
        return original(*arguments, **keywords)

    for group in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        group.update([wrapper] if original in group else [])
    setattr(module, name, wrapper)


def _confine(folders: list[str]) -> bool:
    """Have the kernel refuse writes outside `folders`, for this process and its children."""
    if sys.platform != "linux":
        return False
    libc = ctypes.CDLL(None)
    if libc.syscall(_CREATE_RULESET, None, 0, 1) < 3:
        return False
    ruleset = libc.syscall(_CREATE_RULESET, struct.pack("Q", _ANY_WRITE), 8, 0)
    for folder in filter(os.path.isdir, folders):
        handle = os.open(folder, os.O_PATH)
        libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", _ANY_WRITE, handle), 0)
        os.close(handle)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    is_confined = libc.syscall(_RESTRICT_SELF, ruleset, 0) == 0
    with contextlib.suppress(OSError):
        os.close(ruleset)
    return is_confined


def install(scratch: str, roots: list[str]) -> None:
    overlay, is_confined = Overlay(scratch, roots), _confine([scratch, "/dev", "/proc"])
    to = overlay.redirect

    def opened(file: Any, mode: str = "r", *_: Any, **__: Any) -> tuple[Any, ...]:
        return (to(file, not set(mode).isdisjoint("wax+"), "w" not in mode),)

    _wrap(io, "open", opened)
    builtins.open = io.open
    _wrap(
        os,
        "open",
        lambda path, flags=0, *_, **__: (to(path, bool(flags & _WRITING), not flags & os.O_TRUNC),),
    )
    for name in ("stat", "lstat", "listdir", "scandir", "access"):
        _wrap(os, name, lambda path, *_, **__: (to(path, False),))
    for name in ("mkdir", "rmdir", "chmod", "utime", "truncate", "chdir"):
        _wrap(os, name, lambda path, *_, **__: (to(path, True),))
    for name in ("remove", "unlink"):
        _wrap(os, name, lambda path, *_, **__: (to(path, True, False),))
    for name in ("rename", "replace", "link"):
        _wrap(os, name, lambda old, new, **__: (to(old, True), to(new, True, False)))
    _wrap(shutil, "rmtree", lambda path, *_, **__: (to(path, True),))  # It goes on by descriptors.
    _wrap(os, "symlink", lambda old, new, *_, **__: (old, to(new, True, False)))

    def guard(event: str, arguments: tuple[Any, ...]) -> None:
        is_program = event in ("os.system", "os.exec", "os.posix_spawn", "subprocess.Popen")
        if is_program and sys.executable not in str(arguments[:2]):
            overlay.stop("it starts another program, whose writes this system cannot confine")
        if event == "sqlite3.connect" and not os.path.realpath(arguments[0]).startswith(scratch):
            overlay.stop("it opens a database, whose writes this system cannot confine")

    if not is_confined:
        sys.addaudithook(guard)
