"""Solvers, factorizations, diagonals and triangles."""

from __future__ import annotations

from collections.abc import Callable

from ...ir.op import Op
from ...ops.diagonals import Diag, ExtractDiagonal, MakeDiagonal
from ...ops.linalg import (
    LQ,
    Cholesky,
    Gemm,
    Gemm2,
    InverseFromCholesky,
    SumLogDiagonal,
    SymmetricEigen,
    Syrk,
    TriangularProduct,
    TriangularSolve,
)
from ...ops.numpy_linalg import QR, PseudoInverse, Rank, SingularValues, Solve
from ...ops.numpy_linalg import Cholesky as NumpyCholesky
from ...ops.numpy_linalg import SymmetricEigen as NumpySymmetricEigen
from ...ops.numpy_norm import FLATTENED, FROBENIUS, NUCLEAR, NumpyNorm
from ...ops.numpy_rearrange import DiagFlat, Diagonal, NumpyDiag, Triangle
from ..code import Code, Default, attribute, torch
from ..tensors import Tensor
from ..translator import Made, Translator
from .table import by_support, legacy_shaped, needs_floats, one_or_each, rule, scaled, support

linalg = torch.linalg

by_support(
    {"_linalg_extracttrian": "extract_triangle", "_linalg_maketrian": "make_triangle"}, takes_integers=True
)


def _solver(names: str) -> Callable[[Callable[..., Made]], None]:
    """As `rule`. The solvers lack float16, so that is widened around them."""

    def register(function: Callable[..., Made]) -> None:
        @rule(names)
        def widened(b: Translator, op: Op, *inputs: Tensor) -> Made:
            if inputs[0].numpy_dtype != "float16":
                return function(b, op, *inputs)
            made = b.apply(op, *(b.tensor(x.float(), x.example, "float32") for x in inputs))
            return [each.astype(result.dtype) for each, result in zip(made, b.results)]

    return register


def _transposed(x: Code, transposes: bool) -> Code:
    return x.mT if transposes else x


@rule("_linalg_gemm _linalg_gemm2")
def gemm(b: Translator, op: Gemm2, x: Tensor, y: Tensor, added: Tensor | None = None) -> Code | None:
    if op.axis not in (-2, x.rank - 2) or not x.is_float:
        return None
    product = scaled(_transposed(x, op.transpose_a) @ _transposed(y, op.transpose_b), op.alpha, "alpha")
    return product + scaled(added, op.beta, "beta") if isinstance(op, Gemm) and added is not None else product


@rule("_linalg_syrk")
def syrk(b: Translator, op: Syrk, x: Tensor) -> Code | None:
    return scaled(x.mT @ x if op.transpose else x @ x.mT, op.alpha, "alpha") if x.is_float else None


@rule("_linalg_trmm")
def triangular_product(b: Translator, op: TriangularProduct, x: Tensor, y: Tensor) -> Code:
    factor = _transposed(x.tril() if op.lower else x.triu(), op.transpose)
    out = scaled(y @ factor if op.rightside else factor @ y, op.alpha, "alpha")
    return out if x.is_float else b.cast(out, "float32")


@_solver("_linalg_trsm")
def triangular_solve(b: Translator, op: TriangularSolve, x: Tensor, y: Tensor) -> Code:
    needs_floats(x)
    sides = {"upper": op.lower == op.transpose, "left": Default(not op.rightside, True)}
    return linalg.solve_triangular(_transposed(x, op.transpose), scaled(y, op.alpha, "alpha"), **sides)


@_solver("_linalg_potrf _npi_cholesky")
def cholesky(b: Translator, op: Cholesky | NumpyCholesky, x: Tensor) -> Code:
    return _transposed(linalg.cholesky(x), isinstance(op, NumpyCholesky) and not op.lower)


@_solver("_linalg_potri")
def cholesky_inverse(b: Translator, op: InverseFromCholesky, x: Tensor) -> Code:
    return torch.cholesky_inverse(x.tril())


@_solver("_linalg_inverse _npi_inv")
def inverse(b: Translator, op: Op, x: Tensor) -> Code:
    return linalg.inv(x)


@_solver("_linalg_det _npi_det")
def determinant(b: Translator, op: Op, x: Tensor) -> Code:
    return legacy_shaped(b, linalg.det(x), x.rank - 2)


@_solver("_linalg_slogdet _npi_slogdet")
def log_determinant(b: Translator, op: Op, x: Tensor) -> list[Code]:
    return [legacy_shaped(b, each, x.rank - 2) for each in b.unpack(linalg.slogdet(x), 2)]


@rule("_linalg_sumlogdiag")
def sum_log_diagonal(b: Translator, op: SumLogDiagonal, x: Tensor) -> Code:
    needs_floats(x)
    return legacy_shaped(b, linalg.diagonal(x).log().sum(-1), x.rank - 2)


@_solver("_npi_solve")
def solve(b: Translator, op: Solve, x: Tensor, y: Tensor) -> Code:
    if y.rank > 1 and y.rank == x.rank - 1:  # PyTorch takes these for vectors only if nothing is broadcast.
        return linalg.solve(x, y.unsqueeze(-1)).squeeze(-1)
    return linalg.solve(x, y)


@_solver("_npi_pinv _npi_pinv_scalar_rcond")
def pseudo_inverse(b: Translator, op: PseudoInverse, x: Tensor, cutoff: Tensor | None = None) -> Code:
    rtol = op.rcond if cutoff is None else cutoff.detach()
    return linalg.pinv(x, rtol=rtol, hermitian=Default(op.hermitian, False))


@_solver("_npi_matrix_rank _npi_matrix_rank_none_tol")
def matrix_rank(b: Translator, op: Rank, x: Tensor, tolerance: Tensor | None = None) -> Code:
    if x.rank < 2:
        return x.any().long()
    return linalg.matrix_rank(x, atol=Default(tolerance, None), hermitian=Default(op.hermitian, False))


@_solver("_npi_norm")
def norm(b: Translator, op: NumpyNorm, x: Tensor) -> Code | None:
    axes = tuple(range(x.rank)) if op.axis is None else tuple(op.axis)
    if not axes:
        return None
    data, keeps = x.astype(b.result.dtype), Default(op.keepdims, False)
    if len(axes) == 2 and op.flag not in (FLATTENED, FROBENIUS):
        kind = "nuc" if op.flag == NUCLEAR else op.ord
        return linalg.matrix_norm(data, ord=kind, dim=Default(axes, (-2, -1)), keepdim=keeps)
    order = Default(2.0 if op.flag in (FLATTENED, FROBENIUS) else op.ord, 2.0)
    dims = Default(None if len(axes) == x.rank else one_or_each(axes), None)
    return linalg.vector_norm(data, ord=order, dim=dims, keepdim=keeps)


@_solver("_npi_qr")
def qr(b: Translator, op: QR, x: Tensor) -> list[Code]:
    return b.unpack(linalg.qr(x), 2)


@_solver("_linalg_gelqf")
def lq(b: Translator, op: LQ, x: Tensor) -> list[Code]:
    return [each.mT for each in b.unpack(linalg.qr(x.mT), 2)]


@_solver("_npi_svd")
def svd(b: Translator, op: SingularValues, x: Tensor) -> list[Code]:
    return b.unpack(support("signed_svd")(x), 3)


@_solver("_linalg_syevd")
def eigenvectors_as_rows(b: Translator, op: SymmetricEigen, x: Tensor) -> list[Code]:
    values, vectors = b.unpack(support("signed_eigh")(x), 2)
    return [vectors.mT, values]


@_solver("_npi_eigh _npi_eigvalsh")
def symmetric_eigen(b: Translator, op: NumpySymmetricEigen, x: Tensor) -> Code | list[Code]:
    # Mirrored, so that only the triangle that is read gets a gradient.
    full = x.tril() + x.tril(-1).mT if op.UPLO == "L" else x.triu() + x.triu(1).mT
    return b.unpack(support("signed_eigh")(full), 2) if op.name == "_npi_eigh" else linalg.eigvalsh(full)


@rule("_linalg_extractdiag")
def extract_diagonal(b: Translator, op: ExtractDiagonal, x: Tensor) -> Code:
    return linalg.diagonal(x, offset=Default(op.offset, 0))


@rule("_linalg_makediag")
def make_diagonal(b: Translator, op: MakeDiagonal, x: Tensor) -> Code:
    return x.diag_embed(offset=Default(op.offset, 0))


@rule("diag _np_diag")
def diag(b: Translator, op: Diag | NumpyDiag, x: Tensor) -> Code:
    if x.rank == 1 or isinstance(op, NumpyDiag):
        return x.diag(diagonal=Default(op.k, 0))
    return x.diagonal(offset=Default(op.k, 0), dim1=Default(op.axis1, 0), dim2=Default(op.axis2, 1))


@rule("_np_diagonal")
def diagonal(b: Translator, op: Diagonal, x: Tensor) -> Code:
    return x.diagonal(offset=Default(op.offset, 0), dim1=Default(op.axis1, 0), dim2=Default(op.axis2, 1))


@rule("_np_diagflat")
def diagflat(b: Translator, op: DiagFlat, x: Tensor) -> Code:
    return x.diagflat(offset=Default(op.k, 0))


@rule("_npi_tril _npi_triu")
def triangle(b: Translator, op: Triangle, x: Tensor) -> Code:
    return attribute(x if x.rank > 1 else x.expand(x.shape[0], -1), op.function)(diagonal=Default(op.k, 0))
