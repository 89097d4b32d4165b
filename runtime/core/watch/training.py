"""Optimizers' steps, and parameters that are given gradients but that nothing ever updates."""

from __future__ import annotations

import math
import os
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any

from .. import events, record
from ..eager.tape import Leaf
from ..eager.tensor import Tensor, Version
from ..record import ByIdentity, ParamIdentity, Recorder, Site, here, here_and_callers
from ..record.variables import fields_of
from ..sparse.arrays import stored
from .data import EVERY_USE_UNTIL
from .history import History

MAX_OPTIMIZERS = 6  # logged for each line that makes them
STEPS_BEFORE_VERDICT = 61 * 8


class TrainingWatch:
    """Emits the events about optimizers' steps and untrained parameters."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._history = recorder, recorder.companion(History)
        self._used: weakref.WeakSet[Any] = weakref.WeakSet()
        self._trained: weakref.WeakSet[ParamIdentity] = weakref.WeakSet()
        # Only write counters are kept, as the model may be gone by the time the verdict is due.
        self._suspects: dict[ParamIdentity, tuple[Version, int]] = {}
        self._first_step: Any = None
        self._optimizers: ByIdentity[list[int]] = ByIdentity()  # its id in the log; its steps
        self._made: Counter[Site | None] = Counter()
        recorder.verdicts.append(self._report)

    def note_used(self, params: Iterable[Any]) -> None:
        self._used.update(params)

    def step(self, optimizer: object, made: Site | None, weights: Callable[[], Sequence[Tensor]]) -> None:
        recorder = self._recorder
        recorder.updates += 1
        recorder.clock.optimizer_steps(optimizer)
        if recorder.clock.step >= self._history.due:
            self._history.note_optimizer(optimizer, made)
        if (tally := self._optimizers.get(optimizer)) is None:
            self._made[made] += 1
            number = recorder.new_id() if self._made[made] <= MAX_OPTIMIZERS else 0
            tally = self._optimizers.set(optimizer, [number, 0])
        count = tally[1] = tally[1] + 1
        # Early steps show nearly everything, so later ones are only sampled.
        if count > EVERY_USE_UNTIL and count & (count - 1) and recorder.updates % 61:
            return
        tensors = weights()
        self._first_step = self._first_step or here()
        self._trained.update(each.origin.param for each in tensors if each.origin.param)
        for param in self._used:
            if param._identity not in self._trained:
                self._suspect(param)
        if tally[0] and not count & (count - 1):
            self._describe(optimizer, tally[0], count, made, tensors)
        if recorder.updates == STEPS_BEFORE_VERDICT:
            self._report()

    def _describe(
        self, optimizer: Any, id: int, count: int, made: Site | None, tensors: Sequence[Tensor]
    ) -> None:
        recorder = self._recorder
        stale = [each for each in tensors if isinstance(each.source, Leaf) and not each.source.is_fresh]
        ids = [recorder.id_of(x.origin) for x in tensors], [recorder.id_of(x.origin) for x in stale]
        name, fields = type(optimizer).__name__, fields_of(optimizer)
        momentum = fields.get("momentum", name not in ("SGD", "SGLD", "Test"))
        has_state = momentum is not None and (not isinstance(momentum, Real) or bool(momentum))
        # Asking a scheduler could move it on. Those that decay in steps keep their rate in `base_lr`.
        scheduler = fields.get("lr_scheduler")
        rate = fields.get("lr") if scheduler is None else fields_of(scheduler).get("base_lr")
        plain = _number(rate), _number(fields.get("rescale_grad")), _number(fields.get("wd"))
        grads = [each.source.grad for each in tensors if isinstance(each.source, Leaf)]
        is_cleared = count <= 2 and grads and all(x.version.site and not stored(x.data).any() for x in grads)
        sites = map(recorder.cite, (here_and_callers(), made, grads[0].version.site if is_cleared else None))
        recorder.emit(events.Stepped(id, name, count, *plain, has_state, *ids, *sites))

    def _suspect(self, param: Any) -> None:
        for tensor in param._tensors.values():
            if isinstance(tensor.source, Leaf) and tensor.source.is_fresh:
                self._suspects.setdefault(param._identity, (tensor.version, tensor.version.count))

    def _report(self) -> None:
        recorder = self._recorder
        idle = [
            recorder.id_of(param)
            for param, (version, count) in self._suspects.items()
            if param not in self._trained and version.count == count
        ]
        if idle and recorder.is_first(("never trained", *sorted(idle))):
            trained = [recorder.id_of(param) for param in self._trained]
            site = recorder.cite(self._first_step)
            recorder.emit(events.NeverTrained(sorted(idle), sorted(trained), recorder.clock.step, site))


def _number(value: Any) -> float:
    return float(value) if isinstance(value, Real) and math.isfinite(value) else -1.0


def optimizer_steps(optimizer: object, made: Site | None, weights: Callable[[], Sequence[Tensor]]) -> None:
    if recorder := record.current():
        recorder.companion(TrainingWatch).step(optimizer, made, weights)


def optimizer_made(optimizer: object) -> None:
    if recorder := record.current():
        recorder.clock.optimizers += 1
        recorder.companion(History).note_made(optimizer)


def gradients_given() -> None:
    """By `autograd.grad`, which leaves them to the script to apply."""
    if (recorder := record.current()) and not recorder.clock.optimizers:
        recorder.clock.pass_ended(lambda *_: lambda: True, ())


def recording_begins() -> None:
    if recorder := record.current():
        recorder.clock.recording_begins(2)


def checkpoint_used(
    how: str, file: str | os.PathLike[str], params: Iterable[ParamIdentity], held: int, missing: int = 0
) -> None:
    if (recorder := record.current()) and recorder.is_first((how, site := here_and_callers())):
        ids = list(map(recorder.id_of, params))
        recorder.emit(events.CheckpointUsed(how, str(file), ids, held, missing, recorder.cite(site)))
