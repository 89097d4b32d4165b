"""A copy-on-write twin of the file system, in which `hybridviz fix` runs each trial of a script.

The twin starts as links that stand in for the real files and folders. A write turns each folder on its way
into a folder of such links, and the file into a copy; removing or renaming touches only the link. Python's
file functions are redirected to the twin. Native code and other programs cannot be, so Linux's Landlock
refuses their writes outside it. Without Landlock, the trial is stopped before it starts another program, or
loads a library that is known to write files natively.
"""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import errno
import fcntl
import functools
import io
import os
import posix
import re
import shutil
import struct
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, AnyStr, Generic, Literal

# What a call does to its path: look at it, change its name or presence, change it, or replace its content.
Use = Literal["read", "name", "change", "replace"]


_STAND_IN = "/./."  # Starts the target of each of our links, which tells them from the user's own.
_MAX_LINKS = 40
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_NATIVE_WRITERS = frozenset({"cv2", "h5py", "lmdb", "netCDF4", "polars", "pyarrow", "safetensors", "tables"})
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _PR_SET_NO_NEW_PRIVS = 444, 445, 446, 38
_ANY_WRITE = 1 << 1 | sum(1 << bit for bit in range(4, 15))  # writing, making, removing, moving, truncating


def _link_target(path: str) -> str:
    try:
        return posix.readlink(path)
    except OSError:
        return ""


class Twin:
    """The copy-on-write tree. The twin of `/a/b` is `files/a/b` in the folder `scratch`."""

    def __init__(self, scratch: str) -> None:
        self.scratch, self.files = scratch, os.path.join(scratch, "files")
        self.refusal = os.path.join(scratch, "refused")

    def start(self) -> None:
        os.mkdir(os.path.join(self.scratch, "tmp"))
        os.symlink(_STAND_IN, self.files)
        _take_over(self.files, None)

    def name_of(self, path: str) -> str:
        """What the user calls an absolute path."""
        return path[len(self.files) :] or "/" if (path + "/").startswith(self.files + "/") else path

    def is_exempt(self, name: str) -> bool:
        is_device = name.startswith(("/dev/", "/proc/", "/sys/")) and not (name + "/").startswith("/dev/shm/")
        return is_device or (name + "/").startswith(self.scratch + "/")

    def _resolve(self, path: str, follows: bool) -> tuple[str, str]:
        """Its name once the user's links are followed, and the place that now holds it."""
        whole = self.name_of(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))
        parts, trail, links = whole.split("/")[::-1], [("/", self.files)], 0
        while parts:
            if (part := parts.pop()) in ("", ".", ".."):
                del trail[max(1, len(trail) - (part == "..")) :]
                continue
            name, place = (os.path.join(each, part) for each in trail[-1])
            if self.is_exempt(name):
                trail.append((name, name))
                continue
            if (target := _link_target(place)).startswith(_STAND_IN):
                place = target.removeprefix(_STAND_IN)
                target = _link_target(place)
            if not (target and (parts or follows)):
                trail.append((name, place))
                continue
            if (links := links + 1) > _MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            parts += self.name_of(target).split("/")[::-1]
            del trail[1 if os.path.isabs(target) else len(trail) :]
        return trail[-1]

    def locate(self, path: str, use: Use = "read", follows: bool = True) -> str:
        """Where to do what the script asks of `path`. Unless that is reading, it is in the twin."""
        name, place = self._resolve(path, follows and use != "name")
        if use == "read" or self.is_exempt(name):
            return place
        with open(os.path.join(self.scratch, "lock"), "w") as lock:  # Workers write too.
            fcntl.flock(lock, fcntl.LOCK_EX)
            *folders, twin = _prefixes(self.files, name)
            for folder in folders:
                _take_over(folder, None)
            if use != "name":
                _take_over(twin, use)
        return twin


def _prefixes(root: str, name: str) -> Iterator[str]:
    yield root
    for part in filter(None, name.split("/")):
        yield (root := os.path.join(root, part))


def _take_over(twin: str, use: Use | None) -> None:
    """Replace a stand-in by a folder of stand-ins or, if the file is to be used, by a copy."""
    if not (target := _link_target(twin)).startswith(_STAND_IN):
        return
    real = target.removeprefix(_STAND_IN) or "/"
    aside = os.path.join(os.path.dirname(twin), f".hybridviz-{os.getpid()}")
    if os.path.islink(real):
        os.symlink(os.readlink(real), aside)
    elif os.path.isdir(real):
        os.mkdir(aside)
        for entry in os.listdir(real) if os.access(real, os.R_OK) else ():
            os.symlink(_STAND_IN + os.path.join(real, entry), os.path.join(aside, entry))
        os.unlink(twin)
    elif use == "change" and os.path.isfile(real):
        shutil.copy2(real, aside)
    elif use:
        open(aside, "w").close()
    else:
        return
    os.rename(aside, twin)


class _Entry(Generic[AnyStr]):
    """What `os.scandir` gives for the twin: it bears the script's path, and a stand-in is no link."""

    def __init__(self, folder: AnyStr, name: AnyStr) -> None:
        self.name: AnyStr = name
        self.path: AnyStr = os.path.join(folder, name)

    def __fspath__(self) -> AnyStr:
        return self.path

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self.path).st_ino


class _Listing(contextlib.AbstractContextManager["_Listing[AnyStr]"], Generic[AnyStr]):
    def __init__(self, folder: AnyStr) -> None:
        self._entries: Iterator[_Entry[AnyStr]] = iter([_Entry(folder, name) for name in os.listdir(folder)])

    def __iter__(self) -> _Listing[AnyStr]:
        return self

    def __next__(self) -> _Entry[AnyStr]:
        return next(self._entries)

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __exit__ = close


class _Redirection:
    def __init__(self, twin: Twin) -> None:
        self._twin, self._thread = twin, threading.local()
        self._folders: dict[int, str] = {}  # by descriptor, for calls that are relative to one

    @contextlib.contextmanager
    def suspended(self) -> Iterator[bool]:
        """Says whether it was on. What one redirected call does through others is left as it is."""
        was_off, self._thread.is_off = getattr(self._thread, "is_off", False), True
        try:
            yield not was_off
        finally:
            self._thread.is_off = was_off

    def _moved(self, path: object, use: Use, follows: bool = True, descriptor: int | None = None) -> Any:
        if not isinstance(path, str | bytes | os.PathLike):
            return path
        if not (text := os.fsdecode(path)) or text.startswith((":memory:", "file:")):  # SQLite's
            return path
        with self.suspended() as is_on:
            if not is_on or (descriptor is not None and descriptor not in self._folders):
                return path
            whole = text if descriptor is None else os.path.join(self._folders[descriptor], text)
            place = self._twin.locate(whole, use, follows)
        if use == "read" and place == text:
            return path
        return os.fsencode(place) if isinstance(path, bytes) else place

    def _wrap(self, module: ModuleType, name: str, **uses: Use | Callable[..., Use] | None) -> None:
        """`uses` are its leading parameters. None is no path, and a function is given the second argument."""
        original = getattr(module, name)

        def wrapper(*given: Any, **options: Any) -> object:
            arguments = [*given, *(options.pop(key) for key in list(uses)[len(given) :] if key in options)]
            follows = options.get("follow_symlinks", name not in ("lstat", "readlink"))
            for at, (key, use) in enumerate(list(uses.items())[: len(arguments)]):
                if use:
                    use = use(*arguments[1:2]) if callable(use) else use
                    descriptor = options.get(f"{key}_dir_fd", options.get("dir_fd"))
                    arguments[at] = self._moved(arguments[at], use, follows, descriptor)
            try:
                return original(*arguments, **options)
            except OSError as error:
                if given and error.filename == arguments[0] != given[0]:
                    error.filename = os.fspath(given[0])
                raise

        _replace(module, name, wrapper)

    def install(self) -> None:
        def by_mode(mode: str = "r") -> Use:
            return "replace" if "w" in mode else "name" if "x" in mode else _unless_read({"a", "+"} & {*mode})

        def by_flags(flags: int = 0) -> Use:
            return "replace" if flags & os.O_TRUNC else _unless_read(flags & _WRITING)

        self._wrap(io, "open", file=by_mode, mode=None)
        builtins.open = io.open
        self._wrap(os, "open", path=by_flags, flags=None)
        for name in ("stat", "lstat", "listdir", "access", "readlink"):
            self._wrap(os, name, path="read")
        for name in ("chmod", "chown", "utime", "truncate", "chdir", "setxattr"):
            if hasattr(os, name):
                self._wrap(os, name, path="change")
        for name in ("mkdir", "mkfifo", "remove", "unlink"):
            self._wrap(os, name, path="name")
        self._wrap(os, "rmdir", path="change")
        self._wrap(os, "link", src="change", dst="name")
        self._wrap(os, "symlink", src=None, dst="name")
        for name in ("rename", "replace"):
            self._wrap(os, name, src="name", dst="name")
        with contextlib.suppress(ImportError):
            import sqlite3

            self._wrap(sqlite3, "connect", database="change")
        self._follow_folders()
        sys.path_hooks.insert(0, self._find_modules)
        sys.path_importer_cache.clear()

    def _follow_folders(self) -> None:
        opening, scanning = os.open, os.scandir

        def opened(path: Any, *rest: Any, **options: Any) -> int:
            descriptor = opening(path, *rest, **options)
            start = self._folders.get(options.get("dir_fd", -1), os.getcwd())
            self._folders[descriptor] = os.path.join(start, os.fsdecode(path))
            return descriptor

        def scanned(path: Any = ".") -> object:
            folder: Any = self._folders.get(path, path) if isinstance(path, int) else path or "."
            is_moved = self._moved(folder, "read") is not folder
            return _Listing(os.fspath(folder)) if is_moved else scanning(path)

        _replace(os, "open", opened)
        _replace(os, "scandir", scanned)

    def _find_modules(self, entry: str) -> Any:
        """A folder that is on `sys.path` by its real name must give the edited modules too."""
        place = self._moved(entry, "read") if entry in sys.path else entry
        for hook in sys.path_hooks if place.startswith(self._twin.files) and place != entry else ():
            if hook != self._find_modules:
                with contextlib.suppress(ImportError):
                    return hook(place)
        raise ImportError(entry)


def _replace(module: ModuleType, name: str, function: Callable[..., object]) -> None:
    original = getattr(module, name)
    # Like the builtin, and unlike a function, this is not bound when a class holds it.
    replacement = staticmethod(functools.wraps(original)(function))
    for group in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        group.update([replacement] if original in group else [])
    setattr(module, name, replacement)


def _unless_read(writes: object) -> Use:
    return "change" if writes else "read"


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
    is_confined: bool = libc.syscall(_RESTRICT_SELF, ruleset, 0) == 0
    with contextlib.suppress(OSError):
        os.close(ruleset)
    return is_confined


def _is_redirected_too(
    program: str | bytes, words: Sequence[str | bytes], variables: Mapping[str, str] | None
) -> bool:
    """Whether a child is this Python, started so that it loads the shim."""
    flags = [each for each in map(os.fsdecode, words[1:]) if re.fullmatch(r"-[a-zA-Z]*[EIS][a-zA-Z]*", each)]
    variables = os.environ if variables is None else variables
    has_shim = "HYBRIDVIZ_RUN" in variables and os.path.dirname(__file__) in variables.get("PYTHONPATH", "")
    return os.fsdecode(program) == sys.executable and has_shim and not flags


def _unconfined(twin: Twin, event: str, arguments: tuple[Any, ...]) -> str | None:
    """What the script is about to do that only the kernel could confine."""
    if event in ("subprocess.Popen", "os.exec", "os.posix_spawn"):
        program, words, *_, variables = arguments
        return None if _is_redirected_too(program, words, variables) else f"it starts {program}"
    if event == "os.system":
        return "it starts a shell"
    if event == "import" and (package := arguments[0].partition(".")[0]) in _NATIVE_WRITERS:
        return f"it imports {package}"
    if event == "open" and not isinstance(arguments[0], int) and arguments[2] & _WRITING:
        file = os.fsdecode(arguments[0])
    elif event == "sqlite3.connect":
        file = os.fsdecode(arguments[0]).removeprefix("file:").partition("?")[0]
    else:
        return None
    return None if twin.is_exempt(os.path.realpath(file)) else f"it opens {file} directly"


def install(scratch: str) -> None:
    twin, is_confined = Twin(scratch), _confine([scratch, "/dev", "/proc"])
    redirection = _Redirection(twin)
    redirection.install()

    def guard(event: str, arguments: tuple[Any, ...]) -> None:
        with redirection.suspended():
            if deed := _unconfined(twin, event, arguments):
                with open(twin.refusal, "w") as note:
                    note.write(f"{deed}, and this system cannot confine what that writes")
                os._exit(1)

    if not is_confined:
        sys.addaudithook(guard)
