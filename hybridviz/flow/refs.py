"""An expression in one call of its function, and which part of its value is meant."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

# A step of a path is an index, ("key", key), ("attr", name), or this: any element.
EACH = "each"
Path = tuple[Any, ...]
Function = ast.FunctionDef | ast.Lambda


class Frame(NamedTuple):
    """`function` as `call` ran it, on the object that `this` made. Either is None if it is not known.

    If a library makes the call, `given` are the arguments. One turn of a comprehension is a frame too.
    """

    function: Any
    call: Ref | None = None
    this: Ref | None = None
    given: tuple[Ref, ...] | None = None


class Ref(NamedTuple):
    node: Any
    frame: Frame | None = None
    path: Path = ()

    def at(self, node: ast.AST, *path: Any) -> Ref:
        """Other syntax in the same call."""
        return Ref(node, self.frame, path)

    @property
    def whole(self) -> Ref:
        return Ref(self.node, self.frame)

    def frames(self) -> Iterator[Frame]:
        frame = self.frame
        while frame is not None:
            yield frame
            frame = frame.call and frame.call.frame


@dataclass(eq=False, slots=True)
class Visit:
    """`ref` flows into `parent`. `hops` counts the computations between it and where the walk began."""

    ref: Ref
    parent: Visit | None
    hops: int

    @property
    def node(self) -> Any:
        return self.ref.node

    def onwards(self) -> Iterator[Visit]:
        visit: Visit | None = self
        while visit is not None:
            yield visit
            visit = visit.parent
