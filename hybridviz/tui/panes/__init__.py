"""The panes, one to a module. Importing this package finds them all."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterable, Iterator

from .base import SLOTS, Pane

__all__ = ["PANES", "Pane", "by_name"]


def _defined() -> Iterator[type[Pane[object]]]:
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        for kind in vars(module).values():
            is_own = isinstance(kind, type) and kind.__module__ == module.__name__
            if is_own and issubclass(kind, Pane) and {"TITLE", "KEY"} & vars(kind).keys():
                yield kind


def by_name(kinds: Iterable[type[Pane[object]]]) -> dict[str, type[Pane[object]]]:
    """The panes in the order of their tabs: by key, with digits first."""
    named: dict[str, type[Pane[object]]] = {}
    for kind in kinds:
        if not (hasattr(kind, "TITLE") and hasattr(kind, "KEY") and kind.SLOT in SLOTS):
            raise ValueError(f"{kind.__name__} needs a TITLE, a KEY, and a SLOT among {', '.join(SLOTS)}")
        if (other := named.setdefault(kind.pane_name(), kind)) is not kind:
            raise ValueError(f"{other.__name__} and {kind.__name__} both have the TITLE {kind.TITLE!r}")
    return dict(sorted(named.items(), key=lambda pair: (not pair[1].KEY.isdigit(), pair[1].KEY)))


PANES = by_name(_defined())
