"""The moments that a handler can ask for, by deriving from their classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class EventHandler:
    """Handlers are called in the order of their `priority`, which is 0 unless they set one."""


class TrainBegin(EventHandler):
    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Before the first epoch."""


class TrainEnd(EventHandler):
    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """After the last epoch."""


class EpochBegin(EventHandler):
    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Before each pass over the data."""


class EpochEnd(EventHandler):
    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """After each pass. A true result stops training."""


class BatchBegin(EventHandler):
    def batch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Is given `batch`."""


class BatchEnd(EventHandler):
    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Is given `batch`, and lists of `pred`, `label` and `loss`. A true result ends the epoch."""


_MOMENTS = {
    "train_begin": TrainBegin,
    "train_end": TrainEnd,
    "epoch_begin": EpochBegin,
    "epoch_end": EpochEnd,
    "batch_begin": BatchBegin,
    "batch_end": BatchEnd,
}


def announce(handlers: Sequence[EventHandler], moment: str, estimator: Any, **details: Any) -> bool:
    """Tell every handler that asked for `moment`. Says whether any wants to stop."""
    answers = [
        getattr(each, moment)(estimator, **details) for each in handlers if isinstance(each, _MOMENTS[moment])
    ]
    return any(answers)


class Counting(TrainBegin, BatchEnd, EpochEnd):
    """Counts batches and epochs, and has `_act` called at the end of each period of either."""

    current_batch = current_epoch = 0
    batch_period: int | None = None
    epoch_period: int | None = None

    def _act(self, estimator: Any, epoch: int) -> None:
        raise NotImplementedError

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_batch = self.current_epoch = 0

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        self.current_batch += 1
        if self.batch_period and self.current_batch % self.batch_period == 0:
            self._act(estimator, self.current_epoch)

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        self.current_epoch += 1
        if self.epoch_period and self.current_epoch % self.epoch_period == 0:
            self._act(estimator, self.current_epoch - 1)
