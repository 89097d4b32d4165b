"""Trails: the derivation of a value from the literal that set it, and choosing between several."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..replay import Site

MAX_CHOICES = 12
MAX_STOPS = 40
WRITTEN, DEFAULT = "written here", "its default"


@dataclass(frozen=True)
class Stop:
    """One step in the derivation of a value.

    At `site`, `title` has `value`. `depth` counts the computations between it and the size asked about.
    """

    value: object
    title: str
    reason: str
    site: Site | None
    depth: int = 0
    is_literal: bool = False

    @property
    def text(self) -> str:
        return "?" if self.value is None else str(self.value)

    @property
    def is_setting(self) -> bool:
        """A literal that has a name."""
        return self.is_literal and self.reason in (WRITTEN, DEFAULT) and self.title != self.text

    @property
    def place(self) -> tuple[str | int | None, ...]:
        return (self.site.file, self.site.line, self.site.column) if self.site else ()


class Trail(NamedTuple):
    """One possible derivation of a value, as the steps back to where it was set.

    `value` is what the source says that it is, if it does. `option` names one that may override it.
    """

    value: Any = None
    stops: tuple[Stop, ...] = ()
    option: str = ""


# The source may allow several: a function has two callers, or a loop takes each of a list in turn.
Choices = list[Trail]
Shape = list[Choices]
UNKNOWN: Choices = [Trail()]


def either(choices: Iterable[Choices]) -> Choices:
    ends: dict[Hashable, Trail] = {}
    for trail in itertools.chain.from_iterable(choices):
        ends.setdefault((trail.value, *(each.place for each in trail.stops[-1:])), trail)
    return list(ends.values()) if 0 < len(ends) <= MAX_CHOICES else UNKNOWN


def through(choices: Choices, title: str, reason: str, site: Site | None) -> Choices:
    """A literal that is written right there needs no stop of its own."""
    return [
        x._replace(stops=(Stop(x.value, title, reason, x.stops[0].site, is_literal=True),))
        if _is_bare(x) and site and x.stops[0].place[:2] == (site.file, site.line)
        else x._replace(stops=(Stop(x.value, title, reason, site), *x.stops[:MAX_STOPS]))
        for x in choices
    ]


def _is_bare(trail: Trail) -> bool:
    return len(trail.stops) == 1 and trail.stops[0].title == str(trail.value)


def computed(
    function: Callable[..., object], operands: list[Choices], title: str, reason: str, site: Site | None
) -> Choices:
    """A number worked out from others. The literals of its own formula need no stops."""
    found = []
    for chosen in itertools.islice(itertools.product(*operands), MAX_CHOICES + 1):
        values = [each.value for each in chosen]
        try:
            value = function(*values) if all(isinstance(x, int | float) for x in values) else None
        except (ArithmeticError, TypeError, ValueError):
            value = None
        telling = [x for x in chosen if not _is_bare(x)]
        below = {stop.place: replace(stop, depth=stop.depth + 1) for x in telling for stop in x.stops}
        found.append(Trail(value, (Stop(value, title, reason, site), *below.values())[:MAX_STOPS]))
    return found if len(found) <= MAX_CHOICES else through(UNKNOWN, title, reason, site)


def settled(choices: Choices, value: object) -> list[Stop]:
    """The stops that hold, given that the run had `value`: as far as all the choices that fit it agree."""
    fitting = [each for each in choices if each.value is None or each.value == value]
    overridden = [each for each in choices if each.option and not fitting]
    trails = [
        list(x.stops if x.value == value else itertools.takewhile(lambda stop: not stop.depth, x.stops))
        for x in fitting or overridden
    ]
    agreed = itertools.takewhile(lambda stops: len({x.place for x in stops}) == 1, zip(*trails))
    stops = [first if first.depth else replace(first, value=value) for first, *_ in agreed]
    if len(overridden) == 1 and stops:
        reason = f"not its default, which is {overridden[0].value}"
        stops[-1] = replace(stops[-1], reason=reason, is_literal=False)
    return stops
