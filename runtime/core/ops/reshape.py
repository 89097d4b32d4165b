"""Ops that change the shape and keep the elements in order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ..record.policy import permits
from ..shapes.cells import shape_text
from ._common import Array, Dim, Env, Functional, Gradients, Item, Op, Operand, Relations, Shape, Type, op


class Reshaping(Op):
    """The base of ops that give their first input the shape of their result."""

    def compute(self, env: Env, data: Array, *others: Array) -> Array:
        return data.reshape(env.shape)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return grad.reshape(inputs[0].shape)

    def write_back(self, base: Item, view: Item) -> tuple[Op, tuple[Item, ...]]:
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


class WithCodes(Reshaping):
    """The base of reshapes whose sizes, in `attribute`, may be special codes such as -1.

    Subclasses annotate `reverse`.
    """

    attribute: ClassVar[str]
    meanings: ClassVar[dict[int, str]]

    def _codes(self) -> list[int]:
        return list(getattr(self, self.attribute))

    def _shown(self) -> str:
        return str(getattr(self, self.attribute))

    def _check_open(self, s: Relations, sizes: list[int | None]) -> None:
        """Fail unless the count of elements decides each -1, which is None in `sizes`."""
        if sizes.count(None) > 1 or (None in sizes and 0 in sizes):
            s.fail(f"-1 in {self._shown()} could be any size")

    def relate(self, s: Relations, data: Type) -> Type:
        order = -1 if self.given.get("reverse") else 1
        source, codes = list(data.shape[::order]), self._codes()[::order]

        def take() -> Dim:
            if not source:
                problem = f"{{0}} is {shape_text(data.sizes)}, which has too few axes for {self._shown()}"
                s.fail(problem, data.cell, kind="rank")
            return source.pop(0)

        def sized(code: int) -> Dim:
            return s.unknown() if code == -1 else s.size(code, self.attribute)

        dims: list[Dim] = []
        replaced: list[Dim] = []  # the input axes that sizes and -1 stand for
        explicit: list[Dim] = []
        while codes:
            match self.meanings.get(code := codes.pop(0)):
                case "keep":
                    dims.append(take())
                case "drop":
                    s.equal(take(), s.size(1, f"the size that {code} can drop"))
                case "rest":
                    dims, source = dims + source, []
                case "merge":
                    dims.append(s.product([take(), take()]))
                case "split":
                    if len(codes) < 2 or codes[:2] == [-1, -1]:
                        need = "must be followed by two sizes, at most one of them -1"
                        s.fail(f"{code} in {self._shown()} {need}")
                    dims += [sized(codes.pop(0)), sized(codes.pop(0))]
                    s.factorize(take(), dims[-2:])
                case _:
                    explicit.append(sized(code))
                    dims.append(explicit[-1])
                    replaced += [take()] if source else []
        self._check_open(s, [dim.value for dim in explicit])
        same_count(s, replaced + source, explicit)
        return s.tensor(dims[::order], data.dtype)


@op("Reshape", "reshape")
class Reshape(WithCodes):
    """Reshape with MXNet's codes.

    0 keeps an axis, -1 takes what remains, -2 keeps all later axes, -3 merges two, and -4 splits one into
    the next two entries. With `reverse`, axes are matched from the right.
    """

    attribute, meanings = "shape", {0: "keep", -2: "rest", -3: "merge", -4: "split"}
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

    def _check_open(self, s: Relations, sizes: list[int | None]) -> None:
        if sizes.count(None) > 1:
            s.fail(f"only one size in shape={self.shape} can be -1")

    def _shown(self) -> str:
        return f"shape={self.shape}"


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

    scalar_rank: ClassVar[int] = 0
    axis: Shape | None = None

    def relate(self, s: Relations, data: Type) -> Type:
        if self.axis is None:
            kept = [dim for dim in data.shape if s.known(dim) != 1]
        else:
            axes = {s.axis(data, axis) for axis in self.axis}
            for axis in axes:
                s.equal(data.shape[axis], s.size(1, "the size that can be squeezed"))
            kept = [dim for axis, dim in enumerate(data.shape) if axis not in axes]
        return s.tensor(kept or [1] * self.scalar_rank, data.dtype)


@op("squeeze")
class Squeeze(NumpySqueeze):
    """Remove axes of size 1, keeping at least one axis."""

    scalar_rank = 1
