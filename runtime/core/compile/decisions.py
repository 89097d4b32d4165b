"""A schedule's decisions as events, read from its steps: the kernel that each op ended in, and why."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import events
from ..ir.graph import Node
from .builder import Fallback
from .decompose import Call, Decomposition
from .reasons import BACKEND, decided
from .rules import kernel_rule, view_rule
from .schedule import Schedule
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

    def __init__(self, graph: int, F: Decomposition, s: Schedule, forward: Sequence[int]) -> None:
        self._graph, self._F, self._s = graph, F, s
        order = {node: position for position, node in enumerate(F.results)}
        claims = {index: claim for claim in reversed(s.claims) for index in claim.steps}
        self._layers: dict[int, Node] = {}  # the one that each step applies an epilogue to
        self._owners: dict[int, Node] = {}
        self._last: dict[Node, int] = {}  # the last step that computes any of it
        self._refused: dict[Node, Call] = {}
        for index in forward:
            _, terms, own, is_copy = claims[index]
            calls = [call for call in {*_calls_in(terms), own} if call and call.node]
            nodes: Any = sorted({call.node for call in calls if call.node}, key=order.__getitem__)
            if not nodes:  # An input that is only copied out belongs to no op.
                continue
            self._owners[index] = nodes[-1]
            if not (is_copy and nodes[0] in self._last):
                self._last.update(dict.fromkeys(nodes, index))
            if layer := next((term.producer.node for term in terms if term.producer), None):
                self._layers[index] = layer
            if own and isinstance(s.steps[index].action, Fallback) and not is_copy:
                self._refused.setdefault(nodes[-1], own)

    def events(self) -> Iterator[events.Event]:
        heads: dict[Node, Node] = {}
        for node in reversed(self._F.results):
            if node in self._last:
                heads[node] = heads.get(owner := self._owners[self._last[node]], owner)
        regions: dict[Node, list[Node]] = defaultdict(list)
        steps: dict[Node, list[int]] = defaultdict(list)
        for node in self._F.results:
            reason, details = self._in_kernel(node) if node in heads else self._idle(node)
            yield decided(self._graph, node, reason, **details)
            if node in heads:
                regions[heads[node]].append(node)
        for index, owner in self._owners.items():
            steps[heads[owner]].append(index)
        for head, nodes in regions.items():
            if nodes != [head] or head not in self._refused:
                name, members = self._s.steps[self._last[head]].action.name, [x.logged or x.id for x in nodes]
                yield events.RegionFormed(
                    self._graph, BACKEND, name, members, _launched(self._s, steps[head])
                )

    def _idle(self, node: Node) -> tuple[str, dict[str, Any]]:
        slot = self._F.results[node]
        call, value = slot.call, self._s.values.get(slot)
        if value is None:
            return "dead-code", {}
        if call and call.node is not node and call.node and call.node.op == node.op:
            return "common-subexpression", {"first": call.node.name}
        if (
            call
            and call.node is node
            and (value.is_fixed or self._s.term(slot).largest.buffer.constant is not None)
        ):
            return "constant", {}
        return "view" if call and call.node is node and view_rule(type(call.op)) else "no-work", {}

    def _in_kernel(self, node: Node) -> tuple[str, dict[str, Any]]:
        s, index = self._s, self._last[node]
        if call := self._refused.get(node):
            return self._refusal(node, call)
        details: dict[str, Any] = {"kernel": s.steps[index].action.name}
        if (owner := self._owners[index]) is not node:
            if (layer := self._layers.get(index)) is node:
                return "starts-region", details
            return (
                ("epilogue", details | {"layer": layer.name})
                if layer
                else ("elementwise", details | {"last": owner.name})
            )
        call = self._F.results[node].call
        reason, reader = s.stored_for.get(call, ("stores-itself", None))
        readers = s.readers.get(self._F.results[node], [])[::-1]
        names = [
            *dict.fromkeys(each.node.name for each in ([reader] if reader else []) + readers if each.node)
        ]
        if self._F.results[node] in s.results:
            reason = "is-output"
        elif reason == "is-needed":
            reason = "kept-for-gradient" if readers[-1].is_backward else "several-readers"
            names = [*dict.fromkeys(each.node.name for each in readers if each.node)]
            reason = "read-as-array" if reason == "several-readers" and len(names) == 1 else reason
        return reason, details | dict(zip(("reader", "other"), names))

    def _refusal(self, node: Node, call: Call) -> tuple[str, dict[str, Any]]:
        s, dtypes = self._s, self._s.generator.dtypes
        strays = [slot.dtype for slot in (*call.inputs, *call.outputs) if slot.dtype not in dtypes]
        if strays:
            return "unsupported-dtype", {
                "dtype": str(strays[0]),
                "dtypes": ", ".join(sorted(map(str, dtypes))),
            }
        form = " with these attributes" if kernel_rule(type(call.op)) and s.has_kernels_for(call) else ""
        part = "" if call.op.name == node.op.name else f", a part of {node.op.name}"
        return "no-kernel", {"op": call.op.name, "form": form + part}


def report(graph: int, F: Decomposition, s: Schedule, first_backward: int) -> list[events.Event]:
    """`graph` is the logged one that `F` decomposed."""
    moving = [index for index, step in enumerate(s.steps) if not step.written[0].is_fixed]
    forward = [index for index in moving if index < first_backward]
    fixed = [index for index, step in enumerate(s.steps) if step.written[0].is_fixed]
    launches = [_launched(s, each) for each in (fixed, forward, moving[len(forward) :])]
    nodes = [node.logged or node.id for node in F.results]
    compiled = events.GraphCompiled(graph, F.device.device_type, F.training, nodes, *launches)
    return [compiled, *_Survey(graph, F, s, forward).events()]
