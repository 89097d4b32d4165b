"""Telling our own classes and functions from those that a user has subclassed or patched."""

from __future__ import annotations

from ...core.record import is_runtime_code


def is_unpatched(owner: object, *names: str) -> bool:
    """Whether each of these functions that a module or an object has is the runtime's."""
    for name in names:
        if (function := getattr(owner, name, None)) is not None:
            code = getattr(function, "__code__", None)
            if code is None or not is_runtime_code(code):
                return False
    return True
