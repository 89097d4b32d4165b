"""`mx.np` ops that reshape, broadcast, join and split."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import ClassVar, Literal, Protocol

from ..compat.dialect import dialect
from ._common import Functional, Item, Op, Operand, Relations, Shape, Type, derive, op
from .indexing import sliced
from .layout import Concat, Expanding, Sectioning, SplitAt, joined_dims
from .numpy_base import Respelled, expect_broadcastable, flat
from .reshape import WithCodes


@op("_npx_reshape", npx="reshape")
class CodedReshape(WithCodes):
    """Reshape with the codes of `npx`.

    -1 takes what remains, -2 keeps an axis, -3 drops an axis of size 1, -4 keeps all later axes, -5 merges
    two, and -6 splits one into the next two entries. With `reverse`, everything is read from the right.
    """

    inputs = ("a",)
    attribute, meanings = "newshape", {-2: "keep", -3: "drop", -4: "rest", -5: "merge", -6: "split"}
    newshape: Shape
    reverse: bool = False
    order: Literal["C"] = "C"

    def validate(self) -> None:
        if min(self.newshape, default=0) < -6:
            raise self.invalid(
                f"{min(self.newshape)} in newshape={self.newshape} is neither a size nor a code"
            )


@op("_npi_broadcast_to")
class CodedBroadcastTo(Expanding):
    """Broadcast to `shape` as NumPy does, where -2 keeps an axis."""

    shape: Shape

    def relate(self, s: Relations, data: Type) -> Type:
        dims = [
            s.min_rank(data, -axis)[axis] if size == -2 else s.size(size, "shape")
            for axis, size in enumerate(self.shape, -len(self.shape))
        ]
        expect_broadcastable(s, data.shape, dims, "the array")
        return s.tensor(dims, data.dtype)


class Lift(Protocol):
    """A function that gives a shape more axes, each of the size `one`."""

    def __call__(self, sizes: Sequence[Item], one: Item) -> list[Item]: ...


def _lift_1d(sizes: Sequence[Item], one: Item) -> list[Item]:
    return list(sizes) or [one]


def _lift_2d(sizes: Sequence[Item], one: Item) -> list[Item]:
    return [*[one] * (2 - len(sizes)), *sizes]


def _lift_3d(sizes: Sequence[Item], one: Item) -> list[Item]:
    return [*_lift_2d(sizes, one), *[one] * (len(sizes) < 3)]


def _lift_column(sizes: Sequence[Item], one: Item) -> list[Item]:
    return [*sizes, *[one] * (2 - len(sizes))]


class AtLeast(Op):
    """Give each input at least a certain number of axes."""

    variadic = True
    lift: ClassVar[Lift]
    num_args: int = 1

    @property
    def output_count(self) -> int:
        return self.num_args

    def relate(self, s: Relations, *parts: Type) -> list[Type]:
        if len(parts) != self.num_args:
            s.fail(f"num_args is {self.num_args}, but there are {len(parts)} inputs")
        return [s.tensor(type(self).lift(part.shape, 1), part.dtype) for part in parts]

    def expand(self, F: Functional, *parts: Operand) -> list[Operand]:
        return [part.reshape(type(self).lift(part.shape, 1)) for part in parts]


for _rank, _lift in enumerate((_lift_1d, _lift_2d, _lift_3d), 1):
    derive(AtLeast, f"_np_atleast_{_rank}d", f"_npi_atleast_{_rank}d", lift=_lift)


class Stacking(Op):
    """Join arrays along a fixed axis, after giving them enough axes."""

    variadic, ignored = True, frozenset({"dim"})
    lift: ClassVar[Lift]
    along_axis: ClassVar[int]

    def relate(self, s: Relations, *parts: Type) -> Type:
        dtype, shapes = s.same_dtype(*parts), [type(self).lift(part.shape, s.size(1)) for part in parts]
        for part, shape in zip(parts, shapes):
            if len(shape) != len(shapes[0]):
                s.fail("{0} and {1} must have as many axes", parts[0].cell, part.cell, kind="rank")
        return s.tensor(joined_dims(s, shapes, min(self.along_axis, len(shapes[0]) - 1)), dtype)

    def expand(self, F: Functional, *parts: Operand) -> Operand:
        lifted = [part.reshape(type(self).lift(part.shape, 1)) for part in parts]
        return F.concat(*lifted, dim=min(self.along_axis, lifted[0].ndim - 1))


derive(Stacking, "_npi_vstack", lift=_lift_2d, along_axis=0)
derive(Stacking, "_npi_hstack", lift=_lift_1d, along_axis=1)
derive(Stacking, "_npi_dstack", lift=_lift_3d, along_axis=2)
derive(Stacking, "_npi_column_stack", lift=_lift_column, along_axis=1)


@op("_npi_concatenate")
class NumpyConcatenate(Respelled):
    """Join arrays along an existing axis or, for None, after flattening them."""

    variadic, keeps_none = True, frozenset({"axis"})
    synonyms = {"dim": "axis"}
    axis: int | None = 0

    def relate(self, s: Relations, *parts: Type) -> Type:
        return Concat(dim=self.axis).relate(s, *parts)

    def expand(self, F: Functional, *parts: Operand) -> Operand:
        return F.concat(*map(flat, parts), dim=0) if self.axis is None else F.concat(*parts, dim=self.axis)


@op("_npi_split")
class NumpySplit(Sectioning):
    """Split an axis into equal `sections`, or into parts that begin at `indices`."""

    must_be_equal: ClassVar[bool] = True

    def validate(self) -> None:
        if self.sections < 0 or self.output_count < 1 or self.squeeze_axis:
            raise self.invalid("it needs a positive number of sections, or indices, and cannot squeeze")

    def relate(self, s: Relations, data: Type) -> list[Type]:
        axis = s.axis(data, self._axis(s.same_rank(data)))
        whole = data.shape[axis]
        if not self.sections:
            parts = [sliced(s, whole, *ends) for ends in itertools.pairwise((*self.indices, None))]
        elif self.must_be_equal:
            parts = [s.quotient(whole, self.sections)] * self.sections
        else:
            parts = [
                s.derived(lambda size, i=i: self._section(i, size), [whole], f"share {i} of {{}}")
                for i in range(self.sections)
            ]
        return [s.tensor([*data.shape[:axis], part, *data.shape[axis + 1 :]], data.dtype) for part in parts]


@op("_npi_array_split")
class ArraySplit(NumpySplit):
    """Split an axis into `sections` as equal as they can be, or into parts that begin at `indices`."""

    must_be_equal = False

    def portable(self, F: Functional, data: Operand) -> list[Operand] | None:
        return None if dialect.gluon2 else F.all(SplitAt(**self.given), data)


@op("_npi_hsplit")
class HorizontalSplit(NumpySplit):
    """Split the second axis, or the only one."""

    def _axis(self, rank: int) -> int:
        return int(rank > 1)


derive(NumpySplit, "_npi_dsplit")
