"""`gluon.metric`: MXNet 2.0's metrics. Unlike those of `mx.metric`, they weigh every sample alike."""

from __future__ import annotations

import math

import numpy
from numpy.typing import ArrayLike

from .. import metric as _classic
from .. import registry
from ..core.errors import BadArgument
from ..metric import (
    PCC,
    Accuracy,
    CustomMetric,
    EvalMetric,
    Loss,
    TopKAccuracy,
    Torch,
    alias,
    check_label_shapes,
    np,
    register,
)
from ..metric.base import MetricLike, Names
from ..metric.classification import binary_confusion, confusion, f_score, flat_classes, likelihoods
from ..metric.pooled import Pooled
from ..metric.regression import errors

__all__ = [
    "F1",
    "MAE",
    "MCC",
    "MSE",
    "PCC",
    "RMSE",
    "Accuracy",
    "BinaryAccuracy",
    "CompositeEvalMetric",
    "CrossEntropy",
    "CustomMetric",
    "EvalMetric",
    "Fbeta",
    "Loss",
    "MeanCosineSimilarity",
    "MeanPairwiseDistance",
    "PearsonCorrelation",
    "Perplexity",
    "TopKAccuracy",
    "Torch",
    "alias",
    "check_label_shapes",
    "create",
    "np",
    "register",
]


def create(metric: MetricLike, *args: object, **kwargs: object) -> EvalMetric:
    """A metric from a name, an instance, a function of (label, pred), or a list of those."""
    if isinstance(metric, list):
        return CompositeEvalMetric([create(each, *args, **kwargs) for each in metric])
    if isinstance(metric, dict):
        return create(**metric)
    found = registry.get_registry(EvalMetric).get(metric.lower()) if isinstance(metric, str) else None
    if found and found.__name__ in __all__ and found in vars(_classic).values():
        return globals()[found.__name__](*args, **kwargs)
    return _classic.create(metric, *args, **kwargs)


class CompositeEvalMetric(_classic.CompositeEvalMetric):
    """Several metrics that are updated together. Names in `metrics` mean this module's classes."""

    _create = staticmethod(create)


def _is_positive(pred: numpy.ndarray, threshold: float | numpy.ndarray) -> numpy.ndarray:
    """Predictions are one score for each sample, or the scores of both classes."""
    if pred.ndim > 1 and pred.shape[-1] > 2:
        raise BadArgument(
            f"the predictions have {pred.shape[-1]} classes; pass class_type='multiclass' to F1"
        )
    return (pred[..., 1] if pred.ndim > 1 and pred.shape[-1] == 2 else pred) > threshold


@register
class Fbeta(Pooled[numpy.ndarray]):
    """The F score: the weighted harmonic mean of precision and recall.

    Args:
        name, output_names, label_names: As for `EvalMetric`.
        class_type: "binary", "multiclass" or "multilabel".
        beta: How many times as much recall counts as precision.
        threshold: The score above which a binary or multilabel prediction is positive; may be one by class.
        average: Classes are pooled ("micro"), averaged ("macro"), or reported one by one (None).
    """

    def __init__(
        self,
        name: str = "fbeta",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        beta: float = 1,
        threshold: ArrayLike = 0.5,
        average: str | None = "micro",
    ) -> None:
        if class_type not in ("binary", "multiclass", "multilabel"):
            raise BadArgument(
                f"class_type must be 'binary', 'multiclass' or 'multilabel', not {class_type!r}"
            )
        super().__init__(name, output_names, label_names, average or "micro")
        self.class_type, self.beta, self.threshold = class_type, beta, numpy.asarray(threshold)
        self._across_classes, self._by_batch = average, False

    def _summarize(self, label: numpy.ndarray, pred: numpy.ndarray) -> numpy.ndarray:
        """The hits, false alarms and misses of each class."""
        if self.class_type == "multilabel":
            check_label_shapes(label, pred, shape=True)
            true, said = label == 1, pred > self.threshold
            return numpy.array([true & said, ~true & said, true & ~said]).sum(axis=1)
        if self.class_type == "binary":
            counts, first = binary_confusion(label, _is_positive(pred, self.threshold)), 1
        else:
            counts, first = confusion(label, pred.argmax(-1), pred.shape[-1]), 0
        hits = counts.diagonal()
        return numpy.array([hits, counts.sum(0) - hits, counts.sum(1) - hits])[:, first:]

    def _score(self, summary: numpy.ndarray) -> float | numpy.ndarray:
        hits, false_alarms, misses = summary.sum(axis=1) if self._across_classes == "micro" else summary
        scores = f_score(hits, false_alarms, misses, self.beta)
        return scores if self._across_classes is None else float(scores.mean())


class F1(Fbeta):
    """`Fbeta` with precision and recall counting alike."""

    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        threshold: ArrayLike = 0.5,
        average: str | None = "micro",
    ) -> None:
        super().__init__(name, output_names, label_names, class_type, 1, threshold, average)


class MCC(_classic.MCC):
    """The Matthews correlation coefficient of two classes."""

    def __init__(self, name: str = "mcc", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, "micro")

    def _summarize(self, label: numpy.ndarray, pred: numpy.ndarray) -> numpy.ndarray:
        return binary_confusion(label, _is_positive(pred, 0.5))


@register
class BinaryAccuracy(EvalMetric):
    """The share of scores that are on their label's side of a threshold.

    Args:
        name, output_names, label_names: As for `EvalMetric`.
        threshold: The score above which a prediction means 1.
    """

    def __init__(
        self,
        name: str = "binary_accuracy",
        output_names: Names = None,
        label_names: Names = None,
        threshold: ArrayLike = 0.5,
    ) -> None:
        super().__init__(name, output_names, label_names)
        self.threshold = threshold

    def _measure(self, label: numpy.ndarray, pred: numpy.ndarray) -> tuple[float, int]:
        label, said = flat_classes(label, pred > numpy.asarray(self.threshold))
        return (label == said).sum(), label.size


class MAE(_classic.MAE):
    """The mean absolute error."""

    def _measure(self, label: numpy.ndarray, pred: numpy.ndarray) -> tuple[float, int]:
        return super()._measure(label, pred)[0] * len(pred), len(pred)


class MSE(_classic.MSE):
    """The mean squared error."""

    def _measure(self, label: numpy.ndarray, pred: numpy.ndarray) -> tuple[float, int]:
        return super()._measure(label, pred)[0] * len(pred), len(pred)


class RMSE(MSE):
    """The root of the mean squared error."""

    def __init__(self, name: str = "rmse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _value(self, total: float, count: int) -> float:
        return math.sqrt(total / count)


@register
class MeanPairwiseDistance(EvalMetric):
    """The mean distance between a sample's label and its prediction.

    Args:
        name, output_names, label_names: As for `EvalMetric`.
        p: The order of the norm.
    """

    def __init__(
        self, name: str = "mpd", output_names: Names = None, label_names: Names = None, p: float = 2
    ) -> None:
        super().__init__(name, output_names, label_names)
        self.p = p

    def _measure(self, label: numpy.ndarray, pred: numpy.ndarray) -> tuple[float, int]:
        return numpy.linalg.norm(errors(label, pred).reshape(len(pred), -1), self.p, axis=1).sum(), len(pred)


@register
class MeanCosineSimilarity(EvalMetric):
    """The mean cosine between labels and predictions, along their last axis.

    Args:
        name, output_names, label_names: As for `EvalMetric`.
        eps: The least that the product of the two lengths is taken to be.
    """

    def __init__(
        self, name: str = "cos_sim", output_names: Names = None, label_names: Names = None, eps: float = 1e-8
    ) -> None:
        super().__init__(name, output_names, label_names)
        self.eps = eps

    def _measure(self, label: numpy.ndarray, pred: numpy.ndarray) -> tuple[float, int]:
        lengths = numpy.linalg.norm(label, axis=-1) * numpy.linalg.norm(pred, axis=-1)
        cosines = (label * pred).sum(axis=-1) / numpy.maximum(lengths, self.eps)
        return cosines.sum(), cosines.size


class PearsonCorrelation(_classic.PearsonCorrelation):
    """Pearson's r between labels and predictions, over all samples at once."""

    def __init__(self, name: str = "pearsonr", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, "micro")


class CrossEntropy(EvalMetric):
    """The mean of -log(the probability given to the label).

    Args:
        eps: The least that a probability is taken to be.
        ignore_label: A label that does not count, such as padding.
        axis: The axis of the classes.
        from_logits: Whether predictions are scores that still need a softmax.
        name, output_names, label_names: As for `EvalMetric`.
    """

    def __init__(
        self,
        eps: float = 1e-12,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        settings = {"eps": eps, "ignore_label": ignore_label, "axis": axis, "from_logits": from_logits}
        super().__init__(name, output_names, label_names, **settings)
        self.eps, self.ignore_label, self.axis, self.from_logits = eps, ignore_label, axis, from_logits

    def _measure(self, label: numpy.ndarray, pred: numpy.ndarray) -> tuple[float, int]:
        if self.from_logits:
            pred = numpy.exp(pred - pred.max(self.axis, keepdims=True), dtype="float64")
            pred /= pred.sum(self.axis, keepdims=True)
        given = likelihoods(label, pred, self.axis, self.ignore_label)
        return -numpy.log(numpy.maximum(given, self.eps)).sum(), given.size


class Perplexity(CrossEntropy):
    """The exponential of `CrossEntropy`, whose arguments it takes."""

    def __init__(
        self,
        eps: float = 1e-12,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, ignore_label, axis, from_logits, name, output_names, label_names)

    def _value(self, total: float, count: int) -> float:
        return math.exp(total / count)
