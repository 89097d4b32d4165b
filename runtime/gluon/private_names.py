"""MXNet's private attributes and helpers, which published packages read, copy and assign."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ..core.devices import Context
from ..core.eager import tape
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.ir.graph import Value
from ..frontend.array import Array
from ..frontend.facade import Facade, is_facade
from ..frontend.namespace import Namespace
from ..symbol.symbol import Symbol

Nested: TypeAlias = "Facade | list[Nested] | None"
Format: TypeAlias = "int | list[Format]"  # how arrays are nested: see `_flatten`


def _derived(read: Callable[[PrivateNames], object]) -> Any:
    """It follows from `_data`, which a package that copies one parameter into another also assigns."""
    return property(read, lambda self, value: None)


class _Copies(list[Array]):
    """`_data`. Bayesian and meta-learning code assigns to an item, to compute with a result as the weight."""

    def __init__(self, param: PrivateNames) -> None:
        super().__init__(map(param._arrays.wrap, param._tensors.values()))
        self._param = param

    def __setitem__(self, index: Any, array: Any) -> None:
        super().__setitem__(index, array)
        self._param._data = self


class PrivateNames:
    """The base class of Parameter that gives it MXNet's private attributes."""

    _tensors: dict[Context, Tensor]
    _is_numpy: bool | None
    _variable: Value | None
    _trainer: object

    if TYPE_CHECKING:  # Parameter defines these.

        @property
        def _arrays(self) -> Namespace: ...
        def _not_ready(self) -> Exception: ...
        def _stored(self, device: Context | None) -> Tensor: ...
        def var(self) -> Symbol: ...

    @property
    def _data(self) -> list[Array] | None:
        return _Copies(self) or None

    @_data.setter
    def _data(self, arrays: Sequence[Array] | None) -> None:
        self._tensors = {array.context: array._handle for array in arrays or ()}
        self._is_numpy = arrays[0]._namespace.numpy if arrays else None

    @_derived
    def _grad(self) -> list[Array] | None:
        grads = map(tape.grad_of, self._tensors.values())
        return [self._arrays.wrap(grad) for grad in grads if grad is not None] or None

    @_derived
    def _ctx_list(self) -> list[Context] | None:
        return list(self._tensors) or None

    _device_list = _ctx_list

    @_derived
    def _ctx_map(self) -> list[list[int | None]] | None:
        """Each copy's index, by the parity of its device's type and then by its device's id."""
        table: list[list[int | None]] = [[], []]
        for index, device in enumerate(self._tensors):
            row = table[device.device_typeid % 2]
            row += [None] * (device.device_id + 1 - len(row))
            row[device.device_id] = index
        return table if self._tensors else None

    @property
    def _var(self) -> Symbol | None:
        return self.var() if self._variable else None

    @_var.setter
    def _var(self, symbol: Symbol | None) -> None:
        self._variable = None  # A variable stands for one Parameter, so this one makes its own.

    def _check_and_get(
        self, arrays: Sequence[Array] | None, ctx: Context | type | None
    ) -> Array | Sequence[Array]:
        """The member of `_data` or `_grad` that is on `ctx`, or all of them if `ctx` is `list`."""
        if arrays is None:
            raise self._not_ready()
        return (
            arrays if isinstance(ctx, type) else arrays[list(self._tensors).index(self._stored(ctx).device)]
        )

    def _set_trainer(self, trainer: object) -> None:
        self._trainer = trainer


def _flatten(args: object, inout_str: str = "argument") -> tuple[list[Facade | None], Format]:
    """The arrays of nested lists, and their format: 0 for one, -1 for None, n for a Symbol of n outputs."""
    if args is None:
        return [None], -1
    if is_facade(args):
        outputs = len(args) if args._namespace.symbolic else 1
        return [args], 0 if outputs == 1 else outputs
    if not isinstance(args, list | tuple):
        raise BadArgument(
            f"each {inout_str} must be an array or a list of arrays, not a {type(args).__name__}"
        )
    parts = [_flatten(each, inout_str) for each in args]
    return [leaf for leaves, _ in parts for leaf in leaves], [form for _, form in parts]


def format_of(skeleton: object) -> Format:
    """The same format, from a trace's skeleton."""
    if isinstance(skeleton, list | tuple):
        return [format_of(each) for each in skeleton]
    return -1 if skeleton is None else 0


def _regroup(args: Sequence[Facade | None], fmt: Format) -> Nested:
    """Undo `_flatten`."""

    def take(form: Format, remaining: Iterator[Facade | None]) -> Nested:
        if not isinstance(form, int):
            return [take(each, remaining) for each in form]
        return next(remaining) if form <= 0 else [next(remaining) for _ in range(form)]

    return take(fmt, iter(args))
