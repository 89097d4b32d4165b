"""Automatic node names, counted as MXNet counts them: checkpoints and `get_internals` depend on it."""

from __future__ import annotations

from collections import Counter

from ..state import state
from ..support.scopes import as_attribute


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

    __enter__, __exit__ = as_attribute(state, "names")


class Prefix(NameManager):
    """Puts `prefix` before every name made inside its `with` statement."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


_outermost = NameManager()


def current_names() -> NameManager:
    return state.names or _outermost
