"""The classes of sparse arrays. An op's result has the class of its storage type."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from ..core.dispatch import Handle, before_write
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument, IndexOutOfRange, Unsupported
from ..core.ops.sparse import CastStored
from ..core.record import here
from ..core.sparse.arrays import CSR, ROW_SPARSE, Sparse
from ..core.sparse.fallback_notes import note_densified
from ..frontend.array import Array
from ..frontend.facade import binary
from ..frontend.namespace import ND
from .ndarray import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_ELEMENTWISE = {"add": "elemwise_add", "subtract": "elemwise_sub", "multiply": "elemwise_mul"}


def arithmetic(function: str) -> Callable[[object, object], Any]:
    def apply(lhs: object, rhs: object) -> NDArray:
        """Combine two arrays, or an array and a number. Only arrays of one shape both stay sparse."""
        if isinstance(lhs, NDArray) and isinstance(rhs, NDArray) and lhs.shape == rhs.shape:
            return ND.call(_ELEMENTWISE[function], lhs, rhs)
        return binary(ND, function, lhs, rhs)

    return apply


def _is_everything(key: object) -> bool:
    return key is ... or (isinstance(key, slice) and key == slice(None))


class BaseSparseNDArray(NDArray):
    """An array that stores only some of its elements. The others are 0."""

    def __init_subclass__(cls) -> None:
        Array._sparse_classes.setdefault(cls.stype, cls)

    @classmethod
    def _of(cls, handles: Sequence[Handle]) -> Any:
        return NDArray._of(handles)

    def __repr__(self) -> str:
        return f"\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self.context}>"

    def _storage(self, use: str) -> Sparse:
        return self._tensor(use).data

    def _copy_of(self, part: np.ndarray) -> NDArray:
        return ND.wrap(Tensor.from_host(part, self.context))

    @property
    def data(self) -> NDArray:
        """A copy of the values that are stored."""
        return self._copy_of(self._storage(".data").values)

    @property
    def indices(self) -> NDArray:
        """A copy of the numbers of the stored rows or, for csr, of each stored value's column."""
        return self._copy_of(self._storage(".indices").indices)

    def check_format(self, full_check: bool = True) -> None:
        """Raise unless the indices are sound. Their range was checked when the array was made."""

    def _cast(self, dtype: np.dtype, copy: bool, name: str | None = None) -> Self:
        return ND.apply(CastStored(dtype=dtype), self, hint="cast", name=name)

    def __dlpack__(self, **options: object) -> NoReturn:
        raise Unsupported(f"DLPack has no {self.stype} arrays; call tostype('default') first")

    __add__, __sub__, __mul__ = map(arithmetic, _ELEMENTWISE)

    def __iadd__(self, other: object) -> Self:
        self._take(self + other)
        return self

    def __isub__(self, other: object) -> Self:
        self._take(self - other)
        return self

    def __imul__(self, other: object) -> Self:
        """Scaling a gradient by an array of one element, as clipping does, must not make it dense."""
        if isinstance(other, NDArray):
            self._take(ND.call("elemwise_mul", self, other, broadcasts=True))
        else:
            self._take(self * other)
        return self

    def __getitem__(self, key: object) -> Any:
        return self if _is_everything(key) else super().__getitem__(key)

    def __setitem__(self, key: object, value: object) -> None:
        tensor = self._tensor("item assignment")
        if not _is_everything(key):
            note_densified("item assignment", tensor.data, here())
        elif isinstance(value, Array) and value.shape == self.shape:
            value.copyto(self)
            return
        elif np.isscalar(value):
            before_write(tensor)
            tensor.overwrite(value)
            return
        whole = self.tostype("default")
        whole[key] = value
        self._take(whole)


class CSRNDArray(BaseSparseNDArray):
    """A matrix in compressed sparse row form."""

    stype = CSR

    @property
    def indptr(self) -> NDArray:
        """A copy of the offsets in `data` and `indices` at which each row starts, and the last one ends."""
        return self._copy_of(self._storage(".indptr").indptr)

    def asscipy(self) -> csr_matrix:
        """A copy, as a `scipy.sparse.csr_matrix`. SciPy lacks float16, and gets float32."""
        return self._storage("asscipy()").to_scipy().copy()

    def check_format(self, full_check: bool = True) -> None:
        if full_check and not self._storage("check_format()").to_scipy().has_canonical_format:
            raise BadArgument("in each row of a csr array, the column indices must ascend and not repeat")

    def __getitem__(self, key: object) -> Any:
        """A row, as a matrix of one, and a range of rows or of rows and columns, are csr copies."""
        if isinstance(key, int | np.integer):
            if not -len(self) <= key < len(self):
                raise IndexOutOfRange(f"the index {key} does not fit {len(self)} rows")
            key = slice(row := operator.index(key) % len(self), row + 1)
        parts = key if isinstance(key, tuple) else (key,)
        if _is_everything(key) or not all(isinstance(x, slice) and x.step in (None, 1) for x in parts):
            return super().__getitem__(key)
        return ND.call("slice", self, begin=[x.start for x in parts], end=[x.stop for x in parts])


class RowSparseNDArray(BaseSparseNDArray):
    """An array that stores some of its slices along the first axis."""

    stype = ROW_SPARSE

    def retain(self, indices: NDArray, **keywords: object) -> RowSparseNDArray:
        """A copy that stores exactly the rows `indices`."""
        return ND.call("_sparse_retain", self, indices, **keywords)
