"""Samples that leak into one another, and work that is done along the wrong axis."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from ...flow import callee_name
from ...flow.libraries import argument
from ...replay import Lineage, Log, shape_text
from .. import layers
from ..finding import Finding, Fix
from ..leads.reshaping import operand_of
from ..rules import notices
from .batch_axis import REDUCTIONS, RESHAPES, BatchAxes, reduced_axes
from .evidence import REARRANGING, Evidence, ahead, axis_of, behind, evidence_in, kind, loss_of, warning

_ELEMENTWISE = frozenset({"sub", "add", "mul", "div", "equal", "notequal"})
_POINTWISE = REARRANGING | {"relu", "tanh", "sigmoid", "mul", "div", "dropout", "leakyrelu", "add", "exp"}
_SOFTMAXES = ("softmax", "logsoftmax", "softmaxoutput")


@notices
def wrong_axes(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    batches = BatchAxes(evidence)
    for record in evidence.used:
        name = kind(record)
        if not record.parents or not all(
            x.shape and None not in x.shape for x in (record, record.parents[0])
        ):
            continue
        if name in _ELEMENTWISE and len(record.parents) == 2:
            yield from _table(evidence, record)
        elif name in (*_SOFTMAXES, "argmax", "argmin", "layernorm") and record.is_learned:
            yield from _axis_of_one(evidence, record) or _across_samples(log, record, batches)
        elif name == "rnn":
            yield from _along_samples(log, record, batches)
        elif name in ("reshape", "reshapelike"):
            yield from _reshape(evidence, record, batches)
        elif name == "convolution":
            yield from _channels_last(evidence, record)
        if name in ("resize", "crop", "index", "flipleftright", "fliptopbottom") and record.layer:
            yield from _image_layout(evidence, record)


def _table(evidence: Evidence, record: Lineage) -> Iterator[Finding]:
    """(N, 1) against (N,). Pairwise code makes the axis of one on purpose, and near where it is used."""
    column, row = sorted(record.parents, key=lambda each: -len(each.shape or ()))
    if not (row.shape and len(row.shape) == 1 and column.shape == (*row.shape, 1)) or row.shape[0] == 1:
        return
    maker = behind(column, _POINTWISE - RESHAPES - {"batch"})
    function = evidence.flow.program.scope_of(node) if (node := evidence.syntax(record.site)) else None
    made = evidence.syntax(maker.site)
    is_near = made is not None and evidence.flow.program.scope_of(made) is function
    is_spelled = kind(maker) in RESHAPES | REDUCTIONS | {"index"} and not maker.layer
    is_beside = (
        is_near
        and made
        and node
        and (function is not evidence.sources.tree(record.site.file) or abs(made.lineno - node.lineno) < 3)
    )  # type: ignore[union-attr]
    if (
        not record.is_learned
        or (is_spelled and ((is_beside and kind(record) != "mul") or column.is_learned))
        or behind(column) is behind(row)
    ):
        return
    uses = [each for each in record.uses if kind(each) in REDUCTIONS or kind(each) in _SOFTMAXES]
    if any(len(reduced_axes(each)) == 1 for each in uses if kind(each) != "mean" and not loss_of(each)):
        return
    sides = [
        getattr(node, "left", None),
        getattr(node, "right", None) or next(iter(getattr(node, "comparators", ())), None),
    ]
    side = sides[record.parents.index(column)] if None not in sides and not record.layer else None
    size = row.shape[0]
    yield warning(
        "accidental-broadcast",
        f"{shape_text(column.shape)} against {shape_text(row.shape)} gives a {size}×{size} table, which pairs each sample with every other",
        (record.site, f"broadcasts to {shape_text(record.shape)}"),
        evidence.edit.follow(side, ".reshape((-1,))") if side else None,
        f"give both the same shape, {shape_text(row.shape)} or {shape_text(column.shape)}",
        (maker.written_at, f"gives {shape_text(column.shape)}"),
    )


def _with_axis(evidence: Evidence, record: Lineage, axis: int) -> Fix | None:
    call = evidence.call_at(record.written_at)
    if call is None or (not record.layer and callee_name(call).lower().replace("_", "") != kind(record)):
        return None
    given = argument(call, None, "axis") or (None if record.layer else next(iter(operand_of(call)[1]), None))
    return (
        evidence.edit.replace((given, str(axis)))
        if given
        else evidence.edit.pass_argument(call, "axis", str(axis))
    )


def _axis_of_one(evidence: Evidence, record: Lineage) -> list[Finding]:
    """Only where a layer has one unit. A batch or a sequence may well happen to be one long."""
    data, name = record.parents[0], kind(record)
    axis = axis_of(record, 1 if record.op in ("SoftmaxActivation", "argmax_channel") else -1)
    layer, shape = behind(data, _POINTWISE | {"softmax"}), data.shape or ()
    width = layer.attrs.get("num_hidden") or layer.attrs.get("num_filter")
    if axis is None or shape[axis] != 1 or width != 1 or layer.shape is None:
        return []
    if layer.shape != shape and sum(size == 1 for size in shape) > 1:
        return []
    if name.startswith("arg") and kind(behind(data)) == "softmax":
        return []
    outcome = {"softmax": "1", "softmaxoutput": "1", "layernorm": "its bias"}.get(name, "0")
    title = f"{record.title} runs over an axis of one in {shape_text(shape)}, so it always gives {outcome}"
    call, others = evidence.call_at(record.site), [at for at, size in enumerate(shape) if size != 1]
    site, fix, advice = record.written_at, None, "give the layer one unit for each class, or use a sigmoid"
    if name == "argmax" and call and callee_name(call) == "argmax" and len(shape) == 2:
        threshold = 0.5 if kind(behind(data)) in ("sigmoid", "logisticregressionoutput") else 0
        fix = evidence.edit.replace(
            (call, f"({evidence.edit.atom(operand_of(call)[0])}[:, 0] > {threshold})")
        )
    elif loss_of(record) or name == "softmaxoutput":
        site = layer.written_at
    elif len(others) > 1:
        fix, advice = _with_axis(evidence, record, others[-1]), f"run it over axis {others[-1]}"
    related = (layer.written_at, "has one unit"), (record.written_at, "takes it for several")
    return [warning("axis-of-one", title, (site, f"axis {axis} has one entry"), fix, advice, *related)]


def _across_samples(log: Log, record: Lineage, batches: BatchAxes) -> Iterator[Finding]:
    """Pooling over a bag of instances sums along that axis next, and a contrastive loss is square."""
    data, evidence = record.parents[0], evidence_in(log)
    batch, shape = batches.of.get(data), data.shape or ()
    if not batch or kind(record) == "softmaxoutput" or axis_of(record) != batch.axis or not batch.fills(data):
        return
    if (
        len(shape) < 2
        or shape.count(batch.size) > 1
        or not any(size > 1 for size in shape if size != batch.size)
    ):  # type: ignore[operator]
        return
    later = [*ahead(record), *(each for use in ahead(record) for each in ahead(use))]
    is_pooled = any(
        kind(x) in ("sum", "dot", "batchdot")
        and x.shape
        and batch.size not in x.shape
        and len(x.shape) > 1 - (x.shape != (1,))
        for x in later
    )
    is_compared = any(kind(x) in ("equal", "notequal") for x in later)
    if (is_pooled and not loss_of(record)) or (kind(record).startswith("arg") and not is_compared):
        return
    wanted = len(shape) - 1 if batch.axis != len(shape) - 1 else 0
    yield warning(
        "across-samples",
        f"{record.title} runs over the {batch.size} samples of the batch, so each result depends on the others",
        (record.written_at, f"axis {batch.axis} of {shape_text(shape)} is the batch"),
        _with_axis(evidence, record, wanted),
        f"run it over axis {wanted}",
    )


def _along_samples(log: Log, record: Lineage, batches: BatchAxes) -> Iterator[Finding]:
    data = record.parents[0]
    batch, shape = batches.of.get(data), data.shape or ()
    if not batch or batch.axis != 0 or not batch.fills(data) or record.shape[:2] != shape[:2]:  # type: ignore[index]
        return
    # A loader may serve time-major chunks of a long text. Then no axis of steps is ever folded away.
    later, seen = list(record.uses), set()
    is_folded = False
    while later and len(seen) < 40:
        each = later.pop(0)
        if each not in seen and each in batches.of and each.op != "carried":
            seen.add(each)
            is_folded |= (
                batches.of[each].fills(each)
                and shape[1] not in (each.shape or ())[1:2]
                and len(each.shape or ()) < 3
                and kind(each) != "mean"
                or kind(each) == "mean"
                and not loss_of(each)
                and each.shape == (shape[0], record.shape[2])
            )  # type: ignore[index]
            later += [] if loss_of(each) else each.uses
    is_tokens = kind(behind(data, _POINTWISE)) == "embedding" and not batch.is_sure
    if shape[1] == 1 or not (is_folded or (batch.is_sure and not is_tokens and not _is_carried(record))):
        return
    found = layers.layer_argument(log, record.layer, "layout") if record.layer else None
    now = "NTC" if data.layer is record.layer and kind(data) == "swapaxes" else "TNC"
    yield warning(
        "rnn-layout",
        f"{record.title} steps along the {batch.size} samples of the batch, and takes their {shape[1]} steps for the batch",
        (found.marked if found else record.written_at, f"layout={now} reads axis {now.index('T')} as time"),
        found.fix("NTC" if now == "TNC" else "TNC") if found else None,
        "pass it the data with .swapaxes(0, 1)",
        (record.site, "called here"),
    )


def _is_carried(record: Lineage) -> bool:
    return any(kind(each) in ("detach", "carried") for each in record.parents[2:]) or any(
        kind(x) == "detach" for x in record.uses
    )


def _stored_batch_size(evidence: Evidence, record: Lineage) -> Finding | None:
    """A line that kept the first axis of one batch, and forces a batch of another size to the same length."""
    before, after = record.parents[0].shape or (), record.shape or ()
    written = record.attrs.get("shape") or record.attrs.get("newshape") or []
    twins = [
        x
        for x in evidence.trained
        if x.op == record.op and str(x.site) == str(record.site) and x.parents[0].shape
    ]
    has_kept = any(
        x.shape
        and x.shape[0] == (x.parents[0].shape or ())[0] == after[0] > 1
        and (x.parents[0].shape or ())[1:] == before[1:]
        for x in twins
    )  # type: ignore[operator]
    if before[0] == after[0] or written[:1] != [after[0]] or not has_kept or record.layer:
        return None
    call = evidence.call_at(record.site)
    given = operand_of(call)[1] or [argument(call, None, "shape")] if call else [None]
    first = getattr(given[0], "elts", given)[0]
    text = (
        "0"
        if record.op == "Reshape"
        else f"{evidence.edit.atom(operand_of(call)[0])}.shape[0]"
        if call
        else ""
    )
    return warning(
        "reshape-scrambles",
        f"reshaping {shape_text(before)} to {shape_text(after)} mixes the samples: this batch has {before[0]}, not {after[0]}",
        (record.site, f"fixes the batch size at {after[0]}"),
        evidence.edit.replace((first, text)) if first else None,
        "take the batch size from the array",
    )


def _reshape(evidence: Evidence, record: Lineage, batches: BatchAxes) -> Iterator[Finding]:
    before, after = record.parents[0].shape or (), record.shape or ()
    if stored := _stored_batch_size(evidence, record):
        yield stored
        return
    old, new = ([size for size in each if size != 1] for each in (before, after))
    is_transposition = old != new and sorted(old) == sorted(new)  # type: ignore[type-var]
    is_made_up = not record.parents[0].is_learned and kind(behind(record)) in ("arange", "zeros", "ones")
    # A later reshape or transpose may put right what this one only regroups.
    is_regrouped = (
        any(kind(each) in ("transpose", "swapaxes") for each in record.uses) and not is_transposition
    )
    if (
        not (is_transposition or record in batches.mixed)
        or is_regrouped
        or is_made_up
        or record not in evidence.trained
    ):
        return
    if record.layer and not loss_of(record):
        return
    call, fix = evidence.call_at(record.site), None
    if is_transposition and len(before) == len(after) and callee_name(call) == "reshape":
        free = list(range(len(before)))
        order = tuple(
            free.pop(next(at for at, axis in enumerate(free) if before[axis] == size)) for size in after
        )
        fix = evidence.edit.replace((call, f"{evidence.edit.atom(operand_of(call)[0])}.transpose({order})"))
    effect = (
        "mixes the samples of the batch"
        if record in batches.mixed
        else "scrambles the values, where a transpose would move the axes"
    )
    yield warning(
        "reshape-scrambles",
        f"reshaping {shape_text(before)} to {shape_text(after)} {effect}",
        (record.site, "keeps the order in memory"),
        fix,
        "transpose it, or leave the batch axis as it is, with 0 in its place",
    )


def _channels_last(evidence: Evidence, record: Lineage) -> Iterator[Finding]:
    """Deferred initialization takes whatever is on axis 1 for the channels."""
    data = record.parents[0]
    shape: Any = data.shape
    is_image = (
        len(shape) == 4
        and shape[3] in (1, 3)
        and min(shape[1:3]) > 4
        and (shape[3] == 3 or shape[1] == shape[2])
    )
    kernel = record.attrs.get("kernel") or [1]
    if (
        is_image
        and not data.is_learned
        and record.attrs.get("layout") in (None, "NCHW")
        and record in evidence.trained
        and kernel[-1] > 1
    ):
        yield warning(
            "image-layout",
            f"{record.title} takes images of {shape_text(shape)} for {shape[1]} channels, {shape[3]} wide",
            (
                behind(data, REARRANGING - {"batch"} | {"index", "div", "mul", "sub"}).site,
                "the channels are last",
            ),
            None,
            "move the channels to the front, with .transpose((0, 3, 1, 2)) or transforms.ToTensor()",
            (record.written_at, "expects the channels on axis 1"),
        )


def _image_layout(evidence: Evidence, record: Lineage) -> Iterator[Finding]:
    tensor = behind(record.parents[0], {"normalize", "copy", "cast"})
    if kind(tensor) == "totensor" and record.block is not tensor.block:
        first, second = evidence.call_at(tensor.written_at), evidence.call_at(record.written_at)
        is_listed = first and second and evidence.sources.parent(first) is evidence.sources.parent(second)
        yield warning(
            "image-layout",
            f"{record.layer and record.layer.cls} takes height, width and channels, but comes after ToTensor: {shape_text(tensor.shape)} becomes {shape_text(record.shape)}",
            (record.written_at, "takes the channels for the height"),
            evidence.edit.swap(first, second) if is_listed and isinstance(first, ast.Call) else None,
            "put ToTensor after it",
            (tensor.written_at, "moves the channels to the front"),
        )
