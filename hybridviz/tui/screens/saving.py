"""Saving an array from any source, and the dialog that asks for a file's name or before replacing one."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from ...errors import InputError
from .array_source import ArraySource, Fail, Match, parse_index
from .page import Page

if TYPE_CHECKING:
    import numpy as np

_ADVICE = (
    "A .npy holds the numbers exactly. A .png shows images and feature maps; nchw or nhwc after it says "
    "where the channels are."
)


class Destination(NamedTuple):
    """The file to write and, for a .png, where the channels are."""

    path: Path
    channels_last: bool | None

    @classmethod
    def parse(cls, text: str) -> Destination:
        match = re.fullmatch(r"(.*?)(?:\s+n?(chw|hwc))?", text.strip(), re.IGNORECASE | re.DOTALL)
        assert match is not None
        path = Path(os.path.expanduser(match[1].strip("'\"")))
        if path.suffix.lower() not in (".npy", ".png"):
            raise InputError(f"the file's name must end in .npy or .png, which {match[1]!r} does not")
        if match[2] and path.suffix.lower() == ".npy":
            raise InputError("a layout is for a .png: a .npy keeps the axes as they are")
        return cls(path, match[2].lower() == "hwc" if match[2] else None)

    @property
    def is_taken(self) -> bool:
        return os.path.lexists(self.path)


def save_array(
    source: ArraySource, match: Match, destination: Destination, done: Callable[[str], None], fail: Fail
) -> None:
    def write(data: np.ndarray) -> str:
        from ...render.array_files import write_array

        return f"Wrote {destination.path}: {write_array(destination.path, data, destination.channels_last)}."

    def report(written: asyncio.Future[str]) -> None:
        if error := written.exception():
            fail(str(error) if isinstance(error, InputError) else repr(error))
        else:
            done(" ".join([written.result(), *(text for text, _ in match.array.notes)]))

    def take(data: np.ndarray) -> None:
        asyncio.get_running_loop().run_in_executor(None, write, data).add_done_callback(report)

    try:
        source.fetch(match.array, parse_index(match.subscript), take, fail)
    except InputError as error:
        fail(str(error))


class SaveScreen(ModalScreen[str]):
    """The dialog for a file's name. It closes with what was written; a given `file` is tried at once."""

    AUTO_FOCUS = "Input"
    BINDINGS = [Binding("escape,ctrl+c", "dismiss")]
    DEFAULT_CSS = """
    SaveScreen { align: center middle; background: $background 60%; }
    SaveScreen > Vertical { width: 76; max-width: 100%; height: 8; background: $background; }
    SaveScreen Page { height: 1fr; }
    SaveScreen Input { padding: 0 2; }
    """

    def __init__(self, source: ArraySource, match: Match, file: str = "") -> None:
        super().__init__()
        self._source, self._match, self._given = source, match, file
        self._input = Input(file, "FILE.npy or FILE.png", select_on_focus=False, compact=True)
        self._page = Page(f"Save {match.title}", "Enter save · Esc cancel", [[(_ADVICE, "dim")]])
        self._page.can_focus = False
        self._warned_of: Path | None = None
        self._is_writing = False

    def compose(self) -> ComposeResult:
        with Vertical():
            yield from (self._page, self._input)

    def on_mount(self) -> None:
        if self._given:
            self._try()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if event.value != self._given:
            self._given, self._warned_of = "", None
            self._page.show([[(_ADVICE, "dim")]])

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if not self._is_writing:
            self._try()

    def _try(self) -> None:
        try:
            destination = Destination.parse(self._input.value)
        except InputError as error:
            self._fail(str(error))
            return
        if destination.is_taken and destination.path != self._warned_of:
            self._warned_of = destination.path
            self._page.show([[(f"{destination.path} exists. Enter replaces it.", "warning")]])
            return
        self._is_writing = True
        self._page.show([[(f"Writing {destination.path}…", "dim")]])
        save_array(self._source, self._match, destination, self._done, self._fail)

    def _done(self, text: str) -> None:
        if self.is_attached and self.is_active:
            self.dismiss(text)

    def _fail(self, text: str) -> None:
        self._is_writing, self._warned_of = False, None
        if self.is_attached:
            self._page.show([[(text, "error")]])
