"""The life of a weight: cut off from the loss, stuck, alike its neighbours, or loaded and then lost."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from typing import Any

from runtime.core import events

from ...flow import callee_name
from ...flow.libraries import argument
from ...replay import Block, Lineage, Log, Param, Site
from ..finding import Finding, Fix
from ..gradient_path import breaks, through_host
from ..rules import notices
from .evidence import Evidence, evidence_in, kind, warning

_CUT = {
    "host": "goes through NumPy",
    "unrecorded": "is computed outside autograd.record()",
    "detached": "is detached",
    "discrete": "goes through an op that has no gradient",
}


@notices
def cut_off(log: Log) -> Iterator[Finding]:
    """A trainer has the weight, and the loss depends on it, but no gradient gets there."""
    evidence = evidence_in(log)
    samples = log.events_of(events.WeightsSampled)
    alive = {row[0] for each in samples for row in each.weights if row[2]}
    sampled = {row[0] for each in samples for row in each.weights}
    for step in (each for each in evidence.steps if each.count == 4 or (each.count == 2 and log.is_finished)):
        idle = [x for x in step.weights if x not in alive and (x in step.stale or x in sampled)]
        weights = {log.lineages[each] for each in idle}
        found = breaks(log, evidence.heads, weights) if weights and samples else []
        # A detach, with a trainer that is told to expect it, is how a part is frozen.
        found = [
            x
            for x in found
            if x.how in ("host", "discrete")
            or (x.how == "unrecorded" and "stops" not in x.label)
            or (x.how == "detached" and not step.stale)
        ]
        for each in found[:1]:
            name = min(weights, key=lambda x: x.position).title
            title = f"{name} is in the trainer but never learns: its way to the loss {_CUT[each.how]}"
            advice = "keep this within the recording"
            yield warning(
                "gradient-cut",
                title,
                (each.site, each.label),
                next(iter(each.fixes), None),
                advice,
                (log.site(step.site), "steps without it"),
            )
    yield from _dropped_terms(log)


def _dropped_terms(log: Log) -> Iterator[Finding]:
    """A term of the loss that is added as a plain number."""
    evidence = evidence_in(log)
    for head in evidence.heads if evidence.is_training else ():
        terms, added, constants = [head], [], []
        while terms:
            term = terms.pop()
            if not term.taped and not term.is_weight and term.op != "carried":
                roots = [each for each in term.ancestry() if not each.parents or each.is_weight]
                constants += [term] * (
                    term.shape in ((), (1,)) and all(each.op == "parameter" for each in roots)
                )
                continue
            added += [term] * (kind(term) in ("add", "sub") and len(term.parents) == 1 and not term.layer)
            terms += term.parents if kind(term) in ("add", "sub", "mean", "sum") and not term.layer else []
        for term in constants:
            found = breaks(log, [term])[:1]
            if found and found[0].how == "unrecorded":
                title = (
                    "a penalty on the weights is computed outside autograd.record(), so it has no gradient"
                )
                yield warning(
                    "gradient-cut",
                    title,
                    (term.site, "not recorded"),
                    next(iter(found[0].fixes), None),
                    "compute it while recording",
                )
        for each in through_host(log, added, None):
            call = evidence.call_at(each.site)
            is_recorded = any(
                x.taping and log.site(x.site) is each.site for x in log.events_of(events.ResultRead)
            )
            if call and is_recorded and any(_is_the_number(evidence, term, call) for term in added):
                title = "a term of the loss is added as a plain number, so it has no gradient"
                yield warning(
                    "gradient-cut", title, (each.site, each.label), each.fixes[0], "keep it an array"
                )


def _is_the_number(evidence: Evidence, term: Lineage, read: ast.Call) -> bool:
    ref = evidence.flow.ref_at(term.site)
    sides = [ref.at(x) for name in ("left", "right", "value") if ref and (x := getattr(ref.node, name, None))]
    visits = evidence.flow.slice(sides).values()
    return any(x.node is read and x.hops <= 3 for x in visits)


@notices
def identical_units(log: Log) -> Iterator[Finding]:
    first: dict[int, int] = {}
    for event in log.events_of(events.WeightsSampled):
        for id, writes, has_gradient, are_alike in event.weights:
            weight = log.lineages[id]
            is_layer = any(kind(each) in ("fullyconnected", "convolution", "dot") for each in weight.uses)
            has_moved = writes > first.setdefault(id, writes) + 1
            if not (are_alike and is_layer and has_moved and event.count >= 4):
                continue
            if not _is_hidden(weight):
                continue
            site, fix = _initializer(log, weight)
            count = (weight.shape or (0,))[0]
            title = f"the {count} units of {weight.title} started alike and still are after {event.count} steps, so they act as one"
            title += "" if has_gradient else ", and get no gradient"
            yield warning(
                "identical-units",
                title,
                (site, "gives every unit the same weights"),
                fix,
                "initialize it at random, as with mx.init.Xavier()",
                (weight.site, "made here"),
            )
            return


def _is_hidden(weight: Lineage) -> bool:
    later, seen = [use for each in weight.uses for use in each.uses], set()
    while later and len(seen) < 50:
        if (each := later.pop()) not in seen:
            seen.add(each)
            if kind(each) in ("fullyconnected", "convolution", "rnn", "dot", "deconvolution"):
                return True
            later += each.uses
    return False


def _initializer(log: Log, weight: Lineage) -> tuple[Site | None, Fix | None]:
    evidence = evidence_in(log)
    given = (
        next((x for x in weight.param.history if x.state in ("deferred", "initialized")), None)
        if weight.param
        else None
    )
    calls = [evidence.call_at(weight.site), evidence.call_at(given and given.site)]
    calls += [x for name in ("init_params", "fit") for x in evidence.flow.program.calls[name]] * (
        weight.param is None
    )
    for call, position in zip(calls, (None, 0, 0, 0)):
        chosen = call and argument(
            call,
            position if callee_name(call) != "fit" else None,
            "weight_initializer",
            "init",
            "initializer",
        )
        if chosen:
            node = evidence.flow.makers(evidence.flow.ref_at(log.sources.place(chosen)))[0].node  # type: ignore[arg-type]
            node = node if isinstance(node, ast.expr) else chosen
            return log.sources.place(node), evidence.edit.replace(
                (node, f"{evidence.edit.spelling(node, 'init')}.Xavier()")
            )
    return (given.site if given else weight.site), None


@notices
def loading(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    for event in (each for each in log.events_of(events.CheckpointUsed) if each.how == "loaded"):
        params, site, file = (
            [log.params[each] for each in event.params],
            log.site(event.site),
            os.path.basename(event.file),
        )
        if not params and event.held and event.missing:
            title = (
                f"none of the {event.held} arrays in {file} has the name of a parameter, so nothing is loaded"
            )
            advice = "build the model as it was saved, or load into the part that was saved; then drop allow_missing and ignore_extra"
            yield warning("nothing-loaded", title, (site, "the options hide that"), None, advice)
        lost = [_reinitialized(each, log.position_of(event)) for each in params]
        if (
            lost
            and all(lost)
            and not any(_was_used(log, each, log.position_of(event), lost[0].position) for each in params)
        ):
            call = evidence.call_at(lost[0].site)
            is_whole = isinstance(params[0].root, Block) and len(list(params[0].root.params())) == len(params)
            title = f"all {len(params)} parameters that were loaded from {file} are initialized again before any use"
            fix = evidence.edit.remove(call) if call and is_whole else None
            yield warning(
                "loaded-then-lost",
                title,
                (lost[0].site, "overwrites them"),
                fix,
                "initialize first, and load afterwards",
                (site, "loaded here"),
            )


def _reinitialized(param: Param, since: int) -> Any:
    later = [x for x in param.history if x.position >= since and x.axis is None]
    after = (
        later[[x.state for x in later].index("loaded") + 1 :]
        if any(x.state == "loaded" for x in later)
        else []
    )
    return (
        after[0]
        if after and after[0].state in ("initialized", "deferred") and after[0].source != "set_data"
        else None
    )


def _was_used(log: Log, param: Param, start: int, end: int) -> bool:
    return any(start <= call.position <= end for call in getattr(param.root, "calls", ()))


@notices
def snapshots(log: Log) -> Iterator[Finding]:
    """`data()` is the parameter's own array. One that is kept as the best so far goes on changing."""
    evidence = evidence_in(log)
    for call in evidence.flow.program.calls["data"] if evidence.is_training else ():
        holder, statement = log.sources.parent(call), evidence.flow.program.statement_of(call)
        is_kept = (
            isinstance(holder, ast.DictComp | ast.ListComp) and getattr(statement, "value", None) is holder
        )
        if (
            is_kept
            and isinstance(statement, ast.Assign)
            and re.search("best|snapshot|backup", ast.unparse(statement.targets[0]))
        ):
            title = f"{ast.unparse(statement.targets[0])} holds the parameters' own arrays, which training goes on changing"
            yield warning(
                "snapshot-not-copied",
                title,
                (log.sources.place(call), "is no copy"),
                evidence.edit.follow(call, ".copy()"),
                "copy them",
            )
