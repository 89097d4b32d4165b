"""Functions that NumPy itself computes, on the host, as they are in MXNet.

They need values, so a block that calls one runs eagerly, and they have no gradient.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.eager.tape import is_tracked
from ..core.errors import BadArgument
from ..core.ir.dtypes import CODE_BY_DTYPE
from ..core.state import state
from ..frontend.array import Array, from_host
from ..frontend.namespace import NP

_NAMES = """allclose apply_along_axis apply_over_axes argpartition array_equal array_equiv choose
compress corrcoef correlate cov cumprod digitize extract float_power frexp heaviside histogram2d
histogram_bin_edges histogramdd i0 intersect1d isin ix_ lexsort min_scalar_type modf nanargmax
nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin nanpercentile nanprod nanquantile
nanstd nanvar packbits partition piecewise poly polyadd polydiv polyfit polyint polymul polysub real
roots searchsorted select setdiff1d setxor1d signbit spacing trapezoid trim_zeros union1d unpackbits
unwrap vander"""
# Names that NumPy has since removed.
_RETIRED: dict[str, Callable[..., Any]] = {
    "alltrue": np.all,
    "in1d": lambda ar1, ar2, *rest, **keywords: np.isin(ar1, ar2, *rest, **keywords).ravel(),
    "msort": lambda a: np.sort(a, axis=0),
    "trapz": np.trapezoid,
}


def _map(function: Callable[[Any], Any], item: Any) -> Any:
    if isinstance(item, dict):
        return {key: _map(function, each) for key, each in item.items()}
    if isinstance(item, list | tuple):
        return (list if isinstance(item, list) else tuple)(_map(function, each) for each in item)
    return function(item)


def on_host(function: Callable[..., Any], name: str, arguments: Any, keywords: dict[str, Any]) -> Any:
    """Call a NumPy function on copies of our arrays, and give its arrays back as ours."""
    devices = []

    def to_host(item: Any) -> Any:
        if not isinstance(item, Array):
            return item
        tensor = item._tensor(f"np.{name}")
        if state.taping and is_tracked(tensor):
            advice = "call it on detach()ed arrays, or outside autograd.record()"
            raise BadArgument(f"np.{name} runs in NumPy, and has no gradient: {advice}", op=name)
        devices.append(tensor.device)
        return tensor.to_host()

    def to_device(item: Any) -> Any:
        if not isinstance(item, np.ndarray) or item.dtype not in CODE_BY_DTYPE:
            return item
        return from_host(NP, item, devices[0] if devices else None, item.dtype)

    hosted, out = _map(to_host, keywords), keywords.get("out")
    result = _map(to_device, function(*_map(to_host, arguments), **hosted))
    if isinstance(out, Array):
        out[...] = hosted["out"]
        return out
    return result


def _hosted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        return on_host(function, name, arguments, keywords)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"NumPy's `{name}`, computed on the host, with no gradient."
    return call


def genfromtxt(*arguments: Any, ctx: Any = None, device: Any = None, **keywords: Any) -> Any:
    """Read a table of numbers from text, with NumPy's arguments."""
    table = np.genfromtxt(*arguments, **keywords)
    return from_host(NP, table, ctx or device, table.dtype)


_HOSTED = {name: getattr(np, name) for name in _NAMES.split()} | _RETIRED
FUNCTIONS = {name: _hosted(name, function) for name, function in _HOSTED.items()} | {"genfromtxt": genfromtxt}
