"""Computing without NumPy's warnings of overflow and division by zero, as MXNet does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def quietly(function: Callable[..., T]) -> Callable[..., T]:
    if not np.__version__.startswith("1."):
        return np.errstate(all="ignore")(function)  # As a decorator it costs half as much.

    # NumPy 1's decorator remembers one earlier state, so nested calls would leave the user's warnings off.
    def call(*arguments: Any) -> T:
        with np.errstate(all="ignore"):
            return function(*arguments)

    return call
