"""`mx.contrib.quantization`, and the commands on what it writes."""

import pickle

import numpy as np
import pytest

import runtime as mx
from runtime import gluon, nd
from runtime.contrib import quantization
from runtime.contrib.quantization.calibration import Histogram
from runtime.core.errors import BadArgument
from runtime.gluon import nn

from .models import convnet, error, images, nodes, sequential


def batches():
    return mx.io.NDArrayIter(images(), nd.zeros(8), 4)


def symbol_of(block):
    return block.export(None)[0]


def layers(symbol):
    return [each["name"].removeprefix("quantized_") for each in nodes(symbol, "_sg_")]


@pytest.mark.parametrize(
    "options",
    [
        {"calib_mode": "none"},
        {"calib_mode": "naive", "quantized_dtype": "int8"},
        {"calib_mode": "naive", "quantized_dtype": "uint8", "quantize_granularity": "channel-wise"},
        {"calib_mode": "entropy", "quantize_mode": "smart"},
    ],
    ids=str,
)
def test_a_quantized_net_is_close_and_survives_export(options, tmp_path):
    net = convnet()
    quantized = quantization.quantize_net_v2(net, calib_data=batches(), **options)
    found = quantized(images())
    assert 1e-4 < error(found, net(images())) < 0.08 and len(layers(symbol_of(quantized))) == 5
    quantized.export(tmp_path / "m")
    again = gluon.SymbolBlock.imports(tmp_path / "m-symbol.json", "data", tmp_path / "m-0000.params")
    assert error(again(images()), found) == 0
    assert error(pickle.loads(pickle.dumps(quantized))(images()), found) == 0
    assert "__range_of__" not in symbol_of(again).tojson()
    assert bool(nodes(symbol_of(again), "requantize")) == (options["calib_mode"] == "none")


@pytest.mark.parametrize(
    ("options", "left_out"),
    [
        ({"exclude_layers": ["stem_fwd"]}, ["stem_fwd"]),
        ({"exclude_layers": ["sg_mkldnn_conv_bn_act_0"]}, ["stem_fwd"]),
        ({"exclude_layers_match": ["head"]}, ["head_fwd"]),
        ({"exclude_operators": ["FullyConnected"]}, ["dense0_fwd", "head_fwd"]),
    ],
)
def test_excluded_layers_stay_float(options, left_out):
    quantized = quantization.quantize_net(
        convnet(), data_shapes=[mx.io.DataDesc("data", (1, 3, 8, 8))], **options
    )
    floats = [x["name"] for x in nodes(symbol_of(quantized)) if x["op"] in ("Convolution", "FullyConnected")]
    assert floats == left_out


def test_naive_ranges_come_from_the_batches_asked_for():
    x = np.array([[1, 2], [0.5, 3], [-9, 9]], "float32")
    loader = gluon.data.DataLoader(gluon.data.ArrayDataset(x, x[:, 0]), 1)
    net = quantization.quantize_net(
        sequential(nn.Dense(2)), calib_data=loader, calib_mode="naive", num_calib_examples=2
    )
    attrs = nodes(symbol_of(net), "quantize_v2")[0]["attrs"]
    assert (attrs["min_calib_range"], attrs["max_calib_range"]) == ("0.5", "3.0")


def test_entropy_gives_up_an_outlier_but_not_an_even_spread():
    random, tailed, even = np.random.RandomState(0), Histogram(), Histogram()
    tailed.add(random.randn(50_000))
    tailed.add(np.array([40.0]))
    even.add(random.uniform(-1, 1, 50_000))
    assert 3 < tailed.best_limit(128) < 8 and even.best_limit(128) > 0.97


def test_2_0_quantizes_an_embedding_and_takes_a_collector():
    class Fixed(quantization.CalibrationCollector):
        def collect(self, name, op_name, arr):
            self.min_max_dict[name] = 0, 2

    mx.use_dialect("2.0")
    net, ids = sequential(nn.Embedding(9, 4), nn.Dense(5, "relu"), nn.Dense(2)), mx.np.arange(8).reshape(4, 2)
    quantized = quantization.quantize_net(
        net, calib_data=[ids], calib_mode="custom", LayerOutputCollector=Fixed()
    )
    assert error(quantized(ids), net(ids)) < 0.05
    table, first, _ = nodes(symbol_of(quantized))
    assert (table["op"], first["op"]) == ("_contrib_quantized_embedding", "_sg_onednn_fully_connected")
    assert first["attrs"]["max_calib_range"] == "2.0"


def predict(symbol, args, aux, monitor=None):
    module = mx.mod.Module(symbol, label_names=None)
    module.bind([("data", (8, 3, 8, 8))], for_training=False)
    module.set_params(args, aux)
    if monitor:
        module._exec_group.execs[0].set_monitor_callback(monitor, monitor_all=True)
    return module.predict(images())


def test_symbols_are_quantized_at_once_or_in_steps():
    net = convnet()
    symbol, params = (
        net(mx.sym.var("data")),
        {name: each.data() for name, each in net.collect_params().items()},
    )
    args, aux = (
        {x: params[x] for x in names if x != "data"}
        for names in (symbol.list_arguments(), symbol.list_auxiliary_states())
    )
    options = {"calib_mode": "naive", "quantized_dtype": "auto", "quantize_mode": "smart"}
    plain = quantization.quantize_model(symbol, args, aux, calib_data=batches(), **options)
    fused = quantization.quantize_model_mkldnn(symbol, args, aux, calib_data=batches(), **options)
    assert [len(nodes(each[0], "BatchNorm")) for each in (plain, fused)] == [2, 0]
    assert plain[1]["head_weight_quantize"].dtype == np.int8 and "head_weight" not in plain[1]
    assert max(error(predict(*each), net(images())) for each in (plain, fused)) < 0.08

    symbol = symbol.get_backend_symbol("MKLDNN_QUANTIZE")
    qsym, _, _, collector = quantization.quantize_graph(symbol, args, aux, **options)
    with pytest.raises(BadArgument, match="seen no values"):
        quantization.calib_graph(qsym, args, aux, collector, "naive")
    predict(symbol, args, aux, collector.collect)
    qsym, args, aux = quantization.calib_graph(qsym, args, aux, collector, "naive")
    assert error(predict(qsym.get_backend_symbol("MKLDNN_QUANTIZE"), args, aux), predict(*fused)) < 0.02


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "calib_data or data_shapes"),
        ({"data_shapes": [(1, 2)], "calib_mode": "naive"}, "needs calib_data"),
        ({"calib_data": []}, "no batches"),
        ({"calib_data": [np.full((1, 2), np.nan)], "calib_mode": "naive"}, "infinite or NaN"),
        ({"quantized_dtype": "int4"}, "int8"),
        ({"exclude_layers": "dense0"}, "list of names"),
    ],
)
def test_wrong_calls_name_their_cause(options, words):
    with pytest.raises(BadArgument, match=words):
        quantization.quantize_net(sequential(nn.Dense(2)), **options)


def test_files_are_shown_as_their_layers_and_refused_by_onnx(tmp_path, command):
    net = convnet()
    quantized = quantization.quantize_net(net, calib_data=batches(), calib_mode="naive")
    quantized.export(tmp_path / "int8")
    mx.amp.convert_hybrid_block(net, "bfloat16").export(tmp_path / "half", remove_amp_cast=False)
    table = command(
        "show", "int8-symbol.json", "--shape", "1,3,8,8", "--params", "none", COLUMNS="200"
    ).stdout
    stem = next(line for line in table.splitlines() if "int8 Conv 3×3 · BatchNorm · relu" in line)
    assert stem.startswith("stem") and "(1, 4, 6, 6) uint8" in stem and "7,920" in stem
    assert "quantize_min" not in table
    table = command("show", "half-symbol.json", "--shape", "1,3,8,8", COLUMNS="200").stdout
    assert "(1, 4, 6, 6) bfloat16" in table and "weight_amp_cast" not in table
    with pytest.raises(mx.MXNetError, match="_sg_mkldnn_conv"):
        files = str(tmp_path / "int8-symbol.json"), str(tmp_path / "int8-0000.params")
        mx.onnx.export_model(*files, [(1, 3, 8, 8)], np.float32, str(tmp_path / "m.onnx"))
