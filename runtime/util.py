"""`mx.util`: the switches for NumPy semantics, and small helpers."""

from __future__ import annotations

import functools
import inspect
import os
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar, cast

from .context import gpu_memory_info as get_gpu_memory
from .context import num_gpus as get_gpu_count
from .core.compat.dialect import dialect
from .core.errors import BadArgument, Unsupported
from .core.support.scopes import Setting

__all__ = [
    "get_gpu_count", "get_gpu_memory", "getenv", "is_np_array", "is_np_default_dtype", "is_np_shape",
    "makedirs", "np_array", "np_shape", "reset_np", "set_module", "set_np", "set_np_default_dtype",
    "set_np_shape", "setenv", "use_np", "use_np_array", "use_np_shape",
]  # fmt: skip

# Whether a block overrides these decides how it is run, so an inherited one must stay inherited.
_TELLING_METHODS = ("forward", "hybrid_forward", "infer_shape")

Target = TypeVar("Target")


class _Decorator(Protocol):
    def __call__(self, target: Target) -> Target: ...


def is_np_shape() -> bool:
    return dialect.np_shape


def is_np_array() -> bool:
    return dialect.np_array


def is_np_default_dtype() -> bool:
    """Whether new arrays are float64 by default, which is never."""
    return False


def set_np_default_dtype(is_np_default_dtype: bool = True) -> bool:
    if is_np_default_dtype:
        raise Unsupported("float64 as the default dtype is not supported; pass dtype= where arrays are made")
    return False


def set_np_shape(active: bool) -> bool:
    """Make 0 a size and -1 unknown. Returns the previous setting."""
    before, dialect.np_shape = dialect.np_shape, bool(active)
    return before


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Switch on NumPy's shapes and, with `array`, make Gluon give `mx.np` arrays."""
    if array and not shape:
        raise BadArgument("NumPy arrays need NumPy shapes: array=True needs shape=True")
    set_np_default_dtype(dtype)
    dialect.np_shape, dialect.np_array = bool(shape), bool(array)


def reset_np() -> None:
    set_np(shape=False, array=False)


def np_shape(active: bool = True) -> AbstractContextManager[None]:
    return Setting(dialect, {"np_shape": bool(active)})


def np_array(active: bool = True) -> AbstractContextManager[None]:
    return Setting(dialect, {"np_array": bool(active)})


def _is_entry_point(cls: type, name: str) -> bool:
    """Whether a method is the class's own, or an inherited one that users call."""
    is_public = name in ("__init__", "__call__") or not name.startswith("_")
    return name in vars(cls) or (is_public and name not in _TELLING_METHODS)


def _decorator(**settings: bool) -> _Decorator:
    def decorate(target: Target) -> Target:
        """Run a function, or the methods and properties of a class, with NumPy semantics."""
        if inspect.isclass(target):
            for name, member in inspect.getmembers_static(target):
                if inspect.isfunction(member) and _is_entry_point(target, name):
                    setattr(target, name, decorate(member))
                elif isinstance(member, property) and member.fget and name in vars(target):
                    setattr(target, name, member.getter(decorate(member.fget)))
                elif isinstance(member, staticmethod | classmethod) and name in vars(target):
                    setattr(target, name, type(member)(decorate(member.__func__)))
            return target
        if not callable(target):
            raise BadArgument(f"only a function or a class can be given NumPy semantics, not {target!r}")

        @functools.wraps(target)
        def wrapped(*arguments: object, **keywords: object) -> object:
            with Setting(dialect, settings):
                return target(*arguments, **keywords)

        return cast(Target, wrapped)

    return decorate


use_np_shape = _decorator(np_shape=True)
use_np_array = _decorator(np_array=True)
use_np = _decorator(np_shape=True, np_array=True)


def set_module(module: str | None) -> _Decorator:
    """A decorator that sets `__module__`."""

    def decorate(target: Target) -> Target:
        target.__module__ = module or target.__module__
        return target

    return decorate


def makedirs(d: str) -> None:
    os.makedirs(d, exist_ok=True)


def getenv(name: str) -> str | None:
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """Set an environment variable, or with None remove it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
