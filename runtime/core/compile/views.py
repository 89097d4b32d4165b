"""Arrays that do not exist yet. A change of shape or order is a change of strides."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]


@dataclass(eq=False, slots=True)
class Buffer:
    """Storage. One that `is_fixed` depends on weights alone; one that `is_outside` is an array of its own."""

    size: int
    dtype: np.dtype
    is_fixed: bool = False
    is_outside: bool = False
    constant: np.ndarray | None = None


class View(NamedTuple):
    """The offset and strides count elements."""

    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape

    @classmethod
    def of(cls, buffer: Buffer, shape: Sequence[int], order: Sequence[int] | None = None) -> View:
        """All of `buffer`. `order` lists the axes from the outermost in memory."""
        strides, step = [0] * len(shape), 1
        for axis in reversed(order or range(len(shape))):
            strides[axis], step = step, step * shape[axis]
        return cls(buffer, 0, tuple(shape), tuple(strides))

    @property
    def is_fixed(self) -> bool:
        return self.buffer.is_fixed

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def distinct(self) -> int:
        """Its size without what broadcasting repeats."""
        return math.prod(size for size, stride in zip(self.shape, self.strides) if stride)

    @property
    def is_contiguous(self) -> bool:
        expected = View.of(self.buffer, self.shape).strides
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, expected))

    @property
    def order(self) -> list[int]:
        return sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis]) or -math.inf)

    def is_dense_along(self, axis: int) -> bool:
        return self.strides[axis] == 1 or self.shape[axis] == 1

    def with_axes(self, axes: Iterable[tuple[int, int]], shift: int = 0) -> View:
        """From each axis's (size, stride)."""
        pairs = list(axes)
        shape, strides = zip(*pairs) if pairs else ((), ())
        return View(self.buffer, self.offset + shift, tuple(shape), tuple(strides))

    @property
    def axes(self) -> list[tuple[int, int]]:
        return list(zip(self.shape, self.strides))

    def transposed(self, *order: int) -> View:
        axes = self.axes
        return self.with_axes(axes[axis] for axis in order)

    def moved(self, source: int, target: int) -> View:
        axes = self.axes
        axes.insert(target % len(axes), axes.pop(source))
        return self.with_axes(axes)

    def broadcast(self, shape: Sequence[int]) -> View:
        axes = [(1, 0)] * (len(shape) - len(self.shape)) + self.axes
        return self.with_axes((want, stride if have > 1 else 0) for want, (have, stride) in zip(shape, axes))

    def sliced(self, *key: Any) -> View:
        """By ints and slices, from the first axis."""
        axes, shift = [], 0
        for part, (size, stride) in zip([*key, *[slice(None)] * len(self.shape)], self.axes):
            taken = range(size)[part]
            if isinstance(taken, range):
                axes.append((len(taken), stride * taken.step))
            shift += stride * (taken.start if isinstance(taken, range) else taken)
        return self.with_axes(axes, shift)

    def split(self, axis: int, outer: int) -> View:
        axes, axis = self.axes, axis % len(self.shape)
        size, stride = axes[axis]
        axes[axis : axis + 1] = (outer, size // outer * stride), (size // outer, stride)
        return self.with_axes(axes)

    def reshaped(self, shape: Sequence[int]) -> View | None:
        """None if that takes a copy."""
        remaining, axes = [axis for axis in self.axes if axis[0] > 1], []
        size, stride = 1, 1
        for wanted in reversed(shape):
            while size % wanted:
                outer, step = remaining.pop()
                if size > 1 and step != size * stride:
                    return None
                size, stride = size * outer, stride if size > 1 else step
            axes.append((wanted, stride))
            size, stride = size // wanted, stride * wanted
        return self.with_axes(reversed(axes))
