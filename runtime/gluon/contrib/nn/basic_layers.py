"""1.x's names for the concatenating blocks, and its sparse embedding."""

from __future__ import annotations

from typing import Any

from ...nn import (
    Concatenate,
    Embedding,
    HybridConcatenate,
    Identity,
    PixelShuffle1D,
    PixelShuffle2D,
    PixelShuffle3D,
    SyncBatchNorm,
)

__all__ = [
    "Concurrent",
    "HybridConcurrent",
    "Identity",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "SparseEmbedding",
    "SyncBatchNorm",
]


class Concurrent(Concatenate):
    """Gives its input to each child, and joins the results along `axis`."""


class HybridConcurrent(HybridConcatenate):
    """Gives its input to each child, joins the results along `axis`, and can be hybridized."""


class SparseEmbedding(Embedding):
    """An `Embedding` whose weight and gradient are both row_sparse."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_dim, output_dim, dtype, weight_initializer, sparse_grad=True, **kwargs)
        self.weight._stype = "row_sparse"
