"""Sparse kernels, registered by op and by the storage types of its inputs and result.

The types follow MXNet's. An op with no form for its inputs runs on dense copies of them.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..devices import CPU
from ..ir.env import Array, Env
from ..ir.op import Op
from ..ops.binary import Broadcasting
from ..ops.dense import Dot
from ..ops.gather import Embedding, EmbeddingGradient, Take, bounded
from ..ops.reduce import Norm, Reduction
from ..ops.slicing import Slice
from ..ops.unary import CastStorage
from ..ops.updates import Update
from . import products
from .arrays import (
    CSR,
    DENSE,
    ROW_SPARSE,
    Sparse,
    Storage,
    as_stype,
    canonical,
    dense,
    retained,
    stored_on,
    take_rows,
    total,
    widened,
    zeros,
)
from .lazy_updates import update_rows

Shape = tuple[int, ...]
Kernel = Callable[..., Storage]  # (op, env, *arrays). A dense input may be on a GPU, and the result anywhere.
SAME = "that of the first sparse input"


@dataclass(frozen=True, slots=True)
class Form:
    """One sparse kernel of an op, with the conditions under which it applies. See `form`."""

    inputs: re.Pattern[str]
    when: Callable[..., object] | None
    result: str
    kernel: Kernel


_FORMS: defaultdict[str, list[Form]] = defaultdict(list)


def form(
    names: str, inputs: str, result: str, when: Callable[..., object] | None = None
) -> Callable[[Kernel], Kernel]:
    """Register a kernel for the ops `names`, where `when(op, *shapes)` holds.

    `inputs` is a regular expression over the inputs' initials: d(ense), r(ow_sparse) and c(sr).
    """

    def register(kernel: Kernel) -> Kernel:
        for name in names.split():
            _FORMS[name].append(Form(re.compile(inputs), when, result, kernel))
        return kernel

    return register


def find_form(op: Op, stypes: Sequence[str], shapes: Sequence[Shape]) -> tuple[Kernel, str] | None:
    """The kernel, and the storage type to which its result is to be cast."""
    initials = "".join([each[0] for each in stypes])
    for each in _FORMS.get(op.name, ()):
        if each.inputs.fullmatch(initials) and (each.when is None or each.when(op, *shapes)):
            result = next(x for x in stypes if x != DENSE) if each.result == SAME else each.result
            return each.kernel, getattr(op, "asked_stype", None) or result
    return None


# One array

_KEEP_ZERO = """BlockGrad _copy _cast_stored _div_scalar _mul_scalar abs arcsin arcsinh arctan arctanh cbrt
ceil degrees expm1 fix floor log1p make_loss negative radians relu rint round sign sin sinh sqrt square tan
tanh trunc"""
_MAY_KEEP_ZERO = """_plus_scalar _minus_scalar _equal_scalar _not_equal_scalar _greater_scalar
_greater_equal_scalar _lesser_scalar _lesser_equal_scalar clip"""


def _on_host(op: Op, values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.array(op.compute(Env(np, CPU, (values.shape,), (dtype,)), values), dtype)


def _keeps_zero(op: Op, shape: Shape) -> bool:
    return not _on_host(op, np.zeros(1), np.dtype(float)).any()


@form(_KEEP_ZERO, "[cr]", SAME)
@form(_MAY_KEEP_ZERO, "[cr]", SAME, _keeps_zero)
def _elementwise(op: Op, env: Env, data: Sparse) -> Sparse:
    return data.holding(_on_host(op, data.values, env.dtype))


@form("cast_storage", ".", DENSE)
def _cast_storage(op: CastStorage, env: Env, data: Storage) -> Storage:
    return data.copy() if (cast := as_stype(data, op.stype)) is data else cast


@form("zeros_like", "[cr]", SAME)
def _zeros_like(op: Op, env: Env, data: Sparse) -> Sparse:
    return zeros(data.stype, data.shape, data.dtype)


@form("shape_array size_array", ".", DENSE)
def _of_shape(op: Op, env: Env, data: Sparse) -> Array:
    sizes: Array = op.compute(env, data)
    return sizes


@form("all_finite multi_all_finite multi_sum_sq", ".+", DENSE)
def _ignoring_zeros(op: Op, env: Env, *arrays: Storage) -> Array:
    found: Array = op.compute(env, *[stored_on(env.device, each) for each in arrays])
    return found


# Several arrays


def _are_alike(op: Op, *shapes: Shape) -> bool:
    return len(set(shapes)) == 1


@form("elemwise_add", "rr|cc", SAME, _are_alike)
@form("add_n", "r+", ROW_SPARSE)
@form("elemwise_add broadcast_add add_n", ".*d.*", DENSE, _are_alike)
def _add(op: Op, env: Env, *arrays: Storage) -> Storage:
    return total(arrays)


@form("elemwise_sub", "rr|cc", SAME, _are_alike)
@form("elemwise_sub broadcast_sub", "d.|.d", DENSE, _are_alike)
def _subtract(op: Op, env: Env, lhs: Storage, rhs: Storage) -> Storage:
    return total([lhs, rhs.holding(-rhs.values) if type(rhs) is Sparse else -rhs])


@form("elemwise_mul", "cc", CSR, _are_alike)
def _multiply_csr(op: Op, env: Env, lhs: Sparse, rhs: Sparse) -> Sparse:
    return Sparse.of_scipy(canonical(lhs).multiply(canonical(rhs)))


@form("elemwise_mul", "rr", ROW_SPARSE, _are_alike)
def _multiply_rows(op: Op, env: Env, lhs: Sparse, rhs: Sparse) -> Sparse:
    rows = np.union1d(lhs.indices, rhs.indices)
    return Sparse.of_rows(env.shape, take_rows(lhs, rows, CPU) * take_rows(rhs, rows, CPU), rows)


def _covers(op: Op, shape: Shape, other: Shape) -> bool:
    return len(other) <= len(shape) and all(b in (1, a) for a, b in zip(shape[::-1], other[::-1]))


@form("elemwise_mul", "[cr]d", SAME, _covers)
@form("broadcast_mul broadcast_div", "cd", CSR, _covers)
def _scale(op: Broadcasting, env: Env, data: Sparse, factors: Array) -> Sparse:
    chosen = np.broadcast_to(dense(factors), data.shape)[data.places]
    return data.holding(op.rule.kernel(np, data.values, chosen))


@form("elemwise_mul", "d[cr]", SAME, _are_alike)
def _scale_right(op: Broadcasting, env: Env, factors: Array, data: Sparse) -> Storage:
    return _scale(op, env, data, factors)


@form("Concat", "c+", CSR, lambda op, *shapes: op.dim % 2 == 0)
def _stack_rows(op: Op, env: Env, *arrays: Sparse) -> Sparse:
    from scipy.sparse import vstack

    return Sparse.of_scipy(vstack([each.to_scipy() for each in arrays], "csr"))


# Reductions


def _sum(op: Reduction, env: Env, data: Sparse, values: np.ndarray) -> np.ndarray:
    """Of `values`, which are in the places of `data`, over the axes of `op`."""
    axes = op.axes(data.ndim)
    if data.stype == ROW_SPARSE:
        places, sums = data.indices, widened(values).sum(axes, keepdims=True)
        if 0 in axes:
            return np.reshape(sums, env.shape)
    elif len(axes) == 1:
        places, sums = data.places[1 - axes[0]], widened(values)
    else:
        return (widened(values).sum() if axes else np.asarray(data.holding(values))).reshape(env.shape)
    spread = np.zeros((data.shape[data.stype == CSR and 0 in axes], *sums.shape[1:]), sums.dtype)
    np.add.at(spread, places, sums)
    return spread.reshape(env.shape)


@form("sum mean", "[cr]", DENSE)
def _sum_or_mean(op: Reduction, env: Env, data: Sparse) -> np.ndarray:
    sums = _sum(op, env, data, data.values)
    return sums if op.name == "sum" else sums / math.prod(data.shape[axis] for axis in op.axes(data.ndim))


@form("norm", "[cr]", DENSE)
def _norm(op: Norm, env: Env, data: Sparse) -> np.ndarray:
    norms: np.ndarray = _sum(op, env, data, abs(data.values.astype("float64")) ** op.ord) ** (1 / op.ord)
    return norms


@form("_square_sum", "r", ROW_SPARSE, lambda op, shape: op.keepdims and 0 not in op.axes(len(shape)))
def _square_sum_of_rows(op: Reduction, env: Env, data: Sparse) -> Sparse:
    sums = np.square(widened(data.values)).sum(op.axes(data.ndim), keepdims=True)
    return Sparse.of_rows(env.shape, sums, data.indices)


@form("_square_sum", "[cr]", DENSE)
def _square_sum(op: Reduction, env: Env, data: Sparse) -> np.ndarray:
    return _sum(op, env, data, np.square(widened(data.values)))


@form("_square_sum_gradient", "r[dr]|dr", ROW_SPARSE, lambda op, grad, data: grad[0] == data[0])
def _square_sum_gradient(op: Op, env: Env, grad: Storage, data: Storage) -> Sparse:
    rows = next(each.indices for each in (grad, data) if type(each) is Sparse)
    values = 2 * take_rows(grad, rows, env.device) * take_rows(data, rows, env.device)
    return Sparse.of_rows(env.shape, values, rows)


@form("_contrib_getnnz", "c", DENSE)
def _count_stored(op: Reduction, env: Env, data: Sparse) -> np.ndarray:
    return _sum(op, env, data, np.ones_like(data.indices))


# Selecting


@form("slice", "c", CSR, lambda op, shape: set(op.step) <= {None, 1})
def _slice(op: Slice, env: Env, data: Sparse) -> Sparse:
    return Sparse.of_scipy(data.to_scipy()[tuple(slice(*each) for each in op.key)]).copy()


@form("take", "cd", CSR, lambda op, shape, indices: op.axis % 2 == 0 and len(indices) == 1)
def _take_csr(op: Take, env: Env, data: Sparse, indices: Array) -> Sparse:
    return data.select_rows(bounded(np, dense(indices), data.shape[0], op.mode))


@form("take", "rd", DENSE, lambda op, shape, indices: op.axis % len(shape) == 0)
def _take(op: Take, env: Env, data: Sparse, indices: Array) -> np.ndarray:
    return take_rows(data, bounded(np, dense(indices), data.shape[0], op.mode), CPU)


@form("_sparse_retain", ".d", ROW_SPARSE)
def _retain(op: Op, env: Env, data: Storage, indices: Array) -> Sparse:
    return retained(data, indices, env.device)


@form("Embedding _contrib_SparseEmbedding", "d[dr]", DENSE)
def _look_up(op: Embedding, env: Env, ids: Array, weight: Storage) -> Array:
    if type(weight) is not Sparse:
        return op.compute(env, ids, weight)
    return take_rows(weight, bounded(np, dense(ids), op.input_dim, "clip"), CPU)


@form("_embedding_gradient", "dd", ROW_SPARSE)
def _embedding_gradient(op: EmbeddingGradient, env: Env, grad: Array, ids: Array) -> Sparse:
    """An embedding is the product of a csr matrix of one-hot rows with the table."""
    columns = bounded(np, dense(ids), op.rows, "clip").reshape(-1)
    count = len(columns)
    one_hot = Sparse(CSR, (count, op.rows), np.ones(count, env.dtype), columns, np.arange(count + 1))
    return products.transposed_times(op, env, one_hot, dense(grad))


# Products


def _flips(lhs: bool, rhs: bool, op: Dot, *shapes: Shape) -> bool:
    return (op.transpose_a, op.transpose_b) == (lhs, rhs)


def _is_matrix_first(op: Dot, lhs: Shape, rhs: Shape) -> bool:
    return len(lhs) == 2 and not op.transpose_a


form("dot", "c[dr]", DENSE, partial(_flips, False, False))(products.times)
form("dot", "c[dr]", ROW_SPARSE, partial(_flips, True, False))(products.transposed_times)
form("dot", "dc", CSR, _is_matrix_first)(products.dense_times)
form("dot", "dd", DENSE)(lambda op, env, lhs, rhs: op.compute(env, lhs, rhs))  # with `forward_stype`


# Optimizers' steps


def step_rows(op: Update, env: Env, weight: Storage, grad: Sparse, *states: Storage) -> Storage:
    """In place."""
    update_rows(partial(op.move, env.xp), weight, grad, states, env.device)
    return weight


_LAZY = "sgd_update sgd_mom_update adam_update _sparse_adagrad_update _contrib_group_adagrad_update"


@form(_LAZY, "dr[dr]*", DENSE, lambda op, *shapes: op.lazy_update)
@form(f"{_LAZY} ftrl_update", "rr[dr]*", ROW_SPARSE, lambda op, *shapes: op.lazy_update)
def step_copy(op: Update, env: Env, weight: Storage, grad: Sparse, *states: Storage) -> Storage:
    return step_rows(op, env, weight.copy(), grad, *states)
