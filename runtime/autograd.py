"""`mx.autograd`: recording ops on the tape, and reverse-mode differentiation."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias, TypeVar

from .core import watch
from .core.devices import Context
from .core.devices.array_module import Array as DeviceArray
from .core.devices.slow_paths import host_work
from .core.eager import tape
from .core.eager.tensor import Tensor
from .core.errors import BadArgument, KindMismatch, NotRecorded, ShapeConflict
from .core.execute import backward as _backward
from .core.grad_mode import grad_mode
from .core.ir.env import Env
from .core.ir.graph import Node, Value, Variable
from .core.ops import custom
from .core.record.policy import permits
from .core.support.scopes import aside
from .core.trace.tracer import autograd_scope, tracing
from .frontend.array import Array
from .frontend.facade import Facade, is_facade
from .frontend.namespace import Namespace, namespace_for

__all__ = [
    "Function",
    "backward",
    "get_symbol",
    "grad",
    "is_recording",
    "is_training",
    "mark_variables",
    "pause",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
]

Entry = TypeVar("Entry")
Arrays: TypeAlias = Array | Sequence[Array]
HeadGrads: TypeAlias = Array | Sequence[Array | None] | None
Pullback: TypeAlias = Callable[..., list[DeviceArray | None]]


def is_recording() -> bool:
    return watch.mode_read("is_recording", grad_mode.taping) if tracing.trace else grad_mode.taping


def is_training() -> bool:
    return watch.mode_read("is_training", grad_mode.training) if tracing.trace else grad_mode.training


def set_recording(is_recording: bool) -> bool:
    if is_recording:
        watch.recording_begins()
    before, grad_mode.taping = grad_mode.taping, bool(is_recording)
    return before


def set_training(train_mode: bool) -> bool:
    before, grad_mode.training = grad_mode.training, bool(train_mode)
    return before


def record(train_mode: bool = True) -> AbstractContextManager[None]:
    watch.recording_begins()
    return autograd_scope(taping=True, training=bool(train_mode))


def pause(train_mode: bool = False) -> AbstractContextManager[None]:
    return autograd_scope(taping=False, training=bool(train_mode))


def train_mode() -> AbstractContextManager[None]:
    return autograd_scope(training=True)


def predict_mode() -> AbstractContextManager[None]:
    return autograd_scope(training=False)


def _listed(arrays: Entry | Sequence[Entry]) -> list[Entry]:
    return list(arrays) if isinstance(arrays, list | tuple) else [arrays]  # type: ignore[list-item]


def _heads(heads: Arrays, head_grads: HeadGrads) -> tuple[list[Tensor], list[Tensor | None]]:
    tensors = [head._tensor("backward") for head in _listed(heads)]
    grads: list[Array | None] = [None] * len(tensors) if head_grads is None else _listed(head_grads)
    if len(grads) != len(tensors):
        raise BadArgument(f"there are {len(grads)} head gradients for {len(tensors)} heads")
    return tensors, [None if each is None else each._tensor("backward") for each in grads]


def mark_variables(variables: Arrays, gradients: Arrays, grad_reqs: str | Sequence[str] = "write") -> None:
    """Collect the gradient of each of `variables` in the matching array of `gradients`."""
    variables = _listed(variables)
    requests = [grad_reqs] * len(variables) if isinstance(grad_reqs, str) else grad_reqs
    if not len(variables) == len(_listed(gradients)) == len(requests):
        raise BadArgument("mark_variables takes one gradient array and one request for each variable")
    for variable, gradient, request in zip(variables, _listed(gradients), requests):
        if variable.shape != gradient.shape:
            raise ShapeConflict(f"an array of {variable.shape} cannot keep its gradient in {gradient.shape}")
        tape.attach_grad(variable._tensor("mark_variables"), request, gradient._tensor("mark_variables"))


def backward(
    heads: Arrays, head_grads: HeadGrads = None, retain_graph: bool = False, train_mode: bool = True
) -> None:
    """Write the gradients of `heads` into the arrays that collect them."""
    with grad_mode.using(training=train_mode):
        _backward.backward(*_heads(heads, head_grads), retain_graph)


def grad(
    heads: Arrays,
    variables: Arrays,
    head_grads: HeadGrads = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[Array]:
    """The gradients of `heads` with respect to `variables`, as a list of new arrays even for one.

    A variable is an array with `attach_grad()`, or any result that was recorded from one. `create_graph`
    records the gradients in turn.
    """
    arrays = _listed(variables)
    tensors = [each._tensor("grad") for each in arrays]
    if not all(map(tape.is_tracked, tensors)):
        raise NotRecorded(
            "cannot differentiate with respect to an array that neither had attach_grad() called nor was "
            "recorded from one that had"
        )
    sources = [tensor.source for tensor in tensors]
    retain = create_graph if retain_graph is None else retain_graph
    with grad_mode.using(training=train_mode):
        found = _backward.backpropagate(
            *_heads(heads, head_grads), retain_graph=retain, create_graph=create_graph, wanted=sources
        )
    if not create_graph:
        watch.gradients_given()
    with grad_mode.using(taping=create_graph):
        return [
            array._of([found[source]]).copy()
            if source in found
            else array._namespace.call("zeros_like", array)
            for array, source in zip(arrays, sources)
        ]


def get_symbol(x: Array) -> Any:
    """The recorded computation of `x`. Each array that entered it from outside is a variable."""
    head = x._tensor("get_symbol").source
    if not isinstance(head, tape.Output) or head.entry.is_freed:
        raise NotRecorded("get_symbol needs a result of `with autograd.record():`, before its backward")
    entries, stack = {head.entry}, [head.entry]
    while stack:
        for source in stack.pop().sources:
            if isinstance(source, tape.Output) and source.entry not in entries and not source.entry.is_freed:
                entries.add(source.entry)
                stack.append(source.entry)
    nodes: dict[tape.Entry, Node] = {}
    variables: dict[int, Value] = {}

    def value_of(source: object, saved: Tensor) -> Value:
        if isinstance(source, tape.Output) and source.entry in nodes:
            return Value(nodes[source.entry], source.position)
        fresh = Value(Node(Variable(), (), f"var{len(variables)}"))
        return variables.setdefault(id(saved.data), fresh)

    for entry in sorted(entries, key=lambda entry: entry.id):
        inputs = list(map(value_of, entry.sources, entry.inputs))
        nodes[entry] = Node(entry.op, inputs, f"node_{len(nodes)}", site=entry.site)
    return namespace_for(True, x._namespace.numpy).facade._from_values(
        [Value(nodes[head.entry], head.position)]
    )


def _spread(grad: DeviceArray, shape: tuple[int, ...], device: Context, who: str) -> DeviceArray:
    """MXNet assigns a user's gradient to an array of the input's shape, which broadcasts it."""
    try:
        return grad if grad.shape == shape else device.xp.broadcast_to(grad, shape).copy()
    except ValueError:
        raise ShapeConflict(f"{who} returned a gradient of {grad.shape} for an input of {shape}") from None


class Function:
    """A differentiable function with a hand-written gradient.

    Define `forward(*inputs)` and `backward(*output_grads)`. In a trace, `forward` is first tried on arrays of
    ones, to learn the shapes that it gives.
    """

    saved_tensors: tuple[Array, ...] = ()
    _calls = 0

    def forward(self, *inputs: Any) -> Any:
        raise NotImplementedError

    def backward(self, *output_grads: Any) -> Any:
        raise NotImplementedError

    def save_for_backward(self, *arrays: Array) -> None:
        self.saved_tensors = arrays

    def __call__(self, *inputs: Facade) -> Any:
        if not inputs or not all(map(is_facade, inputs)):
            raise KindMismatch(f"{type(self).__name__} takes only arrays; pass other values to its __init__")
        namespace = inputs[0]._namespace
        arrays = namespace_for(False, namespace.numpy)
        if all(isinstance(each._handle, Tensor) for each in inputs):
            tensors = [each._handle for each in inputs]
            self._calls += 1
            with aside():
                result = self.forward(*(arrays.wrap(tensor.detached()) for tensor in tensors))
            outputs = [tensor.detached() for tensor in self._returned(result, "forward")]
            if grad_mode.taping:
                op = custom.Function(label=type(self).__name__, count=len(outputs), probe=None, run=None)  # type: ignore[arg-type]
                pullback = self._pullback(arrays, tensors[0].device, [tensor.shape for tensor in tensors])
                tape.record_op(op, tensors, outputs, outputs[0].origin.made, pullback)
            wrapped = [arrays.wrap(tensor) for tensor in outputs]
            return tuple(wrapped) if isinstance(result, list | tuple) else wrapped[0]
        return self._trace(namespace, arrays, inputs)

    def _returned(self, result: Any, method: str) -> list[Any]:
        """The tensors in what the user's method returned. A gradient may be None."""
        for each in _listed(result):
            if not is_facade(each) and (each is not None or method == "forward"):
                raise KindMismatch(
                    f"{type(self).__name__}.{method} must return MXNet arrays, not a {type(each).__name__}"
                )
        return [None if each is None else each._tensor(method) for each in _listed(result)]

    def _pullback(self, arrays: Namespace, device: Context, shapes: Sequence[tuple[int, ...]]) -> Pullback:
        snapshot = copy.copy(self)  # A later call of this instance replaces what it saved.

        def pullback(*grads: DeviceArray) -> list[DeviceArray | None]:
            owner = self if self._calls == snapshot._calls else snapshot
            with aside(), host_work.using(op=type(self).__name__):
                result = owner.backward(*(arrays.wrap(Tensor(each, device)) for each in grads))
            found, who = self._returned(result, "backward"), f"{type(self).__name__}.backward"
            if len(found) != len(shapes):
                raise BadArgument(f"{who} returned {len(found)} gradients for {len(shapes)} inputs")
            return [
                None if each is None else _spread(each.data, shape, device, who)
                for each, shape in zip(found, shapes)
            ]

        return pullback

    def _trace(self, namespace: Namespace, arrays: Namespace, inputs: Sequence[Facade]) -> object:
        if tracing.inlines_functions:
            result = self.forward(*(each._as(symbolic=False) for each in inputs))
            outputs = [each._as(symbolic=namespace.symbolic) for each in _listed(result)]
            return tuple(outputs) if isinstance(result, list | tuple) else outputs[0]
        if tracing.trace is None or not permits("array-in-trace", use="an autograd.Function"):
            return self.forward(*inputs)

        traced_on = tracing.trace.device

        def run(env: Env, given: Sequence[DeviceArray]) -> custom.Launched:
            twin = copy.copy(self)  # Each run saves its own arrays.
            tensors = [Tensor(each, env.device) for each in given]
            with aside(), host_work.using(op=type(self).__name__):
                result = twin.forward(*map(arrays.wrap, tensors))
            pullback = twin._pullback(arrays, env.device, [each.shape for each in given])
            vars(pullback)["written"] = [index for index, each in enumerate(tensors) if each.version.count]
            return [tensor.data for tensor in twin._returned(result, "forward")], pullback

        def probe(types: custom.Types) -> custom.Types:
            device = traced_on
            stream, xp = device.random.bit_generator.state, device.xp
            results, _ = run(Env(xp, device, (), ()), [xp.ones(*each) for each in types])
            device.random.bit_generator.state = stream
            return [(each.shape, each.dtype) for each in results]

        with tracing.trace.guarding(False):
            types = [(tuple(map(int, each.shape)), each.dtype) for each in inputs]
        op = custom.Function(
            label=type(self).__name__,
            count=len(probe(types)),
            probe=probe,
            run=run,
            user=self,
            takes_numpy=namespace.numpy,
        )
        result = namespace.apply(op, *inputs, hint=type(self).__name__.lower())
        return result if op.count == 1 else tuple(result)
