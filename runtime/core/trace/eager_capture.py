"""Mirrors the ops of an eager call as a solved graph, so that eager code has pictures and chains too."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from itertools import chain, repeat

from ..eager.signatures import declaration_of
from ..eager.tensor import Tensor
from ..ir.graph import Node, Value, Variable
from ..ir.naming import NameManager
from ..ir.op import Op, op
from ..ops._bases import Counted
from ..record import Frame, Recorder, call_stack, here
from ..record.policy import permits
from ..shapes.declarations import Declaration
from ..shapes.log import GraphLog
from ..shapes.scope import Scope
from .weight import Weight

MAX_NODES = 5000


@op("_hybridized")
class Hybridized(Counted):
    """The placeholder op in an eager graph for a call of a hybridized child, whose own graph is `graph`."""

    is_internal = True
    graph: int


class Capture:
    """Builds and logs the graph of one eager call of a block.

    Nothing is logged until an op runs, as the call may turn out to be wholly hybridized.
    """

    def __init__(self, recorder: Recorder, frame: Frame, inputs: Mapping[str, Tensor]) -> None:
        self._recorder, self._frame, self._inputs = recorder, frame, inputs
        self._weights: dict[int, Weight] = {}
        self._names = NameManager()
        self.is_started = False
        self.arguments: Sequence[str] = ()  # what the user's code calls the inputs

    @functools.cached_property
    def log(self) -> GraphLog:
        return GraphLog(self._recorder, "eager", self._frame)

    @functools.cached_property
    def scope(self) -> Scope:
        return Scope(self.log)

    def note_weight(self, tensor: Tensor, weight: Weight) -> None:
        self._weights[tensor.id] = weight

    def value_of(self, tensor: Tensor, input_name: str = "", argument: str = "") -> Value:
        if tensor.mirrored and tensor.mirrored[0] == self.log.id:
            return tensor.mirrored[1]
        if weight := self._weights.get(tensor.id):
            name, declaration = weight.name, weight._declaration()
        else:
            name = input_name or self._names.get(None, "array")
            declaration = declaration_of(tensor, "input" if input_name else "constant")
            declaration.argument = argument
        node = Node(Variable(), (), name, site=tensor.origin.made, frame=call_stack.frame if weight else None)
        self.scope.declare(node, declaration)
        tensor.mirrored = self.log.id, Value(node)
        return Value(node)

    def add(self, op: Op, inputs: Sequence[Tensor], name: str | None = None, hint: str = "") -> Node | None:
        """Solve an op that is about to run. A conflict raises here, where its chains are known."""
        if not self.is_started:
            self.is_started = True
            for (input_name, tensor), argument in zip(
                self._inputs.items(), chain(self.arguments, repeat(""))
            ):
                self.value_of(tensor, input_name, argument)
        if len(self.scope.nodes) >= MAX_NODES:
            self._recorder.report_cap("ops recorded per eager call", MAX_NODES)
            return None
        values = [self.value_of(tensor) for tensor in inputs]
        prefix = f"{call_stack.frame.block.name}_" if call_stack.frame else ""
        name = prefix + name if name else self._names.get(None, prefix + (hint or op.name.lower()))
        node = Node(op, values, name, site=here(), frame=call_stack.frame)
        self.scope.add(node)
        if met := op.divergence([tensor.shape for tensor in inputs]):
            permits(met[0], **met[1])
        return node

    def bind(self, node: Node, outputs: Sequence[Tensor]) -> None:
        for value, tensor in zip(node.outputs, outputs):
            found = self.scope.types[value]
            if not found.is_known or found.dtype.value is None:
                self.scope.observe(
                    value, Declaration(tensor.shape, tensor.dtype, earlier=tensor.typed), "observed"
                )
            tensor.mirrored, tensor.typed = (self.log.id, value), found

    def finish(self, outputs: Sequence[Tensor]) -> None:
        if self.is_started:
            self.log.finish([self.value_of(tensor) for tensor in outputs])
