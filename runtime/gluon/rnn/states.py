"""The initial states of recurrent cells and layers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NotRequired, Protocol, TypeAlias, TypedDict

from ... import ndarray, symbol
from ...core.compat.dialect import dialect
from ...frontend.facade import Facade
from ...frontend.type_aliases import DTypeLike
from ..base_block import Block
from ..calls import is_concrete

States: TypeAlias = Sequence[Facade] | Facade  # a list, or a Symbol with an output for each state
StateMaker: TypeAlias = Callable[..., Facade]


class StateInfo(TypedDict):
    """An entry of `state_info`: what is needed to make one state."""

    shape: tuple[int, ...]
    __layout__: str
    dtype: NotRequired[DTypeLike]


class Stateful(Protocol):
    """A recurrent cell or layer."""

    def _descendants(self) -> Iterator[Block]: ...

    def begin_state(self, *, batch_size: int, func: StateMaker) -> list[Facade]: ...


def _zeros(device: Any = None, **settings: Any) -> Facade:
    made = ndarray.zeros(**{"ctx": device} | settings)
    return made.as_np_ndarray() if dialect.np_array else made


def make_state(
    func: StateMaker | None, name: str, info: StateInfo | None, settings: Mapping[str, object]
) -> Facade:
    """One state, as `state_info` describes it. `func` is also given its name and layout, if it takes them."""
    func, described = func or _zeros, {**info, **settings} if info else dict(settings)
    if not dialect.gluon2:
        try:
            made = func(name=name, **described)
            return made.as_np_ndarray() if dialect.np_array else made
        except TypeError as error:
            if "name" not in str(error) and "__layout__" not in str(error):
                raise
    described.pop("__layout__", None)
    return func(**described)


def zero_states(owner: Stateful, inputs: Facade, batch_axis: int) -> list[Facade]:
    """Zero states of a cell or a layer, to go with `inputs`. A graph leaves the batch size to inference."""
    is_eager = is_concrete(inputs)
    defaults: dict[str, object] = {"ctx": inputs.context} if is_eager else {}
    if weight := next((each for block in owner._descendants() for each in block._reg_params.values()), None):
        defaults["dtype"] = weight.dtype

    def zeros(*arguments: Any, **settings: Any) -> Facade:
        made = (ndarray if is_eager else symbol).zeros(*arguments, **defaults | settings)
        return made._as(symbolic=inputs._namespace.symbolic, numpy=inputs._namespace.numpy)

    batch_size = inputs.shape[batch_axis] if is_eager else dialect.unknown_size
    return owner.begin_state(batch_size=batch_size, func=zeros)
