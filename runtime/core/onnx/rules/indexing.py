"""Subscripts, and ops that gather and scatter."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...export.sizes import Extent, varies
from ...ir.op import lookup
from ...ops._subscript_lowering import Key
from ...ops.attention import WindowContext, WindowMask, WindowScores
from ...ops.gather import BooleanMask, Embedding, Pick, Take
from ...ops.indexing import Index, IndexAssign
from ...ops.numpy_search import Bincount, IndexAdd, Nonzero, Unique
from ...ops.positions import RavelMultiIndex, UnravelIndex
from ...ops.scatter import OneHot
from ...ops.sequence import SequenceMask
from ...ops.slicing import SliceLike, Slicing
from ..terms import BOOL, END, INT64, Lifted, Term
from ..translator import Translator
from .table import rule

_Range = tuple[Extent | None, ...]  # start, stop and step


def _is_whole(part: _Range) -> bool:
    return not any(map(varies, part)) and (part[0] or None, part[1], part[2] or 1) == (None, None, 1)


def _ranges(key: Key) -> dict[int, _Range]:
    return {axis: part for axis, part in enumerate(key) if type(part) is tuple}


def sliced(b: Translator, x: Term, ranges: Mapping[int, _Range]) -> Term:
    """`ranges` are by axis."""
    rows = []
    for axis, (start, stop, step) in ranges.items():
        if not _is_whole((start, stop, step)):
            step, size = 1 if step is None else int(step), x.shape[axis]
            if step < 0 and start is not None and not (varies(size) or varies(start)) and start < -size:
                start = stop = 0  # ONNX would move it to the first element.
            start = (0 if step > 0 else -1) if start is None else start
            rows.append((start, (END if step > 0 else -END) if stop is None else stop, axis, step))
    return b.Slice(x, *zip(*rows)) if rows else x


@rule("slice slice_axis")
def slice_(b: Translator, op: Slicing, x: Term) -> Term:
    return sliced(b, x, _ranges(op.key_for(x.shape)))


@rule("slice_like")
def slice_like(b: Translator, op: SliceLike, x: Term, like: Term) -> Term:
    axes = [axis % x.ndim for axis in op.axes] or range(x.ndim)
    return sliced(b, x, {axis: (0, like.shape[axis], 1) for axis in axes})


def _subscript(b: Translator, x: Term, key: Key, indices: Sequence[Term]) -> Term:
    """`x[key]`, as in NumPy."""
    written = list(key) if any(part is ... for part in key) else [*key, ...]
    at = next(place for place, part in enumerate(written) if part is ...)
    skipped = x.ndim - sum(part is not None and part is not ... for part in written)
    parts = [*written[:at], *[(None, None, None)] * skipped, *written[at + 1 :]]
    taken = [part for part in parts if part is not None]
    out = sliced(b, x, _ranges(taken))
    for axis, part in reversed(list(enumerate(taken))):
        if isinstance(part, int):
            out = out.at(axis, part)
    left = [part for part in parts if not isinstance(part, int)]
    out = out.unsqueeze(*(axis for axis, part in enumerate(left) if part is None))
    if not indices:
        return out
    axes = [axis for axis, part in enumerate(left) if isinstance(part, str)]
    advanced = [place for place, part in enumerate(written) if isinstance(part, int | str)]
    place = axes[0] if advanced[-1] - advanced[0] == len(advanced) - 1 else 0
    if axes == [place]:
        return out.at(place, indices[0])
    others = [axis for axis in range(len(left)) if axis not in axes]
    whole = [each.astype(INT64) for each in indices]
    common = b.Shape(sum(whole[1:], whole[0]))
    out = b.GatherND(out.transpose([*axes, *others]), b.stack([each.expand(common) for each in whole], -1))
    count = max(each.ndim for each in indices)
    rest = range(count, count + len(others))
    return out.transpose([*rest[:place], *range(count), *rest[place:]])


@rule("_index")
def index(b: Translator, op: Index, x: Term, *indices: Term) -> Term:
    return _subscript(b, x, op.key, indices)


def _scattered(b: Translator, x: Term, key: Key, indices: Sequence[Term], value: Lifted, **how: str) -> Term:
    """A copy of `x` with `value` at `key`: the subscript picks from the numbers of the elements."""
    numbers = b.arange(math.prod(x.shape)).reshape(x.shape).shaped(x.shape)
    chosen = _subscript(b, numbers, key, indices)
    values = b.lift(value, x.dtype).expand(b.Shape(chosen))
    return b.ScatterElements(x.flat(), chosen.flat(), values.flat(), **how).reshape(x.shape)


@rule("_index_assign")
def index_assign(b: Translator, op: IndexAssign, x: Term, *rest: Term) -> Term:
    indices, value = op._split(rest)
    given = op.scalar if value is None else value
    assert given is not None
    return _scattered(b, x, op.key, indices, given)


@rule("_npx_index_add _npx_index_update")
def index_update(b: Translator, op: IndexAdd, x: Term, places: Term, value: Term) -> Term:
    count, length = (1, 1, *places.shape)[-2:]
    rows = [places.reshape([count, length]).at(0, row).shaped([length]) for row in range(count)]
    how = "add" if op.name.endswith("add") else "none"
    return _scattered(b, x, ["array"] * count, rows, value, reduction=how)


def _bounded(indices: Term, size: Extent, mode: str) -> Term:
    whole = indices.astype(INT64)
    return whole.clip(0, size - 1) if mode == "clip" else whole % size if mode == "wrap" else whole


@rule("take")
def take(b: Translator, op: Take, x: Term, indices: Term) -> Term:
    return x.at(op.axis, _bounded(indices, x.shape[op.axis], op.mode))


@rule("Embedding")
def embedding(b: Translator, op: Embedding, indices: Term, weight: Term) -> Term:
    return weight.at(0, _bounded(indices, op.input_dim, "clip"))


@rule("pick batch_take")
def pick(b: Translator, op: Pick, x: Term, indices: Term) -> Term:
    axis = op.axis % x.ndim
    places = _bounded(indices, x.shape[axis], op.mode)
    picked = b.GatherElements(x, places if indices.ndim == x.ndim else places.unsqueeze(axis), axis=axis)
    return picked if op.keepdims else picked.squeeze(axis)


@rule("_contrib_boolean_mask")
def boolean_mask(b: Translator, op: BooleanMask, x: Term, mask: Term) -> Term:
    return b.Compress(x, mask.astype(BOOL), axis=op.axis)


@rule("one_hot")
def one_hot(b: Translator, op: OneHot, indices: Term) -> Term:
    is_on = indices.astype(INT64).unsqueeze(-1).equals(b.arange(op.depth))
    return b.Where(is_on, b.lift(op.on_value, op.dtype), b.lift(op.off_value, op.dtype))


@rule("SequenceMask")
def sequence_mask(b: Translator, op: SequenceMask, x: Term, *lengths: Term) -> Term:
    if not lengths:
        return x
    is_inside = b.arange(x.shape[op.axis]).unsqueeze(1 - op.axis) < lengths[0].astype(INT64).unsqueeze(
        op.axis
    )
    return b.Where(is_inside.unsqueeze(*range(2, x.ndim)), x, op.value)


@rule("_npx_nonzero")
def nonzero(b: Translator, op: Nonzero, x: Term) -> Term:
    return b.NonZero((x if x.ndim else x.flat()).astype(BOOL)).transpose([1, 0])


@rule("_npi_unique")
def unique(b: Translator, op: Unique, x: Term) -> list[Term]:
    source = x if x.is_float else x.astype(INT64)
    along = {} if op.axis is None else {"axis": op.axis}
    found = b.emit_all(
        "Unique", [source.widened().dtype, INT64, INT64, INT64], source.widened(), sorted=1, **along
    )
    return [
        x for x, wanted in zip(found, (1, op.return_index, op.return_inverse, op.return_counts)) if wanted
    ]


@rule("_npi_bincount")
def bincount(b: Translator, op: Bincount, x: Term, *weights: Term) -> Term:
    places = x.astype(INT64)
    count = b.Concat(places + 1, b.vector([op.minlength]), axis=0).reduce("Max", [0], True)
    amounts = weights[0] if weights else b.full(x.shape, 1, INT64)
    return b.ScatterElements(b.full(count, 0, amounts.dtype), places, amounts, reduction="add")


@rule("_ravel_multi_index")
def ravel(b: Translator, op: RavelMultiIndex, x: Term) -> Term:
    return (x.astype(INT64) * b.vector(op.strides()).unsqueeze(*range(1, x.ndim))).reduce("Sum", [0])


@rule("_unravel_index")
def unravel(b: Translator, op: UnravelIndex, x: Term) -> Term:
    rows = [x.astype(INT64) // stride for stride in op.strides()]
    return b.stack([row % n if varies(n) or n > 0 else row for row, n in zip(rows, op.shape)], 0)


@rule("_contrib_sldwin_atten_score _contrib_sldwin_atten_context _contrib_sldwin_atten_mask_like")
def sliding_window(b: Translator, op: WindowScores | WindowContext | WindowMask, *inputs: Term) -> Term:
    is_mask = op.name.endswith("mask_like")
    first, sequence, dilation = (inputs[0], inputs[2], inputs[1]) if is_mask else inputs
    steps, heads = first.shape[1:3]
    own = b.arange(steps).unsqueeze(1, 2)
    sources = own + dilation.astype(INT64).unsqueeze(1) * (np.arange(op._span) - op.w)
    if is_mask:
        ends = sequence.astype(INT64).unsqueeze(1, 2, 3)
        return (sources >= 0) & (sources < ends) & (own < ends)
    places = sources.clip(0, steps - 1) * heads + b.arange(heads).unsqueeze(1)
    (rows,) = b.apply(lookup("Reshape")(shape=(0, -3, 0)), sequence)
    windows = b.Where(((sources >= 0) & (sources < steps)).unsqueeze(-1), rows.at(1, places), 0)
    if op.name.endswith("score"):
        return (windows * first.unsqueeze(3)).reduce("Sum", [4])
    return (windows * first.unsqueeze(4)).reduce("Sum", [3])
