"""Ops that change the shape and keep the elements in order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..policy import permits
from ..shapes.cells import shape_text
from ._common import Array, Dim, Env, Functional, Op, Operand, Relations, Shape, Type, op


class Reshaping(Op):
    def compute(self, env: Env, data: Array, *others: Array) -> Array:
        return data.reshape(env.shape)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Any:
        return grad.reshape(inputs[0].shape)

    def write_back(self, base: Any, view: Any) -> tuple[Op, tuple[Any, ...]]:
        return ReshapeLike(), (view, base)


def same_count(s: Relations, before: Sequence[Dim], after: Sequence[Dim]) -> None:
    """Both shapes hold as many elements. Dims that they share cancel, so an unknown batch blocks nothing."""
    before, after = list(before), list(after)
    for dim in list(before):
        if dim in after and dim.value != 0:
            before.remove(dim)
            after.remove(dim)
    count = s.product(before)
    if count.value is None:
        count = s.gated(count, lambda: permits("reshape-backwards", site=s.node.site, frame=s.node.frame))
    s.factorize(count, after)


@op("Reshape", "reshape")
class Reshape(Reshaping):
    """Reshape with MXNet's codes.

    0 keeps an axis, -1 takes what remains, -2 keeps all later axes, -3 merges two, and -4 splits one into
    the next two entries. With `reverse`, axes are matched from the right.
    """

    shape: Shape = ()
    reverse: bool = False
    target_shape: Shape = ()
    keep_highest: bool = False

    def validate(self) -> None:
        if not self.shape and not any(self.target_shape):
            raise self.invalid("shape must not be empty")
        if min(self.shape, default=0) < -4:
            raise self.invalid(f"{min(self.shape)} in shape={self.shape} is neither a size nor a code")

    def _codes(self) -> list[int]:
        if self.shape:
            return list(self.shape)
        # The form of MXNet 0.x, where 0 takes what remains.
        return [0 if self.keep_highest and axis == 0 else n or -1 for axis, n in enumerate(self.target_shape)]

    def relate(self, s: Relations, data: Type) -> Type:
        order = -1 if self.reverse else 1
        source, codes = list(data.shape[::order]), self._codes()[::order]

        def take() -> Dim:
            if not source:
                problem = f"{{0}} is {shape_text(data.sizes)}, which has too few axes for shape={self.shape}"
                s.fail(problem, data.cell, kind="rank")
            return source.pop(0)

        dims: list[Dim] = []
        consumed: list[Dim] = []  # the input axes that sizes and -1 stand for
        explicit: list[Dim] = []
        while codes:
            code = codes.pop(0)
            if code == 0:
                dims.append(take())
            elif code == -2:
                dims, source = dims + source, []
            elif code == -3:
                dims.append(s.product([take(), take()]))
            elif code == -4:
                if len(codes) < 2 or codes[:2] == [-1, -1]:
                    s.fail(f"-4 in shape={self.shape} must be followed by two sizes, at most one of them -1")
                halves = [
                    s.unknown() if n == -1 else s.size(n, "shape") for n in (codes.pop(0), codes.pop(0))
                ]
                s.factorize(take(), halves)
                dims += halves
            else:
                explicit.append(s.unknown() if code == -1 else s.size(code, "shape"))
                dims.append(explicit[-1])
                consumed += [source.pop(0)] if source else []
        if sum(dim.value is None for dim in explicit) > 1:
            s.fail(f"only one size in shape={self.shape} can be -1")
        same_count(s, consumed + source, explicit)
        return s.tensor(dims[::order], data.dtype)


@op("_np_reshape", "_npi_reshape")
class NumpyReshape(Reshaping):
    """Reshape as NumPy does."""

    newshape: Shape
    order: str = "C"

    def validate(self) -> None:
        if self.order != "C":
            raise self.invalid(f"order={self.order!r} is not supported")
        if self.newshape.count(-1) > 1 or min(self.newshape, default=0) < -1:
            raise self.invalid(f"{self.newshape} may hold one -1, and no other negative size")

    def relate(self, s: Relations, data: Type) -> Type:
        dims = [s.unknown() if size == -1 else s.size(size, "newshape") for size in self.newshape]
        same_count(s, data.shape, dims)
        if -1 in self.newshape and 0 in self.newshape:
            s.fail(f"-1 in {self.newshape} could be any size")
        return s.tensor(dims, data.dtype)


@op("reshape_like", npx="reshape_like")
class ReshapeLike(Reshaping):
    """Replace a range of the axes of `lhs` with a range of those of `rhs`."""

    inputs = ("lhs", "rhs")
    lhs_begin: int | None = None
    lhs_end: int | None = None
    rhs_begin: int | None = None
    rhs_end: int | None = None

    def relate(self, s: Relations, lhs: Type, rhs: Type) -> Type:
        begin, end, _ = slice(self.lhs_begin, self.lhs_end).indices(lhs.rank)
        middle = rhs.shape[self.rhs_begin : self.rhs_end]
        same_count(s, lhs.shape[begin:end], middle)
        return s.tensor([*lhs.shape[:begin], *middle, *lhs.shape[end:]], lhs.dtype)


@op("Flatten", "flatten", npx="batch_flatten")
class Flatten(Reshaping):
    """Merge every axis after the first."""

    def relate(self, s: Relations, data: Type) -> Type:
        first, *rest = s.min_rank(data, 1)
        return s.tensor([first, s.product(rest)], data.dtype)


@op("expand_dims", "_npi_expand_dims")
class ExpandDims(Reshaping):
    """Insert an axis of size 1."""

    axis: int

    def relate(self, s: Relations, data: Type) -> Type:
        if s.outputs and s.outputs[0].dims:
            s.rank(data, s.outputs[0].rank - 1)
        axis = s.axis(data, self.axis, extra=1)
        return s.tensor([*data.shape[:axis], 1, *data.shape[axis:]], data.dtype)


@op("_np_squeeze", "_npi_squeeze")
class NumpySqueeze(Reshaping):
    """Remove axes of size 1."""

    axis: Shape | None = None

    def _kept(self, s: Relations, data: Type) -> list[Any]:
        if self.axis is None:
            return [dim for dim in data.shape if s.known(dim) != 1]
        axes = {s.axis(data, axis) for axis in self.axis}
        for axis in axes:
            s.equal(data.shape[axis], s.size(1, "the size that can be squeezed"))
        return [dim for axis, dim in enumerate(data.shape) if axis not in axes]

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor(self._kept(s, data), data.dtype)


@op("squeeze")
class Squeeze(NumpySqueeze):
    """Remove axes of size 1, keeping at least one axis."""

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor(self._kept(s, data) or [1], data.dtype)
