"""A Symbol bound to arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.devices import Context
from ..core.eager import tape
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument, NotRecorded
from ..core.execute.backward import backward
from ..core.execute.run import program_for
from ..core.execute.signatures import declaration_of
from ..core.ir.graph import Graph
from ..core.passes.specialize import specialize
from ..core.shapes.log import GraphLog
from ..core.shapes.scope import Scope, solve
from ..core.state import state
from ..frontend.namespace import namespace_for


def _named(names: Sequence[str], arrays: Any, what: str, required: bool = True) -> dict[str, Any]:
    if not isinstance(arrays, Mapping):
        arrays = arrays or []
        if len(arrays) != len(names) and (required or arrays):
            raise BadArgument(f"{what} has {len(arrays)} arrays, but the symbol takes {len(names)}: {names}")
        arrays = dict(zip(names, arrays))
    if required and (missing := [name for name in names if name not in arrays]):
        raise BadArgument(f"{what} lacks {', '.join(missing)}")
    return {name: arrays[name] for name in names if arrays.get(name) is not None}


class Executor:
    """Runs a Symbol forwards and backwards on the arrays in `arg_dict`, `grad_dict` and `aux_dict`."""

    def __init__(
        self, symbol: Any, ctx: Context, args: Any, args_grad: Any, grad_req: Any, aux_states: Any
    ) -> None:
        names = symbol.list_arguments()
        self._symbol, self._ctx = symbol, ctx
        self.arg_dict = _named(names, args, "args")
        self.aux_dict = _named(symbol.list_auxiliary_states(), aux_states, "aux_states")
        self.grad_dict = _named(names, args_grad, "args_grad", required=False)
        requests = [grad_req] * len(names) if isinstance(grad_req, str) else grad_req
        self._grad_req = _named(names, requests, "grad_req", required=False)
        self.outputs: list[Any] = []
        self._heads: list[Tensor] | None = None
        self._graph = self._plan(symbol._graph)

    def _tensors(self, graph: Graph) -> list[Tensor]:
        arrays = self.arg_dict | self.aux_dict
        return [arrays[value.name]._tensor("bind") for value in graph.inputs]

    def _plan(self, graph: Graph) -> Graph:
        known = {
            value.node: declaration_of(tensor) for value, tensor in zip(graph.inputs, self._tensors(graph))
        }
        scope = solve(graph, known, Scope(GraphLog.start("symbol")))
        if scope.log:
            scope.log.finish(graph.outputs)
        return specialize(graph, scope)

    def forward(self, is_train: bool = False, **arrays: Any) -> list[Any]:
        for name, array in arrays.items():
            if name not in self.arg_dict:
                raise BadArgument(f"the symbol has no argument {name!r}")
            self.arg_dict[name][:] = array
        inputs = [tensor.detached() for tensor in self._tensors(self._graph)]
        for value, tensor in zip(self._graph.inputs, inputs):
            if value.name in self.grad_dict:
                tape.attach_grad(
                    tensor, self._grad_req.get(value.name, "null"), self.grad_dict[value.name]._handle
                )
        with state.using(taping=bool(self.grad_dict), training=bool(is_train)):
            self._heads = program_for(self._graph).run(inputs, self._ctx)
        arrays_of = namespace_for(False, self._symbol._namespace.numpy)
        self.outputs = [arrays_of.wrap(tensor.detached()) for tensor in self._heads]
        return self.outputs

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        if self._heads is None:
            raise NotRecorded("call forward() before backward()")
        if self.grad_dict:
            given = out_grads if isinstance(out_grads, list | tuple) else [out_grads] * len(self._heads)
            backward(
                self._heads, [None if each is None else each._handle for each in given], retain_graph=True
            )
