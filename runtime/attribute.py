"""`AttrScope`: user attributes for every symbol made inside a `with` block."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

from .core.errors import BadArgument
from .core.formats.symbol_reader import BARE_USER_ATTRIBUTES
from .core.ir.naming import node_scope

__all__ = ["AttrScope"]


def checked_attributes(attrs: Mapping[str, str]) -> dict[str, str]:
    """A user's attributes, spelled as nodes hold them."""
    for key, value in attrs.items():
        if not isinstance(value, str):
            raise BadArgument(f"the attributes of a symbol must be strings, but {key} is {value!r}")
    return {f"__{key}__" if key in BARE_USER_ATTRIBUTES else key: value for key, value in attrs.items()}


class AttrScope:
    """Gives the string attributes `attrs` to each symbol made in its `with` block. Scopes nest."""

    def __init__(self, **attrs: str) -> None:
        self._attrs = checked_attributes(attrs)
        self._outer: list[dict[str, str] | None] = []

    def get(self, attr: Mapping[str, str] | None) -> dict[str, str]:
        """This scope's attributes, overridden by `attr`."""
        return {**self._attrs, **(attr or {})}

    def __enter__(self) -> Self:
        self._outer.append(node_scope.node_attrs)
        node_scope.node_attrs = {**(node_scope.node_attrs or {}), **self._attrs}
        return self

    def __exit__(self, *exception: object) -> None:
        node_scope.node_attrs = self._outer.pop()
