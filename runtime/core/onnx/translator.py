"""Translating a graph to ONNX nodes, by applying each op's rule."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import record
from ..devices import Context
from ..eager.tensor import Tensor
from ..errors import MXNetError
from ..execute.observers import observing
from ..execute.run import run_op
from ..export.operands import SizedFunctional
from ..export.output_types import Inference, Result
from ..export.refusals import Refusal
from ..export.rule_table import RuleTable
from ..export.sizes import Extent, NeedsNumber, all_known, are_same, rebased, size_of, with_sizes
from ..grad_mode import grad_mode
from ..ir.functional import Operand
from ..ir.graph import Graph, Node, Value, postorder
from ..ir.op import Op, defines
from ..ir.size import Apply, Expression, Read, Size, concrete, map_sizes
from ..ops.control_flow import LoopSlice, LoopState
from ..support.scopes import aside
from .builder import Builder
from .terms import INT64, Lifted, Term

# A constant is computed now unless that makes the file larger by more than this many bytes.
MAX_FOLDED_GROWTH = 2048
Made = Term | Sequence[Term] | None  # what a rule returns; with None, its op is expanded


class _Blocked(Exception):
    """An input is missing, because of a refusal that is already noted."""


class Translator(Builder):
    """A `Builder` that also translates our ops to ONNX, which rules get as `b`.

    `results` are the current op's types.

    `variable` gives the term for a variable that `bind` did not. `closing` gives the shape of a node that
    leaves it to inference. Without them the graph is part of a plan, whose Sizes are already right.
    """

    def __init__(
        self,
        rules: RuleTable[Made],
        variable: Callable[[Value], Term] | None = None,
        closing: Callable[[Node], Sequence[Extent]] | None = None,
    ) -> None:
        super().__init__()
        self._rules = rules
        self.refused: dict[Node, str] = {}
        self.results: list[Result] = []
        self._variable, self._closing, self._inference = variable, closing, Inference()
        self._terms: ChainMap[Value, Term | None] = ChainMap()
        self.F = SizedFunctional(self._applied, self._inference.results)

    @property
    def result(self) -> Result:
        return self.results[0]

    def bind(self, terms: Mapping[Value, Term]) -> None:
        self._terms.update(terms)

    def translate(self, values: Sequence[Value]) -> list[Term]:
        """The terms for `values`. They are meaningless, or too few, if anything was `refused`."""
        order = postorder(values, self._terms)
        for node in order:
            if isinstance(node.op, LoopSlice | LoopState):  # Only a size may be read through one.
                self.refused[node] = "a value from the body of a loop is used outside it"
        with aside(), grad_mode.using(training=False).also(observing, observer=None), record.paused():
            try:
                return self._resolved(values, order)
            except _Blocked:
                return []

    def inline(self, graph: Graph, inputs: Sequence[Term]) -> list[Term]:
        """The outputs of a subgraph."""
        outer, label = self._terms, self.label
        self._terms = outer.new_child(dict(zip(graph.inputs, inputs)))
        try:
            return self._resolved(graph.outputs, graph.nodes)
        finally:
            self._terms, self.label = outer, label

    def _resolved(self, values: Sequence[Value], order: Sequence[Node] | None = None) -> list[Term]:
        for node in postorder(values, self._terms) if order is None else order:
            if node.is_variable and Value(node) not in self._terms:
                assert self._variable is not None
                self._terms.maps[-1][Value(node)] = self._variable(Value(node))
            elif not node.is_variable and Value(node) not in self._terms.maps[0]:
                self._terms.update(zip(node.outputs, self._node(node)))
        return _present([self._terms[value] for value in values])

    def _node(self, node: Node) -> Sequence[Term | None]:
        inputs = [self._terms[value] for value in node.inputs]
        op = node.op
        try:
            if (why := self._rules.why_no_rule(op)) and not self._is_constant(op, inputs):
                raise Refusal(why)
            if any(term is None for term in inputs):
                self._note_unsupported(op)
            present = _present(inputs)
            if op.sized and self._variable is None:
                op = op.replace()
            elif op.sized:
                op = op.replace(**{key: map_sizes(item, self._size_here) for key, item in op.sized.items()})
            if op.is_open:
                if self._closing is None:
                    raise Refusal("its shape is left to inference")
                op = op.closed(tuple(self._closing(node)))
            self.label = node.name
            return self.apply(op, *present)
        except NeedsNumber as need:
            need.node = need.node or node
            raise
        except Refusal as refusal:
            self.refused[node] = str(refusal)
        except _Blocked:
            pass
        return [None] * op.output_count

    def _note_unsupported(self, op: Op) -> None:
        """In bodies that cannot be translated for want of an input, so that one attempt names everything."""
        for node in (node for body in op.subgraphs for node in body.nodes):
            if why := self._rules.why_no_rule(node.op):
                self.refused[node] = why
            self._note_unsupported(node.op)

    def _size_here(self, size: Size) -> object:
        return rebased(size.expression, self._read)

    def _read(self, read: Read) -> Extent:
        return self._resolved([read.value])[0].shape[read.axis]

    def holds(self, expression: Expression, answer: Any) -> Any:
        """Whether a trace's expression over sizes has this answer: a Size, if that varies."""
        with aside(), grad_mode.using(training=False).also(observing, observer=None), record.paused():
            return rebased(Apply(np.equal, (expression, answer)), self._read)

    def require(self, condition: Lifted, message: str) -> Term:
        """A zero that fails to compute unless `condition` holds. ONNX cannot assert, but checks indices."""
        self.label = message
        return self.constant([0], INT64).at(0, 1 - self.lift(condition, INT64))

    def _applied(self, target: Op | Graph, inputs: Sequence[Term]) -> list[Term]:
        return self.inline(target, inputs) if isinstance(target, Graph) else self.apply(target, *inputs)

    def apply(self, op: Op, *inputs: Term) -> list[Term]:
        """Any of our ops, on terms with shapes."""
        rule, outer = self._rules.rule_for(op), self.results
        if rule and rule.is_typed:
            made = rule.function(self, with_sizes(op), *inputs)
            assert made is not None
            return _listed(made)
        results = self._inference.results(op, inputs)
        if self._is_constant(op, inputs) and (self._rules.why_no_rule(op) or _is_small(results, inputs)):
            return self.folded(op, inputs)
        if why := self._rules.why_no_rule(op):
            raise Refusal(why)
        self.results = results
        try:
            made = rule.function(self, with_sizes(op), *inputs) if rule else None
            if made is None:
                made = with_sizes(op).expand(self.F, *self.F.wrap(inputs))
        finally:
            self.results = outer
        return [self.typed(term, result) for term, result in zip(_listed(made), results, strict=True)]

    def typed(self, term: Term, result: Result) -> Term:
        """Rules need not mind the result's dtype, nor that the legacy ops give (1,) for a scalar."""
        term = term.astype(result.dtype)
        is_single = result.example in ((), (1,)) and all(type(size) is int for size in result.shape)
        if is_single and not (term.shape is not None and are_same(term.shape, result.shape)):
            term = term.reshape(all_known(result.shape))
        known = term.shape if term.shape is not None else [None] * len(result.shape)
        shape = [own if size is None else size for size, own in zip(result.shape, known, strict=True)]
        return self.sized(term, shape, result.example)

    def sized(self, term: Term, shape: Sequence[Extent | None], example: Sequence[Extent | None]) -> Term:
        """`term` with `shape`, in which each None becomes a size that is read from it."""
        pairs = enumerate(zip(shape, concrete(example)))
        return term.shaped([size_of(term, axis, n) if size is None else size for axis, (size, n) in pairs])

    def _is_constant(self, op: Op, inputs: Sequence[Term | None]) -> bool:
        is_pure = not (op.is_random or op.sized or op.subgraphs) or defines(type(op), "launch")
        return is_pure and all(term is not None and term.value is not None for term in inputs)

    def folded(self, op: Op, inputs: Sequence[Term]) -> list[Term]:
        """The outputs of an op on constants, as constants. Even the user's Python can be run now."""
        host, runs_python = Context("cpu"), defines(type(op), "launch")

        def run() -> list[np.ndarray]:
            arrays = [(np.array if runs_python else np.asarray)(term.value, order="C") for term in inputs]
            return [each.data for each in run_op(op, [Tensor(array, host) for array in arrays], host)]

        try:
            outputs = run()
            if runs_python and not all(map(np.array_equal, outputs, run())):
                raise Refusal("it runs Python code, whose results change from call to call")
        except MXNetError as error:
            raise Refusal(str(error)) from None
        return [self.constant(each, name=self.label if each.size > 16 else "") for each in outputs]


def _present(terms: Sequence[Term | None]) -> list[Term]:
    found = [term for term in terms if term is not None]
    if len(found) < len(terms):
        raise _Blocked
    return found


def _is_small(results: Sequence[Result], inputs: Sequence[Term]) -> bool:
    before = sum(term.value.nbytes for term in inputs if term.value is not None)
    return sum(math.prod(r.example) * r.dtype.itemsize for r in results) <= before + MAX_FOLDED_GROWTH


def _listed(made: Term | Operand | Sequence[Term | Operand]) -> list[Term]:
    items = made if isinstance(made, Sequence) else [made]
    return [each.handle if isinstance(each, Operand) else each for each in items]
