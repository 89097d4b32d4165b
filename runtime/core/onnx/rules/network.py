"""Convolution, pooling, normalization and softmax."""

from __future__ import annotations

import math

import numpy as np

from ...export.refusals import Refusal
from ...export.sizes import Extent, varies
from ...ops.convolution import Convolution
from ...ops.deconvolution import ColumnsToImage, Deconvolution, ImageToColumns
from ...ops.loss_heads import SoftmaxCrossEntropy, SoftmaxOutput
from ...ops.normalization import BatchNorm, InstanceNorm, LayerNorm, LocalResponseNorm
from ...ops.pooling import Pooling
from ...ops.softmax import MaskedSoftmax, Softmax
from ...ops.windows import Filtering, Windowed
from ..terms import BOOL, FLOAT32, INT64, Term
from ..translator import Translator
from .table import rule


def _channels_first(op: Windowed, x: Term) -> Term:
    return x.moveaxis(-1, 1, x.ndim) if op.channels_last else x


def _restored(op: Windowed, x: Term, rank: int) -> Term:
    return x.moveaxis(1, -1, rank) if op.channels_last else x


def _window(op: Filtering) -> dict[str, object]:
    return {
        "kernel_shape": op.kernel,
        "strides": op.strides,
        "dilations": op.dilations,
        "group": op.num_group,
    }


@rule("Convolution")
def convolution(b: Translator, op: Convolution, x: Term, weight: Term, *bias: Term) -> Term:
    out = b.Conv(_channels_first(op, x), _channels_first(op, weight), *bias, pads=op.pads * 2, **_window(op))
    return _restored(op, out, x.ndim)


@rule("Deconvolution")
def deconvolution(b: Translator, op: Deconvolution, x: Term, weight: Term, *bias: Term) -> Term:
    x, pads, extra = _channels_first(op, x), op.pads, op.adj if any(op.adj) else (0,) * len(op.kernel)
    if any(op.target_shape):
        spans = zip(x.shape[2:], op.strides, op.extents, op.target_shape)
        excess = [int((size - 1) * step + extent - target) for size, step, extent, target in spans]
        pads, extra = tuple((each + 1) // 2 for each in excess), tuple(each % 2 for each in excess)
    options = {"pads": pads * 2, "output_padding": extra, **_window(op)}
    return _restored(op, b.ConvTranspose(x, _channels_first(op, weight), *bias, **options), x.ndim)


@rule("im2col")
def image_to_columns(b: Translator, op: ImageToColumns, x: Term) -> Term:
    padded, positions = b.Pad(x, [0, 0, *op.pads] * 2), op.positions(x.shape[2:])
    axes = list(range(2, x.ndim))
    windows = [[part for part in tap if isinstance(part, slice)] for tap in op.taps(positions)]
    taps = [b.Slice(padded, [n.start for n in x], [n.stop for n in x], axes, op.strides) for x in windows]
    return b.stack(taps, 2).reshape([x.shape[0], x.shape[1] * len(taps), math.prod(positions)])


@rule("col2im")
def columns_to_image(b: Translator, op: ColumnsToImage, x: Term) -> Term:
    options = {"strides": op.strides, "dilations": op.dilations, "pads": op.pads * 2}
    return b.Col2Im(x.floating(), op.output_size, op.kernel, **options)


def _overhang(op: Pooling, space: list[Extent]) -> list[int]:
    """How much more padding at the end makes ONNX, which rounds down, give our number of windows."""
    if op.pooling_convention == "valid":
        return [0] * len(space)
    if op.pooling_convention == "same":
        return [op.kernel[0] - 1]
    spans = zip(space, op.kernel, op.strides, op.pads)
    return [
        step - 1 if varies(size) else -(size + 2 * pad - extent) % step for size, extent, step, pad in spans
    ]


def _pooled(b: Translator, op: Pooling, x: Term, space: list[Extent]) -> Term:
    window = {"kernel_shape": op.kernel, "strides": op.strides}
    before, over = list(op.pads), _overhang(op, space)
    after = [pad + more for pad, more in zip(before, over)]
    # Runtimes refuse padding that could hold a whole window.
    fits, widths = all(pad < size for pad, size in zip(after, op.kernel)), [0, 0, *before, 0, 0, *after]
    if op.pool_type == "max":
        if fits:
            return b.MaxPool(x, pads=before + after, **window)
        lowest = (np.finfo if b.result.dtype.kind == "f" else np.iinfo)(b.result.dtype).min
        return b.MaxPool(b.Pad(x, widths, lowest), **window)
    counts_padding = op.count_include_pad is not False and any(before)
    if op.pool_type == "avg" and fits and not (counts_padding and any(over)):
        return b.AveragePool(x, pads=before + after, count_include_pad=counts_padding, **window)
    total = b.AveragePool(b.Pad(x, widths), **window) * math.prod(op.kernel)
    if op.pool_type != "avg":
        return total
    for axis, (size, extent, step, pad, end) in enumerate(zip(space, op.kernel, op.strides, before, after)):
        starts = b.arange((size + pad + end - extent) // step + 1) * step - pad
        margin = pad if counts_padding else 0
        counts = ((starts + extent).minimum(size + margin) - starts.maximum(-margin)).maximum(1)
        total = total / counts.astype(x.dtype).unsqueeze(*range(1, len(space) - axis))
    return total


@rule("Pooling")
def pooling(b: Translator, op: Pooling, x: Term) -> Term:
    rank, x = x.ndim, _channels_first(op, x)
    power, space = op.p_value if op.pool_type == "lp" else None, list(x.shape[2:])
    if op.pool_type == "max" and op.global_pool:
        out = b.GlobalMaxPool(x) if x.dtype == FLOAT32 else x.reduce("Max", range(2, rank), True)
        return _restored(op, out, rank)
    x = x.floating() if op.pool_type == "max" else x.astype(FLOAT32) if not x.is_float else x.widened()
    x = x**power if power else x
    if not op.global_pool:
        out = _pooled(b, op, x, space)
    elif op.pool_type == "avg" and x.dtype == FLOAT32:
        out = b.GlobalAveragePool(x)
    else:
        out = x.reduce("Mean" if op.pool_type == "avg" else "Sum", range(2, rank), True)
    return _restored(op, out ** (1 / power) if power else out, rank)


@rule("BatchNorm _contrib_SyncBatchNorm _contrib_BatchNormWithReLU")
def batch_norm(
    b: Translator, op: BatchNorm, x: Term, gamma: Term, beta: Term, mean: Term, variance: Term
) -> list[Term]:
    if op.fix_gamma:
        is_known = not varies(gamma.shape[0])
        gamma = (
            b.constant(np.ones(gamma.shape, gamma.dtype)) if is_known else b.full(gamma.shape, 1, gamma.dtype)
        )
    data = x.widened().unsqueeze(0) if x.ndim == 1 else x.widened().moveaxis(op.axis, 1, x.ndim)
    out = b.BatchNormalization(data, gamma, beta, mean, variance, epsilon=op.eps)
    out = out.squeeze(0) if x.ndim == 1 else out.moveaxis(1, op.axis, x.ndim)
    out = b.Relu(out) if op.name.endswith("ReLU") else out
    return [out, mean, 1 / b.Sqrt(variance + op.eps)] if op.output_mean_var else [out]


@rule("LayerNorm")
def layer_norm(b: Translator, op: LayerNorm, x: Term, gamma: Term, beta: Term) -> Term | None:
    if op.output_mean_var or op.axis % x.ndim != x.ndim - 1 or not x.is_float:
        return None
    return b.LayerNormalization(x, gamma, beta, axis=-1, epsilon=op.eps)


@rule("InstanceNorm")
def instance_norm(b: Translator, op: InstanceNorm, x: Term, gamma: Term, beta: Term) -> Term | None:
    return b.InstanceNormalization(x, gamma, beta, epsilon=op.eps) if x.dtype == FLOAT32 else None


@rule("LRN")
def local_response_norm(b: Translator, op: LocalResponseNorm, x: Term) -> Term | None:
    if op.alpha <= 0 or op.beta <= 0:
        return None
    return b.LRN(x, alpha=op.alpha, beta=op.beta, bias=op.knorm, size=op.nsize)


def _normalized(
    b: Translator, op: Softmax | MaskedSoftmax, x: Term, valid: Term | None = None, fill: float = 0
) -> Term:
    kind, x = "LogSoftmax" if op.is_log else "Softmax", x.floating().widened()
    if op.temperature is not None:
        x = x / (op.temperature if varies(op.temperature) else op.temperature or 1)
    x = x if op.sign == 1 else -x
    if valid is None:
        return b.emit(kind, x, axis=op.axis)
    return b.Where(valid, b.emit(kind, b.Where(valid, x, -math.inf), axis=op.axis), fill)


@rule("softmax log_softmax softmin")
def softmax(b: Translator, op: Softmax, x: Term, *length: Term) -> Term:
    if not x.ndim:
        return b.constant(int(not op.is_log))
    if not length:
        return _normalized(b, op, x)
    axis = op.axis % x.ndim
    ends = length[0].astype(INT64).unsqueeze(*[axis] * (x.ndim > 1))
    return _normalized(b, op, x, b.arange(x.shape[axis]).unsqueeze(*range(1, x.ndim - axis)) < ends)


@rule("masked_softmax masked_log_softmax")
def masked_softmax(b: Translator, op: MaskedSoftmax, x: Term, mask: Term) -> Term:
    return _normalized(b, op, x, mask.astype(BOOL), -math.inf if op.is_log else 0)


@rule("SoftmaxOutput", typed=True)
def softmax_output(b: Translator, op: SoftmaxOutput, x: Term, label: Term) -> Term:
    if not x.is_float:
        raise Refusal("its data must be floats")
    if op.multi_output or op.preserve_shape or x.ndim == 2:
        return b.Softmax(x, axis=1 if op.multi_output else -1).shaped(x.shape)
    return b.Softmax(b.Flatten(x, axis=1), axis=1).reshape(x.shape).shaped(x.shape)


@rule("softmax_cross_entropy")
def cross_entropy(b: Translator, op: SoftmaxCrossEntropy, x: Term, label: Term) -> Term:
    targets = b.arange(x.shape[1]).equals(label.astype(INT64).unsqueeze(1))
    chances = b.Where(targets, b.Softmax(x.floating().widened(), axis=1), 0).reduce("Sum", [1])
    return -b.Log(chances.maximum(1e-8)).reduce("Sum", [0])
