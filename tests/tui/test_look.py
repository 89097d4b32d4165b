"""Snapshots of the screen. `UPDATE_SNAPSHOTS=1 pytest tests/tui` rewrites them; read the diff."""

import os
from pathlib import Path

import pytest
from textual.color import Color

from hybridviz.tui import layout
from hybridviz.tui.panes import PANES
from tests.tui.driving import CONFLICT, DEFERRED, debugging, journey

SNAPSHOTS = Path(__file__).parent / "snapshots"
# Another pane would add its tab to every snapshot, and has a test of its own.
PICTURED = [
    "steps",
    "graph",
    "why",
    "source",
    "problems",
    "parameters",
    "partitions",
    "output",
    "history",
    "python",
]


@pytest.fixture(autouse=True)
def only_the_pictured_panes(monkeypatch):
    monkeypatch.setattr(layout, "PANES", {name: PANES[name] for name in PICTURED})


def check(name, text):
    path = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text + "\n", encoding="utf-8")
    assert text + "\n" == path.read_text(encoding="utf-8")


@pytest.mark.parametrize("size", [(80, 24), (120, 36), (200, 60)])
@journey
async def test_deferred_initialization(size):
    async with debugging(DEFERRED, size) as user:
        await user.press("6")
        await user.press(")", "G", "k", "enter", "2")
        check("deferred-{}x{}".format(*size), user.screen)


@journey
async def test_a_conflict_without_colour(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with debugging(CONFLICT, (120, 36)) as user:
        check("conflict-graph", user.pane("graph"))
        styles = {style for strip in user.app.screen._compositor.render_strips() for _, style, _ in strip}
        assert all(each.color.is_default and each.bgcolor.is_default for each in styles if each)


def _colours(user):
    """Each piece of text, with its colour and its ground."""
    for strip in user.app.screen._compositor.render_strips():
        for text, style, _ in strip:
            if any(map(str.isalnum, text)):
                yield text, *(Color.from_rich_color(each).rgb for each in (style.color, style.bgcolor))


def _luminance(rgb):
    linear = [c / 255 / 12.92 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in rgb]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


@journey
async def test_text_stands_out_in_both_themes():
    async with debugging(CONFLICT) as user:
        grounds = set()
        for _ in range(2):
            for text, colour, ground in _colours(user):
                dark, light = sorted(map(_luminance, (colour, ground)))
                assert light / dark >= 3, (user.app.theme, text, colour, ground)  # WCAG's contrast ratio
            grounds.add(_luminance(ground) > 0.5)
            await user.press("t")
            await user.pilot.pause()
        assert grounds == {True, False}
