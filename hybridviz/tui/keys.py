"""The keys that work in every pane. The help screen and the command palette are made from this table."""

from __future__ import annotations

from typing import NamedTuple

from textual.binding import Binding
from textual.keys import key_to_character

from .panes import PANE_KEYS


class Key(NamedTuple):
    keys: str
    action: str
    text: str


SECTIONS: dict[str, list[Key]] = {
    "Time": [
        Key("s", "move('event', 1)", "Step to the next event, into blocks"),
        Key("S", "move('event', -1)", "Step back one event"),
        Key("n", "move('over', 1)", "Step over the next op or block"),
        Key("N", "move('over', -1)", "Step back over an op or a block"),
        Key("r", "move('out', 1)", "Finish this block"),
        Key("R", "move('out', -1)", "Go back to the start of this block"),
        Key("c", "proceed(1)", "Continue to a breakpoint, a problem or the end"),
        Key("C", "proceed(-1)", "Continue backwards"),
        Key("}", "move('phase', 1)", "Next phase"),
        Key("{", "move('phase', -1)", "Previous phase"),
        Key(")", "move('call', 1)", "Next call"),
        Key("(", "move('call', -1)", "Previous call"),
        Key("i", "iterate(1)", "Next training step"),
        Key("I", "iterate(-1)", "Previous training step"),
        Key("]", "problem(1)", "Next problem"),
        Key("[", "problem(-1)", "Previous problem"),
        Key("0", "edge(-1)", "Go to the start of the run"),
        Key("$", "edge(1)", "Go to the end of the run"),
        Key("ctrl+o", "jump_back", "Undo the last jump"),
    ],
    "Looking": [
        Key("w", "why", "Why has the selection this shape?"),
        Key(">", "axis(1)", "Explain the next axis"),
        Key("<", "axis(-1)", "Explain the previous axis"),
        Key("u", "climb(1)", "Show the line that called this block, or this function"),
        Key("d", "climb(-1)", "Show one block, or one function, further in"),
        Key("v", "overlay", "Graph overlay: shapes, values, time and memory, backend"),
        Key("/", "prompt('/')", "Search or filter this pane"),
        Key(":", "prompt(':')", "Type a command"),
    ],
    "A live script": [
        Key("b", "toggle_breakpoint", "Set or clear a breakpoint on the selection"),
        Key(".", "next_line", "Run to the next line of Python. There, s, n and r go by lines too"),
        Key("!", "python", "Python prompt in the paused script, with its stack and variables"),
        Key("p", "arrays", "Look at live arrays: slice, statistics, histogram, heat map"),
        Key("ctrl+c", "interrupt", "Interrupt the script; twice sends it Ctrl-C"),
        Key("ctrl+r", "restart", "Run the script again, or read the file again"),
        Key("F", "fix", "Fix: try edits on a copy of the script, and offer the one that is proved"),
    ],
    "Taking away": [
        Key("e", "edit", "Open $EDITOR at this line"),
        Key("y", "copy", "Copy the selection"),
        Key("o", "write_picture", "Write this moment as an SVG picture"),
    ],
    "The screen": [
        *(Key(n, f"pane('{name}')", f"{name.title()} pane") for name, n in PANE_KEYS.items() if n.isdigit()),
        Key("tab", "next_pane(1)", "Next pane"),
        Key("shift+tab", "next_pane(-1)", "Previous pane"),
        Key("+,_", "zoom", "Zoom this pane, or restore it"),
        Key("escape", "escape", "Back: drop the filter, the zoom or the last jump"),
        Key("t", "toggle_theme", "Light or dark theme"),
        Key("ctrl+p", "command_palette", "Command palette: find any action, block or parameter"),
        Key("?", "help", "Help"),
        Key("ctrl+z", "suspend_process", "Suspend, back to the shell"),
        Key("q", "quit", "Quit, and end the script"),
    ],
}
KEYS = [key for section in SECTIONS.values() for key in section]
BINDINGS = [Binding(key.keys, key.action, key.text, show=False) for key in KEYS if key.keys != "ctrl+p"]

_NAMES = {"escape": "Esc", "enter": "Enter", "tab": "Tab", "shift+tab": "⇧Tab", "space": "Space"}


def key_text(keys: str) -> str:
    """The first of a binding's keys, as it is written on screen."""
    key = keys.split(",")[0]
    return (
        _NAMES.get(key) or key.replace("ctrl+", "^")
        if key in _NAMES or "+" in key
        else key_to_character(key) or key
    )
