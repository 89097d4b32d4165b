"""Regression metrics. As in MXNet 1.x, each batch counts once, whatever its size."""

from __future__ import annotations

import math

import numpy as np

from .base import EvalMetric, Names, alias, check_label_shapes, register
from .pooled import Pooled

# The count, both means, and the products of the deviations from them.
Moments = tuple[int, np.ndarray, np.ndarray]


def errors(label: np.ndarray, pred: np.ndarray) -> np.ndarray:
    """The differences, with a vector taken as a column."""
    label, pred = (each.reshape(-1, 1) if each.ndim < 2 else each for each in (label, pred))
    check_label_shapes(label, pred)
    return label.astype("float64") - pred


@register
class MAE(EvalMetric):
    """The mean absolute error."""

    def __init__(self, name: str = "mae", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        return abs(errors(label, pred)).mean(), 1


@register
class MSE(EvalMetric):
    """The mean squared error."""

    def __init__(self, name: str = "mse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        return np.square(errors(label, pred)).mean(), 1


@register
class RMSE(MSE):
    """The root of the mean squared error."""

    def __init__(self, name: str = "rmse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        return math.sqrt(super()._measure(label, pred)[0]), 1


@register
@alias("pearsonr")
class PearsonCorrelation(Pooled[Moments]):
    """Pearson's r between labels and predictions of one shape.

    Args:
        name, output_names, label_names: As for `EvalMetric`.
        average: "macro" for the mean of the batches' scores, or "micro" for the score of all samples at once.
    """

    def __init__(
        self,
        name: str = "pearsonr",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _summarize(self, label: np.ndarray, pred: np.ndarray) -> Moments:
        both = np.stack(check_label_shapes(label, pred, shape=True)).reshape(2, -1).astype("float64")
        deviations = both - both.mean(axis=1, keepdims=True)
        return label.size, both.mean(axis=1), deviations @ deviations.T

    def _merge(self, first: Moments, second: Moments) -> Moments:
        count, shift = first[0] + second[0], second[1] - first[1]
        between = np.outer(shift, shift) * first[0] * second[0] / count
        return count, first[1] + shift * second[0] / count, first[2] + second[2] + between

    def _score(self, summary: Moments) -> float:
        products = summary[2]
        spread = math.sqrt(products[0, 0] * products[1, 1])
        return float(products[0, 1] / spread) if spread else math.nan
