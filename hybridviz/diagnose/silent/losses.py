"""Losses whose arguments have changed places, or whose sign is wrong."""

from __future__ import annotations

from collections.abc import Iterator

from ...replay import Lineage
from ..finding import Finding
from .evidence import Evidence, detector, warning
from .lineage_walks import DISTANCE_LOSSES, REARRANGING, behind, kind, loss_of

_WITHOUT_ORDER = (*DISTANCE_LOSSES, "CosineEmbeddingLoss", "TripletLoss")  # Each argument may be learned.
_SUMMING_UP = REARRANGING | {"mean", "sum"}


@detector
def swapped_arguments(evidence: Evidence) -> Iterator[Finding]:
    """A built-in loss reshapes the label like the prediction, or picks from the prediction by the label."""
    for record in evidence.trained:
        loss = loss_of(record)
        if not loss or kind(record) not in ("reshapelike", "pick") or loss.is_a(*_WITHOUT_ORDER):
            continue
        label, prediction = record.parents if kind(record) == "reshapelike" else record.parents[::-1]
        if label.is_learned and not prediction.is_learned:
            call = evidence.call_at(record.site)
            yield warning(
                "loss-misfed",
                f"{loss.cls} takes the prediction first, but is given the labels there",
                (record.site, "in the other order"),
                fix=evidence.edit.swap(*call.args[:2]) if call and len(call.args) > 1 else None,
                advice="pass the prediction first",
            )


@detector
def wrong_sign(evidence: Evidence) -> Iterator[Finding]:
    """Minimizing the log-probability of the right class. Unlearning and attacks weight or mix that term."""
    is_only_loss = len({str(head.site) for head in evidence.heads}) == 1
    if not (evidence.steps and is_only_loss) or evidence.tunes_an_input:
        return
    for head in evidence.heads:
        picked = behind(head, _SUMMING_UP | {"log"})
        if not _is_likelihood(picked):
            continue
        call, edit = evidence.call_at(picked.site), evidence.edit
        can_negate = behind(head, _SUMMING_UP) is picked  # A logarithm must not get the negative.
        yield warning(
            "loss-misfed",
            "the loss is the likelihood of the right class, so training makes that class less likely",
            (picked.site, "lacks a minus sign"),
            fix=edit.replace((call, f"-{edit.text(call)}")) if call and can_negate else None,
            advice="minimize its negative",
        )


def _is_likelihood(record: Lineage) -> bool:
    if kind(record) != "pick":
        return False
    scores, labels = record.parents
    return kind(behind(scores, REARRANGING | {"log"})) in ("logsoftmax", "softmax") and not labels.is_learned
