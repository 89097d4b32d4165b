"""Ops that make a tensor from numbers or from sizes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...export.rule_table import names_of
from ...export.sizes import Extent, varies
from ...ops.creation import Arange, Eye, Filled, FilledLike, Full, Linspace
from ...ops.numpy_creation import DiagonalIndices, FullLike, Identity, Indices, Logspace, Taper, TrilIndices
from ...ops.positions import ArangeLike, IndexArray, ShapeArray, SizeArray
from ..code import DEVICE, Code, Default, attribute, named, torch
from ..tensors import Tensor
from ..translator import Translator
from .table import equals, rule, scaled, shifted


def _filler(fill: float, ending: str = "") -> tuple[Code, list[Code]]:
    kind = "zeros" if equals(fill, 0) else "ones" if equals(fill, 1) else "full"
    return attribute(torch, kind + ending), [named(fill, "value")] * (kind == "full")


@rule(f"{names_of(Filled)} _full _npi_full")
def full(b: Translator, op: Filled | Full) -> Tensor:
    function, fill = _filler(value := op.fill if isinstance(op, Filled) else op.value)
    placed = b.placed() | ({"dtype": op.dtype} if fill else {})
    made = b.tensor(function(named(tuple(op.shape), "shape"), *fill, **placed), b.result.example, op.dtype)
    made.is_zeros = equals(value, 0)
    return made


@rule(f"{names_of(FilledLike)} _npi_full_like")
def full_like(b: Translator, op: FilledLike | FullLike, x: Tensor) -> Code:
    function, fill = _filler(op.fill if isinstance(op, FilledLike) else op.fill_value, "_like")
    return function(
        x, *fill, dtype=Default(None if b.result.dtype == x.numpy_dtype else b.result.dtype, None)
    )


def _whole(number: float) -> float:
    return int(number) if type(number) is float and number.is_integer() else number


@rule("_arange")
def arange(b: Translator, op: Arange) -> Code:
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
def arange_like(b: Translator, op: ArangeLike, x: Tensor) -> Code:
    dtype = x.numpy_dtype if x.is_float else np.dtype("float64")
    out = torch.arange(x.numel() if op.axis is None else x.shape[op.axis], dtype=dtype, device=DEVICE)
    out = out if equals(op.repeat, 1) else out // op.repeat
    out = b.cast(shifted(scaled(out, op.step, "step"), op.start, "start"), dtype)
    return out.reshape_as(x) if op.axis is None else out


@rule("shape_array")
def shape_array(b: Translator, op: ShapeArray, x: Tensor) -> Code:
    return torch.tensor(x.shape, dtype=np.dtype("int64"), device=DEVICE)


@rule("size_array")
def size_array(b: Translator, op: SizeArray, x: Tensor) -> Code:
    return torch.tensor([x.numel()], device=DEVICE)


def _exact(b: Translator) -> np.dtype:
    """The dtype in which to make fractions for the result."""
    return b.result.dtype if b.result.dtype.kind == "f" else np.dtype("float64")


@rule("_linspace _npi_linspace _npi_logspace")
def linspace(b: Translator, op: Linspace) -> Code:
    count, dtype = named(op.num if op.endpoint else op.num + 1, "steps"), _exact(b)
    out = torch.linspace(named(op.start, "start"), named(op.stop, "stop"), count, **b.placed(dtype))
    out = out if op.endpoint else out[:-1]
    return b.cast(named(op.base, "base") ** out if isinstance(op, Logspace) else out, dtype)


@rule("_npi_hanning _npi_hamming _npi_blackman")
def window(b: Translator, op: Taper) -> Code:
    function, dtype = attribute(torch, f"{op.function.replace('hanning', 'hann')}_window"), _exact(b)
    size = op.M if varies(op.M) else max(op.M, 0)
    return b.cast(function(named(size, "size"), periodic=False, **b.placed(dtype)), dtype)


@rule("_eye _npi_eye _npi_tri")
def eye(b: Translator, op: Eye) -> Code:
    is_square = op.M is None or (op.name == "_eye" and equals(op.M, 0))
    rows, columns = named(op.N, "rows"), named(op.N if is_square else op.M, "columns")
    if op.name != "_npi_tri" and equals(op.k, 0):
        return torch.eye(rows, *[columns] * (not is_square), **b.placed())
    lower = torch.ones(rows, columns, **b.placed()).tril(diagonal=Default(op.k, 0))
    return lower if op.name == "_npi_tri" else lower.triu(diagonal=op.k)


@rule("_npi_identity")
def identity(b: Translator, op: Identity) -> Code:
    return torch.eye(named(op.shape[0], "size"), **b.placed())


def _grids(sizes: Sequence[Extent]) -> Code:
    return torch.meshgrid(
        *(torch.arange(named(size, "size"), device=DEVICE) for size in sizes), indexing="ij"
    )


@rule("_npi_indices")
def indices(b: Translator, op: Indices) -> Code:
    return b.cast(torch.stack(_grids(op.dimensions)), "int64")


@rule("_contrib_index_array")
def index_array(b: Translator, op: IndexArray, x: Tensor) -> Code:
    places = torch.stack(_grids(x.sizes), dim=-1)
    return places[..., list(op.axes)] if op.axes else places


@rule("_npi_tril_indices")
def tril_indices(b: Translator, op: TrilIndices) -> list[Code]:
    return b.unpack(torch.tril_indices(op.n, op.m, offset=Default(op.k, 0), device=DEVICE), 2)


@rule("_npi_diag_indices_from")
def diagonal_indices(b: Translator, op: DiagonalIndices, x: Tensor) -> Code:
    return torch.arange(x.shape[0], device=DEVICE).expand(x.rank, -1)
