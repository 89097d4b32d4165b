"""Evaluating in train mode, and training in predict mode."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...flow import Ref, callee_name
from ...flow.libraries import argument
from ...replay import Block, Lineage, Site
from ...schema import events
from ..finding import Finding, Fix
from .evidence import Evidence, detector, warning
from .lineage_walks import downstream, kind, upstream, was_loaded
from .syntax import is_range_loop, names_in

Switch = ast.With | ast.Call  # what sets the mode: a scope of `autograd`, or a Module's `forward`

SHORT_LOOP = 3  # statements: one that only draws an answer and keeps it


def _depends_on_mode(record: Lineage) -> bool:
    if kind(record) == "dropout":
        return bool(record.attrs.get("p")) and record.attrs.get("mode") != "always"
    return kind(record) == "batchnorm" and not record.attrs.get("use_global_stats")


def _calls_behind(evidence: Evidence, site: Site | None) -> list[ast.Call]:
    """The calls, nearest first, that may have run the model: those that flow into the syntax at `site`."""
    visits = evidence.flow.slice([evidence.flow.ref_at(site)]).values()
    calls = [visit for visit in visits if isinstance(visit.node, ast.Call)]
    callers = [frame.call.node for visit in calls for frame in visit.ref.frames() if frame.call]
    return list(dict.fromkeys([*(visit.node for visit in calls), *callers]))


def _switch(evidence: Evidence, calls: list[ast.Call], *names: str) -> Switch | None:
    """What sets the mode for one of `calls`: a `with` of one of `names`, or a Module's `forward` itself."""
    for call in calls:
        is_forward = "forward" in names and callee_name(call) == "forward"
        if is_forward and ("train_mode" in names or argument(call, 1, "is_train")):
            return call
        for outer in evidence.program.around(call):
            if isinstance(outer, ast.With) and callee_name(_header(outer)) in names:
                return outer
    return None


def _header(switch: Switch) -> ast.expr:
    return switch.items[0].context_expr if isinstance(switch, ast.With) else switch


@detector
def evaluated_in_train_mode(evidence: Evidence) -> Iterator[Finding]:
    log = evidence.log
    if log.events_of(events.RunFailed):
        return  # The backward pass may be what never came.
    trained = upstream(evidence.heads)
    idle = _idle_layers(evidence, trained)
    reached = {*idle, *downstream(idle, within=lambda each: each not in trained)}
    judged = set()
    for read in log.events_of(events.ResultRead):
        result, site = log.lineages[read.lineage], log.site(read.site)
        # The first read of a training step may come before its backward pass.
        is_settled = read.count > 1 or log.is_finished
        if not is_settled or result not in reached or site in judged:
            continue
        if found := _evaluated_layers(result, trained, idle):
            judged.add(site)
            if finding := _in_train_mode(evidence, found, site):
                yield finding


def _idle_layers(evidence: Evidence, trained: dict[Lineage, None]) -> set[Lineage]:
    """Those that ran in train mode, and that no loss came from."""
    calls = {(each.site, *each.parents) for each in trained}  # One call may have several outputs.
    active = [each for each in evidence.used if each.training and _depends_on_mode(each)]
    return {each for each in active if (each.site, *each.parents) not in calls}


def _evaluated_layers(result: Lineage, trained: dict[Lineage, None], idle: set[Lineage]) -> list[Lineage]:
    """The `idle` layers behind `result`, if that is the work of a model that has learned something."""
    own = result.ancestry(lambda each: each in trained or each.op == "carried")
    if any(each.op == "carried" for each in own):
        return []
    has_learned = any(was_loaded(each) or (each.is_weight and each in trained) for each in result.ancestry())
    return [each for each in own if each in idle] if has_learned else []


def _in_train_mode(evidence: Evidence, found: list[Lineage], site: Site | None) -> Finding | None:
    calls = _calls_behind(evidence, site)
    switch = _switch(evidence, calls, "record", "train_mode", "forward")
    if switch is None or _takes_gradients(evidence, switch) or _leads_to_backward(evidence, switch):
        return None
    batchnorm = next((each for each in found if kind(each) == "batchnorm"), None)
    # Asking for train mode by name, or for several answers to one input, is Monte-Carlo dropout.
    if "train_mode" in ast.unparse(_header(switch)):
        return None
    if not batchnorm and any(_is_repeated(evidence, switch, call) for call in calls):
        return None
    if isinstance(switch, ast.With):
        fix = evidence.edit.unwrap(switch)
    else:
        fix = evidence.edit.pass_argument(switch, "is_train", "False")
    effect = "normalizes by each batch's own statistics" if batchnorm else "drops units at random"
    return warning(
        "evaluated-in-train-mode",
        "results that are never trained on are computed in train mode, "
        f"where {(batchnorm or found[0]).title} {effect}",
        (evidence.place(_header(switch)), "switches train mode on"),
        (site, "read here"),
        fix=fix,
        advice="evaluate outside autograd.record()",
    )


def _is_repeated(evidence: Evidence, switch: Switch, call: ast.Call) -> bool:
    """Whether `call` is in a counting loop whose counter does not choose its input."""
    if not evidence.program.holds(switch, call):
        return False
    around = evidence.program.around(call)
    loop = next(
        (each for each in around if isinstance(each, ast.For | ast.ListComp | ast.GeneratorExp)), None
    )
    if loop is None:
        return False
    clause = loop if isinstance(loop, ast.For) else loop.generators[0]
    if not is_range_loop(clause):
        return False
    counters = [name for name in names_in(loop) if name.id == ast.unparse(clause.target)]
    is_short = not isinstance(loop, ast.For) or len(loop.body) <= SHORT_LOOP
    is_never_read = len(counters) == 1
    return is_never_read or (is_short and set(counters).isdisjoint(names_in(switch)))


def _takes_gradients(evidence: Evidence, switch: Switch) -> bool:
    """Gradients may be taken with `autograd.grad`, which the run shows no pass for."""
    program = evidence.program
    nearby = [call for call in program.calls["grad"] if program.holds(program.scope_of(switch), call)]
    return any(ast.unparse(call.func).endswith("autograd.grad") for call in nearby)


def _leads_to_backward(evidence: Evidence, switch: Switch) -> bool:
    """The run may not show the pass: an episode is not over yet, or that line has had too many shapes."""
    if not isinstance(switch, ast.With):
        return False
    program = evidence.program
    for call in program.calls["backward"]:
        if program.scope_of(call) is program.scope_of(switch) and _always_follows(evidence, call, switch):
            visits = evidence.flow.slice([Ref(call)]).values()
            if any(program.holds(switch, visit.node) for visit in visits):
                return True
    return False


def _always_follows(evidence: Evidence, call: ast.Call, switch: ast.With) -> bool:
    program = evidence.program
    if any(isinstance(each, ast.If) and not program.holds(each, switch) for each in program.around(call)):
        return False
    exits = (
        each for each in program.inside(program.scope_of(call)) if isinstance(each, ast.Return | ast.Continue)
    )
    return switch.lineno < call.lineno and not any(
        switch.lineno < each.lineno < call.lineno for each in exits
    )


@detector
def trained_in_predict_mode(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.is_training or evidence.tunes_an_input:
        return
    in_train_mode = {_identity(each) for each in evidence.trained if each.training}
    for event in evidence.passes:
        found = _layers_of_pass(evidence, event)
        if any(each.training for each in found) or _wants_input_gradient(evidence, event):
            continue
        recorded = [each for each in found if each.taped or each.block is None]
        only_predicting = [each for each in recorded if _identity(each) not in in_train_mode]
        # A part that is frozen, pretrained or only passes gradients on is put in predict mode on purpose.
        learning = (each for each in only_predicting if _learns_from_scratch(evidence, each))
        if layer := next(learning, None):
            yield _in_predict_mode(evidence, layer, evidence.site(event.site))


def _identity(layer: Lineage) -> Block | Site | None:
    return layer.block or layer.site


def _layers_of_pass(evidence: Evidence, event: events.BackwardRan) -> list[Lineage]:
    found: list[Lineage] = []
    for head in evidence.lineages(event.heads):
        found += filter(_depends_on_mode, head.ancestry(lambda each: each.op in ("carried", "detach")))
    return found


def _wants_input_gradient(evidence: Evidence, event: events.BackwardRan) -> bool:
    weights = evidence.lineages(event.weights)
    return any(each.op == "leaf" for each in weights) and any(each.param for each in weights)


def _learns_from_scratch(evidence: Evidence, layer: Lineage) -> bool:
    """Judged by the weights that come before it: those of its own model, if there are any."""
    weights = [each for each in layer.ancestry() if each.is_weight]
    if any(map(was_loaded, weights)):
        return False
    if layer.block:
        own = [each for each in weights if each.param and each.param.root is layer.block.root]
        weights = own or [each for each in weights if not each.param]
    return not weights or not evidence.updated.isdisjoint(weights)


def _in_predict_mode(evidence: Evidence, layer: Lineage, site: Site | None) -> Finding:
    calls = _calls_behind(evidence, site)
    switch = _switch(evidence, calls, "predict_mode") or _switch(evidence, calls, "record", "forward")
    effect = "drops nothing" if kind(layer) == "dropout" else "never learns its statistics"
    return warning(
        "trained-in-predict-mode",
        f"the model is trained in predict mode, where {layer.title} {effect}",
        (evidence.place(_header(switch)) if switch else layer.site, "switches train mode off"),
        (layer.written_at, "depends on the mode"),
        fix=_with_train_mode(evidence, switch) if switch else None,
        advice="run the forward pass inside autograd.record(), in train mode",
    )


def _with_train_mode(evidence: Evidence, switch: Switch) -> Fix | None:
    header = _header(switch)
    if not isinstance(header, ast.Call):
        return None
    if given := argument(header, 0 if callee_name(header) == "record" else 1, "train_mode", "is_train"):
        return evidence.edit.replace((given, "True"))
    is_needless = callee_name(header) == "predict_mode"
    return evidence.edit.unwrap(switch) if is_needless and isinstance(switch, ast.With) else None
