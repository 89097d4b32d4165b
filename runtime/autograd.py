"""Recording computation, and differentiating it."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from .core.devices import default_device
from .core.eager import tape
from .core.eager.tensor import Tensor
from .core.errors import BadArgument, NotRecorded
from .core.execute import backward as _backward
from .core.ir.env import Env
from .core.ops import foreign
from .core.policy import permits
from .core.state import state
from .frontend.facade import Facade
from .frontend.namespace import Namespace, namespace_for


def is_recording() -> bool:
    return state.taping


def is_training() -> bool:
    return state.training


def set_recording(is_recording: bool) -> bool:
    before, state.taping = state.taping, bool(is_recording)
    return before


def set_training(train_mode: bool) -> bool:
    before, state.training = state.training, bool(train_mode)
    return before


class _Modes:
    """Unlike a generator's context manager, one of these can be entered again and again."""

    def __init__(self, **modes: bool) -> None:
        self._modes = modes
        self._entered: list[Any] = []

    def __enter__(self) -> None:
        self._entered.append(state.using(**self._modes))
        self._entered[-1].__enter__()

    def __exit__(self, *exception: object) -> None:
        self._entered.pop().__exit__(None, None, None)


def record(train_mode: bool = True) -> AbstractContextManager[None]:
    return _Modes(taping=True, training=bool(train_mode))


def pause(train_mode: bool = False) -> AbstractContextManager[None]:
    return _Modes(taping=False, training=bool(train_mode))


def train_mode() -> AbstractContextManager[None]:
    return _Modes(training=True)


def predict_mode() -> AbstractContextManager[None]:
    return _Modes(training=False)


def _listed(arrays: Any) -> list[Any]:
    return list(arrays) if isinstance(arrays, list | tuple) else [arrays]


def _heads(heads: Any, head_grads: Any) -> tuple[list[Tensor], list[Tensor | None]]:
    tensors = [head._tensor("backward") for head in _listed(heads)]
    grads = [None] * len(tensors) if head_grads is None else _listed(head_grads)
    if len(grads) != len(tensors):
        raise BadArgument(f"there are {len(grads)} head gradients for {len(tensors)} heads")
    return tensors, [None if each is None else each._tensor("backward") for each in grads]


def mark_variables(variables: Any, gradients: Any, grad_reqs: Any = "write") -> None:
    """Collect the gradient of each of `variables` in the matching array of `gradients`."""
    variables = _listed(variables)
    requests = [grad_reqs] * len(variables) if isinstance(grad_reqs, str) else grad_reqs
    for variable, gradient, request in zip(variables, _listed(gradients), requests):
        tape.attach_grad(variable._tensor("mark_variables"), request, gradient._tensor("mark_variables"))


def backward(heads: Any, head_grads: Any = None, retain_graph: bool = False, train_mode: bool = True) -> None:
    """Write the gradients of `heads` into the arrays that collect them."""
    with state.using(training=train_mode):
        _backward.backward(*_heads(heads, head_grads), retain_graph)


def grad(
    heads: Any,
    variables: Any,
    head_grads: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> Any:
    """The gradients of `heads` with respect to `variables`, as new arrays. `create_graph` records them."""
    arrays = _listed(variables)
    leaves = [each._tensor("grad").source for each in arrays]
    if not all(isinstance(leaf, tape.Leaf) for leaf in leaves):
        raise NotRecorded("cannot differentiate with respect to an array that never had attach_grad() called")
    retain = create_graph if retain_graph is None else retain_graph
    with state.using(training=train_mode):
        found = _backward.backpropagate(
            *_heads(heads, head_grads), retain_graph=retain, create_graph=create_graph, wanted=leaves
        )
    with state.using(taping=create_graph):
        grads = [
            array._of([found[leaf]]).copy() if leaf in found else array._namespace.call("zeros_like", array)
            for array, leaf in zip(arrays, leaves)
        ]
    return grads if isinstance(variables, list | tuple) else grads[0]


class Function:
    """A computation with a hand-written gradient: define `forward(*inputs)` and `backward(*output_grads)`.

    In a trace, `forward` is first tried on arrays of ones, to learn the shapes that it gives.
    """

    saved_tensors: tuple[Any, ...] = ()

    def forward(self, *inputs: Any) -> Any:
        raise NotImplementedError

    def backward(self, *output_grads: Any) -> Any:
        raise NotImplementedError

    def save_for_backward(self, *arrays: Any) -> None:
        self.saved_tensors = arrays

    def __call__(self, *inputs: Facade) -> Any:
        namespace = inputs[0]._namespace
        arrays = namespace_for(False, namespace.numpy)
        if all(isinstance(each._handle, Tensor) for each in inputs):
            tensors = [each._handle for each in inputs]
            with state.aside():
                result = self.forward(*(arrays.wrap(tensor.detached()) for tensor in tensors))
            outputs = [each._tensor("forward").detached() for each in _listed(result)]
            if state.taping:
                op = foreign.Function(label=type(self).__name__, count=len(outputs), probe=None, run=None)
                tape.record_op(
                    op, tensors, outputs, outputs[0].origin.made, self._pullback(arrays, tensors[0].device)
                )
            wrapped = [arrays.wrap(tensor) for tensor in outputs]
            return tuple(wrapped) if isinstance(result, list | tuple) else wrapped[0]
        return self._trace(namespace, arrays, inputs)

    def _pullback(self, arrays: Namespace, device: Any) -> Any:
        def pullback(*grads: Any) -> list[Any]:
            with state.aside():
                found = _listed(self.backward(*(arrays.wrap(Tensor(each, device)) for each in grads)))
            return [None if each is None else each._handle.data for each in found]

        return pullback

    def _trace(self, namespace: Namespace, arrays: Namespace, inputs: Sequence[Facade]) -> Any:
        if state.trace is None or not permits("array-in-trace", use="an autograd.Function"):
            return self.forward(*inputs)

        def run(env: Env, given: Sequence[Any]) -> Any:
            twin = copy.copy(self)  # Each run saves its own arrays.
            with state.aside():
                results = _listed(twin.forward(*(arrays.wrap(Tensor(each, env.device)) for each in given)))
            return [each._handle.data for each in results], twin._pullback(arrays, env.device)

        def probe(types: Sequence[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
            device = default_device()
            stream = device.random.bit_generator.state
            results, _ = run(Env(np, device, (), ()), [np.ones(*each) for each in types])
            device.random.bit_generator.state = stream
            return [(each.shape, each.dtype) for each in results]

        with state.trace.guarding(False):
            types = [(tuple(map(int, each.shape)), each.dtype) for each in inputs]
        op = foreign.Function(label=type(self).__name__, count=len(probe(types)), probe=probe, run=run)
        result = namespace.apply(op, *inputs, hint=type(self).__name__.lower())
        return result if op.count == 1 else tuple(result)
