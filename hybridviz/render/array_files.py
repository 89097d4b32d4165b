"""One array as a file: `.npy` exactly, or `.png` for images and feature maps."""

from __future__ import annotations

import io
import math
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import InputError
from ..output_files import save
from ..replay import shape_text

NAN, INFINITY, GAP = (255, 0, 255), (255, 140, 0), (30, 60, 130)
MAX_PIXELS = 1 << 26
LEAST_TILE, ENLARGED_SIDE = 64, 2048  # A small tile is enlarged, while the picture stays within that.


def write_array(path: Path, data: np.ndarray, channels_last: bool | None = None) -> str:
    """Returns what was written, in words."""
    content, told = io.BytesIO(), f"{shape_text(data.shape)} {data.dtype}"
    if path.suffix.lower() == ".npy":
        np.save(content, data, allow_pickle=False)
    else:
        image, how = picture(data, channels_last)
        image.save(content, "PNG")
        told = f"{shape_text(data.shape)} {how}"
    save(path, content.getvalue())
    return told


def picture(data: np.ndarray, channels_last: bool | None = None) -> tuple[Image.Image, str]:
    """Three channels are a colour image, and any others a grid of grey ones. A batch is a grid of those."""
    if data.ndim not in (2, 3, 4) or not data.size:
        raise InputError(
            f"{shape_text(data.shape)} is no image: a .png takes (H, W), (C, H, W) or (N, C, H, W), or those "
            "with the channels last. Index it, or save it as .npy"
        )
    if data.size > MAX_PIXELS:
        raise InputError(f"{shape_text(data.shape)} has over {MAX_PIXELS:,} elements. Index it, as in [0]")
    batch = data.reshape((1,) * (4 - data.ndim) + data.shape)
    is_last = data.ndim > 2 and (_has_channels_last(batch.shape) if channels_last is None else channels_last)
    batch = batch if is_last else batch.transpose(0, 2, 3, 1)
    count, height, width, channels = batch.shape
    low, high = _scale(batch, channels == 3)
    maps = batch[:, None] if channels == 3 else batch.transpose(0, 3, 1, 2)[..., None]
    across = math.ceil(math.sqrt(count)) * math.ceil(math.sqrt(maps.shape[1]))
    zoom = max(min(LEAST_TILE // max(height, width), ENLARGED_SIDE // (across * max(height, width))), 1)
    samples = [_grid(_painted(each, low, high).repeat(zoom, 1).repeat(zoom, 2), 1) for each in maps]
    pixels = _grid(np.stack(samples), max(zoom // 4, 2) if maps.shape[1] == 1 else 6)
    layout = ("NHWC" if is_last else "NCHW")[4 - data.ndim :]
    told = f"as {layout}, from {low:.4g} (black) to {high:.4g} (white)" + f", enlarged {zoom}×" * (zoom > 1)
    told += ", NaN in magenta" * bool(np.isnan(data).any()) + ", infinity in orange" * bool(
        np.isinf(data).any()
    )
    return Image.fromarray(pixels), told


def _has_channels_last(shape: tuple[int, ...]) -> bool:
    """Square maps tell best, and then one or three channels."""
    _, first, middle, last = shape
    if middle in (first, last):
        return middle != last
    return last in (1, 3) and first not in (1, 3)


def _scale(batch: np.ndarray, is_colour: bool) -> tuple[float, float]:
    """Bytes, and colours from 0 to 1, are taken as they are."""
    finite = batch[np.isfinite(batch)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    if batch.dtype == np.uint8 and high > 1:
        return 0, 255
    return (0, 1) if (is_colour or low == high) and low >= 0 and high <= 1 else (low, high)


def _painted(tiles: np.ndarray, low: float, high: float) -> np.ndarray:
    """From (count, H, W, 1 or 3) numbers, (count, H, W, 3) bytes."""
    span = high / 2 - low / 2  # Halved, so that the widest range does not overflow.
    finite = np.where(np.isfinite(tiles), tiles.astype("float64"), low)
    levels = (finite / 2 - low / 2) / span if span else np.full(tiles.shape, 0.5)
    pixels = np.rint(levels * 255).astype("uint8").repeat(3 // tiles.shape[-1], -1)
    pixels[np.isinf(tiles).any(-1)] = INFINITY
    pixels[np.isnan(tiles).any(-1)] = NAN
    return pixels


def _grid(tiles: np.ndarray, gap: int) -> np.ndarray:
    """Row by row, and as nearly square in tiles as may be."""
    count, height, width, _ = tiles.shape
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    sheet = np.full((rows * (height + gap) - gap, columns * (width + gap) - gap, 3), GAP, "uint8")
    for number, tile in enumerate(tiles):
        top, left = number // columns * (height + gap), number % columns * (width + gap)
        sheet[top : top + height, left : left + width] = tile
    return sheet
