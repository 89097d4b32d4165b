"""The arguments of a block's call: finding their arrays, and the signature that a trace is cached under."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..core.devices import Context, default_device
from ..core.eager.signatures import common_device, declaration_of
from ..core.eager.tensor import Tensor
from ..core.shapes.declarations import Declaration
from ..core.trace.pytrees import SLOT, branches_of, flatten, key_of
from ..frontend.facade import Facade, is_facade

Args: TypeAlias = Sequence[object]
Kwargs: TypeAlias = Mapping[str, object]
Body: TypeAlias = Callable[[Args, Kwargs], object]  # one way to compute a call's result


def facades_in(tree: object) -> list[Facade]:
    return facades_among([tree])


def facades_among(items: Iterable[object], named: Kwargs | None = None) -> list[Facade]:
    """The arrays and Symbols in a call's arguments, at any depth."""
    found = []
    for item in (*items, *named.values()) if named else items:
        if isinstance(item, Facade):
            found.append(item)
        elif branches := branches_of(item):
            found += facades_among(branches)
    return found


@dataclass(frozen=True)
class Signature:
    """A call's arguments without their values: nesting, array flavours, shapes, dtypes and device."""

    skeleton: tuple[Args, Kwargs]
    is_numpy: tuple[bool, ...]
    declarations: list[Declaration]
    device: Context


@functools.lru_cache(maxsize=64)
def _of_arrays_alone(count: int) -> tuple[tuple[Args, Kwargs], Hashable]:
    skeleton: tuple[Args, Kwargs] = (SLOT,) * count, {}
    return skeleton, key_of(skeleton)


class Arguments:
    """A call's arguments, split into tensors and the rest."""

    def __init__(self, block: object, args: Args, kwargs: Kwargs) -> None:
        self.given = args, kwargs
        arrays: list[Any] = facades_among(args, kwargs)
        if not kwargs and len(args) == len(arrays) and all(map(operator.is_, args, arrays)):
            self.skeleton, self._key = _of_arrays_alone(len(args))
        else:
            self.skeleton, self._key = flatten((tuple(args), kwargs), is_facade)[1], None
        self.tensors: list[Tensor] = [each._tensor("calling a block") for each in arrays]
        self.is_numpy = tuple([each._namespace.numpy for each in arrays])
        self.device = common_device(self.tensors, type(block).__name__) if arrays else default_device()

    @property
    def key(self) -> tuple[Hashable, ...]:
        return self._key or key_of(self.skeleton), self.is_numpy

    def signature(self) -> Signature:
        return Signature(self.skeleton, self.is_numpy, list(map(declaration_of, self.tensors)), self.device)
