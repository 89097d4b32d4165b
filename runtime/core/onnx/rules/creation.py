"""Ops that make an array from numbers, from sizes, or by chance. Those that have no rule are constants."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...ops.creation import Filled, FilledLike
from ...ops.numpy_creation import Made
from ..sizes import NeedsNumber, varies
from ..terms import FLOAT32, FLOAT64, INT64, Term
from .table import names_of, rule


@rule(names_of(Made))
def constant(b: Any, op: Any) -> list[Term]:
    if op.sized:
        raise NeedsNumber
    return b.folded(op, [])


@rule(f"{names_of(Filled)} _full _npi_full")
def full(b: Any, op: Any) -> Term:
    return b.full(op.shape, op.fill if isinstance(op, Filled) else op.value, op.dtype).shaped(op.shape)


@rule(f"{names_of(FilledLike)} _npi_full_like")
def full_like(b: Any, op: Any, x: Term) -> Term:
    return b.full(x.shape, op.fill if isinstance(op, FilledLike) else op.fill_value, b.result.dtype)


def _spaced(b: Any, count: Any, start: Any, step: Any, repeat: Any = 1) -> Term:
    steps = b.arange(count)
    return (steps / repeat if varies(repeat) or repeat != 1 else steps).astype(FLOAT64) * step + start


@rule("_arange")
def arange(b: Any, op: Any) -> Term:
    start, stop = op._bounds()
    count = np.maximum(math.ceil((stop - start) / op.step), 0)
    return _spaced(b, count * op.repeat, start, op.step, op.repeat)


@rule("_contrib_arange_like")
def arange_like(b: Any, op: Any, x: Term) -> Term:
    shape = b.result.shape
    values = _spaced(b, math.prod(shape), op.start, op.step, op.repeat)
    return values if len(shape) == 1 else values.reshape(shape)


@rule("_linspace _npi_linspace")
def linspace(b: Any, op: Any) -> Term:
    values = _spaced(b, op.num, op.start, (op.stop - op.start) / np.maximum(op.num - op.endpoint, 1))
    return b.Where(
        (b.arange(op.num) + 1).equals(op.num) & b.constant(op.endpoint) & (b.arange(op.num) > 0),
        op.stop,
        values,
    )


@rule("_eye _npi_eye _npi_tri _npi_identity")
def eye(b: Any, op: Any) -> Term:
    if op.name == "_npi_identity":
        (rows, columns), offset = op.shape, 0
    else:
        is_square = op.M is None or (op.name == "_eye" and not varies(op.M) and op.M == 0)
        rows, columns, offset = op.N, op.N if is_square else op.M, op.k
    distance = b.arange(columns) - b.arange(rows).unsqueeze(1)
    return distance <= offset if op.name == "_npi_tri" else distance.equals(offset)


@rule("shape_array")
def shape_array(b: Any, op: Any, x: Term) -> Term:
    return b.vector(x.shape)


@rule("size_array")
def size_array(b: Any, op: Any, x: Term) -> Term:
    return b.vector([math.prod(x.shape)])


@rule("_contrib_index_array")
def index_array(b: Any, op: Any, x: Term) -> Term:
    axes = [axis % x.ndim for axis in op.axes or range(x.ndim)]
    grids = [b.arange(x.shape[axis]).unsqueeze(*range(1, x.ndim - axis)).expand(x.shape) for axis in axes]
    return b.stack(grids, -1)


@rule("_npi_diag_indices_from")
def diagonal_indices(b: Any, op: Any, x: Term) -> Term:
    return b.arange(x.shape[0]).expand([x.ndim, 1])


def _draws(b: Any, kind: str, shape: Any) -> Term:
    """Between 0 and 1, or standard normal."""
    return b.emit(f"Random{kind}Like", b.full(shape, 0, FLOAT32))


def _drawn(b: Any, name: str, shape: Any, first: Any, second: Any = None) -> Term:
    if "uniform" in name:
        return _draws(b, "Uniform", shape) * (second - first) + first
    if "normal" in name:
        return _draws(b, "Normal", shape) * second + first
    return -b.Log(1 - _draws(b, "Uniform", shape)) / first


@rule(
    " ".join(
        f"_random_{name}{like}" for name in ("uniform", "normal", "exponential") for like in ("", "_like")
    )
)
def random(b: Any, op: Any, *like: Term) -> Term:
    return _drawn(b, op.name, like[0].shape if like else op.shape, *op.parameters)


@rule("_sample_uniform _sample_normal _sample_exponential")
def sample(b: Any, op: Any, *arrays: Term) -> Term:
    shape = [*arrays[0].shape, *op.shape]
    parameters = [each.astype(FLOAT32).unsqueeze(*range(each.ndim, len(shape))) for each in arrays]
    return _drawn(b, op.name, shape, *parameters)


@rule("_random_randint")
def random_integers(b: Any, op: Any) -> Term:
    span = op.high - op.low
    return (_draws(b, "Uniform", op.shape).astype(FLOAT64) * span).astype(INT64).minimum(span - 1) + op.low


@rule("_draw_columns")
def draw_columns(b: Any, op: Any, chances: Term) -> Term:
    """ONNX takes logarithms, and gives int32."""
    return b.Multinomial(b.Log(chances.astype(FLOAT32)), sample_size=op.count, dtype="int32")


@rule("_shuffle")
def shuffle(b: Any, op: Any, x: Term) -> Term:
    if not x.ndim:
        return x
    keys = _draws(b, "Uniform", x.shape[:1])
    return x.at(0, b.TopK(keys, x.shape[:1], dtypes=[FLOAT32, INT64])[1])
