"""Monitors a model's inputs and outputs: sampled data, results that are read, metrics and iterators."""

from __future__ import annotations

import math
import zlib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from .. import events, record
from ..devices.slow_paths import to_host
from ..eager.tensor import Tensor
from ..grad_mode import grad_mode
from ..record import ByIdentity, Origin, Recorder, birth_of, here, here_and_callers
from ..record.variables import fields_of
from ..sparse.arrays import Sparse

MAX_ELEMENTS = 65_536
MAX_EVENTS = 3000
MAX_KINDS = 64
EVERY_USE_UNTIL = 8


def is_sampled(count: int) -> bool:
    """Each of the first uses, and then the 16th, the 32nd and so on."""
    return count <= EVERY_USE_UNTIL or not count & (count - 1)


def _distinct(values: np.ndarray) -> int:
    """`np.unique` takes three times as long, and first imports `numpy.ma`."""
    ordered = np.sort(values)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


Batch = TypeVar("Batch")


def _instances(metric: Any) -> int:
    count = fields_of(metric).get("num_inst")
    return int(count) if type(count) is int or isinstance(count, Integral) else 0


class DataWatch:
    """Emits the events about data, metrics and epochs."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._events = recorder, 0
        self._counts: dict[object, int] = {}
        self._kinds: Counter[Hashable] = Counter()
        self._metrics: ByIdentity[list[Any]] = ByIdentity()  # updates since a read; reads; where
        # The steps of each iterator's first and latest batch; empty if it last gave none.
        self._loops: ByIdentity[list[int]] = ByIdentity()

    def _count(self, key: object, origin: Origin) -> int:
        """0 past the allowance. Each line has its own, so that ever new shapes leave some for the rest."""
        if self._events >= MAX_EVENTS:
            self._recorder.report_cap("samples of data and of results", MAX_EVENTS)
            return 0
        if not (count := self._counts.get(key, 0)):
            if self._kinds[line := (origin.op, origin.made)] >= MAX_KINDS:
                self._recorder.report_cap("kinds of data and of results from one line", MAX_KINDS)
                return 0
            self._kinds[line] += 1
        self._counts[key] = count + 1
        return count + 1

    def _emit(self, event: events.Event) -> None:
        self._events += 1
        self._recorder.emit(event)

    def met(self, tensors: Sequence[Tensor]) -> None:
        """Those of `tensors` that are data are about to be computed with a model's weights or results."""
        for tensor in tensors:
            if (origin := tensor.origin).is_learned:
                continue
            if (count := self._counts.get(origin, 0)) > EVERY_USE_UNTIL and count & (count + 1):
                self._counts[origin] = count + 1  # Nearly every use ends here, so this makes no call.
            elif (count := self._count(origin, origin)) and is_sampled(count):
                self._sample(tensor, count)

    def _sample(self, tensor: Tensor, count: int) -> None:
        if type(tensor.data) is Sparse:  # A sample of it would be all zeros, or else have none.
            return
        flat = tensor.data.reshape(-1)
        part = flat[:: 1 + 2 * (flat.size // (2 * MAX_ELEMENTS))]
        host = to_host(part)
        wide = host.astype("float64")
        finite = wide[np.isfinite(wide)]
        if not finite.size:
            return
        with np.errstate(all="ignore"):
            mean = float(finite.sum()) / finite.size
            spread = math.sqrt(float(np.square(finite - mean).sum()) / finite.size)
        if all(map(math.isfinite, moments := (float(finite.min()), float(finite.max()), mean, spread))):
            is_whole, distinct = bool((finite == np.rint(finite)).all()), _distinct(finite[:4096])
            origin, digest = self._recorder.id_of(tensor.origin), zlib.crc32(host.tobytes())
            self._emit(events.DataSampled(origin, count, *moments, is_whole, distinct, digest))

    def read(self, origin: Origin) -> None:
        """The third read is told too: by then it is known whether a backward pass follows the first."""
        key = origin, grad_mode.taping
        if self._counts.get(key, 0) < 3 and (count := self._count(key, origin)) in (1, 3):
            site = self._recorder.cite(here_and_callers())
            self._emit(events.ResultRead(self._recorder.id_of(origin), site, grad_mode.taping, count))

    def converted(self, origin: Origin, host: np.ndarray) -> None:
        """Whole numbers have become floats."""
        if not (count := self._count((origin, "converted"), origin)) or not is_sampled(count):
            return
        part = host.flat[:MAX_ELEMENTS]
        if not (part := part[np.isfinite(part)]).size:
            return
        if max(float(part.max()), -float(part.min())) > 2**11 and (part == np.rint(part)).all():
            with np.errstate(all="ignore"):
                before, after = _distinct(part), _distinct(part.astype(origin.kind))
            if after < before and self._recorder.is_first((origin.made, "rounded")):
                self._emit(events.NumbersMerged(self._recorder.id_of(origin), before, after, int(part.max())))

    def measured(self, metric: object, label: Tensor, prediction: Tensor) -> None:
        self.met([label])
        key = type(metric), label.origin, prediction.origin
        if key not in self._counts and self._count(key, label.origin):
            ids = self._recorder.id_of(label.origin), self._recorder.id_of(prediction.origin)
            sites = map(self._recorder.cite, (here_and_callers(), birth_of(metric)))
            self._emit(events.MetricUpdated(type(metric).__name__, *ids, _instances(metric), *sites))

    def metric_grew(self, metric: object) -> None:
        tally = self._metrics.get(metric) or self._metrics.set(metric, [0, 0, None])
        if tally[1] and not _instances(metric):
            tally[1] = 0
        tally[0], tally[2] = tally[0] + 1, tally[2] if tally[0] else here_and_callers()

    def metric_read(self, metric: object) -> None:
        if (tally := self._metrics.get(metric)) and tally[0]:
            tally[0], tally[1] = 0, tally[1] + 1
            if tally[1] in (2, 3) and self._recorder.is_first((here(), "accumulates", tally[1])):
                sites = map(self._recorder.cite, (here_and_callers(), tally[2], birth_of(metric)))
                self._emit(
                    events.MetricAccumulated(type(metric).__name__, tally[1], _instances(metric), *sites)
                )

    def batch_asked(self, iterator: object) -> bool:
        """Whether it gave none the last time."""
        clock = self._recorder.clock
        if loop := self._loops.get(iterator):
            loop[1] = clock.step
            return False
        self._loops.set(iterator, [clock.batches_begin()] * 2)
        return loop is not None

    def ran_out(self, iterator: object) -> None:
        if loop := self._loops.get(iterator):
            self._recorder.clock.batches_end(loop[0])
            loop.clear()

    def rewound(self, iterator: object) -> None:
        """Before it ran out. That ends an epoch if it fed several steps, unlike a look at held-out data."""
        if loop := self._loops.get(iterator):
            self._loops.pop(iterator)
            if loop[0] != loop[1]:
                self._recorder.clock.batches_end(loop[0])

    def forget(self, iterator: object) -> None:
        """Its loop is part of another's."""
        self._loops.pop(iterator)

    def as_epoch(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        began = (clock := self._recorder.clock).batches_begin()
        try:
            yield from batches
        finally:
            clock.batches_end(began)

    def came_up_empty(self, source: object, was_used: bool) -> None:
        kind, site, made = type(source).__name__, here_and_callers(), birth_of(source)
        if self._recorder.is_first((site, "empty")):
            self._emit(
                events.EpochEmpty(kind, was_used, self._recorder.cite(site), self._recorder.cite(made))
            )


def data_watch() -> DataWatch | None:
    recorder = record.current()
    return recorder.companion(DataWatch) if recorder else None
