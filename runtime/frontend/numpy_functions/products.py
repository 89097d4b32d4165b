"""Dot, matrix and tensor products, and `einsum`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...core.errors import BadArgument
from ..facade import Facade, binary, is_number
from ..namespace import Namespace
from ..type_aliases import ShapeLike, Value
from .arguments import as_sizes
from .manipulation import ravel

__all__ = ["cross", "dot", "einsum", "inner", "kron", "matmul", "outer", "tensordot", "vdot"]


def dot(ns: Namespace, a: Value, b: Value, out: Facade | None = None) -> Any:
    if is_number(a) or is_number(b):
        return binary(ns, "multiply", a, b, out=out)
    return ns.call("_np_dot", a, b, out=out)


def matmul(ns: Namespace, a: Facade, b: Facade, out: Facade | None = None) -> Facade:
    return ns.call("_npi_matmul", a, b, out=out)


def tensordot(ns: Namespace, a: Facade, b: Facade, axes: int | Sequence[ShapeLike] = 2) -> Facade:
    if is_number(axes):
        return ns.call("_npi_tensordot_int_axes", a, b, axes=axes)
    if len(axes) != 2:
        raise BadArgument(
            "tensordot: axes is a number, or a pair with the axes of each array", op="tensordot"
        )
    return ns.call("_npi_tensordot", a, b, a_axes_summed=as_sizes(axes[0]), b_axes_summed=as_sizes(axes[1]))


def inner(ns: Namespace, a: Facade, b: Facade) -> Facade:
    return tensordot(ns, a, b, (-1, -1))


def outer(ns: Namespace, a: Value, b: Value) -> Facade:
    return tensordot(ns, ravel(ns, a), ravel(ns, b), 0)


def vdot(ns: Namespace, a: Value, b: Value) -> Facade:
    return tensordot(ns, ravel(ns, a), ravel(ns, b), 1)


def kron(ns: Namespace, a: Facade, b: Facade) -> Facade:
    return ns.call("_npi_kron", a, b)


def cross(
    ns: Namespace,
    a: Facade,
    b: Facade,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Facade:
    if axis is not None:
        axisa = axisb = axisc = axis
    return ns.call("_npi_cross", a, b, axisa=axisa, axisb=axisb, axisc=axisc)


def einsum(
    ns: Namespace, subscripts: str, *operands: Facade, out: Facade | None = None, optimize: bool | str = False
) -> Facade:
    """Sum products in Einstein's notation. Large ones are always planned, whatever `optimize` says."""
    if not isinstance(subscripts, str) or not operands:
        raise BadArgument("einsum takes a string such as 'ij,jk->ik', and then the arrays", op="einsum")
    return ns.call("_npi_einsum", *operands, subscripts=subscripts.replace(" ", ""), out=out)
