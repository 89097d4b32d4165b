"""Sequences and images whose axes are in another order than a layer expects."""

from __future__ import annotations

from collections.abc import Iterator

from ...replay import Lineage, shape_text
from .. import layer_arguments
from ..finding import Finding
from .batch_axis import Batch, BatchAxes
from .evidence import Evidence, detector, warning
from .lineage_walks import REARRANGING, behind, downstream, kind, loss_of, shape_of

FOLD_DISTANCE = 40  # ops after a recurrent layer, within which a classifier gets rid of the steps
MAX_CHANNELS = 4  # An axis that is longer is a height or a width.
_IMAGE_TRANSFORMS = ("resize", "crop", "index", "flipleftright", "fliptopbottom")


@detector
def rnn_layouts(evidence: Evidence) -> Iterator[Finding]:
    recurrent = [each for each in evidence.used if kind(each) == "rnn"]
    if not recurrent:
        return
    batches = BatchAxes(evidence)
    for record in recurrent:
        data = record.parents[0]
        batch, shape = batches.of.get(data), shape_of(data)
        if not batch or batch.axis != 0 or not batch.fills(data):
            continue
        if shape_of(record)[:2] != shape[:2] or shape[1] == 1:
            continue
        if _folds_steps_away(record, batches) or not _may_be_time_major(record, batch):
            yield _along_samples(evidence, record, batch)


def _may_be_time_major(rnn: Lineage, batch: Batch) -> bool:
    """A loader may serve time-major chunks of a long text. Then the script keeps the state itself."""
    states = rnn.parents[2:]
    takes_a_state = any(kind(each) in ("detach", "carried") or each.layer is not rnn.layer for each in states)
    gives_a_state = any(kind(each) == "detach" for each in rnn.uses)
    return not batch.is_sure or takes_a_state or gives_a_state


def _folds_steps_away(rnn: Lineage, batches: BatchAxes) -> bool:
    """Whether one result is made for each row of axis 0, which shows that the rows are samples."""
    samples, steps, width = shape_of(rnn)[:3]
    later = downstream(
        [rnn],
        FOLD_DISTANCE,
        within=lambda each: each in batches.of and each.op != "carried",
        stop=lambda each: loss_of(each) is not None,
    )

    def is_folded(record: Lineage) -> bool:
        shape = shape_of(record)
        if kind(record) == "mean":
            return not loss_of(record) and shape == (samples, width)
        return batches.of[record].fills(record) and len(shape) < 3 and shape[1:2] != (steps,)

    return any(map(is_folded, later))


def _along_samples(evidence: Evidence, record: Lineage, batch: Batch) -> Finding:
    data = record.parents[0]
    option = layer_arguments.layer_argument(evidence.log, record.layer, "layout") if record.layer else None
    is_swapped_by_layer = data.layer is record.layer and kind(data) == "swapaxes"
    layout, other = ("NTC", "TNC") if is_swapped_by_layer else ("TNC", "NTC")
    site = option.marked if option else record.written_at
    return warning(
        "rnn-layout",
        f"{record.title} steps along the {batch.size} samples of the batch, "
        f"and takes their {shape_of(data)[1]} steps for the batch",
        (site, f"layout={layout} reads axis {layout.index('T')} as time"),
        (record.site, "called here"),
        fix=option.fix(other) if option else None,
        advice="pass it the data with .swapaxes(0, 1)",
    )


@detector
def channels_last(evidence: Evidence) -> Iterator[Finding]:
    """Deferred initialization takes whatever is on axis 1 for the channels."""
    for record in evidence.trained:
        if kind(record) != "convolution" or record.attrs.get("layout") not in (None, "NCHW"):
            continue
        data, kernel = record.parents[0], record.attrs.get("kernel") or [1]
        shape = shape_of(data)
        if data.is_learned or kernel[-1] == 1 or not _has_channels_last(shape):
            continue
        source = behind(data, (REARRANGING - {"batch"}) | {"index", "div", "mul", "sub"})
        yield warning(
            "image-layout",
            f"{record.title} takes images of {shape_text(shape)} for {shape[1]} channels, {shape[3]} wide",
            (source.site, "the channels are last"),
            (record.written_at, "expects the channels on axis 1"),
            advice="move the channels to the front, with .transpose((0, 3, 1, 2)) or transforms.ToTensor()",
        )


def _has_channels_last(shape: tuple[int, ...]) -> bool:
    if len(shape) != 4:
        return False
    _, height, width, channels = shape
    return min(height, width) > MAX_CHANNELS and (channels == 3 or (channels == 1 and height == width))


@detector
def transformed_after_to_tensor(evidence: Evidence) -> Iterator[Finding]:
    for record in evidence.used:
        if kind(record) not in _IMAGE_TRANSFORMS or not record.layer:
            continue
        tensor = behind(record.parents[0], {"normalize", "copy", "cast"})
        if kind(tensor) != "totensor" or record.block is tensor.block:
            continue
        first, second = evidence.call_at(tensor.written_at), evidence.call_at(record.written_at)
        is_one_list = first and second and evidence.sources.parent(first) is evidence.sources.parent(second)
        yield warning(
            "image-layout",
            f"{record.layer.cls} takes height, width and channels, but comes after ToTensor: "
            f"{shape_text(tensor.shape)} becomes {shape_text(record.shape)}",
            (record.written_at, "takes the channels for the height"),
            (tensor.written_at, "moves the channels to the front"),
            fix=evidence.edit.swap(first, second) if first and second and is_one_list else None,
            advice="put ToTensor after it",
        )
