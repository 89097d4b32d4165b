"""Softmax and its kin."""

from __future__ import annotations

import math
from typing import Any, Literal

from ._common import Array, DType, Env, Functional, Op, Operand, Relations, Type, op


def _shifted(xp: Any, data: Array, axis: int) -> Array:
    data = data.astype(xp.promote_types(data.dtype, "float32"), copy=False)
    return data - data.max(axis=axis, keepdims=True) if data.size else data


def softmax(xp: Any, data: Array, axis: int) -> Array:
    exponentials = xp.exp(_shifted(xp, data, axis))
    return exponentials / exponentials.sum(axis=axis, keepdims=True)


def softmax_gradient(grad: Operand, out: Operand, axis: int) -> Operand:
    return out * (grad - (grad * out).sum(axis, keepdims=True))


@op("softmax", npx="softmax")
class Softmax(Op):
    """Normalize exponentials along an axis. With `use_length`, positions past `length` get 0."""

    inputs = ("data", "length")
    axis: int = -1
    temperature: float | None = None
    dtype: DType | None = None
    use_length: bool = False

    def input_names(self) -> tuple[str, ...]:
        return self.inputs if self.use_length else self.inputs[:1]

    def relate(self, s: Relations, data: Type, length: Type | None = None) -> Type:
        if data.dims or length:
            axis = s.axis(data, self.axis)
            if length:
                s.expect(length, [*data.shape[:axis], *data.shape[axis + 1 :]] or [1])
        return data if self.dtype is None else s.like(data, self.dtype)

    def _scaled(self, data: Any) -> Any:
        return data if self.temperature is None else data / self.temperature

    def compute(self, env: Env, data: Array, length: Array = None) -> Array:
        xp, data = env.xp, self._scaled(data)
        if length is None:
            return softmax(xp, data, self.axis)
        moved = xp.moveaxis(data, self.axis, -1)
        valid = xp.arange(moved.shape[-1]) < length.astype("int64").reshape(*moved.shape[:-1], 1)
        return xp.moveaxis(
            xp.where(valid, softmax(xp, xp.where(valid, moved, -math.inf), -1), 0), -1, self.axis
        )

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Any:
        return self._scaled(softmax_gradient(grad, out, self.axis))


@op("log_softmax", npx="log_softmax")
class LogSoftmax(Softmax):
    """The logarithm of softmax, computed stably."""

    inputs = ("data",)  # type: ignore[assignment]

    def validate(self) -> None:
        if self.use_length:
            raise self.invalid("use_length is not supported")

    def compute(self, env: Env, data: Array, length: Array = None) -> Array:
        shifted = _shifted(env.xp, self._scaled(data), self.axis)
        return shifted - env.xp.log(env.xp.exp(shifted).sum(axis=self.axis, keepdims=True))

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Any:
        return self._scaled(grad - F.exp(out) * grad.sum(self.axis, keepdims=True))


@op("SoftmaxActivation")
class SoftmaxActivation(Op):
    """Softmax over each whole instance, or over the channels at each position."""

    mode: Literal["instance", "channel"] = "instance"

    def relate(self, s: Relations, data: Type) -> Type:
        s.min_rank(data, 2)
        return data

    def expand(self, F: Functional, data: Operand) -> Operand:
        return F.softmax(data if self.mode == "channel" else F.flatten(data), axis=1).reshape(data.shape)


@op("SoftmaxOutput", "Softmax")
class SoftmaxOutput(Op):
    """Softmax whose gradient is that of cross-entropy with `label`, whatever the head gradient."""

    inputs = ("data", "label")
    grad_scale: float = 1.0
    ignore_label: float = -1.0
    multi_output: bool = False
    use_ignore: bool = False
    preserve_shape: bool = False
    normalization: Literal["null", "batch", "valid"] = "null"
    out_grad: bool = False
    smooth_alpha: float = 0.0

    def relate(self, s: Relations, data: Type, label: Type) -> Type:
        s.same_dtype(data, label)
        dims = s.min_rank(data, 2)
        wanted = (
            [dims[0], *dims[2:]]
            if self.multi_output
            else list(dims[:-1] if self.preserve_shape else dims[:1])
        )
        if not label.dims:
            s.expect(label, wanted)
        elif label.sizes != data.sizes:  # Otherwise the labels are probabilities.
            s.equal(label.shape[0], wanted[0])
            s.equal(s.product(label.shape[1:]), s.product(wanted[1:]))
        return data

    def _as_classes(self, data: Array) -> Array:
        """As (instances, classes, positions)."""
        if self.multi_output:
            return data.reshape(*data.shape[:2], -1)
        return data.reshape(-1, data.shape[-1], 1) if self.preserve_shape else data.reshape(len(data), -1, 1)

    def compute(self, env: Env, data: Array, label: Array) -> Array:
        return softmax(env.xp, self._as_classes(data), 1).reshape(data.shape)

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Any:
        xp, label = env.xp, inputs[1]
        if label.shape == out.shape:
            return (out - label) * self.grad_scale * (grad if self.out_grad else 1)
        scores = self._as_classes(out)
        count, classes, positions = scores.shape
        label = label.reshape(count, 1, positions)
        target = (xp.arange(classes).reshape(1, -1, 1) == label.astype("int64")).astype(out.dtype)
        if self.smooth_alpha and not self.multi_output:
            target = target * (1 - self.smooth_alpha) + (1 - target) * self.smooth_alpha / (classes - 1)
        valid = label != self.ignore_label
        slope = (scores - target) * (valid if self.use_ignore else 1)
        divisor = {"null": positions, "batch": count * positions, "valid": max(int(valid.sum()), 1)}
        slope = slope.reshape(out.shape) * (self.grad_scale / divisor[self.normalization])
        return slope * grad if self.out_grad else slope
