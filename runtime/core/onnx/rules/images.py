"""Resizing, sampling and preparing images."""

from __future__ import annotations

import numpy as np

from ...export.sizes import Extent, all_known, varies
from ...ops import resampling
from ...ops.image import Flip, Normalize, Resize, ToTensor
from ...ops.resize import AdaptiveAvgPooling, BilinearResize, UpSampling
from ...ops.warping import SamplePoints
from ..terms import FLOAT32, Term
from ..translator import Translator
from .layout import flipped, repeated
from .table import rule


@rule("_contrib_AdaptiveAvgPooling2D")
def adaptive_pooling(b: Translator, op: AdaptiveAvgPooling, x: Term) -> Term:
    sizes = op.output_size or (1,)
    if not op.sized and set(sizes) == {1}:
        return b.GlobalAveragePool(x) if x.dtype == FLOAT32 else x.widened().reduce("Mean", [2, 3], True)
    wide = x.widened()

    def shares(source: Extent, target: Extent) -> Term:
        new, old = b.arange(target).unsqueeze(1), b.arange(source)
        inside = (old >= new * source / target) & (old < ((new + 1) * source + (target - 1)) / target)
        return inside.astype(wide.dtype) / inside.astype(wide.dtype).reduce("Sum", [1], True)

    return shares(x.shape[2], sizes[0]) @ wide @ shares(x.shape[3], sizes[-1]).transpose([1, 0])


def _resized(b: Translator, op: BilinearResize, size: Extent, axis: str) -> Term | Extent:
    fixed, scale = (op.height, op.scale_height) if axis == "height" else (op.width, op.scale_width)
    if op.mode == "size" and scale is None:
        return fixed
    if op.mode in ("size", "odd_scale"):
        assert scale is not None
        odd = size % 2 if op.mode == "odd_scale" else 0
        return (b.lift(size - odd, FLOAT32) * scale).astype("int64") + odd
    shift = {"to_even_down": -(size % 2), "to_even_up": size % 2, "to_odd_down": size % 2 - 1}
    return size + shift.get(op.mode, 1 - size % 2)


@rule("_contrib_BilinearResize2D")
def bilinear_resize(b: Translator, op: BilinearResize, x: Term, *like: Term) -> Term:
    space = [
        _resized(b, op, size, axis) if known is None else known
        for known, size, axis in zip(b.result.shape[2:], x.shape[2:], ("height", "width"))
    ]
    mode = "align_corners" if op.align_corners else "pytorch_half_pixel"
    return b.Resize(
        x.widened(), None, None, [*x.shape[:2], *space], mode="linear", coordinate_transformation_mode=mode
    )


@rule("UpSampling")
def upsampling(b: Translator, op: UpSampling, *images: Term) -> Term | None:
    if op.sample_type == "bilinear":
        return None
    space, grown = [size * op.scale for size in images[0].shape[2:]], []
    for x in images:
        if x is images[0] and x.dtype == FLOAT32:
            scales = b.vector([1, 1, op.scale, op.scale], FLOAT32)
            options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            grown.append(b.Resize(x, None, scales, mode="nearest", **options))
        else:
            taller = repeated(x, list(x.shape), 2, space[0] // x.shape[2])
            grown.append(repeated(taller, [*x.shape[:2], space[0], x.shape[3]], 3, space[1] // x.shape[3]))
    is_joined = len(grown) > 1 and op.multi_input_mode == "concat"
    return b.Concat(*grown, axis=1) if is_joined else sum(grown[1:], grown[0])


@rule("_sample_points")
def sample_points(b: Translator, op: SamplePoints, images: Term, y: Term, x: Term) -> Term:
    height, width = images.shape[2:]
    grid = b.stack([(x * 2 + 1) / width - 1, (y * 2 + 1) / height - 1], -1).unsqueeze(1)
    return b.GridSample(images, grid.astype(images.dtype), padding_mode="zeros").squeeze(2)


@rule("_image_to_tensor")
def to_tensor(b: Translator, op: ToTensor, x: Term) -> Term:
    return x.moveaxis(-1, -3, x.ndim).astype(FLOAT32) / 255


@rule("_image_normalize")
def normalize(b: Translator, op: Normalize, x: Term) -> Term:
    x = x if x.is_float else x.astype(FLOAT32)
    return (x - b.vector(op.mean, x.dtype).unsqueeze(1, 2)) / b.vector(op.std, x.dtype).unsqueeze(1, 2)


@rule("_image_flip_left_right _image_flip_top_bottom")
def flip(b: Translator, op: Flip, x: Term) -> Term:
    return flipped(x, [op.axis])


@rule("_image_resize")
def resize(b: Translator, op: Resize, x: Term) -> Term:
    """OpenCV's filters are not ONNX's, so their taps are written out, for one size of image."""
    old = [int(size) for size in x.shape[-3:-1]]
    new = list(map(int, all_known(b.result.shape[-3:-1]))) if not any(map(varies, op.size)) else op.size[::-1]
    shrinks, out = new[0] <= old[0] and new[-1] <= old[1], x.floating().widened()
    for axis, before, after in zip((-3, -2), old, (int(new[0]), int(new[-1]))):
        pixels, weights = resampling._taps(before, after, op.interp, shrinks)
        out = (out.at(axis, pixels) * weights.reshape(*weights.shape, *[1] * (-axis - 1))).reduce(
            "Sum", [axis]
        )
    return out if x.is_float else b.Round(out).clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
