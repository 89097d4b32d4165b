"""The line at the bottom where one types after `/` or `:`, or Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message
from textual.suggester import SuggestFromList
from textual.widgets import Input, Label

PYTHON = ">>> "
_PLACEHOLDERS = {
    ":": "step, break, why, try, print, watch, where…  Tab completes",
    PYTHON: "Tab completes, Esc leaves",
}


class _Line(Input):
    """Textual's keeps only the first line of a paste."""

    @dataclass
    class Pasted(Message):
        text: str

    def _on_paste(self, event: events.Paste) -> None:
        if len(event.text.splitlines()) > 1:
            event.prevent_default().stop()
            self.post_message(self.Pasted(event.text))


class Prompt(Horizontal):
    """The input line for searches, commands and Python, with history and completion."""

    BINDINGS = [
        Binding("escape", "cancel"),
        Binding("ctrl+c", "interrupt"),
        Binding("tab", "complete"),
        Binding("up", "recall(-1)"),
        Binding("down", "recall(1)"),
    ]

    @dataclass
    class Typed(Message):
        """Cancelling is a final empty text."""

        kind: str
        text: str
        is_final: bool

    @dataclass
    class Asked(Message):
        """For a line of Python to be "run" or "completed", lines to be "pasted", or to be "interrupted"."""

        what: str
        text: str

    def __init__(self) -> None:
        super().__init__()
        self._label, self._input = Label(), _Line(compact=True, select_on_focus=False)
        self._kind = ""
        self._history: dict[str, list[str]] = {"/": [], ":": [], PYTHON: []}
        self._recalled = 0
        self.visible = False  # Not `display`, which has the whole screen written again.

    def compose(self) -> ComposeResult:
        yield from (self._label, self._input)

    def open(self, kind: str, text: str, completions: Sequence[str]) -> None:
        self._kind, self._recalled, self.visible = kind, len(self._history[kind]), True
        self._label.update(kind)
        self._input.suggester = SuggestFromList(completions)
        self._input.placeholder = _PLACEHOLDERS.get(kind, "")
        self._set(text)
        self.screen.set_focus(self._input)

    def _set(self, text: str) -> None:
        with self._input.prevent(Input.Changed):
            self._input.value, self._input.cursor_position = text, len(text)

    def _close(self, text: str) -> None:
        if self.visible:
            self.visible = False
            self.post_message(self.Typed(self._kind, text, True))

    def on_input_changed(self, event: Input.Changed) -> None:
        if self.visible and event.value == self._input.value:
            self.post_message(self.Typed(self._kind, event.value, False))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._history[self._kind] += [event.value] * bool(event.value)
        if self._kind == PYTHON:
            self.post_message(self.Asked("run", event.value))
            self._recalled = len(self._history[PYTHON])
            self._set("")
        else:
            self._close(event.value)

    @on(_Line.Pasted)
    def _take_lines(self, event: _Line.Pasted) -> None:
        if self._kind != PYTHON:
            self._input.insert_text_at_cursor(" ".join(event.text.split()))
            return
        value, at = self._input.value, self._input.cursor_position
        *whole, last = (value[:at] + event.text + value[at:]).splitlines()
        self._history[PYTHON] += filter(None, whole)
        self._recalled = len(self._history[PYTHON])
        self.post_message(self.Asked("pasted", "\n".join(whole)))
        self._set(last)

    def offer(self, asked: str, length: int, words: Sequence[str]) -> None:
        """Complete the last `length` characters of `asked` as far as `words` agree, if it still stands."""
        value = self._input.value
        if words and value[: self._input.cursor_position] == asked:
            done = asked[: len(asked) - length] + os.path.commonprefix(list(words))
            self._set(done + value[len(asked) :])
            self._input.cursor_position = len(done)

    def continue_statement(self, is_open: bool) -> None:
        if self._kind == PYTHON:
            self._label.update("... " if is_open else PYTHON)

    def action_interrupt(self) -> None:
        if self._kind == PYTHON:
            self._set("")
            self.post_message(self.Asked("interrupted", ""))
        else:
            self._close("")

    def on_input_blurred(self) -> None:
        if self.app.app_focus and not self._input.has_focus:
            self._close("")

    def action_cancel(self) -> None:
        self._close("")

    def action_complete(self) -> None:
        before = self._input.value[: self._input.cursor_position]
        if self._kind != PYTHON:
            self._input.action_end()
            self._input.action_cursor_right()
        elif before.strip():
            self.post_message(self.Asked("completed", before))
        else:
            self._input.insert_text_at_cursor("    ")

    def action_recall(self, direction: int) -> None:
        lines = [*self._history[self._kind], ""]
        self._recalled = max(min(self._recalled + direction, len(lines) - 1), 0)
        self._set(lines[self._recalled])
