"""The types that MXNet's API is annotated with.

`Facade` is any of NDArray, `mx.np.ndarray` and their two Symbols; `Array` is one of the first two.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from numpy.typing import ArrayLike, DTypeLike

from ..core.devices import Context
from .facade import Facade, Number

__all__ = ["ArrayData", "Axes", "Contexts", "DTypeLike", "Number", "OpModule", "ShapeLike", "Value"]

Value: TypeAlias = Facade | Number  # an operand of arithmetic
ArrayData: TypeAlias = Facade | ArrayLike  # an array, or numbers from which one is made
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
