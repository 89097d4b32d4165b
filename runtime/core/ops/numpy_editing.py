"""`mx.np` ops that add or remove slices: pad, insert and delete."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from ..errors import IndexOutOfRange
from ._common import (
    Array,
    Dim,
    Env,
    Functional,
    Gradients,
    Nested,
    Op,
    Operand,
    Relations,
    Scalar,
    Type,
    derive,
    op,
)
from .layout import along
from .numpy_base import Respelled, Selection, along_or_flat


@op("_npi_pad")
class NumpyPad(Respelled, Selection):
    """Extend each axis by (before, after) elements."""

    synonyms = {"constant_values": "constant_value"}
    pad_width: Nested
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap", "maximum", "minimum"] = "constant"
    constant_value: Scalar = 0
    reflect_type: Literal["even"] = "even"

    def validate(self) -> None:
        for pair in self.pad_width:
            if not (isinstance(pair, tuple) and len(pair) == 2 and all(n == int(n) >= 0 for n in pair)):
                raise self.invalid(f"pad_width={self.pad_width} must hold pairs of sizes")

    def _pairs(self, rank: int) -> tuple[tuple[int, int], ...]:
        return self.pad_width * rank if len(self.pad_width) == 1 else self.pad_width

    def relate(self, s: Relations, data: Type) -> Type:
        pairs = self._pairs(s.same_rank(data) if len(self.pad_width) == 1 else 0)
        dims = s.rank(data, len(pairs))
        for dim, pair in zip(dims, pairs):
            if self.mode != "constant" and any(pair):
                s.check(lambda size: size > 0, [dim], f"mode={self.mode!r} needs an element to pad with")
        return s.tensor([s.sum([dim], sum(pair)) for dim, pair in zip(dims, pairs)], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        options = {"constant_values": self.constant_value} if self.mode == "constant" else {}
        return env.xp.pad(data, self._pairs(data.ndim), self.mode, **options) if data.ndim else data

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        shape = inputs[0].shape
        inner = [slice(before, before + size) for (before, _), size in zip(self._pairs(len(shape)), shape)]
        if self.mode == "constant":
            return grad[tuple(inner)]
        if self.mode not in ("maximum", "minimum"):
            return super().gradient(F, grad, inputs, out)
        extreme = F._np_max if self.mode == "maximum" else F._np_min
        for axis in reversed(range(len(shape))):  # Each axis was padded from the result for the one before.
            key = along(axis, len(shape), inner[axis])
            out, border = out[key], grad.sum(axis, keepdims=True) - grad[key].sum(axis, keepdims=True)
            grad = grad[key] + border * out.equals(extreme(out, axis=axis, keepdims=True))
        return grad


class AtPlaces(Op):
    """The base of insert and delete, whose indices along `axis` are `int_ind`, a slice, or the last input."""

    start: int | None = None
    stop: int | None = None
    step: int | None = None
    int_ind: int | None = None
    axis: int | None = None

    @property
    def places_are_input(self) -> bool:
        return self.int_ind is None and self.step is None

    def places(self, *arrays: Array) -> Array | slice | int:
        if self.places_are_input:
            return arrays[-1].astype("int64")
        return slice(self.start, self.stop, self.step) if self.int_ind is None else self.int_ind

    def count_in_slice(self, s: Relations, dim: Dim) -> Dim:
        return s.derived(
            lambda size: len(range(size)[self.start : self.stop : self.step]), [dim], "a slice of {}"
        )

    def checked(self, function: Callable[..., Array], *arguments: object) -> Array:
        try:
            return function(*arguments, axis=self.axis)
        except IndexError as error:
            raise IndexOutOfRange(f"{self.name}: {error}") from None


@op("_npi_delete")
class Delete(AtPlaces, Selection):
    """Leave out slices along an axis."""

    inputs = ("arr", "obj")
    switches = {"obj": "places_are_input"}

    @property
    def is_dynamic(self) -> bool:  # type: ignore[override]
        return self.places_are_input  # Places may repeat.

    def relate(self, s: Relations, arr: Type, *obj: Type) -> Type:
        dims, axis = along_or_flat(s, arr, self.axis)
        if obj:
            dims[axis] = s.dynamic()
        elif (place := self.int_ind) is not None:
            s.check(lambda size: -size <= place < size, [dims[axis]], f"the index is {place}", kind="index")
            dims[axis] = s.sum([dims[axis]], -1)
        else:
            dims[axis] = s.linear([(1, dims[axis]), (-1, self.count_in_slice(s, dims[axis]))])
        return s.tensor(dims, arr.dtype)

    def compute(self, env: Env, arr: Array, *obj: Array) -> Array:
        return self.checked(env.xp.delete, arr, self.places(*obj))


class Insert(AtPlaces):
    """Insert `values`, or the number `val`, before places along an axis."""

    inputs = ("arr", "values", "obj")
    val: float | None = None

    def input_names(self) -> tuple[str, ...]:
        return ("arr", *["values"] * (self.val is None), *["obj"] * self.places_are_input)

    def relate(self, s: Relations, arr: Type, *rest: Type) -> Type:
        dims, axis = along_or_flat(s, arr, self.axis)
        if self.places_are_input:
            count, is_scalar = s.product(rest[-1].shape), rest[-1].rank == 0
        else:
            is_scalar = self.int_ind is not None
            count = s.size(1) if is_scalar else self.count_in_slice(s, dims[axis])
        if self.val is None:
            given = [*[s.size(1)] * (len(dims) - rest[0].rank), *rest[0].shape]
            if is_scalar:  # NumPy then reads the first axis of the values as the one to insert along.
                given.insert(axis, given.pop(0))
            if len(given) > len(dims):
                s.fail("{0} has more axes than the array", rest[0].cell, kind="rank")
            count = s.derived(lambda places, n: n if places == 1 else places, [count, given[axis]], "{}, {}")
            for pair in zip(given, [*dims[:axis], count, *dims[axis + 1 :]]):
                s.check(lambda have, want: have in (1, want), pair, "the values must fit the gap")
        dims[axis] = s.sum([dims[axis], count])
        return s.tensor(dims, arr.dtype)

    def compute(self, env: Env, arr: Array, *rest: Array) -> Array:
        return self.checked(env.xp.insert, arr, self.places(*rest), rest[0] if self.val is None else self.val)

    def backward(self, env: Env, grad: Array, inputs: list[Array], out: Array) -> Sequence[Array]:
        xp, (arr, *rest) = env.xp, inputs
        values = rest[0] if self.val is None else xp.asarray(self.val)
        labels = xp.arange(arr.size + values.size)
        old, new = labels[: arr.size].reshape(arr.shape), labels[arr.size :].reshape(values.shape)
        sources = xp.insert(old, self.places(*rest), new, axis=self.axis)
        totals = xp.bincount(sources.ravel(), grad.ravel(), labels.size)
        return [totals[old], totals[new]][: 1 + (self.val is None)]


for _form in ("scalar", "slice", "tensor"):
    derive(Insert, f"_npi_insert_{_form}")
