import re

from tests.origins.project import write_project


def rows(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()[3:]]


def test_why_reaches_a_config_file_even_after_it_is_edited(command, tmp_path):
    command("run", write_project(tmp_path).name)
    (tmp_path / "config.py").write_text("")
    found = rows(command("explain", "--why", "data:2").stdout)
    assert [row[1] for row in found] == ["data", "batch", "slice", "self.tile", "eval_tile"]
    assert found[-1] == ["6", "eval_tile", "written here", "(config.py:7)"]
    last = rows(command("explain", "--why", "data:0").stdout)[-1]
    assert last == ["2", "--batch-size", "its default", "(main.py:17)"]


def test_a_default_that_the_command_line_replaced_is_not_the_origin(command, tmp_path):
    command("run", write_project(tmp_path).name, "--batch-size", "3")
    last = rows(command("explain", "--why", "data:0").stdout)[-1]
    assert last == ["3", "--batch-size", "not its default, which is 2", "(main.py:17)"]
