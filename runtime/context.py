"""Devices."""

from __future__ import annotations

from .core.devices import Context, default_device
from .core.errors import Unsupported

__all__ = [
    "Context",
    "Device",
    "cpu",
    "cpu_pinned",
    "current_context",
    "current_device",
    "gpu",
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
    """How many GPUs this runtime can use. It has no GPU back end."""
    return 0


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    raise Unsupported(f"{gpu(device_id)} has no memory to report: this release has no GPU back end")
