"""The fully connected, embedding, dropout and flatten layers."""

from __future__ import annotations

from typing import TypedDict, Unpack

from ...core.compat.dialect import dialect
from ...frontend.facade import Facade
from ...frontend.type_aliases import DTypeLike, OpModule
from ...initializer import InitializerLike
from ..hybrid_block import HybridBlock
from .activations import Activation
from .block_options import BlockOptions

__all__ = ["Dense", "Dropout", "Embedding", "Flatten"]


class _Typed(TypedDict, total=False):
    dtype: DTypeLike


def size_text(size: int) -> str:
    """A size as a layer's repr shows it, known or not."""
    return str(size) if size > 0 else "-1" if dialect.gluon2 else "None"


class Affine(HybridBlock):
    """The base of dense and convolution layers: a weight, an optional bias and an optional activation."""

    def _declare(
        self,
        shape: tuple[int, ...],
        units: int,
        use_bias: bool,
        activation: str | None,
        inits: tuple[InitializerLike, InitializerLike],
        **settings: Unpack[_Typed],
    ) -> None:
        with self.name_scope():
            self.weight = self.params.get(
                "weight", shape=shape, init=inits[0], allow_deferred_init=True, **settings
            )
            self.bias = None
            if use_bias:
                self.bias = self.params.get(
                    "bias", shape=(units,), init=inits[1], allow_deferred_init=True, **settings
                )
            self.act = None if activation is None else Activation(activation, prefix=f"{activation}_")

    def _activate(self, x: Facade) -> Facade:
        return x if self.act is None else self.act(x)


class Dense(Affine):
    """A fully connected layer: `activation(x @ weight.T + bias)`, with a weight of shape (units, in_units).

    Args:
        units: The number of output features.
        activation: The name of an `Activation` to apply to the output, such as "relu". None applies none.
        use_bias: Whether to add a learned bias.
        flatten: If true, all axes after the first are the features, and the output is (batch, units). If
            false, only the last axis is, and the output is (..., units).
        dtype: The dtype of the weight and the bias.
        weight_initializer: Initializes the weight. None leaves it to `initialize()`.
        bias_initializer: Initializes the bias.
        in_units: The number of input features. 0 infers it at the first call.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: DTypeLike = "float32",
        weight_initializer: InitializerLike = None,
        bias_initializer: InitializerLike = "zeros",
        in_units: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._in_units, self._flatten = units, in_units, flatten
        inits = weight_initializer, bias_initializer
        self._declare((units, in_units), units, use_bias, activation, inits, dtype=dtype)

    def hybrid_forward(self, F: OpModule, x: Facade, weight: Facade, bias: Facade | None = None) -> Facade:
        settings = {"no_bias": bias is None, "num_hidden": self._units, "flatten": self._flatten}
        return self._activate(F.FullyConnected(x, weight, bias, name="fwd", **settings))

    def __repr__(self) -> str:
        units, features = self.weight.shape or ()
        return f"{type(self).__name__}({size_text(features)} -> {units}, {self.act or 'linear'})"


class Embedding(HybridBlock):
    """Looks up rows of a learned table: indices of shape (...) give vectors of shape (..., output_dim).

    Args:
        input_dim: The number of rows, which is the size of the vocabulary.
        output_dim: The length of each row.
        dtype: The dtype of the table.
        weight_initializer: Initializes the weight. None leaves it to `initialize()`.
        sparse_grad: Whether the gradient is row_sparse, holding only the rows that were looked up.
        prefix, params: See `Block`.
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: InitializerLike = None,
        sparse_grad: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {
            "input_dim": input_dim,
            "output_dim": output_dim,
            "dtype": dtype,
            "sparse_grad": sparse_grad,
        }
        self.weight = self.params.get(
            "weight",
            shape=(input_dim, output_dim),
            init=weight_initializer,
            dtype=dtype,
            allow_deferred_init=True,
            grad_stype="row_sparse" if sparse_grad else "default",
        )

    def hybrid_forward(self, F: OpModule, x: Facade, weight: Facade) -> Facade:
        return F.Embedding(x, weight, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return "{}({input_dim} -> {output_dim}, {dtype})".format(type(self).__name__, **self._kwargs)


class Dropout(HybridBlock):
    """In training, zeroes elements at random and scales the rest by `1 / (1 - rate)`.

    Args:
        rate: The probability that an element is zeroed.
        axes: The axes along which the mask is shared, so that whole slices are dropped together.
        prefix, params: See `Block`.
    """

    def __init__(self, rate: float, axes: tuple[int, ...] = (), **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return F.Dropout(x, p=self._rate, axes=self._axes, name="fwd") if self._rate > 0 else F.identity(x)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"


class Flatten(HybridBlock):
    """Merges every axis after the first: (batch, ...) becomes (batch, features).

    Args:
        prefix, params: See `Block`.
    """

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return F.flatten(x)

    def __repr__(self) -> str:
        return type(self).__name__
