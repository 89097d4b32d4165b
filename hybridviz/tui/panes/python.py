"""The paused script's stack and variables, and below them what has been typed at its prompt."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from textual.binding import Binding

from ...render.terminal import sparkline
from ...replay import Site
from ...structure.formatting import number_text
from ..messages import ChooseFrame, OpenPrompt
from ..state.console import Console, Entry, Shown
from ..state.moment import Moment
from ..styled_text import Line, fit, plain, shape_line, width_of, wrap
from .base import Pane
from .source import highlighted

MAX_NAME_WIDTH = 18
MAX_LINES = 200  # of one answer
GLANCE_BARS = 8


class Row(NamedTuple):
    """A line of the pane. `typed` is what Enter puts at the prompt."""

    line: Line
    frame: int | None = None
    typed: str = ""


def _type_line(shown: Shown) -> Line:
    return [*shape_line(shown["shape"]), (f" {shown['dtype']} {shown['device']}", "dim")]


def _faults(shown: Shown) -> Line:
    return [
        (f"  {shown[key]:,} {name}", "error") for key, name in (("nan", "NaN"), ("inf", "inf")) if shown[key]
    ]


def _is_one_number(shown: Shown) -> bool:
    return all(size == 1 for size in shown["shape"])


def _in_digits(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.7g}"


def _bound(number: float) -> str:
    return str(number) if isinstance(number, int) else number_text(number)


def glance(shown: Shown) -> Line:
    """A value on one line."""
    if "shape" not in shown:
        return [(shown.get("text", ""), "")]
    line: Line = [*shape_line(shown["shape"]), (f" {shown['dtype']}", "dim")]
    line += _faults(shown) if "nan" in shown else []
    if shown.get("min") is None:
        return line
    if shown["min"] == shown["max"]:
        return [*line, (f"  {'all ' * (not _is_one_number(shown))}{_in_digits(shown['min'])}", "")]
    counts, size = shown["histogram"], len(shown["histogram"]) // GLANCE_BARS
    coarse = [sum(counts[at : at + size]) for at in range(0, len(counts), size)]
    return [
        *line,
        (f"  {_bound(shown['min'])} … {_bound(shown['max'])}  ", ""),
        (sparkline(coarse), "note"),
    ]


def _in_full(shown: Shown) -> list[Line]:
    text: list[Line] = [[(line, "")] for line in shown.get("text", "").splitlines()]
    if "items" in shown:
        more: list[Line] = [[(f"and {shown['more']:,} more", "dim")]] * bool(shown["more"])
        return [[(f"{key}: ", "dim"), *glance(item)] for key, item in shown["items"]] + more
    if "shape" not in shown:
        return text
    head = [*_type_line(shown), *_faults(shown)]
    if shown["min"] is None or _is_one_number(shown):
        return [head if shown["min"] is None else [*head, (f"  {_in_digits(shown['min'])}", "")], *text]
    low, high, mean, spread = (_bound(shown[key]) for key in ("min", "max", "mean", "std"))
    zeros = f"  {shown['zeros']:,} zero" * bool(shown["zeros"])
    return [
        [*head, (f"  mean {mean}  std {spread}{zeros}", "")],
        [(f"{low} ", "shape"), (sparkline(shown["histogram"]), "note"), (f" {high}", "shape")],
        *text,
    ]


def _typed_lines(lines: Sequence[str]) -> list[Line]:
    return [
        [("... " if at else ">>> ", "key"), *line] for at, line in enumerate(highlighted(lines)[: len(lines)])
    ]


def _answer(entry: Entry) -> list[Line]:
    if (reply := entry.reply) is None:
        return [[("running; ^c interrupts it. If it reads input: Esc, then :input TEXT", "dim")]]
    lines: list[Line] = [[(line, "")] for line in reply.get("printed", "").splitlines()]
    lines += _in_full(reply["shown"]) if "shown" in reply else []
    lines += [[(line, "error")] for line in (reply.get("failure") or reply.get("error", "")).splitlines()]
    lines += [[(f"changed the script's {name}", "dim")] for name in reply.get("assigned", ())]
    if len(lines) > MAX_LINES:
        lines[MAX_LINES // 2 : -MAX_LINES // 2] = [[("… lines are left out …", "dim")]]
    return lines


class PythonPane(Pane[Row]):
    """The paused script's frames, variables and prompt."""

    TITLE = "Python"
    SHORTEST_TITLE = "Py"
    KEY = "!"
    SLOT = "lower-right"
    ACTION = "python"
    BINDINGS = [Binding("enter", "activate", "prompt")]
    filters = False

    def __init__(self, moment: Moment, is_live: bool) -> None:
        super().__init__(moment, is_live)
        self.console = Console()
        self._seen: object = None
        self._laid_out: tuple[object, list[Row]] = None, []

    def is_offered(self, moment: Moment) -> bool:
        return self.is_live

    def build(self, follow: bool) -> tuple[Sequence[Row], int | None]:
        console, pause = self.console, self.console.pause
        if self._laid_out[0] != (key := (console, console.version, self.text_width)):
            self._laid_out = key, [*self._earlier(), *self._stack(), *self._transcript()]
        rows, site = self._laid_out[1], self._site(console.frame)
        self.heading = f"{site} in {site.function}" if site else "after the script's end" if pause else ""
        last = console.entries[-1] if console.entries else None
        has_typed = bool(console.opened or (last and last.pause is pause))
        news = (
            (last and last.reply, console.opened) if has_typed else (console.frame, bool(console.variables))
        )
        seen, self._seen = self._seen, (pause, last, news)
        if seen == self._seen:
            return rows, None
        if has_typed:
            return rows, len(rows) - 1
        start = next((at for at, row in enumerate(rows) if row.frame == console.frame), len(self._earlier()))
        self.top = len(self._earlier())
        return rows, start

    def _site(self, frame: int) -> Site | None:
        stack = self.console.pause.stack if self.console.pause else ()
        return self.moment.log.site(stack[frame]) if frame < len(stack) else None

    def _rows(self, entries: Sequence[Entry]) -> list[Row]:
        rows = []
        for entry in entries:
            lines = [*_typed_lines(entry.text.split("\n")), *_answer(entry)]
            typed, width = entry.text.partition("\n")[0], self.text_width
            parts = (
                part for line in lines for part in ([line] if width_of(line) <= width else wrap(line, width))
            )
            rows += [Row(part, typed=typed) for part in parts]
        return rows

    def _earlier(self) -> list[Row]:
        rows = self._rows([each for each in self.console.entries if each.pause is not self.console.pause])
        return rows + [Row([("─" * self.text_width, "frame")])] * bool(rows)

    def _stack(self) -> list[Row]:
        """Outermost first, as in a traceback, and then the chosen frame's variables."""
        console, rows = self.console, []
        for frame in reversed(range(len(console.pause.stack) if console.pause else 0)):
            if site := self._site(frame):
                code = self.moment.log.sources.line(site.file, site.line).strip()
                where: Line = [(f"{site} ", "site"), (f"{site.function}  ", "strong"), (code, "dim")]
                rows.append(Row([("> " if frame == console.frame else "  ", "key"), *where], frame))
        width = min(max((len(name) for name, _ in console.variables), default=0), MAX_NAME_WIDTH)
        return rows + [
            Row([(f"    {name:{width}}  ", "name"), *glance(shown)], typed=name)
            for name, shown in console.variables
        ]

    def _transcript(self) -> list[Row]:
        rows = self._rows([each for each in self.console.entries if each.pause is self.console.pause])
        return rows + [Row(line) for line in _typed_lines(self.console.opened)]

    def placeholder(self) -> list[Line]:
        return [
            [("While a live script is paused, its stack and variables show here. ! opens a prompt.", "dim")]
        ]

    def line(self, row: Row, width: int) -> Line:
        return fit(row.line, width)

    def words(self, row: Row) -> str:
        return plain(row.line).strip()

    def target(self, row: Row) -> Site | None:
        return None if row.frame is None else self._site(row.frame)

    def action_activate(self) -> None:
        row = self.row or Row([])
        self.post_message(OpenPrompt(row.typed) if row.frame is None else ChooseFrame(row.frame))
