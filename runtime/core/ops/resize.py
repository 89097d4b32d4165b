"""Changing the resolution of images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from ..ir.op import schema_of
from ._common import Array, ArrayModule, Dim, Env, Functional, Op, Operand, Relations, Shape, Type, op
from .pooling import Pooling


class Separable(Op):
    """The base of resizing ops that apply one matrix to the height, and another to the width."""

    def weights(self, xp: ArrayModule, source: int, target: int) -> Array:
        """(target, source): how much each new row or column takes from each old one."""
        raise NotImplementedError

    def _matrices(self, xp: ArrayModule, data: Array, shape: Shape) -> list[Array]:
        dtype = xp.promote_types(data.dtype, "float32")
        return [self.weights(xp, *sizes).astype(dtype) for sizes in zip(data.shape[2:], shape[2:])]

    def compute(self, env: Env, data: Array, *unused: Array) -> Array:
        if data.shape == env.shape:
            return data
        rows, columns = self._matrices(env.xp, data, env.shape)
        resized: Array = rows @ data @ columns.T
        return resized

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        rows, columns = self._matrices(env.xp, inputs[0], grad.shape)
        slope: Array = rows.T @ grad @ columns
        return slope


@op("_contrib_AdaptiveAvgPooling2D")
class AdaptiveAvgPooling(Separable):
    """Average over the windows that divide an image into `output_size`."""

    # 2.0 writes the settings of Pooling here too, and reads none of them.
    ignored = Op.ignored | set(schema_of(Pooling))
    output_size: Shape = ()

    def validate(self) -> None:
        if len(self.output_size) > 2 or min(self.output_size, default=1) < 1:
            raise self.invalid(f"output_size={self.output_size} must be one or two positive sizes")

    def relate(self, s: Relations, data: Type) -> Type:
        sizes = self.output_size or (1,)
        space = [s.size(size, "output_size") for size in (sizes[0], sizes[-1])]
        return s.tensor([*s.rank(data, 4)[:2], *space], s.check_dtype(data, "f"))

    def weights(self, xp: ArrayModule, source: int, target: int) -> Array:
        new, old = xp.arange(target)[:, None], xp.arange(source)
        inside = (old >= new * source // target) & (old < -(-(new + 1) * source // target))
        shares: Array = inside / inside.sum(axis=1, keepdims=True)
        return shares


def _scaled(size: int, scale: float) -> int:
    return int(np.float32(scale) * np.float32(size))  # Rounding in float32, as MXNet does, can change a size.


# The size that each mode makes of (size, scale), and how to say so.
_RESIZED: dict[str, tuple[Callable[[int, float], int], str]] = {
    "size": (_scaled, "{} scaled"),
    "odd_scale": (lambda n, scale: _scaled(n - n % 2, scale) + n % 2, "{} scaled, keeping it odd"),
    "to_even_down": (lambda n, scale: n - n % 2, "{} rounded down to even"),
    "to_even_up": (lambda n, scale: n + n % 2, "{} rounded up to even"),
    "to_odd_down": (lambda n, scale: n - 1 + n % 2, "{} rounded down to odd"),
    "to_odd_up": (lambda n, scale: n + 1 - n % 2, "{} rounded up to odd"),
}


@op("_contrib_BilinearResize2D")
class BilinearResize(Separable):
    """Interpolate an image to a given size, by a scale, or with mode="like" to the size of `like`."""

    inputs = ("data", "like")
    height: int = 1
    width: int = 1
    scale_height: float | None = None
    scale_width: float | None = None
    mode: Literal["size", "like", "odd_scale", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"] = (
        "size"
    )
    align_corners: bool = True

    def input_names(self) -> tuple[str, ...]:
        return self.inputs if self.mode == "like" else self.inputs[:1]

    def validate(self) -> None:
        if min(self.height, self.width) < 1:
            raise self.invalid(f"height={self.height} and width={self.width} must be positive")
        if self.mode == "odd_scale" and None in (self.scale_height, self.scale_width):
            raise self.invalid("mode='odd_scale' needs scale_height and scale_width")

    def _resized(self, s: Relations, dim: Dim, axis: str) -> Dim:
        scale = getattr(self, f"scale_{axis}")
        if self.mode == "size" and scale is None:
            return s.size(getattr(self, axis), axis)
        if self.mode == "size" and scale >= 1 and scale.is_integer():
            return s.scaled(dim, int(scale))
        function, formula = _RESIZED[self.mode]
        return s.derived(lambda size: function(size, scale), [dim], formula)

    def relate(self, s: Relations, data: Type, like: Type | None = None) -> Type:
        dims = s.rank(data, 4)
        space = (
            s.rank(like, 4)[2:]
            if like
            else [self._resized(s, *each) for each in zip(dims[2:], ("height", "width"))]
        )
        return s.tensor([*dims[:2], *space], s.check_dtype(data, "f"))

    def weights(self, xp: ArrayModule, source: int, target: int) -> Array:
        new = xp.arange(target)[:, None]
        if self.align_corners or target == 1:
            where = new * (source - 1) / max(target - 1, 1)
        else:
            where = xp.clip((new + 0.5) * source / target - 0.5, 0, source - 1)
        return xp.maximum(1 - xp.abs(where - xp.arange(source)), 0)


@op("UpSampling")
class UpSampling(Op):
    """Enlarge images by repeating pixels, or with "bilinear" by a transposed convolution with `weight`.

    Several images are all brought to `scale` times the size of the first, then joined or added.
    """

    inputs = ("data", "weight")
    ignored = Op.ignored | {"num_args"}
    scale: int
    num_filter: int = 0
    sample_type: Literal["nearest", "bilinear"]
    multi_input_mode: Literal["concat", "sum"] = "concat"

    @property
    def variadic(self) -> bool:  # type: ignore[override]
        return vars(self).get("sample_type") != "bilinear"  # It is asked for while attributes are read.

    def spelled(self) -> dict[str, str]:
        return super().spelled() | ({} if self.variadic else {"num_args": "1"})

    def validate(self) -> None:
        if self.scale < 1:
            raise self.invalid(f"scale={self.scale} must be positive")

    @property
    def _kernel(self) -> int:
        return 2 * self.scale - self.scale % 2

    def relate(self, s: Relations, data: Type, *others: Type) -> Type:
        dtype, (batch, channels, *space) = s.same_dtype(data, *others), s.rank(data, 4)
        space = [s.scaled(dim, self.scale) for dim in space]
        if self.sample_type == "bilinear":
            s.expect(others[0], [channels, 1, self._kernel, self._kernel])
            return s.tensor([batch, channels, *space], dtype)
        for each in others:
            dims = s.rank(each, 4)
            s.equal(batch, dims[0])
            for wanted, dim in zip(space, dims[2:]):
                s.check(
                    lambda a, b: b > 0 and a % b == 0,
                    [wanted, dim],
                    "the first must be a multiple of the second",
                )
        join = s.sum if self.multi_input_mode == "concat" else lambda dims: s.equal(*dims)
        return s.tensor([batch, join([channels, *(each.shape[1] for each in others)]), *space], dtype)

    def expand(self, F: Functional, *images: Operand) -> Operand:
        if self.sample_type == "bilinear":
            channels = images[0].shape[1]
            window = {
                "kernel": (self._kernel,) * 2,
                "stride": (self.scale,) * 2,
                "pad": (self.scale // 2,) * 2,
            }
            return F.Deconvolution(*images, **window, num_filter=channels, num_group=channels)
        space = [size * self.scale for size in images[0].shape[2:]]
        first, *rest = (_repeated(each, space) for each in images)
        return (
            F.concat(first, *rest, dim=1) if rest and self.multi_input_mode == "concat" else sum(rest, first)
        )


def _repeated(image: Operand, space: Sequence[int]) -> Operand:
    batch, channels, height, width = image.shape
    blocks = batch, channels, height, space[0] // max(height, 1), width, space[1] // max(width, 1)
    return image[:, :, :, None, :, None].broadcast_to(blocks).reshape((batch, channels, *space))


@op("Crop")
class Crop(Op):
    """Cut `h_w`, or the size of a second image, out of an image, at `offset` or at its centre."""

    variadic = True
    offset: Shape = (0, 0)
    h_w: Shape = (0, 0)
    center_crop: bool = False

    def validate(self) -> None:
        if len(self.offset) != 2 or len(self.h_w) != 2 or min(self.offset) < 0:
            raise self.invalid(f"offset={self.offset} and h_w={self.h_w} must each be two sizes")

    def relate(self, s: Relations, data: Type, *like: Type) -> Type:
        dims = s.rank(data, 4)
        if len(like) > 1 or not (like or min(self.h_w) > 0):
            s.fail("Crop takes one image and h_w, or two images")
        space = s.rank(like[0], 4)[2:] if like else [s.size(size, "h_w") for size in self.h_w]
        for whole, part, start in zip(dims[2:], space, (0, 0) if self.center_crop else self.offset):
            problem = f"the second, from offset {start}, must fit in the first"
            s.check(lambda a, b, start=start: start + b <= a, [whole, part], problem)
        return s.tensor([*dims[:2], *space], data.dtype)

    def expand(self, F: Functional, data: Operand, *like: Operand) -> Operand:
        height, width = like[0].shape[2:] if like else self.h_w
        top, left = (
            ((data.shape[2] - height) // 2, (data.shape[3] - width) // 2) if self.center_crop else self.offset
        )
        return data[:, :, top : top + height, left : left + width]
