"""Finds parameters that are given gradients, but that nothing ever updates."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

from .. import events, record
from ..eager.tape import Leaf
from ..eager.tensor import Version
from ..record import ParamIdentity, Recorder, here


class TrainingWatch:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._used: weakref.WeakSet[Any] = weakref.WeakSet()
        self._trained: weakref.WeakSet[ParamIdentity] = weakref.WeakSet()
        # Only write counters are kept, as the model may be gone by the time the verdict is due.
        self._suspects: dict[ParamIdentity, tuple[Version, int]] = {}
        self._first_step: Any = None
        recorder.verdicts.append(self._report)

    def note_used(self, params: Iterable[Any]) -> None:
        self._used.update(params)

    def step(self, trained: Iterable[ParamIdentity]) -> None:
        recorder = self._recorder
        recorder.steps += 1
        site = here()
        self._first_step = self._first_step or site
        is_new_line = recorder.is_first(("step", site))
        # Early steps show nearly everything, so later ones are only sampled.
        if is_new_line or recorder.steps <= 16 or recorder.steps % 61 == 0:
            self._trained.update(trained)
            for param in self._used:
                if param._identity not in self._trained:
                    self._suspect(param)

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
            recorder.emit(events.NeverTrained(sorted(idle), sorted(trained), recorder.steps, site))


def trainer_stepped(trained: Iterable[ParamIdentity]) -> None:
    if recorder := record.current():
        recorder.companion(TrainingWatch).step(trained)
