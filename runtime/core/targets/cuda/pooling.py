"""Max, average and sum pooling of image views."""

from __future__ import annotations

from ...devices.cuda import Gpu
from ...ir.env import Array
from ...ops.pooling import Pooling
from .launching import Constants, each, rows
from .windows import EACH_TAP, EACH_WINDOW, IN_INPUT, IN_OUTPUT, IS_INSIDE, geometry, image_sizes

_SHARED = """
    const A lowest =
        sizeof(T) == 2 ? -65504.0 : sizeof(T) == 4 ? -3.4028234663852886e38 : -1.7976931348623157e308;
    auto counted = [=](int start, int extent, int size, int margin) {
      return max(min(start + extent, size + margin) - max(start, -margin), 1);
    };
    auto divisor = [=](int y, int x) {
      return MEAN ? counted(y * SH - PH, KH, H, PADS * PH) * counted(x * SW - PW, KW, W, PADS * PW) : 1;
    };"""
_FORWARD = f"""{IN_OUTPUT}{_SHARED}
    A found = 0;{EACH_TAP} {{
        A seen = {IS_INSIDE} ? A(data[at(c, iy, ix)]) : MAX ? lowest : A(0);
        found = !MAX ? found + seen : ky + kx ? greatest(found, seen) : seen;
      }}
    out[i] = found / divisor(y, x);"""
_BACKWARD = f"""{IN_INPUT}{_SHARED}
    // Of equal maxima, the first takes the gradient.
    auto first_tap = [=](int y, int x, A top) {{{EACH_TAP}
        if (({IS_INSIDE} ? A(data[at(c, iy, ix)]) : lowest) == top) return ky * KW + kx;
      return -1;
    }};
    A sum = 0, own = data[i];{EACH_WINDOW} {{
          int window = ((n * C + c) * OH + oy) * OW + ox;
          if (!MAX || (own == A(out[window]) && first_tap(oy, ox, own) == ky * KW + kx))
            sum += A(grad[window]) / divisor(oy, ox);
        }}
    spread[i] = sum;"""
_GLOBAL = """
    T* first = data + (LAST ? row / C * width * C + row % C : row * width);
    A found = MAX ? A(first[0]) : A(0);
    ALONG(j) found = MAX ? greatest(found, first[LAST ? j * C : j]) : found + A(first[LAST ? j * C : j]);
    found = MAX ? row_max(found) : row_sum(found);
    if (threadIdx.x == 0) out[row] = MEAN ? found / width : found;"""


def covers(op: Pooling, data: Array) -> bool:
    return op.pool_type != "lp" and data.ndim <= 4


def _constants(op: Pooling, last: bool) -> Constants:
    kind = ("MAX", op.pool_type == "max"), ("MEAN", op.pool_type == "avg"), ("LAST", last)
    return kind if op.global_pool else (*kind, ("PADS", op.count_include_pad is not False), *geometry(op))


def forward(gpu: Gpu, op: Pooling, data: Array, out: Array, last: bool) -> Array:
    """`data` and `out` are dense, with their channels `last` or first."""
    if op.global_pool:
        area = data.size // out.size
        rows(gpu, _GLOBAL, out.size, area, _constants(op, last), data=data, out=out, C=data.shape[1])
    else:
        each(gpu, _FORWARD, out.size, _constants(op, last), data=data, out=out, **image_sizes(data, out))
    return out


def backward(gpu: Gpu, op: Pooling, grad: Array, data: Array, out: Array) -> Array:
    """For contiguous arrays, and a pooling that is not global."""
    spread = gpu.xp.empty(data.shape, data.dtype)
    arguments = {"data": data, "grad": grad, "out": out, "spread": spread, **image_sizes(data, out)}
    each(gpu, _BACKWARD, data.size, _constants(op, False), **arguments)
    return spread
