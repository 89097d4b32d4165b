"""Subscripts, and ops that gather and scatter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...export.sizes import Extent, varies
from ...ops.gather import BooleanMask, Pick, Take
from ...ops.indexing import Index, IndexAssign
from ...ops.numpy_editing import AtPlaces, Delete, Insert
from ...ops.numpy_search import IndexAdd, Nonzero
from ...ops.positions import RavelMultiIndex, UnravelIndex
from ...ops.scatter import GatherNd, IndexCopy, OneHot, ScatterNd, ScatterSetNd
from ...ops.slicing import SliceLike, Slicing
from ..code import DEVICE, Code, Default, infix, named, torch
from ..tensors import Tensor, converted
from ..translator import Translator
from .table import equals, rule, scaled, support

_WHOLE = slice(None)


def _slice(start: Extent | None, stop: Extent | None, step: Extent | None) -> slice:
    return slice(None if equals(start, 0) else start, stop, None if equals(step, 1) else step)


def _is_whole(part: object) -> bool:
    return isinstance(part, slice) and part.start is None and part.stop is None and part.step is None


def _picks(part: object) -> bool:
    """Whether this part of a key is a number or an array."""
    return part is not None and part is not ... and type(part) is not tuple


def subscript(x: Code, rank: int, key: Sequence[Any], indices: Sequence[Tensor] = ()) -> Code:
    """`x[key]`, for a key as the index ops hold it."""
    written, arrays = [], iter(indices)
    skipped = rank - sum(part is not None and part is not ... for part in key)
    # Beside an array, NumPy counts a number as one too. That shows only if a slice lies between them.
    picks = [place for place, part in enumerate(key) if _picks(part)]
    are_apart = any(each.rank for each in indices) and picks[-1] - picks[0] >= len(picks)
    axis = 0
    for part in key:
        if type(part) is tuple and part[2] is not None and (varies(part[2]) or part[2] < 0):
            is_flip = part[0] is None and part[1] is None and equals(part[2], -1)
            x, part = x.flip(axis) if is_flip else support("stepped")(x, axis, *part), _WHOLE
        elif type(part) is tuple:
            part = _slice(*part)
        elif isinstance(part, str):
            part = next(arrays).astype("int64")
        elif are_apart and _picks(part):
            part = torch.tensor([part], device=DEVICE)
        axis += skipped if part is ... else part is not None
        written.append(part)
    last = max((place for place, x in enumerate(written) if not _is_whole(x) and x is not ...), default=-1)
    if not any(part is ... for part in written[: last + 1]):
        del written[last + 1 :]
    leading = next((place for place, part in enumerate(written) if not _is_whole(part)), 0)
    if leading > 2 and len(written) == leading + 1 == rank and written[-1] is not None:
        written[:leading] = [...]
    return x[tuple(written)] if written else x


@rule("slice slice_axis")
def slice_(b: Translator, op: Slicing, x: Tensor) -> Code:
    return subscript(x, x.rank, op.key_for(x.example))


@rule("slice_like")
def slice_like(b: Translator, op: SliceLike, x: Tensor, like: Tensor) -> Code:
    axes = [axis % x.rank for axis in op.axes] or range(x.rank)
    return subscript(x, x.rank, [(None, like.sizes[n] if n in axes else None, None) for n in range(x.rank)])


@rule("_index")
def index(b: Translator, op: Index, x: Tensor, *indices: Tensor) -> Code:
    out = subscript(x, x.rank, op.key, indices)
    return torch.atleast_1d(out) if op.legacy and b.result.example == (1,) else out


@rule("_index_assign")
def index_assign(b: Translator, op: IndexAssign, x: Tensor, *rest: Tensor) -> Code:
    indices, value = op._split(rest)
    places = subscript(support("flat_indices")(x), x.rank, op.key, indices)
    given = named(op.scalar, "value") if value is None else value.astype(x.numpy_dtype)
    return support("assigned")(x, places, given)


@rule("take")
def take(b: Translator, op: Take, x: Tensor, indices: Tensor) -> Code:
    if op.mode == "raise":
        return subscript(x, x.rank, [*[(None, None, None)] * (op.axis % x.rank), "array"], [indices])
    return support("take")(x, indices, dim=Default(op.axis, 0), wrap=Default(op.mode == "wrap", False))


@rule("pick batch_take")
def pick(b: Translator, op: Pick, x: Tensor, indices: Tensor) -> Code:
    keeps = Default(len(b.result.example) == x.rank, False)
    return support("pick")(x, indices, dim=op.axis, keepdim=keeps, wrap=Default(op.mode == "wrap", False))


@rule("_contrib_boolean_mask")
def boolean_mask(b: Translator, op: BooleanMask, x: Tensor, mask: Tensor) -> Code:
    return x[(*[_WHOLE] * (op.axis % x.rank), mask.truth())]


@rule("one_hot")
def one_hot(b: Translator, op: OneHot, indices: Tensor) -> Code:
    classes = torch.arange(named(op.depth, "depth"), device=DEVICE)
    is_on = infix(indices.astype("int64").unsqueeze(-1), "==", classes)
    is_plain = equals(op.on_value, 1) and equals(op.off_value, 0)
    return converted(is_on if is_plain else torch.where(is_on, op.on_value, op.off_value), op.dtype)


def _coordinates(indices: Tensor) -> Code:
    """Axis 0 of `indices` runs over the leading axes of what they index."""
    rows = indices.astype("int64")
    return (rows if indices.rank > 1 else torch.atleast_2d(rows)).unbind()


@rule("gather_nd")
def gather_nd(b: Translator, op: GatherNd, x: Tensor, indices: Tensor) -> Code:
    return x[_coordinates(indices)]


@rule("scatter_nd")
def scatter_nd(b: Translator, op: ScatterNd, values: Tensor, indices: Tensor) -> Code:
    return values.new_zeros(named(tuple(op.shape), "shape")).index_put(_coordinates(indices), values)


@rule("_scatter_set_nd")
def scatter_set_nd(b: Translator, op: ScatterSetNd, x: Tensor, values: Tensor, indices: Tensor) -> Code:
    return x.index_put(_coordinates(indices), values)


@rule("_npx_index_add _npx_index_update")
def index_put(b: Translator, op: IndexAdd, x: Tensor, indices: Tensor, values: Tensor) -> Code:
    adds = Default(op.name == "_npx_index_add", False)
    return x.index_put(_coordinates(indices), values.astype(x.numpy_dtype), accumulate=adds)


@rule("_contrib_index_copy")
def index_copy(b: Translator, op: IndexCopy, x: Tensor, rows: Tensor, values: Tensor) -> Code:
    return x.index_put((rows.astype("int64"),), values)


def _edited(b: Translator, op: AtPlaces, x: Tensor, arrays: Sequence[Tensor]) -> tuple[Code, Code, int]:
    """The data, the places and the axis of an insertion or a deletion."""
    data, axis = (b.let(x.flatten()), 0) if op.axis is None else (x, op.axis)
    if op.places_are_input:
        return data, arrays[-1].astype("int64"), axis
    if op.int_ind is not None:
        return data, torch.tensor(named(op.int_ind, "index"), device=DEVICE), axis
    every = torch.arange(data.shape[axis], device=DEVICE)
    return data, subscript(every, 1, [(op.start, op.stop, op.step)]), axis


@rule("_npi_delete")
def delete(b: Translator, op: Delete, x: Tensor, *rest: Tensor) -> Code:
    data, places, axis = _edited(b, op, x, rest)
    return support("delete_slices")(data, places, dim=axis)


@rule("_npi_insert_scalar _npi_insert_slice _npi_insert_tensor")
def insert(b: Translator, op: Insert, x: Tensor, *rest: Tensor) -> Code:
    data, places, axis = _edited(b, op, x, rest)
    return support("insert_slices")(data, places, rest[0] if op.val is None else op.val, dim=axis)


@rule("_npx_nonzero")
def nonzero(b: Translator, op: Nonzero, x: Tensor) -> Code:
    return (x if x.rank else x.reshape(1)).nonzero()


@rule("_ravel_multi_index")
def ravel(b: Translator, op: RavelMultiIndex, x: Tensor) -> Code:
    rows = b.unpack(x.astype("int64").unbind(), len(op.shape))
    first, *rest = (scaled(row, stride, "stride") for row, stride in zip(rows, op.strides()))
    return b.cast(sum(rest, first), "int64")


@rule("_unravel_index")
def unravel(b: Translator, op: UnravelIndex, x: Tensor) -> Code:
    flat = b.let(x.astype("int64"))
    rows = [flat if equals(stride, 1) else flat // stride for stride in op.strides()]
    wrapped = [row % size if varies(size) or size > 0 else row for row, size in zip(rows, op.shape)]
    return b.cast(torch.stack(wrapped), "int64")
