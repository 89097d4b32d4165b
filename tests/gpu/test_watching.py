"""`--values`, peeks and `--compare` on a GPU."""

import json

import pytest

import runtime as mx
from runtime.core.targets.cuda import code, multi_tensor
from runtime.core.watch import arrays, values
from tests.blocks import block_of
from tests.gpu.helpers import Recorded, drawn
from tests.gpu.simulated import machine

INF, NAN = float("inf"), float("nan")


@pytest.mark.parametrize("dtype", ["float16", "float32", "int32"])
@pytest.mark.parametrize("elements", [[0, 1, -2, 5], [NAN, INF, 0, -3], [NAN, -INF], []])
def test_statistics_match_the_hosts(gpu, elements, dtype):
    x = mx.np.array(elements, ctx=gpu).astype(dtype)
    found, wanted = values.statistics(x._handle), values.describe(x.asnumpy())
    assert found.pop("shape") == wanted.pop("shape")
    assert found == pytest.approx(wanted)


def test_values_are_measured_and_the_first_nan_is_found(gpu, tmp_path):
    block = block_of(lambda F, x: F.sqrt(x - 2) * 2)
    with Recorded(tmp_path, values=True) as log:
        for _ in range(4):
            block(drawn((40, 50), gpu))
    measured = log.of("OpMeasured")
    assert [each.outputs[0]["nan"] for each in measured] == [0, 2000, 2000] * 4
    assert all(each.seconds > 0 for each in measured)
    assert [each.op for each in log.of("FaultMade")] == ["sqrt"]


def test_watching_leaves_arrays_on_the_device(simulated, tmp_path):
    x = drawn((40, 50), simulated)
    with Recorded(tmp_path, values=True):
        block_of(lambda F, x: x + 1)(x)
    assert machine.counts["timed"] == 1
    assert machine.counts["downloaded"] < 20
    seen = arrays.answer({"do": "look", "array": 0, "index": [3]}, [arrays.Found("op", "x", x._handle)])
    assert machine.counts["downloaded"] < 70
    assert seen == arrays.look(x.asnumpy()[3])


def test_a_released_trace_with_cuda_graph_decisions_opens(command, script, tmp_path):
    """Its lines are those that the backend `cuda-graph` wrote."""
    pytest.importorskip("rich")
    source = """
        import mxnet as mx
        net = mx.gluon.nn.HybridLambda(lambda F, x: F.exp(F.sin(x)))
        net.hybridize()
        net(mx.nd.ones(2))
    """
    command("run", "--trace", trace := tmp_path / "old.hvtrace", script(source))
    lines = [json.loads(line) for line in trace.read_text().splitlines()]
    first, second = (each for each in lines if each["e"] == "node.added" and each["op"] in ("sin", "exp"))
    common = {"graph": first["graph"], "backend": "cuda-graph"}
    told = [
        {"node": first["id"], "accepted": True, "reason": "captured", "details": {"text": "it is replayed"}},
        {
            "node": second["id"],
            "accepted": False,
            "reason": "not-capturable",
            "details": {"text": "it waits"},
        },
    ]
    lines[-1:-1] = [{"e": "partition.decided", **common, **each} for each in told]
    lines[-1:-1] = [{"e": "region.formed", **common, "op": "CUDA graph", "nodes": [first["id"]]}]
    kept = [json.dumps(each, separators=(",", ":")) for each in lines if each["e"] != "graph.interpreted"]
    trace.write_text("\n".join([*kept, ""]))
    shown = command("show", trace)
    assert shown.returncode == 0
    assert "cuda-graph" in shown.stdout
    assert "it waits" in shown.stdout


def outcomes(log):
    return {(*each.ways, each.outcome, each.op) for each in log.of("Compared")}


def test_compare_agrees(gpu, replays, tmp_path):
    block = block_of(lambda F, x: F.softmax(x * 2) + 1)
    with Recorded(tmp_path, compare=True) as log:
        for _ in range(3):
            block(drawn((2, 3), gpu))
    pairs = [("eager", "hybridized"), ("hybridized", "replayed"), ("CPU", "GPU")]
    assert outcomes(log) == {(*pair, "agreed", None) for pair in pairs}
    assert replays


def test_compare_finds_a_wrong_replay(gpu, replays, tmp_path, monkeypatch):
    monkeypatch.setattr(multi_tensor, "copy", lambda gpu, pairs: [target.fill(0) for target, _ in pairs])
    block = block_of(lambda F, x: F.exp(x) + 1)
    with Recorded(tmp_path, compare=True) as log:
        for _ in range(4):
            block(drawn((2, 3), gpu))
    assert ("hybridized", "replayed", "parted") in {each[:3] for each in outcomes(log)}


def test_compare_finds_a_wrong_kernel(gpu, tmp_path, monkeypatch):
    monkeypatch.setitem(code.NEUTRAL, "add", 1.0)
    with Recorded(tmp_path, compare=True) as log:
        block_of(lambda F, x: F.softmax(x * 2) + 1)(drawn((2, 3), gpu))
    assert ("CPU", "GPU", "parted", "softmax") in outcomes(log)


def test_compare_leaves_the_cpu_out_when_a_graph_draws(gpu, tmp_path):
    with Recorded(tmp_path, compare=True) as log:
        block_of(lambda F, x: F.Dropout(x, mode="always"))(drawn((20,), gpu))
    assert outcomes(log) == {
        ("eager", "hybridized", "agreed", None),
        ("hybridized", "replayed", "agreed", None),
    }
