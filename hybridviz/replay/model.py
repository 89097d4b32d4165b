"""The objects of a log: sites, blocks, parameters, calls, graphs and solver steps, linked to one another.

A `position` is an index into `Log.items`. Whatever has a later position is not known yet at that moment.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..schema import events
from .files import FileNames

Sizes = tuple[int | None, ...]


@dataclass(eq=False, slots=True, repr=False)
class Site:
    """A span of source, whose columns count UTF-8 bytes. `caller` is further out on the stack."""

    file: str
    line: int
    end_line: int
    column: int | None = None
    end_column: int | None = None
    function: str = ""
    caller: Site | None = None
    in_library: bool = False
    names: FileNames = FileNames()  # of its run's files, which may yet grow

    @property
    def file_name(self) -> str:
        return self.names.name(self.file)

    def __str__(self) -> str:
        return f"{self.file_name}:{self.line}"

    def outwards(self) -> Iterator[Site]:
        site: Site | None = self
        while site is not None:
            yield site
            site = site.caller

    @property
    def users(self) -> Site:
        """The user's own line that led here."""
        return next((site for site in self.outwards() if not site.in_library), self)


@dataclass(eq=False, kw_only=True, repr=False)
class Member:
    """A block or a parameter.

    `name` is MXNet's. `key` is the attribute or the index under which `parent` holds it.
    """

    id: int
    name: str
    site: Site | None
    position: int
    parent: Block | None = None
    key: str = ""
    hidden: events.Hidden | None = None  # if only a list, tuple or dict holds it
    label: str = ""  # what the user's code calls it, if it has no parent

    def ancestry(self) -> Iterator[Member]:
        """Itself, and then each parent."""
        member: Member | None = self
        while member is not None:
            yield member
            member = member.parent

    @property
    def root(self) -> Member:
        return list(self.ancestry())[-1]

    @property
    def path(self) -> str:
        """As the user would write it: `net.body[2].weight`."""
        root, *below = reversed(list(self.ancestry()))
        keys = (f"[{each.key}]" if each.key.isdigit() else f".{each.key}" for each in below)
        return (root.label or root.name) + "".join(keys)

    @property
    def short_path(self) -> str:
        """The path without its root, unless an index would then come first."""
        rest = self.path[len(self.root.path) :]
        return rest[1:] if rest.startswith(".") else self.path


@dataclass(eq=False, kw_only=True, repr=False)
class Block(Member):
    """A Gluon block, with its children and its calls."""

    cls: str
    style: str
    bases: list[str]
    method: Site | None  # where its forward or hybrid_forward is defined; None for a built-in layer
    members: list[Member] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)

    def is_a(self, *classes: str) -> bool:
        return any(name in classes for name in (self.cls, *self.bases))

    def params(self) -> Iterator[Param]:
        for member in self.members:
            if isinstance(member, Block):
                yield from member.params()
            elif isinstance(member, Param):
                yield member


class ParamState(NamedTuple):
    """A parameter's state, shape and dtype.

    From `position` on. `step` or `site` is what brought it about; `axis` is the one just learned.
    """

    position: int
    state: str
    shape: Sizes | None
    dtype: str | None
    site: Site | None
    source: str | None = None
    step: Step | None = None
    axis: int | None = None


@dataclass(eq=False, kw_only=True, repr=False)
class Param(Member):
    """A parameter, with each state that it has been in."""

    history: list[ParamState]
    nodes: list[Node] = field(default_factory=list)

    def at(self, position: int | None = None) -> ParamState:
        known = [each for each in self.history if position is None or each.position <= position]
        return known[-1] if known else self.history[0]

    def learned(self, axis: int) -> ParamState | None:
        """When `axis` became known, unless it was declared."""
        return next((each for each in self.history if each.axis == axis), None)


@dataclass(eq=False, slots=True, repr=False)
class Call:
    """One call of a block. It was `passed` one facade, and its code `received` that or another."""

    block: Block
    parent: Call | None
    site: Site | None
    passed: str | None
    received: str | None
    position: int
    end: int | None = None
    failed: bool = False
    stack: Site | None = None  # for an outermost call, `site` with its callers

    def outwards(self) -> Iterator[Call]:
        call: Call | None = self
        while call is not None:
            yield call
            call = call.parent

    @property
    def outermost(self) -> Call:
        return list(self.outwards())[-1]


@dataclass(eq=False, slots=True, repr=False)
class Graph:
    """A recorded graph. `outputs` is None if it was never finished. Events come with their positions.

    `decisions` and `regions` are a backend's. `schedule` has the compiler's events, which `kernels` reads.
    """

    id: int
    purpose: str
    call: Call | None
    site: Site | None
    position: int
    nodes: dict[int, Node] = field(default_factory=dict)
    outputs: list[Value] | None = None
    phases: list[tuple[int, str]] = field(default_factory=list)
    decisions: dict[int, tuple[int, events.PartitionDecided]] = field(default_factory=dict)
    regions: list[tuple[int, events.RegionFormed]] = field(default_factory=list)
    schedule: list[tuple[int, events.Event]] = field(default_factory=list)

    @property
    def is_partitioned(self) -> bool:
        """Whether a backend was asked for. The compiler decides without being asked."""
        return bool(self.decisions) or any(phase == "partition" for _, phase in self.phases)

    @property
    def is_compiled(self) -> bool:
        return any(isinstance(event, events.GraphCompiled) for _, event in self.schedule)

    @property
    def inputs(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.role == "input"]

    @property
    def ops(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.role is None]


@dataclass(eq=False, slots=True, repr=False)
class Lineage:
    """One record of an array's provenance: `op` made it from those of `parents`.

    One record stands for every step of a loop.
    Besides an operator, `op` may be "array" (from the host), "parameter", "leaf", "gradient", "batch",
    "moved", "detach" or "carried" (from an earlier step).
    """

    id: int
    op: str
    attrs: events.Details
    shape: Sizes | None
    dtype: str | None
    parents: list[Lineage]
    site: Site | None
    block: Block | None
    param: Param | None
    taped: bool
    training: bool
    position: int
    is_learned: bool = False  # It depends on a weight.
    uses: list[Lineage] = field(default_factory=list)
    samples: list[events.DataSampled] = field(default_factory=list)

    @property
    def is_weight(self) -> bool:
        return self.op in ("parameter", "leaf")

    @property
    def layer(self) -> Block | None:
        """The built-in layer that it does the work of."""
        return self.block if self.block and self.block.method is None else None

    @property
    def written_at(self) -> Site | None:
        """The line that chose it: where its layer was made, or else where it ran."""
        return self.layer.site if self.layer else self.site

    @property
    def title(self) -> str:
        if self.is_weight:
            return self.param.path if self.param else self.attrs.get("name") or f"the array from {self.site}"
        return self.layer.short_path if self.layer else re.sub(r"^_(np[ix]?_|contrib_|image_)?", "", self.op)

    def ancestry(self, stop: Callable[[Lineage], bool] = lambda each: False) -> list[Lineage]:
        """Itself and all that it came from, in the order made. Nothing behind a `stop` is taken."""
        found, stack = {self}, [self]
        while stack:
            record = stack.pop()
            fresh = [] if stop(record) else [each for each in record.parents if each not in found]
            found.update(fresh)
            stack += fresh
        return sorted(found, key=lambda each: each.position)


class Origin(NamedTuple):
    """Where an array was made, and where its shape, dtype and device were last decided."""

    made: Site | None
    shape: Site | None
    dtype: Site | None
    device: Site | None


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """An op or, with a `role`, a variable. `body` lists the ids of the nodes that it loops over or holds."""

    graph: Graph
    id: int
    op: str
    name: str
    attrs: dict[str, str]
    inputs: list[Value]
    input_names: list[str]
    site: Site | None
    call: Call | None
    role: str | None
    param: Param | None
    origin: Origin | None
    body: list[int]
    position: int
    results: list[list[Value]] = field(default_factory=list)  # the outputs of each of its bodies
    frozen: bool = False  # a parameter that takes no gradient
    lineage: Lineage | None = None  # of an input or a constant
    argument: str = ""  # what the user's code calls one of several inputs
    outputs: list[Value] = field(default_factory=list)
    measurements: list[tuple[int, events.OpMeasured]] = field(default_factory=list)

    @property
    def block(self) -> Block | None:
        return self.call.block if self.call else None

    @property
    def layer(self) -> Block | None:
        """The built-in layer that it does the work of."""
        block = self.block
        if block is None or self.role or block.is_a("SymbolBlock"):
            return None
        is_inherited = self.name.endswith("_fwd") and block.bases[:1] not in (["HybridBlock"], ["Block"])
        return block if block.method is None or is_inherited else None

    @property
    def has_body(self) -> bool:
        return bool(self.results)

    @property
    def is_inner(self) -> bool:
        """Whether it is one of several ops of a built-in layer, which all bear the layer's name."""
        if self.layer is None or self.name.endswith("_fwd"):
            return False
        neighbours = [*(value.node for value in self.inputs), *self.outputs[0].uses]
        return any(each.call is self.call and each.role is None for each in neighbours)

    @property
    def title(self) -> str:
        """What to call it in prose: a parameter's or a layer's path, or else the op."""
        if self.param:
            return self.param.short_path
        if self.layer:
            return self.layer.short_path
        if self.role or self.block is None and self.graph.purpose == "symbol":
            return self.argument or self.name
        if self.block and self.block.is_a("SymbolBlock"):
            return self.name
        return self.attrs.get("op_type", self.op_title)

    @property
    def op_title(self) -> str:
        for prefix in ("_npi_", "_npx_", "_np_", "_contrib_", "_"):
            if self.op.startswith(prefix):
                return self.op.removeprefix(prefix)
        return self.op


@dataclass(eq=False, slots=True, repr=False)
class Value:
    """One output of a node. Its cells are None if inference never got to it."""

    node: Node
    index: int
    shape_cell: int | None = None
    dtype_cell: int | None = None
    position: int = 0
    uses: list[Node] = field(default_factory=list)


@dataclass(eq=False, slots=True, repr=False)
class Step:
    """One solver inference: `cell` was narrowed to `low`..`high`, or for a dtype, to the name in `low`."""

    id: int
    cell: int
    low: Any
    high: Any
    node: Node
    rule: str
    formula: str
    premises: list[Step]
    position: int
    follows_input: bool = False  # it rests on an input, and not on declarations and attributes alone

    @property
    def is_dtype(self) -> bool:
        return isinstance(self.low, str)

    @property
    def value(self) -> Any:
        """None while only bounds are known."""
        return self.low if self.is_dtype or self.low == self.high else None

    @property
    def text(self) -> str:
        return str(self.low) if self.value is not None else f"{self.low} to {self.high}"
