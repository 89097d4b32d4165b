"""Data that lies outside what takes it: indices that are clipped, and targets that cannot be reached."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from runtime.core import events

from ...flow import Visit, callee_name
from ...replay import Lineage, Log, Site
from ..finding import Finding, Fix
from ..leads import Case, seeds
from ..leads.numbers import sizes
from ..leads.ranking import ranked
from ..leads.wiring import exchanged
from ..rules import notices
from .evidence import REARRANGING, ahead, axis_of, behind, evidence_in, kind, loss_of, warning
from .meanings import without

_REACH = {
    "sigmoid": (0, 1),
    "tanh": (-1, 1),
    "relu": (0, float("inf")),
    "softrelu": (0, float("inf")),
    "softmax": (0, 1),
}


class Range(NamedTuple):
    low: float
    high: float
    is_whole: bool

    def __str__(self) -> str:
        return f"{self.low:.6g} to {self.high:.6g}"


def _takes_data(record: Lineage) -> bool:
    return kind(record) in ("pick", "softmaxoutput", "reshapelike") or any(
        each.is_weight for each in record.parents
    )


def range_of(record: Lineage) -> Range | None:
    """Of the sampled values, which may have been taken before a reshape."""
    while (
        not record.samples and kind(record) in REARRANGING | {"index", "split"} - {"cast"} and record.parents
    ):
        if kind(record) in ("index", "split"):
            return None
        record = record.parents[0]
    found = record.samples
    takers = {(kind(x), *filter(lambda y: y.is_weight, x.parents)) for x in ahead(record) if _takes_data(x)}
    if not found or len(takers) > 1:
        return None  # One line has made several arrays of one shape, and their samples are mixed.
    return Range(min(x.low for x in found), max(x.high for x in found), all(x.is_whole for x in found))


def source_of(log: Log, record: Lineage) -> tuple[Site | None, Visit | None]:
    """The last line that computed this data, rather than passed it on, sliced it or batched it."""
    case = Case(log, seeds.made_at(log, record))
    made = behind(record, REARRANGING | {"index", "stack", "split"})
    if made.parents or not case.visits:
        return made.site, None
    for visit in case.visits:
        node = visit.node
        is_work = isinstance(node, ast.BinOp | ast.Call) and not any(
            same for _, same in case.flow.steps(visit.ref)
        )
        if (
            is_work
            and callee_name(node) not in ("DataLoader", "NDArrayIter", "ArrayDataset")
            and not case.flow.class_of(visit.ref)
        ):
            return log.sources.place(node), visit
    return made.site, None


@notices
def out_of_range(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    for record in evidence.used:
        name = kind(record)
        if name in ("pick", "embedding", "onehot", "softmaxoutput", "softmaxcrossentropy", "take"):
            yield from _indices(log, record)
        if record in evidence.trained and name in (
            "reshapelike",
            "sub",
            "logisticregressionoutput",
            "linearregressionoutput",
            "maeregressionoutput",
            "svmoutput",
        ):
            yield from _targets(log, record)
    for event in log.events_of(events.NumbersMerged):
        record = log.lineages[event.lineage]
        title = f"{record.dtype} cannot tell whole numbers as large as {event.largest} apart: {event.before} different ones become {event.after}"
        call, edit = evidence.call_at(record.site), evidence.edit
        fix = (
            edit.pass_argument(call, "dtype", edit.literal(call, "int64"))
            if callee_name(call) == "array"
            else None
        )
        advice = 'make it an array with dtype="int64" first, or subtract the smallest'
        if event.after <= 0.9 * event.before or event.largest < 2**31 and event.after < event.before - 1:
            yield warning(
                "numbers-merged", title, (record.site, f"converts them to {record.dtype}"), fix, advice
            )


def _is_masked(record: Lineage) -> bool:
    """Whether the result is weighted or masked by data, as that of padding is."""
    later, count = list(record.uses), 0
    while later and (count := count + 1) < 14:
        each = later.pop(0)
        has_mask = len(each.parents) > 1 and any(not x.is_learned for x in each.parents)
        if kind(each) in ("where", "sequencemask", "booleanmask") or (
            has_mask and kind(each) in ("mul", "index")
        ):
            return True
        later += each.uses if kind(each) not in ("fullyconnected", "convolution", "rnn") else []
    return False


def _indices(log: Log, record: Lineage) -> Iterator[Finding]:
    name, attrs = kind(record), record.attrs
    indices = (
        record.parents[name not in ("embedding", "onehot")]
        if len(record.parents) > (name != "onehot")
        else None
    )
    found, shape = indices and not indices.is_learned and range_of(indices), record.parents[0].shape
    if (
        not (indices and found and shape)
        or attrs.get("mode") == "wrap"
        or indices.shape == shape
        and name == "softmaxoutput"
    ):
        return
    axis = 1 if attrs.get("multi_output") else axis_of(record, 0 if name == "take" else -1)
    count = attrs.get("input_dim") or attrs.get("depth") or (shape[axis] if axis is not None else None)
    ignored = attrs.get("ignore_label") if attrs.get("use_ignore") else None
    is_low = found.low < 0 and found.low != ignored and name not in ("onehot", "take")
    is_high = bool(count) and found.high >= count and found.high != ignored and name != "take"  # type: ignore[operator]
    is_fraction = not found.is_whole and name != "take" and found.high <= 1
    is_padding = (
        _is_masked(record)
        and (is_low or name != "embedding")
        and not (found.low >= 1 and found.high == count)
    )
    if (
        not count
        or count == 1
        or not (is_low or is_high or is_fraction)
        or is_padding
        or (name == "embedding" and is_low and found.low == -1 and not is_high)
    ):
        return
    loss, (site, visit) = loss_of(record), source_of(log, indices)
    who, edit = loss.cls if loss else record.title, evidence_in(log).edit
    fate = "truncated" if is_fraction else "left without a class" if name == "onehot" else "clipped"
    title = f"{who} takes whole numbers from 0 to {count - 1}, but is given {found}, so some are {fate}"
    cause, fix, advice = (site, f"gives {found}"), None, f"number them from 0 to {count - 1}"
    if found.is_whole and found.low >= 1 and found.high == count:
        fix = (
            edit.replace(
                (
                    visit.node,
                    f"({edit.text(visit.node)} - 1)"
                    if isinstance(log.sources.parent(visit.node), ast.Attribute)
                    else f"{edit.text(visit.node)} - 1",
                )
            )
            if visit
            else None
        )
    elif is_high and not is_low:
        cause, fix, advice = _too_few(log, record, count, int(found.high) + 1) or (cause, None, advice)
    yield warning(
        "index-out-of-range", title, cause, fix, advice, (record.site, "used here"), (site, "come from here")
    )


def _too_few(
    log: Log, record: Lineage, count: int, wanted: int
) -> tuple[tuple[Site | None, str], Fix | None, str] | None:
    sized = (
        record
        if kind(record) in ("embedding", "onehot")
        else behind(record.parents[0], REARRANGING | {"logsoftmax", "softmax", "relu"})
    )
    ref = evidence_in(log).flow.ref_at(sized.written_at)
    best = next(iter(ranked([*sizes(case := Case(log, [ref], count, wanted)), *exchanged(case)])), None)
    advice = f"make room for {wanted}"
    # More classes to suit the labels is for the user to decide: the labels may be what is wrong.
    fix = best.fix if best and kind(record) == "embedding" else None
    return ((best.site if best else sized.written_at), f"makes room for {count}"), fix, advice


def _targets(log: Log, record: Lineage) -> Iterator[Finding]:
    evidence, name, loss = evidence_in(log), kind(record), loss_of(record)
    target = next((each for each in record.parents if not each.is_learned), None)
    output = next((behind(each) for each in record.parents if each.is_learned), None)
    if not (target and output and (found := range_of(target))) or (
        name == "sub" and not _is_an_error(record)
    ):
        return
    who = loss.cls if loss else record.title
    wanted = _wanted_by(log, record, found)
    if wanted and not _is_masked(record):
        site, _ = source_of(log, target)
        title = f"{who} takes labels {wanted}, but is given {found}"
        places = [(site, f"gives {found}"), (record.written_at, "takes them")]
        # Two codes in the place of two others are the data's slip. A whole range of numbers wants another loss.
        cause, other = places if found.is_whole and found.high - found.low <= 2 else places[::-1]
        yield warning(
            "target-out-of-range",
            title,
            cause,
            None,
            f"make the labels {wanted}, or use a loss that suits them",
            other,
        )
    elif (reach := _REACH.get(kind(output))) and not (
        loss and not loss.is_a("L2Loss", "L1Loss", "HuberLoss")
    ):
        margin = 0.25 * (found.high - found.low) if reach[1] > 1 else 0.5
        if found.low < reach[0] - margin or found.high > reach[1] + margin:
            span = f"{reach[0]} to {reach[1]}" if reach[1] <= 1 else "no less than 0"
            title = (
                f"the model ends in a {kind(output)}, which gives {span}, but its targets run from {found}"
            )
            related = (source_of(log, target)[0], f"gives {found}")
            advice = f"leave out the {kind(output)}, or scale the targets"
            yield warning(
                "target-out-of-range",
                title,
                (output.written_at, "cannot reach them"),
                without(evidence, output),
                advice,
                related,
            )


def _is_an_error(record: Lineage) -> bool:
    return not loss_of(record) and any(
        kind(each) in ("square", "abs", "power", "smoothl1") for each in ahead(record)
    )


def _wanted_by(log: Log, record: Lineage, found: Range) -> str | None:
    loss = loss_of(record)
    is_binary = kind(record) == "logisticregressionoutput" or (
        loss and loss.is_a("SigmoidBinaryCrossEntropyLoss")
    )
    is_signed = loss and loss.is_a("HingeLoss", "SquaredHingeLoss", "LogisticLoss")
    if loss and loss.is_a("LogisticLoss") and not any("scalar" in each.op for each in record.uses):
        is_binary, is_signed = True, False
    if is_binary and (found.low < -0.3 or found.high > 1.3):
        return "from 0 to 1"
    if is_signed and found.is_whole and found.low == 0 and found.high >= 1:
        return "of -1 and 1"
    if loss and loss.is_a("SoftmaxCrossEntropyLoss") and (found.low < 0 or found.high > 1):
        return "that are probabilities"
    return None
