"""The graph at the cursor, one op or folded group to a row, with its edges in lanes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from textual.binding import Binding

from runtime.core import events

from ...render.structure.launches import why_none
from ...replay import Block, Call, Graph, Node, main_graph, shape_text
from ...replay.caps import MEASURED_CALLS, cap, cut_short, measured_calls
from ..ink import SEVERITY_GLYPHS, Line, counted, fit, plain, tail, width_of, wrap
from ..messages import Say, Visit
from ..state import lanes
from ..state.folds import Folds, Group, flatten
from ..state.index import position_of
from ..state.moment import Moment, moment_at
from ..state.nesting import Layout, Nest, Nesting
from ..state.sizes import node_title
from ..state.stepping import settled
from ..wording import fault_at, graph_title, op_detail, op_summary
from .base import TreePane
from .overlays import OVERLAYS

Row = Node | Nest
ROOMY = 64  # From this width on, a level is indented by two.
MAX_LANES = 6
MIN_DETAIL = 14  # Names give up their column before what follows them is cut shorter.
MAX_PREVIEWED = 30_000


class _Cells(NamedTuple):
    label: str
    detail: str
    overlay: Line


class _Columns(NamedTuple):
    lanes: int
    names: int
    texts: int
    overlays: int


def _arrival(row: Row) -> int:
    return row.nodes[0].position if isinstance(row, Nest) else row.position


class GraphPane(TreePane):
    TITLE = "Graph"
    BINDINGS = [
        Binding("H", "neighbour(-1)", "producer"),
        Binding("L", "neighbour(1)", "consumer"),
        Binding("enter", "activate", "unfold, or go to when it was traced", show=False),
    ]

    def __init__(self, moment: Moment) -> None:
        super().__init__(moment)
        self.overlay = "shapes"
        self._nestings: dict[Graph, tuple[Hashable, Nesting]] = {}
        self._layout_key: Hashable = None
        self._drawing = Layout([], [], {}, 1)
        self._marks: dict[int | None, tuple[str, str]] = {}
        self._columns = _Columns(0, 0, 0, 0)
        self._cells: dict[Row, _Cells] = {}
        self._horizon = 0  # Nodes up to this position show.
        self._hop: tuple[int, list[Node]] = 0, []

    def reset(self) -> None:
        super().reset()
        self._nestings.clear()

    @property
    def nesting(self) -> Nesting:
        assert self.moment.graph is not None
        return self._nesting_of(self.moment.graph)

    def _nesting_of(self, graph: Graph) -> Nesting:
        moment = self.moment
        formed = graph.regions if self.overlay == "backend" else []
        regions = [region for at, region in formed if at <= moment.position]
        if self.overlay == "backend" and (modes := moment.kernels(graph)):
            regions += [each.event for each in modes[-1][0].all_regions() if each.nodes]
        nodes = moment.index.nodes[graph]
        key = len(nodes), len(regions), *regions[-1:]
        if graph not in self._nestings or self._nestings[graph][0] != key:
            self._nestings[graph] = key, Nesting(graph, nodes, regions)
        return self._nestings[graph][1]

    def build(self, follow: bool) -> tuple[Sequence[Any], int | None]:
        moment = self.moment
        if moment.graph is None:
            self.heading = ""
            return [], None
        nesting = self.nesting
        if follow:
            self._follow(nesting)
        if self._layout_key != (nesting, self.folds.state):
            self._layout_key, self._drawing = (nesting, self.folds.state), nesting.lay_out(self.folds)
        rows, row_of = self._drawing.rows, self._drawing.row_of
        self._marks = {}
        for finding in reversed(moment.findings):
            glyph = SEVERITY_GLYPHS[finding.severity], finding.severity
            for node, mark in ((finding.culprit, ("!", "warning")), (finding.symptom, glyph)):
                if node and (finding.position <= moment.position or node is finding.culprit):
                    self._marks[nesting.row_of(node, row_of)] = mark
        self.heading = f"{self.overlay} · {graph_title(moment.graph)}{_shape_advice(moment, moment.graph)}"
        self.heading += self._caveat()
        self._horizon = moment.index.last if nesting.is_given else moment.position
        is_whole = moment.index.nodes_at(moment.graph, self._horizon) == len(moment.graph.nodes)
        shown = rows if is_whole else rows[: bisect_right(rows, self._horizon, key=_arrival)]
        current = nesting.row_of(moment.node, row_of) if moment.node else None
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

    def _follow(self, nesting: Nesting) -> None:
        moment, finding = self.moment, self.moment.finding
        nodes = [moment.node, finding.culprit if finding else None]
        around = [nest for node in nodes for nest in nesting.nests_around(node)]
        if isinstance(moment.item, events.BlockLeft) and moment.pause is None:
            left = moment.log.calls[moment.item.frame]
            around = [nest for nest in around if not any(each.subject is left for each in nest.outwards())]
        self.folds.follow(around, nesting.fitting(self.page_height) if self.folds.everything is None else ())

    def scroll_to_selection(self, also: int | None = None) -> None:
        culprit = self.moment.finding.culprit if self.moment.finding else None
        if culprit and self.moment.graph and not self.is_filtered:
            also = self.nesting.row_of(culprit, self._drawing.row_of)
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
            *self._preview(self._nesting_of(graph), max(self.page_height - len(lines) - 1, 2)),
        ]

    def _preview(self, nesting: Nesting, height: int) -> list[Line]:
        folds, width = Folds(), self.text_width
        folds.follow(nesting.fitting(height))
        layout = nesting.lay_out(folds)
        rows, count = layout.rows[: height - (len(layout.rows) > height)], min(layout.lane_count, 4)
        names = [_indented(row, nesting, 1) for row in rows]
        shapes = [
            ""
            if isinstance(row, Nest) and folds.is_open(row)
            else shape_text(self.moment.log.shape(_last(row).outputs[0]))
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

    def all_rows(self) -> Sequence[Any]:
        rows = flatten(self.nesting.root) if self.moment.graph else []
        return [row for row in rows if _arrival(row) <= self._horizon]

    def parent_of(self, row: Row) -> Group | None:
        return row.parent if isinstance(row, Nest) else self.nesting.nest_of.get(row)

    # Drawing

    def _members(self, row: Row) -> Sequence[Node]:
        """Those that are in the graph by now."""
        if isinstance(row, Node):
            return [row]
        return row.nodes[: max(bisect_right(row.nodes, self._horizon, key=position_of), 1)]

    def _label(self, row: Row) -> str:
        step = 1 + (self.text_width >= ROOMY)
        return _title(row) if self.is_filtered else _indented(row, self.nesting, step)

    def _detail(self, row: Row) -> str:
        if isinstance(row, Node):
            return op_detail(row)
        count = counted(len(self._members(row)), "op")
        if isinstance(row.subject, Call):
            return f"{row.subject.block.cls.removeprefix('Hybrid')}, {count}"
        if isinstance(row.subject, events.RegionFormed):
            return "·".join(op_summary(node).split()[0] for node in row.nodes)
        return f"body, {count}" if isinstance(row.subject, Node) else count

    def _overlay(self, row: Row) -> Line:
        is_heading = isinstance(row, Nest) and self.folds.is_open(row) and not self.is_filtered
        return [] if is_heading else OVERLAYS[self.overlay](self.moment, self._members(row))

    def measure(self, rows: Sequence[Row]) -> None:
        width = self.text_width
        self._cells = {row: _Cells(self._label(row), self._detail(row), self._overlay(row)) for row in rows}
        drawn = [] if self.is_filtered else self._drawing.lanes[self.top : self.top + len(rows)]
        used = max((max(each.passing.bit_length(), (each.own or 0) + 1) for each in drawn), default=0)
        named = (row for row in rows if isinstance(row, Nest) or row.role or row.title != row.op_title)
        names = max((len(self._cells[row].label) + 2 * isinstance(row, Nest) for row in named), default=0)
        overlays = max(width_of(each.overlay) for each in self._cells.values())
        texts = max(max(names, len(each.label)) + len(each.detail) for each in self._cells.values())
        lane_count = min(used, MAX_LANES, max(width // 9, 2))
        most = width // 3 if self.overlay == "backend" else width * 3 // 5
        spare = width - 2 * lane_count - texts - 6
        self._columns = _Columns(lane_count, names, texts + 3, min(overlays, max(most, spare)))

    def line(self, row: Row, width: int) -> Line:
        columns, number = self._columns, self._drawing.row_of.get(row)
        has_edges = columns.lanes and number is not None
        edges = lanes.draw(self._drawing.lanes[number or 0], columns.lanes) if has_edges else ""
        label, detail, overlay = self._cells[row]
        room = min(width - 3 - len(edges) - columns.overlays * bool(overlay), columns.texts)
        indent = " " * min(len(label) - len(label.lstrip()), room // 4)
        if isinstance(row, Nest):
            indent += "▾ " if self.folds.is_open(row) else "▸ "
        spared = min(len(detail) + 1, 12) if room > 24 else 0
        name = tail(label.lstrip(), room - len(indent) - spared)
        is_aligned = columns.names + 2 + min(columns.texts - columns.names - 3, MIN_DETAIL) <= (
            width - 3 - len(edges) - columns.overlays
        )
        column = (columns.names + 2) * is_aligned
        title: Line = [(indent, "dim"), (name, "strong" * isinstance(row, Nest))]
        body = fit(title, max(column, width_of(title) + 1))
        body = fit([*body, (detail, "dim")], room) if room - width_of(body) > 3 else fit(title, room)
        left = [self._mark(row, number), (" ", ""), (edges, "site"), *body, (" ", "")]
        if _arrival(row) > self.moment.position:
            return [(plain(left), "dim")]
        return [*left, *fit(overlay, width - width_of(left))]

    def _mark(self, row: Row, number: int | None) -> tuple[str, str]:
        if number is not None and number in self._marks:
            return self._marks[number]
        targets = [each for each in (self.target(row), row) if isinstance(each, Block | Node)]
        is_set = any(each.is_on(target) for each in self.moment.breakpoints for target in targets)
        return ("●", "error") if is_set else (" ", "")

    def words(self, row: Row) -> str:
        names = f" {row.op} {row.name}" if isinstance(row, Node) and not row.role else ""
        overlay = plain(OVERLAYS[self.overlay](self.moment, self._members(row)))
        return f"{_title(row)} {self._detail(row)} {overlay}{names}"

    # Acting

    def target(self, row: Row) -> Block | Node:
        if isinstance(row, Node):
            return row.layer or row
        return row.subject.block if isinstance(row.subject, Call) else row.nodes[-1]

    @property
    def producer(self) -> Call | Node | None:
        """The call or the op whose output the selected row stands for."""
        if (row := self.row) is None:
            return None
        if isinstance(row, Node):
            return None if row.param else row.call if row.op == "_hybridized" else row
        return next(each for each in (row.subject, row.nodes[-1]) if isinstance(each, Call | Node))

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
        elif isinstance(row, Nest):
            self.action_toggle_fold()
        elif row.op == "_hybridized" and (inner := index.log.graphs.get(int(row.attrs.get("graph", 0)))):
            self.post_message(Visit(self.moment.looking_at(index.nodes[inner][-1]), jump=True))
        else:
            self.post_message(
                Visit(moment_at(index, settled(index, row.position)).looking_at(row), jump=True)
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
        nodes = self._members(self.row)
        if direction < 0:
            found = [value.node for node in nodes for value in node.inputs]
        else:
            found = [use for node in nodes for value in node.outputs for use in value.uses]
        inside = set(nodes)
        found = [
            each
            for each in dict.fromkeys(found)
            if each not in inside and each in self.nesting.nest_of and each.position <= self._horizon
        ]
        if not found:
            self.post_message(
                Say(f"{_title(self.row)} has no {'consumer' if direction > 0 else 'producer'} here.")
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


def _title(row: Row) -> str:
    subject = row.subject if isinstance(row, Nest) else row
    if isinstance(subject, Node):
        is_child = subject.op == "_hybridized" and subject.block
        return subject.block.short_path if is_child and subject.block else node_title(subject)
    if isinstance(subject, Call):
        return subject.block.short_path
    return subject.op.lstrip("_") if isinstance(subject, events.RegionFormed) else subject


def _indented(row: Row, nesting: Nesting, step: int) -> str:
    """Inside a group, without the part that the group's name has."""
    name, parent = _title(row), row.parent if isinstance(row, Nest) else nesting.nest_of.get(row)
    if not isinstance(parent, Nest) or parent.parent is None:
        return name
    prefix = _title(parent)
    if name.startswith(prefix) and name[len(prefix) :][:1] in tuple("._[ "):
        name = name[len(prefix) :].lstrip("_ ")
    return " " * parent.level * step + name


def _last(row: Row) -> Node:
    return row.nodes[-1] if isinstance(row, Nest) else row


def _shape_advice(moment: Moment, graph: Graph) -> str:
    """A model file does not say how large its inputs are."""
    if graph.purpose != "symbol" or graph.site:
        return ""
    unknown = (node for node in graph.inputs if None in (moment.log.shape(node.outputs[0]) or [None]))
    options = " ".join(f"--shape {node.name}=…" for node in unknown)
    return options and f" · for every size, add {options}"
