import contextlib
import runpy
import textwrap

import pytest

import hybridviz
import runtime as mx
from hybridviz.diagnose.catalogue import BLAMED, PREAMBLE


class Outcome:
    """A script's run, the exception that ended it, and the lines that it marks."""

    def __init__(self, run, error, source, scope):
        self.run, self.error, self.scope = run, error, scope
        self.marked = {n for n, line in enumerate(source.splitlines(), 1) if BLAMED in line}

    @property
    def loud(self):
        return [each for each in self.run.findings if each.severity != "note" or each.code == "rule-crashed"]

    def only(self, code):
        """The one error or warning, which must have this code, blame a marked line and offer a fix."""
        assert [each.code for each in self.loud] == [code], self.error
        assert self.loud[0].cause.site.line in self.marked, self.loud[0].cause.label
        assert self.loud[0].fixes
        return self.loud[0]


@pytest.fixture
def run_source(tmp_path, monkeypatch):
    """Runs a script in this process, after the usual imports."""
    hybridviz.install()
    monkeypatch.chdir(tmp_path)
    numbers = iter(range(1000))

    def run_source(source, mxnet="1.9", strict=False, **watches):
        script, source = tmp_path / f"model{next(numbers)}.py", PREAMBLE + textwrap.dedent(source)
        script.write_text(source)
        mx.use_dialect(mxnet, strict)
        error = scope = None
        with contextlib.suppress(Exception), hybridviz.record(**watches) as run:
            try:
                scope = runpy.run_path(str(script), run_name="__main__")
            except Exception as raised:
                error = raised
                raise
        return Outcome(run, error, source, scope)

    return run_source


def edited(source, fix):
    """`source`, as `run_source` was given it, with the edits of `fix`."""
    lines = (PREAMBLE + textwrap.dedent(source)).splitlines()
    for edit in sorted(fix.edits, key=lambda each: -each.line):
        lines[edit.line - 1 : edit.end_line] = edit.text.splitlines()
    return "\n".join(lines).removeprefix(PREAMBLE)
