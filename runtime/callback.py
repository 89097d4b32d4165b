"""Callbacks for `Module.fit`. Their log lines keep MXNet's layout, which users' tools parse."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable

from .metric.base import EvalMetric
from .module import BucketingModule, Module
from .module.checkpoints import BatchEndParam, save_checkpoint

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]


def _every(period: int, save: Callable[..., None]) -> Callable[..., None]:
    def at_epoch_end(epoch: int, *model: object) -> None:
        if (epoch + 1) % max(int(period), 1) == 0:
            save(epoch + 1, *model)

    return at_epoch_end


def do_checkpoint(prefix: str, period: int = 1) -> Callable[..., None]:
    """An epoch-end callback that saves the symbol and the parameters."""
    return _every(period, lambda epoch, *model: save_checkpoint(prefix, epoch, *model))


def module_checkpoint(
    mod: Module | BucketingModule, prefix: str, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """An epoch-end callback that has the module save itself."""
    return _every(period, lambda epoch, *_: mod.save_checkpoint(prefix, epoch, save_optimizer_states))


def _readings(metric: EvalMetric | None, reset: bool = False) -> list[tuple[str, float]]:
    if metric is None:
        return []
    readings = list(metric.get_name_value())
    if reset:
        metric.reset_local()
    return readings


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[BatchEndParam], None]:
    """A batch-end callback that logs the training metric."""

    def at_batch_end(param: BatchEndParam) -> None:
        if param.nbatch % period == 0:
            for name, value in _readings(param.eval_metric, auto_reset):
                logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value)

    return at_batch_end


class Speedometer:
    """A batch-end callback that logs samples per second and the training metric.

    Args:
        batch_size: The number of samples in a batch.
        frequent: The number of batches from one line to the next.
        auto_reset: Whether each line's metric covers only the batches since the line before.
    """

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = batch_size, frequent, auto_reset
        self._mark: tuple[int, float] | None = None  # the batch and the time of the last line

    def __call__(self, param: BatchEndParam) -> None:
        batch, now = param.nbatch, time.perf_counter()
        if self._mark is None or batch <= self._mark[0]:
            self._mark = batch, now
        elif batch % self.frequent == 0:
            (first, started), self._mark = self._mark, (batch, now)
            speed = (batch - first) * self.batch_size / (now - started) if now > started else math.inf
            span = f"{first if self.auto_reset else 0}-{batch}"
            metrics = "".join(
                f"\t{n}={value:f}" for n, value in _readings(param.eval_metric, self.auto_reset)
            )
            logging.info("Epoch[%d] Batch [%s]\tSpeed: %.2f samples/sec%s", param.epoch, span, speed, metrics)


class ProgressBar:
    """A batch-end callback that logs a bar of `length` characters, full after `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.length = total, length

    def __call__(self, param: BatchEndParam) -> None:
        done = param.nbatch / self.total
        bar = ("=" * round(done * self.length)).ljust(self.length, "-")
        logging.info("[%s] %d%%\r", bar, math.ceil(100 * done))


class LogValidationMetricsCallback:
    """An evaluation-end callback that logs the metric."""

    def __call__(self, param: BatchEndParam) -> None:
        for name, value in _readings(param.eval_metric):
            logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)
