"""Softmax, log-softmax and their masked forms."""

from __future__ import annotations

import math
from typing import ClassVar, Literal

from ._common import (
    Array,
    ArrayModule,
    ArrayOrOperand,
    DType,
    Env,
    Functional,
    Gradients,
    Op,
    Operand,
    Relations,
    Type,
    op,
)
from ._network import like_output


def _shifted(xp: ArrayModule, data: Array, axis: int) -> Array:
    data = data.astype(xp.promote_types(data.dtype, "float32"), copy=False)
    return data - data.max(axis=axis, keepdims=True) if data.size else data


def softmax(xp: ArrayModule, data: Array, axis: int) -> Array:
    exponentials = xp.exp(_shifted(xp, data, axis))
    exponentials /= exponentials.sum(axis=axis, keepdims=True)
    return exponentials


def log_softmax(xp: ArrayModule, data: Array, axis: int) -> Array:
    shifted = _shifted(xp, data, axis)
    shifted -= xp.log(xp.exp(shifted).sum(axis=axis, keepdims=True))
    return shifted


class _Normalized(Op):
    """Softmax or its logarithm, of `sign * data / temperature`, over the positions that are valid."""

    is_log: ClassVar[bool] = False
    sign: ClassVar[int] = 1
    axis: int = -1
    temperature: float | None = None

    def _scaled(self, data: ArrayOrOperand) -> ArrayOrOperand:
        return (
            data
            if self.temperature is None and self.sign == 1
            else data / ((self.temperature or 1) * self.sign)
        )

    def validate(self) -> None:
        if self.temperature == 0:
            raise self.invalid("temperature cannot be 0")

    def normalize(self, xp: ArrayModule, data: Array, valid: Array | None = None, fill: float = 0) -> Array:
        kernel, data = log_softmax if self.is_log else softmax, self._scaled(data)
        if valid is None:
            return kernel(xp, data, self.axis)
        return xp.where(valid, kernel(xp, xp.where(valid, data, -math.inf), self.axis), fill)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        if not out.ndim:
            return None
        if self.is_log:
            return self._scaled(grad - F.exp(out) * grad.sum(self.axis, keepdims=True))
        return self._scaled(out * (grad - (grad * out).sum(self.axis, keepdims=True)))


@op("softmax", npx="softmax")
class Softmax(_Normalized):
    """Normalize exponentials along an axis. With `use_length`, positions past `length` get 0."""

    inputs: ClassVar[tuple[str, ...]] = ("data", "length")
    dtype: DType | None = None
    use_length: bool = False

    def input_names(self) -> tuple[str, ...]:
        return self.inputs if self.use_length else self.inputs[:1]

    def validate(self) -> None:
        super().validate()
        if self.use_length and "length" not in self.inputs:
            raise self.invalid("use_length is not supported")

    def relate(self, s: Relations, data: Type, length: Type | None = None) -> Type:
        like_output(s, data)
        if data.dims or length:
            axis = s.axis(data, self.axis)
            if length:
                s.expect(length, [*data.shape[:axis], *data.shape[axis + 1 :]] or [1])
        return data if self.dtype is None else s.like(data, self.dtype)

    def compute(self, env: Env, data: Array, length: Array | None = None) -> Array:
        xp = env.xp
        if not data.ndim:
            return xp.zeros_like(data) if self.is_log else xp.ones_like(data)
        if length is None:
            return self.normalize(xp, data)
        moved = xp.moveaxis(data, self.axis, -1)
        valid = xp.arange(moved.shape[-1]) < length.astype("int64").reshape(*moved.shape[:-1], 1)
        return self.normalize(xp, data, xp.moveaxis(valid, -1, self.axis))


@op("log_softmax", npx="log_softmax")
class LogSoftmax(Softmax):
    """The logarithm of softmax, computed stably."""

    inputs, is_log = ("data",), True


@op("softmin")
class Softmin(Softmax):
    """The softmax of `-data`."""

    inputs, sign = ("data",), -1


@op("masked_softmax", npx="masked_softmax")
class MaskedSoftmax(_Normalized):
    """Softmax over the positions where `mask`, which broadcasts, is true. The others get 0."""

    inputs = ("data", "mask")
    ignored = Op.ignored | {"normalize"}  # Subtracting the maximum first, which we always do.

    def relate(self, s: Relations, data: Type, mask: Type) -> Type:
        like_output(s, data)
        s.axis(data, self.axis)
        s.same_rank(data, mask)
        for whole, part in zip(data.shape, mask.shape):
            s.check(lambda a, b: b in (a, 1), [whole, part], "the mask's size must be the same, or 1")
        return data

    def compute(self, env: Env, data: Array, mask: Array) -> Array:
        return self.normalize(env.xp, data, mask != 0, -math.inf if self.is_log else 0)


@op("masked_log_softmax", npx="masked_log_softmax")
class MaskedLogSoftmax(MaskedSoftmax):
    """The logarithm of `masked_softmax`."""

    is_log = True

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return super().gradient(F, grad * (1 - inputs[1].astype(grad.dtype).equals(0)), inputs, out)


@op("SoftmaxActivation")
class SoftmaxActivation(Op):
    """Softmax over the last axis, or over the channels at each position."""

    mode: Literal["instance", "channel"] = "instance"

    def relate(self, s: Relations, data: Type) -> Type:
        like_output(s, data)
        s.min_rank(data, 2)
        return data

    def expand(self, F: Functional, data: Operand) -> Operand:
        return F.softmax(data, axis=1 if self.mode == "channel" else -1)
