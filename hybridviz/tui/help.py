"""Help, and the command palette. Both are made from the tables of keys and commands."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import cast

from textual.binding import Binding, BindingType
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from .app_protocol import DebuggerUI
from .commands import COMMANDS
from .keys import KEYS, SECTIONS, key_text
from .panes import PANES, Pane
from .panes.base import TreePane
from .screens.page import PageScreen
from .styled_text import Line, one_line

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


def help_screen(pane: Pane[object]) -> PageScreen:
    def of(bindings: Iterable[BindingType]) -> list[tuple[str, str]]:
        return [(key_text(each.key), each.description) for each in bindings if isinstance(each, Binding)]

    def of_pane(kind: type[Pane[object]]) -> list[tuple[str, str]]:
        return of(kind.own_bindings()) + [("zR zM", "unfold all, fold all")] * issubclass(kind, TreePane)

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
    """Offers the command palette every key, every command, and the names in the run."""

    def _actions(self) -> Iterator[tuple[str, Callable[[], object]]]:
        app = cast(DebuggerUI, self.app)
        for key in KEYS:
            if key.action != "command_palette":
                yield f"{key_text(key.keys):8}{key.text}", partial(self.app.run_action, key.action)
        for name, each in COMMANDS.items():
            yield f":{name:7}{each.text}", partial(app.action_prompt, ":", f"{name} ")
        for name, pane in app.panes.panes.items():
            for binding in pane.own_bindings():
                text = f"{key_text(binding.key):8}{pane.TITLE}: {binding.description}"
                yield text, partial(app.run_in_pane, name, binding.action)

    async def discover(self) -> Hits:
        for text, action in self._actions():
            yield DiscoveryHit(Content(text), action, text)

    async def search(self, query: str) -> Hits:
        app, words = cast(DebuggerUI, self.app), query.lower().split()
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
