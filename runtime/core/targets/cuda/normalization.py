"""Norms, softmax and sums by channel: one block of threads for each set of elements that is reduced."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ...devices.cuda import Gpu
from ...ir.env import Array
from ...ops.normalization import BatchNorm
from .launching import each, rows

# Arrays are seen as (outer, size, inner). A row is one channel, or else one line along `size`.
_IN_CHANNEL = "\n    auto at = [=](int j) { return (j / inner * count + row) * inner + j % inner; };"
_IN_LINE = "\n    auto at = [=](int j) { return (row / inner * width + j) * inner + row % inner; };"
_MOMENTS = """
    A sum = 0, squares = 0;
    ALONG(j) sum += A(data[at(j)]);
    A mean = row_sum(sum) / width;
    ALONG(j) { A centred = A(data[at(j)]) - mean; squares += centred * centred; }
    A variance = row_sum(squares) / width, inverse = 1 / sqrt(variance + eps);"""
_BY_BATCH = f"""{_IN_CHANNEL}{_MOMENTS}
    A scale = gamma ? inverse * gamma[row] : inverse, shift = beta[row];
    ALONG(j) out[at(j)] = (A(data[at(j)]) - mean) * scale + shift;
    if (threadIdx.x == 0) {{
      means[row] = mean;
      inverses[row] = inverse;
      moving_mean[row] = moving_mean[row] * momentum + mean * fresh;
      moving_var[row] = moving_var[row] * momentum + variance * fresh;
    }}"""
_BY_MOVING_STATISTICS = """
    int c = i / inner % channels;
    A mean = moving_mean[c], inverse = 1 / sqrt(moving_var[c] + eps);
    out[i] = (A(data[i]) - mean) * (gamma ? inverse * gamma[c] : inverse) + beta[c];
    if (i == c * inner) { means[c] = mean; inverses[c] = inverse; }"""
_BATCH_NORM_GRADIENT = f"""{_IN_CHANNEL}
    A mean = means[row], inverse = inverses[row], plain = 0, weighted = 0;
    ALONG(j) {{ A g = grad[at(j)]; plain += g; weighted += g * (A(data[at(j)]) - mean) * inverse; }}
    plain = row_sum(plain);
    weighted = row_sum(weighted);
    if (threadIdx.x == 0) {{ for_beta[row] = plain; for_gamma[row] = weighted; }}
    A scale = gamma ? inverse * gamma[row] : inverse;
    A shift = plain / width, tilt = weighted * inverse / width;
    if (for_data) ALONG(j) {{
      A g = grad[at(j)];
      for_data[at(j)] = scale * (BY_BATCH ? g - shift - (A(data[at(j)]) - mean) * tilt : g);
    }}"""
_STANDARDIZE = f"""{_IN_LINE}{_MOMENTS}
    ALONG(j) {{
      int c = at(j) / repeat % channels;
      out[at(j)] = (A(data[at(j)]) - mean) * inverse * A(gamma[c]) + A(beta[c]);
    }}"""
_STANDARDIZE_GRADIENT = f"""{_IN_LINE}{_MOMENTS}
    auto normal = [=](int j) {{ return (A(data[at(j)]) - mean) * inverse; }};
    auto scaled = [=](int j) {{ return A(grad[at(j)]) * A(gamma[at(j) / repeat % channels]); }};
    A plain = 0, weighted = 0;
    ALONG(j) {{ plain += scaled(j); weighted += scaled(j) * normal(j); }}
    plain = row_sum(plain) / width;
    weighted = row_sum(weighted) / width;
    ALONG(j) {{
      for_data[at(j)] = inverse * (scaled(j) - plain - normal(j) * weighted);
      products[at(j)] = A(grad[at(j)]) * normal(j);
    }}"""
_SOFTMAX = f"""{_IN_LINE}
    auto scaled = [=](int j) {{ return SCALED ? A(data[at(j)]) / temperature : A(data[at(j)]); }};
    A top = scaled(0), sum = 0;
    ALONG(j) top = greatest(top, scaled(j));
    top = row_max(top);
    ALONG(j) sum += exp(scaled(j) - top);
    sum = row_sum(sum);
    A logarithm = log(sum);
    ALONG(j) out[at(j)] = LOG ? scaled(j) - top - logarithm : exp(scaled(j) - top) / sum;"""
_SOFTMAX_GRADIENT = f"""{_IN_LINE}
    A sum = 0;
    ALONG(j) sum += LOG ? A(grad[at(j)]) : A(grad[at(j)]) * A(out[at(j)]);
    sum = row_sum(sum);
    ALONG(j) {{
      A g = grad[at(j)], y = out[at(j)];
      spread[at(j)] = (LOG ? g - exp(y) * sum : y * (g - sum)) / temperature;
    }}"""
_CHANNEL_SUM = f"""{_IN_CHANNEL}
    A sum = 0;
    ALONG(j) sum += A(data[at(j)]);
    sum = row_sum(sum);
    if (threadIdx.x == 0) out[row] = sum;"""


def around(shape: Sequence[int], axis: int) -> tuple[int, int]:
    """The size of `axis`, and how many elements lie between two steps along it."""
    return shape[axis], math.prod(shape[axis % len(shape) + 1 :])


def channel_sum(gpu: Gpu, data: Array, axis: int) -> Array:
    channels, inner = around(data.shape, axis)
    out = gpu.xp.empty(channels, data.dtype)
    rows(gpu, _CHANNEL_SUM, channels, data.size // channels, data=data, out=out, inner=inner)
    return out


def batch_norm(gpu: Gpu, op: BatchNorm, by_batch: bool, data: Array, *vectors: Array) -> list[Array]:
    (channels, inner), gamma = around(data.shape, op.axis), vectors[0]
    results = [gpu.xp.empty(each.shape, each.dtype) for each in (data, gamma, gamma)]
    named: dict[str, Any] = {"data": data, **dict(zip(op.inputs[1:], vectors)), "inner": inner}
    named |= dict(zip(("out", "means", "inverses"), results), eps=float(op.eps))
    named["gamma"] = None if op.fix_gamma else gamma
    if by_batch:
        momentum = float(op.momentum)
        rows(gpu, _BY_BATCH, channels, data.size // channels, **named, momentum=momentum, fresh=1 - momentum)
    else:
        each(gpu, _BY_MOVING_STATISTICS, data.size, **named, channels=channels)
    return results


def batch_norm_gradient(
    gpu: Gpu, op: BatchNorm, by_batch: bool, needs_data: bool, grad: Array, data: Array, *vectors: Array
) -> list[Array | None]:
    """`vectors` are gamma, and the mean and the inverse deviation that were used."""
    (channels, inner), (gamma, means, inverses) = around(data.shape, op.axis), vectors
    for_data = gpu.xp.empty(data.shape, data.dtype) if needs_data else None
    for_gamma, for_beta = (gpu.xp.empty(channels, gamma.dtype) for _ in range(2))
    named = {"data": data, "grad": grad, "gamma": None if op.fix_gamma else gamma, "inner": inner}
    named |= {"for_data": for_data, "for_gamma": for_gamma, "for_beta": for_beta}
    constants, width = (("BY_BATCH", by_batch),), data.size // channels
    rows(gpu, _BATCH_NORM_GRADIENT, channels, width, constants, **named, means=means, inverses=inverses)
    return [for_data, None if op.fix_gamma else for_gamma, for_beta]


def _lines(op: Any, data: Array, gamma: Array) -> tuple[int, dict[str, Any]]:
    """The width of a line that is normalized. Each element of `gamma` serves `repeat` in a row."""
    if op.name == "LayerNorm":
        width, inner = around(data.shape, op.axis)
        repeat = inner
    else:
        size = math.prod(data.shape[1:])
        width, inner, repeat = size // getattr(op, "num_groups", data.shape[1]), 1, size // gamma.size
    return width, {"inner": inner, "repeat": repeat, "channels": gamma.size, "eps": float(op.eps)}


def standardize(gpu: Gpu, op: Any, data: Array, gamma: Array, beta: Array) -> Array:
    out, (width, sizes) = gpu.xp.empty(data.shape, data.dtype), _lines(op, data, gamma)
    rows(gpu, _STANDARDIZE, data.size // width, width, data=data, gamma=gamma, beta=beta, out=out, **sizes)
    return out


def standardize_gradient(gpu: Gpu, op: Any, grad: Array, data: Array, gamma: Array) -> list[Array]:
    for_data, products = (gpu.xp.empty(data.shape, data.dtype) for _ in range(2))
    named = {"data": data, "grad": grad, "gamma": gamma, "for_data": for_data, "products": products}
    width, sizes = _lines(op, data, gamma)
    rows(gpu, _STANDARDIZE_GRADIENT, data.size // width, width, **named, **sizes)
    by_channel = (each.reshape(-1, gamma.size, sizes["repeat"]) for each in (products, grad))
    return [for_data, *(channel_sum(gpu, each, 1) for each in by_channel)]


def softmax(gpu: Gpu, op: Any, data: Array) -> Array:
    return _along_lines(gpu, _SOFTMAX, op, "out", data=data)


def softmax_gradient(gpu: Gpu, op: Any, grad: Array, out: Array) -> Array:
    return _along_lines(gpu, _SOFTMAX_GRADIENT, op, "spread", grad=grad, out=out)


def _along_lines(gpu: Gpu, body: str, op: Any, result: str, **arrays: Array) -> Array:
    like, temperature = next(iter(arrays.values())), float((op.temperature or 1) * op.sign)
    (width, inner), arrays[result] = around(like.shape, op.axis), gpu.xp.empty(like.shape, like.dtype)
    constants = ("LOG", op.is_log), ("SCALED", temperature != 1)
    rows(gpu, body, like.size // width, width, constants, **arrays, inner=inner, temperature=temperature)
    return arrays[result]
