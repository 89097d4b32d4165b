"""The names of the ops that run in each precision by default."""

from __future__ import annotations

from ..core.execute.autocast import Autocast, Condition, Precision, makes_own_gradient
from ..core.ir.op import REGISTRY, Op
from ..core.ops.normalization import BatchNorm

__all__ = [
    "list_conditional_fp32_ops",
    "list_fp32_ops",
    "list_loss_output_functions",
    "list_lp16_fp32_ops",
    "list_lp16_ops",
    "list_lp16_use_fp32_params",
    "list_widest_type_cast",
]


def _running_in(target_dtype: object, *precisions: Precision) -> dict[str, type[Op]]:
    rules = Autocast(target_dtype)
    return {
        name: kind
        for name, kind in sorted(REGISTRY.items())
        if kind.inputs and not kind.is_internal and rules.precision_of(kind) in precisions
    }


def list_lp16_ops(target_dtype: object) -> list[str]:
    """The ops that run in `target_dtype`."""
    return list(_running_in(target_dtype, Precision.HALF))


def list_fp32_ops(target_dtype: object) -> list[str]:
    """The ops that run in float32."""
    return list(_running_in(target_dtype, Precision.SINGLE))


def list_widest_type_cast(target_dtype: object) -> list[str]:
    """The ops with several inputs that run in the widest of their dtypes."""
    found = _running_in(target_dtype, Precision.WIDEST)
    return [name for name, kind in found.items() if kind.variadic or len(kind.inputs) > 1]


def list_lp16_fp32_ops(target_dtype: object) -> list[str]:
    """The ops that run in the dtype that they are given."""
    widening = set(list_widest_type_cast(target_dtype))
    return [
        name for name in _running_in(target_dtype, Precision.WIDEST, Precision.GIVEN) if name not in widening
    ]


def list_conditional_fp32_ops(target_dtype: object) -> list[Condition]:
    """(op, attribute, values) for the ops that run in float32 with those settings."""
    return [(name, attribute, list(values)) for name, attribute, values in Autocast(target_dtype).conditions]


def list_loss_output_functions(target_dtype: object) -> list[str]:
    """The ops that make their own gradient, and so apply the loss scale themselves."""
    return [name for name, kind in _running_in(target_dtype, *Precision).items() if makes_own_gradient(kind)]


def list_lp16_use_fp32_params(target_dtype: object) -> dict[str, list[str]]:
    """For each op that has them, the inputs that stay float32 beside data of `target_dtype`."""
    found = _running_in(target_dtype, Precision.GIVEN)
    return {name: list(kind.inputs[1:]) for name, kind in found.items() if issubclass(kind, BatchNorm)}
