"""`DataLoader`: batches of a dataset, loaded in this process or ahead of time by workers."""

from __future__ import annotations

import itertools
import pickle
import weakref
from collections import deque
from collections.abc import Iterator
from multiprocessing.reduction import ForkingPickler as ForkingPickler  # Packages import it from here.
from typing import TYPE_CHECKING, Any

from ...core import record
from ...core.compat.dialect import dialect
from ...core.devices import CPU, Context
from ...core.errors import BadArgument
from ...core.record import birth_of, note_birth
from ...core.record.variable_events import note_variables
from ...core.watch import data_watch
from ...frontend.array import Array
from .batch_lineage import Loading
from .batchify import BatchifyFn, Stack, default_batchify_fn
from .rows import Indexable
from .sampler import BatchSampler, Indices, RandomSampler, SequentialSampler
from .workers import Workers

if TYPE_CHECKING:
    from multiprocessing.pool import AsyncResult, Pool

__all__ = ["DataLoader"]

default_mp_batchify_fn = default_batchify_fn


def _as_in_context(data: object, ctx: Context) -> object:
    if isinstance(data, list | tuple):
        return [_as_in_context(each, ctx) for each in data]
    return data.as_in_context(ctx) if isinstance(data, Array) else data


def _unshared(batch: Any) -> object:
    """Batchify functions that were written for MXNet's workers put their arrays on `cpu_shared`."""
    if type(batch) in (list, tuple):
        return type(batch)(map(_unshared, batch))
    is_shared = isinstance(batch, Array) and batch.context.device_type == "cpu_shared"
    return batch.as_in_context(CPU) if is_shared else batch


class DataLoader:
    """Iterates over batches of a dataset. They come in order, and a worker's error is raised here.

    Args:
        dataset: Anything with a length and samples by index.
        batch_size: The number of samples in a batch.
        shuffle: Whether to visit the samples in a new random order each epoch.
        sampler: The indices to visit, in place of `shuffle`.
        last_batch: "keep" (the default), "discard" or "rollover", as for `BatchSampler`.
        batch_sampler: Lists of indices, in place of the four arguments above.
        batchify_fn: Makes a batch of a list of samples. By default they are stacked, field by field.
        num_workers: How many processes load batches; with 0, this one does. They start with the first epoch
            and end with the loader.
        prefetch: How many batches the workers keep ready; by default two for each.
        thread_pool: Whether the workers are threads.
        timeout: How many seconds to wait for a worker's batch.
        pin_memory, pin_device_id, auto_reload, try_nopython: Without effect; they tune MXNet's speed.
    """

    _last_loading: Loading | None = None

    def __init__(
        self,
        dataset: Indexable,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Indices | None = None,
        last_batch: str | None = None,
        batch_sampler: Indices | None = None,
        batchify_fn: BatchifyFn | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float | None = 120,
        auto_reload: bool = False,
        try_nopython: bool | None = None,
    ) -> None:
        if batch_sampler is None:
            if batch_size is None:
                raise BadArgument("a DataLoader needs a batch_size or a batch_sampler")
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
            elif shuffle:
                raise BadArgument("shuffle cannot be given with a sampler, which decides the order")
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        elif shuffle or any(each is not None for each in (batch_size, sampler, last_batch)):
            raise BadArgument("a batch_sampler replaces batch_size, shuffle, sampler and last_batch")
        if timeout is not None and timeout <= 0:
            raise BadArgument(f"timeout must be positive, not {timeout}")
        self._dataset, self._batch_sampler = dataset, batch_sampler
        self._batchify_fn = batchify_fn or (Stack() if dialect.gluon2 else default_batchify_fn)
        self._num_workers, self._thread_pool, self._timeout = max(num_workers, 0), thread_pool, timeout
        self._prefetch = max(0, 2 * self._num_workers if prefetch is None else prefetch)
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._workers: Workers | None = None
        note_birth(self)
        if recorder := record.current():
            note_variables(recorder)

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_workers": None, "_last_loading": None}

    def __iter__(self) -> Iterator[Any]:
        load = Loading(self._dataset, self._batchify_fn, birth_of(self), self._last_loading)
        self._last_loading = load
        if (watch := data_watch()) and self._is_too_short():
            watch.came_up_empty(self, was_used=False)
        return watch.as_epoch(self._batches(load)) if watch else self._batches(load)

    def _batches(self, load: Loading) -> Iterator[object]:
        if not self._num_workers:
            return (_unshared(load.received(load(indices))) for indices in self._batch_sampler)
        if self._workers is None or self._workers.is_closed:
            self._workers = Workers(load, self._num_workers, self._thread_pool)
            weakref.finalize(self, self._workers.close)
        return self._prefetched(self._workers, load)

    def _is_too_short(self) -> bool:
        """Whether it has samples, but too few for one batch. Only our own samplers are asked."""
        sampler = self._batch_sampler
        return (
            type(sampler) is BatchSampler
            and type(sampler._sampler) in (RandomSampler, SequentialSampler)
            and sampler._last_batch == "discard"
            and not len(sampler)
        )

    def _prefetched(self, workers: Workers, load: Loading) -> Iterator[object]:
        seeds = CPU.random.spawn(1)[0]
        orders = (workers.submit(indices, int(seeds.integers(2**32))) for indices in self._batch_sampler)
        pending = deque(itertools.islice(orders, self._prefetch))
        try:
            for order in orders:
                pending.append(order)
                yield _unshared(load.received(workers.result(pending.popleft(), self._timeout)))
            while pending:
                yield _unshared(load.received(workers.result(pending.popleft(), self._timeout)))
        except KeyboardInterrupt:
            workers.close()
            raise


class _MultiWorkerIter:
    """For packages whose own loaders bring a `multiprocessing` pool. They rely on these attributes' names.

    `worker_fn(indices, batchify_fn, dataset)` gives a batch, pickled if the workers hold the dataset.
    """

    def __init__(
        self,
        worker_pool: Pool,
        batchify_fn: BatchifyFn | None,
        batch_sampler: Indices,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        worker_fn: Any = None,
        prefetch: int = 0,
        dataset: Indexable | None = None,
        data_loader: object = None,
        timeout: float = 120,
    ) -> None:
        self._worker_pool, self._worker_fn, self._batchify_fn = worker_pool, worker_fn, batchify_fn
        self._batch_sampler, self._iter = batch_sampler, iter(batch_sampler)
        self._dataset, self._data_loader, self._timeout = dataset, data_loader, timeout
        self._data_buffer: dict[int, AsyncResult[Any]] = {}
        self._sent_idx = 0
        for _ in range(prefetch):
            self._push_next()

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> _MultiWorkerIter:
        return self

    def _push_next(self) -> None:
        for indices in itertools.islice(self._iter, 1):
            arguments = indices, self._batchify_fn, self._dataset
            self._data_buffer[self._sent_idx] = self._worker_pool.apply_async(self._worker_fn, arguments)
            self._sent_idx += 1

    def __next__(self) -> Any:
        self._push_next()
        if not self._data_buffer:
            raise StopIteration
        batch = self._data_buffer.pop(min(self._data_buffer)).get(self._timeout)
        return _unshared(pickle.loads(batch) if self._dataset is None else batch)

    next = __next__
