"""`mx.nd.random` and `mx.sym.random`. Each function takes its namespace first.

Parameters are all numbers, or all arrays; with arrays, `shape` draws are made for each of their elements.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..core.errors import ArgumentKindMismatch, BadArgument
from ..core.ops.random import DISTRIBUTIONS
from .facade import Facade, is_facade
from .namespace import Namespace
from .type_aliases import ShapeLike, Value

_OPTIONS = ("shape", "dtype", "ctx", "out")


def _fill(
    namespace: Namespace,
    op_name: str,
    shape: ShapeLike | None = None,
    out: Facade | None = None,
    **keywords: object,
) -> Facade:
    if out is not None:
        shape, keywords["dtype"], keywords["ctx"] = out.shape, out.dtype, out.context
    is_empty = isinstance(shape, tuple | list) and not shape
    return namespace.call(op_name, shape=None if is_empty else shape, out=out, **keywords)


def _draw(namespace: Namespace, name: str, parameters: Sequence[Any], **options: Any) -> Facade:
    arrays = [each for each in parameters if is_facade(each)]
    if not arrays:
        named = dict(zip(DISTRIBUTIONS[name].defaults, parameters))
        return _fill(namespace, f"_random_{name}", **named, **options)
    if len(arrays) < len(parameters):
        raise ArgumentKindMismatch(f"the parameters of random.{name} must be all numbers or all arrays")
    return namespace.call(f"_sample_{name}", *arrays, **options)


def _sampler(name: str) -> Callable[..., Facade]:
    defaults = DISTRIBUTIONS[name].defaults
    order = (*defaults, *_OPTIONS)

    def sample(namespace: Namespace, *arguments: object, **keywords: object) -> Facade:
        if len(arguments) > len(order) or keywords.keys() & order[: len(arguments)]:
            raise BadArgument(f"random.{name} takes each of {', '.join(order)} at most once")
        keywords.update(zip(order, arguments))
        return _draw(namespace, name, [keywords.pop(*item) for item in defaults.items()], **keywords)

    sample.__name__ = name
    sample.__doc__ = f"{name}({', '.join(order)}): draw from the {name.replace('_', ' ')} distribution."
    return sample


uniform = _sampler("uniform")
normal = _sampler("normal")
gamma = _sampler("gamma")
poisson = _sampler("poisson")
binomial = _sampler("binomial")
negative_binomial = _sampler("negative_binomial")
generalized_negative_binomial = _sampler("generalized_negative_binomial")


def exponential(namespace: Namespace, scale: Value = 1, *options: object, **keywords: object) -> Facade:
    """Draw from the exponential distribution whose mean is `scale`."""
    return _draw(namespace, "exponential", [1 / scale], **dict(zip(_OPTIONS, options)), **keywords)


def randn(namespace: Namespace, *shape: int, **keywords: object) -> Facade:
    """Draw from a normal distribution, with the shape given as separate arguments."""
    return normal(namespace, shape=shape, **keywords)


def randint(namespace: Namespace, low: int, high: int, *options: Any, **keywords: Any) -> Facade:
    """Draw whole numbers uniformly from [low, high)."""
    return _fill(namespace, "_random_randint", low=low, high=high, **dict(zip(_OPTIONS, options)), **keywords)


def multinomial(
    namespace: Namespace,
    data: Facade,
    shape: ShapeLike | None = None,
    get_prob: bool | None = None,
    *rest: object,
    **keywords: object,
) -> Facade | list[Facade]:
    """Draw positions on the last axis of `data`. `get_prob` is on by default only for Symbols."""
    keywords.update(zip(("dtype",) if namespace.symbolic else ("out", "dtype"), rest))
    get_prob = namespace.symbolic if get_prob is None else get_prob
    return namespace.call("_sample_multinomial", data, shape=shape, get_prob=get_prob, **keywords)


categorical = multinomial  # its name in 2.0


def shuffle(namespace: Namespace, data: Facade, **keywords: object) -> Facade:
    """The slices along axis 0, in a random order."""
    return namespace.call("_shuffle", data, **keywords)


__all__ = ["categorical", "multinomial", "randint", "randn", "shuffle"]
__all__ += DISTRIBUTIONS
