"""Base classes and helpers of the `mx.np` ops."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..compat.dialect import dialect
from ._common import Dim, DimLike, Functional, Gradients, Op, Operand, Relations, Type
from .indexing import ARRAY


class Respelled(Op):
    """The base of ops whose attributes MXNet 2.0 renamed; `synonyms` has the new names."""

    def spelled(self) -> dict[str, str]:
        names = {old: new for new, old in self.synonyms.items()} if dialect.gluon2 else {}
        return {names.get(key, key): text for key, text in super().spelled().items()}


class Selection(Op):
    """The base of ops that only move data: each output element is one of the first input, or a constant.

    Which one must not depend on the values of that input.
    """

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        # Selecting from 1, 2, 3... shows where each element came from; 0 stands for nowhere.
        data, end = inputs[0], math.prod(inputs[0].shape) + 1
        sources = F(self, F._npi_arange(start=1, stop=end, dtype="int64").reshape(data.shape), *inputs[1:])
        return F._index_gradient(grad, sources, key=(ARRAY,), shape=(end,))[1:].reshape(data.shape)


def distinct_axes(s: Relations, data: Type, axes: Sequence[int] | None) -> list[int]:
    """`axes` counted from the front; all of them for None."""
    found = list(range(data.rank)) if axes is None else [s.axis(data, axis) for axis in axes]
    if len(set(found)) < len(found):
        s.fail(f"the axes {tuple(axes or ())} name an axis twice")
    return found


def reduced_dims(s: Relations, data: Type, axes: Sequence[int] | None, keepdims: bool) -> list[DimLike]:
    gone = distinct_axes(s, data, axes)
    return [1 if axis in gone else dim for axis, dim in enumerate(data.shape) if keepdims or axis not in gone]


def along_or_flat(s: Relations, data: Type, axis: int | None) -> tuple[list[Dim], int]:
    """The dims that an op works on, and the axis among them. An `axis` of None flattens."""
    return ([s.product(data.shape)], 0) if axis is None else (list(data.shape), s.axis(data, axis))


def expect_broadcastable(s: Relations, have: Sequence[Dim], want: Sequence[Dim], what: str) -> None:
    if len(have) > len(want):
        s.fail(f"{what} has {len(have)} axes, and cannot be broadcast to {len(want)}", kind="rank")
    for pair in zip(reversed(have), reversed(want)):
        s.check(lambda size, wanted: size in (1, wanted), pair, "only a size of 1 can be broadcast")


def flat(operand: Operand) -> Operand:
    return operand.reshape((math.prod(operand.shape),))
