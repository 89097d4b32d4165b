"""Merging modules into one class, whose constructor takes what differs among them."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from . import names
from .code import Literal
from .conditional_forward import aligned, branched
from .constructors import CONTAINERS, Column, Name, Parameters, written
from .lines import Line, block
from .members import Make, Module


class MergedClass:
    """One generated class. `attributes` has, for each instance, the call that constructs each attribute."""

    def __init__(
        self, instances: Sequence[Module], attributes: Mapping[Module, Mapping[str, object]]
    ) -> None:
        attributes = {each: attributes[each] for each in instances}
        self.variant_count = 0
        self._signature = max((each.parameters for each in instances), key=len)
        self.instances, self.parameters = instances, Parameters(instances)
        rows = aligned({x: [Line((key,)) for key in own] for x, own in attributes.items()}, Line.text)
        keys = dict.fromkeys(next(iter(row.values())).text() for row in rows)
        self._columns = {key: {x: own[key] for x, own in attributes.items() if key in own} for key in keys}
        self._settings: dict[str, Name] = {}
        by_presence = sorted(self._columns, key=lambda key: len(self._columns[key]) < len(instances))
        assignments = {key: self._assignment(key, self._columns[key]) for key in by_presence}
        self._assignments = [assignments[key] for key in keys]
        self.parameters.purpose = ""
        self._forward = list(self._merged_lines())

    def source(self, name: str, closing: Sequence[str]) -> str:
        first = self.instances[0]
        base = "nn.Module" if first.form == "class" else CONTAINERS[first.form]
        statements = [*["super().__init__()"] * (first.form == "class"), *self._assignments]
        statements += [f"self.{key} = {value.text}" for key, value in self._settings.items()] + list(closing)
        signature = ", ".join(["self", *self.parameters.signature()])
        methods = [block([f"def __init__({signature})"], [Line((each,)) for each in statements])]
        methods = methods if statements != ["super().__init__()"] else []
        if self._forward:
            least = min(len(each.parameters) for each in self.instances)
            parameters = [*self._signature[:least], *(f"{each}=None" for each in self._signature[least:])]
            methods.append(block([f"def forward({', '.join(['self', *parameters])})"], self._forward))
        return Line(block([f"class {name}({base})"], map(Line, methods))).text()

    def _assignment(self, key: str, column: Column) -> str:
        self.parameters.purpose = key
        value = self.parameters.unified(column, key or "layers") if self._can_be_built(column) else None
        if value is None:
            value = self.parameters.parameter({each: column.get(each) for each in self.instances}, key)
        if not key:  # The class is itself a container, of these items.
            items = f"*{value.text}" if isinstance(value, Name) else written(value).partition("(")[2][:-1]
            return f"super().__init__({items})"
        if not isinstance(value, Make):
            return f"self.{key} = {written(value)}"
        is_buffer = value.callee == "buffer"
        text = written(value.arguments[0].value if is_buffer else value)
        if len(column) < len(self.instances):
            flags = {each: each in column for each in self.instances}
            flag = self.parameters.parameter(flags, self._own_name(flags) or f"use_{key}")
            text += f" if {flag.text} else None"
        return f"self.register_buffer({key!r}, {text})" if is_buffer else f"self.{key} = {text}"

    def _can_be_built(self, column: Column) -> bool:
        """An attribute that only some instances have is passed in, unless it is the same kind in all."""
        kinds = {(x.callee, len(x.arguments)) if isinstance(x, Make) else x for x in column.values()}
        first = next(iter(column.values()))
        is_uniform = len(kinds) == 1 and isinstance(first, Make) and first.callee not in CONTAINERS.values()
        return len(column) == len(self.instances) or is_uniform

    def _own_name(self, column: Column) -> str | None:
        """The attribute of the user's block that has these very values."""
        for key in next(iter(column)).owner.settings:
            held = [(x.owner.settings.get(key), value) for x, value in column.items()]
            if all(type(own) is type(value) and own == value for own, value in held):
                return key.strip("_")
        return None

    def _setting(self, column: Column, fallback: str) -> str:
        """`self.name`, for a value that `forward` needs."""
        value = self.parameters.parameter(column, self._own_name(column) or fallback)
        key = next((key for key, each in self._settings.items() if each == value), None)
        self.variant_count += key is None and value.text.startswith("variant")
        key = key or names.unused(names.attribute(value.text), {*self._columns, *self._settings})
        self._settings[key] = value
        return f"self.{key}"

    def _merged_lines(self) -> Iterator[Line]:
        rows = aligned({each: each.lines for each in self.instances}, lambda line: line.shape)
        lines = [
            (frozenset(row), Line((next(iter(row.values())).text(functools.partial(self._spelled, row)),)))
            for row in rows
        ]
        return branched(lines, frozenset(self.instances), functools.partial(self._condition, lines))

    def _spelled(self, row: dict[Module, Line], place: int, literal: Literal) -> str:
        literals = {instance: line.literals[place] for instance, line in row.items()}
        if literal.name == "message" or all(each.text == literal.text for each in literals.values()):
            return literal.text
        return self._setting(
            {instance: each.value for instance, each in literals.items()}, literal.name or "value"
        )

    def _condition(self, lines: Sequence[tuple[frozenset[Module], Line]], chosen: frozenset[Module]) -> str:
        others = frozenset(self.instances) - chosen
        for having, test in (chosen, "is not None"), (others, "is None"):
            used = " ".join(line.text() for keys, line in lines if keys == having)
            for key, column in self._columns.items():
                if column.keys() == having and re.search(rf"self\.{key}\b", used):
                    return f"self.{key} {test}"
            for name in self._signature:
                lacking = frozenset(each for each in self.instances if name not in each.parameters)
                reused = names.words_in(" ".join(line.text() for each in lacking for line in each.lines))
                if lacking == frozenset(self.instances) - having and name not in reused:
                    return f"{name} {test}"
        flags = {each: each in chosen for each in self.instances}
        opposite = {each: not flag for each, flag in flags.items()}
        if not self._own_name(flags) and (self._own_name(opposite) or flags[self.instances[0]]):
            return f"not {self._setting(opposite, 'variant')}"
        return self._setting(flags, "variant")
