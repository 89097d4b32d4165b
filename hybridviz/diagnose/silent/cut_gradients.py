"""Weights and loss terms that receive no gradient."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...replay import Lineage
from ...schema import events
from ..finding import Finding
from ..gradient_path import Break, breaks, through_host
from .evidence import Evidence, detector, warning
from .lineage_walks import kind

STEPS_TO_WAIT = 4  # A layer behind one that starts at zero gets its first gradient late.
MAX_HOPS = 3  # in the source, from a number that is added back to where it was read
_CUT = {
    "host": "goes through NumPy",
    "unrecorded": "is computed outside autograd.record()",
    "detached": "is detached",
    "discrete": "goes through an op that has no gradient",
}


@detector
def cut_off_weights(evidence: Evidence) -> Iterator[Finding]:
    """A trainer has the weight, and the loss depends on it, but no gradient gets there."""
    log = evidence.log
    rows = [row for event in log.events_of(events.WeightsSampled) for row in event.weights]
    sampled = {weight for weight, *_ in rows}
    alive = {weight for weight, _, has_gradient, _ in rows if has_gradient}
    for step in evidence.steps if rows else ():
        is_due = step.count == STEPS_TO_WAIT or (step.count == 2 and log.is_finished)
        idle = set(evidence.lineages((set(step.weights) & {*step.stale, *sampled}) - alive))
        if not (is_due and idle):
            continue
        if cut := next((each for each in breaks(log, evidence.heads, idle) if _is_a_slip(each, step)), None):
            name = min(idle, key=lambda each: each.position).title
            yield warning(
                "gradient-cut",
                f"{name} is in the trainer but never learns: its way to the loss {_CUT[cut.how]}",
                (cut.site, cut.label),
                (evidence.site(step.site), "steps without it"),
                fix=next(iter(cut.fixes), None),
                advice="keep this within the recording",
            )


def _is_a_slip(cut: Break, step: events.Stepped) -> bool:
    """A pause, or a detach with a trainer that is told to expect it, is how a part is frozen."""
    if cut.how == "unrecorded":
        return "stops" not in cut.label
    if cut.how == "detached":
        return not step.stale
    return cut.how in _CUT


@detector
def dropped_terms(evidence: Evidence) -> Iterator[Finding]:
    for head in evidence.heads if evidence.is_training else ():
        terms = list(_terms(head))
        for term in filter(_is_unrecorded_penalty, terms):
            cut = next(iter(breaks(evidence.log, [term])), None)
            if cut and cut.how == "unrecorded":
                yield warning(
                    "gradient-cut",
                    "a penalty on the weights is computed outside autograd.record(), so it has no gradient",
                    (term.site, "not recorded"),
                    fix=next(iter(cut.fixes), None),
                    advice="compute it while recording",
                )
        if additions := list(filter(_adds_a_number, terms)):
            yield from _added_as_numbers(evidence, additions)


def _terms(head: Lineage) -> Iterator[Lineage]:
    """The sums that a loss is made of, and what they add up."""
    waiting, seen = [head], set()
    while waiting:
        if (term := waiting.pop()) not in seen:
            seen.add(term)
            yield term
            if term.taped and kind(term) in ("add", "sub", "mean", "sum") and not term.layer:
                waiting += term.parents


def _is_unrecorded_penalty(term: Lineage) -> bool:
    """One number that is computed from parameters alone."""
    if term.taped or term.is_weight or term.op == "carried" or term.shape not in ((), (1,)):
        return False
    return all(each.op == "parameter" for each in term.ancestry() if each.is_weight or not each.parents)


def _adds_a_number(term: Lineage) -> bool:
    return term.taped and kind(term) in ("add", "sub") and len(term.parents) == 1 and not term.layer


def _added_as_numbers(evidence: Evidence, additions: list[Lineage]) -> Iterator[Finding]:
    reads = evidence.log.events_of(events.ResultRead)
    read_while_recording = {evidence.site(read.site) for read in reads if read.taping}
    for cut in through_host(evidence.log, additions, None):
        read = evidence.call_at(cut.site)
        if read and cut.site in read_while_recording and any(_adds(evidence, x, read) for x in additions):
            yield warning(
                "gradient-cut",
                "a term of the loss is added as a plain number, so it has no gradient",
                (cut.site, cut.label),
                fix=cut.fixes[0],
                advice="keep it an array",
            )


def _adds(evidence: Evidence, addition: Lineage, read: ast.Call) -> bool:
    if (ref := evidence.flow.ref_at(addition.site)) is None:
        return False
    match ref.node:
        case ast.BinOp(left=left, right=right):
            operands = [ref.at(left), ref.at(right)]
        case ast.AugAssign(value=value) | ast.Assign(value=value):
            operands = [ref.at(value)]
        case _:
            return False
    return any(
        visit.node is read and visit.hops <= MAX_HOPS for visit in evidence.flow.slice(operands).values()
    )
