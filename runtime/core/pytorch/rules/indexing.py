"""Subscripts, and ops that gather and scatter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...export.sizes import varies
from ..code import DEVICE, Code, Default, infix, named, torch
from ..tensors import Tensor, converted
from .table import Translator, equals, rule, support

_WHOLE = slice(None)


def _slice(start: Any, stop: Any, step: Any) -> slice:
    return slice(None if equals(start, 0) else start, stop, None if equals(step, 1) else step)


def _is_whole(part: Any) -> bool:
    return isinstance(part, slice) and part.start is None and part.stop is None and part.step is None


def subscript(x: Code, rank: int, key: Sequence[Any], indices: Sequence[Tensor] = ()) -> Code:
    """`x[key]`, for a key as the index ops hold it."""
    written, arrays = [], iter(indices)
    skipped = rank - sum(part is not None and part is not ... for part in key)
    axis = 0
    for part in key:
        if type(part) is tuple and part[2] is not None and (varies(part[2]) or part[2] < 0):
            x, part = support("stepped")(x, axis, *part), _WHOLE
        elif type(part) is tuple:
            part = _slice(*part)
        elif isinstance(part, str):
            part = next(arrays).astype("int64")
        elif isinstance(part, int) and indices:  # Beside an array, NumPy counts a number as one too.
            part = torch.tensor([part], device=DEVICE).expand(
                *[1] * max(max(each.rank for each in indices), 1)
            )
        axis += skipped if part is ... else part is not None
        written.append(part)
    while (
        written and (_is_whole(written[-1]) or written[-1] is ...) and not any(x is ... for x in written[:-1])
    ):
        written.pop()
    leading = next((place for place, part in enumerate(written) if not _is_whole(part)), 0)
    if leading > 2 and len(written) == leading + 1 == rank and written[-1] is not None:
        written[:leading] = [...]
    return x[tuple(written)] if written else x


@rule("slice slice_axis")
def slice_(b: Translator, op: Any, x: Tensor) -> Code:
    return subscript(x, x.rank, op.key_for(x.example))


@rule("slice_like")
def slice_like(b: Translator, op: Any, x: Tensor, like: Tensor) -> Code:
    axes = [axis % x.rank for axis in op.axes] or range(x.rank)
    return subscript(x, x.rank, [(None, like.sizes[n] if n in axes else None, None) for n in range(x.rank)])


@rule("_index")
def index(b: Translator, op: Any, x: Tensor, *indices: Tensor) -> Code:
    out = subscript(x, x.rank, op.key, indices)
    return torch.atleast_1d(out) if op.legacy and b.result.example == (1,) else out


@rule("_index_assign")
def index_assign(b: Translator, op: Any, x: Tensor, *rest: Tensor) -> Code:
    indices, value = op._split(rest)
    places = subscript(torch.arange(x.numel(), device=DEVICE).reshape_as(x), x.rank, op.key, indices)
    given = named(op.scalar, "value") if value is None else value.astype(x.numpy_dtype)
    return support("assigned")(x, places, given)


@rule("take")
def take(b: Translator, op: Any, x: Tensor, indices: Tensor) -> Code:
    if op.mode == "raise":
        return subscript(x, x.rank, [*[(None, None, None)] * (op.axis % x.rank), "array"], [indices])
    return support("take")(x, indices, dim=Default(op.axis, 0), wrap=Default(op.mode == "wrap", False))


@rule("pick batch_take")
def pick(b: Translator, op: Any, x: Tensor, indices: Tensor) -> Code:
    keeps = Default(len(b.result.example) == x.rank, False)
    return support("pick")(x, indices, dim=op.axis, keepdim=keeps, wrap=Default(op.mode == "wrap", False))


@rule("gather_nd")
def gather_nd(b: Translator, op: Any, x: Tensor, indices: Tensor) -> Any:
    return x[Code("tuple")(indices.astype("int64"))] if indices.rank > 1 else NotImplemented


@rule("_contrib_boolean_mask")
def boolean_mask(b: Translator, op: Any, x: Tensor, mask: Tensor) -> Code:
    return x[(*[_WHOLE] * (op.axis % x.rank), mask.truth())]


@rule("one_hot")
def one_hot(b: Translator, op: Any, indices: Tensor) -> Code:
    classes = torch.arange(named(op.depth, "depth"), device=DEVICE)
    is_on = infix(indices.astype("int64").unsqueeze(-1), "==", classes)
    is_plain = equals(op.on_value, 1) and equals(op.off_value, 0)
    return converted(is_on if is_plain else torch.where(is_on, op.on_value, op.off_value), op.dtype)


@rule("SequenceMask")
def sequence_mask(b: Translator, op: Any, x: Tensor, lengths: Tensor | None = None) -> Code:
    if lengths is None:
        return x
    return support("sequence_mask")(x, lengths, dim=Default(op.axis, 0), value=Default(op.value, 0.0))
