"""The Textual app. It turns keys and messages into moves of the debugger."""

from __future__ import annotations

from dataclasses import replace

from ..errors import InputError
from ..replay import Site
from ..session.settings import FIX_SECONDS
from . import array_commands, commands, keys  # noqa: F401 - It adds its commands.
from .external_actions import ExternalActions
from .help import Palette, help_screen
from .messages import GoToStep, Say, Seek, Visit
from .panes.graph import GraphPane
from .prompt import Prompt
from .python_actions import PythonActions
from .screens.array_source import ArraySource
from .screens.arrays import ArraysScreen
from .screens.fix import FixScreen
from .screens.live_arrays import LiveArrays
from .state.breakpoints import Breakpoint, breakpoint_on


class DebuggerApp(PythonActions, ExternalActions):
    """The debugger's screen, with an action for each row of the key table."""

    CSS_PATH = "debugger.tcss"
    TITLE = "hybridviz"
    BINDINGS = [*keys.BINDINGS]
    COMMANDS = {Palette}
    AUTO_FOCUS = None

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
            if not (graph := self.panes.of(GraphPane)).display:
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
        debugger = self.debugger
        if debugger.can_run_on and not breakpoint.names_something(debugger.index.log):
            self.say(f"Breakpoint on {breakpoint}, though nothing has that name yet.", "warning")
        else:
            ending = "; ^r pauses the script there." if debugger.live and not debugger.can_run_on else "."
            self.say(f"Breakpoint on {breakpoint}. c and C go to it{ending}")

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
