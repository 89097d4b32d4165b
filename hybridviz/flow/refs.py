"""`Ref`, `Frame` and `Visit`: the values that the flow analysis walks through."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

# A step of a path is an index, ("key", key), ("attr", name), or this: any element.
EACH = "each"
Selector = int | str | tuple[str, str]
Path = tuple[Selector, ...]


def field_of(path: Path) -> str | None:
    """The key or attribute that `path` begins with, if it does."""
    return path[0][1] if path and isinstance(path[0], tuple) else None


class Frame(NamedTuple):
    """One call of a function.

    `function` as `call` ran it, on the object that `this` made. Either is None if it is not known.
    If a library makes the call, `given` are the arguments. One turn of a comprehension is a frame too.
    """

    function: Any
    call: Ref | None = None
    this: Ref | None = None
    given: tuple[Ref, ...] | None = None


class Ref(NamedTuple):
    """A reference to a value in the user's program: the part `path` of what `node` holds in `frame`.

    `node` is an `ast.AST`. It is left untyped since its class is known from the rule that it was sent to.
    """

    node: Any
    frame: Frame | None = None
    path: Path = ()

    def at(self, node: ast.AST, *path: Selector) -> Ref:
        """Other syntax in the same call."""
        return Ref(node, self.frame, path)

    def part(self, *path: Selector) -> Ref:
        return Ref(self.node, self.frame, self.path + path)

    @property
    def this(self) -> Ref | None:
        return self.frame.this if self.frame else None

    @property
    def whole(self) -> Ref:
        return Ref(self.node, self.frame)

    def frames(self) -> Iterator[Frame]:
        frame = self.frame
        while frame is not None:
            yield frame
            frame = frame.call and frame.call.frame


# A value that flows in, and whether it is the same value rather than an operand.
Step = tuple[Ref, bool]


@dataclass(eq=False, slots=True)
class Visit:
    """One entry of a backward slice.

    `ref` flows into `parent`. `hops` counts the computations between it and where the walk began.
    """

    ref: Ref
    parent: Visit | None
    hops: int

    @property
    def node(self) -> Any:
        return self.ref.node

    def onwards(self) -> Iterator[Visit]:
        """This visit, and each that it flows through to where the walk began."""
        visit: Visit | None = self
        while visit is not None:
            yield visit
            visit = visit.parent
