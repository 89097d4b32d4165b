"""`Env`: the array module, device and output types that a kernel receives."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..devices import Context
from ..devices.array_module import Array as Array
from ..devices.array_module import ArrayModule as ArrayModule
from ..grad_mode import grad_mode


@dataclass(frozen=True, slots=True)
class Env:
    """The context of one kernel call.

    `shapes` and `dtypes` are those of the outputs; a size that depends on values is None.
    """

    xp: ArrayModule
    device: Context
    shapes: tuple[tuple[int, ...], ...]
    dtypes: tuple[np.dtype, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.shapes[0]

    @property
    def dtype(self) -> np.dtype:
        return self.dtypes[0]

    @property
    def training(self) -> bool:
        return grad_mode.training

    @property
    def random(self) -> np.random.Generator:
        return self.device.random
