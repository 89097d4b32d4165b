"""Parameters that have no shape or no values when they are needed."""

from __future__ import annotations

import ast
from dataclasses import replace

from ..flow import flow_of
from ..flow.syntax import is_call, names_in, receiver_of, variable_name
from ..replay import Block, Log, Node, Param, Site, shape_text
from ..replay.model import Member
from ..schema import DIVERGENCES, events
from . import layer_arguments
from .arguments import argument_of
from .divergences import FORCE_EAGER
from .editing import Editor, available
from .finding import Finding, Fix, Mark, mark, marks
from .model_structure import hidden_finding, hiding
from .rules import Failure, explains


@explains("deferred-init-blocked")
def blocked(failure: Failure) -> Finding | None:
    log, param, node, fields = failure.log, failure.param, failure.node, failure.error.fields
    if param is None or node is None:
        return None
    shape, axes = log.shape(node.outputs[0]), fields["axes"]
    stalled = next(filter(None, (log.node(node.graph.id, each) for each in fields["stalled"])), None)
    what = f"axis {' and '.join(map(str, axes))}" if axes else "the shape"
    keyword = layer_arguments.input_keyword(param, axes[0]) if axes else None
    title = f"cannot work out {what}{f' ({keyword})' if keyword else ''} of {param.path}: {shape_text(shape)}"
    finding = Finding("deferred-init-blocked", "error", title, symptom=stalled or node, culprit=node)
    finding.related = marks(
        (stalled.site if stalled else failure.site, "inference stops here" if stalled else "needed here")
    )
    beyond = log.shape(stalled.outputs[0]) if stalled else None
    wanted = None
    if stalled is None:
        finding.details.append("No op uses it, so nothing can say what its size is.")
    elif stalled.op == "Custom" and beyond and None not in beyond:
        wanted = beyond[axes[0]] if axes and len(beyond) == len(shape or ()) else None
        _through_custom_op(finding, log, stalled, param)
    else:
        _left_open(finding, log, node, stalled, axes)
    _declare(finding, log, param, axes, keyword, wanted)
    return finding


def _through_custom_op(finding: Finding, log: Log, custom: Node, param: Param) -> None:
    output, name = custom.outputs[0], custom.title
    needs = f"{output.uses[0].op_title} needs" if output.uses else "it must be"
    finding.facts = [
        ("known", f"{needs} {shape_text(log.shape(output))}, which is the output of {name}"),
        ("not reached", f"the input of {name}, which is {param.short_path}"),
    ]
    was_refused = any(
        each.refused and each.details.get("node") == custom.id for each in log.events_of(events.Diverged)
    )
    reason = "MXNet only asks its infer_shape for outputs. Without --strict this runs."
    reason = reason if was_refused else "its infer_shape does not single out one input size for that output."
    finding.details.append(
        f"The size has to travel backwards through the custom operator {name}, and {reason}"
    )


def _left_open(finding: Finding, log: Log, node: Node, stalled: Node, axes: list[int]) -> None:
    given = ", ".join(f"{value.node.title} {shape_text(log.shape(value))}" for value in stalled.inputs[:4])
    finding.facts = [
        (stalled.op_title, f"takes {given}, and gives {shape_text(log.shape(stalled.outputs[0]))}")
    ]
    dims = log.dims(node.outputs[0]) or []
    bounded = [f"axis {axis} could be anything from {step.text}" for axis in axes if (step := dims[axis])]
    finding.details.append(
        f"Inference only shows that {' and '.join(bounded)}."
        if bounded
        else "Any size would do for every op that follows, so no input can decide it."
    )


def _declare(
    finding: Finding, log: Log, param: Param, axes: list[int], keyword: str | None, size: int | None
) -> None:
    argument = (
        layer_arguments.layer_argument(log, param.parent, keyword) if keyword and param.parent else None
    )
    if argument:
        finding.cause = Mark(argument.marked, f"{keyword} is left to be inferred")
        finding.fixes = [
            argument.fix(size * layer_arguments.groups_of(param))
            if size
            else Fix(f"pass {keyword}", argument.marked)
        ]
        return
    argument = argument_of(log.sources, param.site, "shape", ())
    site = argument.marked if argument else param.site
    finding.cause = mark(site, "the size is left open")
    known = param.at().shape
    wanted = [str(size or "N") if axis in axes else str(each) for axis, each in enumerate(known or ())]
    declaration = f"shape=({', '.join(wanted)}{',' * (len(wanted) == 1)})" if wanted else "its shape"
    finding.fixes = [
        Fix(f"declare {declaration}", site),
        Fix(f"set {param.key or param.name}.shape in the block's infer_shape"),
    ]


def _was_called(block: Block | None) -> bool:
    return bool(block and block.calls)


@explains("parameter-not-ready")
def not_ready(failure: Failure) -> Finding | None:
    param = failure.param
    if param is None:
        return None
    shape, layer = param.at(failure.position).shape, param.parent
    axis = next((axis for axis, size in enumerate(shape or ()) if size is None), 0)
    keyword = layer_arguments.input_keyword(param, axis)
    declare = Fix(
        f"pass {keyword} to {layer.path}" if keyword and layer else "declare its full shape", param.site
    )
    title = f"{param.path} has no values yet: its shape {shape_text(shape)} waits for a first call"
    blocks = [each for each in param.ancestry() if isinstance(each, Block)]
    idle = [each for each in blocks if not _was_called(each)]
    if idle and len(idle) < len(blocks) and blocks[len(idle)].calls[0].end is not None:
        skipped, caller = idle[-1], blocks[len(idle)]
        return Finding(
            "layer-never-called",
            "error",
            f"{skipped.path} is never called, so {param.short_path} {shape_text(shape)} has no values",
            mark(skipped.site, "never called"),
            marks((failure.site, "needed here"), (caller.method, f"does not call {skipped.key}")),
            details=["A layer learns its input size from its first call."],
            fixes=[Fix(f"call it in {caller.cls}.{caller.style}, or remove it", caller.method), declare],
        )
    root = param.root.path
    promised = next((each.site for each in param.history if each.state == "deferred"), None)
    if (
        promised
        and failure.site
        and promised.function != failure.site.function
        and failure.site.function != "<module>"
    ):
        fixes = [Fix(f"call {root} on one batch after this line", promised), declare]
        related = marks((failure.site, "needs the values"), (param.site, "the size is left to be inferred"))
        return Finding(
            "parameter-not-ready", "error", title, mark(promised, "gives no values yet"), related, fixes=fixes
        )
    return Finding(
        "parameter-not-ready",
        "error",
        title,
        mark(failure.site, "needs it before the first call"),
        marks((param.site, "the size is left to be inferred")),
        fixes=[Fix(f"call {root} on one batch before this line", failure.site), declare]
        if layer
        else [declare],
    )


def _initialized_at(log: Log, param: Param, before: int) -> tuple[int, Site | None, str] | None:
    """The latest moment at which other parameters of its model were given values, or promised them."""
    root = param.root
    others = root.params() if isinstance(root, Block) else ()
    firsts = [
        next((s for s in each.history if s.state != "declared" and s.position < before), None)
        for each in others
    ]
    latest = max(filter(None, firsts), key=lambda each: each.position, default=None)
    return latest and (latest.position, latest.site, latest.state)


@explains("not-initialized")
def not_initialized(failure: Failure) -> Finding | None:
    log, param = failure.log, failure.param
    if param is None:
        return None
    if hidden := hiding(param):
        finding = hidden_finding(log, hidden, "error", f"initialize() never reaches {param.path}")
        finding.related += marks((failure.site, "needed here"))
        return finding
    root, owner = param.root, param.parent or param
    finding = Finding("not-initialized", "error", f"{param.path} has not been initialized")
    finding.related = marks((failure.site, "needed here"))
    callers = list(failure.call.outwards()) if failure.call else []
    outer = next((call.block for call in callers if call.block.root is not root), None)
    if outer is not None:
        is_fresh = root.position > callers[-1].position
        finding.cause = mark(
            root.site, "made anew on every call" if is_fresh else f"not a child of {outer.path}"
        )
        finding.fixes = [
            Fix(f"make it in {outer.cls}.__init__, and assign it to an attribute of self", root.site)
        ]
    elif (done := _initialized_at(log, param, failure.position)) is None:
        _blame_construction(finding, failure, root)
    elif done[0] < param.position:
        finding.cause = mark(owner.site, "added after the others were initialized")
        finding.related += marks((done[1], "initialized here"))
        finding.fixes = [
            _initialized_after(log, owner.site)
            or Fix(f"call {owner.path}.initialize() after this line", owner.site)
        ]
    else:
        finding.cause = mark(
            done[1], f"{'loads' if done[2] == 'loaded' else 'initializes'} only part of {root.path}"
        )
        finding.related += marks((owner.site, "left out"))
        finding.fixes = [Fix(f"also call {owner.path}.initialize()", done[1])]
    return finding


def _blame_construction(finding: Finding, failure: Failure, model: Member) -> None:
    """Values are missing where the model gets the name that it is used under."""
    log, used = failure.log, failure.call.outermost.site if failure.call else failure.site
    if late := _initialized_later(log, failure.stack):
        finding.cause = mark(late[0], "runs before initialize()")
        finding.fixes = [late[1]]
        return
    made = list(model.site.outwards()) if model.site else []
    places = [each for each in made if not _is_returned(log, each)] or made
    site = places[0] if places else used
    finding.cause, finding.related = mark(site, "is never given values"), marks((used, "needed here"))
    finding.candidates = available(*(_initialized_after(log, each) for each in places))
    advice = Fix(f"call {model.path}.initialize() or {model.path}.load_parameters(...) after this line", site)
    finding.fixes = [replace(advice, edits=each.edits) for each in finding.candidates[:1]] or [advice]


def _initialized_later(log: Log, stack: Site | None) -> tuple[Site, Fix] | None:
    """A line on the stack that uses a variable which is initialized further down, and the move."""
    program = flow_of(log).program
    for site in stack.outwards() if stack else ():
        if (use := program.statement_of(log.sources.expression(site))) is None:
            continue
        for call in program.calls_of("initialize", "load_parameters"):
            is_later = program.scope_of(call) is program.scope_of(use) and call.lineno > use.lineno
            if is_later and not set(names_in(call.func)).isdisjoint(names_in(use)):
                return site, Editor(log.sources).move(call, use) or Fix("initialize it first", site)
    return None


def _is_returned(log: Log, site: Site) -> bool:
    """Whether the function of `site` hands on what it makes there."""
    statement = log.sources.enclosing(log.sources.expression(site), ast.stmt)
    function = log.sources.enclosing(statement, ast.FunctionDef)
    returned = [x for x in ast.walk(function) if isinstance(x, ast.Return)] if function else []
    target = variable_name(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
    return statement in returned or any(target in names_in(each) for each in returned)


def _initialized_after(log: Log, site: Site | None) -> Fix | None:
    """Initialize what the statement at `site` assigns, or adds to a container."""
    statement, edit = log.sources.enclosing(log.sources.expression(site), ast.stmt), Editor(log.sources)
    if isinstance(statement, ast.Assign) and not isinstance(statement.targets[0], ast.Tuple):
        return edit.insert(statement, f"{edit.text(statement.targets[0])}.initialize()", after=True)
    call = statement.value if isinstance(statement, ast.Expr) else None
    if is_call(call, "add") and len(call.args) == 1 and (container := receiver_of(call)):
        return edit.insert(call, f"{edit.text(container)}[-1].initialize()", after=True)
    return None


def _forced_eager(log: Log, block: Block) -> list[events.Diverged]:
    """What made `block` run eagerly. A line is recorded once for each class, so a twin may hold the event."""
    inside = [each for each in log.blocks.values() if block in each.ancestry()]
    classes = {each.cls for each in inside}
    forced = [
        (event, call.block)
        for event in log.events_of(events.Diverged)
        if event.code in FORCE_EAGER and (call := log.call(event.frame))
    ]
    own = [event for event, owner in forced if owner in inside]
    return own or [event for event, owner in forced if owner.cls in classes]


@explains("nothing-to-export")
def nothing_to_export(failure: Failure) -> Finding | None:
    log, fields = failure.log, failure.error.fields
    block = log.blocks.get(fields.get("block", 0))
    if block is None:
        return None
    finding = Finding("nothing-to-export", "error", f"cannot export {block.path}, which has no graph")
    finding.related = marks((failure.site, "exported here"))
    if fields["needs_values"]:
        _blame_eager_run(finding, failure, block)
    else:
        _blame_missing_call(finding, failure, block)
    return finding


def _blame_eager_run(finding: Finding, failure: Failure, block: Block) -> None:
    forced = _forced_eager(failure.log, block)
    site = failure.log.site(forced[-1].site) if forced else failure.site
    if forced and forced[-1].code == "outer-write-in-body":
        why, advice = "writes to an outer array", DIVERGENCES[forced[-1].code].fix
    else:
        why, advice = "needs a value", "keep the decision in the graph, with F.where or F.contrib.cond"
    finding.cause, finding.fixes = mark(site, f"{why}, so the block runs eagerly"), [Fix(advice, site)]


def _blame_missing_call(finding: Finding, failure: Failure, block: Block) -> None:
    log, name, is_hybridized = failure.log, block.path, failure.error.fields["hybridized"]
    finding.details = [
        "The graph, and the shapes of deferred parameters, come from the first call after hybridize()."
    ]
    steps = f"call {name} on one batch"
    if not is_hybridized:
        steps = f"call {name}.hybridize(), and then {name} on one batch,"
    hybridizing = flow_of(log).program.calls_of("hybridize")
    last_call = log.sources.expression(block.calls[-1].site) if block.calls else None
    if is_hybridized and last_call and len(hybridizing) == 1:
        late = hybridizing[0]
        finding.cause = mark(log.sources.place(late), "comes after the last call, and drops any graph")
        finding.fixes = [Editor(log.sources).move(late, last_call) or Fix(f"{steps} after this line")]
    else:
        finding.cause, finding.related = mark(failure.site, "too early"), []
        finding.fixes = [Fix(f"{steps} before export", failure.site)]
