"""Rewriting a trace with MXNet's ops alone, and finding the input sizes that this fixes in the graph."""

from __future__ import annotations

import copy
import linecache
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..core import record
from ..core.devices import CPU
from ..core.export.axes import Group, Shapes, free_axes, resized
from ..core.ir.graph import Graph, Node, Value
from ..core.ir.size import Apply, Read, Size, evaluate
from ..core.passes.lower import lower
from ..core.passes.specialize import specialize
from ..core.record import Site
from ..core.shapes.declarations import Declaration
from ..core.shapes.scope import Scope
from ..core.support.scopes import aside
from ..core.trace.plan import FinishedTrace
from ..core.trace.tracer import Guard, answer, describe

FAR = 64  # A size that is read after strides may not move when the input only doubles.


def all_nodes(graph: Graph) -> list[Node]:
    return [
        *graph.nodes,
        *(inner for node in graph.nodes for body in node.op.subgraphs for inner in all_nodes(body)),
    ]


def lowered(graph: Graph, finished: FinishedTrace, inputs: Sequence[Declaration]) -> Graph:
    known = {value.node: describe(value.node) for value in graph.inputs}
    known |= {value.node: declaration for value, declaration in zip(finished.inputs, inputs)}
    return lower(Graph(graph.outputs[: len(graph.outputs) - len(finished.written)], graph.inputs), known)


class Portable:
    """A trace for `inputs`, rewritten as a `graph` of MXNet's ops alone.

    It is valid at the `frozen` size of each (input, axis).

    `cause` is a line that froze a size which the model would let vary.
    """

    def __init__(self, finished: FinishedTrace, inputs: Sequence[Declaration]) -> None:
        self._trace, self._inputs = copy.copy(finished), inputs
        self._guards, self._trace.guards = finished.guards, []
        self._shapes: dict[str, Any] = {str(place): each.shape for place, each in enumerate(inputs)}
        self._reads = {
            read: node.site
            for node in all_nodes(finished.graph)
            for read in _reads(list(node.op.sized.values()))
        }
        self.frozen: dict[tuple[Value, int], int] = {}
        self.cause: Site | None = None
        with aside(), record.paused():
            self._scope = self._solve(self._shapes)
            self.graph, is_restated = self._graph_for(self._shapes, self._scope)
            looks = bool(self._reads) or any(_reads(guard.expression) for guard in self._guards)
            if looks or is_restated:
                self._find_frozen(looks)

    def _declared(self, shapes: Shapes) -> list[Declaration]:
        return [replace(each, shape=n, earlier=None) for each, n in zip(self._inputs, shapes.values())]

    def _solve(self, shapes: Shapes) -> Scope:
        scope = self._trace.solve(self._declared(shapes), CPU, False)
        scope.settle(scope.open_types())
        return scope

    def _graph_for(self, shapes: Shapes, scope: Scope) -> tuple[Graph, bool]:
        """And whether any op was restated. A shape that was left to inference stays so, as in MXNet."""
        concrete = specialize(self._trace.graph, scope, closes=False)
        graph = lowered(concrete, self._trace, self._declared(shapes))
        return graph, not set(_ops(graph)) <= set(_ops(concrete))

    def _find_frozen(self, looks: bool) -> None:
        axes = [(name, axis) for name, shape in self._shapes.items() for axis in range(len(shape))]
        groups, bound = free_axes(self._shapes, axes, self._solve)
        causes = {group: found for group in groups if (found := list(self._changes(group)))}
        self.cause = next((site for found in causes.values() for site in found if site), None)
        # An axis that cannot double may still take some other size, about which nothing is known.
        frozen = {axis for group in causes for axis in group.axes} | set(bound if looks or causes else ())
        for name, axis in axes:
            if (name, axis) in frozen and (size := self._shapes[name][axis]):
                self.frozen[self._trace.inputs[int(name)], axis] = size

    def _changes(self, group: Group) -> Iterator[Site | None]:
        """The lines whose numbers would be others if the axes of `group` had another size."""
        shapes, scopes = resized(self._shapes, dict.fromkeys(group.axes, group.other)), [group.scope]
        with suppress(Exception):  # A custom op's shape rule may raise anything.
            scopes.append(self._solve(resized(self._shapes, dict.fromkeys(group.axes, group.size * FAR))))
        before = partial(answer, scope=self._scope, device=CPU)
        for scope in scopes:
            now = partial(answer, scope=scope, device=CPU)
            yield from (site for read, site in self._reads.items() if now(read) != before(read))
            for guard in self._guards:
                moves = any(now(read) != before(read) for read in _reads(guard.expression))
                if moves and not (_is_assertion(guard) and evaluate(guard.expression, now) == guard.answer):
                    yield guard.site
        try:
            others = set(_ops(self._graph_for(shapes, group.scope)[0]))
        except Exception:  # It cannot be restated at that size.
            others = set()
        yield from (site for (op, site) in _ops(self.graph) if (op, site) not in others)


def _ops(graph: Graph) -> list[tuple[str, Site | None]]:
    return [
        (f"{node.op.name} {node.op.spelled()}", node.site)
        for node in all_nodes(graph)
        if not node.op.subgraphs
    ]


def _reads(item: object) -> list[Read]:
    """The sizes that an expression, a Size or a sequence of them reads."""
    if type(item) is Size:
        return _reads(item.expression)
    if isinstance(item, Read):
        return [item] * (item.what == "size")
    parts = (
        item.operands
        if isinstance(item, Apply)
        else item
        if type(item) is tuple or type(item) is list
        else ()
    )
    return [read for part in parts for read in _reads(part)]


def _is_assertion(guard: Guard) -> bool:
    """Its other branch gives no result, so the graph is right wherever the block is."""
    line = linecache.getline(guard.site.file, guard.site.line) if guard.site else ""
    return type(guard.answer) is bool and bool(re.match(r"\s*assert\b", line))
