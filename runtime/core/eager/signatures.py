"""Shape and dtype inference for eager ops, cached by signature. It gives the kernel's `Env`."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from typing import Any

from ..compat.dialect import dialect
from ..devices import Context
from ..errors import DeviceConflict
from ..ir.env import Env
from ..ir.graph import Node, Value, Variable
from ..ir.op import Op
from ..record import call_stack, here
from ..shapes.declarations import Declaration
from ..shapes.fast_solve import BriefScope, known_type
from ..shapes.log import GraphLog
from ..shapes.scope import Scope
from ..shapes.solver import Clash
from ..support.memo import Bounded
from .tensor import Tensor

MAX_REMEMBERED = 8192


_remembered: Bounded[Hashable, Env] = Bounded(MAX_REMEMBERED)


def forget_envs() -> None:
    _remembered.clear()


def declaration_of(tensor: Tensor, role: str = "input") -> Declaration:
    return Declaration(tensor.shape, tensor.dtype, role, tensor.origin, earlier=tensor.typed)


def common_device(inputs: Sequence[Tensor], what: str) -> Context:
    first = inputs[0]
    for other in inputs:
        if other.device is not first.device and other.device != first.device:
            sides = [
                f"{t.device}" + (f" (chosen at {t.origin.device})" if t.origin.device else "")
                for t in (first, other)
            ]
            raise DeviceConflict(
                f"{what} needs its inputs on one device, but they are on {sides[0]} and {sides[1]}",
                devices=[str(first.device), str(other.device)],
                sites=[first.origin.device, other.origin.device],
            )
    return first.device


def env_for(op: Op, inputs: Sequence[Tensor], device: Context, node: Node | None = None) -> Env:
    """Raises if the inputs do not suit `op`, naming `node` if the op belongs to one."""
    # Some relations depend on the dialect. A flat tuple of plain values is the quickest to hash.
    parts = [op, device.device_typeid, device.device_id, dialect.version, dialect.np_shape]
    for tensor in inputs:
        parts += tensor.data.shape, tensor.data.dtype
    key = tuple(parts)
    if env := _remembered.get(key):
        return env
    try:
        scope, values = BriefScope(), _stand_ins(len(inputs))
        scope.types = dict(zip(values, map(known_type, key[5::2], key[6::2])))
        shapes, dtypes = _solve(op, values, scope, node)
    except Clash:
        shapes = None
    if shapes is None:  # It fails again, this time with its reasons and on the record.
        full, named = Scope(GraphLog.start("op")), []
        names = [f"input {i}" for i in range(len(inputs))] if op.variadic else list(op.input_names())
        for name, tensor in zip(names + ["extra"] * len(inputs), inputs):
            named.append(Value(Node(Variable(), (), name, site=tensor.origin.made)))
            full.declare(named[-1].node, declaration_of(tensor))
        shapes, dtypes = _solve(op, named, full, node)
    return _remembered.keep(key, Env(device.xp, device, shapes, dtypes))


@functools.lru_cache(maxsize=64)
def _stand_ins(count: int) -> tuple[Value, ...]:
    return tuple(Value(Node(Variable(), (), "input")) for _ in range(count))


def _solve(op: Op, values: Sequence[Value], scope: Scope, like: Node | None) -> Any:
    """The shapes of the outputs, and their dtypes."""
    node = like.copy(op, values) if like else Node(op, values, op.name, site=here(), frame=call_stack.frame)
    scope.add(node)
    outputs = list(scope.types.values())[len(values) :][: op.output_count + op.saved_count]
    scope.settle(outputs)
    return zip(*[(each.sizes, each.dtype.value) for each in outputs])
