"""Automatic node names, counted as MXNet counts them: checkpoints and `get_internals` depend on it."""

from __future__ import annotations

from collections import Counter

from ..support.scopes import ThreadModes, as_attribute


class NodeScope(ThreadModes):
    """This thread's scopes for the names and attributes of new nodes."""

    names: NameManager | None = None  # of the innermost `with`
    node_attrs: dict[str, str] | None = None  # what AttrScope adds to new nodes


node_scope = NodeScope()


class NameManager:
    """Numbers unnamed nodes by kind. Use it in a `with` statement to count afresh."""

    def __init__(self) -> None:
        self._counter: Counter[str] = Counter()
        self._outer: list[NameManager | None] = []

    def get(self, name: str | None, hint: str) -> str:
        if name:
            return name
        self._counter[hint] += 1
        return f"{hint}{self._counter[hint] - 1}"

    __enter__, __exit__ = as_attribute(node_scope, "names")


class Prefix(NameManager):
    """Puts `prefix` before every name made inside its `with` statement."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


_outermost = NameManager()


def current_names() -> NameManager:
    return node_scope.names or _outermost
