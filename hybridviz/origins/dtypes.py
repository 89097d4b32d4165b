"""Dtype rules for the user's source: which expression gives an array its dtype."""

from __future__ import annotations

import ast

from ..flow import EACH, Ref, callee_name
from .arrays import JOINING, KEEPING, MOVING, operand_of
from .source_values import Source
from .trails import UNKNOWN, Choices, Trail, through

_NUMPY_DEFAULTS = dict.fromkeys(
    ("zeros", "ones", "empty", "eye", "linspace", "rand", "randn", "random", "normal", "uniform"), "float64"
) | dict.fromkeys(("randint", "integers", "permutation", "argmax", "poisson"), "int64")
_SAME = MOVING | JOINING | {"reshape", "ravel", "flatten", "squeeze", "expand_dims", "resize", "crop"}


def dtype_of(source: Source, ref: Ref) -> Choices:
    node, name = ref.node, callee_name(ref.node)
    if isinstance(node, ast.Subscript) or getattr(node, "attr", "") == "T":
        return source.dtype(ref.at(node.value))
    if isinstance(node, ast.BinOp):
        return through(UNKNOWN, source.text(node), "computed here", source.place(node))
    if not name:
        return UNKNOWN
    site, is_ours = source.place(node), bool({"nd", "ndarray"} & set(ast.unparse(node.func).split(".")))
    position = {"astype": 0, "cast": 1, "asarray": 1}.get(name, None if is_ours or name != "array" else 1)
    if given := source.argument(ref, position, "dtype"):
        return through(source.number(given), name, "sets the dtype", site)
    if name == "array" and is_ours:
        return through([Trail("float32")], "nd.array", "gives float32 unless it is told otherwise", site)
    if name in _NUMPY_DEFAULTS:
        default = "float32" if is_ours else _NUMPY_DEFAULTS[name]
        return through([Trail(default)], name, f"gives {default} unless it is told otherwise", site)
    if name in _SAME or KEEPING.get(name):
        operand, _ = operand_of(source, ref)
        return source.dtype(operand and operand.at(operand.node, *[EACH] * (name in JOINING)))
    return through(UNKNOWN, name, "made here", site)
