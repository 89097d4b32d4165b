"""The devices' back ends. Each implements `compile.target`, and is tested against the reference kernels."""

from __future__ import annotations

import functools

from ..compile.target import Target
from ..devices import Context


def target_for(device: Context) -> Target:
    """A GPU context whose arrays are on the host has the CPU's."""
    return target_of(device.gpu is not None)


@functools.cache
def target_of(is_gpu: bool) -> Target:
    if is_gpu:
        from .cuda import CudaTarget

        return CudaTarget()
    from .cpu import CpuTarget

    return CpuTarget()
