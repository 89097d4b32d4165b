"""The scheduler's decisions: a case for each reason, and that they account for every op and launch."""

from collections import Counter

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import sym
from runtime.core import events
from runtime.core.compile import decision_text, decompose
from runtime.core.execute import compiled
from runtime.core.targets.cpu import generator
from tests.kernels.compiler_log import decisions, recorded, unprefixed
from tests.kernels.conftest import Function
from tests.kernels.test_random_graphs import SHAPES, random_function

X, W = (24, 24), (24, 24)


@mx.operator.register("fusion_test_same")
class SameProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        class Same(mx.operator.CustomOp):
            def forward(self, is_train, req, in_data, out_data, aux):
                self.assign(out_data[0], req[0], in_data[0])

        return Same()


def dense(F, x, w, name="layer"):
    return F.FullyConnected(x, w, num_hidden=24, no_bias=True, name=name)


def twice(first, second, value):
    return first(value), second(value)


def long_chain(F, x, w):
    for number in range(200):
        x = F.tanh(x, name=f"op{number}")
    return x


# Each is about the op named "op": a function of (F, x, w), and some of the words that it must be given.
OPS = {
    "runs-python": (lambda F, x, w: F.Custom(x, op_type="fusion_test_same", name="op") + w, "Python"),
    "control-flow": (lambda F, x, w: F.contrib.foreach(lambda a, s: (a + s, s), x, w)[0], "body"),
    "dynamic-shape": (
        lambda F, x, w: F.contrib.boolean_mask(x, w.sum(1) > 0, name="op"),
        "depends on values",
    ),
    "sparse": (lambda F, x, w: F.dot(F.cast_storage(x, "csr", name="op"), F.transpose(w)), "sparse"),
    "updates-inputs": (
        lambda F, x, w: F.multi_sgd_update(x * 2, w, lrs=(0.1,), wds=(0,), num_weights=1, name="op"),
        "overwrites",
    ),
    "unsupported-dtype": (lambda F, x, w: F.abs(x.astype("int32"), name="op"), "works on int32"),
    "draws": (lambda F, x, w: F.Dropout(x, mode="always", name="op"), "seed"),
    "no-kernel": (lambda F, x, w: F.sort(x, name="op"), "no kernel for sort"),
    "view": (lambda F, x, w: F.transpose(x, name="op") + w, "strides"),
    "no-work": (lambda F, x, w: F.Dropout(x, name="op") + w, "changes nothing"),
    "constant": (lambda F, x, w: F.broadcast_add(x, F.exp(F.arange(24), name="op")), "constants"),
    "common-subexpression": (lambda F, x, w: F.exp(x, name="one") * F.exp(x, name="op"), "repeats `one`"),
    "dead-code": (lambda F, x, w: F.zeros_like(F.exp(x, name="op")) + w, "no result needs"),
    "starts-region": (lambda F, x, w: F.relu(dense(F, x, w, "op")), "ops that follow"),
    "epilogue": (lambda F, x, w: F.tanh(F.relu(dense(F, x, w), name="op")), "as `layer` stores"),
    "elementwise": (lambda F, x, w: F.tanh(F.exp(x, name="op"), name="end"), "one pass with `end`"),
    "is-output": (lambda F, x, w: F.exp(x, name="op"), "leaves the program"),
    "also-output": (
        lambda F, x, w: twice(lambda y: y, lambda y: F.tanh(y, name="a"), F.exp(x, name="op")),
        "`a` reads",
    ),
    "kept-for-gradient": (lambda F, x, w: F.exp(x, name="op") + w, "backward pass"),
    "several-readers": (
        lambda F, x, w: twice(
            lambda y: F.tanh(y, name="a"), lambda y: F.relu(y, name="b"), F.exp(x, name="op")
        ),
        "`a` and `b`",
    ),
    "is-broadcast": (
        lambda F, x, w: F.broadcast_add(x, F.exp(w.slice_axis(0, 0, 1), name="op"), name="a"),
        "`a` broadcasts",
    ),
    "second-layer": (
        lambda F, x, w: F.elemwise_add(dense(F, -x, w), F.relu(dense(F, x, w, "other"), name="op"), name="a"),
        "`a` already follows",
    ),
    "read-as-array": (lambda F, x, w: dense(F, F.exp(x, name="op"), w), "`layer` needs"),
    "behind-a-view": (lambda F, x, w: F.relu(F.reshape(dense(F, x, w, "op"), (-1,), name="a")), "`a` parts"),
    "copies": (lambda F, x, w: F.exp(F.reshape(F.transpose(x), (-1,), name="op")), "copied"),
    "stores-itself": (lambda F, x, w: F.exp(F.concat(x, w, name="op")), "nothing after it"),
}


@pytest.fixture
def record(paths, tmp_path):
    return lambda *given, **options: recorded(paths, tmp_path / "run.hvtrace", *given, **options).log


@pytest.mark.parametrize("reason", OPS)
def test_an_op_is_given_its_reason(record, reason):
    function, words = OPS[reason]
    found = decisions(record(function, X, W, train=reason == "kept-for-gradient"))
    decision = found["_foreach0" if reason == "control-flow" else "op"]
    assert (decision.reason, decision.accepted) == (reason, reason not in decision_text.REFUSALS)
    assert words in unprefixed(decision.details["text"])
    assert ("kernel" in decision.details) == (reason in decision_text.JOINED | decision_text.ENDS)


def test_a_long_chain_is_cut_where_the_decisions_say(record, paths):
    found = Counter(each.reason for each in decisions(record(long_chain, X, W)).values())
    assert found["chain-is-full"] == len(paths.kernels) - 1 > 0


def test_a_gradient_on_the_reference_is_told(record, paths):
    found = decisions(record(lambda F, x: F.exp(F.sort(x, name="a"), name="b"), X, train=True))
    assert "reference" in paths.launched[-1]
    assert "gradient" in found["a"].details and "gradient" not in found["b"].details


def fail(*ignored):
    raise RuntimeError("out of order")


def read_a_value(F, op, env, data):
    return data.handle.item()


def keep_state(F, x):
    return F.BatchNorm(x, *[F.mean(x, 0) + each for each in range(4)])


GRAPHS = {
    "not-hot": {"mode": "auto"},
    "switched-off": {"mode": "reference"},
    "watched": {"values": True},
    "layer-dtype": {"function": lambda F, x: dense(F, x, x), "x": np.ones(X)},
    "keeps-state": {"function": keep_state, "train": True},
    "empty": {"function": lambda F, x: F.exp(x), "x": np.ones((0, 3), "float32")},
    "too-large": {"patches": [(decompose, "MOST_CALLS", 0)]},
    "no-compiler": {
        "patches": [
            (generator, "compiler", lambda vectors: None),
            (generator, "generator", generator.generator.__wrapped__),
        ]
    },
}


@pytest.mark.parametrize("reason", GRAPHS)
def test_a_graph_that_runs_op_by_op_says_why(record, paths, monkeypatch, reason):
    options = dict(GRAPHS[reason])
    for patch in options.pop("patches", ()):
        monkeypatch.setattr(*patch)
    log = record(options.pop("function", lambda F, x: F.exp(x) + 1), options.pop("x", X), **options)
    (told,) = log.events_of(events.GraphInterpreted)
    assert (told.reason, told.training) == (reason, options.get("train", False)) and told.details["advice"]
    assert told.nodes == [each.id for each in log.graphs[told.graph].ops]
    assert not log.events_of(events.GraphCompiled)


def told_of(tmp_path, work):
    with hybridviz.record(tmp_path / "run.hvtrace"):
        work()
    return hybridviz.load(tmp_path / "run.hvtrace").log.events_of(events.GraphInterpreted)


def hybridized(function, **options):
    net = Function(function)
    net.hybridize(**options)
    return net


def test_shapes_that_do_not_repeat_are_named(paths, tmp_path):
    net = hybridized(lambda F, x: F.exp(x))
    with paths.using("auto"):
        while not paths.finished:
            net(mx.nd.ones((256, 256)))
        assert [each.reason for each in told_of(tmp_path, lambda: net(mx.nd.ones(2)))] == ["new-shapes"]


def test_a_failure_to_compile_is_quoted(paths, tmp_path, monkeypatch):
    monkeypatch.setattr(compiled.CompiledGraph, "_compile", fail)
    net = hybridized(lambda F, x: F.exp(x), backend="fuse")
    with paths.using("auto"), pytest.warns(UserWarning, match="compiling failed"):
        (told,) = told_of(tmp_path, lambda: net(mx.nd.ones(2)))
    assert told.reason == "failed" and "out of order" in told.details["text"]


def test_values_that_spoil_winograd_are_named(record, paths):
    def convolve(F, x, w):
        return F.Convolution(x, w, kernel=(3, 3), pad=(1, 1), num_filter=32, no_bias=True)

    log = record(convolve, paths.array((1, 32, 16, 16), spoiled=True), (32, 32, 3, 3))
    assert [each.reason for each in log.events_of(events.GraphInterpreted)] == ["disowned"]


def test_inputs_on_two_devices_are_named(paths, tmp_path):
    symbol, arrays = (
        sym.Group([sym.var("x") + 1, sym.var("y") + 1]),
        {"x": mx.nd.ones(2), "y": mx.nd.ones(2, mx.cpu(1))},
    )
    with paths.using("tuned"):
        found = told_of(tmp_path, lambda: symbol.bind(mx.cpu(), arrays).forward())
    assert [each.reason for each in found] == ["several-devices"]


def test_an_op_that_reads_a_value_is_named(record, monkeypatch):
    monkeypatch.setattr(decompose, "decomposition_of", lambda kind: read_a_value)
    log = record(lambda F, x: F.exp(x), X)
    assert [each.reason for each in log.events_of(events.GraphInterpreted)] == ["reads-a-value"]


def test_every_reason_has_a_case():
    apart = {"chain-is-full", "new-shapes", "failed", "disowned", "several-devices", "reads-a-value"}
    assert {*OPS, *GRAPHS, *apart} == set(decision_text.WORDS)


def with_refusals(seed):
    inner = random_function(seed, 10)

    def function(F, x, *others):
        first, second = inner(F, F.Dropout(x, 0.2) if seed % 2 else F.sort(x), *others)
        return F.Dropout(first, 0.5) + 1, second, x, F.reshape(x, (-1,))

    return function


@pytest.mark.parametrize("train", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_decisions_account_for_every_op_and_launch(record, paths, seed, train):
    log = record(with_refusals(seed) if seed % 3 else random_function(seed), *SHAPES, train=train)
    (program,) = log.events_of(events.GraphCompiled)
    decided, regions = log.events_of(events.PartitionDecided), log.events_of(events.RegionFormed)
    assert [names for names in (program.weights, program.forward, program.backward) if names] == [
        names for names in paths.launched if names
    ]
    graph = log.graphs[program.graph]
    needed, stack = set(), [value.node for value in graph.outputs]
    while stack:
        if (node := stack.pop()).role is None and node.id not in needed:
            needed.add(node.id)
            stack += [value.node for value in node.inputs]
    assert Counter(each.node for each in decided) == Counter(needed) == Counter(program.nodes)
    shares = [each.launches for each in regions] + [each.details.get("launches", []) for each in decided]
    assert Counter(name for names in shares for name in names) == Counter(program.forward)
    region_of = {node: each for each in regions for node in each.nodes}
    assert len(region_of) == sum(len(each.nodes) for each in regions)
    for each in decided:
        launches = (
            region_of[each.node].launches if each.node in region_of else each.details.get("launches", [])
        )
        assert (each.details.get("kernel") if each.accepted else "reference") in (launches or [None])
        if each.reason == "no-work":
            assert graph.nodes[each.node].op == "Dropout"


def test_optimize_for_compiles_before_any_call(paths, tmp_path):
    with paths.using("auto"), hybridviz.record(tmp_path / "run.hvtrace"):
        Function(lambda F, x: F.exp(x) + 1).optimize_for(mx.nd.ones(X), backend="MKLDNN")
    (program,) = hybridviz.load(tmp_path / "run.hvtrace").log.events_of(events.GraphCompiled)
    assert program.forward == ["loop"] and not paths.launched


def test_constants_are_computed_once(paths):
    def work():
        net = hybridized(lambda F, x: F.broadcast_add(x, F.exp(F.arange(5)) * 2))
        return [net(mx.nd.ones((3, 5))) for _ in range(3)]

    paths.agree(work)
    assert paths.launched[1:] == [["loop"]] * 3


def test_a_layer_with_its_norm_and_activation_is_spelled_as_mxnet_does():
    layer = sym.Convolution(sym.var("x"), kernel=(1, 1), num_filter=3)
    symbol = sym.Activation(sym.BatchNorm(layer), "relu") + sym.var("y")
    text = symbol.get_backend_symbol("MKLDNN").tojson()
    assert text.count('"op": "_sg_mkldnn_conv"') == 1
    shapes = symbol.infer_shape(x=(1, 3, 2, 2))
    names = symbol.list_arguments() + symbol.list_auxiliary_states()
    arrays = {name: mx.nd.random.uniform(shape=shape) for name, shape in zip(names, shapes[0] + shapes[2])}
    np.testing.assert_allclose(*[x.eval(**arrays)[0].asnumpy() for x in (symbol, sym.load_json(text))], 1e-5)
