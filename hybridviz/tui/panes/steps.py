"""The run as a tree of calls, phases and blocks."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable, Sequence

from textual.binding import Binding

from ...replay import Block, Call, Node, Param, Step
from ...schema import events
from ...structure.formatting import counted
from ...structure.labels import op_summary
from ..messages import Seek
from ..state.folds import flatten
from ..state.index import Span, position_of
from ..state.moment import Moment
from ..state.stepping import is_stop, opener, settled
from ..styled_text import SEVERITY_GLYPHS, Line, fit, plain, spread, tail, width_of
from ..wording import label
from .base import TreePane

Row = Span | int


def _start(row: Row) -> int:
    return row.start if isinstance(row, Span) else row


class StepsPane(TreePane[Row]):
    """The tree of calls, in which moving the selection moves in time.

    The op at the cursor lists what was inferred from it.
    """

    TITLE = "Steps"
    KEY = "1"
    SLOT = "left"
    BINDINGS = [Binding("enter", "activate", "unfold, or go there", show=False)]

    def __init__(self, moment: Moment, is_live: bool) -> None:
        super().__init__(moment, is_live)
        self._flattened: tuple[Hashable, list[Row]] = None, []
        self._current: Row = 0
        self._outermost = 0
        self._detailed: int | None = None

    def reset(self) -> None:
        super().reset()
        self._flattened, self._detailed = (None, []), None

    def build(self, follow: bool) -> tuple[Sequence[Row], int | None]:
        index, position = self.moment.index, self.moment.position
        if follow:
            anchor = self._anchor(position)
            self.reveal(anchor)
            self._detailed = anchor if isinstance(anchor, int) else None
        key = index.last, self.folds.state
        if self._flattened[0] != key:
            self._flattened = key, flatten(index.root, self.folds)
        rows = self._with_inferences(self._flattened[1])
        current = max(bisect_right(rows, position, key=_start) - 1, 0)
        if isinstance(anchor := self._anchor(position), Span):
            current = max(bisect_right(rows, anchor.start, key=_start) - 1, 0)
        self._current = rows[current]
        return rows, current

    def _anchor(self, position: int) -> Row:
        """The row that stands for a position, unless that is one of an op's inferences."""
        index, item = self.moment.index, self.moment.log.items[position]
        if isinstance(item, events.BlockLeft):
            return index.span_of_call[index.log.calls[item.frame]]
        span, position = index.spans[position], opener(index, position)
        count = bisect_right(span.children, position, key=_start)
        return span.children[count - 1] if count else span

    def _with_inferences(self, rows: list[Row]) -> list[Row]:
        index, at = self.moment.index, self._detailed
        place = bisect_right(rows, at, key=_start) if at is not None else 0
        if at is None or not place or rows[place - 1] != at or getattr(index.log.items[at], "role", None):
            return rows
        steps = [each for each in range(at + 1, settled(index, at) + 1) if is_stop(index, each)]
        return [*rows[:place], *steps, *rows[place:]] if steps else rows

    def all_rows(self) -> Sequence[Row]:
        return flatten(self.moment.index.root)

    def parent_of(self, row: Row) -> Span | None:
        return row.parent if isinstance(row, Span) else self.moment.index.spans[row]

    def measure(self, rows: Sequence[Row]) -> None:
        self._outermost = min(map(self._level, rows))

    def line(self, row: Row, width: int) -> Line:
        moment, note = self.moment, ""
        if isinstance(row, Span):
            is_open = self.folds.is_open(row)
            text: Line = [("· " if not row.children else "▾ " if is_open else "▸ ", "dim"), *self._title(row)]
            note = counted(row.ops, "op") if row.ops > 1 and not is_open else ""
        else:
            item = moment.log.items[row]
            found = ([(each.code, each.severity)] for each in moment.findings if each.position == row)
            is_error = isinstance(item, events.ErrorRaised)
            text = [("  ", ""), *(is_error and next(found, None) or label(moment.log, item, moment.position))]
            if (
                isinstance(item, Node)
                and item.layer
                and not self.is_filtered
                and item.graph.purpose != "plan"
            ):
                text[1] = f"{op_summary(item).split()[0]} ", ""  # The row above names the layer.
        level = self._level(row) - self._outermost
        indent = " " * (0 if self.is_filtered else min(level, width // 3))
        name, role = text[1]
        if not isinstance(row, Span) and type(moment.log.items[row]) is not Step and not role:
            room = width - 4 - len(indent)
            text[1] = tail(name, max(room - width_of(text[2:]), room * 2 // 3)), role
        if _start(row) > moment.position:
            text = [(plain(text), "dim")]
        line = [(">" if row == self._current else " ", "key"), self._mark(row), (indent, ""), *text]
        return (
            spread(line, [(note, "dim")], width) if len(plain(line)) + len(note) < width else fit(line, width)
        )

    def _level(self, row: Row) -> int:
        if isinstance(row, Span):
            return row.level - 1
        return self.moment.index.spans[row].level + (type(self.moment.log.items[row]) is Step)

    def _title(self, span: Span) -> Line:
        if isinstance(span.subject, str):
            return [(span.subject, span.subject), (f", part {span.part}" * (span.part > 1), "dim")]
        call = span.subject
        assert call is not None  # The root has no row.
        if call.parent is None:
            number = bisect_right(self.moment.index.top_calls, call.position, key=position_of)
            return [(f"call {number}  {call.block.path}", "strong")]
        name = call.block.short_path
        if call.block.parent is call.parent.block and span.depth > 2 and not self.is_filtered:
            name = call.block.path[len(call.parent.block.path) :]
        return [(name, ""), (f" {call.block.cls}", "dim")]

    def _mark(self, row: Row) -> tuple[str, str]:
        """A folded row carries the marks of what it holds."""
        first = last = _start(row)
        if isinstance(row, Span) and not self.folds.is_open(row):
            last = self.moment.index.last if row.end is None else row.end
        for finding in self.moment.findings:
            if first <= finding.position <= last:
                return SEVERITY_GLYPHS[finding.severity], finding.severity
            if finding.culprit and first <= finding.culprit.position <= last:
                return "!", "warning"
        target = self.target(row) if self.moment.breakpoints else None
        return (
            ("●", "error") if target and any(b.is_on(target) for b in self.moment.breakpoints) else (" ", "")
        )

    def words(self, row: Row) -> str:
        if isinstance(row, Span):
            call = row.subject
            return f"{call.block.path} {call.block.cls}" if isinstance(call, Call) else call or ""
        item = self.moment.log.items[row]
        return plain(label(self.moment.log, item)) + (f" {item.op}" if isinstance(item, Node) else "")

    def target(self, row: Row) -> Block | Param | Node | None:
        log = self.moment.log
        match row.subject if isinstance(row, Span) else log.items[row]:
            case Call(block=block):
                return block
            case Node() as node:
                return node
            case events.BlockDeclared(id=id) | events.ParamDeclared(id=id):
                return log.blocks.get(id) or log.params[id]
            case events.ParamLearned(param=id) | events.ParamChanged(param=id):
                return log.params[id]
        return None

    def choose(self, row: Row) -> None:
        """A folded row stands for all that it holds, so the cursor goes to its end."""
        index = self.moment.index
        if isinstance(row, Span):
            position = row.start if self.folds.is_open(row) else index.last if row.end is None else row.end
        else:
            is_whole = row != self._detailed and type(index.log.items[row]) is not Step
            position = settled(index, row) if is_whole else row
        self.post_message(Seek(position, sender=self))

    def activate(self, row: Row) -> None:
        if self.is_filtered:
            self.drop_filter()
        elif isinstance(row, Span):
            self.action_toggle_fold()
        elif type(self.moment.log.items[row]) is not Step:
            self._detailed = None if self._detailed == row else row
            self.rebuild(keep=row)
        self.choose(row)
