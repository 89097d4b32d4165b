"""Ops that reshape, reorder, join, split, repeat and pad."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ...export.reshapes import decoded_shape
from ...export.sizes import Extent, are_same, varies
from ...ops.layout import (
    BroadcastAxis,
    BroadcastLike,
    BroadcastTo,
    Concat,
    NumpyBroadcastTo,
    Reverse,
    Sectioning,
    Split,
    Stack,
    SwapAxis,
    Transpose,
)
from ...ops.numpy_editing import NumpyPad
from ...ops.numpy_joining import CodedBroadcastTo
from ...ops.numpy_rearrange import MoveAxis, Repeats, Roll, Rotate
from ...ops.repeating import Pad, Repeat, Tile
from ...ops.reshape import ExpandDims, Flatten, NumpyReshape, NumpySqueeze, ReshapeLike, WithCodes
from ..code import Code, Default, F, named, star, torch, whole_shape
from ..members import make
from ..tensors import Tensor
from ..translator import Translator
from .indexing import subscript
from .network import flattened
from .table import equals, one_or_each, rule, support


def _kept(shape: Sequence[Extent], sizes: Sequence[Extent]) -> int:
    """How many of its first sizes a shape takes over from another."""
    return len(
        list(itertools.takewhile(lambda pair: varies(pair[0]) and pair[0] is pair[1], zip(shape, sizes)))
    )


def _sizes(x: Tensor, shape: Sequence[Extent]) -> list[Code]:
    """`shape` as arguments, with the leading axes of `x` in one."""
    if (whole := whole_shape(shape)) is not None:
        return [whole]
    kept = _kept(shape, x.sizes)
    lead = kept if kept > 1 else 0
    return [*[star(x.shape[:lead])] * bool(lead), *(named(size, "size") for size in shape[lead:])]


def reshaped(b: Translator, x: Tensor, shape: Sequence[Extent]) -> Code:
    if are_same(shape, x.sizes):
        return x
    if len(shape) == 1 and varies(shape[0]):
        return x.flatten()
    if x.rank and not x.is_static and are_same([size for size in shape if not equals(size, 1)], x.sizes):
        return subscript(x, x.rank, [None if equals(size, 1) else (None, None, None) for size in shape])
    if shape and equals(shape[-1], -1) and are_same(shape[:-1], x.sizes[: len(shape) - 1]):
        if len(shape) == 2 and x.rank > 1:
            return flattened(b, x)
        if len(shape) <= x.rank:
            return x.flatten(len(shape) - 1) if len(shape) > 1 else x.flatten()
    start, end = _kept(shape, x.sizes), _kept(shape[::-1], x.sizes[::-1])
    old, new = x.sizes[start : x.rank - end], shape[start : len(shape) - end]
    if end and len(new) == 1 < len(old):
        return x.flatten(start, start + len(old) - 1)
    if (start or end) and len(old) == 1 < len(new):
        return x.unflatten(start, tuple(named(size, "size") for size in new))
    return x.reshape(*_sizes(x, shape)) if shape else x.reshape(())


@rule("Reshape _npx_reshape")
def coded_reshape(b: Translator, op: WithCodes, x: Tensor) -> Code:
    return reshaped(b, x, decoded_shape(op, x.sizes))


@rule("_np_reshape")
def numpy_reshape(b: Translator, op: NumpyReshape, x: Tensor) -> Code:
    return reshaped(b, x, op.newshape)


@rule("reshape_like")
def reshape_like(b: Translator, op: ReshapeLike, x: Tensor, like: Tensor) -> Code:
    if (op.lhs_begin, op.lhs_end, op.rhs_begin, op.rhs_end) == (None,) * 4:
        return x.reshape_as(like)
    begin, end, _ = slice(op.lhs_begin, op.lhs_end).indices(x.rank)
    return reshaped(b, x, [*x.sizes[:begin], *like.sizes[op.rhs_begin : op.rhs_end], *x.sizes[end:]])


@rule("Flatten")
def flatten(b: Translator, op: Flatten, x: Tensor) -> Code:
    return flattened(b, x)


@rule("expand_dims")
def expand_dims(b: Translator, op: ExpandDims, x: Tensor) -> Code:
    return x.unsqueeze(named(op.axis, "dim"))


@rule("squeeze _np_squeeze")
def squeeze(b: Translator, op: NumpySqueeze, x: Tensor) -> Code:
    out = x.squeeze() if op.axis is None else x.squeeze(named(one_or_each(op.axis), "dim")) if op.axis else x
    return (
        torch.atleast_1d(out) if op.name == "squeeze" and (op.axis is None or len(op.axis) == x.rank) else out
    )


@rule("transpose _np_transpose")
def transpose(b: Translator, op: Transpose, x: Tensor) -> Code:
    order = [axis % x.rank for axis in op._order(x.rank)]
    moved = [axis for axis, source in enumerate(order) if axis != source]
    return x if not moved else x.transpose(*moved) if len(moved) == 2 else x.permute(*order)


@rule("SwapAxis")
def swap_axes(b: Translator, op: SwapAxis, x: Tensor) -> Code:
    return x if op.dim1 == op.dim2 else x.transpose(op.dim1, op.dim2)


@rule("Concat _rnn_param_concat")
def concat(b: Translator, op: Concat, *parts: Tensor) -> Code:
    if op.dim is None:
        return torch.cat([each.flatten() for each in parts])
    return torch.cat(b.listed(parts), dim=Default(op.dim, 0)) if parts[1:] else parts[0]


@rule("stack")
def stack(b: Translator, op: Stack, *parts: Tensor) -> Code:
    return torch.stack(b.listed(parts), dim=Default(op.axis, 0))


@rule("SliceChannel")
def split(b: Translator, op: Split, x: Tensor) -> list[Code]:
    if op.squeeze_axis and x.rank > 1:
        return b.unpack(x.unbind(named(op.axis, "dim")), len(b.results))
    if len(b.results) == 1:
        return [x]
    parts = b.unpack(x.tensor_split(named(op.num_outputs, "parts"), dim=op.axis), len(b.results))
    return [part.squeeze(0) for part in parts] if not b.result.example else parts


@rule("_split_v2 _npi_split _npi_array_split _npi_hsplit _npi_dsplit")
def split_at(b: Translator, op: Sectioning, x: Tensor) -> list[Code]:
    axis = op._axis(x.rank)
    if op.sections:
        parts = b.unpack(x.tensor_split(named(op.sections, "parts"), dim=axis), len(b.results))
    else:
        bounds = zip(op.indices, [*op.indices[1:], None])
        parts = [x[(*[slice(None)] * (axis % x.rank), slice(*each))] for each in bounds]
    return [part.squeeze(axis) for part in parts] if len(b.result.example) < x.rank else parts


@rule("reverse _npi_flip")
def flip(b: Translator, op: Reverse, x: Tensor) -> Code:
    axes = range(x.rank) if op.axis is None else op.axis
    return x.flip(*axes) if axes else x


@rule("_np_moveaxis")
def move_axes(b: Translator, op: MoveAxis, x: Tensor) -> Code:
    return x.movedim(*(each[0] if len(each) == 1 else tuple(each) for each in (op.source, op.destination)))


@rule("_np_roll")
def roll(b: Translator, op: Roll, x: Tensor) -> Code:
    if op.axis is None:
        return x.roll(named(sum(op.shift), "shift"))
    count = len(op.shift) if len(op.axis) == 1 else len(op.axis)
    shifts, axes = (tuple(each) * count if len(each) == 1 else tuple(each) for each in (op.shift, op.axis))
    return x.roll(named(shifts[0] if count == 1 else shifts, "shift"), axes[0] if count == 1 else axes)


@rule("_npi_rot90")
def rotate(b: Translator, op: Rotate, x: Tensor) -> Code:
    return x.rot90(named(op.k, "turns"), tuple(op.axes))


@rule("_np_broadcast_to broadcast_to _npi_broadcast_to")
def broadcast_to(b: Translator, op: NumpyBroadcastTo | BroadcastTo | CodedBroadcastTo, x: Tensor) -> Code:
    keeps = {"broadcast_to": 0, "_npi_broadcast_to": -2}.get(op.name)
    return x.expand(*(-1 if equals(n, keeps) else named(n, "size") for n in op.shape)) if op.shape else x


@rule("broadcast_axis")
def broadcast_axis(b: Translator, op: BroadcastAxis, x: Tensor) -> Code:
    sizes = {axis % x.rank: named(size, "size") for axis, size in zip(op.axis, op.size)}
    return x.expand(*(sizes.get(axis, -1) for axis in range(x.rank)))


@rule("broadcast_like")
def broadcast_like(b: Translator, op: BroadcastLike, x: Tensor, like: Tensor) -> Code:
    if op.lhs_axes is None:
        return x.expand_as(like)
    sizes = {own % x.rank: like.shape[other] for own, other in zip(op.lhs_axes, op.rhs_axes or ())}
    return x.expand(*(sizes.get(axis, -1) for axis in range(x.rank)))


@rule("tile")
def tile(b: Translator, op: Tile, x: Tensor) -> Code:
    return x.tile(named(tuple(op.reps), "repeats"))


@rule("repeat _npi_repeats")
def repeat(b: Translator, op: Repeat | Repeats, x: Tensor) -> Code:
    counts = (op.repeats,) if isinstance(op, Repeat) else op.repeats
    each = named(counts[0], "repeats") if len(counts) == 1 else torch.tensor(counts, **b.placed("int64"))
    return x.repeat_interleave(each, dim=Default(op.axis, None))


@rule("Pad _npi_pad")
def pad(b: Translator, op: Pad | NumpyPad, x: Tensor) -> Code:
    pairs = list(op._widths if isinstance(op, Pad) else op._pairs(x.rank))
    kept = next((axis for axis, pair in enumerate(pairs) if not are_same(pair, (0, 0))), x.rank)
    if kept == x.rank:
        return x
    if op.mode == "constant":
        widths = tuple(width for pair in reversed(pairs[min(kept, 2) :]) for width in pair)
        return F.pad(x, named(widths, "padding"), value=Default(op.constant_value, 0.0))
    mode = {"edge": "replicate", "reflect": "reflect"}.get(op.mode)
    may_exceed_size = op.name != "Pad" and op.mode == "reflect"  # PyTorch reflects only once.
    if mode is None or may_exceed_size or kept < 2 or x.rank > 5 or not x.is_float:
        return support("pad_axes")(x, named(tuple(map(tuple, pairs)), "padding"), op.mode)
    widths = tuple(width for pair in reversed(pairs[2:]) for width in pair)
    layer = {"edge": "Replication", "reflect": "Reflection"}[op.mode]
    code = F.pad(x, named(widths, "padding"), mode=mode)
    return (
        code
        if op.sized
        else b.stateless(make(f"nn.{layer}Pad{x.rank - 2}d", padding=one_or_each(widths)), code)
    )
