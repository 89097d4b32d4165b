"""The structure of a graph as the rows of a list, with its variables and the lanes of its edges."""

from __future__ import annotations

import itertools
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ... import structure
from ...replay import Node
from ...structure import Item, Part, Tree, items_of
from ...structure.flat_graph import operands_of
from .folds import Folds, Group, flatten
from .index import position_of
from .lanes import Lanes, lay_out


@dataclass(eq=False, slots=True)
class Branch(Group):
    """The row for a group of ops, `subject`. `nodes` are in the order of time."""

    subject: structure.Group
    children: list[Item | Branch] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    level: int = 0


Row = Item | Branch


class Layout(NamedTuple):
    """The rows that show, with their lanes. From `arrivals[n]` on, row `n` or a later one exists."""

    rows: list[Row]
    lanes: list[Lanes]
    number_of: dict[Row, int]
    arrivals: list[int]

    @property
    def lane_count(self) -> int:
        return 1 + max((each.own or 0 for each in self.lanes), default=0)

    def until(self, position: int) -> list[Row]:
        count = bisect_right(self.arrivals, position)
        return self.rows if count == len(self.rows) else self.rows[:count]


def nodes_in(row: Row) -> list[Node]:
    return row.nodes if isinstance(row, Branch) else [row.node] if row.node else []


def part_of(row: Row) -> Part:
    return row.subject if isinstance(row, Branch) else row


class GraphRows:
    """A graph's tree of rows. A variable comes before its first reader; a layer's weights have no row."""

    def __init__(self, tree: Tree) -> None:
        self.tree, flow = tree, tree.flow
        self.root = Branch(None, tree.root, None)
        self.holder: dict[Item, Branch] = {}
        self._branches: dict[structure.Group, Branch] = {}
        self._sources: dict[Branch, list[Item]] = {}
        self._operands = operands_of(flow)
        # A symbol exists whole before it is solved, so its rows need not keep to the order of time.
        self.is_given = bool(flow.graph and flow.graph.purpose == "symbol")
        for item in flow.items:
            if item.role and (not item.users or (item.role == "input" and not self.is_given)):
                self._add(item, self.root)
        self._fill(self.root)

    def _add(self, item: Item, branch: Branch) -> None:
        self.holder[item] = branch
        branch.children.append(item)

    def _fill(self, branch: Branch) -> None:
        for part in self.tree.children(branch.subject):
            if not (nodes := sorted((x.node for x in items_of(part) if x.node), key=position_of)):
                continue
            is_one_row = isinstance(part, Item) or part.form == "chain"
            for variable in self._read_by(part) if is_one_row or branch is self.root else ():
                if variable not in self.holder and (is_one_row or variable.role == "input"):
                    self._add(variable, branch)
            if isinstance(part, Item):
                self._add(part, branch)
            else:
                key = part.form, part.block, nodes[0]
                inner = self._branches[part] = Branch(key, part, branch, [], nodes, branch.level + 1)
                branch.children.append(inner)
                self._fill(inner)

    def _read_by(self, part: Part) -> Iterator[Item]:
        for item in items_of(part):
            for source in (port.item for port in item.inputs if port.item.role):
                is_operand = source in self._operands and not (item.node and item.node.layer)
                if source.role != "parameter" or is_operand:
                    yield source

    def parent_of(self, row: Row) -> Branch | None:
        return row.parent if isinstance(row, Branch) else self.holder.get(row)

    def fitting(self, height: int) -> list[Branch]:
        """What to open to fill `height` rows. Chains, repeats and the workings of a layer stay folded."""
        variables = sum(isinstance(row, Item) and bool(row.role) for row in self.root.children)
        groups = self.tree.fitting(
            self.tree.root, height - variables, lambda x: x.form == "region" or x.is_frame
        )
        return [self._branches[group] for group in groups if group in self._branches]

    def around(self, node: Node | None) -> list[Branch]:
        item = self.tree.flow.by_node.get(node) if node else None
        return list(self.holder[item].outwards())[:-1] if item in self.holder else []

    def number_of(self, node: Node, layout: Layout) -> int | None:
        """That of its own row, or of the folded group around it."""
        item = self.tree.flow.by_node.get(node)
        return self._number_of(item, layout.number_of) if item else None

    def _number_of(self, item: Item, numbers: dict[Row, int]) -> int | None:
        around = self.holder[item].outwards() if item in self.holder else ()
        return next((numbers[row] for row in itertools.chain([item], around) if row in numbers), None)

    def lay_out(self, folds: Folds) -> Layout:
        rows: list[Row] = flatten(self.root, folds)
        numbers = {row: number for number, row in enumerate(rows)}
        sources: list[list[int] | None] = []
        for number, row in enumerate(rows):
            if isinstance(row, Branch) and folds.is_open(row):
                sources.append(None)
            else:
                found = (self._number_of(each, numbers) for each in self._sources_of(row))
                sources.append([each for each in found if each is not None and each < number])
        arrivals = itertools.accumulate((nodes_in(row)[0].position for row in reversed(rows)), min)
        return Layout(rows, lay_out(sources), numbers, list(arrivals)[::-1])

    def _sources_of(self, row: Row) -> list[Item]:
        if isinstance(row, Item):
            return [port.item for port in row.inputs]
        if row not in self._sources:
            read = {port.item for item in row.subject.items for port in item.inputs}
            self._sources[row] = [each for each in read.difference(row.subject.items) if each in self.holder]
        return self._sources[row]
