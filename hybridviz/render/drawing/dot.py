"""A scene as DOT. Ids are counted, so the same scene always gives the same text."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

import graphviz
from rich.cells import cell_len

from ...replay import shape_text
from ...structure import Group
from ..views import Arrow
from .alignment import lanes_of, spine_of
from .caption import CELLS
from .cards import Cards
from .scene import Box, Frame, Scene
from .text import CELL, FONT, FONT_SIZE, LINE, Line, Span, clipped, escaped, tooltip, width_of
from .theme import Theme
from .unfolding import COLUMN_GAP, FRAME_MARGIN, ROW_GAP

_PATH = Arrow("orange")


def _inches(points: float) -> str:
    return f"{points / 72:.3f}"


class DotWriter:
    """Writes one scene as Graphviz source."""

    def __init__(self, scene: Scene, cards: Cards, theme: Theme) -> None:
        self.scene, self.cards, self.theme = scene, cards, theme
        self._ids = {each: f"n{index}" for index, each in enumerate(scene.boxes)}
        self._frame_ids = {each: f"cluster{index}" for index, each in enumerate(scene.frames)}
        self._lanes = lanes_of(scene)
        self._spine = spine_of(scene, self._lanes)
        self._widths = self._even_widths()
        self.title_indents: dict[str, int] = {}
        self._arrows = _labelled_once({edge: self._arrow(edge) for edge in scene.edges})

    def graph(self, caption: Sequence[Line], notes: Sequence[Line]) -> graphviz.Digraph:
        theme, font = self.theme, {"fontname": FONT, "fontsize": str(FONT_SIZE), "fontcolor": self.theme.ink}
        spacing = {
            "ranksep": _inches(ROW_GAP),
            "nodesep": _inches(COLUMN_GAP),
            "pad": "0.2",
            "newrank": "true",
        }
        dot = graphviz.Digraph(
            "model",
            graph_attr={**font, **spacing, "bgcolor": theme.paper},
            node_attr={**font, "shape": "box", "margin": "0.08,0.04"},
            edge_attr={
                **font,
                "fontsize": str(FONT_SIZE - 1),
                "arrowsize": "0.55",
                "color": theme.line("plain"),
            },
        )
        self._add_members(dot, self.scene.root, 0)
        for edge in self.scene.edges:
            self._add_edge(dot, edge)
        self._stack_unconnected(dot)
        rows = [
            self._row([Span(" ")]),
            *map(self._row, caption),
            _GAP,
            *self._legend(),
            *map(self._row, notes),
        ]
        dot.attr(label=f"<{_table(rows)}>", labelloc="b")
        return dot

    def title_sizes(self) -> dict[str, tuple[float, float]]:
        """By the name of each cluster that an edge may cross from the side. A straight line cannot."""
        if all(self._lanes[source] == self._lanes[user] for source, user in self.scene.edges):
            return {}
        titles = {name: self.cards.title_of(frame) for frame, name in self._frame_ids.items()}
        return {name: (width_of(title), LINE * len(title)) for name, title in titles.items()}

    def _markup(self, line: Line) -> str:
        parts = []
        for span in line:
            if text := escaped(span.text):
                colour = self.theme.ink if span.tone == "ink" else self.theme.text(span.tone)
                parts.append(f'<FONT COLOR="{colour}">{f"<B>{text}</B>" if span.is_bold else text}</FONT>')
        return "".join(parts) or " "

    def _row(self, line: Line, align: str = "LEFT", indent: int = 0) -> str:
        size = f'WIDTH="{width_of([line]):.0f}" HEIGHT="{LINE:.0f}"'
        space = f'<TD WIDTH="{indent}"></TD>' if indent else ""
        return f'<TR>{space}<TD ALIGN="{align}" {size}>{self._markup(line)}</TD></TR>'

    def _add_members(self, dot: graphviz.Digraph, frame: Frame, depth: int) -> None:
        for member in frame.members:
            if isinstance(member, Box):
                self._add_box(dot, member)
                continue
            form, title = member.group.form, self.cards.title_of(member)
            indent = self.title_indents.get(self._frame_ids[member], 0)
            inner = graphviz.Digraph(self._frame_ids[member])
            inner.attr(
                label=f"<{_table([self._row(line, indent=indent) for line in title])}>",
                labeljust="l",
                labelloc="t",
                style="filled,rounded" + ",dashed" * (form == "body"),
                fillcolor=self.theme.frame(depth + 1),
                color=self.theme.line("plain" if form in ("body", "repeat") else "faint"),
                penwidth="1.8" if form == "repeat" else "1",
                margin=str(FRAME_MARGIN),
                tooltip=tooltip(self.cards.tip(member.group)),
            )
            self._add_members(inner, member, depth + 1)
            dot.subgraph(inner)

    def _add_box(self, dot: graphviz.Digraph, box: Box) -> None:
        card, theme = self.cards.of(box), self.theme
        is_repeat = isinstance(box.part, Group) and box.part.form == "repeat" and not box.is_stub
        is_square = box.is_folded and not box.is_stub
        dot.node(
            self._ids[box],
            f"<{_table([self._row(line, 'CENTER') for line in card.lines])}>",
            shape="box3d" if is_repeat else None,
            style="filled" + ",rounded" * (not is_square) + ",dashed" * box.is_stub,
            fillcolor=theme.fill(card.tone),
            color=theme.line(card.border or card.tone),
            penwidth="2.6" if card.border else None,
            width=_inches(self._widths[box]),
            height=_inches(card.height + 6 * is_repeat),
            group=self._lanes.get(box),
            tooltip=tooltip(self.cards.tip(box.part)),
        )

    def _even_widths(self) -> dict[Box, float]:
        """Boxes in one lane are as wide as each other, unless that makes a busy row much wider."""
        widths = {box: max(self.cards.of(box).width, self._room_for_titles(box)) for box in self.scene.boxes}
        crowd = Counter(box.row for box in widths)
        is_narrow = max(crowd.values(), default=0) <= 2
        widest: dict[str, float] = defaultdict(float)
        ops = [box for box in widths if not box.is_variable and not box.is_stub]
        for box in ops:
            widest[self._lanes[box]] = max(widest[self._lanes[box]], widths[box])
        for box in ops:
            if is_narrow or widest[self._lanes[box]] < 1.3 * widths[box]:
                widths[box] = widest[self._lanes[box]]
        return widths

    def _room_for_titles(self, box: Box) -> float:
        """The only box on a frame's first row is wide enough that the edge into it misses the title."""
        if box.frame.parent is None or box.is_stub or box.is_variable:
            return 0
        rows = [each.row for each in box.frame.members if isinstance(each, Box)]
        is_first = box.row == min(rows) and rows.count(box.row) == 1
        return min(2 * width_of(self.cards.title_of(box.frame)) + 24, 300) if is_first else 0

    def _arrow(self, edge: tuple[Box, Box]) -> Arrow | None:
        uses, path = self.scene.edges[edge], self.cards.emphasis.path
        if arrow := self.cards.view.arrow_for(uses):
            return arrow
        return _PATH if any(port.item in path and user in path for port, user in uses) else None

    def _add_edge(self, dot: graphviz.Digraph, edge: tuple[Box, Box]) -> None:
        (source, user), arrow = edge, self._arrows[edge] or Arrow("plain")
        label = self._markup([Span(f" {clipped(arrow.label, 36)} ", arrow.tone)])
        dot.edge(
            self._ids[source],
            self._ids[user],
            f"<{label}>" if arrow.label else None,
            color=self.theme.line(arrow.tone) if arrow.tone != "plain" else None,
            penwidth="1.8" if arrow.tone not in ("plain", "grey") else None,
            weight="30" if (source, user) in self._spine else None,
            dir="back" if arrow.is_reversed else None,
            style="dashed" if arrow.is_dashed else None,
            tooltip=tooltip(dict.fromkeys(shape_text(port.shape) for port, _ in self.scene.edges[edge][:8])),
        )

    def _stack_unconnected(self, dot: graphviz.Digraph) -> None:
        """Blocks that were only declared have no edges, and would otherwise make one long row."""
        if self.cards.flow.graph is None:
            boxes = [box for box in self.scene.boxes if not box.is_variable]
            for above, below in zip(boxes, boxes[1:]):
                dot.edge(self._ids[above], self._ids[below], style="invis", weight="10")

    def _legend(self) -> list[str]:
        theme, view, boxes = self.theme, self.cards.view, self.scene.boxes
        tones = {self.cards.of(box).tone for box in boxes if not box.is_stub}
        arrows = {arrow.tone for arrow in self._arrows.values() if arrow and arrow is not _PATH}
        entries = [
            (f'<TD BGCOLOR="{theme.fill(tone)}" BORDER="1" COLOR="{theme.line(tone)}" {_SWATCH}></TD>', text)
            for tone, text in view.legend.items()
            if tone in tones
        ]
        signs = [("━━", tone, text) for tone, text in view.arrows.items() if tone in arrows]
        if any(arrow is _PATH for arrow in self._arrows.values()):
            signs.append(("━━", _PATH.tone, "from cause to symptom"))
        groups = [box.part for box in boxes if isinstance(box.part, Group)] + [
            f.group for f in self.scene.frames
        ]
        if any(group.form == "repeat" for group in groups):
            signs.append(("×N", "ink", view.repeats))
        if any(
            span.text.lstrip().startswith("▸")
            for box in boxes
            for line in self.cards.of(box).lines
            for span in line
        ):
            signs.append(("▸", "ink", "folded"))
        if any(box.is_stub for box in boxes):
            signs.append(("↑", "ink", "shared, drawn above"))
        entries += [
            (f"<TD>{self._markup([Span(sign, tone, True)])}</TD>", text) for sign, tone, text in signs
        ]
        return self._legend_rows(entries)

    def _legend_rows(self, entries: list[tuple[str, str]]) -> list[str]:
        """Tables of fixed size, or else Graphviz would spread each over the caption's width."""
        rows, widths = [""], [0]
        for key, text in entries:
            width = round(CELL * (cell_len(text) + 3))
            if widths[-1] + width > CELLS * CELL:
                rows, widths = [*rows, ""], [*widths, 0]
            rows[-1] += (
                f'{key}<TD ALIGN="LEFT" WIDTH="{width}">{self._markup([Span(f" {text}", "muted")])}</TD>'
            )
            widths[-1] += width + 18
        sizes = (f'ALIGN="LEFT" FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="18"' for width in widths)
        return [
            f"<TR><TD>{_table([f'<TR>{row}</TR>'], size)}</TD></TR>" for row, size in zip(rows, sizes) if row
        ]


_GAP = '<TR><TD HEIGHT="6"></TD></TR>'
_SWATCH = 'WIDTH="16" HEIGHT="10" FIXEDSIZE="TRUE"'


def _table(rows: Sequence[str], more: str = "") -> str:
    return f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="0" {more}>{"".join(rows)}</TABLE>'


def _labelled_once(arrows: dict[tuple[Box, Box], Arrow | None]) -> dict[tuple[Box, Box], Arrow | None]:
    """Of the edges that leave a box with the same label, only the shortest keeps it."""
    said = set()
    for edge in sorted(arrows, key=lambda edge: edge[1].row):
        if (arrow := arrows[edge]) and arrow.label:
            arrows[edge] = arrow._replace(label="") if (edge[0], arrow.label) in said else arrow
            said.add((edge[0], arrow.label))
    return arrows
