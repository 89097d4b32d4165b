"""Loops that do less than they seem to: epochs without batches, and metrics that are never reset."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from runtime.core import events

from ...flow import Ref, callee_name
from ...replay import Log, Site
from ..finding import Finding
from ..rules import notices
from .evidence import Evidence, evidence_in, warning

_ONE_SHOT = ("zip", "map", "filter", "iter", "enumerate")


def loops_around(evidence: Evidence, site: Site | None) -> list[Ref]:
    """Innermost first, through the callers too."""
    ref = evidence.flow.ref_at(site)
    places = [ref, *(frame.call for frame in ref.frames() if frame.call)] if ref else []
    around = [(at, [at.node, *evidence.flow.program.around(at.node)]) for at in places]
    return [at.at(x) for at, nodes in around for x in nodes if isinstance(x, ast.For | ast.While)]


@notices
def empty_epochs(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    for event in log.events_of(events.EpochEmpty):
        site, made = log.site(event.site), log.site(event.made_at)
        loop = evidence.sources.enclosing(evidence.syntax(site), ast.For)
        if not event.was_used:
            title = "this loader has fewer samples than one batch, and discards them, so it gives no batch"
            yield warning(
                "empty-epoch",
                title,
                (made, "last_batch='discard'"),
                None,
                "use a smaller batch, or keep the last one",
                (site, "gets nothing"),
            )
        elif loop and site and loop.lineno == site.line:
            source: Any = loop.iter.args[0] if callee_name(loop.iter) == "enumerate" else loop.iter  # type: ignore[attr-defined]
            is_named = isinstance(source, ast.Name | ast.Attribute)
            fix = evidence.edit.insert(loop, f"{evidence.edit.text(source)}.reset()") if is_named else None
            title = f"this loop gets no batch: an earlier one has used up the {event.kind_of_source}, and nothing has reset it"
            yield warning(
                "empty-epoch",
                title,
                (site, "runs zero times"),
                fix,
                "call reset() on it before each epoch",
                (made, "made here"),
            )
    yield from _spent_generators(log)
    yield from _unused_batches(log)


def _unused_batches(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    flow = evidence.flow
    for event in evidence.passes:
        for ref in loops_around(evidence, log.site(event.site))[:1]:
            loop = ref.node
            names = [
                x.id
                for x in ast.walk(getattr(loop, "target", ast.Pass()))
                if isinstance(x, ast.Name) and x.id[0] != "_"
            ]
            visits = flow.slice([flow.ref_at(log.site(event.site))]).values()
            used = {
                x.node.id for x in visits if isinstance(x.node, ast.Name) and flow.program.holds(loop, x.node)
            }
            is_loader = names and any(
                callee_name(x.node) in ("DataLoader", "NDArrayIter") for x in flow.makers(ref.at(loop.iter))
            )
            fed = [x for head in event.heads for x in log.lineages[head].ancestry() if len(x.samples) > 2]
            if (
                is_loader
                and used.isdisjoint(names)
                and fed
                and all(len({s.digest for s in x.samples}) == 1 for x in fed)
            ):
                title = f"the loss never uses {' or '.join(names)}, so every step trains on the same batch"
                cause = log.sources.place(loop.target), "never used"
                yield warning(
                    "same-batch",
                    title,
                    cause,
                    None,
                    "pass this batch to the model",
                    (log.site(event.site), "trains here"),
                )


def _spent_generators(log: Log) -> Iterator[Finding]:
    """Python's own iterators leave no trace, so this is read from the loops around each backward pass."""
    evidence = evidence_in(log)
    flow = evidence.flow
    for event in evidence.passes:
        loops = loops_around(evidence, log.site(event.site))
        if (
            len(loops) < 2
            or not isinstance(inner := loops[0].node, ast.For)
            or callee_name(getattr(loops[1].node, "iter", None)) != "range"
        ):
            continue
        source: Any = inner.iter.args[0] if callee_name(inner.iter) == "enumerate" else inner.iter  # type: ignore[attr-defined]
        if any(isinstance(each, ast.Break | ast.Return) for each in ast.walk(inner)):
            continue
        copies = flow.copies(loops[0].at(source))
        stored = [x for x in copies if isinstance(x.node, ast.Call | ast.GeneratorExp) and not x.path]
        if len(stored) != 1 and not (
            stored and flow.callees(stored[0].at(getattr(stored[0].node, "func", stored[0].node)), None)
        ):
            continue
        made = stored[0]
        called = flow.callees(made.at(made.node.func), None) if isinstance(made.node, ast.Call) else []
        is_generator = any(
            isinstance(x, ast.Yield) for frame in called for x in flow.program.inside(frame.function)
        )
        is_one_shot = (
            is_generator or isinstance(made.node, ast.GeneratorExp) or callee_name(made.node) in _ONE_SHOT
        )
        outside = [made.node, *(frame.call.node for frame in made.frames() if frame.call)]
        is_known = (
            made.frame is not None
            or isinstance(flow.program.scope_of(made.node), ast.Module)
            or flow.program.scope_of(made.node) is flow.program.scope_of(loops[1].node)
        )
        if (
            is_one_shot
            and is_known
            and not any(flow.program.holds(each.node, x) for each in loops[:2] for x in outside)
        ):
            fix = evidence.edit.replace((made.node, f"list({evidence.edit.text(made.node)})"))
            title = "the batches come from an iterator that the first epoch uses up, so later epochs get none"
            cause = log.sources.place(made.node), "can be gone through only once"
            yield warning(
                "empty-epoch",
                title,
                cause,
                fix,
                "make it anew in each epoch",
                (log.sources.place(inner.iter), "empty from the second epoch"),
            )


@notices
def never_reset(log: Log) -> Iterator[Finding]:
    """A running figure is read inside the loop that updates it. This one is read once after each such loop."""
    evidence = evidence_in(log)
    for event in (each for each in log.events_of(events.MetricAccumulated) if each.reads == 3):
        site, made = log.site(event.site), log.site(event.made_at)
        reading, updating = (
            [x.node for x in loops_around(evidence, each)] for each in (site, log.site(event.updated_at))
        )
        if reading and reading[0] in updating and callee_name(getattr(reading[0], "iter", None)) == "range":
            call = evidence.call_at(site)
            is_epoch = len(updating) > len(reading) or "epoch" in ast.unparse(
                getattr(reading[0], "target", ast.Pass())
            )
            if is_epoch and callee_name(call) in ("get", "get_name_value"):
                owner = evidence.edit.text(call.func.value)
                is_returned = isinstance(evidence.flow.program.statement_of(call), ast.Return)
                fix = None if is_returned else evidence.edit.insert(call, f"{owner}.reset()", after=True)
                title = f"{event.metric} is never reset, so each epoch's figure is the average over all epochs so far ({event.instances} samples)"
                yield warning(
                    "metric-never-reset",
                    title,
                    (made or site, "is made once, and never reset"),
                    fix,
                    "call reset() on it at the start of each epoch",
                    (site, "read here"),
                )


@notices
def shared_metric(log: Log) -> Iterator[Finding]:
    evidence, trained = evidence_in(log), set()
    for event in log.events_of(events.MetricUpdated):
        prediction, site = log.lineages[event.prediction], log.site(event.site)
        if any(each.taped for each in prediction.ancestry()):
            trained.add(event.made_at)
        elif event.made_at in trained and event.instances and (loops := loops_around(evidence, site)):
            call = evidence.call_at(site)
            owner = evidence.edit.text(call.func.value) if callee_name(call) == "update" else None
            is_near = owner and evidence.flow.program.holds(loops[0].node, call)
            fix = evidence.edit.insert(loops[0].node, f"{owner}.reset()") if is_near else None
            title = f"{event.metric} still holds {event.instances} samples from training when evaluation adds to it"
            yield warning(
                "metric-never-reset",
                title,
                (site, "adds to the training figure"),
                fix,
                "call reset() on it first",
                (log.site(event.made_at), "made here"),
            )
