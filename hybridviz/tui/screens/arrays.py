"""A browser of arrays: those of the paused script, or of a file."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Input

from ...errors import InputError
from ..frame import Tab
from ..panes.base import Listing
from ..styled_text import SEVERITY_GLYPHS, Line, fit, shape_line, tail, width_of, wrap
from .array_source import Array, ArraySource, ArrayView, Match, matches, parse_index, readings
from .array_view import array_lines
from .page import Page
from .saving import SaveScreen

_NAME_WIDTH = 24


class ArrayList(Listing[Match]):
    """The arrays that match what is typed."""

    TITLE = "Arrays"
    found: Sequence[Match] = ()
    _has_marks = _has_facts = False

    class Chosen(Message):
        pass

    def build(self, follow: bool) -> tuple[Sequence[Match], int | None]:
        return self.found, None

    def measure(self, rows: Sequence[Match]) -> None:
        self._has_marks = any(each.array.faults for each in rows)
        room = self.text_width - 2 * self._has_marks
        self._has_facts = all(  # They give way to the names, as the view has them too.
            min(len(each.array.name), _NAME_WIDTH) + width_of(self._facts(each.array)) < room for each in rows
        )

    def _facts(self, array: Array) -> Line:
        return [*shape_line(array.shape), (f" {array.kind:9}" * (self.text_width > 44), "dim")]

    def line(self, row: Match, width: int) -> Line:
        array = row.array
        severity = array.faults[0][1] if array.faults else ""
        mark: Line = [(f"{SEVERITY_GLYPHS.get(severity, ' ')} " * self._has_marks, severity)]
        facts = [(" ", ""), *self._facts(array)] if self._has_facts else []
        room = width - width_of([*mark, *facts])
        return [*mark, *fit([(tail(array.name, room), severity)], room), *facts]

    def choose(self, row: Match) -> None:
        self.post_message(self.Chosen())


class ArraysScreen(ModalScreen[None]):
    """The array browser. Typing narrows the list. Brackets after a name slice that array.

    A name that it is opened with must be exact: no other array is shown until the user picks one.
    """

    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("escape,ctrl+c", "dismiss"),
        Binding("down,tab", "move(1)"),
        Binding("up,shift+tab", "move(-1)"),
        Binding("ctrl+s", "save"),
        Binding("pagedown", "scroll(1)"),
        Binding("pageup", "scroll(-1)"),
    ]

    def __init__(self, source: ArraySource, text: str = "") -> None:
        super().__init__()
        self._source, self._given = source, text.strip()
        self._input = Input(
            text, "Type a name, a slice such as [0, :, 2:6], or both", select_on_focus=False, compact=True
        )
        self._list = ArrayList()
        self._list.tabs, self._list.heading = [Tab(source.title)], "↑↓ choose · Esc close"
        self._page = Page(source.view_title, "^s save · PgDn scroll", [[("Reading…", "dim")]], wraps=False)
        self._list.can_focus = self._page.can_focus = self._page.is_active = False
        self._arrays: list[Array] | None = None
        self._name_typed: str | None = None
        self._asked: Match | None = None
        self._seen: ArrayView | str | None = None  # the answer, or what went wrong
        self._saved = ""

    def compose(self) -> ComposeResult:
        with Container():
            yield from (self._input, self._list, self._page)

    def on_mount(self) -> None:
        self._source.arrays(self._take_list, self._show)

    def _take_list(self, arrays: list[Array]) -> None:
        self._arrays = arrays
        if self.is_attached:
            self._narrow()

    def _narrow(self) -> None:
        if self._arrays is None:
            return
        text, row = self._input.value.strip(), self._list.row
        name, found = readings(text)[-1][0], matches(self._arrays, text)
        keep = found[0] if found else None
        if not name and self._name_typed is None:
            keep = next((each for each in found if each.array.is_current), keep)
        elif name == self._name_typed and self._list.selected and row:  # Only the slice has changed.
            keep = next((each for each in found if each.array == row.array), keep)
        self._list.found, self._name_typed = found, name
        self._list.rebuild(keep=keep)
        if keep and (keep.is_exact or not name or name != readings(self._given)[-1][0]):
            self.on_array_list_chosen()
            return
        self._asked = None
        near = " Near names are listed: Enter shows the one selected." * bool(found)
        self._show(f"No array is named {text!r}.{near}" if name else "There are no arrays.")

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._narrow()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.on_array_list_chosen()

    def on_array_list_chosen(self) -> None:
        match = self._list.row
        if match is None or match == self._asked:
            return
        self._asked, self._seen, self._saved = match, None, ""
        if not match.is_exact:
            self._given = ""  # The user has picked a near name.
        answer = partial(self._take_answer, match)
        try:
            self._source.look(match.array, parse_index(match.subscript), answer, answer)
        except InputError as error:
            self._show(str(error))

    def _take_answer(self, asked: Match, answer: ArrayView | str) -> None:
        if asked == self._asked:
            self._show(answer)

    def _show(self, seen: ArrayView | str) -> None:
        self._seen = seen
        if self.is_attached:
            self._draw()

    def _draw(self) -> None:
        width, height = max(self._page.page_width - 2, 20), self._page.page_height
        if isinstance(self._seen, str):
            self._page.show(wrap([(self._seen, "error")], width))
        elif self._seen and (asked := self._asked):
            said = [(f"{SEVERITY_GLYPHS[role]} {text}", role) for text, role in asked.array.faults]
            notes = [(self._saved, "ok")] if self._saved else asked.array.notes
            above = [x for each in [*notes, *said * (not asked.subscript)] for x in wrap([each], width, 2)]
            lines = array_lines(asked.title, self._seen, width, height - len(above), not self.app.no_color)
            self._page.show([*above, *lines])

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def action_save(self) -> None:
        def report(said: str | None) -> None:
            self._saved = said or ""
            self._draw()

        if self._asked and isinstance(self._seen, dict):
            self.app.push_screen(SaveScreen(self._source, self._asked), report)

    def action_move(self, rows: int) -> None:
        self._list.action_move(rows)

    def action_scroll(self, direction: int) -> None:
        self._page.action_page(direction)
