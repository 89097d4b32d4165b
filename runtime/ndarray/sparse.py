"""`mx.nd.sparse`. Sparse arithmetic is left out: the names import, and making a sparse array raises.

The package adds the ops, which take dense arrays as they do in MXNet.
"""

from __future__ import annotations

from typing import Any, NoReturn

from ..frontend import legacy
from ..frontend.namespace import ND
from .ndarray import NDArray


def _refuse(name: str) -> NoReturn:
    raise legacy.sparse_left_out(f"mx.nd.sparse.{name}")


class BaseSparseNDArray(NDArray):
    """No array is an instance of this class, so `isinstance` checks take their dense branch."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        _refuse(type(self).__name__)


class CSRNDArray(BaseSparseNDArray):
    pass


class RowSparseNDArray(BaseSparseNDArray):
    pass


def csr_matrix(*arguments: Any, **keywords: Any) -> NoReturn:
    _refuse("csr_matrix")


def row_sparse_array(*arguments: Any, **keywords: Any) -> NoReturn:
    _refuse("row_sparse_array")


def array(*arguments: Any, **keywords: Any) -> NoReturn:
    _refuse("array")


def retain(*arguments: Any, **keywords: Any) -> NoReturn:
    _refuse("retain")


def zeros(stype: str, shape: Any, ctx: Any = None, dtype: Any = None, **keywords: Any) -> Any:
    return legacy.zeros(ND, shape, ctx=ctx, dtype=dtype, stype=stype, **keywords)


empty = zeros
