"""A softmax or an argmax along the wrong axis: the batch axis, or one of size 1."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...flow import callee_name
from ...flow.libraries import argument
from ...flow.syntax import is_call
from ...replay import Lineage, shape_text
from ..finding import Finding, Fix
from ..leads.call_names import operand_of
from .batch_axis import Batch, BatchAxes
from .evidence import Evidence, detector, warning
from .lineage_walks import POINTWISE, SOFTMAXES, ahead, axis_of, behind, kind, loss_of, shape_of

_ALONG_AN_AXIS = SOFTMAXES | {"argmax", "argmin", "layernorm"}
_OF_ONE_ENTRY = {"softmax": "1", "softmaxoutput": "1", "layernorm": "its bias"}  # The others give 0.


@detector
def wrong_axes(evidence: Evidence) -> Iterator[Finding]:
    batches = BatchAxes(evidence)
    for record in evidence.used:
        if kind(record) not in _ALONG_AN_AXIS or not record.is_learned:
            continue
        if not (shape_of(record) and shape_of(record.parents[0])):
            continue
        batch = batches.of.get(record.parents[0])
        if found := _axis_of_one(evidence, record):
            yield found
        elif batch and _runs_along(record, batch) and not _is_meant_across(record, batch):
            yield _across_samples(evidence, record, batch)


def _with_axis(evidence: Evidence, record: Lineage, axis: int) -> Fix | None:
    if (call := evidence.call_at(record.written_at)) is None:
        return None
    given = argument(call, None, "axis")
    if not record.layer:
        if callee_name(call).lower().replace("_", "") != kind(record):
            return None
        given = given or next(iter(operand_of(call)[1]), None)
    if given:
        return evidence.edit.replace((given, str(axis)))
    return evidence.edit.pass_argument(call, "axis", str(axis))


def _layer_of_one_unit(data: Lineage) -> Lineage | None:
    """A batch or a sequence may well happen to be one long, so only a layer's width counts."""
    layer = behind(data, POINTWISE | {"softmax"})
    width = layer.attrs.get("num_hidden") or layer.attrs.get("num_filter")
    is_ambiguous = layer.shape != data.shape and shape_of(data).count(1) > 1
    return layer if width == 1 and layer.shape is not None and not is_ambiguous else None


def _axis_of_one(evidence: Evidence, record: Lineage) -> Finding | None:
    data, name = record.parents[0], kind(record)
    axis = axis_of(record, 1 if record.op in ("SoftmaxActivation", "argmax_channel") else -1)
    shape = shape_of(data)
    if axis is None or shape[axis] != 1 or (layer := _layer_of_one_unit(data)) is None:
        return None
    if name.startswith("arg") and kind(behind(data)) == "softmax":
        return None  # The softmax is what gets reported.
    call, longer = evidence.call_at(record.site), [at for at, size in enumerate(shape) if size != 1]
    site, fix, advice = record.written_at, None, "give the layer one unit for each class, or use a sigmoid"
    if name == "argmax" and is_call(call, "argmax") and len(shape) == 2:
        fix = _as_threshold(evidence, call, data)
    elif loss_of(record) or name == "softmaxoutput":
        site = layer.written_at
    elif len(longer) > 1:
        fix, advice = _with_axis(evidence, record, longer[-1]), f"run it over axis {longer[-1]}"
    return warning(
        "axis-of-one",
        f"{record.title} runs over an axis of one in {shape_text(shape)}, "
        f"so it always gives {_OF_ONE_ENTRY.get(name, '0')}",
        (site, f"axis {axis} has one entry"),
        (layer.written_at, "has one unit"),
        (record.written_at, "takes it for several"),
        fix=fix,
        advice=advice,
    )


def _as_threshold(evidence: Evidence, argmax: ast.Call, scores: Lineage) -> Fix | None:
    threshold = 0.5 if kind(behind(scores)) in ("sigmoid", "logisticregressionoutput") else 0
    edit, operand = evidence.edit, operand_of(argmax)[0]
    return edit.replace((argmax, f"({edit.atom(operand)}[:, 0] > {threshold})")) if operand else None


def _runs_along(record: Lineage, batch: Batch) -> bool:
    return (
        kind(record) != "softmaxoutput" and axis_of(record) == batch.axis and batch.fills(record.parents[0])
    )


def _is_meant_across(record: Lineage, batch: Batch) -> bool:
    shape = shape_of(record.parents[0])
    is_square = shape.count(batch.size) > 1  # as in a contrastive loss
    has_other_axis = any(size > 1 for size in shape if size != batch.size)
    siblings = [each for each in record.parents[0].uses if kind(each) == kind(record)]
    is_both_ways = any(axis_of(each) != batch.axis and each.taped for each in siblings)  # as in matching
    if is_square or is_both_ways or not has_other_axis:
        return True
    later = [each for use in ahead(record) for each in (use, *ahead(use))]
    if not loss_of(record) and any(_pools(each, batch) for each in later):
        return True
    # Choosing the best sample is ordinary, unless the choice is then compared as if it were a class.
    is_compared = any(kind(each) in ("equal", "notequal") for each in later)
    return kind(record).startswith("arg") and not is_compared


def _pools(record: Lineage, batch: Batch) -> bool:
    """Attention over a bag of instances sums them up next, into more than one number."""
    shape = shape_of(record)
    return kind(record) in ("sum", "dot", "batchdot") and shape not in ((), (1,)) and batch.size not in shape


def _across_samples(evidence: Evidence, record: Lineage, batch: Batch) -> Finding:
    shape = shape_of(record.parents[0])
    last = len(shape) - 1
    wanted = 0 if batch.axis == last else last
    return warning(
        "across-samples",
        f"{record.title} runs over the {batch.size} samples of the batch, "
        "so each result depends on the others",
        (record.written_at, f"axis {batch.axis} of {shape_text(shape)} is the batch"),
        fix=_with_axis(evidence, record, wanted),
        advice=f"run it over axis {wanted}",
    )
