"""Strided views, resolved at compile time. A change of shape or order is a change of strides."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]


@dataclass(eq=False, slots=True)
class Buffer:
    """A flat piece of memory in a compiled program.

    One that `is_fixed` depends on weights alone; one that `is_outside` is an array of its own.
    """

    size: int
    dtype: np.dtype
    is_fixed: bool = False
    is_outside: bool = False
    constant: np.ndarray | None = None


@functools.lru_cache(maxsize=4096)
def _dense_strides(shape: Shape, order: Shape | None) -> Shape:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis], step = step, step * shape[axis]
    return tuple(strides)


@functools.lru_cache(maxsize=4096)
def _layout(shape: Shape, strides: Shape) -> tuple[Shape, int, bool]:
    """The order of the axes in memory, the number of distinct elements, and whether it is contiguous."""
    order = sorted(range(len(shape)), key=lambda axis: -abs(strides[axis]) or -math.inf)
    distinct = math.prod(size for size, stride in zip(shape, strides) if stride)
    triples = zip(shape, strides, _dense_strides(shape, None))
    return tuple(order), distinct, all(size == 1 or a == b for size, a, b in triples)


class View(NamedTuple):
    """A strided view of a buffer. The offset and strides count elements."""

    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape

    @classmethod
    def of(cls, buffer: Buffer, shape: Sequence[int], order: Sequence[int] | None = None) -> View:
        """All of `buffer`. `order` lists the axes from the outermost in memory."""
        return cls(buffer, 0, tuple(shape), _dense_strides(tuple(shape), tuple(order) if order else None))

    @property
    def dtype(self) -> np.dtype:
        return self.buffer.dtype

    @property
    def is_fixed(self) -> bool:
        return self.buffer.is_fixed

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def distinct(self) -> int:
        """Its size without what broadcasting repeats."""
        return _layout(self.shape, self.strides)[1]

    @property
    def is_contiguous(self) -> bool:
        return _layout(self.shape, self.strides)[2]

    @property
    def is_dense(self) -> bool:
        """Whether it is contiguous in some order of its axes."""
        return self.transposed(*self.order).is_contiguous

    @property
    def order(self) -> Shape:
        return _layout(self.shape, self.strides)[0]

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
        if shape == self.shape and 1 not in shape:
            return self
        axes = [(1, 0)] * (len(shape) - len(self.shape)) + self.axes
        return self.with_axes((want, stride if have > 1 else 0) for want, (have, stride) in zip(shape, axes))

    def sliced(self, *key: int | slice) -> View:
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


def last_order(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank), 1)


def pieces(size: int, each: int) -> int:
    return -(-size // each)


class Axis(NamedTuple):
    """An axis of a loop over several arrays: its size, and a stride for each array."""

    size: Any
    strides: tuple[Any, ...]


def merged(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    """The same walk in as few axes as can make it."""
    kept: list[Axis] = []
    for size, strides in axes:
        if kept and kept[-1].strides == tuple(size * stride for stride in strides):
            kept[-1] = Axis(kept[-1].size * size, strides)
        elif size > 1:
            kept.append(Axis(size, strides))
    return tuple(kept)
