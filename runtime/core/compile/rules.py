"""How each call becomes views, terms or kernels. A rule that answers None leaves the call to NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ir.dtypes import FLOAT32
from ..ir.op import Op
from ..ops import creation, indexing, layout, repeating
from ..ops.convolution import Convolution, DataGradient, WeightGradient
from ..ops.dense import BatchDot, Dot, FullyConnected, Matmul
from ..ops.gather import Where
from ..ops.pooling import Pooling
from ..ops.reduce import Reduction
from ..ops.reshape import Reshaping
from ..ops.slicing import Slicing
from ..targets.cpu.lowering import convolution, pooling
from ..targets.cpu.lowering.products import matrix_product
from .builder import natural_order
from .decompose import Call
from .terms import Term, read, select
from .views import View

if TYPE_CHECKING:
    from .schedule import Schedule

Rule = Callable[["Schedule", Call, Any], Any]
_MOST_GRADIENT_TAPS = 25  # Each is a pass over the gradient.


def _through_numpy(view: View, function: Callable[[np.ndarray], Any]) -> list[View] | None:
    """What a function that only takes views would take, found by giving it memory that is never touched."""
    memory = np.empty(view.buffer.size, np.int8)
    found = function(np.ndarray(view.shape, np.int8, memory, view.offset, view.strides))
    arrays = found if isinstance(found, list | tuple) else [found]
    if not all(isinstance(each, np.ndarray) and np.may_share_memory(each, memory) for each in arrays):
        return None
    return [
        View(view.buffer, each.ctypes.data - memory.ctypes.data, each.shape, each.strides) for each in arrays
    ]


def _viewing(s: Schedule, call: Call, op: Op) -> Any:
    if len(call.inputs) > 1 and isinstance(op, indexing.Index):
        return None
    others = [np.broadcast_to(np.int8(0), slot.shape) for slot in call.inputs[1:]]  # Only their shapes count.
    views = _through_numpy(s.view(call.inputs[0]), lambda data: op.compute(call.env, data, *others))
    return views and [s.reshaped(view, slot.shape) for view, slot in zip(views, call.outputs)]


def _filled(s: Schedule, call: Call, op: Any) -> View:
    return s.constant(op.fill, s.folds).broadcast(call.env.shape)


def _joined(s: Schedule, call: Call, op: Any) -> View | None:
    """Parts that have not been stored yet are computed straight into their places."""
    is_stack, shape = isinstance(op, layout.Stack), call.env.shape
    if (axis := op.axis if is_stack else op.dim) is None:
        return None
    axis, terms = axis % len(shape), [s.term(slot) for slot in call.inputs]
    order = None if is_stack else natural_order(terms[0])
    out, start = s.new(shape, order, all(term.is_fixed for term in terms)), 0
    for slot, term in zip(call.inputs, terms):
        stop = start + (1 if is_stack else slot.shape[axis])
        s.store(term, out.sliced(*[slice(None)] * axis, start if is_stack else slice(start, stop)))
        start = stop
    return out


def _scattered(s: Schedule, call: Call, op: indexing.IndexGradient) -> View | None:
    if len(call.inputs) > 1:
        return None
    grad = s.view(call.inputs[0])
    out = s.fill(s.new(op.shape, grad.order if len(grad.shape) == len(op.shape) else None))
    (place,) = _through_numpy(out, lambda data: data[indexing.numpy_key(op.key, ())])  # type: ignore[misc]
    s.store(read(s.reshaped(grad, place.shape)), place)
    return out


def _padded(s: Schedule, call: Call, op: repeating.Pad) -> View | None:
    if op.mode != "constant":
        return None
    term = s.term(call.inputs[0])
    out = s.fill(s.new(call.env.shape, natural_order(term), term.is_fixed), op.constant_value)
    s.store(term, out.sliced(*op._interior(term.shape)))
    return out


def _repeated(s: Schedule, call: Call, op: repeating.Repeat) -> View | None:
    if op.axis is None:
        return None
    data = s.view(call.inputs[0])
    out, axis = s.new(call.env.shape, data.order, data.is_fixed), op.axis % len(data.shape)
    s.store(read(data.split(axis, data.shape[axis])), out.split(axis, data.shape[axis]))
    return out


def _where(s: Schedule, call: Call, op: Where) -> Term | None:
    if len({slot.shape for slot in call.inputs}) > 1:
        return None
    condition, then, otherwise = s.operands(call)
    return select(Term("ne", condition, 0), then, otherwise)


def _reduced(s: Schedule, call: Call, op: Reduction) -> View | None:
    if op.function not in ("sum", "max", "min"):
        return None
    (slot,) = call.inputs
    return s.reduced(s.term(slot), "add" if op.function == "sum" else op.function, op.axes(len(slot.shape)))


def _dense(s: Schedule, call: Call, op: FullyConnected) -> Term:
    data, weight = map(s.view, call.inputs)
    return matrix_product(
        s, s.reshaped(data, (*call.env.shape[:-1], weight.shape[1])), weight.transposed(1, 0)
    )


def _dot(s: Schedule, call: Call, op: Any) -> Term | None:
    ranks = [len(slot.shape) for slot in call.inputs]
    if min(ranks) < 2 or (type(op) is Dot and max(ranks) > 2):
        return None
    left, right = map(s.view, call.inputs)
    left = left.moved(-1, -2) if getattr(op, "transpose_a", False) else left
    right = right.moved(-1, -2) if getattr(op, "transpose_b", False) else right
    if ranks[1] == 2:
        return matrix_product(s, left, right)
    batch = call.env.shape[:-2]
    left, right = (view.broadcast((*batch, *view.shape[-2:])) for view in (left, right))
    return matrix_product(s, left, right, len(batch))


def _windowed(lower: Callable[..., Any]) -> Rule:
    """`lower` sees every array channels first."""

    def rule(s: Schedule, call: Call, op: Any) -> Any:
        op, shape, views = (
            getattr(op, "of", op),
            call.outputs[0].shape,
            [s.view(slot) for slot in call.inputs],
        )
        if not op.channels_last:
            return lower(s, op, *views, shape)
        found = lower(s, op, *[view.moved(-1, 1) for view in views], (shape[0], shape[-1], *shape[1:-1]))
        return (found if isinstance(found, View) else s.stored(found)).moved(1, -1)

    return rule


def _pooling(s: Schedule, call: Call, op: Pooling) -> Any:
    if not pooling.covers(op, _MOST_GRADIENT_TAPS if call.needs else convolution.MOST_TAPS):
        return None
    lower = (lambda *arguments: pooling.pooling_gradient(*arguments[:-1])) if call.needs else pooling.pooling
    return _windowed(lower)(s, call, op)


# These move no data, and so suit every dtype.
VIEWS: dict[type[Op], Rule] = {
    Reshaping: lambda s, call, op: s.reshaped(s.view(call.inputs[0]), call.env.shape),
    layout.Expanding: lambda s, call, op: s.view(call.inputs[0]).broadcast(call.env.shape),
    **dict.fromkeys((layout.Transpose, layout.SwapAxis, layout.Split, layout.Reverse), _viewing),
    **dict.fromkeys((indexing.Index, Slicing), _viewing),
}

RULES: dict[type[Op], Rule] = {
    **dict.fromkeys((creation.Filled, creation.FilledLike), _filled),
    **dict.fromkeys((layout.Concat, layout.Stack), _joined),
    **dict.fromkeys((Dot, BatchDot, Matmul), _dot),
    indexing.IndexGradient: _scattered,
    repeating.Pad: _padded,
    repeating.Repeat: _repeated,
    Where: _where,
    Reduction: _reduced,
    FullyConnected: _dense,
    Convolution: _windowed(convolution.convolution),
    DataGradient: _windowed(convolution.data_gradient),
    WeightGradient: _windowed(convolution.weight_gradient),
    Pooling: _pooling,
}


def is_single(call: Call) -> bool:
    return all(slot.dtype == FLOAT32 for slot in (*call.inputs, *call.outputs))


def read_by(call: Call) -> Any:
    """The inputs whose values count."""
    if isinstance(call.op, creation.FilledLike) and is_single(call):
        return ()
    return call.inputs
