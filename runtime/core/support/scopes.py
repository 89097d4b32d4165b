"""`with` statements that set attributes, and put them back wherever an interrupt falls.

Python handles a signal on entering any function of its own, `__exit__` included, so no `try` can guard one.
Here the work is prepared when the statement looks its two methods up, and done by built-in callables.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any


class _Prepared(property):
    """`contextlib.ExitStack` takes the methods from the class."""

    def __call__(self, scope: Any, *arguments: Any) -> Any:
        return self.__get__(scope)(*arguments)


def _restoring(owner: Any, before: dict[str, Any]) -> Callable[..., Any]:
    # `format` is the built-in that ignores further arguments. Its look-up restores, and it gives "".
    return partial("{0[0]!s:.0}".format, defaultdict(partial(vars(owner).update, before)))


def as_attribute(owner: Any, name: str) -> tuple[Any, Any]:
    """`__enter__` and `__exit__` for objects that become `owner.name`, and have a list `_outer` for that."""

    def entering(self: Any) -> Callable[[], Any]:
        attributes = vars(owner)
        self._outer.append(getattr(owner, name))

        def enter() -> Any:
            attributes[name] = self  # No call follows, so no signal is handled.
            return self

        return enter

    def leaving(self: Any) -> Callable[..., Any]:
        return _restoring(owner, {name: self._outer.pop()} if self._outer else {})

    return _Prepared(entering), _Prepared(leaving)


class Setting:
    """Gives attributes of `owner` these values. One scope can be entered again, also inside itself."""

    __slots__ = ("_before", "_changes", "_owner")

    def __init__(self, owner: Any, changes: dict[str, Any]) -> None:
        self._owner, self._changes = owner, changes
        self._before: list[dict[str, Any]] = []

    def _entering(self) -> Callable[[], None]:
        owner, before = self._owner, {}
        for name in self._changes:
            before[name] = getattr(owner, name)
        self._before.append(before)
        return partial(vars(owner).update, self._changes)

    def _leaving(self) -> Callable[..., Any]:
        return _restoring(self._owner, self._before.pop() if self._before else {})

    __enter__: Any = _Prepared(_entering)
    __exit__: Any = _Prepared(_leaving)
