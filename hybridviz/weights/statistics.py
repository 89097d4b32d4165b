"""Statistics of arrays of any size. They are taken piece by piece, as a float64 copy may not fit."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Final

import numpy as np

from runtime.core.watch.arrays import BINS, GRID, look
from runtime.core.watch.values import describe, summary

from ..errors import InputError
from ..schema import events

PIECE = 1 << 13  # elements; the temporaries of larger ones are mapped afresh, which triples the time
MAX_COPIED = 1 << 18
_COUNTS: Final = ("nan", "inf", "zeros")

Index = Sequence[int | list[int | None] | None]  # for each axis: a number, a slice's bounds, or None for ...


class Distribution(events.Statistics):
    """Statistics, with a histogram of the finite elements if there are any."""

    histogram: list[int] | None


def pieces(data: np.ndarray) -> Iterator[np.ndarray]:
    """Views that hold each element once. Arrays of one shape are cut alike."""
    if data.size <= PIECE:
        yield np.atleast_1d(data)
    elif rows := PIECE // (data.size // len(data)):
        yield from (data[start : start + rows] for start in range(0, len(data), rows))
    else:
        for row in data:
            yield from pieces(row)


def statistics(data: np.ndarray) -> Distribution:
    parts = [(each.size, describe(each)) for each in pieces(data)]
    nan, inf, zeros = (sum(part[key] for _, part in parts) for key in _COUNTS)
    finite = [(count, part) for size, part in parts if (count := size - part["nan"] - part["inf"])]
    if not finite:
        return {**summary(data, nan, inf, zeros, [math.nan] * 4), "histogram": None}
    shares = np.array([count for count, _ in finite]) / sum(count for count, _ in finite)
    lows, highs, means, stds = (
        np.array([part[key] for _, part in finite], "float64") for key in events.MOMENTS
    )
    low, high = float(lows.min()), float(highs.max())
    with np.errstate(all="ignore"):
        mean = low if low == high else shares @ means
        std = 0.0 if low == high else np.sqrt(shares @ (stds**2 + (means - mean) ** 2))
    counts = sum((_histogram(each, low, high) for each in pieces(data)), np.zeros(BINS, "int64"))
    return {**summary(data, nan, inf, zeros, (low, high, mean, std)), "histogram": counts.tolist()}


def _histogram(piece: np.ndarray, low: float, high: float) -> np.ndarray:
    # Halved, so that the widest range does not overflow.
    halves, span = piece[np.isfinite(piece)].astype("float64") / 2, high / 2 - low / 2
    bins = ((halves - low / 2) / (span or 1) * BINS).astype("intp")
    return np.bincount(bins.clip(0, BINS - 1), minlength=BINS)


def sliced(data: np.ndarray, index: Index) -> np.ndarray:
    try:
        return np.asarray(
            data[tuple(... if e is None else slice(*e) if isinstance(e, list) else e for e in index)]
        )
    except (IndexError, ValueError) as error:
        raise InputError(str(error)) from None


def view(data: np.ndarray, index: Index, known: Distribution) -> dict[str, Any]:
    """What `look` gives for a slice. `known` are the statistics of the whole."""
    part = sliced(data, index)
    if part.size <= MAX_COPIED:
        return look(part)
    text = np.array2string(part, max_line_width=200, precision=4, threshold=200, edgeitems=3)
    return (known if part.size == data.size else statistics(part)) | {"grid": _grid(part), "text": text}


def _grid(data: np.ndarray) -> list[list[float]]:
    matrix = np.atleast_2d(data[(0,) * max(data.ndim - 2, 0)])
    rows, columns = (
        [slice(*each) for each in pairwise(np.linspace(0, size, min(size, GRID) + 1).astype(int))]
        for size in matrix.shape
    )
    with np.errstate(all="ignore"):
        return [[float(matrix[row, column].mean(dtype="float64")) for column in columns] for row in rows]
