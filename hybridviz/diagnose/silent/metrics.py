"""Metrics that are given the wrong thing, or that are never reset."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...flow import callee_name
from ...flow.syntax import receiver_of
from ...replay import Lineage, shape_text
from ...replay.sources import Placed
from ...schema import events
from ..finding import Finding, Fix
from .evidence import Evidence, detector, warning
from .lineage_walks import UNBOUNDED, behind, kind, shape_of, upstream
from .syntax import is_range_loop

READS_WITHOUT_RESET = 3  # Twice may be one figure that is printed and then returned.
_STEP_COUNTER = re.compile("step|batch|iter|^it$")
_SYMMETRIC = ("MSE", "MAE", "RMSE", "PearsonCorrelation", "Loss")
_TAKING_PROBABILITIES = ("CrossEntropy", "Perplexity", "NegativeLogLikelihood")
_SCORES = UNBOUNDED | {"sigmoid", "softmax", "logisticregressionoutput", "softmaxoutput"}


@detector
def misfed_metrics(evidence: Evidence) -> Iterator[Finding]:
    for event in evidence.log.events_of(events.MetricUpdated):
        label, prediction = evidence.lineages([event.label, event.prediction])
        found, source = None, behind(prediction)
        if label.is_learned and not prediction.is_learned and event.metric not in _SYMMETRIC:
            found = _swapped(evidence, event, label, prediction)
        elif event.metric == "Accuracy":
            found = _scores_for_classes(evidence, event, label, prediction)
        elif event.metric in _TAKING_PROBABILITIES and kind(source) in UNBOUNDED | {"logsoftmax"}:
            found = warning(
                "not-normalized",
                f"{event.metric} takes probabilities, but is given the output of {source.title}",
                (evidence.site(event.site), "needs a softmax"),
                advice="pass it the softmax of the scores",
            )
        if found:
            yield found


def _swapped(
    evidence: Evidence, event: events.MetricUpdated, label: Lineage, prediction: Lineage
) -> Finding | None:
    if (
        event.metric == "Accuracy"
        and label.shape == prediction.shape
        and kind(behind(prediction)) != "argmax"
    ):
        return None  # Classes are compared with classes, in either order.
    site = evidence.site(event.site)
    call = evidence.call_at(site)
    return warning(
        "metric-misfed",
        f"{event.metric} takes the labels first, but is given the model's output there",
        (site, "in the other order"),
        fix=evidence.edit.swap(*call.args) if call and len(call.args) == 2 else None,
        advice="pass the labels first",
    )


def _scores_for_classes(
    evidence: Evidence, event: events.MetricUpdated, label: Lineage, prediction: Lineage
) -> Finding | None:
    """Accuracy takes an argmax if the two shapes differ, and otherwise casts to integers."""
    site, made = evidence.site(event.site), (evidence.site(event.made_at), "made here")
    shape = shape_of(prediction)
    if label.shape != shape and prediction.is_learned and shape[1:] == (1,):
        return warning(
            "axis-of-one",
            f"Accuracy takes the argmax of {shape_text(shape)}, an axis of one, "
            "so it always predicts class 0",
            (site, "one score for each sample"),
            made,
            advice="threshold the score, as in `score[:, 0] > 0.5`, or give the model two outputs",
        )
    if label.shape == shape and kind(behind(prediction)) in _SCORES:
        return warning(
            "metric-misfed",
            f"Accuracy takes scores of the labels' own shape, {shape_text(shape)}, for classes, "
            "and truncates them",
            (site, "these are scores"),
            made,
            advice="pass class indices as labels, or threshold the scores",
        )
    return None


@detector
def never_reset(evidence: Evidence) -> Iterator[Finding]:
    for event in evidence.log.events_of(events.MetricAccumulated):
        site = evidence.site(event.site)
        call = evidence.call_at(site)
        if event.reads != READS_WITHOUT_RESET or callee_name(call) not in ("get", "get_name_value"):
            continue
        if not _is_read_each_epoch(evidence, event):
            continue
        is_returned = isinstance(evidence.program.statement_of(call), ast.Return)
        yield warning(
            "metric-never-reset",
            f"{event.metric} is never reset, so each epoch's figure is the average over all epochs so far "
            f"({event.instances} samples)",
            (evidence.site(event.made_at) or site, "is made once, and never reset"),
            (site, "read here"),
            fix=None if is_returned else _reset(evidence, call, call, after=True),
            advice="call reset() on it at the start of each epoch",
        )


def _reset(
    evidence: Evidence, use: ast.Call | None, beside: Placed | None, after: bool = False
) -> Fix | None:
    """The edit that resets the metric whose method `use` calls."""
    edit, metric = evidence.edit, receiver_of(use)
    return edit.insert(beside, f"{edit.text(metric)}.reset()", after) if metric and beside else None


def _is_read_each_epoch(evidence: Evidence, event: events.MetricAccumulated) -> bool:
    """A running figure is read inside the loop that updates it. This one is read after each such loop."""
    reading = [each.node for each in evidence.loops_around(evidence.site(event.site))]
    updating = [each.node for each in evidence.loops_around(evidence.site(event.updated_at))]
    if not reading or reading[0] not in updating or not is_range_loop(reading[0]):
        return False
    counter = ast.unparse(reading[0].target)
    # Within a loop over steps, the inner loop is one over devices or over parts of a batch.
    counts_steps = len(reading) > 1 or _STEP_COUNTER.search(counter)
    return "epoch" in counter or (len(updating) > len(reading) and not counts_steps)


@detector
def shared_with_training(evidence: Evidence) -> Iterator[Finding]:
    training_metrics = set()
    for event in evidence.log.events_of(events.MetricUpdated):
        if any(each.taped for each in upstream(evidence.lineages([event.prediction]))):
            training_metrics.add(event.made_at)
            continue
        site = evidence.site(event.site)
        if event.made_at in training_metrics and event.instances and (loops := evidence.loops_around(site)):
            loop, call = loops[0].node, evidence.call_at(site)
            is_in_sight = callee_name(call) == "update" and evidence.program.holds(loop, call)
            yield warning(
                "metric-never-reset",
                f"{event.metric} still holds {event.instances} samples from training "
                "when evaluation adds to it",
                (site, "adds to the training figure"),
                (evidence.site(event.made_at), "made here"),
                fix=_reset(evidence, call, loop) if is_in_sight else None,
                advice="call reset() on it first",
            )
