"""Indices that are silently clipped, and ids that are too large for a float."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...flow.syntax import is_call
from ...replay import Lineage, Site
from ...schema import events
from ..finding import Finding, Fix
from ..leads import Case
from ..leads.ranking import ranked
from ..leads.swapped_values import exchanged
from ..leads.wrong_sizes import sizes
from .data import Range, is_masked, range_of, source_of
from .evidence import Evidence, detector, warning
from .lineage_walks import REARRANGING, ahead, axis_of, behind, kind, name_of, shape_of

# Which of its inputs holds the indices.
_INDEX_INPUT = {"embedding": 0, "onehot": 0, "pick": 1, "softmaxoutput": 1, "softmaxcrossentropy": 1}
MANY_MERGED = 0.9  # With more than this share left, large numbers are measurements that can bear rounding.
LARGEST_ID = 2**31  # Below this they may be ids, of which even a few must not merge.


@detector
def indices_out_of_range(evidence: Evidence) -> Iterator[Finding]:
    reported = set()
    for record in evidence.used:
        position = 1 if _is_lookup(record) else _INDEX_INPUT.get(kind(record))
        if position is None or position >= len(record.parents) or record.attrs.get("mode") == "wrap":
            continue
        indices, count = record.parents[position], _count_of_classes(record)
        are_probabilities = kind(record) == "softmaxoutput" and indices.shape == record.parents[0].shape
        if indices.is_learned or are_probabilities or count <= 1 or record.site in reported:
            continue
        found = None if _is_also_a_quantity(indices) else range_of(indices)
        if found and _is_out_of_range(record, found, count):
            reported.add(record.site)
            yield _out_of_range(evidence, record, indices, found, count)


def _is_lookup(record: Lineage) -> bool:
    """An embedding written by hand. On other arrays, `take` often clips at an edge on purpose."""
    return record.op == "take" and record.parents[0].is_weight


def _is_also_a_quantity(indices: Lineage) -> bool:
    """Arrays of one shape from one line, such as actions and rewards, are sampled as one."""
    return any(use.is_learned and kind(use) in ("add", "sub", "mul") for use in ahead(behind(indices)))


def _count_of_classes(record: Lineage) -> int:
    """0 if it is not known."""
    attrs, shape = record.attrs, shape_of(record.parents[0])
    if not shape:
        return 0
    axis = 1 if attrs.get("multi_output") else axis_of(record, 0 if _is_lookup(record) else -1)
    return attrs.get("input_dim") or attrs.get("depth") or (0 if axis is None else shape[axis])


def _ignored_label(record: Lineage) -> float | None:
    return record.attrs.get("ignore_label") if record.attrs.get("use_ignore") else None


def _is_too_low(record: Lineage, found: Range) -> bool:
    return found.low < 0 and found.low != _ignored_label(record) and kind(record) != "onehot"


def _is_too_high(record: Lineage, found: Range, count: int) -> bool:
    return found.high >= count and found.high != _ignored_label(record)


def _are_fractions(found: Range) -> bool:
    return not found.is_whole and found.high <= 1


def _counts_from_one(found: Range, count: int) -> bool:
    return found.low >= 1 and found.high == count


def _is_out_of_range(record: Lineage, found: Range, count: int) -> bool:
    is_low, is_high = _is_too_low(record, found), _is_too_high(record, found, count)
    if not (is_low or is_high or _are_fractions(found)):
        return False
    is_embedding = kind(record) in ("embedding", "take")
    if is_embedding and found.low == -1 and not is_high:
        return False  # the usual id of padding
    may_be_padding = (is_low or not is_embedding) and not _counts_from_one(found, count)
    return not (may_be_padding and is_masked(record))


def _out_of_range(evidence: Evidence, record: Lineage, indices: Lineage, found: Range, count: int) -> Finding:
    site, visit = source_of(evidence.log, indices)
    cause, fix, advice = (site, f"gives {found}"), None, f"number them from 0 to {count - 1}"
    if found.is_whole and _counts_from_one(found, count):
        fix = _minus_one(evidence, visit.node) if visit else None
    elif _is_too_high(record, found, count) and not _is_too_low(record, found):
        wanted = int(found.high) + 1
        sized_at, fix = _size_to_raise(evidence, record, count, wanted)
        cause, advice = (sized_at, f"makes room for {count}"), f"make room for {wanted}"
    fate = "left without a class" if kind(record) == "onehot" else "clipped"
    return warning(
        "index-out-of-range",
        f"{name_of(record)} takes whole numbers from 0 to {count - 1}, but is given {found}, "
        f"so some are {'truncated' if _are_fractions(found) else fate}",
        cause,
        (record.site, "used here"),
        (site, "come from here"),
        fix=fix,
        advice=advice,
    )


def _minus_one(evidence: Evidence, node: ast.expr) -> Fix | None:
    text = f"{evidence.edit.text(node)} - 1"
    needs_brackets = isinstance(evidence.sources.parent(node), ast.Attribute)
    return evidence.edit.replace((node, f"({text})" if needs_brackets else text))


def _size_to_raise(
    evidence: Evidence, record: Lineage, count: int, wanted: int
) -> tuple[Site | None, Fix | None]:
    sized = record
    if kind(record) not in ("embedding", "onehot"):
        sized = behind(record.parents[0], REARRANGING | {"logsoftmax", "softmax", "relu"})
    case = Case(evidence.log, [evidence.flow.ref_at(sized.written_at)], count, wanted)
    if (best := next(iter(ranked([*sizes(case), *exchanged(case)])), None)) is None:
        return sized.written_at, None
    # More classes to suit the labels is for the user to decide: the labels may be what is wrong.
    return best.site, best.fix if kind(record) == "embedding" else None


@detector
def merged_numbers(evidence: Evidence) -> Iterator[Finding]:
    for event in evidence.log.events_of(events.NumbersMerged):
        are_ids_lost = event.largest < LARGEST_ID and event.before - event.after > 1
        if not are_ids_lost and event.after > MANY_MERGED * event.before:
            continue
        record = evidence.log.lineages[event.lineage]
        call, edit, fix = evidence.call_at(record.site), evidence.edit, None
        if is_call(call, "array"):
            fix = edit.pass_argument(call, "dtype", edit.literal(call, "int64"))
        yield warning(
            "numbers-merged",
            f"{record.dtype} cannot tell whole numbers as large as {event.largest} apart: "
            f"{event.before} different ones become {event.after}",
            (record.site, f"converts them to {record.dtype}"),
            fix=fix,
            advice='make it an array with dtype="int64" first, or subtract the smallest',
        )
