"""Reading the arguments of `mx.np` functions, and shaping their results."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.devices import Context
from ...core.eager.tensor import Tensor
from ...core.errors import Unsupported
from ...core.ir.dtypes import FLOAT32
from ..array import from_host
from ..facade import Facade, is_number
from ..namespace import NP, Namespace
from ..type_aliases import ArrayData, DTypeLike


def device_of(item: object) -> Context | None:
    """Where to make what will be combined with `item`. A traced value follows the device of the call."""
    handle = item._handle if isinstance(item, Facade) else None
    return handle.device if isinstance(handle, Tensor) else None


def as_array(
    ns: Namespace, item: ArrayData, beside: object = None, dtype: DTypeLike | None = FLOAT32
) -> Facade:
    """`item` if it is an array; else an array of `dtype` that holds the number, list or NumPy array."""
    if isinstance(item, Facade):
        return item
    if is_number(item):
        return ns.call("_npi_full", shape=(), value=item, dtype=dtype, ctx=device_of(beside))
    return from_host(NP, item, device_of(beside), dtype)


def as_numbers(item: Any) -> Any:
    """For an argument that decides a shape: an array's values as Python's numbers."""
    return (
        item._tensor("asnumpy()").to_host("an argument that decides a shape").tolist()
        if hasattr(item, "asnumpy")
        else item
    )


def is_sequence(item: object) -> bool:
    return isinstance(item, list | tuple | range) or (isinstance(item, np.ndarray) and item.ndim > 0)


def as_sizes(item: Any) -> tuple[Any, ...]:
    return tuple(item) if is_sequence(item) else (item,)


def outputs(result: Facade | list[Facade]) -> list[Facade]:
    """What an op gave, as a list whatever its length."""
    return list(result) if isinstance(result, list) or result._namespace.symbolic else [result]


def one_or_tuple(result: Facade | list[Facade]) -> Any:
    found = outputs(result)
    return found[0] if len(found) == 1 else tuple(found)


def deliver(result: Facade, out: Facade | None) -> Facade:
    """For functions of several ops: `result`, written into `out` if there is one."""
    return result if out is None else result._namespace.call("_copy", result, out=out)


def require(function: str, argument: str, value: object, *allowed: object) -> None:
    """Refuse a value of one of NumPy's arguments that is accepted only at its default."""
    if not any(value is each or (type(value) is type(each) and value == each) for each in allowed):
        shown = f"={value!r}" if isinstance(value, str | int | float) else ""
        raise Unsupported(f"np.{function} with {argument}{shown} is not supported", op=function)
