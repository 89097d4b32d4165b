"""`mx.np` ops that find, count and choose elements by value."""

from __future__ import annotations

from typing import ClassVar

from ..errors import BadArgument, IndexOutOfRange
from ._common import (
    FLOAT32,
    Array,
    ArrayModule,
    Env,
    Functional,
    Gradients,
    Item,
    Op,
    Operand,
    Relations,
    ResultDType,
    Scalar,
    Subscript,
    Type,
    derive,
    op,
)
from .binary import common_dtype
from .indexing import ARRAY, add_at, checked_key
from .numpy_base import along_or_flat, expect_broadcastable


@op("_npx_nonzero", "_npi_nonzero", npx="nonzero")
class Nonzero(Op):
    """The positions of the elements that are not zero, one to a row."""

    inputs = ("a",)
    is_dynamic, differentiable = True, False

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor([s.dynamic(), max(data.rank, 1)], "int64")

    def compute(self, env: Env, data: Array) -> Array:
        return env.xp.argwhere(env.xp.atleast_1d(data))


@op("_npi_unique")
class Unique(Op):
    """The sorted distinct elements, or slices along `axis`; then their first places, inverse and counts."""

    is_dynamic, differentiable = True, False
    return_index: bool = False
    return_inverse: bool = False
    return_counts: bool = False
    axis: int | None = None

    @property
    def output_count(self) -> int:
        return 1 + self.return_index + self.return_inverse + self.return_counts

    def relate(self, s: Relations, data: Type) -> list[Type]:
        dims, axis = along_or_flat(s, data, self.axis)
        total, dims[axis] = dims[axis], s.dynamic()
        extras = (
            (self.return_index, dims[axis]),
            (self.return_inverse, total),
            (self.return_counts, dims[axis]),
        )
        return [s.tensor(dims, data.dtype), *(s.tensor([dim], "int64") for wanted, dim in extras if wanted)]

    def compute(self, env: Env, data: Array) -> list[Array]:
        found = env.xp.unique(data, self.return_index, self.return_inverse, self.return_counts, self.axis)
        return [found] if self.output_count == 1 else [found[0], *(each.ravel() for each in found[1:])]


@op("_npi_bincount")
class Bincount(Op):
    """How often each whole number occurs, or the sum of its weights."""

    is_dynamic, differentiable = True, False
    inputs = ("data", "weights")
    switches = {"weights": "has_weights"}
    at_least = {"minlength": 0}
    minlength: int = 0
    has_weights: bool = False

    def relate(self, s: Relations, data: Type, *weights: Type) -> Type:
        s.rank(s.same_shape(data, *weights), 1)
        s.check_dtype(data, "iu")
        return s.tensor([s.dynamic()], (data, *weights)[-1].dtype)

    def compute(self, env: Env, data: Array, *weights: Array) -> Array:
        if data.size and data.min() < 0:
            raise BadArgument(f"bincount counts numbers from 0 up, but got {data.min()}", op=self.name)
        return env.xp.bincount(data.astype("int64"), *weights, minlength=self.minlength)


@op("_npi_where")
class NumpyWhere(Op):
    """Choose from `x` where `condition` holds, else from `y`, broadcasting all three."""

    inputs: ClassVar[tuple[str, ...]] = ("condition", "x", "y")

    def branches(self, *arrays: Item) -> tuple[Item | Scalar, ...]:
        return arrays

    def relate(self, s: Relations, condition: Type, *arrays: Type) -> Type:
        dtype: ResultDType = arrays[0].dtype if arrays else FLOAT32
        if len(arrays) == 2:
            dtype = s.derived_dtype(common_dtype, *arrays)
        return s.tensor(s.broadcast(condition, *arrays), dtype)

    def compute(self, env: Env, condition: Array, *arrays: Array) -> Array:
        x, y = (env.xp.asarray(env.xp.asarray(each), env.dtype) for each in self.branches(*arrays))
        return env.xp.where(condition, x, y)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        passes = zip((F._npi_where_rscalar, F._npi_where_lscalar), self.branches(*inputs[1:]))
        return None, *(
            lambda keep=keep, x=x: keep(inputs[0], grad, scalar=0).sum_to(x.shape)
            for keep, x in passes
            if isinstance(x, Operand)
        )


class WhereScalar(NumpyWhere):
    """Choose between a number and the elements of an array."""

    inputs = ("condition", "x")
    scalar_first: ClassVar[bool]
    scalar: Scalar

    def branches(self, *arrays: Item) -> tuple[Item | Scalar, ...]:
        return (self.scalar, *arrays) if self.scalar_first else (*arrays, self.scalar)


derive(WhereScalar, "_npi_where_lscalar", scalar_first=True)
derive(WhereScalar, "_npi_where_rscalar", scalar_first=False)


@op("_npi_where_scalar2")
class WhereScalars(NumpyWhere):
    """Choose between two numbers."""

    inputs, differentiable = ("condition",), False
    x: Scalar
    y: Scalar

    def branches(self, *arrays: Item) -> tuple[Item | Scalar, ...]:
        return self.x, self.y


@op("_npx_index_add", npx="index_add")
class IndexAdd(Op):
    """A copy of `a` with `val` added at the places in `ind`, which has a row for each leading axis."""

    inputs = ("a", "ind", "val")

    def relate(self, s: Relations, a: Type, ind: Type, val: Type) -> Type:
        if ind.rank > 2:
            s.fail("{0} must have at most 2 axes", ind.cell, kind="rank")
        rows, places = (s.size(1), s.size(1), *ind.shape)[-2:]
        expect_broadcastable(s, val.shape, [places, *s.min_rank(a, s.known(rows))[rows.value :]], "val")
        return a

    def _change(self, xp: ArrayModule, out: Array, key: Subscript, val: Array) -> None:
        add_at(xp, out, key, val)

    def compute(self, env: Env, a: Array, ind: Array, val: Array) -> Array:
        out = a.copy()
        try:
            key = checked_key(env.xp, out, tuple(env.xp.atleast_2d(ind).astype("int64")))
            self._change(env.xp, out, key, env.xp.asarray(val, a.dtype))
        except IndexError as error:
            raise IndexOutOfRange(f"{self.npx}: {error}") from None
        return out

    def _kept(self, F: Functional, grad: Operand, ind: Operand) -> Operand:
        return grad

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        _, ind, val = inputs
        table = ind.reshape((1, 1, *ind.shape)[-2:])
        rows = [table[row] for row in range(table.shape[0])]
        return (
            lambda: self._kept(F, grad, ind),
            None,
            lambda: F._index(grad, *rows, key=(ARRAY,) * len(rows)).sum_to(val.shape),
        )


@op("_npx_index_update", npx="index_update")
class IndexUpdate(IndexAdd):
    """A copy of `a` with `val` at the places in `ind`, which has a row for each leading axis."""

    def _change(self, xp: ArrayModule, out: Array, key: Subscript, val: Array) -> None:
        out[key] = val

    def _kept(self, F: Functional, grad: Operand, ind: Operand) -> Operand:
        return F(self, grad, ind, F._npi_zeros(shape=(), dtype=grad.dtype))


@op("_npx_constraint_check", npx="constraint_check")
class ConstraintCheck(Op):
    """Return True if every element is true; otherwise raise a ValueError with `msg`."""

    differentiable = False
    msg: str = "Constraint violated."

    def relate(self, s: Relations, data: Type) -> Type:
        return s.tensor([], "bool")

    def compute(self, env: Env, data: Array) -> bool:
        if not data.all():
            raise BadArgument(self.msg, op=self.name)
        return True
