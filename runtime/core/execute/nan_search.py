"""Notices a loss or a gradient that stops being finite, and goes over that step again to find the op."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .. import events
from ..eager.tape import Entry, Leaf, tape_modes
from ..eager.tensor import Tensor, Version
from ..errors import MXNetError
from ..grad_mode import grad_mode
from ..record import Origin, Recorder, Site
from ..sparse.arrays import stored, stored_on
from ..support.scopes import aside
from ..watch.data import is_sampled
from ..watch.gradients import weights_of
from ..watch.history import History
from ..watch.values import ValueWatch
from .loss_value import (
    MAX_READ_WHOLE,
    gives_predictions,
    gives_probabilities,
    implied_loss,
    mean_of,
    total_of,
)
from .observers import observing
from .run import program_for
from .taped_graph import WholeGraph

MAX_REPLAYS = 3
RISE, EXPLOSION, SINKING = 4, 1e4, 200  # times the first loss
GRAVE = 30  # likewise
STEADY_RISE = 8  # steps
JUMP, MEMORY = 3, 32  # times the mean over about so many passes


@dataclass(slots=True)
class _Course:
    """How the loss from one line has gone."""

    first: float
    count: int = 0
    since: int = 0  # the pass from which it has stayed high
    param: Origin | None = None
    last: float = 0.0
    earlier: float = 0.0  # the last of an earlier step
    rises: int = 0
    climbs: int = 0  # how often it has become high
    since_step: int = 0
    size: float = 0.0  # the running mean of its magnitude
    squares: float = 0.0  # the same, of the earliest weight's gradient
    is_implied: bool = False
    is_bounded: bool = False
    step: int = 0  # of its latest pass
    round: int = 0  # the history's last one that took it in


class FiniteWatch:
    """Checks the loss and gradients of backward passes for NaN and infinity."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # By whether the loss is finite, so that a loss scaler's overflows leave some for a later NaN.
        self._replays = {} if recorder.watches_values else dict.fromkeys((False, True), MAX_REPLAYS)
        self._courses: dict[Site | None, _Course] = {}
        self._pending: tuple[list[events.Event], Version, int] | None = None
        self._history = recorder.companion(History)
        recorder.verdicts.append(self._settle)

    def check(
        self,
        site: Site | None,
        heads: Sequence[Tensor],
        head_grads: Sequence[Tensor | None],
        entries: Sequence[Entry],
        backpropagate: Callable[..., object],
    ) -> None:
        """`entries` are still whole. Heads that are given gradients of their own are no loss."""
        course, history = self._courses.get(site) or self._begin(site, heads), self._history
        count = course.count = course.count + 1
        step = self._recorder.clock.step
        if course.round < history.round and step < history.due:  # No measured step had a pass from this line.
            history.measure_too(2 * step - course.step)
        if step != course.step:
            course.step, course.earlier = step, course.last
        if not entries or not (type(heads[0].data) is np.ndarray or step >= history.due):
            return  # Looking stalls a GPU.
        if self._pending:
            self._settle()
        # A NaN in any gradient flows on to the earliest weight, and so does a jump.
        leaf = _earliest_leaf(entries)
        squares = 0.0 if leaf is None else _squares(leaf.grad)
        if course.is_bounded and squares < math.inf and leaf is not None:
            loss = 0.0
        else:
            loss = mean_of(heads[0]) if len(heads) == 1 else total_of(heads)
        loss, squares = loss / tape_modes.loss_scale, squares / tape_modes.loss_scale**2
        is_finite = (size := abs(loss)) < math.inf
        if not (squares <= JUMP**2 * course.squares and size <= JUMP * course.size) and count > 2:
            history.alert(is_grave=not size <= GRAVE * abs(course.first))
        if squares + size < math.inf:  # A loss scaler's overflow is not what to measure later steps by.
            memory = count if count < MEMORY else MEMORY
            course.squares += (squares - course.squares) / memory
            course.size += (size - course.size) / memory
        if not course.is_implied and (not any(head_grads) or _are_scales(head_grads)):
            history.note_loss(site, loss)
        if step >= history.due:
            course.round = history.round + history.is_on_schedule
            history.note_gradients(weights_of(entries))
            if course.is_implied and (implied := implied_loss(heads)) is not None:
                history.note_loss(site, implied)
        if not course.is_bounded:
            self._follow(course, site, loss, entries)
        is_sound = is_finite and (leaf is None or squares < math.inf or _is_finite(leaf.grad))
        if not is_sound and self._replays.get(is_finite):
            self._replays[is_finite] -= 1
            found = self._replay(entries, lambda: backpropagate(heads, head_grads, retain_graph=True))
            if found and leaf is not None:
                weight = weights_of(entries)[leaf].version
                is_due = math.isnan(loss) or _is_finite(leaf.grad)
                self._pending = found, weight, -1 if is_due else weight.count
                if is_due:
                    self._settle()
                elif self._settle not in (listeners := self._recorder.clock.on_end):
                    listeners.append(self._settle)

    def _begin(self, site: Site | None, heads: Sequence[Tensor]) -> _Course:
        course = _Course(0.0, is_implied=gives_predictions(heads), is_bounded=gives_probabilities(heads))
        return self._courses.setdefault(site, course)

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
                course.since_step = self._recorder.clock.step
            # Finding it reads every weight, so a loss that keeps jumping about must first stay high.
            if course.param is None and (is_sampled(course.climbs) or course.count > course.since + 2):
                course.param = _steepest(entries)
        course.rises = course.rises + 1 if loss > course.last else 0
        if not course.since and 0 <= loss < math.inf and course.rises < STEADY_RISE:
            course.last = loss
            return
        before = course.last if not math.isfinite(loss) else min(abs(loss), abs(course.earlier))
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
            steps = course.since and course.since_step, recorder.clock.step
            self._history.flush()  # The warning is printed at once, and says which gradient grew first.
            recorder.emit(events.LossDiverged(how, *steps, course.first, course.last, *cited))

    def _replay(self, entries: Sequence[Entry], again: Callable[[], object]) -> list[events.Event]:
        found: list[events.Event] = []
        watch = ValueWatch(self._recorder, found.append)
        modes = observing.using(observer=watch).also(tape_modes, is_replaying=True, is_reviewing=True)
        # An input may have been overwritten since, or the graph may fit in memory only when compiled.
        with suppress(MXNetError, MemoryError), aside(), modes:
            for entry in sorted(entries, key=lambda each: each.id):
                inputs, outputs = entry.inputs, entry.outputs
                if type(entry.op) is not WholeGraph:
                    with tape_modes.using(place=entry.place):
                        watch.ran(entry.op, inputs, outputs, entry.site, None, None, None, 0.0)
                    continue
                graph, device = entry.pullback.graph, outputs[0].device
                with grad_mode.using(training=entry.training), entry.pullback.same_draws(device):
                    program_for(graph).run(inputs, device)
            if not found:
                with grad_mode.using(training=False):
                    again()
        return found


def _are_scales(head_grads: Sequence[Tensor | None]) -> bool:
    return all(grad is None or grad.data.ndim < 2 for grad in head_grads)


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


def _squares(grad: Tensor) -> float:
    """A large weight's gradient is a sum of outer products, so a NaN fills a row or a column of it."""
    data = stored(grad.data)
    if type(data) is not np.ndarray or data.dtype.char not in "fd":
        return 0.0 if _is_finite(grad) else math.nan
    if data.size <= MAX_READ_WHOLE:
        return float(np.vdot(data, data))
    rows = data if data.ndim == 2 else data.reshape(len(data), -1)
    row, column = rows[0], rows[:, 0]
    return float(np.vdot(row, row)) + float(np.vdot(column, column))


def _is_finite(tensor: Tensor) -> bool:
    return bool(tensor.device.xp.isfinite(stored_on(tensor.device, tensor.data)).all())


def _norm(tensor: Tensor) -> float:
    return float(abs(data).max()) if (data := stored(tensor.data)).size else 0.0
