"""The README's recording can still be made: each scene's keys lead to the screen that it waits for."""

import tempfile
from xml.etree import ElementTree

from docs.debugger_recording import RECORDING, STORY, record


def captions(svg):
    scenes = ElementTree.fromstring(svg).iterfind("{*}g")
    return [[text.text for text in scene.iterfind("{*}text")] for scene in scenes]


def test_the_story_plays():
    svg = record()
    assert [caption for caption, _ in captions(svg)] == [scene.caption for scene in STORY]
    assert tempfile.gettempdir() not in svg
    assert len(svg.encode()) < 500_000
    assert captions(RECORDING.read_text("utf-8")) == captions(svg), "run `python -m docs.debugger_recording`"
