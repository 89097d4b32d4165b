"""The quantized forms of single ops. Each takes the ranges of its quantized inputs after the inputs."""

from __future__ import annotations

from typing import ClassVar, Literal

from ..ir.op import lookup
from ._common import FLOAT32, Array, Env, Relations, Type, op
from ._int8 import (
    INT8,
    INT32,
    LEVELS,
    UINT8,
    Calibrated,
    FormOf,
    Quantized,
    as_real,
    dequantized,
    divided,
    exactly,
    expect_ranges,
    int32_results,
    limit_of,
    quantized,
    ranges_of,
    rounded,
    step_of,
    with_range,
)
from .convolution import Convolution
from .dense import FullyConnected
from .gather import Embedding
from .layout import Concat, Transpose
from .normalization import BatchNorm, per_channel
from .numpy_joining import CodedReshape
from .pooling import Pooling
from .reshape import Flatten, Reshape


class _KeepsRange(FormOf, Quantized):
    """The plain op, applied to the integers."""

    inputs: ClassVar[tuple[str, ...]] = ("data", *ranges_of(["data"]))

    def relate(self, s: Relations, data: Type, *ends: Type) -> list[Type]:
        expect_ranges(s, ends)
        return with_range(s, self.plain.relate(s, as_real(s, data)), data.dtype)

    def compute(self, env: Env, data: Array, *ends: Array) -> list[Array]:
        return [self.plain.compute(env, data), *ends]


@op("_contrib_quantized_flatten", npx="quantized_flatten")
class QuantizedFlatten(_KeepsRange, of=Flatten):
    """Flatten quantized data."""


@op("_contrib_quantized_reshape")
class QuantizedReshape(_KeepsRange, of=Reshape):
    """Reshape quantized data."""


@op("_contrib_quantized_transpose")
class QuantizedTranspose(_KeepsRange, of=Transpose):
    """Transpose quantized data."""


@op("_npx_quantized_reshape", npx="quantized_reshape")
class QuantizedCodedReshape(_KeepsRange, of=CodedReshape):
    """Reshape quantized data, as `npx.reshape` does."""


@op("_npx_quantized_transpose", npx="quantized_transpose")
class QuantizedNumpyTranspose(_KeepsRange, of=lookup("_np_transpose")):
    """Transpose quantized data, as `np.transpose` does."""


@op("_contrib_quantized_pooling", npx="quantized_pooling")
class QuantizedPooling(_KeepsRange, of=Pooling):
    """Pool quantized data. An average is rounded to the nearest integer."""

    def validate(self) -> None:
        super().validate()
        if self.plain.pool_type not in ("max", "avg"):
            raise self.invalid(f"pool_type must be 'max' or 'avg', not {self.plain.pool_type!r}")

    def compute(self, env: Env, data: Array, *ends: Array) -> list[Array]:
        return [rounded(env.xp, self.plain.compute(env, data.astype(FLOAT32)), env.dtype), *ends]


@op("_contrib_quantized_act", npx="quantized_act")
class QuantizedActivation(Quantized):
    """Rectify quantized data."""

    inputs = _KeepsRange.inputs
    act_type: Literal["relu"]

    def relate(self, s: Relations, data: Type, *ends: Type) -> list[Type]:
        expect_ranges(s, ends)
        return with_range(s, as_real(s, data), data.dtype)

    def compute(self, env: Env, data: Array, *ends: Array) -> list[Array]:
        return [env.xp.maximum(data, 0), *ends]


@op("_contrib_quantized_embedding", npx="quantized_embedding")
class QuantizedEmbedding(FormOf, Quantized, of=Embedding):
    """Look up rows of an int8 table."""

    inputs = ("data", "weight", *ranges_of(["weight"]))

    def relate(self, s: Relations, data: Type, weight: Type, *ends: Type) -> list[Type]:
        expect_ranges(s, ends)
        return with_range(s, self.plain.relate(s, data, as_real(s, weight, INT8)), INT8)

    def compute(self, env: Env, data: Array, weight: Array, *ends: Array) -> list[Array]:
        return [self.plain.compute(env, data, weight), *ends]


class _Layer(FormOf, Quantized):
    """Weights and bias are int8, and the sums int32."""

    inputs = ("data", "weight", "bias", *ranges_of(["data", "weight", "bias"]))

    def input_names(self) -> tuple[str, ...]:
        return (*self.plain.input_names(), *ranges_of(self.plain.input_names()))

    def relate(self, s: Relations, data: Type, *others: Type) -> list[Type]:
        count = len(others) // 3
        expect_ranges(s, others[count:])
        learned = [as_real(s, each, INT8) for each in others[:count]]
        return with_range(s, self.plain.relate(s, as_real(s, data), *learned), INT32)

    def compute(self, env: Env, *arrays: Array) -> list[Array]:
        xp, count = env.xp, len(arrays) // 3
        (data, weight, *bias), ends = arrays[:count], arrays[count:]
        step = step_of(xp, data, *ends[:2]) * step_of(xp, weight, *ends[2:4])
        # The bias is added to the sums, so it takes their scale.
        bias = [xp.trunc(divided(xp, dequantized(xp, each, *ends[4:]), step)) for each in bias]
        return int32_results(xp, exactly(self.plain, env, data, weight, *bias), step, data.dtype, INT8)


@op("_contrib_quantized_conv", npx="quantized_conv")
class QuantizedConvolution(_Layer, of=Convolution):
    """Convolve quantized data."""


@op("_contrib_quantized_fully_connected", npx="quantized_fully_connected")
class QuantizedDense(_Layer, of=FullyConnected):
    """Apply a dense layer to quantized data."""


@op("_contrib_quantized_batch_norm")
class QuantizedBatchNorm(FormOf, Calibrated, of=BatchNorm):
    """Normalize quantized data by the moving statistics, into int8 of the calibrated range."""

    inputs = (*BatchNorm.inputs, *ranges_of(["data"]))

    def validate(self) -> None:
        super().validate()
        if not self.is_calibrated:
            raise self.invalid("it needs min_calib_range and max_calib_range")

    def relate(self, s: Relations, data: Type, *others: Type) -> list[Type]:
        expect_ranges(s, others[4:])
        return self.result_types(s, self.plain.relate(s, as_real(s, data), *others[:4])[0])

    def compute(self, env: Env, data: Array, *others: Array) -> list[Array]:
        factor, shift = affine_form(self.plain, *others[:4])
        factor, shift = (per_channel(each, self.plain.axis, data.ndim) for each in (factor, shift))
        return self.results(env, dequantized(env.xp, data, *others[4:]) * factor + shift)


def affine_form(norm: BatchNorm, gamma: Array, beta: Array, mean: Array, variance: Array) -> list[Array]:
    """The factor and the shift that `norm` applies to each channel in inference."""
    # Rounded once, as in MXNet: the last bit decides whether a folded filter's extreme becomes -127 or -128.
    deviation = (variance.astype("float64") + norm.eps) ** 0.5
    factor = ((1 if norm.fix_gamma else gamma) / deviation).astype(FLOAT32)
    return [factor, beta - mean * factor]


@op("_contrib_quantized_concat")
class QuantizedConcat(FormOf, Quantized, of=Concat):
    """Join `num_args` quantized arrays, on the scale of the widest range."""

    variadic, spells_num_args = True, False
    num_args: int

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        if len(inputs) != 3 * self.num_args:
            s.fail(
                f"{self.num_args} arrays and their ranges are {3 * self.num_args} inputs, not {len(inputs)}"
            )
        parts = inputs[: self.num_args]
        expect_ranges(s, inputs[self.num_args :])
        dtype = s.derived_dtype(lambda *dtypes: INT8 if INT8 in dtypes else UINT8, *parts)
        return with_range(s, self.plain.relate(s, *[as_real(s, each) for each in parts]), dtype)

    def compute(self, env: Env, *inputs: Array) -> list[Array]:
        xp, count = env.xp, self.num_args
        lows, highs = inputs[count::2], inputs[count + 1 :: 2]
        low, high = xp.minimum(xp.concatenate(lows).min(), 0), xp.concatenate(highs).max()
        parts = [dequantized(xp, *each) for each in zip(inputs, lows, highs)]
        return [quantized(xp, self.plain.compute(env, *parts), limit_of(xp, low, high), env.dtype), low, high]


class _Elementwise(Calibrated):
    inputs = ("lhs", "rhs", "lhs_min", "lhs_max", "rhs_min", "rhs_max")

    def _operands(self, s: Relations, lhs: Type, rhs: Type, *ends: Type) -> Type:
        expect_ranges(s, ends)
        return s.same_shape(as_real(s, lhs), as_real(s, rhs))


@op("_contrib_quantized_elemwise_add", npx="quantized_elemwise_add")
class QuantizedAdd(_Elementwise):
    """Add two quantized arrays of one shape."""

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        dtype = s.derived_dtype(lambda *dtypes: INT8 if INT8 in dtypes else UINT8, *inputs[:2])
        return self.result_types(s, self._operands(s, *inputs), dtype)

    def compute(self, env: Env, lhs: Array, rhs: Array, *ends: Array) -> list[Array]:
        xp = env.xp
        total = dequantized(xp, lhs, *ends[:2]) + dequantized(xp, rhs, *ends[2:])
        limit = limit_of(xp, *ends[:2]) + limit_of(xp, *ends[2:])
        return self.results(env, total, limit.astype("float64") / LEVELS[INT32])


@op("_contrib_quantized_elemwise_mul", npx="quantized_elemwise_mul")
class QuantizedMultiply(_Elementwise):
    """Multiply two quantized arrays of one shape."""

    enable_float_output: bool = False

    def relate(self, s: Relations, *inputs: Type) -> list[Type]:
        return self.result_types(s, self._operands(s, *inputs))

    def compute(self, env: Env, lhs: Array, rhs: Array, *ends: Array) -> list[Array]:
        step = step_of(env.xp, lhs, *ends[:2]) * step_of(env.xp, rhs, *ends[2:])
        product = lhs.astype("float64") * rhs * step
        if self.is_calibrated and not self.gives_floats:  # This op alone rounds towards zero.
            unit = limit_of(env.xp, *self.calibrated_range(env.xp)) / LEVELS[INT8]
            product = env.xp.trunc(divided(env.xp, product, unit)) * unit
        return self.results(env, product, step, lhs.dtype, rhs.dtype)
