"""Shape mistakes are blamed on the line to change, whichever way the model runs."""

import pytest

from hybridviz import InputError
from hybridviz.diagnose.edit_checks import try_edit

from .conftest import edited

MODES = pytest.mark.parametrize("mode", ["", "net.hybridize()"], ids=["eager", "hybridized"])


def indented(text):
    return "\n".join(" " * 8 + line.strip() for line in text.strip().splitlines())


def model(init, forward, data, mode):
    return (
        f"class Net(gluon.HybridBlock):\n    def __init__(self):\n        super().__init__()\n"
        f"{indented(init)}\n"
        f"    def hybrid_forward(self, F, x):\n{indented(forward)}\n"
        f"net = Net()\nnet.initialize()\n{mode}\nx = {data}\nnet(x)\n"
    )


MISTAKES = {
    "missing padding": (
        """self.a = nn.Conv2D(4, 5)  # <- here
        self.b = nn.Conv2D(4, 3, padding=1)""",
        "return self.b(self.a(x)) + x",
        "mx.nd.ones((1, 4, 12, 12))",
        "nn.Conv2D(4, 5, padding=2)",
    ),
    "declared features": (
        """self.a = nn.Conv2D(4, 3)
        self.b = nn.Dense(2, in_units=256)  # <- here""",
        "return self.b(self.a(x))",
        "mx.nd.ones((1, 3, 8, 8))",
        "nn.Dense(2, in_units=144)",
    ),
    "declared norm": (
        """self.a = nn.Conv2D(6, 1)
        self.b = nn.BatchNorm(in_channels=5)  # <- here""",
        "return self.b(self.a(x))",
        "mx.nd.ones((1, 3, 8, 8))",
        "nn.BatchNorm(in_channels=6)",
    ),
    "channels last": (
        "self.a = nn.Conv2D(4, 3, in_channels=3)",
        "return self.a(x)",
        "mx.nd.ones((1, 8, 9, 3))  # <- here",
        "x = mx.nd.ones((1, 3, 8, 9))",
    ),
    "no batch axis": (
        "self.a = nn.Conv2D(4, 3)",
        "return self.a(x)",
        "mx.nd.ones((3, 8, 8))  # <- here",
        "x = mx.nd.ones((3, 8, 8))[None]",
    ),
    "window too large": (
        """self.a = nn.MaxPool2D(4)
        self.b = nn.Conv2D(4, 5)  # <- here""",
        "return self.b(self.a(x))",
        "mx.nd.ones((1, 3, 12, 12))  # <- here",
        None,
    ),
    "reshape": (
        "self.a = nn.Conv2D(4, 3)",
        """y = self.a(x)
        return y.reshape((-1, 4 * 8 * 8))  # <- here""",
        "mx.nd.ones((1, 3, 8, 8))",
        None,
    ),
    "split": (
        "self.a = nn.Dense(10)  # <- here",
        "return F.split(self.a(x), num_outputs=3, axis=1)  # <- here",
        "mx.nd.ones((2, 4))",
        None,
    ),
    "concat axis": (
        "self.a = nn.Dense(10)",
        """y = self.a(x)
        return F.concat(x, y, dim=0)  # <- here""",
        "mx.nd.ones((2, 4))",
        "F.concat(x, y, dim=1)",
    ),
    "missing transpose": (
        "self.a = nn.Dense(6, flatten=False)",
        """y = self.a(x)
        return F.batch_dot(y, y)  # <- here""",
        "mx.nd.ones((2, 5, 4))",
        None,
    ),
    "flatten left on": (
        "self.a = nn.Dense(4)  # <- here",
        """y = self.a(x)
        return F.broadcast_add(y, x)""",
        "mx.nd.ones((2, 5, 4))",
        "nn.Dense(4, flatten=False)",
    ),
    "lost axis": (
        "pass",
        """mean = x.mean(axis=1)  # <- here
        return F.broadcast_sub(x, mean)""",
        "mx.nd.ones((2, 5))",
        None,
    ),
    "widths of two branches": (
        """self.a = nn.Dense(7)  # <- here
        self.b = nn.Dense(8)  # <- here""",
        "return self.a(x) * self.b(x)",
        "mx.nd.ones((2, 5))",
        None,
    ),
    "recurrent input size": (
        """self.a = nn.Embedding(10, 6)
        self.b = gluon.rnn.LSTM(4, input_size=5)  # <- here""",
        "return self.b(self.a(x))",
        "mx.nd.ones((3, 2))",
        "gluon.rnn.LSTM(4, input_size=6)",
    ),
}


@MODES
@pytest.mark.parametrize("name", MISTAKES)
def test_blames_the_line_to_change(run_source, name, mode):
    init, forward, data, fix = MISTAKES[name]
    finding = run_source(model(init, forward, data, mode)).only("shape-conflict")
    assert fix is None or finding.fixes[0].text == fix
    assert finding.fixes[0].edits


@MODES
@pytest.mark.parametrize("name", MISTAKES)
def test_the_first_edit_really_mends_the_script(run_source, name, mode):
    source = model(*MISTAKES[name][:3], mode)
    fixes = run_source(source).loud[0].fixes
    for fix in (each for each in fixes if each.checked or each is fixes[0]):
        assert run_source(edited(source, fix)).loud == []


@pytest.mark.parametrize(("rest", "is_checked"), [("", True), ("net(x).reshape((1, 256))", False)])
def test_a_fix_is_checked_only_if_nothing_else_can_fail(run_source, rest, is_checked):
    source = model(*MISTAKES["missing padding"][:3], "") + rest
    assert run_source(source).loud[0].fixes[0].checked == is_checked


def test_follows_an_argument_out_of_a_helper(run_source):
    source = """
    def block(channels, padding=0):
        return nn.Conv2D(channels, 3, padding=padding)

    good = block(3, padding=1)
    bad = block(3)  # <- here

    class Net(gluon.Block):
        def forward(self, x):
            return self.bad(self.good(x)) + x

    net = Net()
    net.good, net.bad = good, bad
    net.initialize()
    net(mx.nd.ones((1, 3, 8, 8)))
    """
    assert run_source(source).only("shape-conflict").fixes[0].text == "block(3, padding=1)"


@MODES
def test_shows_the_earlier_call_that_fixed_a_size(run_source, mode):
    source = f"""
    net = nn.Dense(2)
    net.initialize()
    {mode}
    net(mx.nd.ones((1, 12)))
    wide = mx.nd.ones((4, 13))  # <- here
    net(wide)
    """
    finding = run_source(source).only("shape-conflict")
    assert "expects 12 input features, but gets 13" in finding.title
    assert any(
        "earlier call" in each.label and each.site.line == finding.cause.site.line - 1
        for each in finding.related
    )


def test_follows_a_size_from_a_network_into_its_loss(run_source):
    source = """
    net = nn.Dense(5)  # <- here
    net.initialize()
    labels = mx.nd.ones((4, 3))  # <- here
    gluon.loss.L2Loss()(net(mx.nd.ones((4, 2))), labels)
    """
    assert {fix.text for fix in run_source(source).only("shape-conflict").fixes} >= {"nn.Dense(3)"}


def test_outside_any_block_blames_where_a_shape_was_decided(run_source):
    source = """
    a = mx.nd.ones((2, 3))
    b = mx.nd.ones((4, 5)).T  # <- here
    c = mx.nd.relu(b) + 1
    mx.nd.dot(a, c)
    """
    run_source(source).only("shape-conflict")


@pytest.mark.parametrize(
    "ask", ["infer_shape(data=(1, 3, 8, 8))", "simple_bind(mx.cpu(), data=(1, 3, 8, 8))"]
)
def test_symbolic_code(run_source, ask):
    source = f"""
    data = mx.sym.var("data")
    conv = mx.sym.Convolution(data, kernel=(3, 3), num_filter=3)  # <- here
    total = mx.sym.relu(conv) + data
    total.{ask}
    """
    assert "pad=(1, 1)" in run_source(source).only("shape-conflict").fixes[0].text


def test_an_infer_shape_override_that_is_wrong(run_source):
    source = """
    class Linear(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.w = gluon.Parameter("w", shape=(-1, 2), allow_deferred_init=True)

        def infer_shape(self, x):
            self.w.shape = (x.shape[0], 2)  # <- here

        def forward(self, x):
            return mx.np.dot(x, self.w.data())

    net = Linear()
    net.initialize()
    net.hybridize()
    net(mx.np.ones((3, 5)))
    """
    assert "(5, 2)" in run_source(source, mxnet="2.0").only("shape-conflict").fixes[0].text


def test_says_so_when_no_edit_helps(run_source):
    source = """
    class Net(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return F.dot(x, F.relu(x).flatten().expand_dims(0))  # <- here

    Net()(mx.nd.ones((2, 3, 5)))  # <- here
    """
    assert run_source(source).only("shape-conflict").fixes


class TestTry:
    @pytest.fixture
    def log(self, run_source):
        return run_source(model(*MISTAKES["missing padding"][:3], "net.hybridize()")).run.log

    @pytest.mark.parametrize("edit", ["a.padding=2", "net.a.kernel_size=1", "a.pad=(2, 2)"])
    def test_edits_that_work(self, log, edit):
        trial = try_edit(log, edit)
        assert trial.ok
        assert "(1, 4, 12, 12)" in str(trial)

    @pytest.mark.parametrize("edit", ["a.padding=1", "data=1,4,16,16", "b.channels=3"])
    def test_edits_that_do_not(self, log, edit):
        assert not try_edit(log, edit).ok

    def test_several_edits_together(self, log):
        assert try_edit(log, "a.padding=1", "a.kernel_size=3").ok

    @pytest.mark.parametrize(
        ("edit", "named"),
        [("a", "not an edit"), ("c.padding=1", "'c'"), ("a.padd=1", "padding"), ("data=big", "big")],
    )
    def test_bad_edits_are_named(self, log, edit, named):
        with pytest.raises(InputError, match=named):
            try_edit(log, edit)
