"""The support functions, as they are once copied into an export."""

import ast
import subprocess
import sys

import numpy as np

import runtime as mx
from runtime.core.pytorch import files, support


def test_all_of_them_together_pass_the_linter_at_its_default_width():
    imports = "import math\n\nimport torch\nimport torch.nn.functional as F\nfrom torch import nn"
    source = files._formatted(
        "\n\n".join([imports, *(each.source for each in support.definitions().values())])
    )
    rules = ["--extend-select", "E,F,W,I,B,UP,SIM,C4,RET,PIE"]
    command = [sys.executable, "-m", "ruff", "check", "--quiet", "--isolated", "--no-cache", *rules, "-"]
    done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    assert not done.returncode, done.stdout + done.stderr


def test_no_variable_has_the_name_of_a_definition():
    """It would have that definition copied too."""
    known = support.definitions()
    nodes = [node for each in known.values() for node in ast.walk(ast.parse(each.source))]
    variables = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    assert not (variables | {x.arg for x in nodes if isinstance(x, ast.arg)}) & known.keys()


def test_a_clipped_lstm_keeps_its_weights_and_follows_the_sequence_length(exported):
    layer = mx.gluon.rnn.LSTM(3, num_layers=2, state_clip_min=-0.1, state_clip_max=0.1)
    layer.initialize(mx.init.Normal(1))
    export, longer = (
        exported(layer, mx.nd.random.normal(shape=(2, 2, 4))),
        mx.nd.random.normal(shape=(5, 1, 4)),
    )
    assert len(export.load().state_dict()) == 8
    np.testing.assert_allclose(export(longer.asnumpy()).detach(), layer(longer).asnumpy(), atol=1e-5)
