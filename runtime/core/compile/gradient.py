"""The backward pass as calls of simple ops, from each op's own rule. It serves graphs and eager tapes."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from ..ir.functional import Operand, listed, one_or_all
from ..ir.op import defines
from ..ops.dense import Dot
from ..ops.indexing import IndexGradient
from ..ops.pooling import Pooling
from .decompose import Decomposition, Taped
from .slots import Call, Slot

_SHALLOW = 256  # a depth at which storing a product takes a good part of its time


def gradients(
    F: Decomposition,
    newest_first: Iterable[Taped],
    seeds: Iterable[tuple[Hashable, Slot]],
    wanted: Iterable[Hashable],
) -> list[Slot | None]:
    """Gradients are known by the keys that the tape gives them. `seeds` are those from outside."""
    totals: dict[Hashable, _Total] = defaultdict(lambda: _Total(F))
    F.tracked.clear()
    for key, seed in seeds:
        totals[key].add(Operand(F, seed))
    for each in newest_first:
        F.node = each.node
        found = [totals.pop(key).value() if key in totals else None for key in each.results]
        if any(found):
            grads = [grad or F.zeros_like(out) for grad, out in zip(found, F.wrap(each.outputs))]
            for key, grad in zip(each.sources, _of_op(F, each, grads)):
                if grad:
                    totals[key].add(grad)
    return [total.handle if (total := totals[key].value()) else None for key in wanted]


def _of_op(F: Decomposition, taped: Taped, grads: Sequence[Operand]) -> list[Operand | None]:
    op, inputs, outputs = taped[:3]
    needs = [key is not None for key in taped.sources]
    if not defines(type(op), "backward"):
        found = listed(op.gradient(F, one_or_all(grads), F.wrap(inputs), one_or_all(F.wrap(outputs))), needs)
        if any(grad and grad.shape != slot.shape for grad, slot in zip(found, inputs)):
            raise AssertionError(f"the gradient of {op} has the wrong shape")
        return [grad and grad.astype(slot.dtype) for grad, slot in zip(found, inputs)]
    if isinstance(op, Pooling) and op.global_pool and op.pool_type in ("avg", "sum"):
        count = inputs[0].size // outputs[0].size if op.pool_type == "avg" else 1
        return [(grads[0] / count).broadcast_to(inputs[0].shape)]
    made = iter(F.wrap(F.backward_of(op, [grad.handle for grad in grads], inputs, outputs, needs)))
    return [next(made) if need else None for need in needs]


class _Total:
    """A sum of gradients. The products that a recurrence gives one weight become one deep product, and the
    gradients of slices that tile an array are joined, where each would fill an array of zeros."""

    def __init__(self, F: Decomposition) -> None:
        self._F = F
        self._sum: Operand | None = None
        self._products: list[tuple[Operand, Sequence[Slot]]] = []
        self._slices: list[tuple[tuple[int, int, int], Operand, Slot]] = []

    def add(self, grad: Operand) -> None:
        call = self._F.value_of(grad.handle).call
        if call and _is_shallow_outer_product(call):
            self._products.append((grad, call.inputs))
        elif call and type(call.op) is IndexGradient and (span := _span(call.op)):
            self._slices.append((span, grad, call.inputs[0]))
        else:
            self._include(grad)

    def _include(self, grad: Operand) -> None:
        self._sum = grad if self._sum is None else self._sum + grad

    def value(self) -> Operand | None:
        F, products, self._products = self._F, self._products, []
        if len(products) > 1:
            sides = [F.concat(*F.wrap(side), dim=0) for side in zip(*[inputs for _, inputs in products])]
            self._include(F.dot(*sides, transpose_a=True))
        elif products:
            self._include(products[0][0])
        slices, self._slices = sorted(self._slices, key=lambda each: each[0]), []
        for grad in _joined(F, slices) if slices else ():
            self._include(grad)
        return self._sum


def _is_shallow_outer_product(call: Call) -> bool:
    is_outer = type(op := call.op) is Dot and op.transpose_a and not op.transpose_b
    return is_outer and all(len(each.shape) == 2 and each.shape[0] <= _SHALLOW for each in call.inputs)


def _span(op: IndexGradient) -> tuple[int, int, int] | None:
    """The axis, start and stop of a key that takes all of the other axes."""
    if not all(type(part) in (int, tuple) for part in op.key):
        return None
    taken = [
        range(size)[slice(*part)] if type(part) is tuple else range(part % size, part % size + 1)
        for part, size in zip(op.key, op.shape)
    ]
    cut = [(axis, each) for axis, each in enumerate(taken) if each != range(op.shape[axis])]
    return (cut[0][0], cut[0][1].start, cut[0][1].stop) if len(cut) == 1 and cut[0][1].step == 1 else None


def _joined(F: Decomposition, slices: Sequence[tuple[tuple[int, int, int], Operand, Slot]]) -> list[Operand]:
    spans, grads, parts = zip(*slices)
    axis, shape = spans[0][0], grads[0].shape
    edges = [*(start for _, start, _ in spans), shape[axis]]
    if edges[0] or spans != tuple((axis, *pair) for pair in itertools.pairwise(edges)):
        return list(grads)
    return [F.concat(*[x.reshape((*shape[:axis], -1, *shape[axis + 1 :])) for x in F.wrap(parts)], dim=axis)]
