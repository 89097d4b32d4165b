"""Finding and describing the arrays of a paused process. No user code runs, and nothing is changed."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from ..compat.module_paths import is_ours
from ..devices.slow_paths import to_host
from ..eager.tape import Leaf
from ..eager.tensor import Tensor
from ..events import Moments
from ..record import ParamIdentity, Recorder
from ..sparse.arrays import Sparse
from .values import describe

MAX_ARRAYS = 20_000
MAX_ITEMS = 32
MAX_DEPTH = 2
BINS = 32
GRID = 64
MAX_DENSIFIED = 1 << 28  # elements


class Found(NamedTuple):
    """An array that the debugger can show.

    `kind` is "op", "variable" or "parameter", or for an activation, "block" or "node".

    `ids` say which parameter or block, in the log. An activation has `facts`, and its `array` may be None.
    """

    kind: str
    name: str
    array: Any
    ids: Sequence[int] = ()
    facts: dict[str, Any] | None = None


def find_all(
    recorder: Recorder,
    operands: Sequence[tuple[str, Tensor]],
    frames: Sequence[FrameType],
    activations: Sequence[Found],
) -> list[Found]:
    """The op's own arrays, the variables of `frames`, all parameters, and `activations`."""
    named = [Found("op", name, tensor) for name, tensor in operands]
    scopes = [frame.f_locals for frame in frames]
    variables: dict[str, object] = {}
    for scope in [*scopes, vars(sys.modules["__main__"])]:
        for name, value in list(scope.items()):
            for path, array in _contents(str(name), value, 0):
                variables.setdefault(path, array)
    named += [Found("variable", *each) for each in variables.items()]
    found = []
    for each in [*named, *_parameters(recorder), *activations]:
        found.append(each)
        if isinstance(source := getattr(each.array, "source", None), Leaf):
            found.append(each._replace(name=f"{each.name}.grad", array=source.grad))
    return found[:MAX_ARRAYS]


def has_base(kind: type, name: str) -> bool:
    return any(each.__name__ == name and is_ours(each) for each in kind.__mro__)


def tensor_of(value: object) -> Tensor | None:
    """What an array or an initialized parameter holds."""
    if has_base(type(value), "Parameter"):
        return next(iter((vars(value).get("_tensors") or {}).values()), None)
    is_array = has_base(type(value), "Facade") and not has_base(type(value), "Symbol")
    handle = getattr(value, "_handle", None) if is_array else None
    return handle if isinstance(handle, Tensor) else None


def _contents(name: str, value: Any, depth: int) -> Iterator[tuple[str, object]]:
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind in "biuf":
        yield name, value
    elif has_base(kind, "Facade"):
        if tensor := tensor_of(value):
            yield name, tensor
    elif depth < MAX_DEPTH and kind in (list, tuple, dict) and not name.startswith("__"):
        for _, (key, item) in zip(range(MAX_ITEMS), value.items() if kind is dict else enumerate(value)):
            if type(key) in (int, str):
                yield from _contents(f"{name}[{key!r}]", item, depth + 1)
    elif depth == 0 and has_base(kind, "Block"):
        for key, item in list(vars(value).items()):
            yield from _contents(f"{name}.{key}", item, 1)


def _parameters(recorder: Recorder) -> list[Found]:
    everything, found = gc.get_objects(), []
    parameters = {kind for kind in set(map(type, everything)) if has_base(kind, "Parameter")}
    for each in everything:
        if type(each) in parameters:
            identity, tensors = vars(each).get("_identity"), vars(each).get("_tensors")
            if isinstance(identity, ParamIdentity) and tensors:
                ids = [recorder.id_of(identity)] if recorder.knows(identity) else []
                found.append(Found("parameter", identity.name, next(iter(tensors.values())), ids))
    return sorted(found, key=lambda each: list(each.ids))


def answer(question: dict[str, Any], found: Sequence[Found]) -> dict[str, Any]:
    if question["do"] == "list":
        return {"arrays": [[e.kind, e.name, getattr(e.array, "shape", ()), e.ids, e.facts] for e in found]}
    array = found[question["array"]].array
    index = tuple(... if e is None else slice(*e) if isinstance(e, list) else e for e in question["index"])
    whole = array if isinstance(array, np.ndarray) else array.data
    if type(whole) is Sparse and whole.size > MAX_DENSIFIED:
        raise MemoryError(f"a {whole.stype} array of {whole.shape} is too large to look at as a dense one")
    data = to_host((np.asarray(whole) if type(whole) is Sparse else whole)[index])
    if question["do"] == "look":
        return look(data)
    np.save(question["file"], data, allow_pickle=False)
    return {}


def look(data: np.ndarray) -> dict[str, Any]:
    """Statistics, a histogram, the values as text, and a grid of the first matrix in the last two axes."""
    seen: dict[str, object] = {**(found := describe(data))}
    if counts := histogram(data, found):
        seen["histogram"] = counts
    if data.size and data.ndim:
        matrix = np.atleast_2d(data[(0,) * max(data.ndim - 2, 0)]).astype("float64")
        with np.errstate(all="ignore"):
            seen["grid"] = _pooled(_pooled(matrix).T).T.tolist()
    seen["text"] = np.array2string(data, max_line_width=200, precision=4, threshold=200, edgeitems=3)
    return seen


def histogram(data: np.ndarray, seen: Moments) -> list[int]:
    """Of the finite elements, between the least and the greatest that `describe` has `seen`."""
    if seen["min"] is None or seen["max"] is None:
        return []
    finite = data[np.isfinite(data)].astype("float64")
    # Scaled first, as NumPy refuses a range that is too narrow, or too wide, to divide into bins.
    span = seen["max"] / 2 - seen["min"] / 2
    scaled = (finite / 2 - seen["min"] / 2) / span if span else np.zeros(finite.size)
    return list(map(int, np.histogram(scaled, BINS, (0, 1))[0]))


def _pooled(matrix: np.ndarray) -> np.ndarray:
    """The means of at most `GRID` bands of rows. A NaN shows in its band."""
    edges = np.linspace(0, len(matrix), min(len(matrix), GRID) + 1).astype(int)
    return np.add.reduceat(matrix, edges[:-1]) / np.diff(edges)[:, None]
