"""Shape rules for the user's source: how NumPy, Pillow and MXNet calls decide each axis of their result."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ..flow import EACH, Ref, callee_name
from ..flow.syntax import is_operation
from .source_values import Source
from .trails import UNKNOWN, Choices, Shape, Trail, computed, either, through

# These keep the shape of their operand; those marked True, its dtype too.
KEEPING = dict.fromkeys(
    ("array", "asarray", "ascontiguousarray", "copy", "asnumpy", "as_in_context", "as_in_ctx", "detach")
    + (
        "fromarray",
        "flip",
        "fliplr",
        "flipud",
        "roll",
        "triu",
        "tril",
        "clip",
        "abs",
        "list",
        "tuple",
        "sorted",
    ),
    True,
) | dict.fromkeys(
    ("astype", "cast", "exp", "log", "log1p", "sqrt", "sin", "cos", "tanh", "round", "sign", "nan_to_num")
    + ("zeros_like", "ones_like", "full_like", "float32", "softmax", "sigmoid", "cumsum"),
    False,
)
MOVING = frozenset({"transpose", "swapaxes", "moveaxis"})
JOINING = frozenset({"stack", "concatenate", "vstack", "hstack"})
# The position of the argument that gives the shape, in NumPy and MXNet alike.
_MAKING = dict.fromkeys(("zeros", "ones", "empty", "full", "random", "random_sample", "standard_normal"), 0)
_MAKING |= dict.fromkeys(("choice", "poisson", "exponential"), 1)
_MAKING |= dict.fromkeys(
    ("normal", "uniform", "randint", "integers", "binomial", "gamma", "random_normal"), 2
)
_REDUCING = frozenset({"mean", "sum", "max", "min", "std", "var", "argmax", "argmin", "median", "any", "all"})
_MODULES = frozenset({"np", "numpy", "onp", "nd", "ndarray", "mx", "mxnet", "F", "sym", "Image", "cv2"})
_GROWING = ("append", "extend", "insert")
_ONE = [Trail(1)]

Order = Sequence[int | None]  # the old axis behind each new one; None for an added axis


def operand_of(source: Source, call: Ref) -> tuple[Ref | None, int]:
    """The array that a function or a method works on, and the position of the first other argument."""
    function = call.node.func
    if isinstance(function, ast.Attribute) and ast.unparse(function).partition(".")[0] not in _MODULES:
        return call.at(function.value), 0
    if isinstance(function, ast.Attribute) and any(isinstance(x, ast.Call) for x in ast.walk(function)):
        return call.at(function.value), 0
    return source.argument(call, 0, "data"), 1


def batch_size(source: Source, loader: Ref) -> Choices:
    position = {"DataLoader": 1, "NDArrayIter": 2}.get(callee_name(loader.node))
    return source.number(source.argument(loader, position, "batch_size"))


def _batch(source: Source, ref: Ref) -> Shape | None:
    """For what a loader or an iterator gives: empty if that is not known. None for anything else."""
    name, holder = callee_name(ref.node), source.flow.sources.parent(ref.node)
    if holder and callee_name(holder) == "DataLoader" and not ref.path:
        loader = ref.at(holder)
        if source.argument(loader, None, "batchify_fn") and source.argument(loader, 0) == ref:
            return [batch_size(source, loader)]  # the samples that `batchify_fn` is given
    if name not in ("DataLoader", "NDArrayIter") or not ref.path or source.argument(ref, None, "batchify_fn"):
        return None
    given = source.copied(ref)
    inner = (
        source.shape(given[0]) if len(given) == 1 and len(ref.path) <= 2 + (name != "DataLoader") else None
    )
    if inner is None:
        return []
    return [batch_size(source, ref), *inner[name == "NDArrayIter" :]]


def shape_of(source: Source, ref: Ref) -> Shape | None:
    """The rule for `Source.shape`."""
    if (batch := _batch(source, ref)) is not None:
        return batch or None
    changes = [callee_name(each.node) for each, same in source.flow.steps(ref) if not same]
    if not ref.path and isinstance(ref.node, ast.Name | ast.Attribute) and set(changes) & set(_GROWING):
        return [UNKNOWN, *(source.shape(ref.at(ref.node, EACH)) or [])]
    is_gather = isinstance(ref.node, ast.Subscript) and not isinstance(ref.node.slice, ast.Tuple)
    is_gather = is_gather and bool(_picked_by(source, ref.at(ref.node.slice)))
    if not is_gather and (earlier := source.copied(ref)):
        shapes = [source.shape(each) for each in earlier]
        known = [each for each in shapes if each is not None]
        if len({len(each) for each in known}) != 1:
            return None
        doubt = [UNKNOWN] * (len(known) < len(shapes))
        return [either([*axis, *doubt]) for axis in zip(*known)]
    if not ref.path:
        return _of_syntax(source, ref)
    whole = _of_syntax(source, ref.whole)
    is_indexed = whole is not None and not any(isinstance(each, tuple) for each in ref.path)
    return whole[len(ref.path) :] if whole and is_indexed and len(ref.path) <= len(whole) else None


def _of_syntax(source: Source, ref: Ref) -> Shape | None:
    node = ref.node
    match node:
        case ast.Constant(value=str() as text):
            return [through([Trail(len(text))], source.title(node), "its length", source.place(node))]
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            return []
        case ast.UnaryOp():
            return source.shape(ref.at(node.operand))
        case ast.List() | ast.Tuple() if not any(isinstance(each, ast.Starred) for each in node.elts):
            count = through([Trail(len(node.elts))], source.title(node), "its length", source.place(node))
            return [count, *(source.shape(ref.at(node, EACH)) or [])]
        case ast.ListComp() | ast.GeneratorExp():
            first, *others = node.generators
            counted = None if others or first.ifs else source.shape(ref.at(first.iter))
            reason = f"one for each of {source.text(first.iter)}" + " that it keeps" * bool(first.ifs)
            count = through((counted or [UNKNOWN])[0], "a list", reason, source.place(node))
            return [count, *(source.shape(ref.at(node.elt)) or [])]
        case ast.BinOp(op=ast.MatMult()):
            left, right = source.shape(ref.at(node.left)), source.shape(ref.at(node.right))
            return [*left[:-1], *right[1:]] if left and right and len(right) <= 2 else None
        case ast.BinOp():
            return _broadcast(source, ref, node.left, node.right)
        case ast.AugAssign():
            return source.shape(ref.at(node.target))
        case ast.Compare(ops=[ast.In() | ast.NotIn() | ast.Is() | ast.IsNot()]):
            return []
        case ast.Compare():
            return _broadcast(source, ref, node.left, node.comparators[0])
        case ast.Attribute(attr="T"):
            return (shape := source.shape(ref.at(node.value))) and shape[::-1]
        case ast.Subscript():
            return _indexed(source, ref)
        case ast.Call():
            return _called(source, ref)
    return None


def _broadcast(source: Source, ref: Ref, *sides: ast.expr) -> Shape | None:
    if isinstance(ref.node, ast.BinOp) and _is_list(source, ref):
        return [through(UNKNOWN, "a list", f"= {source.text(ref.node)}", source.place(ref.node))]
    shapes = [shape for each in sides if (shape := source.shape(ref.at(each))) is not None]
    if len(shapes) < 2 and not any(shapes):
        return None
    found = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = [each[axis] for each in shapes if -axis <= len(each)]
        # Either decides it, unless it is stretched. One that the source spells out says more.
        found.append(min(sizes, key=lambda size: (size[0].value == 1, size[0].value is None)))
    return found


def _is_list(source: Source, ref: Ref, depth: int = 0) -> bool:
    """Lists are joined and repeated, where arrays are added and multiplied."""
    if isinstance(ref.node, ast.BinOp):
        is_possible = isinstance(ref.node.op, ast.Add | ast.Mult) and depth < 4
        return is_possible and any(_is_list(source, ref.at(x), depth + 1) for x in _sides(ref.node))
    made = [each.node for each in source.flow.makers(ref) if not each.path]
    return any(isinstance(x, ast.List | ast.Tuple | ast.ListComp) or callee_name(x) == "list" for x in made)


def _indexed(source: Source, ref: Ref) -> Shape | None:
    if (left := source.shape(ref.at(ref.node.value))) is None:
        return None
    keys = [ref.at(each) for each in getattr(ref.node.slice, "elts", [ref.node.slice])]
    keys = keys if isinstance(ref.node.slice, ast.Tuple) else [ref.at(ref.node.slice)]
    texts = [ast.unparse(each.node).rpartition(".")[2] or "..." for each in keys]
    found: Shape = []
    for at, (key, text) in enumerate(zip(keys, texts)):
        if text in ("None", "newaxis"):
            found.append(through(_ONE, "a new axis", "", source.place(ref.node)))
        elif text == "...":
            kept = len(left) - sum(each not in ("None", "newaxis") for each in texts[at + 1 :])
            found, left = found + left[:kept], left[kept:]
        elif not left:
            return None
        elif bounds := _bounds(source, key):
            found.append(_sliced(source, left[0], bounds, ref.node))
            left = left[1:]
        else:
            found, left = found + _picked_by(source, key), left[1:]
    return found + left


def _picked_by(source: Source, key: Ref) -> Shape:
    """The axes that an index puts in the place of one: none for a number."""
    if any(isinstance(each.node, ast.Compare) for each in source.flow.makers(key)):
        return [through(UNKNOWN, source.text(key.node), "as many as this mask keeps", source.place(key.node))]
    return [] if isinstance(source.plain(key), str) else source.shape(key) or []


def _bounds(source: Source, key: Ref) -> list[Ref | None] | None:
    """Start, stop and step, if `key` is a slice."""
    made, *others = source.flow.makers(key) or [key]
    if isinstance(made.node, ast.Slice):
        parts = [made.node.lower, made.node.upper, made.node.step]
    elif callee_name(made.node) == "slice" and not others:
        parts = [*[None] * (len(made.node.args) == 1), *made.node.args, None][:3]
    else:
        return None
    return [made.at(x) if x and ast.unparse(x) != "None" else None for x in parts]


def _sliced(source: Source, whole: Choices, bounds: list[Ref | None], node: ast.expr) -> Choices:
    start, stop, step = bounds
    site, stride = source.place(node), source.plain(step) if step else 1
    if start is stop is None and stride in (1, -1):
        return whole
    length = None
    if stride == 1 and stop and start:
        if is_operation(stop.node, ast.Add) and ast.dump(start.node) in map(ast.dump, _sides(stop.node)):
            is_first = ast.dump(stop.node.left) == ast.dump(start.node)
            length = stop.at(_sides(stop.node)[is_first])
        elif is_operation(start.node, ast.Sub) and ast.dump(start.node.left) == ast.dump(stop.node):
            length = start.at(start.node.right)
    if stride == 1 and stop and (start is None or source.plain(start) == 0):
        length = None if isinstance(stop.node, ast.UnaryOp) or str(source.plain(stop))[0] == "-" else stop
    elif stride == 1 and start and stop is None and isinstance(start.node, ast.UnaryOp):
        length = start.at(start.node.operand)
    if length:
        return through(source.number(length), "slice", f"of length {source.text(length.node)}", site)
    given = [each for each in (start, stop, step) if each]

    def count(size: int, *numbers: int) -> int:
        values = dict(zip(given, numbers))
        return len(range(size)[slice(*(each and values[each] for each in (start, stop, step)))])

    return computed(count, [whole, *map(source.number, given)], "slice", source.text(node), site)


def _sides(node: ast.BinOp) -> list[ast.expr]:
    return [node.left, node.right]


def _called(source: Source, ref: Ref) -> Shape | None:
    name, site = callee_name(ref.node), source.place(ref.node)
    if (made := _made(source, ref, name)) is not None:
        return [through(size, name, f"makes axis {axis}", site) for axis, size in enumerate(made)]
    operand, first = operand_of(source, ref)
    if name == "atleast_3d" and len(sizes := source.shape(operand) or []) >= 2:
        return [*sizes, through(_ONE, name, "adds this axis", site)][: max(len(sizes), 3)]
    if name in KEEPING:
        return source.shape(operand)
    if name in ("reshape", "resize", "imresize"):
        return (_reshaped if name == "reshape" else _resized)(source, ref, operand, first)
    if name in JOINING:
        return _joined(source, ref, name)
    change = _CHANGING_AXES.get("reduce" if name in _REDUCING else name)
    if change is None or (shape := source.shape(operand)) is None:
        return None
    given = [*ref.node.args[first:], *(x.value for x in ref.node.keywords if x.arg in ("axis", "axes"))]
    axes: list[Any] = [
        x[0].value if len(x) == 1 else None for y in given for x in source.numbers(ref.at(y)) or [UNKNOWN]
    ]
    rank = len(shape) + (name == "expand_dims")
    if not all(type(each) is int and -rank <= each < rank for each in axes):
        return None
    is_kept = source.plain(source.argument(ref, None, "keepdims"))
    order = change(list(range(len(shape))), [each % rank for each in axes])
    if order is None:
        return None
    if is_kept:
        return [size if axis in order else _ONE for axis, size in enumerate(shape)]
    return [
        through(_ONE, name, "adds this axis", site)
        if old is None
        else through(shape[old], name, f"was axis {old}", site)
        if old != new
        else shape[old]
        for new, old in enumerate(order)
    ]


def _moved(order: list[int], axes: list[int]) -> Order | None:
    if len(axes) != 2:
        return None
    order.insert(axes[1], order.pop(axes[0]))
    return order


# From the axes of the operand and those that the call names, to the old axis behind each new one.
_CHANGING_AXES: dict[str, Callable[[list[int], list[int]], Order | None]] = {
    "transpose": lambda order, axes: order[::-1] if not axes else axes if sorted(axes) == order else None,
    "swapaxes": lambda order, axes: (
        [sum(axes) - x if x in axes else x for x in order] if len(axes) == 2 else None
    ),
    "moveaxis": _moved,
    "expand_dims": lambda order, axes: (
        [*order[: axes[0]], None, *order[axes[0] :]] if len(axes) == 1 else None
    ),
    "squeeze": lambda order, axes: [x for x in order if x not in axes] if axes else None,
    "reduce": lambda order, axes: [x for x in order if axes and x not in axes],
}


def _made(source: Source, ref: Ref, name: str) -> Shape | None:
    """The shape that a call is told to make."""
    args = [ref.at(each) for each in ref.node.args]
    if any(isinstance(each.node, ast.Starred) for each in args):
        is_spread = name in ("rand", "randn") and len(args) == 1
        return source.numbers(ref.at(args[0].node.value)) if is_spread else None
    if name in _MAKING or name == "randn":
        given = source.argument(ref, _MAKING.get(name), "size", "shape")
        if given or name != "randn":
            return source.numbers(given) if given else []
    if name in ("rand", "randn"):
        return list(map(source.number, args))
    if name in ("range", "arange", "permutation") and len(args) == 1:
        return [source.number(args[0])]
    if name in ("eye", "identity") and len(args) == 1:
        return [source.number(args[0])] * 2
    if name == "linspace":
        return [source.number(source.argument(ref, 2, "num"))]
    return None


def _reshaped(source: Source, ref: Ref, operand: Ref | None, first: int) -> Shape | None:
    node, site, old = ref.node, source.place(ref.node), source.shape(operand)
    if len(node.args) > first + 1 and not first:
        if any(isinstance(each, ast.Starred) for each in node.args):
            return None
        sizes: Shape | None = [source.number(ref.at(each)) for each in node.args]
    else:
        sizes = source.numbers(source.argument(ref, first, "shape", "newshape"))
    codes = [each[0].value for each in sizes or ()]
    if sizes is None or any(type(each) is int and each < -1 for each in codes):
        return None
    sizes = [
        (old[axis] if old and axis < len(old) else UNKNOWN)
        if code == 0
        else through(size, "reshape", f"makes axis {axis}", site)
        for axis, (code, size) in enumerate(zip(codes, sizes))
    ]
    if -1 in codes:
        whole, others = old or [UNKNOWN], [x for x, code in zip(sizes, codes) if code != -1]

        def rest(*numbers: int) -> int:
            return math.prod(numbers[: len(whole)]) // math.prod(numbers[len(whole) :])

        sizes[codes.index(-1)] = computed(rest, whole + others, "reshape", "what its -1 leaves", site)
    return sizes


def _resized(source: Source, ref: Ref, operand: Ref | None, first: int) -> Shape | None:
    """Pillow, OpenCV and `mx.image` all take the width first."""
    if ast.unparse(ref.node.func).partition(".resize")[0] in ("np", "numpy"):
        return None
    if callee_name(ref.node) == "imresize":
        operand = source.argument(ref, 0, "src")
        sizes = [source.number(source.argument(ref, *each)) for each in ((1, "w"), (2, "h"))]
    elif len(sizes := source.numbers(source.argument(ref, first, "size", "dsize")) or []) != 2:
        return None
    site, old = source.place(ref.node), source.shape(operand)
    sides = [through(size, "resize", f"its {side}", site) for size, side in zip(sizes, ("width", "height"))]
    is_grey = "convert('L')" in ast.unparse(ref.node)
    return [*sides[::-1], *([] if is_grey else old[2:] if old else [UNKNOWN])]


def _joined(source: Source, ref: Ref, name: str) -> Shape | None:
    node, site = ref.node, source.place(ref.node)
    if not node.args:
        return None
    is_spread = isinstance(node.args[0], ast.Starred)
    parts = ref.at(node.args[0].value if is_spread else node.args[0])
    given = source.argument(ref, 1, "axis")
    axis, listed = source.plain(given) if given else 0, source.shape(parts)
    if not listed or type(axis) is not int:
        return None
    count, *each = listed
    if name == "stack":
        axis %= len(listed)
        return [*each[:axis], through(count, name, "one for each array", site), *each[axis:]]
    if name == "vstack" and len(each) == 1:
        return [count, *each]
    axis = int(len(each) > 1) if name == "hstack" else axis
    if not -len(each) <= axis < len(each):
        return None
    pieces = [source.shape(parts.at(x)) or [] for x in getattr(parts.node, "elts", ())]
    if pieces and all(len(piece) == len(each) for piece in pieces):
        each, sizes, add = list(pieces[0]), [piece[axis] for piece in pieces], lambda *sizes: sum(sizes)
    else:
        sizes, add = [count, each[axis]], operator.mul
    each[axis] = computed(add, sizes, name, "joins along this axis", site)
    return each
