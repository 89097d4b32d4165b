"""Ops that make a tensor from numbers or from sizes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...export.rule_table import names_of
from ...ops.creation import Filled, FilledLike
from ..code import DEVICE, Code, Default, named, torch
from ..tensors import Tensor
from .table import Translator, equals, rule


def _filler(fill: Any, ending: str = "") -> tuple[Code, list[Code]]:
    kind = "zeros" if equals(fill, 0) else "ones" if equals(fill, 1) else "full"
    return getattr(torch, kind + ending), [named(fill, "value")] * (kind == "full")


@rule(f"{names_of(Filled)} _full _npi_full")
def full(b: Translator, op: Any) -> Tensor:
    function, fill = _filler(value := op.fill if isinstance(op, Filled) else op.value)
    placed = b.placed() | ({"dtype": op.dtype} if fill else {})
    made = b.tensor(function(named(tuple(op.shape), "shape"), *fill, **placed), b.result.example, op.dtype)
    made.is_zeros = equals(value, 0)
    return made


@rule(f"{names_of(FilledLike)} _npi_full_like")
def full_like(b: Translator, op: Any, x: Tensor) -> Code:
    function, fill = _filler(op.fill if isinstance(op, FilledLike) else op.fill_value, "_like")
    return function(
        x, *fill, dtype=Default(None if b.result.dtype == x.numpy_dtype else b.result.dtype, None)
    )


def _whole(number: Any) -> Any:
    return int(number) if type(number) is float and number.is_integer() else number


@rule("_arange")
def arange(b: Translator, op: Any) -> Code:
    start, stop = op._bounds()
    bounds = {"start": start, "stop": stop, "step": op.step}
    if equals(op.step, 1):
        bounds = {"stop": stop} if equals(start, 0) else {"start": start, "stop": stop}
    arguments = [named(_whole(value), name) for name, value in bounds.items()]
    is_exact = op.dtype.kind == "f" or all(isinstance(_whole(each), int) for each in bounds.values())
    dtype = op.dtype if is_exact else np.dtype("float64")
    out = b.cast(torch.arange(*arguments, dtype=dtype, device=DEVICE), dtype)
    return out if equals(op.repeat, 1) else out.repeat_interleave(named(op.repeat, "repeats"))


@rule("_contrib_arange_like")
def arange_like(b: Translator, op: Any, x: Tensor) -> Code:
    dtype = x.numpy_dtype if x.is_float else np.dtype("float64")
    out = torch.arange(x.numel() if op.axis is None else x.shape[op.axis], dtype=dtype, device=DEVICE)
    out = out if equals(op.repeat, 1) else out // op.repeat
    out = out if equals(op.step, 1) else out * named(op.step, "step")
    out = b.cast(out if equals(op.start, 0) else out + named(op.start, "start"), dtype)
    return out.reshape_as(x) if op.axis is None else out


@rule("shape_array")
def shape_array(b: Translator, op: Any, x: Tensor) -> Code:
    return torch.tensor(x.shape, dtype=np.dtype("int64"), device=DEVICE)


@rule("size_array")
def size_array(b: Translator, op: Any, x: Tensor) -> Code:
    return torch.tensor([x.numel()], device=DEVICE)
