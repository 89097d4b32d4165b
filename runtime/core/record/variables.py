"""What the user's variables held. NumPy and Pillow code leaves no lineage, so this stands in for it.

Only sizes, dtypes and whole numbers are noted: no text and no elements. None of the user's code is run.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import events
from .sites import Site, is_users_code, site_of_instruction

if TYPE_CHECKING:
    from .recorder import Recorder

MAX_NAMES = 200
MAX_SNAPSHOTS = 400
MAX_WATCHED_LINES = 120
# Reading a frame's locals refreshes the dict that these hand out.
_SHARES_LOCALS = frozenset({"locals", "vars", "exec", "eval"})

Summary = dict[str, Any]
Snapshot = tuple[Site, dict[str, Summary]]


def fields_of(value: Any) -> Mapping[str, Any]:
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def summary(value: Any, depth: int = 0) -> Summary | None:
    kind = type(value)
    if kind is int or issubclass(kind, np.integer):
        return {"kind": "int", "value": int(value)} if abs(int(value)) < 2**24 else None
    if issubclass(kind, np.ndarray):
        return {
            "kind": "numpy",
            "shape": list(np.ndarray.__getattribute__(value, "shape")),
            "dtype": str(value.dtype),
        }
    if kind in (list, tuple) and depth < 2:
        return {
            "kind": kind.__name__,
            "length": len(value),
            "items": [summary(x, depth + 1) for x in value[:4]],
        }
    if hasattr(kind, "_namespace") and hasattr(kind, "asnumpy"):
        tensor = (
            fields_of(value).get("_handle") or getattr(value, "_handle", None)
            if hasattr(kind, "grad")
            else None
        )
        if origin := getattr(tensor, "origin", None):
            return {
                "kind": "array",
                "shape": list(tensor.shape),
                "dtype": str(tensor.dtype),
                "origin": origin,
            }
    elif kind.__module__.startswith("PIL.") and (size := fields_of(value).get("_size")):
        return {"kind": "image", "shape": [size[1], size[0], len(value.getbands())], "dtype": "uint8"}
    elif kind in (dict, set, str, range) and not depth:
        return {"kind": kind.__name__, "length": len(value)}
    return None


def summaries(names: Mapping[str, Any]) -> dict[str, Summary]:
    """Of each variable, and of the fields of objects and dicts, under names such as `self.size`."""
    found: dict[str, Summary] = {}
    for name, value in itertools.islice(list(names.items()), 4 * MAX_NAMES):
        if not isinstance(name, str) or name.startswith("__") or issubclass(type(value), ModuleType | type):
            continue
        if own := summary(value):
            found[name] = own
        is_dict = type(value) is dict
        for key, item in itertools.islice(
            list((value if is_dict else {} if own else fields_of(value)).items()), 40
        ):
            if type(key) is str and key.isidentifier() and key[0] != "_" and (inner := summary(item, 1)):
                found[f"{name}[{key!r}]" if is_dict else f"{name}.{key}"] = inner
    return dict(itertools.islice(found.items(), MAX_NAMES))


def snapshot(frame: FrameType, offset: int | None = None) -> Snapshot:
    code = frame.f_code
    site = site_of_instruction(code, frame.f_lasti if offset is None else offset)
    if code.co_name == "<module>":
        return site, summaries(frame.f_globals)
    if not _SHARES_LOCALS.isdisjoint(code.co_names):
        return site, {}
    names = frame.f_locals
    found = summaries(names)
    if type(names) is dict and names is not frame.f_globals and sys.gettrace() is None:
        for name in code.co_varnames:  # The copy would keep what the function later drops.
            names.pop(name, None)
    return site, found


def emit(recorder: Recorder, taken: Snapshot) -> None:
    def plain(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: recorder.id_of(x) if key == "origin" else plain(x) for key, x in item.items()}
        return list(map(plain, item)) if isinstance(item, list) else item

    if taken[1]:
        values = {name: plain(each) for name, each in taken[1].items()}
        recorder.emit(events.VariablesSeen(recorder.id_of(taken[0]), values))


def note_variables(recorder: Recorder) -> None:
    """Those of the innermost functions of the user's, as an array enters the runtime."""
    frame: FrameType | None = sys._getframe(1)
    noted = 0
    while frame is not None and noted < 3 and recorder.snapshots < MAX_SNAPSHOTS and recorder.is_writing:
        if is_users_code(frame.f_code):
            noted += 1
            if frame.f_code.co_name != "<module>":
                recorder.snapshots += 1
                site, found = snapshot(frame)
                emit(recorder, (site, {name: x for name, x in found.items() if "'origin'" not in repr(x)}))
        frame = frame.f_back


@contextmanager
def watching_lines() -> Iterator[list[Snapshot]]:
    """Gives, for each line of the user's that runs within, the variables that it changed."""
    changes: list[Snapshot] = []
    if sys.gettrace() is not None:  # A debugger or a coverage tool is at work.
        yield changes
        return
    budget = [MAX_WATCHED_LINES]

    def enter(frame: FrameType, event: str, argument: Any) -> Any:
        budget[0] -= 0.01  # type: ignore[call-overload]
        if budget[0] <= 0:
            sys.settrace(None)
        if budget[0] <= 0 or not is_users_code(frame.f_code):
            return None
        last = list(snapshot(frame, max(frame.f_lasti, 0)))

        def step(frame: FrameType, event: str, argument: Any) -> Any:
            site, found = snapshot(frame)
            if event == "return" and (result := summary(argument)):
                found["return"] = result
            if changed := {name: each for name, each in found.items() if last[1].get(name) != each}:  # type: ignore[union-attr]
                changes.append((last[0], changed))  # type: ignore[arg-type]
            last[:], budget[0] = (site, found), budget[0] - 1
            return step if budget[0] > 0 else None

        return step

    sys.settrace(enter)
    try:
        yield changes
    finally:
        if sys.gettrace() is enter:
            sys.settrace(None)
