"""Loss heads: outputs whose gradient is that of a loss, whatever the head gradient."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from ._averaging import Averaging, moves_forward
from ._bases import KeepsData, KeepsType
from ._common import (
    Array,
    ArrayModule,
    ArrayOrOperand,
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
from .softmax import softmax
from .unary import sigmoid

_TINY = 1e-45  # the least probability that float32 holds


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
        like_output(s, data)
        s.same_dtype(data, label)
        dims = s.min_rank(data, 2)
        wanted = [dims[0], s.product(dims[2:])] if self.multi_output else dims[:-1]
        if not label.dims or label.rank == len(wanted) < data.rank:
            s.expect(label, wanted)
        else:
            # Labels may be laid out in any shape; as many as there are scores means probabilities.
            s.equal(label.shape[0], dims[0])
            counts = [s.product(each[1:]) for each in (label.shape, wanted, dims)]
            problem = "each instance needs a label for every position, or a probability for every score"
            s.check(lambda given, *allowed: given in allowed, counts, problem)
        return data

    def _as_classes(self, data: Array) -> Array:
        """As (instances, classes, positions)."""
        if self.multi_output:
            return data.reshape(*data.shape[:2], math.prod(data.shape[2:]))
        split = -1 if self.preserve_shape else 1
        return data.reshape(math.prod(data.shape[:split]), math.prod(data.shape[split:]), 1)

    def compute(self, env: Env, data: Array, label: Array) -> Array:
        return softmax(env.xp, self._as_classes(data), 1).reshape(data.shape)

    def implied_loss(self, xp: ArrayModule, out: Array, label: Array) -> Array:
        """The mean loss whose gradient `backward` gives, unscaled. Only a run's history asks for it."""
        scores = self._as_classes(-xp.log(xp.maximum(out, _TINY)))
        if label.shape == out.shape:
            loss: Array = (scores * self._as_classes(label)).sum(axis=1).mean()
            return loss
        label = label.reshape(len(scores), 1, -1)
        losses = xp.take_along_axis(scores, xp.clip(label.astype("int64"), 0, scores.shape[1] - 1), 1)
        valid = (label != self.ignore_label) | (not self.use_ignore)
        mean: Array = (losses * valid).sum() / xp.maximum(valid.sum(), 1)
        return mean

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        xp, label = env.xp, inputs[1]
        if label.shape == out.shape:
            error: Array = (out - label) * self.grad_scale * (grad if self.out_grad else 1)
            return error
        scores = self._as_classes(out)
        count, classes, positions = scores.shape
        if label.size != count * positions:
            raise self.invalid(
                f"it needs {count * positions} labels for data of {out.shape}, not {label.size}. For a label "
                "at each position, set preserve_shape (classes last) or multi_output (classes second)"
            )
        label = label.reshape(count, 1, positions)
        target = (xp.arange(classes).reshape(1, -1, 1) == label.astype("int64")).astype(out.dtype)
        if self.smooth_alpha and not self.multi_output:
            target = target * (1 - self.smooth_alpha) + (1 - target) * self.smooth_alpha / (classes - 1)
        valid = label != self.ignore_label
        slope = (scores - target) * (valid if self.use_ignore else 1)
        divisor = {"null": positions, "batch": count * positions}.get(self.normalization)
        divisor = xp.maximum(valid.sum(), 1) if divisor is None else divisor
        slope = slope.reshape(out.shape) * xp.asarray(self.grad_scale / divisor, slope.dtype)
        weighted: Array = slope * grad if self.out_grad else slope
        return weighted


@op("LinearRegressionOutput")
class LinearRegressionOutput(KeepsData):
    """The data as it is, with the gradient of half its squared distance from `label`."""

    inputs = ("data", "label")
    grad_scale: float = 1.0

    def relate(self, s: Relations, data: Type, label: Type) -> Type:
        like_output(s, data)
        s.same_dtype(data, label)
        dims = s.min_rank(data, 1)
        if not label.dims:
            s.expect(label, dims[:1] if len(dims) == 2 and s.known(dims[1]) == 1 else dims)
        elif label.rank == data.rank and None in (label.sizes or ()):
            s.same_shape(data, label)
        else:
            s.equal(label.shape[0], dims[0])
            s.equal(s.product(label.shape[1:]), s.product(dims[1:]))
        return data

    def _slope(self, xp: ArrayModule, error: Array) -> Array:
        return error

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        slope = self._slope(env.xp, out - inputs[1].reshape(out.shape))
        scaled: Array = slope * (self.grad_scale / math.prod(out.shape[1:]))
        return scaled

    def implied_loss(self, xp: ArrayModule, out: Array, label: Array) -> Array:
        loss: Array = xp.square(out - label.reshape(out.shape)).mean() / 2
        return loss


@op("MAERegressionOutput")
class MAERegressionOutput(LinearRegressionOutput):
    """The data as it is, with the gradient of its absolute distance from `label`."""

    def _slope(self, xp: ArrayModule, error: Array) -> Array:
        return xp.where(error > 0, 1, -1)

    def implied_loss(self, xp: ArrayModule, out: Array, label: Array) -> Array:
        loss: Array = abs(out - label.reshape(out.shape)).mean()
        return loss


@op("LogisticRegressionOutput")
class LogisticRegressionOutput(LinearRegressionOutput):
    """The sigmoid, with the gradient of its cross-entropy with `label`."""

    def compute(self, env: Env, data: Array, *label: Array) -> Array:
        return sigmoid(env.xp, data)

    def implied_loss(self, xp: ArrayModule, out: Array, label: Array) -> Array:
        label, (yes, no) = label.reshape(out.shape), (xp.log(xp.maximum(p, _TINY)) for p in (out, 1 - out))
        loss: Array = -(label * yes + (1 - label) * no).mean()
        return loss


@op("SVMOutput")
class SVMOutput(KeepsData):
    """The data as it is, with the gradient of a one-against-all hinge loss, squared unless `use_linear`."""

    inputs = ("data", "label")
    margin: float = 1.0
    regularization_coefficient: float = 1.0
    use_linear: bool = False

    def relate(self, s: Relations, data: Type, label: Type) -> Type:
        like_output(s, data)
        s.same_dtype(data, label)
        s.expect(label, s.min_rank(data, 2)[:-1])
        return data

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        side, shortfall = self._shortfall(env.xp, out, inputs[1])
        slope: Array = (
            -side * self.regularization_coefficient * (shortfall > 0 if self.use_linear else 2 * shortfall)
        )
        return slope

    def implied_loss(self, xp: ArrayModule, out: Array, label: Array) -> Array:
        loss: Array = (
            (self._shortfall(xp, out, label)[1] ** (1 if self.use_linear else 2)).sum(axis=-1).mean()
        )
        return loss

    def _shortfall(self, xp: ArrayModule, out: Array, label: Array) -> tuple[Array, Array]:
        side = xp.where(xp.arange(out.shape[-1]) == label.astype("int64").reshape(*out.shape[:-1], 1), 1, -1)
        return side, xp.maximum(self.margin - side * out, 0)


@op("MakeLoss")
class MakeLoss(KeepsType, KeepsData):
    """Declare the data a loss: its gradient is `grad_scale`, over the batch size or the valid count."""

    grad_scale: float = 1.0
    valid_thresh: float = 0.0
    normalization: Literal["null", "batch", "valid"] = "null"

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        divisor = 1
        if self.normalization != "null":
            divisor = len(out) if self.normalization == "batch" else int((out > self.valid_thresh).sum())
        return env.xp.full(out.shape, self.grad_scale / max(divisor, 1))


@op("make_loss")
class PlainLoss(KeepsType, KeepsData):
    """Declare the data a loss: its gradient is 1."""

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F.ones_like(out)


@op("softmax_cross_entropy")
class SoftmaxCrossEntropy(Op):
    """The cross-entropy of the softmax of each row with its label, summed over the batch."""

    inputs = ("data", "label")

    def relate(self, s: Relations, data: Type, label: Type) -> Type:
        s.expect(label, s.rank(data, 2)[:1])
        return s.tensor([1], s.same_dtype(data, label))

    def _targets(self, xp: ArrayModule, data: Array, label: Array) -> Array:
        is_target: Array = xp.arange(data.shape[1]) == label.astype("int64")[:, None]
        return is_target

    def compute(self, env: Env, data: Array, label: Array) -> Array:
        xp = env.xp
        chances = (softmax(xp, data, 1) * self._targets(xp, data, label)).sum(axis=1)
        loss: Array = -xp.log(xp.maximum(chances, 1e-8)).sum()  # MXNet's floor
        return loss

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        slope: Array = grad * (softmax(env.xp, inputs[0], 1) - self._targets(env.xp, *inputs))
        return slope


@op("IdentityAttachKLSparseReg")
class SparsityPenalty(Averaging, KeepsData):
    """The data as it is, with a gradient that also draws each unit's moving average to a target."""

    inputs = ("data", "moving_avg")
    auxiliary = ("moving_avg",)
    sparseness_target: float = 0.1
    penalty: float = 0.001
    momentum: float = 0.9

    def relate(self, s: Relations, data: Type, moving_avg: Type) -> Type:
        s.same_dtype(data, moving_avg)
        s.expect(moving_avg, s.rank(data, 2)[1:])
        return data

    def shares(
        self, inputs: Sequence[ArrayOrOperand], outputs: Sequence[ArrayOrOperand]
    ) -> Sequence[ArrayOrOperand]:
        return [(1 - self.momentum) * inputs[0].mean(axis=0)]

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        is_pending = env.training and not moves_forward(env.device)  # It moves when the pass ends.
        target, average = self.sparseness_target, inputs[1]
        average = self.momentum * average + self.shares(inputs, ())[0] if is_pending else average
        slope: Array = grad + self.penalty * ((1 - target) / (1 - average) - target / average)
        return slope
