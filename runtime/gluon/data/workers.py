"""The processes or threads that load batches ahead of their use."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import random
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

import numpy as np

from ...core import record
from ...core.compat.dialect import dialect
from ...core.devices import seed_streams
from ...core.errors import MXNetError
from ...core.record.post_mortem import scene_of
from ...core.support.scopes import aside
from .batch_lineage import Loaded

Load = Callable[[Sequence[int]], Loaded]

_loader: Load  # set in a worker process


def _start_process(load: Load, rules: dict[str, object], parent: int) -> None:
    global _loader
    _loader = load
    vars(dialect).update(rules)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends its workers.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _load_in_process(indices: Sequence[int], seed: int) -> bytes:
    # Each batch has its own seed, so augmentation neither repeats across workers nor depends on their timing.
    seed_streams(seed)
    random.seed(seed)
    np.random.seed(seed)
    try:
        with aside():
            return pickle.dumps(_loader(indices), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        if record.current():
            vars(error)["_scene"] = scene_of(error)
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:
            raise RuntimeError(f"{type(error).__name__}: {error}") from error
        raise


class Workers:
    """A pool that runs `load(indices)`. On Linux processes are forked, so `load` need not pickle."""

    def __init__(self, load: Load, count: int, use_threads: bool) -> None:
        self._load, self._use_threads, self._owner = load, use_threads, os.getpid()
        self.is_closed = False
        if use_threads:
            self._executor: futures.Executor = futures.ThreadPoolExecutor(count, "DataLoader")
        else:
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
            arguments = load, dict(vars(dialect)), self._owner
            self._executor = futures.ProcessPoolExecutor(count, context, _start_process, arguments)

    def submit(self, indices: Sequence[int], seed: int) -> futures.Future[Any]:
        try:
            if self._use_threads:
                return self._executor.submit(self._load, indices)
            return self._executor.submit(_load_in_process, indices, seed)
        except futures.BrokenExecutor:
            raise self._died() from None

    def result(self, pending: futures.Future[Any], timeout: float | None) -> Loaded:
        """The batch, or the error that loading it raised."""
        if not futures.wait([pending], timeout).done:
            self.close()
            raise WorkerTimeout(
                f"a DataLoader worker took more than {timeout} seconds over one batch. "
                "Pass a larger timeout, or num_workers=0 to see where it is stuck."
            )
        try:
            return pending.result() if self._use_threads else pickle.loads(pending.result())
        except futures.BrokenExecutor:
            raise self._died() from None

    def _died(self) -> MXNetError:
        self.close()
        return MXNetError(
            "a DataLoader worker process ended abruptly, perhaps for lack of memory. "
            "Pass num_workers=0 to load in the main process."
        )

    def close(self) -> None:
        """End the processes now, even in mid-batch. Threads finish the batch that they have begun."""
        if self.is_closed or os.getpid() != self._owner:
            return
        self.is_closed = True
        processes = list((getattr(self._executor, "_processes", None) or {}).values())
        results = getattr(self._executor, "_result_queue", None)
        self._executor.shutdown(wait=False, cancel_futures=True)
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(5)
        if results is not None:
            results._writer.close()  # Or the executor would wait for the rest of a half-sent batch.


class WorkerTimeout(MXNetError, multiprocessing.TimeoutError):
    """A worker took longer over one batch than the loader's `timeout`."""
