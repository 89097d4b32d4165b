"""The events of an Estimator's loop. A handler receives those whose classes it derives from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

from ....frontend.array import Array

if TYPE_CHECKING:
    import logging

    from ....core.devices import Context
    from ....metric import EvalMetric
    from ...block import Block
    from ...trainer import Trainer


class EstimatorState(Protocol):
    """The Estimator, as its handlers and its batch processor see it."""

    net: Block
    val_net: Block
    loss: Callable[..., Array]
    val_loss: Callable[..., Array]
    train_metrics: list[EvalMetric]
    val_metrics: list[EvalMetric]
    trainer: Trainer
    context: list[Context]
    logger: logging.Logger
    max_epoch: int | None
    max_batch: int | None
    batch_axis: int


class EventHandler:
    """The base class of handlers. They are called in the order of their `priority`, which is 0 by default."""


Handlers: TypeAlias = EventHandler | Sequence[EventHandler] | None
Batches: TypeAlias = Iterable[Sequence[Array]]  # (data, label) pairs


class TrainBegin(EventHandler):
    """A handler that is called when training starts."""

    def train_begin(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool | None:
        """Before the first epoch."""


class TrainEnd(EventHandler):
    """A handler that is called when training ends."""

    def train_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool | None:
        """After the last epoch."""


class EpochBegin(EventHandler):
    """A handler that is called before each epoch."""

    def epoch_begin(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool | None:
        """Before each pass over the data."""


class EpochEnd(EventHandler):
    """A handler that is called after each epoch."""

    def epoch_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool | None:
        """After each pass. A true result stops training."""


class BatchBegin(EventHandler):
    """A handler that is called before each batch."""

    def batch_begin(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool | None:
        """Is given `batch`."""


class BatchEnd(EventHandler):
    """A handler that is called after each batch."""

    def batch_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool | None:
        """Is given `batch`, and lists of `pred`, `label` and `loss`. A true result ends the epoch."""


_MOMENTS = {
    "train_begin": TrainBegin,
    "train_end": TrainEnd,
    "epoch_begin": EpochBegin,
    "epoch_end": EpochEnd,
    "batch_begin": BatchBegin,
    "batch_end": BatchEnd,
}


def announce(
    handlers: Sequence[EventHandler], moment: str, estimator: EstimatorState, **details: object
) -> bool:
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

    def _act(self, estimator: EstimatorState, epoch: int) -> None:
        raise NotImplementedError

    def train_begin(self, estimator: EstimatorState, *args: object, **kwargs: object) -> None:
        self.current_batch = self.current_epoch = 0

    def batch_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool | None:
        self.current_batch += 1
        if self.batch_period and self.current_batch % self.batch_period == 0:
            self._act(estimator, self.current_epoch)
        return None

    def epoch_end(self, estimator: EstimatorState, *args: object, **kwargs: object) -> bool | None:
        self.current_epoch += 1
        if self.epoch_period and self.current_epoch % self.epoch_period == 0:
            self._act(estimator, self.current_epoch - 1)
        return None
