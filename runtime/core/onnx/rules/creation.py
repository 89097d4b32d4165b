"""Ops that make an array from numbers or from sizes."""

from __future__ import annotations

import math

import numpy as np

from ...export.rule_table import names_of
from ...export.sizes import Extent, NeedsNumber, all_known, varies
from ...ir.op import Op
from ...ops.creation import Arange, Eye, Filled, FilledLike, Full, Linspace
from ...ops.numpy_creation import DiagonalIndices, FullLike, Identity
from ...ops.positions import ArangeLike, IndexArray, ShapeArray, SizeArray
from ..terms import FLOAT64, Number, Term
from ..translator import Translator
from .table import rule


@rule("_npi_logspace _npi_hanning _npi_hamming _npi_blackman _npi_indices _npi_tril_indices")
def constant(b: Translator, op: Op) -> list[Term]:
    if op.sized:
        raise NeedsNumber
    return b.folded(op, [])


@rule(f"{names_of(Filled)} _full _npi_full")
def full(b: Translator, op: Filled | Full) -> Term:
    return b.full(op.shape, op.fill if isinstance(op, Filled) else op.value, op.dtype).shaped(op.shape)


@rule(f"{names_of(FilledLike)} _npi_full_like")
def full_like(b: Translator, op: FilledLike | FullLike, x: Term) -> Term:
    return b.full(x.shape, op.fill if isinstance(op, FilledLike) else op.fill_value, b.result.dtype)


def _spaced(b: Translator, count: Extent, start: float, step: Number, repeat: Extent = 1) -> Term:
    steps = b.arange(count)
    return (steps / repeat if varies(repeat) or repeat != 1 else steps).astype(FLOAT64) * step + start


@rule("_arange")
def arange(b: Translator, op: Arange) -> Term:
    start, stop = op._bounds()
    count = np.maximum(math.ceil((stop - start) / op.step), 0)
    return _spaced(b, count * op.repeat, start, op.step, op.repeat)


@rule("_contrib_arange_like")
def arange_like(b: Translator, op: ArangeLike, x: Term) -> Term:
    shape = all_known(b.result.shape)
    values = _spaced(b, math.prod(shape), op.start, op.step, op.repeat)
    return values if len(shape) == 1 else values.reshape(shape)


@rule("_linspace _npi_linspace")
def linspace(b: Translator, op: Linspace) -> Term:
    values = _spaced(b, op.num, op.start, (op.stop - op.start) / np.maximum(op.num - op.endpoint, 1))
    return b.Where(
        (b.arange(op.num) + 1).equals(op.num) & b.constant(op.endpoint) & (b.arange(op.num) > 0),
        op.stop,
        values,
    )


@rule("_eye _npi_eye _npi_tri _npi_identity")
def eye(b: Translator, op: Eye | Identity) -> Term:
    if isinstance(op, Identity):
        (rows, columns), offset = op.shape, 0
    else:
        is_square = op.M is None or (op.name == "_eye" and not varies(op.M) and op.M == 0)
        rows, columns, offset = op.N, op.N if is_square else op.M, op.k
    distance = b.arange(columns) - b.arange(rows).unsqueeze(1)
    return distance <= offset if op.name == "_npi_tri" else distance.equals(offset)


@rule("shape_array")
def shape_array(b: Translator, op: ShapeArray, x: Term) -> Term:
    return b.vector(x.shape)


@rule("size_array")
def size_array(b: Translator, op: SizeArray, x: Term) -> Term:
    return b.vector([math.prod(x.shape)])


@rule("_contrib_index_array")
def index_array(b: Translator, op: IndexArray, x: Term) -> Term:
    axes = [axis % x.ndim for axis in op.axes or range(x.ndim)]
    grids = [b.arange(x.shape[axis]).unsqueeze(*range(1, x.ndim - axis)).expand(x.shape) for axis in axes]
    return b.stack(grids, -1)


@rule("_npi_diag_indices_from")
def diagonal_indices(b: Translator, op: DiagonalIndices, x: Term) -> Term:
    return b.arange(x.shape[0]).expand([x.ndim, 1])
