"""Activations and dropout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from ..record.policy import permits
from ._bases import KeepsType
from ._common import (
    Array,
    ArrayOrOperand,
    Env,
    Functional,
    Gradients,
    Op,
    Operand,
    Relations,
    Shape,
    Type,
    op,
)
from ._network import like_output, spaced
from .unary import Kernel, Slope, sigmoid, special

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805

# Each kind's kernel, from (xp, x), and its derivative, from (F, x, y).
_ACTIVATIONS: dict[str, tuple[Kernel, Slope]] = {
    "relu": (lambda xp, x: xp.maximum(x, 0), lambda F, x, y: y > 0),
    "sigmoid": (sigmoid, lambda F, x, y: y * (1 - y)),
    "tanh": (lambda xp, x: xp.tanh(x), lambda F, x, y: 1 - y * y),
    "softrelu": (lambda xp, x: xp.logaddexp(x, 0), lambda F, x, y: F.sigmoid(x)),
    "softsign": (lambda xp, x: x / (1 + xp.abs(x)), lambda F, x, y: (1 + F.abs(x)) ** -2),
    "log_sigmoid": (lambda xp, x: -xp.logaddexp(-x, 0), lambda F, x, y: F.sigmoid(-x)),
    "mish": (lambda xp, x: x * xp.tanh(xp.logaddexp(x, 0)), lambda F, x, y: _mish_slope(F, x)),
}


def _mish_slope(F: Functional, x: Operand) -> Operand:
    gate = F.tanh(F.Activation(x, act_type="softrelu"))
    return gate + x * F.sigmoid(x) * (1 - gate * gate)


@op("Activation", npx="activation")
class Activation(KeepsType):
    """Apply an activation function."""

    act_type: Literal["relu", "sigmoid", "tanh", "softrelu", "softsign", "log_sigmoid", "mish"]

    def compute(self, env: Env, data: Array) -> Array:
        return _ACTIVATIONS[self.act_type][0](env.xp, data)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return grad * _ACTIVATIONS[self.act_type][1](F, inputs[0], out)


@op("LeakyReLU", npx="leaky_relu")
class LeakyReLU(Op):
    """Activations that pass some negative values. "prelu" learns `gamma`; "rrelu" draws it in training."""

    inputs = ("data", "gamma")
    act_type: Literal["leaky", "prelu", "rrelu", "elu", "selu", "gelu"] = "leaky"
    slope: float = 0.25
    lower_bound: float = 0.125
    upper_bound: float = 0.334

    @property
    def is_random(self) -> bool:  # type: ignore[override]
        return self.act_type == "rrelu"

    @property
    def reads_train_mode(self) -> bool:  # type: ignore[override]
        return self.is_random

    @property
    def saved_count(self) -> int:
        return int(self.is_random)

    def input_names(self) -> tuple[str, ...]:
        return self.inputs if self.act_type == "prelu" else self.inputs[:1]

    def relate(self, s: Relations, data: Type, gamma: Type | None = None) -> list[Type]:
        like_output(s, data)
        if gamma is not None:
            s.same_dtype(data, gamma)
            if len(gamma.dims) > 1:
                s.same_shape(data, s.tensor(s.broadcast(data, gamma), data.dtype))
            elif gamma.sizes != (1,):
                s.expect(gamma, data.shape[1:2] or [1])
        return [data] * (1 + self.saved_count)

    @staticmethod
    def _per_channel(gamma: ArrayOrOperand, rank: int) -> ArrayOrOperand:
        return gamma.reshape((-1,) + (1,) * (rank - 2)) if gamma.ndim == 1 else gamma

    def compute(self, env: Env, data: Array, *gamma: Array) -> Array | Sequence[Array]:
        xp = env.xp
        match self.act_type:
            case "leaky":
                return xp.where(data > 0, data, data * self.slope)
            case "prelu":
                return xp.where(data > 0, data, data * self._per_channel(gamma[0], data.ndim))
            case "elu":
                return xp.where(data > 0, data, self.slope * xp.expm1(data))
            case "selu":
                selu: Array = SELU_SCALE * xp.where(data > 0, data, SELU_ALPHA * xp.expm1(data))
                return selu
            case "gelu":
                gelu: Array = 0.5 * data * (1 + special("erf")(xp, data * 0.5**0.5))
                return gelu
        low, high = self.lower_bound, self.upper_bound
        slopes = (
            env.random.uniform(low, high, data.shape)
            if env.training
            else xp.full(data.shape, (low + high) / 2)
        )
        return xp.where(data > 0, data, data * slopes), slopes

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Any) -> Gradients:
        data = inputs[0]
        result: Operand = out[0] if self.is_random else out
        positive, negative = data > 0, data <= 0
        match self.act_type:
            case "leaky":
                return grad * (positive + negative * self.slope)
            case "rrelu":
                return grad * (positive + negative * F.BlockGrad(out[1]))
            case "elu":
                return grad * (positive + negative * (result + self.slope))
            case "selu":
                permits("selu-gradient")  # Not in `divergence`: a plan made for inference also trains.
                return grad * (positive * SELU_SCALE + negative * (result + SELU_SCALE * SELU_ALPHA))
            case "gelu":
                density = F.exp(-0.5 * data * data) * 0.3989422804014327
                return grad * (0.5 + 0.5 * F.erf(data * 0.5**0.5) + data * density)
        gamma = self._per_channel(inputs[1], data.ndim)
        return (
            lambda: grad * (positive + negative * gamma),
            lambda: (grad * negative * data).sum_to(gamma.shape).reshape(inputs[1].shape),
        )


@op("Dropout", npx="dropout")
class Dropout(Op):
    """In training, zero each element with probability `p` and scale the rest. `axes` share one draw."""

    saved_count = 1
    signature = spaced("p mode axes cudnn_off")
    is_random = reads_train_mode = True
    p: float = 0.5
    mode: Literal["training", "always"] = "training"
    axes: Shape = ()

    def validate(self) -> None:
        if not 0 <= self.p <= 1:
            raise self.invalid(f"p must be from 0 to 1, and is {self.p}")

    def relate(self, s: Relations, data: Type) -> list[Type]:
        like_output(s, data)
        if not self.axes:
            return [data, data]
        shared = {s.axis(data, axis) for axis in self.axes}
        return [data, s.tensor([1 if i in shared else dim for i, dim in enumerate(data.shape)], data.dtype)]

    def compute(self, env: Env, data: Array) -> Sequence[Array]:
        if self.p == 0 or not (env.training or self.mode == "always"):
            return data, env.xp.ones(env.shapes[1], data.dtype)
        mask = (env.random.random(env.shapes[1], dtype="float32") >= self.p).astype(data.dtype)
        if self.p < 1:
            mask = mask / (1 - self.p)
        return data * mask, mask

    def gradient(
        self, F: Functional, grad: Operand, inputs: list[Operand], out: Sequence[Operand]
    ) -> Gradients:
        return grad * F.BlockGrad(out[1])
