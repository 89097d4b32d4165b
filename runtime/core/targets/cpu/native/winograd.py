"""Winograd's 3×3 convolution: tiles of m×m results from (m + 2)² products, where directly they take 9·m².

Tiles and filters are polynomials. They are evaluated at m + 1 points and infinity, multiplied there, and
interpolated back.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .code import Code, Register, Variable, Vector
from .loops import across_lanes
from .nests import Axis, Epilogue, Tasks, moved, pieces

# Pairs near 1/√2 and √2 round several times less than the customary 1 and 2.
_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
_LARGE = 1024.0  # Under it, a tile's rounding is under about 1e-3.
Matrix = list[list[float]]


class Transforms(NamedTuple):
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


def sandwich(matrix: Matrix, columns: Iterable[Sequence[Any]], fma: Any) -> Any:
    """The rows of matrix·X·matrixᵀ, one at a time, from the columns of X."""

    def combined(factors: Sequence[float], items: Sequence[Any]) -> Any:
        (factor, total), *rest = sorted(
            [each for each in zip(factors, items) if each[0]], key=lambda x: x[0] != 1
        )
        total = total if factor == 1 else total * factor
        for factor, item in rest:
            total = (
                total + item if factor == 1 else total - item if factor == -1 else fma(item, factor, total)
            )
        return total

    half = [[combined(factors, column) for factors in matrix] for column in columns]
    for row in zip(*half):
        yield [combined(factors, row) for factors in matrix]


def _fma(item: Any, factor: float, total: Any) -> Any:
    return item.fma(factor, total)


@dataclass(frozen=True)
class _Tiled:
    """`axes` are the images, rows and columns of a channels-last array. Transformed, it is (point, tile,
    channel), with `point_stride` floats from point to point."""

    m: int
    axes: tuple[Axis, ...]
    channels: int
    tiles: tuple[int, int]
    point_stride: int

    def _tasks(self, code: Code) -> Tasks:
        return Tasks(
            [self.axes[0].size, *self.tiles], pieces(self.channels, code.lanes) * 12 * (self.m + 2) ** 2
        )

    def _tile_start(self, image: Any, down: Any, across: Any) -> Any:
        return ((image * self.tiles[0] + down) * self.tiles[1] + across) * self.channels


@dataclass(frozen=True)
class Spread(_Tiled):
    """Transforms data, or the gradient of results. The arrays are those, zeros, and the result."""

    pads: tuple[int, int]
    is_gradient: bool = False

    def write(self, code: Code) -> int:
        (data, zeros, out), tasks = code.arrays(3), self._tasks(code)
        matrix = transposed(transforms(self.m).results) if self.is_gradient else transforms(self.m).data
        span = range(len(matrix[0]))
        for image, down, across in tasks.walk(code):
            top, left = code.index(down * self.m - self.pads[0]), code.index(across * self.m - self.pads[1])
            corner = moved([data], self.axes, [image, top, left])
            rows = [code.within(top + y, self.axes[1].size) for y in span]
            columns = [code.within(left + x, self.axes[2].size) for x in span]
            places = [
                [
                    code.select(rows[y] & columns[x], moved(corner, self.axes[1:], [y, x])[0], zeros)
                    for y in span
                ]
                for x in span
            ]
            start = out + self._tile_start(image, down, across)
            for channel, count in code.vectors(self.channels):
                tile = ([code.load(at + channel, 1, count) for at in column] for column in places)
                for point, value in enumerate(itertools.chain.from_iterable(sandwich(matrix, tile, _fma))):
                    code.store(value, start + channel + point * self.point_stride, 1, count)
        return tasks.count


@dataclass(frozen=True)
class Gather(_Tiled):
    """Interpolates results. The arrays are the products, the result, and the epilogue's operands.

    A NaN or an infinity would spoil its whole tile, and so would the rounding of a huge outlier, such as a
    mask of -1e9. Meeting one sounds the alarm.
    """

    epilogue: Epilogue

    def write(self, code: Code) -> int:
        (products, *others), tasks = code.arrays(2 + len(self.epilogue.strides)), self._tasks(code)
        for image, down, across in tasks.walk(code):
            start = products + self._tile_start(image, down, across)
            top, left = down * self.m, across * self.m
            corner = moved(others, self.axes, [image, top, left])
            rows = [self._exists(code, 1, top, y) for y in range(self.m)]
            columns = [self._exists(code, 2, left, x) for x in range(self.m)]
            for channel, count in code.vectors(self.channels):
                sizes = []
                for y, row in enumerate(self._results(code, start + channel, count)):
                    for x, value in enumerate(row):
                        sizes.append((value.call("fabs"), rows[y] & columns[x]))
                        with code.when(sizes[-1][1]):
                            self.epilogue.store(value, moved(corner, self.axes[1:], [y, x]), channel, count)
                _check_tile(code, sizes, 1 / _LARGE if count == code.lanes else 0)
        return tasks.count

    def _exists(self, code: Code, axis: int, first: Any, offset: int) -> Any:
        size = self.axes[axis].size
        return offset <= (size - 1) % self.m or code.within(first + offset, size)

    def _results(self, code: Code, start: Any, count: int) -> Any:
        side = self.m + 2
        tile = (
            [code.load(start + (y * side + x) * self.point_stride, 1, count) for y in range(side)]
            for x in range(side)
        )
        return sandwich(transforms(self.m).results, tile, _fma)


def _in_any_lane(mask: Register, relation: str = "ne") -> Register:
    return mask.cast(f"i{mask.code.lanes}").apply(f"icmp {relation}", 0, "i1")


def _check_tile(code: Code, sizes: list[tuple[Vector, Any]], least: float) -> None:
    """In a large tile, each result must reach `least` of the mean in some lane, which NaN never does."""
    mean = functools.reduce(operator.add, [size for size, _ in sizes]) * (1 / len(sizes))
    with code.when(_in_any_lane(mean.test("ugt", _LARGE / len(sizes)))):
        largest = across_lanes(mean, "max")
        floor = largest.fma(least, largest * 0)
        drowned = [_in_any_lane(size.test("oge", floor), "eq") & exists for size, exists in sizes]
        with code.when(functools.reduce(operator.or_, drowned)):
            code.sound_alarm()


@dataclass(frozen=True)
class Watch:
    """Sounds the alarm if its one array, of `size` floats, holds a NaN or an infinity."""

    size: int

    def write(self, code: Code) -> int:
        (data,), spoiled = code.arrays(1), Variable(code.number(0))
        for position, count in code.vectors(self.size):
            spoiled.value += code.load(data + position, 1, count) * 0
        with code.when(_in_any_lane(spoiled.value.test("uno", 0))):
            code.sound_alarm()
        return 1
