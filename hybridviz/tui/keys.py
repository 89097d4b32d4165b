"""The keys that work in every pane. The help screen and the command palette are made from this table."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from textual.app import App
from textual.binding import Binding
from textual.keys import key_to_character

from .panes import PANES, Pane


class Key(NamedTuple):
    """A row of the key table. `keys` are alternatives, with commas between."""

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
        Key("p", "arrays", "Look at the selection's values, or any live array. ^s there saves it"),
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
        *(Key(x.KEY, f"pane('{name}')", f"{x.TITLE} pane") for name, x in PANES.items() if not x.ACTION),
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


def check_pane_keys(panes: Collection[type[Pane[object]]]) -> None:
    """Raise if a pane's key has any other use, since a focused pane's own bindings would hide it."""
    uses = [(key.keys, f"'{key.text}'", key.action) for key in KEYS if not key.action.startswith("pane(")]
    uses += [
        (x.key, f"'{x.description}'", "") for x in Binding.make_bindings([*App.BINDINGS, *Pane.BINDINGS])
    ]
    uses += [(x.key, f"'{x.description}' in {kind.TITLE}", "") for kind in panes for x in kind.own_bindings()]
    for kind in panes:
        others = [(each.KEY, f"the {each.TITLE} pane", "") for each in panes if each is not kind]
        for keys, use, action in uses + others:
            is_own = bool(action) and action == kind.ACTION
            if not is_own and key_text(kind.KEY) in map(key_text, keys.split(",")):
                raise ValueError(f"{kind.__name__}.KEY is {kind.KEY!r}, which is taken by {use}")


check_pane_keys(PANES.values())
