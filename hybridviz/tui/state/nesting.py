"""A graph as a tree that folds: by block, by loop body, by fused region, or for a model file by name."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runtime.core import events

from ...replay import Call, Graph, Node
from .folds import Folds, Group, flatten
from .lanes import Lanes, lay_out

Path = tuple[Hashable, ...]
MIN_NAMED_GROUP = 3
DOMINANT = 0.75


@dataclass(eq=False, slots=True)
class Nest(Group):
    """Its subject is a call, the op whose body it is, a region, or a prefix of names."""

    nodes: list[Node] = field(default_factory=list)
    level: int = 0
    sources: list[Node] | None = None  # the nodes outside that it reads, once asked for


class Layout(NamedTuple):
    rows: list[Any]
    lanes: list[Lanes]
    row_of: dict[Any, int]
    lane_count: int


class Nesting:
    def __init__(
        self, graph: Graph, nodes: Sequence[Node], regions: Sequence[events.RegionFormed] = ()
    ) -> None:
        self.graph, self.root = graph, Nest(None, None, None)
        self.nest_of: dict[Node, Nest] = {}
        self._call_paths: dict[Call | None, Path] = {None: ()}
        shown = [node for node in nodes if _shows(node)]
        # A symbol exists whole before it is solved, so its rows need not keep to the order of time.
        self.is_given = graph.purpose == "symbol"
        if self.is_given and not regions and not any(node.body for node in shown):
            shown = _spine_first(shown)
        self._fill(self.root, self._by_region(shown, regions) if regions else self._by_block(shown), 0)

    def _by_region(
        self, nodes: list[Node], regions: Sequence[events.RegionFormed]
    ) -> list[tuple[Node, Path]]:
        """A region runs where its last node stood."""
        region_of = {id: region for region in regions for id in region.nodes}
        placed: list[tuple[Node, Path]] = []
        for node in nodes:
            if (region := region_of.get(node.id)) is None:
                placed.append((node, ()))
            elif node.id == region.nodes[-1]:
                placed += [(self.graph.nodes[id], (region,)) for id in region.nodes if id in self.graph.nodes]
        return placed

    def _by_block(self, nodes: list[Node]) -> list[tuple[Node, Path]]:
        holders = {id: node for node in reversed(nodes) for id in node.body}
        paths: dict[Node, Path] = {}
        for node in reversed(nodes):
            if node.role is None:
                path = self._path_of(node)
                if (holder := holders.get(node.id)) in paths and holder:
                    path = paths[holder] + tuple(each for each in path if each not in paths[holder])
                paths[node] = (*path, node) if node.body else path
        # A variable must not split the group that it arrives in.
        before: Path = ()
        waiting: list[Node] = []
        for node in nodes:
            if node.role is not None:
                waiting.append(node)
                continue
            if waiting:
                shared = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(before, paths[node]))
                paths |= dict.fromkeys(waiting, tuple(each for each, _ in shared))
            before, waiting = paths[node], []
        return [(node, paths.get(node, ())) for node in nodes]

    def _path_of(self, node: Node) -> Path:
        path = self._path_of_call(node.call)
        if node.block is None or node.block.is_a("SymbolBlock"):
            words = node.name.split("_")[:-1][:12]
            prefixes = itertools.accumulate(words, lambda prefix, word: f"{prefix}_{word}")
            path += tuple(each for each in prefixes if not each.endswith("_"))
        return path

    def _path_of_call(self, call: Call | None) -> Path:
        if call not in self._call_paths and call:
            top = self.graph.call.block if self.graph.call else None
            below = itertools.takewhile(lambda each: each.block is not top, call.outwards())
            self._call_paths[call] = tuple(below)[::-1]
        return self._call_paths[call]

    def _fill(self, nest: Nest, placed: list[tuple[Node, Path]], depth: int) -> None:
        for subject, members in itertools.groupby(placed, lambda each: each[1][depth : depth + 1]):
            run = list(members)
            if subject and _is_worth_folding(subject[0], run, nest, depth):
                nodes = [node for node, _ in run]
                inner = Nest((subject[0], nodes[0]), subject[0], nest, [], nodes, nest.level + 1)
                nest.children.append(inner)
                self._fill(inner, run, depth + 1)
            elif subject and len(run) > 1:
                self._fill(nest, run, depth + 1)
            else:
                for node, _ in run:
                    nest.children.append(node)
                    self.nest_of[node] = nest

    def fitting(self, height: int) -> list[Nest]:
        """What to open to fill `height` rows: whole levels, or else a group with most of the graph."""
        opened: list[Nest] = []
        level, count = [self.root], len(self.root.children)
        while nests := [row for nest in level for row in nest.children if _opens_by_itself(row)]:
            if count + sum(len(nest.children) for nest in nests) > height:
                nests = [nest for nest in nests if len(nest.nodes) > len(self.nest_of) * DOMINANT]
            opened += nests
            level, count = nests, count + sum(len(nest.children) for nest in nests)
        return opened

    def nests_around(self, node: Node | None) -> list[Nest]:
        nest = self.nest_of.get(node) if node else None
        return list(nest.outwards())[:-1] if nest else []

    def row_of(self, node: Node, rows: dict[Any, int]) -> int | None:
        """Its own row, or that of the folded group around it."""
        if node in rows:
            return rows[node]
        nest: Group | None = self.nest_of.get(node)
        while nest is not None and nest not in rows:
            nest = nest.parent
        return rows.get(nest)

    def lay_out(self, folds: Folds) -> Layout:
        rows = flatten(self.root, folds)
        row_of = {row: number for number, row in enumerate(rows)}
        sources: list[list[int] | None] = []
        for number, row in enumerate(rows):
            if isinstance(row, Nest) and folds.is_open(row):
                sources.append(None)
                continue
            producers = _sources(row) if isinstance(row, Nest) else [value.node for value in row.inputs]
            found = [self.row_of(each, row_of) for each in producers]
            sources.append([each for each in found if each is not None and each < number])
        lanes = lay_out(sources)
        return Layout(rows, lanes, row_of, 1 + max((each.own or 0 for each in lanes), default=0))


def _opens_by_itself(row: Node | Nest) -> bool:
    """Not the workings of a built-in layer such as an LSTM."""
    if not isinstance(row, Nest):
        return False
    is_layer = isinstance(row.subject, Call) and row.nodes[0].layer is row.subject.block
    return not is_layer or len(row.nodes) <= 2


def _spine_first(nodes: list[Node]) -> list[Node]:
    """Each side branch just before the op that joins it. Files may list all twelve masks of a BERT first."""
    depths: dict[Node, int] = {}
    for node in nodes:
        depths[node] = 1 + max((depths.get(value.node, 0) for value in node.inputs), default=0)
    read = {value.node for node in nodes for value in node.inputs}
    order: dict[Node, None] = {}
    stack = [node for node in reversed(nodes) if node not in read]
    while stack:
        waiting = [each.node for each in stack[-1].inputs if each.node in depths and each.node not in order]
        if waiting:
            stack += sorted(waiting, key=lambda each: -depths[each])[::-1]
        else:
            order[stack.pop()] = None
    return list(order)


def _sources(nest: Nest) -> list[Node]:
    if nest.sources is None:
        read = {value.node for node in nest.nodes for value in node.inputs if value.node.role != "parameter"}
        nest.sources = list(read.difference(nest.nodes))
    return nest.sources


def _shows(node: Node) -> bool:
    """A layer's weights belong to its row. A parameter has a row when it is worked on itself."""
    return node.role != "parameter" or any(
        use.inputs[0].node is node and not use.layer for use in node.outputs[0].uses
    )


def _is_worth_folding(subject: Hashable, run: list[tuple[Node, Path]], outer: Nest, depth: int) -> bool:
    if not isinstance(subject, str):
        return len(run) > 1
    first = run[0][1][depth + 1 : depth + 2]
    has_longer_prefix = first and all(path[depth + 1 : depth + 2] == first for _, path in run)
    return bool(subject) and len(run) >= MIN_NAMED_GROUP and not has_longer_prefix
