"""How parameters get their first values."""

from __future__ import annotations

import json
import math
from typing import Any, Self

from .core.errors import BadArgument, suggestion
from .frontend import legacy_random
from .frontend.namespace import ND

_REGISTRY: dict[str, type[Initializer]] = {}


class InitDesc(str):
    """A parameter's name, with its attributes and the initializer of the whole model."""

    attrs: dict[str, Any]
    global_init: Initializer | None

    def __new__(cls, name: str, attrs: dict[str, Any] | None = None, global_init: Any = None) -> Self:
        desc = super().__new__(cls, name)
        desc.attrs, desc.global_init = attrs or {}, global_init
        return desc


class Initializer:
    """Subclasses define `_init_weight(name, array)`. Other parameters are told by their names' endings."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def dumps(self) -> str:
        return json.dumps([type(self).__name__.lower(), getattr(self, "_kwargs", {})], default=_plain)

    def __call__(self, desc: str, arr: Any) -> None:
        if own := getattr(desc, "attrs", {}).get("__init__"):
            create(own)._init_weight(desc, arr)
            return
        ending = next((method for endings, method in _BY_ENDING if desc.endswith(endings)), "_init_default")
        getattr(self, ending)(desc, arr)

    def _init_weight(self, name: str, arr: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight")

    def _init_zero(self, name: str, arr: Any) -> None:
        arr[...] = 0

    def _init_one(self, name: str, arr: Any) -> None:
        arr[...] = 1

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_default(self, name: str, arr: Any) -> None:
        raise BadArgument(f"the name {name!r} does not tell how to initialize it; give it its own init")


_BY_ENDING = (
    (("weight",), "_init_weight"),
    (("bias",), "_init_bias"),
    (("gamma",), "_init_gamma"),
    (("beta",), "_init_beta"),
    (("min", "moving_mean", "moving_inv_var", "moving_avg"), "_init_zero"),
    (("max", "moving_var"), "_init_one"),
)


def _plain(value: Any) -> Any:
    return (value.asnumpy() if hasattr(value, "asnumpy") else value).tolist()


def register(klass: type[Initializer]) -> Any:
    """A class decorator that makes an initializer available by its lower-case name."""
    _REGISTRY[klass.__name__.lower()] = klass
    return klass


def create(name: Any, **kwargs: Any) -> Any:
    """An initializer from an instance, a name, or what `dumps` wrote."""
    if not isinstance(name, str):
        return name
    if name.startswith("["):
        name, kwargs = json.loads(name)
    if name.lower() not in _REGISTRY:
        raise BadArgument(f"there is no initializer {name!r}.{suggestion(name.lower(), _REGISTRY)}")
    return _REGISTRY[name.lower()](**kwargs)


@register
class Zero(Initializer):
    _init_weight = Initializer._init_zero


@register
class One(Initializer):
    _init_weight = Initializer._init_one


_REGISTRY.update(zeros=Zero, ones=One)


@register
class Constant(Initializer):
    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: Any) -> None:
        arr[...] = self.value


@register
class Uniform(Initializer):
    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: Any) -> None:
        legacy_random.uniform(ND, -self.scale, self.scale, out=arr.as_nd_ndarray())


@register
class Normal(Initializer):
    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: Any) -> None:
        legacy_random.normal(ND, 0, self.sigma, out=arr.as_nd_ndarray())


@register
class Xavier(Initializer):
    """Scale random weights by sqrt(magnitude / fan), where `factor_type` chooses the fan."""

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        if rnd_type not in ("uniform", "gaussian") or factor_type not in ("avg", "in", "out"):
            raise BadArgument(
                "Xavier takes rnd_type 'uniform' or 'gaussian', and factor_type 'avg', 'in' or 'out'"
            )
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type, self.factor_type, self.magnitude = rnd_type, factor_type, float(magnitude)

    def _init_weight(self, name: str, arr: Any) -> None:
        if arr.ndim < 2:
            raise BadArgument(f"Xavier needs at least two axes, but {name} has the shape {arr.shape}")
        fan_out, fan_in = (size * math.prod(arr.shape[2:]) for size in arr.shape[:2])
        fan = {"avg": (fan_in + fan_out) / 2, "in": fan_in, "out": fan_out}[self.factor_type]
        (Uniform if self.rnd_type == "uniform" else Normal)(math.sqrt(self.magnitude / fan))._init_weight(
            name, arr
        )
