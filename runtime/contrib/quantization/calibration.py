"""Finding the range of each value that is quantized, from sample batches."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from ...core.errors import BadArgument
from ...ndarray import NDArray

BINS, CANDIDATES = 8192, 128
Range = tuple[float, float]


class CalibrationCollector:
    """The base class of collectors, which choose the range of each quantized value.

    `collect` sees each op's outputs. The ranges of the names in `include_layers` are then read from what
    `post_collect` returns: by default `min_max_dict`, which maps a name to (min, max).
    """

    def __init__(self) -> None:
        self.include_layers: Collection[str] | None = None
        self.min_max_dict: dict[str, Range] = {}

    def collect(self, name: str, op_name: str, arr: NDArray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define collect")

    def post_collect(self) -> dict[str, Range]:
        return self.min_max_dict


class MinMaxCollector(CalibrationCollector):
    """The "naive" calibration: a range runs from the least value seen to the greatest."""

    def collect(self, name: str | bytes, op_name: object, arr: NDArray | None = None) -> None:
        """It suits a block's op hook, and an executor's monitor, which gives only a name and an array."""
        name, array = name.decode() if isinstance(name, bytes) else name, op_name if arr is None else arr
        if name in (self.include_layers or ()) and isinstance(array, NDArray) and array.size:
            self._add(name, array.asnumpy())

    def _add(self, name: str, values: np.ndarray) -> None:
        low, high = float(values.min()), float(values.max())
        if not math.isfinite(high - low):
            raise BadArgument(f"cannot calibrate {name}: the calibration data makes it infinite or NaN")
        earlier = self.min_max_dict.get(name, (low, high))
        self.min_max_dict[name] = min(low, earlier[0]), max(high, earlier[1])


class Histogram:
    """Counts magnitudes from 0 to `limit`, which doubles as often as it must. Zeros quantize exactly."""

    def __init__(self) -> None:
        self.counts, self.limit = np.zeros(BINS), 0.0

    def add(self, values: np.ndarray) -> None:
        if not (magnitudes := np.abs(values[values != 0], dtype="float64")).size:
            return
        largest = float(magnitudes.max())
        self.limit = self.limit or largest
        while self.limit < largest:
            self.counts = np.pad(self.counts.reshape(-1, 2).sum(axis=1), (0, BINS // 2))
            self.limit *= 2
        self.counts += np.histogram(magnitudes, BINS, (0, self.limit))[0]

    def best_limit(self, levels: int) -> float:
        """Where to saturate so that `levels` steps lose the least information."""
        if not self.limit:
            return 0.0
        used = int(np.flatnonzero(self.counts)[-1]) + 1
        cuts = np.linspace(used, levels, CANDIDATES).astype(int)
        return int(min(cuts, key=lambda cut: self._divergence(cut, levels))) * self.limit / BINS

    def _divergence(self, cut: int, levels: int) -> float:
        """Kullback-Leibler, between the values saturated at bin `cut` and those that the levels stand for."""
        inside, saturated = self.counts[:cut], self.counts[:cut].copy()
        saturated[-1] += self.counts[cut:].sum()
        level, is_used = np.arange(cut) * levels // cut, saturated > 0
        spread = np.bincount(level, inside) / np.maximum(np.bincount(level, is_used), 1)
        p, q = saturated[is_used], np.maximum(spread[level][is_used], 1e-4)
        # Both are shares of all the values, so that cutting off most of them can never look lossless.
        return float(p @ np.log(p / q) / p.sum())


class EntropyCollector(MinMaxCollector):
    """The "entropy" calibration: a range clips rare large values where that loses the least information."""

    def __init__(self) -> None:
        super().__init__()
        self._histograms: dict[str, Histogram] = {}

    def _add(self, name: str, values: np.ndarray) -> None:
        super()._add(name, values)
        self._histograms.setdefault(name, Histogram()).add(values)

    def post_collect(self) -> dict[str, Range]:
        ranges = {}
        for name, (low, _) in self.min_max_dict.items():
            limit = self._histograms[name].best_limit(128 if low < 0 else 256)
            ranges[name] = -limit if low < 0 else 0.0, limit
        return ranges
