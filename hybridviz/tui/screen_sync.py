"""The base of the app: its widgets, and redrawing them as the cursor moves and the run goes on."""

from __future__ import annotations

import asyncio
import contextlib
import traceback
from collections.abc import Callable, Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from ..errors import InputError
from ..render.terminal import printable
from .bars import Caption, KeyBar, Status, ending_text
from .hints import hints_for
from .layout import Panes
from .panes.output import OutputPane
from .panes.python import PythonPane
from .prompt import Prompt
from .state.debugger import Debugger
from .styled_text import Line
from .themes import ThemedApp
from .timeline import Timeline
from .typeahead import OrderedKeysApp
from .wording import sentence

READ_SECONDS = 0.03
REDRAW_SECONDS = 0.25  # while a long log is read
MESSAGE_ROWS = 4


class ShowingApp(OrderedKeysApp, ThemedApp):
    """An app that shows a Debugger, and reads its trace between keys."""

    def __init__(self, debugger: Debugger) -> None:
        super().__init__()
        self.debugger, self.panes = debugger, Panes(debugger.moment, debugger.live is not None)
        self.status, self.timeline = Status(debugger), Timeline(debugger.moment)
        self.caption, self.key_bar, self.prompt = Caption(), KeyBar(), Prompt()
        self._said: Line = []
        self._python = self.panes.of(PythonPane)
        self._python.console = debugger.console
        self._printed: object = None
        self._wake, self._reading = asyncio.Event(), asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield from (self.status, self.timeline, self.caption, self.panes, self.key_bar, self.prompt)

    def on_mount(self) -> None:
        self.panes.activate(self.panes.active)
        self.panes.suit(self.debugger.moment)
        self.redraw()
        self.app_resume_signal.subscribe(self, lambda _: self.screen.refresh())
        self.call_after_refresh(self.run_worker, self._keep_up)

    def on_unmount(self) -> None:
        self.debugger.close()

    def _fatal_error(self) -> None:
        """Textual would print every local variable, and here those lead to the whole log."""
        report = "".join(traceback.format_exception(self._exception))
        self.panic(Text(printable(f"{report}This is a bug in hybridviz, not in your code.")))

    # Keeping the screen up to date

    async def _keep_up(self) -> None:
        """Read the log in slices between keys, so that no other thread ever touches it."""
        debugger, clock, drawn, trouble = self.debugger, asyncio.get_running_loop().time, 0.0, ""
        mourned = None
        while True:
            was_busy = debugger.is_busy
            async with self._reading:
                before = debugger.moment.position, debugger.moment.pause
                has_grown, live = debugger.tick(READ_SECONDS), debugger.live
            if before != (debugger.moment.position, debugger.moment.pause):
                self._said = []
                if (
                    news := live
                    and live.pause
                    and debugger.watches.news(debugger.index.log, not live.pause.can_go_on)
                ):
                    self.say(news, "warning")
                elif (
                    live
                    and live.pause
                    and live.pause.missed
                    and debugger.moment.position == debugger.index.last
                ):
                    # Said again if the last events arrive after the pause, as they clear what was said.
                    self.say(f"The script never stopped at {', '.join(live.pause.missed)}.", "warning")
            if live and live.status and live is not mourned:
                mourned = live
                self.say(
                    f"The script {ending_text(live.status)}. "
                    f"{OutputPane.KEY} shows its output, and ^r runs it again.",
                    "error",
                )
            is_due = clock() - drawn > REDRAW_SECONDS or not debugger.is_busy
            if debugger.feed.trouble != trouble and (trouble := debugger.feed.trouble):
                self.say(f"{trouble}. What came before is shown.", "error")
            if is_due and (debugger.moment is not self.panes.moment or self._output_state() != self._printed):
                self.redraw()
                drawn = clock()
            elif is_due and (has_grown or was_busy != debugger.is_busy):
                self.status.redraw()
                self.timeline.redraw()
                self._show_hints()
                drawn = clock()
            is_waiting = live is not None and (live.is_running or live.is_asked or self.screen.is_modal)
            self._wake.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(
                    0.001 if not debugger.feed.is_caught_up else 0.015 if is_waiting else 0.3
                ):
                    await self._wake.wait()

    def _output_state(self) -> object:
        live = self.debugger.live
        return live and (live, live.output.version, self.debugger.console.version)

    def redraw(self, sender: Widget | None = None) -> None:
        moment, live = self.debugger.moment, self.debugger.live
        self.panes.script_runs = bool(live and live.is_running and not self.debugger.is_stepping)
        self.panes.is_stepping = self.debugger.is_stepping
        if live and self._printed != self._output_state():
            self._printed, self.panes.has_output = self._output_state(), bool(live.output.version)
            self.panes.of(OutputPane).set_lines(live.output.lines)
            self._python.show(moment)
            self.prompt.continue_statement(bool(self.debugger.console.opened))
        if moment is not self.panes.moment or not self.caption.line:
            self.panes.show(moment, sender)
            self.timeline.show(moment)
        else:
            self.panes.rearrange()
        self._show_caption()
        self.status.redraw()
        self._show_hints()

    def _show_hints(self) -> None:
        self.key_bar.show(hints_for(self.debugger, self.panes))

    def on_descendant_focus(self) -> None:
        self._show_hints()

    def say(self, text: str, role: str = "note") -> None:
        """In place of the caption, until the next move."""
        self._said = [(text, role)] * bool(text)
        self._show_caption()

    def _show_caption(self) -> None:
        line = self._said or [("▸ ", "key"), *sentence(self.debugger.moment)]
        self.caption.show(line, MESSAGE_ROWS if self._said else 1)

    @contextlib.contextmanager
    def acting(self, sender: Widget | None = None) -> Iterator[None]:
        """Around whatever may move the debugger, or be refused."""
        self._said = []
        try:
            yield
        except InputError as error:
            self.say(str(error), "warning")
        self._wake.set()
        self.redraw(sender)

    def work_on(self, waiting: str, task: Callable[[], tuple[str, str]]) -> None:
        """Run a slow task on a thread, while the log holds still. It gives a message and its role."""

        async def work() -> None:
            async with self._reading:
                try:
                    self.say(*await asyncio.to_thread(task))
                except InputError as error:
                    self.say(str(error), "warning")

        self.say(waiting, "dim")
        self.run_worker(work())
