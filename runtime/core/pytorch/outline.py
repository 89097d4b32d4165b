"""The block structure of a graph: which block owns each node and weight, and under what name."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..ir.graph import Graph, Node, Value
from ..record import Site
from ..trace.tracer import Guard

# "written" by the user or a package; a built-in "layer", "sequence" or other "composite"; "recovered" from a
# file's names and branches.
Kind = Literal["written", "layer", "sequence", "composite", "recovered"]


@dataclass(eq=False)
class Stored:
    """One array of the model. `name` is what MXNet calls it."""

    value: Value
    name: str
    array: np.ndarray
    role: Literal["trained", "frozen", "buffer"]
    is_constant: bool = False  # the traced code made it, or found it in an attribute
    is_held: bool | None = None  # for a running statistic: whether training never moves it


@dataclass(eq=False)
class Owner:
    """A block, or a recovered group of ops. Those of one `family` share a class."""

    class_name: str
    kind: Kind
    family: Hashable = None
    children: dict[str, Owner] = field(default_factory=dict)
    arrays: dict[str, Value] = field(default_factory=dict)  # by attribute
    settings: dict[str, object] = field(default_factory=dict)  # its plain attributes
    labels: dict[Node, str] = field(default_factory=dict)  # in a recovered group, each layer's attribute
    has_source: bool = False  # Its method is not one of ours.
    cell: str | None = None  # for a standard recurrent cell, its mode, as the RNN op has it


@dataclass(eq=False)
class Call:
    """One call of a block. `arguments` and `results` are known for traced calls only."""

    owner: Owner
    parent: Call | None
    site: Site | None = None
    arguments: Sequence[tuple[str, Value]] = ()
    results: Sequence[Value] = ()

    def outwards(self) -> Iterator[Call]:
        call: Call | None = self
        while call:
            yield call
            call = call.parent


@dataclass(frozen=True)
class Parameter:
    """An argument of the model. In `skeleton`, SLOT stands for each of its arrays."""

    name: str
    skeleton: object


@dataclass(frozen=True)
class HandWritten:
    """The traced graphs of an `autograd.Function`.

    After its results, `forward` gives the values that it keeps for `backward`.

    `backward` takes the inputs, those values, and the results' gradients.
    """

    forward: Graph
    backward: Graph
    constants: Mapping[Value, Stored]
    guards: Sequence[Guard]


@dataclass
class Outline:
    """A model's blocks, calls, weights and signature, from which the source gets its classes and names.

    `nodes` are in the order to write them, in which each call's lie together. `guards` has the checks on
    sizes that other inputs could fail, by the node that each comes before.
    """

    root: Call
    nodes: Sequence[Node]
    calls: Mapping[Node, Call]
    stored: Mapping[Value, Stored]
    parameters: Sequence[Parameter]
    inputs: Sequence[Value]  # one for each SLOT of the parameters
    result: object  # a skeleton
    guards: Mapping[Node | None, Sequence[tuple[Guard, Call]]] = field(default_factory=dict)
    updates: Mapping[Value, Value] = field(default_factory=dict)  # the new value of each buffer that changes
    functions: Mapping[Node, HandWritten | str] = field(default_factory=dict)  # or why it has no graphs
