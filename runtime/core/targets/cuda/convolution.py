"""Convolution as patches and a matrix product, or directly where it is depthwise. Arrays are image views.

With channels last, a patch is a row, and the product is the result as it stands: inference stays in that
layout. With channels first, a patch is a column, so that gradients need no other copy of the weights.
"""

from __future__ import annotations

from collections.abc import Iterator

from ...devices.cuda import Gpu
from ...ir.env import Array
from ...ops.convolution import Convolution
from .blas import gemm
from .launching import each, lanes_for, rows
from .windows import EACH_TAP, EACH_WINDOW, IN_INPUT, IN_OUTPUT, IS_INSIDE, geometry, image_sizes

MAX_PATCH_ELEMENTS = 1 << 28
_FIRST = (("LAST", 0),)

_ROWS_OF_PATCHES = f"""
    int c = i % span, rest = i / span, kx = rest % KW; rest /= KW;
    int ky = rest % KH; rest /= KH;
    if (GROUPED) {{ c += rest % groups * span; rest /= groups; }}
    int ix = rest % OW * SW - PW + kx * DW; rest /= OW;
    int iy = rest % OH * SH - PH + ky * DH, n = rest / OH;
    Pack<L> seen = {{}};
    if {IS_INSIDE} seen = ((Pack<L>*)data)[((n * H + iy) * W + ix) * groups * span + c];
    ((Pack<L>*)patches)[i] = seen;"""
_COLUMNS_OF_PATCHES = f"""
    int column = i % columns, c = i / columns, x = column % OW, y = column / OW % OH, n = column / OW / OH;
    {EACH_TAP}
        patches[((c * KH + ky) * KW + kx) * columns + column] =
            {IS_INSIDE} ? data[((n * C + c) * H + iy) * W + ix] : T(0);"""
_FOLD_COLUMNS = f"""{IN_INPUT}
    A sum = 0;{EACH_WINDOW}
          sum += patches[((c * KH + ky) * KW + kx) * columns + (n * OH + oy) * OW + ox];
    out[i] = sum;"""
_SWAP_OUTER_AXES = """
    int p = i % area, a = i / area % first, b = i / area / first;
    out[i] = A(data[(a * second + b) * area + p]) + (bias ? A(bias[a]) : A(0));"""
_DEPTHWISE = f"""{IN_OUTPUT}
    A sum = bias ? A(bias[c]) : A(0);{EACH_TAP}
        if {IS_INSIDE}
          sum += A(data[at(c / M, iy, ix)]) *
                 A(weight[LAST ? (ky * KW + kx) * F + c : (c * KH + ky) * KW + kx]);
    out[i] = sum;"""
_DEPTHWISE_DATA_GRADIENT = f"""{IN_INPUT}
    A sum = 0;{EACH_WINDOW}
          for (int f = c * M; f < (c + 1) * M; f++)
            sum += A(grad[((n * F + f) * OH + oy) * OW + ox]) * A(weight[(f * KH + ky) * KW + kx]);
    out[i] = sum;"""
_DEPTHWISE_WEIGHT_GRADIENT = f"""
    int kx = row % KW, ky = row / KW % KH, f = row / KW / KH;
    A sum = 0;
    ALONG(j) {{
      int x = j % OW, y = j / OW % OH, n = j / OW / OH;
      int iy = y * SH - PH + ky * DH, ix = x * SW - PW + kx * DW;
      if {IS_INSIDE}
        sum += A(grad[((n * F + f) * OH + y) * OW + x]) * A(data[((n * C + f / M) * H + iy) * W + ix]);
    }}
    sum = row_sum(sum);
    if (threadIdx.x == 0) out[row] = sum;"""


def is_depthwise(op: Convolution, channels: int) -> bool:
    return op.num_group == channels > 1


def _is_pointwise(op: Convolution) -> bool:
    return max(*op.kernel, *op.strides) == 1 and not any(op.pads)


def _parts(data: Array, weight: Array, out: Array) -> Iterator[slice]:
    """Runs of the batch whose patches fit in a bounded buffer."""
    per_image = data.shape[1] * weight.shape[2] * weight.shape[3] * out.shape[2] * out.shape[3]
    step = max(MAX_PATCH_ELEMENTS // per_image, 1)
    return (slice(start, start + step) for start in range(0, len(data), step))


def _depthwise_constants(op: Convolution, last: bool = False) -> tuple[tuple[str, int], ...]:
    return *geometry(op), ("LAST", last), ("M", op.num_filter // op.num_group)


def filters_last(op: Convolution, weight: Array) -> Array:
    """The view of `weight` that `forward_last` takes a contiguous copy of."""
    is_direct = is_depthwise(op, weight.shape[1] * op.num_group)
    return weight.transpose(2, 3, 0, 1) if is_direct else weight.transpose(0, 2, 3, 1)


def forward_last(gpu: Gpu, op: Convolution, data: Array, filters: Array, out: Array) -> Array:
    """Without the bias, for dense `data` and `out` with channels last."""
    groups, sizes = op.num_group, image_sizes(data, out)
    if is_depthwise(op, sizes["C"]):
        constants = _depthwise_constants(op, last=True)
        each(gpu, _DEPTHWISE, out.size, constants, data=data, weight=filters, bias=None, out=out, **sizes)
        return out
    depth, span, lanes = filters.size // len(filters), sizes["C"] // groups, lanes_for(data.dtype)
    lanes = 1 if span % lanes or data.data.ptr % (lanes * data.itemsize) else lanes
    constants = *geometry(op), ("L", lanes), ("GROUPED", groups > 1)
    for part in _parts(data, filters.transpose(0, 3, 1, 2), out):
        result = out[part].transpose(0, 2, 3, 1).reshape(-1, groups, sizes["F"] // groups)
        if _is_pointwise(op):
            patches = data[part].transpose(0, 2, 3, 1).reshape(-1, groups, depth)
        else:
            patches = gpu.xp.empty((len(result), groups, depth), data.dtype)
            arguments = {"data": data[part], "patches": patches, "span": span // lanes, "groups": groups}
            each(gpu, _ROWS_OF_PATCHES, patches.size // lanes, constants, **arguments, **sizes)
        weights = filters.reshape(groups, -1, depth).swapaxes(1, 2)
        gemm(gpu, patches.swapaxes(0, 1), weights, result.swapaxes(0, 1))
    return out


def _swapped(gpu: Gpu, data: Array, out: Array, first: int, second: int, bias: Array = None) -> Array:
    """Fill `out`, as (second, first, area), from `data`, as (first, second, area)."""
    sizes = {"first": first, "second": second, "area": out.size // (first * second)}
    each(gpu, _SWAP_OUTER_AXES, out.size, data=data, out=out, bias=bias, **sizes)
    return out


def _columns(gpu: Gpu, op: Convolution, data: Array, weight: Array, out: Array) -> Array:
    """(group, channel·tap, image·position)."""
    columns = out.size // out.shape[1]
    patches = gpu.xp.empty((op.num_group, weight.size // len(weight), columns), data.dtype)
    arguments = {"data": data, "patches": patches, "columns": columns, **image_sizes(data, out)}
    each(gpu, _COLUMNS_OF_PATCHES, data.shape[1] * columns, geometry(op), **arguments)
    return patches


def _grouped(op: Convolution, array: Array) -> Array:
    """(group, filter, the rest)."""
    return array.reshape(op.num_group, op.num_filter // op.num_group, -1)


def _by_filter(gpu: Gpu, op: Convolution, grad: Array) -> Array:
    """(group, filter, image·position)."""
    return _grouped(op, _swapped(gpu, grad, gpu.xp.empty(grad.size, grad.dtype), *grad.shape[:2]))


def forward_first(gpu: Gpu, op: Convolution, data: Array, weight: Array, bias: Array, out: Array) -> Array:
    """For contiguous arrays, as are those of the gradients."""
    if is_depthwise(op, data.shape[1]):
        arguments = {"data": data, "weight": weight, "bias": bias, "out": out, **image_sizes(data, out)}
        each(gpu, _DEPTHWISE, out.size, _depthwise_constants(op), **arguments)
        return out
    for part in _parts(data, weight, out):
        result = out[part]
        product = _grouped(op, gpu.xp.empty(result.size, out.dtype))
        gemm(gpu, _grouped(op, weight), _columns(gpu, op, data[part], weight, result), product)
        _swapped(gpu, product, result, op.num_filter, len(result), bias)
    return out


def data_gradient(gpu: Gpu, op: Convolution, grad: Array, weight: Array, out: Array) -> Array:
    sizes = image_sizes(out, grad)
    if is_depthwise(op, sizes["C"]):
        constants = _depthwise_constants(op)
        each(gpu, _DEPTHWISE_DATA_GRADIENT, out.size, constants, grad=grad, weight=weight, out=out, **sizes)
        return out
    filters = _grouped(op, weight).swapaxes(1, 2)
    for part in _parts(out, weight, grad):
        slopes, result = _by_filter(gpu, op, grad[part]), out[part]
        patches = gemm(gpu, filters, slopes, gpu.xp.empty((*filters.shape[:2], slopes.shape[2]), out.dtype))
        arguments = {"patches": patches, "out": result, "columns": slopes.shape[2], **sizes}
        each(gpu, _FOLD_COLUMNS, result.size, geometry(op) + _FIRST, **arguments)
    return out


def weight_gradient(gpu: Gpu, op: Convolution, grad: Array, data: Array, out: Array) -> Array:
    if is_depthwise(op, data.shape[1]):
        arguments = {"grad": grad, "data": data, "out": out, **image_sizes(data, grad)}
        width = grad.size // op.num_filter
        rows(gpu, _DEPTHWISE_WEIGHT_GRADIENT, out.size, width, _depthwise_constants(op), **arguments)
        return out
    for part in _parts(data, out, grad):
        patches = _columns(gpu, op, data[part], out, grad[part]).swapaxes(1, 2)
        gemm(gpu, _by_filter(gpu, op, grad[part]), patches, _grouped(op, out), accumulate=part.start > 0)
    return out
