"""The shapes, dtypes and numbers that the run recorded for expressions in the source."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import Any, NamedTuple

from ...flow import EACH, Ref, evaluate, flow_of
from ...flow.caching import per_log
from ...flow.syntax import callee_name, last_word, receiver_of, variable_name
from ...replay import Lineage, Log, Site
from ...replay.model import Sizes
from ...schema import events
from .call_names import operand_of

MAX_COPIES = 20
_CONVERSIONS = ("astype", "array", "asarray", "asnumpy", "as_in_context", "copy", "detach")


class Seen(NamedTuple):
    """One observed value.

    `kind` is "array" for one of ours; else "numpy", "image", "int", "list" or "tuple".
    """

    kind: str
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    value: int | None = None
    lineage: Lineage | None = None


class Observed:
    """An index from the user's expressions and variables to their observed values."""

    def __init__(self, log: Log) -> None:
        self._flow = flow_of(log)
        self._results: dict[ast.AST | None, Seen] = {}  # by expression
        self._batches: dict[
            tuple[ast.AST | None, tuple[object, ...]], Seen
        ] = {}  # by loader, and path to a field
        self.variables: dict[ast.AST, dict[str, Seen]] = defaultdict(dict)  # by scope
        self._read_lineage(log)
        heads = [log.lineages[head] for event in log.events_of(events.BackwardRan) for head in event.heads]
        trained = {each for head in heads for each in head.ancestry()}
        self._trained = {node for node, seen in self._results.items() if seen.lineage in trained}
        self._read_graphs(log)
        if heads:
            self._trained |= self._finished_graphs(log)
        for site, values in log.variables:
            self._read_variables(log, site, values)

    def _read_lineage(self, log: Log) -> None:
        for record in log.lineages.values():
            if record.shape and not record.is_weight and record.op not in ("batch", "gradient"):
                shape: Any = record.shape
                seen = Seen("array", shape, record.dtype, lineage=record)
                self._results[node := log.sources.expression(record.site)] = seen
                if isinstance(node, ast.Subscript) and record.parents:  # It also shows what was indexed.
                    whole = record.parents[0]
                    seen = Seen("array", known_shape(whole.shape), whole.dtype, lineage=whole)
                    self._results.setdefault(node.value, seen)
            elif record.shape and record.op == "batch":
                seen = Seen("array", known_shape(record.shape), record.dtype, lineage=record)
                self._batches[log.sources.expression(record.site), (EACH, record.attrs.get("field"))] = seen

    def _read_graphs(self, log: Log) -> None:
        for node in (node for graph in log.graphs.values() for node in graph.ops):
            if shape := known_shape(log.shape(node.outputs[0])):
                seen = Seen("array", shape, log.dtype(node.outputs[0]))
                self._results[log.sources.expression(node.site)] = seen

    def _finished_graphs(self, log: Log) -> set[ast.AST | None]:
        """The syntax in hybridized blocks that have never failed. Their ops leave no lineage of their own."""
        failed = {call.block.cls for call in log.calls.values() if call.failed}
        graphs = [x for x in log.graphs.values() if x.call and x.call.received != x.call.passed]
        nodes = (node for graph in graphs for node in graph.ops if node.block and node.block.method)
        return {log.sources.expression(x.site) for x in nodes if x.block and x.block.cls not in failed}

    def _read_variables(self, log: Log, site: Site | None, values: dict[str, events.Details]) -> None:
        if (syntax := log.sources.expression(site)) is None:
            return
        statement = self._flow.program.statement_of(syntax)
        for name, each in values.items():
            shape = tuple(each["shape"]) if "shape" in each else None
            number, lineage = each.get("value", each.get("length")), log.lineages.get(each.get("origin", 0))
            seen = Seen(each["kind"], shape, each.get("dtype"), number, lineage)
            self.variables[self._flow.program.scope_of(syntax)][name] = seen
            is_returned = isinstance(statement, ast.Return) and name == "return"
            is_result = is_returned or (_target_of(statement) == name and len(values) == 1)
            if is_result and isinstance(statement, ast.Return | ast.Assign):
                self._results[statement.value] = seen

    def was_trained_on(self, node: ast.AST) -> bool:
        """Whether the last array that `node` gave was one that a whole training step took."""
        return node in self._trained

    def of(self, ref: Ref) -> Seen | None:
        """What was seen of `ref`, or of an earlier expression with the same value."""
        for each in self._flow.copies(ref)[:MAX_COPIES]:
            if batch := self._batches.get((each.node, each.path)):
                return batch
            is_whole = isinstance(each.node, ast.expr) and not each.path
            if is_whole and (seen := self._results.get(each.node) or self._as_variable(each.node)):
                return seen
        return None

    def _as_variable(self, node: ast.expr) -> Seen | None:
        """A variable is seen with its last value, which tells nothing of earlier ones."""
        program = self._flow.program
        is_named = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
        name = ast.unparse(node) if is_named else _target_of(program.parent(node))
        if isinstance(node, ast.Subscript) and name not in self.variables[program.scope_of(node)]:
            name = _target_of(program.parent(node))
        if isinstance(node, ast.Name):
            scope, bound_by = program.lookup(node)[0], node.lineno - 1
        else:
            scope, bound_by = program.scope_of(node), node.lineno
        bindings = program.bindings(scope, name)
        is_final = len(bindings) <= 1 or bindings[-1].lineno <= bound_by
        return self.variables[scope].get(name) if is_final else None

    def shape(self, ref: Ref) -> tuple[int, ...] | None:
        """Also through conversions, which leave it as it is."""
        if (seen := self.of(ref)) is None and callee_name(ref.node) in _CONVERSIONS and not ref.path:
            operand = operand_of(ref.node)[0]
            return self.shape(ref.at(operand)) if operand else None
        return seen.shape if seen else None

    def number(self, ref: Ref) -> int | None:
        """Of a variable, of `len(x)` or of `x.shape[i]`."""
        node = None if ref.path else ref.node
        if isinstance(node, ast.Call) and variable_name(node.func) == "len" and node.args:
            seen = self.of(ref.at(node.args[0]))
            return seen and (seen.shape[0] if seen.shape else seen.value)
        if (
            isinstance(node, ast.Subscript)
            and last_word(node.value) == "shape"
            and (array := receiver_of(node.value))
        ):
            shape = self.shape(ref.at(array)) or ()
            axis = evaluate(self._flow, ref.at(node.slice))
            return shape[axis] if type(axis) is int and -len(shape) <= axis < len(shape) else None
        seen = self.of(ref)
        return seen.value if seen and seen.kind == "int" else None


def _target_of(statement: ast.AST | None) -> str:
    return ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else ""


def known_shape(shape: Sizes | None) -> tuple[int, ...] | None:
    """`shape`, if all its sizes are known."""
    return tuple(size for size in shape if size is not None) if shape and None not in shape else None


observed_in = per_log(Observed)
