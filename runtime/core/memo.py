"""`functools.cache` for functions of a class, which mypy wrongly takes to be unhashable."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def per_class(function: Function) -> Function:
    return cast(Function, functools.cache(function))
