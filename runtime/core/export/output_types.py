"""Shape and dtype inference for one op, when some sizes of its inputs are symbolic.

The op's own relation is solved with those sizes unknown. What it still decides holds for every input.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..errors import MXNetError
from ..ir.graph import Node, Value, Variable
from ..ir.op import Op
from ..ir.size import Size, concrete, map_sizes
from ..shapes.cells import Dim
from ..shapes.declarations import Declaration
from ..shapes.scope import Scope
from ..shapes.solver import Default
from .sizes import Extent, NeedsNumber, varies

# Stands for a size that depends on values, where an op must be made with some number.
_SOME_SIZE = 2


class Typed(Protocol):
    """An input of an op, as inference sees it."""

    @property
    def shape(self) -> Sequence[Extent | None] | None: ...
    @property
    def dtype(self) -> np.dtype | None: ...


@dataclass(frozen=True, slots=True)
class Result:
    """The inferred type of one output, with its shape for the `example` inputs.

    In `shape`, a Size is that of an input, and None is a new size that varies.
    """

    shape: tuple[Extent | None, ...]
    dtype: np.dtype
    example: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class _Varying:
    index: int
    example: int


_Size = int | _Varying | None
_Shape = tuple[_Size, ...]
Signature = tuple[tuple[_Shape | None, np.dtype | None], ...]  # the shape and dtype of each input or output
_Output = tuple[_Shape, np.dtype, tuple[int, ...]]  # a `Result` whose Sizes are still marks
_Change = Callable[[int, int], int]  # from a size in an attribute, and its place among those, to another


class Inference:
    """Infers the types of ops' outputs, and caches them."""

    def __init__(self) -> None:
        self._known: dict[tuple[Op, Signature], list[_Output]] = {}

    def results(self, op: Op, inputs: Sequence[Typed]) -> list[Result]:
        sizes = list({id(n): n for term in inputs for n in term.shape or () if varies(n)}.values())
        marks = {id(size): _Varying(index, concrete(size)) for index, size in enumerate(sizes)}
        signature = tuple((map_sizes(term.shape, lambda n: marks[id(n)]), term.dtype) for term in inputs)
        if op.sized:
            found = _results(op, signature)
        elif (found := self._known.get((op, signature), [])) == []:
            found = self._known[op, signature] = _results(op, signature)
        return [
            Result(tuple(sizes[n.index] if isinstance(n, _Varying) else n for n in shape), dtype, example)
            for shape, dtype, example in found
        ]


def _results(op: Op, signature: Signature) -> list[_Output]:
    found = examples = _solved(op, signature)
    if any(shape is None or dtype is None for shape, dtype in found):
        raise NeedsNumber  # The rank depends on sizes, as after `squeeze()`.
    if any(type(size) is _Varying for shape, _ in signature for size in shape or ()):
        with suppress(MXNetError):
            examples = _solved(
                op, tuple((shape and _example(shape), dtype) for shape, dtype in signature), True
            )
    if op.sized:
        found = _for_any_attributes(op, signature, found)
    return [
        (shape, dtype, _example(example or shape))
        for (shape, dtype), (example, _) in zip(found, examples)
        if shape is not None and dtype is not None
    ]


def _example(shape: _Shape) -> tuple[int, ...]:
    return tuple(n.example if isinstance(n, _Varying) else _SOME_SIZE if n is None else n for n in shape)


def _for_any_attributes(op: Op, signature: Signature, found: Signature) -> Signature:
    """Attributes cannot be unknown. A size is kept if it stays the same for small and large ones."""
    changes: list[_Change] = [
        lambda number, place: number + place + 1,
        lambda number, place: number * 2,
        lambda number, place: 1,
    ]
    others = []
    for change in changes:
        with suppress(MXNetError):
            others.append(_solved(_changed(op, change), signature))

    def kept(output: int, axis: int, size: _Size) -> _Size:
        shapes = [each[output][0] or () for each in others]
        return size if shapes and all(shape[axis : axis + 1] == (size,) for shape in shapes) else None

    return tuple(
        (tuple(kept(output, axis, size) for axis, size in enumerate(shape or ())), dtype)
        for output, (shape, dtype) in enumerate(found)
    )


def _changed(op: Op, change: _Change) -> Op:
    places = itertools.count()

    def other(size: Size) -> int:
        return change(concrete(size), next(places))

    return op.replace(**{key: map_sizes(item, other) for key, item in op.sized.items()})


def _solved(op: Op, signature: Signature, settles: bool = False) -> Signature:
    scope, values = Scope(), []
    dims: dict[_Varying, Dim] = {}
    for shape, dtype in signature:
        values.append(Value(Node(Variable(), (), "input")))
        sizes = (
            None if shape is None else tuple(None if isinstance(size, _Varying) else size for size in shape)
        )
        scope.assume(values[-1], Declaration(sizes, dtype))
        if shape:
            cell = scope.types[values[-1]].cell
            pairs = zip(shape, cell.value)
            cell.value = tuple(dims.setdefault(n, dim) if type(n) is _Varying else dim for n, dim in pairs)
    node = Node(op, values, op.name)
    scope.add(node)
    outputs = [scope.types[value] for value in node.outputs]
    if settles or not dims:
        scope.settle(outputs, Default.EMPTY)
    marks = {dim: mark for mark, dim in dims.items()}
    return tuple(
        (
            each.cell.value
            and tuple(marks.get(dim) if dim.value is None else dim.value for dim in each.dims),
            each.dtype.value,
        )
        for each in outputs
    )
