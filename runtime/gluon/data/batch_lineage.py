"""Loading one batch, in this process or a worker, so that its lineage arrives with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from ...core import record
from ...core.eager.tensor import Tensor
from ...core.record import Callers, Origin, Site, variables
from ...core.record.creation_sites import loading
from ...core.record.variable_events import emit_variables
from ...frontend.array import Array
from .batch_fetching import OneByOne, fetcher_for
from .batchify import BatchifyFn
from .rows import Indexable

MAX_SIGNATURES = 256
MAX_NESTING, MAX_PARTS = 3, 16

Signature = tuple[tuple[int, ...], tuple[int, ...], np.dtype]  # an array's place in a batch, shape and dtype


class Loaded(NamedTuple):
    """A batch as a worker sends it. Pickling drops origins, so `origins` has those not sent before."""

    batch: object
    origins: dict[Signature, Origin]
    lines: list[variables.Snapshot]


def _fields(batch: Any, path: tuple[int, ...] = ()) -> Iterator[tuple[Signature, Tensor]]:
    """The tensors of a batch, each under its place, shape and dtype."""
    kind = type(batch)
    if issubclass(kind, Array):
        yield (path or (0,), batch._handle.shape, batch._handle.dtype), batch._handle
    elif len(path) < MAX_NESTING and (kind in (list, dict) or issubclass(kind, tuple)):
        for at, part in zip(range(MAX_PARTS), batch.values() if kind is dict else batch):
            yield from _fields(part, (*path, at))


class Loading:
    """Loads one epoch's batches. `site` made the loader, and `earlier` served its last epoch."""

    def __init__(
        self, dataset: Indexable, batchify_fn: BatchifyFn, site: Site | None, earlier: Loading | None
    ) -> None:
        self._dataset, self._batchify_fn, self._site = dataset, batchify_fn, site
        self._callers = Callers()
        self._sent: set[Signature | str] = earlier._sent if earlier else set()
        self._origins: dict[Signature, Origin] = earlier._origins if earlier else {}

    def __call__(self, indices: Sequence[int]) -> Loaded:
        lines: list[variables.Snapshot] = []
        fetcher = fetcher_for(self._dataset, indices, self._batchify_fn)
        if record.current() is None:
            batch = self._batchify_fn(fetcher.first() + fetcher.rest())
        else:
            with loading.using(callers=self._callers):
                batch = self._recorded(fetcher, lines)
        new = {key: tensor.origin for key, tensor in _fields(batch) if key not in self._sent}
        if len(self._sent) < MAX_SIGNATURES:
            self._sent.update(new)
        return Loaded(batch, new, lines)

    def _recorded(self, fetcher: OneByOne, lines: list[variables.Snapshot]) -> object:
        watching = nullcontext if "lines" in self._sent else variables.watching_lines
        self._sent.add("lines")
        with watching() as of_sample:
            samples = fetcher.first()
        self._callers.is_settled = True
        samples += fetcher.rest()
        with watching() as of_batch:
            batch = self._batchify_fn(samples)
        lines += [*(of_sample or ()), *(of_batch or ())]
        return batch

    def received(self, loaded: Loaded) -> object:
        if recorder := record.current():
            recorder.batches += 1
            for each in loaded.lines if loaded.lines and recorder.is_first((self._site, "lines")) else ():
                emit_variables(recorder, each)
        for key, tensor in _fields(loaded.batch):
            origin = self._origins.get(key) or loaded.origins.get(key, tensor.origin)
            if len(self._origins) < MAX_SIGNATURES:
                self._origins[key] = origin
            tensor.inherit(origin.then("batch", self._site, field=key[0][0]))
        return loaded.batch
