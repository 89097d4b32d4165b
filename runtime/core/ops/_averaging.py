"""The base of ops that keep moving averages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..devices import Context
from ._common import Op


def moves_forward(device: Context) -> bool:
    return device.device_type == "gpu"


class Averaging(Op):
    """Its last inputs, the `auxiliary` ones, follow each training batch by the attribute `momentum`.

    On a GPU the forward pass moves them. On the CPU the backward pass does: see `execute.averages`.
    """

    reads_train_mode = True

    @property
    def keeps_averages(self) -> bool:
        return True

    def shares(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> Sequence[Any]:
        """What this batch adds to each average: `1 - momentum` of its own statistic."""
        raise NotImplementedError
