"""Drawing one graph under one view: folded to fit, and laid out within a time limit."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ...errors import InputError
from ...session.layout import lay_out
from ...structure import Flow, Group, Tree
from ...structure.emphasis import Emphasis
from ...structure.flat_graph import operands_of
from ..views import View
from .caption import paragraph
from .cards import Cards
from .dot import DotWriter
from .scene import Scene
from .text import Line
from .theme import THEMES
from .titles import clear_indents
from .unfolding import filling_page, required, size_of

FORMATS = ("svg", "png", "pdf", "dot", "html")
MAX_BOXES = 1500
MAX_TWICE = 120  # boxes; up to this many are laid out once more, to move titles away from edges
MAX_PIXELS = 16_000  # on a side; Cairo refuses twice that
_SPANS = "Folded further: a long run of ops is cut into spans. --focus NAME opens the one around an op."
Progress = Callable[[str], None]


def format_of(path: str | os.PathLike[str]) -> str:
    extension = os.path.splitext(path)[1][1:].lower()
    extension = {"gv": "dot", "htm": "html"}.get(extension, extension)
    if extension not in FORMATS:
        raise InputError(
            f"cannot tell what to write to {os.fspath(path)}: end it in .svg, .png, .pdf, .dot or .html"
        )
    return extension


@dataclass(frozen=True, kw_only=True)
class Style:
    """A picture's options: how much is shown, and how. `timeout` limits each try at a layout."""

    depth: int | None = None
    unfold: bool = False
    params: bool = False
    theme: str = "light"
    timeout: float = 20.0

    def __post_init__(self) -> None:
        if self.theme not in THEMES:
            raise InputError(f"there is no theme {self.theme!r}; choose from {', '.join(THEMES)}")
        if (self.depth is not None and self.depth < 1) or not self.timeout > 0:
            raise InputError("the depth and the timeout must be positive")


@dataclass
class Sheet:
    """A picture that is ready to be laid out.

    `notes` go under the legend. `remarks` say what drawing had to give up, and go there too.
    `advice` is for whoever asked for the picture rather than for its readers, and is not drawn.
    """

    flow: Flow
    view: View
    emphasis: Emphasis
    style: Style
    caption: list[Line]
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.emphasis.pinned.update(self.view.highlights())
        self.cards = Cards(self.flow, self.view, self.emphasis, self.style.params)
        params = (item for item in self.flow.items if item.role == "parameter")
        self._shown = {item for item in params if item in self.emphasis.marks or self.view.shows(item)}
        self._shown |= operands_of(self.flow)

    def draw(self, format: str, progress: Progress | None = None) -> bytes:
        for scene in self._scenes():
            size = len(scene.boxes)
            if size > MAX_BOXES:
                self.remarks[:] = self.remarks or [f"Folded further: {size:,} boxes are too many to lay out."]
                continue
            if any(isinstance(box.part, Group) and box.part.form == "span" for box in scene.boxes):
                self.remarks[:] = self.remarks or [_SPANS]
            if picture := self._laid_out(scene, format, progress):
                return picture
            self.remarks[:] = [
                f"Folded further: laying out {size:,} boxes took over {self.style.timeout:g} s."
            ]
        raise InputError(f"no layout was finished in {self.style.timeout:g} s; raise --timeout")

    def _tree(self, fold: bool) -> Tree:
        opened = self.emphasis.opened
        return Tree(
            self.flow,
            self.emphasis.pinned,
            lambda item: (self.view.distinction(item), *(item in each for each in opened)),
            fold,
        )

    def _scenes(self) -> Iterator[Scene]:
        """What was asked for, and then ever less."""
        depth = self.style.depth
        if self.style.unfold:
            whole = self._tree(fold=False)
            every = {group for group, _, _ in whole.levels()}
            yield Scene(whole, every if depth is None else required(whole, self.emphasis, depth), self._shown)
        tree = self._tree(fold=True)

        def scene_of(opened: set[Group]) -> Scene:
            return Scene(tree, opened, self._shown)

        least = required(tree, self.emphasis, None)
        choices = [required(tree, self.emphasis, depth)] if depth is not None else []
        yield from map(scene_of, choices)
        for opened in (filling_page(tree, least, scene_of, self.cards), least, set()):
            if not any(each <= opened for each in choices):
                choices.append(opened)
                yield scene_of(opened)

    def _laid_out(self, scene: Scene, format: str, progress: Progress | None) -> bytes | None:
        writer = DotWriter(scene, self.cards, THEMES[self.style.theme])
        notes = [line for text in (*self.notes, *self.remarks) for line in paragraph(text, "muted")]
        if format == "dot":
            return str(writer.graph(self.caption, notes).source).encode()

        def tick(spent: float) -> None:
            if progress:
                progress(f"laying out {len(scene.boxes):,} boxes: {spent:.0f} s")

        if len(scene.boxes) <= MAX_TWICE and (sizes := writer.title_sizes()):
            trial = lay_out(writer.graph(self.caption, notes).source, "json0", self.style.timeout, tick)
            if trial is None:
                return None
            writer.title_indents = clear_indents(trial, sizes)
        dot = writer.graph(self.caption, notes)
        if format == "png":
            dot.attr(dpi=f"{min(144, 72 * MAX_PIXELS / max(size_of(scene, self.cards))):.0f}")
        picture = lay_out(dot.source, format, self.style.timeout, tick)
        return _standalone(picture) if picture and format == "svg" else picture


def _standalone(svg: bytes) -> bytes:
    """Without the outside DTD, and with tooltips in the place of the ids that Graphviz gives as titles."""
    svg = re.sub(rb"<!DOCTYPE.*?>\n|<!--.*?-->\n|<title>.*?</title>\n", b"", svg, flags=re.DOTALL)
    return re.sub(rb'<a xlink:title="([^"]*)">', rb"<a><title>\1</title>", svg)
