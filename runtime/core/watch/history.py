"""The course of training: losses, learning rates, and each weight's gradient and update.

Every loss is read. Weights are measured at a fixed number of steps in each doubling of the run's length, so
that the record grows with its logarithm, and at every step for a while once the loss or a gradient jumps.
"""

from __future__ import annotations

import math
import weakref
from collections import defaultdict
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .. import events
from ..eager.tape import Leaf
from ..eager.tensor import Tensor
from ..record import Origin, Recorder, Site
from ..record.variables import fields_of

PER_DOUBLING = 8
PER_DOUBLING_LIVE = 128  # Under the debugger, time matters less than detail.
NUMBERS_PER_DOUBLING = 8000  # of weights, which keeps a million steps of any model within 3 MB
ALERT_STEPS = 24
MAX_ALERT_STEPS = 240
MAX_ALERT_NUMBERS = 40_000
LOSS_POINTS = 32  # between two measured steps
MAX_PENDING_LOSSES = 4096
MAX_COMPARED = 1024  # elements of a weight, for the size of its update


class _Weight(NamedTuple):
    """It is held weakly, since the model may be dropped before the step ends."""

    gradient: float
    before: Any
    data: weakref.ref[Any]


class History:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._clock = recorder, recorder.clock
        self.per_doubling = PER_DOUBLING
        self.due = 0  # the next step to measure, or this one
        self._alert_until = self._alert_steps = 0
        self._losses: defaultdict[Site | None, list[tuple[int, float]]] = defaultdict(list)
        self._weights: dict[Origin, _Weight] = {}
        self._named: list[int] = []
        self._rates: list[tuple[Any, Any]] = []
        self._clock.on_end.append(self._end_step)
        recorder.verdicts.append(self.flush)

    @property
    def is_measuring(self) -> bool:
        return self._clock.step >= self.due

    def alert(self) -> None:
        """Something has jumped: measure this step and the next ones."""
        step = self._clock.step
        if self._alert_steps < min(MAX_ALERT_STEPS, MAX_ALERT_NUMBERS // max(len(self._named), 1)):
            self._alert_steps += min(step + ALERT_STEPS - self._alert_until, ALERT_STEPS)
            self.due, self._alert_until = step, step + ALERT_STEPS

    def note_loss(self, site: Site | None, loss: float) -> None:
        pending = self._losses[site]
        pending.append((self._clock.step, loss))
        if len(pending) >= MAX_PENDING_LOSSES:
            self._write_losses()

    def note_gradients(self, weights: dict[Leaf, Tensor]) -> None:
        with np.errstate(all="ignore"):
            for leaf, weight in weights.items():
                if weight.data.size and leaf.grad.data.dtype.kind == "f":
                    before = _part(weight.data).astype("float64")
                    self._weights[weight.origin] = _Weight(
                        _norm(leaf.grad.data), before, weakref.ref(weight.data)
                    )

    def note_optimizer(self, optimizer: Any) -> None:
        self._rates.append((optimizer, fields_of(optimizer).get("lr")))

    def _end_step(self) -> None:
        step = self._clock.step
        if step < self.due:
            return
        self.flush()
        self._weights, self._rates = {}, []
        share = max(min(self.per_doubling, NUMBERS_PER_DOUBLING // max(len(self._named), 1)), 1)
        stride = 1 if step < self._alert_until else 1 << max((step // share).bit_length() - 1, 0)
        self.due = (step // stride + 1) * stride

    def flush(self) -> None:
        """Write what is known. A step that is still under way is written again at its end."""
        self._write_losses()
        if not self._weights:
            return
        recorder, weights = self._recorder, self._weights.values()
        named = list(map(recorder.id_of, self._weights))
        with np.errstate(all="ignore"):
            updates = [_rounded(_update_ratio(each)) for each in weights]
        rates = [_rounded(rate) for each in self._rates if isinstance(rate := _rate_used(*each), Real)]
        gradients, changed = [_rounded(each.gradient) for each in weights], named != self._named
        self._named = named
        recorder.emit(events.StepMeasured(rates, gradients, updates, named if changed else None))

    def _write_losses(self) -> None:
        losses, self._losses = self._losses, defaultdict(list)
        recent = LOSS_POINTS if self._clock.step < self._alert_until else 1  # These are kept one by one.
        for site, pending in losses.items():
            size = math.ceil((split := max(len(pending) - recent, 0)) / LOSS_POINTS) or 1
            groups = [pending[at : min(at + size, split)] for at in range(0, split, size)]
            points = list(map(_point, [*groups, *([each] for each in pending[split:])]))
            self._recorder.emit(events.LossesSeen(self._recorder.cite(site), points))


def _point(group: Sequence[tuple[int, float]]) -> list[float | None]:
    step, values = group[-1][0], [loss for _, loss in group]
    mean = sum(values) / len(values)
    if not math.isfinite(mean):
        return [next((at for at, loss in group if not math.isfinite(loss)), step), None]
    return [step, *map(_rounded, [mean] if len(values) == 1 else [mean, min(values), max(values)])]


def _rounded(number: Any) -> float | None:
    return float(f"{number:.4g}") if math.isfinite(number) else None


def _rate_used(optimizer: Any, fixed: Any) -> Any:
    """Asking a scheduler could move it on, so the optimizer keeps its last answer."""
    fields = fields_of(optimizer)
    return fixed if fields.get("lr_scheduler") is None else fields.get("_scheduled")


def _part(data: Any) -> Any:
    return data.reshape(-1)[:: 1 + 2 * (data.size // (2 * MAX_COMPARED))]


def _norm(data: Any) -> float:
    flat = data.reshape(-1)
    if flat.dtype.itemsize > 2 and 1e-30 < (squares := float(flat.dot(flat))) < math.inf:
        return math.sqrt(squares)
    wide = flat.astype("float64")  # The squares alone may be out of range.
    return math.sqrt(float(wide.dot(wide)))


def _update_ratio(weight: _Weight) -> float:
    data, size = weight.data(), _norm(weight.before)
    return math.nan if data is None or not size else _norm(_part(data) - weight.before) / size
