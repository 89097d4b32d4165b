"""The messages that panes post to the app, which answers with a new `Moment`."""

from __future__ import annotations

from dataclasses import dataclass

from textual.message import Message
from textual.widget import Widget

from .state.moment import Moment


@dataclass
class Seek(Message):
    """Move in time. A `jump` can be undone; `sender` keeps its own selection."""

    position: int
    jump: bool = False
    sender: Widget | None = None


@dataclass
class Visit(Message):
    """Show a moment that the pane has worked out, such as the same one with another subject."""

    moment: Moment
    jump: bool = False
    sender: Widget | None = None


@dataclass
class Say(Message):
    """Show a message in place of the caption."""

    text: str


@dataclass
class GoToStep(Message):
    """Move to a training step."""

    step: int


@dataclass
class ChooseFrame(Message):
    """Select one of Python's frames, counted from the innermost."""

    frame: int


@dataclass
class OpenPrompt(Message):
    """Open the Python prompt with this text."""

    text: str
