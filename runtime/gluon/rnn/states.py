"""Making the states that a sequence starts from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ... import ndarray, symbol
from ...core.compat.dialect import dialect
from ..calls import is_concrete

StateMaker = Callable[..., Any]


def _zeros(device: Any = None, **settings: Any) -> Any:
    made = ndarray.zeros(**{"ctx": device} | settings)
    return made.as_np_ndarray() if dialect.np_array else made


def make_state(
    func: StateMaker | None, name: str, info: Mapping[str, Any] | None, settings: Mapping[str, Any]
) -> Any:
    """One state, as `state_info` describes it. `func` is also given its name and layout, if it takes them."""
    func, described = func or _zeros, {**(info or {}), **settings}
    if not dialect.gluon2:
        try:
            made = func(name=name, **described)
            return made.as_np_ndarray() if dialect.np_array else made
        except TypeError as error:
            if "name" not in str(error) and "__layout__" not in str(error):
                raise
    described.pop("__layout__", None)
    return func(**described)


def zero_states(owner: Any, inputs: Any, batch_axis: int) -> list[Any]:
    """Zero states of a cell or a layer, to go with `inputs`. A graph leaves the batch size to inference."""
    is_eager = is_concrete(inputs)
    defaults = {"ctx": inputs.context} if is_eager else {}
    if weight := next((each for block in owner._descendants() for each in block._reg_params.values()), None):
        defaults["dtype"] = weight.dtype

    def zeros(*arguments: Any, **settings: Any) -> Any:
        made = (ndarray if is_eager else symbol).zeros(*arguments, **defaults | settings)
        return made._as(symbolic=inputs._namespace.symbolic, numpy=inputs._namespace.numpy)

    batch_size = inputs.shape[batch_axis] if is_eager else dialect.unknown_size
    return owner.begin_state(batch_size=batch_size, func=zeros)
