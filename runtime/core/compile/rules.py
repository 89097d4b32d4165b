"""Lowering rules, from each call to views, terms or kernels. None leaves a call to the reference."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir.op import Op
from ..ops import creation, indexing, layout, repeating
from ..ops.convolution import Convolution, DataGradient, WeightGradient
from ..ops.dense import BatchDot, Dot, FullyConnected, Matmul
from ..ops.gather import Where
from ..ops.pooling import Pooling
from ..ops.reduce import Reduction
from ..ops.reshape import Reshaping
from ..ops.slicing import Slicing
from ..support.memo import by_class
from .builder import natural_order
from .lowering import Lowering
from .rnn_steps import sweep, sweep_gradient
from .rnn_sweeps import Sweep, SweepGradient
from .slots import Call
from .terms import Term, read, select
from .views import View

Rule = Callable[[Lowering, Call, Any], Term | View | list[View] | None]


def _through_numpy(view: View, function: Callable[[np.ndarray], Any]) -> list[View] | None:
    """What a function that only takes views would take, found by giving it memory that is never touched."""
    memory = np.empty(view.buffer.size, np.int8)
    found = function(np.ndarray(view.shape, np.int8, memory, view.offset, view.strides))
    arrays, start = found if isinstance(found, list | tuple) else [found], _address(memory)
    if not all(isinstance(each, np.ndarray) and np.may_share_memory(each, memory) for each in arrays):
        return None
    return [View(view.buffer, _address(each) - start, each.shape, each.strides) for each in arrays]


def _address(array: np.ndarray) -> int:
    return int(array.__array_interface__["data"][0])


def _viewing(s: Lowering, call: Call, op: Op) -> list[View] | None:
    if len(call.inputs) > 1 and isinstance(op, indexing.Index):
        return None
    others = [np.broadcast_to(np.int8(0), slot.shape) for slot in call.inputs[1:]]  # Only their shapes count.
    env = call.env if call.env.xp is np else dataclasses.replace(call.env, xp=np)
    views = _through_numpy(s.view(call.inputs[0]), lambda data: op.compute(env, data, *others))
    return views and [s.reshaped(view, slot.shape) for view, slot in zip(views, call.outputs)]


def _filled(s: Lowering, call: Call, op: creation.Filled | creation.FilledLike) -> View:
    return s.constant(op.fill, s.folds, call.env.dtype).broadcast(call.env.shape)


def _joined(s: Lowering, call: Call, op: layout.Concat | layout.Stack) -> View | None:
    """Parts that have not been stored yet are computed straight into their places."""
    is_stack, shape = isinstance(op, layout.Stack), call.env.shape
    if (axis := op.axis if isinstance(op, layout.Stack) else op.dim) is None:
        return None
    axis, terms = axis % len(shape), [s.term(slot) for slot in call.inputs]
    order = None if is_stack else natural_order(terms[0])
    out, start = s.new(shape, order, all(term.is_fixed for term in terms), call.env.dtype), 0
    for slot in call.inputs:
        stop = start + (1 if is_stack else slot.shape[axis])
        s.place(slot, out.sliced(*[slice(None)] * axis, start if is_stack else slice(start, stop)))
        start = stop
    return out


def _scattered(s: Lowering, call: Call, op: indexing.IndexGradient) -> View | None:
    if len(call.inputs) > 1:
        return None
    grad = s.view(call.inputs[0])
    out = s.fill(s.new(op.shape, grad.order if len(grad.shape) == len(op.shape) else None, dtype=grad.dtype))
    (place,) = _through_numpy(out, lambda data: data[indexing.numpy_key(op.key, ())])  # type: ignore[misc]
    s.store(read(s.reshaped(grad, place.shape)), place)
    return out


def _padded(s: Lowering, call: Call, op: repeating.Pad) -> View | None:
    if op.mode != "constant":
        return None
    term = s.term(call.inputs[0])
    out = s.fill(s.new(call.env.shape, natural_order(term), term.is_fixed, term.dtype), op.constant_value)
    s.place(call.inputs[0], out.sliced(*op._interior(term.shape)))
    return out


def _repeated(s: Lowering, call: Call, op: repeating.Repeat) -> View | None:
    if op.axis is None:
        return None
    data = s.view(call.inputs[0])
    out, axis = s.new(call.env.shape, data.order, data.is_fixed, data.dtype), op.axis % len(data.shape)
    s.store(read(data.split(axis, data.shape[axis])), out.split(axis, data.shape[axis]))
    return out


def _where(s: Lowering, call: Call, op: Where) -> Term | None:
    if len({slot.shape for slot in call.inputs}) > 1:
        return None
    condition, then, otherwise = s.operands(call)
    return select(Term("ne", condition, 0), then, otherwise)


def _reduced(s: Lowering, call: Call, op: Reduction) -> View | None:
    if op.function not in ("sum", "max", "min"):
        return None
    (slot,) = call.inputs
    term = read(s.view(slot)) if s.term(slot).producer else s.term(slot)
    return s.reduced(term, "add" if op.function == "sum" else op.function, op.axes(len(slot.shape)))


def _dense(s: Lowering, call: Call, op: FullyConnected) -> Term:
    data, weight = map(s.view, call.inputs)
    rows = s.reshaped(data, (*call.env.shape[:-1], weight.shape[1]))
    return s.generator.product(s, rows, weight.transposed(1, 0), 0)


def _dot(s: Lowering, call: Call, op: Dot | Matmul) -> Term | None:
    ranks = [len(slot.shape) for slot in call.inputs]
    if min(ranks) < 2 or (type(op) is Dot and (ranks[1] > 2 or (ranks[0] > 2 and op.transpose_a))):
        return None
    left, right = map(s.view, call.inputs)
    left = left.moved(-1, -2) if getattr(op, "transpose_a", False) else left
    right = right.moved(-1, -2) if getattr(op, "transpose_b", False) else right
    if ranks[1] == 2:
        return s.generator.product(s, left, right, 0)
    batch = call.env.shape[:-2]
    left, right = (view.broadcast((*batch, *view.shape[-2:])) for view in (left, right))
    return s.generator.product(s, left, right, len(batch))


def _windowed(
    s: Lowering, call: Call, op: Convolution | Pooling, lower: Callable[..., Term | None]
) -> Term | View | None:
    """`lower` sees every array channels first."""
    shape, views = call.outputs[0].shape, list(map(s.view, call.inputs))
    if not op.channels_last:
        return lower(s, op, *views, shape)
    found = lower(s, op, *[view.moved(-1, 1) for view in views], (shape[0], shape[-1], *shape[1:-1]))
    return found and s.stored(found).moved(1, -1)


def _pooling(s: Lowering, call: Call, op: Pooling) -> Term | View | None:
    if op.global_pool or op.pool_type == "lp":
        return None
    return _windowed(s, call, op, s.generator.pooling_gradient if call.needs else s.generator.pooling)


# These move no data, and so suit every dtype.
_VIEWS: dict[type[Op], Rule] = {
    Reshaping: lambda s, call, op: s.reshaped(s.view(call.inputs[0]), call.env.shape),
    layout.Expanding: lambda s, call, op: s.view(call.inputs[0]).broadcast(call.env.shape),
    **dict.fromkeys((layout.Transpose, layout.SwapAxis, layout.Split, layout.Reverse), _viewing),
    **dict.fromkeys((indexing.Index, Slicing), _viewing),
}

_KERNELS: dict[type[Op], Rule] = {
    **dict.fromkeys((creation.Filled, creation.FilledLike), _filled),
    **dict.fromkeys((layout.Concat, layout.Stack), _joined),
    **dict.fromkeys((Dot, BatchDot, Matmul), _dot),
    indexing.IndexGradient: _scattered,
    repeating.Pad: _padded,
    repeating.Repeat: _repeated,
    Where: _where,
    Reduction: _reduced,
    FullyConnected: _dense,
    Convolution: lambda s, call, op: _windowed(s, call, op, s.generator.convolution),
    DataGradient: lambda s, call, op: _windowed(s, call, op.of, s.generator.data_gradient),
    WeightGradient: lambda s, call, op: _windowed(s, call, op.of, s.generator.weight_gradient),
    Pooling: _pooling,
    Sweep: sweep,
    SweepGradient: sweep_gradient,
}
view_rule, kernel_rule = by_class(_VIEWS), by_class(_KERNELS)


def is_shape_only(op: Op) -> bool:
    return isinstance(op, creation.FilledLike)
