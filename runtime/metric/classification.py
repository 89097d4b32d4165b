"""Metrics of predicted classes and of predicted probabilities."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..core.errors import BadArgument
from .base import EvalMetric, Names, alias, check_label_shapes, register
from .pooled import Pooled


def flat_classes(label: Any, pred: Any) -> tuple[Any, Any]:
    return check_label_shapes(label.astype("int64").ravel(), pred.astype("int64").ravel())


@register
@alias("acc")
class Accuracy(EvalMetric):
    """The share of right answers. Predictions are classes, or scores along `axis`."""

    def __init__(
        self, axis: int = 1, name: str = "accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis, has_global_stats=True)
        self.axis = axis

    def _measure(self, label: Any, pred: Any) -> tuple[float, int]:
        label, pred = flat_classes(label, pred if pred.shape == label.shape else pred.argmax(self.axis))
        return (label == pred).sum(), label.size


@register
@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(EvalMetric):
    """The share of samples whose class is among the `top_k` highest scores."""

    def __init__(
        self,
        top_k: int = 1,
        name: str = "top_k_accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if top_k < 1:
            raise BadArgument(f"top_k must be at least 1, not {top_k}")
        super().__init__(f"{name}_{top_k}", output_names, label_names, top_k=top_k, has_global_stats=True)
        self.top_k = top_k

    def _measure(self, label: Any, pred: Any) -> tuple[float, int]:
        if pred.ndim > 2:
            raise BadArgument(
                f"TopKAccuracy takes one row of scores for each sample, not the shape {pred.shape}"
            )
        check_label_shapes(label.ravel(), pred)
        best = pred[:, None] if pred.ndim == 1 else pred.argsort(axis=1, kind="stable")[:, -self.top_k :]
        return (best == label.astype("int64").reshape(-1, 1)).sum(), label.size


def confusion(label: Any, pred: Any, size: int = 2) -> Any:
    """Counts by (true class, predicted class), for at least `size` classes."""
    label, pred = flat_classes(label, pred)
    if min(label.min(initial=0), pred.min(initial=0)) < 0:
        raise BadArgument("classes must not be negative")
    size = max(size, label.max(initial=0) + 1, pred.max(initial=0) + 1)
    return np.bincount(label * size + pred, minlength=size * size).reshape(size, size).astype("float64")


def binary_confusion(label: Any, is_positive: Any) -> Any:
    if len(np.unique(label)) > 2:
        raise BadArgument("this metric takes two classes, but the labels have more")
    return confusion(label == 1, is_positive)


def f_score(hits: Any, false_alarms: Any, misses: Any, beta: float = 1) -> Any:
    weighted = (1 + beta**2) * hits
    return weighted / np.maximum(weighted + beta**2 * misses + false_alarms, 1e-12)


def matthews(counts: Any, undefined: float) -> float:
    total, true, predicted = counts.sum(), counts.sum(1), counts.sum(0)
    spread = (total**2 - true @ true) * (total**2 - predicted @ predicted)
    return float((counts.trace() * total - true @ predicted) / spread**0.5) if spread else undefined


class _Binary(Pooled):
    def _summarize(self, label: Any, pred: Any) -> Any:
        return binary_confusion(label, pred.argmax(1) == 1)


@register
class F1(_Binary):
    """The F1 score of two classes: the mean over batches ("macro"), or of all samples at once ("micro")."""

    def __init__(
        self, name: str = "f1", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, counts: Any) -> float:
        return float(f_score(counts[1, 1], counts[0, 1], counts[1, 0]))


@register
class MCC(_Binary):
    """The Matthews correlation coefficient of two classes. `average` is as for F1."""

    def __init__(
        self, name: str = "mcc", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, counts: Any) -> float:
        return matthews(counts, 0.0)


@register
class PCC(Pooled):
    """The Matthews correlation coefficient of any number of classes."""

    def __init__(
        self,
        name: str = "pcc",
        output_names: Names = None,
        label_names: Names = None,
        has_global_stats: bool = True,
    ) -> None:
        super().__init__(name, output_names, label_names, "micro")
        self._has_global_stats = has_global_stats

    def _summarize(self, label: Any, pred: Any) -> Any:
        return confusion(label, pred if pred.shape == label.shape else pred.argmax(1))

    def _merge(self, first: Any, second: Any) -> Any:
        size = max(len(first), len(second))
        return sum(np.pad(counts, (0, size - len(counts))) for counts in (first, second))

    def _score(self, counts: Any) -> float:
        return matthews(counts, math.nan)


def likelihoods(label: Any, pred: Any, axis: int, ignore_label: int | None = None) -> Any:
    """The probability given to each label, but for those that are ignored."""
    rows = np.moveaxis(pred, axis, -1).reshape(-1, pred.shape[axis])
    label, rows = check_label_shapes(label.astype("int64").ravel(), rows)
    (kept,) = np.nonzero(label != ignore_label)
    if (highest := label[kept].max(initial=0)) >= rows.shape[1]:
        raise BadArgument(f"there is a label {highest}, but the predictions have {rows.shape[1]} classes")
    return rows[kept, label[kept]].astype("float64")


@register
@alias("ce")
class CrossEntropy(EvalMetric):
    """The mean of -log(the probability given to the label + eps)."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps, has_global_stats=True)
        self.eps = eps

    def _measure(self, label: Any, pred: Any) -> tuple[float, int]:
        return -np.log(likelihoods(label, pred, 1) + self.eps).sum(), label.size


@register
@alias("nll_loss")
class NegativeLogLikelihood(CrossEntropy):
    """Cross-entropy by another name."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "nll-loss",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@register
class Perplexity(EvalMetric):
    """The exponential of the cross-entropy, over the labels other than `ignore_label`."""

    def __init__(
        self,
        ignore_label: int | None = None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, ignore_label=ignore_label, has_global_stats=True)
        self.ignore_label, self.axis = ignore_label, axis

    def _measure(self, label: Any, pred: Any) -> tuple[float, int]:
        given = likelihoods(label, pred, self.axis, self.ignore_label)
        return -np.log(np.maximum(given, 1e-10)).sum(), given.size

    def _value(self, total: Any, count: Any) -> Any:
        return math.exp(total / count)
