"""The attributes of recorded ops and the constructor arguments of built-in layers, for diagnoses."""

from __future__ import annotations

import functools
import importlib
import inspect
from typing import Any

from runtime.core import ops  # noqa: F401  (registers them)
from runtime.core.errors import MXNetError
from runtime.core.ir.attributes import spell
from runtime.core.ir.op import REGISTRY, Op, schema_of

from ..replay import Block, Node

__all__ = ["attributes_of", "layer_arguments", "rebuilt", "spell"]

# They stand for users' code or for a body of other nodes, which a log does not hold.
_NOT_REBUILT = frozenset({"Custom", "_function", "_hybridized"})


@functools.lru_cache(maxsize=4096)
def _op(name: str, attrs: tuple[tuple[str, str], ...]) -> Op | None:
    try:
        return REGISTRY[name](**dict(attrs)) if name in REGISTRY and name not in _NOT_REBUILT else None
    except (MXNetError, TypeError, ValueError):
        return None


def rebuilt(node: Node, name: str | None = None, **changes: object) -> Op | None:
    """The op of a recorded node, with these attributes changed. None if it cannot be made from the log."""
    if node.body or node.role:
        return None
    synonyms = REGISTRY[node.op].synonyms if changes and node.op in REGISTRY else {}
    attrs = {synonyms.get(key, key): text for key, text in node.attrs.items()}
    attrs |= {key: spell(value) for key, value in changes.items()}
    return _op(name or node.op, tuple(sorted(attrs.items())))


def attributes_of(node: Node) -> dict[str, Any]:
    """Every attribute of a node's op as a Python value, those left at their defaults included."""
    op = rebuilt(node)
    return {} if op is None else {key: getattr(op, key) for key in schema_of(type(op))}


def layer_arguments(block: Block) -> list[str]:
    """The constructor arguments, in order, of the built-in layer that `block` is or derives from."""
    homes = [importlib.import_module(f"runtime.gluon.{name}") for name in ("nn", "rnn", "loss")]
    for name in (block.cls, *block.bases):
        for home in homes:
            if isinstance(cls := vars(home).get(name), type):
                # Early releases of Python 3.11 give a class the signature of the `__new__` that it inherits.
                _, *found = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
                return [
                    each.name for each in found if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
                ]
    return []
