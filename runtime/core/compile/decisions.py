"""A schedule's decisions as events, read from its steps: the kernel that each op ended in, and why."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import events
from ..ir.graph import Node
from .builder import Fallback
from .decision_text import BACKEND, decided
from .decompose import Decomposition
from .elementwise import is_elementwise
from .rules import kernel_rule, view_rule
from .schedule import Schedule
from .slots import Call
from .terms import Term


def _calls_in(terms: Iterable[Term]) -> set[Call]:
    seen, stack = set[Term](), list(terms)
    while stack:
        if (term := stack.pop()) not in seen:
            seen.add(term)
            stack += term.arguments
    return {term.call for term in seen if term.call}


def _launched(s: Schedule, which: Iterable[int]) -> list[str]:
    return [s.steps[index].action.name for index in which]


class _Survey:
    """A step belongs to the last op that it computes. A region is an op with those that end in its steps."""

    def __init__(self, graph: int, F: Decomposition, s: Schedule, moving: Sequence[int], end: int) -> None:
        self._graph, self._F, self._s = graph, F, s
        order = {node: position for position, node in enumerate(F.results)}
        claims = {index: claim for claim in reversed(s.claims) for index in claim.steps}
        self._layers: dict[int, Node | None] = {}  # the one that each step applies an epilogue to
        self._owners: dict[int, Any] = {}  # None where an input is copied out
        self._last: dict[Node, int] = {}  # the last step that computes any of it
        self._refused: dict[tuple[Node | None, bool], Call] = {}  # and whether in the backward pass
        for index in moving:
            _, terms, own, is_copy = claims[index]
            if own and isinstance(s.steps[index].action, Fallback) and not is_copy:
                self._refused.setdefault((own.node, index >= end), own)
            if index < end:
                nodes = {call.node for call in {*_calls_in(terms), own} if call and call.node}
                self._owners[index] = max(nodes, key=order.__getitem__, default=None)
                self._last |= {node: index for node in nodes if not (is_copy and node in self._last)}
                self._layers[index] = next((term.producer.node for term in terms if term.producer), None)

    def events(self) -> Iterator[events.Event]:
        heads: dict[Node, Node] = {}
        for node in filter(self._last.__contains__, reversed(self._F.results)):
            heads[node] = heads.get(owner := self._owners[self._last[node]], owner)
        regions: defaultdict[Node | None, list[int]] = defaultdict(list)
        launches: defaultdict[Node | None, list[str]] = defaultdict(list)
        for index, owner in self._owners.items():
            launches[heads.get(owner)] += _launched(self._s, [index])
        for node in reversed(heads):
            regions[heads[node]].append(node.logged or node.id)
        for node in self._F.results:
            reason, details = self._in_kernel(node) if node in heads else self._idle(node)
            if (node, False) in self._refused and len(regions[node]) == 1:
                details["launches"] = launches.pop(node)
            if call := self._refused.get((node, True)):
                details["gradient"] = call.op.name
            yield decided(self._graph, node, reason, **details)
        for head, names in launches.items():
            kernel = self._s.steps[self._last[head]].action.name if head else names[-1]
            yield events.RegionFormed(self._graph, BACKEND, kernel, regions[head], names)

    def _idle(self, node: Node) -> tuple[str, dict[str, object]]:
        slot = self._F.results[node]
        call, value = slot.call, self._s.values.get(slot)
        if value is None:
            return "dead-code", {}
        if not call or call.node is not node:
            first = call.node if call else None
            if first and first.op == node.op and all(x.node is not first for x in node.inputs):
                return "common-subexpression", {"first": first.name}
            return "no-work", {}
        if value.is_fixed or self._s.term(slot).largest.buffer.constant is not None:
            return "constant", {}
        return "view" if view_rule(type(call.op)) else "no-work", {}

    def _in_kernel(self, node: Node) -> tuple[str, dict[str, object]]:
        s, index, slot = self._s, self._last[node], self._F.results[node]
        if call := self._refused.get((node, False)):
            return self._refusal(node, call)
        details: dict[str, object] = {"kernel": s.steps[index].action.name}
        if (owner := self._owners[index]) is not node:
            if layer := self._layers[index]:
                return "starts-region" if layer is node else "epilogue", details | {"layer": layer.name}
            return "elementwise", details | {"last": owner.name}
        reason, reader = s.stored_for.get(slot.call, ("stores-itself", None))
        readers = [reader] if reader and reason != "is-needed" else s.readers.get(slot, [])[::-1]
        names = [*dict.fromkeys(each.node.name for each in readers if each.node and each.node is not node)]
        if slot in s.results:
            reason = "also-output" if names and reason == "is-needed" else "is-output"
        elif reason == "is-needed" and any(each.is_backward for each in readers):
            reason = "kept-for-gradient"
        elif not names or reason == "stores-itself":
            reason = "copies" if node.inputs and view_rule(type(node.op)) else "stores-itself"
        elif reason == "is-needed":
            reason = "several-readers" if len(names) > 1 else "read-as-array"
        elif reason == "read-as-array" and reader and self._hides_arithmetic(reader):
            reason = "behind-a-view"
        return reason, details | dict(zip(("reader", "other"), names))

    def _hides_arithmetic(self, call: Call) -> bool:
        after = self._s.readers.get(call.outputs[0], [])
        is_plain = len(call.outputs) == len(after) == 1 and view_rule(type(call.op))
        return bool(is_plain) and len(after[0].inputs) == 1 and is_elementwise(after[0].op, 1)

    def _refusal(self, node: Node, call: Call) -> tuple[str, dict[str, object]]:
        s, dtypes = self._s, self._s.generator.dtypes
        if call.op.is_random:
            return "draws", {}
        strays = [str(slot.dtype) for slot in (*call.inputs, *call.outputs) if slot.dtype not in dtypes]
        if strays:
            return "unsupported-dtype", {"dtype": strays[0], "dtypes": ", ".join(sorted(map(str, dtypes)))}
        form = " in this form" if kernel_rule(type(call.op)) and s.has_kernels_for(call) else ""
        part = "" if call.op.name == node.op.name else f", which needs {call.op.name}"
        return "no-kernel", {"op": node.op.name, "form": part + form}


def report(graph: int, F: Decomposition, s: Schedule, first_backward: int) -> list[events.Event]:
    """`graph` is the logged one that `F` decomposed."""
    moving = [index for index, step in enumerate(s.steps) if not step.written[0].is_fixed]
    forward = [index for index in moving if index < first_backward]
    fixed = [index for index, step in enumerate(s.steps) if step.written[0].is_fixed]
    launches = [_launched(s, each) for each in (fixed, forward, moving[len(forward) :])]
    nodes = [node.logged or node.id for node in F.results]
    compiled = events.GraphCompiled(graph, F.device.device_type, F.training, nodes, *launches)
    return [compiled, *_Survey(graph, F, s, moving, first_backward).events()]
