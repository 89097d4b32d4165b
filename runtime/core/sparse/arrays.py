"""The storage of `csr` and `row_sparse` arrays. It is on the host, whatever the array's context."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, final

import numpy as np
from numpy.typing import DTypeLike

from ..devices.array_module import Array
from ..devices.slow_paths import to_host
from ..errors import BadArgument

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from ..devices import Context

DENSE, ROW_SPARSE, CSR = STYPES = "default", "row_sparse", "csr"  # Files number them in this order.
NO_INDICES = np.zeros(0, "int64")


@final
@dataclass(eq=False, slots=True, weakref_slot=True)
class Sparse:
    """A csr or row_sparse array, as a `Tensor` holds it. Assigning to `[...]` changes it in place.

    For row_sparse, `values` are the rows `indices`, which ascend. For csr, row i has the columns
    `indices[indptr[i]:indptr[i + 1]]`. Index arrays are int64, and are shared, so nothing writes to them.
    """

    stype: str
    shape: tuple[int, ...]
    values: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray

    @classmethod
    def of_rows(cls, shape: Sequence[int], values: np.ndarray, rows: np.ndarray) -> Self:
        return cls(ROW_SPARSE, tuple(shape), values, rows, NO_INDICES)

    @classmethod
    def of_scipy(cls, matrix: csr_matrix) -> Self:
        return cls(
            CSR, matrix.shape, matrix.data, matrix.indices.astype("int64"), matrix.indptr.astype("int64")
        )

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.indices.nbytes + self.indptr.nbytes

    @property
    def has_every_row(self) -> bool:
        return self.stype == ROW_SPARSE and len(self.indices) == self.shape[0]

    @property
    def places(self) -> tuple[np.ndarray, ...]:
        """The index that selects `values` from the dense array."""
        if self.stype == ROW_SPARSE:
            return (self.indices,)
        return np.repeat(np.arange(self.shape[0]), np.diff(self.indptr)), self.indices

    def holding(self, values: np.ndarray) -> Self:
        """Other values, in the same places."""
        return replace(self, values=values)

    def copy(self) -> Self:
        return self.holding(self.values.copy())

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Self:
        return self.holding(self.values.astype(dtype, copy=copy))

    def to_scipy(self) -> csr_matrix:
        """A csr array as SciPy's, which may share its memory. SciPy lacks float16, and gets float32."""
        from scipy.sparse import csr_matrix

        return csr_matrix((widened(self.values), self.indices, self.indptr), self.shape)

    def select_rows(self, rows: np.ndarray) -> Self:
        """Of a csr array, in any order."""
        return self.of_scipy(self.to_scipy()[rows]).astype(self.dtype, copy=False)

    def fill_rows(self) -> np.ndarray:
        """Store every row of a row_sparse array. Gives `values`, which is then the dense array."""
        if not self.has_every_row:
            self.values, self.indices = np.asarray(self), np.arange(self.shape[0], dtype="int64")
        return self.values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        array = np.zeros(self.shape, dtype or self.dtype)
        array[self.places] = self.values
        return array

    def __setitem__(self, everything: object, source: Storage | float) -> None:
        """Take the elements of a number, or of an array of any device and storage that broadcasts."""
        if source is self:
            return
        if type(source) is Sparse and source.shape == self.shape:
            new = source if source.stype == self.stype else _compressed(source, self.stype)
        elif np.isscalar(source) and source == 0:
            new = zeros(self.stype, self.shape, self.dtype)
        else:
            new = _compressed(np.broadcast_to(dense(source), self.shape), self.stype)
        self.values, self.indices, self.indptr = new.values.astype(self.dtype), new.indices, new.indptr


Storage = Array | Sparse  # what a `Tensor` holds


def widened(values: np.ndarray) -> np.ndarray:
    return values.astype("float32") if values.dtype == np.float16 else values


def stype_of(array: Storage) -> str:
    return array.stype if type(array) is Sparse else DENSE


def declared_stype(attrs: Mapping[str, str]) -> str:
    """That of a graph's variable with these attributes."""
    return {"1": ROW_SPARSE, "2": CSR}.get(attrs.get("__storage_type__", ""), DENSE)


def stored(array: Storage) -> Array:
    """The elements that are in memory: of a dense array, all."""
    return array.values if type(array) is Sparse else array


def stored_on(device: Context, array: Storage) -> Array:
    return device.receive(array.values) if type(array) is Sparse else array


def dense(array: Storage | float) -> np.ndarray:
    """An array of any device and storage as a dense one on the host, to be read only."""
    if type(array) is Sparse and array.has_every_row:
        return array.values
    return array if type(array) is np.ndarray else to_host(array)


def dense_on(device: Context, array: Storage) -> Array:
    return device.receive(np.asarray(array) if type(array) is Sparse else array)


def check_stype(stype: str, shape: Sequence[int] | None = None) -> None:
    if stype not in STYPES:
        raise BadArgument(f"there is no storage type {stype!r}; choose from {', '.join(STYPES)}")
    if shape is not None and (len(shape) != 2 if stype == CSR else stype == ROW_SPARSE and not shape):
        needs = "two axes" if stype == CSR else "an axis"
        raise BadArgument(f"a {stype} array needs {needs}, but the shape is {tuple(shape)}")


def zeros(stype: str, shape: Sequence[int], dtype: DTypeLike) -> Sparse:
    check_stype(stype, shape)
    if stype == ROW_SPARSE:
        return Sparse.of_rows(shape, np.zeros((0, *shape[1:]), dtype), NO_INDICES)
    return Sparse(CSR, tuple(shape), np.zeros(0, dtype), NO_INDICES, np.zeros(shape[0] + 1, "int64"))


def zeros_on(device: Context, stype: str, shape: Sequence[int], dtype: DTypeLike) -> Storage:
    return device.xp.zeros(shape, dtype) if stype == DENSE else zeros(stype, shape, dtype)


def as_stype(array: Storage, stype: str) -> Storage:
    """`array` itself, if it has that storage. Otherwise a new array on the host, which stores no zeros."""
    if stype_of(array) == stype:
        return array
    return np.asarray(array) if stype == DENSE else _compressed(array, stype)


def _compressed(array: Storage, stype: str) -> Sparse:
    check_stype(stype, array.shape)
    host = dense(array)
    if stype == ROW_SPARSE:
        rows = np.flatnonzero(host.any(axis=tuple(range(1, host.ndim)))).astype("int64")
        return Sparse.of_rows(host.shape, host[rows], rows)
    rows, columns = np.nonzero(host)
    indptr = np.searchsorted(rows, np.arange(len(host) + 1))
    return Sparse(CSR, host.shape, host[rows, columns], columns.astype("int64"), indptr.astype("int64"))


def from_parts(
    stype: str, shape: Sequence[int], values: np.ndarray, indices: np.ndarray, indptr: np.ndarray = NO_INDICES
) -> Sparse:
    """An array from parts that a user or a file gave. Rows are put in order; columns stay as they are."""
    check_stype(stype, shape := tuple(shape))
    indices, indptr = indices.astype("int64"), indptr.astype("int64")
    if not (values.size or indices.size or indptr.any()):
        return zeros(stype, shape, values.dtype)
    size, what = (shape[1], "columns") if stype == CSR else (shape[0], "rows")
    if indices.ndim != 1 or values.shape != (*indices.shape, *(() if stype == CSR else shape[1:])):
        raise BadArgument(
            f"data of {values.shape} and indices of {indices.shape} do not make a {stype} array of {shape}"
        )
    if indices.size and not 0 <= indices.min() <= indices.max() < size:
        raise BadArgument(f"indices from {indices.min()} to {indices.max()} do not fit {size} {what}")
    if stype == CSR:
        is_whole = indptr.shape == (shape[0] + 1,) and indptr[0] == 0 and indptr[-1] == len(indices)
        if not is_whole or (np.diff(indptr) < 0).any():
            raise BadArgument(
                f"for {shape[0]} rows and {len(indices)} indices, indptr must be {shape[0] + 1} numbers "
                f"that rise from 0 to {len(indices)}"
            )
        return Sparse(CSR, shape, values, indices, indptr)
    if (np.diff(indices) > 0).all():
        return Sparse.of_rows(shape, values, indices)
    rows, order, counts = np.unique(indices, return_index=True, return_counts=True)
    if counts.max() > 1:
        raise BadArgument(f"the indices of a row_sparse array name the row {rows[counts.argmax()]} twice")
    return Sparse.of_rows(shape, values[order], rows)


def take_rows(array: Storage, rows: np.ndarray, device: Context) -> np.ndarray:
    """Some rows of an array of `device`, as a new dense array on the host. It reads no other row."""
    if type(array) is not Sparse:
        return dense(array[device.receive(rows)])
    if array.stype == CSR:
        return np.asarray(array.select_rows(rows))
    if array.has_every_row:
        taken: np.ndarray = array.values[rows]
        return taken
    taken = np.zeros((*rows.shape, *array.shape[1:]), array.dtype)
    if len(array.indices):
        places = np.searchsorted(array.indices, rows).clip(max=len(array.indices) - 1)
        is_stored = array.indices[places] == rows
        taken[is_stored] = array.values[places[is_stored]]
    return taken


def retained(array: Storage, row_ids: Storage, device: Context) -> Sparse:
    """A row_sparse array that stores exactly the rows `row_ids`, which may repeat and have any shape."""
    rows = np.unique(dense(row_ids).astype("int64"))
    if rows.size and not 0 <= rows[0] <= rows[-1] < array.shape[0]:
        raise BadArgument(f"row ids from {rows[0]} to {rows[-1]} do not fit {array.shape[0]} rows")
    return Sparse.of_rows(array.shape, take_rows(array, rows, device), rows)


def canonical(array: Sparse) -> csr_matrix:
    """With each row's columns in order, without which SciPy's arithmetic allocates for every column."""
    if not (matrix := array.to_scipy()).has_canonical_format:
        (matrix := matrix.copy()).sum_duplicates()
    return matrix


def total(arrays: Sequence[Storage]) -> Storage:
    """A new sum on the host, of arrays of one shape. It is sparse if all have one sparse storage type."""
    first, stypes = arrays[0], set(map(stype_of, arrays))
    sparse = [each for each in arrays if type(each) is Sparse]
    if stypes == {CSR}:
        summed = sum(map(canonical, sparse[1:]), canonical(sparse[0]).copy())
        return Sparse.of_scipy(summed).astype(first.dtype, copy=False)
    if stypes == {ROW_SPARSE}:
        rows = np.unique(np.concatenate([each.indices for each in sparse]))
        values = np.zeros((len(rows), *first.shape[1:]), first.dtype)
        for part in sparse:
            values[np.searchsorted(rows, part.indices)] += part.values
        return Sparse.of_rows(first.shape, values, rows)
    values = np.zeros(first.shape, first.dtype)
    for each in arrays:
        values[each.places if type(each) is Sparse else ...] += dense(stored(each))
    return values
