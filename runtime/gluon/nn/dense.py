"""Dense, embedding, dropout and flatten."""

from __future__ import annotations

from typing import Any

from ...core.compat.dialect import dialect
from ..hybrid_block import HybridBlock
from .activations import Activation

__all__ = ["Dense", "Dropout", "Embedding", "Flatten"]


def size_text(size: int) -> str:
    """A size as a layer's repr shows it, known or not."""
    return str(size) if size > 0 else "-1" if dialect.gluon2 else "None"


class Affine(HybridBlock):
    """A weight, an optional bias and an optional activation: what dense and convolution layers share."""

    def _declare(
        self,
        shape: Any,
        units: int,
        use_bias: bool,
        activation: str | None,
        inits: tuple[Any, Any],
        **settings: Any,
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

    def _activate(self, x: Any) -> Any:
        return x if self.act is None else self.act(x)


class Dense(Affine):
    """`activation(x · weightᵀ + bias)`. `in_units` may be left to the first call."""

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._in_units, self._flatten = units, in_units, flatten
        inits = weight_initializer, bias_initializer
        self._declare((units, in_units), units, use_bias, activation, inits, dtype=dtype)

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        settings = {"no_bias": bias is None, "num_hidden": self._units, "flatten": self._flatten}
        return self._activate(F.FullyConnected(x, weight, bias, name="fwd", **settings))

    def __repr__(self) -> str:
        units, features = self.weight.shape
        return f"{type(self).__name__}({size_text(features)} -> {units}, {self.act or 'linear'})"


class Embedding(HybridBlock):
    """Turns indices into rows of a learned table. With `sparse_grad`, its gradient is row_sparse."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = False,
        **kwargs: Any,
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

    def hybrid_forward(self, F: Any, x: Any, weight: Any) -> Any:
        return F.Embedding(x, weight, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return "{}({input_dim} -> {output_dim}, {dtype})".format(type(self).__name__, **self._kwargs)


class Dropout(HybridBlock):
    """In training, zeroes each element with probability `rate`. `axes` share one draw."""

    def __init__(self, rate: float, axes: tuple[int, ...] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Dropout(x, p=self._rate, axes=self._axes, name="fwd") if self._rate > 0 else F.identity(x)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"


class Flatten(HybridBlock):
    """Merges every axis after the first."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.flatten(x)

    def __repr__(self) -> str:
        return type(self).__name__
