"""Every setting has the same value here, so only following the computation can name the right one."""

import runpy

import numpy as np
import pytest
from PIL import Image

import hybridviz
import runtime as mx
from hybridviz.origins import Stop

SETTINGS = dict.fromkeys("ABCD", 4)
PRELUDE = "".join(f"{name} = {value}\n" for name, value in SETTINGS.items())
PRELUDE += "rng = np.random.RandomState(0)\n"
MODEL = "net = mx.gluon.nn.Activation('relu')\nnet(mx.nd.array(x))\n"
NAMES = {"mx": mx, "np": np, "Image": Image}


@pytest.fixture
def ran(tmp_path):
    def run(source):
        (path := tmp_path / "script.py").write_text(PRELUDE + source)
        with hybridviz.record(tmp_path / "run.hvtrace") as recorded:
            runpy.run_path(str(path), NAMES)
        return recorded

    return run


def stops(run, question):
    found = [stop for each in run.why(question).origins.values() for stop in each]
    assert all(isinstance(each, Stop) for each in found)
    return found


def named(run, question):
    return "".join(sorted({each.title for each in stops(run, question)} & set(SETTINGS)))


def shape_with(code, **changes):
    names = NAMES | SETTINGS | changes | {"rng": np.random.RandomState(0)}
    exec(code, names)
    return np.shape(names["x"])


@pytest.mark.parametrize(
    "code",
    [
        "x = np.zeros((A, B, C))",
        "x = rng.rand(A, B, C).transpose(2, 0, 1)",
        "x = np.transpose(rng.normal(0, 1, (A, B, C)), (1, 2, 0)) * D",
        "x = rng.randint(0, D, size=(A, B)).T.astype('float32')",
        "x = np.swapaxes(np.ones((A, B, C)), 0, -1)",
        "x = np.moveaxis(np.ones((A, B, C)), 0, -1)",
        "x = np.ones((A, B, C)).mean(axis=1)",
        "x = np.ones((A, B, C))[D - 4]",
        "x = np.ones((A, B, C))[..., 0]",
        "x = np.expand_dims(np.ones((A, B)), 1)[None]",
        "x = np.ones((20, 20, A))[:B, -C:]",
        "x = np.ones((20, B))[A : A + C, ::-1]",
        "window = slice(D, D + A)\nx = np.ones((20, B))[window]",
        "x = np.ones((A, B))[1:]",
        "x = np.ones((20, A))[rng.randint(0, D, B)]",
        "x = np.stack([np.ones((A, B)) for _ in range(C)], axis=1)",
        "x = np.concatenate([np.ones((2, B)), np.ones((2, C))], axis=1)",
        "x = np.ones((A, 1)) + np.arange(B)",
        "x = np.ones((A, B)) @ np.ones((B, C))",
        "x = np.ones((A, B, C)).reshape(-1)",
        "y = np.ones((A, B))\nx = np.zeros((y.shape[1], len(y), C * 2))",
        "rows, columns = np.ones((A, B)).shape\nx = np.zeros((columns, rows))",
        "x = np.asarray(Image.fromarray(np.zeros((C, D, 3), 'uint8')).resize((A, B)))",
        "def make(n, m=B):\n    return np.ones((n, m))\nother = make(C, D)\nx = make(A)",
        "config = {'wide': A, 'high': B}\nx = np.ones((config['high'], config['wide']))",
        "table = {'photos': np.ones((9, A, B))}\nx = table['photos'][np.arange(9) < 7][0]",
        "n = A\nn = B\nx = np.ones((n, C))",
    ],
)
def test_the_settings_named_for_an_axis_are_those_that_change_it(ran, code):
    run, shape = ran(f"{code}\n{MODEL}"), shape_with(code)
    for axis, size in enumerate(shape):
        telling = [name for name in SETTINGS if shape_with(code, **{name: 5})[axis] != size]
        assert named(run, f"data:{axis}") == "".join(telling), run.why(f"data:{axis}")


@pytest.mark.parametrize(
    "code",
    [
        "x = np.unique(rng.randint(0, A, (B, 50)))",
        "x = np.pad(np.ones(2), 1) * A",
        "n = A if rng.rand() > 0.5 else B\nx = np.ones(n)",
        "n = A\nif rng.rand() < 2:\n    n = int('4')\nx = np.ones(n)",
        "x = [1.0 for _ in range(A)][:2] + [0.0] * 2 if A else None",
        "x = [k for k in range(A) if k < 9]",
        "x = [0.0 for _ in range(A)]\nx.append(1.0)\nx.pop()",
    ],
)
def test_a_setting_that_may_only_happen_to_fit_is_not_named(ran, code):
    run = ran(f"{code}\n{MODEL}")
    assert run.why("data").shape == (4,) and named(run, "data:0") == ""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = mx.nd.ones((A, B, C)).transpose((2, 0, 1)) * 2", ["C", "A", "B"]),
        ("x = mx.nd.array(np.ones((A, B))).reshape((C, -1))", ["C", "ABC"]),
        (
            "x = mx.nd.FullyConnected(mx.nd.ones((A, B)), mx.nd.ones((4, 4)), num_hidden=C, no_bias=True)",
            ["A", "C"],
        ),
        (
            "x = next(iter(DataLoader(ArrayDataset(np.ones((9, A), 'f'), np.ones((9, B), 'f')), C)))[1]",
            ["C", "B"],
        ),
        (
            "x = next(iter(DataLoader(ArrayDataset(mx.nd.ones((99, A, B)), np.ones(99)), 70)))[0]",
            ["", "A", "B"],
        ),
        ("x = next(iter(DataLoader(np.ones((9, A), 'f'), batch_size=B)))", ["B", "A"]),
        ("x = next(mx.io.NDArrayIter(np.ones((9, A)), np.ones((9, B)), C)).label[0]", ["C", "B"]),
        (
            "x = next(mx.io.NDArrayIter({'p': np.ones((9, A)), 'q': np.ones((9, B))}, None, C)).data[1]",
            ["C", "B"],
        ),
        ("x = T.Compose([T.Resize((A, B)), T.ToTensor()])(mx.nd.ones((9, 9, C)))", ["C", "B", "A"]),
        ("x = T.Compose([T.Resize(9), T.CenterCrop((A, B))])(mx.nd.ones((7, 7, C)))", ["B", "A", "C"]),
    ],
)
def test_an_axis_is_followed_through_ops_loaders_and_transforms(ran, code, expected):
    imports = "DataLoader, ArrayDataset = mx.gluon.data.DataLoader, mx.gluon.data.ArrayDataset\n"
    imports += "T = mx.gluon.data.vision.transforms\n"
    run = ran(f"{imports}{code}\nnet = mx.gluon.nn.Activation('relu')\nnet(x)\n")
    assert [named(run, f"net:{axis}") for axis in range(len(expected))] == expected, run.why("net")


def test_a_short_last_batch_does_not_blame_the_batch_size(ran):
    source = (
        "x = list(mx.gluon.data.DataLoader(np.ones((7, 2), 'f'), A))[1]\nnet = mx.gluon.nn.Flatten()\nnet(x)"
    )
    (stop,) = stops(ran(source), "data:0")
    assert (stop.value, stop.reason) == (3, "what is left of the data, in batches of 4")


@pytest.mark.parametrize("hybridize", [False, True])
def test_settings_of_layers_and_ops(ran, hybridize):
    run = ran(f"""
class Net(mx.gluon.HybridBlock):
    def __init__(self, inputs, hidden, heads):
        super().__init__()
        self.heads = heads
        self.dense = mx.gluon.nn.Dense(2 * hidden, in_units=inputs)

    def hybrid_forward(self, F, x):
        return F.reshape(self.dense(x), (0, self.heads, -1))

net = Net(A, B, C)
net.initialize()
net.hybridize({hybridize})
net(mx.nd.ones((D, 4)))
""")
    questions = "dense.weight:0", "dense.weight:1", "dense:1", "net:0", "net:1"
    assert [named(run, each) for each in questions] == ["B", "A", "B", "D", "C"]


@pytest.mark.parametrize(
    "binding",
    [
        "out.simple_bind(mx.cpu(), data=(A, B))",
        "mx.mod.Module(out, label_names=None).bind([('data', (A, B))])",
        "it = mx.io.NDArrayIter(np.ones((9, B)), None, A)\n"
        "mx.mod.Module(out, label_names=None).bind(it.provide_data)",
    ],
)
def test_the_shape_that_a_symbol_is_bound_to(ran, binding):
    run = ran(f"out = mx.sym.FullyConnected(mx.sym.var('data'), num_hidden=C, name='fc')\n{binding}\n")
    assert [named(run, each) for each in ("data:0", "data:1", "fc:1")] == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("code", "title", "line"),
    [
        ("KIND = 'int32'\nx = np.ones((9, 2)).astype(KIND)[:, ::-1]", "KIND", 6),
        ("KIND = np.float16\nx = np.ones((9, 2), dtype=KIND).T", "KIND", 6),
        ("KIND = 'float64'\nx = rng.rand(9, 2)", "rand", 7),
    ],
)
def test_a_dtype(ran, code, title, line):
    run = ran(
        f"{code}\nnet = mx.gluon.nn.Flatten()\nfor batch in mx.gluon.data.DataLoader(x, 2):\n    net(batch)\n"
    )
    last = stops(run, "net:dtype")[-1]
    assert (last.title, last.site.line) == (title, line)
    assert f"its dtype is {last.value}" in str(run.why("net:dtype"))
