"""Running code with NumPy's warnings off, as in MXNet, or with the garbage collector off."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

T = TypeVar("T")
_MOST_UNCOLLECTED = 50_000  # objects


def quietly(function: Callable[..., T]) -> Callable[..., T]:
    if not np.__version__.startswith("1."):
        return np.errstate(all="ignore")(function)  # As a decorator it costs half as much.

    # NumPy 1's decorator remembers one earlier state, so nested calls would leave the user's warnings off.
    def call(*arguments: object) -> T:
        with np.errstate(all="ignore"):
            return function(*arguments)

    return call


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """For a pass over a graph. Looking for garbage among its many objects would take half its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def expect_objects(count: int) -> None:
    """Each step makes and frees this many, which the collector would otherwise search over and over."""
    if 0 < gc.get_threshold()[0] < (wanted := min(count, _MOST_UNCOLLECTED)):
        gc.set_threshold(wanted)
