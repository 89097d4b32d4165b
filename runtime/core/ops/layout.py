"""Ops that reorder, join, split and broadcast axes."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from ..compat.dialect import dialect
from ._common import Array, Dim, Env, Functional, Gradients, Op, Operand, Relations, Shape, Type, derive, op


def along(axis: int, rank: int, part: int | slice) -> tuple[int | slice, ...]:
    """An index that applies `part` to one axis."""
    return (slice(None),) * (axis % rank) + (part,)


@op("transpose")
class Transpose(Op):
    """Permute the axes; by default, reverse them."""

    axes: Shape | None = None

    def _order(self, rank: int) -> list[int]:
        return [axis % rank for axis in self.axes] if self.axes else list(range(rank))[::-1]

    def validate(self) -> None:
        if self.axes and (
            sorted(self._order(rank := len(self.axes))) != list(range(rank)) or max(self.axes) >= rank
        ):
            raise self.invalid(f"axes={self.axes} is not a permutation")

    def relate(self, s: Relations, data: Type) -> Type:
        dims = s.rank(data, len(self.axes)) if self.axes else s.rank(data, s.same_rank(data))
        return s.tensor([dims[axis] for axis in self._order(len(dims))], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return data.transpose(self._order(data.ndim))

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return grad.transpose(np.argsort(self._order(grad.ndim)).tolist())


derive(Transpose, "_np_transpose", "_npi_transpose")


@op("SwapAxis", "swapaxes", "_npi_swapaxes")
class SwapAxis(Op):
    """Exchange two axes."""

    dim1: int = 0
    dim2: int = 0

    def relate(self, s: Relations, data: Type) -> Type:
        dims = list(s.rank(data, s.same_rank(data)))
        first, second = s.axis(data, self.dim1), s.axis(data, self.dim2)
        dims[first], dims[second] = dims[second], dims[first]
        return s.tensor(dims, data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return data.swapaxes(self.dim1, self.dim2)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F(self, grad)


def joined_dims(s: Relations, shapes: Sequence[Sequence[Dim]], axis: int) -> list[Dim]:
    return [s.sum(dims) if i == axis else s.equal(*dims) for i, dims in enumerate(zip(*shapes))]


@op("Concat", "concat")
class Concat(Op):
    """Join arrays along an existing axis."""

    variadic = True
    dim: int | None = 1  # None joins the flattened arrays
    keeps_none = frozenset({"dim"})

    def relate(self, s: Relations, *parts: Type) -> Type:
        dtype = s.same_dtype(*parts)
        if self.dim is None:
            return s.tensor([s.sum([s.product(part.shape) for part in parts])], dtype)
        s.same_rank(*parts)
        axis = s.axis(parts[0], self.dim)
        return s.tensor(joined_dims(s, [part.shape for part in parts], axis), dtype)

    def compute(self, env: Env, *parts: Array) -> Array:
        return env.xp.concatenate(parts, axis=self.dim)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        lengths = [math.prod(part.shape) if self.dim is None else part.shape[self.dim] for part in inputs]
        edges = itertools.pairwise([0, *itertools.accumulate(lengths)])
        keys = [along(self.dim or 0, grad.ndim, slice(*pair)) for pair in edges]
        return [lambda key=key, part=part: grad[key].reshape(part.shape) for key, part in zip(keys, inputs)]


@op("stack", "_npi_stack")
class Stack(Op):
    """Join arrays of one shape along a new axis."""

    variadic = True
    axis: int = 0

    def relate(self, s: Relations, *parts: Type) -> Type:
        dtype, first = s.same_dtype(*parts), s.same_shape(*parts)
        axis = s.axis(first, self.axis, extra=1)
        return s.tensor([*first.shape[:axis], s.size(len(parts), "num_args"), *first.shape[axis:]], dtype)

    def compute(self, env: Env, *parts: Array) -> Array:
        return env.xp.stack(parts, axis=self.axis)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return [lambda i=i: grad[along(self.axis, grad.ndim, i)] for i in range(len(inputs))]


@op("SliceChannel", "split", npx="slice_channel")
class Split(Op):
    """Split an axis into equal parts."""

    at_least = {"num_outputs": 1}
    num_outputs: int
    axis: int = 1
    squeeze_axis: bool = False

    @property
    def output_count(self) -> int:
        return self.num_outputs

    def relate(self, s: Relations, data: Type) -> list[Type]:
        axis, dims = s.axis(data, self.axis), list(data.shape)
        if self.squeeze_axis:
            s.equal(dims.pop(axis), s.size(self.num_outputs, "num_outputs"))
        else:
            dims[axis] = s.quotient(dims[axis], self.num_outputs)
        return [s.tensor(dims or [1] * (not dialect.np_shape), data.dtype)] * self.num_outputs

    def compute(self, env: Env, data: Array) -> list[Array]:
        axis, shape = self.axis % data.ndim, env.shape
        before, width = (slice(None),) * axis, data.shape[axis] // self.num_outputs
        parts = (data[(*before, slice(at * width, (at + 1) * width))] for at in range(self.num_outputs))
        return [part.reshape(shape) for part in parts]

    def gradient(
        self, F: Functional, grad: Operand | tuple[Operand, ...], inputs: list[Operand], out: object
    ) -> Gradients:
        parts, axis = grad if isinstance(grad, tuple) else (grad,), self.axis % inputs[0].ndim
        joined = F.stack(*parts, axis=axis) if self.squeeze_axis else F.concat(*parts, dim=axis)
        return joined.reshape(inputs[0].shape)


class Sectioning(Op):
    """The base of ops that split an axis into `sections`, or at `indices`."""

    indices: Shape = ()
    axis: int = 0
    squeeze_axis: bool = False
    sections: int = 0

    @property
    def output_count(self) -> int:
        return self.sections or len(self.indices)

    def _axis(self, rank: int) -> int:
        return self.axis

    def _section(self, part: int, size: int) -> int:
        """The first parts take what is left over."""
        return size // self.sections + (part < size % self.sections)

    def expand(self, F: Functional, data: Operand) -> list[Operand]:
        axis = self._axis(data.ndim)
        lengths = [self._section(part, data.shape[axis]) for part in range(self.sections)]
        edges = [0, *itertools.accumulate(lengths)] if lengths else [*self.indices, data.shape[axis]]
        parts = [data[along(axis, data.ndim, slice(*pair))] for pair in itertools.pairwise(edges)]
        return [F.squeeze(part, axis=axis) for part in parts] if self.squeeze_axis else parts


@op("_split_v2")
class SplitAt(Sectioning):
    """Split an axis into `sections` parts, or into parts that start at `indices`."""

    axis: int = 1

    def validate(self) -> None:
        if self.output_count < 1 or list(self.indices) != sorted(map(abs, self.indices)):
            raise self.invalid("give a positive number of sections, or indices that ascend from 0")

    def _lengths(self, s: Relations, dim: Dim) -> list[Dim]:
        if self.sections:
            lengths = [
                s.derived(functools.partial(self._section, part), [dim], f"part {part} of {{}}")
                for part in range(self.sections)
            ]
            s.equal(dim, s.sum(lengths))
            return lengths
        closed = [s.size(stop - start, "indices") for start, stop in itertools.pairwise(self.indices)]
        return [*closed, s.sum([dim], -self.indices[-1])]

    def relate(self, s: Relations, data: Type) -> list[Type]:
        axis, dims = s.axis(data, self.axis), data.shape
        lengths = self._lengths(s, dims[axis])
        if self.squeeze_axis:
            s.equal(s.size(1, "the size that can be squeezed"), *lengths)
            return [s.tensor([*dims[:axis], *dims[axis + 1 :]] or [1], data.dtype)] * len(lengths)
        return [s.tensor([*dims[:axis], length, *dims[axis + 1 :]], data.dtype) for length in lengths]


@op("reverse", "flip")
class Reverse(Op):
    """Reverse the order of the elements along some axes."""

    axis: Shape

    def relate(self, s: Relations, data: Type) -> Type:
        s.same_rank(data)
        for axis in self.axis:
            s.axis(data, axis)
        return data

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.flip(data, self.axis)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F(self, grad)


class Blockwise(Op):
    """The base of ops that move square blocks of pixels, with a side of `block_size`."""

    at_least = {"block_size": 1}
    block_size: int


@op("depth_to_space")
class DepthToSpace(Blockwise):
    """Move channels of an NCHW array into square blocks of pixels."""

    def relate(self, s: Relations, data: Type) -> Type:
        (batch, channels, *image), block = s.rank(data, 4), self.block_size
        return s.tensor(
            [batch, s.quotient(channels, block**2), *(s.scaled(n, block) for n in image)], data.dtype
        )

    def compute(self, env: Env, data: Array) -> Array:
        blocks = data.reshape(data.shape[0], self.block_size, self.block_size, env.shape[1], *data.shape[2:])
        return blocks.transpose(0, 3, 4, 1, 5, 2).reshape(env.shape)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F.space_to_depth(grad, block_size=self.block_size)


@op("space_to_depth")
class SpaceToDepth(Blockwise):
    """Move square blocks of pixels of an NCHW array into channels."""

    def relate(self, s: Relations, data: Type) -> Type:
        (batch, channels, *image), block = s.rank(data, 4), self.block_size
        return s.tensor(
            [batch, s.scaled(channels, block**2), *(s.quotient(n, block) for n in image)], data.dtype
        )

    def compute(self, env: Env, data: Array) -> Array:
        blocks = data.reshape(*data.shape[:2], env.shape[2], self.block_size, env.shape[3], self.block_size)
        return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(env.shape)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F.depth_to_space(grad, block_size=self.block_size)


def stretched(s: Relations, have: Dim, want: Dim) -> Dim:
    s.check(lambda size, target: size in (1, target), [have, want], "only a size of 1 can be broadcast")
    return want


class Expanding(Op):
    """The base of ops that broadcast their first input to the shape of their result."""

    def compute(self, env: Env, data: Array, *others: Array) -> Array:
        return env.xp.broadcast_to(data, env.shape)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return grad.sum_to(inputs[0].shape)


@op("_np_broadcast_to")
class NumpyBroadcastTo(Expanding):
    """Broadcast to `shape` as NumPy does."""

    is_internal = True
    shape: Shape

    def relate(self, s: Relations, data: Type) -> Type:
        if data.rank > len(self.shape):
            s.fail(f"{{0}} has more axes than shape={self.shape}", data.cell, kind="rank")
        dims = [s.size(size, "shape") for size in self.shape]
        for have, want in zip(reversed(data.shape), reversed(dims)):
            stretched(s, have, want)
        return s.tensor(dims, data.dtype)


@op("broadcast_to")
class BroadcastTo(Expanding):
    """Broadcast axes of size 1 to `shape`, where 0 keeps an axis."""

    shape: Shape

    def relate(self, s: Relations, data: Type) -> Type:
        dims = list(s.rank(data, len(self.shape)))
        for axis, size in enumerate(self.shape):
            if size:
                dims[axis] = stretched(s, dims[axis], s.size(size, "shape"))
        return s.tensor(dims, data.dtype)


@op("broadcast_axis", "broadcast_axes")
class BroadcastAxis(Expanding):
    """Broadcast each `axis`, which has size 1, to its `size`."""

    axis: Shape = ()
    size: Shape = ()

    def validate(self) -> None:
        if len(self.axis) != len(self.size):
            raise self.invalid("axis and size must be equally long")

    def relate(self, s: Relations, data: Type) -> Type:
        dims = list(s.rank(data, s.same_rank(data)))
        for axis, size in zip(self.axis, self.size):
            s.equal(data.shape[s.axis(data, axis)], s.size(1, "the size that can be broadcast"))
            dims[axis] = s.size(size, "size")
        return s.tensor(dims, data.dtype)


@op("broadcast_like", npx="broadcast_like")
class BroadcastLike(Expanding):
    """Broadcast `lhs` to the shape of `rhs`, or only its `lhs_axes` to the sizes of `rhs_axes`."""

    inputs = ("lhs", "rhs")
    lhs_axes: Shape | None = None
    rhs_axes: Shape | None = None

    def validate(self) -> None:
        if len(self.lhs_axes or ()) != len(self.rhs_axes or ()):
            raise self.invalid("lhs_axes and rhs_axes must be equally long")

    def relate(self, s: Relations, lhs: Type, rhs: Type) -> Type:
        if not self.lhs_axes or not self.rhs_axes:
            s.same_rank(lhs, rhs)
            return s.tensor([stretched(s, *pair) for pair in zip(lhs.shape, rhs.shape)], lhs.dtype)
        dims = list(lhs.shape)
        for own, other in zip(self.lhs_axes, self.rhs_axes):
            dims[own] = stretched(s, lhs.shape[s.axis(lhs, own)], rhs.shape[s.axis(rhs, other)])
        return s.tensor(dims, lhs.dtype)
