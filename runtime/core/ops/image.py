"""`mx.nd.image`. An image is (height, width, channels), or a batch of them, until `to_tensor`."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from . import resampling
from ._common import (
    FLOAT32,
    Array,
    ArrayModule,
    Dim,
    Env,
    Floats,
    Functional,
    Gradients,
    Op,
    Operand,
    Relations,
    Shape,
    Type,
    derive,
    op,
)
from .resampling import saturated

Adjustment = Callable[[ArrayModule, Array, float], Array]

LUMA = (0.299, 0.587, 0.114)
# The principal components of ImageNet's colours, from Krizhevsky and others (2012), for values up to 255.
COLOR_SPREADS = (55.46, 4.794, 1.148)
COLOR_AXES = ((-0.5675, 0.7192, 0.4009), (-0.5808, -0.0045, -0.8140), (-0.5836, -0.6948, 0.4203))


def _image_dims(s: Relations, data: Type) -> tuple[Dim, ...]:
    dims = s.min_rank(data, 3)
    return dims if len(dims) == 3 else s.rank(data, 4)


@op("_image_to_tensor")
class ToTensor(Op):
    """Put the channels first, and scale 0..255 to 0..1 in float32."""

    def relate(self, s: Relations, data: Type) -> Type:
        *batch, height, width, channels = _image_dims(s, data)
        return s.tensor([*batch, channels, height, width], FLOAT32)

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.moveaxis(data, -1, -3).astype(FLOAT32, order="C") / 255

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return ((grad.swapaxes(-3, -2).swapaxes(-2, -1) / 255).astype(inputs[0].dtype),)


@op("_image_normalize")
class Normalize(Op):
    """`(data - mean) / std`, channel by channel, for an image whose channels come first."""

    mean: Floats = (0.0,)
    std: Floats = (1.0,)

    def relate(self, s: Relations, data: Type) -> Type:
        channels = _image_dims(s, data)[-3]
        for name, values in (("mean", self.mean), ("std", self.std)):
            if len(values) != 1:
                s.equal(channels, s.size(len(values), name))
        return data

    def compute(self, env: Env, data: Array) -> Array:
        dtype = data.dtype if data.dtype.kind == "f" else FLOAT32
        mean, std = (env.xp.asarray(each, dtype).reshape(-1, 1, 1) for each in (self.mean, self.std))
        normal: Array = (data - mean) / std
        return normal

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return (F(Normalize(std=self.std), grad),)


@op("_image_crop")
class Crop(Op):
    """The rectangle whose top left corner is at (x, y)."""

    x: int
    y: int
    width: int
    height: int

    def validate(self) -> None:
        if min(self.x, self.y) < 0 or min(self.width, self.height) < 1:
            raise self.invalid("x and y must be at least 0, and width and height at least 1")

    def relate(self, s: Relations, data: Type) -> Type:
        *batch, height, width, channels = _image_dims(s, data)
        s.window(height, self.y + self.height)
        s.window(width, self.x + self.width)
        size = s.size(self.height, "height"), s.size(self.width, "width")
        return s.tensor([*batch, *size, channels], data.dtype)

    def expand(self, F: Functional, data: Operand) -> Operand:
        return data[..., self.y : self.y + self.height, self.x : self.x + self.width, :]


@op("_image_resize")
class Resize(Op):
    """Resize to `size`, a side or (width, height). With `keep_ratio`, one side is that of the shorter."""

    differentiable = False
    size: Shape
    keep_ratio: bool = False
    interp: int = resampling.LINEAR

    def validate(self) -> None:
        if len(self.size) not in (1, 2) or min(self.size) < 1:
            raise self.invalid(f"size must be one or two positive numbers, not {self.size}")
        if self.interp not in resampling.METHODS:
            raise self.invalid(f"interp must be from 0 to 4, not {self.interp}")

    def _scaled(self, side: int, other: int) -> int:
        return side * self.size[0] // min(side, other)

    def relate(self, s: Relations, data: Type) -> Type:
        *batch, height, width, channels = _image_dims(s, data)
        if self.keep_ratio and len(self.size) == 1:
            formula = f"{{}} scaled so that it or {{}} is {self.size[0]}"
            size = [s.derived(self._scaled, pair, formula) for pair in ((height, width), (width, height))]
        else:
            size = [s.size(self.size[-1], "size"), s.size(self.size[0], "size")]
        return s.tensor([*batch, *size, channels], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return resampling.resize(env.xp, data, env.shape[-3], env.shape[-2], self.interp)


class _Retouch(Op):
    """Keeps the shape and the dtype."""

    differentiable = False

    def relate(self, s: Relations, data: Type) -> Type:
        _image_dims(s, data)
        return data


class Flip(_Retouch):
    """Mirror the image."""

    axis: ClassVar[int]

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.flip(data, self.axis)


class RandomFlip(Flip):
    """Mirror the image with probability `p`."""

    is_random = True
    p: float = 0.5

    def compute(self, env: Env, data: Array) -> Array:
        return super().compute(env, data) if env.device.host_random.random() < self.p else data


for _name, _axis in (("left_right", -2), ("top_bottom", -3)):
    derive(Flip, f"_image_flip_{_name}", axis=_axis)
    derive(RandomFlip, f"_image_random_flip_{_name}", axis=_axis)


def _gray(xp: ArrayModule, image: Array) -> Array:
    return image if image.shape[-1] == 1 else (image @ xp.asarray(LUMA, FLOAT32))[..., None]


def _brightness(xp: ArrayModule, image: Array, factor: float) -> Array:
    adjusted: Array = image * factor
    return adjusted


def _contrast(xp: ArrayModule, image: Array, factor: float) -> Array:
    adjusted: Array = image * factor + (1 - factor) * _gray(xp, image).mean(axis=(-3, -2), keepdims=True)
    return adjusted


def _saturation(xp: ArrayModule, image: Array, factor: float) -> Array:
    adjusted: Array = image * factor + (1 - factor) * _gray(xp, image)
    return adjusted


def _hue(xp: ArrayModule, image: Array, turns: float) -> Array:
    """Rotate the colour wheel. Each pixel keeps its highest and lowest values."""
    if image.shape[-1] == 1:
        return image
    red, green, blue = xp.moveaxis(image, -1, 0)
    top, chroma = image.max(axis=-1), xp.ptp(image, axis=-1)
    span = xp.where(chroma == 0, 1, chroma)
    away_from_red = xp.where(top == green, (blue - red) / span + 2, (red - green) / span + 4)
    sextant = xp.where(top == red, (green - blue) / span, away_from_red) + 6 * turns
    places = xp.mod(sextant[..., None] + xp.asarray([5, 3, 1], FLOAT32), FLOAT32.type(6))
    adjusted: Array = top[..., None] - chroma[..., None] * xp.minimum(places, 4 - places).clip(0, 1)
    return adjusted


class _Recolor(_Retouch):
    def relate(self, s: Relations, data: Type) -> Type:
        s.check(lambda count: count in (1, 3), [_image_dims(s, data)[-1]], "an image has 1 or 3 channels")
        return data

    def _adjusted(self, env: Env, data: Array, adjust: Adjustment, low: float, high: float) -> Array:
        image = data if data.dtype.kind == "f" else data.astype(FLOAT32)
        return saturated(
            adjust(env.xp, image, low + (high - low) * env.device.host_random.random()), data.dtype
        )


class RandomAdjustment(_Recolor):
    """Change the colours by an amount that is drawn uniformly."""

    is_random = True
    adjust: ClassVar[Adjustment]
    min_factor: float
    max_factor: float

    def compute(self, env: Env, data: Array) -> Array:
        return self._adjusted(env, data, type(self).adjust, self.min_factor, self.max_factor)


for _adjust in (_brightness, _contrast, _saturation, _hue):
    derive(RandomAdjustment, f"_image_random{_adjust.__name__}", adjust=_adjust)


@op("_image_random_color_jitter")
class RandomColorJitter(_Recolor):
    """All four adjustments in random order, each by up to its amount either way."""

    is_random = True
    brightness: float
    contrast: float
    saturation: float
    hue: float

    def compute(self, env: Env, data: Array) -> Array:
        steps: list[tuple[Adjustment, float, float]] = [
            (_brightness, 1, self.brightness),
            (_contrast, 1, self.contrast),
            (_saturation, 1, self.saturation),
            (_hue, 0, self.hue),
        ]
        for index in env.device.host_random.permutation(len(steps)).tolist():
            adjust, neutral, amount = steps[index]
            if amount > 0:
                data = self._adjusted(env, data, adjust, neutral - amount, neutral + amount)
        return data


def _lit(xp: ArrayModule, image: Array, alpha: Floats | Array) -> Array:
    if image.shape[-1] == 1:
        return image
    shift = xp.asarray(COLOR_AXES) @ (xp.asarray(COLOR_SPREADS) * xp.asarray(alpha))
    return saturated(image + shift.astype(FLOAT32), image.dtype)


@op("_image_adjust_lighting")
class AdjustLighting(_Recolor):
    """Shift the colours by `alpha` along the principal components of natural images."""

    alpha: Floats

    def validate(self) -> None:
        if len(self.alpha) != 3:
            raise self.invalid(f"alpha must be three numbers, not {self.alpha}")

    def compute(self, env: Env, data: Array) -> Array:
        return _lit(env.xp, data, self.alpha)


@op("_image_random_lighting")
class RandomLighting(_Recolor):
    """`adjust_lighting` with a normally distributed `alpha`."""

    is_random = True
    alpha_std: float = 0.05

    def compute(self, env: Env, data: Array) -> Array:
        return _lit(env.xp, data, env.random.normal(0, self.alpha_std, 3))
