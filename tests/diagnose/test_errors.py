"""Errors other than shapes, beyond the catalogue's one example of each."""

import inspect
from types import SimpleNamespace

import pytest

import runtime as mx
from hybridviz.diagnose import rules
from hybridviz.session import signatures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MISTAKES = {
    "never initialized": (
        "not-initialized",
        """
        net = nn.Dense(2)  # <- here
        net(mx.nd.ones((1, 3)))
        """,
    ),
    "layer made in forward": (
        "not-initialized",
        """
        class Net(gluon.Block):
            def forward(self, x):
                return nn.Dense(2)(x)  # <- here

        net = Net()
        net.initialize()
        net(mx.nd.ones((1, 3)))
        """,
    ),
    "appended to a list": (
        "hidden-member",
        """
        class Net(gluon.HybridBlock):
            def __init__(self):
                super().__init__()
                self.cells = []
                for _ in range(2):
                    self.cells.append(nn.Dense(2))  # <- here

            def hybrid_forward(self, F, x):
                return self.cells[0](x)

        net = Net()
        net.initialize()
        net(mx.nd.ones((1, 3)))
        """,
    ),
    "saved too early": (
        "parameter-not-ready",
        """
        net = nn.Dense(2)
        net.initialize()
        net.save_parameters("net.params")  # <- here
        """,
    ),
    "unused layer is trained": (
        "stale-gradient",
        """
        class Net(gluon.Block):
            def __init__(self):
                super().__init__()
                self.used = nn.Dense(2)
                self.spare = nn.Dense(2, in_units=2)  # <- here

            def forward(self, x):
                return self.used(x)

        net = Net()
        net.initialize()
        trainer = gluon.Trainer(net.collect_params(), "sgd")
        with autograd.record():
            loss = net(mx.nd.ones((1, 3)))
        loss.backward()
        trainer.step(1)
        """,
    ),
    "backward twice": (
        "not-recorded",
        """
        x = mx.nd.ones(2)
        x.attach_grad()
        with autograd.record():
            y = x * x
        y.backward()
        y.backward()  # <- here
        """,
    ),
    "float64 labels": (
        "dtype-conflict",
        """
        net = nn.Dense(1)
        net.initialize()
        labels = mx.nd.ones((4, 1), dtype="float64")  # <- here
        gluon.loss.L2Loss()(net(mx.nd.ones((4, 2))), labels)
        """,
    ),
    "half model, single data": (
        "dtype-conflict",
        """
        net = nn.Dense(1)
        net.initialize()
        net.cast("float16")
        x = mx.nd.ones((4, 2))  # <- here
        net(x)
        """,
    ),
    "cast inside a block": (
        "dtype-conflict",
        """
        class Net(gluon.HybridBlock):
            def hybrid_forward(self, F, x):
                mask = (x > 0).astype("int32")  # <- here
                return x * F.relu(mask)

        net = Net()
        net.hybridize()
        net(mx.nd.ones(2))
        """,
    ),
    "data on another device": (
        "device-conflict",
        """
        net = nn.Dense(1)
        net.initialize()
        x = mx.nd.ones((4, 2)).as_in_context(mx.cpu(1))  # <- here
        net(x * 2)
        """,
    ),
    "NumPy array deep inside": (
        "kind-mismatch",
        """
        import numpy

        class Net(gluon.HybridBlock):
            def hybrid_forward(self, F, x):
                return F.relu(x)

        Net()(numpy.ones(2))  # <- here
        """,
    ),
    "no F": (
        "hybrid-forward-signature",
        """
        class Net(gluon.HybridBlock):
            def hybrid_forward(self, x):  # <- here
                return x

        Net()(mx.nd.ones(2))
        """,
    ),
    "a layer more than was saved": (
        "checkpoint-mismatch",
        """
        net = nn.Sequential()
        net.add(nn.Dense(2, in_units=2))
        net.initialize()
        net.save_parameters("net.params")
        net.add(nn.Dense(3))
        net.load_parameters("net.params")  # <- here
        """,
    ),
    "wrapped in another exception": (
        "parameter-not-ready",
        """
        net = nn.Dense(2)
        net.initialize()
        try:
            net.weight.data()  # <- here
        except Exception as error:
            raise RuntimeError("cannot report") from error
        """,
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_blames_the_line_to_change(run_source, name):
    code, source = MISTAKES[name]
    run_source(source).only(code)


def test_names_the_likely_renaming(run_source):
    source = """
    def build(name):
        net = gluon.Block()
        setattr(net, name, nn.Dense(2, in_units=3))
        net.initialize()
        return net

    build("scorer").save_parameters("net.params")
    build("ranker").load_parameters("net.params")  # <- here
    """
    assert "scorer → ranker" in run_source(source).only("checkpoint-mismatch").message


def test_an_exception_that_the_script_catches_is_no_error(run_source):
    source = """
    net = nn.Dense(2, in_units=5)
    net.initialize()
    try:
        net(mx.nd.ones((1, 3)))
    except mx.MXNetError:
        net(mx.nd.ones((1, 5)))
    """
    assert run_source(source).run.findings == []


def test_a_caught_refusal_does_not_explain_a_later_error(run_source):
    source = """
    class Net(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            hasattr(x, "shape")
            return F.relu(x).reshape((7,))  # <- here

    net = Net()
    net.hybridize()
    net(mx.nd.ones(2))
    """
    run_source(source, strict=True).only("shape-conflict")


def test_a_fault_in_a_package_also_shows_the_users_line(run_source, tmp_path, monkeypatch):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "their_layers.py").write_text(
        "import mxnet as mx\n\ndef join(x):\n    return mx.nd.concat(x, dim=5)\n"
    )
    monkeypatch.syspath_prepend(folder)
    outcome = run_source("import their_layers\ntheir_layers.join(mx.nd.ones(2))  # <- here\n")
    (finding,) = outcome.loud
    places = {
        (each.site.file.rpartition("/")[2], each.site.line) for each in (finding.cause, *finding.related)
    }
    assert places == {("their_layers.py", 4), ("model0.py", *outcome.marked)}


def test_a_rule_that_crashes_does_not_hide_the_error(run_source, monkeypatch):
    monkeypatch.setattr(rules, "_error_rules", [(0, (), lambda failure: 1 / 0)])
    monkeypatch.setattr(rules, "_run_rules", [lambda log: 1 / 0])
    error, *crashes = run_source("mx.nd.ones(2) + mx.nd.ones(3)").run.findings
    assert "ShapeConflict" in error.title
    assert [each.code for each in crashes] == ["rule-crashed"] * 2


def test_without_the_debugger_the_exception_names_the_cause(run_source):
    source = """
    first = nn.Conv2D(8, 1)
    second = nn.Conv2D(8, 1, in_channels=4)
    net = nn.HybridSequential()
    net.add(first, second)
    net.initialize()
    net.hybridize()
    net(mx.nd.ones((1, 3, 4, 4)))
    """
    message = str(run_source(source).error)
    assert "model0.py:6" in message
    assert "model0.py:7" in message


@pytest.mark.parametrize("exported", ["first", "twin", "parent"])
def test_a_failed_export_blames_what_forced_that_block_to_run_eagerly(run_source, exported):
    outcome = run_source(f"""
        class Limit(gluon.HybridBlock):
            def hybrid_forward(self, F, x):
                return x / 2 if x.max() > 1 else x  # <- here

        class Other(gluon.HybridBlock):
            def hybrid_forward(self, F, x):
                return x * x.sum().asscalar()

        first, twin, parent, unrelated = Limit(), Limit(), nn.HybridSequential(), nn.HybridSequential()
        parent.add(Limit())
        unrelated.add(Other())
        for net in (parent, first, twin, unrelated):
            net.hybridize()
            net(mx.nd.ones(2))
        {exported}.export("net")
    """)
    (finding,) = [each for each in outcome.loud if each.code == "nothing-to-export"]
    assert {finding.cause.site.line} == outcome.marked


def test_a_layers_arguments_are_not_read_from_its_new(monkeypatch):
    """Python 3.11.2 gives a class the signature of the `__new__` that it inherits."""
    monkeypatch.setattr(mx.gluon.nn.Conv2D, "__signature__", inspect.Signature(), raising=False)
    layer = SimpleNamespace(cls="Conv2D", bases=[])
    assert signatures.layer_arguments(layer)[:4] == ["channels", "kernel_size", "strides", "padding"]
