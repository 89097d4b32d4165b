"""`mx.partition`: write a backend that takes over parts of a graph.

    @mx.partition.backend("mine")
    class Mine:
        def judge(self, node):
            return accept() if node.op == "relu" else reject("not-relu", "`{op}` is no relu", op=node.op)

        def compile(self, region):
            return lambda x: numpy.maximum(x, 0)

Accepted neighbours are joined into regions wherever that makes no cycle.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .core import backends
from .core.backends.host import on_host, stored
from .core.errors import BadArgument, DtypeConflict, ShapeConflict
from .core.ir import graph as ir
from .core.ir.functional import Functional, Operand
from .core.ir.op import Op, schema_of
from .core.ops.fused_regions import Subgraph
from .core.passes import backend_interface
from .core.passes.backend_interface import TypedGraph, Verdict
from .core.shapes.cells import shape_text

__all__ = ["Node", "Region", "Value", "accept", "backend", "backend_names", "reject"]

Class = TypeVar("Class", bound=type)


@dataclass(unsafe_hash=True, slots=True)
class Value:
    """An array in the graph. It can be a key of a dict. In a Symbol, a shape, size or dtype may be None."""

    _value: ir.Value
    _graph: TypedGraph = field(compare=False, repr=False)

    @property
    def name(self) -> str:
        return self._value.name

    @property
    def shape(self) -> tuple[int | None, ...] | None:
        return self._graph.shape(self._value)

    @property
    def dtype(self) -> np.dtype | None:
        return self._graph.dtype(self._value)

    @property
    def producer(self) -> Node | None:
        """None for an input or a parameter."""
        return None if self._value.node.is_variable else Node(self._value.node, self._graph)

    @property
    def consumers(self) -> list[Node]:
        """In a region, those inside it."""
        return [Node(node, self._graph) for node in dict.fromkeys(self._graph.uses.get(self._value, ()))]


@dataclass(unsafe_hash=True, slots=True)
class Node:
    """A node of the graph: one application of an op."""

    _node: ir.Node
    _graph: TypedGraph = field(compare=False, repr=False)

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def op(self) -> str:
        """As in symbol files: "Convolution", "elemwise_add"."""
        return self._node.op.name

    @property
    def attrs(self) -> dict[str, Any]:
        """As Python values, with the defaults."""
        op = self._node.op
        found = {key: getattr(op, key) for key in schema_of(type(op))} | op.given
        return {key: value for key, value in found.items() if key != "graphs"}

    @property
    def inputs(self) -> list[Value]:
        return [Value(value, self._graph) for value in self._node.inputs]

    @property
    def outputs(self) -> list[Value]:
        return [Value(value, self._graph) for value in self._node.outputs]


@dataclass(frozen=True)
class Region:
    """A subgraph to compile. `nodes` are in topological order, and weights are among the `inputs`."""

    inputs: list[Value]
    nodes: list[Node]
    outputs: list[Value]


_SUPPORTED = Verdict(True, "supported")


def accept(reason: str = "supported", words: str = "", /, **details: object) -> Verdict:
    """Take a node. The arguments are those of `reject`."""
    is_plain = reason == _SUPPORTED.reason and not words and not details
    return _SUPPORTED if is_plain else _checked(Verdict(True, reason, words, details))


def reject(reason: str, words: str = "", /, **details: object) -> Verdict:
    """Refuse a node or a region. Refusals are grouped by `reason`; `words` may quote `{details}`."""
    return _checked(backend_interface.reject(reason, words, **details))


def _checked(verdict: Verdict) -> Verdict:
    """Details are recorded, so they are plain. Without any, braces in the words are text."""
    plain = {k: v if type(v) in (bool, int, float, str) else str(v) for k, v in verdict.details.items()}
    words = verdict.words if plain else verdict.words.replace("{", "{{").replace("}", "}}")
    try:
        words.format_map(plain)
    except (KeyError, IndexError, ValueError, AttributeError) as error:
        raise BadArgument(f"the words {words!r} do not suit the details {plain}: {error!r}") from None
    return Verdict(verdict.accepted, str(verdict.reason), words, plain)


def backend(name: str) -> Callable[[Class], Class]:
    """Register a class as the backend `name`. It is made with the options given to `optimize_for`.

    `judge(node)` returns `accept()` or `reject(...)`. `compile(region)` returns a function from the region's
    inputs to its outputs, on NumPy arrays, or `reject(...)`. Training runs the region's own ops instead.
    """
    if not isinstance(name, str) or not name:
        raise BadArgument('a backend needs a name: write @mx.partition.backend("name")')
    if name.lower() in backends.BUILT_IN:
        raise BadArgument(f"{name!r} is the name of a built-in backend")

    def register(cls: Class) -> Class:
        if lacking := [each for each in ("judge", "compile") if not callable(getattr(cls, each, None))]:
            raise BadArgument(f"the backend {name} needs a method {lacking[0]}")

        def make(**options: object) -> _Adapter:
            try:
                inspect.signature(cls).bind(**options)
            except TypeError as error:
                raise BadArgument(f"the options do not suit the backend {name}: {error}") from None
            return _Adapter(name, cls(**options))

        backends.BACKENDS[name.lower()] = make
        return cls

    return register


def backend_names() -> list[str]:
    """Names are matched whatever their case."""
    return [*backends.BACKENDS, *backends.ALIASES]


class _UserBackend(Protocol):
    def judge(self, node: Node, /) -> object: ...
    def compile(self, region: Region, /) -> object: ...


class _Adapter:
    maximal = True

    def __init__(self, name: str, own: _UserBackend) -> None:
        self.name, self._own = name, own

    def judge(
        self, node: ir.Node, graph: TypedGraph, regions: Mapping[ir.Node, Sequence[ir.Node]]
    ) -> Verdict:
        if not isinstance(verdict := self._own.judge(Node(node, graph)), Verdict):
            problem = f"must return accept() or reject(...), but gave {verdict!r} for {node.name}"
            raise BadArgument(f"judge of the backend {self.name} {problem}")
        return verdict

    def compile(self, region: TypedGraph) -> Op | Verdict:
        inputs, outputs = (
            [Value(each, region) for each in group] for group in (region.inputs, region.outputs)
        )
        made = self._own.compile(Region(inputs, [Node(each, region) for each in region.nodes], outputs))
        if isinstance(made, Verdict) and not made.accepted:
            return made
        if not callable(made):
            raise BadArgument(f"compile of the backend {self.name} must return a function or reject(...)")
        return Subgraph(graphs=(region,), kernel=_Kernel(self.name, region, made))


class _Kernel:
    """Holds the user's function to the types that the region's own ops give."""

    def __init__(self, backend: str, region: ir.Graph, function: Callable[..., ArrayLike]) -> None:
        self._backend, self._region, self._function = backend, region, function

    @functools.cached_property
    def _plain(self) -> Op:
        return Subgraph(graphs=(self._region,))

    def __call__(self, F: Functional, *operands: Operand) -> list[Operand]:
        tensors, names = [each.handle for each in operands], [v.name for v in self._region.outputs]
        arrays = [on_host(tensor).view() for tensor in tensors]
        for array in arrays:
            array.flags.writeable = False
        made = self._function(*arrays)
        results = [np.asarray(each) for each in (made if isinstance(made, list | tuple) else [made])]
        who = f"the backend {self._backend} gave"
        if len(results) != len(names):
            raise BadArgument(f"{who} {len(results)} arrays for the outputs {', '.join(names)}")
        for name, array, (shape, dtype) in zip(names, results, F.result_types(self._plain, *operands)):
            sizes = array.shape if shape is None else shape
            if len(sizes) != array.ndim or any(
                n not in (None, found) for n, found in zip(sizes, array.shape)
            ):
                raise ShapeConflict(f"{who} {array.shape} for {name}, which is {shape_text(shape)}")
            if array.dtype != dtype:
                raise DtypeConflict(f"{who} {array.dtype} for {name}, which is {dtype}")
        return F.wrap([stored(array, tensors) for array in results])
