"""`Estimator`: a ready-made training loop."""

from __future__ import annotations

import copy
import logging
import sys
import warnings
from collections.abc import Callable, Sequence

from .... import context as contexts
from ....core.compat.dialect import dialect
from ....core.errors import BadArgument
from ....frontend.array import Array
from ....frontend.type_aliases import Contexts
from ....initializer import Initializer
from ....io import DataIter
from ....metric import Accuracy, Loss
from ....module.base_module import as_list
from ...block import Block
from ...loss import SoftmaxCrossEntropyLoss
from ...trainer import Trainer
from .batch_processor import BatchProcessor, PerDevice
from .default_handlers import (
    GradientUpdateHandler,
    LoggingHandler,
    MetricHandler,
    Metrics,
    StoppingHandler,
    ValidationHandler,
    metrics_in,
)
from .events import Batches, EstimatorState, EventHandler, Handlers, announce


def _with_defaults(given: Handlers, defaults: list[EventHandler]) -> list[EventHandler]:
    handlers = as_list(given)
    if strays := [each for each in handlers if not isinstance(each, EventHandler)]:
        raise BadArgument(f"{strays[0]!r} is no event handler: derive it from EpochEnd or its kin")
    handlers += [each for each in defaults if not any(isinstance(own, type(each)) for own in handlers)]
    return sorted(handlers, key=lambda each: getattr(each, "priority", 0))


def _refuse_iterator(batches: object) -> None:
    if isinstance(batches, DataIter):
        raise BadArgument(
            "an Estimator reads (data, label) pairs from a gluon.data.DataLoader, not a DataIter"
        )


class Estimator:
    """Trains and evaluates a block, and calls event handlers around each batch and epoch.

    Args:
        net, loss: The block, and the loss of (its output, the label).
        train_metrics: A metric, or a list. By default the loss and, for softmax cross-entropy, the accuracy.
        val_metrics: By default, copies of `train_metrics`.
        initializer: For parameters that are not initialized yet.
        trainer: By default, SGD with a learning rate of 0.001.
        context, device: A device, or a list that share each batch; by default the first GPU, or else the CPU.
        val_net, val_loss: What `evaluate` uses in place of `net` and `loss`.
        batch_processor: Runs one batch; see `BatchProcessor`.
    """

    def __init__(
        self,
        net: Block,
        loss: Callable[..., Array],
        train_metrics: Metrics = None,
        val_metrics: Metrics = None,
        initializer: Initializer | str | None = None,
        trainer: Trainer | None = None,
        context: Contexts = None,
        val_net: Block | None = None,
        val_loss: Callable[..., Array] | None = None,
        batch_processor: BatchProcessor | None = None,
        device: Contexts = None,
    ) -> None:
        if not callable(loss):
            raise BadArgument(f"loss must be a gluon.loss.Loss, not {loss!r}", argument="loss")
        self.net, self.val_net = net, net if val_net is None else val_net
        self.loss, self.val_loss = loss, loss if val_loss is None else val_loss
        self.batch_processor = batch_processor or BatchProcessor()
        self.context = self.device = as_list(
            context or device or (contexts.gpu() if contexts.num_gpus() else contexts.cpu())
        )
        self.logger = logging.Logger("Estimator", logging.INFO)
        self.logger.addHandler(logging.StreamHandler(sys.stdout))
        self._choose_metrics(train_metrics, val_metrics)
        self._initialize(initializer)
        if trainer is None:
            warnings.warn("no trainer was given, so SGD is used with a learning rate of 0.001", stacklevel=2)
            trainer = Trainer(net.collect_params(), "sgd", {"learning_rate": 0.001})
        self.trainer = trainer

    def _choose_metrics(self, training: Metrics, validation: Metrics) -> None:
        self.train_metrics = metrics_in(training)
        if not self.train_metrics:
            self.train_metrics += [Accuracy()] if isinstance(self.loss, SoftmaxCrossEntropyLoss) else []
            name = type(self.loss).__name__
            self.train_metrics.append(Loss(name if dialect.gluon2 else name.lower()))
        self.val_metrics = metrics_in(validation) or copy.deepcopy(self.train_metrics)
        for phase, metrics in (("training", self.train_metrics), ("validation", self.val_metrics)):
            for metric in metrics:
                metric.name = f"{phase} {metric.name}"

    def _initialize(self, initializer: Initializer | str | None) -> None:
        parameters = self.net.collect_params().values()
        if waiting := [each for each in parameters if each._data is None and not each._deferred_init]:
            for each in waiting:
                each.initialize(None, self.context, initializer)
        elif initializer is not None:
            warnings.warn("the network is already initialized, so the initializer is not used", stacklevel=3)

    def _pass(
        self,
        batches: Batches,
        process: Callable[[EstimatorState, Sequence[Array], int], PerDevice],
        handlers: list[EventHandler],
        batch_axis: int,
    ) -> int:
        """One epoch, up to but not including its end. Gives the number of batches."""
        announce(handlers, "epoch_begin", self)
        count = 0
        for batch in batches:
            count += 1
            announce(handlers, "batch_begin", self, batch=batch)
            _, label, pred, loss = process(self, batch, batch_axis)
            if announce(handlers, "batch_end", self, batch=batch, pred=pred, label=label, loss=loss):
                break
        return count

    def evaluate(self, val_data: Batches, batch_axis: int = 0, event_handlers: Handlers = None) -> None:
        """Measure `val_metrics` over `val_data`."""
        _refuse_iterator(val_data)
        handlers = _with_defaults(
            event_handlers, [MetricHandler(self.val_metrics), LoggingHandler(metrics=self.val_metrics)]
        )
        for metric in self.val_metrics:
            metric.reset()
        self._pass(val_data, self.batch_processor.evaluate_batch, handlers, batch_axis)
        announce(handlers, "epoch_end", self)

    def fit(
        self,
        train_data: Batches,
        val_data: Batches | None = None,
        epochs: int | None = None,
        event_handlers: Handlers = None,
        batches: int | None = None,
        batch_axis: int = 0,
    ) -> None:
        """Train for a number of `epochs` or of `batches`."""
        _refuse_iterator(train_data)
        if bool(epochs) == bool(batches) or (epochs or batches or 0) < 0:
            raise BadArgument("fit takes a positive number of either epochs or batches")
        self.max_epoch, self.max_batch, self.batch_axis = epochs, batches, batch_axis
        defaults: list[EventHandler] = [
            StoppingHandler(),
            GradientUpdateHandler(),
            MetricHandler(self.train_metrics),
        ]
        defaults += [] if val_data is None else [ValidationHandler(val_data, self.evaluate)]
        handlers = _with_defaults(event_handlers, [*defaults, LoggingHandler(metrics=self.train_metrics)])
        announce(handlers, "train_begin", self)
        while True:
            if not self._pass(train_data, self.batch_processor.fit_batch, handlers, batch_axis):
                raise BadArgument(
                    "train_data gave no batch: it must be one that can be read again each epoch"
                )
            if announce(handlers, "epoch_end", self):
                break
        announce(handlers, "train_end", self)
