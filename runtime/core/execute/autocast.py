"""Automatic mixed precision: the precision that each op runs in, and the casts that this calls for."""

from __future__ import annotations

import enum
import functools
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from ..errors import BadArgument, suggestion
from ..ir.dtypes import FLOAT32, as_dtype, is_bfloat16, is_float, is_half
from ..ir.op import REGISTRY, Op, schema_of
from ..ops.precision import CommonFloatCast, FloatCast, widest

Item = TypeVar("Item")
Condition = tuple[str, str, Sequence[str]]  # an op, one of its attributes, and values of that


class Precision(enum.Enum):
    """The precision that AMP gives an op's inputs."""

    HALF = enum.auto()  # the target dtype
    SINGLE = enum.auto()  # float32
    WIDEST = enum.auto()  # that of its widest input
    GIVEN = enum.auto()  # nothing is cast


class Scaler(Protocol):
    """What AMP needs of a loss scaler."""

    @property
    def loss_scale(self) -> float: ...


# Sums of many products, which accumulate in float32 and are rounded once.
_PRODUCTS = "Convolution FullyConnected"
_FLOAT16_PRODUCTS = "Deconvolution RNN _npi_matmul _npi_einsum"
# Their results leave float16's range, or are sums in which small terms would vanish.
_SENSITIVE = """exp expm1 log log2 log10 log1p log_sigmoid mish square reciprocal rsqrt rcbrt tan sinh cosh
arcsin arccos arctanh erfinv gamma gammaln digamma smooth_l1 _power _power_scalar _rpower_scalar
broadcast_power _rdiv_scalar _hypot _hypot_scalar broadcast_hypot sum nansum mean prod nanprod cumsum norm
moments topk softmax softmin log_softmax masked_softmax masked_log_softmax SoftmaxActivation
softmax_cross_entropy CTCLoss LayerNorm GroupNorm InstanceNorm L2Normalization LRN make_loss MakeLoss
SoftmaxOutput SVMOutput LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput _np_sum _np_prod
_np_cumsum _npi_mean _npi_average _npi_std _npi_var _npi_exp _npi_expm1 _npi_log _npi_log2 _npi_log10
_npi_log1p _npi_logaddexp _npi_square _npi_reciprocal _npi_power _npi_power_scalar _npi_rpower_scalar
_npi_rtrue_divide_scalar _npi_norm"""
# Whole families of those: factorizations, densities, and ops on the coordinates of boxes.
_SENSITIVE_MODULES = "linalg numpy_linalg densities boxes multibox proposals roi"
_SENSITIVE_SETTINGS: tuple[Condition, ...] = (
    ("Activation", "act_type", ["softrelu"]),
    ("LeakyReLU", "act_type", ["elu", "selu"]),
)
# They convert, copy or assign, or have float32 parameters by design, or are the user's code.
_UNTOUCHED = """Cast amp_cast amp_multicast cast_storage _copy BlockGrad zeros_like ones_like _npi_full_like
shape_array size_array all_finite multi_all_finite multi_sum_sq _index_assign _slice_assign_scalar BatchNorm
_contrib_BatchNormWithReLU _contrib_SyncBatchNorm _function"""
_UNTOUCHED_MODULES = "updates control_flow regions fused_products quantize quantized_layers quantized_regions"
# bfloat16 has 8 bits of precision, so all but these run in float32.
_BFLOAT16_SAFE = """Activation LeakyReLU Pooling relu tanh abs sqrt square clip Concat stack add_n where dot
batch_dot elemwise_add elemwise_sub elemwise_mul elemwise_div broadcast_add broadcast_sub broadcast_div
broadcast_maximum broadcast_minimum _npi_add _npi_subtract _npi_multiply _npi_concatenate"""
# Inputs that hold positions, counts or only a shape. Rounding would change what they mean.
_NOT_OPERANDS = frozenset(
    {"indices", "index", "index_vector", "ind", "obj", "condition", "mask", "length", "sequence_length"}
    | {"valid_length", "data_lengths", "label_lengths", "dilation", "shape_like", "like"}
)
_ONLY_OPERAND = {"Embedding": 1, "reshape_like": 0, "broadcast_like": 0, "_index": 0}


def _family(kind: type[Op]) -> str:
    return kind.__module__.rpartition(".")[2]


@functools.cache
def default_precision(kind: type[Op], for_bfloat16: bool) -> Precision:
    name = getattr(kind, "name", "")
    if name in _UNTOUCHED.split() or _family(kind) in _UNTOUCHED_MODULES.split():
        return Precision.GIVEN
    if name in _PRODUCTS.split():
        return Precision.HALF
    if for_bfloat16:
        return Precision.WIDEST if name in _BFLOAT16_SAFE.split() else Precision.SINGLE
    if name in _FLOAT16_PRODUCTS.split():
        return Precision.HALF
    is_sensitive = name in _SENSITIVE.split() or _family(kind) in _SENSITIVE_MODULES.split()
    return Precision.SINGLE if is_sensitive else Precision.GIVEN if name == "Custom" else Precision.WIDEST


def _operand_positions(op: Op, count: int) -> Sequence[int]:
    if op.name in _ONLY_OPERAND:
        return [_ONLY_OPERAND[op.name]]
    if op.variadic:
        return range(count)
    return [index for index, name in enumerate(op.input_names()[:count]) if name not in _NOT_OPERANDS]


def _op_named(name: str, argument: str) -> type[Op]:
    if name not in REGISTRY:
        problem = f"{argument} names {name!r}, which is not an operator.{suggestion(str(name), REGISTRY)}"
        raise BadArgument(problem, argument=argument)
    return REGISTRY[name]


class Autocast:
    """A mixed-precision policy.

    It runs `half_ops` in `target`, and `single_ops` and the ops that meet a condition in float32.

    A list that is None is the default one. A list that is given replaces it.
    """

    def __init__(
        self,
        target: object,
        half_ops: Iterable[str] | None = None,
        single_ops: Iterable[str] | None = None,
        conditions: Iterable[Condition] | None = None,
    ) -> None:
        self.target = as_dtype(target)
        if not is_half(self.target):
            raise BadArgument(
                f"target_dtype must be float16 or bfloat16, not {self.target}", argument="target_dtype"
            )
        self.scaler: Scaler | None = None  # whose scale the ops that make their own gradient take on
        self.conditions = list(_SENSITIVE_SETTINGS if conditions is None else conditions)
        self._conditions = [
            (_op_named(name, "conditional_fp32_ops"), attribute, set(map(str, values)))
            for name, attribute, values in self.conditions
        ]
        half = {_op_named(name, "the list of ops for target_dtype") for name in half_ops or ()}
        single = {_op_named(name, "fp32_ops") for name in single_ops or ()}
        if both := sorted(kind.name for kind in half & single):
            raise BadArgument(f"{', '.join(both)} cannot run in both {self.target} and float32")
        self._chosen = dict.fromkeys(half, Precision.HALF) | dict.fromkeys(single, Precision.SINGLE)
        self._replaced = {Precision.HALF: half_ops is not None, Precision.SINGLE: single_ops is not None}

    def precision_of(self, kind: type[Op]) -> Precision:
        if kind in self._chosen:
            return self._chosen[kind]
        default = default_precision(kind, is_bfloat16(self.target))
        return Precision.WIDEST if self._replaced.get(default) else default

    def _precision_with_settings(self, op: Op) -> Precision:
        for kind, attribute, values in self._conditions:
            if type(op) is kind and str(getattr(op, attribute, None)) in values:
                return Precision.SINGLE
        return self.precision_of(type(op))

    def cast_inputs(
        self,
        op: Op,
        inputs: Sequence[Item],
        dtype_of: Callable[[Item], np.dtype | None],
        apply: Callable[[Op, Sequence[Item]], Sequence[Item]],
        precision: Precision | None = None,
    ) -> Sequence[Item]:
        """`inputs` as `op` is to get them. `dtype_of` may not know, and `apply(cast, items)` makes a cast.

        Integers and float64 are left as they are. `precision` overrides the op's own.
        """
        precision = precision or self._precision_with_settings(op)
        if precision is Precision.GIVEN:
            return inputs
        positions = _operand_positions(op, len(inputs))
        if precision is Precision.WIDEST and len(positions) < 2:
            return inputs
        dtypes = {at: dtype_of(inputs[at]) for at in positions}
        unknown = [at for at, dtype in dtypes.items() if dtype is None]
        floats = {at: dtype for at, dtype in dtypes.items() if dtype is not None and is_float(dtype)}
        result = list(inputs)
        if precision is Precision.WIDEST:
            if unknown:
                places = sorted([*unknown, *floats])
                common = apply(CommonFloatCast(num_outputs=len(places)), [inputs[at] for at in places])
                return [dict(zip(places, common)).get(at, each) for at, each in enumerate(inputs)]
            if not any(map(is_half, floats.values())):
                return inputs
            wanted = widest(list(floats.values()))
        else:
            wanted = self.target if precision is Precision.HALF else FLOAT32
        for at in sorted(
            unknown + [at for at, each in floats.items() if each != wanted and each.itemsize < 8]
        ):
            (result[at],) = apply(FloatCast(dtype=wanted), [inputs[at]])
        return result

    def with_scaled_gradient(self, op: Op, is_traced: bool) -> Op:
        """An op such as `SoftmaxOutput` ignores the gradient that it is given, and so the loss's scale."""
        if self.scaler is None or not makes_own_gradient(type(op)) or op.given.get("out_grad"):
            return op
        if is_traced:
            logging.warning("%s cannot follow the loss scale in a graph: call it outside the block", op.name)
            return op
        return op.replace(grad_scale=op.given.get("grad_scale", 1.0) * self.scaler.loss_scale)


def makes_own_gradient(kind: type[Op]) -> bool:
    return "grad_scale" in schema_of(kind)
