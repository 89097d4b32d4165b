"""Where an input comes from, and warnings that are drawn from a whole run."""

import pytest

import hybridviz
from hybridviz.session.launch import Script
from hybridviz.session.settings import Settings
from runtime.gluon import nn
from tests.origins.project import write_project
from tests.tui.driving import SCRIPTS


@pytest.fixture
def run_of(tmp_path):
    return lambda path: hybridviz.load(
        Script([str(path)], Settings(trace=tmp_path / "t.hvtrace")).run().trace
    )


def test_an_input_names_its_settings_and_the_one_to_blame(run_of, drawn, tmp_path):
    run = run_of(write_project(tmp_path))
    assert drawn(run).box("(2, 3, 6)") == (
        "data | (2, 3, 6) | --batch-size = 2 main.py:17 | eval_tile = 6 config.py:7 | ! cause: eval_tile"
    )
    run.render(tmp_path / "net.svg")
    assert "axis 2: batch 6 (main.py:23) ← slice 6 (main.py:14)" in (tmp_path / "net.svg").read_text()


def test_sizes_without_a_name_add_nothing(recorded, drawn):
    assert drawn(recorded(lambda: nn.Dense(2), (1, 3))).box("(1, 3)") == "data | (1, 3)"


def test_a_warning_is_marked_on_its_op_and_not_before_it_happens(run_of, drawn):
    run = run_of(SCRIPTS / "silent.py")
    assert drawn(run).box("! cause").startswith("softmax")
    assert "squashed-twice" in drawn(run).caption
    assert "squashed-twice" not in drawn(run, at=run.findings[0].culprit.position - 1).caption
