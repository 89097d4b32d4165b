"""Capturing and replaying a routine as CUDA graphs, and the memory that a graph holds.

A graph serves a call whose arrays have the addresses that it was captured with, so it does to them just what
plain launches would. Arrays that were new in each call are staged: copied to and from the graph's own.
"""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

from ...compile.builder import Fallback, Step
from ...devices import Context, gpu_settings
from ...devices.cuda import Gpu, NotCapturable
from ...devices.slow_paths import error_text, note_fallback
from ...grad_mode import grad_mode
from . import blas, multi_tensor

if TYPE_CHECKING:
    from cupy import ndarray as CupyArray
    from cupy.cuda import MemoryPointer, Stream

    from ...devices.gpu_random import DeviceGenerator

FEWEST_LAUNCHES = 8  # A replay takes one or two, and so does staging on each side.
_REFERENCE_LAUNCHES = 3  # roughly, for a step on CuPy
_BYTES_PER_LAUNCH = 2 << 20  # that a card copies while the host launches a kernel
PLAIN_CALLS, _REPAYING_REPLAYS, _MOST_GRAPHS = 2, 16, 4
_LEAST_FREE_SHARE = 0.25


class Linked(NamedTuple):
    """A step, ready to `run` on a routine's arrays and their addresses. `name` is its op's or kernel's."""

    name: str
    step: Step
    run: Callable[[Sequence[CupyArray], Sequence[int]], None]


def _capture_stream(gpu: Gpu) -> Stream:
    return gpu.cupy.cuda.Stream(non_blocking=True)


class _Temporaries:
    """What CuPy allocates in a captured step. The next step reuses it, and it goes when the graph does.

    A `MemoryPool` of the graph's own would never give its memory back.
    """

    def __init__(self, gpu: Gpu) -> None:
        self._cupy = gpu.cupy
        self._blocks: list[tuple[int, MemoryPointer]] = []
        self._idle: list[tuple[int, MemoryPointer]] = []

    def next_step(self) -> None:
        self._idle = sorted(self._blocks, key=lambda block: block[0])

    def allocate(self, size: int) -> MemoryPointer:
        for at, (room, _) in enumerate(self._idle):
            if room >= size:
                return self._idle.pop(at)[1]
        with self._cupy.cuda.Stream.null:  # The pool sorts memory by stream, and replays run on this one.
            self._blocks.append((size, self._cupy.get_default_memory_pool().malloc(size)))
        return self._blocks[-1][1]


class Recording:
    """One CUDA graph. While it is captured, `blamed` names the step that came last."""

    def __init__(self, gpu: Gpu, arrays: Sequence[CupyArray], staged: Collection[int]) -> None:
        self._gpu, self._temporaries, self._draws = gpu, _Temporaries(gpu), 0
        self._kept: list[CupyArray] = []
        self._staged = {at: gpu.xp.empty_like(arrays[at]) for at in staged}
        self._pinned = [at for at in range(len(arrays)) if at not in staged]
        self._wanted = self._needs([each.data.ptr for each in arrays])
        self.cell, self.blamed = gpu.xp.empty(2, "uint64"), "its start"

    def _needs(self, addresses: Sequence[int]) -> list[int]:
        return [gpu_settings.tf32, grad_mode.training, *[addresses[at] for at in self._pinned]]

    def serves(self, addresses: Sequence[int]) -> bool:
        return self._needs(addresses) == self._wanted

    def capture(self, steps: Sequence[Linked], given: Sequence[CupyArray]) -> None:
        gpu, arrays = self._gpu, [self._staged.get(at, each) for at, each in enumerate(given)]
        addresses = [each.data.ptr for each in arrays]
        free, total = gpu.memory_info()
        if free + gpu.cupy.get_default_memory_pool().free_bytes() < _LEAST_FREE_SHARE * total:
            raise NotCapturable(f"less than {_LEAST_FREE_SHARE:.0%} of the device's memory is free")
        with gpu.capture_lock, gpu.companion(_capture_stream) as stream:
            if any(type(each.step.action) is blas.Product for each in steps):
                gpu.synchronize()  # Graphs that are running use this stream's workspace.
                blas.warm_up(gpu)
                gpu.synchronize()
            stream.begin_capture()
            gpu.thread.capture = self
            try:
                with gpu.cupy.cuda.using_allocator(self._temporaries.allocate):
                    for name, _, run in steps:
                        self.blamed = name
                        self._temporaries.next_step()
                        run(arrays, addresses)
            except BaseException:
                with contextlib.suppress(Exception):  # A capture that CUDA invalidated ends with an error.
                    stream.end_capture()
                raise
            finally:
                gpu.thread.capture = None
            self.blamed = "its launch"
            self._graph = stream.end_capture()

    def keep(self, array: CupyArray) -> None:
        """Keep alive an array from outside the routine that a launch reads."""
        self._kept.append(array)

    def next_draw(self) -> int:
        self._draws += 1
        return self._draws - 1

    def replay(self, arrays: Sequence[CupyArray], written: Collection[int]) -> None:
        gpu, staged = self._gpu, self._staged.items()
        multi_tensor.copy(gpu, [(own, arrays[at]) for at, own in staged if at not in written])
        if self._draws:
            cast("DeviceGenerator", Context("gpu", gpu.index).random).prepare_replay(self.cell, self._draws)
        self._graph.launch()
        multi_tensor.copy(gpu, [(arrays[at], own) for at, own in staged if at in written])


class Graphs:
    """A routine's CUDA graphs. The arrays `in_place` (its arena and prepared weights) are never staged."""

    def __init__(self, gpu: Gpu, steps: Sequence[Linked], written: set[int], in_place: set[int]) -> None:
        self._gpu, self._steps, self._written, self._in_place = gpu, steps, written, in_place
        self._launches = sum(_REFERENCE_LAUNCHES if type(x.step.action) is Fallback else 1 for x in steps)
        # What prepares weights writes new arrays each time.
        self.is_wanted = self._launches >= FEWEST_LAUNCHES and not steps[0].step.written[0].is_fixed
        self._recordings: list[Recording] = []
        self._lock = threading.Lock()
        self._watch(PLAIN_CALLS)

    def _watch(self, patience: int) -> None:
        self._patience, self._misses, self._replays = patience, 0, 0
        self._seen, self._moving = list[Callable[[], object]](), set[int]()

    def replay(self, arrays: Sequence[CupyArray], addresses: Sequence[int]) -> bool:
        """False if this call is left to plain launches."""
        with self._lock:
            found = next((each for each in self._recordings if each.serves(addresses)), None)
            if found is None and (staged := self._missed(arrays)) is None:
                return False
            try:
                if found is None:
                    found = Recording(self._gpu, arrays, staged or ())
                    found.capture(self._steps, arrays)
                    self._recordings = [found, *self._recordings][:_MOST_GRAPHS]
                found.replay(arrays, self._written)
            except Exception as error:
                why = str(error) if isinstance(error, NotCapturable) else error_text(error)
                note_fallback(f"a CUDA graph, at {found.blamed if found else 'its start'}", why)
                self.is_wanted, self._recordings = False, []
                return False
            self._replays += 1
            return True

    def _missed(self, arrays: Sequence[CupyArray]) -> set[int] | None:
        """The arrays to stage, if it is time to capture. Each graph that does not repay doubles the wait."""
        if self._replays >= _REPAYING_REPLAYS:
            self._watch(PLAIN_CALLS)
        self._moving.update(at for at, seen in enumerate(self._seen) if seen() is not arrays[at])
        self._seen, self._misses = list(map(weakref.ref, arrays)), self._misses + 1
        if self._misses <= self._patience:
            return None
        staged = self._moving - self._in_place
        self._watch(2 * self._patience)
        return (
            staged if sum(arrays[at].nbytes for at in staged) <= self._launches * _BYTES_PER_LAUNCH else None
        )
