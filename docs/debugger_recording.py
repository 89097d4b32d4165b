"""Writes the README's recording of the debugger: `python -m docs.debugger_recording`.

It is an SVG file of screenshots that CSS shows in turn, which plays where scripts are not allowed.
"""

from __future__ import annotations

import asyncio
import contextlib
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from hybridviz.samples import sample_named
from tests.tui.driving import debugging
from tests.tui.photograph import FONTS, HEIGHT, MARGIN, WIDTH, photograph

RECORDING = Path(__file__).resolve().parent / "images" / "debugger-recording.svg"
COLUMNS, ROWS = 112, 32
CAPTION_HEIGHT = 40


@dataclass(frozen=True, slots=True)
class Scene:
    """Press `keys`, wait until the screen has the text `shows`, and hold it over `caption` for `seconds`."""

    keys: str
    shows: str
    caption: str
    seconds: float


DEFERRED = "stem.weight is deferred: its input channels are not known yet"
INFERRED = "Each size is inferred in a step of its own"
REPAIRED = "With the fix written, the script ends and every weight is initialized"
STORY = (
    Scene("", "FAILED", "hybridviz debug net.py opens where the script failed", 2),
    Scene("0 )", "Calling net (Net)", "Go back to the first call", 1.2),
    Scene("s s s", "Reading stem.weight (8, ?, 3, 3)", DEFERRED, 2),
    Scene("s s", "stem joins the graph", INFERRED, 0.9),
    Scene("s", "stem (1, ↓8, ?, ?)", INFERRED, 0.9),
    Scene("s", "stem.weight (8, →3, 3, 3)", "The weight gets its 3 channels from the data", 2),
    Scene("s", "stem (1, 8, ↓14, ?)", INFERRED, 0.9),
    Scene("s s n", "net.body returned", "Step over the next ten layers", 1.2),
    Scene("w >", "(16 + 2·0 − 3)/1 + 1", "Ask why their output has a height of 14", 3),
    Scene("] 5 +", "cause: 16 → 14", "The diagnosis: line 19 fails, and line 11 is the cause", 3.5),
    Scene("+ F enter", "proved:", "Find a fix, and prove it by running the script", 3.5),
    Scene("y ctrl+r", "FINISHED", REPAIRED, 0.8),
    Scene("$", "14 of 14 ready", REPAIRED, 2.2),
)


async def screenshots() -> list[str]:
    """Play the story on a copy of the sample in the working folder, and photograph each scene."""
    script = shutil.copy(sample_named("distant_conflict").path, "net.py")
    taken = []
    async with debugging(script, (COLUMNS, ROWS)) as user:
        for scene in STORY:
            for key in scene.keys.split():
                await user.press(key)
            await user.until(scene.shows)
            taken.append(photograph(user.app, scene.caption))
    return taken


def animated(screens: list[str]) -> str:
    """One looping picture of the story's `screens`. A viewer that does not animate shows the first."""
    width, top = round(COLUMNS * WIDTH + 2 * MARGIN), ROWS * HEIGHT + 2 * MARGIN
    height, total = top + CAPTION_HEIGHT, sum(scene.seconds for scene in STORY)
    rules, frames, elapsed = [], [], 0.0
    for number, (scene, screen) in enumerate(zip(STORY, screens)):
        start, elapsed = elapsed / total, elapsed + scene.seconds
        rules.append(
            f"#scene{number} {{animation: scene{number} {total:g}s step-end infinite}}"
            f"@keyframes scene{number} {{0% {{visibility: hidden}} {start:.2%} {{visibility: visible}} "
            f"{elapsed / total:.2%}, 100% {{visibility: hidden}}}}"
        )
        keys = scene.keys and f"keys: {scene.keys}"
        frames.append(
            f'<g id="scene{number}" visibility="{"hidden" if number else "visible"}">{screen}'
            f'<text x="16" y="{top + 25}" fill="#fff">{escape(scene.caption)}</text>'
            f'<text x="{width - 16}" y="{top + 25}" fill="#ffd166" text-anchor="end">{escape(keys)}</text>'
            "</g>"
        )
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
            f'height="{height}" font-family="{FONTS}" font-size="17">',
            "<title>The debugger finds and fixes a shape conflict</title>",
            "<style>",
            *rules,
            "</style>",
            f'<rect width="{width}" height="{height}" rx="6" fill="#24466b"/>',
            *frames,
            "</svg>\n",
        ]
    )


def record() -> str:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return animated(asyncio.run(screenshots()))


if __name__ == "__main__":
    RECORDING.write_text(record(), encoding="utf-8")
