"""Metrics of predicted classes and of predicted probabilities."""

from __future__ import annotations

import math

import numpy as np

from ..core.errors import BadArgument
from .base import EvalMetric, Names, alias, check_label_shapes, register
from .pooled import Pooled


def flat_classes(label: np.ndarray, pred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return check_label_shapes(label.astype("int64").ravel(), pred.astype("int64").ravel())


@register
@alias("acc")
class Accuracy(EvalMetric):
    """Classification accuracy: the share of right answers. Predictions are classes, or scores for each class.

    Args:
        axis: The axis of the classes, when predictions are scores.
        name, output_names, label_names: As for `EvalMetric`.
    """

    def __init__(
        self, axis: int = 1, name: str = "accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis, has_global_stats=True)
        self.axis = axis

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        label, pred = flat_classes(label, pred if pred.shape == label.shape else pred.argmax(self.axis))
        return (label == pred).sum(), label.size


@register
@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(EvalMetric):
    """The share of samples whose class is among the highest of their (samples, classes) scores.

    Args:
        top_k: How many of the highest scores count.
        name, output_names, label_names: As for `EvalMetric`.
    """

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

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        if pred.ndim > 2:
            raise BadArgument(
                f"TopKAccuracy takes one row of scores for each sample, not the shape {pred.shape}"
            )
        check_label_shapes(label.ravel(), pred)
        best = pred[:, None] if pred.ndim == 1 else pred.argsort(axis=1, kind="stable")[:, -self.top_k :]
        return (best == label.astype("int64").reshape(-1, 1)).sum(), label.size


def confusion(label: np.ndarray, pred: np.ndarray, size: int = 2) -> np.ndarray:
    """Counts by (true class, predicted class), for at least `size` classes."""
    label, pred = flat_classes(label, pred)
    if min(label.min(initial=0), pred.min(initial=0)) < 0:
        raise BadArgument("classes must not be negative")
    size = max(size, label.max(initial=0) + 1, pred.max(initial=0) + 1)
    return np.bincount(label * size + pred, minlength=size * size).reshape(size, size).astype("float64")


def binary_confusion(label: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    if len(np.unique(label)) > 2:
        raise BadArgument("this metric takes two classes, but the labels have more")
    return confusion(label == 1, is_positive)


def f_score(hits: np.ndarray, false_alarms: np.ndarray, misses: np.ndarray, beta: float = 1) -> np.ndarray:
    weighted = (1 + beta**2) * hits
    return weighted / np.maximum(weighted + beta**2 * misses + false_alarms, 1e-12)


def matthews(counts: np.ndarray, undefined: float) -> float:
    total, true, predicted = counts.sum(), counts.sum(1), counts.sum(0)
    spread = (total**2 - true @ true) * (total**2 - predicted @ predicted)
    return float((counts.trace() * total - true @ predicted) / spread**0.5) if spread else undefined


class _Binary(Pooled[np.ndarray]):
    def _summarize(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        return binary_confusion(label, pred.argmax(1) == 1)


@register
class F1(_Binary):
    """The F1 score of two classes, from scores of (samples, 2).

    Args:
        name, output_names, label_names: As for `EvalMetric`.
        average: "macro" for the mean of the batches' scores, or "micro" for the score of all samples at once.
    """

    def __init__(
        self, name: str = "f1", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, counts: np.ndarray) -> float:
        return float(f_score(counts[1, 1], counts[0, 1], counts[1, 0]))


@register
class MCC(_Binary):
    """The Matthews correlation coefficient of two classes. The arguments are those of `F1`."""

    def __init__(
        self, name: str = "mcc", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, counts: np.ndarray) -> float:
        return matthews(counts, 0.0)


@register
class PCC(Pooled[np.ndarray]):
    """The Matthews correlation coefficient of any number of classes, over all samples at once.

    Args:
        name, output_names, label_names: As for `EvalMetric`.
        has_global_stats: Whether the global figures outlast `reset_local`.
    """

    def __init__(
        self,
        name: str = "pcc",
        output_names: Names = None,
        label_names: Names = None,
        has_global_stats: bool = True,
    ) -> None:
        super().__init__(name, output_names, label_names, "micro")
        self._has_global_stats = has_global_stats

    def _summarize(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        return confusion(label, pred if pred.shape == label.shape else pred.argmax(1))

    def _merge(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        size = max(len(first), len(second))
        return np.pad(first, (0, size - len(first))) + np.pad(second, (0, size - len(second)))

    def _score(self, counts: np.ndarray) -> float:
        return matthews(counts, math.nan)


def likelihoods(
    label: np.ndarray, pred: np.ndarray, axis: int, ignore_label: int | None = None
) -> np.ndarray:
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
    """The mean of -log(the probability given to the label), from (samples, classes) probabilities.

    Args:
        eps: Is added to each probability.
        name, output_names, label_names: As for `EvalMetric`.
    """

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps, has_global_stats=True)
        self.eps = eps

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        return -np.log(likelihoods(label, pred, 1) + self.eps).sum(), label.size


@register
@alias("nll_loss")
class NegativeLogLikelihood(CrossEntropy):
    """`CrossEntropy` by another name."""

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
    """The exponential of the cross-entropy, from probabilities.

    Args:
        ignore_label: A label that does not count, such as padding.
        axis: The axis of the classes.
        name, output_names, label_names: As for `EvalMetric`.
    """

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

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        given = likelihoods(label, pred, self.axis, self.ignore_label)
        return -np.log(np.maximum(given, 1e-10)).sum(), given.size

    def _value(self, total: float, count: int) -> float:
        return math.exp(total / count)
