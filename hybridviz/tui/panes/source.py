"""The user's code as the trace holds it, with the shapes that each line gave."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from pygments.lexers.python import PythonLexer
from pygments.token import Token
from textual.binding import Binding

from ...replay import Node, Site
from ..ink import SEVERITY_GLYPHS, Line, fit, plain, shape_line, width_of
from ..messages import Say, Visit
from ..outside import lines_on_disk
from ..state.index import position_of
from ..state.moment import Moment
from .base import Pane

MAX_LEXED_LINES = 1500  # A longer file is coloured line by line, which misreads long strings but is instant.
NARROW = 80  # Below this width, indentation is halved.
_ROLES = {
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.String: "string",
    Token.Number: "number",
    Token.Comment: "comment",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
}


def highlighted(lines: Sequence[str]) -> list[Line]:
    result: list[Line] = [[]]
    for _, token, text in PythonLexer().get_tokens_unprocessed("\n".join(lines) + "\n"):
        role = next((_ROLES[each] for each in reversed(token.split()) if each in _ROLES), "")
        first, *others = text.split("\n")
        result[-1].append((first, role))
        result += [[(each, role)] for each in others]
    return result


def _slice(line: Line, start: int, end: int | None = None, role: str = "") -> Line:
    """The characters from `start` to `end`, with one more role."""
    pieces: Line = []
    offset = 0
    for text, own in line:
        if part := text[max(start - offset, 0) : None if end is None else max(end - offset, 0)]:
            pieces.append((part, f"{own} {role}"))
        offset += len(text)
    return pieces


class SourcePane(Pane):
    """Its rows are line numbers."""

    TITLE = "Source"
    BINDINGS = [
        Binding("f", "next_file", "next file"),
        Binding("enter", "activate", "select this line's op", show=False),
        Binding("l,right", "shift(8)", "scroll right", show=False),
        Binding("h,left", "shift(-8)", "scroll left", show=False),
    ]
    filters = False

    def __init__(self, moment: Moment) -> None:
        super().__init__(moment)
        self.file = ""
        self._coloured: dict[str, list[Line]] = {}
        self._by_line: dict[Hashable, tuple[int, dict[tuple[str, int], list[Node]]]] = {}
        self._compared: tuple[Hashable, bool] = None, True

    def reset(self) -> None:
        self.file, self._coloured, self._by_line, self._compared = "", {}, {}, (None, True)

    def build(self, follow: bool) -> tuple[Sequence[Any], int | None]:
        sources, site = self.moment.log.sources, self.moment.site
        if site and (follow or not self.file):
            self.file = site.file
        self.file = self.file or next(iter(sources.files), "")
        lines = sources.lines(self.file)
        self.heading = os.path.basename(self.file) + (self._standing(lines) if lines else "")
        count = len(lines) - (lines[-1:] == [""])
        return range(1, count + 1), site.line - 1 if site and site.file == self.file else None

    def _standing(self, recorded: list[str]) -> str:
        """How the file on disk differs from the trace's copy. It is read again only when it changes."""
        try:
            stamp = self.file, os.stat(self.file).st_mtime_ns
        except (OSError, ValueError):
            return " · the trace's copy"
        if self._compared[0] != stamp:
            self._compared = stamp, lines_on_disk(self.file) == recorded
        return "" if self._compared[1] else " · as it ran; the file has changed since"

    def scroll_to_selection(self, also: int | None = None) -> None:
        cause = self.moment.finding.cause if self.moment.finding else None
        super().scroll_to_selection(cause.site.line - 1 if cause and cause.site.file == self.file else also)

    def placeholder(self) -> list[Line]:
        text = (
            f"The trace does not hold the text of {self.file}." if self.file else "This run cites no source."
        )
        return [[(text, "dim")]]

    def _code(self, number: int) -> Line:
        lines = self.moment.log.sources.lines(self.file)
        if len(lines) > MAX_LEXED_LINES:
            return highlighted([lines[number - 1][:2000]])[0]
        if self.file not in self._coloured:
            self._coloured[self.file] = highlighted([line[:2000] for line in lines])
        return self._coloured[self.file][number - 1]

    def _node_at(self, number: int) -> Node | None:
        """The latest op that the line ran, directly or through a block that it made or called."""
        graph = self.moment.graph
        if graph is None:
            return None
        nodes = self.moment.index.nodes[graph]
        done, by_line = self._by_line.get(graph) or (0, defaultdict(list))
        for node in nodes[done:]:
            if node.role != "parameter":
                calls = list(node.call.outwards()) if node.call and not node.role else []
                layer = node.layer
                for site in {node.site, layer and layer.site, *(call.site for call in calls)}:
                    if isinstance(site, Site):
                        by_line[site.file, site.line].append(node)
        self._by_line[graph] = len(nodes), by_line
        found = by_line.get((self.file, number), [])
        count = bisect_right(found, self.moment.position, key=position_of)
        if self.moment.node in found[max(count - 200, 0) : count]:
            return self.moment.node
        return found[count - 1] if count else None

    def line(self, row: int, width: int) -> Line:
        moment, here = self.moment, Site(self.file, row, row)
        code, glyph, note = self._code(row), (" ", ""), self._shape_note(row)
        spans = [moment.site] if moment.site and self._is_at(moment.site, row) else []
        if finding := moment.finding:
            for mark in (marks := [*finding.related, *filter(None, [finding.cause])]):
                if self._is_at(mark.site, row):
                    is_symptom = mark is marks[0]
                    glyph = (
                        (SEVERITY_GLYPHS[finding.severity], finding.severity)
                        if is_symptom
                        else ("!", "warning")
                    )
                    note, spans = [(f"◂ {mark.label}", glyph[1])], [mark.site]
        for site in spans:
            start, end = moment.log.sources.span(site)
            code = [*_slice(code, 0, start), *_slice(code, start, end, "underline"), *_slice(code, end)]
        code = [(text.replace("\t", "    "), role) for text, role in code]
        indent = len(plain(code)) - len(plain(code).lstrip())
        code = _slice(code, self.shift + (indent // 2 if width < NARROW else 0))
        is_current = moment.site is not None and self._is_at(moment.site, row)
        gutter: Line = [
            ("●", "error") if any(each.is_at(here) for each in moment.breakpoints) else (" ", ""),
            (">", "key") if is_current and glyph[0] == " " else glyph,
            (f"{row:>{len(str(len(self.rows)))}} ", "dim"),
        ]
        line = [*gutter, *code]
        if not note:
            return line if width_of(line) <= width else fit(line, width)
        kept = min(width_of(line) + 1, max(width - width_of(note) - 1, width * 2 // 3))
        return fit([*fit(line, kept), (" ", ""), *note], width)

    def _is_at(self, site: Site, number: int) -> bool:
        return site.line == number and site.file == self.file

    def _shape_note(self, number: int) -> Line:
        node = self._node_at(number)
        return shape_line(self.moment.log.shape(node.outputs[0], self.moment.position)) if node else []

    def words(self, row: int) -> str:
        return self.moment.log.sources.line(self.file, row).strip()

    def target(self, row: int) -> Site:
        return Site(self.file, row, row)

    def activate(self, row: int) -> None:
        if node := self._node_at(row):
            self.post_message(Visit(replace(self.moment.looking_at(node), site=self.target(row)), jump=True))
        else:
            self.post_message(Say("This line has added nothing to the graph at the cursor."))

    def action_shift(self, columns: int) -> None:
        self.shift = max(self.shift + columns, 0)
        self.refresh()

    def action_next_file(self) -> None:
        files = self.moment.log.sources.files
        if len(files) < 2:
            self.post_message(Say("The trace holds no other file."))
            return
        self.file, self.selected = files[(files.index(self.file) + 1) % len(files)], 0
        self.rebuild(keep=1)
