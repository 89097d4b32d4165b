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
    def __init__(self, graph: int, F: Decomposition, s: Schedule, forward: Sequence[int]) -> None:
        self._graph, self._F, self._s = graph, F, s
        order = {node: position for position, node in enumerate(F.results)}
        claims = {index: claim for claim in reversed(s.claims) for index in claim.steps}
        self._calls: dict[int, set[Call]] = {}
        self.owned: dict[Node, list[int]] = defaultdict(list)  # the steps that each node is the last op of
        self.last: dict[Node, int] = {}  # the last step that computes any of it
        self._final: dict[Node, Call] = {}
        self._refused: dict[Node, Call] = {}
        for call in s.calls:
            if not call.is_backward and call.node:
                self._final[call.node] = call
        for index in forward:
            _, terms, own = claims[index]
            calls = self._calls[index] = _calls_in(terms) | ({own} if own else set())
            is_fallback = isinstance(s.steps[index].action, Fallback)
            # An input that is only copied out belongs to no op.
            nodes = sorted({call.node for call in calls if call.node in order}, key=order.__getitem__)
            for node in nodes:
                if terms or is_fallback or own is not self._final.get(node) or node not in self.last:
                    self.last[node] = index
            if nodes:
                self.owned[nodes[-1]].append(index)
            if is_fallback and own and own.node and len(s.steps[index].views) and not view_rule(type(own.op)):
                self._refused.setdefault(own.node, own)

    def events(self) -> Iterator[events.Event]:
        regions: dict[int, list[Node]] = defaultdict(list)
        for node in self._F.results:
            if node in self.last:
                regions[self.last[node]].append(node)
        for node in self._F.results:
            reason, details = (
                self._in_kernel(node, regions[self.last[node]]) if node in self.last else self._idle(node)
            )
            yield decided(self._graph, node, reason, **details)
        for index, nodes in sorted(regions.items()):
            launches = _launched(self._s, sorted(each for node in nodes for each in self.owned[node]))
            if not any(node in self._refused for node in nodes) or len(nodes) > 1:
                name, members = self._s.steps[index].action.name, [node.logged or node.id for node in nodes]
                yield events.RegionFormed(self._graph, BACKEND, name, members, launches)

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

    def _in_kernel(self, node: Node, region: Sequence[Node]) -> tuple[str, dict[str, Any]]:
        s, index = self._s, self.last[node]
        if call := self._refused.get(node):
            return self._refusal(node, call)
        details: dict[str, Any] = {"kernel": s.steps[index].action.name}
        if node is not region[-1]:
            layer = next(
                (each.node for each in self._calls[index] if each.node in region and _is_layer(each)), None
            )
            if layer is node:
                return "starts-region", details
            if layer:
                return "epilogue", details | {"layer": layer.name}
            return "elementwise", details | {"last": region[-1].name}
        call = self._F.results[node].call or self._final[node]
        reason, reader = s.stored_for.get(call, ("stores-itself", None))
        readers = s.readers.get(call.outputs[0], [])[::-1]
        names = [
            *dict.fromkeys(each.node.name for each in ([reader] if reader else []) + readers if each.node)
        ]
        if call.outputs[0] in s.results:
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


def _is_layer(call: Call) -> bool:
    return call.op.name in ("Convolution", "FullyConnected", "Pooling", "dot", "batch_dot", "_npi_matmul")


def report(graph: int, F: Decomposition, s: Schedule, first_backward: int) -> list[events.Event]:
    """`graph` is the logged one that `F` decomposed."""
    moving = [index for index, step in enumerate(s.steps) if not step.written[0].is_fixed]
    forward = [index for index in moving if index < first_backward]
    fixed = [index for index, step in enumerate(s.steps) if step.written[0].is_fixed]
    launches = [_launched(s, each) for each in (fixed, forward, moving[len(forward) :])]
    nodes = [node.logged or node.id for node in F.results]
    compiled = events.GraphCompiled(graph, F.device.device_type, F.training, nodes, *launches)
    return [compiled, *_Survey(graph, F, s, forward).events()]
