"""Layers with weights, pooling, resizing and softmax."""

from __future__ import annotations

import math

import numpy as np

from ...export.loss_heads import PASSING_HEADS
from ...export.refusals import Refusal
from ...export.sizes import Extent, varies
from ...ir.op import Op
from ...ops._bases import KeepsData
from ...ops.activation import Dropout, LeakyReLU
from ...ops.convolution import Convolution
from ...ops.deconvolution import Deconvolution
from ...ops.dense import FullyConnected
from ...ops.gather import Embedding
from ...ops.loss_heads import LogisticRegressionOutput, SoftmaxCrossEntropy, SoftmaxOutput, SparsityPenalty
from ...ops.normalization import (
    BatchNorm,
    GroupNorm,
    InstanceNorm,
    L2Normalization,
    LayerNorm,
    LocalResponseNorm,
)
from ...ops.pooling import Pooling
from ...ops.resize import AdaptiveAvgPooling
from ...ops.softmax import MaskedLogSoftmax, MaskedSoftmax, Softmax
from ...ops.windows import Windowed
from ..code import TRAINING, Code, Default, F, attribute, named, torch
from ..members import Make, Weight, make
from ..tensors import Tensor
from ..translator import Translator
from .table import equals, needs_floats, one_or_each, rule, support


def weights_of(b: Translator, op: Op, **tensors: Tensor | None) -> dict[str, Weight] | None:
    """These tensors as the weights of a layer, if they can be."""
    found = {name: each.weight for name, each in tensors.items() if each is not None}
    weights = {name: each for name, each in found.items() if each}
    is_learned = all(x.stored.role != "buffer" or name.startswith("running") for name, x in weights.items())
    return weights if b.takes_layers and not op.sized and len(weights) == len(found) and is_learned else None


def dtype_of(weight: Tensor) -> Default:
    return Default(weight.numpy_dtype, np.dtype("float32"))


def _channels_first(op: Windowed, x: Code) -> Code:
    return x.movedim(-1, 1) if op.channels_last else x


def _restored(op: Windowed, x: Code) -> Code:
    return x.movedim(1, -1) if op.channels_last else x


def flattened(b: Translator, x: Tensor) -> Code:
    if x.rank == 1:
        return x.unsqueeze(1)
    return x if x.rank == 2 else b.stateless(make("nn.Flatten"), x.flatten(1))


@rule("FullyConnected")
def dense(b: Translator, op: FullyConnected, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Code:
    needs_floats(x)
    rows = flattened(b, x) if op.flatten else x
    if bias is not None and bias.rank > 1:
        return F.linear(rows, weight, bias.flatten())
    if (weights := weights_of(b, op, weight=weight, bias=bias)) is None:
        return F.linear(rows, weight, *[bias] * (bias is not None))
    sizes = {"in_features": weight.example[1], "out_features": weight.example[0]}
    layer = make("nn.Linear", **sizes, bias=Default(bias is not None, True), dtype=dtype_of(weight))
    return b.through(layer, rows, **weights)


@rule("Convolution Deconvolution")
def convolution(
    b: Translator, op: Convolution | Deconvolution, x: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Code:
    needs_floats(x)
    is_transposed, rank = op.name == "Deconvolution", len(op.kernel)
    window = {"stride": Default(one_or_each(op.strides), 1), "padding": Default(one_or_each(op.pads), 0)}
    if isinstance(op, Deconvolution):
        if any(not equals(each, 0) for each in op.target_shape):
            spans = zip(_space(op, x), op.strides, op.extents, op.target_shape)
            excess = [(size - 1) * step + extent - target for size, step, extent, target in spans]
            window["padding"] = Default(tuple((each + 1) // 2 for each in excess), 0)
            window["output_padding"] = Default(tuple(each % 2 for each in excess), 0)
        else:
            window["output_padding"] = Default(one_or_each(op.adj or (0,)), 0)
    window |= {"dilation": Default(one_or_each(op.dilations), 1), "groups": Default(op.num_group, 1)}
    weights = weights_of(b, op, weight=weight, bias=bias)
    if weights is None or op.channels_last or (isinstance(op, Deconvolution) and any(op.target_shape)):
        function = attribute(F, f"conv{'_transpose' * is_transposed}{rank}d")
        operands = _channels_first(op, x), _channels_first(op, weight), *[bias] * (bias is not None)
        return _restored(op, function(*operands, **window))
    layer = make(
        f"nn.Conv{'Transpose' * is_transposed}{rank}d",
        in_channels=weight.example[0] if is_transposed else weight.example[1] * op.num_group,
        out_channels=op.num_filter,
        kernel_size=one_or_each(op.kernel),
        **window,
        bias=Default(bias is not None, True),
        dtype=dtype_of(weight),
    )
    return b.through(layer, x, **weights)


def _space(op: Windowed, x: Tensor) -> tuple[Extent, ...]:
    return x.sizes[1:-1] if op.channels_last else x.sizes[2:]


@rule("Embedding")
def embedding(b: Translator, op: Embedding, ids: Tensor, weight: Tensor) -> Code:
    sparse = Default(op.sparse_grad and weight.weight is not None, False)
    if not weight.is_float or (weights := weights_of(b, op, weight=weight)) is None:
        return support("take")(weight, ids)
    sizes = {"num_embeddings": op.input_dim, "embedding_dim": op.output_dim}
    return b.through(make("Embedding", **sizes, sparse=sparse, dtype=dtype_of(weight)), ids, **weights)


@rule("BatchNorm _contrib_SyncBatchNorm _contrib_BatchNormWithReLU")
def batch_norm(b: Translator, op: BatchNorm, x: Tensor, *vectors: Tensor) -> Code:
    if op.output_mean_var:
        raise Refusal("PyTorch's batch norm does not give its statistics")
    (gamma, beta, mean, variance), axis = vectors, op.axis % x.rank
    data = x.unsqueeze(0) if x.rank == 1 else x if axis == 1 else x.movedim(axis, 1)
    settings = {"eps": Default(_rounded(op.eps), 1e-5), "momentum": Default(_rounded(1 - op.momentum), 0.1)}
    scale = None if op.fix_gamma else gamma
    weights = weights_of(b, op, weight=scale, bias=beta, running_mean=mean, running_var=variance)
    if weights is None or x.rank > 5:
        mode = {} if op.use_global_stats else {"training": TRAINING}
        statistics = (each if each.weight else each.detach() for each in (mean, variance))
        out = F.batch_norm(data, *statistics, scale, beta, **mode, **settings)
    else:
        kind = "GlobalStatsBatchNorm" if op.use_global_stats else f"nn.BatchNorm{max(x.rank - 2, 1)}d"
        layer = make(kind, num_features=beta.example[0], **settings, dtype=dtype_of(beta))
        unstored: dict[str, np.ndarray] = {"num_batches_tracked": np.zeros((), "int64")}
        if op.fix_gamma:
            layer, unstored["weight"] = make("fix_gamma", norm=layer), np.ones(beta.example, beta.numpy_dtype)
        out = b.through(layer, data, **weights, **unstored)
    out = out.squeeze(0) if x.rank == 1 else out if axis == 1 else out.movedim(1, axis)
    return b.stateless(make("nn.ReLU"), F.relu(b.let(out))) if op.name.endswith("ReLU") else out


def _rounded(setting: float) -> float:
    """Files hold float32's digits, as in 9.999999747378752e-06."""
    return setting if varies(setting) else float(f"{setting:.6g}")


def _normalized(b: Translator, op: Op, x: Code, gamma: Tensor, beta: Tensor, layer: Make, code: Code) -> Code:
    weights = weights_of(b, op, weight=gamma, bias=beta)
    return code if weights is None else b.through(layer, x, **weights)


@rule("LayerNorm")
def layer_norm(b: Translator, op: LayerNorm, x: Tensor, gamma: Tensor, beta: Tensor) -> Code | None:
    if op.output_mean_var or not x.is_float:
        return None
    is_last, eps = op.axis % x.rank == x.rank - 1, Default(_rounded(op.eps), 1e-5)
    data = x if is_last else x.movedim(op.axis, -1)
    layer = make("nn.LayerNorm", normalized_shape=gamma.example[0], eps=eps, dtype=dtype_of(gamma))
    out = _normalized(b, op, data, gamma, beta, layer, F.layer_norm(data, gamma.shape, gamma, beta, eps=eps))
    return out if is_last else out.movedim(-1, op.axis)


@rule("InstanceNorm")
def instance_norm(b: Translator, op: InstanceNorm, x: Tensor, gamma: Tensor, beta: Tensor) -> Code | None:
    if x.rank > 5 or not x.is_float:
        return None
    settings = {
        "eps": Default(_rounded(op.eps), 1e-5),
        "affine": Default(True, False),
        "dtype": dtype_of(gamma),
    }
    layer = make(f"nn.InstanceNorm{x.rank - 2}d", num_features=gamma.example[0], **settings)
    return _normalized(
        b, op, x, gamma, beta, layer, F.instance_norm(x, weight=gamma, bias=beta, eps=settings["eps"])
    )


@rule("GroupNorm")
def group_norm(b: Translator, op: GroupNorm, x: Tensor, gamma: Tensor, beta: Tensor) -> Code | None:
    if op.output_mean_var or not x.is_float:
        return None
    groups, eps = named(op.num_groups, "num_groups"), Default(_rounded(op.eps), 1e-5)
    if gamma.example[0] == op.num_groups:  # MXNet 1.x has one weight for each group.
        spread = [each.repeat_interleave(x.shape[1] // each.shape[0]) for each in (gamma, beta)]
        return F.group_norm(x, groups, *spread, eps=eps)
    sizes = {"num_groups": op.num_groups, "num_channels": gamma.example[0]}
    layer = make("nn.GroupNorm", **sizes, eps=eps, dtype=dtype_of(gamma))
    return _normalized(b, op, x, gamma, beta, layer, F.group_norm(x, groups, gamma, beta, eps=eps))


@rule("L2Normalization")
def l2_normalization(b: Translator, op: L2Normalization, x: Tensor) -> Code | None:
    axes = {"instance": range(1, x.rank), "channel": [1], "spatial": range(2, x.rank)}[op.mode]
    if not axes or x.numpy_dtype == np.float16:
        return None
    squares = x.square().sum(one_or_each(list(axes)), keepdim=True)
    return x * torch.rsqrt(squares + named(_rounded(op.eps), "eps"))


@rule("LRN")
def local_response_norm(b: Translator, op: LocalResponseNorm, x: Tensor) -> Code:
    settings = {"alpha": Default(op.alpha, 1e-4), "beta": Default(op.beta, 0.75), "k": Default(op.knorm, 1.0)}
    layer = make("nn.LocalResponseNorm", size=op.nsize, **settings)
    return b.stateless(layer, F.local_response_norm(x, named(op.nsize, "size"), **settings))


def _is_standard_pooling(op: Pooling) -> bool:
    """PyTorch pads by half a window at most, and drops a last window that starts in the padding."""
    windows = list(zip(op.kernel, op.strides, op.pads))
    if op.pool_type not in ("max", "avg") or op.pooling_convention == "same" or op.sized:
        return False
    may_start_in_padding = any(step + pad > extent for extent, step, pad in windows)
    is_full = op.pooling_convention == "full"
    return all(2 * pad <= extent for extent, _, pad in windows) and not (is_full and may_start_in_padding)


@rule("Pooling")
def pooling(b: Translator, op: Pooling, x: Tensor) -> Code:
    if op.pool_type == "lp":
        needs_floats(x)
    data, rank, kind = _channels_first(op, x.floating()), x.rank - 2, op.pool_type
    data, power = b.let(data), named(op.p_value, "p") if kind == "lp" else None
    if op.global_pool and kind in ("max", "avg") and rank <= 3:
        layer = make(f"nn.Adaptive{kind.title()}Pool{rank}d", output_size=1)
        out = b.stateless(layer, attribute(F, f"adaptive_{kind}_pool{rank}d")(data, 1))
    elif op.global_pool:
        reduce = attribute(
            data if power is None else data**power, {"max": "amax", "avg": "mean"}.get(kind, "sum")
        )
        out = reduce(tuple(range(2, x.rank)), keepdim=True)
    elif _is_standard_pooling(op):
        size, step = one_or_each(op.kernel), one_or_each(op.strides)
        settings = {"stride": Default(step, None), "padding": Default(one_or_each(op.pads), 0)}
        settings["ceil_mode"] = Default(op.pooling_convention == "full", False)
        if kind == "avg":
            settings["count_include_pad"] = Default(
                op.count_include_pad is not False or not any(op.pads), True
            )
        layer = make(f"nn.{kind.title()}Pool{rank}d", kernel_size=size, **settings)
        out = b.stateless(
            layer, attribute(F, f"{kind}_pool{rank}d")(data, named(size, "kernel_size"), **settings)
        )
    else:
        out = support("padded_pool")(
            data if power is None else data**power,
            "sum" if kind == "lp" else kind,
            kernel=op.kernel,
            stride=op.strides,
            padding=op.pads,
            rounding=Default(op.pooling_convention, "valid"),
            count_include_pad=Default(op.count_include_pad is not False, True),
        )
    out = _restored(op, out if power is None else out ** (1 / power))
    return out if x.is_float else b.cast(out, "float32")


@rule("_contrib_AdaptiveAvgPooling2D")
def adaptive_pooling(b: Translator, op: AdaptiveAvgPooling, x: Tensor) -> Code:
    size = one_or_each(op.output_size or (1,))
    code = F.adaptive_avg_pool2d(x, named(size, "output_size"))
    return code if op.sized else b.stateless(make("nn.AdaptiveAvgPool2d", output_size=size), code)


@rule("Dropout")
def dropout(b: Translator, op: Dropout, x: Tensor) -> Code:
    if equals(op.p, 0):
        return x
    needs_floats(x)
    rate, mode = named(op.p, "p"), True if op.mode == "always" else TRAINING
    axes = tuple(sorted(axis % x.rank for axis in op.axes))
    by_channel = axes == tuple(range(2, x.rank)) and 3 <= x.rank <= 5
    if axes and not by_channel:
        return support("shared_dropout")(x, rate, named(axes, "dims"), mode)
    ending = f"{x.rank - 2}d" * by_channel
    code = attribute(F, f"dropout{ending}")(x, rate, mode)
    return code if op.mode == "always" or op.sized else b.stateless(make(f"nn.Dropout{ending}", p=op.p), code)


def _float_dtype(x: Tensor) -> np.dtype:
    return x.numpy_dtype if x.is_float else np.dtype("float32")


def _scores(op: Softmax | MaskedSoftmax, x: Tensor) -> Code:
    scores = x.floating() if op.sign == 1 else -x.floating()
    return (
        scores
        if op.temperature is None or equals(op.temperature, 1)
        else scores / named(op.temperature, "temperature")
    )


@rule("softmax log_softmax softmin")
def softmax(b: Translator, op: Softmax, x: Tensor, lengths: Tensor | None = None) -> Code:
    scores, kind = _scores(op, x), "log_softmax" if op.is_log else "softmax"
    if lengths is not None:
        out = support("masked_softmax")(scores, support("positions_before")(lengths, x, op.axis), dim=op.axis)
    elif scores is x:
        layer = make("nn.LogSoftmax" if op.is_log else "nn.Softmax", dim=Default(op.axis, None))
        out = b.stateless(layer, attribute(F, kind)(x, dim=op.axis))
    else:
        out = attribute(F, kind)(scores, dim=op.axis)
    return b.cast(out, _float_dtype(x))


@rule("masked_softmax")
def masked_softmax(b: Translator, op: MaskedSoftmax, x: Tensor, mask: Tensor) -> Code:
    return b.cast(support("masked_softmax")(_scores(op, x), mask.truth(), dim=op.axis), _float_dtype(x))


@rule("masked_log_softmax")
def masked_log_softmax(b: Translator, op: MaskedLogSoftmax, x: Tensor, mask: Tensor) -> Code:
    hidden, scores = b.let(~mask.truth(), "hidden"), b.let(_scores(op, x), "scores")
    logs = F.log_softmax(scores.masked_fill(hidden, torch.finfo(scores.dtype).min), dim=op.axis)
    return b.cast(logs.masked_fill(hidden, -math.inf), _float_dtype(x))


@rule("SoftmaxOutput", typed=True)
def softmax_output(b: Translator, op: SoftmaxOutput, x: Tensor, label: Tensor) -> Tensor:
    needs_floats(x)
    if op.multi_output or op.preserve_shape or x.rank == 2:
        axis = 1 if op.multi_output or x.rank == 2 else -1
        out = b.stateless(make("nn.Softmax", dim=Default(axis, None)), F.softmax(x, dim=axis))
    else:
        out = F.softmax(x.flatten(1), dim=1).reshape_as(x)
    return b.tensor(out, x.example, x.numpy_dtype)


@rule("LogisticRegressionOutput", typed=True)
def logistic_output(b: Translator, op: LogisticRegressionOutput, x: Tensor, label: Tensor) -> Tensor:
    needs_floats(x)
    return b.tensor(b.stateless(make("nn.Sigmoid"), torch.sigmoid(x)), x.example, x.numpy_dtype)


@rule(" ".join(PASSING_HEADS), typed=True)
def passing_head(b: Translator, op: KeepsData, x: Tensor, *label: Tensor) -> Tensor:
    return x


@rule("IdentityAttachKLSparseReg")
def sparsity_penalty(b: Translator, op: SparsityPenalty, x: Tensor, average: Tensor) -> Tensor:
    """Like a loss head, it only predicts: the penalty is no part of the gradient."""
    return x


@rule("softmax_cross_entropy")
def cross_entropy(b: Translator, op: SoftmaxCrossEntropy, x: Tensor, label: Tensor) -> Code:
    needs_floats(x)
    return F.cross_entropy(x, label.astype("int64"), reduction="sum").reshape(1)


@rule("LeakyReLU")
def leaky_relu(b: Translator, op: LeakyReLU, x: Tensor, gamma: Tensor | None = None) -> Code:
    needs_floats(x)
    if gamma is not None:
        if gamma.rank > 1:
            return torch.where(x > 0, x, x * gamma)
        layer = make("nn.PReLU", num_parameters=Default(gamma.example[0], 1), dtype=dtype_of(gamma))
        weights = weights_of(b, op, weight=gamma)
        return F.prelu(x, gamma) if weights is None else b.through(layer, x, **weights)
    kind, function, settings = {
        "leaky": ("LeakyReLU", F.leaky_relu, {"negative_slope": Default(op.slope, 0.01)}),
        "elu": ("ELU", F.elu, {"alpha": Default(op.slope, 1.0)}),
        "selu": ("SELU", F.selu, {}),
        "gelu": ("GELU", F.gelu, {}),
        "rrelu": (
            "RReLU",
            F.rrelu,
            {"lower": Default(op.lower_bound, None), "upper": Default(op.upper_bound, None)},
        ),
    }[op.act_type]
    mode = {"training": TRAINING} if op.act_type == "rrelu" else {}
    return b.stateless(make(f"nn.{kind}", **settings), function(x, **settings, **mode))
