"""Reductions and ordering."""

from __future__ import annotations

from ...export.sizes import varies
from ...ops.reduce import ArgmaxChannel, ArgReduction, Norm, Reduction
from ...ops.sort import Sort, TopK
from ...ops.statistics import CumulativeSum
from ..code import Code, Default, attribute, named, torch
from ..tensors import Tensor, converted
from ..translator import Translator
from .table import legacy_shaped, one_or_each, rule, support

_METHODS = {"max": "amax", "min": "amin"}


@rule("sum _np_sum mean _npi_mean max _np_max min _np_min prod _np_prod nansum nanprod")
def reduce(b: Translator, op: Reduction, x: Tensor) -> Code:
    axes, function, dtype = sorted(op.axes(x.rank)), op.function, b.result.dtype
    natural = (
        dtype if dtype.kind == "f" or function in _METHODS else "float64" if function == "mean" else "int64"
    )
    out, keeps = x.astype(natural), Default(op.keepdims, False)
    if function.endswith("prod"):
        out = torch.where(torch.isnan(x), 1, out) if function == "nanprod" else out
        for axis in reversed(axes):
            out = out.prod(axis, keepdim=keeps)
    elif axes:
        is_whole = len(axes) == x.rank and not op.keepdims
        dims = [] if is_whole else [named(one_or_each(axes), "dim")]
        out = attribute(out, _METHODS.get(function, function))(*dims, keepdim=keeps)
    return legacy_shaped(b, b.cast(out, natural), x.rank - len(axes) * (not op.keepdims))


@rule("norm")
def norm(b: Translator, op: Norm, x: Tensor) -> Code:
    axes = op.axes(x.rank)
    settings = {"ord": Default(op.ord, 2), "dim": one_or_each(axes), "keepdim": Default(op.keepdims, False)}
    out = torch.linalg.vector_norm(x.floating(), **settings) if axes else x.floating().abs()
    out = b.cast(out, x.numpy_dtype if x.is_float else "float32")
    return legacy_shaped(b, out, x.rank - len(axes) * (not op.keepdims))


@rule("argmax argmin _npi_argmax _npi_argmin")
def arg_extreme(b: Translator, op: ArgReduction, x: Tensor) -> Code:
    method = attribute(x.astype("uint8") if x.numpy_dtype.kind == "b" else x, op.function)
    if op.axis is None:
        return legacy_shaped(b, b.cast(method(), "int64"), 0)
    out = b.cast(method(named(op.axis, "dim"), keepdim=Default(op.keepdims, False)), "int64")
    return legacy_shaped(b, out, x.rank - (not op.keepdims))


@rule("argmax_channel")
def argmax_channel(b: Translator, op: ArgmaxChannel, x: Tensor) -> Code:
    return b.cast(x.argmax(1), "int64")


@rule("cumsum _np_cumsum")
def cumsum(b: Translator, op: CumulativeSum, x: Tensor) -> Code:
    dtype, data = b.result.dtype, x.astype(b.result.dtype)
    out = data.flatten().cumsum(0) if op.axis is None else data.cumsum(named(op.axis, "dim"))
    return b.cast(out, dtype if dtype.kind == "f" else "int64")


@rule("sort argsort")
def sort(b: Translator, op: Sort, x: Tensor) -> Code:
    data, axis = (x.flatten(), -1) if op.axis is None else (x, op.axis)
    settings = {"dim": Default(axis, -1), "descending": Default(not op.is_ascend, False), "stable": True}
    return data.sort(**settings).values if op.name == "sort" else b.cast(data.argsort(**settings), "int64")


@rule("topk")
def topk(b: Translator, op: TopK, x: Tensor) -> Code | list[Code]:
    data, axis = (b.let(x.flatten()), 0) if op.axis is None else (x, op.axis)
    count = named(op.k, "k") if varies(op.k) or op.k >= 1 else None
    values, places = b.unpack(
        support("stable_topk")(data, count, dim=axis, descending=Default(not op.is_ascend, True)), 2
    )
    if op.ret_typ == "mask":
        return b.cast(torch.zeros_like(data).scatter(axis, places, 1).reshape_as(x), x.numpy_dtype)
    numbers = places if b.results[-1].dtype == "int64" else converted(places, b.results[-1].dtype)
    return [values, numbers] if op.ret_typ == "both" else values if op.ret_typ == "value" else numbers
