"""Attributes for every symbol made in a scope."""

from __future__ import annotations

from typing import Any, Self

from .core.errors import BadArgument
from .core.formats.symbol_reader import BARE_USER_ATTRIBUTES
from .core.state import state


class AttrScope:
    def __init__(self, **attrs: str) -> None:
        if not all(isinstance(value, str) for value in attrs.values()):
            raise BadArgument("the attributes of a symbol must be strings")
        self._attrs = {
            f"__{key}__" if key in BARE_USER_ATTRIBUTES else key: value for key, value in attrs.items()
        }
        self._outer: list[Any] = []

    def __enter__(self) -> Self:
        self._outer.append(state.node_attrs)
        state.node_attrs = {**(state.node_attrs or {}), **self._attrs}
        return self

    def __exit__(self, *exception: object) -> None:
        state.node_attrs = self._outer.pop()
