import pytest

from tests.page.browser import chromium, troubles_of, why_absent
from tests.pictures.conftest import command, drawn, recorded  # noqa: F401


@pytest.fixture(scope="module")
def browser():
    """For one module only, as asyncio cannot run in a thread while Playwright does."""
    if reason := why_absent():
        pytest.skip(reason)
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, tmp_path):
    """A run or a file in a new window. Any console message, error or request fails the test."""
    contexts, troubles = [], []

    def open_page(target, size=(1366, 768), window=(), **options):
        path = target
        if hasattr(target, "render"):
            target.render(path := tmp_path / f"page{len(contexts)}.html", **options)
        contexts.append(browser.new_context(viewport=dict(zip(("width", "height"), size)), **dict(window)))
        troubles.append(troubles_of(page := contexts[-1].new_page()))
        page.goto(path.as_uri())
        return page

    yield open_page
    for each in contexts:
        each.close()
    assert not any(troubles), troubles
