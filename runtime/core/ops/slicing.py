"""Ops that take or replace ranges of axes."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from ._common import (
    Array,
    Dim,
    Env,
    Functional,
    Gradients,
    Op,
    Operand,
    OptionalInts,
    Relations,
    Scalar,
    Shape,
    Type,
    op,
)
from ._subscript_lowering import Key
from .indexing import EVERYTHING, numpy_key, selected_dims, sliced


class Slicing(Op):
    """The base of ops that take the index that `key_for` gives."""

    def key_for(self, shape: Sequence[int]) -> Key:
        raise NotImplementedError

    def compute(self, env: Env, data: Array) -> Array:
        return data[numpy_key(self.key_for(data.shape), ())]

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F._index_gradient(grad, key=self.key_for(inputs[0].shape), shape=inputs[0].shape)


class Ranges(Op):
    """The base of ops with a `begin`, an `end` and a `step` for each leading axis."""

    begin: OptionalInts
    end: OptionalInts
    step: OptionalInts = ()

    def validate(self) -> None:
        if len(self.begin) != len(self.end) or len(self.step) not in (0, len(self.begin)):
            raise self.invalid("begin, end and step must be equally long")

    @property
    def key(self) -> tuple[tuple[int | None, ...], ...]:
        return tuple(zip(self.begin, self.end, self.step or [None] * len(self.begin)))


@op("slice", "crop", npx="slice")
class Slice(Slicing, Ranges):
    """Take a range of each leading axis."""

    def key_for(self, shape: Sequence[int]) -> Key:
        return self.key

    def relate(self, s: Relations, data: Type) -> Type:
        s.same_rank(data)
        return s.tensor(selected_dims(s, self.key, data, ()), data.dtype)


@op("slice_axis")
class SliceAxis(Slicing):
    """Take a range of one axis."""

    axis: int
    begin: int
    end: int | None

    def key_for(self, shape: Sequence[int]) -> Key:
        return (EVERYTHING,) * (self.axis % len(shape)) + ((self.begin, self.end, None),)

    def _fits(self, size: int) -> bool:
        begin, end = (size if n is None else n + size if n < 0 else n for n in (self.begin, self.end))
        return 0 <= begin <= end <= size

    def relate(self, s: Relations, data: Type) -> Type:
        dims, axis = list(s.rank(data, s.same_rank(data))), s.axis(data, self.axis)
        s.check(self._fits, [dims[axis]], f"the range is begin={self.begin}, end={self.end}")
        dims[axis] = self._length(s, dims[axis])
        return s.tensor(dims, data.dtype)

    def _length(self, s: Relations, dim: Dim) -> Dim:
        """The range is never clipped, so its length is fixed or differs from the axis by a constant."""
        ends_from_back, span = self.end is None or self.end < 0, (self.end or 0) - self.begin
        if (self.begin < 0) == ends_from_back:
            return s.size(max(span, 0), "end")
        return s.sum([dim], span) if ends_from_back else sliced(s, dim, self.begin, self.end)


@op("slice_like", npx="slice_like")
class SliceLike(Slicing):
    """Cut `axes` (by default, all of them) down to the sizes that they have in `shape_like`."""

    inputs = ("data", "shape_like")
    axes: Shape = ()

    def relate(self, s: Relations, data: Type, shape_like: Type) -> Type:
        axes = [s.axis(data, axis) for axis in self.axes] or range(s.same_rank(data, shape_like))
        dims = list(data.shape)
        for axis in axes:
            dims[axis] = shape_like.shape[s.axis(shape_like, axis)]
            s.check(operator.ge, [data.shape[axis], dims[axis]], "a slice cannot be longer than its source")
        return s.tensor(dims, data.dtype)

    def compute(self, env: Env, data: Array, *others: Array) -> Array:
        return data[tuple(map(slice, env.shape))]

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F._index_gradient(grad, key=[(0, size, None) for size in out.shape], shape=inputs[0].shape)


@op("_slice_assign", "_crop_assign")
class SliceAssign(Ranges):
    """A copy of `lhs` with `rhs` in a range of each leading axis."""

    inputs = ("lhs", "rhs")

    def relate(self, s: Relations, lhs: Type, rhs: Type) -> Type:
        s.same_dtype(lhs, rhs)
        s.expect(rhs, selected_dims(s, self.key, lhs, ()))
        return lhs

    def expand(self, F: Functional, lhs: Operand, rhs: Operand) -> Operand:
        return F._index_assign(lhs, rhs, key=self.key)


@op("_slice_assign_scalar", "_crop_assign_scalar")
class SliceAssignScalar(Ranges):
    """A copy of the input with `scalar` in a range of each leading axis."""

    signature = ("scalar", "begin", "end", "step")
    scalar: Scalar = 0

    def relate(self, s: Relations, data: Type) -> Type:
        selected_dims(s, self.key, data, ())
        return data

    def expand(self, F: Functional, data: Operand) -> Operand:
        return F._index_assign(data, key=self.key, scalar=self.scalar)
