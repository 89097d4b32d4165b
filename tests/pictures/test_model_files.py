"""Model files as they reach people, in every command that takes one."""

import json
import runpy
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import runtime as mx
from hybridviz.cli import COMMANDS
from runtime.core.record import recorder
from tests.pictures.models import saved

ROOT = Path(__file__).parents[2]
FORMS = ROOT.parent / "shared" / "forms" / "forms.py"


@pytest.fixture
def model(tmp_path):
    (folder := tmp_path / "mes modèles [été] 2").mkdir()
    conv = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=4, name="conv")
    store(folder / "model-0000.params")
    return saved(mx.sym.Activation(conv, "relu"), folder)


def store(path, filters=4, bias="conv_bias"):
    mx.nd.save(str(path), {"arg:conv_weight": mx.nd.ones((filters, 3, 3, 3)), bias: mx.nd.ones(filters)})


def calls(path):
    every = {
        "show": [],
        "explain": [],
        "diff": [path],
        "render": ["-o", Path(path).with_name("out.dot")],
        "export": ["-o", Path(path).with_name("out.onnx"), "--shape", "2,3,8,8"],
    }
    return [(name, path, *more) for name, more in every.items() if name in COMMANDS]


def assert_refused(command, path, mentions):
    for words in calls(path):
        result = command(*words)
        message = result.stderr.replace(str(Path(path).parent), "")
        assert result.exit_code == 2 and len(message.splitlines()) == 1, (words, result.output)
        assert any(each in message.lower() for each in mentions), message
    assert not list(Path(path).parent.glob("*out*"))


@pytest.mark.parametrize(
    ("old", "new", "mention"),
    [
        ('"Activation"', '"Activaton"', "did you mean 'activation'"),
        ('"kernel"', '"kernels"', "did you mean 'kernel'"),
        ('"(3, 3)"', '"(0, 3)"', "kernel"),
        ("{", "version https://git-lfs.github.com/spec/v1\n", "git lfs"),
        ("\n}", "", "cut short"),
    ],
)
def test_a_damaged_graph_is_named(command, model, old, new, mention):
    model.write_text(model.read_text().replace(old, new, 1))
    assert_refused(command, model, [mention])


@pytest.mark.parametrize(
    ("options", "mention"),
    [
        ({"filters": 5}, "shape conflicts at conv"),
        ({"bias": "conv_b"}, "missing conv_bias, and holds conv_b"),
    ],
)
def test_parameters_that_do_not_fit_are_named_and_can_be_left_out(command, model, options, mention):
    store(model.with_name("model-0001.params"), **options)
    assert_refused(command, model, [mention])
    assert command("show", model, "--params", "none").exit_code == 0


def test_the_latest_epoch_is_taken_by_number(command, model):
    model.with_name("model-9999.params").write_bytes(struct.pack("<Q", 0))
    store(model.with_name("model-10000.params"))
    assert json.loads(command("show", model, "--json").stdout)["totals"]["params"] == 4 * 27 + 4


@pytest.mark.skipif(not FORMS.exists(), reason="needs the shared forms of a checkpoint")
def test_every_shared_form(command, tmp_path):
    forms = list(runpy.run_path(str(FORMS))["forms"](tmp_path))
    for name, expect, symbol, _, mentions in forms:
        if expect == "same":
            assert command("diff", forms[0][2], symbol, "--shape", "2,3,8,8").exit_code == 0, name
        else:
            assert_refused(command, symbol, mentions)


@pytest.mark.parametrize("shape", ["1,3,8,9", "1x3x8x9", "(1, 3, 8, 9)", "data=[1, 3, 8, 9]", "1×3×8×9"])
def test_ways_to_type_a_shape(command, model, shape):
    assert json.loads(command("show", model, "--json", "--shape", shape).stdout)["outputs"][0]["shape"] == [
        1,
        4,
        6,
        7,
    ]


@pytest.mark.parametrize("shapes", [["1,,3"], ["1,-3"], ["data="], ["9" * 5000], ["1,3,8,8", "2,3,8,8"]])
def test_what_is_no_shape_is_refused(command, model, shapes):
    result = command("show", model, *(f"--shape={each}" for each in shapes))
    assert result.exit_code == 2 and "--shape" in result.stderr


def test_a_shape_without_a_name_goes_to_the_first_data(command, tmp_path):
    model = saved(
        mx.sym.Group([mx.sym.tanh(mx.sym.var(name)) for name in ("mask", "data1", "data0")]), tmp_path
    )
    inputs = json.loads(command("show", model, "--json", "--shape", "2,3").stdout)["inputs"]
    assert {each["name"]: each["shape"] for each in inputs} == {"mask": None, "data1": None, "data0": [2, 3]}


def test_control_characters_never_reach_the_terminal(command, tmp_path, capsys):
    name = "\x1b]0;title\x07\x9b2J\r"
    broken = mx.sym.elemwise_add(mx.sym.var(name, shape=(2,)), mx.sym.var("b", shape=(3,)), name=f"sum{name}")
    model, other = saved(broken, tmp_path, name), saved(mx.sym.tanh(mx.sym.var("x")), tmp_path)
    model.write_text(model.read_text().replace('"elemwise_add"', json.dumps(name)))
    mx.viz.print_summary(broken, {"b": (3,)})
    texts = [capsys.readouterr().out]
    for path in (model, saved(broken, tmp_path, "broken")):
        for words in (*calls(path), ("diff", other, path), ("show", path, "--shape", "c=1")):
            texts.append(command(*words, color=True).output)
    assert "title" in texts[0] and not set("".join(texts)) & set("\x1b\x07\x9b\r")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_an_error(command, model):
    (picture := model.with_name("full.svg")).symlink_to("/dev/full")
    for words in (("render", model), ("diff", model, model)):
        result = command(*words, "-o", picture)
        assert result.exit_code == 2 and "No space left" in result.stderr
    with open("/dev/full", "w") as full:
        words = [sys.executable, "-m", "hybridviz", "diff", model, model]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True, cwd=ROOT)
    assert (done.returncode, done.stderr) == (
        2,
        "hybridviz: cannot write the output: No space left on device\n",
    )


def test_part_of_a_model_does_not_pass_for_all_of_it(command, model, monkeypatch):
    emit = recorder.Recorder.emit

    def until_full(self, event):
        emit(self, event)
        if self.path.stat().st_size > 800:
            self.abandon()

    monkeypatch.setattr(recorder.Recorder, "emit", until_full)
    result = command("show", model)
    assert result.exit_code == 2 and "is the disk full" in result.stderr
