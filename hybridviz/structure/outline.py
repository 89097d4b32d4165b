"""Grouping a flattened graph into a tree of blocks, chains and repeats."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from ..replay import Block, Node
from .block_recovery import by_branches, by_names, step_of
from .flat_graph import Flow, Item, Scope
from .operators import is_activation, is_addition, is_layout, is_linear, is_normalization, is_region
from .ordering import backbone_first, by_consumer, feeders, in_order
from .partition_summary import placement_of
from .parts import Group, Part, items_of, ops_of, spans_of
from .recurrence import are_alike, recurrences
from .repeats import Repeats

LONG = 10  # more parts than this are searched for branches, and for repeats that are only similar
TOO_LONG = 32  # and more than this are cut into spans
MAX_CHAIN = 3
Distinction = Callable[[Item], Hashable]


def outline_of(flow: Flow, told_apart: Distinction, fold: bool) -> Group:
    """Ops that are told apart, or that a backend or the compiler placed differently, never fold together."""
    placement = placement_of(flow)
    distinction = {item: (placement(item), told_apart(item)) for item in flow.ops}.__getitem__
    members: dict[Scope | None, list[Part]] = defaultdict(list)
    for item in flow.ops:
        members[item.scope].append(item)
    scopes = {each: None for scope in members if scope for each in scope.outwards()}
    folder = _Folder(distinction, Repeats(distinction), fold)
    block = flow.graph.call.block if flow.graph and flow.graph.call else None
    for scope in sorted(scopes, key=lambda scope: -len(list(scope.outwards()))):
        is_flat = bool(scope.block and scope.block.is_a("SymbolBlock"))
        members[scope.parent].append(_enclosed(scope, folder.tidy(in_order(members[scope]), is_flat)))
    is_flat = block.is_a("SymbolBlock") if block else not any(scope.block for scope in scopes)
    parts = folder.tidy(in_order(members[None]), is_flat)
    return Group("block", flow.title, block.cls if block else "", parts, block)


def flat_outline(ops: list[Item]) -> list[Part]:
    """For ops that no block encloses, and that nothing tells apart."""
    alike = dict.fromkeys(ops).__getitem__
    return _Folder(alike, Repeats(alike), fold=True).tidy(in_order(ops), by_name=True)


def _enclosed(scope: Scope, parts: list[Part]) -> Part:
    """A block that is only one op, chain or other block needs no frame of its own."""
    if scope.owner:
        return Group("body", scope.name, scope.kind, parts, is_detail=is_region(scope.owner))
    only = parts[0]
    if len(parts) > 1 or (isinstance(only, Group) and only.form in ("repeat", "body")):
        return Group("block", scope.name, scope.kind, parts, scope.block, is_detail=_is_layer(scope))
    if isinstance(only, Group) and only.kind.endswith("Sequential"):  # The outer class says more.
        return Group("block", scope.name, scope.kind, only.parts, scope.block, stem=only.name)
    if isinstance(only, Group) and only.form == "chain":
        only.name, only.block = scope.name, scope.block
    return only


def _is_layer(scope: Scope) -> bool:
    block = scope.block
    if block is None or block.method is not None or block.is_a("SymbolBlock"):
        return False
    return not any(isinstance(member, Block) for member in block.members)


def _packed(parts: list[Part]) -> list[Part]:
    """A recurrent layer flattens and joins its parameters on every call. That is one step, not many."""
    present = set(parts)
    for join in [part for part in parts if isinstance(part, Item) and part.op == "_rnn_param_concat"]:
        sources = (port.item for port in join.inputs)
        members = [each for each in sources if each in present and each.users == [join] and not each.sources]
        if members:
            present -= {*members, join}
            present.add(Group("block", "", "packed weights", in_order([*{*members}, join]), is_detail=True))
    return parts if len(present) == len(parts) else in_order(list(present))


@dataclass
class _Folder:
    distinction: Distinction
    repeats: Repeats
    fold: bool

    def tidy(self, parts: list[Part], by_name: bool) -> list[Part]:
        parts = self._unrolled(parts) if self.fold else parts
        if by_name:
            return self._tidy_all(by_names(parts), set(parts))
        return self._tidy(parts)

    def _unrolled(self, parts: list[Part]) -> list[Part]:
        made: list[Part] = []
        for steps in recurrences(parts):
            width = min(len(ops_of(step)) for step in steps)
            for _, run in itertools.groupby(steps, functools.partial(self._marks_of, width)):
                made += self._repeat_of(list(run))
        taken = set(ops_of(made))
        return in_order([*made, *(x for x in parts if items_of(x)[0] not in taken)]) if made else parts

    def _marks_of(self, width: int, step: list[Part]) -> Hashable:
        """Ops beyond `width`, which not every step has, count only if they differ from the rest."""
        marks = list(map(self.distinction, ops_of(step)))
        return tuple(marks[:width]), frozenset(marks[width:]).difference(marks[:width])

    def _repeat_of(self, steps: list[list[Part]]) -> list[Part]:
        if len(steps) == 1 or not are_alike(steps):
            folded = [step_of(self._tidy(in_order(step))) for step in steps]
            return [Group("repeat", "", "", folded, is_identical=False)] if steps[1:] else folded
        # One step is folded for all, as each may list its ops in another order.
        model = self._tidy(in_order(steps[1]))
        twins = (dict(zip(steps[1], step)) for step in steps)
        return [Group("repeat", "", "", [step_of([_copy(part, twin) for part in model]) for twin in twins])]

    def _tidy_all(self, parts: list[Part], done: set[Part]) -> list[Part]:
        for index, part in enumerate(parts):
            if isinstance(part, Group) and part not in done:
                inner = self._tidy_all(part.parts, done)
                is_chain = len(inner) == 1 and isinstance(inner[0], Group) and inner[0].form == "chain"
                parts[index] = inner[0] if is_chain else replace(part, parts=inner)
        return self._tidy(parts, recovered=True)

    def _tidy(self, parts: list[Part], recovered: bool = False) -> list[Part]:
        if not self.fold:
            return backbone_first(parts) if recovered else parts
        parts = self._chained(_packed(parts))
        if len(parts) > LONG or (recovered and len(parts) > 7):
            before = set(parts)
            parts = [
                part if part in before else self._refolded(part, recovered)  # type: ignore[arg-type]
                for part in by_branches(by_consumer(parts))
            ]
        return self._shortened(parts, recovered)

    def _refolded(self, group: Group, recovered: bool) -> Group:
        return Group(group.form, group.name, group.kind, self._shortened(group.parts, recovered))

    def _shortened(self, parts: list[Part], recovered: bool) -> list[Part]:
        parts = self.repeats.fold(parts, identical=True)
        if len(parts) > TOO_LONG or (len(parts) > LONG and _has_fan(parts)):
            parts = self.repeats.fold(parts, identical=False)
        parts = backbone_first(parts) if recovered else parts
        most = TOO_LONG
        while len(parts) > most:
            parts, most = spans_of(parts, min(math.ceil(len(parts) / LONG), LONG + LONG // 2)), 2 * LONG
        return parts

    def _chained(self, parts: list[Part]) -> list[Part]:
        chains: dict[Item, list[Item]] = {}  # by their last op
        others: list[Part] = []
        for part in parts:
            if isinstance(part, Group):
                others.append(part)
                continue
            source = part.sources[0].item if len(part.sources) == 1 else None
            if source in chains and self._continues(chains[source], part):
                chains[part] = [*chains.pop(source), part]
            else:
                chains[part] = [part]
        made = [each[0] if len(each) == 1 else Group("chain", "", "", list(each)) for each in chains.values()]
        return in_order([*others, *made])

    def _continues(self, chain: list[Item], item: Item) -> bool:
        last = chain[-1]
        if len(chain) >= MAX_CHAIN or last.users != [item] or last.is_output:
            return False
        if self.distinction(last) != self.distinction(item):
            return False
        if is_activation(item):
            return is_linear(last) or is_normalization(last) or is_addition(last)
        return (is_normalization(item) and is_linear(last)) or (is_layout(item) and is_layout(last))


def _has_fan(parts: list[Part]) -> bool:
    """Whether the parts are wide, or dense with edges, rather than just a long line."""
    sources = feeders(parts)
    return (
        max(map(len, sources)) > 4
        or sum(not each for each in sources) > 4
        or all(len(items_of(part)) > MAX_CHAIN for part in parts)
    )


def _copy(part: Part, twins: dict[Part, Part]) -> Part:
    if isinstance(part, Item) or part in twins:
        return twins[part]
    return replace(part, name="", parts=[_copy(each, twins) for each in part.parts])


def outline_by_regions(flow: Flow, regions: Iterable[tuple[str, list[Node]]]) -> Group:
    """The ops as a backend or the compiler groups them, and not by block. An op's last region counts."""
    region_of = {
        flow.by_node.get(node): (number, name)
        for number, (name, nodes) in enumerate(regions)
        for node in nodes
    }
    members: dict[tuple[int, str], list[Part]] = defaultdict(list)
    for item in flow.ops:
        members[region_of.get(item, (-1 - item.index, ""))].append(item)
    parts = [Group("region", name, "", ops) if ops[1:] else ops[0] for (_, name), ops in members.items()]
    return Group("block", flow.title, "", in_order(parts))
