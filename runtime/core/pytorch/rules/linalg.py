"""Solvers, factorizations, diagonals and triangles."""

from __future__ import annotations

from typing import Any

from ..code import Code, Default, torch
from ..tensors import Tensor
from .table import Translator, by_support, legacy_shaped, rule, scaled, support

linalg = torch.linalg

by_support(
    {"_linalg_extracttrian": "extract_triangle", "_linalg_maketrian": "make_triangle"}, takes_integers=True
)


def _transposed(x: Code, transposes: bool) -> Code:
    return x.mT if transposes else x


@rule("_linalg_gemm _linalg_gemm2")
def gemm(b: Translator, op: Any, x: Tensor, y: Tensor, added: Tensor | None = None) -> Any:
    if op.axis not in (-2, x.rank - 2) or not x.is_float:
        return NotImplemented
    product = scaled(_transposed(x, op.transpose_a) @ _transposed(y, op.transpose_b), op.alpha, "alpha")
    return product if added is None else product + scaled(added, op.beta, "beta")


@rule("_linalg_syrk")
def syrk(b: Translator, op: Any, x: Tensor) -> Any:
    return scaled(x.mT @ x if op.transpose else x @ x.mT, op.alpha, "alpha") if x.is_float else NotImplemented


@rule("_linalg_trmm")
def triangular_product(b: Translator, op: Any, x: Tensor, y: Tensor) -> Code:
    factor = _transposed(x.tril() if op.lower else x.triu(), op.transpose)
    out = scaled(y @ factor if op.rightside else factor @ y, op.alpha, "alpha")
    return out if x.is_float else b.cast(out, "float32")


@rule("_linalg_trsm")
def triangular_solve(b: Translator, op: Any, x: Tensor, y: Tensor) -> Code:
    sides = {"upper": op.lower == op.transpose, "left": Default(not op.rightside, True)}
    return linalg.solve_triangular(_transposed(x, op.transpose), scaled(y, op.alpha, "alpha"), **sides)


@rule("_linalg_potrf _npi_cholesky")
def cholesky(b: Translator, op: Any, x: Tensor) -> Code:
    return _transposed(linalg.cholesky(x), op.name == "_npi_cholesky" and not op.lower)


@rule("_linalg_potri")
def cholesky_inverse(b: Translator, op: Any, x: Tensor) -> Code:
    return torch.cholesky_inverse(x.tril())


@rule("_linalg_inverse _npi_inv")
def inverse(b: Translator, op: Any, x: Tensor) -> Code:
    return linalg.inv(x)


@rule("_linalg_det _npi_det")
def determinant(b: Translator, op: Any, x: Tensor) -> Code:
    return legacy_shaped(b, linalg.det(x), x.rank - 2)


@rule("_linalg_slogdet _npi_slogdet")
def log_determinant(b: Translator, op: Any, x: Tensor) -> list[Code]:
    return [legacy_shaped(b, each, x.rank - 2) for each in b.unpack(linalg.slogdet(x), 2)]


@rule("_linalg_sumlogdiag")
def sum_log_diagonal(b: Translator, op: Any, x: Tensor) -> Code:
    out = legacy_shaped(b, linalg.diagonal(x).log().sum(-1), x.rank - 2)
    return out if x.is_float else b.cast(out, "float32")


@rule("_npi_solve")
def solve(b: Translator, op: Any, x: Tensor, y: Tensor) -> Code:
    if y.rank > 1 and y.rank == x.rank - 1:  # PyTorch takes these for vectors only if nothing is broadcast.
        return linalg.solve(x, y.unsqueeze(-1)).squeeze(-1)
    return linalg.solve(x, y)


@rule("_npi_pinv _npi_pinv_scalar_rcond")
def pseudo_inverse(b: Translator, op: Any, x: Tensor, cutoff: Tensor | None = None) -> Code:
    rtol = op.rcond if cutoff is None else cutoff.detach()
    return linalg.pinv(x, rtol=rtol, hermitian=Default(op.hermitian, False))


@rule("_npi_matrix_rank _npi_matrix_rank_none_tol")
def matrix_rank(b: Translator, op: Any, x: Tensor, tolerance: Tensor | None = None) -> Code:
    if x.rank < 2:
        return x.any().long()
    return linalg.matrix_rank(x, atol=Default(tolerance, None), hermitian=Default(op.hermitian, False))


@rule("_npi_qr")
def qr(b: Translator, op: Any, x: Tensor) -> list[Code]:
    return b.unpack(linalg.qr(x), 2)


@rule("_linalg_gelqf")
def lq(b: Translator, op: Any, x: Tensor) -> list[Code]:
    return [each.mT for each in b.unpack(linalg.qr(x.mT), 2)]


@rule("_npi_svd")
def svd(b: Translator, op: Any, x: Tensor) -> list[Code]:
    return b.unpack(support("signed_svd")(x), 3)


@rule("_linalg_syevd")
def eigenvectors_as_rows(b: Translator, op: Any, x: Tensor) -> list[Code]:
    values, vectors = b.unpack(support("signed_eigh")(x), 2)
    return [vectors.mT, values]


@rule("_npi_eigh _npi_eigvalsh")
def symmetric_eigen(b: Translator, op: Any, x: Tensor) -> Any:
    # Mirrored, so that only the triangle that is read gets a gradient.
    full = x.tril() + x.tril(-1).mT if op.UPLO == "L" else x.triu() + x.triu(1).mT
    return b.unpack(support("signed_eigh")(full), 2) if op.name == "_npi_eigh" else linalg.eigvalsh(full)


@rule("_linalg_extractdiag")
def extract_diagonal(b: Translator, op: Any, x: Tensor) -> Code:
    return linalg.diagonal(x, offset=Default(op.offset, 0))


@rule("_linalg_makediag")
def make_diagonal(b: Translator, op: Any, x: Tensor) -> Code:
    return x.diag_embed(offset=Default(op.offset, 0))


@rule("diag _np_diag")
def diag(b: Translator, op: Any, x: Tensor) -> Code:
    if x.rank == 1 or op.name == "_np_diag":
        return x.diag(diagonal=Default(op.k, 0))
    return x.diagonal(offset=Default(op.k, 0), dim1=Default(op.axis1, 0), dim2=Default(op.axis2, 1))


@rule("_np_diagonal")
def diagonal(b: Translator, op: Any, x: Tensor) -> Code:
    return x.diagonal(offset=Default(op.offset, 0), dim1=Default(op.axis1, 0), dim2=Default(op.axis2, 1))


@rule("_np_diagflat")
def diagflat(b: Translator, op: Any, x: Tensor) -> Code:
    return x.diagflat(offset=Default(op.k, 0))


@rule("_npi_tril _npi_triu")
def triangle(b: Translator, op: Any, x: Tensor) -> Code:
    return getattr(x if x.rank > 1 else x.expand(x.shape[0], -1), op.function)(diagonal=Default(op.k, 0))
