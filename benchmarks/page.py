"""How long a page takes to write, to open and to answer a click, and how large it is.

python -m benchmarks.page ["MODEL-symbol.json --shape 1,3,224,224" ...]
"""

from __future__ import annotations

import os
import shlex
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser

from benchmarks.debugger import record
from benchmarks.pictures import NODES, residual_stack, resnet, tangle, timed
from tests.page.browser import chromium, troubles_of

RUNS = 3
CLICKS = 40

# Until the frame after the one that shows the result, so that layout and paint count.
PAINTED = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
OPENED = f"async () => {{ {PAINTED}; return performance.now(); }}"
CLICKED = f"""async (turn) => {{
    const kinds = [".box:not(.stub)", "button.size", ".edge", ".opener", ".box:not(.stub)", "#crumbs .icon"];
    const kind = turn % 12 === 5 ? ".opener" : kinds[turn % kinds.length];
    const found = document.querySelectorAll(kind);
    const started = performance.now();
    found[(turn * 7) % found.length]?.dispatchEvent(new MouseEvent("click", {{ bubbles: true }}));
    {PAINTED};
    return performance.now() - started;
}}"""


def targets(folder: Path) -> Iterator[tuple[str, list[str]]]:
    yield "ResNet-152, from a trace", [str(resnet(folder, 152))]
    yield f"{NODES:,} ops in equal units, from a file", [str(residual_stack(folder))]
    yield f"{NODES:,} random ops, from a file", [str(tangle(folder))]
    yield f"{NODES:,} ops with 8,000 weights, from a trace", [str(record(folder, NODES))]
    yield from ((Path(words[0]).name, words) for words in map(shlex.split, sys.argv[1:]))


def explored(browser: Browser, file: Path) -> tuple[float, float, float]:
    """Milliseconds to open it, and for the median and the slowest click."""
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        page = context.new_page()
        troubles = troubles_of(page)
        page.goto(file.as_uri())
        opening = page.evaluate(OPENED)
        clicks = [page.evaluate(CLICKED, turn) for turn in range(CLICKS)]
        if troubles or not page.locator(".box").count():
            sys.exit(f"{file} is broken: {troubles}")
        return opening, statistics.median(clicks), max(clicks)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        os.environ["HYBRIDVIZ_CACHE"] = name
        file = Path(name, "page.html")
        print(f"{'':46} {'written':>8} {'size':>9} {'opens':>8} {'click':>7} {'slowest':>8}")
        for title, words in targets(Path(name)):
            command = [sys.executable, "-m", "hybridviz", "render", *words, "-o", str(file)]
            seconds = statistics.median(timed(command)[0] for _ in range(RUNS))
            opening, click, slowest = map(
                statistics.median, zip(*(explored(browser, file) for _ in range(RUNS)))
            )
            size = file.stat().st_size / 1e6
            answers = f"{opening:5.0f} ms {click:4.0f} ms {slowest:5.0f} ms"
            print(f"{title:46} {seconds:6.1f} s {size:6.2f} MB {answers}")
    print(f"median of {RUNS} runs; load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
