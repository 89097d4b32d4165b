"""Ops that reshape, reorder, join, split, repeat and pad."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ...devices import Context
from ...export.refusals import Refusal
from ...export.reshapes import decoded_shape
from ...export.sizes import Extent, NeedsNumber, all_known, are_same, varies
from ...ir.env import Env
from ...ir.op import Op
from ...ops.diagonals import Diag, ExtractDiagonal, MakeDiagonal
from ...ops.layout import (
    Blockwise,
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
from ...ops.numpy_rearrange import DiagFlat, Diagonal, Repeats, Roll, Rotate, Triangle
from ...ops.repeating import Pad, Repeat, Tile
from ...ops.reshape import ExpandDims, Flatten, NumpyReshape, NumpySqueeze, ReshapeLike, WithCodes
from ..terms import END, INT64, Term
from ..translator import Translator
from .table import rule


def _reshaped(b: Translator, x: Term, shape: list[Extent]) -> Term:
    """Inference may know a size that `shape` leaves open."""
    shape = [size if known is None else known for size, known in zip(shape, b.result.shape)]
    if are_same(shape, x.shape):
        return x
    return x.reshape(shape).shaped([None if not varies(n) and n == -1 else n for n in shape])


@rule("Reshape _npx_reshape")
def coded_reshape(b: Translator, op: WithCodes, x: Term) -> Term:
    return _reshaped(b, x, decoded_shape(op, x.shape))


@rule("_np_reshape")
def numpy_reshape(b: Translator, op: NumpyReshape, x: Term) -> Term:
    return _reshaped(b, x, list(op.newshape))


@rule("reshape_like")
def reshape_like(b: Translator, op: ReshapeLike, x: Term, like: Term) -> Term:
    begin, end, _ = slice(op.lhs_begin, op.lhs_end).indices(x.ndim)
    return _reshaped(b, x, [*x.shape[:begin], *like.shape[op.rhs_begin : op.rhs_end], *x.shape[end:]])


@rule("Flatten")
def flatten(b: Translator, op: Flatten, x: Term) -> Term:
    return x if x.ndim == 2 else b.Flatten(x, axis=1)


@rule("expand_dims")
def expand_dims(b: Translator, op: ExpandDims, x: Term) -> Term:
    return x.unsqueeze(op.axis)


@rule("squeeze _np_squeeze")
def squeeze(b: Translator, op: NumpySqueeze, x: Term) -> Term:
    return x.squeeze(*([i for i, size in enumerate(x.shape) if size == 1] if op.axis is None else op.axis))


@rule("transpose _np_transpose")
def transpose(b: Translator, op: Transpose, x: Term) -> Term:
    return x.transpose(op._order(x.ndim))


def swapped(x: Term, first: int, second: int, rank: int) -> Term:
    order = list(range(rank))
    order[first], order[second] = order[second], order[first]
    return x.transpose(order)


@rule("SwapAxis")
def swap_axes(b: Translator, op: SwapAxis, x: Term) -> Term:
    return swapped(x, op.dim1, op.dim2, x.ndim)


@rule("Concat _rnn_param_concat")
def concat(b: Translator, op: Concat, *parts: Term) -> Term:
    return b.Concat(*map(Term.flat, parts), axis=0) if op.dim is None else b.Concat(*parts, axis=op.dim)


@rule("stack")
def stack(b: Translator, op: Stack, *parts: Term) -> Term:
    return b.stack(parts, op.axis)


@rule("SliceChannel")
def split(b: Translator, op: Split, x: Term) -> list[Term]:
    count = op.num_outputs
    parts = b.emit_all("Split", [x.dtype] * count, x, [x.shape[op.axis] // count] * count, axis=op.axis)
    return [part.squeeze(op.axis) for part in parts] if op.squeeze_axis else parts


@rule("_split_v2 _npi_split _npi_array_split _npi_hsplit _npi_dsplit")
def split_at(b: Translator, op: Sectioning, x: Term) -> list[Term]:
    axis, count = op._axis(x.ndim), op.sections
    edges = [*op.indices, END]
    if count:
        size = x.shape[axis]
        edges = [0, *itertools.accumulate((size + (count - 1 - part)) // count for part in range(count))]
    parts = [x.cut(axis, *pair) for pair in itertools.pairwise(edges)]
    return [part.squeeze(axis) for part in parts] if op.squeeze_axis else parts


def flipped(x: Term, axes: Sequence[int]) -> Term:
    count = len(axes)
    return x.builder.Slice(x, [-1] * count, [-END] * count, list(axes), [-1] * count) if count else x


@rule("reverse _npi_flip")
def flip(b: Translator, op: Reverse, x: Term) -> Term:
    return flipped(x, range(x.ndim) if op.axis is None else op.axis)


@rule("_npi_rot90")
def rotate(b: Translator, op: Rotate, x: Term) -> Term:
    turned = flipped(x, [[], op.axes[1:], op.axes, op.axes[:1]][op.k % 4])
    return swapped(turned, op.axes[0], op.axes[1], x.ndim) if op.k % 2 else turned


@rule("_np_roll")
def roll(b: Translator, op: Roll, x: Term) -> Term:
    out, shape, axes = (x.flat(), [math.prod(x.shape)], (0,)) if op.axis is None else (x, x.shape, op.axis)
    count = max(len(axes), len(op.shift))
    for axis, shift in zip(axes * (count // len(axes)), op.shift * (count // len(op.shift))):
        out = out.at(axis, (b.arange(shape[axis]) - shift) % shape[axis])
    return out.reshape(x.shape) if op.axis is None else out


@rule("depth_to_space space_to_depth")
def blockwise(b: Translator, op: Blockwise, x: Term) -> Term:
    kind = "DepthToSpace" if op.name == "depth_to_space" else "SpaceToDepth"
    return b.emit(kind, x.floating(), blocksize=op.block_size)


@rule("_np_broadcast_to broadcast_to _npi_broadcast_to")
def broadcast_to(b: Translator, op: NumpyBroadcastTo | BroadcastTo | CodedBroadcastTo, x: Term) -> Term:
    keeps = {"broadcast_to": 0, "_npi_broadcast_to": -2}.get(op.name)
    return x.expand([1 if not varies(size) and size == keeps else size for size in op.shape])


@rule("broadcast_axis")
def broadcast_axis(b: Translator, op: BroadcastAxis, x: Term) -> Term:
    sizes = {axis % x.ndim: size for axis, size in zip(op.axis, op.size)}
    return x.expand([sizes.get(axis, 1) for axis in range(x.ndim)])


@rule("broadcast_like")
def broadcast_like(b: Translator, op: BroadcastLike, x: Term, like: Term) -> Term:
    return x.expand(all_known(b.result.shape))


@rule("tile")
def tile(b: Translator, op: Tile, x: Term) -> Term:
    return b.Tile(x.unsqueeze(*range(len(op.reps) - x.ndim)), op._counts(x.ndim))


def repeated(x: Term, shape: list[Extent], axis: int, count: Extent) -> Term:
    """Each element of `x`, which has `shape`, `count` times along `axis`."""
    wide = x.unsqueeze(axis + 1).expand([count, *[1] * (len(shape) - axis - 1)])
    return wide.reshape([*shape[:axis], shape[axis] * count, *shape[axis + 1 :]])


@rule("repeat _npi_repeats")
def repeat(b: Translator, op: Repeat | Repeats, x: Term) -> Term:
    counts = (op.repeats,) if isinstance(op, Repeat) else op.repeats
    x, shape, axis = (
        (x.flat(), [math.prod(x.shape)], 0) if op.axis is None else (x, x.shape, op.axis % x.ndim)
    )
    if len(counts) == 1:
        return repeated(x, list(shape), axis, counts[0])
    return x.at(axis, np.repeat(np.arange(len(counts)), [int(count) for count in counts]))


@rule("Pad _npi_pad")
def pad(b: Translator, op: Pad | NumpyPad, x: Term) -> Term:
    pairs = op._widths if isinstance(op, Pad) else op._pairs(x.ndim)
    widths = [pair[side] for side in (0, 1) for pair in pairs]
    if not pairs:
        return x
    if op.mode == "constant":
        return b.Pad(x, widths, op.constant_value)
    if isinstance(op, Pad) or op.mode == "edge":
        return b.Pad(x, widths, mode=op.mode)
    out = x
    for axis, (size, (before, after)) in enumerate(zip(x.shape, pairs)):
        if op.mode in ("maximum", "minimum"):
            extreme = out.reduce(op.mode[:3].title(), [axis], True)
            first, last = (extreme.at(axis, b.arange(n) * 0) for n in (before, after))
            out = b.Concat(first, out, last, axis=axis)
            continue
        period = {"wrap": size, "symmetric": 2 * size, "reflect": np.maximum(2 * size - 2, 1)}[op.mode]
        places = (b.arange(size + before + after) - before) % period
        if op.mode != "wrap":
            places = places.minimum(period - (op.mode == "symmetric") - places)
        out = out.at(axis, places)
    return out


@rule("_npi_tril _npi_triu")
def triangle(b: Translator, op: Triangle, x: Term) -> Term:
    matrices = x if x.ndim > 1 else x.expand(x.shape * 2)
    return b.Trilu(matrices, b.lift(op.k, INT64), upper=op.function == "triu")


def diagonal(b: Translator, x: Term, offset: Extent, axes: tuple[int, int]) -> Term:
    axes = axes[0] % x.ndim, axes[1] % x.ndim
    x = x.transpose([*(axis for axis in range(x.ndim) if axis not in axes), *axes])
    *batch, rows, columns = x.shape
    top, left = np.maximum(-offset, 0), np.maximum(offset, 0)
    steps = b.arange(np.maximum(np.minimum(rows - top, columns - left), 0))
    return x.reshape([*batch, rows * columns]).at(len(batch), (steps + top) * columns + (steps + left))


def as_diagonal(b: Translator, x: Term, rank: int, length: Extent, offset: Extent) -> Term:
    """Matrices with the last axis of `x` on a diagonal."""
    steps = b.arange(length)
    matrices = b.Where(steps.unsqueeze(1).equals(steps), x.unsqueeze(-1), 0)
    above, below, batch = np.maximum(offset, 0), np.maximum(-offset, 0), [0] * (rank - 1)
    return b.Pad(matrices, [*batch, below, above, *batch, above, below])


@rule("_np_diagonal _linalg_extractdiag")
def extract_diagonal(b: Translator, op: Diagonal | ExtractDiagonal, x: Term) -> Term:
    return diagonal(b, x, op.offset, (op.axis1, op.axis2) if isinstance(op, Diagonal) else (-2, -1))


@rule("diag _np_diag _np_diagflat")
def diag(b: Translator, op: Diag | DiagFlat, x: Term) -> Term:
    if x.ndim == 1 or op.name == "_np_diagflat":
        return as_diagonal(b, x.flat(), 1, math.prod(x.shape), op.k)
    return diagonal(b, x, op.k, (op.axis1, op.axis2) if isinstance(op, Diag) else (0, 1))


@rule("_linalg_makediag")
def make_diagonal(b: Translator, op: MakeDiagonal, x: Term) -> Term:
    return as_diagonal(b, x, x.ndim, x.shape[-1], op.offset)


@rule("_linalg_extracttrian _linalg_maketrian _npi_delete _npi_insert_scalar _npi_insert_slice")
def by_numbering(b: Translator, op: Op, *parts: Term) -> Term:
    """An op that only moves elements is run on their numbers, and its result says what to gather."""
    if getattr(op, "places_are_input", False):
        raise Refusal("the places must be numbers or a slice")
    if any(map(varies, out_shape := tuple(all_known(b.result.shape)))) or op.sized:
        raise NeedsNumber
    sources = [b.constant([getattr(op, "val", None) or 0], parts[0].dtype)]
    op, numbers, start = op.replace(val=0) if getattr(op, "val", None) else op, [], 1
    for part in parts:
        shape = tuple(map(int, part.shape))
        numbers.append(np.arange(start, start := start + math.prod(shape)).reshape(shape))
        sources.append(part.astype(parts[0].dtype).flat())
    chosen = op.compute(Env(np, Context("cpu"), (out_shape,), (INT64,)), *numbers)
    return b.Concat(*sources, axis=0).at(0, chosen)
