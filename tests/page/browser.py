"""Chromium, as the tests, the benchmark and the manual's screenshots use it."""

import importlib.util
import os
import re
import shutil
from contextlib import contextmanager

STRAY = re.compile("undefined|null|object Object")  # what JavaScript writes for a value that it lacks
NAMES = ("chromium", "chromium-browser", "google-chrome")


def executable():
    """$CHROMIUM, or else the first on PATH."""
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)


def why_absent():
    if not importlib.util.find_spec("playwright"):
        return "needs Playwright, which the dev extra installs"
    return None if executable() else "needs Chromium on PATH, or its path in $CHROMIUM"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable())
        try:
            yield browser
        finally:
            browser.close()


def troubles_of(page):
    """A list that grows with each console message, uncaught error and request for another file."""
    found = []
    page.on("console", lambda message: found.append(message.text))
    page.on("pageerror", lambda error: found.append(str(error)))
    page.on("request", lambda request: request.is_navigation_request() or found.append(request.url))
    return found


# Through the address, as a link would: every level under every overlay, every part, edge, stop and mode.
_CRAWL = """(most) => {
    const { graphs, fields } = JSON.parse(document.getElementById("data").textContent);
    const some = (list) => list.filter((_, place) => place % Math.ceil(list.length / most) === 0);
    const click = (kinds) => some([...document.querySelectorAll(kinds)]).forEach((each) => each.click());
    const texts = new Set();
    const visit = (place) => {
        history.replaceState(null, "", `#${new URLSearchParams({ level: 0, moment: 0, ...place })}`);
        dispatchEvent(new PopStateEvent("popstate"));
        click("button.size, button.site, figcaption button");
        for (const id of ["canvas", "panel", "training"]) texts.add(document.getElementById(id).textContent);
    };
    graphs.forEach((row, graph) => {
        const own = Object.fromEntries(fields.Graph.map((name, place) => [name, row[place]]));
        for (const [level, , , , edges] of some(own.levels)) {
            for (const [overlay] of own.overlays) visit({ graph, level, overlay });
            for (const edge of some([...edges.keys()]).slice(0, 3)) visit({ graph, level, edge });
        }
        for (const part of some([...own.parts.keys()])) visit({ graph, part });
        for (const moment of some([...own.moments.keys()])) visit({ graph, moment, tab: "initialization" });
    });
    visit({ graph: 0, tab: "notices", mode: "training" });
    for (let turn = 0; turn < 5; turn++) {
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "]", bubbles: true }));
    }
    texts.add(document.getElementById("panel").textContent);
    return [...texts].join("\\n");
}"""


def crawl(page, most=25):
    """All the text that it shows, with at most `most` of each kind of thing visited."""
    return page.evaluate(_CRAWL, most)
