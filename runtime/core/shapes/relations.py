"""`Relations`: the methods with which `Op.relate` states an op's shape and dtype constraints."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.typing import DTypeLike

from ..ir.dtypes import is_float
from ..ir.graph import Graph, Node
from .cells import Cell, Dim, DtypeCell, ShapeCell, Suspended, Type, shape_text
from .constraints import Broadcast, Equal, Linear, Product, SameDtype, SameShape, WhenKnown, Window
from .solver import Clash, Default, Solver

DimLike = Dim | int


class Enclosing(Protocol):
    """The scope around a node, as its relations use it."""

    solver: Solver

    def solve_subgraph(self, graph: Graph, types: Sequence[Type]) -> list[Type]: ...


class Relations:
    """States one node's relations.

    Reading `shape` or `rank` of a type whose rank is unknown suspends `relate`, which is called again when
    more is known. So state first what can be said without it.
    """

    def __init__(self, scope: Enclosing, node: Node, outputs: Sequence[Type] = ()) -> None:
        self.scope, self.solver, self.node = scope, scope.solver, node
        self.outputs = outputs  # what consumers have asked of the outputs, if `relate` was suspended

    # Types

    def tensor(self, dims: Iterable[DimLike], dtype: DtypeCell | DTypeLike) -> Type:
        """The type of a new array, from dims or numbers."""
        cell = ShapeCell()
        self.solver.set_rank(cell, [self.size(dim) for dim in dims])
        return Type(cell, self.dtype(dtype))

    def like(self, source: Type, dtype: DtypeCell | DTypeLike) -> Type:
        """The shape of `source` with another dtype."""
        return Type(source.cell, self.dtype(dtype))

    def rank(self, source: Type, rank: int) -> tuple[Dim, ...]:
        """The dims of `source`, which must have this rank."""
        if source.cell.value is None:
            self.solver.set_rank(source.cell, [Dim() for _ in range(rank)])
        if source.rank != rank:
            self.fail(
                f"{{0}} is {shape_text(source.sizes)}, but must have {rank} axes", source.cell, kind="rank"
            )
        return source.shape

    def min_rank(self, source: Type, rank: int) -> tuple[Dim, ...]:
        if source.rank < rank:
            problem = f"{{0}} is {shape_text(source.sizes)}, but must have at least {rank} axes"
            self.fail(problem, source.cell, kind="rank")
        return source.shape

    def same_rank(self, *types: Type) -> int:
        ranked = [each for each in (*types, *self.outputs[:1]) if each.cell.value is not None]
        if not ranked:
            raise Suspended(*(each.cell for each in types))
        for each in types:
            self.rank(each, ranked[0].rank)
        return ranked[0].rank

    def expect(self, source: Type, dims: Sequence[DimLike]) -> None:
        for actual, wanted in zip(self.rank(source, len(dims)), dims):
            self.equal(actual, wanted)

    def same_shape(self, first: Type, *others: Type) -> Type:
        for other in others:
            if other.cell is not first.cell:
                self.solver.post(SameShape(self.node, first.cell, other.cell))
        return first

    def axis(self, source: Type, axis: int, extra: int = 0) -> int:
        """`axis` counted from the front, among the axes of `source` and `extra` new ones."""
        rank = source.rank + extra
        if not -rank <= axis < rank:
            self.fail(
                f"{{0}} is {shape_text(source.sizes)}, which has no axis {axis}", source.cell, kind="rank"
            )
        return axis % rank

    def broadcast(self, *types: Type) -> list[Dim]:
        """The dims that these broadcast to, as in NumPy."""
        if missing := [each for each in types if each.cell.value is None]:
            self.solver.offer_default(Default.BROADCAST, lambda: self._assume_rank(missing, types))
            raise Suspended(*(each.cell for each in missing))
        return self.broadcast_dims(*(each.shape for each in types))

    def _assume_rank(self, missing: Sequence[Type], types: Sequence[Type]) -> None:
        ranks = [each.rank for each in types if each.cell.value is not None]
        for each in missing:
            if ranks and each.cell.value is None:
                self.rank(each, max(ranks))

    def broadcast_dims(self, *shapes: Sequence[Dim]) -> list[Dim]:
        rank = max(map(len, shapes))
        return [self._broadcast([s[axis] for s in shapes if len(s) >= -axis]) for axis in range(-rank, 0)]

    def _broadcast(self, operands: list[Dim]) -> Dim:
        first = operands[0]
        if all(dim is first or (dim.value is not None and dim.value == first.value) for dim in operands):
            return first
        constraint = Broadcast(self.node, Dim(), operands)
        self.solver.post(constraint)
        if any(dim.value is None for dim in operands):
            self.solver.offer_default(Default.BROADCAST, lambda: constraint.assume_equal(self.solver))
        return constraint.out

    # Dtypes

    def dtype(self, dtype: DtypeCell | DTypeLike) -> DtypeCell:
        if isinstance(dtype, DtypeCell):
            return dtype
        cell = DtypeCell()
        self.solver.set_dtype(cell, np.dtype(dtype), self.node, "attribute")
        return cell

    def same_dtype(self, first: Type, *others: Type) -> DtypeCell:
        for other in others:
            if other.dtype is not first.dtype:
                self.solver.post(SameDtype(self.node, first.dtype, other.dtype))
        return first.dtype

    def derived_dtype(self, function: Callable[..., DTypeLike], *types: Type) -> DtypeCell:
        """The dtype that `function` gives for the dtypes of `types`."""
        cell, sources = DtypeCell(), [each.dtype for each in types]

        def conclude(*dtypes: np.dtype) -> None:
            self.solver.set_dtype(cell, np.dtype(function(*dtypes)), self.node, "derived", sources)

        self.solver.post(WhenKnown(self.node, sources, conclude))
        return cell

    def check_dtype(self, source: Type, kinds: str) -> DtypeCell:
        """Require one of NumPy's dtype `kinds`, such as "f" or "iu"."""
        wanted = " or ".join(
            {"f": "a float", "i": "an integer", "u": "unsigned", "b": "bool"}[k] for k in kinds
        )

        def check(dtype: np.dtype) -> None:
            if ("f" if is_float(dtype) else dtype.kind) not in kinds and self.solver.check_dtypes:
                self.fail(f"{{0}} is {dtype}, but must be {wanted}", source.dtype, kind="dtype")

        self.solver.post(WhenKnown(self.node, [source.dtype], check))
        return source.dtype

    # Dims

    def size(self, size: DimLike, attribute: str = "") -> Dim:
        """A dim that an attribute decides. Naming the attribute lets a diagnosis point at it."""
        if isinstance(size, Dim):
            return size
        dim = Dim()
        if size < 0:
            self.fail(f"{attribute or 'a size'} is negative: {size}")
        self.solver.fix(dim, int(size), self.node, "attribute", attribute)
        return dim

    def unknown(self) -> Dim:
        return Dim()

    def dynamic(self) -> Dim:
        """A size that depends on values, and is known only once the kernel has run."""
        dim = Dim()
        dim.is_dynamic = True
        return dim

    def known(self, dim: Cell) -> Any:
        """The number in `dim`, suspending `relate` until there is one. Only for when a rank needs it."""
        if dim.value is None:
            raise Suspended(dim)
        return dim.value

    def equal(self, first: DimLike, *others: DimLike) -> Dim:
        first = self.size(first)
        for other in map(self.size, others):
            if other is not first and (first.value is None or first.value != other.value):
                self.solver.post(Equal(self.node, first, other))
        return first

    def gated(self, source: Dim, may_flow_back: Callable[[], bool]) -> Dim:
        """A copy of `source` that teaches it only if `may_flow_back` agrees at that moment."""
        copy = Dim()
        self.solver.post(Equal(self.node, source, copy, may_flow_back))
        return copy

    def linear(self, terms: Sequence[tuple[int, Dim]], offset: int = 0) -> Dim:
        if len(terms) == 1 and terms[0][0] == 1 and offset == 0:
            return terms[0][1]
        total = Dim()
        self.solver.post(Linear(self.node, total, terms, offset))
        return total

    def sum(self, dims: Iterable[Dim], offset: int = 0) -> Dim:
        return self.linear([(1, dim) for dim in dims], offset)

    def scaled(self, dim: Dim, factor: int, offset: int = 0) -> Dim:
        return self.linear([(factor, dim)], offset)

    def quotient(self, dim: Dim, divisor: int) -> Dim:
        """`dim / divisor`, which must be whole."""
        if divisor == 1:
            return dim
        part = Dim()
        self.solver.post(Linear(self.node, dim, [(divisor, part)]))
        return part

    def product(self, dims: Sequence[Dim]) -> Dim:
        if len(dims) == 1:
            return dims[0]
        total = Dim()
        self.solver.post(Product(self.node, total, dims))
        return total

    def factorize(self, total: Dim, dims: Sequence[Dim]) -> None:
        """State that `dims` multiply to `total`."""
        if all(dim.value is not None for dim in dims) or len(dims) == 1:
            self.equal(total, self.product(dims))
        else:
            self.solver.post(Product(self.node, total, dims))

    def window(self, dim: Dim, extent: int, stride: int = 1, pad: int = 0, ceil: bool = False) -> Dim:
        out = Dim()
        self.solver.post(Window(self.node, out, dim, extent, stride, pad, ceil))
        return out

    def derived(self, function: Callable[..., int], dims: Sequence[Dim], formula: str) -> Dim:
        """A dim that follows from `dims`, forwards only. `formula` has a `{}` for each of them."""
        out = Dim()

        def conclude(*sizes: int) -> None:
            self.solver.fix(out, int(function(*sizes)), self.node, "derived", formula.format(*sizes), dims)

        self.solver.post(WhenKnown(self.node, dims, conclude))
        return out

    def check(
        self, holds: Callable[..., bool], dims: Sequence[Dim], problem: str, kind: str = "check"
    ) -> None:
        """Require `holds(*sizes)` once `dims` are known. `problem` is as for `fail`."""

        def test(*sizes: int) -> None:
            if not holds(*sizes):
                facts = ", ".join(f"{{{index}}} is {size}" for index, size in enumerate(sizes))
                self.fail(f"{facts}, but {problem}", *dims, kind=kind)

        self.solver.post(WhenKnown(self.node, dims, test))

    def assume(self, dim: Dim, size: int, reason: str) -> None:
        """As a last resort, take `dim` to be `size`."""

        def apply() -> None:
            if dim.step is None:
                self.solver.fix(dim, size, self.node, "assumed", reason)

        self.solver.offer_default(Default.EMPTY, apply)

    def fail(self, problem: str, *cells: Cell, kind: str = "check") -> NoReturn:
        """Report a conflict. `{0}`, `{1}` in `problem` become the names of `cells`, as "axis 1 of data"."""
        raise Clash(self.node, kind, problem, cells)

    def subgraph(self, graph: Graph, types: Sequence[Type]) -> list[Type]:
        return self.scope.solve_subgraph(graph, types)
