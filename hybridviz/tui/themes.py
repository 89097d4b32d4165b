"""The dark, light and colourless themes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from textual.app import App
from textual.filter import LineFilter, NoColor
from textual.theme import BUILTIN_THEMES

DARK, LIGHT = "textual-dark", "textual-light"
# Textual's own light theme has pale accents on grey, which small text cannot carry.
_LIGHT_THEME = replace(
    BUILTIN_THEMES[LIGHT],
    background="#fbfbfa",
    foreground="#1f2328",
    primary="#0969da",
    secondary="#8250df",
    accent="#d95d00",
    warning="#b98300",
    success="#1f9d46",
    error="#e5202f",
)


class ThemedApp(App[None]):
    """An app that follows the terminal's background and NO_COLOR, and switches between dark and light."""

    def __init__(self) -> None:
        super().__init__()
        self.register_theme(_LIGHT_THEME)
        if "TEXTUAL_THEME" not in os.environ and os.environ.get("COLORFGBG", "").endswith((";7", ";15")):
            self.theme = LIGHT

    def get_line_filters(self) -> Sequence[LineFilter]:
        """NO_COLOR asks for the terminal's own ink and paper, where Textual would paint in greys."""
        return [NoColor()] if self.no_color else super().get_line_filters()

    def action_toggle_theme(self) -> None:
        self.theme = LIGHT if self.current_theme.dark else DARK
