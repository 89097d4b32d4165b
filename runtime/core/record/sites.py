"""Interned source locations. Finding the user's line must be cheap enough to do for every array."""

from __future__ import annotations

import functools
import inspect
import itertools
import os
import sys
import sysconfig
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType, TracebackType

from ..support.scopes import ThreadModes

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_OURS, _STANDARD, _THIRD_PARTY, _USER = range(4)
MAX_CALLERS = 12


@dataclass(frozen=True, eq=False)
class Site:
    """A span of source. `caller` is further out: from a third-party package, it leads to the user's line."""

    file: str
    line: int
    end_line: int
    column: int | None
    end_column: int | None
    function: str
    caller: Site | None = None
    in_library: bool = False

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"

    def __deepcopy__(self, memo: dict[int, object]) -> Site:
        return self


# Values keep their code object alive, so that its id cannot be reused.
_interned: dict[tuple[int, int, Site | None], tuple[Site, CodeType]] = {}
_owners: dict[str, int] = {}
_skipped_folders: set[str] = set()


def skip_folder(folder: str) -> None:
    """Code in `folder` drives the runtime for the user, and is never the line to cite."""
    if folder + os.sep not in _skipped_folders:
        _skipped_folders.add(folder + os.sep)
        _owners.clear()


def _owner(file: str) -> int:
    if (found := _owners.get(file)) is None:
        found = _owners[file] = _find_owner(file)
    return found


def _find_owner(file: str) -> int:
    if file.startswith(_PACKAGE):
        return _OURS
    if file.startswith(tuple(_skipped_folders)):
        return _STANDARD
    if ("site-packages" in file or "dist-packages" in file) and file != _main_file():
        return _THIRD_PARTY
    is_compiled = file.endswith(".pyx")  # Cython's frames name a file that was never installed.
    return _STANDARD if is_compiled or file.startswith((_STANDARD_LIBRARY, "<frozen")) else _USER


def _main_file() -> str | None:
    return getattr(sys.modules.get("__main__"), "__file__", None)


def _intern(code: CodeType, offset: int, caller: Site | None) -> Site:
    key = (id(code), offset, caller)
    if found := _interned.get(key):
        return found[0]
    line, end_line, column, end_column = next(itertools.islice(code.co_positions(), offset // 2, None))
    line = line or code.co_firstlineno
    span = line, end_line or line, column, end_column
    site = Site(code.co_filename, *span, code.co_qualname, caller, _owner(code.co_filename) == _THIRD_PARTY)
    _interned[key] = site, code
    return site


class Anchor(ThreadModes):
    """A per-thread cache that shortens the stack walk of `here` inside a block call.

    It holds the Python frame of the innermost block call, and what `here` gave there. A walk ends at it.
    """

    at: tuple[FrameType, Site | None] | tuple[None, None] = None, None


anchor = Anchor()


def here(ours: int = 0) -> Site | None:
    """The innermost line on the stack that is neither ours nor the standard library's.

    Looking at a frame costs time, so a caller may say how many, from its own, are known to be `ours`.
    """
    frame: FrameType | None = sys._getframe(1 + ours)
    user = library = None
    last, known = anchor.at
    while frame is not None:
        if frame is last:  # The rest of the stack was searched when this block was called.
            user = known.caller if library and known and known.in_library else known
            break
        if _owners.get(file := frame.f_code.co_filename) != _OURS:
            if (owner := _owner(file)) == _USER:
                user = _intern(frame.f_code, frame.f_lasti, None)
                break
            if owner == _THIRD_PARTY and library is None:
                library = frame
        frame = frame.f_back
    return user if library is None else _intern(library.f_code, library.f_lasti, user)


def here_and_callers() -> Site | None:
    """Like `here`, with every caller. A number that decides a shape is often written in one of those."""
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        owner = _owner(frame.f_code.co_filename)
        if owner == _USER or (owner == _THIRD_PARTY and len(frames) < MAX_CALLERS):
            frames.append(frame)
        if owner == _USER and (len(frames) >= MAX_CALLERS or frame.f_code.co_name == "<module>"):
            break
        frame = frame.f_back
    site = None
    for frame in reversed(frames):
        site = _intern(frame.f_code, frame.f_lasti, site)
    return site


def depth_of_user() -> int:
    """The `stacklevel` at which a warning names the innermost line that is not ours."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back is not None and is_runtime_code(frame.f_code):
        frame, depth = frame.f_back, depth + 1
    return depth


def site_of_instruction(code: CodeType, offset: int) -> Site:
    return _intern(code, offset, None)


def is_runtime_code(code: CodeType) -> bool:
    return _owner(code.co_filename) == _OURS


def is_users_code(code: CodeType) -> bool:
    """Not what `dataclasses` or `namedtuple` generate."""
    return _owner(code.co_filename) == _USER and code.co_filename != "<string>"


def is_library_code(code: CodeType) -> bool:
    return _owner(code.co_filename) == _THIRD_PARTY


def is_users_file(file: str) -> bool:
    return _owner(file) == _USER


def site_of_error(error: BaseException) -> Site | None:
    """What `here` would have said where `error` was raised; for a recursion, at the line that recurs most."""
    entry: TracebackType | None = error.__traceback__
    site = user = None
    passed: Counter[Site] = Counter()
    while entry is not None:
        code = entry.tb_frame.f_code
        owner = _owner(code.co_filename)
        if owner == _USER:
            site = user = _intern(code, entry.tb_lasti, None)
            passed[user] += 1
        elif owner == _THIRD_PARTY:
            site = _intern(code, entry.tb_lasti, user)
        entry = entry.tb_next
    if isinstance(error, RecursionError) and max(passed.values(), default=0) > 1:
        return passed.most_common(1)[0][0]
    return site


def site_of_function(function: Callable[..., object]) -> Site | None:
    """The `def` line of a function, unless it is one of ours."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return None if code is None or _owner(code.co_filename) == _OURS else _definition(code.co_filename, code)


@functools.lru_cache(maxsize=4096)
def _definition(file: str, code: CodeType) -> Site:
    line = code.co_firstlineno
    return Site(file, line, line, None, None, code.co_qualname, None, _owner(file) == _THIRD_PARTY)


def called_from_runtime(package: str) -> bool:
    """Whether the innermost public call came from our own `package`, such as a built-in layer."""
    folder = _PACKAGE + package + os.sep
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _owner(frame.f_code.co_filename) == _OURS:
        if frame.f_code.co_filename.startswith(folder):
            return True
        frame = frame.f_back
    return False
