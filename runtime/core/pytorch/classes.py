"""Grouping modules into generated classes, and ordering their definitions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from . import names
from .constructors import Parameters, container_make, weight_make
from .members import Layer, Make, Member, Module, Weight
from .merging import MergedClass

# Ways of one `forward` that no setting of the block tells apart. With more, each way gets its own class.
MAX_VARIANTS = 3


def has_class(member: Member) -> bool:
    return isinstance(member, Module) and (member.form == "class" or member.owner.family is not None)


def _likeness(module: Module) -> Hashable:
    return module.parameters, *module.members, *(line.shape for line in module.lines)


def _families(modules: Iterable[Module]) -> Iterator[list[Module]]:
    """The instances of each class. Built-in and recovered blocks share one only if they do the same."""
    by_class: dict[Hashable, list[Module]] = defaultdict(list)
    for each in modules:
        is_named = each.owner.family is not None
        by_class[
            (each.owner.family, each.form) if is_named else (each.owner.class_name, _likeness(each))
        ].append(each)
    for instances in by_class.values():
        # One signature serves those that leave out its last parameters.
        signatures = sorted({each.parameters for each in instances}, key=lambda x: (-len(x), x))
        by_signature: dict[Hashable, list[Module]] = defaultdict(list)
        for each in instances:
            own = each.parameters
            by_signature[next(x for x in signatures if x[: len(own)] == own) if each.lines else None].append(
                each
            )
        yield from by_signature.values()


class Classes:
    """The generated classes. `sources` has each after those that it uses, and the root's last."""

    def __init__(self, root: Module, closing: Sequence[str], taken: Sequence[str]) -> None:
        self.sources: list[str] = []
        self.names: dict[Module, str] = {}
        modules = {each: None for _, each in root.walk() if isinstance(each, Module) and has_class(each)}
        self._kin = {each: family for family in _families(modules) for each in family}
        self._taken, self._open = set(taken), set[Module]()
        self._parameters: dict[Module, Parameters] = {}
        self._define([root], root.owner.class_name if root.owner.family else "Model", closing)

    def _define(self, instances: Sequence[Module], wanted: str, closing: Sequence[str] = ()) -> None:
        name = names.unused(names.class_name(wanted), self._taken)
        self._taken.add(name)
        self._open.update(instances)
        attributes = {each: self._attributes(each) for each in instances}
        self._open.difference_update(instances)
        made = [MergedClass(instances, attributes)]
        if made[0].variant_count > MAX_VARIANTS:
            alike: dict[Hashable, list[Module]] = defaultdict(list)
            for each in instances:
                alike[each.parameters, *(line.shape for line in each.lines)].append(each)
            made = [MergedClass(each, attributes) for each in alike.values()]
        for merged in made:
            self.sources.append(merged.source(name, closing))
            self.names |= dict.fromkeys(merged.instances, name)
            self._parameters |= dict.fromkeys(merged.instances, merged.parameters)
            if merged is not made[-1]:
                self._taken.add(name := names.unused(names.class_name(wanted), self._taken))

    def _attributes(self, module: Module) -> dict[str, object]:
        if module.form != "class":
            return {"": self._container(module)}
        return {key: self._construction(member, key) for key, member in module.members.items()}

    def _container(self, module: Module) -> Make:
        return container_make(module.form, [self._construction(each) for each in module.members.values()])

    def _construction(self, member: Member, key: str = "") -> object:
        """A module that holds one of a class that is being defined is left as it is, to be passed in."""
        if isinstance(member, Weight):
            return weight_make(member, key)
        if isinstance(member, Layer):
            return replace(member.make, is_stateless=not member.weights)
        if not has_class(member):
            return self._container(member)
        if member in self._open or any(each in self._open for _, each in member.walk()):
            return member
        if member not in self.names:
            if any(inner in self._open for each in self._kin[member] for _, inner in each.walk()):
                return member
            self._define(self._kin[member], member.owner.class_name)
        is_stateless = not any(isinstance(each, Weight) for _, each in member.walk())
        return self._resolved(
            Make(self.names[member], self._parameters[member].arguments(member), is_stateless)
        )

    def _resolved(self, value: object) -> object:
        if isinstance(value, Make):
            arguments = tuple(replace(each, value=self._resolved(each.value)) for each in value.arguments)
            return replace(value, arguments=arguments)
        return self._construction(value) if isinstance(value, Module) else value
