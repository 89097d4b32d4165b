"""The base classes of panes: a list with a selection and a filter, a pane, and a pane that folds."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Generic, Literal, TypeVar, get_args

from textual import events
from textual.binding import Binding

from ...replay import Block, Node, Param, Site
from ..frame import Frame
from ..messages import Say
from ..state.folds import Folds, Group
from ..state.moment import Moment
from ..styled_text import Line, fit, plain, wrap

SEARCH_SECONDS = 1.0
_MARGIN = 2

Row = TypeVar("Row")
# The places of the large layout, left to right and then top to bottom. The panes of one slot are its tabs.
Slot = Literal["left", "middle", "upper-right", "right", "lower-left", "lower-right"]
SLOTS: tuple[Slot, ...] = get_args(Slot)


class Listing(Frame, Generic[Row], can_focus=True, inherit_bindings=False):
    """A list that draws only the rows on screen. A subclass gives the `Row` type, `build` and `line`."""

    TITLE: ClassVar[str]
    BINDINGS = [
        Binding("j,down", "move(1)", "down", show=False),
        Binding("k,up", "move(-1)", "up", show=False),
        Binding("ctrl+d,pagedown", "page(1)", "half a page down", show=False),
        Binding("ctrl+u,pageup", "page(-1)", "half a page up", show=False),
        Binding("g,home", "edge(-1)", "first row", show=False),
        Binding("G,end", "edge(1)", "last row", show=False),
        Binding("tab", "app.next_pane(1)", "next pane", show=False),
        Binding("shift+tab", "app.next_pane(-1)", "previous pane", show=False),
        Binding("ctrl+c", "app.interrupt", "interrupt the script", show=False),
        Binding("semicolon", "match(1)", "next match", show=False),
        Binding("comma", "match(-1)", "previous match", show=False),
    ]
    filters = True  # or a search only moves the selection

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self.selected = self.shift = 0
        self.pattern, self.is_filtered = "", False
        self._is_stale = True
        self._placeholder: list[Line] = []

    # What subclasses say

    def build(self, follow: bool) -> tuple[Sequence[Row], int | None]:
        """The rows, and the one that the moment is about. It may set `heading`."""
        raise NotImplementedError

    def line(self, row: Row, width: int) -> Line:
        raise NotImplementedError

    def measure(self, rows: Sequence[Row]) -> None:
        """These are about to be drawn, so that columns can be as wide as they need."""

    def placeholder(self) -> list[Line]:
        """Paragraphs to show when there are no rows."""
        return []

    def trailer(self) -> list[Line]:
        """Lines below the last row, which cannot be selected."""
        return []

    def reset(self) -> None:
        """Forget what belongs to an earlier run."""

    def choose(self, row: Row) -> None:
        """The user has moved the selection."""

    def activate(self, row: Row) -> None:
        """The user has pressed Enter, or clicked twice."""

    def all_rows(self) -> Sequence[Row]:
        """What a search looks through, folded rows included."""
        return self.build(False)[0]

    def words(self, row: Row) -> str:
        """What a search matches."""
        return plain(self.line(row, 200)).strip()

    def copied(self) -> str:
        return self.words(self.rows[self.selected])

    def target(self, row: Row) -> Block | Param | Node | Site | None:
        """What a breakpoint on this row would be on."""
        return None

    def reveal(self, row: Row) -> None:
        """Unfold whatever hides `row`."""

    # Showing

    @property
    def row(self) -> Row | None:
        return self.rows[self.selected] if self.selected < len(self.rows) else None

    @property
    def text_width(self) -> int:
        return max(self.page_width - 2, 10)  # One cell for the selection's bar, and one of margin.

    @property
    def length(self) -> int:
        return len(self.rows) + len(self._placeholder)

    def footing(self) -> str:
        return f"/{self.pattern}: {len(self.rows)} found" if self.is_filtered else self.heading

    def rebuild(self, follow: bool = False, keep: Row | None = None) -> None:
        """Select `keep` if it is given, or with `follow`, the row that the moment is about."""
        self._is_stale = False
        self.rows, current = self.build(follow)
        if self.is_filtered:
            if keep is None and follow and current is not None and 0 <= current < len(self.rows):
                keep = self.rows[current]
            self.rows, current = list(self._matching(self.all_rows())), None
        if keep is not None and keep in self.rows:
            self.selected = self.rows.index(keep)
        elif follow and current is not None:
            self.selected = current
        self.selected = max(min(self.selected, len(self.rows) - 1), 0)
        no_match: list[Line] = [[("Nothing matches. Esc shows every row again.", "dim")]]
        if self.is_filtered:
            empty = [] if self.rows else no_match
        else:
            empty = self.trailer() or ([] if self.rows else self.placeholder())
        self._placeholder = [line for paragraph in empty for line in wrap(paragraph, self.text_width)]
        if follow or keep is not None:
            self.scroll_to_selection()
        self.move_top(self.top)

    def resized(self) -> None:
        self.rebuild(follow=self._is_stale)
        self.scroll_to_selection()

    def on_show(self) -> None:
        if self._is_stale and self.columns:
            self.rebuild(follow=True)

    def scroll_to_selection(self, also: int | None = None) -> None:
        """Keep a margin around it, and show row `also` too if both fit."""
        height, top = self.page_height, self.top
        first, last = sorted([self.selected, self.selected if also is None else also])
        if last - first >= height:
            first = last = self.selected
        margin = max(min(_MARGIN, (height - 1 - last + first) // 2), 0)
        if last < top - height or first > top + 2 * height:
            top = (first + last - height) // 2
        top = min(max(top, last + margin + 1 - height), first - margin)
        self.move_top(top)

    def window(self) -> Sequence[Line]:
        if self._is_stale:
            self.rebuild(follow=True)
        rows, width = self.rows[self.top : self.top + self.page_height], self.page_width
        if rows:
            self.measure(rows)
        below = self._placeholder[max(self.top - len(self.rows), 0) :][: self.page_height - len(rows)]
        lines = [
            fit([(" ", ""), *line], width)
            for line in (*(self.line(row, self.text_width) for row in rows), *below)
        ]
        if 0 <= (y := self.selected - self.top) < len(rows):
            ground, bar = (
                ("selected", "▌") if self.is_active else ("rested", "▏" if self.app.no_color else " ")
            )
            lines[y] = [(text, f"{ground} {role}") for text, role in [(bar, "key"), *lines[y][1:]]]
        return lines

    # Moving

    def select(self, number: int) -> None:
        if self.rows:
            self.selected = max(min(number, len(self.rows) - 1), 0)
            self.scroll_to_selection()
            self.choose(self.rows[self.selected])

    def action_move(self, rows: int) -> None:
        self.select(self.selected + rows)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.page_height // 2, 1))

    def action_edge(self, direction: int) -> None:
        self.select(len(self.rows) if direction > 0 else 0)

    def action_activate(self) -> None:
        if self.rows:
            self.activate(self.rows[self.selected])

    def clicked(self, number: int, count: int) -> None:
        if count > 1:
            self.action_activate()
        elif number < len(self.rows):
            self.selected = number  # Without scrolling, so that a second click lands on the same row.
            self.redraw()
            self.choose(self.rows[self.selected])

    # Searching

    def _matching(self, rows: Sequence[Row]) -> Iterator[Row]:
        wanted, deadline = self.pattern.lower().split(), time.process_time() + SEARCH_SECONDS
        for count, row in enumerate(rows):
            if time.process_time() > deadline:
                self.post_message(Say(f"Searched only {count:,} of {len(rows):,} rows."))
                return
            words = self.words(row).lower()
            if all(each in words for each in wanted):
                yield row

    def search(self, pattern: str) -> None:
        self.pattern, self.is_filtered = pattern, self.filters and bool(pattern.strip())
        if self.filters:
            self.selected = 0
            self.rebuild(follow=not self.is_filtered)
            self.scroll_to_selection()
        elif pattern.strip():
            self.action_match(0)

    def drop_filter(self) -> None:
        """Show every row again, and stay on the selected one."""
        row, self.is_filtered = self.row, False
        if row is not None:
            self.reveal(row)
        self.rebuild(keep=row)

    def action_match(self, direction: int) -> None:
        if not self.pattern.strip():
            self.post_message(Say("Search with / first."))
            return
        rows = list(self.all_rows())
        start = (rows.index(self.row) if self.row in rows else 0) + (direction > 0)
        rows = rows[start:] + rows[:start]
        found = next(self._matching(rows[::-1] if direction < 0 else rows), None)
        if found is None:
            self.post_message(Say(f"Nothing in {self.TITLE} matches {self.pattern!r}."))
            return
        self.reveal(found)
        self.rebuild(keep=found)
        self.choose(found)


class Pane(Listing[Row]):
    """The base class of panes: a list that shows one aspect of a run at the cursor.

    A subclass in this package that sets `TITLE` and `KEY` joins the layout, the help and the palette.
    """

    KEY: ClassVar[str]  # It shows the pane, and orders the tabs.
    SLOT: ClassVar[Slot] = "middle"
    SHORT_TITLE: ClassVar[str] = ""  # for a crowded row of tabs
    SHORTEST_TITLE: ClassVar[str] = ""
    ACTION: ClassVar[str] = ""  # the action that `keys.py` gives `KEY`, if that does more than show the pane

    def __init__(self, moment: Moment, is_live: bool) -> None:
        super().__init__()
        self.moment, self.is_live = moment, is_live

    @classmethod
    def pane_name(cls) -> str:
        return re.sub(r"\W+", "-", cls.TITLE.lower())

    @classmethod
    def own_bindings(cls) -> list[Binding]:
        """Those that are not common to all panes."""
        classes = [each for each in cls.__mro__ if issubclass(each, Pane)]
        declared = (binding for each in classes for binding in vars(each).get("BINDINGS", ()))
        return [each if isinstance(each, Binding) else Binding(*each) for each in declared]

    def is_offered(self, moment: Moment) -> bool:
        """Whether it has a tab, and a turn under Tab. Its key works either way."""
        return True

    def badge(self, moment: Moment) -> str:
        """What follows the title in its tab."""
        return ""

    def show(self, moment: Moment, follow: bool = True) -> None:
        if moment.index is not self.moment.index:
            self.is_filtered, self.rows = False, ()
            self.reset()
        before = self.moment.breakpoints
        if moment.breakpoints != before and replace(moment, breakpoints=before) == self.moment:
            follow = False  # The user has marked a row, and stays on it.
        self.moment, self._is_stale = moment, True
        if self.display and self.columns:
            self.rebuild(follow)


class TreePane(Pane[Row]):
    """A pane whose rows include groups that fold."""

    BINDINGS = [
        Binding("l,right", "fold(True)", "unfold", show=False),
        Binding("h,left", "fold(False)", "fold, or go to the parent", show=False),
        Binding("space", "toggle_fold", "fold"),
    ]

    def __init__(self, moment: Moment, is_live: bool) -> None:
        super().__init__(moment, is_live)
        self.folds = Folds()
        self._awaits_chord = False

    def reset(self) -> None:
        self.folds = Folds()

    def parent_of(self, row: Row) -> Row | None:
        """The row of the group that holds `row`."""
        raise NotImplementedError

    def reveal(self, row: Row) -> None:
        parent = self.parent_of(row)
        self.folds.follow(parent.outwards() if isinstance(parent, Group) else ())

    def action_fold(self, is_open: bool) -> None:
        row = self.row
        if isinstance(row, Group) and self.folds.is_open(row) != is_open:
            self.folds.set(row, is_open)
            self.rebuild(keep=row)
        elif is_open and isinstance(row, Group):
            self.action_move(1)
        elif not is_open and row is not None and (parent := self.parent_of(row)) and parent in self.rows:
            self.select(self.rows.index(parent))

    def action_toggle_fold(self) -> None:
        row = self.row
        group = row if row is None or isinstance(row, Group) else self.parent_of(row)
        if isinstance(group, Group) and group.parent is not None:
            self.folds.set(group, not self.folds.is_open(group))
            self.rebuild(keep=group)

    def fold_all(self, is_open: bool) -> None:
        row = self.row
        while not is_open and row is not None and isinstance(up := self.parent_of(row), Group) and up.parent:
            row = up
        self.folds.set_all(is_open)
        self.rebuild(keep=row)

    def on_key(self, event: events.Key) -> None:
        was_waiting, self._awaits_chord = self._awaits_chord, False
        if event.character == "z":  # zR and zM, as in vim
            event.stop()
            self._awaits_chord = True
        elif was_waiting and event.character in ("R", "M"):
            event.stop()
            self.fold_all(event.character == "R")
