"""The source line that created each metric, iterator or trainer.

None is kept on the object, where it would be pickled with it and could clash with a subclass's own names.
"""

from __future__ import annotations

import weakref
from typing import Generic, TypeVar

from ..support.scopes import ThreadModes
from .recorder import current
from .sites import Site, here, here_and_callers

V = TypeVar("V")


class ByIdentity(Generic[V]):
    """A weak map that runs no code of its keys', whose classes may define `__eq__` and `__hash__`."""

    def __init__(self) -> None:
        self._items: dict[int, tuple[V, weakref.ref[object]]] = {}

    def get(self, key: object) -> V | None:
        found = self._items.get(id(key))
        return None if found is None else found[0]

    def pop(self, key: object) -> V | None:
        found = self._items.pop(id(key), None)
        return None if found is None else found[0]

    def set(self, key: object, value: V) -> V:
        items, number = self._items, id(key)
        items[number] = value, weakref.ref(key, lambda _: items.pop(number, None))
        return value


_births: ByIdentity[Site | None] = ByIdentity()
birth_of = _births.get


class Callers:
    """A cache of call stacks.

    For code that runs for each sample. Once `is_settled`, a line that had one set of callers keeps it.
    """

    def __init__(self) -> None:
        self.is_settled = False
        self._known: dict[Site | None, Site | None] = {}

    def of(self, site: Site | None) -> Site | None:
        if self.is_settled and (known := self._known.get(site)):
            return known
        found = here_and_callers()
        self._known[site] = found if self._known.get(site, found) is found else None
        return found


class Loading(ThreadModes):
    """The data loader that this thread is working for."""

    callers: Callers | None = None  # of the data loader that is at work


loading = Loading()


def birthplace() -> Site | None:
    """Where something is made from nothing. Callers cost time, and only a diagnosis has use for them."""
    if not current():
        return here(1)
    return here_and_callers() if loading.callers is None else loading.callers.of(here(1))


def note_birth(thing: object) -> None:
    _births.set(thing, birthplace())
