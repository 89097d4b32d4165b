"""`hybridviz export -o model.py`, for scripts and for model files."""

import importlib.util
import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from safetensors import safe_open
from safetensors.numpy import save_file

import runtime as mx
from hybridviz.cli import main
from runtime.core.export.rule_table import Rule
from runtime.core.ir.op import lookup
from runtime.core.pytorch.code import torch as torch_code
from runtime.core.pytorch.rules import RULES
from runtime.gluon import nn

FINE_TUNING = """
    import mxnet as mx
    from mxnet.gluon import nn

    class Classifier(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.backbone = nn.SymbolBlock.imports("m-symbol.json", ["data"], "m-0000.params")
            self.backbone.collect_params().setattr("grad_req", "null")
            self.head = nn.Dense(2)
            self.head.initialize()

        def hybrid_forward(self, F, x):
            return self.head(self.backbone(x))

    net = Classifier()
    net(mx.nd.ones((1, 4, 6, 6))).asnumpy().tofile("wanted")
"""


def unit(x, name):
    y = x
    for number in (1, 2):
        y = mx.sym.Convolution(y, kernel=(3, 3), pad=(1, 1), num_filter=4, name=f"{name}_conv{number}")
        y = mx.sym.relu(mx.sym.BatchNorm(y, name=f"{name}_bn{number}"), name=f"{name}_relu{number}")
    return x + y


def save(symbol, **shapes):
    arguments, _, states = symbol.infer_shape(**shapes)
    arrays = {
        f"arg:{name}": mx.nd.random.normal(0, 0.2, shape)
        for name, shape in zip(symbol.list_arguments(), arguments)
    }
    arrays |= {
        f"aux:{name}": mx.nd.random.uniform(0, 0.2, shape) + name.endswith("var")
        for name, shape in zip(symbol.list_auxiliary_states(), states)
    }
    symbol.save("m-symbol.json")
    mx.nd.save(
        "m-0000.params", {key: x for key, x in arrays.items() if key[4:] not in shapes and "label" not in key}
    )


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Exports a checkpoint, which at first is of five residual units."""
    monkeypatch.chdir(tmp_path)
    x = mx.sym.var("data")
    for number in range(5):
        x = unit(x, f"unit{number}")
    save(mx.sym.tanh(x), data=(1, 4, 6, 6))
    return lambda *words: CliRunner().invoke(main, ["export", "m-symbol.json", "-o", "model.py", *words])


def load(file="model.py"):
    return runpy.run_path(file)["load"]()


def test_a_file_gets_its_recovered_structure(export):
    done = export("--shape", "1,4,6,6")
    assert done.exit_code == 0 and done.output.count("The gradients of 30 weights") == 2, done.output
    assert Path("model.py").read_text().count("nn.Conv2d") == 1 and "range(5)" in Path("model.py").read_text()
    x = np.random.default_rng(0).standard_normal((3, 4, 5, 9), "float32")
    wanted = nn.SymbolBlock.imports("m-symbol.json", ["data"], "m-0000.params")(mx.nd.array(x))
    np.testing.assert_allclose(load()(torch.from_numpy(x)).detach(), wanted.asnumpy(), atol=1e-5)
    with safe_open("model.safetensors", "pt") as file:
        assert {"unit3_conv2_weight", "unit0_bn1_moving_var"} <= set(file.metadata().values())


def test_a_script_whose_model_holds_a_file(export, command, script):
    Path("runtime.py").write_text("raise SystemExit('a module of the user')")
    done = command("export", script(FINE_TUNING), "-o", "exported.py")
    assert done.returncode == 0, done.stdout + done.stderr
    model = load("exported.py")
    np.testing.assert_allclose(
        model(torch.ones(1, 4, 6, 6)).detach()[0], np.fromfile("wanted", "float32"), atol=1e-5
    )
    assert [name for name, each in model.named_parameters() if each.requires_grad] == [
        "head.weight",
        "head.bias",
    ]
    assert Path("exported.py").read_text().count("nn.Conv2d") == 1


def stacked():
    cell = mx.rnn.SequentialRNNCell()
    cell.add(mx.rnn.LSTMCell(4, prefix="l0_"))
    cell.add(mx.rnn.GRUCell(4, prefix="l1_"))
    return cell


@pytest.mark.parametrize(
    ("cell", "step"),
    [(stacked, r"self.l0\(step, \(h, c\)\)\n +\w+ = self.l1\("), (lambda: mx.rnn.RNNCell(4), "torch.tanh")],
)
def test_an_unrolled_language_model_is_a_loop(export, cell, step):
    words = mx.sym.Embedding(mx.sym.var("data"), input_dim=9, output_dim=4, name="embed")
    out, _ = cell().unroll(7, words, merge_outputs=True)
    scores = mx.sym.FullyConnected(out.reshape((-1, 4)), num_hidden=9, name="pred")
    save(mx.sym.SoftmaxOutput(scores, mx.sym.var("label").reshape((-1,))), data=(2, 7), label=(2, 7))
    done = export("--shape", "data=2,7")
    assert done.exit_code == 0 and "compute the loss" in done.output, done.output
    source = Path("model.py").read_text()
    assert len(re.findall(step, source)) == 1 and "for step in" in source, source
    assert load()(torch.zeros(5, 7)).shape == (35, 9)


def test_names_in_a_file_never_become_code(export):
    names = ['"""\nimport os; os.remove("m-symbol.json") #', "self", "forward", "x; del x", "0", "class", "λ"]
    x = mx.sym.var(names[0])
    for name in names:
        x = mx.sym.FullyConnected(x, num_hidden=len(name) % 5 + 1, name=name)
    save(x, **{names[0]: (1, 3)})
    assert export().exit_code == 0
    assert len(list(load().parameters())) == 14 and Path("m-symbol.json").exists()


def test_a_difference_names_the_first_layer_that_parts(export, monkeypatch):
    original = RULES.rules[lookup("Convolution")].function

    def wrong(b, op, x, *weights):
        return original(b, op, x, *weights) * (1.1 if b.node.name == "unit2_conv2" else 1)

    monkeypatch.setitem(RULES.rules, lookup("Convolution"), Rule(wrong, False))
    done = export("--shape", "1,4,6,6")
    assert done.exit_code == 1 and "DISAGREES" in done.output
    assert "The first layer to part is layers.2.layers.1.bn (BatchNorm2d)" in done.output, done.output


def test_a_wrong_gradient_is_caught(export, monkeypatch):
    rule = Rule(lambda b, op, x: torch_code.tanh(x).detach() + (x - x.detach()), False)
    monkeypatch.setitem(RULES.rules, lookup("tanh"), rule)
    done = export("--shape", "1,4,6,6")
    assert done.exit_code == 1 and "The GRADIENTS differ" in done.output


def test_without_pytorch_it_says_that_nothing_was_compared(export, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: None if name == "torch" else find(name, *rest)
    )
    done = export("--shape", "1,4,6,6")
    assert done.exit_code == 0 and "Nothing was compared, as PyTorch is not installed" in done.output
    assert load()(torch.ones(1, 4, 2, 2)).shape == (1, 4, 2, 2)


def test_a_graph_without_weights_writes_none(export):
    done = export("--shape", "1,4,6,6", "--params", "none")
    assert done.exit_code == 0 and "no weights were written" in done.output
    assert not Path("model.safetensors").exists()
    assert runpy.run_path("model.py")["Model"]()(torch.ones(2, 4, 3, 3)).shape == (2, 4, 3, 3)


def test_a_refusal_leaves_an_earlier_export_whole(export):
    assert export("--shape", "1,4,6,6", "--no-check").exit_code == 0
    before = {file: file.read_bytes() for file in Path().glob("model.*")}
    graph = json.loads(Path("m-symbol.json").read_text())
    graph["nodes"][-1] |= {"op": "Custom", "attrs": {"op_type": "mystery"}, "name": "last"}
    Path("m-symbol.json").write_text(json.dumps(graph))
    done = export("--shape", "1,4,6,6")
    assert done.exit_code == 1 and "last" in done.output and "mystery" in done.output, done.output
    assert len(before) == 2 and before == {file: file.read_bytes() for file in Path().glob("*model.*")}


def test_a_file_that_is_no_export_is_never_replaced(export):
    Path("model.py").write_text("import mxnet\n")
    done = export("--shape", "1,4,6,6")
    assert done.exit_code == 2 and Path("model.py").read_text() == "import mxnet\n"
    Path("model.py").unlink()
    save_file({"theirs": np.ones(1)}, "model.safetensors")
    assert "model.safetensors exists" in export("--shape", "1,4,6,6").output


def test_gluoncv_does_not_find_pytorch_while_it_loads(command, script, tmp_path):
    (tmp_path / "gluoncv.py").write_text("try:\n    import torch\nexcept ImportError:\n    torch = None\n")
    (tmp_path / "torch.py").write_text("version = 2")
    done = command("run", script("import gluoncv, torch\nprint(gluoncv.torch, torch.version)"))
    assert done.stdout.split() == ["None", "2"], done.stderr
