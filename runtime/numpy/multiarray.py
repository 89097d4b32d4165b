"""`ndarray`, the array class of `mx.np`, with `array` and `asarray`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any, Literal, Self

import numpy as np

from ..core.compat.dialect import dialect
from ..core.devices import Context
from ..core.errors import BadArgument
from ..core.ir.dtypes import as_dtype
from ..core.support.lazy_imports import members_of_package
from ..frontend.array import Array, from_host
from ..frontend.namespace import NP
from ..frontend.numpy_functions import NumpyMethods
from ..frontend.type_aliases import DTypeLike
from ..ndarray.ndarray import NDArray
from .fallback import on_host

Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


def _ours(function: Callable[..., object]) -> Callable[..., object] | None:
    """Our function with the name of this one of NumPy's, if there is one."""
    package = sys.modules[__package__]
    home = {"numpy": package, "numpy.linalg": package.linalg}.get(getattr(function, "__module__", "numpy"))
    return vars(home).get(function.__name__) if home else None


class ndarray(NumpyMethods, NDArray):  # type: ignore[misc]
    """An array with NumPy's semantics: scalars, empty axes and boolean comparisons."""

    _namespace, _kind = NP, "np.ndarray"

    def item(self, *index: Any) -> Any:
        return self._tensor("item()").to_host().item(*index)

    def tolist(self) -> Any:
        return self._tensor("tolist()").to_host().tolist()

    def astype(  # type: ignore[override]
        self,
        dtype: DTypeLike | None,
        order: str = "K",
        casting: Casting = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Self:
        if casting != "unsafe" and not np.can_cast(self.dtype, as_dtype(dtype), casting):
            raise BadArgument(f"{self.dtype} cannot become {as_dtype(dtype)} with casting={casting!r}")
        return super().astype(dtype, copy)

    def copy(self, order: str = "C") -> Self:
        return super().copy()

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **keywords: Any) -> object:
        """NumPy's `np.sin(x)` is `mx.np.sin(x)`."""
        (out,) = keywords.pop("out", (None,))
        if out is not None:
            keywords["out"] = out
        if method == "__call__" and not isinstance(out, np.ndarray) and (own := _ours(ufunc)):
            # NumPy hands its scalars to comparisons as arrays without axes.
            return own(*(each[()] if isinstance(each, np.ndarray) else each for each in inputs), **keywords)
        result = on_host(getattr(ufunc, method), ufunc.__name__, inputs, keywords)
        return out if isinstance(out, np.ndarray) else result

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Iterable[type],
        arguments: Sequence[object],
        keywords: Mapping[str, object],
    ) -> object:
        """NumPy's `np.mean(x)` is `mx.np.mean(x)`. What we lack, or what mixes both kinds, NumPy computes."""
        if all(issubclass(each, ndarray) for each in types) and (own := _ours(function)):
            return own(*arguments, **keywords)
        return on_host(function, function.__name__, arguments, keywords)

    def __array_namespace__(self, api_version: str | None = None) -> ModuleType:
        return sys.modules[__package__]

    def __repr__(self) -> str:
        if self._is_traced:
            return super().__repr__()
        data = self.asnumpy()
        extras = {
            "shape": data.shape if data.size == 0 and data.ndim != 1 else None,
            "dtype": None if data.dtype in (np.float32, bool) else data.dtype,
            "device" if dialect.gluon2 else "ctx": None
            if self.context.device_type == "cpu"
            else self.context,
        }
        suffix = "".join(f", {name}={value}" for name, value in extras.items() if value is not None)
        return f"array({np.array2string(data, separator=', ', prefix='array(')}{suffix})"

    def __str__(self) -> str:
        if self._is_traced:
            return repr(self)
        return str(self.asnumpy()) + ("" if self.context.device_type == "cpu" else f" @{self.context}")

    def __format__(self, spec: str) -> str:
        return format(self._single("formatting"), spec) if spec else str(self)


def array(
    object: object, dtype: DTypeLike | None = None, ctx: Context | None = None, device: Context | None = None
) -> ndarray:
    """A copy of `object`. Lists give float32; in 1.x a NumPy array keeps its dtype."""
    ctx = ctx or device
    if isinstance(object, Array):
        made = object.as_np_ndarray()
        made = made.copy() if dtype is None else made.astype(dtype)
        return made if ctx is None else made.as_in_context(ctx)
    if dtype is None and isinstance(object, np.ndarray) and not dialect.gluon2:
        dtype = object.dtype
    return from_host(NP, object, ctx, dtype)


def asarray(
    obj: object,
    dtype: DTypeLike | None = None,
    ctx: Context | None = None,
    copy: bool | None = None,
    device: Context | None = None,
) -> ndarray:
    """As `array`, but one of our arrays that already fits is not copied."""
    if isinstance(obj, ndarray) and not copy:
        fitting = obj if dtype is None else obj.astype(dtype, copy=False)
        fitting = fitting.as_in_context(target) if (target := ctx or device) else fitting
        if fitting is obj or copy is None:
            return fitting
    if copy is False:
        raise BadArgument("asarray(copy=False): the result would have to be a copy")
    return array(obj, dtype, ctx, device)


def shares_memory(a: Array, b: Array, max_work: int | None = None) -> bool:
    """Whether writing to one array can change the other."""
    first, second = (each._tensor("shares_memory()") for each in (a, b))
    return first.device == second.device and bool(first.device.xp.may_share_memory(first.data, second.data))


may_share_memory = shares_memory  # Storage is contiguous, so comparing bounds is exact.


__getattr__ = members_of_package(globals())
