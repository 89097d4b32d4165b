"""The functions of `mx.np` that fall back to NumPy, as in MXNet; on a GPU, to CuPy where it has them.

They need values, so a block that calls one runs eagerly, and they have no gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.devices import Context
from ..core.eager.tape import is_tracked
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.grad_mode import grad_mode
from ..core.ir.dtypes import CODE_BY_DTYPE
from ..frontend.array import Array, from_host
from ..frontend.namespace import NP

_NAMES = """allclose apply_along_axis apply_over_axes argpartition array_equal array_equiv choose
compress corrcoef correlate cov cumprod digitize extract float_power frexp heaviside histogram2d
histogram_bin_edges histogramdd i0 intersect1d isin ix_ lexsort min_scalar_type modf nanargmax
nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin nanpercentile nanprod nanquantile
nanstd nanvar packbits partition piecewise poly polyadd polydiv polyfit polyint polymul polysub real
roots searchsorted select setdiff1d setxor1d signbit spacing trim_zeros union1d unpackbits
unwrap vander"""
# These call the user's Python, which expects NumPy's arrays.
_ONLY_ON_HOST = ("apply_along_axis", "apply_over_axes", "piecewise")
# Names that NumPy has since removed, or that 1.26 lacks.
_RETIRED: dict[str, Callable[..., object]] = {
    "alltrue": np.all,
    "in1d": lambda ar1, ar2, *rest, **keywords: np.isin(ar1, ar2, *rest, **keywords).ravel(),
    "msort": lambda a: np.sort(a, axis=0),
    **dict.fromkeys(("trapz", "trapezoid"), vars(np).get("trapezoid") or vars(np)["trapz"]),
}


def _map(function: Callable[[object], object], item: object) -> Any:
    if isinstance(item, dict):
        return {key: _map(function, each) for key, each in item.items()}
    if isinstance(item, list | tuple):
        return (list if isinstance(item, list) else tuple)(_map(function, each) for each in item)
    return function(item)


def _tensor_for(name: str, array: Array) -> Tensor:
    tensor = array._tensor(f"np.{name}")
    if grad_mode.taping and is_tracked(tensor):
        advice = "call it on detach()ed arrays, or outside autograd.record()"
        raise BadArgument(f"np.{name} runs in NumPy, and has no gradient: {advice}", op=name)
    return tensor


def _on_gpu(name: str, arguments: Sequence[object], keywords: Mapping[str, object]) -> object:
    """CuPy's result; None if the arrays are not on one GPU, or CuPy does not take this call."""
    devices = set()

    def unwrapped(item: object) -> object:
        if not isinstance(item, Array):
            return item
        devices.add((tensor := _tensor_for(name, item)).device)
        return tensor.data

    given, named = _map(unwrapped, (arguments, keywords))
    if len(devices) != 1 or not (gpu := (device := devices.pop()).gpu) or "out" in keywords:
        return None

    def wrapped(item: object) -> object:
        if not isinstance(item, gpu.xp.ndarray):
            return item
        is_ours = item.ndim and item.dtype in CODE_BY_DTYPE
        return NP.wrap(Tensor.from_host(item, device)) if is_ours else item.get()[()]

    try:
        return _map(wrapped, getattr(gpu.xp, name)(*given, **named))
    except MemoryError:
        raise
    except Exception:  # NumPy then has the answer, or the better error.
        return None


def on_host(
    function: Callable[..., object], name: str, arguments: Sequence[object], keywords: Mapping[str, object]
) -> object:
    """Call a NumPy function on copies of our arrays, and give its arrays back as ours."""
    devices = []

    def to_host(item: object) -> object:
        if not isinstance(item, Array):
            return item
        devices.append((tensor := _tensor_for(name, item)).device)
        return tensor.to_host(f"np.{name}")

    def to_device(item: object) -> object:
        if not isinstance(item, np.ndarray) or item.dtype not in CODE_BY_DTYPE:
            return item
        return from_host(NP, item, devices[0] if devices else None, item.dtype)

    hosted, out = _map(to_host, keywords), keywords.get("out")
    result = _map(to_device, function(*_map(to_host, arguments), **hosted))
    if isinstance(out, Array):
        out[...] = hosted["out"]
        return out
    return result


def _hosted(name: str, function: Callable[..., object]) -> Callable[..., object]:
    def call(*arguments: object, **keywords: object) -> object:
        found = None if name in _ONLY_ON_HOST else _on_gpu(function.__name__, arguments, keywords)
        return on_host(function, name, arguments, keywords) if found is None else found

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"NumPy's `{name}`, with no gradient."
    return call


def genfromtxt(
    *arguments: Any, ctx: Context | None = None, device: Context | None = None, **keywords: Any
) -> Array:
    """Read a table of numbers from text, with NumPy's arguments."""
    table = np.genfromtxt(*arguments, **keywords)
    return from_host(NP, table, ctx or device, table.dtype)


_HOSTED = {name: getattr(np, name) for name in _NAMES.split()} | _RETIRED
FUNCTIONS = {name: _hosted(name, function) for name, function in _HOSTED.items()} | {"genfromtxt": genfromtxt}
