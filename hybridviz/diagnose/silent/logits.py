"""Probabilities that are taken for logits, and logits that are taken for probabilities."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ...flow import callee_name
from ...flow.libraries import argument
from ...replay import Block, Lineage
from .. import layer_arguments
from ..finding import Finding, Fix
from ..leads.call_names import operand_of
from .evidence import Evidence, detector, warning
from .lineage_walks import REARRANGING, UNBOUNDED, behind, kind, loss_of, name_of

_TAKING_CLASS_SCORES = frozenset({"logsoftmax", "softmaxoutput", "softmaxcrossentropy"})
# "logits" is the start of a binary loss that applies its own sigmoid.
_SQUASHED_AGAIN_BY = {
    "softmax": _TAKING_CLASS_SCORES | {"softmax", "sigmoid", "logits"},
    "sigmoid": _TAKING_CLASS_SCORES | {"logisticregressionoutput", "sigmoid", "logits"},
    "relu": frozenset({"logits"}),
}


@detector
def wrongly_squashed(evidence: Evidence) -> Iterator[Finding]:
    for record in evidence.trained:
        if not record.parents or not record.parents[0].is_learned:
            continue
        given, loss = behind(record.parents[0], REARRANGING | {"dropout"}), loss_of(record)
        if loss and given.block is loss:
            continue  # Only what enters a built-in loss is the user's doing.
        if _role(record) in _SQUASHED_AGAIN_BY.get(kind(given), ()):
            yield _twice(evidence, given, record)
        elif loss and (promise := _promise(loss, record)) and kind(given) in promise.broken_by:
            yield _not_as_promised(evidence, given, loss, promise)


def _role(record: Lineage) -> str:
    """The stable form of a binary loss begins with a relu of the logits."""
    loss = loss_of(record)
    is_binary = loss and loss.is_a("SigmoidBinaryCrossEntropyLoss", "LogisticLoss")
    return "logits" if is_binary and kind(record) == "relu" else kind(record)


def _twice(evidence: Evidence, first: Lineage, second: Lineage) -> Finding:
    name = kind(first)
    effect = "so no probability can fall below a half" if name == "relu" else "and squashes it again"
    return warning(
        "squashed-twice",
        f"{name_of(second)} is given the output of a {name}, {effect}",
        (first.written_at, f"the {name}"),
        (second.written_at, "expects raw scores"),
        fix=without_activation(evidence, first),
        advice=f"leave out this {name} while training, and apply it only to predict",
    )


def without_activation(evidence: Evidence, record: Lineage) -> Fix | None:
    """The edit that leaves out the activation `record`: a function, a layer's option, or a layer."""
    call, edit = evidence.call_at(record.written_at), evidence.edit
    if call is None:
        return None
    if not record.layer:
        operand = operand_of(call)[0] or argument(call, None, "data")
        is_spelled = callee_name(call).lower().startswith((kind(record), "activation"))
        return edit.replace((call, edit.text(operand))) if operand and is_spelled else None
    if option := argument(call, None, "activation"):
        return edit.drop_argument(call, option)
    holder = evidence.sources.parent(call)
    if isinstance(holder, ast.Call) and callee_name(holder) == "add":
        return edit.remove(holder) if holder.args == [call] else edit.drop_argument(holder, call)
    return None


class Promise(NamedTuple):
    """The kind of input that a loss expects, such as probabilities.

    With `option`, a loss is told that it gets `wanted`.
    """

    option: str
    wanted: str
    broken_by: frozenset[str]


def _promise(loss: Block, first_op: Lineage) -> Promise | None:
    """Which option a loss was given shows in the op that it begins with."""
    name = kind(first_op)
    if loss.is_a("SigmoidBinaryCrossEntropyLoss") and name == "add" and "scalar" in first_op.op:
        return Promise("from_sigmoid", "probabilities", UNBOUNDED | {"tanh"})
    is_cross_entropy = loss.is_a("SoftmaxCrossEntropyLoss") and name in ("pick", "mul")
    if is_cross_entropy or (loss.is_a("KLDivLoss") and name == "sub"):
        return Promise("from_logits", "log-probabilities", UNBOUNDED | {"softmax"})
    return None


def _not_as_promised(evidence: Evidence, given: Lineage, loss: Block, promise: Promise) -> Finding:
    option, is_raw = (
        layer_arguments.layer_argument(evidence.log, loss, promise.option),
        kind(given) != "softmax",
    )
    return warning(
        "not-normalized",
        f"with {promise.option}=True, {loss.cls} takes {promise.wanted}, "
        f"but is given {'raw scores' if is_raw else 'probabilities'}",
        (option.marked if option else loss.site, f"{promise.option}=True skips the loss's own squashing"),
        (given.written_at, "gives these"),
        fix=option.fix(False) if option and is_raw else None,
        advice="end the model in log_softmax",
    )
