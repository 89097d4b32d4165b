"""Evaluation data that is not scaled as the training data is."""

from __future__ import annotations

import ast
import difflib
import math
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from ...flow import Ref, Visit, callee_name
from ...replay import Lineage, Log, Site
from ...replay.sources import Placed
from ..finding import Finding, Fix
from ..leads import Case, seeds
from ..leads.working_contrast import words
from .data import first_inputs, source_of
from .evidence import Evidence, detector, warning
from .lineage_walks import behind, kind, was_loaded

# Data is alike if its mean is within so many deviations, and its deviation within such a factor.
ALIKE_CENTRE, ALIKE_SPREAD = 1.2, 2.5
FAR = 6  # times as large or as small: enough, given a step that scales on one way alone
VERY_FAR = 40  # Enough by itself, as between bytes and fractions.
MIN_DISTINCT = 3  # Zeros or ones are fed to a model only to give it its shapes.
MAX_CANDIDATES = 60  # Comparing source is slow, and the nearest come first.
HOP_PENALTY = 1 / 20  # Of two lines that look alike, the one nearer the model wins.
_SCALING_WORDS = ("normali", "standardi", "totensor", "to_tensor", "scale", "log1p")


class Moments(NamedTuple):
    """The mean and the standard deviation of sampled data."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, data: Lineage) -> Moments:
        mean = fmean(each.mean for each in data.samples)
        return cls(mean, math.sqrt(fmean(each.std**2 + (each.mean - mean) ** 2 for each in data.samples)))

    @property
    def size(self) -> float:
        return math.hypot(self.mean, self.deviation)

    def is_like(self, other: Moments) -> bool:
        is_centred = abs(other.mean - self.mean) < ALIKE_CENTRE * self.deviation
        return is_centred and _is_within(other.deviation / self.deviation, ALIKE_SPREAD)

    def __str__(self) -> str:
        return f"mean {self.mean:.3g}, deviation {self.deviation:.3g}"


class Ways:
    """A comparison of the code that preprocesses `data` with that which preprocesses the `training` data.

    `own` is on the way of `data` alone. Of the steps that scale, it is `lacking` some and has some `extra`.
    """

    def __init__(self, log: Log, data: Lineage, training: Lineage) -> None:
        case = Case(log, _entries(log, data), worked=_entries(log, training))
        self.own = [visit for node, visit in case.nodes.items() if node not in case.proven]
        theirs = [visit for node, visit in case.proven.items() if node not in case.nodes]
        self.lacking, self.extra = _scaling_only_in(theirs, self.own), _scaling_only_in(self.own, theirs)

    def explain(self, ratio: float) -> bool:
        """Data from another place may well differ. What is not meant is a step that only one way takes."""
        if not _is_within(ratio, FAR):
            return bool(self.lacking or self.extra) or not _is_within(ratio, VERY_FAR)
        return bool(self.lacking) and not self.extra


def _is_within(ratio: float, factor: float) -> bool:
    return 1 / factor < ratio < factor


def _entries(log: Log, data: Lineage) -> list[Ref | None]:
    """Where to start reading backwards: the last op written on the data, and where it was made."""
    written = [each for each in data.ancestry() if each.op != "batch" and each.parents and not each.layer]
    return [*(seeds.value_at(log, each.site) for each in written[-1:]), *seeds.made_at(log, data)]


def _scaling_only_in(way: list[Visit], other: list[Visit]) -> list[Placed]:
    scaling = [visit.node for visit in way if _scales(visit.node)]
    return [node for node in scaling if not any(words(node) == words(visit.node) for visit in other)]


def _scales(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Div):
        return True
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
        return "mean" in ast.unparse(node.right).lower()
    return any(word in callee_name(node).lower() for word in _SCALING_WORDS)


@detector
def other_scale(evidence: Evidence) -> Iterator[Finding]:
    inputs = first_inputs(evidence)
    for weight, met in inputs.items():
        training = []
        for other in (each for each in inputs if each is weight or _may_be_copy(weight, each)):
            training += [data for data, op in inputs[other].items() if op in evidence.trained]
        for data, op in met.items():
            if not training or op in evidence.trained or _is_made_up(data):
                continue
            differs_from_all = all(_compare(evidence, each, data, op) for each in training[1:])
            if differs_from_all and (found := _compare(evidence, training[0], data, op)):
                yield found


def _is_made_up(data: Lineage) -> bool:
    is_noise = kind(behind(data)).startswith(("random", "uniform", "normal"))
    return is_noise or data.samples[0].distinct < MIN_DISTINCT


def _may_be_copy(weight: Lineage, other: Lineage) -> bool:
    """As in a model that is built again and loaded, to be evaluated."""
    has_same_place = weight.title.partition(".")[2] == other.title.partition(".")[2]
    return weight.shape == other.shape and has_same_place and (weight.param is None or was_loaded(weight))


def _compare(evidence: Evidence, training: Lineage, data: Lineage, op: Lineage) -> Finding | None:
    before, now = Moments.of(training), Moments.of(data)
    if not (before.deviation and now.deviation) or before.is_like(now):
        return None
    ways = Ways(evidence.log, data, training)
    if not ways.explain(now.size / before.size):
        return None
    site, fix = _blame(evidence, ways, now.size < before.size) or (source_of(evidence.log, data)[0], None)
    return warning(
        "other-scale",
        f"{op.title} was trained on data of another scale than it is now given",
        (site, "is not scaled as the training data is"),
        *[(evidence.place(step), "scales the training data") for step in ways.lacking[:1]],
        (op.site, "used here"),
        fix=fix,
        advice="prepare this data exactly as the training data",
        facts=[("training", str(before)), ("now", str(now))],
    )


def _blame(evidence: Evidence, ways: Ways, is_smaller: bool) -> tuple[Site, Fix | None] | None:
    """The step that is one too many, or else the place where one is missing."""
    edit = evidence.edit
    if ways.extra and (is_smaller or not ways.lacking):
        step = ways.extra[0]
        fix = edit.replace((step, edit.text(step.left))) if isinstance(step, ast.BinOp) else None
        return evidence.place(step), fix
    if not ways.lacking or (node := _counterpart(evidence, ways.lacking[0], ways.own)) is None:
        return None
    step = ways.lacking[0]
    divisor = step.right if isinstance(step, ast.BinOp) and isinstance(step.right, ast.Constant) else None
    stands_alone = isinstance(evidence.sources.parent(node), ast.Assign | ast.Return | ast.Call | ast.Tuple)
    fix = edit.follow(node, f" / {edit.text(divisor)}") if divisor and stands_alone else None
    return evidence.place(node), fix


def _counterpart(evidence: Evidence, step: Placed, way: list[Visit]) -> ast.expr | None:
    """The expression on `way` that reads most like what `step` scales."""
    statement_of, operand = evidence.program.statement_of, step
    if isinstance(step, ast.BinOp):
        operand = step.left
    elif isinstance(step, ast.Call) and step.args:
        operand = step.args[0]

    def likeness(visit: Visit) -> float:
        in_context = _similarity(statement_of(visit.node), statement_of(step))
        return in_context + _similarity(visit.node, operand) - visit.hops * HOP_PENALTY

    values = [each for each in way if isinstance(each.node, ast.Call | ast.BinOp | ast.Name | ast.Subscript)]
    return max(values[:MAX_CANDIDATES], key=likeness).node if values else None


def _similarity(one: ast.AST, other: ast.AST) -> float:
    return difflib.SequenceMatcher(None, words(one), words(other)).ratio()
