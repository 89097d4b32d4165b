"""The course of training: losses, learning rates, and each weight's gradient and update.

Every loss is read. Weights are measured at a fixed number of steps in each doubling of the run's length, so
that the record grows with its logarithm, and at every step for a while once the loss or a gradient jumps.
"""

from __future__ import annotations

import math
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .. import events
from ..devices import CPU, Context
from ..eager.tape import Leaf, tape_modes
from ..eager.tensor import Tensor, Version
from ..ir.dtypes import is_float
from ..record import Origin, Recorder, Site, here
from ..record.variables import fields_of
from ..sparse.arrays import ROW_SPARSE, Sparse, stored, take_rows, total

PER_DOUBLING = 8
PER_DOUBLING_LIVE = 128  # Under the debugger, time matters less than detail.
NUMBERS_PER_DOUBLING = 8000  # of weights, which keeps a million steps of any model within 3 MB
ALERT_STEPS = 24
ALERTED_PER_DOUBLING = 96  # steps
MAX_ALERT_NUMBERS = 24_000  # for jumps, and again for grave ones, so that noise leaves some for a blow-up
MAX_OPTIMIZERS = 8  # the latest, of which a script may call any by itself
MAX_REBINDING_DEPTH = 8  # ops from an array to the one that takes its place
LOSS_POINTS = 32  # between two measured steps
MAX_PENDING_LOSSES = 4096
MAX_COMPARED = 1024  # elements of a weight, for the size of its update


class _Array(NamedTuple):
    """One array of a weight after a pass. It is held weakly, since the model may be dropped."""

    gradient: float
    before: Any
    writes: int
    data: weakref.ref[Any]
    grad: weakref.ref[Any]
    device: Context


class _Rate(NamedTuple):
    """An optimizer before its update. It is held weakly, since it holds the model."""

    optimizer: weakref.ref[object]
    made: Site | None
    fixed: object
    updates: object

    @classmethod
    def of(cls, optimizer: object, made: Site | None) -> _Rate:
        fields = fields_of(optimizer)
        fixed = fields.get("lr") if fields.get("lr_scheduler") is None else None
        return cls(weakref.ref(optimizer), made, fixed, fields.get("num_update"))

    @property
    def has_stepped(self) -> bool:
        return bool(fields_of(self.optimizer()).get("num_update", self.updates) != self.updates)

    @property
    def used(self) -> object:
        """Asking a scheduler could move it on, so the optimizer keeps its last answer."""
        return fields_of(self.optimizer()).get("_scheduled") if self.fixed is None else self.fixed


class History:
    """Samples losses, learning rates and weight statistics at some training steps.

    `due` is the next step to measure, or this one. `round` counts the measured steps that were planned.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._clock = recorder, recorder.clock
        self.per_doubling = PER_DOUBLING
        self.due = self.round = self._planned = self._extra = 0
        self._alert_until = 0
        self._alerted: Counter[tuple[bool, int]] = Counter()  # steps, by gravity and doubling
        self._alert_numbers = {False: 0, True: 0}
        self._losses: defaultdict[Site | None, list[tuple[int, float]]] = defaultdict(list)
        # A weight has an array on each device. Arrays from one line, of one shape, also count as one weight.
        self._weights: defaultdict[Origin, dict[Version, _Array]] = defaultdict(dict)
        self._first_copies: dict[Hashable, tuple[Origin, Any]] = {}
        self._forebears: weakref.WeakKeyDictionary[Origin, Origin] = weakref.WeakKeyDictionary()
        self._named: list[int] = []
        self._rates: dict[int, _Rate] = {}
        self._slots: dict[tuple[Site | None, int], int] = {}
        self._made: deque[tuple[weakref.ref[object], Site | None]] = deque(maxlen=MAX_OPTIMIZERS)
        self._idle: list[_Rate] | None = None
        self._clock.on_end.append(self._end_step)
        recorder.verdicts.append(self.flush)

    @property
    def is_measuring(self) -> bool:
        return self._clock.step >= self.due

    @property
    def is_on_schedule(self) -> bool:
        return self._clock.step >= self._planned

    def measure_too(self, step: int) -> None:
        """A later one, besides those that are planned."""
        if self._clock.step < step and not self._clock.step < self._extra < step:
            self._extra, self.due = step, min(self.due, step)

    def alert(self, is_grave: bool) -> None:
        """Something has jumped: measure this step and the next ones."""
        step = self._clock.step
        key = is_grave, step.bit_length()
        if self._alerted[key] < ALERTED_PER_DOUBLING and self._alert_numbers[is_grave] < MAX_ALERT_NUMBERS:
            steps = min(step + ALERT_STEPS - self._alert_until, ALERT_STEPS)
            self._alerted[key] += steps
            self._alert_numbers[is_grave] += steps * len(self._named)
            self.due, self._planned, self._alert_until = step, step, step + ALERT_STEPS

    def note_loss(self, site: Site | None, loss: float) -> None:
        pending = self._losses[site]
        pending.append((self._clock.step, loss))
        if len(pending) >= MAX_PENDING_LOSSES:
            self._write_losses()

    def note_gradients(self, weights: dict[Leaf, Tensor]) -> None:
        with np.errstate(all="ignore"):
            for leaf, weight in weights.items():
                data, grad, version = weight.data, leaf.grad.data, weight.version
                if not data.size or not is_float(grad.dtype):
                    continue
                arrays = self._weights[self._standing_for(weight)]
                # A generator's pass goes through the critic, whose own gradient has been applied by then.
                if version not in arrays or arrays[version].writes == version.count:
                    held = weakref.ref(data), weakref.ref(grad), weight.device
                    norm = _norm(grad) / tape_modes.loss_scale
                    arrays[version] = _Array(norm, _part(data).astype("float64"), version.count, *held)
                    if len(arrays) > 1 and len({each.device for each in arrays.values()}) == len(arrays):
                        _pool_gradients(arrays)
        if self._idle is None:
            self._idle = [_Rate.of(each, site) for made, site in self._made if (each := made()) is not None]

    def _standing_for(self, weight: Tensor) -> Origin:
        """The lineage that names a weight: that of its first copy, or of the array that it has replaced."""
        origin = weight.origin
        if origin.op == "parameter":
            key = origin.param or (origin.made, origin.attrs.get("name"))
            first, device = self._first_copies.setdefault(key, (origin, weight.device))
            return first if origin.param or device != weight.device else origin
        chain = []
        while origin not in self._forebears and (earlier := _replaced_by(origin)):
            chain.append(origin)
            origin = earlier
        origin = self._forebears.get(origin, origin)
        self._forebears.update(dict.fromkeys(chain, origin))
        return origin

    def note_made(self, optimizer: object) -> None:
        self._made.append((weakref.ref(optimizer), here()))

    def note_optimizer(self, optimizer: object, made: Site | None) -> None:
        self._rates[id(optimizer)] = _Rate.of(optimizer, made)

    def _end_step(self) -> None:
        step = self._clock.step
        if step < self.due:
            return
        self.flush()
        self._weights, self._rates, self._idle = defaultdict(dict), {}, None
        if step >= self._planned:
            share = max(min(self.per_doubling, NUMBERS_PER_DOUBLING // max(len(self._named), 1)), 1)
            stride = 1 if step < self._alert_until else 1 << max((step // share).bit_length() - 1, 0)
            self._planned, self.round = (
                (step // stride + 1) * stride,
                self.round + (step >= self._alert_until),
            )
        self.due = self._extra if step < self._extra < self._planned else self._planned

    def flush(self) -> None:
        """Write what is known. A step that is still under way is written again at its end."""
        self._write_losses()
        if not self._weights:
            return
        recorder, weights = self._recorder, self._weights.items()
        named = list(map(recorder.id_of, self._weights))
        with np.errstate(all="ignore"):
            gradients = [
                _rounded(math.hypot(*(x.gradient for x in arrays.values()))) for _, arrays in weights
            ]
            updates = [_rounded(_update_ratio(origin, arrays)) for origin, arrays in weights]
        changed, self._named = named != self._named, named
        recorder.emit(events.StepMeasured(self._rates_used(), gradients, updates, named if changed else None))

    def _rates_used(self) -> list[float | None]:
        """Each line that makes optimizers has its place in the list, whichever of them step."""
        by_hand = [each for each in self._idle or () if each.has_stepped]
        rates: dict[int, float | None] = {}
        seen: Counter[Site | None] = Counter()
        for each in self._rates.values() or by_hand:
            if isinstance(rate := each.used, Real):
                seen[each.made] += 1
                rates[self._slots.setdefault((each.made, seen[each.made]), len(self._slots))] = _rounded(rate)
        return [rates.get(slot) for slot in range(max(rates, default=-1) + 1)]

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


def _replaced_by(origin: Origin) -> Origin | None:
    """The weight of the same shape that this one was computed from."""
    earlier = origin
    for _ in range(MAX_REBINDING_DEPTH):
        if (
            found := next((x for x in earlier.parents if x.sizes == origin.sizes and x.is_learned), None)
        ) is None:
            return None
        if (earlier := found).op == "leaf":
            return earlier
    return None


def _part(data: Any) -> Any:
    if type(data) is Sparse:  # The rows that it stores may change, and these must not.
        if data.stype != ROW_SPARSE:
            return np.zeros(0)
        data = take_rows(data, np.arange(0, data.shape[0], 1 + data.shape[0] // MAX_COMPARED), CPU)
    return data.reshape(-1)[:: 1 + 2 * (data.size // (2 * MAX_COMPARED))]


def _norm(data: Any) -> float:
    flat = stored(data).reshape(-1)
    if flat.dtype.itemsize > 2 and 1e-30 < (squares := float(flat.dot(flat))) < math.inf:
        return math.sqrt(squares)
    wide = flat.astype("float64")  # The squares alone may be out of range.
    return math.sqrt(float(wide.dot(wide)))


def _pool_gradients(copies: dict[Version, _Array]) -> None:
    """An update takes the sum over the devices. The first copy is given its norm, and the others none."""
    grads = [grad for each in copies.values() if (grad := each.grad()) is not None]
    norm = _norm(total(grads)) if grads else 0.0
    for at, (version, copy) in enumerate(copies.items()):
        copies[version] = copy._replace(gradient=0.0 if at else norm)


def _update_ratio(origin: Origin, arrays: dict[Version, _Array]) -> float:
    """Unknown for an array that another may have replaced."""
    moves, sizes = [], []
    for version, array in arrays.items():
        if (data := array.data()) is None or (version.count == array.writes and origin.op == "leaf"):
            return math.nan
        moves.append(_norm(_part(data) - array.before))
        sizes.append(_norm(array.before))
    return math.hypot(*moves) / size if (size := math.hypot(*sizes)) else math.nan
