"""Matrix products."""

from __future__ import annotations

import math

from ...export.sizes import all_known
from ...ir.op import Op
from ...ops.attention import DivSqrtDim
from ...ops.dense import BatchDot, Dot, FullyConnected, Matmul
from ...ops.numpy_products import Einsum
from ..terms import FLOAT32, Term
from ..translator import Translator
from .layout import swapped
from .table import rule


@rule("FullyConnected")
def dense(b: Translator, op: FullyConnected, x: Term, weight: Term, *bias: Term) -> Term:
    if op.flatten and x.ndim != 2:
        x = b.Flatten(x, axis=1)
    if x.is_float and (op.flatten or x.ndim == 2):
        return b.Gemm(x, weight, *bias, transB=1)
    out = x @ weight.transpose([1, 0])
    return out + bias[0] if bias else out


@rule("dot")
def dot(b: Translator, op: Dot, x: Term, y: Term) -> Term:
    left = x.moveaxis(0, -1, x.ndim) if op.transpose_a else x
    right = y.moveaxis(-1, 0, y.ndim) if op.transpose_b else y
    if y.ndim <= 2:
        return left @ right
    return (left @ right.reshape([right.shape[0], math.prod(right.shape[1:])])).reshape(
        all_known(b.result.shape)
    )


@rule("batch_dot")
def batch_dot(b: Translator, op: BatchDot, x: Term, y: Term) -> Term:
    left = swapped(x, -1, -2, x.ndim) if op.transpose_a else x
    return left @ (swapped(y, -1, -2, y.ndim) if op.transpose_b else y)


@rule("_npi_matmul")
def matmul(b: Translator, op: Matmul, x: Term, y: Term) -> Term:
    return x.astype(b.result.dtype) @ y.astype(b.result.dtype)


@rule("_npi_einsum")
def einsum(b: Translator, op: Einsum, *parts: Term) -> Term:
    terms, result, _ = op._spelled_out([part.ndim for part in parts])
    return b.Einsum(*parts, equation=f"{','.join(terms)}->{result}")


@rule("_contrib_div_sqrt_dim")
def div_sqrt_dim(b: Translator, op: DivSqrtDim, x: Term) -> Term:
    root: float = x.shape[-1] ** 0.5
    return x.floating() / root


@rule("_linalg_det _npi_det")
def determinant(b: Translator, op: Op, x: Term) -> Term:
    return b.Det(x if x.is_float else x.astype(FLOAT32))
