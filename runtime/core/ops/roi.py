"""Pooling regions of interest, given as rows of (image, left, top, right, bottom), to one size."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ..devices.slow_paths import to_host
from ._common import Array, ArrayModule, Dim, Env, Op, Relations, Shape, Subscript, Type, op


def _rounded(value: float) -> int:
    """Halves go away from zero, unlike in Python."""
    return int(math.copysign(math.floor(abs(value) + 0.5), value))


def _bins(start: float, length: float, count: int, size: int, shift: int = 0) -> list[slice]:
    """The whole pixels that each of `count` equal parts touches. float32 decides the edges, as in MXNet."""
    edges = np.arange(count + 1, dtype="float32") * (np.float32(length) / np.float32(count)) + np.float32(
        start
    )
    firsts, lasts = (np.clip(each + shift, 0, size).astype(int) for each in (np.floor(edges), np.ceil(edges)))
    return list(map(slice, firsts[:-1].tolist(), lasts[1:].tolist()))


class _RegionPooling(Op):
    inputs = ("data", "rois")

    @property
    def grid(self) -> Shape:
        return tuple(self.given["pooled_size"])

    def validate(self) -> None:
        if len(self.grid) != 2 or min(self.grid) < 1:
            raise self.invalid(
                f"pooled_size={self.given['pooled_size']} must give a positive height and width"
            )

    def channels(self, s: Relations, given: Dim) -> Dim:
        return given

    def relate(self, s: Relations, data: Type, rois: Type) -> Type:
        s.same_dtype(data, rois)
        count, width = s.rank(rois, 2)
        s.equal(width, 5)
        grid = [s.size(size, "pooled_size") for size in self.grid]
        return s.tensor([count, self.channels(s, s.rank(data, 4)[1]), *grid], s.check_dtype(data, "f"))

    def regions(self, data: Array, rois: Array) -> Iterator[tuple[int, int, list[tuple[float, float]]]]:
        """Each region's row, its image, and its two ends down and across. A negative image is padding."""
        table = to_host(rois, self.name).tolist()
        for row, (image, left, top, right, bottom) in enumerate(table):
            if not (math.isfinite(image + left + top + right + bottom) and image < len(data)):
                raise self.invalid(f"region {row} is {table[row]}, in a batch of {len(data)} images")
            if image > -1:
                yield row, int(image), [(top, bottom), (left, right)]


@op("ROIPooling", npx="roi_pooling")
class RoiPooling(_RegionPooling):
    """The maximum in each cell of a grid over each region, whose corners are rounded to pixels."""

    pooled_size: Shape
    spatial_scale: float

    def _cells(self, data: Array, rois: Array) -> Iterator[tuple[Subscript, Subscript]]:
        """The index of each cell that is not empty: in the output, and in the data."""
        for row, image, ends in self.regions(data, rois):
            bins = []
            for pair, count, size in zip(ends, self.grid, data.shape[2:]):
                first, last = (
                    _rounded(float(np.float32(end) * np.float32(self.spatial_scale))) for end in pair
                )
                spans = _bins(0, max(last - first + 1, 1), count, size, first)
                bins.append([(place, span) for place, span in enumerate(spans) if span.stop > span.start])
            for (y, rows), (x, columns) in itertools.product(*bins):
                yield (row, ..., y, x), (image, ..., rows, columns)

    def compute(self, env: Env, data: Array, rois: Array) -> Array:
        out = env.xp.zeros(env.shape, env.dtype)
        for cell, window in self._cells(data, rois):
            out[cell] = data[window].max(axis=(1, 2))
        return out

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        xp, data = env.xp, inputs[0]
        spread, channels = xp.zeros_like(data), xp.arange(data.shape[1])
        for cell, window in self._cells(*inputs):
            seen = data[window]
            rows, columns = xp.divmod(seen.reshape(len(seen), -1).argmax(axis=1), seen.shape[2])
            spread[window][channels, rows, columns] += grad[cell]
        return spread


class _RegionAverage(_RegionPooling):
    """Each cell is a weighted mean, with weights that are a product of one by row and one by column."""

    def weights(self, first: float, last: float, count: int, size: int) -> np.ndarray:
        """(cell, pixel), along one axis."""
        raise NotImplementedError

    def own_channels(self, xp: ArrayModule, count: int) -> Array | None:
        """(channel, row, column): the channel of the data that each cell reads. None if they all share."""
        return None

    def _maps(
        self, xp: ArrayModule, data: Array, rois: Array
    ) -> Iterator[tuple[int, Subscript, Array, Array]]:
        """Each region's row, the index of the data under it, and its two sets of weights."""
        for row, image, ends in self.regions(data, rois):
            both = [self.weights(*pair, *sizes) for pair, *sizes in zip(ends, self.grid, data.shape[2:])]
            used = [np.flatnonzero(each.any(axis=0)) for each in both]
            if all(map(len, used)):
                spans = [slice(each[0], each[-1] + 1) for each in used]
                down, across = (
                    xp.asarray(each[:, span], dtype=data.dtype) for each, span in zip(both, spans)
                )
                yield row, (image, ..., *spans), down, across

    def compute(self, env: Env, data: Array, rois: Array) -> Array:
        xp = env.xp
        out, own = xp.zeros(env.shape, env.dtype), self.own_channels(xp, env.shape[1])
        for row, window, down, across in self._maps(xp, data, rois):
            pooled = down @ xp.tensordot(data[window], across, (2, 1))
            out[row] = pooled if own is None else xp.take_along_axis(pooled, own, 0)
        return out

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        xp = env.xp
        spread, own = xp.zeros_like(inputs[0]), self.own_channels(xp, grad.shape[1])
        for row, window, down, across in self._maps(xp, *inputs):
            cells = grad[row]
            if own is not None:
                cells = xp.zeros((spread.shape[1], *self.grid), grad.dtype)
                xp.put_along_axis(cells, own, grad[row], 0)
            spread[window] += xp.tensordot(down.T @ cells, across, 1)
        return spread


@op("_contrib_ROIAlign")
class RoiAlign(_RegionAverage):
    """The mean of `sample_ratio`² interpolated points in each cell of a grid over each region."""

    pooled_size: Shape
    spatial_scale: float
    sample_ratio: int = -1
    position_sensitive: bool = False
    aligned: bool = False

    def channels(self, s: Relations, given: Dim) -> Dim:
        return s.quotient(given, math.prod(self.grid)) if self.position_sensitive else given

    def own_channels(self, xp: ArrayModule, count: int) -> Array | None:
        return (
            xp.arange(count * math.prod(self.grid)).reshape(count, *self.grid)
            if self.position_sensitive
            else None
        )

    def weights(self, first: float, last: float, count: int, size: int) -> np.ndarray:
        start, length = first * self.spatial_scale - 0.5 * self.aligned, (last - first) * self.spatial_scale
        length = length if self.aligned else max(length, 1)
        samples = self.sample_ratio if self.sample_ratio > 0 else math.ceil(np.float32(length) / count)
        if samples < 1:
            return np.zeros((count, size))
        points = start + (np.arange(count * samples)[:, None] + 0.5) * length / (count * samples)
        shares = np.maximum(1 - np.abs(np.clip(points, 0, size - 1) - np.arange(size)), 0)
        means: np.ndarray = (
            (shares * ((points >= -1) & (points <= size))).reshape(count, samples, size).mean(axis=1)
        )
        return means


@op("_contrib_PSROIPooling")
class PositionSensitivePooling(_RegionAverage):
    """The mean in each cell of a grid over each region, each part of which reads channels of its own."""

    spatial_scale: float
    output_dim: int
    pooled_size: int
    group_size: int = 0

    @property
    def grid(self) -> Shape:
        return (self.pooled_size,) * 2

    def channels(self, s: Relations, given: Dim) -> Dim:
        size = s.size(self.output_dim, "output_dim")
        s.equal(given, s.scaled(size, (self.group_size or self.pooled_size) ** 2))
        return size

    def own_channels(self, xp: ArrayModule, count: int) -> Array | None:
        groups = self.group_size or self.pooled_size
        part = xp.arange(self.pooled_size) * groups // self.pooled_size
        own: Array = (xp.arange(count)[:, None, None] * groups + part[:, None]) * groups + part
        return own

    def weights(self, first: float, last: float, count: int, size: int) -> np.ndarray:
        start, stop = _rounded(first) * self.spatial_scale, (_rounded(last) + 1) * self.spatial_scale
        shares = np.zeros((count, size))
        for cell, span in zip(shares, _bins(start, max(stop - start, 0.1), count, size)):
            cell[span] = 1 / max(span.stop - span.start, 1)
        return shares
