"""Slots and calls: the compiler's abstract values, and the ops that make them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from ..ir.env import Env
from ..ir.graph import Node
from ..ir.op import Op
from ..ops.fused_regions import Region
from ..record import Origin

NOWHERE = Origin("array", None)


class Unfit(Exception):
    """Raised for what cannot be compiled. `reason` keys a message in `decision_text`, quoting `details`."""

    def __init__(self, reason: str, node: Node | None = None, **details: str) -> None:
        self.reason, self.node, self.details = reason, node, details


def is_inlined(op: Op) -> bool:
    """Whether it is a region that no other engine runs."""
    return isinstance(op, Region) and op.kernel is None


@dataclass(eq=False, slots=True)
class Slot:
    """The compiler's abstract tensor: a shape and a dtype, with no data.

    It has as much of a `Tensor` as the solver looks at.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    origin: Origin = NOWHERE
    call: Call | None = None
    typed: Any = None

    @property
    def data(self) -> Slot:
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def item(self) -> NoReturn:
        raise Unfit("reads-a-value")


@dataclass(eq=False, slots=True)
class Call:
    """One application of an op to slots, made for the graph's `node`.

    With `needs` it is `op.backward`, and reads gradients, inputs and outputs.
    """

    op: Op
    env: Env
    inputs: Sequence[Slot]
    node: Node | None
    is_backward: bool
    needs: Sequence[bool] = ()
    outputs: list[Slot] = field(default_factory=list)
