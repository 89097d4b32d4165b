"""Metrics that are no mean over samples, but a function of statistics that can be pooled."""

from __future__ import annotations

from typing import Any

from ..core.errors import BadArgument
from .base import EvalMetric, Names, pairs


class Pooled(EvalMetric):
    """The score of everything seen (the average "micro"), or the mean of the batches' scores ("macro")."""

    _local: Any
    _global: Any

    def __init__(self, name: str, output_names: Names, label_names: Names, average: str) -> None:
        if average not in ("macro", "micro"):
            raise BadArgument(f"average must be 'macro' or 'micro', not {average!r}")
        self.average, self._by_batch = average, average == "macro"
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _summarize(self, label: Any, pred: Any) -> Any:
        raise NotImplementedError

    def _merge(self, first: Any, second: Any) -> Any:
        return first + second

    def _score(self, summary: Any) -> Any:
        raise NotImplementedError

    def _pooled(self, held: Any, new: Any) -> Any:
        return new if held is None else self._merge(held, new)

    def update(self, labels: Any, preds: Any) -> None:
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
