"""The Textual app. It turns keys and messages into moves of the debugger, and hands the moment down."""

from __future__ import annotations

import asyncio
import contextlib
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.widget import Widget

from ..errors import InputError
from ..render.terminal import printable
from ..replay import Site
from ..session.settings import FIX_SECONDS
from . import array_commands, commands, keys  # noqa: F401 - It adds its commands.
from .bars import Caption, Hint, KeyBar, Status, ending_text
from .ink import Line, counted
from .layout import Panes
from .messages import ChooseFrame, GoToStep, OpenPrompt, Say, Seek, Visit
from .outside import editor_command, free_path, line_now, run_editor
from .panes import GraphPane, OutputPane, PythonPane
from .prompt import PYTHON, Prompt
from .screens.array_source import ArraySource
from .screens.arrays import ArraysScreen
from .screens.fix import FixScreen
from .screens.help import Palette, help_screen, own_bindings
from .screens.live_arrays import LiveArrays
from .state.breakpoints import Breakpoint, breakpoint_on
from .state.debugger import Debugger
from .themes import ThemedApp
from .timeline import Timeline
from .typeahead import OrderedKeysApp
from .wording import sentence

READ_SECONDS = 0.03
REDRAW_SECONDS = 0.25  # while a long log is read
MESSAGE_ROWS = 4


class DebuggerApp(OrderedKeysApp, ThemedApp):
    CSS_PATH = "debugger.tcss"
    TITLE = "hybridviz"
    BINDINGS = [*keys.BINDINGS]
    COMMANDS = {Palette}
    AUTO_FOCUS = None

    def __init__(self, debugger: Debugger) -> None:
        super().__init__()
        self.debugger, self.panes = debugger, Panes(debugger.moment, debugger.live is not None)
        self.status, self.timeline = Status(debugger), Timeline(debugger.moment)
        self.caption, self.key_bar, self.prompt = Caption(), KeyBar(), Prompt()
        self._said: Line = []
        self._python = cast(PythonPane, self.panes.panes["python"])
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

    # Keeping the screen true

    async def _keep_up(self) -> None:
        """Read the log in slices between keys, so that no other thread ever touches it."""
        debugger, clock, drawn, trouble = self.debugger, asyncio.get_running_loop().time, 0.0, ""
        mourned = told = None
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
                elif live and live.pause and live.pause.missed and live.pause is not told:
                    told = live.pause
                    self.say(f"The script never stopped at {', '.join(told.missed)}.", "warning")
            if live and live.status and live is not mourned:
                mourned = live
                self.say(
                    f"The script {ending_text(live.status)}. 8 shows its output, and ^r runs it again.",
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
            cast(OutputPane, self.panes.panes["output"]).set_lines(live.output.lines)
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
        live, pane = self.debugger.live, self.panes.current
        hints: list[Hint] = [("s/S", "step", "move('event', 1)"), ("n/N", "over", "move('over', 1)")]
        hints += (
            [("^c", "pause", "interrupt")] if live and live.is_running else [("c", "continue", "proceed(1)")]
        )
        hints += [("Esc", "back", "escape")] * (pane.is_filtered or self.panes.is_zoomed)
        hints += (
            [("</>", "axis", "axis(1)")]
            if pane.id == "why"
            else [("w", "why", "why")] * (pane.id != "history")
        )
        own = [each for each in own_bindings(type(pane)) if each.show]
        mine = [(keys.key_text(each.key), each.description, f"focused.{each.action}") for each in own]
        hints += mine[: 3 if pane.id == "history" else 1] * (pane.id != "graph")
        hints += [("v", "overlay", "overlay")] * (pane.id == "graph")
        hints += [("F", "fix", "fix")] * bool(
            live and any(x.severity != "note" for x in self.debugger.findings)
        )
        hints += [("!", "Python", "python")] * bool(live and live.pause)
        hints += [("i/I", "training step", "iterate(1)")] * self.debugger.index.log.history.is_training
        hints += [("p", "arrays", "arrays")] * bool(live and live.pause or self.debugger.kind == "model")
        hints += [("]", "problem", "problem(1)")] * (
            len(self.debugger.findings) > bool(self.debugger.moment.finding)
        )
        hints += [
            ("b", "break", "toggle_breakpoint"),
            ("/", "search", "prompt('/')"),
            (":", "command", "prompt(':')"),
        ]
        hints += [each for each in mine if each not in hints]
        hints += [("r/R", "out", "move('out', 1)"), ("e", "edit", "edit"), ("+", "zoom", "zoom")]
        hints += [("^r", "run again", "restart")] * bool(live)
        self.key_bar.show([*hints, ("?", "help", "help"), ("q", "quit", "quit")])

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

    def on_seek(self, message: Seek) -> None:
        with self.acting(message.sender):
            self.debugger.seek(message.position, message.jump)

    def on_visit(self, message: Visit) -> None:
        with self.acting(message.sender):
            if message.moment.index is self.debugger.index:
                self.debugger.go(message.moment, message.jump)

    def on_say(self, message: Say) -> None:
        self.say(message.text)

    # Time

    def action_move(self, motion: str, direction: int) -> None:
        with self.acting():
            self.debugger.move(motion, direction)

    def action_proceed(self, direction: int) -> None:
        with self.acting():
            if hit := self.debugger.proceed(direction):
                self.say(f"At the breakpoint on {hit}.")

    def action_iterate(self, direction: int) -> None:
        with self.acting():
            self.debugger.go_to_step(self.debugger.moment.step + direction, remember=False)

    def on_go_to_step(self, message: GoToStep) -> None:
        with self.acting():
            self.debugger.go_to_step(message.step)

    def action_next_line(self) -> None:
        with self.acting():
            self.debugger.next_line()

    def action_problem(self, direction: int) -> None:
        with self.acting():
            self.debugger.next_problem(direction)

    def action_edge(self, direction: int) -> None:
        with self.acting():
            self.debugger.seek(self.debugger.index.last if direction > 0 else 0, remember=True)

    def action_jump_back(self) -> None:
        with self.acting():
            self.debugger.go_back()

    # Looking

    def action_why(self) -> None:
        self.panes.activate("why")

    def action_axis(self, turn: int) -> None:
        with self.acting():
            self.debugger.turn_axis(turn)

    def action_climb(self, levels: int) -> None:
        with self.acting():
            debugger, is_python = self.debugger, self.panes.active == "python"
            self.say(
                debugger.choose_frame(debugger.console.frame + levels)
                if is_python
                else debugger.climb(levels),
                "",
            )

    def action_overlay(self) -> None:
        with self.acting():
            if not (graph := self.panes.query_one(GraphPane)).display:
                self.panes.activate("graph")
            graph.next_overlay()

    def action_prompt(self, kind: str, text: str = "") -> None:
        self.prompt.open(kind, text, commands.completions(self.debugger.index.log) if kind == ":" else [])

    def on_prompt_typed(self, message: Prompt.Typed) -> None:
        pane = self.panes.current
        if message.is_final:
            self.set_focus(pane)
        if message.kind == ":" and message.is_final:
            self.run_command(message.text)
        elif message.kind == "/":
            pane.search(message.text)
            if message.is_final and message.text and pane.row is not None:
                pane.choose(pane.row)

    def run_command(self, line: str) -> None:
        with self.acting():
            commands.run(self, line)

    async def run_in_pane(self, name: str, action: str) -> None:
        self.panes.activate(name)
        await self.panes.current.run_action(action)

    # A live script

    def action_toggle_breakpoint(self) -> None:
        with self.acting():
            pane = self.panes.current
            if pane.row is None or (target := pane.target(pane.row)) is None:
                raise InputError("Select a block, an op, a parameter or a line first, or type :break.")
            chosen, held = breakpoint_on(target), self.debugger.breakpoints
            if isinstance(target, Site) and not any(each.is_at(target) for each in held):
                chosen = self.debugger.parse_breakpoint(f"{target.file}:{target.line}")
            if (kept := [x for x in held if replace(x, condition="", count=1) != chosen]) != list(held):
                self.debugger.set_breakpoints(kept)
                self.say(f"Cleared the breakpoint on {chosen}.")
            else:
                self.add_breakpoint(chosen)

    def add_breakpoint(self, breakpoint: Breakpoint) -> None:
        self.debugger.set_breakpoints([*self.debugger.breakpoints, breakpoint])
        live = self.debugger.live
        is_over = live and not live.is_running and not (live.pause and live.pause.can_go_on)
        self.say(
            f"Breakpoint on {breakpoint}. c and C go to it"
            + ("; ^r pauses the script there." if is_over else ".")
        )

    def action_python(self, text: str = "") -> None:
        with self.acting():
            self.debugger.show_paused_frame()
            self.panes.activate("python")
            self.prompt.open(PYTHON, text, [])

    def on_open_prompt(self, message: OpenPrompt) -> None:
        self.action_python(message.text)

    def on_choose_frame(self, message: ChooseFrame) -> None:
        with self.acting():
            self.say(self.debugger.choose_frame(message.frame), "")

    def on_prompt_asked(self, message: Prompt.Asked) -> None:
        def offer(length: int, words: list[str]) -> None:
            self.prompt.offer(message.text, length, words)
            self.say("  ".join(words) if len(words) != 1 else "", "dim")

        with self.acting():
            console = self.debugger.console
            if message.what == "run":
                console.run(message.text)
            elif message.what == "pasted":
                console.paste(message.text.split("\n"))
            elif message.what == "completed":
                console.complete(message.text, offer)
            else:
                console.interrupt()

    def action_arrays(self) -> None:
        with self.acting():
            self.show_arrays("")

    def show_arrays(self, text: str) -> None:
        self.push_screen(ArraysScreen(self.array_source(), text))

    def array_source(self) -> ArraySource:
        if self.debugger.kind == "model":
            from .screens.file_arrays import FileArrays

            return FileArrays.of_model(self.debugger.path, self.debugger.settings)
        live = self.debugger.live
        if live is None:
            raise InputError(
                "Only a live script has arrays. A trace made with --values has statistics: press v."
            )
        if live.pause is None:
            raise InputError(
                "Pause the script first, with ^c."
                if live.is_running
                else "The script is gone. ^r runs it again."
            )
        pane = self.panes.current
        return LiveArrays(live, self.debugger.moment, pane.producer if isinstance(pane, GraphPane) else None)

    def action_interrupt(self) -> None:
        with self.acting():
            if self.debugger.console.is_busy:
                self.debugger.console.interrupt()
            elif self.debugger.live and self.debugger.live.is_running:
                self.debugger.interrupt()
            else:
                raise InputError("Nothing is running. q quits.")

    def action_restart(self) -> None:
        with self.acting():
            self.debugger.restart()

    def action_fix(self) -> None:
        with self.acting():
            self.offer_fix(FIX_SECONDS)

    def offer_fix(self, seconds: float) -> None:
        def report(outcome: str | None) -> None:
            self.panes.panes["source"].rebuild()
            if outcome:
                self.say(outcome)

        self.debugger.check_fixable()
        self.push_screen(FixScreen(self.debugger, seconds), report)

    # Taking away

    def action_edit(self) -> None:
        with self.acting():
            pane = self.panes.current
            target = pane.target(pane.row) if pane.row is not None else None
            site = target if isinstance(target, Site) else self.debugger.moment.site
            if site is None:
                raise InputError("No line of source is selected.")
            site = replace(site, line=line_now(site, self.debugger.moment.log.sources.lines(site.file)))
            command = editor_command(site)
            try:
                with self.suspend():
                    failure = run_editor(command)
            except SuspendNotSupported:
                failure = run_editor(command)
            self.panes.panes["source"].rebuild()
            self.say(
                failure or f"Back from {site}." + " ^r runs the script again." * bool(self.debugger.live)
            )

    def action_copy(self) -> None:
        pane = self.panes.current
        if pane.row is None:
            self.say("Nothing is selected.")
            return
        text = printable(pane.copied())
        self.copy_to_clipboard(text)
        self.say(f"Copied {counted(len(text.splitlines()), 'line')} from {pane.TITLE}.")

    def action_write_picture(self) -> None:
        with self.acting():
            self.write_picture("")

    def write_picture(self, name: str) -> None:
        moment = self.debugger.moment
        path = (
            Path(name).expanduser()
            if name
            else free_path(f"{Path(moment.log.started.target).stem}-{moment.position}")
        )

        def draw() -> tuple[str, str]:
            from ..render.pictures import render

            render(moment.log, list(moment.findings), path, at=moment.position)
            return f"Wrote {path}", "ok"

        self.work_on(f"Drawing {path}…", draw)

    # The screen

    def action_pane(self, name: str) -> None:
        self.panes.activate(name)

    def action_next_pane(self, direction: int) -> None:
        names = self.panes.offered
        self.panes.activate(names[(names.index(self.panes.active) + direction) % len(names)])

    def action_zoom(self) -> None:
        self.panes.is_zoomed = not self.panes.is_zoomed
        self.redraw()

    def action_escape(self) -> None:
        with self.acting():
            if (pane := self.panes.current).is_filtered:
                pane.drop_filter()
            elif self.panes.is_zoomed:
                self.panes.is_zoomed = False
            elif self.debugger.can_go_back:
                self.debugger.go_back()
            elif self.panes.active == "why":
                self.panes.activate(self.panes.previous)

    def action_help(self) -> None:
        self.push_screen(help_screen(self.panes.current))
