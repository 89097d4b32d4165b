"""A hidden layer whose units start alike, get the same gradients, and so stay alike."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...flow.libraries import argument
from ...replay import Lineage, Site
from ...schema import events
from ..finding import Finding, Fix
from .evidence import Evidence, detector, warning
from .lineage_walks import downstream, kind, shape_of

STEPS_TO_PART = 4  # Rows that start at zero behind a random layer have parted by then.
NEXT_LAYER_DISTANCE = 50  # ops
_WITH_UNITS = ("fullyconnected", "convolution", "dot")
_LAYERS = (*_WITH_UNITS, "rnn", "deconvolution")


@detector
def identical_units(evidence: Evidence) -> Iterator[Finding]:
    if "lr_mult" in evidence.text or any(step.rate == 0 for step in evidence.steps):
        return  # A step may then write to a weight and leave it as it was.
    first_writes: dict[int, int] = {}
    for event in evidence.log.events_of(events.WeightsSampled):
        for id, writes, has_gradient, are_alike in event.weights:
            weight = evidence.log.lineages[id]
            updates = writes - first_writes.setdefault(id, writes)
            if are_alike and updates > 1 and event.count >= STEPS_TO_PART and _is_hidden_layer(weight):
                yield _alike(evidence, weight, event, has_gradient)
                return  # One initializer is behind all such layers.


def _is_hidden_layer(weight: Lineage) -> bool:
    if not any(kind(use) in _WITH_UNITS for use in weight.uses):
        return False
    return any(kind(each) in _LAYERS for each in downstream(weight.uses, NEXT_LAYER_DISTANCE))


def _alike(evidence: Evidence, weight: Lineage, event: events.WeightsSampled, has_gradient: bool) -> Finding:
    step = evidence.step_of(event)
    site, fix = _initializer(evidence, weight)
    finding = warning(
        "identical-units",
        f"the {shape_of(weight)[0]} units of {weight.title} started alike and still are at step {step}, "
        f"so they act as one{'' if has_gradient else ', and get no gradient'}",
        (site, "gives every unit the same weights"),
        (weight.site, "made here"),
        fix=fix,
        advice="initialize it at random, as with mx.init.Xavier()",
    )
    finding.step = step
    return finding


def _initializer(evidence: Evidence, weight: Lineage) -> tuple[Site | None, Fix | None]:
    """Where the weight's initializer is written, and the edit that makes it random."""
    history = weight.param.history if weight.param else []
    initialized_at = next((each.site for each in history if each.state in ("deferred", "initialized")), None)
    # The calls that may name it, the one that wins first, each with the position of that argument.
    calls: list[tuple[ast.Call | None, int | None]] = [(evidence.call_at(weight.site), None)]
    calls += [(evidence.call_at(initialized_at), 0)]
    if weight.param is None:
        calls += [(call, 0) for call in evidence.program.calls["init_params"]]
        calls += [(call, None) for call in evidence.program.calls["fit"]]
    for call, position in calls:
        if call and (given := argument(call, position, "weight_initializer", "init", "initializer")):
            node = _maker(evidence, given)
            xavier = f"{evidence.edit.spelling(node, 'init')}.Xavier()"
            return evidence.place(node), evidence.edit.replace((node, xavier))
    return initialized_at or weight.site, None


def _maker(evidence: Evidence, given: ast.expr) -> ast.expr:
    ref = evidence.flow.ref_at(evidence.place(given))
    makers = evidence.flow.makers(ref) if ref else []
    return makers[0].node if makers and isinstance(makers[0].node, ast.expr) else given
