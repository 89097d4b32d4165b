"""The user's code as the trace holds it, with the shapes that each line gave."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pygments.lexers.python import PythonLexer
from pygments.token import Token
from textual.binding import Binding

from ...replay import Graph, Node, Site
from ..external_programs import lines_on_disk
from ..messages import Say, Visit
from ..state.lines import LineIndex
from ..state.moment import Moment
from ..state.source_files import Shelf
from ..styled_text import SEVERITY_GLYPHS, Line, fit, plain, shape_line, width_of
from .base import SEARCH_SECONDS, Pane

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


class Remark(NamedTuple):
    """The label and glyph with which a finding marks a line of source."""

    site: Site
    label: str
    glyph: str
    role: str


Row = int | Remark  # a line's number, or what did not fit beside it


class SourcePane(Pane[Row]):
    """One source file, with the shapes that its lines gave."""

    TITLE = "Source"
    SHORTEST_TITLE = "Src"
    KEY = "4"
    SLOT = "lower-left"
    BINDINGS = [
        Binding("f", "next_file", "next file"),
        Binding("enter", "activate", "select this line's op", show=False),
        Binding("l,right", "shift(8)", "scroll right", show=False),
        Binding("h,left", "shift(-8)", "scroll left", show=False),
    ]
    filters = False

    def __init__(self, moment: Moment, is_live: bool) -> None:
        super().__init__(moment, is_live)
        self.file = ""
        self._shelf: Shelf | None = None
        self._lines: list[str] = []
        self._coloured: dict[str, tuple[list[str], list[Line]]] = {}
        self._indexes: dict[Graph, LineIndex] = {}
        self._remarked: dict[int, Remark] = {}
        self._digits = 1
        self._compared: tuple[Hashable, bool] = None, True

    def reset(self) -> None:
        self.file, self._coloured, self._indexes, self._compared = "", {}, {}, (None, True)
        self._shelf = None

    @property
    def shelf(self) -> Shelf:
        log = self.moment.log
        self._shelf = self._shelf or Shelf(log.sources, log.started.target if self.is_live else None)
        return self._shelf

    def build(self, follow: bool) -> tuple[Sequence[Row], int | None]:
        shelf, site = self.shelf, self.moment.site
        if site is None and self.moment.position == 0:
            site = next((block.site.users for block in self.moment.log.blocks.values() if block.site), None)
        if site and (follow or not self.file):
            self.file = site.file
        self.file = self.file or next(iter(shelf.files), "")
        lines = self._lines = shelf.lines(self.file)
        self.heading = shelf.names.name(self.file) + (self._standing(lines) if lines else "")
        count = len(lines) - (lines[-1:] == [""])
        self._digits, self._remarked = len(str(count)), self._remarks()
        rows: list[Row] = list(range(1, count + 1))
        for number, remark in sorted(self._remarked.items(), reverse=True):
            if 0 < number <= count and not self._fits(remark):
                rows.insert(number, remark)
        is_here = site and site.file == self.file and 0 < site.line <= count
        return rows, rows.index(site.line) if site and is_here else None

    def _standing(self, recorded: list[str]) -> str:
        """How the file on disk differs from the trace's copy. It is read again only when it changes."""
        if self.shelf.is_from_disk(self.file):
            return " · from disk"
        try:
            stamp = self.file, os.stat(self.file).st_mtime_ns
        except (OSError, ValueError):
            return " · the trace's copy"
        if self._compared[0] != stamp:
            self._compared = stamp, lines_on_disk(self.file) == recorded
        return "" if self._compared[1] else " · as it ran; the file has changed since"

    def scroll_to_selection(self, also: int | None = None) -> None:
        cause = self.moment.finding.cause if self.moment.finding else None
        if cause and cause.site.file == self.file and cause.site.line in self.rows:
            also = self.rows.index(cause.site.line)
            also += also > self.selected and self._remarked.get(cause.site.line) in self.rows[also : also + 2]
        super().scroll_to_selection(also)

    def placeholder(self) -> list[Line]:
        text = (
            f"The trace does not hold the text of {self.file}." if self.file else "This run cites no source."
        )
        return [[(text, "dim")]]

    def _code(self, number: int) -> Line:
        lines = self._lines
        if len(lines) > MAX_LEXED_LINES:
            return highlighted([lines[number - 1][:2000]])[0]
        if self.file not in self._coloured or self._coloured[self.file][0] is not lines:
            self._coloured[self.file] = lines, highlighted([line[:2000] for line in lines])
        return self._coloured[self.file][1][number - 1]

    @property
    def _index(self) -> LineIndex | None:
        graph = self.moment.graph
        if graph and graph not in self._indexes:
            self._indexes[graph] = LineIndex(self.moment.index.nodes[graph])
        return self._indexes[graph] if graph else None

    def _node_at(self, number: int) -> Node | None:
        return index.node_at(self.moment, self.file, number) if (index := self._index) else None

    def _remarks(self) -> dict[int, Remark]:
        """What the problem at the cursor says of the lines of this file."""
        finding = self.moment.finding
        if finding is None:
            return {}
        marks = [*finding.related, *filter(None, [finding.cause])]
        symptom = SEVERITY_GLYPHS[finding.severity], finding.severity
        return {
            mark.site.line: Remark(
                mark.site, mark.label, *(symptom if mark is marks[0] else ("!", "warning"))
            )
            for mark in marks
            if mark.site.file == self.file
        }

    def _laid_out(self, number: int, site: Site | None, width: int) -> Line:
        """With its gutter, and `site` underlined."""
        moment, code, remark = self.moment, self._code(number), self._remarked.get(number)
        if site:
            start, end = moment.log.sources.span(site)
            code = [*_slice(code, 0, start), *_slice(code, start, end, "underline"), *_slice(code, end)]
        code = [(text.replace("\t", "    "), role) for text, role in code]
        indent = len(plain(code)) - len(plain(code).lstrip())
        has_break = any(each.is_at(self.target(number)) for each in moment.breakpoints)
        return [
            ("●" if has_break else " ", "error"),
            (remark.glyph, remark.role) if remark else (">" if site else " ", "key"),
            (f"{number:>{self._digits}} ", "dim"),
            *_slice(code, self.shift + (indent // 2 if width < NARROW else 0)),
        ]

    def line(self, row: Row, width: int) -> Line:
        if isinstance(row, Remark):
            line = self._laid_out(row.site.line, row.site, width)
            start = width_of(itertools.takewhile(lambda piece: "underline" not in str(piece[1]), line))
            return fit(
                [(" " * max(min(start, width - len(row.label) - 2), 0), ""), (f"╰ {row.label}", row.role)],
                width,
            )
        site = self.moment.site if self.moment.site and self._is_at(self.moment.site, row) else None
        if remark := self._remarked.get(row):
            note: Line = [(f"  ◂ {remark.label}", remark.role)] * self._fits(remark)
            return fit([*self._laid_out(row, remark.site, width), *note], width)
        line, note = self._laid_out(row, site, width), self._shape_note(row)
        if not note:
            return fit(line, width)
        kept = min(width_of(line) + 1, max(width - width_of(note) - 1, width * 2 // 3))
        return fit([*fit(line, kept), (" ", ""), *note], width)

    def _fits(self, remark: Remark) -> bool:
        """Beside its line. If not, it gets a row below."""
        width = self.text_width
        return width_of(self._laid_out(remark.site.line, None, width)) + len(remark.label) + 4 <= width

    def _is_at(self, site: Site, number: int) -> bool:
        return site.line == number and site.file == self.file

    def _shape_note(self, number: int) -> Line:
        if (index := self._index) and (call := index.call_shown(self.moment, self.file, number)):
            return [(f"in {call.block.short_path}", "dim")]
        node = self._node_at(number)
        return shape_line(self.moment.log.shape(node.outputs[0], self.moment.position)) if node else []

    def words(self, row: Row) -> str:
        return row.label if isinstance(row, Remark) else self._lines[row - 1].strip()

    def target(self, row: Row) -> Site:
        number = row.site.line if isinstance(row, Remark) else row
        return Site(self.file, number, number, names=self.shelf.names)

    def activate(self, row: Row) -> None:
        site = self.target(row)
        if node := self._node_at(site.line):
            self.post_message(Visit(replace(self.moment.looking_at(node), site=site), jump=True))
        else:
            self.post_message(Say("This line has added nothing to the graph at the cursor."))

    def action_shift(self, columns: int) -> None:
        self.shift = max(self.shift + columns, 0)
        self.redraw()

    def _open(self, file: str, number: int = 1) -> None:
        self.file, self.selected, self.shift = file, 0, self.shift * (file == self.file)
        self.rebuild(keep=number)

    def _files_from_here(self, direction: int = 1) -> list[str]:
        """The others, in the order in which they come round."""
        files = self.shelf.files[::direction]
        at = files.index(self.file) if self.file in files else -1
        return files[at + 1 :] + files[: max(at, 0)]

    def action_next_file(self) -> None:
        file = next((each for each in self._files_from_here() if any(self.shelf.lines(each))), None)
        if file is None:
            self.post_message(Say("There is no other file."))
        else:
            self._open(file)

    def _matches_in(self, file: str) -> list[int]:
        """A file's own name matches its first line, which is the way to any file of many."""
        wanted, lines = self.pattern.lower().split(), self.shelf.lines(file)
        found = [n for n, line in enumerate(lines, 1) if all(map(line.lower().__contains__, wanted))]
        return [1] * (self._is_named(file) and any(lines) and found[:1] != [1]) + found

    def _is_named(self, file: str) -> bool:
        name = self.pattern.strip().lower()
        return name.endswith(".py") and (os.sep + file.lower()).endswith(os.sep + name)

    def _matches(self, direction: int) -> Iterator[tuple[str, int]]:
        """From the selection on, through the other files, and round again. Direction 0 starts a search."""
        step, others = direction or 1, self._files_from_here(direction or 1)
        at = 0 if self.row is None else self.target(self.row).line
        own = self._matches_in(self.file)[::step]
        ahead = [number for number in own if (number - at) * step >= abs(direction)]
        if not direction:
            yield from ((file, 1) for file in [self.file, *others] if self._is_named(file))
        yield from ((self.file, number) for number in (ahead if direction else ahead or own))
        deadline = time.process_time() + SEARCH_SECONDS
        for count, file in enumerate(others):
            if time.process_time() > deadline:
                raise TimeoutError(f"Searched only {count + 1:,} of {len(others) + 1:,} files.")
            yield from ((file, number) for number in self._matches_in(file)[::step])
        yield from ((self.file, number) for number in own)

    def action_match(self, direction: int) -> None:
        if not self.pattern.strip():
            return super().action_match(direction)
        try:
            file, number = next(self._matches(direction))
        except StopIteration:
            self.post_message(Say(f"Nothing in any file matches {self.pattern!r}."))
        except TimeoutError as error:
            self.post_message(Say(str(error)))
        else:
            self._open(file, number)
            found = self._matches_in(file)
            count = (
                f": match {found.index(number) + 1} of {len(found)} in this file" if number in found else ""
            )
            self.post_message(Say(f"{self.target(number)}{count}. ; and , go on through every file."))
