"""`Traced`: the tracer's stand-in for an array, a mutable handle on a value of the graph.

Writing to it points it at a new value. Views are kept right by rebuilding them: a write to a view is
carried to its base, and a view whose base has moved on is derived again when it is next read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ..ir.graph import Value
from ..ir.op import Op
from .bodies import body_scope

AddNode = Callable[[Op, Sequence[Value]], Value]


class Traced:
    """A traced array, which may be a view of another.

    `shares` decides whether it is a view at all, where that depends on sizes or dtypes.

    Asking records guards, so it is put off until a write makes the answer matter.
    """

    __slots__ = (
        "_base_value",
        "_shares",
        "_value",
        "base",
        "born",
        "is_borrowed",
        "is_sealed",
        "is_spoiled",
        "view_op",
    )

    def __init__(
        self,
        value: Value,
        base: Traced | None = None,
        view_op: Op | None = None,
        shares: Callable[[], bool] | None = None,
    ) -> None:
        self._value, self.base, self.view_op, self._shares = value, base, view_op, shares
        self._base_value = base._value if base else None
        self.born: int = body_scope.body_started  # 0 outside loops and branches
        self.is_borrowed = False  # it stands for a parameter's own storage
        self.is_sealed = False  # it may share storage in a way that the graph cannot follow
        self.is_spoiled = False  # a loop changed it in place, so the graph has no value for it

    def _is_view(self) -> bool:
        if self._shares is not None:
            shares, self._shares = self._shares, None
            if not shares():
                self.base = None
        return self.base is not None

    def chain(self, certain: bool = True) -> Iterator[Traced]:
        """Itself, and each array that it is a view of; or may be, if not `certain`."""
        link: Traced | None = self
        while link is not None:
            yield link
            link = link.base if not certain or link._is_view() else None

    def read(self, add: AddNode) -> Value:
        if self.base is None or self.view_op is None:
            return self._value
        if (current := self.base.read(add)) != self._base_value and self._is_view():
            self._value, self._base_value = add(self.view_op, [current]), current
        return self._value

    def write(self, value: Value, add: AddNode) -> None:
        if self._is_view() and self.base and self.view_op:
            self._base_value = add(*self.view_op.write_back(self.base.read(add), value))
            self.base.write(self._base_value, add)
        self._value = value
