"""What a kernel is told besides its inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..devices import Context
from ..grad_mode import grad_mode

Array = Any  # an array of the module `Env.xp`


@dataclass(frozen=True, slots=True)
class Env:
    """`shapes` and `dtypes` are those of the outputs; a size that depends on values is None."""

    xp: Any
    device: Context
    shapes: tuple[Any, ...]
    dtypes: tuple[Any, ...]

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
    def random(self) -> Any:
        return self.device.random
