"""Mistakes in recording gradients and in applying them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..flow import callee_name, flow_of
from ..flow.syntax import constant_of, names_in
from ..replay import Block, Log, Param, Site
from ..replay.model import Member
from ..schema import events
from .editing import Editor
from .finding import Finding, Fix, mark, marks
from .gradient_path import blame_break, breaks, is_inside_record
from .model_structure import hidden_finding, hiding
from .rules import Failure, explains, notices

_SETTING_UP = ("initialize", "load_parameters")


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
    if blame_break(finding, breaks(failure.log, failure.arrays[:1])):
        return finding
    if made is None:
        return None
    is_inside = is_inside_record(failure.log, made)
    is_learned = any(each.is_learned for each in failure.arrays[:1])
    if is_inside and is_learned and (freezing := _last_freezing(failure.log)):
        finding.cause = mark(freezing, "freezes every parameter that the result depends on")
        finding.fixes = [Fix("freeze only the layers that are not to be trained", freezing)]
        return finding
    finding.cause = mark(made, "the history does not reach this" if is_inside else "not recorded")
    finding.details = ["A history starts at attach_grad() or a parameter, inside autograd.record()."]
    advice = "compute it from a parameter, or from an array with attach_grad()"
    finding.fixes = [Fix(advice if is_inside else "move this line inside `with autograd.record():`", made)]
    return finding


def _last_freezing(log: Log) -> Site | None:
    """A statement that sets `grad_req` to "null"."""
    program = flow_of(log).program
    statements = [program.statement_of(each) for each in program.syntax if constant_of(each) == "null"]
    found = [each for each in statements if each and "grad_req" in ast.unparse(each)]
    return log.sources.place(found[-1]) if found else None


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
            trainer_made_later(log, _trainer_line(log, event), member)
            or Fix(f"give {what} to a Trainer too"),
            Fix("if it is frozen on purpose, set its grad_req to 'null', which also saves time"),
        ],
    )


def _is_the_head(log: Log, event: events.NeverTrained, params: list[Param]) -> bool:
    """People freeze a trunk. They hardly train one through a last layer that is random and stays so."""
    uses = [use for x in log.lineages.values() if x.param in params for use in x.uses if use.op != "gradient"]
    behind = {x.param for use in uses for x in use.ancestry() if x.param}
    all_trained = (log.params[each] for each in event.trained)
    trained = {x for x in all_trained if x.root is params[0].root and "running_" not in x.key}
    return bool(trained) and trained <= behind


def trainer_made_later(log: Log, trainer: Site | None, member: Member) -> Fix | None:
    """Move the trainer after the line that makes `member`, and after those that give it values."""
    call, program = log.sources.expression(trainer), flow_of(log).program
    made = map(log.sources.expression, member.site.outwards() if member.site else ())
    beside = next((x for x in made if x and call and program.scope_of(x) is program.scope_of(call)), None)
    if not (call and beside) or beside.lineno <= call.lineno:
        return None
    statement = program.statement_of(beside)
    later = [each for each in getattr(program.parent(statement), "body", []) if each.lineno > beside.lineno]
    setup = [each for each in later if _sets_up(each, set(names_in(statement)))]
    return Editor(log.sources).move(call, setup[-1] if setup else beside, after=True)


def _sets_up(statement: ast.stmt, names: set[str]) -> bool:
    is_setup = isinstance(statement, ast.Expr | ast.Assign) and callee_name(statement.value) in _SETTING_UP
    return is_setup and not names.isdisjoint(names_in(statement))


def _trainer_line(log: Log, event: events.NeverTrained) -> Site | None:
    made = {log.site(each.made_at) for each in log.events_of(events.Stepped)}
    return made.pop() if len(made) == 1 else None


def _came_after_trainer(log: Log, member: Member) -> bool:
    """Whether it was made later than a trainer, going by the lines where their stacks fork."""
    own = list(member.site.outwards())[::-1] if member.site else []
    for made in filter(None, (log.site(each.made_at) for each in log.events_of(events.Stepped))):
        pairs = zip(reversed(list(made.outwards())), own)
        fork = next(((a, b) for a, b in pairs if (a.file, a.line) != (b.file, b.line)), None)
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
