"""The debugger's side of the Python prompt: the chosen frame, its variables, and what has been typed."""

from __future__ import annotations

import ast
import codeop
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import InputError
from ...session.live import LiveScript, Pause

MAX_ENTRIES = 200
Reply = dict[str, Any]  # a JSON object from the script, whose keys depend on the question
Shown = Reply  # one value, described


@dataclass(eq=False)
class Entry:
    """One input to the Python prompt, typed at `pause`. It has no `reply` while it runs."""

    text: str
    pause: Pause
    reply: Reply | None = None


def _is_open(text: str) -> bool:
    """As in Python's own prompt, an empty line ends a compound statement."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if codeop.compile_command(text, symbol="exec") is None:
                return True
            statements = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False  # Running it says what is wrong.
    is_compound = any(hasattr(each, "body") or hasattr(each, "cases") for each in statements[-1:])
    return is_compound and not text.endswith("\n")


class Console:
    """The prompt's state. `version` counts its changes, and `opened` holds an unfinished statement."""

    def __init__(self) -> None:
        self.live: LiveScript | None = None
        self.pause: Pause | None = None
        self.frame = self.version = 0
        self.variables: list[tuple[str, Shown]] = []
        self.entries: list[Entry] = []
        self.opened: list[str] = []

    @property
    def is_busy(self) -> bool:
        return bool(self.pause and self.entries and self.entries[-1].reply is None)

    def follow(self, live: LiveScript | None) -> None:
        pause = live.pause if live else None
        if live is not self.live or pause is not self.pause:
            self.live, self.pause, self.opened = live, pause, []
            self.choose_frame(0)

    def choose_frame(self, frame: int) -> None:
        self.frame, self.variables, self.version = frame, [], self.version + 1
        self._list_variables()

    def _list_variables(self) -> None:
        asked = self.pause, self.frame

        def take(reply: Reply) -> None:
            if asked == (self.pause, self.frame):
                operands = [(f"op.{name}", shown) for name, shown in reply.get("operands", ())]
                self.variables, self.version = [*operands, *reply.get("locals", ())], self.version + 1

        if self.live and self.pause and self.live.pause is self.pause:  # It may have gone on, or died.
            self.live.ask(take, do="locals", frame=self.frame)

    def paused_script(self) -> LiveScript:
        live = self.live
        if live is None:
            raise InputError("Only a live script has a Python prompt. Debug the script itself.")
        if live.is_running:
            raise InputError("Pause the script first, with ^c.")
        if live.pause is None:
            raise InputError("The script is gone. ^r runs it again.")
        return live

    def run(self, line: str) -> None:
        live, lines = self.paused_script(), [*self.opened, line]
        assert live.pause is not None
        text, self.version = textwrap.dedent("\n".join(lines)), self.version + 1
        self.opened = lines if _is_open(text) else []
        if self.opened or not text.strip():
            return
        entry = Entry(text.strip("\n"), live.pause)

        def take(reply: Reply) -> None:
            entry.reply, self.version = reply, self.version + 1
            self._list_variables()

        self.entries = [*self.entries[1 - MAX_ENTRIES :], entry]
        live.ask(take, do="run", text=entry.text, frame=self.frame)

    def paste(self, lines: Sequence[str]) -> None:
        """They run together with the line that is entered next."""
        self.opened, self.version = [*self.opened, *lines], self.version + 1

    def interrupt(self) -> None:
        self.opened, self.version = [], self.version + 1
        if self.live and self.is_busy:
            self.live.abandon_question()

    def complete(self, text: str, take: Callable[[int, list[str]], None]) -> None:
        """`take` is given words that may replace so many of the last characters."""

        def answered(reply: Reply) -> None:
            take(reply.get("length", 0), reply.get("words", []))

        self.paused_script().ask(answered, do="complete", text=text, frame=self.frame)
