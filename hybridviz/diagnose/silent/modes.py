"""Evaluating in train mode, and training in predict mode."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from runtime.core import events

from ...flow import callee_name
from ...flow.libraries import argument
from ...replay import Lineage, Log, Site
from ..finding import Finding
from ..rules import notices
from .evidence import Evidence, evidence_in, kind, warning


def _depends_on_mode(record: Lineage) -> bool:
    if kind(record) == "dropout":
        return bool(record.attrs.get("p")) and record.attrs.get("mode") != "always"
    return kind(record) == "batchnorm" and not record.attrs.get("use_global_stats")


def _is_loaded(record: Lineage) -> bool:
    weights = [each.param for each in record.ancestry() if each.param]
    return any(state.state == "loaded" for each in weights for state in each.history)


def _model_calls(log: Log, near: Site | None) -> list[Any]:
    """The lines, innermost first, that may have run the model: those that flow into what `near` takes."""
    evidence = evidence_in(log)
    visits = evidence.flow.slice([evidence.flow.ref_at(near)]).values()
    calls = [visit for visit in visits if isinstance(visit.node, ast.Call)]
    stacks = [x.call.node for visit in calls for x in visit.ref.frames() if x.call]
    return list(dict.fromkeys([*(visit.node for visit in calls), *stacks]))


def _scope(evidence: Evidence, calls: list[Any], *names: str) -> Any:
    """The `with` around one of `calls`, or the call itself, that sets the mode."""
    for call in calls:
        if (
            callee_name(call) == "forward"
            and "forward" in names
            and (argument(call, 1, "is_train") or "train_mode" in names)
        ):
            return call
        for outer in evidence.flow.program.around(call):
            if isinstance(outer, ast.With) and callee_name(outer.items[0].context_expr) in names:
                return outer
    return None


@notices
def evaluated_in_train_mode(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    trained = {each for head in evidence.heads for each in head.ancestry()}
    weights = {each for each in trained if each.is_weight}
    # The first read of a training step may come before its backward pass.
    reads = [(x.lineage, x.site) for x in log.events_of(events.ResultRead) if x.count > 1 or log.is_finished]
    for lineage, at in reads if not log.events_of(events.RunFailed) else ():
        result = log.lineages[lineage]
        behind = result.ancestry(lambda each: each in trained or each.op == "carried")
        layers = [x for x in behind if _depends_on_mode(x) and x.training and x not in trained]
        is_ready = layers and (any(x in weights for x in result.ancestry()) or _is_loaded(result))
        if not is_ready or any(each.op == "carried" for each in behind) or _feeds(layers[0], trained):
            continue
        if any(x.site is layers[0].site and x.parents == layers[0].parents for x in trained):
            continue
        site = log.site(at)
        calls = _model_calls(log, site)
        scope = _scope(evidence, calls, "record", "train_mode", "forward")
        normalizes = any(kind(each) == "batchnorm" for each in layers)
        header = scope.items[0].context_expr if isinstance(scope, ast.With) else scope
        # Asking for train mode by name, or for several answers to one input, is Monte-Carlo dropout.
        is_asked_for = callee_name(header) == "train_mode" or "train_mode" in ast.unparse(
            header or ast.Pass()
        )
        if (
            scope is None
            or is_asked_for
            or (not normalizes and _is_repeated(evidence, scope, calls))
            or _trains_there(evidence, log, scope)
        ):
            continue
        layer = next(each for each in layers if kind(each) == "batchnorm" or not normalizes)
        effect = "normalizes by each batch's own statistics" if normalizes else "drops units at random"
        fix = (
            evidence.edit.unwrap(scope)
            if isinstance(scope, ast.With)
            else evidence.edit.pass_argument(scope, "is_train", "False")
        )
        yield warning(
            "evaluated-in-train-mode",
            f"results that are never trained on are computed in train mode, where {layer.title} {effect}",
            (log.sources.place(header), "switches train mode on"),
            fix,
            "evaluate outside autograd.record()",
            (site, "read here"),
        )


def _feeds(record: Lineage, trained: set[Lineage]) -> bool:
    later, seen = [record], set()
    while later:
        if (each := later.pop()) not in seen:
            seen.add(each)
            later += each.uses
    return bool(seen & trained)


def _is_repeated(evidence: Evidence, scope: Any, calls: list[Any]) -> bool:
    program = evidence.flow.program
    for call in (each for each in calls if program.holds(scope, each)):
        loop = next(
            (x for x in program.around(call) if isinstance(x, ast.For | ast.ListComp | ast.GeneratorExp)),
            None,
        )
        clause = loop if isinstance(loop, ast.For) else loop and loop.generators[0]
        if loop and clause and callee_name(clause.iter) == "range":
            uses = [
                x
                for x in ast.walk(loop)
                if isinstance(x, ast.Name) and x.id == getattr(clause.target, "id", "")
            ]
            if (
                len(uses) == 1
                or not any(x in uses for x in ast.walk(scope))
                and len(getattr(loop, "body", [])) < 4
            ):
                return True
    return False


def _trains_there(evidence: Evidence, log: Log, scope: Any) -> bool:
    """Gradients may be taken with `autograd.grad`, which the run shows no pass for."""
    function = evidence.flow.program.scope_of(scope)
    return any(
        ast.unparse(getattr(x, "func", ast.Pass())).endswith("autograd.grad") for x in ast.walk(function)
    )


@notices
def trained_in_predict_mode(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    stepped = {each for event in evidence.steps for each in event.weights}
    for event in evidence.passes if evidence.is_training else ():
        behind = [
            each
            for head in event.heads
            for each in log.lineages[head].ancestry(lambda x: x.op in ("carried", "detach"))
        ]
        layers = [
            x for x in behind if _depends_on_mode(x) and not x.training and (x.taped or x.block is None)
        ]
        # A part that is frozen, pretrained or only passes gradients on is put in predict mode on purpose.
        own = [x for x in layers if not _is_loaded(x) and (not stepped or _is_stepped(log, x, stepped))]
        in_train_mode = {
            (x.block, x.site if x.block is None else None) for x in evidence.trained if x.training
        }
        own = [x for x in own if (x.block, x.site if x.block is None else None) not in in_train_mode]
        is_input_wanted = any(log.lineages[each].op == "leaf" for each in event.weights) and any(
            log.lineages[each].param for each in event.weights
        )
        if not own or is_input_wanted or any(each.training for each in behind if _depends_on_mode(each)):
            continue
        site = log.site(event.site)
        calls = _model_calls(log, site)
        scope = _scope(evidence, calls, "predict_mode") or _scope(evidence, calls, "record", "forward")
        header = scope.items[0].context_expr if isinstance(scope, ast.With) else scope
        given = header and argument(
            header, 0 if callee_name(header) == "record" else 1, "train_mode", "is_train"
        )
        fix = (
            evidence.edit.replace((given, "True"))
            if given
            else evidence.edit.unwrap(scope)
            if callee_name(header) == "predict_mode"
            else None
        )
        effect = "drops nothing" if kind(own[0]) == "dropout" else "never learns its statistics"
        yield warning(
            "trained-in-predict-mode",
            f"the model is trained in predict mode, where {own[0].title} {effect}",
            (log.sources.place(header) if header else own[0].site, "switches train mode off"),
            fix,
            "run the forward pass inside autograd.record(), in train mode",
            (own[0].written_at, "depends on the mode"),
        )


def _is_stepped(log: Log, layer: Lineage, stepped: set[int]) -> bool:
    weights = [
        x
        for x in layer.ancestry()
        if x.is_weight and (not layer.block or not x.param or x.param.root is layer.block.root)
    ]
    return not weights or any(each.id in stepped for each in weights)
