"""Writes the screenshots of the page in the manual: `python -m docs.page_images`."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Page

from hybridviz.samples import sample_named
from tests.page.browser import chromium

IMAGES = Path(__file__).resolve().parent / "images"


def page_of(browser: Browser, sample: str, file: Path, theme: str = "light") -> Page:
    render = [sys.executable, "-m", "hybridviz", "render", str(sample_named(sample).path), "-o", str(file)]
    subprocess.run([*render, "--theme", theme], check=True, capture_output=True)
    page = browser.new_page(viewport={"width": 1280, "height": 680}, device_scale_factor=1.5)
    page.goto(file.as_uri())
    return page


def save(page: Page, name: str) -> None:
    page.screenshot(path=IMAGES / f"{name}.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        file = Path(folder, "page.html")
        save(page_of(browser, "distant_conflict", file), "page")
        page = page_of(browser, "small_resnet", file)
        page.locator(".box", has_text="shortcut").first.locator("[data-axis='2']").click()
        save(page, "page-why")
        page = page_of(browser, "small_resnet", file, "dark")
        for _ in range(5):
            page.keyboard.press("s")
        save(page, "page-initialization")


if __name__ == "__main__":
    main()
