"""Max, average, sum and Lp pooling."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal

import numpy as np

from ..ir.dtypes import is_bfloat16
from ._common import Array, ArrayModule, Env, Numeric, Relations, Shape, Type, op
from ._network import has_pixels, spaced
from .binary import snapped
from .windows import Windowed


@op("Pooling", "Pooling_v1", npx="pooling")
class Pooling(Windowed):
    """Max, average, sum or Lp pooling over each window, or with `global_pool` over all of space.

    The "full" convention rounds sizes up.
    """

    signature = spaced(
        "kernel pool_type global_pool cudnn_off pooling_convention stride pad p_value "
        "count_include_pad layout"
    )
    kernel: Shape = ()
    pool_type: Literal["max", "avg", "sum", "lp"] = "max"
    global_pool: bool = False
    pooling_convention: Literal["valid", "full", "same"] = "valid"
    stride: Shape = ()
    pad: Shape = ()
    p_value: int | None = None
    count_include_pad: bool | None = None
    layout: str | None = None
    output_size: Shape | None = None

    def validate(self) -> None:
        if self.output_size:
            raise self.invalid("output_size is for contrib.AdaptiveAvgPooling2D")
        if not self.global_pool:
            super().validate()
        if self.pool_type == "lp" and self.p_value is None:
            raise self.invalid("pool_type='lp' needs p_value")
        if (
            self.pooling_convention == "same"
            and not self.global_pool
            and (len(self.kernel) != 1 or any(self.pad))
        ):
            raise self.invalid("pooling_convention='same' is for one dimension without padding")

    def relate(self, s: Relations, data: Type) -> Type:
        dims = s.min_rank(data, 3) if self.global_pool else s.rank(data, len(self.kernel) + 2)
        batch, channels, space = self.split_axes(dims)
        if self.global_pool:
            has_pixels(s, space)
            positions = [s.size(1, "global_pool") for _ in space]
        elif self.pooling_convention == "same":
            positions = [s.window(space[0], 1, self.strides[0])]
        else:
            ceil = self.pooling_convention == "full"
            positions = [
                s.window(*each, ceil=ceil) for each in zip(space, self.kernel, self.strides, self.pads)
            ]
        return s.tensor(self.join_axes(batch, channels, positions), data.dtype)

    def _windows(self, xp: ArrayModule, data: Array, positions: Shape, fill: float = 0) -> list[Array]:
        padded = self.padded(xp, data, positions, fill)
        return [padded[tap] for tap in self.taps(positions)]

    def _counts(self, xp: ArrayModule, data: Array, positions: Shape) -> Array:
        """How many elements each average is over. What hangs past the padding never counts."""
        counts = xp.ones((), data.dtype)
        for size, count, extent, step, pad in zip(
            data.shape[2:], positions, self.kernel, self.strides, self.pads
        ):
            starts, margin = xp.arange(count) * step - pad, 0 if self.count_include_pad is False else pad
            inside = xp.minimum(starts + extent, size + margin) - xp.maximum(starts, -margin)
            counts = counts[..., None] * xp.maximum(inside, 1).astype(data.dtype)
        return counts

    def compute(self, env: Env, data: Array) -> Array:
        xp, positions = env.xp, tuple(self.split_axes(env.shape)[2])
        data, space = self.to_channels_first(xp, data), tuple(range(2, data.ndim))
        power = self.p_value if self.pool_type == "lp" else None
        if self.pool_type == "max":
            if self.global_pool:
                out = data.max(axis=space, keepdims=True)
            else:
                out = functools.reduce(xp.maximum, self._windows(xp, data, positions, _lowest(data.dtype)))
            return self.from_channels_first(xp, out)
        is_whole_root = power and data.dtype.kind != "f"
        data = data.astype(
            xp.promote_types(data.dtype, "float64" if is_whole_root else "float32"), copy=False
        )
        terms = data**power if power else data
        out = (
            terms.sum(axis=space, keepdims=True)
            if self.global_pool
            else sum(self._windows(xp, terms, positions))
        )
        if self.pool_type == "avg":
            out = out / (math.prod(data.shape[2:]) if self.global_pool else self._counts(xp, data, positions))
        out = out ** (1 / power) if power else out
        return self.from_channels_first(xp, snapped(xp, out) if is_whole_root else out)

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Array:
        xp = env.xp
        data, grad, out = (self.to_channels_first(xp, each) for each in (inputs[0], grad, out))
        if self.global_pool:
            spread = self._spread_globally(xp, data, grad, out)
        else:
            spread = self._spread(xp, data, grad, out)
        if self.pool_type == "lp" and self.p_value:
            spread = spread * data ** (self.p_value - 1)
        return self.from_channels_first(xp, spread)

    def _share(self, xp: ArrayModule, grad: Array, out: Array, counts: Numeric) -> Array:
        if self.pool_type == "lp" and self.p_value:
            return xp.where(out == 0, 0, grad / out ** (self.p_value - 1))
        return grad / counts if self.pool_type == "avg" else grad

    def _spread_globally(self, xp: ArrayModule, data: Array, grad: Array, out: Array) -> Array:
        count = math.prod(data.shape[2:])
        if self.pool_type != "max":
            return xp.broadcast_to(self._share(xp, grad, out, count), data.shape)
        first = data.reshape(*data.shape[:2], count).argmax(axis=2)[..., None]
        spread: Array = (xp.arange(count) == first).reshape(data.shape) * grad
        return spread

    def _spread(self, xp: ArrayModule, data: Array, grad: Array, out: Array) -> Array:
        positions = out.shape[2:]
        padded = xp.zeros(self.padded_shape(data.shape, positions), grad.dtype)
        if self.pool_type == "max":
            unclaimed = xp.ones(out.shape, bool)  # Of equal maxima, the first takes the gradient.
            for tap, window in zip(
                self.taps(positions), self._windows(xp, data, positions, _lowest(data.dtype))
            ):
                claims = unclaimed & (window == out)
                unclaimed ^= claims
                padded[tap] += grad * claims
        else:
            share = self._share(xp, grad, out, self._counts(xp, data, positions))
            for tap in self.taps(positions):
                padded[tap] += share
        return padded[self.interior(data.shape)]


def _lowest(dtype: np.dtype) -> Any:
    if is_bfloat16(dtype):
        return dtype.type(-np.inf)
    return np.finfo(dtype).min if dtype.kind == "f" else np.iinfo(dtype).min
