"""What the pages of silent mistakes say is left alone is left alone."""

import re
from pathlib import Path

import pytest

from hybridviz import diagnose
from hybridviz.diagnose.catalogue import pages

# Each turns the example of a page into its look-alike: old text, new text, and so on.
LOOK_ALIKES = {
    "accidental-broadcast": ("net(x) - y", "net(x).reshape(-1).expand_dims(1) - y"),
    "axis-of-one": ("Dense(1)", "Dense(2)", "(8, 3)", "(1, 3)", "axis=1", "axis=0"),
    "across-samples": (
        "log_softmax(net(x), axis=0)", "softmax(net(x), axis=0)",
        "-mx.nd.pick(scores, y)", "mx.nd.dot(scores.T, x).square()",
    ),
    "rnn-layout": ("GRU(6)", "GRU(6, layout='NTC')"),
    "reshape-scrambles": ("reshape((2, 3, 8, 8))", "reshape((2, 4, 2, 24)).transpose((0, 2, 1, 3))"),
    "image-layout": ("Conv2D(4, 3, padding=1)", "Conv2D(4, (3, 1))"),
    "squashed-twice": ("EntropyLoss()", "EntropyLoss(from_sigmoid=True)"),
    "not-normalized": ("net(mx.nd.random.normal(shape=(8, 4)))", "net(mx.nd.eye(8)).log_softmax()"),
    "loss-misfed": ("(net(x)), y)", "(net(x)), y) * 0.1 + net(x).square().sum(axis=1)"),
    "metric-misfed": (".reshape(-1))", ".reshape(-1) > 0.5)"),
    "index-out-of-range": ("1, 2, 3, 1, 2, 3", "0, 1, 2, 0, -1, -1", "(net(x), y)", "(net(x), y) * (y >= 0)"),
    "target-out-of-range": ("arange(8) * 10", "arange(8) / 6"),
    "numbers-merged": ("(100) + 10**9", "(100) * 10**9"),
    "averaged-twice": ('"sgd"', '"adam"'),
    "other-scale": ("pixels[32:])", "pixels[32:] * 4 / 255)"),
    "constant-input": ('(32, 4).astype("int32")', "(32, 4).round()"),
    "shuffled-apart": ("np.random.shuffle", "np.random.seed(0)\nnp.random.shuffle"),
    "label-in-input": ("Dense(1)", "Dense(4)", "table[:, -1]", "table[:, 1:]"),
    "evaluated-on-training-rows": ("rows[:4]", "rows[14:]"),
    "gradient-cut": (
        "    penalty = net.weight.data().square().sum()", "",
        "+ penalty", "+ net.weight.data().square().sum()",
    ),
    "gradients-overwritten": ("    second.backward", "    net.weight.grad().asnumpy()\n    second.backward"),
    "gradients-pile-up": ("    trainer.step(8)", "trainer.step(32)"),
    "no-effect": ("param = param", "param[:] = param"),
    "optimizer-recreated": ('"adam"', '"sgd"'),
    "identical-units": ("Dense(1))", "Dense(1, weight_initializer='zeros'))", "mx.init.Constant(0.1)", ""),
    "nothing-loaded": (
        "trunk = nn.Dense(4, ", "trunk = nn.Sequential()\ntrunk.add(nn.Dense(4, ", "3)\n", "3))\n",
    ),
    "loaded-then-lost": ("net.initialize(force", "net(mx.nd.ones((1, 3)))\nnet.initialize(force"),
    "snapshot-not-copied": ("data()", "data().copy()"),
    "diverged": (": 3}", ": 0.3}"),
    "evaluated-in-train-mode": ("record():  #", "train_mode():  #"),
    "trained-in-predict-mode": ("trainer.step(8)", ""),
    "empty-epoch": ("print(batch.data[0].shape)", "break"),
    "same-batch": ("data, label in gluon.data.DataLoader(gluon.data.ArrayDataset(x, y), 8)", "_ in range(4)"),
    "metric-never-reset": ("    print(", "        print("),
}  # fmt: skip


@pytest.mark.parametrize("code", LOOK_ALIKES)
def test_a_look_alike_is_left_alone(run_source, code):
    source, texts = pages()[code].example, LOOK_ALIKES[code]
    for old, new in zip(texts[::2], texts[1::2]):
        assert old in source
        source = source.replace(old, new)
    outcome = run_source(source)
    assert (outcome.error, list(map(str, outcome.loud))) == (None, [])


def test_every_silent_code_has_a_page():
    files = Path(diagnose.__file__).parent.rglob("*.py")
    codes = {
        code for file in files for code in re.findall(r'\bwarning\(\s*"([\w-]+)"', file.read_text("utf-8"))
    }
    assert set(LOOK_ALIKES) <= codes <= set(pages())
