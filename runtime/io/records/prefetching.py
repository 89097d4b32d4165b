"""Reading batches ahead in one thread, and decoding them in several."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from .order import Plan
from .settings import Reading

Task = Callable[[], None]


class Batch(NamedTuple):
    """The arrays that the records of `plan` are decoded into."""

    plan: Plan
    data: np.ndarray
    label: np.ndarray
    ids: np.ndarray


class Prefetcher:
    """Keeps `prefetch_buffer` batches under way.

    `prepare` gives a plan's empty batch, and the tasks that fill it.
    The threads end with this object, so no argument may refer to it.
    """

    def __init__(
        self,
        plans: Iterator[Plan],
        prepare: Callable[[Plan], tuple[Batch, list[Task]]],
        settings: Reading,
    ) -> None:
        self.pid = os.getpid()
        self._reader = ThreadPoolExecutor(1, "record-reader")
        threads = max(min(settings.preprocess_threads, os.cpu_count() or 1), 1)
        self._decoders = decoders = ThreadPoolExecutor(threads, "record-decoder")

        def begin() -> tuple[Batch, list[Future[None]]] | None:
            if (plan := next(plans, None)) is None:
                return None
            batch, tasks = prepare(plan)
            return batch, [decoders.submit(task) for task in tasks]

        self._begin = begin
        self._ahead = deque(self._reader.submit(begin) for _ in range(settings.prefetch_buffer))

    def take(self) -> Batch | None:
        """The next batch, or None after the last. An error is raised at the batch that it belongs to."""
        self._ahead.append(self._reader.submit(self._begin))
        if (begun := self._ahead.popleft().result()) is None:
            return None
        for task in begun[1]:
            task.result()
        return begun[0]

    def __del__(self) -> None:
        if self.pid == os.getpid():  # A forked child has none of the threads.
            for pool in (self._reader, self._decoders):
                pool.shutdown(wait=False, cancel_futures=True)
