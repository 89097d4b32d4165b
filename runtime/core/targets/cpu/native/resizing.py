"""Resizing an image of bytes in one call that releases the GIL, for the threads that decode records."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable

import numpy as np

from ....compile.locks import lock
from ....ops import resampling
from .code import Code, Index, Int, Machine, Numbers, Pointer, Vector
from .jit import Function, compiler

LANES = 4  # A pixel's channels fill one vector.
_BYTES = f"<{LANES} x i8>"
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_void_p)


@functools.lru_cache(maxsize=2048)  # Random crops come in a few hundred sizes.
def _taps(old: int, new: int, method: int, shrinks: bool) -> tuple[np.ndarray, np.ndarray]:
    pixels, weights = resampling._taps(old, new, method, shrinks)
    return pixels.astype("int64"), weights.astype("float32")


def resized_window(
    image: np.ndarray, height: int, width: int, method: int, window: tuple[slice, slice]
) -> np.ndarray:
    """The rows and columns `window` of what `resampling.resize` makes of uint8 pixels of up to 4 channels."""
    old_height, old_width, channels = image.shape
    shrinks = height <= old_height and width <= old_width
    rows, row_weights = (each[window[0]] for each in _taps(old_height, height, method, shrinks))
    columns, column_weights = (each[window[1]] for each in _taps(old_width, width, method, shrinks))
    if image.strides[1:] not in ((channels, 1), (LANES, 1)):
        image = np.array(image, order="C")
    step = LANES if image.strides[1] == LANES else channels
    first, last = int(columns[0, 0]) * step, int(columns[-1, -1]) * step + channels
    kernel = _kernel(rows.shape[1], columns.shape[1])
    if kernel is None or last - first < LANES:
        return resampling.resize(np, image, height, width, method)[window]
    # Vectors are wider than pixels, so both of these have room to spare at their ends.
    line = np.zeros(last + LANES, "float32")
    result = np.empty(len(rows) * len(columns) * channels + LANES, "uint8")
    numbers = np.array([len(rows), len(columns), channels, image.strides[0], step, first, last], "int64")
    arrays = numbers, image, rows, row_weights, columns, column_weights, line, result
    kernel[0](np.array([each.ctypes.data for each in arrays], "uintp").tobytes(), 0, None)
    return result[:-LANES].reshape(len(rows), len(columns), channels)


@functools.cache
def _kernel(row_taps: int, column_taps: int) -> tuple[Callable[..., None], Function] | None:
    """The function to call, and what keeps it loaded."""
    with lock:  # Several threads meet their first image at once.
        found = compiler(os.environ.get("HYBRIDVIZ_VECTORS", ""))
    if found is None:
        return None
    _write(code := Code(Machine(LANES, 16)), row_taps, column_taps)
    function = found.load(code.text("KERNEL"))
    return _SIGNATURE(function.address), function


def _write(code: Code, row_taps: int, column_taps: int) -> None:
    """For each new row, mix old rows into a line of floats, and then that line's pixels into new ones."""
    height, width, channels, stride, step, first, last = code.filled(Numbers().all([0] * 7))
    image, rows, row_weights, columns, column_weights, line, result = code.arrays(7)

    def byte(at: Pointer, offset: Index) -> Pointer:
        return at.derived(f"getelementptr i8, {at}, {offset}")

    def whole(at: Pointer, index: Index) -> Int:
        return code.task.derived(f"load i64, {at + 2 * index}")

    def mixed(terms: list[tuple[Vector, Vector]]) -> Vector:
        return functools.reduce(lambda total, term: term[0].fma(term[1], total), terms, code.number(0))

    for row in code.loop(0, height):
        taps = [row * row_taps + tap for tap in range(row_taps)]
        sources = [(byte(image, whole(rows, tap) * stride), code.load(row_weights + tap, 0)) for tap in taps]
        for place in code.loop(first, last, LANES):
            at = code.least(place, last - LANES)  # The last vector overlaps, to stay within the image.
            loads = [code.emit(_BYTES, f"load {_BYTES}, {byte(start, at)}, align 1") for start, _ in sources]
            floats = [each.cast(code.vector_type, "uitofp") for each in loads]
            code.store(mixed([(each, weight) for each, (_, weight) in zip(floats, sources)]), line + at)
        for column in code.loop(0, width):
            taps = [column * column_taps + tap for tap in range(column_taps)]
            pixel = mixed(
                [
                    (code.load(line + whole(columns, tap) * step), code.load(column_weights + tap, 0))
                    for tap in taps
                ]
            )
            rounded = pixel.call("rint").cast(code.bits_type, "fptosi")
            for bound, value in (("smax", 0), ("smin", 255)):
                rounded = code.call(code.bits_type, f"llvm.{bound}.v{LANES}i32", rounded, rounded.like(value))
            target = byte(result, (row * width + column) * channels)
            code.lines.append(f"store {rounded.cast(_BYTES, 'trunc')}, {target}, align 1")
