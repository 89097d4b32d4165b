"""`mx.np` reductions, running totals and interpolation."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import ClassVar, Literal

from ..errors import BadArgument
from ._common import Array, DType, Env, Functional, Gradients, Op, Operand, Relations, Shape, Type, derive, op
from .binary import common_dtype
from .layout import along
from .numpy_base import along_or_flat, distinct_axes, flat, reduced_dims
from .statistics import CumulativeSum
from .unary import float_dtype


class Truth(Op):
    """Whether all, or any, of the elements along axes are true."""

    differentiable = False
    function: ClassVar[str]
    axis: Shape | None = None
    keepdims: bool = False

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor(reduced_dims(s, data, self.axis, self.keepdims), "bool")

    def compute(self, env: Env, data: Array) -> Array:
        reduce: Callable[..., Array] = getattr(env.xp, self.function)
        return reduce(data, axis=self.axis, keepdims=self.keepdims)


derive(Truth, "_np_all", "_npi_all", function="all")
derive(Truth, "_np_any", "_npi_any", "_np_sometrue", function="any")


@op("_npi_var")
class Variance(Op):
    """The mean squared distance from the mean. Integers give integers, unless `dtype` says otherwise."""

    function: ClassVar[str] = "var"
    axis: Shape | None = None
    dtype: DType | None = None
    ddof: int = 0
    keepdims: bool = False

    def relate(self, s: Relations, data: Type) -> Type:
        dtype = data.dtype if self.dtype is None else self.dtype
        return s.tensor(reduced_dims(s, data, self.axis, self.keepdims), dtype)

    def compute(self, env: Env, data: Array) -> Array:
        wide = data.astype(env.xp.promote_types(data.dtype, "float32"), copy=False)
        count = data.size // max(math.prod(env.shape), 1)
        centred = wide - wide.sum(axis=self.axis, keepdims=True) / count
        variance = (centred * centred).sum(axis=self.axis, keepdims=self.keepdims) / max(count - self.ddof, 0)
        return variance if self.function == "var" else env.xp.sqrt(variance)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        data = inputs[0].astype(out.dtype)
        mean = data.mean(self.axis, keepdims=True)
        count = math.prod(data.shape) // max(math.prod(mean.shape), 1)
        outer = 2 * grad if self.function == "var" else grad / out
        return outer.reshape(mean.shape) * (data - mean) / (count - self.ddof)


@op("_npi_std")
class Deviation(Variance):
    """The square root of the variance."""

    function = "std"


@op("_npi_average")
class Average(Op):
    """The weighted mean and, if `returned`, the sum of the weights."""

    inputs = ("a", "weights")
    switches = {"weights": "weighted"}
    axis: Shape | None = None
    returned: bool = False
    weighted: bool = True

    @property
    def output_count(self) -> int:
        return 1 + self.returned

    def relate(self, s: Relations, a: Type, *weights: Type) -> list[Type]:
        for each in weights:
            if each.rank != a.rank and len(self.axis or ()) == 1:
                s.expect(each, [a.shape[axis] for axis in distinct_axes(s, a, self.axis)])
            else:
                s.same_shape(a, each)
        dtype = s.derived_dtype(lambda *dtypes: float_dtype(common_dtype(dtypes[0], dtypes[-1])), a, *weights)
        return [s.tensor(reduced_dims(s, a, self.axis, False), dtype)] * self.output_count

    def expand(self, F: Functional, a: Operand, *given: Operand) -> list[Operand]:
        dtype = float_dtype(common_dtype(a.dtype, (a, *given)[-1].dtype))
        weights = (given[0] if given else F.ones_like(a)).astype(dtype)
        if weights.ndim != a.ndim and self.axis:
            weights = weights.reshape((*weights.shape, *[1] * (a.ndim - 1 - self.axis[0] % a.ndim)))
        total = weights.broadcast_to(a.shape).sum(self.axis)
        return [(a.astype(dtype) * weights).sum(self.axis) / total, total][: self.output_count]


@op("_np_cumsum", "_npi_cumsum")
class NumpyCumsum(CumulativeSum):
    """Running totals along an axis, or over the flattened array."""

    inputs = ("data",)

    def relate(self, s: Relations, data: Type) -> Type:
        own = s.derived_dtype(lambda dtype: "int64" if dtype.kind == "b" else dtype, data)
        return s.tensor(along_or_flat(s, data, self.axis)[0], own if self.dtype is None else self.dtype)


@op("_npi_percentile")
class Percentile(Op):
    """The values below which `q` percent of the elements lie."""

    differentiable = False
    inputs = ("a", "q")
    axis: Shape | None = None
    interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = "linear"
    keepdims: bool = False
    q_scalar: float | None = None

    def input_names(self) -> tuple[str, ...]:
        return self.inputs[: 1 + (self.q_scalar is None)]

    def relate(self, s: Relations, a: Type, *q: Type) -> Type:
        for axis in distinct_axes(s, a, self.axis):
            s.check(lambda size: size > 0, [a.shape[axis]], "there is no percentile of nothing")
        dims = [*(q[0].shape if q else ()), *reduced_dims(s, a, self.axis, self.keepdims)]
        return s.tensor(dims, s.derived_dtype(float_dtype, a))

    def compute(self, env: Env, a: Array, *given: Array) -> Array:
        q = env.xp.asarray(given[0] if given else self.q_scalar, "float64")
        if not ((q >= 0) & (q <= 100)).all():
            raise BadArgument(f"a percentile lies between 0 and 100, but got {q}", op=self.name)
        wide = a.astype("float64")
        return env.xp.percentile(wide, q, self.axis, method=self.interpolation, keepdims=self.keepdims)


@op("_npi_diff")
class Diff(Op):
    """Differences between neighbours along an axis, taken `n` times."""

    at_least = {"n": 0}
    n: int = 1
    axis: int = -1

    def relate(self, s: Relations, data: Type) -> Type:
        dims, axis = along_or_flat(s, data, self.axis)
        dims[axis] = s.derived(lambda size: max(size - self.n, 0), [dims[axis]], f"{{}} - {self.n}")
        return s.tensor(dims, data.dtype)

    def expand(self, F: Functional, data: Operand) -> Operand:
        subtract = F._npi_not_equal if data.dtype == bool else F._npi_subtract
        later, earlier = (along(self.axis, data.ndim, part) for part in (slice(1, None), slice(-1)))
        for _ in range(self.n):
            data = subtract(data[later], data[earlier])
        return data


@op("_npi_ediff1d")
class FlatDiff(Op):
    """Differences between neighbours in the flattened array, between optional first and last values."""

    inputs = ("data", "to_begin", "to_end")
    switches = {"to_begin": "to_begin_arr_given", "to_end": "to_end_arr_given"}
    to_begin_arr_given: bool = False
    to_end_arr_given: bool = False
    to_begin_scalar: float | None = None
    to_end_scalar: float | None = None

    def relate(self, s: Relations, data: Type, *ends: Type) -> Type:
        middle = s.derived(lambda size: max(size - 1, 0), [s.product(data.shape)], "{} - 1")
        numbers = (self.to_begin_scalar is not None) + (self.to_end_scalar is not None)
        length = s.sum([middle, *(s.product(each.shape) for each in ends)], numbers)
        return s.tensor([length], s.same_dtype(data, *ends))

    def expand(self, F: Functional, data: Operand, *ends: Operand) -> Operand:
        def end(is_array: bool, position: int, number: float | None) -> list[Operand]:
            if is_array:
                return [flat(ends[position])]
            return [] if number is None else [F._npi_full(shape=(1,), value=number, dtype=data.dtype)]

        first = end(self.to_begin_arr_given, 0, self.to_begin_scalar)
        last = end(self.to_end_arr_given, -1, self.to_end_scalar)
        return F.concat(*first, F._npi_diff(flat(data)), *last, dim=0)


@op("_npi_polyval")
class Polynomial(Op):
    """The polynomial with the coefficients `p`, highest power first, at each `x`."""

    inputs = ("p", "x")

    def relate(self, s: Relations, p: Type, x: Type) -> Type:
        s.rank(p, 1)
        return s.like(x, s.derived_dtype(common_dtype, p, x))

    def expand(self, F: Functional, p: Operand, x: Operand) -> Operand:
        dtype = common_dtype(p.dtype, x.dtype)
        p, x = p.astype(dtype), x.astype(dtype)
        total = F.zeros_like(x)
        for position in range(p.shape[0]):
            total = total * x + p[position]
        return total


@op("_npi_interp")
class Interpolate(Op):
    """The piecewise linear function through the points (`xp`, `fp`), at each `x`."""

    differentiable = False
    inputs = ("xp", "fp", "x")
    left: float | None = None
    right: float | None = None
    period: float | None = None
    x_scalar: float = 0.0
    x_is_scalar: bool = False

    def validate(self) -> None:
        if self.period == 0:
            raise self.invalid("period must not be 0")

    def input_names(self) -> tuple[str, ...]:
        return self.inputs[: 3 - self.x_is_scalar]

    def relate(self, s: Relations, points: Type, values: Type, *x: Type) -> Type:
        s.check(lambda size: size > 0, s.rank(s.same_shape(points, values), 1), "a point is needed")
        return s.like(x[0], "float64") if x else s.tensor([], "float64")

    def compute(self, env: Env, points: Array, values: Array, *x: Array) -> Array:
        return env.xp.interp(x[0] if x else self.x_scalar, points, values, self.left, self.right, self.period)
