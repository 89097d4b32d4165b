"""Each array's statistics, and what is wrong with it."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

from .dead_units import Role, Units, role_by_name, roles_in, units_of
from .files import Weight, WeightFile
from .statistics import Distribution, statistics

MAX_UNITS_NAMED = 8


class Fault(NamedTuple):
    """One thing that is wrong with an array."""

    kind: Literal["non-finite", "negative-variance", "dead"]
    text: str

    @property
    def severity(self) -> str:
        return "warning" if self.kind == "dead" else "error"


class Surveyed(NamedTuple):
    """An array with its statistics. `faults` has the worst first."""

    weight: Weight
    statistics: Distribution
    units: Units | None
    faults: list[Fault]


class Survey:
    """The statistics and faults of every array in a file."""

    def __init__(self, file: WeightFile) -> None:
        roles = roles_in(file.checkpoint.graph) if file.checkpoint else {}
        self.path = file.path
        self.arrays = [_survey(each, roles.get(each.key) or role_by_name(each.key)) for each in file.weights]

    @property
    def faulty(self) -> list[Surveyed]:
        """Errors first, and otherwise in the order of the file."""
        found = (each for each in self.arrays if each.faults)
        return sorted(found, key=lambda each: each.faults[0].severity != "error")


def non_finite_text(nan: int, inf: int) -> str:
    return " and ".join(f"{count:,} {word}" for count, word in ((nan, "NaN"), (inf, "infinite")) if count)


def _survey(weight: Weight, role: Role) -> Surveyed:
    found, units, faults = statistics(weight.data), units_of(weight.data, role), []
    size = math.prod(found["shape"])
    if text := non_finite_text(found["nan"], found["inf"]):
        faults.append(Fault("non-finite", f"{text} of {size:,}"))
    if role.kind == "variance" and (found["min"] or 0) < 0:
        faults.append(Fault("negative-variance", f"a negative variance, {found['min']:.3g}"))
    if units and units.dead:
        faults.append(Fault("dead", _dead_text(units, role)))
    return Surveyed(weight, found, units, faults)


def _dead_text(units: Units, role: Role) -> str:
    count, nouns = len(units.dead), units.noun + "s" * (units.total > 1)
    what = "weights" if role.kind == "weight" else role.kind
    text = f"{count:,} of {units.total:,} {nouns} dead ({what} about 0)"
    if count == units.total:
        return text
    return f"{text}: {', '.join(map(str, units.dead[:MAX_UNITS_NAMED]))}" + ", …" * (count > MAX_UNITS_NAMED)
