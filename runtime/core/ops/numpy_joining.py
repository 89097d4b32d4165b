"""`mx.np` ops that reshape, broadcast, join and split."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

from ..dialect import dialect
from ..shapes.cells import shape_text
from ._common import Dim, Functional, Op, Operand, Relations, Shape, Type, derive, op
from .indexing import sliced
from .layout import Expanding, SplitAt, along
from .numpy_base import Respelled, expect_broadcastable, flat
from .reshape import Reshaping, same_count


@op("_npx_reshape", npx="reshape")
class CodedReshape(Reshaping):
    """Reshape with the codes of `npx`.

    -1 takes what remains, -2 keeps an axis, -3 drops an axis of size 1, -4 keeps all later axes, -5 merges
    two, and -6 splits one into the next two entries. With `reverse`, everything is read from the right.
    """

    inputs = ("a",)
    newshape: Shape
    reverse: bool = False
    order: Literal["C"] = "C"

    def validate(self) -> None:
        if min(self.newshape, default=0) < -6:
            raise self.invalid(
                f"{min(self.newshape)} in newshape={self.newshape} is neither a size nor a code"
            )

    def relate(self, s: Relations, data: Type) -> Type:
        direction = -1 if self.reverse else 1
        source, codes = list(data.shape[::direction]), list(self.newshape[::direction])

        def take() -> Dim:
            if not source:
                problem = f"{{0}} is {shape_text(data.sizes)}, which has too few axes for {self.newshape}"
                s.fail(problem, data.cell, kind="rank")
            return source.pop(0)

        def sized(code: int) -> Dim:
            return s.unknown() if code == -1 else s.size(code, "newshape")

        dims: list[Dim] = []
        replaced: list[Dim] = []  # the input axes that sizes and -1 stand for
        explicit: list[Dim] = []
        while codes:
            match codes.pop(0):
                case -2:
                    dims.append(take())
                case -3:
                    s.equal(take(), s.size(1, "the size that -3 can drop"))
                case -4:
                    dims += [take() for _ in list(source)]
                case -5:
                    dims.append(s.product([take(), take()]))
                case -6:
                    if len(codes) < 2 or codes[:2] == [-1, -1]:
                        s.fail(f"-6 in {self.newshape} must be followed by two sizes, at most one of them -1")
                    dims += [sized(codes.pop(0)), sized(codes.pop(0))]
                    s.factorize(take(), dims[-2:])
                case code:
                    explicit.append(sized(code))
                    dims.append(explicit[-1])
                    replaced += [take()] if source else []
        sizes = [dim.value for dim in explicit]
        if sizes.count(None) > 1 or (None in sizes and 0 in sizes):
            s.fail(f"-1 in {self.newshape} could be any size")
        same_count(s, replaced + source, explicit)
        return s.tensor(dims[::direction], data.dtype)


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


# Each gives a shape more axes: from (its sizes, a size of 1).
Lift = Callable[[Sequence[Any], Any], list[Any]]


def _lift_1d(sizes: Sequence[Any], one: Any) -> list[Any]:
    return list(sizes) or [one]


def _lift_2d(sizes: Sequence[Any], one: Any) -> list[Any]:
    return [*[one] * (2 - len(sizes)), *sizes]


def _lift_3d(sizes: Sequence[Any], one: Any) -> list[Any]:
    return [*_lift_2d(sizes, one), *[one] * (len(sizes) < 3)]


def _lift_column(sizes: Sequence[Any], one: Any) -> list[Any]:
    return [*sizes, *[one] * (2 - len(sizes))]


class AtLeast(Op):
    """Give each input a least number of axes."""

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


def _joined(s: Relations, shapes: Sequence[Sequence[Dim]], axis: int) -> list[Dim]:
    return [s.sum(dims) if i == axis else s.equal(*dims) for i, dims in enumerate(zip(*shapes))]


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
        return s.tensor(_joined(s, shapes, min(self.along_axis, len(shapes[0]) - 1)), dtype)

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
        dtype = s.same_dtype(*parts)
        if self.axis is None:
            return s.tensor([s.sum([s.product(part.shape) for part in parts])], dtype)
        s.same_rank(*parts)
        return s.tensor(_joined(s, [part.shape for part in parts], s.axis(parts[0], self.axis)), dtype)

    def expand(self, F: Functional, *parts: Operand) -> Operand:
        return F.concat(*map(flat, parts), dim=0) if self.axis is None else F.concat(*parts, dim=self.axis)


@op("_npi_split")
class NumpySplit(Op):
    """Split an axis into equal `sections`, or into parts that begin at `indices`."""

    must_be_equal: ClassVar[bool] = True
    indices: Shape = ()
    axis: int = 0
    squeeze_axis: bool = False
    sections: int = 0

    def validate(self) -> None:
        if self.sections < 0 or self.output_count < 1 or self.squeeze_axis:
            raise self.invalid("it needs a positive number of sections, or indices, and cannot squeeze")

    @property
    def output_count(self) -> int:
        return self.sections or len(self.indices)

    def _axis(self, rank: int) -> int:
        return self.axis

    def _share(self, size: int, position: int) -> int:
        return size // self.sections + (position < size % self.sections)

    def relate(self, s: Relations, data: Type) -> list[Type]:
        axis = s.axis(data, self._axis(s.same_rank(data)))
        whole = data.shape[axis]
        if not self.sections:
            parts = [sliced(s, whole, *ends) for ends in itertools.pairwise((*self.indices, None))]
        elif self.must_be_equal:
            parts = [s.quotient(whole, self.sections)] * self.sections
        else:
            parts = [
                s.derived(lambda size, i=i: self._share(size, i), [whole], f"share {i} of {{}}")
                for i in range(self.sections)
            ]
        return [s.tensor([*data.shape[:axis], part, *data.shape[axis + 1 :]], data.dtype) for part in parts]

    def _edges(self, size: int) -> Sequence[Any]:
        shares = (self._share(size, position) for position in range(self.sections))
        return [0, *itertools.accumulate(shares)] if self.sections else (*self.indices, None)

    def expand(self, F: Functional, data: Operand) -> list[Operand]:
        axis = self._axis(data.ndim)
        ends = itertools.pairwise(self._edges(data.shape[axis]))
        return [data[along(axis, data.ndim, slice(*pair))] for pair in ends]


@op("_npi_array_split")
class ArraySplit(NumpySplit):
    """Split an axis into `sections` as equal as they can be, or into parts that begin at `indices`."""

    must_be_equal = False

    def portable(self, F: Functional, data: Operand) -> Any:
        return None if dialect.gluon2 else F.all(SplitAt(**self.given), data)


@op("_npi_hsplit")
class HorizontalSplit(NumpySplit):
    """Split the second axis, or the only one."""

    def _axis(self, rank: int) -> int:
        return int(rank > 1)


derive(NumpySplit, "_npi_dsplit")
