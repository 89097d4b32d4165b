"""A GPU's array module: CuPy, adapted to give NumPy's results and to work in a CUDA graph capture."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Hashable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..support.memo import Bounded
from .capture import CaptureState

if TYPE_CHECKING:
    from cupy import ndarray as CupyArray

MAX_CONSTANT_BYTES = 1 << 16
MAX_CONSTANTS = 512
# For more arrays CuPy uploads a table of pointers, which a CUDA graph cannot hold.
MAX_JOINED_AT_ONCE = 8


class Device(Protocol):
    """What an array module needs of its GPU."""

    cupy: ModuleType
    thread: CaptureState

    def upload(self, host: np.ndarray) -> CupyArray: ...

    def refuse_capture(self, why: str) -> None: ...


class DeviceArrays:
    """The `xp` of one GPU. What it does not define is CuPy's own."""

    def __init__(self, gpu: Device) -> None:
        self.gpu, self._cupy = gpu, gpu.cupy
        self._constants: Bounded[Hashable, CupyArray] = Bounded(MAX_CONSTANTS)

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(self._cupy, name))
        return found

    @functools.cached_property
    def special(self) -> ModuleType:
        return importlib.import_module("cupyx.scipy.special")

    @functools.cached_property
    def linalg(self) -> _Linalg:
        return _Linalg(self._cupy)

    def asarray(
        self, data: CupyArray | ArrayLike, dtype: DTypeLike | None = None, order: str | None = None
    ) -> CupyArray:
        if isinstance(data, self._cupy.ndarray):
            return self._cupy.asarray(self._castable(data, dtype), dtype, order)
        return self.array(data, dtype)

    def array(
        self, data: CupyArray | ArrayLike, dtype: DTypeLike | None = None, order: str = "C"
    ) -> CupyArray:
        if isinstance(data, self._cupy.ndarray):
            return self._cupy.array(self._castable(data, dtype), dtype, order=order)
        if isinstance(data, list | tuple) and any(isinstance(each, self._cupy.ndarray) for each in data):
            return self.asarray(self.stack([self.asarray(each) for each in data]), dtype)
        return self._constant(np.asarray(data, dtype, "C")).copy()

    def _castable(self, data: CupyArray, dtype: DTypeLike | None) -> CupyArray:
        """Floats on their way to integers, wrapped as x86 wraps them. A device would saturate."""
        if data.dtype.kind != "f" or np.dtype(dtype).kind not in "iu":
            return data
        bits = 32 if np.can_cast(np.dtype(dtype), "int32") else 64
        data, limit = data.astype(np.promote_types(data.dtype, "float32"), copy=False), 2.0 ** (bits - 1)
        if np.dtype(dtype) == "uint64":
            data = self.where(data >= limit, self.minimum(data, 2 * limit) - 2 * limit, data)
        return self.where(abs(data) < limit, data, -limit).astype(f"int{bits}")

    def _constant(self, host: np.ndarray) -> CupyArray:
        """Small tables stay on the device, so a kernel that has run once captures without an upload."""
        key = (host.dtype, host.shape, host.tobytes()) if host.nbytes <= MAX_CONSTANT_BYTES else ()
        found = self._constants.get(key)
        if found is None:
            found = self.gpu.upload(host)
            if key:
                self._constants.keep(key, found)
        if capture := self.gpu.thread.capture:
            capture.keep(found)
        return found

    def _divided(self, a: CupyArray, b: CupyArray, wants_rest: bool) -> CupyArray:
        """From `fmod`, which is exact. CuPy floors a quotient that is already rounded."""
        if (dtype := np.promote_types(a.dtype, b.dtype)).kind != "f":
            return a % b if wants_rest else a // b
        a, b = (each.astype(np.promote_types(dtype, "float32"), copy=False) for each in (a, b))
        rest = self.fmod(a, b)
        is_over = (rest != 0) & ((rest < 0) != (b < 0))
        if wants_rest:
            return self.copysign(self.where(is_over, rest + b, rest), b).astype(dtype, copy=False)
        whole = self.floor(nearly := (a - rest) / b - is_over)
        return self.where(b == 0, a / b, self.copysign(whole + (nearly - whole > 0.5), a / b)).astype(dtype)

    mod = functools.partialmethod(_divided, wants_rest=True)
    floor_divide = functools.partialmethod(_divided, wants_rest=False)

    def percentile(
        self, a: CupyArray, q: CupyArray, axis: tuple[int, ...] | None, method: str, keepdims: bool
    ) -> CupyArray:
        """CuPy ranks NaN like a large number."""
        found = self._cupy.percentile(a, q, axis, method=method, keepdims=keepdims)
        return self.where(self.isnan(a).any(axis, keepdims=keepdims), np.nan, found)

    def concatenate(self, parts: Sequence[CupyArray], axis: int | None = 0) -> CupyArray:
        parts = list(parts)
        while len(parts) > MAX_JOINED_AT_ONCE:
            starts = range(0, len(parts), MAX_JOINED_AT_ONCE)
            parts = [self._cupy.concatenate(parts[at : at + MAX_JOINED_AT_ONCE], axis) for at in starts]
        return self._cupy.concatenate(parts, axis)

    def stack(self, parts: Sequence[CupyArray], axis: int = 0) -> CupyArray:
        return self.concatenate([self._cupy.expand_dims(part, axis) for part in parts], axis)

    def apart(self, value: Any, target: CupyArray) -> Any:
        """`value`, fit to be assigned into `target`. CuPy's copies and scatters race where they overlap."""
        if not isinstance(value, self._cupy.ndarray):
            return value
        return value.copy() if self.may_share_memory(value, target) else self._castable(value, target.dtype)

    def check_indices(self, indices: CupyArray, size: int, lowest: int | None = None) -> None:
        """CuPy wraps an index that is out of range, in silence."""
        self.gpu.refuse_capture("it checks that its indices are in range")
        is_stray = (indices < (-size if lowest is None else lowest)) | (indices >= size)
        if is_stray.any():
            raise IndexError(
                f"index {int(indices[is_stray][0])} is out of bounds for an axis with size {size}"
            )

    def delete(self, array: CupyArray, places: CupyArray | slice | int, axis: int | None) -> CupyArray:
        array, axis = (array.ravel(), 0) if axis is None else (array, axis)
        if isinstance(places, self._cupy.ndarray):
            self.check_indices(places, array.shape[axis])
            is_kept = self.ones(array.shape[axis], bool)
            is_kept[places] = False
            return array.take(self.flatnonzero(is_kept), axis)
        return array.take(self.asarray(np.delete(np.arange(array.shape[axis]), places)), axis)

    def insert(self, array: CupyArray, places: Any, values: CupyArray | float, axis: int | None) -> CupyArray:
        array, axis = (array.ravel(), 0) if axis is None else (array, axis % array.ndim)
        size, values = array.shape[axis], self.asarray(values, array.dtype)
        if isinstance(places, self._cupy.ndarray):
            self.check_indices(places, size + 1, -size)
        elif not isinstance(places, slice) and not -size <= places <= size:
            raise IndexError(f"index {places} is out of bounds for an axis with size {size}")
        places = self.asarray(np.arange(size)[places] if isinstance(places, slice) else places)
        values = values.reshape((1,) * (array.ndim - values.ndim) + values.shape)
        values = values if places.ndim else self.moveaxis(values, 0, axis)
        count = values.shape[axis] if places.size == 1 else places.size
        values = self.broadcast_to(values, (*array.shape[:axis], count, *array.shape[axis + 1 :]))
        places = self.broadcast_to(self.where(places < 0, places + size, places).ravel(), (count,))
        order = self.argsort(self.concatenate([places, self.arange(size)]), kind="stable")
        return self.concatenate([values, array], axis).take(order, axis)


class _Linalg:
    """`cupy.linalg`, raising for a singular matrix as NumPy does, and with the keywords that it lacks."""

    def __init__(self, cupy: ModuleType) -> None:
        self._cupy, self._errstate = cupy, importlib.import_module("cupyx").errstate

    def __getattr__(self, name: str) -> Callable[..., CupyArray]:
        function = getattr(self._cupy.linalg, name)

        def raising(*arguments: object, **keywords: object) -> CupyArray:
            with self._errstate(linalg="raise"):
                return function(*arguments, **keywords)

        return raising

    def _symmetric(self, a: CupyArray) -> CupyArray:
        return self._cupy.tril(a) + self._cupy.tril(a, -1).swapaxes(-1, -2)

    def pinv(self, a: CupyArray, rcond: CupyArray | float, hermitian: bool) -> CupyArray:
        return self.__getattr__("pinv")(self._symmetric(a) if hermitian else a, rcond)

    def matrix_rank(
        self, a: CupyArray, tolerance: CupyArray | None = None, hermitian: bool = False
    ) -> CupyArray:
        values = self.svd(self._symmetric(a) if hermitian else a, compute_uv=False)
        if tolerance is None:
            tolerance = values.max(axis=-1) * (max(a.shape[-2:]) * float(np.finfo(values.dtype).eps))
        return (values > tolerance[..., None]).sum(axis=-1)
