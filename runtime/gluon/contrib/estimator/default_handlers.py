"""The handlers that `fit` adds, unless it is given one of the same kind."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from ....core.errors import BadArgument
from ....metric import CompositeEvalMetric, EvalMetric, Loss
from ....module.base_module import as_list
from ... import metric as gluon_metric
from .events import BatchBegin, BatchEnd, Counting, EpochBegin, EpochEnd, TrainBegin, TrainEnd


def metrics_in(given: Any) -> list[Any]:
    found: list[Any] = []
    for each in as_list(given):
        if not isinstance(each, EvalMetric):
            raise BadArgument(f"a metric must be an EvalMetric, such as Accuracy(), not {each!r}")
        is_group = isinstance(each, CompositeEvalMetric | gluon_metric.CompositeEvalMetric)
        found += metrics_in(getattr(each, "metrics", ())) if is_group else [each]
    return found


class StoppingHandler(Counting):
    """Stops at the estimator's `max_epoch` or `max_batch`."""

    def __init__(self, max_epoch: int | None = None, max_batch: int | None = None) -> None:
        self.max_epoch, self.max_batch, self.stop_training = max_epoch, max_batch, False

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        super().train_begin(estimator)
        self.max_epoch, self.max_batch, self.stop_training = estimator.max_epoch, estimator.max_batch, False

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        super().batch_end(estimator)
        self.stop_training |= self.current_batch == self.max_batch
        return self.stop_training

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        super().epoch_end(estimator)
        self.stop_training |= self.current_epoch == self.max_epoch
        return self.stop_training


class GradientUpdateHandler(BatchEnd):
    """Steps the trainer, with the number of losses as the batch size."""

    def __init__(self, priority: float = -2000) -> None:
        self.priority = priority

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        estimator.trainer.step(sum(loss.shape[0] for loss in as_list(kwargs["loss"])))


class MetricHandler(EpochBegin, BatchEnd):
    def __init__(self, metrics: Any, priority: float = -1000) -> None:
        self.metrics, self.priority = metrics_in(metrics), priority

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.reset()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            if isinstance(metric, Loss):
                metric.update(0, kwargs["loss"])
            else:
                metric.update(kwargs["label"], kwargs["pred"])


class ValidationHandler(Counting):
    """Calls `eval_fn`, usually the estimator's `evaluate`, every so many epochs or batches."""

    def __init__(
        self,
        val_data: Any,
        eval_fn: Callable[..., Any],
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        priority: float = -1000,
        event_handlers: Any = None,
    ) -> None:
        self.val_data, self.eval_fn, self.event_handlers = val_data, eval_fn, event_handlers
        self.epoch_period, self.batch_period, self.priority = epoch_period, batch_period, priority

    def _act(self, estimator: Any, epoch: int) -> None:
        self.eval_fn(
            val_data=self.val_data, batch_axis=estimator.batch_axis, event_handlers=self.event_handlers
        )


class LoggingHandler(TrainBegin, TrainEnd, EpochBegin, EpochEnd, BatchBegin, BatchEnd):
    """Logs `metrics` after each epoch, and also every `log_interval` batches if that is a number."""

    def __init__(
        self, log_interval: int | str = "epoch", metrics: Any = None, priority: float = math.inf
    ) -> None:
        if log_interval != "epoch" and not (isinstance(log_interval, int) and log_interval > 0):
            raise BadArgument(f"log_interval must be 'epoch' or a number of batches, not {log_interval!r}")
        self.log_interval, self.metrics, self.priority = log_interval, metrics_in(metrics), priority
        self.batch_index = self.current_epoch = self.processed_samples = 0
        self.log_interval_time = 0.0

    def _log(self, estimator: Any, text: str) -> None:
        figures = (f"{name}: {value:.4f}" for each in self.metrics for name, value in each.get_name_value())
        estimator.logger.info(f"{text} {', '.join(figures)}".rstrip(", "))

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.train_start = time.time()
        self.batch_index = self.current_epoch = self.processed_samples = 0
        name, rate = type(estimator.trainer.optimizer).__name__, estimator.trainer.learning_rate
        span = f"{estimator.max_epoch} epochs" if estimator.max_epoch else f"{estimator.max_batch} batches"
        estimator.logger.info("Training for %s, with %s at a learning rate of %.4f", span, name, rate)

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._log(estimator, f"Trained {self.current_epoch} epochs in {time.time() - self.train_start:.0f}s,")

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.epoch_start = time.time()

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._log(
            estimator, f"[Epoch {self.current_epoch}] Finished in {time.time() - self.epoch_start:.3f}s,"
        )
        self.current_epoch, self.batch_index = self.current_epoch + 1, 0

    def batch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.batch_start = time.time()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(self.log_interval, int):
            self.processed_samples += kwargs["batch"][0].shape[0]
            self.log_interval_time += time.time() - self.batch_start
            if self.batch_index % self.log_interval == 0:
                place = f"[Epoch {self.current_epoch}][Batch {self.batch_index}]"
                place += f"[Samples {self.processed_samples}]"
                self._log(estimator, f"{place} time/interval: {self.log_interval_time:.3f}s")
                self.log_interval_time = 0.0
        self.batch_index += 1
