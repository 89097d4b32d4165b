"""A page as one HTML document."""

from __future__ import annotations

import base64
import functools
import hashlib
import html
import json
import re
import string
from dataclasses import dataclass, field
from importlib import resources
from typing import NamedTuple

from ..drawing.text import CELL, FONT_SIZE, LINE, clean
from ..drawing.theme import THEMES, TONES
from .geometry import layouts_of
from .graphs import Graphs
from .schema import FileRow, GraphRow, NoticeRow, TrainingRow, field_names

STYLESHEETS = ("frame.css", "graph.css", "panel.css", "training.css", "narrow.css")
NOTEBOOK_HEIGHT = 640  # pixels
_IMPORT = re.compile(r'^import [^;]* from "\./([\w-]+\.js)";\n', re.MULTILINE)


class Start(NamedTuple):
    """Where a page opens: in which graph and overlay, inside which part, and with which selected."""

    graph: int = 0
    overlay: str = "shapes"
    inside: int | None = None
    selected: int | None = None
    is_training: bool = False


@dataclass
class Page:
    """An HTML page, ready to be written.

    `notices` go under the tab `notices_title`. `remarks` say what the page leaves out.
    """

    title: str
    shared: Graphs
    theme: str | None
    timeout: float
    notices_title: str
    training: TrainingRow | None = None
    start: Start = field(default_factory=Start)
    graphs: list[GraphRow] = field(default_factory=list)
    notices: list[NoticeRow] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @functools.cached_property
    def _files(self) -> list[FileRow]:
        return self.shared.citations.files()

    @property
    def source_note(self) -> str:
        names = list(dict.fromkeys(each.name for each in self._files if each.lines))
        return f"This page holds source code from {', '.join(names)}." if names else ""

    @property
    def advice(self) -> list[str]:
        """For whoever is about to send it."""
        return self.remarks + [f"{self.source_note} --no-source leaves that out."] * bool(self.source_note)

    def html(self) -> str:
        """Its policy lets it run its own script and nothing else, and fetch nothing."""
        script, style = _script(), _colours() + "".join(map(_asset, STYLESHEETS))
        policy = (
            f"default-src 'none'; img-src data:; script-src {_digest(script)}; style-src {_digest(style)}"
        )
        return string.Template(_asset("page.html")).substitute(
            title=html.escape(clean(self.title)),
            theme=self.theme or "auto",
            source_note=html.escape(clean(self.source_note or "This page holds no source code.")),
            policy=policy,
            style=style,
            script=script,
            data=self._json(),
        )

    def in_frame(self) -> str:
        """For a notebook, whose styles and scripts it must neither meet nor reach."""
        return (
            f'<iframe title="{html.escape(clean(self.title))}" sandbox="allow-scripts" width="100%" '
            f'height="{NOTEBOOK_HEIGHT}" style="border: 1px solid #8884" srcdoc="{html.escape(self.html())}">'
            "</iframe>"
        )

    def _json(self) -> str:
        """With no `<` in it, no text can end the element that holds it."""
        data = {name: table.rows for name, table in vars(self.shared.tables).items()} | {
            "fields": field_names(),
            "type": {"size": FONT_SIZE, "cell": CELL, "line": LINE},
            "layouts": layouts_of(self.shared.layouts.rows, self.timeout),
            "files": self._files,
            "graphs": self.graphs,
            "notices": self.notices,
            "notices_title": self.notices_title,
            "training": self.training,
            "remarks": self.remarks,
            "start": self.start._asdict(),
        }
        return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")


def _script() -> str:
    """The modules as one, each after those that it imports, since a single file has none to import."""
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in modules:
            for imported in _IMPORT.findall(text := _asset(name)):
                add(imported)
            modules[name] = re.sub(r"^export ", "", _IMPORT.sub("", text), flags=re.MULTILINE)

    add("main.js")
    return "\n".join(modules.values())


def _colours() -> str:
    """The tones of the pictures, in both themes."""
    light, dark = THEMES["light"], THEMES["dark"]
    grounds = f"--paper: light-dark({light.paper}, {dark.paper}); --ink: light-dark({light.ink}, {dark.ink})"
    rules = [f":root {{ {grounds} }}"]
    for tone in TONES:
        pairs = {
            use: (getattr(light, use)(tone), getattr(dark, use)(tone)) for use in ("fill", "line", "text")
        }
        values = "; ".join(f"--{use}: light-dark({one}, {other})" for use, (one, other) in pairs.items())
        rules.append(f".tone-{tone} {{ {values} }}")
    return "\n".join(rules) + "\n"


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
