"""`mx.np.linalg`: decompositions, solvers and norms."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ...core.errors import BadArgument
from ...core.ops import numpy_linalg
from ...core.ops.numpy_norm import BY_ORDER, FLATTENED, FROBENIUS, NUCLEAR
from ..facade import Facade, is_number
from ..namespace import Namespace
from ..type_aliases import ArrayData, Axes, Value
from . import manipulation, products
from .arguments import as_array, one_or_tuple, require
from .products import cross, matmul, outer, tensordot

__all__ = [
    "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq",
    "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "multi_dot", "norm",
    "outer", "pinv", "qr", "slogdet", "solve", "svd", "svdvals", "tensordot", "tensorinv", "tensorsolve",
    "trace", "vecdot", "vector_norm",
]  # fmt: skip

LinAlgError = numpy_linalg.LinAlgError
Factors: TypeAlias = Facade | tuple[Facade, ...]
Order: TypeAlias = float | str | None  # of a norm


def _of_matrix(name: str) -> Callable[..., Any]:
    return lambda ns, a: one_or_tuple(ns.call(f"_npi_{name}", a))


def _of_symmetric(name: str) -> Callable[..., Factors]:
    def function(ns: Namespace, a: Facade, UPLO: str | bool | None = "L", upper: bool = False) -> Factors:
        side = "U" if upper or UPLO is True else UPLO or "L"  # 2.0 has `upper` in the place of `UPLO`.
        return one_or_tuple(ns.call(f"_npi_{name}", a, UPLO=side))

    return function


inv, det, slogdet, eig, eigvals = map(_of_matrix, ("inv", "det", "slogdet", "eig", "eigvals"))
eigh, eigvalsh = _of_symmetric("eigh"), _of_symmetric("eigvalsh")


def cholesky(ns: Namespace, a: Facade, upper: bool = False) -> Facade:
    factor = ns.call("_npi_cholesky", a)
    return matrix_transpose(ns, factor) if upper else factor


def svd(ns: Namespace, a: Facade, full_matrices: bool = False, compute_uv: bool = True) -> Factors:
    """The reduced decomposition (u, s, v), where `a = (u * s) @ v`."""
    require("linalg.svd", "full_matrices", full_matrices, False)
    parts = one_or_tuple(ns.call("_npi_svd", a))
    return parts if compute_uv else parts[1]


def svdvals(ns: Namespace, a: Facade) -> Facade:
    return svd(ns, a)[1]


def qr(ns: Namespace, a: Facade, mode: str | None = "reduced") -> Factors:
    require("linalg.qr", "mode", mode, "reduced", "r", None)
    parts = one_or_tuple(ns.call("_npi_qr", a))
    return parts[1] if mode == "r" else parts


def solve(ns: Namespace, a: Facade, b: Facade) -> Facade:
    return ns.call("_npi_solve", a, b)


def lstsq(ns: Namespace, a: Facade, b: Facade, rcond: float | str | None = "warn") -> tuple[Facade, ...]:
    cutoff = rcond if is_number(rcond) else -1
    return one_or_tuple(ns.call("_npi_lstsq", a, b, rcond=cutoff, new_default=rcond is None))


def pinv(
    ns: Namespace, a: Facade, rcond: Value | None = None, hermitian: bool = False, rtol: Value | None = None
) -> Facade:
    cutoff = rtol if rcond is None else rcond
    if cutoff is None or is_number(cutoff):
        return ns.call("_npi_pinv_scalar_rcond", a, rcond=cutoff, hermitian=hermitian)
    return ns.call("_npi_pinv", a, cutoff, hermitian=hermitian)


def matrix_rank(
    ns: Namespace, M: Facade, tol: ArrayData | None = None, hermitian: bool = False, rtol: Value | None = None
) -> Facade:
    """How many singular values exceed `tol`, which 2.0 calls `rtol`; by default, rounding error."""
    cutoff = rtol if tol is None else tol
    if cutoff is None:
        return ns.call("_npi_matrix_rank_none_tol", M, hermitian=hermitian)
    return ns.call("_npi_matrix_rank", M, as_array(ns, cutoff, M), hermitian=hermitian)


def tensorinv(ns: Namespace, a: Facade, ind: int = 2) -> Facade:
    return ns.call("_npi_tensorinv", a, ind=ind)


def tensorsolve(ns: Namespace, a: Facade, b: Facade, axes: Axes = None) -> Facade:
    return ns.call("_npi_tensorsolve", a, b, a_axes=axes)


def norm(ns: Namespace, x: Facade, ord: Order = None, axis: Axes = None, keepdims: bool = False) -> Facade:
    """A vector norm over one axis or a matrix norm over two; by default, of all elements as one vector."""
    flags: dict[Order, int] = {
        None: FLATTENED if axis is None else FROBENIUS,
        "fro": FROBENIUS,
        "nuc": NUCLEAR,
    }
    if isinstance(ord, str) and ord not in (*flags, "inf", "-inf"):
        raise BadArgument(f"norm: ord is a number, 'fro' or 'nuc', not {ord!r}", op="norm")
    order, flag = (2, flags[ord]) if ord in flags else (ord, BY_ORDER)
    return ns.call("_npi_norm", x, ord=order, axis=axis, keepdims=keepdims, flag=flag)


def vector_norm(
    ns: Namespace, x: Facade, ord: Order = None, axis: Axes = None, keepdims: bool = False
) -> Facade:
    if is_number(axis):
        return norm(ns, x, ord, axis, keepdims)
    axes = list(range(x.ndim)) if axis is None else [each % x.ndim for each in axis]
    kept = [size for own, size in enumerate(x.shape) if own not in axes]
    moved = manipulation.moveaxis(ns, x, axes, range(len(axes)))
    found = norm(ns, moved.reshape(math.prod(moved.shape[: len(axes)]), *kept), ord, 0)
    return manipulation.expand_dims(ns, found, axes) if keepdims else found


def matrix_norm(
    ns: Namespace, x: Facade, ord: Order = "fro", axis: Axes = (-2, -1), keepdims: bool = False
) -> Facade:
    return norm(ns, x, ord, axis, keepdims)


def cond(ns: Namespace, x: Facade, p: Order = None) -> Facade:
    if p not in (None, 2, -2):
        return matrix_norm(ns, x, p) * matrix_norm(ns, inv(ns, x), p)
    values = svdvals(ns, x)
    return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]


def matrix_power(ns: Namespace, a: Facade, n: int) -> Facade:
    if n < 0:
        return matrix_power(ns, inv(ns, a), -n)
    if n == 0:
        return ns.call("_npi_tril", ns.call("_npi_triu", ns.call("_npi_full_like", a, fill_value=1)))
    if n == 1:
        return ns.call("_copy", a)
    even = matrix_power(ns, matmul(ns, a, a), n // 2)
    return matmul(ns, even, a) if n % 2 else even


def multi_dot(ns: Namespace, arrays: Sequence[Facade]) -> Facade:
    """The product of the matrices, from left to right."""
    return functools.reduce(functools.partial(products.dot, ns), arrays)


def matrix_transpose(ns: Namespace, a: Facade) -> Facade:
    return manipulation.swapaxes(ns, a, -1, -2)


def diagonal(ns: Namespace, a: Facade, offset: int = 0) -> Facade:
    return manipulation.diagonal(ns, a, offset, -2, -1)


def trace(ns: Namespace, a: Facade, offset: int = 0) -> Facade:
    return manipulation.trace(ns, a, offset, -2, -1)


def vecdot(ns: Namespace, a: Facade, b: Facade, axis: int | None = None) -> Facade:
    return products.vdot(ns, a, b) if axis is None else (a * b).sum(axis)
