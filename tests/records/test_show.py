"""The commands, given a record file."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

import runtime as mx
from hybridviz.cli import main
from hybridviz.session import record_files
from tests.records.scenarios import encoded, pictures, write


def command(*words):
    return CliRunner().invoke(main, words)


def summary():
    return json.loads(command("show", "a.rec", "--json").stdout)["records"]


def offsets():
    return [int(line.split()[1]) for line in Path("a.idx").read_text().splitlines()]


def test_a_sound_file():
    images = [*map(encoded, pictures(3)), encoded(pictures(1, 4, 6)[0], "JPEG"), b""]
    text = command("show", write(mx, "a", images, [0, 7, 7, 2, [1, 4]])).stdout
    for words in (
        "a.rec: 5 records",
        "No damage found",
        "3 distinct values from 0 to 7",
        "1 record with labels and no image",
        "PNG RGB (3), JPEG RGB (1)",
        "12 x 9 (3), 6 x 4 (1)",
        "a.idx matches: 5 keys, all checked",
        "every record; 4 of 4 images decoded",
    ):
        assert words in text


def test_each_damaged_record_is_listed():
    images = list(map(encoded, pictures(9)))
    write(mx, "a", [*images[:4], images[4][:60], b"text", *images[6:]])
    with open("a.rec", "r+b") as file:
        file.seek(offsets()[1])
        file.write(b"oops")
        file.truncate(offsets()[8] + 50)
    found = summary()
    assert [each["offset"] for each in found["damage"]] == [offsets()[key] for key in (1, 4, 5, 8)]
    assert (found["count"], found["sampled"], len(found["index"]["problems"])) == (7, False, 1)
    assert "its index does not fit" in " ".join(command("show", "a.rec").stdout.split())


def test_records_that_are_no_images_are_no_damage():
    write(mx, "a", [b"some text"] * 3)
    assert (summary()["damage"], summary()["formats"]) == ([], {"no image": 3})


def test_a_large_file_is_sampled_up_to_its_end(monkeypatch):
    monkeypatch.setattr(record_files, "MAX_RECORDS", 2)
    monkeypatch.setattr(record_files, "MAX_CHECKED_ENTRIES", 50)
    write(mx, "a", [encoded(pictures(1)[0], "BMP")] * 1000)
    found, last = summary(), offsets()[-1]
    assert found["sampled"] and found["read"] < 140 and abs(found["count"] - 1000) < 40
    assert (found["index"]["entries"], found["index"]["problems"]) == (1000, []) and found["index"][
        "checked"
    ] < 100
    assert "a sample of" in command("show", "a.rec").stdout
    Path("a.idx").write_text("".join(Path("a.idx").read_text().splitlines(True)[:900]))
    assert f"offset {last}" in summary()["index"]["problems"][0]
    os.truncate("a.rec", last + 20)
    assert [each["offset"] for each in summary()["damage"]] == [last]


@pytest.mark.parametrize(
    "words",
    ["run a.rec", "fix a.rec", "explain a.rec", "render a.rec -o a.svg", "diff a.rec a.rec", "show a.idx"],
)
def test_other_commands_say_what_to_do(words):
    write(mx, "a", [b""])
    result = command(*words.split())
    assert result.exit_code == 2 and "`hybridviz show a.rec`" in result.output


def test_a_failed_download():
    Path("a.rec").write_text("<html>Not found</html>")
    result = command("show", "a.rec")
    assert result.exit_code == 2 and "a web page" in result.output


def test_a_download_that_left_zeros(monkeypatch):
    monkeypatch.setattr(record_files, "_SEARCHED_BYTES", 4096)
    size = os.path.getsize(write(mx, "a", [encoded(pictures(1)[0], "BMP")] * 100))
    os.truncate("a.rec", 10_000_000)
    assert size <= summary()["damage"][-1]["offset"] < size + 4096
