"""The state of the simulated machine, and its devices, streams, graphs and events."""

import collections
import contextlib
import threading
import time
from collections import Counter

DEVICES = 2
# Of "launch", "replay", "wait", "compiled", "download" (of more than one element), and elements "downloaded".
counts = Counter()
launched = collections.deque(maxlen=4096)  # the names of the kernels that ran last; CuPy's own are "cupy"
allocated = {}  # the bytes of each live allocation
addressed = {}  # (start, end, device) of those whose address has been asked for
limits = {"bytes": 1 << 30}  # of one array


class _Thread(threading.local):
    device, stream, allocator, linalg = 0, None, None, "ignore"
    outer_streams = ()


thread = _Thread()


class OutOfMemoryError(MemoryError):
    pass


def capturing():
    return thread.stream and thread.stream.graph


def refuse_in_capture(what):
    if capturing():
        raise RuntimeError(f"the current stream is capturing, so {what} is disallowed")


def enqueue(work, name="cupy"):
    def run():
        launched.append(name)
        work()

    counts["launch"] += 1
    if graph := capturing():
        graph.steps.append(run)
    else:
        run()


def check_addresses(addresses):
    own = [span for span in addressed.copy().values() if span[2] == thread.device]
    for address in addresses:
        assert any(start <= address < end for start, end, _ in own), "stale, or another device's"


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
        thread.outer_streams = (*thread.outer_streams, thread.stream)
        thread.stream = self
        return self

    def __exit__(self, *exception):
        *thread.outer_streams, thread.stream = thread.outer_streams

    def begin_capture(self):
        assert self.ptr and self.graph is None
        self.graph = Graph()

    def end_capture(self):
        graph, self.graph = self.graph, None
        return graph


Stream.null = Stream(null=True)


def get_current_stream():
    return thread.stream or Stream.null


class Event:
    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        refuse_in_capture("synchronizing")


def get_elapsed_time(start, end):
    counts["timed"] += 1
    return 1000 * (end.time - start.time)


@contextlib.contextmanager
def using_allocator(allocator):
    outer, thread.allocator = thread.allocator, allocator
    try:
        yield
    finally:
        thread.allocator = outer


@contextlib.contextmanager
def errstate(*, linalg):
    outer, thread.linalg = thread.linalg, linalg
    try:
        yield
    finally:
        thread.linalg = outer
