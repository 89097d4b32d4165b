"""Scoped and per-thread settings, which are restored even if Ctrl-C interrupts the `with` statement.

Python handles a signal on entering any function of its own, `__exit__` included, so no `try` can guard one.
Here the work is prepared when the statement looks its two methods up, and done by built-in callables.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from itertools import starmap
from typing import Any, Self

Attributes = Mapping[str, object]
Updates = list[tuple[dict[str, object], Attributes]]  # an object's `__dict__`, and what to put in it


class _Prepared(property):
    """`contextlib.ExitStack` takes the methods from the class."""

    def __call__(self, scope: object, *arguments: object) -> Any:
        return self.__get__(scope)(*arguments)


_NOTHING: list[object] = []  # Extending it runs an iterator to its end, and `update` gives nothing to add.


def _updating(updates: Updates) -> Callable[[], None]:
    return partial(_NOTHING.extend, filter(None, starmap(dict.update, updates)))


def _restoring(updates: Updates) -> Callable[..., object]:
    # `format` is the built-in that ignores further arguments. Its look-up restores, and it gives "".
    return partial("{0[0]!s:.0}".format, defaultdict(_updating(updates)))


def as_attribute(owner: object, name: str) -> tuple[Any, Any]:
    """`__enter__` and `__exit__` for objects that become `owner.name`, and have a list `_outer` for that."""

    def entering(self: Any) -> Callable[[], object]:
        attributes = vars(owner)
        self._outer.append(getattr(owner, name))

        def enter() -> object:
            attributes[name] = self  # No call follows, so no signal is handled.
            return self

        return enter

    def leaving(self: Any) -> Callable[..., object]:
        return _restoring([(vars(owner), {name: self._outer.pop()})] if self._outer else [])

    return _Prepared(entering), _Prepared(leaving)


class Setting:
    """Gives attributes of `owner` these values. One scope can be entered again, also inside itself."""

    __slots__ = ("_before", "_changes")

    def __init__(self, owner: object, changes: Attributes) -> None:
        self._changes = [(owner, changes)]
        self._before: list[Updates] = []

    def also(self, owner: object, **changes: object) -> Self:
        """Set attributes of another object in the same scope."""
        self._changes = [*self._changes, (owner, changes)]
        return self

    def _entering(self) -> Callable[[], None]:
        before: Updates = []
        after: Updates = []
        for owner, changes in self._changes:
            attributes, old = owner.__dict__, {}
            for name in changes:
                old[name] = getattr(owner, name)
            before.append((attributes, old))
            after.append((attributes, changes))
        self._before.append(before)
        return _updating(after)

    def _leaving(self) -> Callable[..., object]:
        return _restoring(self._before.pop() if self._before else [])

    __enter__: Any = _Prepared(_entering)
    __exit__: Any = _Prepared(_leaving)


class ThreadModes(threading.local):
    """Settings that each thread has its own of. A subclass's attributes are their defaults."""

    def using(self, **changes: object) -> Setting:
        return Setting(self, changes)

    def reset_aside(self, *names: str) -> None:
        """Declare the modes that have their defaults inside `aside()`."""
        _reset_aside.append((self, {name: getattr(type(self), name) for name in names}))


_reset_aside: list[tuple[object, Attributes]] = []


def aside() -> Setting:
    """A scope for work that is neither traced nor taped, such as running an initializer."""
    scope = Setting(*_reset_aside[0])
    scope._changes = _reset_aside
    return scope
