"""Programs that run, but not as their authors think; and their healthy twins, which must stay quiet."""

import textwrap

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def twice(forward, between="", before=""):
    """A hybridized block that is called, and called twice more after `between`."""
    return "\n".join(
        [
            textwrap.dedent(before),
            "class Net(gluon.HybridBlock):",
            "    def __init__(self):",
            "        super().__init__()",
            "        self.scale, self.steps, self.gains, self.table = 1, 0, [1, 2], None",
            "        self.body = nn.HybridSequential()",
            "        self.body.add(nn.Dropout(0.5))",
            "        self.body.act = nn.Activation('relu')",
            "    def hybrid_forward(self, F, x):",
            textwrap.indent(textwrap.dedent(forward), " " * 8),
            "net, x = Net(), mx.nd.ones(3)",
            "net.hybridize()",
            "net(x)",
            textwrap.dedent(between),
            "net(x), net(x)",
        ]
    )


STALE = {
    "counter": twice("self.steps += 1  # <- here\nreturn x * self.steps"),
    "list": twice("return x * self.gains[0]  # <- here", "net.gains[0] = 5"),
    "global": twice("return x * SCALE  # <- here", "SCALE = 2", "SCALE = 1"),
    "settings object": twice(
        "return x * args.scale  # <- here",
        "args.scale = 2",
        "import types\nargs = types.SimpleNamespace(scale=1)",
    ),
    "replaced child": twice("return self.body(x)", "net.body.act = nn.Activation('tanh')  # <- here"),
    "built-in layer": twice("return self.body(x)", "net.body[0]._rate = 0.1  # <- here"),
    "mode": twice("return x * autograd.is_training()  # <- here", "with autograd.record():\n    net(x)"),
    "random draw": twice("return x * random.random()  # <- here", before="import random"),
}
FRESH = {
    "attribute that is not read": twice("return x * self.scale", "net.steps = 9"),
    "same value again": twice("return x * self.scale", "net.scale = 1.0"),
    "hybridized again": twice("return x * self.scale", "net.scale = 2\nnet.hybridize()"),
    "built lazily": twice("if self.table is None:\n    self.table = [3]\nreturn x * self.table[0]"),
    "mode that never changes": twice("return x * autograd.is_training()"),
    "layers that follow the mode": twice("return self.body(x)", "with autograd.record():\n    net(x)"),
    "other field": twice(
        "return x * args.scale",
        "args.epoch = 2",
        "import types\nargs = types.SimpleNamespace(scale=1, epoch=1)",
    ),
    "hook on the outermost block": twice("return self.body(x)", "net.register_forward_hook(lambda *_: None)"),
    "detached hook": twice("return self.body(x)", "net.body.register_forward_hook(lambda *_: None).detach()"),
    "direct child": twice("return self.body(x)", "net.body = nn.Activation('tanh')"),
}


@pytest.mark.parametrize("name", STALE)
def test_a_stale_trace_is_reported_once(run_source, name):
    run_source(STALE[name]).only("stale-trace")


@pytest.mark.parametrize("name", FRESH)
def test_no_false_alarm(run_source, name):
    outcome = run_source(FRESH[name])
    assert (outcome.error, outcome.loud) == (None, [])


def test_a_retrace_says_that_it_sees_a_changed_attribute(run_source):
    source = twice(
        "return x * self.scale * len(range(x.shape[0]))", "net.scale = 2  # <- here\nx = mx.nd.ones(4)"
    )
    assert "new trace" in run_source(source).only("stale-trace").title


def test_retracing_that_keeps_on_is_a_warning(run_source):
    source = twice("return x * int(x.shape[0])  # <- here", "[net(mx.nd.ones(n)) for n in range(4, 20)]")
    assert "now 4, before 3" in run_source(source).only("retraced").message


TRAINING = """
net = nn.Sequential()
net.add(nn.Dense(2), nn.Dense(1))
other = nn.Dense(1)
net.initialize(), other.initialize()
{setup}
for _ in range(3):
    with autograd.record():
        loss = other(net(mx.nd.ones((1, 3))))
    loss.backward()
    {step}
"""
STEP = "trainer.step(1)"
OWN = "trainer = gluon.Trainer(net.collect_params(), 'sgd')"


@pytest.mark.parametrize(
    ("setup", "step"),
    [
        (f"{OWN}\nsecond = gluon.Trainer(other.collect_params(), 'sgd')", f"{STEP}; second.step(1)"),
        (f"{OWN}\nother.collect_params().setattr('grad_req', 'null')", STEP),
        (OWN, f"{STEP}; [p.set_data(p.data() - p.grad()) for p in other.collect_params().values()]"),
        ("trainer = gluon.Trainer([*net[1].params.values(), *other.params.values()], 'sgd')", STEP),
    ],
    ids=["second trainer", "frozen", "by hand", "part of a model"],
)
def test_parameters_left_out_on_purpose_are_no_warning(run_source, setup, step):
    outcome = run_source(TRAINING.format(setup=setup, step=step))
    assert (outcome.error, outcome.loud) == (None, [])


def test_a_layer_added_after_the_trainer_was_made(run_source):
    setup = f"other = lambda x: x\n{OWN}  # <- here\nnet.add(nn.Dense(1))\nnet[2].initialize()"
    assert "net[2]" in run_source(TRAINING.format(setup=setup, step=STEP)).only("never-trained").title


@pytest.mark.parametrize(("formula", "warnings"), [("w + x", 0), ("w * x", 1), ("mx.nd.dot(w, x)", 1)])
def test_an_overwrite_matters_only_if_a_gradient_reads_it(run_source, formula, warnings):
    source = f"""
    w, x = mx.nd.ones(2), mx.nd.ones(2)
    w.attach_grad()
    with autograd.record():
        y = {formula}
    x += 1
    y.backward()
    """
    assert len(run_source(source).loud) == warnings


def test_moving_statistics_are_meant_to_be_overwritten(run_source):
    source = """
    net = nn.BatchNorm()
    net.initialize()
    with autograd.record():
        loss = net(mx.nd.ones((2, 3))) + net(mx.nd.zeros((2, 3)))
    loss.backward()
    """
    assert run_source(source).run.findings == []


class TestValues:
    def test_a_mask_of_infinities_is_no_fault(self, run_source):
        source = (
            "mx.nd.softmax(mx.nd.where(mx.nd.array([1, 0]), mx.nd.ones(2), mx.nd.full(2, -float('inf'))))"
        )
        assert run_source(source, values=True).run.findings == []

    def test_a_nan_in_the_data_is_traced_to_its_array(self, run_source):
        source = "x = mx.nd.array([1, float('nan')])  # <- here\nmx.nd.relu(x * 2)"
        assert "no op made" in run_source(source, values=True).only("first-nan").title

    def test_names_the_step_and_the_inputs(self, run_source):
        source = """
        net = nn.Dense(1, use_bias=False)
        net.initialize(mx.init.One())
        net.hybridize()
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-30})
        for level in (1, 50, 100):
            with autograd.record():
                loss = net(mx.nd.full((1, 1), level)).exp()  # <- here
            loss.backward()
            trainer.step(1)
        """
        message = run_source(source, values=True).only("first-nan").message
        assert all(part in message for part in ("exp", "infinity", "step 3", "max 100"))

    def test_nothing_is_watched_unless_asked(self, run_source):
        assert run_source("mx.nd.log(-mx.nd.ones(2))").run.findings == []


class TestCompare:
    TRAINED = """
    mx.random.seed(1)
    net = nn.HybridSequential()
    net.add(nn.Dense(4), nn.BatchNorm(), nn.Dropout(0.5))
    net.initialize()
    net.hybridize()
    seen = []
    net.register_forward_hook(lambda *_: seen.append(1))
    with autograd.record():
        outputs = [net(mx.nd.random.uniform(shape=(8, 3))).asnumpy() for _ in range(3)]
    outputs.append(net[1].running_mean.data().asnumpy())
    """

    def test_leaves_the_run_as_it_would_have_been(self, run_source):
        plain, compared = run_source(self.TRAINED), run_source(self.TRAINED, compare=True)
        assert compared.loud == []
        assert compared.scope["seen"] == plain.scope["seen"]
        for ours, theirs in zip(compared.scope["outputs"], plain.scope["outputs"], strict=True):
            np.testing.assert_array_equal(ours, theirs)

    def test_blames_an_op_that_only_eager_code_runs(self, run_source):
        outcome = run_source(twice("y = F.relu(x)\ny = y[0]  # <- here\nreturn y.sum()"), compare=True)
        (parted,) = [each for each in outcome.loud if each.code == "results-part"]
        assert {parted.cause.site.line} == outcome.marked
        assert "differ by up to 2" in parted.title

    def test_compares_the_partitioned_graph_too(self, run_source):
        source = (
            self.TRAINED.replace("net.hybridize()", "net.hybridize(backend='fuse')")
            + "net(mx.nd.ones((2, 3)))"
        )
        titles = [each.title for each in run_source(source, compare=True).run.findings]
        assert "the hybridized and partitioned results of net agree" in titles


@pytest.mark.parametrize(("call", "advice"), [("log(-x)", "positive"), ("exp(x * 100)", "maximum")])
def test_the_fix_for_a_fault_suits_its_op(run_source, call, advice):
    outcome = run_source(f"x = mx.nd.ones(2)\nmx.nd.{call}  # <- here", values=True)
    assert advice in outcome.only("first-nan").fixes[0].text
