"""The decisions of the `fuse` backend, and that each names its condition."""

import json

import numpy as np
import pytest

import runtime as mx
from runtime import sym
from runtime.core import record


@pytest.fixture
def decide(tmp_path):
    """Each node's (accepted, reason, words), by name, and the regions as lists of names."""

    def decide(symbol, **types):
        recorder = record.start(tmp_path / "log", "test")
        try:
            symbol.optimize_for("fuse", shape_dict={"x": (1, 3, 5, 5)}, **types)
        finally:
            record.stop(recorder)
        events = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
        names = {
            each["id"]: each["name"] for each in events if "op" in each and "name" in each and "id" in each
        }
        verdicts = {
            names[each["node"]]: (each["accepted"], each["reason"], each["details"]["text"])
            for each in events
            if "accepted" in each
        }
        return verdicts, sorted(
            sorted(names[node] for node in each["nodes"])
            for each in events
            if "backend" in each and "nodes" in each
        )

    return decide


def conv(name, data=None):
    return sym.Convolution(sym.var("x") if data is None else data, kernel=(1, 1), num_filter=3, name=name)


def test_a_residual_block_is_one_region_for_each_convolution(decide):
    x = sym.var("x")
    total = sym.elemwise_add(sym.BatchNorm(conv("main", x), name="norm"), conv("side", x), name="sum")
    verdicts, regions = decide(sym.Pooling(sym.relu(total, name="act"), kernel=(2, 2), name="pool"))
    assert regions == [["act", "main", "norm", "sum"], ["side"]]
    assert verdicts["norm"][1:] == ("batch-norm", "in inference it is folded into `main`")
    assert verdicts["sum"][1] == "second-layer" and "`side` stays apart" in verdicts["sum"][2]
    assert verdicts["act"][1] == "activation"
    assert verdicts["pool"] == (False, "no-pattern", "no fused kernel includes Pooling")


def test_a_second_consumer_ends_a_region(decide):
    shared = conv("conv1")
    verdicts, regions = decide(
        sym.elemwise_mul(sym.relu(shared, name="a"), sym.exp(shared, name="b"), name="c")
    )
    assert regions == [["a", "b", "c"], ["conv1"]]
    assert "`conv1` has" in verdicts["a"][2] and verdicts["c"][1] == "elementwise"


def test_other_dtypes_are_refused(decide):
    verdicts, regions = decide(sym.relu(conv("conv1"), name="act"), type_dict={"x": "float64"})
    assert (
        not regions
        and verdicts["conv1"][:2] == (False, "unsupported-dtype")
        and "float64" in verdicts["act"][2]
    )


def test_repeats_copies_and_constants(decide):
    x = sym.var("x")
    ramp = sym.sin(sym.arange(5, name="ramp"), name="wave")
    twice = sym.elemwise_add(sym.sort(x, name="first"), sym.sort(sym.identity(x, name="copy"), name="again"))
    noise = sym.Dropout(x, name="one") + sym.Dropout(x, name="two")
    verdicts, regions = decide(sym.broadcast_add(twice, ramp) + noise)
    assert verdicts["again"] == (True, "common-subexpression", "it repeats `first`")
    assert verdicts["copy"][1] == "dead-code" and verdicts["two"][1] == "no-pattern"
    assert ["ramp", "wave"] in regions and verdicts["wave"][1] == "constant"


def test_constants_are_computed_once(paths):
    paths.check(lambda F, x: F.broadcast_add(x, F.sin(F.arange(5)) * 2), (3, 5))
    assert paths.kernels == ["loop"]


def test_a_region_with_a_residual_is_saved_as_plain_ops():
    x = sym.var("x")
    symbol = sym.elemwise_add(conv("c", x), sym.var("y"))
    text = symbol.get_backend_symbol("MKLDNN").tojson()
    assert "_sg_" not in text
    shapes = symbol.infer_shape(x=(1, 3, 2, 2))[0]
    arrays = {name: mx.nd.random.normal(shape=shape) for name, shape in zip(symbol.list_arguments(), shapes)}
    np.testing.assert_array_equal(
        *[each.eval(**arrays)[0].asnumpy() for each in (symbol, sym.load_json(text))]
    )
