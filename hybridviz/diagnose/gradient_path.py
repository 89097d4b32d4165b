"""Finding where the gradient's path from the loss to a weight breaks: unrecorded, detached, or in NumPy."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ..flow import callee_name, flow_of
from ..flow.syntax import arguments_in, end_of, entries_of, is_call, receiver_of
from ..replay import Block, Lineage, Log, Site
from ..schema import events
from .editing import Editor, available, joined
from .finding import Finding, Fix, mark
from .leads import seeds

STOPS = ("detach", "BlockGrad")
MAX_ENTRIES = 40
_DISCRETE = ("argmax", "argmin", "round", "sign", "floor", "topk")
_CONSEQUENCES = {
    "unrecorded": "it is computed outside autograd.record()",
    "rebound": "an update has put new arrays in the place of the weights",
    "detached": "the way is cut by a detach",
    "host": "the way leads through NumPy, which autograd.record() does not see",
    "discrete": "the way leads through an op that has no gradient",
}


@dataclass(frozen=True)
class Break:
    """A break in the gradient's path. `how` is "unrecorded", "rebound", "detached", "host" or "discrete"."""

    how: str
    site: Site | None
    label: str
    fixes: list[Fix]


def breaks(log: Log, heads: Sequence[Lineage], weights: Collection[Lineage] | None = None) -> list[Break]:
    """Why no gradient goes from `heads` to `weights`, or without those, to any weight."""
    behind = {each for head in heads for each in head.ancestry()}
    fed = _fed_by(behind, weights)
    return [*_unrecorded(log, fed), *_stopped(log, fed), *through_host(log, behind, weights)]


def blame_break(finding: Finding, found: list[Break]) -> bool:
    """Make the first break the cause, if there is one."""
    if found:
        first = found[0]
        finding.title += f": {_CONSEQUENCES[first.how]}"
        finding.cause = mark(first.site, first.label)
        finding.fixes = first.fixes or [Fix("keep this within the recording", first.site)]
    finding.candidates = [fix for each in found for fix in each.fixes if fix.edits]
    return bool(found)


def _fed_by(records: Collection[Lineage], weights: Collection[Lineage] | None) -> list[Lineage]:
    """Those of `records` that are computed from `weights`, or without those, from any weight."""
    found: dict[Lineage, None] = {}
    for each in sorted(records, key=lambda x: x.position):
        if (each.is_weight and (weights is None or each in weights)) or any(x in found for x in each.parents):
            found[each] = None
    return [each for each in found if not each.is_weight]


def _outermost(log: Log, record: Lineage) -> Site | None:
    """For an op inside a block, the call of the model."""
    model = record.block.root if record.block else None
    if not isinstance(model, Block):
        return record.site
    if record.site and not record.site.function.endswith("forward") and model.method is None:
        return record.site  # The user's line calls a built-in layer directly.
    calls = [each for each in model.calls if each.parent is None]
    outside = [x.site for x in calls if x.site and not is_inside_record(log, x.stack or x.site)]
    return outside[-1] if outside else record.site


def _with_blocks(log: Log, node: ast.AST | None) -> list[ast.With]:
    """Those around `node`, innermost first."""
    return [each for each in flow_of(log).program.around(node) if isinstance(each, ast.With)]


def is_inside_record(log: Log, site: Site) -> bool:
    for each in site.outwards():
        for scope in _with_blocks(log, log.sources.expression(each)):
            text = " ".join(map(ast.unparse, scope.items))
            if "record(" in text or "pause(" in text:
                return "record(" in text
    return False


def _unrecorded(log: Log, fed: list[Lineage]) -> Iterator[Break]:
    loose = [each for each in fed if not each.taped and each.op not in (*STOPS, "carried", "moved")]
    if update := next((x for x in loose if "sub" in x.op and x.parents[0].is_weight), None):
        yield _rebound(log, update)
        return
    sites = list(dict.fromkeys(filter(None, (_outermost(log, each) for each in loose))))
    nodes = [node for site in sites if (node := log.sources.expression(site))]
    if not nodes:
        return
    edit, program = Editor(log.sources), flow_of(log).program
    statements = [program.statement_of(node) for node in nodes]
    pauses = [each for each in _with_blocks(log, statements[0]) if "pause(" in ast.unparse(each.items[0])]
    if pauses:
        site = log.sources.place(pauses[0].items[0].context_expr)
        yield Break("unrecorded", site, "stops the recording", available(edit.unwrap(pauses[0])))
        return
    if mode := next(filter(None, (_train_mode_around(log, each) for each in nodes)), None):
        fix = edit.replace((mode, f"{edit.spelling(mode, 'autograd')}.record()"))
        yield Break("unrecorded", log.sources.place(mode), "records nothing", available(fix))
        return
    siblings = [each for each in statements if program.parent(each) is program.parent(statements[0])]
    siblings.sort(key=lambda each: each.lineno)
    header = f"with {edit.spelling(statements[0], 'autograd')}.record():"
    fix = edit.enclose(siblings[0], siblings[-1], header)
    yield Break("unrecorded", sites[0], "not recorded", available(fix))


def _train_mode_around(log: Log, node: ast.AST | None) -> ast.Call | None:
    headers = (item.context_expr for block in _with_blocks(log, node) for item in block.items)
    return next((each for each in headers if is_call(each, "train_mode")), None)


def _rebound(log: Log, update: Lineage) -> Break:
    """`w = w - step`, for `w[:] = w - step`."""
    statement = log.sources.enclosing(log.sources.expression(update.site), ast.Assign)
    edit, fix = Editor(log.sources), None
    if statement and isinstance(statement.value, ast.BinOp):
        fix = edit.replace((statement.targets[0], f"{edit.atom(statement.value.left)}[:]"))
    return Break("rebound", update.site, "makes a new array, which has no gradient attached", available(fix))


def _stopped(log: Log, fed: list[Lineage]) -> Iterator[Break]:
    for each in reversed(fed):
        node = log.sources.expression(each.site)
        if each.op in STOPS and isinstance(node, ast.Call):
            fix = Editor(log.sources).reduce_to(
                node, node.args[0] if node.args else receiver_of(node) or node
            )
            yield Break("detached", each.site, "lets no gradient through", available(fix))
        elif each.title in _DISCRETE and each.taped:
            advice = Fix(f"compute the loss from the input of {each.title}", each.site)
            yield Break("discrete", each.site, f"{each.title} has no gradient", [advice])


def through_host(
    log: Log, behind: Collection[Lineage], weights: Collection[Lineage] | None
) -> Iterator[Break]:
    """A result is read, and the source shows that what was read comes back as an array or a number."""
    flow, edit = flow_of(log), Editor(log.sources)
    reads = [x for x in log.events_of(events.ResultRead) if x.count == 1]
    reads = [x for x in reads if _fed_by(log.lineages[x.lineage].ancestry(), weights)]
    if not reads:
        return
    entries = [x for x in behind if not x.is_weight and (not x.parents or "scalar" in x.op)]
    visits = flow.slice([seeds.value_at(log, each.site) for each in entries[:MAX_ENTRIES]]).values()
    reached = {visit.node: visit for visit in reversed(list(visits))}
    for read in reads:
        site = log.site(read.site)
        if (node := log.sources.expression(site)) in reached and isinstance(node, ast.Call):
            back = next((x.node for x in reached[node].onwards() if callee_name(x.node) == "array"), None)
            fix = _without_numpy(edit, node, back)
            advice = Fix("compute this with MXNet's operators, without leaving for NumPy", site)
            yield Break("host", site, "the history ends here", [fix or advice])


def _without_numpy(edit: Editor, read: ast.Call, back: ast.Call | None) -> Fix | None:
    """The same with our operators, where all the work on the way back is one expression."""
    if back is None:
        operand = receiver_of(read) or next(iter(read.args), None)
        return edit.reduce_to(read, operand) if operand and callee_name(read) != "asnumpy" else None
    if not back.args:
        return None
    module = edit.text(back.func.value) if isinstance(back.func, ast.Attribute) else "nd"
    copy = ast.parse(ast.unparse(back.args[0]), mode="eval")
    ours = edit.replace((back, ast.unparse(_NumPyToOurs(module).visit(copy))))
    if read in ast.walk(back):
        return ours
    is_just_before = callee_name(read) == "asnumpy" and end_of(read)[0] + 1 == back.lineno
    array = receiver_of(read)
    return joined(edit.reduce_to(read, array), ours) if is_just_before and array else None


class _NumPyToOurs(ast.NodeTransformer):
    """Drops `.asnumpy()`, and calls the functions of `module` in the place of NumPy's."""

    def __init__(self, module: str) -> None:
        self._module = module

    def visit_Call(self, call: ast.Call) -> ast.expr:
        self.generic_visit(call)
        receiver = receiver_of(call)
        if receiver and callee_name(call) == "asnumpy":
            return receiver
        if ast.unparse(call.func).endswith("linalg.norm"):
            return ast.Call(ast.Name(f"{self._module}.norm"), call.args, call.keywords)
        if receiver is None or ast.unparse(receiver) not in ("np", "numpy", "onp"):
            return call
        text = _as_concat(call) or ast.unparse(call).partition(".")[2]
        return ast.parse(f"{self._module}.{text}", mode="eval").body


def _as_concat(call: ast.Call) -> str | None:
    """We join arrays that are given one by one, and call the axis `dim`."""
    arrays = entries_of(call.args[0]) if call.args else []
    given = [ast.unparse(each) for each in arguments_in(call)[1:]]
    axis = {"hstack": "1", "vstack": "0", "concatenate": given[0] if given else "0"}.get(callee_name(call))
    return f"concat({', '.join(map(ast.unparse, arrays))}, dim={axis})" if arrays and axis else None
