"""The form that the tape wants of a backward pass that runs as a whole."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...ir.env import Array


@dataclass(frozen=True, slots=True)
class PullInto:
    """A `Pullback` for `inputs` arrays. `into(grads, rooms)` may write a gradient into its room."""

    into: Callable[[Sequence[Array], Sequence[Array]], Any]
    inputs: int
    reads: tuple[int, ...] = ()

    def __call__(self, grads: Sequence[Array | None]) -> Any:
        return self.into(grads, [None] * self.inputs)
