"""MXNet's private attributes and helpers, which published packages read, copy and assign."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ..core.eager import tape
from ..core.errors import BadArgument
from ..frontend.facade import is_facade


def _derived(read: Any) -> Any:
    """It follows from `_data`, which a package that copies one parameter into another also assigns."""
    return property(read, lambda self, value: None)


class _Copies(list[Any]):
    """`_data`. Bayesian and meta-learning code assigns to an item, to compute with a result as the weight."""

    def __init__(self, param: Any) -> None:
        super().__init__(map(param._arrays.wrap, param._tensors.values()))
        self._param = param

    def __setitem__(self, index: Any, array: Any) -> None:
        super().__setitem__(index, array)
        self._param._data = self


class PrivateNames:
    """Of Parameter."""

    _variable: Any

    @property
    def _data(self: Any) -> list[Any] | None:
        return _Copies(self) or None

    @_data.setter
    def _data(self: Any, arrays: Sequence[Any] | None) -> None:
        self._tensors = {array.context: array._handle for array in arrays or ()}
        self._is_numpy = arrays[0]._namespace.numpy if arrays else None

    @_derived
    def _grad(self: Any) -> list[Any] | None:
        grads = map(tape.grad_of, self._tensors.values())
        return [self._arrays.wrap(grad) for grad in grads if grad is not None] or None

    @_derived
    def _ctx_list(self: Any) -> list[Any] | None:
        return list(self._tensors) or None

    _device_list = _ctx_list

    @_derived
    def _ctx_map(self: Any) -> list[list[int | None]] | None:
        """Each copy's index, by the parity of its device's type and then by its device's id."""
        table: list[list[int | None]] = [[], []]
        for index, device in enumerate(self._tensors):
            row = table[device.device_typeid % 2]
            row += [None] * (device.device_id + 1 - len(row))
            row[device.device_id] = index
        return table if self._tensors else None

    @property
    def _var(self: Any) -> Any:
        return self._variable and self.var()

    @_var.setter
    def _var(self: Any, symbol: Any) -> None:
        self._variable = None  # A variable stands for one Parameter, so this one makes its own.

    def _check_and_get(self: Any, arrays: Sequence[Any] | None, ctx: Any) -> Any:
        """The member of `_data` or `_grad` that is on `ctx`, or all of them if `ctx` is `list`."""
        if arrays is None:
            raise self._not_ready()
        return arrays if ctx is list else arrays[list(self._tensors).index(self._stored(ctx).device)]

    def _set_trainer(self: Any, trainer: Any) -> None:
        self._trainer = trainer


def _flatten(args: Any, inout_str: str = "argument") -> tuple[list[Any], Any]:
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


def format_of(skeleton: Any) -> Any:
    """The same format, from a trace's skeleton."""
    if isinstance(skeleton, list | tuple):
        return [format_of(each) for each in skeleton]
    return -1 if skeleton is None else 0


def _regroup(args: Sequence[Any], fmt: Any) -> Any:
    """Undo `_flatten`."""

    def take(form: Any, remaining: Iterator[Any]) -> Any:
        if not isinstance(form, int):
            return [take(each, remaining) for each in form]
        return next(remaining) if form <= 0 else [next(remaining) for _ in range(form)]

    return take(fmt, iter(args))
