"""Backward shape inference through a CustomOp's forward-only `infer_shape`, by proposing and checking sizes.

Trying sentinel numbers alone is unsound (`max(c, 8)` looks constant), so the rule is first called with
opaque tokens, then searched over a bounded range, and always called again with the final numbers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from .cells import Cell, Dim, Type, shape_text
from .relations import Relations
from .solver import Constraint, Default, Solver

SEARCH_LIMIT = 8192

Shapes = Sequence[Sequence[Any]]
# From the shapes of the inputs to those of the inputs followed by the outputs.
Rule = Callable[[list[list[Any]]], Shapes]


class _Token:
    """Stands for a size and supports nothing, so one that comes back was passed through untouched."""

    def __init__(self, dim: Dim) -> None:
        self.dim = dim

    def _refuse(self, *other: object) -> NoReturn:
        raise TypeError("the size is not known yet")

    __eq__ = __ne__ = __bool__ = __hash__ = _refuse


class _Known(int):
    """A size that is an object of its own, so one that comes back is told from one that is only equal."""

    __slots__ = ()


class UserShapeRule(Constraint):
    """The constraint that a user's `infer_shape` states.

    `may_flow_back` is asked before anything that is known of the outputs teaches an input.
    """

    def __init__(
        self,
        s: Relations,
        rule: Rule,
        inputs: Sequence[Type],
        outputs: Sequence[Type],
        may_flow_back: Callable[[], bool],
    ) -> None:
        self.s, self.node, self.rule, self.may_flow_back = s, s.node, rule, may_flow_back
        self.inputs, self.outputs, self.types = inputs, outputs, [*inputs, *outputs]
        self._handed: dict[Dim, _Known] = {}
        s.solver.offer_default(Default.SEARCH, self._search)

    def cells(self) -> Iterable[Cell]:
        return [cell for each in self.types for cell in (each.cell, *each.dims)]

    def propagate(self, solver: Solver) -> bool:
        if not self._inputs_known() and not self._probe_with_tokens():
            self._probe_with_unknowns()
        if not self._inputs_known():
            return False
        for target, sizes in zip(self.types, self.rule(self._shapes(lambda dim: None))):
            for dim, size in zip(self.s.rank(target, len(sizes)), sizes):
                self._conclude(dim, size)
        return True

    def _inputs_known(self) -> bool:
        return all(each.is_known for each in self.inputs)

    def _shapes(self, fill: Callable[[Dim], Any]) -> list[list[Any]]:
        def size_of(dim: Dim) -> Any:
            return fill(dim) if dim.value is None else self._handed.setdefault(dim, _Known(dim.value))

        return [list(map(size_of, each.dims)) for each in self.inputs]

    def _attempt(self, shapes: list[list[Any]]) -> Shapes | None:
        try:
            return self.rule(shapes)
        except Exception:  # The user's rule may reject a proposal in any way it likes.
            return None

    def _conclude(self, dim: Dim, size: int) -> None:
        sources = [each for source in self.inputs for each in source.dims if each.value is not None]
        same = [each for each in sources if self._handed.get(each) is size and each is not dim]
        formula = "" if same else f"infer_shape({', '.join(shape_text(each.sizes) for each in self.inputs)})"
        self.s.solver.fix(dim, int(size), self.node, "infer_shape", formula, same[:1] or sources)

    def _probe_with_tokens(self) -> bool:
        shapes = self._shapes(_Token)
        answer = self._attempt(shapes)
        if answer is None:
            return False
        unranked = {id(shape): each for shape, each in zip(shapes, self.inputs) if each.cell.value is None}
        for target, sizes in zip(self.types, answer):
            if source := unranked.get(id(sizes)):
                if source is not target and target.cell.value is not None and self.may_flow_back():
                    self.s.same_shape(source, target)
            elif len(sizes) and not (unranked and target in self.outputs):
                for dim, size in zip(self.s.rank(target, len(sizes)), sizes):
                    if not isinstance(size, _Token):
                        self._conclude(dim, size)
                    elif dim.value is not None and size.dim.value is None and self.may_flow_back():
                        self.s.solver.fix(size.dim, dim.value, self.node, "infer_shape", "", (dim,))
        return True

    def _probe_with_unknowns(self) -> None:
        """As MXNet calls it, with 0 for unknown. Trust only what it says of inputs, and not by echo."""
        first, second = (self._attempt(self._shapes(lambda dim, n=n: n)) for n in (0, 1))  # type: ignore[misc]
        for index, (target, sizes) in enumerate(zip(self.inputs, first or ())):
            if len(sizes) and (target.cell.value is None or target.rank == len(sizes)):
                for axis, (dim, size) in enumerate(zip(self.s.rank(target, len(sizes)), sizes)):
                    if size > 0 and dim.value is None and (second is None or second[index][axis] == size):
                        self._conclude(dim, size)

    def _search(self) -> None:
        missing = {dim for each in self.inputs for dim in each.dims if dim.value is None}
        wanted = [dim for each in self.outputs for dim in each.dims if dim.value is not None]
        if len(missing) != 1 or not wanted or any(each.cell.value is None for each in self.inputs):
            return
        (dim,) = missing
        fitting = []
        for size in range(1, SEARCH_LIMIT + 1):
            if self._fits(self._attempt(self._shapes(lambda _, size=size: size))):  # type: ignore[misc]
                fitting.append(size)
                if len(fitting) > 1:
                    return  # Several sizes would do, and we never pick.
        if fitting and not dim.is_dynamic and self.may_flow_back():
            formula = f"the only size up to {SEARCH_LIMIT} that infer_shape accepts"
            self.s.solver.fix(dim, fitting[0], self.node, "searched", formula, wanted)

    def _fits(self, answer: Shapes | None) -> bool:
        return answer is not None and all(
            each.sizes is None
            or (len(sizes) == each.rank and all(want in (None, got) for want, got in zip(each.sizes, sizes)))
            for each, sizes in zip(self.types, answer)
        )
