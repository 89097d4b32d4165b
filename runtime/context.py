"""Devices: the CPU and GPU contexts, and the settings of GPUs."""

from __future__ import annotations

import os

from .core.devices import Context, cuda, default_device, forget_gpu_streams, gpu_settings, slow_paths

__all__ = [
    "Context",
    "Device",
    "configure_gpus",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "gpu",
    "gpu_fallbacks",
    "gpu_memory_info",
    "num_gpus",
]

Device = Context
current_context = current_device = default_device


def cpu(device_id: int = 0) -> Context:
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    return Context("gpu", device_id)


def num_gpus() -> int:
    """How many GPUs this runtime can use: 0 without CuPy or a driver, and 1 with `gpu_as_cpu`."""
    return 1 if gpu_settings.as_cpu else cuda.device_count()


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """The free and the total bytes of a GPU or, with `gpu_as_cpu`, of the host."""
    if device := gpu(device_id).gpu:
        return device.memory_info()
    page = os.sysconf("SC_PAGE_SIZE")
    total = os.sysconf("SC_PHYS_PAGES")
    free = os.sysconf("SC_AVPHYS_PAGES") if "SC_AVPHYS_PAGES" in os.sysconf_names else total
    return free * page, total * page


def configure_gpus(*, gpu_as_cpu: bool | None = None, tf32: bool | None = None) -> None:
    """Change the settings that are given. MXNet has neither.

    `gpu_as_cpu` keeps the arrays of GPU contexts on the host; set it before any is made. `tf32` lets float32
    products round their operands to 10 bits, and may change at any time.
    """
    if gpu_as_cpu is not None and gpu_as_cpu != gpu_settings.as_cpu:
        from .core.eager.signatures import forget_envs
        from .core.execute.compiled_eager import caches_of

        gpu_settings.as_cpu = gpu_as_cpu
        forget_gpu_streams()
        forget_envs()
        caches_of.cache_clear()
    if tf32 is not None:
        gpu_settings.tf32 = tf32


def gpu_fallbacks() -> dict[str, str]:
    """Each tuned kernel or CUDA graph that was given up for plain launches, with the reason."""
    return dict(slow_paths.fallbacks)
