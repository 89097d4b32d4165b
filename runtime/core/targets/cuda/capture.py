"""Recording launches into a CUDA graph, with the memory that they use."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from ...devices import Context
from ...devices.cuda import Gpu, NotCapturable
from .blas import gemm

# A graph keeps all its buffers, so one is made only while this share of the device is free.
MIN_FREE_SHARE = 0.25


def _capture_stream(gpu: Gpu) -> Any:
    return gpu.cupy.cuda.Stream(non_blocking=True)


def _warm_blas(gpu: Gpu) -> None:
    """Make the current stream's handle and use it once, as cuBLAS cannot set one up during a capture."""
    with contextlib.suppress(Exception):  # Without cuBLAS, a graph that has no product still captures.
        gemm(gpu, *(gpu.xp.zeros((8, 8), "float32") for _ in range(3)))


class Buffers:
    """The memory of some graphs that never run at once. What one launch frees, a later one reuses.

    That plans the buffers as the capture goes. No block leaves before this object does, whatever the pool is
    told, since a graph holds addresses.
    """

    def __init__(self, gpu: Gpu) -> None:
        blocks, shared = list[Any](), gpu.cupy.get_default_memory_pool()

        def allocate(size: int) -> Any:
            blocks.append(shared.malloc(size))
            return blocks[-1]

        self.pool = gpu.cupy.cuda.MemoryPool(allocate)


class Recording:
    """The launches of `work`, none of which runs until `replay`. `result` is what `work` gave."""

    def __init__(self, gpu: Gpu, device: Context, buffers: Buffers, work: Callable[[], Any]) -> None:
        self._device, self._kept, self._draws = device, list[Any]([buffers]), 0
        _make_room(gpu)
        self.cell = gpu.xp.empty(2, "uint64")
        with gpu.capture_lock, gpu.companion(_capture_stream) as stream:
            gpu.synchronize()  # A dropped graph may still be running in memory that this stream is given.
            _warm_blas(gpu)
            gpu.synchronize()
            with gpu.cupy.cuda.using_allocator(buffers.pool.malloc):
                stream.begin_capture()
                gpu.thread.capture = self
                try:
                    self.result = work()
                except BaseException:
                    # A capture that CUDA invalidated ends with an error.
                    with contextlib.suppress(Exception):
                        stream.end_capture()
                    raise
                finally:
                    gpu.thread.capture = None
                self._graph = stream.end_capture()

    def keep(self, array: Any) -> None:
        """Keep alive an array from outside the capture that a launch reads."""
        self._kept.append(array)

    def next_draw(self) -> int:
        self._draws += 1
        return self._draws - 1

    def replay(self) -> None:
        if self._draws:
            self._device.random.prepare_replay(self.cell, self._draws)
        self._graph.launch()


def _make_room(gpu: Gpu) -> None:
    gpu.empty_cache()
    free, total = gpu.memory_info()
    if free < MIN_FREE_SHARE * total:
        raise NotCapturable(f"less than {MIN_FREE_SHARE:.0%} of the device's memory is free")
