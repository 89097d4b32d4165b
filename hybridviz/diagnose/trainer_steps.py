"""The rule for stale gradients: a trainer steps a parameter that the last backward pass did not reach."""

from __future__ import annotations

import ast

from ..flow import Ref, callee_name, flow_of
from ..flow.syntax import end_of, names_in, variable_name
from ..replay import Block, Log, Param
from ..replay.model import Member
from ..schema import events
from .editing import Editor, available
from .finding import Finding, Fix, mark, marks
from .gradient_path import blame_break, breaks
from .leads import seeds
from .rules import Failure, explains
from .training import trainer_made_later


@explains("stale-gradient")
def stale_gradient(failure: Failure) -> Finding | None:
    log, param = failure.log, failure.param
    if param is None:
        return None
    passes = log.events_of(events.BackwardRan)
    if not passes:
        return _without_backward(failure)
    finding = Finding("stale-gradient", "error", f"the trainer steps, but {param.path} has no new gradient")
    finding.related = marks((failure.site, "fails here"))
    last, weights = passes[-1], {each for each in log.lineages.values() if each.param is param}
    is_blamed = (
        _blame_trainer(failure, finding, param, last)
        or blame_break(finding, breaks(log, [log.lineages[each] for each in last.heads], weights))
        or _blame_step(failure, finding, param, last)
    )
    if not is_blamed:
        _blame_unused(finding, log, param.parent or param)
    return finding


def _without_backward(failure: Failure) -> Finding:
    log, edit, program = failure.log, Editor(failure.log.sources), flow_of(failure.log).program
    finding = Finding("stale-gradient", "error", "the trainer steps, but backward() has not been called")
    values = (each.value for each in program.syntax if isinstance(each, ast.Expr))
    if uncalled := next((x for x in values if isinstance(x, ast.Attribute) and x.attr == "backward"), None):
        finding.cause = mark(log.sources.place(uncalled), "is not called")
        finding.related = marks((failure.site, "fails here"))
        finding.fixes = available(edit.follow(uncalled, "()"))
        return finding
    step = log.sources.expression(failure.site)
    later = [call for call in program.calls_of("backward") if step and call.lineno > step.lineno]
    fix = edit.move(later[0], step) if later and step else None
    finding.cause = mark(failure.site, "no parameter has a gradient yet")
    finding.fixes = [fix or Fix("call backward() on the loss before this line", failure.site)]
    return finding


def _reached_by(log: Log, backward: events.BackwardRan) -> list[Param]:
    return [param for each in backward.weights if (param := log.lineages[each].param)]


def _blame_trainer(failure: Failure, finding: Finding, param: Param, last: events.BackwardRan) -> bool:
    """The model that the loss comes from has no trainer, and this one was made for another."""
    log, flow, trainer = failure.log, flow_of(failure.log), seeds.receiver_at(failure.log, failure.stack)
    models = [each.root for each in _reached_by(log, last)]
    stepped = {each for event in log.events_of(events.Stepped) for each in event.weights}
    if not (trainer and models) or param.root in models or not stepped.isdisjoint(last.weights):
        return False
    made = next((x for x in flow.makers(trainer) if callee_name(x.node) == "Trainer" and x.node.args), None)
    if made is None:
        return False
    taken, wanted = param.root.path, models[0]
    if wanted.path == taken:  # The name was given to a new model, after the trainer was made.
        site = log.sources.place(next(x.node for x in flow.copies(trainer) if isinstance(x.node, ast.Call)))
        label, fix = f"takes the parameters of an earlier {taken}", trainer_made_later(log, site, wanted)
    else:
        given = flow.slice([made.at(made.node.args[0])]).values()
        name = next((x.node for x in given if variable_name(x.node) == taken and x.hops <= 1), None)
        site = log.sources.place(name or made.node)
        label = f"takes the parameters of {taken}, and the loss comes from {wanted.path}"
        fix = Editor(log.sources).replace((name, wanted.path)) if name else None
    finding.cause = mark(site, label)
    finding.related += marks((wanted.site, "made here"))
    finding.fixes = [fix or Fix(f"make the trainer for {wanted.path}, once that is built", site)]
    return True


def _blame_step(failure: Failure, finding: Finding, param: Param, last: events.BackwardRan) -> bool:
    """The step is one too many, or that of another model which has run."""
    reached, model = _reached_by(failure.log, last), param.root
    has_run = isinstance(model, Block) and any(each.nodes for each in model.params())
    if param in reached:
        problem, advice = "an earlier step has used this gradient", "call backward() before each step"
    elif reached and has_run and all(each.root is not model for each in reached):
        problem = "backward ran through another model"
        advice = "step the trainer of the model that the loss comes from"
    else:
        return False
    finding.cause, finding.fixes = mark(failure.site, problem), [Fix(advice, failure.site)]
    finding.related = marks((failure.log.site(last.site), "the last backward"))
    return True


def _blame_unused(finding: Finding, log: Log, owner: Member) -> None:
    """A layer that is never called, or whose result goes nowhere."""
    if not (isinstance(owner, Block) and owner.calls):
        finding.cause = mark(owner.site, "never used")
        finding.fixes = [Fix("use it in the forward pass, or remove it", owner.site)]
        return
    site = owner.calls[0].site
    finding.cause = mark(site, "its result does not reach the loss")
    finding.fixes = [Fix("compute the loss from this result, or give the layer grad_req='null'", site)]
    if called := log.sources.expression(site):
        _blame_dropped_term(finding, log, called)
        _blame_bypass(finding, log, called)


def _blame_dropped_term(finding: Finding, log: Log, called: ast.AST | None) -> None:
    """The layer's result goes into a term that the loss leaves out."""
    flow, edit = flow_of(log), Editor(log.sources)
    backward = flow.ref_at(log.site(log.events_of(events.BackwardRan)[-1].site))
    reached = {each.node for each in flow.slice([backward])}
    if called in reached:
        return
    assignments = [each for each in flow.program.syntax if isinstance(each, ast.Assign)]
    dropped = (each for each in assignments if _is_loss_term(each) and each.value not in reached)
    term = next((x for x in dropped if any(ref.node is called for ref in flow.slice([Ref(x.value)]))), None)
    if term is None:
        return
    name, scope = variable_name(term.targets[0]), flow.program.scope_of(term)
    later = (x.value for x in assignments if x.lineno > term.lineno and flow.program.scope_of(x) is scope)
    total = next((value for value in later if value in reached), None)
    if total and (fix := edit.replace((total, f"{edit.text(total)} + {name}"))):
        finding.cause, finding.fixes = mark(fix.site, f"leaves out {name}"), [fix]
    else:
        site = log.sources.place(term)
        finding.cause = mark(site, f"{name} is left out of the loss")
        finding.fixes = [Fix(f"add {name} to the loss", site)]


def _is_loss_term(assignment: ast.Assign) -> bool:
    return isinstance(assignment.targets[0], ast.Name) and "loss" in ast.unparse(assignment).lower()


def _blame_bypass(finding: Finding, log: Log, called: ast.AST | None) -> None:
    """`y = layer(x)`, and what follows goes on with `x`."""
    program = flow_of(log).program
    statement = program.statement_of(called)
    if not isinstance(statement, ast.Assign):
        return
    result = statement.targets[0]
    if not isinstance(result, ast.Name) or program.is_used(result):
        return
    mentions = program.names_in(program.scope_of(statement))
    inputs = [name for name in names_in(statement.value) if name not in ("self", "F", "nd")]
    later = (x for name in inputs for x in mentions.get(name, ()) if x.lineno > end_of(statement)[0])
    if use := next((each for each in later if isinstance(each, ast.Name)), None):
        finding.cause = mark(log.sources.place(use), f"uses {use.id}, and {result.id} is never used")
        finding.fixes = available(Editor(log.sources).replace((use, result.id))) or finding.fixes
