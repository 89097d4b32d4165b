"""`mx.np` ops that move, repeat or blank elements."""

from __future__ import annotations

from typing import ClassVar

from ._common import Array, Dim, Env, Functional, Gradients, Op, Operand, Relations, Shape, Type, derive, op
from .layout import Reverse
from .numpy_base import Selection, along_or_flat, distinct_axes


class Permuting(Op):
    """The base of ops that reorder axes."""

    def order(self, rank: int) -> list[int]:
        raise NotImplementedError

    def check_axes(self, s: Relations, data: Type) -> None:
        raise NotImplementedError

    def relate(self, s: Relations, data: Type) -> Type:
        rank = s.same_rank(data)
        self.check_axes(s, data)
        return s.tensor([data.shape[axis] for axis in self.order(rank)], data.dtype)

    def expand(self, F: Functional, data: Operand) -> Operand:
        return data.transpose(self.order(data.ndim))


@op("_np_moveaxis", "_npi_moveaxis")
class MoveAxis(Permuting):
    """Move axes to new places, keeping the others in order."""

    source: Shape
    destination: Shape

    def validate(self) -> None:
        if len(self.source) != len(self.destination):
            raise self.invalid("source and destination must be equally long")

    def check_axes(self, s: Relations, data: Type) -> None:
        distinct_axes(s, data, self.source)
        distinct_axes(s, data, self.destination)

    def order(self, rank: int) -> list[int]:
        moved = {place % rank: axis % rank for axis, place in zip(self.source, self.destination)}
        others = (axis for axis in range(rank) if axis not in moved.values())
        return [moved[place] if place in moved else next(others) for place in range(rank)]


@op("_npi_rollaxis")
class RollAxis(Permuting):
    """Move an axis to just before the axis `start`."""

    axis: int
    start: int = 0

    def check_axes(self, s: Relations, data: Type) -> None:
        s.axis(data, self.axis)
        s.axis(data, self.start, extra=int(self.start >= 0))

    def order(self, rank: int) -> list[int]:
        axis, start = self.axis % rank, self.start + rank * (self.start < 0)
        return sorted(range(rank), key=lambda each: start - 0.5 if each == axis else each)


@op("_npi_flip")
class Flip(Reverse):
    """Reverse along axes; by default along all."""

    always_spelled = ("axis",)
    axis: Shape | None = None  # type: ignore[assignment]

    def relate(self, s: Relations, data: Type) -> Type:
        if self.axis is not None:
            s.same_rank(data)
            distinct_axes(s, data, self.axis)
        return data


@op("_np_roll", "_npi_roll")
class Roll(Selection):
    """Shift cyclically along axes, or through the flattened array."""

    shift: Shape
    axis: Shape | None = None

    def validate(self) -> None:
        if self.axis is not None and len({len(self.shift), len(self.axis)} - {1}) > 1:
            raise self.invalid("shift and axis must be equally long")

    def relate(self, s: Relations, data: Type) -> Type:
        for axis in self.axis or ():
            s.same_rank(data)
            s.axis(data, axis)
        return data

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.roll(data, self.shift, self.axis)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F(self.replace(shift=[-each for each in self.shift]), grad)


@op("_npi_rot90")
class Rotate(Selection):
    """Turn by `k` quarters in the plane of two axes."""

    k: int = 1
    axes: Shape = (0, 1)

    def validate(self) -> None:
        if len(self.axes) != 2:
            raise self.invalid("axes must name two axes")

    def relate(self, s: Relations, data: Type) -> Type:
        s.same_rank(data)
        dims, (first, second) = list(data.shape), distinct_axes(s, data, self.axes)
        if self.k % 2:
            dims[first], dims[second] = dims[second], dims[first]
        return s.tensor(dims, data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.rot90(data, self.k, self.axes)


@op("_npi_repeats")
class Repeats(Selection):
    """Repeat each slice along an axis, a number of times of its own."""

    repeats: Shape
    axis: int | None = None

    def validate(self) -> None:
        if min(self.repeats, default=0) < 0:
            raise self.invalid("repeats must not be negative")

    def relate(self, s: Relations, data: Type) -> Type:
        dims, axis = along_or_flat(s, data, self.axis)
        if len(self.repeats) != 1:
            s.equal(dims[axis], s.size(len(self.repeats), "repeats"))
        is_uniform = len(self.repeats) == 1 and self.repeats[0] > 0
        dims[axis] = s.scaled(dims[axis], self.repeats[0]) if is_uniform else s.size(sum(self.repeats))
        return s.tensor(dims, data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.repeat(data, list(self.repeats), self.axis)

    def portable(self, F: Functional, data: Operand) -> Operand | None:
        # MXNet's kernel is right only along the first axis.
        if not self.axis:
            return None
        return F(self.replace(axis=0), data.swapaxes(0, self.axis)).swapaxes(0, self.axis)


class Triangle(Selection):
    """Keep the triangle of each matrix on one side of its `k`th diagonal, and zero the rest."""

    function: ClassVar[str]
    k: int = 0

    def relate(self, s: Relations, data: Type) -> Type:
        dims = s.min_rank(data, 1)
        return data if len(dims) > 1 else s.tensor(dims * 2, data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        triangle: Array = getattr(env.xp, self.function)(data, self.k)
        return triangle

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F(self, grad).sum_to(inputs[0].shape)


derive(Triangle, "_npi_tril", function="tril")
derive(Triangle, "_npi_triu", function="triu")


def _diagonal_length(s: Relations, rows: Dim, columns: Dim, offset: int) -> Dim:
    def length(height: int, width: int) -> int:
        return max(min(height + min(offset, 0), width - max(offset, 0)), 0)

    return s.derived(length, [rows, columns], f"diagonal {offset} of {{}} by {{}}")


@op("_np_diagflat", "_npi_diagflat")
class DiagFlat(Selection):
    """A matrix with the flattened input on its `k`th diagonal."""

    k: int = 0

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor([s.sum([s.product(data.shape)], abs(self.k))] * 2, data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.diagflat(data, self.k)


@op("_np_diag", "_npi_diag")
class NumpyDiag(DiagFlat):
    """The `k`th diagonal of a matrix, or the matrix that has a vector there."""

    def relate(self, s: Relations, data: Type) -> Type:
        if data.rank == 1:
            return super().relate(s, data)
        rows, columns = s.rank(data, 2)
        return s.tensor([_diagonal_length(s, rows, columns, self.k)], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.diag(data, self.k)


class OnDiagonal(Op):
    """The base of ops on the diagonal `offset` between two axes."""

    offset: int = 0
    axis1: int = 0
    axis2: int = 1

    def dims(self, s: Relations, data: Type) -> list[Dim]:
        first, second = distinct_axes(s, data, (self.axis1, self.axis2))
        others = [dim for axis, dim in enumerate(data.shape) if axis not in (first, second)]
        return [*others, _diagonal_length(s, data.shape[first], data.shape[second], self.offset)]


@op("_np_diagonal", "_npi_diagonal")
class Diagonal(OnDiagonal, Selection):
    """The diagonal of two axes, as the last axis."""

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor(self.dims(s, data), data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return data.diagonal(self.offset, self.axis1, self.axis2)


@op("_np_trace", "_npi_trace")
class Trace(OnDiagonal):
    """The sum of the diagonal of two axes."""

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor(self.dims(s, data)[:-1], data.dtype)

    def expand(self, F: Functional, data: Operand) -> Operand:
        return F._np_diagonal(data, **self.given).sum(-1)
