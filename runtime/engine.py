"""Hints for MXNet's scheduler. Ops here run as they are called, so the hints change nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["bulk", "set_bulk_size"]

_bulk_size = 0


def set_bulk_size(size: int) -> int:
    """Returns the previous setting."""
    global _bulk_size
    before, _bulk_size = _bulk_size, size
    return before


@contextmanager
def bulk(size: int) -> Iterator[None]:
    before = set_bulk_size(size)
    try:
        yield
    finally:
        set_bulk_size(before)
