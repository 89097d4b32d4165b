"""Batches that cannot teach a model: none at all, the same one each time, or only zeros."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...flow import Ref, callee_name
from ...flow.syntax import Function
from ...replay import Lineage, Site
from ...schema import events
from ..finding import Finding, Fix
from .data import first_inputs, source_of
from .evidence import Evidence, detector, warning
from .lineage_walks import REARRANGING, behind, kind, upstream
from .syntax import is_range_loop, iterated_by, names_in

MIN_BATCHES = 3  # that are sampled, before all of them are taken to be alike
_ONE_SHOT = ("zip", "map", "filter", "iter", "enumerate")


@detector
def constant_inputs(evidence: Evidence) -> Iterator[Finding]:
    """Data that was computed to be the same everywhere, such as fractions cast to integers."""
    for met in first_inputs(evidence).values():
        for data, op in met.items():
            is_from_loader = behind(data, REARRANGING - {"batch"}).op == "batch"
            if is_from_loader and _is_all_zeros(data) and op in evidence.trained and kind(op) != "rnn":
                yield warning(
                    "constant-input",
                    f"every input of {op.title} is 0, in each of {data.samples[-1].count} batches",
                    (source_of(evidence.log, data)[0], "gives only zeros"),
                    (op.site, "used here"),
                    advice="look for a cast to integers, or a division of integers, on the way",
                )


def _is_all_zeros(data: Lineage) -> bool:
    return len(data.samples) >= MIN_BATCHES and all(x.distinct == 1 and x.low == 0 for x in data.samples)


@detector
def empty_epochs(evidence: Evidence) -> Iterator[Finding]:
    for event in evidence.log.events_of(events.EpochEmpty):
        site, made = evidence.site(event.site), evidence.site(event.made_at)
        loop = evidence.sources.enclosing(evidence.syntax(site), ast.For)
        if not event.was_used:
            yield warning(
                "empty-epoch",
                "this loader has fewer samples than one batch, and discards them, so it gives no batch",
                (made, "last_batch='discard'"),
                (site, "gets nothing"),
                advice="use a smaller batch, or keep the last one",
            )
        elif loop and site and loop.lineno == site.line:
            yield warning(
                "empty-epoch",
                f"this loop gets no batch: an earlier one has used up the {event.kind_of_source}, "
                "and nothing has reset it",
                (site, "runs zero times"),
                (made, "made here"),
                fix=_reset_before(evidence, loop),
                advice="call reset() on it before each epoch",
            )


def _reset_before(evidence: Evidence, loop: ast.For) -> Fix | None:
    source = iterated_by(loop)
    if not isinstance(source, ast.Name | ast.Attribute):
        return None
    return evidence.edit.insert(loop, f"{evidence.edit.text(source)}.reset()")


@detector
def spent_generators(evidence: Evidence) -> Iterator[Finding]:
    """Python's own iterators leave no trace, so this is read from the loops around each backward pass."""
    for event in evidence.passes:
        loops = evidence.loops_around(evidence.site(event.site))
        if len(loops) < 2:
            continue
        batches, epochs = loops[0].node, loops[1].node
        if not isinstance(batches, ast.For) or not is_range_loop(epochs) or _may_leave_early(batches):
            continue
        made = _sole_maker(evidence, loops[0].at(iterated_by(batches)))
        if made and _is_one_shot(evidence, made) and _is_made_outside(evidence, made, batches, epochs):
            yield warning(
                "empty-epoch",
                "the batches come from an iterator that the first epoch uses up, so later epochs get none",
                (evidence.place(made.node), "can be gone through only once"),
                (evidence.place(batches.iter), "empty from the second epoch"),
                fix=evidence.edit.replace((made.node, f"list({evidence.edit.text(made.node)})")),
                advice="make it anew in each epoch",
            )


def _may_leave_early(loop: ast.For) -> bool:
    return any(isinstance(each, ast.Break | ast.Return) for each in ast.walk(loop))


def _sole_maker(evidence: Evidence, ref: Ref) -> Ref | None:
    """The call of the user's own function counts as one, though the calls inside it are copies too."""
    copies = evidence.flow.copies(ref)
    made = [each for each in copies if isinstance(each.node, ast.Call | ast.GeneratorExp) and not each.path]
    return made[0] if len(made) == 1 or (made and _functions_called(evidence, made[0])) else None


def _functions_called(evidence: Evidence, ref: Ref) -> list[Function]:
    if not isinstance(ref.node, ast.Call):
        return []
    return [frame.function for frame in evidence.flow.callees(ref.at(ref.node.func))]


def _is_one_shot(evidence: Evidence, made: Ref) -> bool:
    if isinstance(made.node, ast.GeneratorExp) or callee_name(made.node) in _ONE_SHOT:
        return True
    bodies = [evidence.program.inside(function) for function in _functions_called(evidence, made)]
    return any(isinstance(node, ast.Yield) for body in bodies for node in body)


def _is_made_outside(evidence: Evidence, made: Ref, batches: ast.AST, epochs: ast.AST) -> bool:
    program = evidence.program
    scope = program.scope_of(made.node)
    if made.frame is None and not isinstance(scope, ast.Module) and scope is not program.scope_of(epochs):
        return False  # Who calls that function, and how often, is not known.
    stack = [made.node, *(frame.call.node for frame in made.frames() if frame.call)]
    return not any(program.holds(loop, node) for loop in (batches, epochs) for node in stack)


@detector
def unused_batches(evidence: Evidence) -> Iterator[Finding]:
    for event in evidence.passes:
        site = evidence.site(event.site)
        loops = evidence.loops_around(site)
        if not loops or not isinstance(loop := loops[0].node, ast.For):
            continue
        names = [each.id for each in names_in(loop.target) if not each.id.startswith("_")]
        if not names or not _is_always_fed_the_same(evidence, event):
            continue
        if _is_loader(evidence, loops[0].at(loop.iter)) and _names_used(evidence, site, loop).isdisjoint(
            names
        ):
            yield warning(
                "same-batch",
                f"the loss never uses {' or '.join(names)}, so every step trains on the same batch",
                (evidence.place(loop.target), "never used"),
                (site, "trains here"),
                advice="pass this batch to the model",
            )


def _is_loader(evidence: Evidence, ref: Ref) -> bool:
    return any(callee_name(each.node) in ("DataLoader", "NDArrayIter") for each in evidence.flow.makers(ref))


def _is_always_fed_the_same(evidence: Evidence, event: events.BackwardRan) -> bool:
    fed = [each for each in upstream(evidence.lineages(event.heads)) if len(each.samples) >= MIN_BATCHES]
    return bool(fed) and all(len({sample.digest for sample in data.samples}) == 1 for data in fed)


def _names_used(evidence: Evidence, site: Site | None, loop: ast.For) -> set[str]:
    """Those within `loop` that flow into the expression at `site`."""
    nodes = [visit.node for visit in evidence.flow.slice([evidence.flow.ref_at(site)]).values()]
    return {node.id for node in nodes if isinstance(node, ast.Name) and evidence.program.holds(loop, node)}
