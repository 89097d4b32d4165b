"""`hybridviz fix` as a dialog: what it will do, how far it is, and then the diff to accept or leave."""

from __future__ import annotations

import os
import shlex

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from ...errors import InputError
from ..state.debugger import Debugger
from ..state.fixing import Fixing
from ..styled_text import Line
from .page import Page

REDRAW_SECONDS = 0.2
_DIFF_ROLES = {"+++": "strong", "---": "strong", "@@": "dim", "+": "ok", "-": "error"}


class FixScreen(ModalScreen[str]):
    """The fix dialog, which closes with a message. Starting and writing have different keys, for safety."""

    AUTO_FOCUS = "Page"
    BINDINGS = [Binding("enter", "start"), Binding("y", "write"), Binding("escape,q,n,ctrl+c", "leave")]

    def __init__(self, debugger: Debugger, seconds: float) -> None:
        super().__init__()
        self._debugger, self._seconds = debugger, seconds
        self._fixing: Fixing | None = None
        self._page, self._trouble, self._is_over = Page("Fix", ""), "", False

    def compose(self) -> ComposeResult:
        yield self._page

    def on_mount(self) -> None:
        self._show("Enter start · Esc close", self._offer())
        self._timer = self.set_interval(REDRAW_SECONDS, self._keep_up, pause=True)

    def _show(self, keys: str, lines: list[Line]) -> None:
        self._page.heading = keys
        self._page.show(lines)
        self._page.redraw()

    def _offer(self) -> list[Line]:
        command = shlex.join([str(self._debugger.path), *self._debugger.settings.arguments])
        return [
            [(f"This runs {command} again", "strong")],
            [(f"as it is on disk, and then once for each edit to try, for up to {self._seconds:g} s.", "")],
            [],
            [("Each run is made in a copy, and what it writes to files is discarded.", "")],
            [("What it sends over a network is sent.", "warning")],
            [("Your source changes only if you accept the diff.", "")],
            [],
            [("Enter", "key"), (" starts.", "")],
        ]

    def _keep_up(self) -> None:
        if (fixing := self._fixing) is None:
            return
        self._is_over = not fixing.is_running
        told: list[Line] = [[(each, "dim" if each.startswith("    ") else "")] for each in fixing.told]
        if not self._is_over:
            self._show(f"running, {fixing.seconds:.0f} of {self._seconds:g} s · Esc cancel", told)
            self._page.action_edge(1)
            return
        self._timer.pause()
        if (repair := fixing.repair) is None:
            self._show("Esc close", [[(fixing.verdict, "strong")], [], *told])
        else:
            diff: list[Line] = [[(each, _role_in_diff(each))] for each in repair.changes.diff().split("\n")]
            proof: list[Line] = [[(x, "warning" if x.startswith("left") else "ok")] for x in repair.proof()]
            ask: Line = [("y", "key"), (" writes this. Nothing is written yet.", "")]
            ask = [(self._trouble, "error")] if self._trouble else ask
            self._show("y write · Esc leave it · j/k scroll", [*proof, ask, [], *diff, [], *told])
        self._page.action_edge(-1)

    def action_start(self) -> None:
        if self._fixing is None:
            try:
                self._fixing = self._debugger.start_fixing(self._seconds)
            except InputError as error:
                self.dismiss(str(error))
                return
            self._timer.resume()
            self._keep_up()

    def action_write(self) -> None:
        if self._is_over and self._fixing and (repair := self._fixing.repair):
            try:
                repair.changes.write()
            except (InputError, OSError) as error:
                self._trouble = str(error)
                self._keep_up()
            else:
                names = ", ".join(map(os.path.relpath, repair.changes.new))
                self.dismiss(f"Wrote {names}. ^r runs the script again.")

    def action_leave(self) -> None:
        if self._fixing:
            self._fixing.cancel()
        self.dismiss(("Cancelled. " * (not self._is_over) + "Nothing is written.") if self._fixing else "")


def _role_in_diff(line: str) -> str:
    return next((role for start, role in _DIFF_ROLES.items() if line.startswith(start)), "")
