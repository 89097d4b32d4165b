"""Flow through library calls: which argument a part of the result comes from, as in a `DataLoader`."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from .call_targets import callees
from .numbers import selector
from .refs import EACH, Frame, Path, Ref, Selector, field_of
from .syntax import arguments_in, callee_name, constant_of, entries_of, receiver_of
from .walk import Walker

PARSING = ("parse_args", "parse_known_args")
LOADERS = ("DataLoader", "NDArrayIter")
MAX_SAMPLE_FIELDS = 4
_SAME_ELEMENTS = frozenset(
    {"list", "tuple", "iter", "sorted", "reversed", "tqdm", "cycle", "islice", "SimpleDataset", "deepcopy"}
    | {"PrefetchingIter", "ResizeIter", "vars", "asdict"}
)
_RECORDS = frozenset({"dict", "SimpleNamespace", "Namespace", "EasyDict", "edict", "replace", "OrderedDict"})
_WRITER_OF = {"load": "dump", "loads": "dumps", "safe_load": "dump"}


class Origin(NamedTuple):
    """The values that a part of a library call's result comes from, and the syntax that also bears on it."""

    same: Sequence[Ref | None]
    operands: Sequence[ast.expr] = ()


def argument(call: ast.Call, position: int | None, *keywords: str) -> ast.expr | None:
    """What `call` is given under one of `keywords`, or else at `position`."""
    for each in call.keywords:
        if each.arg in keywords:
            return each.value
    return call.args[position] if position is not None and position < len(call.args) else None


def positional(ref: Ref, index: int, *path: Selector) -> Ref | None:
    """Argument `index` of a call, or entry `index` of a list or tuple, also through a `*`."""
    items = ref.node.args if isinstance(ref.node, ast.Call) else entries_of(ref.node)
    if index < 0:
        return _from_the_end(ref, items[index:], index, path)
    for at, item in enumerate(items):
        if isinstance(item, ast.Starred):
            return ref.at(item.value, index - at, *path)
        if at == index:
            return ref.at(item, *path)
    return None


def _from_the_end(ref: Ref, tail: list[ast.expr], index: int, path: Path) -> Ref | None:
    for at, item in enumerate(tail):
        if isinstance(item, ast.Starred):
            following = len(tail) - 1 - at
            return ref.at(item.value, index + following, *path)
    return ref.at(tail[0], *path) if len(tail) == -index else None


def option_name(call: ast.Call) -> str:
    """The attribute that an `add_argument` call sets."""
    flags = [flag for flag in map(constant_of, call.args) if isinstance(flag, str)]
    longest = next((each for each in flags if each.startswith("--")), flags[0] if flags else "")
    return str(constant_of(argument(call, None, "dest")) or longest.lstrip("-").replace("-", "_"))


def through_library(flow: Walker, ref: Ref) -> Origin | None:
    """Where the wanted part of a call's result comes from; None if that is not known."""
    call, path, name, receiver = ref.node, ref.path, callee_name(ref.node), receiver_of(ref.node)
    if name in _SAME_ELEMENTS and call.args and path:
        return Origin([ref.at(call.args[0], *path)])
    if name == "next" and (iterator := call.args[0] if call.args else receiver):
        return Origin([ref.at(iterator, EACH, *path)])
    if receiver and (name == "pop" or (name == "get" and call.args)):
        key = selector(flow, ref.at(call.args[0])) if call.args else EACH
        fallbacks = [ref.at(each, *path) for each in call.args[1:]]
        return Origin([ref.at(receiver, key, *path), *fallbacks])
    if (field := field_of(path)) is not None:
        return _batch_field(ref, path) or _field(flow, ref, field, path[1:])
    return _element(flow, ref, path[1:]) if path else None


def _element(flow: Walker, ref: Ref, path: Path) -> Origin | None:
    """`path` leads into one element of the result."""
    call, name, receiver = ref.node, callee_name(ref.node), receiver_of(ref.node)
    if name == "enumerate" and call.args:
        is_counter = path[:1] == (0,)
        return Origin([] if is_counter else [ref.at(call.args[0], EACH, *path[1:])])
    if name in ("zip", "ArrayDataset") and path and isinstance(path[0], int):
        return Origin([positional(ref, path[0], EACH, *path[1:])])
    if name == "DataLoader" and (dataset := argument(call, 0, "dataset")):
        batches = _applied(flow, ref, argument(call, None, "batchify_fn"), (ref.at(dataset),), path)
        options = [each for each in arguments_in(call) if each is not dataset]
        return Origin(batches or [ref.at(dataset, EACH, *path)], options)
    if name in ("transform", "transform_first") and receiver and call.args:
        return _transformed(flow, ref, receiver, path)
    if name == "values" and receiver:
        return Origin([ref.at(receiver, EACH, *path)])
    if name == "items" and receiver and path[:1] == (1,):
        return Origin([ref.at(receiver, EACH, *path[1:])])
    return _batch_field(ref, path)


def _applied(
    flow: Walker, ref: Ref, function: ast.expr | None, given: tuple[Ref, ...], path: Path
) -> list[Ref]:
    """The results of the user's `function`, when the library's call `ref` calls it with `given`."""
    called = callees(flow, ref.at(function), None) if function else []
    frames = [Frame(each.function, ref.whole, each.this, given) for each in called]
    return [result for frame in frames for result in flow.results(frame, path)]


def _transformed(flow: Walker, ref: Ref, dataset: ast.expr, path: Path) -> Origin:
    function, untransformed = ref.node.args[0], ref.at(dataset, EACH, *path)
    if callee_name(ref.node) == "transform":
        fields = tuple(ref.at(dataset, EACH, index) for index in range(MAX_SAMPLE_FIELDS))
        results = _applied(flow, ref, function, fields, path)
    elif path[:1] in ((), (0,)):
        results = _applied(flow, ref, function, (ref.at(dataset, EACH, 0),), path[1:])
    else:
        return Origin([untransformed])
    return Origin(results) if results else Origin([untransformed], [function])


def _batch_field(ref: Ref, path: Path) -> Origin | None:
    """`batch.data[0]`, `iterator.provide_label` and the like."""
    call, name = ref.node, callee_name(ref.node)
    field = (field_of(path) or "").removeprefix("provide_")
    if name not in ("NDArrayIter", "DataBatch") or not field:
        return None
    if field not in ("data", "label"):
        given = argument(call, None, field)
        return Origin([ref.at(given)]) if given else None
    if (given := argument(call, 0 if field == "data" else 1, field)) is None:
        return None
    arrays = ref.at(given)
    if len(path) > 1 and isinstance(given, ast.List | ast.Tuple | ast.Dict):
        arrays = arrays.part(EACH if isinstance(given, ast.Dict) else path[1])
    size = argument(call, 2, "batch_size") if name == "NDArrayIter" else None
    return Origin([arrays], [size] if size else [])


def _field(flow: Walker, ref: Ref, key: str, rest: Path) -> Origin | None:
    call, name, program = ref.node, callee_name(ref.node), flow.program
    if name == "copy" and not call.args and (receiver := receiver_of(call)):
        return Origin([ref.at(receiver, *ref.path)])
    if name in PARSING:
        options = [each for each in program.calls_of("add_argument") if option_name(each) == key]
        defaults = [argument(each, None, "default") for each in options]
        return Origin([Ref(each, None, rest) for each in defaults if each])
    if name in _WRITER_OF and (writers := program.calls_of(_WRITER_OF[name])):
        return Origin([Ref(each.args[0], None, ref.path) for each in writers if each.args])
    if given := argument(call, None, key):
        return Origin([ref.at(given, *rest)])
    if name in _RECORDS:
        merged = [*call.args, *(each.value for each in call.keywords if each.arg is None)]
        return Origin([ref.at(each, *ref.path) for each in merged])
    return None
