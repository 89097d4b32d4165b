"""Learning rates that come to nothing: zero, collapsed, or divided by the batch size twice."""

from __future__ import annotations

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...flow.libraries import argument
from ...flow.syntax import is_call
from ...replay import Lineage, Site
from ...schema import events
from ..finding import Finding
from .evidence import Evidence, detector, warning
from .lineage_walks import REARRANGING, behind, kind, loss_of, reduced_axes, shape_of
from .syntax import names_in

_FOLLOWING_THE_SCALE = ("SGD", "NAG", "SGLD", "DCASGD")  # Adam and its kin undo any scale.
MIN_BATCH = 4  # Dividing by less does little harm.
USUAL_RATE = 0.02  # A rate that still comes to this much was chosen to make up for the division.
WARM_UP_STEPS = 16  # A rate may be 0 for so long.
COLLAPSED = 2e-3  # of the first rate
EARLY_STEPS = 256  # A schedule that ends later than this may well be meant to.
# A schedule that starts again may be at its lowest in each of the sampled steps.
_PERIODIC = re.compile(r"restart|cycl|\bcos\(", re.IGNORECASE)
_PARTS = re.compile("accum|part|shard|ctx|context|device|gpu|worker", re.IGNORECASE)
_RATE_ASSIGNED = re.compile(r"\.(lr|learning_rate) *[*+]?= ")


def rate_line(evidence: Evidence, step: events.Stepped) -> Site | None:
    """Where the learning rate is written."""
    made = evidence.site(step.made_at)
    ref = evidence.flow.ref_at(made)
    if ref and isinstance(ref.node, ast.Call) and (options := argument(ref.node, 2, "optimizer_params")):
        makers = evidence.flow.makers(ref.at(options, ("key", "learning_rate")))
        if len(makers) == 1 and isinstance(makers[0].node, ast.expr):
            return evidence.place(makers[0].node)
    return made


def _schedules(evidence: Evidence) -> list[ast.Call]:
    calls = evidence.program.calls
    names = [name for name in calls if name.endswith("Scheduler") or name == "set_learning_rate"]
    return [call for name in names for call in calls[name]]


@detector
def vanishing_rates(evidence: Evidence) -> Iterator[Finding]:
    by_optimizer = defaultdict(list)
    for step in evidence.steps:
        by_optimizer[step.optimizer].append(step)
    for steps in by_optimizer.values():
        first = steps[0]
        made = evidence.site(first.made_at)
        if _is_always_zero(evidence, steps):
            yield warning(
                "no-effect",
                f"{first.name} steps with a learning rate of 0, so no weight changes",
                (rate_line(evidence, first), "comes to 0"),
                (made, "made here"),
                advice="give it a positive learning rate",
            )
        elif (last := _collapse(steps)) and not _PERIODIC.search(evidence.text):
            schedules, when = _schedules(evidence), evidence.step_of(last)
            finding = warning(
                "no-effect",
                f"the learning rate has fallen from {first.rate:.3g} to {last.rate:.3g} "
                f"by step {when}, so training has stopped",
                (evidence.place(schedules[0]) if len(schedules) == 1 else made, "decays this fast"),
                (made, "made here"),
                advice="count the schedule in steps, not in epochs",
            )
            finding.step = when
            yield finding


def _is_always_zero(evidence: Evidence, steps: list[events.Stepped]) -> bool:
    """A schedule may start from 0 and stay there for an epoch, so then only the end of the run tells."""
    if len(steps) < 2 or not all(step.rate == 0 or step.rescale == 0 for step in steps):
        return False
    is_fixed = not _schedules(evidence) and not _RATE_ASSIGNED.search(evidence.text)
    return evidence.log.is_finished or (is_fixed and steps[-1].count > WARM_UP_STEPS)


def _collapse(steps: list[events.Stepped]) -> events.Stepped | None:
    """The latest step by which the rate had been next to nothing for half of the run.

    Steps are sampled at powers of two, so two in a row span that half.
    """
    for earlier, later in reversed(list(itertools.pairwise(steps))):
        are_tiny = all(0 <= step.rate < COLLAPSED * steps[0].rate for step in (earlier, later))
        if are_tiny and earlier.count <= EARLY_STEPS:
            return later
    return None


class Mean(NamedTuple):
    """A mean in the loss. `op` averages over so many `samples`, if that is known."""

    op: Lineage
    samples: int | None


@detector
def averaged_twice(evidence: Evidence) -> Iterator[Finding]:
    for step in evidence.steps:
        if step.count != 2 or step.name not in _FOLLOWING_THE_SCALE or step.rescale <= 0:
            continue
        count = round(1 / step.rescale)
        if count < MIN_BATCH or step.rate / count >= USUAL_RATE:
            continue
        passes = [each for each in evidence.passes if set(each.weights) & set(step.weights)]
        means = [_mean_over_samples(head) for each in passes for head in evidence.lineages(each.heads)]
        mean = next((each for each in means if each and each.samples == count), None)
        if mean and all(means) and not _counts_parts(evidence, step):
            yield _divided_again(evidence, step, mean.op, count)


def _counts_parts(evidence: Evidence, step: events.Stepped) -> bool:
    """The means of devices or passes add up, and there may be as many of those as each has samples."""
    call = evidence.call_at(evidence.site(step.site))
    given = argument(call, 0, "batch_size") if call else None
    return any(_PARTS.search(name.id) for name in names_in(given))


def _mean_over_samples(head: Lineage) -> Mean | None:
    record = behind(head, REARRANGING | {"makeloss", "negative"})
    if kind(record) == "mul" and record.attrs.get("scalar") in (-1, 0.5):
        record = behind(record.parents[0])
    name, shape = kind(record), shape_of(record.parents[0]) if record.parents else ()
    if record.attrs.get("normalization") in ("batch", "valid") and shape:
        return Mean(record, shape[0])
    if name == "add" and len(record.parents) == 2:
        return _mean_over_samples(record.parents[0]) or _mean_over_samples(record.parents[1])
    if name == "div" and len(record.parents) == 1 and kind(total := behind(record.parents[0])) == "sum":
        summed = shape_of(total.parents[0])
        return Mean(record, summed[0] if summed and summed[0] == record.attrs.get("scalar") else None)
    if name == "mean" and shape and 0 in reduced_axes(record) and not loss_of(record):
        return Mean(record, shape[0])
    return None


def _divided_again(evidence: Evidence, step: events.Stepped, mean: Lineage, count: int) -> Finding:
    site = evidence.site(step.site)
    call = evidence.call_at(site)
    given = argument(call, 0, "batch_size") if is_call(call, "step") else None
    label = f"so the learning rate is in effect {step.rate / count:.3g}, not {step.rate:.3g}"
    return warning(
        "averaged-twice",
        f"the loss is already a mean over {count} samples, and the step divides by {count} again",
        (site if given else mean.site, label),
        (mean.site, "takes the mean"),
        fix=evidence.edit.replace((given, "1")) if given else None,
        advice="divide once: step by 1, or sum the loss",
    )
