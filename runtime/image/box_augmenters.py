"""Augmenters for detection. A label has a row of (class, left, top, right, bottom, ...) for each object.

Corners are shares of the image's width and height.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import BadArgument
from ..frontend.array import Array
from . import geometry
from .augmenters import Augmenter, CreateAugmenter, Described, ForceResizeAug, ResizeAug, _like
from .geometry import Span

__all__ = [
    "CreateDetAugmenter",
    "CreateMultiRandCropAugmenter",
    "DetAugmenter",
    "DetBorrowAug",
    "DetHorizontalFlipAug",
    "DetRandomCropAug",
    "DetRandomPadAug",
    "DetRandomSelectAug",
]

Labelled = tuple[Array, np.ndarray]


class DetAugmenter(Described):
    """The base class of detection augmenters. A subclass defines `__call__(image, label)` to give both."""

    def __call__(self, src: Array, label: np.ndarray) -> Labelled:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class DetBorrowAug(DetAugmenter):
    """Apply `augmenter`, an ordinary one that moves no object, to the image alone."""

    def __init__(self, augmenter: Augmenter) -> None:
        super().__init__(augmenter=augmenter)

    def dumps(self) -> list[object]:
        return [type(self).__name__.lower(), self.augmenter.dumps()]

    def __call__(self, src: Array, label: np.ndarray) -> Labelled:
        return self.augmenter(src), label


class DetRandomSelectAug(DetAugmenter):
    """Apply one of `aug_list` at random or, with probability `skip_prob`, none."""

    def __init__(self, aug_list: DetAugmenter | Sequence[DetAugmenter], skip_prob: float = 0) -> None:
        super().__init__(
            aug_list=list(aug_list) if isinstance(aug_list, Sequence) else [aug_list], skip_prob=skip_prob
        )

    def dumps(self) -> list[object]:
        return [type(self).__name__.lower(), [each.dumps() for each in self.aug_list]]

    def __call__(self, src: Array, label: np.ndarray) -> Labelled:
        if not self.aug_list or random.random() < self.skip_prob:
            return src, label
        return random.choice(self.aug_list)(src, label)


class DetHorizontalFlipAug(DetAugmenter):
    """With probability `p`, mirror the image and its boxes left and right."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)

    def __call__(self, src: Array, label: np.ndarray) -> Labelled:
        if random.random() >= self.p:
            return src, label
        flipped = label.copy()
        flipped[:, [1, 3]] = 1 - label[:, [3, 1]]
        return _like(src, src.asnumpy()[:, ::-1]), flipped


def _areas(corners: np.ndarray) -> np.ndarray:
    return np.maximum(corners[:, 2:] - corners[:, :2], 0).prod(axis=1)


def _seen_through(window: Sequence[int], src: Array, label: np.ndarray) -> np.ndarray:
    """`label` in the frame of an (x, y, width, height) of pixels, which may reach beyond the image."""
    moved = label.copy()
    moved[:, 1:5] = (label[:, 1:5] * np.tile(src.shape[1::-1], 2) - np.tile(window[:2], 2)) / np.tile(
        window[2:], 2
    )
    return moved


class _Reframing(DetAugmenter):
    def _windows(self, src: Array, enlarges: bool) -> Iterator[list[int]]:
        """Random (x, y, width, height) that lie within the image, or with `enlarges` around it."""
        whole = src.shape[1::-1]
        least, most = np.broadcast_to(self.area_range, 2)
        least, most = (max(least, 1), most) if enlarges else (least, min(most, 1))
        for _ in range(self.max_attempts if least <= most else 0):
            area = random.uniform(least, most) * math.prod(whole)
            ratio = random.uniform(*np.broadcast_to(self.aspect_ratio_range, 2))
            size = [round(math.sqrt(area * each)) for each in (ratio, 1 / ratio)]
            room = [outer - inner for outer, inner in zip(whole, size)]
            if min(size) > 0 and (max(room) <= 0 if enlarges else min(room) >= 0):
                yield [random.randint(min(each, 0), max(each, 0)) for each in room] + size


class DetRandomCropAug(_Reframing):
    """Crop at random, keeping enough of the objects.

    Args:
        min_object_covered: A crop must hold more than this share of each object that it touches.
        aspect_ratio_range: The (least, most) ratio of width to height.
        area_range: The (least, most) share of the image's area.
        min_eject_coverage: Objects that keep no more than this share of their area are dropped.
        max_attempts: After this many unfit crops, the image is left as it is.
    """

    def __init__(
        self,
        min_object_covered: float = 0.1,
        aspect_ratio_range: Span = (0.75, 1.33),
        area_range: Span = (0.05, 1.0),
        min_eject_coverage: float = 0.3,
        max_attempts: int = 50,
    ) -> None:
        super().__init__(
            min_object_covered=min_object_covered,
            aspect_ratio_range=aspect_ratio_range,
            area_range=area_range,
            min_eject_coverage=min_eject_coverage,
            max_attempts=max_attempts,
        )

    def __call__(self, src: Array, label: np.ndarray) -> Labelled:
        for window in self._windows(src, enlarges=False):
            moved = _seen_through(window, src, label)
            whole = np.maximum(_areas(moved[:, 1:5]), 1e-12)
            moved[:, 1:5] = moved[:, 1:5].clip(0, 1)
            covered = _areas(moved[:, 1:5]) / whole
            kept = covered > self.min_eject_coverage
            if kept.any() and (covered[covered > 0] > self.min_object_covered).all():
                left, top, width, height = window
                return geometry.fixed_crop(src, left, top, width, height), moved[kept]
        return src, label


class DetRandomPadAug(_Reframing):
    """Put the image at a random place on a larger canvas.

    Args:
        aspect_ratio_range: The canvas's (least, most) ratio of width to height.
        area_range: Its (least, most) area, as a multiple of the image's.
        max_attempts: After this many canvases that do not hold the image, it is left as it is.
        pad_val: The canvas's colour.
    """

    def __init__(
        self,
        aspect_ratio_range: Span = (0.75, 1.33),
        area_range: Span = (1.0, 3.0),
        max_attempts: int = 50,
        pad_val: Span = (128, 128, 128),
    ) -> None:
        super().__init__(
            aspect_ratio_range=aspect_ratio_range,
            area_range=area_range,
            max_attempts=max_attempts,
            pad_val=pad_val,
        )

    def __call__(self, src: Array, label: np.ndarray) -> Labelled:
        if (window := next(self._windows(src, enlarges=True), None)) is None:
            return src, label
        (left, top, width, height), (rows, columns, channels) = window, src.shape
        canvas = np.full((height, width, channels), np.resize(self.pad_val, channels), src.dtype)
        canvas[-top : rows - top, -left : columns - left] = src.asnumpy()
        return _like(src, canvas), _seen_through(window, src, label)


def CreateMultiRandCropAugmenter(
    min_object_covered: float | list[float] = 0.1,
    aspect_ratio_range: Span | Sequence[Span] = (0.75, 1.33),
    area_range: Span | Sequence[Span] = (0.05, 1.0),
    min_eject_coverage: float | list[float] = 0.3,
    max_attempts: int | list[int] = 50,
    skip_prob: float = 0,
) -> DetRandomSelectAug:
    """A choice among crops. A setting that is a list has an entry for each of them."""
    given = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
    columns: list[list[Any]] = [each if isinstance(each, list) else [each] for each in given]
    count = max(map(len, columns))
    if any(len(each) not in (1, count) for each in columns):
        raise BadArgument(f"the lists of settings must be equally long, but are {given}")
    rows = zip(*(each * (count // len(each)) for each in columns))
    return DetRandomSelectAug([DetRandomCropAug(*row) for row in rows], skip_prob)


def CreateDetAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = 2,
    min_object_covered: float | list[float] = 0.1,
    aspect_ratio_range: Span = (0.75, 1.33),
    area_range: Sequence[float] = (0.05, 3.0),
    min_eject_coverage: float | list[float] = 0.3,
    max_attempts: int = 50,
    pad_val: Span = (127, 127, 127),
) -> list[DetAugmenter]:
    """The usual chain. `rand_crop` and `rand_pad` are probabilities."""
    chain: list[DetAugmenter] = [DetBorrowAug(ResizeAug(resize, inter_method))] if resize > 0 else []
    if rand_crop > 0:
        crops = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
        chain.append(CreateMultiRandCropAugmenter(*crops, 1 - rand_crop))
    if rand_mirror:
        chain.append(DetHorizontalFlipAug(0.5))
    if rand_pad > 0:
        padding = DetRandomPadAug(aspect_ratio_range, (1.0, area_range[1]), max_attempts, pad_val)
        chain.append(DetRandomSelectAug(padding, 1 - rand_pad))
    colours = mean, std, brightness, contrast, saturation, hue, pca_noise, rand_gray
    _, *recolouring = CreateAugmenter(data_shape, 0, False, False, False, *colours)  # all but its crop
    resizing = ForceResizeAug((data_shape[2], data_shape[1]), inter_method)
    return [*chain, *map(DetBorrowAug, [resizing, *recolouring])]
