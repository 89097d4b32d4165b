"""Symbolic sizes: those that the exported model only learns when it runs.

They are the tracer's `Size`s, read from the exporter's own values. Arithmetic on them is exported. Any look
at their number goes to a watcher, so no rule can freeze a size by accident.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, cast

from ..ir.graph import Node
from ..ir.op import Op
from ..ir.size import Apply, Expression, Read, Size, Watcher, concrete, map_sizes

Extent = int  # or a `Size`, which passes for an int everywhere but in `varies`


class NeedsNumber(Exception):
    """A size that varies was used where the target, or our rule, takes only a fixed one."""

    node: Node | None = None


class _NoLooking:
    is_open = True

    def guard(self, expression: Expression, answer: object) -> NoReturn:
        raise NeedsNumber


_WATCHER = _NoLooking()


def varies(size: object) -> bool:
    return type(size) is Size


def all_known(shape: Sequence[Extent | None]) -> list[Extent]:
    """Raises NeedsNumber if `shape` has a None, which is a size that follows from no other."""
    sizes = [size for size in shape if size is not None]
    if len(sizes) < len(shape):
        raise NeedsNumber
    return sizes


def size_of(term: object, axis: int, example: int, watcher: Watcher = _WATCHER) -> Extent:
    return cast(Extent, Size(example, Read("size", term, axis), watcher))


def are_same(first: Sequence[Extent | None], second: Sequence[Extent | None]) -> bool:
    """Whether two shapes are known to be equal."""
    return len(first) == len(second) and all(
        a is b if varies(a) or varies(b) else a == b for a, b in zip(first, second)
    )


def rebased(expression: Expression, read: Callable[[Read], Extent]) -> Any:
    """A trace's expression over the sizes that `read` gives: a Size if any of them varies, else a number."""
    if isinstance(expression, Read):
        return read(expression)
    if not isinstance(expression, Apply):
        return expression
    operands = [rebased(each, read) for each in expression.operands]
    number = expression.function(*concrete(operands))
    if (varying := next(filter(varies, operands), None)) is None:
        return number
    parts = map_sizes(tuple(operands), lambda size: size.expression)
    return Size(number, Apply(expression.function, parts), varying.watcher)


def with_sizes(op: Op) -> Op:
    """A twin of `op` whose attributes hold its Sizes, in place of this call's numbers."""
    if not op.sized:
        return op
    changes = {key: _merged(op.given[key], written) for key, written in op.sized.items()}
    twin = object.__new__(type(op))
    vars(twin).update(vars(op) | changes, given=op.given | changes)
    return twin


def _merged(read: object, written: Any) -> object:
    if isinstance(read, tuple):
        return tuple(map(_merged, read, written if type(written) in (tuple, list) else [written]))
    return written if varies(written) else read


def reads_in(expression: Expression) -> list[Read]:
    if isinstance(expression, Apply):
        return [read for operand in expression.operands for read in reads_in(operand)]
    return [expression] if isinstance(expression, Read) else []


def reads_only_sizes(expression: Expression) -> bool:
    return all(read.what == "size" for read in reads_in(expression))
