"""What the run showed of the value of an expression."""

from __future__ import annotations

import ast
import weakref
from collections import defaultdict
from typing import Any, NamedTuple

from runtime.core import events

from ...flow import Ref, flow_of
from ...replay import Lineage, Log


class Seen(NamedTuple):
    """`kind` is "array" for one of ours; else "numpy", "image", "int", "list" or "tuple"."""

    kind: str
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    value: int | None = None
    lineage: Lineage | None = None


class Observed:
    def __init__(self, log: Log) -> None:
        self._flow, sources = flow_of(log), log.sources
        self._results: dict[Any, Seen] = {}
        self.variables: dict[Any, dict[str, Seen]] = defaultdict(dict)  # by scope
        for record in log.lineages.values():
            if record.shape and not record.is_weight and record.op not in ("batch", "gradient"):
                self._results[sources.expression(record.site)] = Seen(
                    "array", record.shape, record.dtype, None, record
                )  # type: ignore[arg-type]
        heads = [log.lineages[head] for event in log.events_of(events.BackwardRan) for head in event.heads]
        trained = {each for head in heads for each in head.ancestry()}
        self._trained = {node for node, seen in self._results.items() if seen.lineage in trained}
        for node in (node for graph in log.graphs.values() for node in graph.ops):
            if (shape := log.shape(node.outputs[0])) and None not in shape:
                self._results[sources.expression(node.site)] = Seen(
                    "array", shape, log.dtype(node.outputs[0])
                )  # type: ignore[arg-type]
        for site, values in log.variables:
            if (syntax := sources.expression(site)) is None:
                continue
            statement = sources.enclosing(syntax, ast.stmt)
            for name, each in values.items():
                shape = tuple(each["shape"]) if "shape" in each else None
                lineage = log.lineages.get(each.get("origin", 0))
                seen = Seen(
                    each["kind"], shape, each.get("dtype"), each.get("value", each.get("length")), lineage
                )
                self.variables[self._flow.program.scope_of(syntax)][name] = seen
                is_result = isinstance(statement, ast.Return) and name == "return"
                if (
                    is_result
                    or isinstance(statement, ast.Assign)
                    and ast.unparse(statement.targets[0]) == name
                    and len(values) == 1
                ):
                    self._results[statement.value] = seen  # type: ignore[union-attr]

    def was_trained_on(self, node: Any) -> bool:
        """Whether the last array that `node` gave was one that a whole training step took."""
        return node in self._trained

    def of(self, ref: Ref) -> Seen | None:
        program = self._flow.program
        for each in self._flow.copies(ref)[:20]:
            node = each.node
            if each.path or not isinstance(node, ast.expr):
                continue
            if node in self._results:
                return self._results[node]
            name = (
                ast.unparse(node)
                if isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
                else self._assigned(node)
            )
            scope = program.lookup(node)[0] if isinstance(node, ast.Name) else program.scope_of(node)
            bindings = program.bindings(scope, name)
            is_final = len(bindings) <= 1 or bindings[-1].lineno <= node.lineno - isinstance(node, ast.Name)
            if is_final and (seen := self.variables[scope].get(name)):
                return seen
        return None

    def _assigned(self, node: Any) -> str:
        holder = self._flow.sources.parent(node)
        return ast.unparse(holder.targets[0]) if isinstance(holder, ast.Assign) else ""

    def shape(self, ref: Ref) -> tuple[int, ...] | None:
        return (seen := self.of(ref)) and seen.shape

    def number(self, ref: Ref) -> int | None:
        node = ref.node
        if (
            isinstance(node, ast.Call)
            and getattr(node.func, "id", "") == "len"
            and node.args
            and not ref.path
        ):
            seen = self.of(ref.at(node.args[0]))
            return seen and (seen.shape[0] if seen.shape else seen.value)
        if isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "shape" and not ref.path:
            shape, axis = self.shape(ref.at(node.value.value)), self._flow.selector(ref.at(node.slice))  # type: ignore[attr-defined]
            return shape[axis] if shape and type(axis) is int and -len(shape) <= axis < len(shape) else None
        seen = self.of(ref)
        return seen.value if seen and seen.kind == "int" else None


_observed: weakref.WeakKeyDictionary[Log, tuple[int, Observed]] = weakref.WeakKeyDictionary()


def observed_in(log: Log) -> Observed:
    if log not in _observed or _observed[log][0] != log.count:
        _observed[log] = log.count, Observed(log)
    return _observed[log][1]
