"""Gradients and steps: lost, piled up, divided twice, or taken by an optimizer that has just been made."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from runtime.core import events

from ...flow import callee_name
from ...flow.libraries import argument
from ...replay import Lineage, Log, Site
from ..editing import joined
from ..finding import Finding, Fix
from ..rules import notices
from .batch_axis import reduced_axes
from .evidence import REARRANGING, Evidence, behind, evidence_in, kind, loss_of, warning

_FOLLOWING_THE_SCALE = ("SGD", "NAG", "SGLD", "DCASGD")


def _names(log: Log, ids: list[int]) -> str:
    return log.lineages[ids[0]].title + (f" and {len(ids) - 1} more" if len(ids) > 1 else "")


def _step_after(log: Log, weights: list[int]) -> Site | None:
    return next((log.site(x.site) for x in evidence_in(log).steps if set(weights) & set(x.weights)), None)


@notices
def mishandled(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    text = "\n".join(line for file in log.sources.files for line in log.sources.lines(file))
    for event in log.events_of(events.GradientsMishandled):
        site, later, step = log.site(event.site), log.site(event.later), _step_after(log, event.weights)
        names = _names(log, event.weights)
        if event.how == "piled":
            title = f"gradients are added up with grad_req='add' and never cleared, so each step of {names} repeats all earlier ones"
            advice = "call zero_grad() on the parameters after each step"
            yield warning(
                "gradients-pile-up",
                title,
                (step or site, "leaves the gradients"),
                _clearing(evidence, step),
                advice,
                (site, "adds to them"),
            )
        elif event.how == "overwritten" and not any(
            word in text for word in ("grad_arrays", "grad_dict", "args_grad")
        ):
            title = f"a backward pass overwrites the gradient of {names} before any step has used it"
            advice = "add the losses and call backward() once, or set grad_req='add' and zero_grad() after each step"
            fix = _one_pass(evidence, site, later)
            yield warning(
                "gradients-overwritten",
                title,
                (later, "overwrites the last pass"),
                fix,
                advice,
                (site, "this pass is lost"),
                (step, "uses only the last"),
            )
        elif event.how == "unapplied":
            yield from _rebinding(log, names)


def _clearing(evidence: Evidence, step: Site | None) -> Fix | None:
    ref = evidence.flow.ref_at(step)
    owner = getattr(getattr(ref and ref.node, "func", None), "value", None)
    for maker in evidence.flow.makers(ref.at(owner)) if ref and owner else ():
        if callee_name(maker.node) == "Trainer" and maker.node.args and ref:
            given = maker.node.args[0]
            is_visible = evidence.flow.program.holds(evidence.flow.program.scope_of(given), ref.node)
            code = f"for param in {evidence.edit.atom(given)}.values():\n    param.zero_grad()"
            return evidence.edit.insert(ref.node, code, after=True) if is_visible else None
    return None


def _one_pass(evidence: Evidence, first: Site | None, second: Site | None) -> Fix | None:
    calls, edit = [evidence.call_at(each) for each in (first, second)], evidence.edit
    if first is second or not all(callee_name(each) == "backward" and not each.args for each in calls):
        return None
    if len({evidence.sources.parent(evidence.flow.program.statement_of(each)) for each in calls}) > 1:
        return None
    both = f"{edit.spelling(calls[0], 'autograd')}.backward([{', '.join(edit.text(x.func.value) for x in calls)}])"
    return joined(edit.replace((calls[1], both)), edit.remove(calls[0]))


def _rebinding(log: Log, names: str) -> Iterator[Finding]:
    """`w = w - rate * w.grad` gives the name a new array, and leaves the weight as it was."""
    evidence = evidence_in(log)
    for node in (
        x for tree in evidence.flow.program.trees for x in ast.walk(tree) if isinstance(x, ast.Assign)
    ):
        target, value = node.targets[0], node.value
        is_update = (
            isinstance(value, ast.BinOp)
            and isinstance(value.op, ast.Sub)
            and "grad" in ast.unparse(value.right)
        )
        if is_update and isinstance(target, ast.Name) and ast.unparse(value.left).startswith(target.id):  # type: ignore[attr-defined]
            weight = evidence.edit.text(value.left)  # type: ignore[attr-defined]
            title = f"{names} never change, though their gradients are read at each step"
            cause = log.sources.place(node), f"only gives the name {target.id} a new array"
            yield warning(
                "no-effect",
                title,
                cause,
                evidence.edit.replace((target, f"{weight}[:]")),
                "write to it in place",
            )
            return


@notices
def averaged_twice(log: Log) -> Iterator[Finding]:
    """Adam and its kin undo any scale, so only plain descent is slowed."""
    evidence = evidence_in(log)
    for step in (each for each in evidence.steps if each.count == 2 and each.name in _FOLLOWING_THE_SCALE):
        passes = [x for x in evidence.passes if set(x.weights) & set(step.weights)]
        means = [_mean_over_samples(evidence, log.lineages[head]) for each in passes for head in each.heads]
        count = round(1 / step.rescale) if step.rescale > 0 else 0
        mean = next((each for each in means if each and count in each[1]), None)
        if mean and all(means) and count > 3 and step.rate / count < 0.02:
            site, call = log.site(step.site), evidence.call_at(log.site(step.site))
            given = argument(call, 0, "batch_size") if callee_name(call) == "step" else None
            yield warning(
                "averaged-twice",
                f"the loss is already a mean over {count} samples, and the step divides by {count} again",
                (
                    site if given else mean[0].site,
                    f"so the learning rate is in effect {step.rate / count:.3g}, not {step.rate:.3g}",
                ),
                evidence.edit.replace((given, "1")) if given else None,
                "divide once: step by 1, or sum the loss",
                (mean[0].site, "takes the mean"),
            )


def _mean_over_samples(evidence: Evidence, head: Lineage) -> tuple[Lineage, set[int | None]] | None:
    record = behind(head, REARRANGING | {"makeloss", "negative"})
    record = (
        behind(record.parents[0])
        if kind(record) == "mul" and record.attrs.get("scalar") in (-1, 0.5)
        else record
    )
    shape = record.parents[0].shape if record.parents else None
    if record.attrs.get("normalization") in ("batch", "valid") and shape:
        return record, {shape[0]}
    if kind(record) == "add" and len(record.parents) == 2:
        return next(filter(None, (_mean_over_samples(evidence, each) for each in record.parents)), None)
    if (
        kind(record) == "div"
        and len(record.parents) == 1
        and kind(total := behind(record.parents[0])) == "sum"
    ):
        return record, {record.attrs.get("scalar")} & set((total.parents[0].shape or ())[:1])
    return (
        (record, {shape[0]})
        if kind(record) == "mean" and shape and 0 in reduced_axes(record) and not loss_of(record)
        else None
    )


@notices
def optimizers(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    firsts: dict[Any, list[events.Stepped]] = defaultdict(list)
    for step in evidence.steps:
        if step.count == 1:
            firsts[step.made_at and str(log.site(step.made_at)), tuple(step.weights), step.name].append(step)
    for steps in firsts.values():
        first, made = steps[0], log.site(steps[0].made_at)
        longest = max(x.count for x in evidence.steps if x.optimizer in {each.optimizer for each in steps})
        # Stages with rates of their own start afresh on purpose.
        if len(steps) >= 3 and first.has_state and (longest == 1 or len({each.rate for each in steps}) == 1):
            span = "step" if longest == 1 else "few steps"
            title = f"a new {first.name} optimizer is made every {span}, so what it has learned of the gradients is thrown away"
            advice = "make the trainer once, before the loop"
            yield warning(
                "optimizer-recreated",
                title,
                (made, "starts from nothing"),
                _hoisted(evidence, made),
                advice,
                (log.site(first.site), "steps here"),
            )
    for step in evidence.steps:
        made = log.site(step.made_at)
        earlier = [each for each in evidence.steps if each.optimizer == step.optimizer]
        if step.cleared_at and step.count == 2 and earlier[0].cleared_at:
            site, call = log.site(step.cleared_at), evidence.call_at(log.site(step.site))
            cleared = evidence.call_at(site)
            is_beside = (
                cleared
                and call
                and evidence.flow.program.scope_of(cleared) is evidence.flow.program.scope_of(call)
            )
            fix = (
                evidence.edit.move(cleared, call, after=True)
                if is_beside
                and not isinstance(log.sources.parent(log.sources.parent(cleared) or cleared), ast.For)
                or is_beside
                and log.sources.parent(log.sources.parent(cleared))
                is log.sources.parent(log.sources.parent(call))
                else None
            )  # type: ignore[arg-type]
            title = "the gradients are set to zero between backward and the step, so nothing is learned"
            yield warning(
                "no-effect",
                title,
                (site, "clears them too early"),
                fix,
                "clear them after the step",
                (log.site(step.site), "steps by zero"),
            )
        elif (
            step.count == 2
            and (step.rate == 0 or step.rescale == 0)
            and all(each.rate == step.rate for each in earlier)
            and (log.is_finished or earlier[-1].count > 16)
        ):
            title = f"{step.name} steps with a learning rate of 0, so no weight changes"
            yield warning(
                "no-effect",
                title,
                (rate_line(log, step), "comes to 0"),
                None,
                "give it a positive learning rate",
                (made, "made here"),
            )
        elif step is earlier[-1] and 0 <= step.rate < 2e-3 * earlier[0].rate and _collapsed_early(earlier):
            title = f"the learning rate has fallen from {earlier[0].rate:.3g} to {step.rate:.3g} by step {step.count}, so training has stopped"
            advice = "count the schedule in steps, not in epochs"
            yield warning(
                "no-effect",
                title,
                (rate_line(log, step, "Scheduler"), "decays this fast"),
                None,
                advice,
                (made, "made here"),
            )


def _collapsed_early(steps: list[events.Stepped]) -> bool:
    """Within the first half of what has run. A schedule may well end at nothing."""
    return len(steps) > 2 and steps[-2].rate < 2e-3 * steps[0].rate and steps[-2].count <= 256


def rate_line(log: Log, step: events.Stepped, callee: str = "") -> Site | None:
    """Where the learning rate, or its schedule, is written."""
    flow, made = evidence_in(log).flow, log.site(step.made_at)
    ref = flow.ref_at(made)
    if callee:
        calls = [
            x
            for name, group in flow.program.calls.items()
            if name.endswith(callee) or name == "set_learning_rate"
            for x in group
        ]
        return log.sources.place(calls[0]) if len(calls) == 1 else made
    given = argument(ref.node, 2, "optimizer_params") if ref and isinstance(ref.node, ast.Call) else None
    makers = flow.makers(ref.at(given, ("key", "learning_rate"))) if ref and given else []
    return (
        log.sources.place(makers[0].node)
        if len(makers) == 1 and isinstance(makers[0].node, ast.expr)
        else made
    )


def _hoisted(evidence: Evidence, made: Site | None) -> Fix | None:
    call, program = evidence.call_at(made), evidence.flow.program
    loops = [x for x in program.around(call) if isinstance(x, ast.For | ast.While)] if call else []
    stored = {
        x.id
        for loop in loops
        for x in ast.walk(loop)
        if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)
    }
    is_free = call and not any(isinstance(x, ast.Name) and x.id in stored for x in ast.walk(call))
    return evidence.edit.move(call, loops[-1]) if loops and is_free else None
