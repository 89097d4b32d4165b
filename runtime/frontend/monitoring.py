"""Monitor callbacks: a graph is rewritten to report each op's arrays and gradients as it runs."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.devices import Context
from ..core.eager.tensor import Tensor
from ..core.execute.run import program_for
from ..core.ir.env import Env
from ..core.ir.functional import Functional, Operand
from ..core.ir.graph import Graph, Node, Value, auxiliary_inputs
from ..core.ir.op import Op
from ..core.shapes.cells import Type
from ..core.shapes.relations import Relations
from ..core.support.scopes import aside
from .array import Array
from .namespace import ND

_lent: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()


def lent_tensor(pointer: object) -> Tensor | None:
    """MXNet gives callbacks a C handle, so they call `NDArray(ctypes.cast(array, NDArrayHandle))`."""
    array = _lent.get(pointer.value or 0) if isinstance(pointer, ctypes.c_void_p) else None
    return None if array is None else array._handle


@dataclass(frozen=True)
class Listener:
    """A monitor's `callback(name, operator, array)`, which gets outputs, gradients and, if asked, inputs."""

    callback: Callable[[str, str, Any], object]
    wants_inputs: bool
    is_executor: bool  # An executor also names its variables, and spells gradients in its own way.

    def tell(self, name: str, operator: str, data: np.ndarray, device: Context) -> None:
        array = ND.wrap(Tensor.from_host(data, device))
        array._as_parameter_ = id(array)
        _lent[id(array)] = array
        with aside():
            self.callback(name, operator, array)

    def input_names(self, node: Node) -> list[list[str]]:
        if not self.wants_inputs:
            return []
        slots = list(node.input_names())
        if node.op.variadic or node.op.name == "Activation" or node.op.name.endswith("_scalar"):
            slots = [f"{'arg' if node.op.variadic else 'input'}{index}" for index in range(len(slots))]
        return [
            [value.name] * (self.is_executor and value.node.is_variable) + [f"{node.name}_{slot}"]
            for slot, value in zip(slots, node.inputs)
        ]

    def gradient_names(self, node: Node) -> list[str]:
        count = len(node.inputs) - len(auxiliary_inputs(node))
        numbers = [""] if self.is_executor and count == 1 else range(count)
        return [f"{node.name}_backward_{'output' * self.is_executor}{number}" for number in numbers]


class _Tap(Op):
    """Passes its inputs on. It reports each under its `names`, and their gradients under `gradient_names`."""

    name = "_tap"
    variadic = is_internal = True

    def __init__(
        self, listener: Listener, of: Op, count: int, names: list[list[str]], gradient_names: list[str]
    ) -> None:
        super().__init__()
        self._listener, self._of, self._count = listener, of.name, count
        self._names, self._gradient_names = names, gradient_names

    @property
    def output_count(self) -> int:
        return self._count

    def relate(self, s: Relations, *types: Type) -> Sequence[Type]:
        return types

    def compute(self, env: Env, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        for names, data in zip(self._names, arrays):
            for name in names:
                self._listener.tell(name, self._of, data, env.device)
        return arrays

    def gradient(self, F: Functional, grad: Any, inputs: list[Operand], out: object) -> list[Operand]:
        grads = [grad] if isinstance(grad, Operand) else list(grad)
        for name, each in zip(self._gradient_names, grads):
            self._listener.tell(name, f"_backward_{self._of}", each.handle.data, each.handle.device)
        return grads


def monitored(graph: Graph, listener: Listener, device: Context) -> Graph:
    """A graph that computes the same on `device`, op by op, and tells `listener` as it goes."""

    def tap(
        node: Node, values: Sequence[Value], names: list[list[str]], gradient_names: list[str]
    ) -> Sequence[Value]:
        op = _Tap(listener, node.op, len(values), names, gradient_names)
        return Node(op, values, node.name, site=node.site, frame=node.frame).outputs

    def surround(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        if inputs:
            states = auxiliary_inputs(node)  # The op must write to these themselves.
            tapped = tap(node, inputs, listener.input_names(node), listener.gradient_names(node))
            inputs = tuple(value if value in states else twin for value, twin in zip(inputs, tapped))
        return tap(node, node.copy(inputs=inputs).outputs, [[value.name] for value in node.outputs], [])

    watched = graph.rewritten(surround)
    program_for(watched).executors[device] = None
    return watched
