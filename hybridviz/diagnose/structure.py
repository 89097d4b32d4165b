"""Mistakes in how a model is put together and trained."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Iterator

from runtime.core import events

from ..replay import Block, Log, Param, Site
from ..replay.model import Member
from .arguments import parameters_of
from .finding import Finding, Fix, Severity, mark, marks
from .rules import Failure, explains, notices


def hiding(member: Member) -> Member | None:
    """The member, or the block above it, that only a list, tuple or dict holds."""
    return next((each for each in member.ancestry() if each.hidden), None)


def _stored_at(log: Log, member: Member) -> Site | None:
    """The statement that put a hidden member into its container."""
    assert member.hidden is not None and member.parent is not None
    sources, attribute = log.sources, member.hidden.attribute
    for site in member.site.outwards() if member.site else ():
        function = sources.enclosing(sources.expression(site), ast.FunctionDef)
        uses = (
            [n for n in ast.walk(function) if isinstance(n, ast.Attribute) and n.attr == attribute]
            if function
            else []
        )
        statements = list(filter(None, (sources.enclosing(each, ast.stmt) for each in uses)))
        if statements:
            around = [each for each in statements if each.lineno <= site.line <= (each.end_lineno or 0)]
            return sources.site_of((around or sorted(statements, key=lambda each: each.lineno))[0], site)
    return member.site


def hidden_finding(log: Log, member: Member, severity: Severity, consequence: str) -> Finding:
    hidden, parent, site = member.hidden, member.parent, _stored_at(log, member)
    assert hidden is not None and parent is not None
    kind = "parameter" if isinstance(member, Param) else "block"
    container = f"nn.{'Hybrid' * parent.is_a('HybridBlock')}Sequential()"
    if kind == "parameter":
        is_stray_comma = hidden.key == f"{hidden.attribute}[0]" and hidden.container == "tuple"
        fixes = [
            "remove the trailing comma"
            if is_stray_comma
            else "assign each parameter to an attribute of its own"
        ]
    else:
        fixes = [f"self.{hidden.attribute} = {container}, and add() the blocks to it"] * (
            hidden.container != "dict"
        )
        fixes.append("call self.register_child(block, name) for each")
    return Finding(
        "hidden-member",
        severity,
        f"{parent.path}.{hidden.attribute} is a plain {hidden.container}, so {consequence}",
        mark(site, f"hides the {kind} from {parent.cls}"),
        details=[f"A {kind} is only collected if it is assigned directly to an attribute, or registered."],
        fixes=[Fix(text, site) for text in fixes],
    )


@explains(rank=2)
def arguments_do_not_bind(failure: Failure) -> Finding | None:
    """Python refused to call `hybrid_forward` with the block's parameters."""
    log, call = failure.log, failure.call
    if (
        call is None
        or failure.error.code
        or failure.error.classes[0] != "TypeError"
        or failure.site is not call.site
    ):
        return None
    block, method = call.block, log.sources.expression(call.block.method)
    method = log.sources.enclosing(method, ast.FunctionDef)
    if method is None or block.style != "hybrid_forward":
        return None
    names, params = parameters_of(method), [each for each in block.members if isinstance(each, Param)]
    if hidden := next((each for each in params if each.hidden and each.hidden.attribute in names), None):
        finding = hidden_finding(log, hidden, "error", "it is never passed to hybrid_forward")
        finding.related = marks((block.method, "expects it"))
        return finding
    missing = [
        each.key for each in params if not each.hidden and each.key not in names and not method.args.kwarg
    ]
    if names[:1] not in (["F"], ["f"], ["_"]) and not method.args.vararg:
        problem, names = "lacks the argument F", ["F", *names]
    elif missing:
        problem = f"lacks an argument for the parameter {', '.join(missing)}"
        # An argument after the first input that is no parameter's name may be one misspelt.
        strays = [name for name in names[2:] if name not in [each.key for each in params]]
        meant = {
            name
            for key in missing
            for name in strays
            if key.startswith(name) or difflib.get_close_matches(key, [name])
        }
        names = [name for name in names if name not in meant]
    else:
        return None
    return Finding(
        "hybrid-forward-signature",
        "error",
        f"{block.cls}.hybrid_forward {problem}",
        mark(block.method, problem),
        marks((call.site, "called here")),
        details=["It is called with F, then the inputs, and then each of the block's parameters by keyword."],
        fixes=[Fix(f"def hybrid_forward({', '.join(['self', *names, *missing])})", block.method)],
    )


@explains("duplicate-name")
def duplicate_name(failure: Failure) -> Finding | None:
    log, fields = failure.log, failure.error.fields
    if "params" not in fields:
        return None
    first, second = (log.params[each] for each in fields["params"])
    return Finding(
        "duplicate-name",
        "error",
        f"{first.path} and {second.path} are different parameters, both named {fields['name']}",
        mark(second.site, "takes the same name again"),
        marks((first.site, "takes it first"), (failure.site, "collected here")),
        fixes=[
            Fix("give one of them another prefix, or none", second.site),
            Fix(f"to share them, pass params={(first.parent or first).path}.collect_params()", second.site),
        ],
    )


@explains("shape-conflict")
def duplicate_symbol_name(failure: Failure) -> Finding | None:
    """Two symbolic layers of one name make weights of one name, which are bound to one array."""
    node = failure.node
    if node is None or not any(each.node.name == f"{node.name}_weight" for each in node.inputs):
        return None
    for graph in (each for each in failure.log.graphs.values() if each.purpose == "symbol"):
        twins = [each for each in graph.nodes.values() if each.name == f"{node.name}_weight"]
        if len(twins) > 1 and len(users := [use for each in twins for use in each.outputs[0].uses]) > 1:
            return Finding(
                "duplicate-name",
                "error",
                f"{len(twins)} layers are named {node.name}, and cannot all fit one {twins[0].name}",
                mark(users[-1].site, "takes the same name again"),
                marks((users[0].site, "takes it first"), (failure.site, "bound here")),
                fixes=[Fix("give each layer a name of its own, or none", users[-1].site)],
                symptom=node,
            )
    return None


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
    if _is_inside_record(failure.log, made):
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
    is_forgotten &= any(log.params[each].parent for each in event.trained)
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
