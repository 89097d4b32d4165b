"""Resizing, cropping and resampling images, and `mx.nd.image`."""

from __future__ import annotations

import math
from typing import Any

from ...export.refusals import Refusal
from ...export.sizes import Extent
from ...ops import resampling
from ...ops.deconvolution import ColumnsToImage, Deconvolution, ImageToColumns
from ...ops.image import Flip, Normalize, RandomFlip, Resize, ToTensor
from ...ops.resize import BilinearResize, Crop, UpSampling
from ...ops.warping import BilinearSampler, DeformableConvolution, GridGenerator, SpatialTransformer
from ..code import DEVICE, Code, Default, F, attribute, named, torch
from ..members import make
from ..tensors import Tensor
from ..translator import Made, Translator
from .table import by_support, detached, equals, needs_floats, one_or_each, rule, support

by_support({"Correlation": "correlate"})
by_support({"depth_to_space": "depth_to_space", "space_to_depth": "space_to_depth"}, takes_integers=True)


def _resized(op: BilinearResize, size: Extent, axis: str) -> Extent:
    fixed, scale = (op.height, op.scale_height) if axis == "height" else (op.width, op.scale_width)
    if op.mode == "size" and scale is None:
        return fixed
    if op.mode.startswith("to_"):
        rest = size % 2
        return (
            size
            + {"even_down": -rest, "even_up": rest, "odd_down": rest - 1, "odd_up": 1 - rest}[op.mode[3:]]
        )
    assert scale is not None
    rest = size % 2 if op.mode == "odd_scale" else 0
    if scale.is_integer():
        return (size - rest) * int(scale) + rest
    return math.floor((size - rest) * scale + 1e-4) + rest  # MXNet's float32 rounds 0.7 * 10 up to 7.


@rule("_contrib_BilinearResize2D")
def bilinear_resize(b: Translator, op: BilinearResize, x: Tensor, like: Tensor | None = None) -> Code:
    sides = list(zip(x.sizes[2:], ("height", "width")))
    size = tuple(_resized(op, *each) for each in sides) if like is None else like.shape[2:]
    is_single = [like is None and equals(_resized(op, *each), 1) for each in sides]
    if any(is_single) and not op.align_corners:  # MXNet then takes the first pixel, not the middle.
        data = x[(..., *(slice(1 if each else None) for each in is_single))]
        return F.interpolate(data, size=size, mode="bilinear")
    return F.interpolate(x, size=size, mode="bilinear", align_corners=op.align_corners)


@rule("UpSampling")
def upsampling(b: Translator, op: UpSampling, x: Tensor, *others: Tensor) -> Made:
    if op.sample_type == "bilinear":
        window: dict[str, Any] = {
            "kernel": (op._kernel,) * 2,
            "stride": (op.scale,) * 2,
            "pad": (op.scale // 2,) * 2,
        }
        channels = others[0].example[0]  # The weight has a filter for each.
        if others[0].is_static:
            return b.apply(Deconvolution(**window, num_filter=channels, num_group=channels), x, *others)
        needs_floats(x)
        return F.conv_transpose2d(x, *others, stride=op.scale, padding=op.scale // 2, groups=x.shape[1])
    if not x.is_float:
        return None
    first = b.stateless(
        make("nn.Upsample", scale_factor=Default(op.scale, None)), F.interpolate(x, scale_factor=op.scale)
    )
    rest = [F.interpolate(each, size=first.shape[2:]) for each in others]
    return torch.cat([first, *rest], dim=1) if rest and op.multi_input_mode == "concat" else sum(rest, first)


@rule("Crop")
def crop(b: Translator, op: Crop, x: Tensor, like: Tensor | None = None) -> Code:
    if op.center_crop:
        return support("center_crop")(x, named(tuple(op.h_w), "size") if like is None else like.shape[2:])
    spans = zip(op.offset, op.h_w if like is None else like.sizes[2:])
    return x[(..., *(slice(None if equals(start, 0) else start, start + size) for start, size in spans))]


def _affine_grid(op: GridGenerator | SpatialTransformer, matrices: Tensor) -> Code:
    size = matrices.shape[0], 1, *(named(each, "size") for each in op.target_shape)
    return F.affine_grid(matrices.reshape(-1, 2, 3), size, align_corners=True)


@rule("GridGenerator")
def grid_generator(b: Translator, op: GridGenerator, x: Tensor) -> Code:
    return support("flow_grid")(x) if op.transform_type == "warp" else _affine_grid(op, x).movedim(-1, 1)


@rule("BilinearSampler SpatialTransformer")
def sampler(b: Translator, op: BilinearSampler | SpatialTransformer, x: Tensor, where: Tensor) -> Code:
    needs_floats(x)
    grid = where.movedim(1, -1) if isinstance(op, BilinearSampler) else _affine_grid(op, where)
    return F.grid_sample(x, grid, align_corners=True)


@rule("_contrib_DeformableConvolution _contrib_ModulatedDeformableConvolution")
def deformable_convolution(b: Translator, op: DeformableConvolution, *inputs: Tensor) -> Code:
    given = dict(zip(op.input_names(), inputs))
    operands = [given[name] for name in ("data", "offset", "weight", "bias") if name in given]
    return support("deform_conv2d")(
        *operands,
        mask=Default(given.get("mask"), None),
        stride=Default(tuple(op.strides), (1, 1)),
        padding=Default(tuple(op.pads), (0, 0)),
        dilation=Default(tuple(op.dilations), (1, 1)),
    )


@rule("im2col col2im")
def columns(b: Translator, op: ImageToColumns | ColumnsToImage, x: Tensor) -> Code:
    name, size = (
        ("unfold", []) if isinstance(op, ImageToColumns) else ("fold", [named(tuple(op.output_size), "size")])
    )
    window = {"dilation": op.dilations, "padding": op.pads, "stride": op.strides}
    if len(op.kernel) != 2 or not x.is_float:
        return support(f"{name}_nd")(x, *size, kernel_size=op.kernel, **window)
    settings = {key: Default(one_or_each(sizes), int(key != "padding")) for key, sizes in window.items()}
    return attribute(F, name)(x, *size, kernel_size=one_or_each(op.kernel), **settings)


@rule("_image_to_tensor")
def to_tensor(b: Translator, op: ToTensor, x: Tensor) -> Code:
    return x.astype("float32").movedim(-1, -3) / 255


@rule("_image_normalize")
def normalize(b: Translator, op: Normalize, x: Tensor) -> Code:
    data = b.let(x.floating())
    mean, std = (
        named(values[0], name) if len(values) == 1 else data.new_tensor(named(values, name)).view(-1, 1, 1)
        for name, values in (("mean", op.mean), ("std", op.std))
    )
    return (data - mean) / std if x.is_float else b.cast((data - mean) / std, "float32")


_MODES = {resampling.NEAREST: "nearest", resampling.LINEAR: "bilinear", resampling.CUBIC: "bicubic"}


@rule("_image_resize")
def resize(b: Translator, op: Resize, x: Tensor) -> Code:
    if op.interp not in _MODES:
        raise Refusal("PyTorch has no counterpart of OpenCV's area and Lanczos filters")
    settings = {"mode": Default(_MODES[op.interp], "bilinear"), "keep_ratio": Default(op.keep_ratio, False)}
    return support("resize_image")(x, named(tuple(op.size), "size"), **settings)


@rule("_image_flip_left_right _image_flip_top_bottom")
def flip(b: Translator, op: Flip, x: Tensor) -> Code:
    return detached(x).flip(op.axis)


@rule("_image_random_flip_left_right _image_random_flip_top_bottom")
def random_flip(b: Translator, op: RandomFlip, x: Tensor) -> Code:
    return torch.where(torch.rand((), device=DEVICE) < named(op.p, "p"), x.flip(op.axis), x).detach()
