"""1.x's names for the concatenating blocks, and its sparse embedding."""

from __future__ import annotations

from typing import Unpack

from ....frontend.type_aliases import DTypeLike
from ....initializer import InitializerLike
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
from ...nn.block_options import BlockOptions
from ...nn.inherited_docs import inherits_args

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


@inherits_args
class Concurrent(Concatenate):
    """1.x's name for `Concatenate`: runs each block on the same input, and concatenates their outputs."""


@inherits_args
class HybridConcurrent(HybridConcatenate):
    """1.x's name for `HybridConcatenate`: a `Concurrent` that can be hybridized."""


class SparseEmbedding(Embedding):
    """An `Embedding` whose weight and gradient are both row_sparse.

    Args:
        input_dim: The number of rows, which is the size of the vocabulary.
        output_dim: The length of each row.
        dtype: The dtype of the table.
        weight_initializer: Initializes the weight. None leaves it to `initialize()`.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: InitializerLike = None,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(input_dim, output_dim, dtype, weight_initializer, sparse_grad=True, **kwargs)
        self.weight._stype = "row_sparse"
