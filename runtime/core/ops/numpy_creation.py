"""`mx.np` ops that make an array from attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..compat.dialect import dialect
from ._bases import Made
from ._common import FLOAT32, Array, DType, Env, Op, Relations, Scalar, Shape, Type, derive, op
from .creation import Eye, Full, Linspace

# 2.0 writes a number once for each kind, and says in `value_type` which of them counts.
_KINDS = ("int", "uint", "double")


class Tripled(Op):
    """The base of ops whose numbers MXNet 2.0 writes three times: as int, uint and double.

    `patterns` gives their names there.
    """

    patterns: ClassVar[dict[str, str]]

    def __init__(self, **attributes: object) -> None:
        if "value_type" in attributes:
            chosen = dict(zip("012", _KINDS)).get(str(attributes.pop("value_type")), "")
            for name, pattern in self.patterns.items():
                by_kind = {kind: attributes.pop(pattern.format(kind), None) for kind in _KINDS}
                attributes[name] = by_kind.get(chosen)
        super().__init__(**attributes)

    def spelled(self) -> dict[str, str]:
        spelled = super().spelled()
        if dialect.gluon2:
            chosen = (
                "int" if all(isinstance(getattr(self, name), int) for name in self.patterns) else "double"
            )
            for name, pattern in self.patterns.items():
                text = spelled.pop(name)
                spelled |= {pattern.format(kind): text if kind == chosen else "0" for kind in _KINDS}
            spelled["value_type"] = str(_KINDS.index(chosen))
        return spelled


@op("_npi_full")
class NumpyFull(Tripled, Full):
    """An array that holds `value` throughout."""

    zero_is_unknown = False
    patterns = {"value": "{}_value"}


@op("_npi_full_like")
class FullLike(Op):
    """An array of the input's shape that holds `fill_value` throughout."""

    differentiable, ignored = False, frozenset({"ctx"})
    fill_value: Scalar
    dtype: DType | None = None

    def relate(self, s: Relations, data: Type) -> Type:
        return data if self.dtype is None else s.like(data, self.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.full(data.shape, env.xp.asarray(np.asarray(self.fill_value), env.dtype))


@op("_npi_eye")
class NumpyEye(Eye):
    """A matrix with ones on its `k`th diagonal."""

    M: int | None = None  # type: ignore[assignment]

    def relate(self, s: Relations) -> Type:
        return s.tensor([s.size(self.N, "N"), s.size(self.N if self.M is None else self.M, "M")], self.dtype)


@op("_npi_tri")
class Tri(NumpyEye):
    """A matrix with ones on and below its `k`th diagonal."""

    def compute(self, env: Env) -> Array:
        return env.xp.tri(*env.shape, self.k, env.dtype)


@op("_npi_identity")
class Identity(Made):
    """The identity matrix."""

    shape: Shape
    dtype: DType = FLOAT32

    def relate(self, s: Relations) -> Type:
        return s.tensor([s.size(size, "shape") for size in self.shape], self.dtype)

    def compute(self, env: Env) -> Array:
        return env.xp.eye(*env.shape)


class Spaced(Linspace):
    """The base of `mx.np`'s evenly spaced values, of which there are 50 by default."""

    num: int = 50


@op("_npi_linspace")
class NumpyLinspace(Tripled, Spaced):
    """`num` evenly spaced values from `start` to `stop`."""

    patterns = {"start": "start_{}", "stop": "stop_{}"}


@op("_npi_logspace")
class Logspace(Spaced):
    """`base` to the power of `num` evenly spaced values from `start` to `stop`."""

    base: float = 10.0

    def compute(self, env: Env) -> Array:
        powers: Array = self.base ** super().compute(env)
        return powers


class Taper(Made):
    """A window function of `M` points."""

    function: ClassVar[str]
    M: int
    dtype: DType = FLOAT32

    def relate(self, s: Relations) -> Type:
        return s.tensor([s.size(max(self.M, 0), "M")], self.dtype)

    def compute(self, env: Env) -> Array:
        window: Array = getattr(env.xp, self.function)(self.M)
        return window


for _name in ("hanning", "hamming", "blackman"):
    derive(Taper, f"_npi_{_name}", function=_name)


@op("_npi_indices")
class Indices(Made):
    """For each axis of a grid, every position's index along it."""

    dimensions: Shape
    dtype: DType = np.dtype("int32")

    def relate(self, s: Relations) -> Type:
        return s.tensor(
            [len(self.dimensions), *(s.size(n, "dimensions") for n in self.dimensions)], self.dtype
        )

    def compute(self, env: Env) -> Array:
        return env.xp.indices(self.dimensions)


@op("_npi_tril_indices")
class TrilIndices(Made):
    """The rows and the columns of the lower triangle of an `n` by `m` matrix."""

    output_count = 2
    n: int
    k: int = 0
    m: int

    def relate(self, s: Relations) -> list[Type]:
        count = sum(min(max(row + self.k + 1, 0), self.m) for row in range(self.n))
        return [s.tensor([count], "int64")] * 2

    def compute(self, env: Env) -> Array | Sequence[Array]:
        return env.xp.tril_indices(self.n, self.k, self.m)


@op("_npi_diag_indices_from")
class DiagonalIndices(Op):
    """The positions of the main diagonal, a row for each axis."""

    differentiable = False

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor([data.rank, s.equal(*s.min_rank(data, 2))], "int64")

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.broadcast_to(env.xp.arange(len(data)), env.shape)
