"""The state of the simulated machine, and its devices, streams, graphs and events."""

import contextlib
import threading
import time
from collections import Counter

DEVICES = 2
# Of "launch", "replay", "wait", "download" (of more than one element), and elements "downloaded".
counts = Counter()
limits = {"bytes": 1 << 30}  # of one array


class _Thread(threading.local):
    device, stream, in_own_pool, linalg = 0, None, False, "ignore"


thread = _Thread()


class OutOfMemoryError(MemoryError):
    pass


def capturing():
    return thread.stream and thread.stream.graph


def refuse_in_capture(what):
    if capturing():
        raise RuntimeError(f"the current stream is capturing, so {what} is disallowed")


def enqueue(work):
    counts["launch"] += 1
    if graph := capturing():
        graph.steps.append(work)
    else:
        work()


class Device:
    mem_info = (1 << 30, 1 << 31)
    compute_capability = "90"

    def __init__(self, id=None):
        self.id = thread.device if id is None else id

    def use(self):
        thread.device = self.id

    def __enter__(self):
        self._outer, thread.device = thread.device, self.id

    def __exit__(self, *exception):
        thread.device = self._outer

    def synchronize(self):
        refuse_in_capture("synchronizing")
        counts["wait"] += 1


class Graph:
    def __init__(self):
        self.steps, self.buffers, self.device = [], [], thread.device

    def launch(self, stream=None):
        assert thread.device == self.device and not capturing()
        counts["replay"] += 1
        for step in self.steps:
            step()


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.ptr, self.graph = 0 if null else id(self), None

    def __enter__(self):
        self._outer, thread.stream = thread.stream, self
        return self

    def __exit__(self, *exception):
        thread.stream = self._outer

    def begin_capture(self):
        assert self.ptr and self.graph is None
        self.graph = Graph()

    def end_capture(self):
        graph, self.graph = self.graph, None
        return graph


NULL_STREAM = Stream(null=True)


def get_current_stream():
    return thread.stream or NULL_STREAM


class Event:
    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        refuse_in_capture("synchronizing")


def get_elapsed_time(start, end):
    counts["timed"] += 1
    return 1000 * (end.time - start.time)


class MemoryPool:
    def __init__(self, allocator=None):
        self.malloc = self

    def free_all_blocks(self):
        counts["emptied"] += 1


@contextlib.contextmanager
def using_allocator(allocator):
    outer, thread.in_own_pool = thread.in_own_pool, True
    try:
        yield
    finally:
        thread.in_own_pool = outer


@contextlib.contextmanager
def errstate(*, linalg):
    outer, thread.linalg = thread.linalg, linalg
    try:
        yield
    finally:
        thread.linalg = outer
