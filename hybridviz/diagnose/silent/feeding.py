"""What a model is fed: evaluation data on another scale, and batches that cannot teach it."""

from __future__ import annotations

import ast
import difflib
import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from ...flow import Visit, callee_name
from ...replay import Lineage, Log, Site
from ..finding import Finding, Fix
from ..leads import Case, seeds
from ..leads.contrast import words
from ..rules import notices
from .evidence import REARRANGING, behind, evidence_in, kind, warning
from .ranges import source_of

OTHER_SCALE = 6  # times as large or as small
OTHER_CENTRE = 1.2  # standard deviations, where a step that scales is seen on one way alone


def _moments(record: Lineage) -> tuple[float, float]:
    means = [each.mean for each in record.samples]
    mean = fmean(means)
    return mean, math.sqrt(fmean(each.std**2 + (each.mean - mean) ** 2 for each in record.samples))


def _sampled(record: Lineage) -> Lineage | None:
    while not record.samples and kind(record) in REARRANGING and record.parents:
        record = record.parents[0]
    return record if record.samples else None


def _inputs(log: Log) -> dict[Lineage, dict[Lineage, Lineage]]:
    """For the weight of each first layer, the data that it has met, with the op."""
    found: dict[Lineage, dict[Lineage, Lineage]] = defaultdict(dict)
    for record in evidence_in(log).used:
        if (
            kind(record) in ("fullyconnected", "convolution", "rnn", "dot", "batchnorm")
            and len(record.parents) > 1
        ):
            weight = next((each for each in record.parents[1].ancestry() if each.is_weight), None)
            if weight and not record.parents[0].is_learned and (data := _sampled(record.parents[0])):
                found[weight].setdefault(data, record)
    return found


@notices
def other_scale(log: Log) -> Iterator[Finding]:
    evidence, inputs = evidence_in(log), _inputs(log)
    for weight, met in inputs.items():
        twins = [x for other, x in inputs.items() if other is weight or _is_copy(weight, other)]
        training = [data for each in twins for data, op in each.items() if op in evidence.trained]
        for data, op in met.items() if training else ():
            if (
                op in evidence.trained
                or data.samples[0].distinct < 3
                or kind(behind(data)).startswith(("random", "uniform", "normal"))
            ):
                continue
            found = [_compare(log, each, data, op) for each in training]
            if all(found) and found[0]:
                yield found[0]


def _is_copy(weight: Lineage, other: Lineage) -> bool:
    is_loaded = weight.param is None or any(each.state == "loaded" for each in weight.param.history)
    return (
        is_loaded
        and weight.shape == other.shape
        and weight.title.partition(".")[2] == other.title.partition(".")[2]
    )


def _compare(log: Log, training: Lineage, data: Lineage, op: Lineage) -> Finding | None:
    (mean, std), (now_mean, now_std) = _moments(training), _moments(data)
    size, now = math.hypot(mean, std), math.hypot(now_mean, now_std)
    if not (std and now_std) or (abs(now_mean - mean) < OTHER_CENTRE * std and 0.4 < now_std / std < 2.5):
        return None
    entered = [
        [
            seeds.value_at(log, x.site)
            for x in each.ancestry()
            if x.op != "batch" and x.parents and not x.layer
        ]
        for each in (data, training)
    ]
    case = Case(
        log,
        [*entered[0][-1:], *seeds.made_at(log, data)],
        worked=[*entered[1][-1:], *seeds.made_at(log, training)],
    )
    ours = [x for node, x in case.nodes.items() if node not in case.proven]
    theirs = [x for node, x in case.proven.items() if node not in case.nodes]
    lacking, extra = (
        [x for x in one if _scales(x.node) and not any(words(x.node) == words(y.node) for y in two)]
        for one, two in ((theirs, ours), (ours, theirs))
    )
    is_far = not 1 / OTHER_SCALE < now / size < OTHER_SCALE
    # Data from another place may well differ. What is not meant is a step that only one of the two takes.
    if not ((lacking or extra and is_far) and (is_far or lacking and not extra)) and not (
        is_far and not 1 / 40 < now / size < 40
    ):
        return None
    site, fix = _place(case, ours, lacking, extra, now < size) or (source_of(log, data)[0], None)
    return warning(
        "other-scale",
        f"{op.title} was trained on data of another scale than it is now given",
        (site, "is not scaled as the training data is"),
        fix,
        "prepare this data exactly as the training data",
        *[(log.sources.place(each.node), "scales the training data") for each in lacking[:1]],
        (op.site, "used here"),
        facts=[
            ("training", f"mean {mean:.3g}, deviation {std:.3g}"),
            ("now", f"mean {now_mean:.3g}, deviation {now_std:.3g}"),
        ],
    )


def _scales(node: Any) -> bool:
    is_division = isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Div)
    is_shift = (
        isinstance(node, ast.BinOp)
        and isinstance(node.op, ast.Sub)
        and "mean" in ast.unparse(node.right).lower()
    )
    name = callee_name(node).lower()
    return (
        is_division
        or is_shift
        or any(word in name for word in ("normali", "standardi", "totensor", "to_tensor", "scale", "log1p"))
    )


def _place(
    case: Case, ours: list[Visit], lacking: list[Visit], extra: list[Visit], is_smaller: bool
) -> tuple[Site, Fix | None] | None:
    edit, program = case.edit, case.flow.program
    if extra and (is_smaller or not lacking):
        node = extra[0].node
        return case.log.sources.place(node), edit.replace((node, edit.text(node.left))) if isinstance(
            node, ast.BinOp
        ) else None
    candidates = [x for x in ours if isinstance(x.node, ast.Call | ast.BinOp | ast.Name | ast.Subscript)][:60]
    if not (lacking and candidates):
        return None
    step = lacking[0].node
    operand = getattr(step, "left", None) or next(iter(getattr(step, "args", ())), step)

    def likeness(visit: Visit) -> float:
        pairs = (program.statement_of(visit.node), program.statement_of(step)), (visit.node, operand)
        return (
            sum(difflib.SequenceMatcher(None, *map(words, pair)).ratio() for pair in pairs) - visit.hops / 20
        )

    node = max(candidates, key=likeness).node
    is_plain = isinstance(step, ast.BinOp) and isinstance(step.right, ast.Constant)
    is_whole = isinstance(program.sources.parent(node), ast.Assign | ast.Return | ast.Call | ast.Tuple)
    fix = edit.follow(node, f" / {edit.text(step.right)}") if is_plain and is_whole else None
    return case.log.sources.place(node), fix


@notices
def dead_inputs(log: Log) -> Iterator[Finding]:
    """Data that was computed to be the same everywhere, such as fractions cast to integers."""
    evidence = evidence_in(log)
    for met in _inputs(log).values():
        for data, op in met.items():
            samples = data.samples
            is_flat = len(samples) > 2 and all(each.distinct == 1 and each.low == 0 for each in samples)
            if (
                is_flat
                and op in evidence.trained
                and kind(op) != "rnn"
                and (behind(data, REARRANGING - {"batch"}).op == "batch")
            ):
                title = f"every input of {op.title} is 0, in each of {samples[-1].count} batches"
                advice = "look for a cast to integers, or a division of integers, on the way"
                yield warning(
                    "constant-input",
                    title,
                    (source_of(log, data)[0], "gives only zeros"),
                    None,
                    advice,
                    (op.site, "used here"),
                )
