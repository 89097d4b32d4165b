"""Which argument of a library's container a part of it comes from: `for x, y in DataLoader(...)`."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any

from .program import callee_name
from .refs import EACH, Frame, Ref

if TYPE_CHECKING:
    from .walk import Flow

_SAME_ELEMENTS = frozenset(
    {"list", "tuple", "iter", "sorted", "reversed", "tqdm", "cycle", "islice", "SimpleDataset", "deepcopy"}
    | {"PrefetchingIter", "ResizeIter", "vars", "asdict"}
)
_RECORDS = frozenset({"dict", "SimpleNamespace", "Namespace", "EasyDict", "edict", "replace", "OrderedDict"})
_READERS = {"load": "dump", "loads": "dumps", "safe_load": "dump"}


def argument(call: ast.Call, position: int | None, *keywords: str) -> Any:
    named = next((each.value for each in call.keywords if each.arg in keywords), None)
    is_given = position is not None and position < len(call.args)
    return named or (call.args[position] if is_given and position is not None else None)


def positional(ref: Ref, index: int, *path: Any) -> Ref | None:
    """Argument `index` of a call, or entry `index` of a list or tuple, also through a `*`."""
    items = getattr(ref.node, "args", None) or getattr(ref.node, "elts", [])
    if index < 0:
        tail = items[index:] if -index <= len(items) else items
        if not any(isinstance(each, ast.Starred) for each in tail):
            return ref.at(tail[0], *path) if len(tail) == -index else None
        return next(
            ref.at(x.value, index + len(tail) - 1 - at, *path)
            for at, x in enumerate(tail)
            if isinstance(x, ast.Starred)
        )
    for at, item in enumerate(items):
        if isinstance(item, ast.Starred):
            return ref.at(item.value, index - at, *path)
        if at == index:
            return ref.at(item, *path)
    return None


def through_library(flow: Flow, ref: Ref) -> tuple[list[Ref | None], list[Any]] | None:
    """What the wanted part of a call's result is, and the syntax that also bears on it; None if unknown."""
    call, path, name = ref.node, ref.path, callee_name(ref.node)
    receiver = getattr(call.func, "value", None)
    head, rest = (path[0], path[1:]) if path else (None, ())
    is_element = head == EACH or isinstance(head, int)
    if name in _SAME_ELEMENTS and call.args and path:
        return [ref.at(call.args[0], *path)], []
    if name == "next" and (call.args or receiver):
        return [ref.at(call.args[0] if call.args else receiver, EACH, *path)], []
    if name == "enumerate" and is_element and call.args:
        return [ref.at(call.args[0], EACH, *rest[1:])] if rest[:1] != (0,) else [], []
    if name in ("zip", "ArrayDataset") and is_element and rest and isinstance(rest[0], int):
        return [positional(ref, rest[0], EACH, *rest[1:])], []
    if name == "DataLoader" and is_element and (dataset := argument(call, 0, "dataset")):
        others = [x for x in (*call.args, *(each.value for each in call.keywords)) if x is not dataset]
        samples = ref.at(dataset, EACH, *rest)
        return _applied(flow, ref, argument(call, None, "batchify_fn"), (ref.at(dataset),), rest) or [
            samples
        ], others
    if name in ("transform", "transform_first") and is_element and receiver and call.args:
        return _transformed(flow, ref, receiver, rest)
    if name in ("NDArrayIter", "DataBatch") and (found := _batch_field(ref, rest if is_element else path)):
        return found
    if name in ("items", "values") and receiver and is_element and (name == "values" or rest[:1] == (1,)):
        return [ref.at(receiver, EACH, *rest[name == "items" :])], []
    if name in ("pop", "get") and receiver:
        key = flow.selector(ref.at(call.args[0])) if call.args else EACH
        return [ref.at(receiver, key, *path), *(ref.at(each, *path) for each in call.args[1:])], []
    if name == "copy" and receiver and not call.args and isinstance(head, tuple):
        return [ref.at(receiver, *path)], []
    if isinstance(head, tuple):
        return _field(flow, ref, name, head[1], rest)
    return None


def _applied(
    flow: Flow, ref: Ref, function: Any, given: tuple[Ref, ...], path: tuple[Any, ...]
) -> list[Ref | None]:
    frames = flow.callees(ref.at(function), None) if function else []
    return [
        x for frame in frames for x in flow.results(Frame(frame.function, ref.whole, frame.this, given), path)
    ]


def _transformed(
    flow: Flow, ref: Ref, dataset: Any, path: tuple[Any, ...]
) -> tuple[list[Ref | None], list[Any]]:
    function, is_first = ref.node.args[0], callee_name(ref.node) == "transform_first"
    if is_first and path[:1] not in ((), (0,)):
        return [ref.at(dataset, EACH, *path)], []
    given = tuple(ref.at(dataset, EACH, index) for index in range(1 if is_first else 4))
    found = _applied(flow, ref, function, given, path[is_first:])
    return (found, []) if found else ([ref.at(dataset, EACH, *path)], [function])


def _batch_field(ref: Ref, path: tuple[Any, ...]) -> tuple[list[Ref | None], list[Any]] | None:
    call = ref.node
    field = path[0][1].removeprefix("provide_") if path and isinstance(path[0], tuple) else None
    if field in ("data", "label") and (given := argument(call, int(field == "label"), field)):
        is_listed = isinstance(given, ast.List | ast.Tuple | ast.Dict) and len(path) > 1
        index = EACH if isinstance(given, ast.Dict) else path[1:2] and path[1]
        size = argument(call, 2, "batch_size") if callee_name(call) == "NDArrayIter" else None
        return [ref.at(given, *[index] * is_listed)], [size] * bool(size)
    given = argument(call, None, field) if field else None
    return ([ref.at(given)], []) if given else None


def _field(
    flow: Flow, ref: Ref, name: str, key: Any, rest: tuple[Any, ...]
) -> tuple[list[Ref | None], list[Any]] | None:
    call = ref.node
    if name in ("parse_args", "parse_known_args"):
        options = [each for each in flow.program.calls["add_argument"] if option_name(each) == key]
        return [
            Ref(default, None, rest) for each in options if (default := argument(each, None, "default"))
        ], []
    if name in _READERS and (writers := flow.program.calls[_READERS[name]]):
        return [Ref(each.args[0], None, ref.path) for each in writers if each.args], []
    if given := argument(call, None, key):
        return [ref.at(given, *rest)], []
    if name in _RECORDS:
        merged = [*call.args, *(each.value for each in call.keywords if each.arg is None)]
        return [ref.at(each, *ref.path) for each in merged], []
    return None


def option_name(call: ast.Call) -> str | None:
    """The attribute that an `add_argument` call sets."""
    flags = [x.value for x in call.args if isinstance(x, ast.Constant) and isinstance(x.value, str)]
    longest = next((each for each in flags if each.startswith("--")), flags[0] if flags else "")
    return getattr(argument(call, None, "dest"), "value", None) or longest.lstrip("-").replace("-", "_")
