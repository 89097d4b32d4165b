"""Gradients that pile up, or that are overwritten, cleared or dropped before they change a weight."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...flow import callee_name
from ...flow.syntax import is_call, receiver_of
from ...replay import Site
from ...replay.sources import Placed
from ...schema import events
from ..editing import joined
from ..finding import Finding, Fix
from .evidence import Evidence, detector, warning
from .syntax import names_in

# An executor's gradients can be read through these without a trace.
_DIRECT_ACCESS = ("grad_arrays", "grad_dict", "args_grad")
_ABOUT_THE_RESULT = re.compile(r"loss|accuracy|\bacc\b|_acc\b|finite|nan|overflow", re.IGNORECASE)


@detector
def mishandled_gradients(evidence: Evidence) -> Iterator[Finding]:
    for event in evidence.log.events_of(events.GradientsMishandled):
        if event.how == "piled":
            yield _piled_up(evidence, event)
        elif event.how == "overwritten" and not _may_be_spare(evidence, event):
            yield _overwritten(evidence, event)
        elif event.how == "unapplied" and (found := _only_renamed(evidence, event)):
            yield found


def _names(evidence: Evidence, event: events.GradientsMishandled) -> str:
    first, *others = evidence.lineages(event.weights)
    return f"{first.title} and {len(others)} more" if others else first.title


def _step_of(evidence: Evidence, event: events.GradientsMishandled) -> Site | None:
    weights = set(event.weights)
    return next((evidence.site(step.site) for step in evidence.steps if weights & set(step.weights)), None)


def _piled_up(evidence: Evidence, event: events.GradientsMishandled) -> Finding:
    site, step = evidence.site(event.site), _step_of(evidence, event)
    return warning(
        "gradients-pile-up",
        "gradients are added up with grad_req='add' and never cleared, "
        f"so each step of {_names(evidence, event)} repeats all earlier ones",
        (step or site, "leaves the gradients"),
        (site, "adds to them"),
        fix=_cleared_after(evidence, step),
        advice="call zero_grad() on the parameters after each step",
    )


def _cleared_after(evidence: Evidence, step: Site | None) -> Fix | None:
    ref, program = evidence.flow.ref_at(step), evidence.program
    if ref is None or (trainer := receiver_of(ref.node)) is None:
        return None
    for maker in evidence.flow.makers(ref.at(trainer)):
        call = maker.node
        if isinstance(call, ast.Call) and callee_name(call) == "Trainer" and call.args:
            params = call.args[0]
            is_visible = program.holds(program.scope_of(params), ref.node)
            code = f"for param in {evidence.edit.atom(params)}.values():\n    param.zero_grad()"
            return evidence.edit.insert(ref.node, code, after=True) if is_visible else None
    return None


def _may_be_spare(evidence: Evidence, event: events.GradientsMishandled) -> bool:
    """Whether the pass that no step uses may be meant."""
    if any(word in evidence.text for word in _DIRECT_ACCESS):
        return True
    step = _step_of(evidence, event)
    return step is not None and (_is_warm_up(evidence, event, step) or _depends_on_result(evidence, step))


def _is_warm_up(evidence: Evidence, event: events.GradientsMishandled, step: Site) -> bool:
    """Passes in a loop of their own, while the training has its passes on another line."""
    site = evidence.site(event.site)
    loops, stepping = ({loop.node for loop in evidence.loops_around(each)} for each in (site, step))
    has_other_pass = any(str(evidence.site(each.site)) != str(site) for each in evidence.passes)
    return bool(loops) and loops.isdisjoint(stepping) and has_other_pass


def _depends_on_result(evidence: Evidence, step: Site) -> bool:
    """As when a discriminator that is far ahead is not stepped. A count of passes would be accumulation."""
    branches = [each for each in evidence.program.around(evidence.syntax(step)) if isinstance(each, ast.If)]
    return any(_ABOUT_THE_RESULT.search(ast.unparse(branch.test)) for branch in branches)


def _overwritten(evidence: Evidence, event: events.GradientsMishandled) -> Finding:
    site, later = evidence.site(event.site), evidence.site(event.later)
    return warning(
        "gradients-overwritten",
        f"a backward pass overwrites the gradient of {_names(evidence, event)} before any step has used it",
        (later, "overwrites the last pass"),
        (site, "this pass is lost"),
        (_step_of(evidence, event), "uses only the last"),
        fix=None
        if site is later
        else _as_one_pass(evidence, evidence.call_at(site), evidence.call_at(later)),
        advice="add the losses and call backward() once, "
        "or set grad_req='add' and zero_grad() after each step",
    )


def _as_one_pass(evidence: Evidence, first: ast.Call | None, second: ast.Call | None) -> Fix | None:
    if not (is_call(first, "backward") and is_call(second, "backward")) or first.args or second.args:
        return None
    if evidence.block_of(first) is not evidence.block_of(second):
        return None
    edit = evidence.edit
    heads = ", ".join(edit.text(head) for head in map(receiver_of, (first, second)) if head)
    both = f"{edit.spelling(first, 'autograd')}.backward([{heads}])"
    return joined(edit.replace((second, both)), edit.remove(first))


def _only_renamed(evidence: Evidence, event: events.GradientsMishandled) -> Finding | None:
    """`w = w - rate * w.grad` gives the name a new array, and leaves the weight as it was."""
    for node in evidence.nodes(ast.Assign):
        target, value = node.targets[0], node.value
        if not (isinstance(target, ast.Name) and isinstance(value, ast.BinOp)):
            continue
        is_descent = isinstance(value.op, ast.Sub) and "grad" in ast.unparse(value.right)
        is_of_itself = ast.unparse(value.left).startswith(target.id)
        if is_descent and is_of_itself and not _is_attached_again(evidence, target):
            return warning(
                "no-effect",
                f"{_names(evidence, event)} never change, though their gradients are read at each step",
                (evidence.place(node), f"only gives the name {target.id} a new array"),
                fix=evidence.edit.replace((target, f"{evidence.edit.text(value.left)}[:]")),
                advice="write to it in place",
            )
    return None


def _is_attached_again(evidence: Evidence, name: ast.Name) -> bool:
    """Then the new array is the one that the next pass uses, as in an iterated attack."""
    loops = [each for each in evidence.program.around(name) if isinstance(each, ast.For | ast.While)]
    counters = [each.id for loop in loops if isinstance(loop, ast.For) for each in names_in(loop.target)]
    if not loops or name.id in counters:
        return False
    attaching = [
        call for call in evidence.program.calls["attach_grad"] if evidence.program.holds(loops[0], call)
    ]
    return any(ast.unparse(call.func) == f"{name.id}.attach_grad" for call in attaching)


@detector
def cleared_too_early(evidence: Evidence) -> Iterator[Finding]:
    """In both of an optimizer's first two steps."""
    cleared = [step for step in evidence.steps if step.cleared_at]
    from_the_start = {step.optimizer for step in cleared if step.count == 1}
    for step in cleared:
        if step.count == 2 and step.optimizer in from_the_start:
            site, stepped_at = evidence.site(step.cleared_at), evidence.site(step.site)
            yield warning(
                "no-effect",
                "the gradients are set to zero between backward and the step, so nothing is learned",
                (site, "clears them too early"),
                (stepped_at, "steps by zero"),
                fix=_moved_after(evidence, evidence.call_at(site), evidence.call_at(stepped_at)),
                advice="clear them after the step",
            )


def _moved_after(evidence: Evidence, clearing: Placed | None, step: Placed | None) -> Fix | None:
    if not (clearing and step) or evidence.program.scope_of(clearing) is not evidence.program.scope_of(step):
        return None
    block = evidence.block_of(clearing)
    has_own_loop = isinstance(block, ast.For) and block is not evidence.block_of(step)
    return None if has_own_loop else evidence.edit.move(clearing, step, after=True)
