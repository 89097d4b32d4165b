"""The switches for NumPy semantics."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from .core.dialect import dialect
from .core.errors import BadArgument


def is_np_shape() -> bool:
    return dialect.np_shape


def is_np_array() -> bool:
    return dialect.np_array


def set_np_shape(active: bool) -> bool:
    """Make 0 a size and -1 unknown. Returns the previous setting."""
    before, dialect.np_shape = dialect.np_shape, bool(active)
    return before


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Switch on NumPy's shapes and, with `array`, make Gluon give `mx.np` arrays."""
    if array and not shape:
        raise BadArgument("NumPy arrays need NumPy shapes: array=True needs shape=True")
    if dtype:
        raise BadArgument("set_np(dtype=True) is not supported: the default dtype is float32")
    dialect.np_shape, dialect.np_array = bool(shape), bool(array)


def reset_np() -> None:
    set_np(shape=False, array=False)


@contextmanager
def _switched(**settings: bool) -> Iterator[None]:
    before = {name: getattr(dialect, name) for name in settings}
    vars(dialect).update(settings)
    try:
        yield
    finally:
        vars(dialect).update(before)


def np_shape(active: bool = True) -> AbstractContextManager[None]:
    return _switched(np_shape=bool(active))


def np_array(active: bool = True) -> AbstractContextManager[None]:
    return _switched(np_array=bool(active))


def _decorator(**settings: bool) -> Callable[[Any], Any]:
    def decorate(target: Any) -> Any:
        """Run a function, or each method of a class, with NumPy semantics."""
        if inspect.isclass(target):
            for name, member in list(vars(target).items()):
                if inspect.isfunction(member):
                    setattr(target, name, decorate(member))
            return target

        @functools.wraps(target)
        def wrapped(*arguments: Any, **keywords: Any) -> Any:
            with _switched(**settings):
                return target(*arguments, **keywords)

        return wrapped

    return decorate


use_np_shape = _decorator(np_shape=True)
use_np_array = _decorator(np_array=True)
use_np = _decorator(np_shape=True, np_array=True)
