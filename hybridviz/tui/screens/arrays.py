"""The arrays of the paused script."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Input

from ...errors import InputError
from ...replay import Param
from ...session.live import LiveScript
from ..frame import Tab
from ..ink import Line, fit, shape_line, tail, width_of
from ..panes import Pane
from ..state.moment import Moment
from .array_view import array_lines
from .page import Page


class Array(NamedTuple):
    """`number` is its place in the script's own list, and `subject` what the log knows it as."""

    number: int
    kind: str
    name: str
    shape: Sequence[int]
    subject: object


def parse_index(text: str) -> list[Any]:
    """Integers, slices as lists, and None for `...`. The text is never evaluated."""
    index: list[Any] = []
    for part in filter(None, map(str.strip, text.split(","))):
        bounds = [each.strip() for each in part.split(":")]
        if part != "..." and (
            len(bounds) > 3 or not all(re.fullmatch(r"(-?[0-9]{1,18})?", b) for b in bounds)
        ):
            raise InputError(f"{part!r} is not an index. Use integers, slices such as 2:8, and ...")
        numbers = [] if part == "..." else [int(each) if each else None for each in bounds]
        index.append(numbers if len(numbers) > 1 else numbers[0] if numbers else None)
    return index


class ArrayList(Pane):
    TITLE = "Arrays"
    arrays: Sequence[Array] = ()

    class Chosen(Message):
        pass

    def build(self, follow: bool) -> tuple[Sequence[Any], int | None]:
        return self.arrays, None

    def line(self, row: Array, width: int) -> Line:
        facts = [*shape_line(row.shape), (f" {row.kind:9}" * (width > 44), "dim")]
        room = max(width - width_of(facts) - 1, 10)
        return [*fit([(tail(row.name, room), "")], room + 1), *facts]

    def choose(self, row: Array) -> None:
        self.post_message(self.Chosen())


class ArraysScreen(ModalScreen[None]):
    """Typing narrows the list. Brackets after a name slice that array."""

    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("escape,ctrl+c", "dismiss"),
        Binding("down,tab", "move(1)"),
        Binding("up,shift+tab", "move(-1)"),
        Binding("pagedown", "scroll(1)"),
        Binding("pageup", "scroll(-1)"),
    ]

    def __init__(self, live: LiveScript, moment: Moment, text: str = "") -> None:
        super().__init__()
        self._live, self._moment = live, moment
        self._input = Input(
            text, "Type a name, a slice such as [0, :, 2:6], or both", select_on_focus=False, compact=True
        )
        self._list = ArrayList(moment)
        self._list.tabs, self._list.heading = [Tab("Live arrays")], "↑↓ choose · Esc close"
        self._page = Page("Its values now", "PgDn scroll", [[("Asking…", "dim")]], wraps=False)
        self._list.can_focus = self._page.can_focus = self._page.is_active = False
        self._arrays: list[Array] | None = None
        self._index = ""
        self._asked: tuple[Array, str] | None = None
        self._seen: tuple[str, dict[str, Any]] | None = None

    def compose(self) -> ComposeResult:
        with Container():
            yield from (self._input, self._list, self._page)

    def on_mount(self) -> None:
        self._ask(self._take_list, do="list")

    def _ask(self, on_answer: Any, **question: Any) -> None:
        try:
            self._live.ask(on_answer, **question)
        except InputError as error:
            self._fail(str(error))

    def _fail(self, text: str) -> None:
        self._seen = None
        self._page.show([[(text, "error")]])

    def _take_list(self, answer: dict[str, Any]) -> None:
        if "error" in answer:
            self._fail(answer["error"])
            return
        self._arrays = [self._array(number, *each) for number, each in enumerate(answer["arrays"])]
        subject = self._moment.subject
        self._narrow(next((each for each in self._arrays if subject and each.subject is subject), None))

    def _array(
        self, number: int, kind: str, name: str, shape: list[int], dtype: str, ids: list[int]
    ) -> Array:
        log, subject = self._moment.log, None
        if kind == "parameter" and ids and (param := log.params.get(ids[0])):
            return Array(number, kind, param.path + ".grad" * name.endswith(".grad"), shape, param)
        if kind == "value" and (node := log.node(*ids[:2])):
            name, subject = f"output of {node.title}", node.outputs[min(ids[2], len(node.outputs) - 1)]
        elif kind == "op" and name == "output" and self._moment.pause:
            subject = None if isinstance(self._moment.subject, Param) else self._moment.subject
        return Array(number, kind, name, shape, subject)

    def _narrow(self, keep: Array | None = None) -> None:
        if self._arrays is None:
            return
        text, self._index = self._input.value.strip(), ""
        # Brackets may be part of a name, as in net[0].weight or outputs[1].
        is_a_name = any(each.name == text or text in each.name.rpartition(".")[0] for each in self._arrays)
        if not is_a_name and (match := re.fullmatch(r"(.*)\[([^\[\]]*)\]?", text)):
            text, self._index = match[1].strip(), match[2]
        found = [each for each in self._arrays if text.lower() in each.name.lower()]
        found.sort(key=lambda each: (each.name != text, not f".{each.name}".endswith(f".{text}")))
        if text != self._filter:
            self._list.selected, keep = 0, None
        self._list.arrays, self._filter = found, text
        self._list.rebuild(
            keep=keep if keep in found else self._list.arrays[self._list.selected] if found else None
        )
        if not found:
            self._asked = None
            self._fail(f"No live array is named like {text!r}." if text else "The script holds no arrays.")
        self.on_array_list_chosen()

    _filter = ""

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._narrow()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()

    def on_array_list_chosen(self) -> None:
        array = self._list.row
        if array is None or self._asked == (array, self._index):
            return
        self._asked = array, self._index
        try:
            self._ask(
                partial(self._take_array, self._asked),
                do="look",
                array=array.number,
                index=parse_index(self._index),
            )
        except InputError as error:
            self._fail(str(error))

    def _take_array(self, asked: tuple[Array, str], answer: dict[str, Any]) -> None:
        if asked != self._asked or not self.is_attached:
            return
        if "error" in answer:
            self._fail(answer["error"])
        else:
            self._seen = asked[0].name + f"[{asked[1]}]" * bool(asked[1]), answer
            self._draw()

    def _draw(self) -> None:
        if self._seen:
            width, height = self._page.page_width - 2, self._page.page_height
            self._page.show(array_lines(*self._seen, width, height, not self.app.no_color))

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def action_move(self, rows: int) -> None:
        self._list.action_move(rows)

    def action_scroll(self, direction: int) -> None:
        self._page.action_page(direction)
