"""The handlers that follow a metric: checkpoints and early stopping."""

from __future__ import annotations

import math
import os
import re
import warnings
from pathlib import Path

from ....core.errors import BadArgument
from ....core.formats.files import PathLike
from ....metric import EvalMetric
from .events import Counting, EpochEnd, EstimatorState, TrainBegin, TrainEnd


class _Following:
    def _follow(self, monitor: EvalMetric | None, mode: str) -> None:
        if not isinstance(monitor, EvalMetric):
            raise BadArgument(
                f"monitor must be one of the estimator's train_metrics or val_metrics, not {monitor!r}"
            )
        if mode not in ("auto", "min", "max"):
            raise BadArgument(f"mode must be 'auto', 'min' or 'max', not {mode!r}", argument="mode")
        rises = re.search("acc|f1", monitor.get()[0].lower()) if mode == "auto" else mode == "max"
        self.monitor, self._sign = monitor, 1 if rises else -1
        self.best = -self._sign * math.inf

    def _has_improved(self, margin: float = 0) -> bool | None:
        """None if the metric has no value yet."""
        name, value = self.monitor.get()
        if math.isnan(value):
            warnings.warn(f"{name} has no value: is it one of the estimator's own metrics?", stacklevel=2)
            return None
        if has_improved := bool(self._sign * (value - self.best) > margin):
            self.best = value
        return has_improved


class EarlyStoppingHandler(_Following, TrainBegin, EpochEnd, TrainEnd):
    """Stops training when a metric no longer improves.

    Args:
        monitor: One of the estimator's `train_metrics` or `val_metrics`.
        min_delta: An improvement must be larger than this to count.
        patience: How many epochs without one end the training.
        mode: Whether "min" or "max" is best. "auto" means "max" if the metric's name has "acc" or "f1" in it.
        baseline: The value that the first improvement must beat.
    """

    def __init__(
        self,
        monitor: EvalMetric,
        min_delta: float = 0,
        patience: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
    ) -> None:
        self._follow(monitor, mode)
        self.min_delta, self.patience, self.baseline = min_delta, patience, baseline
        self.train_begin(None)

    def train_begin(self, estimator: EstimatorState | None, *args: object, **kwargs: object) -> None:
        self.wait = self.stopped_epoch = self.current_epoch = 0
        self.stop_training = False
        self.best = -self._sign * math.inf if self.baseline is None else self.baseline

    def epoch_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool:
        if (has_improved := self._has_improved(self.min_delta)) is not None:
            self.wait = 0 if has_improved else self.wait + 1
            if self.wait >= max(self.patience, 1):
                self.stopped_epoch, self.stop_training = self.current_epoch, True
        self.current_epoch += 1
        return self.stop_training

    def train_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        if self.stop_training:
            estimator.logger.info(
                "[Epoch %d] Stopped early: %s is not improving", self.stopped_epoch, self.monitor.name
            )


class CheckpointHandler(_Following, Counting):
    """Saves the parameters and the trainer's states as `PREFIX-epochEbatchB`.

    Args:
        model_dir, model_prefix: The folder, and the start of each file's name.
        save_best: Whether to keep the best checkpoint too, as `PREFIX-best`.
        monitor, mode: What decides the best, as for `EarlyStoppingHandler`.
        verbose: Whether to log each save.
        epoch_period, batch_period: How many epochs or batches pass between saves; None for never.
        max_checkpoints: How many of the latest to keep.
        resume_from_checkpoint: Whether training starts from the latest checkpoint in the folder.
    """

    def __init__(
        self,
        model_dir: PathLike,
        model_prefix: str = "model",
        monitor: EvalMetric | None = None,
        verbose: int = 0,
        save_best: bool = False,
        mode: str = "auto",
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        max_checkpoints: int = 5,
        resume_from_checkpoint: bool = False,
    ) -> None:
        self.monitor = monitor  # type: ignore[assignment]  # It is read only with `save_best`.
        if save_best:
            self._follow(monitor, mode)
        os.makedirs(model_dir, exist_ok=True)
        self.model_dir, self.model_prefix, self.verbose, self.save_best = (
            model_dir,
            model_prefix,
            verbose,
            save_best,
        )
        self.epoch_period, self.batch_period = epoch_period, batch_period
        self.max_checkpoints, self.resume_from_checkpoint = max_checkpoints, resume_from_checkpoint
        self.saved_checkpoints: list[str] = []
        self._resumed_at = 0, 0  # epochs and batches of earlier runs
        self._within_batch = False

    def _path(self, name: str) -> str:
        return os.path.join(self.model_dir, name)

    def train_begin(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        super().train_begin(estimator)
        if self.save_best:
            self.best = -self._sign * math.inf
        if self.resume_from_checkpoint:
            self._resume(estimator)

    def _resume(self, estimator: EstimatorState) -> None:
        pattern = re.compile(rf"({re.escape(self.model_prefix)}-epoch(\d+)batch(\d+))\.params")
        found = [
            (int(x[2]), int(x[3]), x[1]) for x in map(pattern.fullmatch, os.listdir(self.model_dir)) if x
        ]
        if not found:
            estimator.logger.info("There is no checkpoint in %s, so training starts afresh", self.model_dir)
            return
        epoch, batch, name = max(found)
        for limit, done in (("max_epoch", epoch + 1), ("max_batch", batch + 1)):
            if wanted := getattr(estimator, limit):
                if done >= wanted:
                    raise BadArgument(
                        f"{name} has already reached the {limit} of {wanted}: raise it to go on"
                    )
                setattr(estimator, limit, wanted - done)
        estimator.net.load_parameters(self._path(f"{name}.params"), estimator.context)
        estimator.trainer.load_states(self._path(f"{name}.states"))
        self._resumed_at = epoch + 1, batch
        estimator.logger.info("Resumed from %s", name)

    def batch_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        if self.current_batch == 0 and (latest := getattr(estimator.net, "_cached_graph", None)):
            latest[1].save(self._path(f"{self.model_prefix}-symbol.json"))
        # MXNet numbers these checkpoints by their last batch, and those of epochs by the next.
        self._within_batch = True
        super().batch_end(estimator)
        self._within_batch = False

    def _act(self, estimator: EstimatorState, epoch: int) -> None:
        epochs, batches = self._resumed_at
        batches += self.current_batch - self._within_batch
        name = f"{self.model_prefix}-epoch{epochs + epoch}batch{batches}"
        self._save(estimator, name)
        self.saved_checkpoints.append(name)
        if len(self.saved_checkpoints) > self.max_checkpoints:
            oldest = self.saved_checkpoints.pop(0)
            for extension in ("params", "states"):
                Path(self._path(f"{oldest}.{extension}")).unlink(missing_ok=True)
        if self.save_best and self._has_improved():
            self._save(estimator, f"{self.model_prefix}-best")

    def _save(self, estimator: EstimatorState, name: str) -> None:
        # The states go first, as resuming looks for the parameters.
        estimator.trainer.save_states(self._path(f"{name}.states"))
        estimator.net.save_parameters(self._path(f"{name}.params"))
        if self.verbose:
            estimator.logger.info("Saved %s", self._path(name))
