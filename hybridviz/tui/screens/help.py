"""Help, and the command palette. Both are made from the tables of keys and commands."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from ..commands import COMMANDS
from ..keys import KEYS, SECTIONS, key_text
from ..panes import PANES, Pane
from ..panes.base import TreePane
from ..styled_text import Line, one_line
from .page import PageScreen

if TYPE_CHECKING:
    from ..app import DebuggerApp

MAX_NAMES = 30
_GLYPHS = (
    ("x ! i", "an error; a warning or a likely cause; a note"),
    ("?", "a size that is not known yet"),
    ("↓ ↑ →", "the size just found came forwards, backwards, or across from another input"),
    ("◦", "in Why: a stop outside the model, on the way to the literal that set a size"),
    ("*", "an axis that changed here"),
    ("● ○", "in the graph: an op; an op that starts a branch"),
    ("○◌◐●◆", "a parameter: declared, deferred, inferred, initialized, loaded"),
)


def own_bindings(kind: type[Pane]) -> list[Binding]:
    """Those of a pane that are not common to all."""
    classes = [each for each in kind.__mro__ if issubclass(each, Pane) and each is not Pane]
    return [binding for each in classes for binding in vars(each).get("BINDINGS", ())]


def help_screen(pane: Pane) -> PageScreen:
    def of(bindings: Any) -> list[tuple[str, str]]:
        return [(key_text(each.key), each.description) for each in bindings]

    def of_pane(kind: type[Pane]) -> list[tuple[str, str]]:
        return of(own_bindings(kind)) + [("zR zM", "unfold all, fold all")] * issubclass(kind, TreePane)

    sections = {name: [(key_text(key.keys), key.text) for key in keys] for name, keys in SECTIONS.items()}
    sections = {"Time": sections["Time"], f"In {pane.TITLE}": of_pane(type(pane))} | sections
    sections["In any pane"] = of(Pane.BINDINGS)
    sections |= {f"In {kind.TITLE}": of_pane(kind) for kind in PANES.values()}
    sections["Commands"] = [(f":{name}", f"{each.text}.  :{each.usage}") for name, each in COMMANDS.items()]
    sections["Glyphs"] = list(_GLYPHS)
    lines: list[Line] = []
    for name, rows in sections.items():
        if rows:
            lines.append([(name, "strong")])
            lines += [[(f"  {key:8}", "key"), (text, "")] for key, text in rows]
            lines.append([])
    return PageScreen("Help", lines[:-1])


class Palette(Provider):
    def _actions(self) -> Iterator[tuple[str, Callable[[], Any]]]:
        app = cast("DebuggerApp", self.app)
        for key in KEYS:
            if key.action != "command_palette":
                yield f"{key_text(key.keys):8}{key.text}", partial(app.run_action, key.action)
        for name, each in COMMANDS.items():
            yield f":{name:7}{each.text}", partial(app.action_prompt, ":", f"{name} ")
        for name, pane in app.panes.panes.items():
            for binding in own_bindings(type(pane)):
                text = f"{key_text(binding.key):8}{pane.TITLE}: {binding.description}"
                yield text, partial(app.run_in_pane, name, binding.action)

    async def discover(self) -> Hits:
        for text, action in self._actions():
            yield DiscoveryHit(Content(text), action, text)

    async def search(self, query: str) -> Hits:
        app, words = cast("DebuggerApp", self.app), query.lower().split()
        for text, action in self._actions():
            if all(word in text.lower() for word in words):
                yield Hit(1 / len(text), Content(text), action, text)
        log = app.debugger.index.log
        names = [each.path for each in (*log.blocks.values(), *log.params.values())]
        names += [
            n.name
            for graph in log.graphs.values()
            for n in graph.nodes.values()
            if not n.call and not n.param
        ]
        matching = [name for name in dict.fromkeys(names) if all(word in name.lower() for word in words)]
        for name in matching[:MAX_NAMES]:
            text = f"{'':8}Go to {one_line(name)}"
            yield Hit(0.5 / len(text), Content(text), partial(app.run_command, f"why {name}"), text)
