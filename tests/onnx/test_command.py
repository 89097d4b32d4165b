"""`hybridviz export`."""

import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import runtime as mx
from hybridviz.cli import main
from runtime.core.export.rule_table import Rule
from runtime.core.ir.op import lookup
from runtime.core.onnx.rules import RULES

SAMPLES = Path(__file__).parents[2] / "sample_models"


def k_best(emissions, transitions, k=3):
    """The scores of the best paths from tag 0, by trying them all."""
    scores, last = np.zeros((emissions.shape[1], 1)), np.zeros(1, int)
    for step in emissions:
        scores = (scores[:, :, None] + transitions[last] + step[:, None]).reshape(len(step), -1)
        last = np.tile(np.arange(len(transitions)), len(last))
    return -np.sort(-scores)[:, :k]


def test_one_viterbi_file_serves_every_batch_size(command, opened, tmp_path):
    done = command("export", SAMPLES / "kbest_viterbi.py", "-o", "v.onnx")
    assert done.returncode == 0, done.stderr
    assert "agrees:" in done.stdout and done.stdout.count("largest difference") == 2
    assert done.stderr.count("tracing") == 1
    file, random = opened(tmp_path / "v.onnx"), np.random.default_rng(0)
    for steps, batch, tags in [(3, 1, 4), (4, 9, 3), (2, 2, 5)]:
        arrays = random.random((steps, batch, tags), "float32"), random.random((tags, tags), "float32")
        np.testing.assert_allclose(file(*arrays)[0], k_best(*arrays), rtol=1e-5)


TRAINING = """
    import sys
    import mxnet as mx
    from mxnet.gluon import nn

    small, loss = nn.Dense(1), mx.gluon.loss.L2Loss()

    def main():
        net = nn.Dense(int(sys.argv[1]), use_bias=False)
        net.initialize(mx.init.One())
        small.initialize()
        with mx.autograd.record():
            loss(small(net(mx.nd.ones((2, 3)))), mx.nd.ones((2,)))
        net.weight.set_data(net.weight.data() * 2)

    if __name__ == "__main__":
        sys.exit(main())
"""


def test_the_largest_model_is_taken_as_the_script_leaves_it(command, script, opened, tmp_path):
    assert command("export", script(TRAINING), "-o", "m.onnx", "--", "4").returncode == 0
    assert opened(tmp_path / "m.onnx")(np.ones((1, 3), "float32"))[0].tolist() == [[6] * 4]
    assert (
        command("export", "model.py", "-o", "m.onnx", "--model", "small", "--static", "--", "4").returncode
        == 0
    )
    assert opened(tmp_path / "m.onnx").inputs == {"data": [2, 4]}


def test_a_module(command, script, opened, tmp_path):
    source = """
        import mxnet as mx
        net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2), name="softmax")
        mx.mod.Module(net).fit(mx.io.NDArrayIter(mx.nd.ones((4, 3)), mx.nd.zeros(4), 2), num_epoch=1)
    """
    done = command("export", script(source), "-o", "m.onnx")
    assert done.returncode == 0, done.stderr
    assert opened(tmp_path / "m.onnx").inputs == {"data": ["data_axis0", 3]}


def test_a_refusal_quotes_the_line_and_keeps_the_old_file(command, script, tmp_path):
    source = """
        import mxnet as mx
        net = mx.gluon.nn.HybridLambda(lambda F, x: F.linalg.gelqf(x))
    """
    (tmp_path / "m.onnx").write_text("earlier")
    done = command("export", script(source), "-o", "m.onnx", "--shape", "2,3")
    assert done.returncode == 1
    assert "(_linalg_gelqf) at model.py:3: ONNX has no counterpart" in done.stderr
    assert "model.py:3 | net = mx.gluon" in done.stderr
    assert (tmp_path / "m.onnx").read_text() == "earlier"


def test_a_script_that_fails_is_diagnosed(command, script, tmp_path):
    done = command(
        "export", script("import mxnet as mx\nmx.nd.dot(mx.nd.ones((2, 3)), mx.nd.ones((2, 3)))"), "-o", "m"
    )
    assert done.returncode == 1 and "shape-conflict" in done.stderr and not (tmp_path / "m").exists()


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Exports a checkpoint of a dense layer with `head` on top."""
    monkeypatch.chdir(tmp_path)

    def export(*words, head=mx.sym.tanh):
        head(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=50, name="fc")).save("m-symbol.json")
        mx.nd.save(
            "m-0001.params",
            {"arg:fc_weight": mx.nd.random.normal(shape=(50, 3)), "arg:fc_bias": mx.nd.ones(50)},
        )
        return CliRunner().invoke(main, ["export", "m-symbol.json", "-o", "m.onnx", *words])

    return export


def test_a_checkpoint_needs_no_shape_that_its_weights_give(export, opened):
    done = export()
    assert done.exit_code == 0, done.output
    assert opened("m.onnx").inputs == {"data": ["data_axis0", 3]}
    assert float(re.findall(r"largest difference (\S+)", done.output)[0]) < 1e-5


def test_a_graph_alone_takes_its_weights_as_inputs(export, opened):
    done = export("--params", "none", "--shape", "data=2,7")
    assert "2 weights are inputs" in done.output and done.exit_code == 0
    assert opened("m.onnx").inputs == {"data": ["data_axis0", 7], "fc_weight": [50, 7], "fc_bias": [50]}


def test_a_wrong_translation_is_caught(export, monkeypatch):
    monkeypatch.setitem(RULES.rules, lookup("tanh"), Rule(lambda b, op, x: b.Tanh(x) * 1.01, False))
    done = export()
    assert (
        done.exit_code == 1
        and "DISAGREES" in done.output
        and "(0.01 relative) in tanh0_output" in done.output
    )
    assert export("--tolerance", "0.02").exit_code == 0
    assert export("--no-check").exit_code == 0


def test_a_near_tie_is_told_from_a_wrong_translation(export, monkeypatch):
    def head(x):
        return mx.sym.argsort(mx.sym.tanh(x * 0 + 1))

    noise = 1 + 1e-6 * np.random.default_rng(0).random(50)
    monkeypatch.setitem(RULES.rules, lookup("tanh"), Rule(lambda b, op, x: b.Tanh(x) * noise, False))
    done = export(head=head)
    assert done.exit_code == 0 and "except where rounding breaks a near tie" in done.output
    noise[0] = 2
    assert export(head=head).exit_code == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--shape data=2,7", "fc"),
        ("--dynamic data=5", "has no axis 5"),
        ("--dynamic data=x", "does not name axes"),
        ("--static --dynamic 0", "exclude each other"),
        ("--dtype data=text", "not a dtype"),
        ("--dtype other=int32", "no input 'other'"),
        ("--model net", "does not apply"),
        ("--until fc_outptu", "Did you mean 'fc_output'"),
        ("-o m-symbol.json", "looks like an input"),
        ("-o missing/m.onnx", "folder is missing"),
    ],
)
def test_wrong_calls(words, message, export):
    done = export(*words.split())
    assert (done.exit_code, message in done.output) == (2, True), done.output
    assert not Path("m.onnx").exists()


def checkpoint(symbol, **arrays):
    symbol.save("m-symbol.json")
    mx.nd.save("m-0001.params", {f"arg:{name}": mx.nd.ones(shape) for name, shape in arrays.items()})


def exporting(*words):
    return CliRunner().invoke(main, ["export", "m-symbol.json", "-o", "m.onnx", *words])


def test_axes_of_an_input_with_slashes_in_its_name(export, opened):
    checkpoint(
        mx.sym.FullyConnected(mx.sym.var("/input/1"), num_hidden=2, no_bias=True, name="fc"), fc_weight=(2, 3)
    )
    assert exporting("--dynamic", "/input/1=0").exit_code == 0
    assert opened("m.onnx").inputs == {"/input/1": ["_input_1_axis0", 3]}


@pytest.mark.parametrize(
    ("label", "stored"),
    [
        (lambda: mx.sym.var("label").reshape((-1,)), {}),
        (lambda: mx.sym.var("label", shape=(1,)), {}),
        (lambda: mx.sym.var("label"), {"label": (1,)}),
    ],
    ids=["reshaped", "declared", "stored"],
)
def test_a_label_is_not_asked_for_and_does_not_fix_the_batch(export, opened, label, stored):
    scores = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, no_bias=True, name="fc")
    checkpoint(mx.sym.SoftmaxOutput(scores, label()), fc_weight=(2, 3), **stored)
    done = exporting("--shape", "data=1,3", "--dynamic", "data=0")
    assert done.exit_code == 0, done.output
    assert opened("m.onnx")(np.ones((5, 3), "float32"))[0].tolist() == [[0.5, 0.5]] * 5


def test_refused_sampling_says_how_to_export_the_network_before_it(export, opened):
    done = export(head=lambda x: mx.sym.random.normal(x, mx.sym.random.gamma(x * x + 1, x * 0 + 1)))
    advice = re.search(r"add: (--until .*)", done.output)
    assert done.exit_code == 1 and advice, done.output
    assert exporting(*advice[1].split()).exit_code == 0
    shape, _, mean = opened("m.onnx")(np.zeros((2, 3), "float32"))
    assert (shape == 2).all() and (mean == 1).all()


def test_bfloat16_is_refused(export):
    done = export(head=lambda x: mx.sym.cast(x, dtype="bfloat16"))
    assert done.exit_code == 1 and "computes in bfloat16" in done.output


def test_a_loss_that_needs_its_own_label_is_left_out(export, opened):
    done = export(
        head=lambda x: mx.sym.Group([mx.sym.BlockGrad(x), mx.sym.MakeLoss(x * mx.sym.var("y"), name="cost")])
    )
    assert done.exit_code == 0 and "The loss cost_output is left out" in done.output, done.output
    assert list(opened("m.onnx").inputs) == ["data"]


def test_batches_of_two_sizes_vary_together(export, opened):
    checkpoint(mx.sym.var("data").reshape((-3, 0)) + mx.sym.var("rows"))
    done = exporting("--shape", "data=1,3,4", "--shape", "rows=3,4", "--params", "none")
    assert done.exit_code == 0, done.output
    assert opened("m.onnx")(np.ones((5, 3, 4), "float32"), np.ones((15, 4), "float32"))[0].shape == (15, 4)
