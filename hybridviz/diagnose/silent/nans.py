"""The op that makes the first NaN or infinity."""

from __future__ import annotations

from collections.abc import Iterator

from ...flow.syntax import is_call
from ...replay import Block, Lineage, Log, Site, shape_text
from ...schema import events
from ..arguments import deciding_line
from ..finding import Finding, Fix, Mark, mark, marks
from ..leads.call_names import operand_of
from .diverging_loss import FAULTS, LOWER_THE_RATE, divergences
from .evidence import Evidence, detector

# By what an op's name holds.
_REMEDIES = {
    "softmax": "keep at least one entry of each row finite; mask with a large negative number",
    "log": "keep the input positive, as in F.log(F.relu(x) + 1e-12), or use log_softmax",
    "sqrt": "keep the input positive, as in F.sqrt(F.relu(x) + 1e-12)",
    "norm": "add a small number under the root: F.sqrt(F.square(x).sum() + 1e-12)",
    "div": "keep the divisor away from zero, as in x / (y + 1e-12)",
    "reciprocal": "keep the input away from zero",
    "power": "keep the base positive, or the exponent whole",
    "exp": "subtract the maximum first, or clip the input",
    "arc": "clip the input to just inside the function's domain",
    "cast": "scale the values into the range of the narrower dtype",
}
_INFINITY_IS_NEXT = "An infinity turns into NaN once it is multiplied by 0, or subtracted from another."


@detector
def first_fault(evidence: Evidence) -> Iterator[Finding]:
    log = evidence.log
    has_diverged = any(each.how != "rose" for each in divergences(log))
    for fault in log.faults:
        event = fault.event
        maker = _risky_op_on_data(log, event)
        if has_diverged and not maker:
            continue  # That warning tells of it.
        finding = _blame(log, event, fault.block, maker)
        finding.facts, finding.position = _facts(event), log.position_of(event)
        finding.symptom = fault.node
        finding.related += _hiding_places(log, log.site(event.site))
        if event.fault == "inf":
            finding.details.append(_INFINITY_IS_NEXT)
        # A small number helps against 0, and not against what is below it.
        is_negative = not event.backward and any((each["min"] or 0) < 0 for each in event.inputs[:1])
        if finding.cause and not is_negative and (guard := _kept_off_zero(evidence, finding.cause.site)):
            finding.fixes = [guard]
        yield finding


def _blame(log: Log, event: events.FaultMade, block: Block | None, maker: Lineage | None) -> Finding:
    """An op on the data, or else the data itself, or else the op in which it was seen."""
    site, node = log.site(event.site), log.node(event.graph, event.node)
    op = node.op_title if node else event.op.removeprefix("_npi_").lstrip("_")
    who = f"the gradient of {op}" if event.backward else op
    who += f" in {block.path}" if block else ""
    when = (
        f"in training {log.history.when(event.step)}" if event.step > 1 else f"in call {max(event.call, 1)}"
    )
    fault = FAULTS[event.fault]
    if maker:
        title = f"{maker.title} gives an infinity or a NaN, which makes the first {fault} at {who}, {when}"
        cause, related = mark(maker.site, "here"), marks((site, "reaches the loss here"))
        fix = Fix(_remedy(maker.title) or LOWER_THE_RATE, maker.site)
    elif origin := deciding_line(log.sources, log.site(event.arrived_from)):
        title = f"a NaN that no op made reaches {who}, {when}"
        cause, related = mark(origin, "it is in this array"), marks((site, "first used here"))
        fix = Fix("clean the data, as with numpy.nan_to_num", origin)
    else:
        title = f"{who} makes the first {fault}, {when}"
        cause, related = mark(site, "here"), []
        fix = Fix(_remedy(op) or LOWER_THE_RATE, site)
    return Finding("first-nan", "warning", title, cause, related, fixes=[fix])


def _remedy(op: str) -> str | None:
    return next((text for key, text in _REMEDIES.items() if key in op.lower()), None)


def _risky_op_on_data(log: Log, event: events.FaultMade) -> Lineage | None:
    """What was computed from data alone is on no tape, so its lineage has to tell."""
    data = log.lineages.get(event.carrier or 0)
    if data is None or data.is_learned:
        return None
    ops = [each for each in data.ancestry() if each.parents and "scalar" not in each.op and each.op != "Cast"]
    return next((each for each in reversed(ops) if _remedy(each.title)), None)


def _facts(event: events.FaultMade) -> list[tuple[str, str]]:
    unnamed = [f"input {at}" for at in range(len(event.input_names), len(event.inputs))]
    arrays = list(zip([*event.input_names, *unnamed], event.inputs))
    arrays += [("gradient" if event.backward else "output", each) for each in event.outputs[:1]]
    return [(name, _statistics_text(found)) for name, found in arrays]


def _statistics_text(found: events.Statistics) -> str:
    parts = [f"{shape_text(found['shape'])} {found['dtype']}"]
    parts += [f"{name} {found[name]:.4g}" for name in ("min", "mean", "max") if found[name] is not None]
    counts = {"zero": found["zeros"], FAULTS["nan"]: found["nan"], FAULTS["inf"]: found["inf"]}
    parts += [f"{count} {name}" for name, count in counts.items() if count]
    return ", ".join(parts)


def _hiding_places(log: Log, made: Site | None) -> list[Mark]:
    found = []
    for event in log.events_of(events.FaultVanished):
        site = log.site(event.site)
        if site and not (made and (site.file, site.line) == (made.file, made.line)):
            found.append(Mark(site, f"hidden by {event.op}, but it may still reach gradients"))
    return found


def _kept_off_zero(evidence: Evidence, site: Site) -> Fix | None:
    """The edit that adds a small number to the operand of a logarithm or a root."""
    call = evidence.call_at(site)
    if not is_call(call, "log", "sqrt", "log2", "log10") or (operand := operand_of(call)[0]) is None:
        return None
    text = f"{evidence.edit.text(operand)} + 1e-12"
    return evidence.edit.replace((operand, text if operand in call.args else f"({text})"))
