"""Values that are taken for what they are not: probabilities for logits, or one score for several."""

from __future__ import annotations

from collections.abc import Iterator

from runtime.core import events

from ...flow import callee_name
from ...flow.libraries import argument
from ...replay import Lineage, Log, shape_text
from .. import layers
from ..finding import Finding, Fix
from ..leads.reshaping import operand_of
from ..rules import notices
from .evidence import REARRANGING, Evidence, behind, evidence_in, kind, loss_of, warning

_SQUASHED_AGAIN_BY = {
    "softmax": ("softmax", "logsoftmax", "softmaxoutput", "softmaxcrossentropy", "sigmoid", "logits"),
    "sigmoid": (
        "sigmoid",
        "logisticregressionoutput",
        "logits",
        "logsoftmax",
        "softmaxoutput",
        "softmaxcrossentropy",
    ),
    "relu": ("logits",),
}
_RAW = ("fullyconnected", "convolution", "batchnorm")


def without(evidence: Evidence, record: Lineage) -> Fix | None:
    """The edit that leaves out the activation `record`."""
    call, edit = evidence.call_at(record.written_at), evidence.edit
    if call is None:
        return None
    if record.layer and (given := argument(call, None, "activation")):
        return edit.drop_argument(call, given)
    if not record.layer:
        operand = operand_of(call)[0] or argument(call, None, "data")
        return (
            edit.replace((call, edit.text(operand)))
            if operand and callee_name(call).lower().startswith((kind(record), "activation"))
            else None
        )
    holder = evidence.sources.parent(call)
    if callee_name(holder) == "add":
        return edit.remove(holder) if holder.args == [call] else edit.drop_argument(holder, call)  # type: ignore[arg-type,union-attr]
    return None


@notices
def mistaken_values(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    yield from _wrong_sign(evidence)
    for record in evidence.trained:
        if swapped := _swapped(evidence, record):
            yield swapped
        if not record.parents or not record.parents[0].is_learned:
            continue
        name, loss = kind(record), loss_of(record)
        given = behind(record.parents[0], REARRANGING | {"dropout"})
        is_entry = loss is not None and given.block is not loss
        if (
            loss
            and is_entry
            and name == "relu"
            and loss.is_a("SigmoidBinaryCrossEntropyLoss", "LogisticLoss")
        ):
            name = "logits"
        if name in _SQUASHED_AGAIN_BY.get(kind(given), ()) and (is_entry or not loss):
            yield _twice(log, given, record)
        elif loss and is_entry:
            yield from _not_as_promised(log, given, record)
    yield from _metrics(log)


def _swapped(evidence: Evidence, record: Lineage) -> Finding | None:
    loss = loss_of(record)
    if not loss or loss.is_a("L2Loss", "L1Loss", "HuberLoss") or kind(record) not in ("reshapelike", "pick"):
        return None
    label, prediction = record.parents if kind(record) == "reshapelike" else record.parents[::-1]
    if not label.is_learned or prediction.is_learned:
        return None
    call = evidence.call_at(record.site)
    fix = evidence.edit.swap(*call.args[:2]) if call and len(call.args) > 1 else None
    title = f"{loss.cls} takes the prediction first, but is given the labels there"
    return warning(
        "loss-misfed", title, (record.site, "in the other order"), fix, "pass the prediction first"
    )


def _wrong_sign(evidence: Evidence) -> Iterator[Finding]:
    """Minimizing the log-probability of the right class. Unlearning and attacks weight or mix that term."""
    for head in evidence.heads if len(evidence.passes) and evidence.steps else ():
        picked = behind(head, REARRANGING | {"mean", "sum", "log"})
        source = behind(picked.parents[0], REARRANGING | {"log"}) if kind(picked) == "pick" else None
        is_alone = len({str(each.site) for each in evidence.heads}) == 1
        if (
            source
            and is_alone
            and kind(source) in ("logsoftmax", "softmax")
            and not picked.parents[1].is_learned
        ):
            node = evidence.call_at(picked.site)
            title = "the loss is the likelihood of the right class, so training makes that class less likely"
            fix = (
                evidence.edit.replace((node, f"-{evidence.edit.text(node)}"))
                if node and behind(head, REARRANGING | {"mean", "sum"}) is picked
                else None
            )
            yield warning(
                "loss-misfed", title, (picked.site, "lacks a minus sign"), fix, "minimize its negative"
            )


def _twice(log: Log, first: Lineage, second: Lineage) -> Finding:
    name, loss = kind(first), loss_of(second)
    who = loss.cls if loss else second.title
    title = f"{who} is given the output of a {name}, and squashes it again"
    if name == "relu":
        title = f"{who} is given the output of a relu, so no probability can fall below a half"
    return warning(
        "squashed-twice",
        title,
        (first.written_at, f"the {name}"),
        without(evidence_in(log), first),
        f"leave out this {name} while training, and apply it only to predict",
        (second.written_at, "expects raw scores"),
    )


def _not_as_promised(log: Log, given: Lineage, record: Lineage) -> Iterator[Finding]:
    """A loss was told that it gets probabilities, or their logarithms."""
    loss, name, source = loss_of(record), kind(record), kind(given)
    assert loss is not None
    if loss.is_a("SigmoidBinaryCrossEntropyLoss") and name == "add" and "scalar" in record.op:
        option, wanted, is_wrong = "from_sigmoid", "probabilities", source in (*_RAW, "tanh")
    elif (loss.is_a("SoftmaxCrossEntropyLoss") and name in ("pick", "mul")) or (
        loss.is_a("KLDivLoss") and name == "sub"
    ):
        option, wanted, is_wrong = "from_logits", "log-probabilities", source in (*_RAW, "softmax")
    else:
        return
    if is_wrong:
        found = layers.layer_argument(log, loss, option)
        is_raw = source != "softmax"
        yield warning(
            "not-normalized",
            f"with {option}=True, {loss.cls} takes {wanted}, but is given {'raw scores' if is_raw else 'probabilities'}",
            (found.marked if found else loss.site, f"{option}=True skips the loss's own squashing"),
            found.fix(False) if found and is_raw else None,
            "end the model in log_softmax",
            (given.written_at, "gives these"),
        )


def _metrics(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    for event in log.events_of(events.MetricUpdated):
        label, prediction = log.lineages[event.label], log.lineages[event.prediction]
        site, made = log.site(event.site), log.site(event.made_at)
        call, source = evidence.call_at(site), kind(behind(prediction))
        shape = prediction.shape or ()
        if (
            label.is_learned
            and not prediction.is_learned
            and event.metric not in ("MSE", "MAE", "RMSE", "PearsonCorrelation", "Loss")
        ):
            fix = evidence.edit.swap(*call.args) if call and len(call.args) == 2 else None
            if label.shape != shape or event.metric != "Accuracy" or source == "argmax":
                title = f"{event.metric} takes the labels first, but is given the model's output there"
                yield warning(
                    "metric-misfed", title, (site, "in the other order"), fix, "pass the labels first"
                )
        elif (
            event.metric == "Accuracy"
            and prediction.is_learned
            and shape[1:] == (1,)
            and label.shape != shape
        ):
            title = f"Accuracy takes the argmax of {shape_text(shape)}, an axis of one, so it always predicts class 0"
            advice = "threshold the score, as in `score[:, 0] > 0.5`, or give the model two outputs"
            yield warning(
                "axis-of-one", title, (site, "one score for each sample"), None, advice, (made, "made here")
            )
        elif (
            event.metric == "Accuracy"
            and label.shape == shape
            and source in (*_RAW, "sigmoid", "softmax", "logisticregressionoutput", "softmaxoutput")
        ):
            title = f"Accuracy takes scores of the labels' own shape, {shape_text(shape)}, for classes, and truncates them"
            advice = "pass class indices as labels, or threshold the scores"
            yield warning(
                "metric-misfed", title, (site, "these are scores"), None, advice, (made, "made here")
            )
        elif event.metric in ("CrossEntropy", "Perplexity", "NegativeLogLikelihood") and source in (
            *_RAW,
            "logsoftmax",
        ):
            title = (
                f"{event.metric} takes probabilities, but is given the output of {behind(prediction).title}"
            )
            yield warning(
                "not-normalized", title, (site, "needs a softmax"), None, "pass it the softmax of the scores"
            )
