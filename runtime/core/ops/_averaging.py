"""The base of ops that keep moving averages."""

from __future__ import annotations

from collections.abc import Sequence

from ..devices import Context
from ._common import ArrayOrOperand, Op


def moves_forward(device: Context) -> bool:
    return device.device_type == "gpu"


class Averaging(Op):
    """An op whose last inputs, the `auxiliary` ones, are moving averages with the attribute `momentum`.

    On a GPU the forward pass moves them. On the CPU the backward pass does: see `execute.moving_averages`.
    """

    reads_train_mode = True

    @property
    def keeps_averages(self) -> bool:
        return True

    def shares(
        self, inputs: Sequence[ArrayOrOperand], outputs: Sequence[ArrayOrOperand]
    ) -> Sequence[ArrayOrOperand]:
        """What this batch adds to each average: `1 - momentum` of its own statistic."""
        raise NotImplementedError
