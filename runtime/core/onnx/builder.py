"""Building an ONNX graph as plain data, without the `onnx` package."""

from __future__ import annotations

import functools
import itertools
import math
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..export.sizes import Extent, NeedsNumber
from ..ir.size import Apply, Expression, Read, Size, map_sizes
from .terms import BOOL, FLOAT64, INT32, INT64, Input, Lifted, Number, Term

OPSET = 18


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def by_name(table: dict[str, Callable[..., Term]]) -> dict[str, Callable[..., Term]]:
    return {name: formula for names, formula in table.items() for name in names.split()}


_GIVE_BOOL = _names("Equal Less LessOrEqual Greater GreaterOrEqual IsNaN IsInf")
_GIVE_INT64 = _names("Shape Size ArgMax ArgMin NonZero NonMaxSuppression")
# ONNX, or its runtimes, have these only for floats and for integers of 32 and 64 bits.
_ARITHMETIC = (_GIVE_BOOL - {"IsNaN", "IsInf"}) | _names(
    """Add Sub Mul Div Mod Neg Abs Sign Max Min Clip Where MatMul Einsum CumSum TopK ArgMax ArgMin Pad Trilu
    ReduceSum ReduceProd ReduceMax ReduceMin"""
)


@dataclass(slots=True)
class Step:
    """One ONNX node."""

    kind: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, object]


@dataclass
class Body:
    """The main graph, or that of a loop or a branch."""

    inputs: list[Term] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    outputs: list[Term] = field(default_factory=list)

    def walk(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            for inner in step.attributes.values():
                yield from inner.walk() if isinstance(inner, Body) else ()

    def prune(self) -> set[str]:
        """Drop the steps that no output needs, and give the names that are still read."""
        needed, kept = {term.name for term in self.outputs}, []
        for step in reversed(self.steps):
            if not needed.isdisjoint(step.outputs):
                kept.append(step)
                needed.update(step.inputs)
                for inner in step.attributes.values():
                    needed.update(inner.prune() if isinstance(inner, Body) else ())
        self.steps = kept[::-1]
        return needed


class Builder:
    """Adds nodes to a graph: `b.Conv(x, w, strides=...)` adds that ONNX node, and gives its output.

    An input is a Term, None for one left out, a list of sizes, or a number, which takes the dtype of the
    terms beside it. Numbers in inputs may vary; those in attributes may not.
    """

    def __init__(self) -> None:
        self.body = self.main = Body()
        self.constants: dict[str, np.ndarray] = {}
        self.label = "value"  # what new values are named after
        self._taken: set[str] = set()
        self._counters: dict[str, Iterator[int]] = {}
        self._small: dict[tuple[np.dtype, tuple[int, ...], bytes] | None, Term] = {}
        self._sizes: ChainMap[Read | Apply, Term] = ChainMap()

    def __getattr__(self, kind: str) -> Callable[..., Term]:
        if not kind[0].isupper():
            raise AttributeError(kind)
        return functools.partial(self.emit, kind)

    def name(self, wanted: str) -> str:
        name = wanted
        while name in self._taken or not name:
            name = f"{wanted}.{next(self._counters.setdefault(wanted, itertools.count(1)))}"
        self._taken.add(name)
        return name

    def input(self, name: str, dtype: DTypeLike, shape: tuple[Extent | None, ...] | None = None) -> Term:
        self.body.inputs.append(Term(self, self.name(name), np.dtype(dtype), shape))
        return self.body.inputs[-1]

    def output(self, term: Term, name: str = "") -> None:
        """`name` must come from `self.name`."""
        name = name or self.name(self.label)
        self.body.steps.append(Step("Identity", [term.name], [name], {}))
        self.body.outputs.append(Term(self, name, term.dtype, term.shape))

    @contextmanager
    def inner(self) -> Iterator[Body]:
        """Steps go to a new body meanwhile. It may read what the enclosing ones have made."""
        outer = self.body, self._sizes
        self.body, self._sizes = Body(), self._sizes.new_child()
        try:
            yield self.body
        finally:
            self.body, self._sizes = outer

    def loop(self, count: Extent, step: Callable[..., list[Term]], *starts: Term) -> list[Term]:
        """`step(index, *states)` gives the next states, and then any values to stack over the steps."""
        with self.inner() as body:
            index, going = self.input("step", INT64, ()), self.input("going", BOOL, ())
            for term in [going, *step(index, *(self.input("state", x.dtype, x.shape) for x in starts))]:
                self.output(term)
        dtypes = [term.dtype for term in body.outputs[1:]]
        return self.emit_all("Loop", dtypes, self.lift(count, INT64), self.constant(True), *starts, body=body)

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> Term:
        with np.errstate(all="ignore"):
            array = np.asarray(value)
            array = array if dtype is None else array.astype(dtype, copy=False)
        key = (array.dtype, array.shape, array.tobytes()) if array.size <= 16 and not name else None
        if key in self._small:
            return self._small[key]
        term = Term(self, self.name(name or "constant"), array.dtype, array.shape, array)
        self.constants[term.name] = array
        if key:
            self._small[key] = term
        return term

    def lift(self, item: Lifted | list[int], dtype: DTypeLike) -> Term:
        """A term, a number or a Size, in `dtype`."""
        if isinstance(item, Term):
            return item.astype(dtype)
        return (
            self._size(item.expression).astype(dtype)
            if isinstance(item, Size)
            else self.constant(item, dtype)
        )

    def vector(self, items: Sequence[Term | Number], dtype: DTypeLike = INT64) -> Term:
        if not any(isinstance(each, Term | Size) for each in items):
            return self.constant(np.array(items, dtype))
        parts = [
            self.lift(each, dtype).flat()
            if isinstance(each, Term | Size)
            else self.constant(np.array([each]), dtype)
            for each in items
        ]
        return self.Concat(*parts, axis=0) if len(parts) > 1 else parts[0]

    def emit(self, kind: str, *items: Input, dtype: DTypeLike | None = None, **attributes: object) -> Term:
        """Add a node with one output, whose `dtype` need only be given if the inputs do not imply it."""
        return self.emit_all(kind, [dtype], *items, **attributes)[0]

    def emit_all(
        self, kind: str, dtypes: Sequence[DTypeLike | None], *items: Any, **attributes: object
    ) -> list[Term]:
        """Add a node with an output for each of `dtypes`. `items` are as for `emit`."""
        values = items[1:] if kind == "Where" else items
        own = next(each.dtype for each in values if isinstance(each, Term))
        is_narrow = kind in _ARITHMETIC and own.kind != "f" and own not in (INT32, INT64)
        working = (INT32 if own.itemsize < 4 else INT64) if is_narrow else own
        names = [each.name for each in items[: len(items) - len(values)]]
        for each in values:
            if isinstance(each, Term):
                names.append((each.astype(working) if each.dtype == own else each).name)
            elif type(each) in (list, tuple):
                names.append(self.vector(each).name)
            else:
                names.append("" if each is None else self.lift(each, working).name)
        implied = BOOL if kind in _GIVE_BOOL else INT64 if kind in _GIVE_INT64 else own
        made = [Term(self, self.name(self.label), np.dtype(each or implied)) for each in dtypes]
        fixed = {key: map_sizes(each, lambda size: size.look()) for key, each in attributes.items()}
        self.body.steps.append(Step(kind, names, [term.name for term in made], fixed))
        if is_narrow and kind not in _GIVE_BOOL and kind not in _GIVE_INT64:
            made[0].dtype = working
            made[0] = made[0].astype(own)
        return made

    def full(self, shape: Term | Sequence[Extent], value: Number, dtype: DTypeLike) -> Term:
        return self.lift(value, dtype).expand(shape)

    def arange(self, count: Term | Extent, dtype: DTypeLike = INT64) -> Term:
        return self.Range(self.constant(0, INT64), self.lift(count, INT64), 1).astype(dtype)

    def stack(self, terms: Sequence[Term], axis: int) -> Term:
        return self.Concat(*(each.unsqueeze(axis) for each in terms), axis=axis)

    def _size(self, expression: Expression) -> Term:
        """A scalar: int64, float64 or bool, as in Python."""
        if not isinstance(expression, Read | Apply):
            return self.constant(
                expression, FLOAT64 if isinstance(expression, float | np.floating) else INT64
            )
        if expression not in self._sizes:
            if isinstance(expression, Read):
                self._sizes[expression] = self.Shape(expression.value).at(0, expression.axis)
            else:
                operands = [self._size(each) for each in expression.operands]
                self._sizes[expression] = self._computed(expression.function.__name__.strip("_"), operands)
        return self._sizes[expression]

    def _computed(self, function: str, operands: list[Term]) -> Term:
        if function not in _SIZE_FUNCTIONS or (function == "round" and len(operands) > 1):
            raise NeedsNumber
        is_float = function in _FRACTIONAL or any(each.is_float for each in operands)
        return _SIZE_FUNCTIONS[function](*(each.astype(FLOAT64 if is_float else INT64) for each in operands))


def _whole(kind: str) -> Callable[[Term], Term]:
    return lambda x: x.builder.emit(kind, x).astype(INT64) if x.is_float else x


_FRACTIONAL = _names("truediv divide sqrt log log2")
# By the names of Python's and NumPy's functions.
_SPELLINGS: dict[str, Callable[..., Term]] = {
    "add": Term.__add__,
    "sub subtract": Term.__sub__,
    "mul multiply": Term.__mul__,
    "truediv divide": Term.__truediv__,
    "floordiv floor_divide": Term.__floordiv__,
    "mod remainder": Term.__mod__,
    "pow power": lambda x, y: x.astype(FLOAT64) ** y.astype(FLOAT64),
    "neg negative": Term.__neg__,
    "pos": lambda x: x,
    "abs absolute": Term.__abs__,
    "maximum": Term.maximum,
    "minimum": Term.minimum,
    "sqrt": lambda x: x.builder.Sqrt(x),
    "log": lambda x: x.builder.Log(x),
    "log2": lambda x: x.builder.Log(x) / math.log(2),
    "ceil": _whole("Ceil"),
    "floor": _whole("Floor"),
    "round": _whole("Round"),
    "trunc": lambda x: x.astype(INT64),
    "eq equal": Term.equals,
    "ne not_equal": lambda x, y: ~x.equals(y),
    "lt less": Term.__lt__,
    "le less_equal": Term.__le__,
    "gt greater": Term.__gt__,
    "ge greater_equal": Term.__ge__,
}
_SIZE_FUNCTIONS = by_name(_SPELLINGS)
