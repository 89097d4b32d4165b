"""Facts about ops that are in the registry and not in a log. Importing this loads every op."""

from __future__ import annotations

import functools

import runtime.core.ops  # noqa: F401
from runtime.core.ir.attributes import spell
from runtime.core.ir.op import REGISTRY, schema_of


def is_differentiable(op: str) -> bool:
    return op not in REGISTRY or REGISTRY[op].differentiable


@functools.cache
def defaults_of(op: str) -> dict[str, str]:
    """The attributes that may be left out, spelled as a log spells them."""
    cls = REGISTRY.get(op)
    return {key: spell(getattr(cls, key)) for key in schema_of(cls) if hasattr(cls, key)} if cls else {}
