"""Random sparse arrays, which `mx.test_utils` offers. They are drawn from `numpy.random`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from ..core.devices import Context
from ..core.errors import BadArgument
from ..core.ir.dtypes import as_dtype
from ..core.sparse.arrays import CSR, ROW_SPARSE, check_stype
from .sparse import BaseSparseNDArray, csr_matrix, row_sparse_array

if TYPE_CHECKING:
    import scipy.sparse

Modifier = Callable[[float], float]


def shuffle_csr_column_indices(csr: scipy.sparse.csr_matrix) -> None:
    """Shuffle the columns within each row of a SciPy matrix. Its values stay where they are."""
    for start, stop in itertools.pairwise(csr.indptr):
        np.random.shuffle(csr.indices[start:stop])


def _uniform_places(shape: Sequence[int], count: int) -> tuple[np.ndarray, ...]:
    generator = np.random.default_rng(np.random.randint(1 << 31))  # The older `choice` lists every place.
    return np.unravel_index(np.sort(generator.choice(shape[0] * shape[1], count, replace=False)), shape)


def _power_law_places(shape: Sequence[int], count: int) -> tuple[np.ndarray, ...]:
    """Every row has its first column, and each has twice as many as the one before while they last."""
    lengths, left = np.ones(shape[0], "int64"), count - shape[0]
    for row in range(shape[0]):
        lengths[row] += (more := max(min(left, min(2 << min(row, 62), shape[1]) - 1), 0))
        left -= more
    if left:
        raise BadArgument(f"a power law cannot place {count} values in an array of {tuple(shape)}")
    return np.repeat(np.arange(shape[0]), lengths), np.concatenate(list(map(np.arange, lengths)))


_DISTRIBUTIONS = {"uniform": _uniform_places, "powerlaw": _power_law_places}


def rand_sparse_ndarray(
    shape: Sequence[int],
    stype: str,
    density: float | None = None,
    dtype: DTypeLike | None = None,
    distribution: str | None = None,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | None = None,
    modifier_func: Modifier | None = None,
    shuffle_csr_indices: bool = False,
    ctx: Context | None = None,
) -> tuple[BaseSparseNDArray, tuple[Any, ...]]:
    """An array and its parts: (data, indices) for row_sparse, and (indptr, indices, data) for csr.

    It stores a share `density` of its rows or elements, or else the rows `rsp_indices`. A csr array's places
    follow `distribution`, "uniform" or "powerlaw". Each value is `data_init` or lies between 0 and 1, and
    then goes through `modifier_func`.
    """
    check_stype(stype, shape)
    density, distribution = np.random.rand() if density is None else density, distribution or "uniform"
    if not 0 <= density <= 1 or stype not in (CSR, ROW_SPARSE):
        raise BadArgument(f"a random sparse array cannot be {stype!r} with a density of {density}")
    if distribution not in (_DISTRIBUTIONS if stype == CSR else ["uniform"]):
        raise BadArgument(f"there is no distribution {distribution!r} for {stype} arrays")

    def drawn(*sizes: int) -> np.ndarray:
        values = np.random.rand(*sizes) if data_init is None else np.full(sizes, data_init)
        changed = np.vectorize(modifier_func, [float])(values) if modifier_func else values
        return changed.astype(as_dtype(dtype))

    if stype == ROW_SPARSE:
        chosen = np.flatnonzero(np.random.rand(shape[0]) < density) if rsp_indices is None else rsp_indices
        parts = drawn(len(chosen), *shape[1:]), np.sort(np.asarray(chosen, "int64"))
        return row_sparse_array(parts, shape, ctx), parts
    rows, columns = _DISTRIBUTIONS[distribution](shape, int(density * shape[0] * shape[1]))
    if shuffle_csr_indices:
        columns = columns[np.lexsort((np.random.rand(len(rows)), rows))]
    array = csr_matrix(
        (drawn(len(rows)), columns, np.searchsorted(rows, np.arange(shape[0] + 1))), shape, ctx
    )
    return array, (array.indptr, array.indices, array.data)


def create_sparse_array(
    shape: Sequence[int],
    stype: str,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    modifier_func: Modifier | None = None,
    density: float = 0.5,
    shuffle_csr_indices: bool = False,
) -> BaseSparseNDArray:
    """The array of `rand_sparse_ndarray`."""
    return rand_sparse_ndarray(
        shape, stype, density, dtype, None, data_init, rsp_indices, modifier_func, shuffle_csr_indices
    )[0]


def create_sparse_array_zd(
    shape: Sequence[int],
    stype: str,
    density: float,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    modifier_func: Modifier | None = None,
    shuffle_csr_indices: bool = False,
) -> BaseSparseNDArray:
    """`create_sparse_array`, where a density of 0 stores no row, whatever `rsp_indices` says."""
    rows = rsp_indices if density else None
    return create_sparse_array(
        shape, stype, data_init, rows, dtype, modifier_func, density, shuffle_csr_indices
    )
