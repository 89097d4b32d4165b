"""Transforms of images of (height, width, channels). Further arguments, such as labels, pass through.

A `size` is a side, or (width, height).
"""

from __future__ import annotations

import numbers
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .... import image
from ....core.errors import BadArgument
from ....frontend.array import Array
from ....frontend.facade import Facade
from ....frontend.type_aliases import OpModule, ShapeLike
from ...block import Block, HybridBlock
from ...nn import HybridSequential, Sequential

__all__ = [
    "Cast",
    "CenterCrop",
    "Compose",
    "CropResize",
    "HybridCompose",
    "HybridRandomApply",
    "Normalize",
    "RandomApply",
    "RandomBrightness",
    "RandomColorJitter",
    "RandomContrast",
    "RandomCrop",
    "RandomFlipLeftRight",
    "RandomFlipTopBottom",
    "RandomGray",
    "RandomHue",
    "RandomLighting",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSaturation",
    "Resize",
    "Rotate",
    "ToTensor",
]

Outputs: TypeAlias = Facade | tuple[object, ...]  # the image, with any further arguments


def _pair(size: Any) -> tuple[Any, ...]:
    return (size, size) if isinstance(size, numbers.Real) else tuple(size)


def _with_rest(first: Facade, rest: tuple[object, ...]) -> Outputs:
    return (first, *rest) if rest else first


class _Transform(HybridBlock):
    """One op of `F.image`, with these settings."""

    def __init__(self, op: str = "", **settings: object) -> None:
        super().__init__()
        self._op, self._settings = op, settings

    def _apply(self, F: OpModule, x: Facade) -> Facade:
        return getattr(F.image, self._op)(x, **self._settings)

    def hybrid_forward(self, F: OpModule, x: Facade, *args: object) -> Outputs:
        return _with_rest(self._apply(F, x), args)


class _EagerTransform(Block):
    """A transform that needs the image's size, or Python's random numbers."""

    def _apply(self, x: Array) -> Array:
        raise NotImplementedError

    def forward(self, x: Array, *args: object) -> Outputs:
        return _with_rest(self._apply(x), args)


class _Function(Block):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__()
        if not callable(function):
            raise BadArgument(f"Compose takes transforms or functions, not a {type(function).__name__}")
        self._function = function

    def forward(self, *args: object) -> object:
        return self._function(*args)


class Compose(Sequential):
    """Apply `transforms`, a list of blocks or plain functions, one after another."""

    def __init__(self, transforms: Sequence[Callable[..., object]]) -> None:
        super().__init__()
        self.add(*[each if isinstance(each, Block) else _Function(each) for each in transforms])


class HybridCompose(HybridSequential):
    """`Compose` for `transforms` that are all hybrid blocks, so that the chain can be hybridized."""

    def __init__(self, transforms: Sequence[Block]) -> None:
        super().__init__()
        self.add(*transforms)


class RandomApply(_EagerTransform):
    """Apply `transforms` with probability `p`."""

    def __init__(self, transforms: Callable[[Array], Array], p: float = 0.5) -> None:
        super().__init__()
        self.transforms, self.p = transforms, p

    def _apply(self, x: Array) -> Array:
        return self.transforms(x) if random.random() <= self.p else x


class HybridRandomApply(_Transform):
    """`RandomApply` for hybrid transforms that keep the shape and the dtype."""

    def __init__(self, transforms: HybridBlock, p: float = 0.5) -> None:
        super().__init__()
        self.transforms, self.p = transforms, p

    def _apply(self, F: OpModule, x: Facade) -> Facade:
        return _sometimes(F, self.p, self.transforms(x), x)


def _sometimes(F: OpModule, p: float, changed: Facade, x: Facade) -> Facade:
    chosen = F.reshape(F.floor(F.random.uniform(p, p + 1, shape=(1,))), (1,))
    return F.squeeze(F.take(F.stack(x, changed), chosen), axis=0)


class Cast(_Transform):
    """Cast the image, and any further arguments, to `dtype`."""

    def __init__(self, dtype: DTypeLike = "float32") -> None:
        super().__init__()
        self._dtype = dtype

    def hybrid_forward(self, F: OpModule, x: Facade, *args: Any) -> Outputs:
        first, *rest = (F.cast(each, self._dtype) for each in (x, *args))
        return _with_rest(first, tuple(rest))


class ToTensor(_Transform):
    """Put the channels first, and scale 0..255 to 0..1 in float32."""

    def __init__(self) -> None:
        super().__init__("to_tensor")


class Normalize(_Transform):
    """`(x - mean) / std` for an image whose channels come first. Each is a number, or one by channel."""

    def __init__(self, mean: ArrayLike = 0.0, std: ArrayLike = 1.0) -> None:
        super().__init__("normalize", mean=np.ravel(mean).tolist(), std=np.ravel(std).tolist())


class Resize(_Transform):
    """Resize an image, or a batch of them.

    Args:
        size: The side of the result, or its (width, height).
        keep_ratio: Whether a single `size` is that of the shorter side.
        interpolation: 0 is nearest, 1 linear, 2 cubic, 3 area and 4 Lanczos.
    """

    def __init__(self, size: ShapeLike, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__("resize", size=size, keep_ratio=keep_ratio, interp=interpolation)


class CropResize(_Transform):
    """Crop a fixed rectangle, and resize it if `size` is given.

    Args:
        x, y: The rectangle's left and top.
        width, height: Its extent.
        size, interpolation: As for `Resize`.
    """

    def __init__(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        size: ShapeLike | None = None,
        interpolation: int | None = None,
    ) -> None:
        super().__init__("crop", x=x, y=y, width=width, height=height)
        self._size, self._interpolation = size, interpolation

    def _apply(self, F: OpModule, x: Facade) -> Facade:
        x = super()._apply(F, x)
        return F.image.resize(x, self._size, interp=self._interpolation) if self._size else x


class CenterCrop(_EagerTransform):
    """Crop the middle of the image, and enlarge it if the image is too small.

    Args:
        size: The side of the result, or its (width, height).
        interpolation: 0 is nearest, 1 linear, 2 cubic, 3 area and 4 Lanczos.
    """

    def __init__(self, size: ShapeLike, interpolation: int = 1) -> None:
        super().__init__()
        self._size, self._interpolation = _pair(size), interpolation

    def _apply(self, x: Array) -> Array:
        return image.center_crop(x, self._size, self._interpolation)[0]


class RandomCrop(CenterCrop):
    """Pad the image, and crop it at a random place.

    Args:
        size, interpolation: As for `CenterCrop`.
        pad: The pixels to add on each side, or eight widths: before and after each of N, H, W and C.
        pad_value: The value of those pixels.
    """

    def __init__(
        self,
        size: ShapeLike,
        pad: int | Sequence[int] | None = None,
        pad_value: float = 0,
        interpolation: int = 1,
    ) -> None:
        super().__init__(size, interpolation)
        pad = pad or 0
        if not isinstance(pad, int) and len(pad) != 8:
            raise BadArgument("pad must be a number, or the widths before and after each of N, H, W and C")
        self._pad: Sequence[int] = (pad,) * 4 if isinstance(pad, int) else pad[2:6]
        self._pad_value = pad_value

    def _apply(self, x: Array) -> Array:
        top, bottom, left, right = self._pad
        padded = image.copyMakeBorder(x, top, bottom, left, right, value=self._pad_value)
        return image.random_crop(padded, self._size, self._interpolation)[0]


class RandomResizedCrop(CenterCrop):
    """Crop a random area and aspect ratio, and resize.

    Args:
        size, interpolation: As for `CenterCrop`.
        scale: The (least, most) share of the image's area.
        ratio: The (least, most) ratio of width to height.
    """

    def __init__(
        self,
        size: ShapeLike,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: int = 1,
    ) -> None:
        super().__init__(size, interpolation)
        self._scale, self._ratio = scale, ratio

    def _apply(self, x: Array) -> Array:
        return image.random_size_crop(x, self._size, self._scale, self._ratio, self._interpolation)[0]


class Rotate(_EagerTransform):
    """Rotate a float32 image whose channels come first, or a batch of them.

    Args:
        rotation_degrees: The angle, or one for each image of a batch.
        zoom_in, zoom_out: Enlarge until no corner is empty, or shrink until nothing is cut off.
    """

    def __init__(self, rotation_degrees: ArrayLike, zoom_in: bool = False, zoom_out: bool = False) -> None:
        super().__init__()
        self._angle, self._zoom = rotation_degrees, (zoom_in, zoom_out)

    def _apply(self, x: Array) -> Array:
        return image.imrotate(x, self._angle, *self._zoom)


class RandomRotation(Rotate):
    """`Rotate` by a random angle.

    Args:
        angle_limits: The (least, most) degrees.
        zoom_in, zoom_out: As for `Rotate`.
        rotate_with_proba: The probability of rotating at all.
    """

    _angle: Sequence[float]

    def __init__(
        self,
        angle_limits: Sequence[float],
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        if angle_limits[0] >= angle_limits[1] or not 0 <= rotate_with_proba <= 1:
            raise BadArgument("angle_limits must be increasing, and rotate_with_proba from 0 to 1")
        super().__init__(angle_limits, zoom_in, zoom_out)
        self._chance = rotate_with_proba

    def _apply(self, x: Array) -> Array:
        return image.random_rotate(x, self._angle, *self._zoom) if np.random.random() <= self._chance else x


class RandomFlipLeftRight(_Transform):
    """With probability `p`, mirror left and right."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("random_flip_left_right", p=None if p == 0.5 else p)  # MXNet 1.x has no `p`.


class RandomFlipTopBottom(_Transform):
    """With probability `p`, mirror top and bottom."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("random_flip_top_bottom", p=None if p == 0.5 else p)


class _Jitter(_Transform):
    def __init__(self, what: str, amount: float) -> None:
        super().__init__(f"random_{what}", min_factor=max(0, 1 - amount), max_factor=1 + amount)


class RandomBrightness(_Jitter):
    """Scale the brightness by a random factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__("brightness", brightness)


class RandomContrast(_Jitter):
    """Scale the contrast by a random factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__("contrast", contrast)


class RandomSaturation(_Jitter):
    """Scale the saturation by a random factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__("saturation", saturation)


class RandomHue(_Jitter):
    """Shift the hue by a random amount, whose range grows with `hue`."""

    def __init__(self, hue: float) -> None:
        super().__init__("hue", hue)


class RandomColorJitter(_Transform):
    """Jitter `brightness`, `contrast`, `saturation` and `hue` by up to these amounts, in a random order."""

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        super().__init__(
            "random_color_jitter", brightness=brightness, contrast=contrast, saturation=saturation, hue=hue
        )


class RandomLighting(_Transform):
    """Noise along the principal components of colour, with the standard deviation `alpha`."""

    def __init__(self, alpha: float) -> None:
        super().__init__("random_lighting", alpha_std=alpha)


class RandomGray(_Transform):
    """With probability `p`, give all three channels the gray value. The result is float32."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("random_saturation", min_factor=0, max_factor=0)
        self.p = p

    def _apply(self, F: OpModule, x: Facade) -> Facade:
        x = F.cast(x, "float32")
        return _sometimes(F, self.p, super()._apply(F, x), x)
