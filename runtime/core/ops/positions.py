"""Ops that give the sizes of an array or the positions in it, and that convert positions."""

from __future__ import annotations

import math
from typing import cast

from ._common import Array, Env, Op, Relations, Shape, Type, op


@op("shape_array", npx="shape_array")
class ShapeArray(Op):
    """The shape of the input, as an int64 array."""

    differentiable = False

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor([data.rank], "int64")

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.asarray(data.shape)


@op("size_array")
class SizeArray(Op):
    """How many elements the input has, as an int64 array."""

    differentiable = False

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor([1], "int64")

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.asarray([data.size])


@op("_contrib_arange_like", npx="arange_like")
class ArangeLike(Op):
    """Evenly spaced values in the shape of the input, or as many as it has along `axis`."""

    at_least = {"repeat": 1}
    differentiable = False
    signature = ("start", "step", "repeat", "ctx", "axis")
    start: float = 0.0
    step: float = 1.0
    repeat: int = 1
    axis: int | None = None

    def relate(self, s: Relations, data: Type) -> Type:
        return data if self.axis is None else s.tensor([data.shape[s.axis(data, self.axis)]], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        steps = env.xp.arange(math.prod(env.shape)) // self.repeat
        values: Array = (self.start + self.step * steps).reshape(env.shape)
        return values


@op("_contrib_index_array")
class IndexArray(Op):
    """Each element's own position along `axes` (by default, all of them), in a new last axis."""

    differentiable = False
    axes: Shape | None = None

    def relate(self, s: Relations, data: Type) -> Type:
        count = len([s.axis(data, axis) for axis in self.axes]) if self.axes else data.rank
        return s.tensor([*data.shape, count], "int64")

    def compute(self, env: Env, data: Array) -> Array:
        grids = env.xp.indices(data.shape)
        return env.xp.moveaxis(grids[list(self.axes)] if self.axes else grids, 0, -1)


class Raveling(Op):
    """The base of ops between coordinates and flat positions. The first size in `shape` may be -1."""

    differentiable = False
    shape: Shape

    def validate(self) -> None:
        if not self.shape or min(self.shape[1:], default=1) < 1:
            raise self.invalid(f"shape={self.shape} needs a positive size for each axis after the first")

    def strides(self) -> list[int]:
        return [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]


@op("_ravel_multi_index", "ravel_multi_index")
class RavelMultiIndex(Raveling):
    """Positions in a flattened array of `shape`, from coordinates that run along axis 0."""

    def relate(self, s: Relations, data: Type) -> Type:
        count, *positions = s.min_rank(data, 2)
        s.equal(count, s.size(len(self.shape), "shape"))
        return s.tensor(positions, data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return cast(Array, sum(row * stride for row, stride in zip(data.astype("int64"), self.strides())))


@op("_unravel_index", "unravel_index")
class UnravelIndex(Raveling):
    """Coordinates along a new axis 0, from positions in a flattened array of `shape`."""

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor([s.size(len(self.shape), "shape"), *data.shape], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        rows = [data.astype("int64") // stride for stride in self.strides()]
        return env.xp.stack([row % size if size > 0 else row for row, size in zip(rows, self.shape)])
