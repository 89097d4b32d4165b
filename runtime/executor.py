"""`Executor`: runs a Symbol on the arrays that it is bound to."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from .core import watch
from .core.backends import default_backend
from .core.compat.dialect import dialect
from .core.compile.cache import Ledger
from .core.compile.decision_text import BACKEND
from .core.devices import Context
from .core.eager import tape
from .core.eager.signatures import declaration_of
from .core.eager.tensor import Tensor
from .core.errors import BadArgument, KindMismatch, NotRecorded, ShapeConflict, suggestion
from .core.execute.backward import backward
from .core.execute.graph_lineage import Outline
from .core.execute.observers import observing
from .core.execute.run import run_graph
from .core.grad_mode import grad_mode
from .core.ir.graph import Graph, Node, Value
from .core.ir.op import Op
from .core.ops.custom import Custom
from .core.passes.partition import named_like, partition
from .core.passes.specialize import specialize
from .core.record import birthplace, lineage
from .core.shapes.scope import Scope, solve
from .core.sparse.arrays import DENSE, stype_of, zeros_on
from .core.sparse.inference import infer_stypes
from .core.support.scopes import aside
from .frontend.array import Array
from .frontend.monitoring import Listener, monitored
from .frontend.namespace import Namespace, namespace_for

__all__ = ["Executor"]

# The operators whose outputs need no head gradient.
_OWN_GRADIENT = {"BlockGrad", "MakeLoss", "make_loss", "SoftmaxOutput", "SVMOutput"}
_OWN_GRADIENT |= {"LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput"}

Entry = TypeVar("Entry")
ByName: TypeAlias = Mapping[str, Entry] | Sequence[Entry]  # A list is in the order of the symbol's names.
GradReq: TypeAlias = str | ByName[str]


class Bindable(Protocol):
    """What an executor needs of a Symbol, whose own module imports this one."""

    _namespace: ClassVar[Namespace]

    @property
    def _graph(self) -> Graph: ...
    @classmethod
    def _from_values(cls, values: Sequence[Value]) -> Self: ...
    def list_arguments(self) -> list[str]: ...
    def list_auxiliary_states(self) -> list[str]: ...
    def list_outputs(self) -> list[str]: ...
    def infer_shape(self, **named: Sequence[int]) -> Any: ...
    def debug_str(self) -> str: ...


def _named(names: Sequence[str], given: ByName[Entry] | None, what: str) -> dict[str, Entry | None]:
    """An entry for each name, from a dict or from a list in that order; None where there is none."""
    if given is not None and not isinstance(given, Mapping):
        if len(given) != len(names):
            raise BadArgument(f"{what} has {len(given)} entries, but the symbol takes {len(names)}: {names}")
        given = dict(zip(names, given))
    return {name: (given or {}).get(name) for name in names}


def _arrays(names: Sequence[str], given: ByName[Array | None] | None, what: str) -> dict[str, Array]:
    arrays: dict[str, Any] = _named(names, given, what)
    if missing := [name for name, array in arrays.items() if array is None]:
        raise BadArgument(f"{what} lacks {', '.join(missing)}")
    for name, array in arrays.items():
        if not isinstance(array, Array):
            raise KindMismatch(
                f"{what} holds a {type(array).__name__} for {name!r}, where an array is needed"
            )
    return arrays


def gradient_requests(names: Sequence[str], grad_req: GradReq) -> dict[str, str]:
    """The request for each argument, from one for all, a list or a dict."""
    given = _named(names, [grad_req] * len(names) if isinstance(grad_req, str) else grad_req, "grad_req")
    if stray := next((each for each in given.values() if each not in ("write", "add", "null", None)), None):
        raise BadArgument(f"grad_req must be 'write', 'add' or 'null', not {stray!r}")
    return {name: request or "null" for name, request in given.items()}


def copy_into(target: Array, source: Array | np.ndarray, name: str) -> None:
    """Write an array of ours or of NumPy's, from any device, into the bound array `name`."""
    if not hasattr(source, "shape"):
        raise KindMismatch(f"{name!r} takes an array, not a {type(source).__name__}")
    if source.shape != target.shape:
        raise ShapeConflict(f"{name!r} is bound with the shape {target.shape}, but was given {source.shape}")
    target._handle.overwrite(source._tensor(name).data if isinstance(source, Array) else source)
    target._handle.inherit(
        source._handle.origin
        if isinstance(source, Array)
        else lineage.source(birthplace(), target._handle.data)
    )


def _needs_no_head(op: Op) -> bool:
    return op.name in _OWN_GRADIENT or not op.differentiable


def _keep_custom_operator(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
    return node.copy(node.op.stateful(), inputs).outputs if isinstance(node.op, Custom) else None


class Executor:
    """Runs a Symbol forwards and backwards on the arrays in `arg_dict`, `grad_dict` and `aux_dict`.

    Under 1.x rules each `forward` overwrites the same `outputs`; under 2.0 it makes new ones.
    """

    def __init__(
        self,
        symbol: Bindable,
        ctx: Context,
        args: ByName[Array | None],
        args_grad: ByName[Array | None] | None,
        grad_req: GradReq,
        aux_states: ByName[Array | None] | None,
    ) -> None:
        names = symbol.list_arguments()
        self._symbol, self._ctx, self._requests = symbol, ctx, gradient_requests(names, grad_req)
        self._namespace = namespace_for(False, symbol._namespace.numpy)
        self.arg_dict = _arrays(names, args, "args")
        self.aux_dict = _arrays(symbol.list_auxiliary_states(), aux_states, "aux_states")
        self.grad_dict: dict[str, Any] = _named(names, args_grad, "args_grad")
        self.arg_arrays = [self.arg_dict[name] for name in names]
        self.grad_arrays = [self.grad_dict[name] for name in names]
        self.aux_arrays = list(self.aux_dict.values())
        for name, grad in self.grad_dict.items():
            if grad is None:
                self._requests[name] = "null"
            elif grad.shape != (shape := self.arg_dict[name].shape):
                raise ShapeConflict(f"{name!r} has the shape {shape}, but its gradient array {grad.shape}")
        self._heads: list[Tensor] | None = None
        self._leaves: list[tape.Leaf] = []
        self._has_run = False
        self._monitored: Graph | None = None
        self._plan(symbol._graph)

    def _tensors(self) -> dict[str, Tensor]:
        return {name: array._tensor("bind") for name, array in (self.arg_dict | self.aux_dict).items()}

    def _plan(self, graph: Graph) -> None:
        tensors = self._tensors()
        known = {value.node: declaration_of(tensors[value.name]) for value in graph.inputs}
        scope = solve(graph, known, Scope.recorded("symbol"))
        if scope.log:
            scope.log.finish(graph.outputs)
        concrete, backend = specialize(graph, scope), default_backend()
        twins = concrete.rewrite(_keep_custom_operator)
        self._graph = self._partitioned = Graph([twins[value] for value in concrete.outputs], concrete.inputs)
        found = {twin: scope.types[value] for value, twin in twins.items() if value in scope.types}
        self._outline = Outline(self._graph, found)
        if backend is not None:
            self._partitioned = partition(self._graph, backend, scope.log, found)
        self._logged = scope.log and scope.log.id
        self._ledger = Ledger(at_once=True) if backend and backend.name == BACKEND else None
        self._output_types = [scope.types[value] for value in graph.outputs]
        is_static = all(each.is_known and each.dtype.value is not None for each in self._output_types)
        types = self._output_types if is_static and not dialect.gluon2 else []
        stypes = infer_stypes(graph, [stype_of(tensors[x.name].data) for x in graph.inputs], scope.types)
        self.outputs: list[Array] = [
            self._zeros(each.sizes, each.dtype.value, stypes[value])
            for each, value in zip(types, graph.outputs)
        ]

    def _zeros(self, shape: Any, dtype: Any, stype: str) -> Array:
        return self._namespace.wrap(Tensor(zeros_on(self._ctx, stype, shape, dtype), self._ctx))

    @property
    def output_dict(self) -> dict[str, Array]:
        return dict(zip(self._symbol.list_outputs(), self.outputs))

    def forward(self, is_train: bool = False, **arrays: Array | np.ndarray) -> list[Array]:
        """Run the graph, after copying `arrays` into the arguments that they name."""
        for name, array in arrays.items():
            copy_into(self._bound(self.arg_dict, name, "argument"), array, name)
        if is_train:
            watch.recording_begins()
        results = self._run(is_train, taping=is_train)
        self._has_run = True
        if not dialect.gluon2 and [each.shape for each in self.outputs] == [each.shape for each in results]:
            for output, tensor in zip(self.outputs, results):
                output._handle.overwrite(tensor.data)
                output._handle.origin = tensor.origin
        else:
            self.outputs = [
                self._namespace.wrap(Tensor.from_host(each.data, self._ctx, origin=each.origin))
                for each in results
            ]
        return list(self.outputs)

    def _run(self, training: bool, taping: bool) -> list[Tensor]:
        tensors = {name: tensor.detached() for name, tensor in self._tensors().items()}
        self._heads, self._leaves = None, []
        for name, request in self._requests.items():
            if taping and request != "null":
                tape.attach_grad(tensors[name], request, self.grad_dict[name]._tensor("bind"))
                self._leaves.append(tensors[name].source)
        graph = self._monitored or self._partitioned
        with (
            aside(),
            grad_mode.using(taping=bool(self._leaves), training=bool(training)).also(
                observing, graph=self._logged
            ),
        ):
            results = run_graph(
                graph, [tensors[value.name] for value in graph.inputs], self._ctx, self._ledger
            )
            with grad_mode.using(taping=taping):
                self._outline.label([tensors[value.name] for value in self._graph.inputs], results)
        self._heads = results if taping else None
        return results

    def backward(self, out_grads: Array | ByName[Array | None] | None = None, is_train: bool = True) -> None:
        """Write the gradients into `grad_dict`. A head gradient that is left out is all ones."""
        if not self._has_run:
            raise NotRecorded("call forward() before backward()")
        if all(request == "null" for request in self._requests.values()):
            return
        heads = self._heads or self._run(training=False, taping=True)  # Inference keeps no tape.
        names = self._symbol.list_outputs()
        if isinstance(out_grads, Mapping):
            out_grads = [out_grads.get(name) for name in names]
        given: list[Array | None] = (
            [out_grads] if isinstance(out_grads, Array) else list(out_grads or [None] * len(heads))
        )
        while len(given) < len(heads) and _needs_no_head(self._graph.outputs[len(given)].node.op):
            given.append(None)
        if len(given) != len(heads):
            raise BadArgument(f"there are {len(given)} head gradients for the outputs {names}")
        for leaf in self._leaves:
            if leaf.request == "write":  # It stays zero if no output depends on it.
                leaf.grad.overwrite(0)
        seeds = [None if each is None else each.as_in_context(self._ctx)._handle for each in given]
        if pairs := [pair for pair in zip(heads, seeds) if tape.is_tracked(pair[0])]:
            with grad_mode.using(training=bool(is_train)):
                backward([head for head, _ in pairs], [seed for _, seed in pairs], retain_graph=True)

    def _bound(self, arrays: Mapping[str, Array], name: str, what: str) -> Array:
        if name not in arrays:
            raise BadArgument(f"the symbol has no {what} {name!r}.{suggestion(name, arrays)}", argument=name)
        return arrays[name]

    def copy_params_from(
        self,
        arg_params: Mapping[str, Array | np.ndarray],
        aux_params: Mapping[str, Array | np.ndarray] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        for given, bound, what in (
            (arg_params, self.arg_dict, "argument"),
            (aux_params or {}, self.aux_dict, "auxiliary state"),
        ):
            for name, array in given.items():
                if name in bound or not allow_extra_params:
                    copy_into(self._bound(bound, name, what), array, name)

    def reshape(
        self, partial_shaping: bool = False, allow_up_sizing: bool = False, **shapes: Sequence[int]
    ) -> Executor:
        """An executor for other input shapes, which shares this one's memory wherever it is large enough."""
        arguments, _, auxiliary = self._symbol.infer_shape(**shapes)
        if arguments is None:
            raise ShapeConflict(f"the shapes of {', '.join(shapes)} do not decide those of all arguments")
        wanted = dict(zip(self._symbol.list_arguments() + list(self.aux_dict), arguments + auxiliary))

        def resized(name: str, array: Array) -> Array:
            if array.shape == (shape := wanted[name]):
                return array
            change = f"{name!r} would change from {array.shape} to {shape}"
            if name not in shapes and not partial_shaping:
                raise ShapeConflict(f"{change}; name it, or pass partial_shaping=True")
            if array.stype != DENSE:
                return self._zeros(shape, array.dtype, array.stype)
            if math.prod(shape) <= array.size:
                old = array._handle
                data = old.data.reshape(-1)[: math.prod(shape)].reshape(shape)
                return self._namespace.wrap(Tensor(data, old.device, version=old.version))
            if not allow_up_sizing:
                raise ShapeConflict(f"{change}, which needs more memory; pass allow_up_sizing=True")
            return self._zeros(shape, array.dtype, DENSE)

        args, grads, states = (
            {name: resized(name, array) for name, array in arrays.items() if array is not None}
            for arrays in (self.arg_dict, self.grad_dict, self.aux_dict)
        )
        return Executor(self._symbol, self._ctx, args, grads, self._requests, states)

    def set_monitor_callback(
        self, callback: Callable[[str, Array], object], monitor_all: bool = False
    ) -> None:
        """Call `callback(name, array)` for each op's outputs and gradients, and its inputs if asked."""
        listener = Listener(
            lambda name, operator, array: callback(name, array), monitor_all, is_executor=True
        )
        self._monitored = monitored(self._graph, listener, self._ctx)

    def get_optimized_symbol(self) -> Any:
        return self._symbol._from_values(named_like(self._partitioned.outputs, self._graph.outputs))

    def debug_str(self) -> str:
        return self._symbol.debug_str()
