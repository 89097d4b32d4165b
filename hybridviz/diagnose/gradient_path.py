"""Where the way from a weight to the loss is broken: outside the recording, at a detach, or in NumPy."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from runtime.core import events

from ..flow import callee_name, flow_of
from ..replay import Lineage, Log, Site
from .editing import Editor
from .finding import Fix
from .leads import seeds

STOPS = ("detach", "BlockGrad")
_IN_PLACE_OF = {"hstack": "concat({}, dim=1)", "vstack": "concat({}, dim=0)"}


@dataclass(frozen=True)
class Break:
    """`how` is "unrecorded", "rebound", "detached", "host" or "discrete"."""

    how: str
    site: Site | None
    label: str
    fixes: list[Fix]


def breaks(log: Log, heads: Sequence[Lineage], weights: Collection[Lineage] | None = None) -> list[Break]:
    """Why no gradient goes from `heads` to `weights`, or without those, to any weight."""
    behind = {each for head in heads for each in head.ancestry()}
    fed = _fed_by(behind, weights)
    return [*_unrecorded(log, fed), *_stopped(log, fed), *through_host(log, behind, weights)]


def _fed_by(records: Collection[Lineage], weights: Collection[Lineage] | None) -> list[Lineage]:
    found: dict[Lineage, None] = {}
    for each in sorted(records, key=lambda x: x.position):
        if (each.is_weight and (weights is None or each in weights)) or any(x in found for x in each.parents):
            found[each] = None
    return [each for each in found if not each.is_weight]


def _outermost(log: Log, record: Lineage) -> Site | None:
    """For an op inside a block, the call of the model."""
    calls = [x for x in record.block.root.calls if x.parent is None] if record.block else []  # type: ignore[attr-defined]
    outside = [x.site for x in calls if x.site and not is_inside_record(log, x.stack or x.site)]
    is_direct = (
        record.site
        and not record.site.function.endswith("forward")
        and record.block
        and record.block.root.method is None
    )  # type: ignore[attr-defined]
    return record.site if is_direct or not outside else outside[-1]


def is_inside_record(log: Log, site: Site) -> bool:
    program = flow_of(log).program
    for each in site.outwards():
        syntax = log.sources.expression(each)
        for scope in (x for x in program.around(syntax) if isinstance(x, ast.With)) if syntax else ():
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
    statement = program.statement_of(nodes[0])
    pause = next(
        (
            x
            for x in program.around(statement)
            if isinstance(x, ast.With) and "pause(" in ast.unparse(x.items[0])
        ),
        None,
    )
    if pause:
        yield Break(
            "unrecorded",
            log.sources.place(pause.items[0].context_expr),
            "stops the recording",
            _some(edit.unwrap(pause)),
        )
        return
    siblings = [
        x
        for node in nodes
        if log.sources.parent(x := program.statement_of(node)) is log.sources.parent(statement)
    ]
    ordered = sorted(siblings, key=lambda each: each.lineno)
    header = f"with {edit.spelling(statement, 'autograd')}.record():"
    yield Break("unrecorded", sites[0], "not recorded", _some(edit.enclose(ordered[0], ordered[-1], header)))


def _rebound(log: Log, update: Lineage) -> Break:
    statement, edit = (
        log.sources.enclosing(log.sources.expression(update.site), ast.Assign),
        Editor(log.sources),
    )
    weight = getattr(statement and statement.value, "left", None)
    fix = edit.replace((statement.targets[0], f"{edit.atom(weight)}[:]")) if statement and weight else None
    return Break("rebound", update.site, "makes a new array, which has no gradient attached", _some(fix))


def _stopped(log: Log, fed: list[Lineage]) -> Iterator[Break]:
    edit = Editor(log.sources)
    for each in reversed(fed):
        node = log.sources.expression(each.site)
        if each.op in STOPS and isinstance(node, ast.Call):
            operand = node.args[0] if node.args else getattr(node.func, "value", node)
            yield Break(
                "detached",
                each.site,
                "lets no gradient through",
                _some(edit.replace((node, edit.atom(operand)))),
            )
        elif each.title in ("argmax", "argmin", "round", "sign", "floor", "topk") and each.taped:
            yield Break(
                "discrete",
                each.site,
                f"{each.title} has no gradient",
                [Fix(f"compute the loss from the input of {each.title}", each.site)],
            )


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
    visits = flow.slice([seeds.value_at(log, each.site) for each in entries[:40]]).values()
    reached = {visit.node: visit for visit in reversed(list(visits))}
    for read in reads:
        site = log.site(read.site)
        if (node := log.sources.expression(site)) in reached and isinstance(node, ast.Call):
            back = next((x.node for x in reached[node].onwards() if callee_name(x.node) == "array"), None)
            fix = _without_numpy(edit, node, back)
            advice = Fix("compute this with MXNet's operators, without leaving for NumPy", site)
            yield Break("host", site, "the history ends here", [fix or advice])


def _without_numpy(edit: Editor, read: Any, back: Any) -> Fix | None:
    """Where the way out and back is one expression, the same with our operators."""
    operand = read.func.value if isinstance(read.func, ast.Attribute) else read.args[0]
    if back is None:
        return edit.replace((read, edit.atom(operand))) if callee_name(read) != "asnumpy" else None
    if read not in ast.walk(back) or not back.args:
        return None
    module = edit.text(back.func.value) if isinstance(back.func, ast.Attribute) else "nd"

    class Ours(ast.NodeTransformer):
        def visit_Call(self, call: ast.Call) -> Any:
            self.generic_visit(call)
            name, owner = callee_name(call), ast.unparse(getattr(call.func, "value", call.func))
            if name == "asnumpy":
                return call.func.value  # type: ignore[attr-defined]
            if owner not in ("np", "numpy", "onp"):
                return call
            joined = ", ".join(map(ast.unparse, getattr(call.args[0], "elts", []))) if call.args else ""
            axis = [*call.args[1:], *(each.value for each in call.keywords), ast.Constant(0)][0]
            form = _IN_PLACE_OF | {"concatenate": f"concat({{}}, dim={ast.unparse(axis)})"}
            text = (
                form[name].format(joined) if name in form and joined else ast.unparse(call).partition(".")[2]
            )
            return ast.parse(f"{module}.{text}", mode="eval").body

    return edit.replace((back, ast.unparse(Ours().visit(ast.parse(ast.unparse(back.args[0]), mode="eval")))))


def _some(*fixes: Fix | None) -> list[Fix]:
    return [each for each in fixes if each]
