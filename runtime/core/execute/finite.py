"""Notices a loss or a gradient that stops being finite, and goes over that step again to find the op."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import events
from ..eager.tape import Entry, Leaf
from ..eager.tensor import Tensor, Version
from ..errors import MXNetError
from ..record import Origin, Recorder, Site
from ..state import state
from ..watch.data import is_sampled
from ..watch.gradients import weights_of
from ..watch.values import ValueWatch
from .run import program_for
from .whole import WholeGraph

MAX_REPLAYS = 3
MAX_READ_WHOLE = 1 << 13  # elements, at each step
RISE, EXPLOSION, SINKING = 4, 1e4, 200  # times the first loss
STEADY_RISE = 8  # steps
_ONES = np.ones(MAX_READ_WHOLE, "float32")


@dataclass
class _Course:
    """How the loss from one line has gone."""

    first: float
    count: int = 0
    since: int = 0  # the pass from which it has stayed high
    param: Origin | None = None
    last: float = 0.0
    rises: int = 0
    climbs: int = 0  # how often it has become high


class FiniteWatch:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # By whether the loss is finite, so that a loss scaler's overflows leave some for a later NaN.
        self._replays = {} if recorder.watches_values else dict.fromkeys((False, True), MAX_REPLAYS)
        self._courses: dict[Site | None, _Course] = {}
        self._pending: tuple[list[events.Event], Version, int] | None = None
        recorder.verdicts.append(self._settle)

    def check(
        self, site: Site | None, heads: Sequence[Tensor], entries: Sequence[Entry], again: Callable[[], Any]
    ) -> None:
        """`entries` are still whole, and `again` repeats the backward pass without writing anything."""
        course = self._courses.get(site) or self._courses.setdefault(site, _Course(0.0))
        course.count += 1
        if not entries or not (type(heads[0].data) is np.ndarray or is_sampled(course.count)):
            return  # Looking stalls a GPU.
        if self._pending:
            self._settle()
        loss = sum(map(_mean, heads))
        self._follow(course, site, loss, entries)
        # A NaN in any gradient flows on to the earliest weight.
        leaf, is_finite = _earliest_leaf(entries), math.isfinite(loss)
        if self._replays.get(is_finite) and not (is_finite and (leaf is None or _seems_finite(leaf.grad))):
            self._replays[is_finite] -= 1
            found = self._replay(entries, again, course.count)
            if found and leaf is not None:
                weight = weights_of(entries)[leaf].version
                is_due = math.isnan(loss) or _is_finite(leaf.grad)
                self._pending = found, weight, -1 if is_due else weight.count
                if is_due:
                    self._settle()

    def _settle(self) -> None:
        """Loss scaling overflows on purpose, and then skips the update. So a gradient counts once applied."""
        if self._pending:
            (found, weight, count), self._pending = self._pending, None
            for event in found if weight.count != count else ():
                self._recorder.emit(event)
                self._replays.clear()

    def _follow(self, course: _Course, site: Site | None, loss: float, entries: Sequence[Entry]) -> None:
        if course.count == 1:
            course.first = course.last = loss
        if loss <= RISE * abs(course.first) or not abs(course.first) > 1e-6:
            course.since = 0
        elif math.isfinite(loss):
            if not course.since:
                course.since, course.param, course.climbs = course.count, None, course.climbs + 1
            # Finding it reads every weight, so a loss that keeps jumping about must first stay high.
            if course.param is None and (is_sampled(course.climbs) or course.count > course.since + 2):
                course.param = _steepest(entries)
        course.rises = course.rises + 1 if loss > course.last else 0
        if not course.since and 0 <= loss < math.inf and course.rises < STEADY_RISE:
            course.last = loss
            return
        before = course.last if not math.isfinite(loss) else min(abs(loss), abs(course.last))
        limit = (EXPLOSION if math.isfinite(loss) else 25) * max(abs(course.first), 1e-3)
        if course.since and before > limit and not loss < 0:
            self._tell(course, "exploded", site)
        elif loss < 0 and before > SINKING * max(abs(course.first), 1):
            self._tell(course, "sank", site)
        elif course.rises == course.count - 1 >= STEADY_RISE:
            self._tell(course, "rose", site)
        course.last = loss if math.isfinite(loss) else course.last

    def _tell(self, course: _Course, how: str, site: Site | None) -> None:
        if (recorder := self._recorder).is_first((how, site)):
            cited = recorder.cite(course.param), recorder.cite(site)
            recorder.emit(
                events.LossDiverged(how, course.since, course.count, course.first, course.last, *cited)
            )

    def _replay(self, entries: Sequence[Entry], again: Callable[[], Any], step: int) -> list[events.Event]:
        found: list[events.Event] = []
        watch = ValueWatch(self._recorder, found.append, step)
        modes = state.using(observer=watch, is_replaying=True, is_reviewing=True)
        # An input may have been overwritten since, or the graph may fit in memory only when compiled.
        with suppress(MXNetError, MemoryError), state.aside(), modes:
            for entry in sorted(entries, key=lambda each: each.id):
                inputs, outputs = ([x.tensor for x in group] for group in (entry.inputs, entry.outputs))
                if type(entry.op) is not WholeGraph:
                    watch.ran(entry.op, inputs, outputs, entry.site, None, None, None, 0.0)
                    continue
                graph, device = entry.pullback.graph, outputs[0].device
                for index in (at for at, value in enumerate(graph.inputs) if value in graph.auxiliary):
                    inputs[index] = Tensor(inputs[index].copy_of_data(), device, inputs[index].origin)
                with state.using(training=entry.training), entry.pullback.same_draws(device):
                    program_for(graph).run(inputs, device)
            if not found:
                with state.using(training=False):
                    again()
        return found


def _mean(tensor: Tensor) -> float:
    data = tensor.data
    is_small = type(data) is np.ndarray and 0 < (size := data.size) <= MAX_READ_WHOLE
    # A product is quicker than a sum, and never warns. It may overflow where the mean does not.
    if is_small and data.dtype.kind == "f" and math.isfinite(total := float(np.vdot(data, _ONES[:size]))):
        return total / size
    with np.errstate(all="ignore"):
        return float(data.sum(dtype="float64")) / max(data.size, 1)


def _steepest(entries: Sequence[Entry]) -> Origin | None:
    weights = weights_of(entries)
    leaf = max(weights, key=lambda x: _norm(x.grad) / (_norm(weights[x]) + 1), default=None)
    return weights[leaf].origin if leaf else None


def _earliest_leaf(entries: Sequence[Entry]) -> Leaf | None:
    for entry in entries:
        for source in entry.sources:
            if type(source) is Leaf:
                return source
    return None


def _seems_finite(grad: Tensor) -> bool:
    """A large weight's gradient is a sum of outer products, so a NaN fills a row or a column of it."""
    data = grad.data
    if type(data) is not np.ndarray or data.dtype.char not in "fd":
        return _is_finite(grad)
    if data.size <= MAX_READ_WHOLE:
        squares = float(np.vdot(data, data))
    else:
        rows = data if data.ndim == 2 else data.reshape(len(data), -1)
        row, column = rows[0], rows[:, 0]
        squares = float(np.vdot(row, row)) + float(np.vdot(column, column))
    return math.isfinite(squares) or _is_finite(grad)  # The squares alone may have overflowed.


def _is_finite(tensor: Tensor) -> bool:
    return bool(tensor.device.xp.isfinite(tensor.data).all())


def _norm(tensor: Tensor) -> float:
    return float(abs(tensor.data).max()) if tensor.data.size else 0.0
