"""The entry points, what they record, and the interface for users' backends."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime.core.errors import BadArgument, DtypeConflict, MXNetError, ShapeConflict, Unsupported
from runtime.partition import accept, reject

nn = mx.gluon.nn
SAMPLE = Path(__file__).parents[2] / "sample_models" / "own_backend.py"


@pytest.fixture
def calls():
    """Registers "counting", which takes relu and lists the `label` of each call."""
    calls = []

    @mx.partition.backend("counting")
    class Counting:
        def __init__(self, label="plain"):
            self.label = label

        def judge(self, node):
            return accept() if node.op == "relu" else reject("other")

        def compile(self, region):
            return lambda x: calls.append(self.label) or np.maximum(x, 0)

    return calls


def relu_block():
    return nn.HybridLambda(lambda F, x: F.relu(x) + 1)


X = [[-1.0, 2.0]]


def test_every_entry_point_reaches_the_backend(calls):
    x, symbol = mx.nd.array(X), mx.sym.relu(mx.sym.var("x")) + 1
    first, second, third = relu_block(), relu_block(), relu_block()
    first.optimize_for(x, backend="counting", label="optimize_for", static_alloc=True)
    second.hybridize(backend="COUNTING", backend_opts={"label": "hybridize"})
    third.hybridize()
    third(x)
    third.hybridize(backend="counting", clear=False)
    symbols = symbol.get_backend_symbol("counting"), symbol.optimize_for("counting", {"x": x}, label="symbol")
    for out in [first(x), second(x), third(x), *(each.eval(x=x)[0] for each in symbols)]:
        assert out.asnumpy().tolist() == [[1, 3]]
    assert calls == ["optimize_for", "hybridize", "plain", "plain", "symbol"]
    first.hybridize()
    first(x)
    assert len(calls) == 5


def test_the_environment_names_a_default(calls, monkeypatch):
    x, symbol, block = mx.nd.array(X), mx.sym.relu(mx.sym.var("x")), relu_block()
    monkeypatch.setenv("MXNET_SUBGRAPH_BACKEND", "counting")
    block(x)
    assert not calls
    block.hybridize()
    block(x)
    executor = symbol.bind(mx.cpu(), {"x": x})
    executor.forward()
    assert len(calls) == 2 and list(executor.output_dict) == symbol.list_outputs()
    monkeypatch.setenv("MXNET_SUBGRAPH_BACKEND", "NONE")
    symbol.eval(x=x)
    assert len(calls) == 2
    monkeypatch.setenv("MXNET_SUBGRAPH_BACKEND", "TensorRT")
    with pytest.raises(Unsupported, match="'TensorRT' in MXNET_SUBGRAPH_BACKEND"):
        symbol.eval(x=x)


def test_numpy_flavour_and_copies_survive(backend):
    mx.use_dialect("2.0")
    net, x = nn.Dense(2, activation="relu"), mx.np.ones((1, 3))
    net.initialize()
    wanted, names = net(x).asnumpy(), list(net.collect_params())
    net.optimize_for(x, backend=backend)
    for each in (net, pickle.loads(pickle.dumps(net))):
        assert type(each(x)) is mx.np.ndarray and list(each.collect_params()) == names
        np.testing.assert_allclose(each(x).asnumpy(), wanted, atol=1e-6)


def test_sizes_that_were_read_outside_a_region(backend):
    def function(F, x):
        return F.relu(F.Custom(x, op_type="partition_test_double").reshape((x.shape[1], -1)) + x.shape[0])

    net = nn.HybridLambda(function)
    net.hybridize(backend=backend)
    for rows, columns in [(2, 3), (4, 1)]:
        assert net(mx.nd.ones((rows, columns))).asnumpy().tolist() == [[2 + rows] * rows] * columns


def test_weights_written_through_shared_memory(backend):
    weight = np.ones((1, 2), "float32")
    symbol = mx.sym.FullyConnected(mx.sym.var("x"), mx.sym.var("w"), num_hidden=1, no_bias=True)
    arrays = {"x": mx.nd.ones((1, 2)), "w": mx.nd.from_numpy(weight[:])}
    executor = symbol.optimize_for(backend).bind(mx.cpu(), arrays)
    assert executor.forward()[0].asscalar() == 2
    weight *= 3
    assert executor.forward()[0].asscalar() == 6


def decisions(function, backend, tmp_path, dtype="float32"):
    with hybridviz.record(tmp_path / "run.hvtrace"):
        nn.HybridLambda(function).optimize_for(mx.nd.ones((1, 1, 3, 3), dtype=dtype), backend=backend)
    events = map(json.loads, (tmp_path / "run.hvtrace").read_text().splitlines())
    return {each["reason"]: each["details"]["text"] for each in events if "accepted" in each}


@pytest.mark.parametrize(
    ("function", "dtype", "reason", "words"),
    [
        (
            lambda F, x: F.Custom(x, op_type="partition_test_double"),
            "float32",
            "python-code",
            "runs Python code",
        ),
        (lambda F, x: F.linalg.gelqf(x), "float32", "no-onnx-op", "no counterpart of `_linalg_gelqf`"),
        (lambda F, x: F.random.uniform_like(x), "float32", "random", "our own random stream"),
        (lambda F, x: F.Deconvolution(x, x, kernel=(3, 3), num_filter=1), "float64", "dtype", "float64"),
        (lambda F, x: F.relu(x), "float16", "dtype", "float16"),
        (lambda F, x: F.contrib.box_nms(F.tile(x, (1, 2)), -1), "float32", "not-in-onnx", "negative overlap"),
        (
            lambda F, x: (y := F.relu(x)) + F.linalg.gelqf(y, name="odd")[0],
            "float32",
            "would-make-cycle",
            "odd`",
        ),
    ],
)
def test_onnx_runtime_records_the_condition_that_failed(function, dtype, reason, words, tmp_path):
    pytest.importorskip("onnxruntime")
    assert words in decisions(function, "onnxruntime", tmp_path, dtype)[reason]


def test_onnx_runtime_runs_inference_and_copies_resting_weights(monkeypatch):
    pytest.importorskip("onnxruntime")
    from runtime.core.onnx import files

    fed, session_for = [], files.session_for

    def counting(content):
        run = session_for(content)
        return lambda feeds: fed.append(len(feeds)) or run(feeds)

    monkeypatch.setattr(files, "session_for", counting)
    net, x = nn.Dense(1, in_units=2), mx.nd.ones((1, 2))
    net.initialize(mx.init.One())
    net.optimize_for(x, backend="onnxruntime")
    assert net(x).asscalar() == 2
    net.weight.data()[:] = 3
    assert [net(x).asscalar() for _ in range(10)] == [6] * 10
    with mx.autograd.record():
        net(x)
    assert fed == [1, *[3] * 8, 1, 1]


def test_onnx_runtime_leaves_errors_to_our_own_ops():
    pytest.importorskip("onnxruntime")
    net = nn.HybridLambda(lambda F, x: F.take(x, x, mode="raise"))
    net.optimize_for(mx.nd.zeros(2), backend="onnxruntime")
    with pytest.raises(MXNetError, match="do not fit a size of 2"):
        net(mx.nd.array([0, 7]))


def test_a_backend_sees_attributes_types_and_neighbours_and_may_refuse_a_region(tmp_path):
    seen = []

    @mx.partition.backend("looking")
    class Looking:
        def judge(self, node):
            (source,), (out,) = node.inputs, node.outputs
            users = [each.op for each in out.consumers]
            seen.append(
                (node.attrs.get("axis"), out.shape, out.dtype, source.producer and source.producer.op, users)
            )
            return accept()

        def compile(self, region):
            return reject("too-small", "{count} ops are not worth it", count=len(region.nodes))

    found = decisions(lambda F, x: F.softmax(F.flatten(x)), "looking", tmp_path)
    assert seen == [(None, (1, 9), "float32", None, ["softmax"]), (-1, (1, 9), "float32", "Flatten", [])]
    assert found == {"too-small": "2 ops are not worth it"}


@pytest.mark.parametrize(
    ("verdict", "function", "error", "words"),
    [
        (True, None, BadArgument, "must return accept"),
        (accept(), None, BadArgument, "must return a function"),
        (accept(), lambda x: x[0], ShapeConflict, r"the backend faulty gave \(2,\) for"),
        (accept(), lambda x: x.astype("float64"), DtypeConflict, "gave float64"),
        (accept(), lambda x: [x, x], BadArgument, "gave 2 arrays"),
        (accept(), lambda x: np.negative(x, out=x), ValueError, "read-only"),
    ],
)
def test_a_faulty_backend_is_named(verdict, function, error, words):
    members = {"judge": lambda self, node: verdict, "compile": lambda self, region: function}
    mx.partition.backend("faulty")(type("Faulty", (), members))
    net = relu_block()
    net.hybridize(backend="faulty")
    with pytest.raises(error, match=words):
        net(mx.nd.array(X))


def test_wrong_names_and_options(calls):
    with pytest.raises(Unsupported, match="Did you mean 'fuse'"):
        relu_block().hybridize(backend="fused")
    for backend in ("fuse", "counting", None):
        with pytest.raises(BadArgument, match="colour"):
            relu_block().hybridize(backend=backend, colour="red")
    with pytest.raises(BadArgument, match="built-in"):
        mx.partition.backend("MKLDNN")
    with pytest.raises(BadArgument, match="needs a method judge"):
        mx.partition.backend("empty")(type("Empty", (), {}))
    with pytest.raises(BadArgument, match="do not suit the details"):
        reject("why", "{missing}", other=1)


def test_show_leads_with_the_verdict_on_the_sample(command):
    done = command("show", SAMPLE)
    assert "unchanged: True" in done.stderr
    verdict, refusal = done.stdout.splitlines()[:2]
    assert "5 of 6 ops" in verdict and "2 regions" in verdict and "2 transfers" in verdict
    assert "there is no function for `FullyConnected`" in refusal
