"""Calls that decide an array's shape or dtype, and what else each could have been."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Iterator
from typing import Any

from ...flow import Visit, callee_name, evaluate
from ...flow.libraries import argument
from ...replay import shape_text
from .case import HAS_WORKED, Case, Lead

_JOINS = {"concat": "dim", "Concat": "dim", "concatenate": "axis", "stack": "axis", "append": "axis"}
_REDUCTIONS = frozenset({"mean", "sum", "max", "min", "std", "var", "norm", "argmax", "argmin", "prod"})
_TWINS = {
    "hstack": ("vstack", "column_stack", "stack"),
    "vstack": ("hstack", "stack"),
    "stack": ("concatenate", "concat", "hstack"),
    "concatenate": ("stack",),
    "concat": ("stack",),
    "append": ("extend",),
    "extend": ("append",),
    "thumbnail": ("resize",),
}
_DROPPABLE = frozenset(
    {"expand_dims", "squeeze", "flatten", "ravel", "reshape", "one_hot", "argmax", "transpose", "swapaxes"}
)
_SIZING = frozenset(
    {"crop", "resize", "imresize", "fixed_crop", "center_crop", "pad", "tile", "repeat", "diff", "delete"}
)
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
MODULES = frozenset({"np", "numpy", "onp", "nd", "mx", "F", "sym", "npx", "ndarray", "symbol"})
DTYPES = {
    "float": "float64",
    "double": "float64",
    "int": "int64",
    "long": "int64",
    "bool_": "bool",
    "half": "float16",
}


def operand_of(call: ast.Call) -> tuple[Any, list[Any]]:
    """The array that a function or a method works on, and the other positional arguments."""
    owner = getattr(call.func, "value", None)
    is_function = owner is None or ast.unparse(owner).rpartition(".")[2] in MODULES
    return (call.args[0] if call.args else None, call.args[1:]) if is_function else (owner, call.args)


def _agreement(case: Case, visit: Visit) -> float:
    """Less if the run showed this very expression with the wrong shape, and more if with a right one."""
    shape = case.observed.shape(visit.ref.whole)
    if shape is None or not case.shapes:
        return 0.0
    if shape in (case.have, case.have[1:]) or shape[1:] == case.have[1:]:
        return -0.2
    return 0.0 if case.change != "size" or set(shape) & set(case.sizes) else 2.0


def shaping_calls(case: Case) -> Iterator[Lead]:
    label = (
        f"leads to {shape_text(case.have)}, where {shape_text(case.want)} is needed"
        if case.shapes
        else "decides the shape"
    )
    for node, visit in case.nodes.items() if case.change != "dtype" else ():
        if isinstance(node, ast.Call):
            options = (
                _for_call(case, visit, node)
                if not case.flow.callees(visit.ref.at(node.func), visit.ref)
                else ()
            )
        else:
            options = _for_index(case, visit, node)
        for rank, (cost, fix) in enumerate(itertools.islice(options, 12)):
            yield case.lead(
                cost + _agreement(case, visit) + rank / 40 + 1.0 * (not case.change), visit, label, fix
            )


def _for_call(case: Case, visit: Visit, call: ast.Call) -> Iterator[tuple[float, Any]]:
    name, change, edit = callee_name(call), case.change, case.edit
    operand, others = operand_of(call)
    is_multiple = change == "size" and any(
        0 in (old % new, new % old) for old, new in case.sizes.items() if old and new
    )
    if name in ("transpose", "swapaxes", "moveaxis", "rollaxis"):
        yield from _for_permutation(case, visit, call, others)
    if name in ("reshape", "resize", "imresize", "Resize", "zeros", "ones", "full", "empty"):
        yield from _for_sizes(case, visit, call, others if name != "Resize" else call.args)
    if name in _JOINS and (name != "append" or operand in call.args):
        given = argument(call, None, "dim", "axis") or (
            others[0]
            if name in ("concatenate", "stack")
            and len(others) == 1
            and isinstance(operand, ast.List | ast.Tuple | ast.ListComp)
            else None
        )
        now = evaluate(case.flow, visit.ref.at(given)) if given else int(_JOINS[name] == "dim")
        is_joined_here = (
            change == "size"
            and is_multiple
            and (not case.axes or any(case.have[a] > case.want[a] and a == now for a in case.axes))
        )
        count = len(getattr(operand, "elts", ()))
        is_forgotten = (
            not given and _JOINS[name] == "dim" and isinstance(operand, ast.Starred) and is_multiple
        )
        is_joined_here |= name == "stack" and change == "order" and count in case.sizes
        for axis in (each for each in (1, 0, 2, -1) if each != now):
            fix = (
                edit.replace((given, str(axis)))
                if given
                else edit.pass_argument(call, _JOINS[name], str(axis))
            )
            yield (
                (
                    -0.6
                    if is_forgotten
                    else 0.0
                    if is_joined_here
                    else 0.7
                    if change == "order" or is_multiple
                    else 1.5
                ),
                fix,
            )
    if (
        name in _REDUCTIONS
        and operand is not None
        and (given := argument(call, None, "axis") or next(iter(others), None))
    ):
        now = evaluate(case.flow, visit.ref.at(given))
        for axis in (each for each in (1, 0, -1, 2) if each != now and type(now) is int):
            yield (0.9 if change == "size" else 1.7), edit.replace((given, str(axis)))
        keeps = argument(call, None, "keepdims")
        yield (0.7 if change == "rank" else 1.6), edit.pass_argument(call, "keepdims", str(keeps is None))
    if name == "expand_dims" and (given := argument(call, None, "axis") or next(iter(others), None)):
        for axis in (each for each in (1, 0, -1, 2) if each != evaluate(case.flow, visit.ref.at(given))):
            yield (0.1 if change == "order" else 1.6), edit.replace((given, str(axis)))
    if name == "squeeze" and not others and not call.keywords and change == "rank":
        for axis in (-1, 1, 0):  # It also drops the axis of a batch of one.
            yield -0.7 - HAS_WORKED * case.has_worked(call), edit.pass_argument(call, "axis", str(axis))
    if name in _DROPPABLE and operand is not None:
        adds = name in ("expand_dims", "one_hot")
        is_undone = (
            change == "rank"
            and bool(case.shapes)
            and (name == "reshape" or adds == (len(case.have) > len(case.want)))
        )
        yield (
            (0.5 if is_undone and name not in ("transpose", "swapaxes") else 1.9),
            edit.replace((call, edit.atom(operand))),
        )
    for twin in _TWINS.get(name, ()) if isinstance(call.func, ast.Attribute) else ():
        is_apt = is_multiple or change == "order" if "stack" in name[1:] else change == "rank"
        yield (0.7 if is_apt else 2.0), edit.replace((call.func, f"{edit.text(call.func.value)}.{twin}"))  # type: ignore[attr-defined]
    yield from _for_images(case, visit, call)
    if name in _SIZING and change == "size":
        yield 1.3, None


def _for_images(case: Case, visit: Visit, call: ast.Call) -> Iterator[tuple[float, Any]]:
    name, edit = callee_name(call), case.edit
    if case.shapes and case.want[1:] == case.have:  # Only the batch axis is missing.
        return
    channels = next((new for old, new in case.sizes.items() if old in _MODES and new in _MODES), None)
    if (
        name == "convert"
        and call.args
        and isinstance(mode := evaluate(case.flow, visit.ref.at(call.args[0])), str)
    ):
        literal = case.flow.makers(visit.ref.at(call.args[0]))[0].node
        wanted = _MODES[channels] if channels else "L" if mode != "L" else "RGB"
        if wanted != mode:
            yield (
                (-0.2 if channels else 0.5 if case.change == "rank" else 2.0),
                edit.replace((literal, edit.literal(call, wanted))),
            )
    elif name == "open" and "Image" in ast.unparse(call.func) and (channels or case.change == "rank"):
        is_converted = any(callee_name(x.node) == "convert" for x in visit.onwards())
        for wanted in [] if is_converted else [_MODES[channels]] if channels else ["RGB", "L"]:
            yield (0.0 if channels else 0.8), edit.follow(call, f".convert({edit.literal(call, wanted)})")
    elif name in ("imread", "imdecode", "ImageFolderDataset") and channels in (1, 3):
        flag, given = str(int(channels == 3)), argument(call, 1, "flag")
        yield -0.2, edit.replace((given, flag)) if given else edit.pass_argument(call, "flag", flag)
    elif name == "Resize" and (keeps := argument(call, None, "keep_ratio")) and case.change == "size":
        yield 0.0, edit.drop_argument(call, keeps)
    elif name == "ToTensor":
        steps = getattr(case.flow.sources.parent(call), "elts", [])
        for later in steps[steps.index(call) + 1 :] if steps else ():
            if any(word in callee_name(later) for word in ("Resize", "Crop")):
                yield -0.8, edit.swap(call, later)
        for earlier in steps[: steps.index(call)] if steps else ():
            if callee_name(earlier) == "Normalize":
                yield -0.8, edit.swap(earlier, call)


def _for_permutation(
    case: Case, visit: Visit, call: ast.Call, others: list[Any]
) -> Iterator[tuple[float, Any]]:
    edit, cost = case.edit, 0.0 if case.change == "order" else 1.0 if case.change == "size" else 1.8
    given = argument(call, None, "axes") or (others[0] if len(others) == 1 else None)
    entries = getattr(given, "elts", None) or (others if given is None else [])
    now = [evaluate(case.flow, visit.ref.at(each)) for each in entries]
    if not now or None in now:
        yield cost, edit.replace((call, edit.atom(operand))) if (operand := operand_of(call)[0]) else None
        return
    if callee_name(call) != "transpose":
        options = [each for each in itertools.combinations(range(4), 2) if list(each) != now]
    else:
        options = [each for each in itertools.permutations(range(len(now))) if list(each) != now][:24]
        have, want = (each[-len(now) :] for each in case.shapes or ((), ()))
        before = dict(zip(now, have))
        is_usual = {(2, 0, 1), (0, 3, 1, 2), (0, 2, 1), (1, 0, 2)}
        options.sort(key=lambda x: (tuple(map(before.get, x)) != want, x not in is_usual))
    for order in options[:5]:
        yield cost, edit.replace(*zip(entries, map(str, order)))


def _for_sizes(case: Case, visit: Visit, call: ast.Call, given: list[Any]) -> Iterator[tuple[float, Any]]:
    given = given or call.args
    entries = getattr(given[0], "elts", given) if given else []
    values = [case.value(visit.ref.at(each)) for each in entries]
    is_reshape = callee_name(call) == "reshape"
    if case.change == "order" and tuple(values) == case.have:
        written = dict(zip(values, map(case.edit.text, entries)))
        yield (
            -0.15 + 0.45 * (not is_reshape),
            case.edit.replace(*zip(entries, map(written.__getitem__, case.want))),
        )
        return
    for (a, first), (b, second) in itertools.combinations(zip(values, entries), 2):
        is_apt = case.change == "order" and (case.sizes.get(a) == b or case.sizes.get(b) == a or -1 in (a, b))
        if a != b and (is_apt or is_reshape):
            yield (-0.1 if is_apt else 1.5), case.edit.swap(first, second)
    if (
        is_reshape
        and case.shapes
        and entries
        and case.change == "rank"
        and math.prod(case.have) == math.prod(case.want)
    ):
        for skipped in (0, 1):
            wanted = (-1, *case.want[1:]) if not skipped else case.want[1:]
            whole = given[0] if len(given) == 1 else None
            if whole is not None and wanted:
                yield 0.4, case.edit.replace((whole, str(wanted)))


def _for_index(case: Case, visit: Visit, node: Any) -> Iterator[tuple[float, Any]]:
    edit = case.edit
    if isinstance(node, ast.Attribute) and node.attr == "T":
        is_unpacked = isinstance(getattr(case.flow.sources.parent(node), "targets", [0])[0], ast.Tuple)
        is_turned = case.change == "order" or (
            case.shapes and len(case.have) == 2 and set(case.want) <= set(case.have)
        )
        yield (
            (0.1 if is_turned and not is_unpacked else 1.4),
            edit.replace((node, edit.atom(node.value))),
        )
    if not isinstance(node, ast.Subscript) or not isinstance(node.ctx, ast.Load):
        return
    if any(callee_name(each.node) == "get_internals" for each in case.flow.makers(visit.ref.at(node.value))):
        yield -0.3, None
        return
    parts = getattr(node.slice, "elts", [node.slice])
    gaps = {new - old for old, new in case.sizes.items()}
    for at, part in enumerate(parts):
        if isinstance(part, ast.Slice) and (part.lower or part.upper):
            for gap in gaps:
                for bound, sign in ((part.upper, 1), (part.lower, -1)):
                    value = bound and evaluate(case.flow, visit.ref.at(bound))
                    is_literal = bound is not None and not any(
                        isinstance(x, ast.Name) for x in ast.walk(bound)
                    )
                    near = 0.5 if abs(gap) == 1 else 1.3
                    if is_literal and type(value) is int:
                        yield near, edit.replace((bound, str(value + sign * gap or "")))
                    elif bound is not None and abs(gap) == 1:
                        yield near, _shifted(case, bound, sign * gap)
                    elif bound is None and gap < 0:
                        opened = (
                            f"{edit.text(part.lower)}:{gap}"
                            if part.lower
                            else f"{-gap}:{edit.text(part.upper)}"
                        )
                        yield near + 0.1, edit.replace((part, opened))
            if (
                case.shapes
                and case.change == "rank"
                and len(case.have) > len(case.want)
                and part.lower
                and len(parts) > 1
            ):
                yield 0.8, edit.replace((part, edit.text(part.lower)))
        elif ast.unparse(part).endswith(("None", "newaxis")) and case.change in ("order", "rank"):
            for spelled in (":, None", "None", "..., None"):
                yield (0.2 if case.change == "order" else 1.0), edit.replace((node.slice, spelled))
        elif type(index := evaluate(case.flow, visit.ref.at(part))) is int and case.flow.makers(
            visit.ref
        ) == [visit.ref]:
            if getattr(node.value, "attr", "") == "shape":
                continue
            if case.shapes and case.change == "rank" and len(case.have) < len(case.want):
                yield 0.8, edit.replace((part, f"{index}:{index + 1 or ''}"))
            if case.change == "size":
                whole = case.observed.shape(visit.ref.at(node.value)) or ()
                is_apt = len(whole) > 1 and case.sizes.get(whole[1 - min(at, 1)]) == whole[min(at, 1)]
                yield (
                    (-0.4 if is_apt else 1.6),
                    edit.replace((node.slice, f":, {index}" if at == 0 else str(index))),
                )
        elif type(index) is int and isinstance(part, ast.Constant | ast.UnaryOp):  # an entry of a tuple
            yield 1.8, edit.replace((part, str(int(index == 0))))


def _shifted(case: Case, bound: Any, by: int) -> Any:
    edit = case.edit
    undone = ast.Sub if by > 0 else ast.Add
    if (
        isinstance(bound, ast.BinOp)
        and isinstance(bound.op, undone)
        and getattr(bound.right, "value", 0) == 1
    ):
        return edit.replace((bound, edit.text(bound.left)))
    return edit.replace((bound, f"{edit.text(bound)} {'+-'[by < 0]} 1"))


def dtype_named(node: Any) -> str | None:
    word = (
        node.value
        if isinstance(node, ast.Constant)
        else getattr(node, "attr", None) or getattr(node, "id", None)
    )
    word = DTYPES.get(word, word) if isinstance(word, str) else ""
    return word if word.rstrip("0123456789") in ("float", "int", "uint", "bool") else None


def dtypes(case: Case) -> Iterator[Lead]:
    for node, visit in case.nodes.items() if case.change == "dtype" else ():
        holder = case.flow.sources.parent(node)
        is_called = isinstance(holder, ast.Call) and holder.func is node
        if dtype_named(node) == case.have and not (is_called and isinstance(node, ast.Name)):
            is_undone = any(is_cast_to(case, x, case.want) for x in visit.onwards())
            fix = case.edit.replace(
                (
                    node,
                    ast.unparse(node).replace(case.have, case.want)
                    if isinstance(node, ast.Attribute)
                    else case.edit.literal(node, case.want),
                )
            )
            yield case.lead(3.0 * is_undone, visit, f"{case.have} is chosen here", fix)


def is_cast_to(case: Case, visit: Visit, dtype: str) -> bool:
    call = visit.node
    given = isinstance(call, ast.Call) and argument(
        call, 0 if callee_name(call) == "astype" else None, "dtype"
    )
    return bool(given) and any(dtype_named(x.node) == dtype for x in case.flow.makers(visit.ref.at(given)))
