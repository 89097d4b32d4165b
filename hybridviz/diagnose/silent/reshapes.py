"""Reshapes that cut samples apart, stand for a transpose, or force a stored batch size."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...flow.libraries import argument
from ...flow.syntax import is_call
from ...replay import Lineage, shape_text
from ..finding import Finding, Fix
from ..leads.call_names import operand_of
from .batch_axis import BatchAxes
from .evidence import Evidence, detector, warning
from .lineage_walks import behind, kind, loss_of, shape_of

Shape = tuple[int, ...]


@detector
def scrambling_reshapes(evidence: Evidence) -> Iterator[Finding]:
    reshapes = [each for each in evidence.used if kind(each) in ("reshape", "reshapelike")]
    reshapes = [each for each in reshapes if shape_of(each) and shape_of(each.parents[0])]
    if not reshapes:
        return
    mixed = BatchAxes(evidence).mixed
    keeping = {_usage(each) for each in reshapes if each in evidence.trained and _keeps_first_axis(each)}
    for record in reshapes:
        if _forces_first_axis(record) and _usage(record) in keeping:
            yield _stored_batch_size(evidence, record)
        elif record in evidence.trained and _scrambles(record, record in mixed):
            yield _scrambled(evidence, record, record in mixed)


def _shapes(record: Lineage) -> tuple[Shape, Shape]:
    return shape_of(record.parents[0]), shape_of(record)


def _written_shape(record: Lineage) -> list[int]:
    written = record.attrs.get("shape") or record.attrs.get("newshape") or []
    return written if isinstance(written, list) else [written]


def _usage(record: Lineage) -> tuple[object, ...]:
    """Alike for the reshapes of one line that make as many rows from samples of one shape."""
    before, after = _shapes(record)
    return record.op, str(record.site), before[1:], after[0]


def _keeps_first_axis(record: Lineage) -> bool:
    before, after = _shapes(record)
    return before[0] == after[0] > 1


def _forces_first_axis(record: Lineage) -> bool:
    before, after = _shapes(record)
    return before[0] != after[0] and _written_shape(record)[:1] == [after[0]] and not record.layer


def _stored_batch_size(evidence: Evidence, record: Lineage) -> Finding:
    """A line that kept the first axis of one batch forces a batch of another size to the same length."""
    before, after = _shapes(record)
    return warning(
        "reshape-scrambles",
        f"reshaping {shape_text(before)} to {shape_text(after)} mixes the samples: "
        f"this batch has {before[0]}, not {after[0]}",
        (record.site, f"fixes the batch size at {after[0]}"),
        fix=_with_own_batch_size(evidence, record),
        advice="take the batch size from the array",
    )


def _with_own_batch_size(evidence: Evidence, record: Lineage) -> Fix | None:
    if (call := evidence.call_at(record.site)) is None:
        return None
    array, others = operand_of(call)
    given = others[0] if others else argument(call, None, "shape")
    first = given.elts[0] if isinstance(given, ast.Tuple | ast.List) else given
    if first is None or array is None:
        return None
    # Only the classic operator reads 0 as "keep this axis".
    size = "0" if record.op == "Reshape" else f"{evidence.edit.atom(array)}.shape[0]"
    return evidence.edit.replace((first, size))


def _permutes_sizes(record: Lineage) -> bool:
    old, new = ([size for size in shape if size != 1] for shape in _shapes(record))
    return old != new and sorted(old) == sorted(new)


def _scrambles(record: Lineage, mixes_samples: bool) -> bool:
    is_by_layer = record.layer and not loss_of(record)
    is_made_up = not record.parents[0].is_learned and kind(behind(record)) in ("arange", "zeros", "ones")
    if is_by_layer or is_made_up:
        return False
    # A transpose that follows may put right what this one only regroups.
    is_regrouped = any(kind(each) in ("transpose", "swapaxes") for each in record.uses)
    if mixes_samples:
        return _permutes_sizes(record) or not is_regrouped
    return _permutes_sizes(record) and not _folds_rows(record)


def _folds_rows(record: Lineage) -> bool:
    """`reshape((-1, 8))` cuts rows of 16 in two, whether or not there happen to be 8 of them."""
    fewer, more = sorted(shape[0] for shape in _shapes(record))
    return -1 in _written_shape(record) and 1 < fewer < more and more % fewer == 0


def _scrambled(evidence: Evidence, record: Lineage, mixes_samples: bool) -> Finding:
    before, after = _shapes(record)
    effect = "scrambles the values, where a transpose would move the axes"
    if mixes_samples:
        effect = "mixes the samples of the batch"
    return warning(
        "reshape-scrambles",
        f"reshaping {shape_text(before)} to {shape_text(after)} {effect}",
        (record.site, "keeps the order in memory"),
        fix=_as_transpose(evidence, record),
        advice="transpose it, or leave the batch axis as it is, with 0 in its place",
    )


def _as_transpose(evidence: Evidence, record: Lineage) -> Fix | None:
    (before, after), call = _shapes(record), evidence.call_at(record.site)
    if not _permutes_sizes(record) or len(before) != len(after) or not is_call(call, "reshape"):
        return None
    order: list[int] = []
    for size in after:
        order.append(next(axis for axis, old in enumerate(before) if old == size and axis not in order))
    edit, array = evidence.edit, operand_of(call)[0]
    return edit.replace((call, f"{edit.atom(array)}.transpose({tuple(order)})")) if array else None
