"""Winograd's 3×3 convolution: tiles of m×m results from (m + 2)² products, where directly they take 9·m².

Tiles and filters are polynomials. They are evaluated at m + 1 points and infinity, multiplied there, and
interpolated back.
"""

# ruff: noqa: B023 (each closure is called while its loop is being written)
from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....compile.views import Axis, pieces
from .code import Code, Index, Int, Launch, Machine, Numbers, Register, Variable, Vector
from .loop_nests import Epilogue, Tasks, moved, open_axes, walk
from .loops import across_lanes

# Pairs near 1/√2 and √2 round several times less than the customary 1 and 2.
_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
_LARGE = 1024.0  # Under it, a tile's rounding is under about 1e-3.
Matrix = list[list[float]]


class Transforms(NamedTuple):
    """Winograd's three matrices for one size of tile."""

    data: Matrix
    filters: Matrix
    results: Matrix


@functools.cache
def transforms(m: int) -> Transforms:
    nodes = np.array(_POINTS[m], float)
    others = [np.delete(nodes, index) for index in range(m + 1)]
    data = [np.append(np.poly(roots)[::-1], 0) for roots in others] + [np.poly(nodes)[::-1]]
    scales = [np.prod(node - roots) for node, roots in zip(nodes, others)]

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(nodes, terms, increasing=True), np.eye(terms)[-1]])

    filters = evaluation(3) / np.array([*scales, 1])[:, None]
    return Transforms(np.array(data).tolist(), filters.tolist(), evaluation(m).T.tolist())


def transposed(matrix: Matrix) -> Matrix:
    return [list(row) for row in zip(*matrix)]


def _combined(factors: Sequence[float], items: Sequence[Vector]) -> Vector:
    (factor, total), *rest = sorted(
        [each for each in zip(factors, items) if each[0]], key=lambda x: x[0] != 1
    )
    total = total if factor == 1 else total * factor
    for factor, item in rest:
        total = total + item if factor == 1 else total - item if factor == -1 else item.fma(factor, total)
    return total


def _sandwich(
    code: Code, matrix: Matrix, element: Callable[[int, Int], Vector]
) -> Iterator[tuple[Int, list[Vector]]]:
    """A loop over the rows of matrix·X·matrixᵀ. Unrolled, it would take three times as long to compile."""
    span = len(matrix[0])
    half = code.reserve(f"[{len(matrix) * span} x {code.vector_type}]")
    for x in code.loop(0, span):
        column = [element(y, x) for y in range(span)]
        for at, factors in enumerate(matrix):
            code.store(_combined(factors, column), half + (x + at * span) * code.lanes)
    for y in code.loop(0, len(matrix)):
        row = [code.load(half + (y * span + x) * code.lanes) for x in range(span)]
        yield y, [_combined(factors, row) for factors in matrix]


class Tiles(NamedTuple):
    """An image in tiles of m×m. `axes` are the images, rows and columns of a channels-last array.

    Transformed, it is (point, tile, channel), with `point_stride` floats from point to point.
    """

    m: int
    axes: tuple[Axis, ...]
    channels: Any
    counts: tuple[Any, ...]  # of tiles: down and across
    point_stride: Any

    def opened(self, machine: Machine, numbers: Numbers) -> tuple[tuple[Tiles, Tasks, bool], int]:
        """The first fields of a kernel, and its number of tasks."""
        work = pieces(self.channels, machine.lanes) * 12 * (self.m + 2) ** 2
        tasks, count = Tasks.cut([self.axes[0].size, *self.counts], (1, 1, 1), work, numbers)
        channels, stride = numbers.all((self.channels, self.point_stride))
        tiles = Tiles(self.m, open_axes(self.axes, numbers), channels, numbers.all(self.counts), stride)
        return (tiles, tasks, machine.is_whole(self.channels)), count

    def start(self, image: Int, down: Int, across: Int) -> Any:
        return ((image * self.counts[0] + down) * self.counts[1] + across) * self.channels


def spread(machine: Machine, tiles: Tiles, pads: tuple[int, int], is_gradient: bool) -> Launch:
    fields, count = tiles.opened(machine, numbers := Numbers())
    kernel = Spread(*fields, numbers.all(pads), is_gradient)
    return Launch("Winograd input", kernel, tuple(numbers), count)


class Spread(NamedTuple):
    """The input transform, of data or of a gradient. The arrays are that, zeros and the result."""

    tiles: Tiles
    tasks: Tasks
    is_whole: bool
    pads: tuple[Any, ...]
    is_gradient: bool

    def write(self, code: Code) -> None:
        (data, zeros, out), (m, axes, channels, _, point_stride) = code.arrays(3), self.tiles
        matrix = transposed(transforms(m).results) if self.is_gradient else transforms(m).data
        for image, down, across in walk(code, self.tasks.ranges(code)):
            top, left = down * m - self.pads[0], across * m - self.pads[1]
            corner, start = (
                moved([data], axes, [image, top, left]),
                out + self.tiles.start(image, down, across),
            )
            for channel, count in code.vectors(channels, self.is_whole):

                def pixel(y: int, x: Int) -> Vector:
                    exists = code.within(top + y, axes[1].size) & code.within(left + x, axes[2].size)
                    place = code.select(exists, moved(corner, axes[1:], [y, x])[0], zeros)
                    return code.load(place + channel, 1, count)

                for y, row in _sandwich(code, matrix, pixel):
                    for x, value in enumerate(row):
                        code.store(value, start + (channel + (y * len(row) + x) * point_stride), 1, count)


def gather(machine: Machine, tiles: Tiles, epilogue: Epilogue) -> Launch:
    fields, count = tiles.opened(machine, numbers := Numbers())
    kernel = Gather(*fields, epilogue.opened(numbers))
    return Launch("Winograd output", kernel, tuple(numbers), count)


class Gather(NamedTuple):
    """The output transform. The arrays are the products, the result, and the epilogue's operands.

    A NaN or an infinity would spoil its whole tile, and so would the rounding of a huge outlier, such as a
    mask of -1e9. Meeting one sounds the alarm.
    """

    tiles: Tiles
    tasks: Tasks
    is_whole: bool
    epilogue: Epilogue

    def write(self, code: Code) -> None:
        (products, *others), (m, axes, channels, *_) = code.arrays(2 + len(self.epilogue.strides)), self.tiles
        kept = code.reserve(f"[{m * m} x {code.vector_type}]")
        for image, down, across in walk(code, self.tasks.ranges(code)):
            start = products + self.tiles.start(image, down, across)
            corner = moved(others, axes, [image, down * m, across * m])
            inside = [(0, code.least(axis.size - at * m, m)) for axis, at in zip(axes[1:], (down, across))]
            for channel, count in code.vectors(channels, self.is_whole):
                total, first = Variable(code.number(0)), start + channel

                def point(y: int, x: Int) -> Vector:
                    return code.load(first + (x + y * (m + 2)) * self.tiles.point_stride, 1, count)

                for y, row in _sandwich(code, transforms(m).results, point):
                    for at, value in enumerate(row):
                        code.store(value, kept + (y * m + at) * code.lanes)
                    total.value += functools.reduce(operator.add, [value.call("fabs") for value in row])
                stored = (code.load(kept + (y * m + x) * code.lanes) for y, x in walk(code, inside))
                _check_tile(code, total.value, m * m, stored, count)
                for y, x in walk(code, inside):
                    value = code.load(kept + (y * m + x) * code.lanes)
                    self.epilogue.store(value, moved(corner, axes[1:], [y, x]), channel, count)


def _in_any_lane(mask: Register, relation: str = "ne") -> Register:
    bits: Register = mask.cast(f"i{mask.code.lanes}")
    return bits.compare(f"icmp {relation}", 0)


def _check_tile(code: Code, total: Vector, size: int, stored: Iterable[Vector], count: Index) -> None:
    """In a large tile, each `stored` result must reach a share of the mean in some lane. NaN never does."""
    mean = total * (1 / size)
    with code.when(_in_any_lane(mean.test("ugt", _LARGE / size))):
        largest = across_lanes(mean, "max")
        share = code.select(code.within(count, code.lanes), code.number(0), 1 / _LARGE)
        floor = largest.fma(share, largest * 0)
        for value in stored:
            with code.when(_in_any_lane(value.call("fabs").test("oge", floor), "eq")):
                code.sound_alarm()


def watch(size: int) -> Launch:
    return Launch("check", Watch(Numbers().open(size)), (size,), 1)


class Watch(NamedTuple):
    """A kernel that sets the alarm flag if its one array, of `size` floats, holds a NaN or an infinity."""

    size: Any

    def write(self, code: Code) -> None:
        (data,), spoiled = code.arrays(1), Variable(code.number(0))
        for position, count in code.vectors(self.size, False):
            spoiled.value += code.load(data + position, 1, count) * 0
        with code.when(_in_any_lane(spoiled.value.test("uno", 0))):
            code.sound_alarm()
