"""Loss functions, as blocks. `Loss` explains what they share."""

from __future__ import annotations

import math
import numbers
from types import ModuleType
from typing import Any, Unpack

from .. import ndarray
from ..core.compat.dialect import dialect
from ..core.errors import BadArgument
from ..frontend.facade import Facade
from ..frontend.type_aliases import OpModule
from .hybrid_block import HybridBlock
from .nn.block_options import BlockOptions

__all__ = [
    "CTCLoss",
    "CosineEmbeddingLoss",
    "HingeLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "L2Loss",
    "LogisticLoss",
    "Loss",
    "PoissonNLLLoss",
    "SDMLLoss",
    "SigmoidBCELoss",
    "SigmoidBinaryCrossEntropyLoss",
    "SoftmaxCELoss",
    "SoftmaxCrossEntropyLoss",
    "SquaredHingeLoss",
    "TripletLoss",
]

_TINY = 1e-12


def _weighted(
    F: OpModule, loss: Facade, weight: float | None = None, sample_weight: Facade | None = None
) -> Facade:
    if sample_weight is not None:
        loss = loss * sample_weight if loss._namespace.numpy else F.broadcast_mul(loss, sample_weight)
    if weight is None:
        return loss
    if not isinstance(weight, numbers.Real):
        raise BadArgument(
            f"weight must be a number, not a {type(weight).__name__}; pass sample_weight instead"
        )
    return loss * weight


def _apply_weighting(*arguments: Any, **keywords: Any) -> Facade:
    """For users' losses: `([F,] loss, weight, sample_weight)`. MXNet 2.0 dropped the `F`."""
    leading = () if isinstance(arguments[0], ModuleType) else (ndarray,)
    return _weighted(*leading, *arguments, **keywords)


def _reshape_like(F: OpModule, x: Facade, y: Facade) -> Facade:
    return (F.npx if x._namespace.numpy else F).reshape_like(x, y)


def _other_axes(loss: Facade, batch_axis: int) -> tuple[int, ...]:
    return tuple(axis for axis in range(loss.ndim) if axis != batch_axis % loss.ndim)


def _batch_mean(loss: Facade, batch_axis: int) -> Facade:
    return loss.mean(axis=_other_axes(loss, batch_axis))


def _batch_sum(loss: Facade, batch_axis: int) -> Facade:
    return loss.sum(axis=_other_axes(loss, batch_axis))


def _softplus(F: OpModule, x: Facade) -> Facade:
    return F.Activation(x, act_type="softrelu")


def _logit_cross_entropy(F: OpModule, logit: Facade, label: Facade) -> Facade:
    # At a logit of exactly 0 this form has the slope -label, as in MXNet.
    return F.relu(logit) - logit * label + _softplus(F, -F.abs(logit))


def _choice(name: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise BadArgument(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}", argument=name)
    return value


class Loss(HybridBlock):
    """The base of losses. `loss(pred, label, sample_weight=None)` gives one value for each sample.

    Unless a loss says otherwise, its formula is applied to each element and then averaged over every axis but
    the batch's. `sample_weight` is an array that multiplies the elements first, with broadcasting: (batch, 1)
    weights whole samples of a matrix.

    Args:
        weight: A number that scales the loss, or None.
        batch_axis: The axis that holds the samples.
        prefix, params: See `Block`.
    """

    def __init__(self, weight: float | None, batch_axis: int, **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _per_sample(self, F: OpModule, loss: Facade, sample_weight: Facade | None) -> Facade:
        return F.mean(_weighted(F, loss, self._weight, sample_weight), axis=self._batch_axis, exclude=True)


class L2Loss(Loss):
    """Half the squared error: `(label - pred)**2 / 2`.

    Args:
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def __init__(
        self, weight: float | None = 1.0, batch_axis: int = 0, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(
        self, F: OpModule, pred: Facade, label: Facade, sample_weight: Facade | None = None
    ) -> Facade:
        return self._per_sample(F, F.square(F.reshape_like(label, pred) - pred) * 0.5, sample_weight)


class L1Loss(Loss):
    """The absolute error: `abs(label - pred)`.

    Args:
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(
        self, F: OpModule, pred: Facade, label: Facade, sample_weight: Facade | None = None
    ) -> Facade:
        return self._per_sample(F, F.abs(F.reshape_like(label, pred) - pred), sample_weight)


class HuberLoss(Loss):
    """The Huber or smooth L1 loss: quadratic for small errors, and linear for large ones.

    With `error = abs(label - pred)`, it is `error**2 / (2 * rho)` up to `rho`, and `error - rho / 2` beyond.

    Args:
        rho: The error at which the loss turns linear.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def __init__(
        self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Unpack[BlockOptions]
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = rho

    def hybrid_forward(
        self, F: OpModule, pred: Facade, label: Facade, sample_weight: Facade | None = None
    ) -> Facade:
        error = F.abs(F.reshape_like(label, pred) - pred)
        within = F.clip(error, 0, self._rho)
        return self._per_sample(F, F.square(within) * (0.5 / self._rho) + (error - within), sample_weight)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """Binary cross-entropy, for labels from 0 to 1. With `p = sigmoid(pred)`:

        -(pos_weight * label * log(p) + (1 - label) * log(1 - p))

    Call it as `loss(pred, label, sample_weight=None, pos_weight=None)`. `pos_weight` is an array that
    broadcasts against `label`.

    Args:
        from_sigmoid: Whether `pred` is already the probability `p`. Logits are numerically more stable.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def __init__(
        self,
        from_sigmoid: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def hybrid_forward(
        self,
        F: OpModule,
        pred: Facade,
        label: Facade,
        sample_weight: Facade | None = None,
        pos_weight: Facade | None = None,
    ) -> Facade:
        label = F.reshape_like(label, pred)
        if self._from_sigmoid:
            yes = _weighted(F, label * F.log(pred + _TINY), None, pos_weight)
            loss = -(yes + (1 - label) * F.log(1 - pred + _TINY))
        elif pos_weight is None:
            loss = _logit_cross_entropy(F, pred, label)
        else:
            surprise = F.relu(-pred) + _softplus(F, -F.abs(pred))
            loss = (1 - label) * pred + surprise * (_weighted(F, label, None, pos_weight - 1) + 1)
        return self._per_sample(F, loss, sample_weight)


class LogisticLoss(Loss):
    """The loss of logistic regression: `log(1 + exp(-pred * label))`, for labels of -1 and 1.

    Args:
        label_format: "signed" for labels of -1 and 1, or "binary" for 0 and 1.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def __init__(
        self,
        weight: float | None = None,
        batch_axis: int = 0,
        label_format: str = "signed",
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = _choice("label_format", label_format, "signed", "binary")

    def hybrid_forward(
        self, F: OpModule, pred: Facade, label: Facade, sample_weight: Facade | None = None
    ) -> Facade:
        label = F.reshape_like(label, pred)
        binary = label if self._label_format == "binary" else label * 0.5 + 0.5
        return self._per_sample(F, _logit_cross_entropy(F, pred, binary), sample_weight)


class SoftmaxCrossEntropyLoss(Loss):
    """Cross-entropy for classification: `-log_softmax(pred)[label]`.

    Args:
        axis: The axis of `pred` that holds the classes.
        sparse_label: If true, `label` holds class indices, and lacks that axis. If false, it holds
            distributions shaped like `pred`, and the loss is `-sum(label * log_softmax(pred))`.
        from_logits: Whether `pred` already holds log-probabilities, so that no softmax is applied.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits

    def hybrid_forward(
        self, F: OpModule, pred: Facade, label: Facade, sample_weight: Facade | None = None
    ) -> Facade:
        log_p = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            likelihood = F.pick(log_p, label, axis=self._axis, keepdims=True)
        else:
            likelihood = F.sum(log_p * F.reshape_like(label, log_p), axis=self._axis, keepdims=True)
        return self._per_sample(F, -likelihood, sample_weight)


class KLDivLoss(Loss):
    """The Kullback-Leibler divergence: `label * (log(label) - pred)`, where `label` holds probabilities.

    A sample's terms are summed under 1.x rules, and averaged under 2.0's.

    Args:
        from_logits: Whether `pred` already holds log-probabilities. If not, `log_softmax` is applied to it.
        axis: The axis of that softmax.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def _total(self, F: OpModule, terms: Facade, sample_weight: Facade | None) -> Facade:
        """MXNet 1.9 sums a sample's terms, and 2.0 averages them."""
        reduce = F.mean if dialect.gluon2 else F.sum
        return reduce(_weighted(F, terms, self._weight, sample_weight), axis=self._batch_axis, exclude=True)

    def hybrid_forward(
        self, F: OpModule, pred: Facade, label: Facade, sample_weight: Facade | None = None
    ) -> Facade:
        log_p = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        return self._total(F, (F.log(label + _TINY) - log_p) * label, sample_weight)


class CTCLoss(Loss):
    """Connectionist temporal classification: `-log` of the total probability of a label's alignments.

    Call it as `loss(pred, label, pred_lengths=None, label_lengths=None, sample_weight=None)`. `pred` holds
    scores before softmax, and its last class is the blank. Without `label_lengths`, pad labels with -1.

    Args:
        layout: The axes of `pred`: "NTC" or "TNC", for batch (N), time (T) and classes (C).
        label_layout: The axes of `label`: "NT" or "TN".
        weight, prefix, params: See `Loss`.
    """

    def __init__(
        self,
        layout: str = "NTC",
        label_layout: str = "NT",
        weight: float | None = None,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        self._layout = _choice("layout", layout, "NTC", "TNC")
        self._label_layout = _choice("label_layout", label_layout, "NT", "TN")
        super().__init__(weight, label_layout.index("N"), **kwargs)

    def hybrid_forward(
        self,
        F: OpModule,
        pred: Facade,
        label: Facade,
        pred_lengths: Facade | None = None,
        label_lengths: Facade | None = None,
        sample_weight: Facade | None = None,
    ) -> Facade:
        loss = F.CTCLoss(
            pred if self._layout == "TNC" else F.swapaxes(pred, 0, 1),
            label if self._label_layout == "NT" else F.swapaxes(label, 0, 1),
            *[lengths for lengths in (pred_lengths, label_lengths) if lengths is not None],
            use_data_lengths=pred_lengths is not None,
            use_label_lengths=label_lengths is not None,
            blank_label="last",
        )
        return _weighted(F, loss, self._weight, sample_weight)


class _MarginLoss(Loss):
    def __init__(
        self,
        margin: float = 1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _shortfall(self, F: OpModule, pred: Facade, label: Facade) -> Facade:
        return F.relu(self._margin - F.reshape_like(label, pred) * pred)


class HingeLoss(_MarginLoss):
    """The hinge loss: `max(0, margin - pred * label)`, for labels of -1 and 1.

    Args:
        margin: The value of `pred * label` from which the loss is zero.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def hybrid_forward(
        self, F: OpModule, pred: Facade, label: Facade, sample_weight: Facade | None = None
    ) -> Facade:
        return self._per_sample(F, self._shortfall(F, pred, label), sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """The squared hinge loss: `max(0, margin - pred * label)**2`, for labels of -1 and 1.

    Args:
        margin: The value of `pred * label` from which the loss is zero.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def hybrid_forward(
        self, F: OpModule, pred: Facade, label: Facade, sample_weight: Facade | None = None
    ) -> Facade:
        return self._per_sample(F, F.square(self._shortfall(F, pred, label)), sample_weight)


class TripletLoss(_MarginLoss):
    """The triplet loss, called as `loss(pred, positive, negative, sample_weight=None)`. For each sample:

        max(0, sum((positive - pred)**2) - sum((negative - pred)**2) + margin)

    Args:
        margin: How much farther than `positive`, in squared distance, `negative` should be from `pred`.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def hybrid_forward(
        self,
        F: OpModule,
        pred: Facade,
        positive: Facade,
        negative: Facade,
        sample_weight: Facade | None = None,
    ) -> Facade:
        near, far = (F.square(F.reshape_like(other, pred) - pred) for other in (positive, negative))
        excess = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return _weighted(F, F.relu(excess + self._margin), self._weight, sample_weight)


class PoissonNLLLoss(Loss):
    """The Poisson negative log-likelihood of counts: `rate - target * log(rate)`.

    Call it as `loss(pred, target, sample_weight=None, epsilon=1e-8)`; `epsilon` keeps the logarithm finite.
    Under 1.x rules the result is one mean over the whole batch.

    Args:
        from_logits: Whether `pred` is the logarithm of the rate, rather than the rate.
        compute_full: Whether to add Stirling's approximation of `log(target!)`.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def hybrid_forward(
        self,
        F: OpModule,
        pred: Facade,
        target: Facade,
        sample_weight: Facade | None = None,
        epsilon: float = 1e-8,
    ) -> Facade:
        target = F.reshape_like(target, pred)
        rate, log_rate = (F.exp(pred), pred) if self._from_logits else (pred, F.log(pred + epsilon))
        loss = rate - target * log_rate
        if self._compute_full:
            above_one = F.relu(target - 1)
            count = above_one + 1  # Keeps the logarithm finite where the term is left out.
            stirling = (count + 0.5) * F.log(count) - count + 0.5 * math.log(2 * math.pi)
            loss = loss + stirling * F.sign(above_one)
        if dialect.gluon2:
            return self._per_sample(F, loss, sample_weight)
        return F.mean(_weighted(F, loss, self._weight, sample_weight))


class CosineEmbeddingLoss(Loss):
    """A loss on the cosine similarity of pairs, called as `loss(input1, input2, label, sample_weight=None)`.

    It is `1 - cosine` where the label is 1, and `max(0, cosine - margin)` where it is -1. Under 1.x rules the
    result has the shape (batch, 1).

    Args:
        margin: The similarity up to which a pair labelled -1 costs nothing.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def __init__(
        self,
        weight: float | None = None,
        batch_axis: int = 0,
        margin: float = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(
        self, F: OpModule, input1: Facade, input2: Facade, label: Facade, sample_weight: Facade | None = None
    ) -> Facade:
        input1 = F.reshape_like(input1, input2)
        lengths = F.norm(input1, axis=-1) * F.norm(input2, axis=-1)
        cosine = F.sum(input1 * input2, axis=-1) / F.clip(lengths, _TINY, math.inf)
        cosine, label = F.reshape(cosine, (-1, 1)), F.reshape(label, (-1, 1))
        one = F.ones_like(label)
        alike, unlike = F.broadcast_equal(label, one), F.broadcast_equal(label, -one)
        loss = alike * (1 - cosine) + unlike * F.relu(cosine - self._margin)
        if dialect.gluon2:
            return self._per_sample(F, loss, sample_weight)
        return _weighted(F, loss, self._weight, sample_weight)


class SDMLLoss(KLDivLoss):
    """Smoothed deep metric learning: in `loss(x1, x2)`, row i of `x1` should be nearest to row i of `x2`.

    It is the `KLDivLoss` between smoothed one-hot labels and the softmax of the negated squared distances
    from a row of `x1` to every row of `x2`.

    Args:
        smoothing_parameter: The probability that the labels spread evenly over the other rows.
        weight, batch_axis, prefix, params: See `Loss`.
    """

    def __init__(
        self,
        smoothing_parameter: float = 0.3,
        weight: float = 1.0,
        batch_axis: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(weight=weight, batch_axis=batch_axis, **kwargs)
        self.smoothing_parameter = smoothing_parameter

    def hybrid_forward(self, F: OpModule, x1: Facade, x2: Facade) -> Facade:  # type: ignore[override]
        distances = F.sum(F.square(F.broadcast_sub(F.expand_dims(x1, 1), F.expand_dims(x2, 0))), axis=2)
        ones = F.ones_like(distances)
        paired, rows = F.diag(F.diag(ones)), F.sum(ones, axis=1, keepdims=True)
        smoothing = self.smoothing_parameter
        target = paired * (1 - smoothing) + F.broadcast_div((ones - paired) * smoothing, rows - 1)
        return super().hybrid_forward(F, F.log_softmax(-distances, axis=1), target)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss
SoftmaxCELoss = SoftmaxCrossEntropyLoss
