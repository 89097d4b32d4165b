"""Matrix products with a csr operand. They cost what it stores, however many columns it has."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..ir.env import Array, Env
from ..ir.op import Op
from ..ops.dense import Dot
from .arrays import CSR, Sparse, Storage, dense, take_rows, widened

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


def _without_empty_columns(matrix: Sparse) -> tuple[csr_matrix, np.ndarray]:
    """Also gives the numbers of the columns that are left."""
    columns, renumbered = np.unique(matrix.indices, return_inverse=True)
    narrow = Sparse(CSR, (matrix.shape[0], len(columns)), matrix.values, renumbered, matrix.indptr)
    return narrow.to_scipy(), columns


def times(op: Op, env: Env, lhs: Sparse, rhs: Storage) -> np.ndarray:
    if type(rhs) is np.ndarray and rhs.dtype != np.float16:
        matrix, rows = lhs.to_scipy(), rhs
    else:
        matrix, columns = _without_empty_columns(lhs)
        rows = widened(take_rows(rhs, columns, env.device))
    product: np.ndarray = (matrix @ rows.reshape(len(rows), math.prod(rhs.shape[1:]))).reshape(env.shape)
    return product


def transposed_times(op: Op, env: Env, lhs: Sparse, rhs: Storage) -> Sparse:
    """It stores a row for each column that `lhs` uses, even a row of zeros."""
    (matrix, columns), row = _without_empty_columns(lhs), env.shape[1:]
    values = matrix.T @ widened(dense(rhs)).reshape(lhs.shape[0], math.prod(row))
    return Sparse.of_rows(env.shape, values.reshape(len(columns), *row), columns)


def dense_times(op: Dot, env: Env, lhs: Array, rhs: Sparse) -> Storage:
    (matrix, columns), left = _without_empty_columns(rhs), widened(dense(lhs))
    if op.transpose_b:
        product: Array = left[:, columns] @ matrix.T
        return product
    indptr = np.arange(len(left) + 1, dtype="int64") * len(columns)
    return Sparse(CSR, env.shape, (left @ matrix).reshape(-1), np.tile(columns, len(left)), indptr)
