"""The augmentation of `ImageDetRecordIter`.

A label is the header's length, an object's length, the rest of the header, and then the objects. Each is
(class, left, top, right, bottom, ...), with corners as shares of the image's width and height.
"""

from __future__ import annotations

import math
from random import Random

import numpy as np

from ...core.errors import BadArgument
from . import colours
from .geometry import Picture
from .settings import Detecting

LEAST_PAD_SCALE = 1.05


def augment(
    picture: Picture, label: np.ndarray, settings: Detecting, planes: np.ndarray, draw: Random
) -> np.ndarray:
    """Put the image at the top left of `planes`. Gives its shape there, its label's length, and its label."""
    header, objects = _split(label)
    picture = picture.with_shorter_side(settings.resize, settings.inter_method, draw)
    picture = _recoloured(picture, settings, draw)
    if draw.random() < settings.rand_mirror_prob:
        picture, objects[:, [1, 3]] = Picture.of(picture.pixels()[:, ::-1]), 1 - objects[:, [3, 1]]
    if (
        draw.random() < settings.rand_pad_prob
        and (scale := draw.uniform(1, settings.max_pad_scale)) >= LEAST_PAD_SCALE
    ):
        left, top = draw.uniform(0, scale - 1), draw.uniform(0, scale - 1)
        objects = _seen_through(np.array([-left, -top, scale - left, scale - top]), objects)
        picture = picture.padded(*_in_pixels(picture, left, top, scale, scale), settings.fill_value)
    if draw.random() < settings.rand_crop_prob and (found := _crop(picture, objects, settings, draw)):
        window, objects = found
        picture = Picture.of(picture.crop(*_in_pixels(picture, *window[:2], *window[2:] - window[:2])))
    height, width = _final_size(picture, settings.resize_mode, *planes.shape[1:])
    planes[...] = 0
    planes[:, :height, :width] = (
        picture.resized(height, width, settings.inter_method, draw).pixels().transpose(2, 0, 1)
    )
    return np.concatenate([(len(planes), height, width, header.size + objects.size), header, objects.ravel()])


def _split(label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    header, width = map(int, np.nan_to_num(label[:2])) if len(label) >= 2 else (0, 0)
    if not 2 <= header <= len(label) or width < 5 or (len(label) - header) % width:
        layout = "the header's length, an object's length, the rest of the header, and then the objects"
        fix = "pack the records with such labels, or read them with ImageRecordIter"
        raise BadArgument(f"has a label that is not {layout}", fix=fix)
    return label[:header], label[header:].reshape(-1, width).copy()


def _in_pixels(
    picture: Picture, left: float, top: float, width: float, height: float
) -> tuple[int, int, int, int]:
    rows, columns = picture.height, picture.width
    return int(top * rows), int(left * columns), max(int(height * rows), 1), max(int(width * columns), 1)


def _final_size(picture: Picture, mode: str, height: int, width: int) -> tuple[int, int]:
    if mode == "force":
        return height, width
    if mode == "shrink" and picture.height <= height and picture.width <= width:
        return picture.height, picture.width
    if height * picture.width <= width * picture.height:
        return height, max(picture.width * height // picture.height, 1)
    return max(picture.height * width // picture.width, 1), width


def _recoloured(picture: Picture, settings: Detecting, draw: Random) -> Picture:
    hue, saturation, lightness, contrast = (
        draw.uniform(-limit, limit) if draw.random() < chance else 0
        for chance, limit in (
            (settings.random_hue_prob, settings.max_random_hue),
            (settings.random_saturation_prob, settings.max_random_saturation),
            (settings.random_illumination_prob, settings.max_random_illumination),
            (settings.random_contrast_prob, settings.max_random_contrast),
        )
    )
    if not any(shifts := (int(hue), int(saturation), int(lightness))) and not contrast:
        return picture
    planes = picture.pixels().transpose(2, 0, 1).astype("float32", order="C")
    if any(shifts):
        colours.shift_hsl(planes[:3], *shifts)
    colours.scale(planes[:3], 1 + contrast)
    return Picture.of(planes.astype("uint8").transpose(1, 2, 0))


def _seen_through(window: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """The objects in the frame of a (left, top, right, bottom), and cut to it."""
    moved = objects.copy()
    moved[:, 1:5] = ((objects[:, 1:5] - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)).clip(
        0, 1
    )
    return moved


def _crop(
    picture: Picture, objects: np.ndarray, settings: Detecting, draw: Random
) -> tuple[np.ndarray, np.ndarray] | None:
    """The first window that a sampler accepts, with the objects that it keeps."""
    for sampler in draw.sample(range(settings.num_crop_sampler), settings.num_crop_sampler):
        scales, ratios, *limits = (
            [each[sampler % len(each)] for each in pair]
            for pair in (
                (settings.min_crop_scales, settings.max_crop_scales),
                (settings.min_crop_aspect_ratios, settings.max_crop_aspect_ratios),
                (settings.min_crop_overlaps, settings.max_crop_overlaps),
                (settings.min_crop_sample_coverages, settings.max_crop_sample_coverages),
                (settings.min_crop_object_coverages, settings.max_crop_object_coverages),
            )
        )
        for _ in range(settings.max_crop_trials[sampler % len(settings.max_crop_trials)]):
            window = _window(scales, [each * picture.height / picture.width for each in ratios], draw)
            if (kept := _kept(window, objects, limits, settings)) is not None:
                return window, _seen_through(window, kept)
    return None


def _window(scales: list[float], ratios: list[float], draw: Random) -> np.ndarray:
    scale = max(draw.uniform(*scales), 1e-6)
    least, most = max(ratios[0], scale**2), min(ratios[1], scale**-2)
    stretch = math.sqrt(draw.uniform(least, most))
    width, height = min(scale * stretch, 1), min(scale / stretch, 1)
    left, top = draw.uniform(0, 1 - width), draw.uniform(0, 1 - height)
    return np.array([left, top, left + width, top + height])


def _kept(
    window: np.ndarray, objects: np.ndarray, limits: list[list[float]], settings: Detecting
) -> np.ndarray | None:
    """None unless an object is kept, and one meets the limits on overlap and on both kinds of coverage."""
    if not len(objects):
        return objects
    near, far = objects[:, 1:3], objects[:, 3:5]
    shared = (np.minimum(far, window[2:]) - np.maximum(near, window[:2])).clip(0).prod(axis=1)
    own, whole = (far - near).prod(axis=1).clip(1e-12), (window[2:] - window[:2]).prod()
    measures = shared / (own + whole - shared), shared / whole, shared / own
    fits = [(least <= each) & (each.clip(0, 1) <= most) for each, (least, most) in zip(measures, limits)]
    if settings.crop_emit_mode == "center":
        is_kept = ((window[:2] <= (near + far) / 2) & ((near + far) / 2 < window[2:])).all(axis=1)
    else:
        is_kept = shared / own > settings.emit_overlap_thresh
    return objects[is_kept] if is_kept.any() and np.all(fits, axis=0).any() else None
