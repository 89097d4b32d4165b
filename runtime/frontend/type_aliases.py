"""The types that MXNet's API is annotated with.

`Facade` is any of NDArray, `mx.np.ndarray` and their two Symbols; `Array` is one of the first two.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ..core.devices import Context
from .facade import Facade

__all__ = ["Axes", "Contexts", "DTypeLike", "Number", "OpModule", "ShapeLike", "Value"]

Number: TypeAlias = float | np.number | np.bool_
Value: TypeAlias = Facade | Number  # an operand of arithmetic
ShapeLike: TypeAlias = int | Sequence[int]
Axes: TypeAlias = int | Sequence[int] | None
Contexts: TypeAlias = Context | Sequence[Context] | None


class OpModule(Protocol):
    """The `F` of `hybrid_forward`: `mx.nd` or `mx.sym`, or one of their submodules."""

    np: OpModule
    npx: OpModule
    contrib: OpModule
    image: OpModule
    linalg: OpModule
    random: OpModule
    sparse: OpModule

    def __getattr__(self, name: str) -> Callable[..., Facade]: ...
