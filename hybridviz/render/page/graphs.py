"""The graphs of a page: their parts, levels and overlays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...replay import Log, Node
from ...structure import Group, Item, Part, Port, Tree, items_of
from ...structure.costs import parameter_count
from ...structure.emphasis import Emphasis
from ...structure.formatting import count_text
from ...structure.labels import full_name, results_of
from ..drawing.text import CELL
from ..views import View
from ..views.shapes import Shapes
from .chains import Chains
from .citations import Citations
from .details import facts_of, sites_of, statistics_of
from .levels import Levels
from .schema import GraphRow, LookRow, OverlayRow, PartRow, Table, Tables

if TYPE_CHECKING:
    from ...weights.survey import Surveyed

MAX_OVERLAY = 36  # cells of the line that an overlay adds to a box


class Drawn(NamedTuple):
    """A graph to be put on a page. Where an overlay has nothing to show, `views` says why instead."""

    title: str
    tree: Tree
    emphasis: Emphasis
    views: Mapping[str, View | str]
    notes: list[str]


def numbers_of(tree: Tree) -> dict[Part, int]:
    variables = (item for item in tree.flow.items if item.role)
    return {part: number for number, part in enumerate([tree.root, *tree.walk(), *variables])}


class Graphs:
    """Builds the rows of a page's graphs. A comparison has nodes of two `logs` in one graph."""

    def __init__(self, logs: Sequence[Log], weights: Mapping[str, Surveyed]) -> None:
        self.tables, self.layouts, self._nodes = Tables(), Table[str](), Table[Node]()
        self.citations, self._weights = Citations(self.tables), weights
        self._chains = [Chains(log, self.tables, self.citations, self._nodes) for log in logs]

    def row(self, drawn: Drawn, numbers: Mapping[Part, int]) -> GraphRow:
        tree, views = drawn.tree, [each for each in drawn.views.values() if isinstance(each, View)]
        parts = [self._part(tree, part, numbers) for part in numbers]
        looks = {view: [_look(view, part) for part in numbers] for view in views}
        widths = [
            CELL * max(len(x.lines[0]) if x.lines else 0 for x in each) for each in zip(*looks.values())
        ]
        widths = [min(each, CELL * MAX_OVERLAY) for each in widths]
        levels = Levels(tree, drawn.emphasis, views, numbers, widths)
        opening = (part for part in numbers if isinstance(part, Group) and part.form != "chain")
        overlays = [
            OverlayRow(
                name, view.legend, view.arrows, view.summary(), [*map(self.tables.looks.add, looks[view])]
            )
            if isinstance(view, View)
            else OverlayRow(name, {}, {}, [view], [])
            for name, view in drawn.views.items()
        ]
        rows = [levels.row(group, self.tables, self.layouts) for group in opening]
        return GraphRow(drawn.title, drawn.notes, parts, rows, overlays, [])

    def _chains_of(self, part: Part) -> Chains:
        node = next((item.node for item in items_of(part) if item.node), None)
        owners = (each for each in self._chains if node and each.log.graphs.get(node.graph.id) is node.graph)
        return next(owners, self._chains[0])

    def _part(self, tree: Tree, part: Part, numbers: Mapping[Part, int]) -> PartRow:
        def ports(found: Sequence[Port]) -> tuple[tuple[int, int], ...]:
            return tuple((numbers[port.item], port.output) for port in found)

        tables, chains, parent = self.tables, self._chains_of(part), tree.parent.get(part)
        name, kind, path = tree.name(part), tree.kind(part), full_name(part)
        form = part.form if isinstance(part, Group) else part.role or "op"
        row = PartRow(
            name,
            None if kind == form else kind,
            None if path and path == name else path,
            form,
            numbers[parent] if parent else None,
            tables.facts.add(facts_of(part)),
            tables.cited.add(self.citations.labelled(chains.log, sites_of(part))),
        )
        if isinstance(part, Group):
            return row._replace(results=ports(results_of(part) if part.items else []))
        return row._replace(
            op="" if part.role else part.op,
            symbol=part.name,
            node=self._nodes.add(part.node) if part.node else None,
            at=part.node.position if part.node else 0,
            attrs=tables.facts.add(() if part.role else tuple(part.attrs.items())),
            slots=tables.slots.add(tuple(part.input_names)),
            inputs=ports(part.inputs),
            types=tuple(_types(chains, part)),
            statistics=tuple(map(tables.statistics.add, statistics_of(chains.log, part, self._weights))),
        )


def _types(chains: Chains, item: Item) -> Iterator[int]:
    if item.node:
        yield from map(chains.type_of, item.node.outputs)
    elif item.param:
        yield chains.type_of_param(item.param)


def _look(view: View, part: Part) -> LookRow:
    if not (items := items_of(part)):
        return LookRow("plain", (), ())
    tone, lines = view.look(items)
    if isinstance(view, Shapes) and (count := parameter_count(items)).known:
        lines = [f"{count.text(count_text)} parameters"]
    return LookRow(tone, tuple(lines), tuple(view.tip(part)) if isinstance(part, Item) else ())
