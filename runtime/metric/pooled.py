"""`Pooled`: the base of metrics that are computed from running totals, such as a confusion matrix."""

from __future__ import annotations

from typing import Generic, TypeVar

import numpy as np

from ..core.errors import BadArgument
from .base import Arrays, EvalMetric, Names, pairs

Summary = TypeVar("Summary")


class Pooled(EvalMetric, Generic[Summary]):
    """A metric that summarizes each batch, merges the summaries, and scores the result.

    `average="micro"` scores everything seen at once, and "macro" takes the mean of the batches' scores.
    """

    _local: Summary | None
    _global: Summary | None

    def __init__(self, name: str, output_names: Names, label_names: Names, average: str) -> None:
        if average not in ("macro", "micro"):
            raise BadArgument(f"average must be 'macro' or 'micro', not {average!r}")
        self.average, self._by_batch = average, average == "macro"
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _summarize(self, label: np.ndarray, pred: np.ndarray) -> Summary:
        raise NotImplementedError

    def _merge(self, first: Summary, second: Summary) -> Summary:
        return first + second  # type: ignore[operator]

    def _score(self, summary: Summary) -> float | np.ndarray:
        raise NotImplementedError

    def _pooled(self, held: Summary | None, new: Summary) -> Summary:
        return new if held is None else self._merge(held, new)

    def update(self, labels: Arrays, preds: Arrays) -> None:
        batch, count = None, 0
        for label, pred in pairs(labels, preds):
            batch, count = self._pooled(batch, self._summarize(label, pred)), count + label.size
        if batch is None:
            return
        if self._by_batch:
            self._add(self._score(batch), 1)
            return
        self._local, self._global = self._pooled(self._local, batch), self._pooled(self._global, batch)
        self._add(0, count)
        self.sum_metric = self._score(self._local) * self.num_inst
        self.global_sum_metric = self._score(self._global) * self.global_num_inst

    def reset(self) -> None:
        super().reset()
        self._local = self._global = None

    def reset_local(self) -> None:
        super().reset_local()
        self._local = None
