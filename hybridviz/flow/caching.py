"""A cache for analyses of a log that several rules share."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TypeVar

from ..replay import Log

T = TypeVar("T")


def per_log(build: Callable[[Log], T]) -> Callable[[Log], T]:
    """Build once for each log, and again only when the log has grown."""
    built: weakref.WeakKeyDictionary[Log, tuple[int, T]] = weakref.WeakKeyDictionary()

    def cached(log: Log) -> T:
        if log not in built or built[log][0] != log.count:
            built[log] = log.count, build(log)
        return built[log][1]

    return cached
