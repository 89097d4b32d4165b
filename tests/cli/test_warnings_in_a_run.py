"""`hybridviz run` prints a warning when it is found, unless it is meant."""

import pytest

from hybridviz.diagnose.catalogue import BLAMED, pages

CODE = "squashed-twice"
EXAMPLE = pages()[CODE].script


def test_a_warning_is_printed_once_while_the_script_is_going(command, script, tmp_path):
    waiting = """
import os, time
for _ in range(600):
    if os.path.exists("seen"):
        break
    time.sleep(0.1)
else:
    raise SystemExit("no warning was printed")
"""
    run = command("run", "--fail-on", "warning", script(EXAMPLE + waiting), wait=False)
    assert run.stderr.readline().startswith(f"warning[{CODE}]")
    (tmp_path / "seen").touch()
    rest = run.stderr.read()
    assert f"warning[{CODE}]" not in rest
    assert "hybridviz: 1 warning" in rest
    assert run.wait() == 1


@pytest.mark.parametrize(
    ("options", "comment", "is_shown"),
    [
        (["--ignore", CODE], "", False),
        (["--ignore", "first-nan"], "", True),
        ([], f"# hybridviz: ignore[first-nan, {CODE}]", False),
        ([], "# hybridviz: ignore[first-nan]", True),
    ],
)
def test_a_warning_that_is_meant_is_silenced(command, script, options, comment, is_shown):
    done = command("run", "--fail-on", "warning", *options, script(EXAMPLE.replace(BLAMED, comment)))
    assert (done.returncode, bool(done.stderr)) == (is_shown, is_shown)


def test_ignore_takes_only_codes(command, script):
    done = command("run", "--ignore", "squashed-twise", script(""))
    assert done.returncode == 2
    assert CODE in done.stderr


def test_an_error_cannot_be_ignored(command, script):
    done = command("run", "--ignore", "shape-conflict", script(pages()["shape-conflict"].script))
    assert "error[shape-conflict]" in done.stderr
