"""The sampled values of data, and the line that the data comes from."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import NamedTuple

from ...flow import Visit, callee_name
from ...replay import Lineage, Log, Site
from ..leads import Case, seeds
from .evidence import Evidence
from .lineage_walks import REARRANGING, ahead, behind, downstream, kind

_FIRST_LAYERS = ("fullyconnected", "convolution", "rnn", "dot", "batchnorm")
_CONTAINERS = ("DataLoader", "NDArrayIter", "ArrayDataset")
MASK_DISTANCE = 13  # ops: enough to get from the start of a loss to its weighting


class Range(NamedTuple):
    """The bounds of sampled data, and whether all of it is whole numbers."""

    low: float
    high: float
    is_whole: bool

    def __str__(self) -> str:
        return f"{self.low:.6g} to {self.high:.6g}"


def _sampled(record: Lineage, passing: frozenset[str]) -> Lineage | None:
    """Values may have been sampled before they were rearranged."""
    while not record.samples and kind(record) in passing and record.parents:
        record = record.parents[0]
    return record if record.samples else None


def range_of(record: Lineage) -> Range | None:
    sampled = _sampled(record, REARRANGING - {"cast"})
    if sampled is None or _has_several_roles(sampled):
        return None
    samples = sampled.samples
    low, high = min(each.low for each in samples), max(each.high for each in samples)
    return Range(low, high, all(each.is_whole for each in samples))


def _has_several_roles(data: Lineage) -> bool:
    """Then one line has made several arrays of one shape, and their samples are mixed."""
    roles = set()
    for use in ahead(data):
        weights = tuple(each for each in use.parents if each.is_weight)
        if weights or kind(use) in ("pick", "softmaxoutput", "reshapelike"):
            roles.add((kind(use), weights))
    return len(roles) > 1


def first_inputs(evidence: Evidence) -> dict[Lineage, dict[Lineage, Lineage]]:
    """For the weight of each first layer, the data that it has met, with the op."""
    found: dict[Lineage, dict[Lineage, Lineage]] = defaultdict(dict)
    for op in evidence.used:
        if kind(op) not in _FIRST_LAYERS or len(op.parents) < 2 or op.parents[0].is_learned:
            continue
        data = _sampled(op.parents[0], REARRANGING)
        weight = next((each for each in op.parents[1].ancestry() if each.is_weight), None)
        if weight and data:
            found[weight].setdefault(data, op)
    return found


def is_masked(record: Lineage) -> bool:
    """Whether the result is weighted or masked by data before the next layer, as that of padding is."""
    later = downstream(
        [record], MASK_DISTANCE, stop=lambda x: kind(x) in ("fullyconnected", "convolution", "rnn")
    )
    return any(_masks(each) for each in later)


def _masks(op: Lineage) -> bool:
    if kind(op) in ("mul", "index"):
        return len(op.parents) > 1 and not all(each.is_learned for each in op.parents)
    return kind(op) in ("where", "sequencemask", "booleanmask")


def source_of(log: Log, record: Lineage) -> tuple[Site | None, Visit | None]:
    """The last line that computed this data, rather than passed it on, sliced it or batched it."""
    made = behind(record, REARRANGING | {"index", "stack", "split"})
    if not made.parents:
        case = Case(log, seeds.made_at(log, record))
        if visit := next((each for each in case.visits if _computes(case, each)), None):
            return log.sources.place(visit.node), visit
    return made.site, None


def _computes(case: Case, visit: Visit) -> bool:
    if not isinstance(visit.node, ast.BinOp | ast.Call) or callee_name(visit.node) in _CONTAINERS:
        return False
    passes_on = any(is_same for _, is_same in case.flow.steps(visit.ref))
    return not passes_on and not case.flow.class_of(visit.ref)
