"""A loss that explodes, sinks without bound, or rises at every step."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...flow import callee_name
from ...flow.syntax import receiver_of
from ...replay import Log, Site
from ...schema import events
from ..finding import Finding
from .evidence import Evidence, detector, warning
from .learning_rates import rate_line
from .syntax import names_in

LOWER_THE_RATE = "the inputs are too large: lower the learning rate, clip gradients or normalize the data"
FAULTS = {"nan": "NaN", "inf": "infinity"}
# A critic's score or a policy's loss starts near zero, so it grows many times over in a sound run.
NEAR_ZERO, ORDINARY_LOSS = 0.1, 1000
_LOSS_NAME = re.compile(r"loss|cost|err|mse|nll|entropy|^[lj]$", re.IGNORECASE)
_RATE_NAME = re.compile("lr|rate|step|eta|alpha", re.IGNORECASE)


def divergences(log: Log) -> list[events.LossDiverged]:
    found = log.events_of(events.LossDiverged)
    return [each for each in found if each.how != "exploded" or _is_runaway(log, each)]


def _is_runaway(log: Log, event: events.LossDiverged) -> bool:
    is_leap = event.count <= event.since + 1  # That is more likely the data's doing.
    is_drift = abs(event.first) < NEAR_ZERO and event.last < ORDINARY_LOSS
    return not is_leap and (not is_drift or bool(log.events_of(events.FaultMade)))


@detector
def diverged(evidence: Evidence) -> Iterator[Finding]:
    for event in divergences(evidence.log):
        step = next((each for each in evidence.steps if event.weight in each.weights), None)
        if event.how != "exploded":
            yield from _wrong_way(evidence, event)
        elif step is None and (found := _wrong_way(evidence, event)):
            yield from found
        else:
            yield _exploded(evidence, event, step)


def _exploded(evidence: Evidence, event: events.LossDiverged, step: events.Stepped | None) -> Finding:
    log, facts = evidence.log, []
    if runaways := log.history.runaways():
        first, growth = runaways[0]
        facts.append(("first in", f"the gradient of {first.title}, which grows from step {growth.step}"))
    elif weight := log.lineages.get(event.weight or 0):
        facts.append(("first in", f"the gradient of {weight.title}"))
    cause = rate_line(evidence, step) if step else log.site(event.site)
    if step:
        rate = _rate_at(log, event.since) or step.rate
        facts.append(("learning rate", f"{rate:.4g}, with gradients scaled by {step.rescale:.4g}"))
        setters = [each for each in evidence.nodes(ast.Call) if callee_name(each) == "set_learning_rate"]
        if rate > 1.01 * step.rate and len(setters) == 1:
            cause = evidence.place(setters[0])
    for fault in log.events_of(events.FaultMade)[:1]:
        outcome = f"{fault.op.lstrip('_')} makes the first {FAULTS[fault.fault]}"
        facts.append(("then", f"{outcome}, in step {fault.step}; NaN follows"))
    finding = warning(
        "diverged",
        f"training diverges: since step {event.since} the loss has grown "
        f"from {event.first:.4g} to {event.last:.4g}",
        (cause, "the steps are too large"),
        (log.site(event.site), "the loss"),
        advice="lower the learning rate, clip the gradients, or normalize the data",
        facts=facts,
    )
    finding.position, finding.step = log.position_of(event), event.since
    return finding


def _rate_at(log: Log, step: int) -> float | None:
    rates = log.history.rates
    return sample[1] if len(rates) == 1 and (sample := rates[0].nearest(step)) else None


def _wrong_way(evidence: Evidence, event: events.LossDiverged) -> list[Finding]:
    if not _trains_on_one_loss(evidence) or evidence.tunes_an_input:
        return []
    course = f"from {event.first:.4g} to {event.last:.4g} in {event.count} steps"
    if event.how == "sank":
        return list(_unbounded(evidence, evidence.site(event.site), course))
    # A likelihood or a reward is meant to rise, and only its name tells.
    head = receiver_of(evidence.call_at(evidence.site(event.site)))
    is_loss = any(_LOSS_NAME.search(name.id) for name in names_in(head))
    return list(_ascents(evidence, course)) if is_loss and not evidence.steps else []


def _trains_on_one_loss(evidence: Evidence) -> bool:
    """With several losses, as in a GAN, one may well rise or sink for a long time."""
    if not evidence.is_training or len({str(evidence.site(each.site)) for each in evidence.passes}) != 1:
        return False
    weights = evidence.lineages(evidence.passes[0].weights)
    return not evidence.steps or all(each.op == "parameter" for each in weights)


def _unbounded(evidence: Evidence, site: Site | None, course: str) -> Iterator[Finding]:
    head, loss, edit = evidence.heads[0], _loss_expression(evidence, site), evidence.edit
    if any(each.param for each in head.ancestry()):
        yield warning(
            "diverged",
            f"the loss falls without bound, {course}",
            (evidence.place(loss) if loss else head.site, "has no lower bound"),
            (site, "minimized here"),
            fix=edit.replace((loss, f"-{edit.atom(loss)}")) if loss else None,
            advice="minimize its negative",
        )


def _loss_expression(evidence: Evidence, backward: Site | None) -> ast.expr | None:
    """What computes the `loss` of `loss.backward()`."""
    ref, loss = evidence.flow.ref_at(backward), receiver_of(evidence.call_at(backward))
    copies = evidence.flow.copies(ref.at(loss)) if ref and loss else []
    return next((each.node for each in copies if isinstance(each.node, ast.Call | ast.BinOp)), None)


def _ascents(evidence: Evidence, course: str) -> Iterator[Finding]:
    """Updates by hand that add the gradient: `w + rate * w.grad`, or the same with `+=`."""
    edit = evidence.edit
    sums: Iterator[ast.BinOp | ast.AugAssign] = evidence.nodes(ast.BinOp, ast.AugAssign)
    for node in sums:
        if isinstance(node, ast.BinOp):
            weight, minus, change = node.left, "-", node.right
        else:
            weight, minus, change = node.target, "-=", node.value
        if isinstance(node.op, ast.Add) and _is_scaled_gradient(change):
            yield warning(
                "diverged",
                f"the loss has risen at every step, {course}",
                (evidence.place(node), "steps along the gradient"),
                fix=edit.replace((node, f"{edit.text(weight)} {minus} {edit.text(change)}")),
                advice="subtract the gradient",
            )


def _is_scaled_gradient(change: ast.expr) -> bool:
    """A step along the gradient's sign makes an adversarial example."""
    text = ast.unparse(change) if isinstance(change, ast.BinOp) else ""
    return ".grad" in text and bool(_RATE_NAME.search(text)) and "sign" not in text
