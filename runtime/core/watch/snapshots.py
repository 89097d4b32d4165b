"""Remembering a Python value well enough to tell later that it changed, without running the user's code."""

from __future__ import annotations

import reprlib
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..compat.module_paths import is_ours
from ..ir.size import concrete
from ..support.memo import Same

MAX_ITEMS = 256
MAX_DEPTH = 3


def _is_settings(value: object) -> bool:
    """An object of the user's that only holds values, such as parsed arguments."""
    plain = not (is_ours(type(value)) or callable(value) or isinstance(value, types.ModuleType))
    return plain and isinstance(getattr(value, "__dict__", None), dict)


def snapshot(value: Any, fields: Sequence[str], depth: int = 0) -> object:
    """Of an object's attributes, only those among `fields` count."""
    value = concrete(value)
    if value is None or isinstance(value, bool | int | str | bytes):
        return value
    if isinstance(value, float | np.generic):
        return value if value == value else "nan"
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, value.flat[:MAX_ITEMS].tobytes()
    if depth < MAX_DEPTH:
        if isinstance(value, list | tuple) and len(value) <= MAX_ITEMS:
            return [snapshot(item, fields, depth + 1) for item in value]
        if isinstance(value, dict) and len(value) <= MAX_ITEMS:
            return {key: snapshot(item, fields, depth + 1) for key, item in value.items()}
        if _is_settings(value):
            return snapshot({k: v for k, v in vars(value).items() if k in fields}, fields, depth + 1)
    return Same(value)


def describe(value: Any, fields: Sequence[str]) -> str:
    if hasattr(type(value), "_namespace"):
        return "an array"
    if identity := getattr(value, "__dict__", {}).get("_identity"):
        return str(identity.name)
    if isinstance(value, list | tuple | dict):
        items = list(value.values() if isinstance(value, dict) else value)
        if any(not isinstance(item, int | float | str | tuple | None) for item in items):
            return f"a {type(value).__name__} of {len(items)}"
        return reprlib.repr(value)
    if _is_settings(value):
        return ", ".join(f"{k}={describe(v, ())}" for k, v in vars(value).items() if k in fields)
    is_plain = value is None or isinstance(value, int | float | str | np.generic)
    return str(value)[:60] if is_plain else f"a {type(value).__name__}"
