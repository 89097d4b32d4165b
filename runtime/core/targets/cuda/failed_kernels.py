"""Kernels that failed to compile or launch. They are not tried again: the reference runs on the device."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from ...compile.slots import Unfit
from ...devices.cuda import Gpu
from ...devices.slow_paths import error_text, note_fallback


class Kernel(Protocol):
    """The action of a step that is not a `Fallback`: a generated kernel, or a cuBLAS product."""

    @property
    def name(self) -> str: ...

    @property
    def source(self) -> str: ...

    def bound(self, gpu: Gpu) -> Callable[[Iterable[int]], None]: ...


def _failures(gpu: Gpu) -> dict[str, str]:
    """What went wrong, by the source of the kernel."""
    return {}


def give_up(gpu: Gpu, action: Kernel, dtype: np.dtype, error: Exception) -> str:
    if isinstance(error, MemoryError):
        raise error
    why = gpu.companion(_failures)[action.source] = error_text(error)
    note_fallback(f"a {dtype} {action.name} kernel", why)
    return why


def loaded(gpu: Gpu, action: Kernel, dtype: np.dtype) -> Callable[..., None]:
    """The function that launches `action`, or else `Unfit`."""
    if why := gpu.companion(_failures).get(action.source):
        raise Unfit("failed", error=why)
    try:
        return action.bound(gpu)
    except Exception as error:
        raise Unfit("failed", error=give_up(gpu, action, dtype, error)) from None
