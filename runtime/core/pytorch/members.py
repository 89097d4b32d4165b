"""What a module holds: weights, standard layers and other modules, and the calls that construct them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from .code import Default, Placeholder
from .lines import Line, block
from .outline import Owner, Stored

REQUIRED = object()


@dataclass(frozen=True)
class Argument:
    """One argument of a constructor call. `value` is a literal, a `Make` or a `Module`."""

    name: str
    value: object
    default: object = REQUIRED


@dataclass(frozen=True)
class Make:
    """A constructor call in the generated code.

    Required arguments are written by position, and the others by name.
    """

    callee: str
    arguments: tuple[Argument, ...]
    is_stateless: bool = field(default=False, compare=False)  # so that one instance can serve twice


def make(callee: str, **arguments: object) -> Make:
    """An argument that the callee has a default for is given as a `Default`."""
    pairs = ((x.value, x.default) if isinstance(x, Default) else (x,) for x in arguments.values())
    return Make(callee, tuple(Argument(name, *pair) for name, pair in zip(arguments, pairs)))


@dataclass(frozen=True)
class Weight(Placeholder):
    """A parameter or buffer: the elements of a stored array from `start` on, in `shape`."""

    stored: Stored
    shape: tuple[int, ...]
    start: int = 0

    @classmethod
    def whole(cls, stored: Stored) -> Weight:
        return cls(stored, stored.array.shape)

    def taken_from(self, array: np.ndarray) -> np.ndarray:
        """`array` is the stored one, or its gradient."""
        return array.reshape(-1)[self.start : self.start + math.prod(self.shape)].reshape(self.shape)


@dataclass(eq=False)
class Layer(Placeholder):
    """A module of `torch.nn`, or a support class. An array among its `weights` has no source in the model."""

    make: Make
    weights: dict[str, Weight | np.ndarray] = field(default_factory=dict)
    owner: Owner | None = None  # the block that it stands for
    label: str = ""  # its attribute, unless `owner` gives it one


@dataclass(eq=False)
class Module(Placeholder):
    """An instance of a generated class, an `nn.Sequential` or an `nn.ModuleList`.

    The members of the last two are keyed by their places.
    """

    owner: Owner
    form: Literal["class", "sequence", "list"]
    members: dict[str, Member] = field(default_factory=dict)
    parameters: tuple[str, ...] = ()  # of `forward`, which it has if it has `lines`
    lines: list[Line] = field(default_factory=list)

    def walk(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Member]]:
        """Every member at any depth, with its path; each before its own."""
        for key, member in self.members.items():
            yield (*path, key), member
            if isinstance(member, Module):
                yield from member.walk((*path, key))
            elif isinstance(member, Layer):
                weights = member.weights.items()
                yield from (((*path, key, name), x) for name, x in weights if isinstance(x, Weight))


Member = Weight | Layer | Module


@dataclass(frozen=True)
class FunctionClass:
    """A generated subclass of `torch.autograd.Function`, by the source of its methods."""

    methods: tuple[str, ...]

    def source(self, name: str) -> str:
        return Line(
            block([f"class {name}(torch.autograd.Function)"], [Line((x,)) for x in self.methods])
        ).text()
