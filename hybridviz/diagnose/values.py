"""Values that stop being finite, and what `--compare` found."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from runtime.core import events

from ..flow import callee_name
from ..replay import Lineage, Log, Site, shape_text
from .arguments import deciding_line
from .editing import Editor
from .finding import Finding, Fix, mark, marks
from .leads.reshaping import operand_of
from .rules import notices
from .silent.evidence import evidence_in, warning
from .silent.updates import rate_line

_FAULTS = {"nan": "NaN", "inf": "infinity"}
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
_OVERFLOW = "the inputs are too large: lower the learning rate, clip gradients or normalize the data"

# By the way of running a block that parts from the plainer one.
_FOR_PARTING = {
    "hybridized": "make this line do the same to Symbols as to arrays, and pass in what changes",
    "partitioned": "run without the backend",
    "GPU": "if --tf32 is on, run without it; otherwise look for ties, or a sum that cancels, in this op",
    "replayed": "call hybridize(False) on this block, and report it",
}


def statistics_text(found: dict[str, Any]) -> str:
    parts = [f"{shape_text(found['shape'])} {found['dtype']}"]
    parts += [f"{name} {found[name]:.4g}" for name in ("min", "mean", "max") if found[name] is not None]
    parts += [f"{found[key]} {name}" for key, name in (("zeros", "zero"), *_FAULTS.items()) if found[key]]
    return ", ".join(parts)


def _remedy(op: str) -> str:
    return next((text for key, text in _REMEDIES.items() if key in op.lower()), _OVERFLOW)


def _risky_op(data: Lineage) -> Lineage | None:
    """What was computed from data alone is on no tape, so its lineage has to tell."""
    return next(
        (
            x
            for x in reversed(data.ancestry())
            if x.parents and _remedy(x.title) != _OVERFLOW and "scalar" not in x.op and x.op != "Cast"
        ),
        None,
    )


def _guarded(log: Log, site: Site | None) -> Fix | None:
    """Keep the operand of a logarithm or a root off zero."""
    call, edit = log.sources.expression(site), Editor(log.sources)
    operand = operand_of(call)[0] if callee_name(call) in ("log", "sqrt", "log2", "log10") else None
    if operand is None:
        return None
    text = f"{edit.text(operand)} + 1e-12"
    return edit.replace((operand, text if operand in call.args else f"({text})"))


def _divergences(log: Log) -> list[events.LossDiverged]:
    """A loss that leaps in one step is more likely the data's doing."""
    return [x for x in log.events_of(events.LossDiverged) if x.how != "exploded" or x.count > x.since + 1]


def _wrong_way(log: Log, event: events.LossDiverged) -> Iterator[Finding]:
    """With several losses, as in a GAN, one may well rise or sink for a long time."""
    evidence, site = evidence_in(log), log.site(event.site)
    passes = evidence.passes
    is_alone = len({str(log.site(each.site)) for each in passes}) == 1
    if not (
        is_alone
        and evidence.is_training
        and all(log.lineages[x].op == "parameter" or not evidence.steps for x in passes[0].weights)
    ):
        return
    course = f"from {event.first:.4g} to {event.last:.4g} in {event.count} steps"
    if event.how == "sank":
        head = log.lineages[passes[0].heads[0]]
        named = getattr(getattr(evidence.call_at(site), "func", None), "value", None)
        ref = evidence.flow.ref_at(site)
        made = (
            next(
                (
                    x.node
                    for x in evidence.flow.copies(ref.at(named))
                    if isinstance(x.node, ast.Call | ast.BinOp)
                ),
                None,
            )
            if ref and named
            else None
        )
        fix = evidence.edit.replace((made, f"-{evidence.edit.atom(made)}")) if made else None
        cause = log.sources.place(made) if made else head.site, "has no lower bound"
        if any(x.param for x in head.ancestry()):
            yield warning(
                "diverged",
                f"the loss falls without bound, {course}",
                cause,
                fix,
                "minimize its negative",
                (site, "minimized here"),
            )
        return
    for node in (
        x
        for tree in evidence.flow.program.trees
        for x in ast.walk(tree)
        if isinstance(x, ast.BinOp | ast.AugAssign)
    ):
        weight, change = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
        if (
            isinstance(node.op, ast.Add)
            and isinstance(change, ast.BinOp)
            and ".grad" in ast.unparse(change)
            and not evidence.steps
        ):
            sign = "-" if isinstance(node, ast.BinOp) else "-="
            fix = evidence.edit.replace(
                (node, f"{evidence.edit.text(weight)} {sign} {evidence.edit.text(change)}")
            )
            if re.search("lr|rate|step|eta|alpha", ast.unparse(change), re.I) and "sign" not in ast.unparse(
                change
            ):
                yield warning(
                    "diverged",
                    f"the loss has risen at every step, {course}",
                    (log.sources.place(node), "steps along the gradient"),
                    fix,
                    "",
                )


@notices
def diverged(log: Log) -> Iterator[Finding]:
    for event in _divergences(log):
        weight, faults = log.lineages.get(event.weight or 0), log.events_of(events.FaultMade)
        step = next((each for each in log.events_of(events.Stepped) if event.weight in each.weights), None)
        title = f"training diverges: since step {event.since} the loss has grown from {event.first:.4g} to {event.last:.4g}"
        if event.how != "exploded":
            yield from _wrong_way(log, event)
            continue
        facts = [("first in", f"the gradient of {weight.title}")] if weight else []
        facts += (
            [("learning rate", f"{step.rate:.4g}, with gradients scaled by {step.rescale:.4g}")]
            if step
            else []
        )
        facts += [
            (
                "then",
                f"{each.op.lstrip('_')} makes the first {_FAULTS[each.fault]}, in step {each.step}; NaN follows",
            )
            for each in faults[:1]
        ]
        site = rate_line(log, step) if step else log.site(event.site)
        if not step and (found := list(_wrong_way(log, event))):
            yield from found
            continue
        finding = warning(
            "diverged",
            title,
            (site, "the steps are too large"),
            None,
            _OVERFLOW,
            (log.site(event.site), "the loss"),
            facts=facts,
        )
        finding.position = log.position_of(event)
        yield finding


@notices
def first_fault(log: Log) -> Iterator[Finding]:
    for event in log.events_of(events.FaultMade):
        site, node, call = log.site(event.site), log.node(event.graph, event.node), log.call(event.frame)
        op = node.op_title if node else event.op.removeprefix("_npi_").lstrip("_")
        who = f"the gradient of {op}" if event.backward else op
        who += f" in {call.block.path}" if call else ""
        when = f"in training step {event.step}" if event.step > 1 else f"in call {max(event.call, 1)}"
        finding = Finding(
            "first-nan", "warning", f"{who} makes the first {_FAULTS[event.fault]}, {when}", symptom=node
        )
        names = [
            *event.input_names,
            *(f"input {i}" for i in range(len(event.input_names), len(event.inputs))),
        ]
        finding.facts = [(name, statistics_text(each)) for name, each in zip(names, event.inputs)]
        finding.facts += [
            ("gradient" if event.backward else "output", statistics_text(each)) for each in event.outputs[:1]
        ]
        finding.cause, finding.position = mark(site, "here"), log.position_of(event)
        finding.fixes = [Fix(_remedy(op), site)]
        if origin := deciding_line(log.sources, log.site(event.arrived_from)):
            finding.title = f"a NaN that no op made reaches {who}, {when}"
            finding.cause, finding.related = (
                mark(origin, "it is in this array"),
                marks((site, "first used here")),
            )
            finding.fixes = [Fix("clean the data, as with numpy.nan_to_num", origin)]
        carrier = log.lineages.get(event.carrier or 0)
        if carrier and not carrier.is_learned and (maker := _risky_op(carrier)):
            finding.title = f"{maker.title} gives an infinity or a NaN, which makes the first {_FAULTS[event.fault]} at {who}, {when}"
            finding.cause, finding.related = mark(maker.site, "here"), marks((site, "reaches the loss here"))
            finding.fixes = [Fix(_remedy(maker.title), maker.site)]
        elif any(each.how != "rose" for each in _divergences(log)):
            continue
        if event.fault == "inf":
            finding.details.append(
                "An infinity turns into NaN once it is multiplied by 0, or subtracted from another."
            )
        guarded = _guarded(log, finding.cause and finding.cause.site)
        is_negative = any((each["min"] or 0) < 0 for each in event.inputs[:1]) and not event.backward
        finding.fixes = [guarded] if guarded and not is_negative else finding.fixes
        for vanished in log.events_of(events.FaultVanished):
            where = log.site(vanished.site)
            if where and not (site and (where.file, where.line) == (site.file, site.line)):
                finding.related += marks(
                    (where, f"hidden by {vanished.op}, but it may still reach gradients")
                )
        yield finding


@notices
def compared(log: Log) -> Iterator[Finding]:
    parted = {(each.block, *each.ways) for each in log.events_of(events.Compared) if each.outcome == "parted"}
    for event in log.events_of(events.Compared):
        block, (left, right), position = log.blocks[event.block], event.ways, log.position_of(event)
        if event.outcome == "parted":
            yield _parting(log, event)
        elif event.outcome == "failed":
            title = f"{block.path} fails when it runs eagerly, so there is nothing to compare its graph with"
            yield Finding("results-compared", "note", title, position=position)
        elif (event.block, left, right) not in parted:
            title = f"the {left} and {right} results of {block.path} agree"
            yield Finding("results-compared", "note", title, position=position)


def _parting(log: Log, event: events.Compared) -> Finding:
    block, call, site, (left, right) = (
        log.blocks[event.block],
        log.call(event.frame),
        log.site(event.site),
        event.ways,
    )
    shapes = [shape_text(each) for each in event.shapes]
    if shapes[0] != shapes[1]:
        gap = f"{left} gives {shapes[0]}, and {right} {shapes[1]}"
    else:
        gap = (
            "they have NaNs or infinities in other places"
            if event.gap is None
            else f"the outputs there differ by up to {event.gap:.4g}"
        )
    where = (
        f" at {event.op}" + (f" in {call.block.path}" if call and call.block is not block else "")
        if event.op
        else ""
    )
    return Finding(
        "results-part",
        "warning",
        f"the {left} and {right} results of {block.path} part{where}, in call {event.call}: {gap}",
        mark(
            site or block.method,
            "runs in only one of the two" if event.is_unmatched else "first differs here",
        ),
        fixes=[Fix(_FOR_PARTING.get(right, _FOR_PARTING["hybridized"]), site)],
        position=log.position_of(event),
    )
