"""Writes the screenshots of debugger.md, training-runs.md and the README: `python -m docs.debugger_images`."""

from __future__ import annotations

import asyncio
import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from hybridviz.samples import sample_named
from tests.tui.driving import User, debugging
from tests.tui.photograph import photograph

DOCS = Path(__file__).resolve().parent


def save(user: User, name: str, title: str) -> None:
    (DOCS / "images" / f"{name}.svg").write_text(photograph(user.app, title), encoding="utf-8")


async def demo() -> None:
    async with debugging(shutil.copy(sample_named("distant_conflict").path, "net.py"), (132, 36)) as user:
        await user.until("FAILED")
        save(user, "debugger", "The debugger, open on a shape conflict")


async def walk_through() -> None:
    """The script is the page's own first example."""
    page = (DOCS / "debugger.md").read_text(encoding="utf-8")
    Path("net.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    async with debugging("net.py", (124, 30)) as user:
        await user.until("FINISHED")
        await user.press(")")
        await user.repeat("s", "conv.weight (20, ?, 5, 5)")
        save(user, "debugger-deferred", "conv.weight waits for its input channels")
        await user.repeat("s", "conv.weight (20, →3, 5, 5)")
        save(user, "debugger-inferred", "The input channels are found")
        await user.press("$")
        await user.type(":why dense.weight")
        await user.pilot.resize_terminal(80, 26)
        await user.press("+")
        save(user, "debugger-why", "Why dense.weight has 2880 columns")
        await user.press("+")
        await user.pilot.resize_terminal(124, 30)
        await user.type(":print dense.weight[:, :32]")
        await user.until("heat map")
        save(user, "debugger-arrays", "A slice of a live array")


async def diverging() -> None:
    """The script is the first example of training-runs.md."""
    page = (DOCS / "training-runs.md").read_text(encoding="utf-8")
    Path("train.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    async with debugging("train.py", (100, 30), ["nan"]) as user:
        await user.until("PAUSED at nan")
        await user.type("!net.head.weight")
        await user.until("mean")
        save(user, "training-prompt", "The stack, the variables and a weight, at the first infinity")
        await user.press("escape", "9", "z", "j", "j", "enter")
        save(user, "training-history", "The gradient of head.weight grows from step 197")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        asyncio.run(demo())
        asyncio.run(walk_through())
        asyncio.run(diverging())
