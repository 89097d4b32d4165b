"""The table in which an exporter finds its rule for each op."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from .. import ops  # noqa: F401  (registers them)
from ..ir.op import REGISTRY, Op, defines, lookup
from ..ops.custom import Opaque

Made = TypeVar("Made")  # what the rules of one target return


@dataclass(frozen=True, slots=True)
class Rule(Generic[Made]):
    """The function that translates an op. If it `is_typed`, it sets its outputs' shapes and dtypes itself."""

    function: Callable[..., Made]
    is_typed: bool


class RuleTable(Generic[Made]):
    """One target's rules, by op class. An op without one is supported if it expands into others."""

    def __init__(self, target: str) -> None:
        self._target = target
        self.rules: dict[type[Op], Rule[Made]] = {}

    def rule(self, names: str, typed: bool = False) -> Callable[[Callable[..., Made]], Callable[..., Made]]:
        """Register `function(b, op, *inputs)`, which gives the ops' outputs, or None to expand.

        Subclasses never inherit a rule. A `typed` rule gives its outputs their shapes and dtypes itself.
        """

        def register(function: Callable[..., Made]) -> Callable[..., Made]:
            self.rules.update(dict.fromkeys(map(lookup, names.split()), Rule(function, typed)))
            return function

        return register

    def rule_for(self, op: Op) -> Rule[Made] | None:
        return self.rules.get(type(op))

    def _is_supported(self, kind: type[Op]) -> bool:
        return kind in self.rules or defines(kind, "expand")

    def why_no_rule(self, op: Op) -> str | None:
        if self._is_supported(type(op)):
            return None
        if isinstance(op, Opaque):
            return op.problem
        runs_python = defines(type(op), "launch")
        return "it runs Python code" if runs_python else f"{self._target} has no counterpart of {op.name}"

    def supported_names(self) -> list[str]:
        kinds = (kind for kind in REGISTRY.values() if not kind.is_internal)
        return sorted({kind.name for kind in kinds if self._is_supported(kind)})


def names_of(*families: type[Op]) -> str:
    return " ".join({kind.name: None for kind in REGISTRY.values() if issubclass(kind, families)})
