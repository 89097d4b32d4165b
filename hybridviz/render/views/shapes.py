"""The default view: nothing but the structure, with its shapes."""

from __future__ import annotations

from collections.abc import Sequence

from ...structure import Item
from .base import Look, View


class Shapes(View):
    """The view that only tells inputs, layers with parameters and other ops apart."""

    legend = {"green": "input", "blue": "has parameters", "plain": "no parameters"}
    repeats = "repeated N times"

    def look(self, items: Sequence[Item]) -> Look:
        if items[0].role == "input":
            return Look("green")
        return Look("blue" if any(item.params or item.role == "parameter" for item in items) else "plain")
