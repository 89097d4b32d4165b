"""The graph at the cursor, one op or folded group to a row, with its edges in lanes."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from textual.binding import Binding

from ...replay import Block, Call, Graph, Node, main_graph, shape_text
from ...replay.recording_limits import MEASURED_CALLS, cap, cut_short, measured_calls
from ...schema import events
from ...structure import Item, Tree, flow_of, items_of
from ...structure.emphasis import Emphasis
from ...structure.flat_graph import shape_options
from ...structure.labels import full_name, op_setting
from ...structure.launches import why_none
from ...structure.outline import outline_by_regions
from ..messages import Say, Visit
from ..state import lanes
from ..state.folds import Folds, flatten
from ..state.graph_rows import Branch, GraphRows, Layout, Row, nodes_in, part_of
from ..state.index import position_of
from ..state.moment import Moment, moment_at
from ..state.stepping import settled
from ..styled_text import SEVERITY_GLYPHS, Line, fit, plain, tail, width_of, wrap
from ..wording import fault_at, graph_title
from .base import TreePane
from .overlays import OVERLAYS

ROOMY = 64  # From this width on, a level is indented by two.
MAX_LANES = 6
MIN_DETAIL = 14  # Names give up their column before what follows them is cut shorter.
MAX_PREVIEWED = 30_000
MIN_LAGGING = 1000  # nodes


class _Cells(NamedTuple):
    indent: int
    name: str
    detail: str
    overlay: Line


class _Columns(NamedTuple):
    lanes: int
    names: int
    texts: int
    overlays: int


def _arrival(row: Row) -> int:
    return nodes_in(row)[0].position


class GraphPane(TreePane[Row]):
    """The graph at the cursor, with one overlay beside its rows."""

    TITLE = "Graph"
    KEY = "2"
    SLOT = "middle"
    BINDINGS = [
        Binding("H", "neighbour(-1)", "producer"),
        Binding("L", "neighbour(1)", "consumer"),
        Binding("enter", "activate", "unfold, or go to when it was traced", show=False),
    ]

    def __init__(self, moment: Moment, is_live: bool) -> None:
        super().__init__(moment, is_live)
        self.overlay = "shapes"
        self._structures: dict[Graph, tuple[Hashable, GraphRows]] = {}
        self._layout_key: Hashable = None
        self._drawing = Layout([], [], {}, [])
        self._marks: dict[int | None, tuple[str, str]] = {}
        self._columns = _Columns(0, 0, 0, 0)
        self._cells: dict[Row, _Cells] = {}
        self._horizon = 0  # Nodes up to this position show.
        self._hop: tuple[int, list[Node]] = 0, []

    def reset(self) -> None:
        super().reset()
        self._structures.clear()

    @property
    def structure(self) -> GraphRows:
        assert self.moment.graph is not None
        return self._structure_of(self.moment.graph)

    def _structure_of(self, graph: Graph) -> GraphRows:
        """Of all that is on record of it, so that rows keep their places as the cursor moves."""
        moment, log = self.moment, self.moment.log
        regions = _regions(moment, graph) if self.overlay == "backend" else []
        graph = graph if regions else moment.index.outermost(graph)
        finding = next((each for each in moment.findings if each.severity != "note"), None)
        key = (
            len(graph.nodes),
            len(graph.decisions),
            len(graph.schedule),
            len(regions),
            finding and str(finding),
        )
        known = self._structures.get(graph)
        if known is None or (known[0] != key and not _may_lag(moment, graph, known[1])):
            flow = flow_of(log, graph)
            root = outline_by_regions(flow, regions) if regions else None
            self._structures[graph] = key, GraphRows(Tree(flow, Emphasis.of(flow, finding).pinned, root=root))
        return self._structures[graph][1]

    def build(self, follow: bool) -> tuple[Sequence[Row], int | None]:
        moment = self.moment
        if moment.graph is None:
            self.heading = ""
            return [], None
        structure = self.structure
        if follow:
            self._follow(structure)
        if self._layout_key != (structure, self.folds.state):
            self._layout_key, self._drawing = (structure, self.folds.state), structure.lay_out(self.folds)
        self._marks = {}
        for finding in reversed(moment.findings):
            glyph = SEVERITY_GLYPHS[finding.severity], finding.severity
            for node, mark in ((finding.culprit, ("!", "warning")), (finding.symptom, glyph)):
                if node and (finding.position <= moment.position or node is finding.culprit):
                    self._marks[structure.number_of(node, self._drawing)] = mark
        options = shape_options(structure.tree.flow)
        self.heading = f"{self.overlay} · {graph_title(moment.graph)}"
        self.heading += f" · for every size, add {options}" * bool(options) + self._caveat()
        self._horizon = moment.index.last if structure.is_given else moment.position
        shown = self._drawing.until(self._horizon)
        current = structure.number_of(moment.node, self._drawing) if moment.node else None
        return shown, len(shown) - 1 if current is None else current

    def _caveat(self) -> str:
        """Which calls the numbers are from, where that is not the one at the cursor."""
        log, fault = self.moment.log, fault_at(self.moment)
        if fault:
            return " · sizes of an earlier call" * fault.has_other_sizes
        if self.overlay == "backend" and (modes := self.moment.kernels(self.moment.graph)):
            return f" · {modes[-1][0].mode}"
        is_measured = self.overlay in ("values", "time and memory")
        return f" · {measured_calls(log)} only" if is_measured and cap(log, MEASURED_CALLS) else ""

    def _follow(self, structure: GraphRows) -> None:
        moment, finding = self.moment, self.moment.finding
        nodes = [moment.node, finding.culprit if finding else None]
        around = [branch for node in nodes for branch in structure.around(node)]
        if isinstance(moment.item, events.BlockLeft) and moment.pause is None:
            left = moment.log.calls[moment.item.frame].block
            around = [x for x in around if not any(each.subject.block is left for each in x.outwards())]
        self.folds.follow(
            around, structure.fitting(self.page_height) if self.folds.everything is None else ()
        )

    def scroll_to_selection(self, also: int | None = None) -> None:
        culprit = self.moment.finding.culprit if self.moment.finding else None
        if culprit and self.moment.graph and not self.is_filtered:
            also = self.structure.number_of(culprit, self._drawing)
        super().scroll_to_selection(also)

    def trailer(self) -> list[Line]:
        """A block that is running, or has failed, before any op of its own is in the graph."""
        moment, finding = self.moment, self.moment.finding
        if (cut := cut_short(moment.log, moment.graph)) and self.rows[-1:] == self._drawing.rows[-1:]:
            return [[(cut, "dim")]]
        if fault_at(moment):
            return []
        call = moment.index.spans[moment.position].call
        if not (call and call.parent and moment.graph) or moment.graph.position > call.position:
            return []
        count = moment.index.nodes_at(moment.graph, moment.position)
        latest = moment.index.nodes[moment.graph][count - 1] if count else None
        if latest and latest.position > call.position and latest.role is None:
            return []
        name: Line = [(f"┊ {call.block.short_path}  ", ""), (f"{call.block.cls}  ", "dim")]
        if finding and finding.severity == "error":
            return [[("x ", "error"), *name, ("the run stops here", "error")]]
        return [[("  ", ""), *name, ("is running", "dim")]]

    def placeholder(self) -> list[Line]:
        """Before any graph, how to get to one, and an outline of the one that matters most."""
        log = self.moment.log
        graph, pause = main_graph(log), self.moment.pause
        if (fault := fault_at(self.moment)) or (pause and pause.op):
            what = str(fault) if fault else f"{pause and pause.op.lstrip('_')} has just run"
            onward: Line = [("Enter", "key"), (f" goes to {graph_title(graph)}.", "dim")] if graph else []
            return [[(f"Outside any recorded graph, {what}. ", ""), *onward]]
        if graph is None:
            return [[("No graph is on the record yet. One appears when a block is called.", "dim")]]
        keys = ("s", " steps, "), ("}", " skips a phase, and "), ("Enter", " goes to this graph:")
        advice: Line = [piece for key, text in keys for piece in ((key, "key"), (text, ""))]
        lines = wrap([("Nothing is traced yet. ", ""), *advice], self.text_width)
        is_growing = graph.outputs is None and not log.is_finished
        if not graph.nodes or is_growing or len(graph.nodes) > MAX_PREVIEWED:
            return [*lines, [(graph_title(graph), "dim")]]
        return [
            *lines,
            [],
            *self._preview(self._structure_of(graph), max(self.page_height - len(lines) - 1, 2)),
        ]

    def _preview(self, structure: GraphRows, height: int) -> list[Line]:
        folds, width = Folds(), self.text_width
        folds.follow(structure.fitting(height))
        layout, tree = structure.lay_out(folds), structure.tree
        rows, count = layout.rows[: height - (len(layout.rows) > height)], min(layout.lane_count, 4)
        names = [
            " " * _level(row, structure) + (tree.name(part_of(row)) or tree.kind(part_of(row)))
            for row in rows
        ]
        shapes = [
            ""
            if isinstance(row, Branch) and folds.is_open(row)
            else shape_text(self.moment.log.shape(nodes_in(row)[-1].outputs[0]))
            for row in rows
        ]
        room = min(max(map(len, names), default=0), width - 2 * count - 4 - max(map(len, shapes), default=0))
        lines = [
            fit([(f"  {lanes.draw(edges, count)}{plain(fit([(name, '')], room))}  {shape}", "dim")], width)
            for edges, name, shape in zip(layout.lanes, names, shapes)
        ]
        return lines + [[("  ⋮", "dim")]] * (len(rows) < len(layout.rows))

    def action_activate(self) -> None:
        if not self.rows and not self.is_filtered and (graph := main_graph(self.moment.log)):
            index = self.moment.index
            last = next(reversed(graph.nodes.values()), None)
            moment = moment_at(index, settled(index, (last or graph).position))
            self.post_message(Visit(moment.looking_at(last) if last else moment, jump=True))
        else:
            super().action_activate()

    def all_rows(self) -> Sequence[Row]:
        rows = flatten(self.structure.root) if self.moment.graph else []
        return [row for row in rows if _arrival(row) <= self._horizon]

    def parent_of(self, row: Row) -> Branch | None:
        return self.structure.parent_of(row)

    # Drawing

    def _members(self, row: Row) -> Sequence[Node]:
        """Those that are in the graph by now."""
        nodes = nodes_in(row)
        return nodes[: max(bisect_right(nodes, self._horizon, key=position_of), 1)]

    def _title(self, row: Row) -> str:
        tree, part = self.structure.tree, part_of(row)
        return full_name(part) or tree.name(part) or tree.kind(part)

    def _cells_of(self, row: Row) -> _Cells:
        structure, part = self.structure, part_of(row)
        name, kind = structure.tree.name(part), structure.tree.kind(part)
        if self.is_filtered:
            name = full_name(part) or name
        setting = op_setting(part) if isinstance(part, Item) and not part.role else ""
        indent = 0 if self.is_filtered else _level(row, structure) * (1 + (self.text_width >= ROOMY))
        return _Cells(indent, name, f"{kind} {setting}".strip(), self._overlay(row))

    def _overlay(self, row: Row) -> Line:
        is_heading = isinstance(row, Branch) and self.folds.is_open(row) and not self.is_filtered
        return [] if is_heading else OVERLAYS[self.overlay](self.moment, self._members(row))

    def measure(self, rows: Sequence[Row]) -> None:
        width = self.text_width
        self._cells = {row: self._cells_of(row) for row in rows}
        drawn = [] if self.is_filtered else self._drawing.lanes[self.top : self.top + len(rows)]
        used = max((max(each.passing.bit_length(), (each.own or 0) + 1) for each in drawn), default=0)
        ends = {row: x.indent + 2 * isinstance(row, Branch) + len(x.name) for row, x in self._cells.items()}
        names = max((ends[row] for row, each in self._cells.items() if each.name), default=0)
        overlays = max(width_of(each.overlay) for each in self._cells.values())
        texts = max(max(names, ends[row]) + len(each.detail) for row, each in self._cells.items())
        lane_count = min(used, MAX_LANES, max(width // 9, 2))
        most = width // 3 if self.overlay == "backend" else width * 3 // 5
        spare = width - 2 * lane_count - texts - 6
        self._columns = _Columns(lane_count, names, texts + 3, min(overlays, max(most, spare)))

    def line(self, row: Row, width: int) -> Line:
        columns, number = self._columns, self._drawing.number_of.get(row)
        has_edges = columns.lanes and number is not None
        edges = lanes.draw(self._drawing.lanes[number or 0], columns.lanes) if has_edges else ""
        depth, label, detail, overlay = self._cells[row]
        room = min(width - 3 - len(edges) - columns.overlays * bool(overlay), columns.texts)
        indent = " " * min(depth, room // 4)
        if isinstance(row, Branch):
            indent += "▾ " if self.folds.is_open(row) else "▸ "
        spared = min(len(detail) + 1, 12) if room > 24 else 0
        name = tail(label, room - len(indent) - spared)
        is_aligned = columns.names + 2 + min(columns.texts - columns.names - 3, MIN_DETAIL) <= (
            width - 3 - len(edges) - columns.overlays
        )
        column = (columns.names + 2) * is_aligned
        title: Line = [(indent, "dim"), (name, "strong" * isinstance(row, Branch))]
        body = fit(title, max(column, width_of(title) + 1))
        if not name:
            body = _fit_kind([title[0], (detail, title[1][1])], room)
        else:
            body = (
                _fit_kind([*body, (detail, "dim")], room) if room - width_of(body) > 3 else fit(title, room)
            )
        left = [self._mark(row, number), (" ", ""), (edges, "site"), *body, (" ", "")]
        if _arrival(row) > self.moment.position:
            return [(plain(left), "dim")]
        return [*left, *fit(overlay, width - width_of(left))]

    def _mark(self, row: Row, number: int | None) -> tuple[str, str]:
        if number is not None and number in self._marks:
            return self._marks[number]
        targets = [self.target(row), *(nodes_in(row) if isinstance(row, Item) else ())]
        is_set = any(each.is_on(target) for each in self.moment.breakpoints for target in targets)
        return ("●", "error") if is_set else (" ", "")

    def words(self, row: Row) -> str:
        if isinstance(row, Branch) and row.subject.form in ("chain", "span", "repeat"):
            return self.structure.tree.name(row.subject)  # Its ops speak for it.
        names = f" {row.op} {row.name}" if isinstance(row, Item) and not row.role else ""
        overlay = plain(OVERLAYS[self.overlay](self.moment, self._members(row)))
        return f"{full_name(part_of(row))} {self._cells_of(row).detail} {overlay}{names}".strip()

    # Acting

    def target(self, row: Row) -> Block | Node:
        last = nodes_in(row)[-1]
        return (row.subject.block if isinstance(row, Branch) else last.layer) or last

    @property
    def producer(self) -> Call | Node | None:
        """The call or the op whose output the selected row stands for."""
        if (row := self.row) is None:
            return None
        last = nodes_in(row)[-1]
        if isinstance(row, Item):
            return None if last.param else last.call if last.op == "_hybridized" else last
        calls = last.call.outwards() if last.call else ()
        return next((call for call in calls if call.block is row.subject.block), last)

    def choose(self, row: Row) -> None:
        self.post_message(Visit(self._looking_at(self._members(row)[-1]), sender=self))

    def _looking_at(self, node: Node) -> Moment:
        """A node that is still to be solved moves the cursor on."""
        moment, index = self.moment, self.moment.index
        if node.position > moment.position:
            moment = moment_at(index, settled(index, node.position))
        return moment.looking_at(node)

    def activate(self, row: Row) -> None:
        index = self.moment.index
        if self.is_filtered:
            self.drop_filter()
            self.choose(row)
        elif isinstance(row, Branch):
            self.action_toggle_fold()
        elif node := row.node:
            self.post_message(
                Visit(moment_at(index, settled(index, node.position)).looking_at(node), jump=True)
            )

    def next_overlay(self) -> None:
        names = list(OVERLAYS)
        self.overlay = names[(names.index(self.overlay) + 1) % len(names)]
        self.rebuild(follow=True)
        log, graph = self.moment.log, self.moment.graph
        if self.overlay in ("values", "time and memory") and not (
            log.started.values or fault_at(self.moment)
        ):
            self.post_message(Say("Statistics and times of every op are recorded with --values."))
        elif self.overlay == "backend" and not (graph and (graph.decisions or graph.schedule)):
            self.post_message(Say(why_none(graph)))

    def action_neighbour(self, direction: int) -> None:
        if self.row is None:
            return
        inside = set(items := items_of(part_of(self.row)))
        if direction < 0:
            neighbours = [port.item for item in items for port in item.inputs]
        else:
            neighbours = [user for item in items for user in item.users]
        found = [
            each.node
            for each in dict.fromkeys(neighbours)
            if each not in inside
            and each in self.structure.holder
            and each.node
            and each.node.position <= self._horizon
        ]
        if not found:
            self.post_message(
                Say(f"{self._title(self.row)} has no {'consumer' if direction > 0 else 'producer'} here.")
            )
            return
        self._hop = 0, found
        self._visit_hop()

    def _visit_hop(self) -> None:
        number, found = self._hop
        self.post_message(Visit(self._looking_at(found[number]), jump=True))
        if len(found) > 1:
            self.post_message(
                Say(f"{found[number].title}, {number + 1} of {len(found)}. ; goes to the next.")
            )

    def action_match(self, direction: int) -> None:
        """After a hop to one of several neighbours, the others are the matches."""
        number, found = self._hop
        if len(found) > 1 and self.moment.node is found[number] and direction:
            self._hop = (number + direction) % len(found), found
            self._visit_hop()
        else:
            super().action_match(direction)

    def search(self, pattern: str) -> None:
        self._hop = 0, []
        super().search(pattern)


def _fit_kind(line: Line, width: int) -> Line:
    """A repeat that is cut short keeps its count."""
    text, role = line[-1]
    count = re.search(r" ×\d+", text) if width_of(line) > width else None
    return [*fit(line, width - len(count[0])), (count[0], role)] if count else fit(line, width)


def _may_lag(moment: Moment, graph: Graph, structure: GraphRows) -> bool:
    """While a large graph is streaming in, it is folded again only each time that it has doubled."""
    is_streaming = graph.outputs is None and not (moment.log.is_finished or moment.pause or moment.finding)
    return is_streaming and MIN_LAGGING < len(graph.nodes) < 2 * len(structure.tree.flow.items)


def _level(row: Row, structure: GraphRows) -> int:
    parent = structure.parent_of(row)
    return parent.level if isinstance(parent, Branch) else 0


def _regions(moment: Moment, graph: Graph) -> list[tuple[str, list[Node]]]:
    """A backend's, and then the kernels of the mode that was told of last."""
    formed = [region for at, region in graph.regions if at <= moment.position]
    if modes := moment.kernels(graph):
        formed += [each.event for each in modes[-1][0].all_regions() if each.nodes]
    return [
        (each.op.lstrip("_"), [graph.nodes[id] for id in each.nodes if id in graph.nodes]) for each in formed
    ]
