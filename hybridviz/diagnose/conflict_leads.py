"""Leads for a shape conflict: from the graph edits that resolve it to the lines that would make them."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ..flow import Ref, evaluate, flow_of
from ..flow.syntax import DEFINITIONS, constant_of, defaults_in, variable_name
from ..replay import Call, Lineage, Log, Node, Site, Step, Value, deciding_steps, shape_text
from ..replay.model import Sizes
from ..schema import events
from .arguments import Written
from .edit_checks import Trial, trial
from .editing import Editor
from .leads import Case, Lead, leads_for, on_their_face, seeds
from .leads.case import Shape
from .leads.costs import FAIR, NUDGE, REMOTE, WEAK
from .leads.observed_values import known_shape
from .records import data_shape_lead
from .rules import Failure

if TYPE_CHECKING:
    from .candidate_edits import Lineup, Suspect

Working = tuple[float, "Suspect", Trial]

# Costs, on the scale of `leads.costs`.
UNVERIFIED = REMOTE  # The source suggests it, and the solver has not seen it.
WHATEVER_THE_SIZES = WEAK  # The line looks wrong and flows into the op, but no size points to it.
COINCIDENCE = 0.3  # More, for a number that may only happen to be such a size,
COINCIDENCE_BESIDE_EDIT = 1.0  # and more still if the solver has found an edit.
INTO_INPUT = 0.3  # More, for following an input into the source,
SHARE_OF_INPUT = 0.5  # beside this share of what its new shape costs, as the source adds its own evidence.
SUPERSEDED = 2.6  # More, for the input itself, once the source shows where it comes from.
BEHIND_NAME = -0.5  # The number behind a name is better changed than the name.
TRIAL_CALL = -0.9  # Below the scale: made-up data sized the weights, and real data does not fit them.
UNTRIED_SWITCH = 2.7  # Above the scale: nothing shows what the other value of the option would build.

MAX_OPPOSITE = 40
MAX_KEYS = 6
MAX_OPS_FOR_MULTIPLES = 400
_MULTIPLES = (2, 4, 8, 16, 32, 64)


def conflict_leads(
    failure: Failure, lineup: Lineup, steps: Sequence[Step], working: Sequence[Working]
) -> list[Lead]:
    log = failure.log
    leads: list[Lead] = []
    cases: list[Case] = []
    for cost, suspect, outcome in working:
        suspect = _kept_inside(log, suspect, _opposite(log, steps, suspect.node, with_inputs=False))
        if any(_asks_less(other, suspect) for _, other, _ in working):
            continue
        fix = suspect.as_fix(outcome.text)
        fix = replace(fix, checked=bool(fix.edits) and _nothing_else_can_fail(failure, suspect))
        if suspect.shapes:
            case = _input_case(
                lineup, steps, suspect.node, suspect.shapes, INTO_INPUT + SHARE_OF_INPUT * cost
            )
            cases += [case, *_trial_calls(log, suspect.node, suspect.shapes)]
            has_run = lineup.earlier_graph is not None
            leads += filter(None, [data_shape_lead(log, suspect.node.lineage, suspect.shapes[1], has_run)])
            cost += SUPERSEDED * any(case.seeds)
        else:
            cases += _argument_cases(log, steps, suspect, cost + BEHIND_NAME)
        leads.append(Lead(cost, suspect.site, suspect.label, fix, culprit=suspect.node))
    leads += [*_bucket_keys(failure, lineup.failing), *_switches(failure)]
    leads += on_their_face(Case(log, [seeds.value_at(log, failure.stack)], cost=WHATEVER_THE_SIZES))
    doubt = COINCIDENCE_BESIDE_EDIT if working else COINCIDENCE
    return leads + leads_for([*cases, *_around_the_op(failure, lineup.failing, steps, doubt)])


def _opposite(log: Log, steps: Sequence[Step], node: Node, with_inputs: bool = True) -> list[Ref | None]:
    """The expressions that decide the side of the conflict that `node` is not on."""
    sides = [{each.node for each in deciding_steps([step])} for step in steps[:2]]
    others = [x for side in sides if node not in side for x in side if with_inputs or x.role != "input"]
    others.sort(key=lambda each: -each.position)
    return [seed for each in others[:MAX_OPPOSITE] for seed in _seeds_of(log, each)]


def _input_case(
    lineup: Lineup, steps: Sequence[Step], node: Node, shapes: tuple[Sizes, Sizes], cost: float
) -> Case:
    log, worked = lineup.log, seeds.what_worked(lineup.log, node)
    case = Case(
        log, seeds.seeds_of_input(log, node), *shapes, cost, worked, _opposite(log, steps, node), node.title
    )
    _from_lineage(case, node.lineage)
    case.remark = _what_it_takes(lineup, node, case.axes, case.have)
    return case


def _from_lineage(case: Case, record: Lineage | None) -> Case:
    """The source loses a value inside a container of layers, where lineage does not."""
    case.decided = seeds.last_reshaped(record, case.axes)
    if case.decided and case.decided.block:
        case.seeds = [*case.seeds, seeds.value_at(case.log, case.decided.site)]
    return case


def _argument_cases(log: Log, steps: Sequence[Step], suspect: Suspect, cost: float) -> Iterator[Case]:
    """Writing a number over a name would leave the name wrong for all else that uses it."""
    argument = suspect.argument
    if not (argument and argument.given) or argument.is_literal or argument.gives_input_for_output:
        return
    if call := flow_of(log).ref_at(argument.site):
        for old, new in _numbers(*suspect.values):
            opposite = _opposite(log, steps, suspect.node)
            yield Case(log, [call.at(argument.given)], old, new, cost, [], opposite, argument.keyword)


def _what_it_takes(lineup: Lineup, node: Node, axes: list[int], have: Shape) -> str:
    """What the model has run on, and whether any multiple of some size would do."""
    from ..session.edited_graphs import Edit

    def resolves(size: int) -> bool:
        shape = tuple(size if at in axes else each for at, each in enumerate(have))
        return trial(lineup.resolver, Edit(shapes={node.outputs[0]: shape}), lineup.failing).ok

    inputs = lineup.earlier_graph.inputs if lineup.earlier_graph else []
    before = [lineup.log.shape(each.outputs[0]) for each in inputs if each.name == node.name]
    said = [f"This model has run on {shape_text(shape)}." for shape in before]
    is_spatial = axes and min(axes) > 1
    for step in _MULTIPLES if is_spatial and len(lineup.upstream) < MAX_OPS_FOR_MULTIPLES else ():
        first = math.ceil(have[axes[0]] / step) * step
        if all(map(resolves, (first, first + step, first + 2 * step))):
            if resolves(first + 1):  # Then it is only too small.
                break
            return " ".join([*said, f"It needs a multiple of {step}, such as {first}."])
    return " ".join(said)


def _kept_inside(log: Log, suspect: Suspect, opposite: list[Ref | None]) -> Suspect:
    """A caller's number that also sizes the other side is right. The slip is in how it is passed on."""
    inner, flow = suspect.innermost, flow_of(log)
    if suspect.argument and suspect.argument.renames:
        return suspect  # That is such a slip already.
    if not (inner and suspect.through and inner.given and (ref := flow.ref_at(inner.site))):
        return suspect
    others, given = flow.slice(opposite), ref.at(inner.given)
    if {each.node for each in others}.isdisjoint(each.node for each in flow.makers(given)):
        return suspect
    is_default = suspect.argument and suspect.argument.given is None
    if is_default and not any(each in others for each in flow.copies(given) if each.frame):
        return suspect  # Other calls only fall back on the same default.
    new, old = suspect.values
    if type(new) is int and type(old) is int and old and new % old == 0:
        new = Written(f"{new // old} * {ast.unparse(inner.given)}")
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
    if not (block and block.method and (made := flow.ref_at(block.site))):
        return
    for frame in flow.frames_of(made):
        for parameter, default in defaults_in(frame.function.args).items():
            now = constant_of(default)
            if type(now) is bool and evaluate(flow, Ref(parameter, frame)) is now:
                fix = Editor(failure.log.sources).pass_argument(made.node, parameter.arg, str(not now))
                yield Lead(UNTRIED_SWITCH, block.site, f"leaves {parameter.arg}={now}", fix)


def _asks_less(one: Suspect, other: Suspect) -> bool:
    """Whether `one` changes an input as `other` does, but leaves its batch alone."""
    if one.node is not other.node or not (one.shapes and other.shapes):
        return False
    (have, want), more = one.shapes, other.shapes[1]
    return want != more and want[1:] == more[1:] and want[:1] == have[:1] and more != have[::-1]


def _is_made_up(node: Node) -> bool:
    return bool(node.lineage and not node.lineage.parents and node.lineage.op != "array")


def _trial_calls(log: Log, node: Node, shapes: tuple[Sizes, Sizes]) -> Iterator[Case]:
    """An earlier call on zeros or ones only sized the weights, and proves nothing about those sizes."""
    call, (have, want) = node.graph.call, shapes
    if call is None or _is_made_up(node):
        return
    for graph in log.graphs.values():
        is_earlier = graph.call and graph.call.block is call.block and graph.call.position < call.position
        if not (is_earlier and graph.inputs and _is_made_up(data := graph.inputs[0])):
            continue
        if (shape := log.shape(data.outputs[0])) and shape[1:] == want[1:]:
            found = seeds.seeds_of_input(log, data)
            yield Case(log, found, shape, (shape[0], *have[1:]), TRIAL_CALL, subject=data.title)
            return


def _bucket_keys(failure: Failure, node: Node) -> Iterator[Lead]:
    """A symbol is built for a batch's key, so that must be what describes the batch."""
    case = Case(failure.log, [seeds.value_at(failure.log, node.site)])
    for key, visit in case.nodes.items():
        call = case.parent(holder := case.parent(key))
        if not (
            isinstance(holder, ast.keyword) and holder.arg == "bucket_key" and isinstance(call, ast.Call)
        ):
            continue
        others = [visit.ref.at(each.value) for each in call.keywords if each is not holder]
        used = [variable_name(each.node) for each in case.flow.slice(others)]
        if ast.unparse(key) in used:
            continue
        names = [name for name in case.flow.variables_at(visit.ref) if name in used]
        for rank, name in enumerate(sorted(names, key=used.count, reverse=True)[:MAX_KEYS]):
            cost, fix = FAIR - NUDGE + rank * NUDGE, case.edit.replace((key, name))
            yield case.lead(cost, visit, "is not what the batch's shapes come from", fix)


def _numbers(new: object, old: object) -> list[tuple[int, int]]:
    """Each number of `old` that changes, with what it becomes."""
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
    sizes = [step.value for step in steps[:2] if step.value]
    is_alone = len(node.inputs) == 1 and len(sizes) == 2
    if node.layer and is_alone and sizes[1] not in (log.shape(node.inputs[0]) or ()):
        # The other size is a setting's. That may be a list, which no trial changes.
        yield Case(log, [flow_of(log).ref_at(node.layer.site)], sizes[1], sizes[0], UNVERIFIED + doubt)
    kind = "rank" if failure.error.fields["kind"] == "rank" else ""
    for value, part in zip(data, parts):
        if shape := known_shape(log.shape(value)):
            opposite = [each for each in parts if each != part]
            wanted = _wanted_shapes(log, node, data, value, shape, steps)
            for want in wanted or (None,):
                case = Case(log, [part], shape, want, UNVERIFIED, [], opposite, node.title, kind, doubt=doubt)
                yield _from_lineage(case, value.node.lineage or _made_from(value))


def _made_from(value: Value) -> Lineage | None:
    """The lineage of the input behind `value`, past the ops that a built-in layer or a loss ran on it."""
    node = value.node
    while node.layer and node.inputs:
        node = node.inputs[0].node
    return node.lineage


def _wanted_shapes(
    log: Log, node: Node, data: list[Value], value: Value, shape: Shape, steps: Sequence[Step]
) -> list[Sizes]:
    """What `value`, one of the op's `data`, might have to be."""
    others = [log.shape(each) or () for each in data if each is not value]
    if node.op == "pick" and value is data[-1] and others and len(others[0]) == len(shape) + 1:
        axis = int(node.attrs.get("axis", -1)) % len(others[0])
        return [others[0][:axis] + others[0][axis + 1 :]]
    known = [each for each in map(known_shape, others) if each]
    if reordered := [each for each in known if each != shape and sorted(each) == sorted(shape)]:
        return [*reordered]
    sizes = [step.value for step in steps[:2]]
    changes = [sizes, sizes[::-1]] if len(sizes) == 2 and all(sizes) else []
    resized = [tuple(new if size == old else size for size in shape) for old, new in changes if old in shape]
    if changes and len(shape) <= 3 and all(size in shape for size in sizes):
        resized.append(tuple(dict(changes).get(size, size) for size in shape))
    return [*resized, *(each for each in known if len(each) != len(shape) and len(data) == 2)]


def _nothing_else_can_fail(failure: Failure, suspect: Suspect) -> bool:
    """Whether the solver's verdict is the whole story: the model is called once, and only prints remain."""
    log, call = failure.log, failure.call
    if call is None or failure.stack is None or not (suspect.argument and suspect.argument.is_literal):
        return False
    if sum(each.parent is None for each in log.calls.values()) > 1 or log.events_of(events.CheckpointUsed):
        return False
    is_in_layer = failure.node is not None and failure.node.layer is not None
    if call.block.is_a("Loss") or (call.block.method is None and not is_in_layer):
        return False
    sites = list(failure.stack.outwards())
    while sites and sites[-1].function != "<module>":  # what ran the script
        sites.pop()
    is_last = bool(sites) and all(map(_is_last_in_container, call.outwards()))
    return is_last and all(_only_prints_remain(log, site) for site in sites)


def _is_last_in_container(call: Call) -> bool:
    """True too where its caller is the user's code, or nobody."""
    parent = call.parent.block if call.parent else None
    return parent is None or parent.method is not None or parent.members[-1:] == [call.block]


def _only_prints_remain(log: Log, site: Site) -> bool:
    """In the function of `site`, after its expression."""
    program, node = flow_of(log).program, log.sources.expression(site)
    if node is None:
        return False
    statement, scope = program.statement_of(node), program.scope_of(node)
    if not isinstance(scope, (*DEFINITIONS, ast.Module)) or statement not in scope.body:
        return False
    done, later = set(ast.walk(node)), scope.body[scope.body.index(statement) :]
    return all(each in done or _is_inert(each) for line in later for each in ast.walk(line))


def _is_inert(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return variable_name(node.func) == "print"
    if isinstance(node, ast.Attribute):
        return node.attr == "shape"
    return isinstance(node, ast.Expr | ast.Return | ast.Name | ast.Constant | ast.expr_context)
