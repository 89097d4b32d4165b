"""CUDA devices: finding and opening them through CuPy, and compiling kernels for them.

All work goes to the default stream, which orders it across threads. Only a capture uses another.
"""

from __future__ import annotations

import functools
import hashlib
import importlib
import os
import threading
from collections.abc import Callable, Hashable
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import NoGpu
from ..support import cache_folder
from .capture import CaptureState
from .cupy_module import DeviceArrays

if TYPE_CHECKING:
    import numpy as np
    from cupy import ndarray as CupyArray

Companion = TypeVar("Companion")

_INSTALL = "pip install 'hybridviz[cuda12]' (or [cuda13], if nvidia-smi reports CUDA 13)"
_OR_SIMULATE = "To debug a GPU script without one, use `hybridviz run --gpu-as-cpu`."


class NotCapturable(Exception):
    """Work that a CUDA graph could not repeat."""


class Gpu:
    """An open CUDA device, with its array module `xp` and its compiled kernels."""

    def __init__(self, cupy: ModuleType, index: int, is_alone: bool) -> None:
        self.cupy, self.index, self._is_alone = cupy, index, is_alone
        self._device = cupy.cuda.Device(index)
        self._functions: dict[str, Callable[..., None]] = {}
        self._companions: dict[Hashable, Any] = {}
        self.thread = CaptureState()
        self.capture_lock = threading.RLock()  # CUDA refuses to wait for a device while any thread captures.
        self.xp = DeviceArrays(self)
        self.release_arenas: Callable[[], None] = lambda: None  # The compiler sets it.

    def activate(self) -> None:
        """CuPy allocates and launches on the thread's current device."""
        if not self._is_alone:
            self._device.use()

    def holds(self, array: CupyArray) -> bool:
        return self._is_alone or array.device.id == self.index

    def synchronize(self) -> None:
        with self.capture_lock:
            self._device.synchronize()

    def memory_info(self) -> tuple[int, int]:
        free, total = self._device.mem_info
        return free, total

    def empty_cache(self) -> None:
        self.activate()
        self.release_arenas()
        with self.capture_lock:
            self.cupy.get_default_memory_pool().free_all_blocks()

    def upload(self, host: np.ndarray) -> CupyArray:
        """A copy that is complete on return, so the caller may change `host`."""
        self.refuse_capture("it copies an array from the host")
        return self.cupy.array(host, order="C", blocking=True)

    def fetch(self, array: CupyArray) -> CupyArray:
        """A copy of another GPU's array. Nothing else orders the streams of two devices."""
        source = open_gpu(array.device.id)
        self.activate()
        source.synchronize()
        copy = self.cupy.array(array, order="C")
        self.synchronize()
        source.synchronize()
        return copy

    def function(self, source: str, name: str = "run") -> Callable[..., None]:
        """The one kernel of `source`."""
        if source not in self._functions:
            module = self.cupy.cuda.Module()
            module.load(_compiled(self.cupy.cuda.nvrtc, source, int(self._device.compute_capability)))
            self._functions[source] = module.get_function(name)
        return self._functions[source]

    def companion(self, kind: Callable[[Gpu], Companion]) -> Companion:
        """The one `kind(self)` that lives as long as this device."""
        if kind not in self._companions:
            self._companions[kind] = kind(self)
        found: Companion = self._companions[kind]
        return found

    def refuse_capture(self, why: str) -> None:
        if self.thread.capture is not None:
            raise NotCapturable(why)

    def stopwatch(self) -> Callable[[], float]:
        """Gives a function that waits for the work queued since now, and says its seconds on the device."""
        self.activate()
        cuda = self.cupy.cuda
        start, end = cuda.Event(), cuda.Event()
        start.record()

        def stop() -> float:
            self.activate()
            end.record()
            end.synchronize()
            milliseconds: float = cuda.get_elapsed_time(start, end)
            return milliseconds / 1000

        return stop


def _compiled(nvrtc: ModuleType, source: str, card: int) -> bytes:
    """Machine code, or PTX for a card that NVRTC does not know. `RawModule` would flush subnormals."""
    known = max(each for each in nvrtc.getSupportedArchs() if each <= card)
    # Fused with the subtraction of its own rounded maximum, a huge product would overflow a softmax.
    options = ["--std=c++17", "--fmad=false", f"-arch={'sm' if known == card else 'compute'}_{known}"]

    def build() -> bytes:
        program = nvrtc.createProgram(source, "kernel.cu", [], [])
        try:
            nvrtc.compileProgram(program, options)
            binary: bytes = nvrtc.getCUBIN(program) if known == card else nvrtc.getPTX(program)
            return binary
        except nvrtc.NVRTCError:
            raise RuntimeError(nvrtc.getProgramLog(program)) from None
        finally:
            nvrtc.destroyProgram(program)

    digest = hashlib.sha256(f"{nvrtc.getVersion()} {options} {source}".encode())
    return cache_folder.kernel(f"k{digest.hexdigest()[:32]}", build)


@functools.cache
def _survey() -> tuple[Any, int, str]:
    """CuPy, how many devices it sees, and what is wrong if there are none."""
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == "cupy"
        problem = "is not installed" if is_absent else f"does not load ({' '.join(str(error).split())[:200]})"
        return None, 0, f"CuPy {problem}. Install it with {_INSTALL}."
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        if "NoDevice" not in str(error):
            advice = "Install an NVIDIA driver that is as recent as CuPy's CUDA version."
            return cupy, 0, f"CUDA does not start ({error}). {advice}"
        count = 0
    return cupy, count, "the NVIDIA driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES."


def device_count() -> int:
    return _survey()[1]


opened: dict[int, Gpu] = {}
_inherited: list[dict[int, Gpu]] = []  # Kept, since freeing what they hold would call CUDA.


def _after_fork() -> None:
    if _survey.cache_info().currsize and device_count():
        _inherited.append(dict(opened))
        opened.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def refuse_if_forked(index: int) -> None:
    if _inherited:
        raise NoGpu(
            f"gpu({index}) is not available: this process was forked after CUDA had started. Keep a "
            "DataLoader's dataset on the CPU, or pass thread_pool=True; start other processes with 'spawn'.",
            device=f"gpu({index})",
        )


def open_gpu(index: int) -> Gpu:
    """The device, made current."""
    if index not in opened:
        opened.setdefault(index, _checked(index))
    gpu = opened[index]
    gpu.activate()
    return gpu


def _checked(index: int) -> Gpu:
    refuse_if_forked(index)
    cupy, count, problem = _survey()
    if 0 <= index < count:
        gpu = Gpu(cupy, index, count == 1)
        try:
            gpu.activate()
            cupy.ones(1, "float32")  # CuPy imports without its compiler and headers, and then fails here.
            return gpu
        except Exception as error:
            advice = f"If a CUDA library is missing, add it with {_INSTALL}."
            problem = f"CuPy cannot run a kernel on it ({' '.join(str(error).split())[:300]}). {advice}"
    elif count:
        problem = f"this machine has only {', '.join(f'gpu({each})' for each in range(count))}."
    raise NoGpu(f"gpu({index}) is not available: {problem} {_OR_SIMULATE}", device=f"gpu({index})")


def forget_devices() -> None:
    """Look for CuPy and its devices again on next use."""
    _survey.cache_clear()
    opened.clear()
