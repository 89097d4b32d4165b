"""Matrix products."""

from __future__ import annotations

from ...ops.attention import DivSqrtDim
from ...ops.dense import BatchDot, Dot, Matmul
from ...ops.numpy_products import Contraction, Cross, Einsum, Kronecker
from ..code import Code, torch
from ..tensors import Tensor
from ..translator import Translator
from .table import rule


@rule("dot")
def dot(b: Translator, op: Dot, x: Tensor, y: Tensor) -> Code:
    left = (x.T if x.rank == 2 else x.movedim(0, -1)) if op.transpose_a and x.rank > 1 else x
    right = (y.T if y.rank == 2 else y.movedim(-1, 0)) if op.transpose_b and y.rank > 1 else y
    out = left @ right if y.rank <= 2 else torch.tensordot(left, right, 1)
    return out.reshape(b.result.example) if x.rank == y.rank == 1 else out


@rule("batch_dot")
def batch_dot(b: Translator, op: BatchDot, x: Tensor, y: Tensor) -> Code:
    return (x.mT if op.transpose_a else x) @ (y.mT if op.transpose_b else y)


@rule("_npi_matmul")
def matmul(b: Translator, op: Matmul, x: Tensor, y: Tensor) -> Code:
    return x.astype(b.result.dtype) @ y.astype(b.result.dtype)


@rule("_np_dot _npi_tensordot _npi_tensordot_int_axes")
def contraction(b: Translator, op: Contraction, x: Tensor, y: Tensor) -> Code | None:
    if b.result.dtype == bool:
        return None
    ranks, left, right = (x.rank, y.rank), x.astype(b.result.dtype), y.astype(b.result.dtype)
    axes = [[axis % rank for axis in each] for each, rank in zip(op.summed(*ranks), ranks)]
    if axes == [[x.rank - 1], [0]] and y.rank <= 2:
        return left @ right
    return torch.tensordot(left, right, dims=tuple(axes))


@rule("_npi_kron")
def kron(b: Translator, op: Kronecker, *pair: Tensor) -> Code:
    return torch.kron(*(each.astype(b.result.dtype).contiguous() for each in pair))


@rule("_npi_cross")
def cross(b: Translator, op: Cross, x: Tensor, y: Tensor) -> Code | None:
    if x.rank != y.rank or not x.example[op.axisa] == y.example[op.axisb] == 3:
        return None

    def moved(code: Code, source: int, target: int) -> Code:
        return code if (source - target) % x.rank == 0 else code.movedim(source, target)

    vectors = (moved(each.astype(b.result.dtype), axis, -1) for each, axis in ((x, op.axisa), (y, op.axisb)))
    return moved(torch.linalg.cross(*vectors), -1, op.axisc)


@rule("_npi_einsum")
def einsum(b: Translator, op: Einsum, *parts: Tensor) -> Code:
    terms, result, _ = op._spelled_out([part.rank for part in parts])
    return torch.einsum(f"{','.join(terms)}->{result}", *(part.astype(b.result.dtype) for part in parts))


@rule("_contrib_div_sqrt_dim")
def div_sqrt_dim(b: Translator, op: DivSqrtDim, x: Tensor) -> Code:
    return b.cast(x / Code("math").sqrt(x.shape[-1]), x.numpy_dtype if x.is_float else "float32")
