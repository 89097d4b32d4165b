"""`BatchProcessor`: an Estimator's forward and backward pass over one batch."""

from __future__ import annotations

from collections.abc import Sequence

from .... import autograd
from ....core.devices import Context
from ....frontend.array import Array
from ...utils import split_and_load
from .events import EstimatorState

PerDevice = tuple[list[Array], list[Array], list[Array], list[Array]]


class BatchProcessor:
    """Runs one batch for an Estimator. Derive from it for batches that are not (data, label) pairs.

    Both methods give the data, labels, predictions and losses, each with an entry for every device.
    """

    def _get_data_and_label(
        self, batch: Sequence[Array], ctx: Sequence[Context], batch_axis: int = 0
    ) -> tuple[list[Array], list[Array]]:
        return split_and_load(batch[0], ctx, batch_axis), split_and_load(batch[1], ctx, batch_axis)

    def evaluate_batch(
        self, estimator: EstimatorState, val_batch: Sequence[Array], batch_axis: int = 0
    ) -> PerDevice:
        data, label = self._get_data_and_label(val_batch, estimator.context, batch_axis)
        pred = [estimator.val_net(part) for part in data]
        return data, label, pred, list(map(estimator.val_loss, pred, label))

    def fit_batch(
        self, estimator: EstimatorState, train_batch: Sequence[Array], batch_axis: int = 0
    ) -> PerDevice:
        """Finds the gradients. The step is left to a GradientUpdateHandler."""
        data, label = self._get_data_and_label(train_batch, estimator.context, batch_axis)
        with autograd.record():
            pred = [estimator.net(part) for part in data]
            loss = list(map(estimator.loss, pred, label))
        autograd.backward(loss)
        return data, label, pred, loss
