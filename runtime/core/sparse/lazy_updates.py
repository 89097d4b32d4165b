"""Lazy updates: an optimizer's rule, applied only to the rows that a row_sparse gradient stores."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..devices import Context
from ..errors import Unsupported
from ..ir.env import Array
from .arrays import ROW_SPARSE, Sparse, Storage


def updatable(array: Storage, device: Context) -> Array:
    """The dense memory of a weight or a state. One that is row_sparse stores every row from now on."""
    if type(array) is not Sparse:
        return array
    if array.stype != ROW_SPARSE or device.gpu:
        raise Unsupported(
            f"updating a {array.stype} weight or state on {device} is not supported: make it dense with "
            "tostype('default'). Its gradient may stay sparse."
        )
    return array.fill_rows()


def update_rows(
    rule: Callable[..., object],
    weight: Storage,
    grad: Sparse,
    states: Sequence[Storage | None],
    device: Context,
) -> None:
    """`rule(weight, grad, *states)` changes dense arrays in place. It is given the rows of `grad` alone."""
    if not grad.values.size:
        return
    rows = device.receive(grad.indices)
    tables = [None if each is None else updatable(each, device) for each in (weight, *states)]
    parts = [None if each is None else each[rows] for each in tables]
    rule(parts[0], device.receive(grad.values), *parts[1:])
    for table, part in zip(tables, parts):
        if table is not None:
            table[rows] = part
