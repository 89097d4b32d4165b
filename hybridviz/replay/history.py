"""A training run over time: its steps and epochs, and the numbers that were taken along the way."""

from __future__ import annotations

import math
import statistics
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..schema import events
from .model import Lineage, Site

RUNAWAY = 100  # times its quiet level, for a gradient to count as grown
ABOVE_NOISE = 3  # times that level, from which the growth is dated
QUIET_WINDOW = 9  # samples, whose median is a level


@dataclass(eq=False)
class Series:
    """Values by step, where NaN stands for one that was not finite. `spans` hold (low, high) of a mean."""

    steps: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    spans: dict[int, tuple[float, float]] = field(default_factory=dict)
    _passes: int = 0  # that the last value is the mean of
    _growth: tuple[tuple[int, float], Growth | None] | None = None

    def put(self, step: int, value: float | None, is_mean: bool = False) -> None:
        """A second value for a step replaces the first, or joins it in a mean."""
        number = math.nan if value is None else value
        if not self.steps or step > self.steps[-1]:
            self.steps.append(step)
            self.values.append(number)
            self._passes = 1
        elif is_mean:
            self._passes += 1
            self.values[-1] += (number - self.values[-1]) / self._passes
        else:
            self.values[-1] = number

    def nearest(self, step: int) -> tuple[int, float] | None:
        """The last sample up to `step`, with its own step."""
        at = bisect_right(self.steps, step) - 1
        return (self.steps[at], self.values[at]) if at >= 0 else None

    @property
    def growth(self) -> Growth | None:
        """Since when it has stayed far above its quiet level, if it ends there."""
        version = len(self.values), self.values[-1] if self.values else 0.0
        if self._growth is None or self._growth[0] != version:
            self._growth = version, _growth(self.steps, self.values)
        return self._growth[1]


class Growth(NamedTuple):
    """The step at which a series takes off. `leap` is its value at `step` over its quiet level."""

    step: int
    leap: float


def _growth(steps: list[int], values: list[float]) -> Growth | None:
    sizes = [value for value in values if value > 0]  # and so not NaN
    if not sizes or sizes[-1] < RUNAWAY * (least := min(sizes)):
        return None
    floors = list(accumulate(reversed(sizes), min))[::-1]
    for at in range(max(bisect_right(floors, ABOVE_NOISE * least), 1), len(sizes)):
        level = statistics.median(sizes[max(at - QUIET_WINDOW, 0) : at])
        if floors[at] > ABOVE_NOISE * level and sizes[-1] > RUNAWAY * level:
            return Growth([step for step, value in zip(steps, values) if value > 0][at], sizes[at] / level)
    return None


class Mark(NamedTuple):
    """The start of a training step. The items from `position` on belong to `step`."""

    position: int
    step: int
    epoch: int
    site: Site | None


class History:
    """The steps, losses, learning rates, gradient norms and update ratios of a run."""

    def __init__(self) -> None:
        self.marks = [Mark(0, 0, 0, None)]
        self.losses: dict[Site | None, Series] = {}
        self.rates: list[Series] = []
        self.gradients: dict[Lineage, Series] = {}
        self.updates: dict[Lineage, Series] = {}
        self.watched: dict[str, Series] = {}
        self.version = 0
        self._weights: list[Lineage] = []

    @property
    def last_step(self) -> int:
        return self.marks[-1].step

    @property
    def is_training(self) -> bool:
        """Whether there are steps to tell apart."""
        return self.last_step > 1

    def step_at(self, position: int) -> int:
        return self.marks[bisect_right(self.marks, position, key=lambda mark: mark.position) - 1].step

    def mark_of(self, step: int) -> Mark:
        """That of `step`, or of the last one before it that is on the record."""
        return self.marks[max(bisect_right(self.marks, step, key=lambda mark: mark.step) - 1, 0)]

    def position_of(self, step: int, last: int) -> int:
        """The first item of `step`; if it has none, the last one before it."""
        at = bisect_left(self.marks, step, key=lambda mark: mark.step)
        start = self.marks[at].position if at < len(self.marks) else last + 1
        return start if start <= last and self.step_at(start) == step else max(start - 1, 0)

    def epoch_of(self, step: int) -> int:
        """0 if it is not known."""
        mark = self.mark_of(step)
        return mark.epoch if mark.step == step or mark.epoch < events.MARKED_EPOCHS else 0

    def first_step_of(self, epoch: int) -> int | None:
        return next((mark.step for mark in self.marks if mark.epoch == epoch), None)

    def epoch_starts(self) -> dict[int, int]:
        """The first step of each epoch whose start is on the record."""
        return {
            mark.epoch: mark.step
            for before, mark in pairwise(self.marks)
            if before.epoch != mark.epoch <= events.MARKED_EPOCHS
        }

    def when(self, step: int) -> str:
        """How every view names a step."""
        return f"step {step}" + (f", epoch {epoch}" if (epoch := self.epoch_of(step)) else "")

    def runaways(self) -> list[tuple[Lineage, Growth]]:
        """The weights whose gradients have grown out of hand, the first to do so first."""
        found = [(weight, growth) for weight, series in self.gradients.items() if (growth := series.growth)]
        return sorted(found, key=lambda pair: (pair[1].step, -pair[1].leap))

    # Indexing

    def begin(self, mark: Mark) -> None:
        if mark.step < self.last_step:
            raise ValueError(f"step {mark.step} is out of order")
        self.marks.append(mark)
        self.version += 1

    def add_losses(self, site: Site | None, points: list[list[float | None]]) -> None:
        series = self.losses.setdefault(site, Series())
        for step, loss, *span in points:
            series.put(int(step or 0), loss, is_mean=True)
            if span:
                series.spans[series.steps[-1]] = float(span[0] or 0), float(span[1] or 0)
        self.version += 1

    def add_measures(self, event: events.StepMeasured, weights: list[Lineage] | None) -> None:
        self._weights, step = self._weights if weights is None else weights, self.last_step
        self.rates += [Series() for _ in event.rates[len(self.rates) :]]
        for series, rate in zip(self.rates, event.rates):
            if rate is not None:
                series.put(step, rate)
        for weight, gradient, update in zip(self._weights, event.gradients, event.updates, strict=True):
            if weight not in self.gradients:
                self.gradients[weight], self.updates[weight] = Series(), Series()
            self.gradients[weight].put(step, gradient)
            if update is not None:
                self.updates[weight].put(step, update)
        self.version += 1
