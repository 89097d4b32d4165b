"""Device contexts (`cpu(0)`, `gpu(1)`), with each one's array module and random stream."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast, overload

import numpy as np

from ..errors import BadArgument, NoGpu
from ..support.scopes import ThreadModes, as_attribute
from . import cuda
from .array_module import Array, ArrayModule
from .gpu_random import DeviceGenerator
from .slow_paths import to_host

Other = TypeVar("Other")


class GpuSettings:
    """Process-wide GPU settings. With `as_cpu`, GPU contexts stay distinct but use host memory."""

    as_cpu = False
    tf32 = False


gpu_settings = GpuSettings()


class _Default:
    def __get__(self, instance: Context | None, owner: type[Context]) -> Context:
        return default_device()


class DeviceScope(ThreadModes):
    """Each thread's default device."""

    device: Context | None = None  # of the innermost `with`


device_scope = DeviceScope()


class Context:
    """A device, such as `cpu(0)` or `gpu(1)`. In a `with` statement it is the default for new arrays.

    Args:
        device_type: "cpu", "gpu", "cpu_pinned" or "cpu_shared"; or another context, to copy.
        device_id: The number of the device.
    """

    devstr2type: ClassVar[dict[str, int]] = {"cpu": 1, "gpu": 2, "cpu_pinned": 3, "cpu_shared": 5}
    devtype2str: ClassVar[dict[int, str]] = {code: name for name, code in devstr2type.items()}

    default_ctx: ClassVar[_Default] = _Default()

    def __init__(self, device_type: str | Context, device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        if device_type not in self.devstr2type:
            raise BadArgument(
                f"unknown device type {device_type!r}; choose from {', '.join(self.devstr2type)}"
            )
        self.device_type: str = device_type
        self.device_id: int = device_id
        self.device_typeid = self.devstr2type[device_type]
        self._outer: list[Context | None] = []

    def __setstate__(self, saved: dict[str, Any]) -> None:
        Context.__init__(self, self.devtype2str[saved["device_typeid"]], saved["device_id"])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Context):
            return False
        return self.device_id == other.device_id and self.device_typeid == other.device_typeid

    def __hash__(self) -> int:
        return self.device_typeid + 8 * self.device_id

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    __enter__, __exit__ = as_attribute(device_scope, "device")

    @property
    def gpu(self) -> cuda.Gpu | None:
        """The GPU that holds this context's arrays, made current; None if the host does."""
        if self.device_type != "gpu":
            return None
        if not gpu_settings.as_cpu:
            return cuda.open_gpu(self.device_id)
        if self.device_id < 0:
            raise NoGpu(f"{self} is not available: devices are numbered from 0", device=str(self))
        return None

    def activate(self) -> None:
        """Make a GPU current, for work on its arrays. Asking for `xp` or `gpu` does so too."""
        if self.device_type == "gpu" and (gpu := self.gpu):
            gpu.activate()

    def empty_cache(self) -> None:
        """Give a GPU's unused memory back to the driver. Host memory is not pooled."""
        if gpu := self.gpu:
            gpu.empty_cache()

    def synchronize(self) -> None:
        if gpu := self.gpu:
            gpu.synchronize()

    def stopwatch(self) -> Callable[[], float]:
        """Gives a function that says how many seconds this device has worked since now."""
        if gpu := self.gpu:
            return gpu.stopwatch()
        started = time.perf_counter()
        return lambda: time.perf_counter() - started

    @property
    def xp(self) -> ArrayModule:
        """The array module that kernels use here."""
        return gpu.xp if self.device_type == "gpu" and (gpu := self.gpu) else np

    @overload
    def receive(self, data: Array) -> Array: ...

    @overload
    def receive(self, data: Other) -> Other: ...

    def receive(self, data: Any) -> Any:
        """A number as it is, and an array of any device as one of this device, copied only if it must be."""
        gpu = self.gpu
        if not hasattr(type(data), "__cuda_array_interface__"):
            return gpu.upload(data) if gpu and isinstance(data, np.ndarray) else data
        if gpu is None:
            return to_host(data)
        return data if data.device.id == gpu.index else gpu.fetch(data)

    @property
    def random(self) -> np.random.Generator:
        """NumPy's `Generator`, or a GPU's `DeviceGenerator`, which has the methods that kernels use."""
        if self not in _streams:
            _streams[self] = _new_stream(_seed, self, self)
        return _streams[self]

    @property
    def host_random(self) -> np.random.Generator:
        """The same stream, for choices that Python acts on."""
        stream = self.random
        return stream.on_host() if isinstance(stream, DeviceGenerator) else stream


CPU = Context("cpu")
_streams: dict[Context, np.random.Generator] = {}
_seed: int | None = None


def _new_stream(seed: int | None, device: Context, salt: Context) -> np.random.Generator:
    stream = np.random.default_rng(None if seed is None else [seed % 2**64, hash(salt)])
    if gpu := device.gpu:
        return cast("np.random.Generator", DeviceGenerator(gpu, int(stream.integers(2**63))))
    return stream


def forget_gpu_streams() -> None:
    for device in [each for each in _streams if each.device_type == "gpu"]:
        del _streams[device]


def wait_for_all() -> None:
    for gpu in list(cuda.opened.values()):
        gpu.synchronize()


def seed_streams(seed: int, device: Context | None = None) -> None:
    """Seed every device, each differently, or one device in a way that does not depend on which."""
    global _seed
    if device is None:
        _seed = seed
        _streams.clear()
    else:
        _streams[device] = _new_stream(seed, device, CPU)


def default_device() -> Context:
    return device_scope.device or CPU


def as_device(spelling: object) -> Context:
    if spelling is None:
        return default_device()
    if not isinstance(spelling, Context):
        raise BadArgument(f"{spelling!r} is not a context; pass one such as mx.cpu()")
    return spelling
