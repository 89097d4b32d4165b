"""The numbers that a user's source gives to ops and layers, and what else changes when one is edited."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..replay import Log, Node, Param
from ..replay.model import Member
from ..session.edited_graphs import Edit, Resolver
from ..session.signatures import attributes_of
from . import attribute_candidates, layer_arguments
from .arguments import Argument, route


@dataclass(frozen=True)
class Setting:
    """A value in the graph that the user's source sets, and that a fix could change.

    It is the attribute `name` of `node` or, for a parameter, the input size that its `axis` declares.
    """

    node: Node
    name: str
    value: object
    axis: int = 0

    def owners(self) -> Iterator[Member]:
        owner = self.node.param or self.node.block
        return owner.ancestry() if owner else iter(())

    def built_by(self, argument: Argument) -> Member | None:
        """The largest block around it that one pass over the line of `argument` built."""
        line = argument.site.file, argument.site.line
        owners = [each for each in self.owners() if each.site]
        built = [
            each for each in owners if each.site and line in [(s.file, s.line) for s in each.site.outwards()]
        ]
        return built[-1] if built else next(iter(owners), None)

    def route(self, log: Log) -> list[Argument]:
        node = self.node
        if node.param:
            return layer_arguments.layer_route(log, node.param.parent, self.name) if node.param.parent else []
        if node.layer:
            keyword = layer_arguments.KEYWORDS.get(node.op, {}).get(self.name)
            return layer_arguments.layer_route(log, node.layer, keyword) if keyword else []
        found = layer_arguments.op_argument(log, node, self.name, self.value)
        return route(found) if found else []


def input_setting(node: Node, axis: int) -> Setting | None:
    """The `in_channels` or the like behind this axis of a parameter, if the user declared one."""
    param = node.param
    keyword = layer_arguments.input_keyword(param, axis) if param and not param.learned(axis) else None
    size = (param.at().shape or ())[axis] if param and keyword else None
    return (
        Setting(node, keyword, size * layer_arguments.groups_of(param), axis)
        if param and keyword and size
        else None
    )


class Settings:
    """The settings of a graph, by the source arguments that reach them.

    One line may build many layers, and one argument may reach many settings. An edit changes them all.
    """

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self.route = functools.cache(lambda setting: setting.route(resolver.log))

    @functools.cached_property
    def _by_value(self) -> dict[object, list[Setting]]:
        found = defaultdict(list)
        for node in self._resolver.nodes:
            for setting in _settings_of(node):
                found[setting.value].append(setting)
        return found

    def edit(
        self, setting: Setting, argument: Argument | None, new: object, within: Member | None = None
    ) -> Edit:
        """What giving `argument` the value `new` does: on each pass over its line, or for one block only."""
        kin = [setting] + [
            other
            for other in (self._by_value[setting.value] if argument else ())
            if argument and any(each.place == argument.place for each in self.route(other))
            if within is None or within in list(other.owners())
        ]
        attrs: dict[Node, dict[str, object]] = defaultdict(dict)
        sizes: dict[Param, dict[int, int | None]] = defaultdict(dict)
        for each in kin:
            if each.node.param:
                assert isinstance(new, int)
                sizes[each.node.param][each.axis] = new // layer_arguments.groups_of(each.node.param)
                continue
            attrs[each.node][each.name] = new
            for param, opened in attribute_edit([each.node], each.name, new).sizes.items():
                sizes[param].update(opened)
        return Edit(attrs=dict(attrs), sizes=dict(sizes))


def _settings_of(node: Node) -> Iterator[Setting]:
    if node.param:
        yield from filter(
            None, (input_setting(node, axis) for axis in range(len(node.param.at().shape or ())))
        )
    else:
        yield from (Setting(node, name, value) for name, value in attributes_of(node).items())


def attribute_edit(nodes: Sequence[Node], name: str, new: object) -> Edit:
    """Another value for an attribute. A layer's parameters follow the attributes that size them."""
    sizes: dict[Param, dict[int, int | None]] = {}
    for node in nodes if name in (*attribute_candidates.WIDTHS, "kernel", "num_group") else ():
        for param in node.layer.params() if node.layer else ():
            axes = range(len(param.at().shape or ()))
            sizes[param] = {
                a: None for a in axes if name == "num_group" or not layer_arguments.input_keyword(param, a)
            }
    return Edit(attrs={node: {name: new} for node in nodes}, sizes=sizes)
