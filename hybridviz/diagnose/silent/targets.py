"""Targets that the loss cannot take, or that the last activation cannot reach."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...replay import Lineage
from ..finding import Finding
from .data import Range, is_masked, range_of, source_of
from .evidence import Evidence, detector, warning
from .lineage_walks import DISTANCE_LOSSES, ahead, behind, kind, loss_of, name_of
from .logits import without_activation

_REACH = {
    "sigmoid": (0, 1),
    "tanh": (-1, 1),
    "softmax": (0, 1),
    "relu": (0, math.inf),
    "softrelu": (0, math.inf),
}
# A built-in loss reshapes its label like the prediction.
_MEETING_TARGETS = frozenset(
    {"reshapelike", "logisticregressionoutput", "linearregressionoutput", "maeregressionoutput", "svmoutput"}
)
LABEL_NOISE = 0.3  # GANs are trained on labels that stray this far beyond 0 and 1.
BOUNDED_MARGIN = 0.5  # Noise takes a target somewhat past a bounded activation,
UNBOUNDED_MARGIN = 0.25  # or this share of its range below a relu.


@detector
def targets_out_of_range(evidence: Evidence) -> Iterator[Finding]:
    for record in evidence.trained:
        if kind(record) not in _MEETING_TARGETS and not _is_handwritten_error(record):
            continue
        target = next((each for each in record.parents if not each.is_learned), None)
        output = next((behind(each) for each in record.parents if each.is_learned), None)
        if not (target and output and (found := range_of(target))):
            continue
        loss, wanted = loss_of(record), _labels_wanted(record, found)
        if wanted and not is_masked(record):
            yield _unsuited(evidence, record, target, found, wanted)
        elif (not loss or loss.is_a(*DISTANCE_LOSSES)) and _is_out_of_reach(output, found):
            yield _unreachable(evidence, output, target, found)


def _is_handwritten_error(record: Lineage) -> bool:
    if kind(record) != "sub" or loss_of(record):
        return False
    return any(kind(each) in ("square", "abs", "power", "smoothl1") for each in ahead(record))


def _label_format(record: Lineage) -> str | None:
    if (loss := loss_of(record)) is None:
        return "binary" if kind(record) == "logisticregressionoutput" else None
    if loss.is_a("LogisticLoss"):
        # It turns signed labels into binary ones first, with arithmetic on scalars.
        return "signed" if any("scalar" in use.op for use in record.uses) else "binary"
    if loss.is_a("SigmoidBinaryCrossEntropyLoss"):
        return "binary"
    if loss.is_a("HingeLoss", "SquaredHingeLoss"):
        return "signed"
    return "probabilities" if loss.is_a("SoftmaxCrossEntropyLoss") else None


def _labels_wanted(record: Lineage, found: Range) -> str | None:
    """What the loss takes, in words, if that is not what it is given."""
    match _label_format(record):
        case "binary" if found.low < -LABEL_NOISE or found.high > 1 + LABEL_NOISE:
            return "from 0 to 1"
        case "signed" if found.is_whole and found.low == 0 and found.high >= 1:
            return "of -1 and 1"
        case "probabilities" if found.low < 0 or found.high > 1:
            return "that are probabilities"
    return None


def _unsuited(evidence: Evidence, record: Lineage, target: Lineage, found: Range, wanted: str) -> Finding:
    data, loss = (source_of(evidence.log, target)[0], f"gives {found}"), (record.written_at, "takes them")
    # Two codes in the place of two others are the data's slip. A whole range of numbers wants another loss.
    are_codes = found.is_whole and found.high - found.low <= 2
    cause, other = (data, loss) if are_codes else (loss, data)
    return warning(
        "target-out-of-range",
        f"{name_of(record)} takes labels {wanted}, but is given {found}",
        cause,
        other,
        advice=f"make the labels {wanted}, or use a loss that suits them",
    )


def _is_out_of_reach(output: Lineage, found: Range) -> bool:
    if kind(output) not in _REACH:
        return False
    low, high = _REACH[kind(output)]
    margin = UNBOUNDED_MARGIN * (found.high - found.low) if high == math.inf else BOUNDED_MARGIN
    return found.low < low - margin or found.high > high + margin


def _unreachable(evidence: Evidence, output: Lineage, target: Lineage, found: Range) -> Finding:
    name = kind(output)
    low, high = _REACH[name]
    reach = f"no less than {low}" if high == math.inf else f"{low} to {high}"
    return warning(
        "target-out-of-range",
        f"the model ends in a {name}, which gives {reach}, but its targets run from {found}",
        (output.written_at, "cannot reach them"),
        (source_of(evidence.log, target)[0], f"gives {found}"),
        fix=without_activation(evidence, output),
        advice=f"leave out the {name}, or scale the targets",
    )
