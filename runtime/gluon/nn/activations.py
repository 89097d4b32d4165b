"""Activation layers."""

from __future__ import annotations

from typing import Unpack

from ... import initializer
from ...core.errors import BadArgument
from ...frontend.facade import Facade
from ...frontend.type_aliases import OpModule
from ...initializer import InitializerLike
from ..hybrid_block import HybridBlock
from .block_options import BlockOptions

__all__ = ["ELU", "GELU", "SELU", "Activation", "LeakyReLU", "PReLU", "SiLU", "Swish"]


class Activation(HybridBlock):
    """Applies an activation function to each element.

    Args:
        activation: "relu", "sigmoid", "tanh", "softrelu" (softplus), "softsign", "log_sigmoid" or "mish".
        prefix, params: See `Block`.
    """

    def __init__(self, activation: str, **kwargs: Unpack[BlockOptions]) -> None:
        self._act_type = activation
        super().__init__(**kwargs)

    def _alias(self) -> str:
        return self._act_type

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return F.Activation(x, act_type=self._act_type, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._act_type})"


class LeakyReLU(HybridBlock):
    """Leaky ReLU: `x` where it is positive, and `alpha * x` elsewhere.

    Args:
        alpha: The slope below zero, at least 0.
        prefix, params: See `Block`.
    """

    def __init__(self, alpha: float, **kwargs: Unpack[BlockOptions]) -> None:
        if alpha < 0:
            raise BadArgument(f"the slope of LeakyReLU must be at least 0, and is {alpha}", argument="alpha")
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return F.LeakyReLU(x, act_type="leaky", slope=self._alpha, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._alpha})"


class PReLU(HybridBlock):
    """Parametric ReLU: a leaky ReLU whose slope `alpha` is learned.

    Args:
        alpha_initializer: Initializes the slope. None means 0.25.
        in_channels: The number of slopes: 1, or one for each channel along axis 1.
        prefix, params: See `Block`.
    """

    def __init__(
        self, alpha_initializer: InitializerLike = None, in_channels: int = 1, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(**kwargs)
        init = initializer.Constant(0.25) if alpha_initializer is None else alpha_initializer
        self.alpha = self.params.get("alpha", shape=(in_channels,), init=init, allow_deferred_init=True)

    def hybrid_forward(self, F: OpModule, x: Facade, alpha: Facade) -> Facade:
        return F.LeakyReLU(x, gamma=alpha, act_type="prelu", name="fwd")


class ELU(HybridBlock):
    """Exponential linear unit: `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.

    Args:
        alpha: The output tends to `-alpha` for very negative inputs.
        prefix, params: See `Block`.
    """

    def __init__(self, alpha: float = 1.0, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._alpha = alpha

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return F.LeakyReLU(x, act_type="elu", slope=self._alpha)


class SELU(HybridBlock):
    """Scaled exponential linear unit: ELU, scaled to preserve zero mean and unit variance.

    Args:
        prefix, params: See `Block`.
    """

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return F.LeakyReLU(x, act_type="selu", name="fwd")


class GELU(HybridBlock):
    """Gaussian error linear unit: `x` times the standard normal distribution function of `x`.

    Args:
        prefix, params: See `Block`.
    """

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return F.LeakyReLU(x, act_type="gelu", name="fwd")


class Swish(HybridBlock):
    """The Swish activation: `x * sigmoid(beta * x)`.

    Args:
        beta: The fixed scale of the sigmoid's input.
        prefix, params: See `Block`.
    """

    def __init__(self, beta: float = 1.0, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._beta = beta

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return x * F.sigmoid(self._beta * x, name="fwd")


class SiLU(HybridBlock):
    """Sigmoid linear unit: `x * sigmoid(x)`.

    Args:
        prefix, params: See `Block`.
    """

    def hybrid_forward(self, F: OpModule, x: Facade) -> Facade:
        return x * F.sigmoid(x, name="fwd")
