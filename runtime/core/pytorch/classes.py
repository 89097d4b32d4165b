"""One class for all the modules of one block class. What differs among them goes into its constructor."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from . import names
from .code import Literal
from .constructors import CONTAINERS, Column, Name, Parameters, container_make, weight_make, written
from .lines import Line, block
from .members import Layer, Make, Member, Module, Weight
from .variants import aligned, branched


def has_class(member: Member) -> bool:
    return isinstance(member, Module) and (member.form == "class" or member.owner.family is not None)


def _family(module: Module) -> Hashable:
    """Built-in and recovered blocks share a class only if they do the same."""
    owner = module.owner
    if owner.kind in ("written", "sequence"):
        return owner.family, module.form, module.parameters, bool(module.lines)
    return owner.class_name, module.parameters, *module.members, *(line.shape for line in module.lines)


class Classes:
    """`sources` has each class after those that it uses. The root's class is its own, and comes last."""

    def __init__(self, root: Module, closing: Sequence[str], taken: Sequence[str]) -> None:
        self.sources: list[str] = []
        self.names: dict[Module, str] = {}
        self._instances: dict[Hashable, dict[Module, None]] = defaultdict(dict)
        for _, member in root.walk():
            if isinstance(member, Module) and has_class(member):
                self._instances[_family(member)][member] = None
        self._taken, self._open = set(taken), set[Hashable]()
        self._parameters: dict[Module, Parameters] = {}
        is_own = (
            root.owner.kind == "written" or root.owner.family is not None and root.owner.kind == "sequence"
        )
        self._define([root], root.owner.class_name if is_own else "Model", closing)

    def _define(self, instances: Sequence[Module], wanted: str, closing: Sequence[str] = ()) -> None:
        name = names.unused(names.class_name(wanted), self._taken)
        self._taken.add(name)
        made = _Class(instances, {each: self._attributes(each) for each in instances})
        self.sources.append(made.source(name, closing))
        self.names |= dict.fromkeys(instances, name)
        self._parameters |= dict.fromkeys(instances, made.parameters)

    def _attributes(self, module: Module) -> dict[str, Any]:
        if module.form != "class":
            return {"": self._container(module)}
        return {key: self._construction(member, key) for key, member in module.members.items()}

    def _container(self, module: Module) -> Make:
        return container_make(module.form, [self._construction(each) for each in module.members.values()])

    def _construction(self, member: Member, key: str = "") -> Any:
        """A module that holds one of a class that is being defined is left as it is, to be passed in."""
        if isinstance(member, Weight):
            return weight_make(member, key)
        if isinstance(member, Layer):
            return member.make
        if not has_class(member):
            return self._container(member)
        inside = [member, *(each for _, each in member.walk() if isinstance(each, Module))]
        if any(has_class(each) and _family(each) in self._open for each in inside):
            return member
        if member not in self.names:
            self._open.add(family := _family(member))
            self._define(list(self._instances[family]), member.owner.class_name)
            self._open.remove(family)
        return self._resolved(Make(self.names[member], self._parameters[member].arguments(member)))

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, Make):
            return Make(
                value.callee, tuple(replace(x, value=self._resolved(x.value)) for x in value.arguments)
            )
        return self._construction(value) if isinstance(value, Module) else value


class _Class:
    def __init__(self, instances: Sequence[Module], attributes: dict[Module, dict[str, Any]]) -> None:
        self._instances, self.parameters = instances, Parameters(instances)
        rows = aligned({x: [Line((key,)) for key in own] for x, own in attributes.items()}, Line.text)
        keys = dict.fromkeys(next(iter(row.values())).text() for row in rows)
        self._columns = {key: {x: own[key] for x, own in attributes.items() if key in own} for key in keys}
        self._settings: dict[str, Name] = {}
        by_presence = sorted(self._columns, key=lambda key: len(self._columns[key]) < len(instances))
        assignments = {key: self._assignment(key, self._columns[key]) for key in by_presence}
        self._assignments = [assignments[key] for key in keys]
        self._forward = list(self._merged_lines())

    def source(self, name: str, closing: Sequence[str]) -> str:
        first = self._instances[0]
        base = "nn.Module" if first.form == "class" else CONTAINERS[first.form]
        statements = [*["super().__init__()"] * (first.form == "class"), *self._assignments]
        statements += [f"self.{key} = {value.text}" for key, value in self._settings.items()] + list(closing)
        signature = ", ".join(["self", *self.parameters.signature()])
        methods = [block([f"def __init__({signature})"], [Line((each,)) for each in statements])]
        methods = methods if statements != ["super().__init__()"] else []
        if self._forward:
            methods.append(block([f"def forward({', '.join(['self', *first.parameters])})"], self._forward))
        return Line(block([f"class {name}({base})"], map(Line, methods))).text()

    def _assignment(self, key: str, column: Column) -> str:
        value = self.parameters.unified(column, key or "layers") if self._can_be_built(column) else None
        if value is None:
            value = self.parameters.parameter({each: column.get(each) for each in self._instances}, key)
        if not key:
            return f"super().__init__({f'*{value.text}' if isinstance(value, Name) else written(value).partition('(')[2][:-1]})"
        is_buffer = isinstance(value, Make) and value.callee == "buffer"
        text = written(value.arguments[0].value if is_buffer else value)
        if isinstance(value, Make) and len(column) < len(self._instances):
            flags = {each: each in column for each in self._instances}
            text += f" if {self.parameters.parameter(flags, self._own_name(flags) or f'use_{key}').text} else None"
        return f"self.register_buffer({key!r}, {text})" if is_buffer else f"self.{key} = {text}"

    def _can_be_built(self, column: Column) -> bool:
        """An attribute that only some instances have is passed in, unless it is the same kind in all."""
        kinds = {(x.callee, len(x.arguments)) if isinstance(x, Make) else x for x in column.values()}
        is_uniform = len(kinds) == 1 and isinstance(first := next(iter(column.values())), Make)
        return len(column) == len(self._instances) or (is_uniform and first.callee not in CONTAINERS.values())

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
        key = key or names.unused(names.attribute(value.text), {*self._columns, *self._settings})
        self._settings[key] = value
        return f"self.{key}"

    def _merged_lines(self) -> Iterator[Line]:
        rows = aligned({each: each.lines for each in self._instances}, lambda line: line.shape)
        lines = [
            (frozenset(row), Line((next(iter(row.values())).text(functools.partial(self._spelled, row)),)))
            for row in rows
        ]
        return branched(lines, frozenset(self._instances), functools.partial(self._condition, lines))

    def _spelled(self, row: dict[Module, Line], place: int, literal: Literal) -> str:
        literals = {instance: line.literals[place] for instance, line in row.items()}
        if literal.name == "message" or all(each.text == literal.text for each in literals.values()):
            return literal.text
        return self._setting(
            {instance: each.value for instance, each in literals.items()}, literal.name or "value"
        )

    def _condition(self, lines: Sequence[tuple[frozenset[Module], Line]], chosen: frozenset[Module]) -> str:
        others = frozenset(self._instances) - chosen
        for having, test in (chosen, "is not None"), (others, "is None"):
            used = " ".join(line.text() for keys, line in lines if keys == having)
            for key, column in self._columns.items():
                if column.keys() == having and re.search(rf"self\.{key}\b", used):
                    return f"self.{key} {test}"
        flags = {each: each in chosen for each in self._instances}
        opposite = {each: not flag for each, flag in flags.items()}
        if not self._own_name(flags) and (self._own_name(opposite) or flags[self._instances[0]]):
            return f"not {self._setting(opposite, 'variant')}"
        return self._setting(flags, "variant")
