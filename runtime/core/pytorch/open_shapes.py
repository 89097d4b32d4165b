"""Shapes that a graph leaves to inference, as in `zeros((0, 8))`, said by the tensors that decide them."""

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
    """`scope` is solved for the example, and each of `others` with one group of input axes changed."""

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
        shape = []
        for course in courses:
            found = (
                tensors[value].sizes[axis]
                for value in itertools.chain(nearest, tensors)
                for axis, other in enumerate(self._courses(value))
                if other == course
            )
            shape.append(course[0] if len(set(course)) == 1 else next(found, None))
            if shape[-1] is None:
                raise Refusal("its shape is left to inference, and follows no axis of an earlier value")
        return tuple(shape)

    def _courses(self, value: Value) -> list[tuple[int | None, ...]]:
        """For each axis, its size in every scope."""
        return list(zip(*(sizes_in(scope, value) for scope in (self.scope, *self.others))))
