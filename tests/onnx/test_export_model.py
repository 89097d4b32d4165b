"""`mx.onnx.export_model`, and the checkpoints in ../shared against what MXNet recorded for them."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import runtime as mx
from runtime.core.errors import BadArgument, ShapeConflict, Unsupported

SHARED = Path(__file__).parents[3] / "shared" / "files"
ENTRIES = json.loads((SHARED / "expected.json").read_text()) if SHARED.exists() else {}
X = np.linspace(-1, 1, 20, dtype="float32").reshape(5, 4)
WEIGHT, BIAS = np.arange(12, dtype="float32").reshape(3, 4) / 9, np.array([1, 0, -1], "float32")


@pytest.fixture
def model():
    symbol = mx.sym.SoftmaxOutput(
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc"), name="softmax"
    )
    return symbol, {"arg:fc_weight": mx.nd.array(WEIGHT), "fc_bias": mx.nd.array(BIAS)}


def softmax(x):
    scores = np.exp(x @ WEIGHT.T + BIAS)
    return scores / scores.sum(1, keepdims=True)


def test_files_give_a_static_model_without_the_label(model, opened, tmp_path):
    model[0].save(tmp_path / "m-symbol.json")
    mx.nd.save(tmp_path / "m.params", model[1])
    path = str(tmp_path / "m.onnx")
    names = str(tmp_path / "m-symbol.json"), str(tmp_path / "m.params")
    assert mx.onnx.export_model(*names, [(5, 4)], [np.float32], path) == path
    file = opened(path)
    assert (file.inputs, file.outputs) == ({"data": [5, 4]}, ["softmax_output"])
    np.testing.assert_allclose(file(X)[0], softmax(X), rtol=1e-5)


def test_dynamic_axes_and_the_older_names(model, opened, tmp_path):
    options = {"dynamic": True, "dynamic_input_shapes": [(None, 4)], "run_shape_inference": True}
    path = mx.contrib.onnx.export_model(
        model[0],
        [model[1], {}],
        input_shape=[(1, 4)],
        input_type="float32",
        onnx_file_path=tmp_path / "m",
        **options,
    )
    np.testing.assert_allclose(opened(path)(X)[0], softmax(X), rtol=1e-5)
    assert onnx.load(path).graph.value_info


def test_states_left_to_inference_follow_the_batch(opened, tmp_path):
    x = mx.sym.var("data")
    total = mx.sym.elemwise_add(mx.sym.elemwise_add(x, mx.sym.ones((0, 4))), mx.sym.var("state"))
    options = {"dynamic": True, "dynamic_input_shapes": [(None, 4)], "onnx_file_path": tmp_path / "m"}
    file = opened(mx.onnx.export_model(total, {}, **options))
    assert file.inputs == {"data": ["data_axis0", 4], "state": ["data_axis0", 4]}
    np.testing.assert_allclose(file(X, X)[0], 2 * X + 1, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, ShapeConflict, "the shape of 'data' is needed"),
        ({"in_shapes": [(5, 7)]}, ShapeConflict, "fc"),
        ({"in_shapes": (5, 4)}, BadArgument, "a tuple of positive sizes"),
        ({"in_shapes": [(5, 4)] * 3}, BadArgument, "an entry for each input"),
        ({"in_shapes": {"date": (5, 4)}}, BadArgument, "Did you mean 'data'"),
        ({"in_shapes": [(5, 4)], "dynamic": True}, BadArgument, "needs dynamic_input_shapes"),
        (
            {"in_shapes": [(5, 4)], "dynamic": True, "dynamic_input_shapes": [(None, 3)]},
            BadArgument,
            "but in_shapes",
        ),
    ],
)
def test_wrong_arguments_write_nothing(options, error, words, model, tmp_path):
    with pytest.raises(error, match=words):
        mx.onnx.export_model(*model, onnx_file_path=tmp_path / "m.onnx", **options)
    assert not list(tmp_path.iterdir())


def test_missing_weights_are_an_error(model, tmp_path):
    with pytest.raises(BadArgument, match="params lacks fc_bias"):
        mx.onnx.export_model(model[0], {"fc_weight": WEIGHT}, [(5, 4)], onnx_file_path=tmp_path / "m.onnx")


def test_importing_is_refused():
    with pytest.raises(Unsupported, match="leaves out importing ONNX"):
        mx.contrib.onnx.import_model("m.onnx")


@pytest.mark.parametrize("name", [name for name, entry in ENTRIES.items() if "outputs" in entry])
def test_checkpoints_give_what_mxnet_gave(name, opened, tmp_path):
    entry = ENTRIES[name]
    files = SHARED / entry["symbol"], SHARED / entry["params"]
    with mx.np_shape(entry.get("numpy_shapes", False)):
        file = opened(mx.onnx.export_model(*files, entry["inputs"], onnx_file_path=tmp_path / "m.onnx"))
    waves = [
        np.sin(np.arange(np.prod(n)) * 0.37).reshape(n).astype("float32") for n in entry["inputs"].values()
    ]
    assert file.outputs == entry["output_names"]
    for found, wanted in zip(file(*waves), entry["outputs"], strict=True):
        np.testing.assert_allclose(found.ravel()[:8], wanted["first8"], rtol=1e-3, atol=1e-5)
        np.testing.assert_allclose(np.abs(found).sum(), wanted["abs_sum"], rtol=1e-3)
