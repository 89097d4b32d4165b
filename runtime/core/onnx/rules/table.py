"""The table of rules."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ... import ops  # noqa: F401  (registers them)
from ...ir.op import REGISTRY, Op, defines, lookup
from ...ops.foreign import Opaque

Function = TypeVar("Function", bound=Callable[..., Any])


class Refusal(Exception):
    """A node cannot be said in ONNX. The message says why."""


@dataclass(frozen=True, slots=True)
class Rule:
    function: Callable[..., Any]
    is_typed: bool


_RULES: dict[type[Op], Rule] = {}


def rule(names: str, typed: bool = False) -> Callable[[Function], Function]:
    """Register `function(b, op, *inputs)` for these ops. It gives their outputs, or NotImplemented to expand.

    Subclasses never inherit a rule. A `typed` rule gives its outputs their shapes and dtypes itself.
    """

    def register(function: Function) -> Function:
        _RULES.update(dict.fromkeys(map(lookup, names.split()), Rule(function, typed)))
        return function

    return register


def names_of(*families: type[Op]) -> str:
    return " ".join({kind.name: None for kind in REGISTRY.values() if issubclass(kind, families)})


def rule_for(op: Op) -> Rule | None:
    return _RULES.get(type(op))


def _is_supported(kind: type[Op]) -> bool:
    return kind in _RULES or defines(kind, "expand")


def why_no_rule(op: Op) -> str | None:
    if _is_supported(type(op)):
        return None
    if isinstance(op, Opaque):
        return op.problem
    return "it runs Python code" if defines(type(op), "launch") else f"ONNX has no counterpart of {op.name}"


def supported_names() -> list[str]:
    return sorted({kind.name for kind in REGISTRY.values() if _is_supported(kind) and not kind.is_internal})
