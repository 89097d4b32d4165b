"""Indexing and indexed assignment (`x[key]`) as ops.

A key is a tuple of: an int; None for a new axis; `...`; (start, stop, step); or ARRAY, which stands for
the op's next input and makes the index advanced, as in NumPy.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ..errors import IndexOutOfRange
from ..shapes.cells import shape_text
from ._common import (
    Array,
    ArrayModule,
    Dim,
    Env,
    Functional,
    Gradients,
    Item,
    Nested,
    Op,
    Operand,
    Relations,
    Scalar,
    Subscript,
    SubscriptPart,
    Type,
    op,
)
from ._subscript_lowering import ARRAY as ARRAY
from ._subscript_lowering import EVERYTHING as EVERYTHING
from ._subscript_lowering import Key, assignment, selection

MAX_FLAT_PLACES = 1 << 21


def sliced(s: Relations, dim: Dim, start: int | None, stop: int | None, step: int | None = None) -> Dim:
    if step == 0:
        s.fail("the step of a slice must not be 0")
    if (start or None, stop, step or 1) == (None, None, 1):
        return dim
    written = ":".join("" if part is None else str(part) for part in (start, stop, step)).removesuffix(":")
    return s.derived(lambda size: len(range(size)[start:stop:step]), [dim], f"[{written}] of {{}}")


def selected_dims(s: Relations, key: Key, data: Type, indices: Sequence[Type]) -> list[Dim]:
    consumed = sum(part is not None and part is not ... for part in key)
    if consumed > data.rank:
        s.fail(f"{{0}} is {shape_text(data.sizes)}, but is given {consumed} indices", data.cell, kind="index")
    remaining, dims = list(data.shape), []
    advanced: list[int] = []  # positions in the key; with arrays present, ints count as advanced too
    first_advanced = 0
    for position, part in enumerate(key if ... in key else (*key, ...)):
        if part is None:
            dims.append(s.size(1))
        elif part is ...:
            dims += [remaining.pop(0) for _ in range(data.rank - consumed)]
        elif isinstance(part, tuple):
            dims.append(sliced(s, remaining.pop(0), *part))
        else:
            dim = remaining.pop(0)
            if part != ARRAY:
                s.check(lambda size, i=part: -size <= i < size, [dim], f"the index is {part}", kind="index")
            first_advanced = first_advanced if advanced else len(dims)
            advanced.append(position)
    if indices:
        place = first_advanced if advanced[-1] - advanced[0] == len(advanced) - 1 else 0
        dims[place:place] = s.broadcast(*indices)
    return dims


def numpy_key(key: Key, indices: Sequence[Array]) -> Subscript:
    arrays = (index.astype("int64", copy=False) for index in indices)
    parts: list[SubscriptPart] = [
        slice(*part) if isinstance(part, tuple) else next(arrays) if isinstance(part, str) else part
        for part in key
    ]
    return tuple(parts if ... in key else [*parts, ...])  # The ellipsis keeps a single element a view.


def checked_key(xp: ArrayModule, data: Array, key: Subscript) -> Subscript:
    """`key`, or an IndexError if an array in it is out of range. NumPy looks by itself."""
    if xp is not np:
        parts = [part for part in key if part is not None]
        for position, part in enumerate(parts):
            if isinstance(part, xp.ndarray):
                is_late = any(each is ... for each in parts[:position])
                xp.check_indices(part, data.shape[position - len(parts) if is_late else position])
    return key


def add_at(xp: ArrayModule, out: Array, key: Any, values: Array) -> None:
    """`add.at`, which CuPy lacks for narrow integers."""
    is_narrow = xp is not np and out.dtype.kind != "f" and out.itemsize < 4
    wide = out.astype("int32") if is_narrow else out
    xp.add.at(wide, key, values)
    if is_narrow:
        out[...] = wide


def _select(xp: ArrayModule, data: Array, key: Subscript) -> Array:
    try:
        return data[checked_key(xp, data, key)]
    except IndexError as error:
        raise IndexOutOfRange(str(error)) from None


def _are_ranked(*operands: Operand) -> bool:
    return all(operand.shape is not None for operand in operands)


@op("_index")
class Index(Op):
    """`data[key]`. With `legacy`, a single element has shape (1,)."""

    variadic = is_internal = True
    key: Nested
    legacy: bool = False

    @property
    def gives_view(self) -> bool:
        """MXNet shares storage for leading ints, then at most one dense range, then whole axes."""
        rest = list(self.key)
        while rest and isinstance(rest[0], int):
            rest.pop(0)
        if rest and isinstance(rest[0], tuple) and rest[0][2] in (None, 1):
            rest.pop(0)
        return all(part in (EVERYTHING, ..., None) for part in rest)

    def relate(self, s: Relations, data: Type, *indices: Type) -> Type:
        return s.tensor(selected_dims(s, self.key, data, indices) or [1] * self.legacy, data.dtype)

    def compute(self, env: Env, data: Array, *indices: Array) -> Array:
        return _select(env.xp, data, numpy_key(self.key, indices))

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F._index_gradient(grad, *inputs[1:], key=self.key, shape=inputs[0].shape)

    def portable(self, F: Functional, data: Operand, *indices: Operand) -> Operand | None:
        if not _are_ranked(data, *indices):
            return None
        selected = selection(F, data, self.key, indices, self.legacy)
        return F._copy(data) if selected is data else selected

    def write_back(self, base: Item, view: Item) -> tuple[Op, tuple[Item, ...]]:
        return IndexAssign(key=cast(Nested, self.sized.get("key", self.key))), (base, view)


@op("_index_gradient")
class IndexGradient(Op):
    """Zeros of `shape`, with `grad` added at `key`."""

    variadic = is_internal = True
    key: Nested
    shape: tuple[int, ...]

    def relate(self, s: Relations, grad: Type, *indices: Type) -> Type:
        return s.tensor(self.shape, grad.dtype)

    def compute(self, env: Env, grad: Array, *indices: Array) -> Array:
        out, key = env.xp.zeros(self.shape, env.dtype), numpy_key(self.key, indices)
        grad = grad.reshape(()) if grad.size == 1 else grad  # A legacy op gives one element as (1,).
        if env.xp is np and self.key == (ARRAY,) and 1 < grad.size <= MAX_FLAT_PLACES:
            width = out[0].size  # NumPy adds single elements several times quicker than rows.
            places = indices[0].astype("int64", copy=False).reshape(-1, 1) * width + np.arange(width)
            np.add.at(out.reshape(-1), places.reshape(-1), grad.reshape(-1))
        elif indices:
            add_at(env.xp, out, key, grad)
        else:
            out[key] = grad
        return out

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        return F._index(grad, *inputs[1:], key=self.key).reshape(inputs[0].shape)


@op("_index_assign")
class IndexAssign(Op):
    """A copy of `data` with `data[key] = value`. The value is `scalar`, or else the last input."""

    variadic = is_internal = True
    key: Nested
    scalar: Scalar | None = None

    def _split(self, rest: Sequence[Item]) -> tuple[Sequence[Item], Any]:
        return (rest[:-1], rest[-1]) if self.scalar is None else (rest, None)

    def relate(self, s: Relations, data: Type, *rest: Type) -> Type:
        indices, value = self._split(rest)
        dims = selected_dims(s, self.key, data, indices)
        if value is not None:
            targets = [*[s.size(1)] * (value.rank - len(dims)), *dims]
            for pair in zip(reversed(value.shape), reversed(targets)):
                s.check(lambda have, want: have in (1, want), pair, "the value must fit the selection")
        return data

    def compute(self, env: Env, data: Array, *rest: Array) -> Array:
        return self.assign(env.xp, data.copy(), *rest)

    def assign(self, xp: ArrayModule, data: Array, *rest: Array) -> Array:
        """Write into `data` itself."""
        indices, value = self._split(rest)
        try:
            key = checked_key(xp, data, numpy_key(self.key, indices))
            if xp is not np:
                key, value = tuple(xp.apart(part, data) for part in key), xp.apart(value, data)
            elif value is not None and (indices or data.ndim == 1) and np.may_share_memory(value, data):
                value = value.copy()  # NumPy 1 would read what it has just written.
            data[key] = xp.asarray(np.asarray(self.scalar), data.dtype) if value is None else value
        except IndexError as error:
            raise IndexOutOfRange(str(error)) from None
        return data

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        indices, value = self._split(inputs[1:])

        def for_value() -> Operand:
            taken = F._index(grad, *indices, key=self.key)
            return taken.sum_to(value.shape[max(value.ndim - taken.ndim, 0) :]).reshape(value.shape)

        kept = [lambda: F._index_assign(grad, *indices, key=self.key, scalar=0), *[None] * len(indices)]
        return kept if value is None else [*kept, for_value]

    def portable(self, F: Functional, data: Operand, *rest: Operand) -> Operand | None:
        if not _are_ranked(data, *rest):
            return None
        indices, value = self._split(rest)
        return assignment(F, data, self.key, indices, value if self.scalar is None else self.scalar)
