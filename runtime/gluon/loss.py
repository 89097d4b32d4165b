"""Losses. Each gives one value per sample, unless it says otherwise.

`weight` is a number that scales the loss. `sample_weight` is an array that is broadcast against the loss
before the axes other than `batch_axis` are reduced.
"""

from __future__ import annotations

import math
import numbers
from types import ModuleType
from typing import Any

from .. import ndarray
from ..core.compat.dialect import dialect
from ..core.errors import BadArgument
from .hybrid_block import HybridBlock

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


def _weighted(F: Any, loss: Any, weight: Any = None, sample_weight: Any = None) -> Any:
    if sample_weight is not None:
        loss = loss * sample_weight if loss._namespace.numpy else F.broadcast_mul(loss, sample_weight)
    if weight is None:
        return loss
    if not isinstance(weight, numbers.Real):
        raise BadArgument(
            f"weight must be a number, not a {type(weight).__name__}; pass sample_weight instead"
        )
    return loss * weight


def _apply_weighting(*arguments: Any, **keywords: Any) -> Any:
    """For users' losses: `([F,] loss, weight, sample_weight)`. MXNet 2.0 dropped the `F`."""
    leading = () if isinstance(arguments[0], ModuleType) else (ndarray,)
    return _weighted(*leading, *arguments, **keywords)


def _reshape_like(F: Any, x: Any, y: Any) -> Any:
    return (F.npx if x._namespace.numpy else F).reshape_like(x, y)


def _other_axes(loss: Any, batch_axis: int) -> tuple[int, ...]:
    return tuple(axis for axis in range(loss.ndim) if axis != batch_axis % loss.ndim)


def _batch_mean(loss: Any, batch_axis: int) -> Any:
    return loss.mean(axis=_other_axes(loss, batch_axis))


def _batch_sum(loss: Any, batch_axis: int) -> Any:
    return loss.sum(axis=_other_axes(loss, batch_axis))


def _softplus(F: Any, x: Any) -> Any:
    return F.Activation(x, act_type="softrelu")


def _logit_cross_entropy(F: Any, logit: Any, label: Any) -> Any:
    # At a logit of exactly 0 this form has the slope -label, as in MXNet.
    return F.relu(logit) - logit * label + _softplus(F, -F.abs(logit))


def _choice(name: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise BadArgument(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}", argument=name)
    return value


class Loss(HybridBlock):
    """The base of losses."""

    def __init__(self, weight: float | None, batch_axis: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _per_sample(self, F: Any, loss: Any, sample_weight: Any) -> Any:
        return F.mean(_weighted(F, loss, self._weight, sample_weight), axis=self._batch_axis, exclude=True)


class L2Loss(Loss):
    """Half the squared error."""

    def __init__(self, weight: float | None = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_sample(F, F.square(F.reshape_like(label, pred) - pred) * 0.5, sample_weight)


class L1Loss(Loss):
    """The absolute error."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_sample(F, F.abs(F.reshape_like(label, pred) - pred), sample_weight)


class HuberLoss(Loss):
    """Quadratic for errors up to `rho`, and linear beyond."""

    def __init__(
        self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = rho

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        error = F.abs(F.reshape_like(label, pred) - pred)
        within = F.clip(error, 0, self._rho)
        return self._per_sample(F, F.square(within) * (0.5 / self._rho) + (error - within), sample_weight)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """Cross-entropy of yes-or-no labels, from logits or, with `from_sigmoid`, from probabilities."""

    def __init__(
        self, from_sigmoid: bool = False, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def hybrid_forward(
        self, F: Any, pred: Any, label: Any, sample_weight: Any = None, pos_weight: Any = None
    ) -> Any:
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
    """Logistic regression's loss. Labels are -1 and 1, or 0 and 1 if `label_format` is "binary"."""

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, label_format: str = "signed", **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = _choice("label_format", label_format, "signed", "binary")

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        label = F.reshape_like(label, pred)
        binary = label if self._label_format == "binary" else label * 0.5 + 0.5
        return self._per_sample(F, _logit_cross_entropy(F, pred, binary), sample_weight)


class SoftmaxCrossEntropyLoss(Loss):
    """Cross-entropy against class indices or, without `sparse_label`, against distributions.

    `from_logits` says that `pred` already holds log-probabilities.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        log_p = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            likelihood = F.pick(log_p, label, axis=self._axis, keepdims=True)
        else:
            likelihood = F.sum(log_p * F.reshape_like(label, log_p), axis=self._axis, keepdims=True)
        return self._per_sample(F, -likelihood, sample_weight)


class KLDivLoss(Loss):
    """The Kullback-Leibler divergence of `pred` from `label`."""

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def _total(self, F: Any, terms: Any, sample_weight: Any) -> Any:
        """MXNet 1.9 sums a sample's terms, and 2.0 averages them."""
        reduce = F.mean if dialect.gluon2 else F.sum
        return reduce(_weighted(F, terms, self._weight, sample_weight), axis=self._batch_axis, exclude=True)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        log_p = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        return self._total(F, (F.log(label + _TINY) - log_p) * label, sample_weight)


class CTCLoss(Loss):
    """Connectionist temporal classification. The last class is the blank, and labels are padded with -1."""

    def __init__(
        self, layout: str = "NTC", label_layout: str = "NT", weight: float | None = None, **kwargs: Any
    ) -> None:
        self._layout = _choice("layout", layout, "NTC", "TNC")
        self._label_layout = _choice("label_layout", label_layout, "NT", "TN")
        super().__init__(weight, label_layout.index("N"), **kwargs)

    def hybrid_forward(
        self,
        F: Any,
        pred: Any,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: Any = None,
    ) -> Any:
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
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _shortfall(self, F: Any, pred: Any, label: Any) -> Any:
        return F.relu(self._margin - F.reshape_like(label, pred) * pred)


class HingeLoss(_MarginLoss):
    """How far `pred * label` falls short of the margin, for labels of -1 and 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_sample(F, self._shortfall(F, pred, label), sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """The square of the hinge loss."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_sample(F, F.square(self._shortfall(F, pred, label)), sample_weight)


class TripletLoss(_MarginLoss):
    """Asks that `pred` be nearer to `positive` than to `negative`, by a margin in squared distance."""

    def hybrid_forward(
        self, F: Any, pred: Any, positive: Any, negative: Any, sample_weight: Any = None
    ) -> Any:
        near, far = (F.square(F.reshape_like(other, pred) - pred) for other in (positive, negative))
        excess = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return _weighted(F, F.relu(excess + self._margin), self._weight, sample_weight)


class PoissonNLLLoss(Loss):
    """The negative log-likelihood of counts. Under 1.x rules it is one mean over the whole batch.

    With `from_logits`, `pred` is the logarithm of the rate. `compute_full` adds Stirling's log(target!).
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def hybrid_forward(
        self, F: Any, pred: Any, target: Any, sample_weight: Any = None, epsilon: float = 1e-8
    ) -> Any:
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
    """1 - cosine for pairs labelled 1, and the cosine's excess over `margin` for pairs labelled -1."""

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(self, F: Any, input1: Any, input2: Any, label: Any, sample_weight: Any = None) -> Any:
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
    """Smoothed deep metric learning: row i of `x1` should be nearest to row i of `x2`."""

    def __init__(
        self, smoothing_parameter: float = 0.3, weight: float = 1.0, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight=weight, batch_axis=batch_axis, **kwargs)
        self.smoothing_parameter = smoothing_parameter

    def hybrid_forward(self, F: Any, x1: Any, x2: Any) -> Any:  # type: ignore[override]
        distances = F.sum(F.square(F.broadcast_sub(F.expand_dims(x1, 1), F.expand_dims(x2, 0))), axis=2)
        ones = F.ones_like(distances)
        paired, rows = F.diag(F.diag(ones)), F.sum(ones, axis=1, keepdims=True)
        smoothing = self.smoothing_parameter
        target = paired * (1 - smoothing) + F.broadcast_div((ones - paired) * smoothing, rows - 1)
        return super().hybrid_forward(F, F.log_softmax(-distances, axis=1), target)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss
SoftmaxCELoss = SoftmaxCrossEntropyLoss
