"""The lineage of a run, sorted into what was trained on and what was only looked at."""

from __future__ import annotations

import ast
import functools
import re
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from runtime.core import events

from ...flow import flow_of
from ...replay import Block, Lineage, Log, Site
from ..editing import Editor
from ..finding import Finding, Fix, Mark, mark

_SYNONYMS = {
    "subtract": "sub", "minus": "sub", "rminus": "sub", "rsubtract": "sub", "plus": "add", "multiply": "mul",
    "truedivide": "div", "softmaxactivation": "softmax", "maskedsoftmax": "softmax", "lesser": "less",
    "syncbatchnorm": "batchnorm", "batchnormwithrelu": "batchnorm", "concatenate": "concat",
    "swapaxis": "swapaxes", "argmaxchannel": "argmax", "absolute": "abs", "slicechannel": "split",
}  # fmt: skip
# These leave every value as it is.
REARRANGING = frozenset(
    {"reshape", "reshapelike", "flatten", "transpose", "swapaxes", "expanddims", "squeeze", "copy", "moved"}
    | {"batch", "carried", "detach", "blockgrad", "cast"}
)
SELECTING = REARRANGING | {"index", "slice", "sliceaxis", "split", "stack"}


def kind(record: Lineage) -> str:
    """What it computes, under one name for all of MXNet's spellings."""
    name = record.attrs.get("act_type", record.op) if record.op == "Activation" else record.op
    name = re.sub(r"^_(np[ix]?_|contrib_|image_)?|^(elemwise|broadcast)_(?!to|like|axis)|_scalar$", "", name)
    name = name.lower().replace("_", "")
    return _SYNONYMS.get(name, name)


def behind(record: Lineage, passing: Iterable[str] = REARRANGING) -> Lineage:
    """The op that computed the values which `record` only passes on."""
    while kind(record) in passing and record.parents:
        record = record.parents[0]
    return record


def ahead(record: Lineage, passing: Iterable[str] = REARRANGING) -> Iterator[Lineage]:
    """The ops that compute with the values of `record`."""
    for use in record.uses:
        if kind(use) not in passing:
            yield use
        elif use.parents[0] is record and use.op != "carried":
            yield from ahead(use, passing)


def axis_of(record: Lineage, default: int | None = -1) -> int | None:
    axis, shape = record.attrs.get("axis", default), record.parents[0].shape
    axis = axis[0] if isinstance(axis, list) and len(axis) == 1 else axis
    return axis % len(shape) if type(axis) is int and shape else None


def loss_of(record: Lineage) -> Block | None:
    """The built-in loss that it is part of."""
    return record.layer if record.layer and record.layer.is_a("Loss") else None


class Evidence:
    def __init__(self, log: Log) -> None:
        self.sources, self.flow, self.edit = log.sources, flow_of(log), Editor(log.sources)
        self.passes, self.steps = log.events_of(events.BackwardRan), log.events_of(events.Stepped)
        self.heads = [log.lineages[head] for each in self.passes for head in each.heads]
        read = [each.lineage for each in log.events_of(events.ResultRead)]
        read += [each.prediction for each in log.events_of(events.MetricUpdated)]
        self.results = [log.lineages[each] for each in read]
        writes = [row for each in log.events_of(events.WeightsSampled) for row in each.weights]
        self.is_training = bool(self.steps) or len({(row[0], row[1]) for row in writes}) > len(
            {row[0] for row in writes}
        )

    @functools.cached_property
    def trained(self) -> dict[Lineage, None]:
        """All that a loss came from, in a run that trains."""
        return _union(self.heads if self.is_training else [])

    @functools.cached_property
    def used(self) -> dict[Lineage, None]:
        """That, and all that a result which was read came from."""
        return self.trained | _union(self.results)

    def syntax(self, site: Site | None) -> Any:
        return self.sources.expression(site)

    def call_at(self, site: Site | None) -> Any:
        return node if isinstance(node := self.syntax(site), ast.Call) else None


def _union(records: Iterable[Lineage]) -> dict[Lineage, None]:
    found: set[Lineage] = set()
    for record in records:
        found.update(record.ancestry(found.__contains__) if record not in found else ())
    return dict.fromkeys(sorted(found, key=lambda each: each.position))


_known: weakref.WeakKeyDictionary[Log, tuple[int, Evidence]] = weakref.WeakKeyDictionary()


def evidence_in(log: Log) -> Evidence:
    if log not in _known or _known[log][0] != log.count:
        _known[log] = log.count, Evidence(log)
    return _known[log][1]


def warning(
    code: str,
    title: str,
    cause: tuple[Site | None, str],
    fix: Fix | None,
    advice: str,
    *related: tuple[Site | None, str],
    facts: Iterable[tuple[str, str]] = (),
) -> Finding:
    """`advice` stands in where there is no edit."""
    site = cause[0]
    others = [
        Mark(at, label)
        for at, label in related
        if at and site and (at.file, at.line) != (site.file, site.line)
    ]
    return Finding(
        code, "warning", title, mark(*cause), others, list(facts), fixes=[fix or Fix(advice, site)]
    )
