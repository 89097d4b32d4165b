"""Shares one list of arguments among the docstrings of a family of layers, as `help()` inherits none."""

from __future__ import annotations

import inspect
from typing import TypeVar

Class = TypeVar("Class", bound=type)
_HEADING = "\n\nArgs:\n"


def _summary_and_args(cls: type) -> tuple[str, str]:
    summary, _, args = inspect.cleandoc(cls.__doc__ or "").partition(_HEADING)
    return summary, args


def inherits_args(cls: Class) -> Class:
    """Start the `Args:` of the class's docstring with those of its nearest base that has any."""
    summary, own = _summary_and_args(cls)
    inherited = next((args for _, args in map(_summary_and_args, cls.__mro__[1:]) if args), "")
    cls.__doc__ = f"{summary}{_HEADING}{inherited}\n{own}".rstrip()
    return cls
