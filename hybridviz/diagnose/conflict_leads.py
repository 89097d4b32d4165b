"""From the edits that resolve a shape conflict in the graph to the lines of the program that would make them."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from runtime.core import events

from ..flow import Ref, evaluate, flow_of
from ..replay import Log, Node, Step, deciding_steps, shape_text
from .arguments import Written
from .editing import Editor
from .leads import Case, Lead, leads_for, seeds
from .rules import Failure
from .trials import Trial, trial

if TYPE_CHECKING:
    from .suspects import Lineup, Suspect

Working = tuple[float, "Suspect", Trial]
UNVERIFIED = 1.9  # what the source suggests, and the solver has not seen


def conflict_leads(
    failure: Failure, lineup: Lineup, steps: Sequence[Step], working: Sequence[Working]
) -> list[Lead]:
    log, leads, cases = failure.log, [], []
    sides = [({each.node for each in deciding_steps([step])}) for step in steps[:2]]

    def opposite(node: Node, inputs: bool = True) -> list[Ref | None]:
        others = [x for side in sides if node not in side for x in side if inputs or x.role != "input"]
        return [
            seed for each in sorted(others, key=lambda x: -x.position)[:40] for seed in _seeds_of(log, each)
        ]

    for cost, suspect, outcome in working:
        suspect = _kept_inside(log, suspect, opposite(suspect.node, inputs=False))
        node, argument = suspect.node, suspect.argument
        fix = suspect.as_fix(outcome.text)
        fix = replace(fix, checked=bool(fix.edits) and _nothing_else_can_fail(failure, suspect))
        if suspect.shapes and any(_asks_less(other, suspect) for _, other, _ in working):
            continue
        if suspect.shapes:
            worked = seeds.what_worked(log, node)
            found = seeds.seeds_of_input(log, node)
            case = Case(log, found, *suspect.shapes, 0.3 + cost / 2, worked, opposite(node), node.title)
            cases.append(
                replace(
                    case,
                    decided=seeds.last_reshaped(log, node.lineage),
                    remark=_what_it_takes(lineup, node, case.axes, suspect.shapes[0]),
                )
            )
            cases += _trial_calls(log, node, suspect.shapes)
            cost += 2.6 * any(found)
        elif argument and argument.given is not None and not _is_literal(argument.given):
            # Writing a number over a name would leave the name wrong for all else that uses it.
            ref = flow_of(log).ref_at(argument.site)
            for old, new in _numbers(*suspect.values) if ref else ():
                given = [Ref(argument.given, ref and ref.frame)]
                cases.append(Case(log, given, old, new, cost - 0.5, [], opposite(node), argument.keyword))
        leads.append(Lead(cost, suspect.site, suspect.label, fix, culprit=node))
    leads += [*_bucket_keys(failure, lineup.failing), *_switches(failure)]
    return leads + leads_for(
        [*cases, *_around_the_op(failure, lineup.failing, steps, 1.0 if working else 0.3)]
    )


def _what_it_takes(lineup: Lineup, node: Node, axes: list[int], have: Any) -> str:
    """What the model has run on, and whether any multiple of some size would do."""
    from ..session.resolving import Edit

    def resolves(size: int) -> bool:
        shape = tuple(size if at in axes else each for at, each in enumerate(have))
        return trial(lineup.resolver, Edit(shapes={node.outputs[0]: shape}), lineup.failing).ok

    before = [x for x in getattr(lineup.earlier_graph, "inputs", ()) if x.name == node.name]
    said = [f"This model has run on {shape_text(lineup.log.shape(x.outputs[0]))}." for x in before]
    for step in (2, 4, 8, 16, 32, 64) if axes and min(axes) > 1 and len(lineup.upstream) < 400 else ():
        first = -(-have[axes[0]] // step) * step
        if all(map(resolves, (first, first + step, first + 2 * step))):
            return " ".join([*said, f"It needs a multiple of {step}, such as {first}."])
    return " ".join(said)


def _kept_inside(log: Log, suspect: Suspect, opposite: list[Ref | None]) -> Suspect:
    """A caller's number that also sizes the other side is right. The slip is in how it is passed on."""
    inner, flow = suspect.innermost, flow_of(log)
    if not (inner and suspect.through and inner.given and (ref := flow.ref_at(inner.site))):
        return suspect
    others = {each.node for each in flow.slice(opposite)}
    if others.isdisjoint(each.node for each in flow.makers(ref.at(inner.given))):
        return suspect
    new, old = suspect.values
    is_multiple = type(new) is type(old) is int and old and new % old == 0
    new = Written(f"{new // old} * {ast.unparse(inner.given)}") if is_multiple else new
    return replace(
        suspect,
        site=inner.marked,
        argument=inner,
        through=(),
        values=(new, old),
        label=f"{inner.keyword}={old}",
    )


def _switches(failure: Failure) -> Iterator[Lead]:
    """The block that failed has an option that decides which layers it has."""
    flow, block = flow_of(failure.log), failure.call and failure.call.block
    ref = flow.ref_at(block.site) if block and block.method else None
    for frame in flow.callees(ref.at(ref.node.func), ref) if ref and isinstance(ref.node, ast.Call) else ():
        listed = frame.function.args
        for parameter, default in zip(listed.args[::-1], listed.defaults[::-1]):
            now = evaluate(flow, Ref(parameter, frame))
            if ref and type(getattr(default, "value", None)) is bool and now is default.value:
                fix = Editor(failure.log.sources).pass_argument(ref.node, parameter.arg, str(not now))
                yield Lead(2.7, block and block.site, f"leaves {parameter.arg}={now}", fix)


def _asks_less(one: Suspect, other: Suspect) -> bool:
    """Whether `one` changes an input as `other` does, but leaves its batch alone."""
    if one.node is not other.node or not (one.shapes and other.shapes):
        return False
    (have, want), more = one.shapes, other.shapes[1]
    return want != more and want[1:] == more[1:] and want[:1] == have[:1]


def _is_made_up(node: Node) -> bool:
    return bool(node.lineage and not node.lineage.parents and node.lineage.op != "array")


def _trial_calls(log: Log, node: Node, shapes: tuple[Any, Any]) -> Iterator[Case]:
    """An earlier call on zeros or ones only sized the weights, and proves nothing about those sizes."""
    call = node.graph.call
    for graph in () if _is_made_up(node) else log.graphs.values():
        if call and graph.call and graph.call.block is call.block and graph.call.position < call.position:
            for each in graph.inputs[:1]:
                if _is_made_up(each) and (shape := log.shape(each.outputs[0])) and shape[1:] == shapes[1][1:]:
                    yield Case(
                        log,
                        seeds.seeds_of_input(log, each),
                        shape,
                        (shape[0], *shapes[0][1:]),
                        -0.9,
                        subject=each.title,
                    )
                    return


def _bucket_keys(failure: Failure, node: Node) -> Iterator[Lead]:
    """A symbol is built for a batch's key, so that must be what describes the batch."""
    case = Case(failure.log, [seeds.value_at(failure.log, node.site)])
    for key, visit in case.nodes.items():
        holder = failure.log.sources.parent(key)
        if isinstance(holder, ast.keyword) and holder.arg == "bucket_key":
            call: Any = failure.log.sources.parent(holder)
            others = [visit.ref.at(each.value) for each in call.keywords if each is not holder]
            used = [x.node.id for x in case.flow.slice(others).values() if isinstance(x.node, ast.Name)]
            names = [name for name in case.flow.variables_at(visit.ref) if name in used]
            if ast.unparse(key) not in used:
                for rank, name in enumerate(sorted(names, key=used.count, reverse=True)[:6]):
                    fix = case.edit.replace((key, name))
                    yield case.lead(0.5 + rank / 10, visit, "is not what the batch's shapes come from", fix)


def _is_literal(node: Any) -> bool:
    return not any(isinstance(each, ast.Name) for each in ast.walk(node))


def _numbers(new: Any, old: Any) -> list[tuple[int, int]]:
    olds = old if isinstance(old, tuple) else (old,)
    news = new if isinstance(new, tuple) else (new,) * len(olds)
    return list(dict.fromkeys((a, b) for a, b in zip(olds, news) if type(a) is type(b) is int and a != b))


def _seeds_of(log: Log, node: Node) -> list[Ref | None]:
    if node.role in ("input", "constant"):
        return [] if node.lineage and node.lineage.is_learned else seeds.seeds_of_input(log, node)
    site = node.param.site if node.param else node.layer.site if node.layer else None
    return [flow_of(log).ref_at(site)]


def _around_the_op(failure: Failure, node: Node, steps: Sequence[Step], doubt: float) -> Iterator[Case]:
    """Each operand, with the size that it would need. This finds what no single attribute explains."""
    log, stack = failure.log, failure.stack
    is_there = stack and node.site and (stack.file, stack.line) == (node.site.file, node.site.line)
    ref = seeds.value_at(log, stack if is_there else node.site)
    if ref is None:
        return
    data = [value for value in node.inputs if not value.node.param]
    parts = seeds.operands(ref, len(data))
    if node.layer and node.layer.is_a("Loss") and node.op == "reshape_like":  # It takes the label first.
        parts.reverse()
    sizes = [step.value for step in steps[:2]]
    for value, part in zip(data, parts):
        shape, others = log.shape(value), [log.shape(each) for each in data if each is not value]
        if not shape or None in shape:
            continue
        wanted = (
            [
                tuple(new if n == old else n for n in shape)
                for old, new in (sizes, sizes[::-1])
                if old in shape
            ]
            if len(sizes) == 2 and all(sizes)
            else []
        )
        wanted += [each for each in others if each and None not in each and len(each) != len(shape)][
            : len(data) == 2
        ]
        wanted = [
            each
            for each in others
            if each != shape and each and None not in each and sorted(each) == sorted(shape)
        ] or wanted
        if node.op == "pick" and value is data[-1] and others[0] and len(others[0]) == len(shape) + 1:
            axis = int(node.attrs.get("axis", -1)) % len(others[0])
            wanted = [others[0][:axis] + others[0][axis + 1 :]]
        opposite = [each for each in parts if each != part]
        kind = "rank" if failure.error.fields["kind"] == "rank" else ""
        for want in wanted or [None]:
            yield Case(log, [part], shape, want, UNVERIFIED, [], opposite, node.title, kind, doubt=doubt)


def _nothing_else_can_fail(failure: Failure, suspect: Suspect) -> bool:
    """Whether the solver's verdict is the whole story: no earlier call used the model, and only prints remain."""
    log, call = failure.log, failure.call
    if call is None or failure.stack is None or not (suspect.argument and suspect.argument.is_literal):
        return False
    if sum(each.parent is None for each in log.calls.values()) > 1 or log.events_of(events.CheckpointUsed):
        return False
    for each in call.outwards():
        parent = each.parent and each.parent.block
        if parent and parent.method is None and parent.members[-1:] != [each.block]:
            return False
    sites = list(failure.stack.outwards())
    sites = sites[: max((at + 1 for at, x in enumerate(sites) if x.function == "<module>"), default=0)]
    if not sites or call.block.is_a("Loss") or (call.block.method is None and not failure.node.layer):  # type: ignore[union-attr]
        return False
    program = flow_of(log).program
    for site in sites:
        node = log.sources.expression(site)
        statement, scope = program.statement_of(node), program.scope_of(node)
        if node is None or statement not in scope.body:
            return False
        done = set(ast.walk(node))
        rest = [
            x for later in scope.body[scope.body.index(statement) :] for x in ast.walk(later) if x not in done
        ]
        if not all(map(_is_inert, rest)):
            return False
    return True


def _is_inert(node: Any) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", "") == "print"
    if isinstance(node, ast.Attribute):
        return node.attr == "shape"
    return isinstance(node, ast.Expr | ast.Return | ast.Name | ast.Constant | ast.expr_context)
