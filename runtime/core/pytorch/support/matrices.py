"""Triangles, and factorizations with MXNet's signs."""

import math

import torch


def triangle_indices(side: int, offset: int, lower: bool, device: torch.device) -> tuple:
    """The rows and the columns of a triangle, which `offset` chooses unless it is 0.

    A lower one goes row by row, and an upper one column by column.
    """
    rows, columns = torch.tril_indices(side, side, -abs(offset), device=device)
    return (rows, columns) if offset < 0 or (offset == 0 and lower) else (columns, rows)


def extract_triangle(x: torch.Tensor, *, offset: int = 0, lower: bool = True) -> torch.Tensor:
    """The elements of a triangle of each square matrix."""
    rows, columns = triangle_indices(x.shape[-1], offset, lower, x.device)
    return x[..., rows, columns]


def make_triangle(x: torch.Tensor, *, offset: int = 0, lower: bool = True) -> torch.Tensor:
    """Triangular matrices whose elements are the last axis of `x`."""
    side = math.isqrt(2 * x.shape[-1]) + abs(offset)
    rows, columns = triangle_indices(side, offset, lower, x.device)
    out = x.new_zeros(*x.shape[:-1], side, side)
    out[..., rows, columns] = x
    return out


def leading_signs(vectors: torch.Tensor, dim: int) -> torch.Tensor:
    """The factors that make the largest element of each vector positive."""
    return vectors.gather(dim, vectors.abs().argmax(dim, keepdim=True)).sign()


def signed_eigh(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """`torch.linalg.eigh`, with the largest element of each eigenvector positive."""
    values, vectors = torch.linalg.eigh(x)
    return values, vectors * leading_signs(vectors, -2)


def signed_svd(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The reduced SVD, with the largest element of each right vector positive."""
    u, values, vh = torch.linalg.svd(x, full_matrices=False)
    signs = leading_signs(vh, -1)
    return u * signs.mT, values, vh * signs
