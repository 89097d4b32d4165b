"""Stand-ins for arrays, with which a graph is walked before it is run."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..record import Origin

_NOWHERE = Origin("array", None)


class Unfit(Exception):
    """The tuned path does not cover this, so the reference will run it."""


@dataclass(eq=False, slots=True)
class Slot:
    """A value. It has as much of a `Tensor` as the solver looks at."""

    shape: tuple[int, ...]
    dtype: np.dtype
    origin: Origin = _NOWHERE
    call: Any = None
    typed: Any = None

    @property
    def data(self) -> Slot:
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def item(self) -> Any:
        raise Unfit("an op looks at a value")
