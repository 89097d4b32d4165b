"""Augmenters: callables that change one image, and can describe their settings as JSON."""

from __future__ import annotations

import json
import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import BadArgument
from ..core.ops.image import COLOR_AXES, COLOR_SPREADS, LUMA
from ..frontend.array import Array, from_host
from . import geometry
from .geometry import Size, Span

__all__ = [
    "Augmenter",
    "BrightnessJitterAug",
    "CastAug",
    "CenterCropAug",
    "ColorJitterAug",
    "ColorNormalizeAug",
    "ContrastJitterAug",
    "CreateAugmenter",
    "ForceResizeAug",
    "HorizontalFlipAug",
    "HueJitterAug",
    "LightingAug",
    "RandomCropAug",
    "RandomGrayAug",
    "RandomOrderAug",
    "RandomSizedCropAug",
    "ResizeAug",
    "SaturationJitterAug",
    "SequentialAug",
    "color_normalize",
]

_IMAGENET_MEAN, _IMAGENET_STD = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)
_RGB_TO_YIQ = np.array([LUMA, (0.596, -0.274, -0.321), (0.211, -0.523, 0.311)])
_YIQ_TO_RGB = np.array([(1, 0.956, 0.621), (1, -0.272, -0.647), (1, -1.107, 1.705)])


def _like(src: Array, values: ArrayLike) -> Array:
    return values if isinstance(values, Array) else from_host(src._namespace, values, src.context, src.dtype)


def _mixed(src: Array, matrix: ArrayLike) -> Array:
    """Multiply each pixel's colour by `matrix`."""
    return from_host(src._namespace, src.asnumpy() @ np.asarray(matrix, "float32").T, src.context, None)


def color_normalize(src: Any, mean: ArrayLike | None, std: ArrayLike | None = None) -> Any:
    """`(src - mean) / std`, for an image whose channels come last."""
    if isinstance(src, Array):
        mean, std = (each if each is None else _like(src, each) for each in (mean, std))
    src = src if mean is None else src - mean
    return src if std is None else src / std


class Described:
    """A base class that keeps its keywords as attributes, and lists them as JSON in `dumps`."""

    def __init__(self, **kwargs: object) -> None:
        self._kwargs = kwargs

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_kwargs", ()):
            return self._kwargs[name]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def dumps(self) -> Any:
        return json.dumps(
            [type(self).__name__.lower(), self._kwargs], default=lambda each: np.asarray(each).tolist()
        )


class Augmenter(Described):
    """The base class of augmenters. A subclass defines `__call__(image)`; `dumps` lists the keywords."""

    def __call__(self, src: Array) -> Array:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class SequentialAug(Augmenter):
    """Apply the augmenters `ts` in order."""

    def __init__(self, ts: Sequence[Augmenter]) -> None:
        super().__init__()
        self.ts = list(ts)

    def dumps(self) -> list[object]:
        return [type(self).__name__.lower(), [each.dumps() for each in self.ts]]

    def __call__(self, src: Array) -> Array:
        for augment in self.ts:
            src = augment(src)
        return src


class RandomOrderAug(SequentialAug):
    """Apply the augmenters `ts` in a new random order each time."""

    def __call__(self, src: Array) -> Array:
        random.shuffle(self.ts)
        return super().__call__(src)


class _Sized(Augmenter):
    def __init__(self, size: int | Size, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)


class ResizeAug(_Sized):
    """Resize, keeping the aspect ratio.

    Args:
        size: The length of the shorter side.
        interp: 0 is nearest, 1 linear, 2 cubic, 3 area and 4 Lanczos; 9 chooses by size, 10 at random.
    """

    def __call__(self, src: Array) -> Array:
        return geometry.resize_short(src, self.size, self.interp)


class ForceResizeAug(_Sized):
    """Resize to `size`, which is (width, height). `interp` is as for `ResizeAug`."""

    def __call__(self, src: Array) -> Array:
        return geometry.imresize(src, self.size[0], self.size[1], self.interp)


class RandomCropAug(_Sized):
    """Crop `size`, which is (width, height), at a random place. `interp` is as for `ResizeAug`."""

    def __call__(self, src: Array) -> Array:
        return geometry.random_crop(src, self.size, self.interp)[0]


class CenterCropAug(_Sized):
    """Crop `size`, which is (width, height), from the middle. `interp` is as for `ResizeAug`."""

    def __call__(self, src: Array) -> Array:
        return geometry.center_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    """Crop a random area and aspect ratio, and resize.

    Args:
        size: The (width, height) of the result.
        area: The (least, most) share of the image's area, or only the least. `min_area` is its older name.
        ratio: The (least, most) ratio of width to height.
        interp: As for `ResizeAug`.
    """

    def __init__(
        self, size: Size, area: Span, ratio: Sequence[float], interp: int = 2, min_area: float | None = None
    ) -> None:
        super().__init__(size=size, area=area if min_area is None else min_area, ratio=ratio, interp=interp)

    def __call__(self, src: Array) -> Array:
        return geometry.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


def _factor(amount: float) -> float:
    return 1 + random.uniform(-amount, amount)


class BrightnessJitterAug(Augmenter):
    """Multiply by a random factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)

    def __call__(self, src: Array) -> Array:
        return src * _factor(self.brightness)


class ContrastJitterAug(Augmenter):
    """Scale the distance from the mean gray by a random factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)

    def __call__(self, src: Array) -> Array:
        factor = _factor(self.contrast)
        return src * factor + (1 - factor) * float((src.asnumpy() @ LUMA).mean())


class SaturationJitterAug(Augmenter):
    """Scale each pixel's distance from its own gray by a random factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)

    def __call__(self, src: Array) -> Array:
        factor = _factor(self.saturation)
        return _mixed(src, factor * np.eye(3) + (1 - factor) * np.array(LUMA))


class HueJitterAug(Augmenter):
    """Turn the colours by up to `hue` half turns, in the YIQ plane."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)

    def __call__(self, src: Array) -> Array:
        angle = math.pi * random.uniform(-self.hue, self.hue)
        turn = [(1, 0, 0), (0, math.cos(angle), -math.sin(angle)), (0, math.sin(angle), math.cos(angle))]
        return _mixed(src, _YIQ_TO_RGB @ turn @ _RGB_TO_YIQ)


class ColorJitterAug(RandomOrderAug):
    """Jitter `brightness`, `contrast` and `saturation` by up to these amounts, in a random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        kinds = BrightnessJitterAug, ContrastJitterAug, SaturationJitterAug
        amounts = brightness, contrast, saturation
        super().__init__([kind(amount) for kind, amount in zip(kinds, amounts) if amount > 0])


class LightingAug(Augmenter):
    """Add noise along the principal components of colour.

    Args:
        alphastd: The standard deviation of each component's weight.
        eigval, eigvec: The three eigenvalues, and the 3 x 3 matrix with their vectors as columns.
    """

    def __init__(self, alphastd: float, eigval: ArrayLike, eigvec: ArrayLike) -> None:
        super().__init__(alphastd=alphastd, eigval=eigval, eigvec=eigvec)

    def __call__(self, src: Array) -> Array:
        amounts = np.random.normal(0, self.alphastd, 3) * np.asarray(self.eigval)
        return src + _like(src, np.asarray(self.eigvec) @ amounts)


class ColorNormalizeAug(Augmenter):
    """`(image - mean) / std` by channel. Either may be None."""

    def __init__(self, mean: ArrayLike | None, std: ArrayLike | None) -> None:
        super().__init__(mean=mean, std=std)

    def __call__(self, src: Array) -> Array:
        return color_normalize(src, self.mean, self.std)


class _Sometimes(Augmenter):
    def __init__(self, p: float) -> None:
        super().__init__(p=p)


class RandomGrayAug(_Sometimes):
    """With probability `p`, give all three channels the gray value."""

    def __call__(self, src: Array) -> Array:
        return _mixed(src, [(0.21, 0.72, 0.07)] * 3) if random.random() < self.p else src


class HorizontalFlipAug(_Sometimes):
    """With probability `p`, mirror left and right."""

    def __call__(self, src: Array) -> Array:
        return src._namespace.call("_image_flip_left_right", src) if random.random() < self.p else src


class CastAug(Augmenter):
    """Cast to the dtype `typ`."""

    def __init__(self, typ: str = "float32") -> None:
        super().__init__(type=typ)
        self.typ = typ

    def __call__(self, src: Array) -> Array:
        return src.astype(self.typ)


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """The usual chain for a network input of (channels, height, width). `mean=True` means ImageNet's."""
    if rand_resize and not rand_crop:
        raise BadArgument("rand_resize needs rand_crop")
    size = data_shape[2], data_shape[1]
    crop: Augmenter = (RandomCropAug if rand_crop else CenterCropAug)(size, inter_method)
    if rand_resize:
        crop = RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method)
    mean, std = _IMAGENET_MEAN if mean is True else mean, _IMAGENET_STD if std is True else std
    chain = [
        (resize > 0, ResizeAug(resize, inter_method)),
        (True, crop),
        (rand_mirror, HorizontalFlipAug(0.5)),
        (True, CastAug()),
        (brightness or contrast or saturation, ColorJitterAug(brightness, contrast, saturation)),
        (hue, HueJitterAug(hue)),
        (pca_noise > 0, LightingAug(pca_noise, COLOR_SPREADS, COLOR_AXES)),
        (rand_gray > 0, RandomGrayAug(rand_gray)),
        (mean is not None or std is not None, ColorNormalizeAug(mean, std)),
    ]
    return [augmenter for wanted, augmenter in chain if wanted]
