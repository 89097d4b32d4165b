"""Expressing inferred shapes, such as that of `zeros((0, 8))`, by the sizes of other tensors."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..export.model import sizes_in
from ..export.refusals import Refusal
from ..export.sizes import Extent
from ..ir.graph import Node, Value
from ..shapes.scope import Scope
from .outline import Call
from .tensors import Tensor


@dataclass(frozen=True)
class OpenShapes:
    """Shape inference at several input sizes, which shows what each inferred size follows.

    `scope` is solved for the example, and each of `others` with one group of input axes changed.
    """

    scope: Scope
    others: Sequence[Scope]

    def type_of(self, value: Value) -> tuple[tuple[int, ...], np.dtype]:
        """The best guess at the shape and dtype of a value that cannot be written."""
        found = self.scope.types.get(value)
        shape = tuple(1 if size is None else size for size in sizes_in(self.scope, value))
        return shape, np.dtype(found and found.dtype.value or "float32")

    def of(self, node: Node, call: Call, tensors: Mapping[Value, Tensor]) -> tuple[Extent, ...]:
        """A size that varies is read from the nearest tensor in which an axis varies with it."""
        nearest = [value for _, value in call.arguments if value in tensors]
        if not (courses := self._courses(Value(node))) or any(None in each for each in courses):
            raise Refusal("nothing decides its shape")
        shape: list[Extent] = []
        for course in courses:
            found = (
                tensors[value].sizes[axis]
                for value in itertools.chain(nearest, tensors)
                for axis, other in enumerate(self._courses(value))
                if other == course
            )
            if (size := course[0] if len(set(course)) == 1 else next(found, None)) is None:
                raise Refusal("its shape is left to inference, and follows no axis of an earlier value")
            shape.append(size)
        return tuple(shape)

    def _courses(self, value: Value) -> list[tuple[int | None, ...]]:
        """For each axis, its size in every scope."""
        return list(zip(*(sizes_in(scope, value) for scope in (self.scope, *self.others))))
