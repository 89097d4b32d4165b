"""The handlers that `fit` adds, unless it is given one of the same kind."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ....core.errors import BadArgument
from ....metric import CompositeEvalMetric, EvalMetric, Loss
from ....module.base_module import as_list
from ... import metric as gluon_metric
from .events import (
    BatchBegin,
    BatchEnd,
    Batches,
    Counting,
    EpochBegin,
    EpochEnd,
    EstimatorState,
    Handlers,
    TrainBegin,
    TrainEnd,
)

Metrics: TypeAlias = EvalMetric | Sequence[EvalMetric] | None


def metrics_in(given: Metrics) -> list[EvalMetric]:
    found: list[EvalMetric] = []
    for each in as_list(given):
        if not isinstance(each, EvalMetric):
            raise BadArgument(f"a metric must be an EvalMetric, such as Accuracy(), not {each!r}")
        is_group = isinstance(each, CompositeEvalMetric | gluon_metric.CompositeEvalMetric)
        found += metrics_in(getattr(each, "metrics", ())) if is_group else [each]
    return found


class StoppingHandler(Counting):
    """Stops training at the estimator's `max_epoch` or `max_batch`, which replace those given here."""

    def __init__(self, max_epoch: int | None = None, max_batch: int | None = None) -> None:
        self.max_epoch, self.max_batch, self.stop_training = max_epoch, max_batch, False

    def train_begin(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        super().train_begin(estimator)
        self.max_epoch, self.max_batch, self.stop_training = estimator.max_epoch, estimator.max_batch, False

    def batch_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool:
        super().batch_end(estimator)
        self.stop_training |= self.current_batch == self.max_batch
        return self.stop_training

    def epoch_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool:
        super().epoch_end(estimator)
        self.stop_training |= self.current_epoch == self.max_epoch
        return self.stop_training


class GradientUpdateHandler(BatchEnd):
    """Steps the trainer, with the number of losses as the batch size. Its `priority` puts it first."""

    def __init__(self, priority: float = -2000) -> None:
        self.priority = priority

    def batch_end(self, estimator: EstimatorState, *args: object, **kwargs: Any) -> None:
        estimator.trainer.step(sum(loss.shape[0] for loss in as_list(kwargs["loss"])))


class MetricHandler(EpochBegin, BatchEnd):
    """Resets metrics before each epoch, and updates them after each batch.

    Args:
        metrics: A metric, or a list. A `Loss` is given the losses, and any other the labels and predictions.
        priority: Handlers with lower numbers are called first.
    """

    def __init__(self, metrics: Metrics, priority: float = -1000) -> None:
        self.metrics, self.priority = metrics_in(metrics), priority

    def epoch_begin(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        for metric in self.metrics:
            metric.reset()

    def batch_end(self, estimator: EstimatorState, *args: object, **kwargs: Any) -> None:
        for metric in self.metrics:
            if isinstance(metric, Loss):
                metric.update(0, kwargs["loss"])
            else:
                metric.update(kwargs["label"], kwargs["pred"])


class ValidationHandler(Counting):
    """Evaluates the model every so many epochs or batches.

    Args:
        val_data: The batches to evaluate on.
        eval_fn: Usually the estimator's `evaluate`. It gets `val_data`, `batch_axis` and `event_handlers`.
        epoch_period, batch_period: How many epochs or batches pass between evaluations; None for never.
        priority: Handlers with lower numbers are called first.
        event_handlers: The handlers of the evaluation.
    """

    def __init__(
        self,
        val_data: Batches,
        eval_fn: Callable[..., object],
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        priority: float = -1000,
        event_handlers: Handlers = None,
    ) -> None:
        self.val_data, self.eval_fn, self.event_handlers = val_data, eval_fn, event_handlers
        self.epoch_period, self.batch_period, self.priority = epoch_period, batch_period, priority

    def _act(self, estimator: EstimatorState, epoch: int) -> None:
        self.eval_fn(
            val_data=self.val_data, batch_axis=estimator.batch_axis, event_handlers=self.event_handlers
        )


class LoggingHandler(TrainBegin, TrainEnd, EpochBegin, EpochEnd, BatchBegin, BatchEnd):
    """Logs times and metrics after each epoch.

    Args:
        log_interval: "epoch", or a number of batches after which to log as well.
        metrics: A metric, or a list.
        priority: Handlers with lower numbers are called first.
    """

    def __init__(
        self, log_interval: int | str = "epoch", metrics: Metrics = None, priority: float = math.inf
    ) -> None:
        if log_interval != "epoch" and not (isinstance(log_interval, int) and log_interval > 0):
            raise BadArgument(f"log_interval must be 'epoch' or a number of batches, not {log_interval!r}")
        self.log_interval, self.metrics, self.priority = log_interval, metrics_in(metrics), priority
        self.batch_index = self.current_epoch = self.processed_samples = 0
        self.log_interval_time = 0.0

    def _log(self, estimator: EstimatorState, text: str) -> None:
        figures = (f"{name}: {value:.4f}" for each in self.metrics for name, value in each.get_name_value())
        estimator.logger.info(f"{text} {', '.join(figures)}".rstrip(", "))

    def train_begin(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        self.train_start = time.time()
        self.batch_index = self.current_epoch = self.processed_samples = 0
        name, rate = type(estimator.trainer.optimizer).__name__, estimator.trainer.learning_rate
        span = f"{estimator.max_epoch} epochs" if estimator.max_epoch else f"{estimator.max_batch} batches"
        estimator.logger.info("Training for %s, with %s at a learning rate of %.4f", span, name, rate)

    def train_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        self._log(estimator, f"Trained {self.current_epoch} epochs in {time.time() - self.train_start:.0f}s,")

    def epoch_begin(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        self.epoch_start = time.time()

    def epoch_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        self._log(
            estimator, f"[Epoch {self.current_epoch}] Finished in {time.time() - self.epoch_start:.3f}s,"
        )
        self.current_epoch, self.batch_index = self.current_epoch + 1, 0

    def batch_begin(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        self.batch_start = time.time()

    def batch_end(self, estimator: EstimatorState, *args: object, **kwargs: Any) -> None:
        if isinstance(self.log_interval, int):
            self.processed_samples += kwargs["batch"][0].shape[0]
            self.log_interval_time += time.time() - self.batch_start
            if self.batch_index % self.log_interval == 0:
                place = f"[Epoch {self.current_epoch}][Batch {self.batch_index}]"
                place += f"[Samples {self.processed_samples}]"
                self._log(estimator, f"{place} time/interval: {self.log_interval_time:.3f}s")
                self.log_interval_time = 0.0
        self.batch_index += 1
