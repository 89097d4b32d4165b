"""Mistakes in recording gradients and in applying them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from typing import Any

from runtime.core import events

from ..flow import Ref, callee_name, flow_of
from ..replay import Block, Log, Param, Site
from ..replay.model import Member
from .editing import Editor
from .finding import Finding, Fix, mark, marks
from .gradient_path import Break, breaks, is_inside_record
from .rules import Failure, explains, notices
from .structure import hidden_finding, hiding


@explains("not-recorded")
def not_recorded(failure: Failure) -> Finding | None:
    made, fields = failure.site_in("made"), failure.error.fields
    if fields.get("freed"):
        title = "backward is called twice on one recorded computation, and the first call freed it"
        fix = Fix(
            "pass retain_graph=True to the first backward, or add the losses and call it once", failure.site
        )
        return Finding(
            "not-recorded",
            "error",
            title,
            mark(failure.site, "the second call"),
            marks((made, "computed here")),
            fixes=[fix],
        )
    title = "backward is called on an array that has no recorded history"
    finding = Finding("not-recorded", "error", title, related=marks((failure.site, "fails here")))
    if _blame_break(finding, breaks(failure.log, failure.arrays[:1])):
        return finding
    if made is None:
        return None
    is_inside = is_inside_record(failure.log, made)
    finding.cause = mark(made, "the history does not reach this" if is_inside else "not recorded")
    finding.details = ["A history starts at attach_grad() or a parameter, inside autograd.record()."]
    advice = "compute it from a parameter, or from an array with attach_grad()"
    finding.fixes = [Fix(advice if is_inside else "move this line inside `with autograd.record():`", made)]
    return finding


_SETTING_UP = ("initialize", "load_parameters")
_CONSEQUENCES = {
    "unrecorded": "it is computed outside autograd.record()",
    "rebound": "an update has put new arrays in the place of the weights",
    "detached": "the way is cut by a detach",
    "host": "the way leads through NumPy, which autograd.record() does not see",
    "discrete": "the way leads through an op that has no gradient",
}


def _blame_break(finding: Finding, found: list[Break]) -> bool:
    for each in found[:1]:
        finding.title += f": {_CONSEQUENCES[each.how]}"
        finding.cause, finding.fixes = mark(each.site, each.label), each.fixes
        finding.fixes = finding.fixes or [Fix("keep this within the recording", each.site)]
    finding.candidates = [fix for each in found for fix in each.fixes if fix.edits]
    return bool(found)


@explains("stale-gradient")
def stale_gradient(failure: Failure) -> Finding | None:
    log, param = failure.log, failure.param
    if param is None:
        return None
    owner, edit, step = param.parent or param, Editor(log.sources), log.sources.expression(failure.site)
    finding = Finding("stale-gradient", "error", f"the trainer steps, but {param.path} has no new gradient")
    finding.related = marks((failure.site, "fails here"))
    passes = log.events_of(events.BackwardRan)
    if not passes:
        finding.title, finding.related = "the trainer steps, but backward() has not been called", []
        finding.cause = mark(failure.site, "no parameter has a gradient yet")
        statements = [
            x for tree in flow_of(log).program.trees for x in ast.walk(tree) if isinstance(x, ast.Expr)
        ]
        if named := next((x.value for x in statements if getattr(x.value, "attr", "") == "backward"), None):
            finding.cause, finding.related = (
                mark(log.sources.place(named), "is not called"),
                marks((failure.site, "fails here")),
            )
            finding.fixes = list(filter(None, [edit.follow(named, "()")]))
            return finding
        later = [x for x in flow_of(log).program.calls["backward"] if step and x.lineno > step.lineno]
        fix = edit.move(later[0], step) if later else None
        finding.fixes = [fix or Fix("call backward() on the loss before this line", failure.site)]
        return finding
    weights = {each for each in log.lineages.values() if each.param is param}
    if _blame_trainer(failure, finding, passes[-1]):
        return finding
    if _blame_break(finding, breaks(log, [log.lineages[each] for each in passes[-1].heads], weights)):
        return finding
    was_reached = any(log.lineages[each] in weights for each in passes[-1].weights)
    reached = {x.param.root for each in passes[-1].weights if (x := log.lineages[each]).param}
    is_other_model = reached and param.root not in reached
    if was_reached or (is_other_model and any(each.nodes for each in getattr(param.root, "params", list)())):
        problem = (
            "an earlier step has used this gradient" if was_reached else "backward ran through another model"
        )
        finding.cause, finding.related = (
            mark(failure.site, problem),
            marks((log.site(passes[-1].site), "the last backward")),
        )
        advice = (
            "call backward() before each step"
            if was_reached
            else "step the trainer of the model that the loss comes from"
        )
        finding.fixes = [Fix(advice, failure.site)]
    else:
        _blame_unused(finding, log, owner)
    return finding


def _blame_trainer(failure: Failure, finding: Finding, last: events.BackwardRan) -> bool:
    """The model that the loss comes from has no trainer, and this one was made for another."""
    log, param, flow = failure.log, failure.param, flow_of(failure.log)
    reached = [x.param.root for each in last.weights if (x := log.lineages[each]).param]
    stepped = {each for event in log.events_of(events.Stepped) for each in event.weights}
    ref = flow.ref_at(failure.stack)
    owner = getattr(getattr(ref and ref.node, "func", None), "value", None)
    if not (ref and owner and param and reached) or param.root in reached or stepped & set(last.weights):
        return False
    makers = [x for x in flow.makers(ref.at(owner)) if callee_name(x.node) == "Trainer" and x.node.args]
    if not makers:
        return False
    edit, wanted = Editor(log.sources), reached[0]
    given = flow.slice([makers[0].at(makers[0].node.args[0])]).values()
    named = [
        x.node for x in given if isinstance(x.node, ast.Name) and x.node.id == param.root.path and x.hops <= 1
    ]
    label = f"takes the parameters of {param.root.path}, and the loss comes from {wanted.path}"
    site = log.sources.place(named[0] if named else makers[0].node)
    if wanted.path == param.root.path:  # The name was given to a new model, after the trainer was made.
        outermost = next(x.node for x in flow.copies(ref.at(owner)) if isinstance(x.node, ast.Call))
        site = log.sources.place(outermost)
        label, fix = (
            f"takes the parameters of an earlier {wanted.path}",
            _trainer_made_later(log, site, wanted),
        )
    else:
        fix = edit.replace((named[0], wanted.path)) if named else None
    finding.cause = mark(site, label)
    finding.related += marks((wanted.site, "made here"))
    finding.fixes = [fix or Fix(f"make the trainer for {wanted.path}, once that is built", site)]
    return True


def _dropped_term(finding: Finding, log: Log, called: Any) -> None:
    """The layer's result goes into a variable that the loss leaves out."""
    flow, edit = flow_of(log), Editor(log.sources)
    kept = flow.slice([flow.ref_at(log.site(each.site)) for each in log.events_of(events.BackwardRan)[-1:]])
    reached = {each.node for each in kept}
    assignments = [x for tree in flow.program.trees for x in ast.walk(tree) if isinstance(x, ast.Assign)]
    for each in assignments if called not in reached else ():
        name = getattr(each.targets[0], "id", "")
        if "loss" in name.lower() + ast.unparse(each.value).lower() and name and each.value not in reached:
            if any(ref.node is called for ref in flow.slice([Ref(each.value)])):
                later = [
                    x.value
                    for x in assignments
                    if x.value in reached
                    and x.lineno > each.lineno
                    and flow.program.scope_of(x) is flow.program.scope_of(each)
                ]
                finding.cause = mark(log.sources.place(each), f"{name} is left out of the loss")
                fix = edit.replace((later[0], f"{edit.text(later[0])} + {name}")) if later else None
                finding.cause = mark(fix.site, f"leaves out {name}") if fix else finding.cause
                finding.fixes = [fix or Fix(f"add {name} to the loss", finding.cause and finding.cause.site)]
                return


def _blame_unused(finding: Finding, log: Log, owner: Member) -> None:
    """A layer that is never called, or whose result goes nowhere."""
    program, edit = flow_of(log).program, Editor(log.sources)
    finding.cause = mark(owner.site, "never used")
    finding.fixes = [Fix("use it in the forward pass, or remove it", owner.site)]
    for call in getattr(owner, "calls", ())[:1]:
        finding.cause = mark(call.site, "its result does not reach the loss")
        finding.fixes = [
            Fix("compute the loss from this result, or give the layer grad_req='null'", call.site)
        ]
        _dropped_term(finding, log, log.sources.expression(call.site))
        statement = program.statement_of(log.sources.expression(call.site))
        target = statement.targets[0] if isinstance(statement, ast.Assign) else None
        given = (
            [x.id for x in ast.walk(statement) if isinstance(x, ast.Name) and x is not target]
            if target
            else []
        )
        later = [
            x
            for name in given
            for x in program.names_in(program.scope_of(statement)).get(name, ())
            if x.lineno > statement.end_lineno and name not in ("self", "F", "nd")
        ]
        if isinstance(target, ast.Name) and later and not program.is_used(target):
            finding.cause = mark(
                log.sources.place(later[0]), f"uses {later[0].id}, and {target.id} is never used"
            )
            finding.fixes = list(filter(None, [edit.replace((later[0], target.id))])) or finding.fixes


@notices
def never_trained(log: Log) -> Iterator[Finding]:
    for event in log.events_of(events.NeverTrained):
        trained = [log.params[each] for each in event.trained]
        groups: dict[Member, list[Param]] = {}
        for param in (log.params[each] for each in event.params):
            groups.setdefault(hiding(param) or _largest_untrained(param, trained), []).append(param)
        for member, params in groups.items():
            finding = _untrained(log, event, member, params)
            finding.position = log.position_of(event)
            yield finding


def _largest_untrained(param: Param, trained: list[Param]) -> Member:
    active = {member for each in trained for member in each.ancestry()}
    return [each for each in param.ancestry() if each not in active][-1]


def _untrained(log: Log, event: events.NeverTrained, member: Member, params: list[Param]) -> Finding:
    if member.hidden:
        finding = hidden_finding(log, member, "warning", f"{member.path} computes but is never trained")
        finding.related = marks((log.site(event.site), "does not update it"))
        return finding
    # Leaving out a part of a model, or a model with loaded weights, is how people freeze it on purpose.
    is_random = all(each.at().state == "initialized" and each.at().source != "set_data" for each in params)
    is_forgotten = is_random and (
        member.parent is None or _came_after_trainer(log, member) or _is_the_head(log, event, params)
    )
    # If only bare parameters are trained, such as an image, the network is there to pass gradients on.
    layers = [log.params[each].parent for each in event.trained]
    is_forgotten &= any(
        layer and (layer.method is None or any(call.passed for call in layer.calls)) for layer in layers
    )
    what = f"{member.path}.collect_params()" if isinstance(member, Block) else member.path
    return Finding(
        "never-trained",
        "warning" if is_forgotten else "note",
        f"{member.path} is given gradients, but no trainer updates it",
        mark(_trainer_line(log, event) or member.site, f"leaves out {member.short_path}"),
        marks((member.site, "keeps its first values"), (log.site(event.site), f"{event.steps} steps")),
        fixes=[
            _trainer_made_later(log, _trainer_line(log, event), member)
            or Fix(f"give {what} to a Trainer too"),
            Fix("if it is frozen on purpose, set its grad_req to 'null', which also saves time"),
        ],
    )


def _is_the_head(log: Log, event: events.NeverTrained, params: list[Param]) -> bool:
    """People freeze a trunk. They hardly train one through a last layer that is random and stays so."""
    uses = [use for x in log.lineages.values() if x.param in params for use in x.uses if use.op != "gradient"]
    behind = {x.param for use in uses for x in use.ancestry() if x.param}
    trained = {
        x
        for each in event.trained
        if (x := log.params[each]).root is params[0].root and "running_" not in x.key
    }
    return bool(trained) and trained <= behind


def _trainer_made_later(log: Log, trainer: Site | None, member: Member) -> Fix | None:
    call, program = log.sources.expression(trainer), flow_of(log).program
    made = [
        x for site in (member.site.outwards() if member.site else ()) if (x := log.sources.expression(site))
    ]
    beside = next((x for x in made if call and program.scope_of(x) is program.scope_of(call)), None)
    if not beside or beside.lineno <= call.lineno:
        return None
    names = {x.id for x in ast.walk(program.statement_of(beside)) if isinstance(x, ast.Name)}
    siblings = getattr(log.sources.parent(program.statement_of(beside)), "body", [])
    setup = [
        x
        for x in siblings
        if x.lineno > beside.lineno and callee_name(getattr(x, "value", None)) in _SETTING_UP
    ]
    setup = [x for x in setup if names & {each.id for each in ast.walk(x) if isinstance(each, ast.Name)}]
    return Editor(log.sources).move(call, [beside, *setup][-1], after=True)


def _trainer_line(log: Log, event: events.NeverTrained) -> Site | None:
    made = {log.site(each.made_at) for each in log.events_of(events.Stepped)}
    return made.pop() if len(made) == 1 else None


def _came_after_trainer(log: Log, member: Member) -> bool:
    """Whether it was made later than a trainer of the rest of its model, going by the line where they fork."""
    own = list(member.site.outwards())[::-1] if member.site else []
    for made in filter(None, (log.site(each.made_at) for each in log.events_of(events.Stepped))):
        fork = next(
            (
                (a, b)
                for a, b in zip(list(made.outwards())[::-1], own)
                if (a.file, a.line) != (b.file, b.line)
            ),
            None,
        )
        if fork and fork[0].function == fork[1].function and fork[0].line < fork[1].line:
            return True
    return False


@notices
def overwritten(log: Log) -> Iterator[Finding]:
    for event in log.events_of(events.Overwritten):
        written = log.site(event.written_at)
        yield Finding(
            "overwritten-before-backward",
            "warning",
            f"an array is overwritten before backward, so the gradient of {event.op} is wrong",
            mark(written or log.site(event.site), "writes to it"),
            marks((log.site(event.used_at), "used here"), (log.site(event.site), "read again here")),
            fixes=[Fix("write to it after backward(), or write to a copy", written)],
            position=log.position_of(event),
        )
