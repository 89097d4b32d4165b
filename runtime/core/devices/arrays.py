"""The array module of a GPU: CuPy, with what kernels need of NumPy filled in, in forms that capture."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .cuda import Gpu

MAX_CONSTANT_BYTES = 1 << 16
MAX_CONSTANTS = 512
# For more arrays CuPy uploads a table of pointers, which a CUDA graph cannot hold.
MAX_JOINED_AT_ONCE = 8


class DeviceArrays:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self._cupy = gpu, gpu.cupy
        self._constants: dict[tuple[Any, ...], Any] = {}

    def __getattr__(self, name: str) -> Any:
        found = (
            importlib.import_module("cupyx.scipy.special") if name == "special" else getattr(self._cupy, name)
        )
        setattr(self, name, found)
        return found

    def asarray(self, data: Any, dtype: Any = None, order: str | None = None) -> Any:
        if isinstance(data, self._cupy.ndarray):
            return self._cupy.asarray(data, dtype, order)
        return self.array(data, dtype)

    def array(self, data: Any, dtype: Any = None, order: str = "C") -> Any:
        if isinstance(data, self._cupy.ndarray):
            return self._cupy.array(data, dtype, order=order)
        if isinstance(data, list | tuple) and any(isinstance(each, self._cupy.ndarray) for each in data):
            return self.asarray(self.stack([self.asarray(each) for each in data]), dtype)
        return self._constant(np.asarray(data, dtype, "C")).copy()

    def _constant(self, host: np.ndarray) -> Any:
        """Small tables stay on the device, so a kernel that has run once captures without an upload."""
        key = (host.dtype, host.shape, host.tobytes()) if host.nbytes <= MAX_CONSTANT_BYTES else ()
        found = self._constants.get(key)
        if found is None:
            found = self.gpu.upload(host)
            if len(self._constants) >= MAX_CONSTANTS:
                self._constants.clear()
            if key:
                self._constants[key] = found
        if capture := self.gpu.thread.capture:
            capture.keep(found)
        return found

    def concatenate(self, parts: Sequence[Any], axis: int | None = 0) -> Any:
        parts = list(parts)
        while len(parts) > MAX_JOINED_AT_ONCE:
            starts = range(0, len(parts), MAX_JOINED_AT_ONCE)
            parts = [self._cupy.concatenate(parts[at : at + MAX_JOINED_AT_ONCE], axis) for at in starts]
        return self._cupy.concatenate(parts, axis)

    def stack(self, parts: Sequence[Any], axis: int = 0) -> Any:
        return self.concatenate([self._cupy.expand_dims(part, axis) for part in parts], axis)
