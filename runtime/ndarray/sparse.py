"""`mx.nd.sparse`: making `csr` and `row_sparse` arrays. The package adds the ops."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from ..core.devices import Context, as_device
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.ir.dtypes import as_dtype
from ..core.sparse import arrays
from ..core.sparse.arrays import CSR, DENSE, ROW_SPARSE, Sparse
from ..frontend import nd_sym_functions
from ..frontend.array import Array
from ..frontend.namespace import ND
from .ndarray import NDArray as NDArray
from .sparse_ndarray import BaseSparseNDArray, CSRNDArray, RowSparseNDArray, arithmetic

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...


add, subtract, multiply = map(arithmetic, ("add", "subtract", "multiply"))


def is_scipy(source: object) -> bool:
    """Whether it is one of SciPy's sparse matrices or arrays. Asking SciPy would import it."""
    return any(each.__module__.startswith("scipy.sparse") for each in type(source).__mro__)


def _wrap(storage: arrays.Storage, ctx: Context | None) -> Any:
    (device := as_device(ctx)).activate()  # which refuses a GPU that is not there
    return ND.wrap(Tensor(storage, device))


def _values(source: object, dtype: DTypeLike | None) -> np.ndarray:
    """A copy. An array keeps its dtype, and a list becomes float32."""
    return np.array(source, as_dtype(getattr(source, "dtype", None) if dtype is None else dtype))


def _indices(source: object) -> np.ndarray:
    return np.asarray(source).astype("int64")


def _sizes(shape: Sequence[int] | int) -> tuple[int, ...]:
    sizes = tuple(map(operator.index, np.atleast_1d(shape)))
    if min(sizes, default=0) < 0:
        raise BadArgument(f"{shape} is not a shape")
    return sizes


def _extent(indices: np.ndarray) -> int:
    if not indices.size:
        raise BadArgument("the shape of a sparse array with no indices cannot be inferred; pass shape")
    return max(int(indices.max()), 0) + 1


def _from_whole(
    stype: str, source: Any, shape: Sequence[int] | None, ctx: Context | None, dtype: DTypeLike | None
) -> Any:
    """From a shape, a dense array of any kind, or a sparse one."""
    if isinstance(source, tuple):
        made = zeros(stype, source, ctx, dtype)
    elif is_scipy(source):
        matrix = source.tocsr(copy=True)
        matrix.sum_duplicates()
        storage = Sparse.of_scipy(matrix).holding(_values(matrix.data, dtype))
        made = _wrap(arrays.as_stype(storage, stype), ctx)
    elif isinstance(source, Array):
        made = source.as_nd_ndarray().detach().tostype(stype)
        made = made.astype(made.dtype if dtype is None else dtype, False).as_in_context(ctx or made.context)
    else:
        made = _wrap(arrays.as_stype(_values(source, dtype), stype), ctx)
    if shape is not None and _sizes(shape) != made.shape:
        raise BadArgument(f"the shape {tuple(shape)} was given for an array of {made.shape}")
    return made


def _is_parts(source: object) -> bool:
    return isinstance(source, tuple) and not all(isinstance(each, int | np.integer) for each in source)


def csr_matrix(
    arg1: Any, shape: Sequence[int] | None = None, ctx: Context | None = None, dtype: DTypeLike | None = None
) -> CSRNDArray:
    """A csr array. `arg1` is one of:

    - a dense array, a sparse one or a SciPy matrix, which is copied;
    - `(rows, columns)`, for an array of zeros;
    - `(data, indices, indptr)`;
    - `(data, (row, column))`, where values with the same place are added up.

    `shape` is by default the smallest that fits. `dtype` is by default that of the data, or float32.
    """
    if not _is_parts(arg1):
        return _from_whole(CSR, arg1, shape, ctx, dtype)
    if len(arg1) == 3:
        values, indices, indptr = _values(arg1[0], dtype), _indices(arg1[1]), _indices(arg1[2])
        sizes = (indptr.size - 1, _extent(indices)) if shape is None else _sizes(shape)
        return _wrap(arrays.from_parts(CSR, sizes, values, indices, indptr), ctx)
    if len(arg1) != 2 or not hasattr(arg1[1], "__len__") or len(arg1[1]) != 2:
        raise BadArgument("the parts of a csr array are (data, indices, indptr) or (data, (row, column))")
    from scipy.sparse import coo_matrix

    values, places = _values(np.asarray(arg1[0]), dtype), tuple(map(_indices, arg1[1]))
    sizes = tuple(map(_extent, places)) if shape is None else _sizes(shape)
    try:
        matrix = coo_matrix((arrays.widened(values), places), sizes)
    except (TypeError, ValueError) as error:
        raise BadArgument(f"these coordinates do not make a csr array of {sizes}: {error}") from None
    return _from_whole(CSR, matrix, None, ctx, values.dtype)


def row_sparse_array(
    arg1: Any, shape: Sequence[int] | None = None, ctx: Context | None = None, dtype: DTypeLike | None = None
) -> RowSparseNDArray:
    """A row_sparse array. `arg1` is one of:

    - a dense array or a sparse one, which is copied;
    - a shape, for an array of zeros;
    - `(data, indices)`: the rows, and their numbers.

    `shape` is by default the smallest that fits. `dtype` is by default that of the data, or float32.
    """
    if not _is_parts(arg1):
        return _from_whole(ROW_SPARSE, arg1, shape, ctx, dtype)
    if len(arg1) != 2:
        raise BadArgument("the parts of a row_sparse array are (data, indices)")
    values, indices = _values(arg1[0], dtype), _indices(arg1[1])
    sizes = (_extent(indices), *values.shape[1:]) if shape is None else _sizes(shape)
    return _wrap(arrays.from_parts(ROW_SPARSE, sizes, values, indices), ctx)


def array(
    source_array: object, ctx: Context | None = None, dtype: DTypeLike | None = None
) -> BaseSparseNDArray:
    """A copy of a sparse array, or a SciPy matrix as a csr array."""
    if not (is_scipy(source_array) or isinstance(source_array, BaseSparseNDArray)):
        raise BadArgument(
            f"sparse.array takes a sparse array or a SciPy matrix, not a {type(source_array).__name__}. "
            "For dense data, use csr_matrix, row_sparse_array or tostype."
        )
    return _from_whole(getattr(source_array, "stype", CSR), source_array, None, ctx, dtype)


def zeros(
    stype: str,
    shape: Sequence[int] | int,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    **keywords: Any,
) -> Any:
    """An array of zeros with the storage type `stype`. A sparse one stores nothing."""
    if stype == DENSE:
        return nd_sym_functions.zeros(ND, shape, ctx=ctx, dtype=dtype, **keywords)
    if stray := keywords.keys() - {"name", "out"}:
        raise BadArgument(f"sparse.zeros has no argument {min(stray)!r}")
    made = _wrap(arrays.zeros(stype, _sizes(shape), as_dtype(dtype)), ctx)
    return made if keywords.get("out") is None else made.copyto(keywords["out"])


empty = zeros
