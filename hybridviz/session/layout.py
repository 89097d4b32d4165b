"""Graphviz layout with a time limit, for the commands."""

from __future__ import annotations

from collections.abc import Callable

from runtime.core.formats import dot

from ..errors import InputError


def lay_out(
    source: str, format: str, seconds: float, tick: Callable[[float], None] | None = None
) -> bytes | None:
    """None if it takes longer than `seconds`."""
    try:
        return dot.lay_out(source, format, seconds, tick=tick)
    except dot.LayoutTooSlow:
        return None
    except dot.LayoutFailed as error:
        raise InputError(str(error)) from None
