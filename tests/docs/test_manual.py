"""The manual's examples run, its links lead somewhere, and its generated parts are current.

On each page, `python` blocks run as one script, and the `hybridviz` lines of `sh` blocks run in order, ending
with status 0 unless they say `# exits N`. A `console` block shows what its command prints. A block after
`<!-- not run -->` is left alone.
"""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")])
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def examples(page):
    # The catalogue's examples fail on purpose, and have their own test.
    blocks = [] if page.stem == "catalogue" else BLOCK.findall(page.read_text("utf-8"))
    return [(kind, text) for skip, kind, text in blocks if not skip and kind in ("python", "sh", "console")]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_examples_run(page, command, script, tmp_path):
    shutil.copytree(PROJECT / "sample_models", tmp_path / "sample_models")
    if source := "\n".join(text for kind, text in examples(page) if kind == "python"):
        done = command("run", script(source, "page.py"))
        assert done.returncode == 0, done.stderr
    for kind, text in examples(page):
        lines = text.replace("\\\n", "").splitlines()
        for line in lines if kind == "sh" else [lines[0].removeprefix("$ ")] * (kind == "console"):
            if line.startswith("hybridviz "):
                done = command(*shlex.split(line, comments=True)[1:], COLUMNS="120")
                if kind == "console":
                    assert " ".join(" ".join(lines[1:]).split()) in " ".join(
                        (done.stdout + done.stderr).split()
                    )
                else:
                    status = re.search(r"# exits (\d)", line)
                    assert done.returncode == (int(status[1]) if status else 0), (line, done.stderr)


@every_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles]


@every_page
def test_generated_parts_are_current(page):
    text = page.read_text("utf-8")
    regenerated = runpy.run_path(str(PROJECT / "docs" / "generate.py"))["regenerated"]
    assert regenerated(text) == text, "run `python docs/generate.py`"
