"""Ops that make an array larger by repeating its elements or adding a border."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ._common import Array, Env, Functional, Gradients, Op, Operand, Relations, Shape, Type, op
from .indexing import EVERYTHING
from .layout import along


@op("tile")
class Tile(Op):
    """Repeat the whole array `reps` times along each axis, counting axes from the right."""

    reps: Shape

    def validate(self) -> None:
        if min(self.reps, default=0) < 0:
            raise self.invalid(f"reps={self.reps} holds a negative count")

    def _counts(self, rank: int) -> tuple[int, ...]:
        return (1,) * (rank - len(self.reps)) + self.reps

    def relate(self, s: Relations, data: Type) -> Type:
        counts = self._counts(data.rank)
        dims = [*(s.size(1) for _ in counts[data.rank :]), *data.shape]
        return s.tensor([s.scaled(dim, n) if n else 0 for dim, n in zip(dims, counts)], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.tile(data, self.reps)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        shape = inputs[0].shape
        pairs = zip(self._counts(len(shape)), (1,) * (out.ndim - len(shape)) + shape)
        return grad.reshape([n for pair in pairs for n in pair]).sum(range(0, 2 * out.ndim, 2)).reshape(shape)


@op("repeat")
class Repeat(Op):
    """Repeat each element along an axis or, if that is None, in the flattened array."""

    at_least = {"repeats": 0}
    repeats: int
    axis: int | None = None

    def relate(self, s: Relations, data: Type) -> Type:
        if self.axis is None:
            dims, axis = [s.product(data.shape)], 0
        else:
            dims, axis = list(s.rank(data, s.same_rank(data))), s.axis(data, self.axis)
        dims[axis] = s.scaled(dims[axis], self.repeats) if self.repeats else s.size(0, "repeats")
        return s.tensor(dims, data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return data.repeat(self.repeats, self.axis)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        shape = inputs[0].shape
        after = len(shape) if self.axis is None else self.axis % len(shape) + 1
        return grad.reshape([*shape[:after], self.repeats, *shape[after:]]).sum(after)


@op("Pad", "pad", npx="pad")
class Pad(Op):
    """Add a border to the spatial axes of a 4-D or 5-D array. `pad_width` has (before, after) per axis."""

    mode: Literal["constant", "edge", "reflect"]
    pad_width: Shape
    constant_value: float = 0.0

    def validate(self) -> None:
        if len(self.pad_width) not in (8, 10) or any(self.pad_width[:4]) or min(self.pad_width) < 0:
            raise self.invalid(
                f"pad_width={self.pad_width} must hold two widths for each of 4 or 5 axes: "
                "0 for the first two axes, and none negative"
            )

    @property
    def _widths(self) -> list[tuple[int, int]]:
        return list(zip(self.pad_width[::2], self.pad_width[1::2]))

    def relate(self, s: Relations, data: Type) -> Type:
        dims = s.rank(data, len(self._widths))
        for dim, widest in zip(dims, map(max, self._widths)):
            if self.mode == "reflect" and widest:
                s.check(widest.__lt__, [dim], f"reflecting {widest} elements needs more than that many")
            elif self.mode == "edge" and widest:
                s.check(bool, [dim], "an empty axis has no edge to repeat")
        return s.tensor([s.sum([dim], sum(pair)) for dim, pair in zip(dims, self._widths)], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        if self.mode != "constant":
            return env.xp.pad(data, self._widths, self.mode)
        out = env.xp.full(env.shape, env.xp.asarray(np.asarray(self.constant_value), env.dtype))
        out[self._interior(data.shape)] = data
        return out

    def _interior(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        return tuple(slice(before, before + size) for (before, _), size in zip(self._widths, shape))

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        if self.mode == "constant":
            return grad[self._interior(inputs[0].shape)]
        for axis in range(2, grad.ndim):
            grad = self._folded(F, grad, axis, inputs[0].shape[axis])
        return grad

    def _folded(self, F: Functional, grad: Operand, axis: int, size: int) -> Operand:
        """`grad` without its borders on `axis`, each added to the elements that it copies."""
        before, after = self._widths[axis]
        inner = grad[along(axis, grad.ndim, slice(before, before + size))]
        for border, edge, mirror in (
            (slice(before), (0, 1, None), (before, 0, -1)),
            (slice(before + size, None), (-1, None, None), (-2, -2 - after, -1)),
        ):
            part = grad[along(axis, grad.ndim, border)]
            part, source = (part.sum(axis, keepdims=True), edge) if self.mode == "edge" else (part, mirror)
            inner += F._index_gradient(part, key=[*[EVERYTHING] * axis, source], shape=inner.shape)
        return inner
