"""Random numbers. They have our distributions, but come from the stream of whatever runs the file."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...export.sizes import Extent, varies
from ...ir.op import Op
from ...ops.activation import Dropout
from ...ops.numpy_random import Bernoulli, NumpyRandint, Sampler
from ...ops.random import DrawColumns, Random, RandomIntegers, RandomLike, Sample, Shuffle
from ..terms import FLOAT32, FLOAT64, INT64, Term
from ..translator import Translator
from .table import rule


def _uniform(b: Translator, shape: Term | Sequence[Extent]) -> Term:
    """From 0, up to but excluding 1."""
    return b.RandomUniformLike(b.full(shape, 0, FLOAT32))


def _exponential(b: Translator, shape: Term | Sequence[Extent]) -> Term:
    return -b.Log((1 - _uniform(b, shape)).clip(2**-25, 1 - 2**-24))


# From (b, shape, *parameters), as `mx.np.random` has them.
_DRAWS: dict[str, Callable[..., Term]] = {
    "uniform": lambda b, n, low, high: _uniform(b, n) * (high - low) + low,
    "normal": lambda b, n, loc, scale: b.RandomNormalLike(b.full(n, 0, FLOAT32)) * scale + loc,
    "exponential": lambda b, n, scale: _exponential(b, n) * scale,
    "gumbel": lambda b, n, loc, scale: loc - b.Log(_exponential(b, n)) * scale,
    "laplace": lambda b, n, loc, scale: (_exponential(b, n) - _exponential(b, n)) * scale + loc,
    "logistic": lambda b, n, loc, scale: b.Log(_exponential(b, n) / _exponential(b, n)) * scale + loc,
    "rayleigh": lambda b, n, scale: b.Sqrt(_exponential(b, n) * 2) * scale,
    "weibull": lambda b, n, a: _exponential(b, n) ** (1 / a),
    "pareto": lambda b, n, a: b.Exp(_exponential(b, n) / a) - 1,
    "powerd": lambda b, n, a: _uniform(b, n) ** (1 / a),
}
_LEGACY = ("uniform", "normal", "exponential")


def _legacy(b: Translator, op: Op, shape: Sequence[Extent], parameters: Sequence[Term | float]) -> Term:
    name = op.name.split("_")[2]
    return _DRAWS[name](b, shape, *([1 / parameters[0]] if name == "exponential" else parameters))


@rule(" ".join(f"_random_{name}{like}" for name in _LEGACY for like in ("", "_like")))
def random(b: Translator, op: Random | RandomLike, *like: Term) -> Term:
    return _legacy(b, op, op.shape if isinstance(op, Random) else like[0].shape, op.parameters)


@rule(" ".join(f"_sample_{name}" for name in _LEGACY))
def sample(b: Translator, op: Sample, *arrays: Term) -> Term:
    shape = [*arrays[0].shape, *op.shape]
    return _legacy(b, op, shape, [x.astype(FLOAT32).unsqueeze(*range(x.ndim, len(shape))) for x in arrays])


@rule(" ".join(f"_npi_{name}" for name in (*_DRAWS, "uniform_n", "normal_n", "bernoulli")))
def numpy_random(b: Translator, op: Sampler, *arrays: Term) -> Term:
    given = op._values(arrays)  # type: ignore[arg-type]
    parameters, size = [b.lift(each, FLOAT32) for each in given], list(op.size or ())
    has_marker = bool(size) and not varies(size[0]) and size[0] == -2
    shape = b.vector(size[has_marker:])
    if has_marker or op.is_batched or op.size is None:
        shape = b.Concat(shape, b.Shape(sum(parameters[1:], parameters[0])), axis=0)
    if isinstance(op, Bernoulli):
        return _uniform(b, shape) < (b.Sigmoid(parameters[0]) if op.is_logit else parameters[0])
    return _DRAWS[op.name.split("_")[2]](b, shape, *parameters)


@rule("_random_randint _npi_random_randint")
def random_integers(b: Translator, op: RandomIntegers | NumpyRandint) -> Term:
    span = op.high - op.low
    fine = _uniform(b, op.shape).astype(FLOAT64) + _uniform(b, op.shape).astype(FLOAT64) * 2**-24
    return (fine * span).astype(INT64).minimum(span - 1) + op.low


@rule("_draw_columns")
def draw_columns(b: Translator, op: DrawColumns, chances: Term) -> Term:
    """ONNX takes logarithms, and gives int32."""
    return b.Multinomial(b.Log(chances.astype(FLOAT32)), sample_size=op.count, dtype="int32")


@rule("_shuffle")
def shuffle(b: Translator, op: Shuffle, x: Term) -> Term:
    if not x.ndim:
        return x
    return x.at(0, b.emit_all("TopK", [FLOAT32, INT64], _uniform(b, x.shape[:1]), x.shape[:1])[1])


@rule("Dropout")
def dropout(b: Translator, op: Dropout, x: Term) -> Term:
    if op.mode != "always" or (not varies(op.p) and op.p == 0):
        return x
    shared = [axis % x.ndim for axis in op.axes]
    draws = _uniform(b, [1 if axis in shared else size for axis, size in enumerate(x.shape)])
    return b.Where(draws >= op.p, x.floating() / (1 - op.p or 1), 0)
