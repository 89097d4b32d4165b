"""An array without a value: a mutable handle on a value of the graph.

Writing to it points it at a new value. Views are kept right by rebuilding them: a write to a view is
carried to its base, and a view whose base has moved on is derived again when it is next read.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..ir.graph import Value
from ..ir.op import Op
from ..state import state

AddNode = Callable[[Op, Sequence[Value]], Value]


class Traced:
    __slots__ = ("_base_value", "_value", "base", "born", "is_borrowed", "view_op")

    def __init__(self, value: Value, base: Traced | None = None, view_op: Op | None = None) -> None:
        self._value, self.base, self.view_op = value, base, view_op
        self._base_value = base._value if base else None
        self.born: int = base.born if base else state.body_started  # 0 outside loops and branches
        self.is_borrowed: bool = bool(base and base.is_borrowed)  # it stands for a parameter's own storage

    def read(self, add: AddNode) -> Value:
        if self.base and self.view_op and (current := self.base.read(add)) != self._base_value:
            self._value, self._base_value = add(self.view_op, [current]), current
        return self._value

    def write(self, value: Value, add: AddNode) -> None:
        if self.base and self.view_op:
            self._base_value = add(*self.view_op.write_back(self.base.read(add), value))
            self.base.write(self._base_value, add)
        self._value = value
