"""The augmentation of `ImageRecordIter`."""

from __future__ import annotations

import math
from random import Random

import numpy as np

from ...core.errors import BadArgument
from . import colours
from .geometry import Picture
from .settings import Augmenting

CROP_ATTEMPTS = 10


def augment(picture: Picture, settings: Augmenting, planes: np.ndarray, draw: Random) -> None:
    """Fill `planes`, which is float32 (channels, height, width)."""
    picture = picture.with_shorter_side(settings.resize, settings.inter_method, draw)
    picture = _warped(picture, settings, draw)
    if pad := settings.pad:
        picture = picture.padded(
            pad, pad, picture.height + 2 * pad, picture.width + 2 * pad, settings.fill_value
        )
    planes[...] = _cropped(picture, settings, planes.shape[1], planes.shape[2], draw).transpose(2, 0, 1)
    if max(jitters := (settings.brightness, settings.contrast, settings.saturation)) > 0:
        colours.jitter(planes[:3], *jitters, draw)
    if any(limits := (settings.random_h, settings.random_s, settings.random_l)):
        hue, saturation, lightness = (
            int((draw.uniform(-x, x) + 4 * draw.uniform(-x, x)) / 5) for x in limits
        )
        colours.shift_hsl(planes[:3], hue, saturation, lightness)
    if settings.pca_noise > 0:
        colours.add_lighting(planes[:3], settings.pca_noise, draw)


def _warped(picture: Picture, settings: Augmenting, draw: Random) -> Picture:
    """Rotation, shear, scale and aspect ratio, as one affine map."""
    ratios = (1, 1) if settings.random_resized_crop else settings.aspect_ratios
    scales = settings.min_random_scale, settings.max_random_scale
    sides = settings.min_img_size, settings.max_img_size
    turns = settings.max_rotate_angle > 0 or settings.rotate > 0 or settings.rotate_list
    if not turns and settings.max_shear_ratio <= 0 and ratios == scales == (1, 1) and sides == (0, 1e10):
        return picture
    degrees = settings.rotate
    if settings.rotate_list:
        degrees = draw.choice(settings.rotate_list)
    elif degrees <= 0:
        degrees = draw.randint(-abs(settings.max_rotate_angle), abs(settings.max_rotate_angle))
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    shear = draw.uniform(-settings.max_shear_ratio, settings.max_shear_ratio)
    scale, ratio = draw.uniform(*scales), draw.uniform(*ratios)
    stretch = np.diag([1, ratio]) * 2 * scale / (1 + ratio)
    matrix = [[1, shear], [0, 1]] @ stretch @ [[cos, sin], [-sin, cos]]
    height, width = (max(sides[0], min(sides[1], scale * side)) for side in (picture.height, picture.width))
    return picture.warped(matrix, height, width, settings.inter_method, settings.fill_value, draw)


def _cropped(picture: Picture, settings: Augmenting, height: int, width: int, draw: Random) -> np.ndarray:
    extent, method = None, settings.inter_method
    if settings.random_resized_crop:
        extent = _random_extent(picture, settings, draw)
    elif settings.max_crop_size > 0:
        if min(picture.height, picture.width) < settings.max_crop_size:
            problem = (
                f"is {picture.width} x {picture.height}, smaller than max_crop_size={settings.max_crop_size}"
            )
            raise BadArgument(
                problem, fix=f"pass resize={settings.max_crop_size}, or a smaller max_crop_size"
            )
        side = draw.randint(settings.min_crop_size, settings.max_crop_size)
        extent = side, side
    if extent:
        part = _placed(picture, *extent, draw if settings.rand_crop or settings.random_resized_crop else None)
        return Picture.of(part).resized(height, width, method, draw).pixels()
    if picture.height < height:
        picture = picture.resized(height, max(picture.width * height // picture.height, 1), method, draw)
    if picture.width < width:
        picture = picture.resized(picture.height * width // picture.width, width, method, draw)
    return _placed(picture, height, width, draw if settings.rand_crop else None)


def _placed(picture: Picture, height: int, width: int, draw: Random | None) -> np.ndarray:
    """A crop at a random place, or without `draw` in the middle."""
    rooms = picture.height - height, picture.width - width
    top, left = (draw.randint(0, room) if draw else room // 2 for room in rooms)
    return picture.crop(top, left, height, width)


def _random_extent(picture: Picture, settings: Augmenting, draw: Random) -> tuple[int, int] | None:
    areas, ratios = (settings.min_random_area, settings.max_random_area), settings.aspect_ratios
    for _ in range(0 if areas == ratios == (1, 1) else CROP_ATTEMPTS):
        area, ratio = draw.uniform(*areas) * picture.height * picture.width, draw.uniform(*ratios)
        if area > 0 and ratio > 0:
            sides = [round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))]
            height, width = sides if draw.random() < 0.5 else sides[::-1]
            if 0 < height <= picture.height and 0 < width <= picture.width:
                return height, width
    return None
