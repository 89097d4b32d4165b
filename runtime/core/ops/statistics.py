"""Running totals, histograms, and checks over whole arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ._common import (
    FLOAT32,
    Array,
    DType,
    Env,
    Floats,
    Functional,
    Gradients,
    Op,
    Operand,
    Relations,
    Type,
    op,
)


@op("cumsum")
class CumulativeSum(Op):
    """The running total along an axis or, if that is None, over the flattened array."""

    inputs = ("a",)
    axis: int | None = None
    dtype: DType | None = None

    def relate(self, s: Relations, data: Type) -> Type:
        dtype = data.dtype if self.dtype is None else self.dtype
        if self.axis is None:
            return s.tensor([s.product(data.shape)], dtype)
        s.same_rank(data)
        s.axis(data, self.axis)
        return s.like(data, dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return data.cumsum(self.axis, env.dtype)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        axis = self.axis or 0
        return F.reverse(F.cumsum(F.reverse(grad, axis=axis), axis=axis), axis=axis).reshape(inputs[0].shape)


@op("_histogram")
class Histogram(Op):
    """Counts and bin edges: `bin_cnt` even bins over `range`, or else the edges in `bins`."""

    output_count = 2
    inputs = ("data", "bins")
    differentiable = False
    bin_cnt: int | None = None
    range: Floats | None = None

    def validate(self) -> None:
        if self.bin_cnt is not None and (self.bin_cnt < 1 or self.range is None or len(self.range) != 2):
            raise self.invalid("a number of bins must be positive, and needs range=(low, high)")
        if self.range and self.range[0] > self.range[-1]:
            raise self.invalid(f"range={self.range} must not descend")

    def input_names(self) -> tuple[str, ...]:
        return self.inputs if self.bin_cnt is None else self.inputs[:1]

    def relate(self, s: Relations, data: Type, *bins: Type) -> list[Type]:
        edges = (
            bins[0] if self.bin_cnt is None else s.tensor([s.size(self.bin_cnt + 1, "bin_cnt")], data.dtype)
        )
        return [s.tensor([s.sum(s.rank(edges, 1), -1)], "int64"), edges]

    def compute(self, env: Env, data: Array, *bins: Array) -> Array | Sequence[Array]:
        try:
            return env.xp.histogram(data.astype("float64"), bins[0] if bins else self.bin_cnt, self.range)
        except ValueError as error:
            raise self.invalid(str(error)) from None


@op("multi_all_finite")
class AllFinite(Op):
    """1 if no input holds an infinity or a NaN, else 0."""

    variadic, spells_num_args, differentiable = True, False, False
    num_arrays: int = 1
    init_output: bool = True  # If not, `out` keeps a 0 that it already holds; the frontend sees to that.

    def relate(self, s: Relations, *parts: Type) -> Type:
        return s.tensor([1], FLOAT32)

    def compute(self, env: Env, *parts: Array) -> bool:
        return all(env.xp.isfinite(part).all() for part in parts)


@op("all_finite")
class OneFinite(AllFinite):
    """1 if the input holds no infinity or NaN, else 0."""

    variadic, signature = False, ("init_output",)


@op("multi_sum_sq")
class SumsOfSquares(Op):
    """The sum of squares of each input."""

    variadic, spells_num_args, differentiable = True, False, False
    num_arrays: int

    def relate(self, s: Relations, *parts: Type) -> Type:
        return s.tensor([s.equal(len(parts), s.size(self.num_arrays, "num_arrays"))], FLOAT32)

    def compute(self, env: Env, *parts: Array) -> Array:
        return env.xp.stack([env.xp.square(part, dtype="float64").sum() for part in parts])


@op("_contrib_allclose")
class AllClose(Op):
    """1 if `|a - b| <= atol + rtol · |b|` throughout, else 0."""

    inputs = ("a", "b")
    differentiable = False
    rtol: float = 1e-5
    atol: float = 1e-8
    equal_nan: bool = True

    def relate(self, s: Relations, a: Type, b: Type) -> Type:
        s.same_shape(a, b)
        return s.tensor([], np.uint8)

    def compute(self, env: Env, a: Array, b: Array) -> Array:
        return env.xp.allclose(a, b, self.rtol, self.atol, self.equal_nan)
