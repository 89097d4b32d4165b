"""Mistakes in recording gradients and in applying them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from runtime.core import events

from ..replay import Block, Log, Param, Site
from ..replay.model import Member
from .finding import Finding, Fix, mark, marks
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
    if made is None:
        return None
    calls = [call.site for block in failure.log.roots for call in block.calls if call.site]
    if beside := [site for site in calls if _is_beside_record(failure.log, site)]:
        made = beside[-1]
    elif _is_inside_record(failure.log, made):
        return Finding(
            "not-recorded",
            "error",
            "backward is called on an array that has no recorded history, though it is made while recording",
            mark(made, "the history does not reach this"),
            marks((failure.site, "fails here")),
            details=["A history starts at attach_grad() or a parameter, and ends at asnumpy() or detach()."],
            fixes=[Fix("compute it from the model's output with MXNet's operators alone", made)],
        )
    return Finding(
        "not-recorded",
        "error",
        "backward is called on an array that was computed outside autograd.record()",
        mark(made, "not recorded"),
        marks((failure.site, "fails here")),
        fixes=[Fix("move this line inside `with autograd.record():`", made)],
    )


def _is_inside_record(log: Log, site: Site) -> bool:
    for each in site.outwards():
        scope = log.sources.enclosing(log.sources.expression(each), ast.With)
        if scope is not None:
            return any("record(" in ast.unparse(item) for item in scope.items)
    return False


def _is_beside_record(log: Log, site: Site) -> bool:
    """Whether the statement after the one at `site` starts the recording."""
    statement = log.sources.enclosing(log.sources.expression(site), ast.stmt)
    body = getattr(statement and log.sources.parent(statement), "body", [])
    after = body[body.index(statement) + 1 :][:1] if statement in body else []
    is_used = isinstance(statement, ast.Assign)
    return is_used and any(
        isinstance(each, ast.With) and _is_inside_record(log, log.sources.site_of(each, site))
        for each in after
    )


@explains("stale-gradient")
def stale_gradient(failure: Failure) -> Finding | None:
    param = failure.param
    if param is None:
        return None
    owner = param.parent or param
    is_unused = not param.nodes and any(each.nodes for each in failure.log.params.values())
    finding = Finding("stale-gradient", "error", f"the trainer steps, but {param.path} has no new gradient")
    sources = failure.log.sources
    if not any(".backward" in line for file in sources.files for line in sources.lines(file)):
        finding.title = "the trainer steps, but backward() has not been called"
        finding.cause = mark(failure.site, "no parameter has a gradient yet")
        finding.fixes = [Fix("call backward() on the loss before this line", failure.site)]
        return finding
    calls = [call.site for call in getattr(param.root, "calls", ()) if call.site]
    if calls and all(_is_beside_record(failure.log, site) for site in calls):
        finding.cause, finding.related = mark(calls[-1], "not recorded"), marks((failure.site, "fails here"))
        finding.fixes = [Fix("move this call inside `with autograd.record():`", calls[-1])]
        return finding
    if is_unused:
        finding.cause, finding.related = mark(owner.site, "never used"), marks((failure.site, "fails here"))
        finding.fixes = [Fix("use it in the forward pass, or remove it", owner.site)]
    else:
        finding.cause, finding.related = (
            mark(failure.site, "no backward has reached it"),
            marks((owner.site, "made here")),
        )
        finding.fixes = [
            Fix("compute the loss from it inside autograd.record(), and call backward() first", failure.site)
        ]
    finding.fixes.append(Fix("if that is meant, pass ignore_stale_grad=True to step", failure.site))
    return finding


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
    is_forgotten = is_random and (member.parent is None or _came_after_trainer(log, member))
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
            Fix(f"give {what} to a Trainer too"),
            Fix("if it is frozen on purpose, set its grad_req to 'null', which also saves time"),
        ],
    )


def _trainers(log: Log, file: str) -> list[ast.Call]:
    tree = log.sources.tree(file)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)] if tree else []
    return [call for call in calls if ast.unparse(call.func).endswith("Trainer")]


def _trainer_line(log: Log, event: events.NeverTrained) -> Site | None:
    step = log.site(event.site)
    found = _trainers(log, step.file) if step else []
    return log.sources.site_of(found[0], step) if step and len(found) == 1 else None


def _came_after_trainer(log: Log, member: Member) -> bool:
    made = list(member.site.outwards())[-1] if member.site else None
    if made is None or made.function != "<module>":
        return False
    outside = [call for call in _trainers(log, made.file) if not log.sources.enclosing(call, ast.FunctionDef)]
    return any(call.lineno < made.line for call in outside)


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
