"""`mx.np` products: dot, tensordot, kron, cross and einsum."""

from __future__ import annotations

import math
import re
import string
from collections import Counter
from collections.abc import Sequence

from ._common import (
    Array,
    Dim,
    DimLike,
    Env,
    Functional,
    Gradients,
    Item,
    Op,
    Operand,
    Relations,
    Shape,
    Type,
    op,
)
from .binary import common_dtype
from .numpy_base import distinct_axes

# Above this many multiplications, planning an einsum and using BLAS pays for itself.
WORTH_PLANNING = 20_000


def _without(items: Sequence[Item], axes: Sequence[int]) -> list[Item]:
    return [item for axis, item in enumerate(items) if axis not in axes]


def _as_matrix(operand: Operand, rows: Sequence[int], columns: Sequence[int]) -> Operand:
    order, sizes = [*rows, *columns], [math.prod(operand.shape[i] for i in axes) for axes in (rows, columns)]
    return (operand if order == sorted(order) else operand.transpose(order)).reshape(sizes)


class Contraction(Op):
    """Multiply, and sum over pairs of axes."""

    inputs = ("a", "b")

    def summed(self, rank_a: int, rank_b: int) -> tuple[Sequence[int], Sequence[int]]:
        raise NotImplementedError

    def relate(self, s: Relations, a: Type, b: Type) -> Type:
        dtype = s.derived_dtype(common_dtype, a, b)
        left, right = (distinct_axes(s, x, axes) for x, axes in zip((a, b), self.summed(a.rank, b.rank)))
        for first, second in zip(left, right):
            s.equal(a.shape[first], b.shape[second])
        return s.tensor([*_without(a.shape, left), *_without(b.shape, right)], dtype)

    def expand(self, F: Functional, a: Operand, b: Operand) -> Operand:
        left, right = ([i % x.ndim for i in axes] for x, axes in zip((a, b), self.summed(a.ndim, b.ndim)))
        dtype = common_dtype(a.dtype, b.dtype)
        rows = _as_matrix(a.astype(dtype), _without(range(a.ndim), left), left)
        columns = _as_matrix(b.astype(dtype), right, _without(range(b.ndim), right))
        return (rows @ columns).reshape([*_without(a.shape, left), *_without(b.shape, right)])


@op("_np_dot", "_npi_dot")
class NumpyDot(Contraction):
    """Sum over the last axis of `a` and the last but one of `b`. A scalar just multiplies."""

    def summed(self, rank_a: int, rank_b: int) -> tuple[Sequence[int], Sequence[int]]:
        return ([-1], [max(rank_b - 2, 0)]) if rank_a and rank_b else ([], [])


@op("_npi_tensordot")
class Tensordot(Contraction):
    """Sum products over the named pairs of axes."""

    a_axes_summed: Shape
    b_axes_summed: Shape

    def validate(self) -> None:
        if len(self.a_axes_summed) != len(self.b_axes_summed):
            raise self.invalid("both arrays must be summed over as many axes")

    def summed(self, rank_a: int, rank_b: int) -> tuple[Sequence[int], Sequence[int]]:
        return self.a_axes_summed, self.b_axes_summed


@op("_npi_tensordot_int_axes")
class TensordotLast(Contraction):
    """Sum products over the last `axes` axes of `a` and the first of `b`."""

    at_least = {"axes": 0}
    axes: int

    def summed(self, rank_a: int, rank_b: int) -> tuple[Sequence[int], Sequence[int]]:
        return range(-self.axes, 0), range(self.axes)


@op("_npi_kron")
class Kronecker(Op):
    """The Kronecker product: a copy of `b` for each element of `a`, scaled by it."""

    inputs = ("a", "b")

    @staticmethod
    def _paired(left: Sequence[Item], right: Sequence[Item], one: Item) -> list[tuple[Item, ...]]:
        rank = max(len(left), len(right))
        return list(zip(*([*[one] * (rank - len(sizes)), *sizes] for sizes in (left, right))))

    def relate(self, s: Relations, a: Type, b: Type) -> Type:
        dims = [s.product(pair) for pair in self._paired(a.shape, b.shape, s.size(1))]
        return s.tensor(dims, s.derived_dtype(common_dtype, a, b))

    def expand(self, F: Functional, a: Operand, b: Operand) -> Operand:
        pairs = self._paired(a.shape, b.shape, 1)
        outer = a.reshape([size for pair in pairs for size in (pair[0], 1)])
        inner = b.reshape([size for pair in pairs for size in (1, pair[1])])
        return F._npi_multiply(outer, inner).reshape([math.prod(pair) for pair in pairs])


@op("_npi_cross")
class Cross(Op):
    """The cross product of vectors of 2 or 3 elements. Two of 2 give only the third component."""

    inputs = ("a", "b")
    axisa: int = -1
    axisb: int = -1
    axisc: int = -1

    def relate(self, s: Relations, a: Type, b: Type) -> Type:
        left, right = list(a.shape), list(b.shape)
        lengths = left.pop(s.axis(a, self.axisa)), right.pop(s.axis(b, self.axisb))
        s.check(lambda *sizes: set(sizes) <= {2, 3}, lengths, "vectors must have 2 or 3 elements")
        dims: list[DimLike] = [*s.broadcast_dims(left, right)]
        if 3 in [s.known(length) for length in lengths]:
            if not -len(dims) - 1 <= self.axisc <= len(dims):
                s.fail(f"the result has no axis {self.axisc}", kind="rank")
            dims.insert(self.axisc % (len(dims) + 1), 3)
        return s.tensor(dims, s.derived_dtype(common_dtype, a, b))

    def expand(self, F: Functional, a: Operand, b: Operand) -> Operand:
        def components(x: Operand, axis: int) -> list[Operand]:
            x = F._np_moveaxis(x.astype(common_dtype(a.dtype, b.dtype)), source=axis, destination=0)
            return [x[0], x[1], x[2] if x.shape[0] == 3 else F.zeros_like(x[0])]

        p, q = components(a, self.axisa), components(b, self.axisb)
        parts = [p[i] * q[j] - p[j] * q[i] for i, j in ((1, 2), (2, 0), (0, 1))]
        is_planar = a.shape[self.axisa] == b.shape[self.axisb] == 2
        return parts[2] if is_planar else F.stack(*parts, axis=self.axisc)


@op("_npi_einsum")
class Einsum(Op):
    """Sum products of the inputs in Einstein's notation."""

    variadic, ignored = True, frozenset({"optimize"})
    subscripts: str

    def validate(self) -> None:
        term = r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?"
        if not re.fullmatch(f"{term}(,{term})*(->{term})?", self.subscripts.replace(" ", "")):
            raise self.invalid(f"{self.subscripts!r} is not of the form 'ij,jk->ik'")
        terms, result = self._written()
        letters = result.replace("...", "")
        if len(set(letters)) < len(letters) or set(letters) - set("".join(terms)):
            raise self.invalid(
                f"each letter after -> in {self.subscripts!r} must come once, and from an input"
            )

    def _written(self) -> tuple[list[str], str]:
        left, arrow, result = self.subscripts.replace(" ", "").partition("->")
        once = sorted(letter for letter, count in Counter(left).items() if count == 1 and letter.isalpha())
        return left.split(","), result if arrow else "..." + "".join(once)

    def _spelled_out(self, ranks: Sequence[int]) -> tuple[list[str], str, str]:
        """The terms and the result with letters for each ellipsis, and the letters that are left."""
        terms, result = self._written()
        spare = "".join(letter for letter in string.ascii_letters if letter not in self.subscripts)
        widths = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks)]
        most = max(widths)
        terms = [term.replace("...", spare[most - width : most]) for term, width in zip(terms, widths)]
        return terms, result.replace("...", spare[:most]), spare[most:]

    def relate(self, s: Relations, *parts: Type) -> Type:
        written, _ = self._written()
        if len(written) != len(parts):
            s.fail(f"{self.subscripts!r} names {len(written)} arrays, but there are {len(parts)}")
        for term, part in sorted(zip(written, parts), key=lambda pair: "..." in pair[0]):
            s.min_rank(part, len(term) - 3) if "..." in term else s.rank(part, len(term))
        terms, result, _ = self._spelled_out([part.rank for part in parts])
        if any(set(term) - set(self.subscripts) - set(result) for term in terms):
            s.fail(f"the result of {self.subscripts!r} needs an ellipsis too")
        seen: dict[str, list[list[Dim]]] = {}
        for term, part in zip(terms, parts):
            for letter in dict.fromkeys(term):
                same = s.equal(*(dim for each, dim in zip(term, part.shape) if each == letter))
                seen.setdefault(letter, []).append([same])
        dims = {letter: s.broadcast_dims(*found)[0] for letter, found in seen.items()}
        return s.tensor([dims[letter] for letter in result], s.same_dtype(*parts))

    def compute(self, env: Env, *parts: Array) -> Array:
        terms, result, _ = self._spelled_out([part.ndim for part in parts])
        sizes = {
            letter: n for term, part in zip(terms, parts) for letter, n in zip(term, part.shape) if n > 1
        }
        plan = math.prod(sizes.values()) > WORTH_PLANNING
        return env.xp.einsum(f"{','.join(terms)}->{result}", *parts, optimize=plan)

    def gradient(self, F: Functional, grad: Operand, inputs: list[Operand], out: Operand) -> Gradients:
        terms, result, spare = self._spelled_out([part.ndim for part in inputs])

        def for_input(position: int) -> Operand:
            factors = [(result, grad), *_without(list(zip(terms, inputs)), [position])]
            shape, wanted = inputs[position].shape, ""
            for axis, letter in enumerate(terms[position]):
                if letter in wanted:  # A repeated letter puts the gradient on a diagonal.
                    factors.append((letter + spare[axis], F._npi_eye(N=shape[axis], dtype=grad.dtype)))
                elif not any(letter in term for term, _ in factors):
                    factors.append((letter, F._npi_ones(shape=shape[axis], dtype=grad.dtype)))
                wanted += spare[axis] if letter in wanted else letter
            names, operands = zip(*factors)
            found = F._npi_einsum(*operands, subscripts=f"{','.join(names)}->{wanted}")
            unbroadcast = [1 if own == 1 else size for own, size in zip(shape, found.shape)]
            return found.sum_to(unbroadcast).broadcast_to(shape)

        return [lambda position=position: for_input(position) for position in range(len(inputs))]
