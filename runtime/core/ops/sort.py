"""Sorting and top-k."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ._common import (
    FLOAT32,
    Array,
    ArrayModule,
    DType,
    Env,
    Functional,
    Numeric,
    Op,
    Operand,
    Relations,
    Type,
    op,
)


def stable_order(xp: ArrayModule, data: Array, axis: int, ascending: bool) -> Array:
    """Equal elements keep their order in both directions."""
    if ascending:
        return xp.argsort(data, axis=axis, kind="stable")
    backwards = xp.argsort(xp.flip(data, axis), axis=axis, kind="stable")
    order: Array = data.shape[axis] - 1 - xp.flip(backwards, axis)
    return order


def leading(xp: ArrayModule, data: Array, axis: int, count: int, ascending: bool) -> Array:
    """The first `count` positions of `stable_order`, without sorting the rest of a long axis."""
    size = data.shape[axis]
    if xp is not np or size < 8 * count or not data.size or xp.isnan(data.max()):
        return stable_order(xp, data, axis, ascending).take(xp.arange(count), axis)
    rows, last = xp.moveaxis(data, axis, -1), count - 1 if ascending else size - count
    edge = xp.partition(rows, last)[..., last, None]
    chosen = rows <= edge if ascending else rows >= edge
    if (surplus := chosen.sum(-1, keepdims=True) - count).any():
        ties = rows == edge
        chosen &= ~ties | (ties.cumsum(-1) <= ties.sum(-1, keepdims=True) - surplus)
    places = (xp.flatnonzero(chosen) % size).reshape(*rows.shape[:-1], count)
    order = stable_order(xp, xp.take_along_axis(rows, places, -1), -1, ascending)
    best: Array = xp.moveaxis(xp.take_along_axis(places, order, -1), -1, axis)
    return best


@op("sort")
class Sort(Op):
    """Sort along an axis or, if that is None, the flattened array."""

    axis: int | None = -1
    is_ascend: bool = True
    synonyms = {"is_ascend_s": "is_ascend"}
    keeps_none = frozenset({"axis"})

    def relate(self, s: Relations, data: Type) -> Type:
        if self.axis is None:
            return s.tensor([s.product(data.shape)], data.dtype)
        s.same_rank(data)
        s.axis(data, self.axis)
        return data

    def expand(self, F: Functional, data: Operand) -> Operand:
        return F.topk(data, axis=self.axis, k=0, ret_typ="value", is_ascend=self.is_ascend)


@op("argsort")
class Argsort(Sort):
    """The positions that would sort the input."""

    differentiable = False
    dtype: DType = FLOAT32

    def relate(self, s: Relations, data: Type) -> Type:
        return s.like(super().relate(s, data), self.dtype)

    def expand(self, F: Functional, data: Operand) -> Operand:
        return F.topk(data, axis=self.axis, k=0, is_ascend=self.is_ascend, dtype=self.dtype)


@op("topk", npx="topk")
class TopK(Op):
    """The `k` largest or smallest elements along an axis, or their positions. A `k` below 1 takes all."""

    axis: int | None = -1
    k: int = 1
    ret_typ: Literal["indices", "value", "mask", "both"] = "indices"
    is_ascend: bool = False
    dtype: DType = FLOAT32
    keeps_none = frozenset({"axis"})

    @property
    def output_count(self) -> int:
        return 2 if self.ret_typ == "both" else 1

    def relate(self, s: Relations, data: Type) -> list[Type]:
        dims = [s.product(data.shape)] if self.axis is None else list(data.shape)
        axis = 0 if self.axis is None else s.axis(data, self.axis)
        if self.k >= 1:
            s.check(lambda size: size >= self.k, [dims[axis]], f"k is {self.k}")
            dims[axis] = s.size(self.k, "k")
        values, indices = s.tensor(dims, data.dtype), s.tensor(dims, self.dtype)
        return {"value": [values], "indices": [indices], "both": [values, indices], "mask": [data]}[
            self.ret_typ
        ]

    def _chosen(self, env: Env, data: Array) -> tuple[Array, int, Array]:
        data, axis = (data.ravel(), 0) if self.axis is None else (data, self.axis)
        if self.k < 1:
            return data, axis, stable_order(env.xp, data, axis, self.is_ascend)
        return data, axis, leading(env.xp, data, axis, self.k, self.is_ascend)

    def _scatter(self, env: Env, data: Array, values: Numeric) -> Array:
        flat, axis, order = self._chosen(env, data)
        out = env.xp.zeros_like(flat)
        env.xp.put_along_axis(out, order, values, axis)
        return out.reshape(data.shape)

    def compute(self, env: Env, data: Array) -> Array | Sequence[Array]:
        if self.ret_typ == "mask":
            return self._scatter(env, data, 1)
        flat, axis, order = self._chosen(env, data)
        values = env.xp.take_along_axis(flat, order, axis)
        return (values, order) if self.ret_typ == "both" else values if self.ret_typ == "value" else order

    def backward(self, env: Env, grad: Any, inputs: list[Array], out: object) -> Array | None:
        if self.ret_typ in ("indices", "mask"):
            return None
        return self._scatter(env, inputs[0], grad[0] if self.ret_typ == "both" else grad)
