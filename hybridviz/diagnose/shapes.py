"""Shape conflicts: both chains, the line that most likely caused it, and a fix that was checked."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ..flow import flow_of
from ..flow.syntax import last_word
from ..replay import Block, Log, Node, Param, Site, Step, shape_text
from . import layer_arguments
from .arguments import argument_of, assigned_to, deciding_line, decisions, route
from .chain_text import spine
from .conflict_leads import conflict_leads
from .conflict_text import facts_of, title_of
from .edit_checks import Trial, trial
from .editing import Editor
from .finding import Finding, Fix, Mark, mark, marks
from .leads import Case, Lead, leads_for, seeds, settle
from .leads.case import Shape
from .leads.costs import IN_VAIN, NUDGE, PLAUSIBLE, POSSIBLE
from .leads.ranking import any_cheaper, candidates
from .precedence import GENERAL
from .rules import Failure, explains

if TYPE_CHECKING:
    from .candidate_edits import Lineup, Suspect

MAX_WORK = 60_000  # nodes solved again for one diagnosis, which takes about two seconds
MAX_WORKING, MAX_SHAPES = 10, 3
# Costs, on the scale of `leads.costs`.
FAR_FETCHED = 3.2  # From here on, a lead that the solver has not tried is not blamed.
CONSTRUCTOR = 0.5  # An argument that sizes a parameter is a likely slip,
CONSTRUCTOR_BESIDE_EDIT = 3.0  # but an edit to the model that the solver has tried comes first.
MAX_EXTRA_COST = 1.5  # A second fix that costs this much more than the first is not worth offering.


@explains("shape-conflict", rank=GENERAL)
def shape_conflict(failure: Failure) -> Finding | None:
    from ..session.edited_graphs import Resolver
    from .candidate_edits import Lineup

    log, node, fields = failure.log, failure.node, failure.error.fields
    if node is None:
        return None
    steps = _unpacked(log, node, [log.steps[each] for each in fields["steps"] if each in log.steps])
    finding = Finding("shape-conflict", "error", title_of(log, node, steps, fields), symptom=node)
    finding.related = marks((node.site or failure.site, "fails here"))
    finding.facts = facts_of(log, node, steps)
    lineup = Lineup(Resolver(log, node.graph), node, steps, fields["kind"], fields.get("divisor"))
    if not (_blame_layout(finding, lineup) or _blame_broadcast(finding, lineup)):
        _blame(failure, finding, lineup, steps)
    _blame_reuse(finding, lineup, steps)
    finding.cause = finding.cause or mark(failure.site, "possible cause")
    _add_context(finding, lineup, steps)
    return finding


def _unpacked(log: Log, node: Node, steps: list[Step]) -> list[Step]:
    """Where an RNN's packed parameters have the wrong length, it is their input size that clashes."""
    if node.op != "RNN" or not node.layer or not steps or steps[0] not in (log.dims(node.inputs[1]) or ()):
        return steps
    weights = [each for each in node.graph.nodes.values() if each.param and each.param.parent is node.layer]
    first = [each.outputs[0] for each in weights if each.param and each.param.key == "l0_i2h_weight"]
    sizes = [dims[-1] for value in (*first[:1], node.inputs[0]) if (dims := log.dims(value)) and dims[-1]]
    return [step for step in sizes if step] if len(sizes) == 2 else steps


def _blame(failure: Failure, finding: Finding, lineup: Lineup, steps: list[Step]) -> None:
    working = [
        (cost, replace(suspect, label=_effect(lineup, suspect.node) or suspect.label), outcome)
        for cost, suspect, outcome in _working(lineup, lineup.suspects())
    ]
    leads = conflict_leads(failure, lineup, steps, working)
    blames_model = working and (working[0][1].node.role != "input" or lineup.earlier_graph)
    leads += _constructor_leads(lineup.log, steps, CONSTRUCTOR_BESIDE_EDIT if blames_model else CONSTRUCTOR)
    if (working or any_cheaper(leads, FAR_FETCHED)) and (best := settle(finding, leads)):
        through = next((suspect.through for _, suspect, _ in working if suspect.site is best.site), ())
        finding.related += marks(*((site, "passed on to the layer here") for site in through[:1]))
    else:
        finding.candidates = candidates(leads)
        _blame_last_change(finding, lineup, steps)


def _blame_last_change(finding: Finding, lineup: Lineup, steps: list[Step]) -> None:
    """With no edit to go by, the op that last decided one of the two sizes."""
    node = lineup.failing
    changers = [
        link for step in steps[:2] for link in spine(step)[-1:] if link.step.node not in lineup.shared
    ]
    blamed = max(changers, key=lambda link: (link.step.node.param is None, link.step.position), default=None)
    if blamed and blamed.step.node is not node and lineup.kind != "rank":
        step, site = blamed.step, blamed.site
        site = deciding_line(lineup.log.sources, site, [step.low]) if step.node.origin else site
        finding.cause = mark(site, f"possible cause: {step.text} is decided here")
        finding.culprit = step.node
    else:
        finding.cause = mark(node.layer.site if node.layer else node.site, "possible cause")
    finding.details.append(
        "No edit to one setting or one input that was tried resolves this. An op may be missing or misplaced."
    )
    wanted = " and ".join(step.text for step in steps[:2])
    advice = f"make {wanted} agree" if len(steps) > 1 else "reshape or transpose the input"
    finding.fixes = [Fix(f"{advice} before {node.title}", node.site)]


def _constructor_leads(log: Log, steps: list[Step], cost: float) -> Iterator[Lead]:
    """A block puts a constructor argument into its parameters' shapes, and into code that no check sees."""
    for step, other in zip(steps[:2], steps[1::-1]) if len(steps) > 1 else ():
        source = spine(step)[0].step
        param, dims = source.node.param, log.dims(source.node.outputs[0]) or []
        shape = argument_of(log.sources, param.site, "shape", ()) if param and source in dims else None
        entries = getattr(shape and shape.given and assigned_to(shape, shape.given), "elts", ())
        if not param or not shape or len(entries) != len(dims) or source.low != step.low:
            continue
        passed = assigned_to(shape, entries[dims.index(source)])
        if callers := route(replace(shape, given=passed), may_compute=True)[1:]:
            argument = decisions(callers)[0]
            label = f"makes {param.short_path} {shape_text(param.at().shape)}"
            yield Lead(cost, argument.marked, label, argument.fix(other.low), culprit=source.node)
            return


def _working(lineup: Lineup, suspects: list[Suspect]) -> list[tuple[float, Suspect, Trial]]:
    """The edits that resolve the conflict, the cheapest first: one for each line, more for inputs."""
    found: dict[tuple[Node, object], tuple[float, Suspect, Trial]] = {}
    tried: dict[str, Trial] = {}  # The lines on one argument's way down all make the same edit.
    for suspect in suspects:
        best = min((cost for cost, *_ in found.values()), default=math.inf)
        if lineup.resolver.work > MAX_WORK:
            break
        key = suspect.node, suspect.shapes
        is_far_fetched = suspect.cost > best + MAX_EXTRA_COST and not suspect.shapes
        is_plenty = sum(node is suspect.node for node, _ in found) >= MAX_SHAPES
        if is_far_fetched or is_plenty or (key in found and found[key][0] <= suspect.cost):
            continue
        edit = suspect.edit()
        outcome = tried[edit.key] = tried.get(edit.key) or trial(lineup.resolver, edit, lineup.failing)
        if outcome.ok:
            only_hides = _only_broadcasts(lineup, outcome) or _moves_both(lineup, suspect, outcome)
            cost = suspect.cost + IN_VAIN * only_hides
            if key not in found or cost < found[key][0]:
                found[key] = cost, suspect, outcome
    return sorted(found.values(), key=lambda each: each[0])[:MAX_WORKING]


def _only_broadcasts(lineup: Lineup, outcome: Trial) -> bool:
    """Shrinking an axis to 1 silences most conflicts, and mends none."""
    may_broadcast = lineup.kind == "equal" and lineup.failing.op != "reshape_like"
    for value in lineup.failing.inputs if may_broadcast else ():
        before, after = lineup.log.shape(value) or (), outcome.solution.shapes.get(value) or ()
        if after.count(1) > before.count(1) and len(after) == len(before) and not value.node.param:
            return 1 not in lineup.clashing
    return False


def _moves_both(lineup: Lineup, suspect: Suspect, outcome: Trial) -> bool:
    """A setting that changes every operand can hide a difference in rounding. An input may well do that."""
    log, operands = lineup.log, [value for value in lineup.failing.inputs if not value.node.param]
    moved = [outcome.solution.shapes.get(value, log.shape(value)) != log.shape(value) for value in operands]
    return len(moved) > 1 and all(moved) and suspect.node.role not in ("input", "constant")


def _effect(lineup: Lineup, node: Node) -> str | None:
    """How a window changed the size, if it did: "16 → 14"."""
    for step in lineup.steps:
        if step.node is node and step.rule == "window" and step.premises and step.premises[0].low != step.low:
            return f"{step.premises[0].text} → {step.text}"
    return None


def _blame_layout(finding: Finding, lineup: Lineup) -> bool:
    """A recurrent layer whose state, or what follows it, would fit if time and batch changed places."""
    from ..session.edited_graphs import Edit

    log = lineup.log
    node = next((each for each in reversed(lineup.upstream) if each.op == "RNN"), None)
    data = log.shape(node.inputs[0]) if node else None
    if not node or not data or len(data) != 3 or set(lineup.clashing) != set(data[:2]) or node.layer is None:
        return False
    argument = layer_arguments.layer_argument(log, node.layer, "layout")
    if argument is None or (argument.given is not None and not _has_fixed_state(lineup, node)):
        return False
    swapped = Edit(shapes={node.inputs[0]: (data[1], data[0], data[2])})
    outcome = trial(lineup.resolver, swapped, lineup.failing)
    if not outcome.ok:
        return False
    now, other = ("NTC", "TNC") if node.inputs[0].node.layer is node.layer else ("TNC", "NTC")
    label = f"likely cause: layout={now}" + " by default" * (argument.given is None)
    finding.cause, finding.culprit = Mark(argument.marked, label), node
    finding.details.append(
        f"In layout {now}, axis {now.index('T')} is time and axis {now.index('N')} is the batch."
    )
    if node is lineup.failing:
        finding.title = (
            f"{node.layer.path} takes its data for a batch of {data[1]}, but its state is for {data[0]}"
        )
        finding.fixes = [argument.fix(other, None, outcome.text)]
    else:
        finding.fixes = [
            Fix(f"pass {node.layer.short_path} its input with .swapaxes(0, 1)", node.site, outcome.text),
            Fix(f"{argument.rewritten(other)}, and then pick time steps along axis 1", argument.marked),
        ]
    return True


def _has_fixed_state(lineup: Lineup, node: Node) -> bool:
    """Whether `node` failed on a state that was not sized by an axis of some array, which may be the slip."""
    sizes = flow_of(lineup.log).slice(seeds.made_at(lineup.log, node.inputs[2].node.lineage))
    return node is lineup.failing and not any(last_word(each.node) == "shape" for each in sizes)


def _blame_reuse(finding: Finding, lineup: Lineup, steps: list[Step]) -> None:
    """One layer is used in two places, and its first use sized its weights."""
    node, layer = lineup.failing, lineup.failing.layer
    if layer is None or node.call is None or not _clashes_on_inferred_size(lineup, steps):
        return
    calls = [each for each in layer.calls if each.outermost is node.call.outermost]
    if calls[0] is node.call:
        return
    first = calls[0]
    finding.details.append(f"{layer.path} is used more than once, and its first use fixed this size.")
    # It may be a block around the layer that is used twice.
    site = node.site
    for outer in (each for each in node.call.outwards() if each.parent and each.parent.block.method):
        uses = [each for each in outer.block.calls if each.outermost is outer.outermost]
        if uses[0] is not outer:
            layer, first, site = outer.block, uses[0], outer.site
    siblings = layer.parent.members if layer.parent else []
    idle = [each for each in siblings if isinstance(each, Block) and each.cls == layer.cls and not each.calls]
    is_in_container = layer.parent is not None and layer.parent.method is None
    site = layer.site if is_in_container else site
    if not is_in_container:
        finding.related += marks((first.site, "its first use"))
    own = (
        f"call {idle[0].short_path} here" if idle and not is_in_container else "make a new layer for each use"
    )
    checked = [each for each in finding.fixes if each.evidence]
    if idle or is_in_container or not checked:
        finding.cause, finding.culprit = mark(site, f"likely cause: uses {layer.short_path} again"), node
        edit = _calling(lineup.log, site, idle[0], own) if idle and not is_in_container else None
        finding.fixes = [edit or Fix(own, site), *checked[:1]]
    else:
        finding.fixes.append(Fix(own, site))


def _clashes_on_inferred_size(lineup: Lineup, steps: list[Step]) -> bool:
    clashing = {step.cell for step in steps}
    for weight in (value for value in lineup.failing.inputs if value.node.param):
        cells = lineup.log.cells_of(weight.shape_cell) or ()
        declared = lineup.resolver.declared(weight.node)
        if any(cell in clashing and (not declared or declared[at] is None) for at, cell in enumerate(cells)):
            return True
    return False


def _calling(log: Log, site: Site | None, layer: Block, text: str) -> Fix | None:
    """Call `layer` in the place of its sibling."""
    call = log.sources.expression(site)
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
        return None
    return Editor(log.sources).replace((call.func, f"{ast.unparse(call.func.value)}.{layer.key}"), text=text)


def _blame_broadcast(finding: Finding, lineup: Lineup) -> bool:
    """An op that needs equal shapes, given some that would broadcast."""
    from ..session.edited_graphs import Edit

    node = lineup.failing
    if not node.op.startswith("elemwise_") or "broadcasts" in node.attrs:
        return False
    name = node.op.replace("elemwise_", "broadcast_")
    outcome = trial(lineup.resolver, Edit(ops={node: name}), node)
    if outcome.ok:
        finding.cause, finding.related = mark(node.site, "needs equal shapes"), []
        finding.details.append("Between Symbols, MXNet's arithmetic operators do not broadcast.")
        finding.fixes = [Fix(f"call F.{name}", node.site, outcome.text)]
    return outcome.ok


def _add_context(finding: Finding, lineup: Lineup, steps: list[Step]) -> None:
    log, node = lineup.log, lineup.failing
    shown = {(each.site.file, each.site.line) for each in (finding.cause, *finding.related) if each}
    if node.layer and node.layer.site and (node.layer.site.file, node.layer.site.line) not in shown:
        finding.related.append(Mark(node.layer.site, f"{node.layer.short_path} is made here"))
    for step in steps[:2]:
        param, dims = step.node.param, log.dims(step.node.outputs[0]) or []
        learned = param.learned(dims.index(step)) if param and step in dims else None
        if param and learned and learned.step and lineup.resolver.is_fixed(param, dims.index(step)):
            _show_earlier_call(finding, log, learned.step, param.short_path)
    loss = (
        next((call.block for call in node.call.outwards() if call.block.is_a("Loss")), None)
        if node.call
        else None
    )
    same = len({log.shape(value) for value in node.inputs}) == 1
    if (
        loss
        and node.op == "pick"
        and same
        and (argument := layer_arguments.layer_argument(log, loss, "sparse_label"))
    ):
        finding.details.append(f"{loss.cls} takes class indices by default, and these labels look one-hot.")
        finding.fixes.insert(0, argument.fix(False))
        finding.cause = Mark(argument.marked, "likely cause: takes class indices")


def _show_earlier_call(finding: Finding, log: Log, step: Step, name: str) -> None:
    source, call = spine(step)[0].step, step.node.graph.call
    data = log.shape(source.node.outputs[0])
    finding.details.append(
        f"An earlier call, on {source.node.title} {shape_text(data)}, fixed this size of {name} "
        f"at {step.text}. Deferred initialization happens once."
    )
    made = deciding_line(log.sources, source.node.origin and source.node.origin.shape, [source.low])
    finding.related += marks(
        (call.outermost.site if call else None, f"an earlier call fixed {step.text}"), (made, "its input")
    )


@explains("shape-conflict")
def custom_op_output(failure: Failure) -> Finding | None:
    """What a custom op computed does not fit the array that its `infer_shape` asked for."""
    log, node, fields = failure.log, failure.node, failure.error.fields
    if node is None or "op_type" not in fields:
        return None
    declared, computed = (shape_text(log.shape(value)) for value in (node.inputs[0], node.inputs[-1]))
    rule = failure.site_in("declared_by")
    title = (
        f"the custom operator {fields['op_type']} declares an output of {declared}, but computes {computed}"
    )
    if rule is None:
        cause = mark(failure.site_in("prop") or failure.site, "its Prop has no infer_shape")
        details = ["Without infer_shape, every output has the shape of the first input."]
    else:
        cause, details = mark(rule, f"declares {declared}"), []
    fix = Fix(f"make infer_shape give {computed} for this output", cause.site if cause else None)
    related = marks((failure.site, f"computes {computed}"))
    return Finding("custom-op-shape", "error", title, cause, related, details=details, fixes=[fix])


@explains("parameter-shape-conflict")
def parameter_shape(failure: Failure) -> Finding | None:
    param = failure.param
    if param is None:
        return None
    held, offered = param.at(failure.position).shape, tuple(failure.error.fields["shape"])
    title = f"{param.path} has the shape {shape_text(held)}, which does not fit {shape_text(offered)}"
    axes = [
        axis for axis, pair in enumerate(zip(held or (), offered)) if None not in pair and pair[0] != pair[1]
    ]
    learned = param.learned(axes[0]) if axes else None
    decided = (
        (learned.site, f"fixed at {shape_text(learned.shape)} here")
        if learned
        else (param.site, "declared here")
    )
    fixes = [Fix(f"give it {shape_text(held)}", failure.site)]
    if held and offered == held[::-1]:
        fixes = [Fix("transpose it: the axes are in the other order", failure.site)]
    fixes.append(Fix(f"declare {param.short_path} as {shape_text(offered)}", param.site))
    cause = mark(failure.site, f"gives it {shape_text(offered)}")
    finding = Finding("parameter-shape-conflict", "error", title, cause, marks(decided), fixes=fixes)
    leads = _parameter_leads(failure, param, offered, axes[0] if axes and not learned else None)
    finding.candidates = candidates(leads)
    if any_cheaper(leads, POSSIBLE + NUDGE):
        finding.related = marks((failure.site, "fails here"), decided)
        settle(finding, leads)
    return finding


def _parameter_leads(failure: Failure, param: Param, offered: Shape, declared_axis: int | None) -> list[Lead]:
    """Either what is given is wrong, or a size that was declared."""
    log, held = failure.log, param.at(failure.position).shape or ()
    known = tuple(size or other for size, other in zip(held, offered))
    given = seeds.operands(ref, 1) if (ref := seeds.value_at(log, failure.stack)) else []
    cases = [Case(log, given, offered, known, PLAUSIBLE, subject=param.short_path)]
    if declared_axis is not None and sorted(known) != sorted(offered):
        declaration = flow_of(log).ref_at(param.site)
        cases.append(Case(log, [declaration], known[declared_axis], offered[declared_axis], opposite=given))
    return leads_for(cases)
