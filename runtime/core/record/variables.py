"""Summaries of the values of the user's variables.

NumPy and Pillow code leaves no lineage, so this stands in for it.

Only sizes, dtypes and whole numbers are noted: no text and no elements. None of the user's code is run.
"""

from __future__ import annotations

import inspect
import itertools
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import FrameType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from .sites import Site, is_users_code, site_of_instruction

MAX_NAMES = 200
MAX_FIELDS = 40
MAX_WATCHED_LINES = 120
# Reading a frame's locals refreshes the dict that these hand out.
_SHARES_LOCALS = frozenset({"locals", "vars", "exec", "eval", "f_locals"})

Summary = dict[str, Any]
Snapshot = tuple[Site, dict[str, Summary]]


def fields_of(value: object) -> Mapping[str, Any]:
    """An object's own attributes. A proxy's `__dict__` is a property, and is not asked."""
    for kind in type(value).__mro__:
        if (holder := kind.__dict__.get("__dict__")) is not None:
            is_plain = type(holder) in (GetSetDescriptorType, MemberDescriptorType)
            fields = holder.__get__(value) if is_plain else None
            return fields if type(fields) is dict else {}
    return {}


def _slot(value: object, name: str) -> Any:
    """An attribute in `__dict__` or `__slots__`."""
    for kind in type(value).__mro__:
        if type(holder := kind.__dict__.get(name)) is MemberDescriptorType:
            with suppress(AttributeError):
                return holder.__get__(value)
    return fields_of(value).get(name)


def summary(value: Any, depth: int = 0) -> Summary | None:
    kind: type = type(value)
    if kind is int or (issubclass(kind, np.integer) and not issubclass(kind, np.timedelta64)):
        return {"kind": "int", "value": int(value)} if abs(int(value)) < 2**24 else None
    if issubclass(kind, np.ndarray):
        plain = np.asarray(value)
        return {"kind": "numpy", "shape": list(plain.shape), "dtype": str(plain.dtype)}
    if kind is list or kind is tuple:
        items = [summary(each, depth + 1) for each in value[:4]] if depth < 2 else None
        return None if items is None else {"kind": kind.__name__, "length": len(value), "items": items}
    if kind is dict or kind is set or kind is str or kind is range:
        with suppress(OverflowError):
            return None if depth else {"kind": kind.__name__, "length": len(value)}
        return None
    if type(origin := _slot(tensor := _slot(value, "_handle"), "origin")).__name__ == "Origin":
        return {"kind": "array", "shape": list(tensor.shape), "dtype": str(tensor.dtype), "origin": origin}
    if (pillow := sys.modules.get("PIL.Image")) and issubclass(kind, getattr(pillow, "Image", ())):
        fields = fields_of(value)
        if (size := fields.get("_size")) and (mode := fields.get("_mode") or fields.get("mode")):
            return {"kind": "image", "shape": [size[1], size[0], pillow.getmodebands(mode)], "dtype": "uint8"}
    return None


def summaries(names: Mapping[str, object]) -> dict[str, Summary]:
    """Of each variable, and of the fields of objects and dicts, under names such as `self.size`."""
    found: dict[str, Summary] = {}
    for name, value in list(itertools.islice(names.items(), 4 * MAX_NAMES)):
        if type(name) is not str or name.startswith("__") or issubclass(type(value), ModuleType | type):
            continue
        if own := summary(value):
            found[name] = own
        is_dict = type(value) is dict
        fields: Any = value if is_dict else {} if own else fields_of(value)
        for key, item in list(itertools.islice(fields.items(), MAX_FIELDS)):
            if type(key) is str and key.isidentifier() and key[0] != "_" and (inner := summary(item, 1)):
                found[f"{name}[{key!r}]" if is_dict else f"{name}.{key}"] = inner
    return dict(itertools.islice(found.items(), MAX_NAMES))


@contextmanager
def _locals_of(frame: FrameType) -> Iterator[Mapping[str, object]]:
    code = frame.f_code
    if code.co_name == "<module>":
        yield frame.f_globals
    elif not _SHARES_LOCALS.isdisjoint(code.co_names) or not code.co_flags & inspect.CO_OPTIMIZED:
        yield {}
    else:
        yield (names := frame.f_locals)
        if type(names) is dict and sys.gettrace() is None:
            for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
                names.pop(name, None)  # The copy would keep what the function later drops.


def local_named(frame: FrameType, name: str) -> object:
    code = frame.f_code
    if code.co_name == "<module>":
        return frame.f_globals.get(name)
    if name not in code.co_varnames and name not in code.co_cellvars:
        return None
    with _locals_of(frame) as names:
        return names.get(name)


def snapshot(frame: FrameType, offset: int | None = None) -> Snapshot:
    site = site_of_instruction(frame.f_code, frame.f_lasti if offset is None else offset)
    with _locals_of(frame) as names:
        return site, summaries(names)


class _LineWatch:
    def __init__(self) -> None:
        self.changes: list[Snapshot] = []
        self._budget: float = MAX_WATCHED_LINES

    def _spend(self, lines: float) -> bool:
        self._budget -= lines
        if self._budget <= 0:
            self.end()
        return self._budget > 0

    def end(self) -> None:
        self._budget = 0
        if getattr(sys.gettrace(), "__self__", None) is self:
            sys.settrace(None)

    def enter(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if not self._spend(0.01) or not is_users_code(code) or not _SHARES_LOCALS.isdisjoint(code.co_names):
            return None
        at, before = snapshot(frame, max(frame.f_lasti, 0))

        def step(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal at, before
            if self._budget > 0:  # A generator keeps this function after the watch has ended.
                site, found = snapshot(frame)
                if event == "return" and (result := summary(argument)):
                    found["return"] = result
                if changed := {name: each for name, each in found.items() if before.get(name) != each}:
                    self.changes.append((at, changed))
                at, before = site, found
                self._spend(1)
            # Before 3.13 Python now writes the locals back. Another thread may have set a closure's since.
            frame.f_locals  # noqa: B018
            return step

        frame.f_locals  # noqa: B018
        return step


@contextmanager
def watching_lines() -> Iterator[list[Snapshot]]:
    """Gives, for each line of the user's that runs within, the variables that it changed."""
    watch = _LineWatch()
    if sys.gettrace() is None:  # Or a debugger or a coverage tool is at work.
        sys.settrace(watch.enter)
    try:
        yield watch.changes
    finally:
        watch.end()
