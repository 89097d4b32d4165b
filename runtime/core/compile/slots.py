"""Stand-ins for arrays, with which a graph is walked before it is run."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir.graph import Node
from ..record import Origin

NOWHERE = Origin("array", None)


class Unfit(Exception):
    """The reference will run this. `reason` has its words, which quote `details`, in `reasons`."""

    def __init__(self, reason: str, node: Node | None = None, **details: str) -> None:
        self.reason, self.node, self.details = reason, node, details


def is_inlined(op: Any) -> bool:
    """Whether it is a region that no other engine runs."""
    return getattr(op, "is_region", False) and op.kernel is None


@dataclass(eq=False, slots=True)
class Slot:
    """A value. It has as much of a `Tensor` as the solver looks at."""

    shape: tuple[int, ...]
    dtype: np.dtype
    origin: Origin = NOWHERE
    call: Any = None
    typed: Any = None

    @property
    def data(self) -> Slot:
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def item(self) -> Any:
        raise Unfit("reads-a-value")
