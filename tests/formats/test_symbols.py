import copy
import json
import pickle
import random

import numpy as np
import pytest

import runtime as mx
from runtime.core.errors import BadFile, MXNetError, Unsupported
from runtime.core.formats import symbol_reader
from tests.control_flow.programs import PROGRAMS, listed
from tests.waves import wave


def variable(name, **attrs):
    return {"op": "null", "name": name, "attrs": attrs, "inputs": []}


def node(op, name, *inputs, section="attrs", **attrs):
    return {"op": op, "name": name, section: attrs, "inputs": [[each, 0] for each in inputs]}


def graph(*nodes, version=10901):
    stamp = {"attrs": {"mxnet_version": ["int", version]}} if version else {}
    return {"nodes": list(nodes), "heads": [[len(nodes) - 1, 0]], **stamp}


def load(document):
    return mx.sym.load_json(json.dumps(document))


def network():
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(2, 2), num_filter=2, name="conv")
    x = mx.sym.Activation(mx.sym.BatchNorm(x, name="bn"), act_type="relu", name="act")
    return mx.sym.FullyConnected(mx.sym.concat(*mx.sym.split(x, 2), dim=2), num_hidden=2, name="fc")


def run(symbol):
    executor = symbol.simple_bind(mx.cpu(), data=(2, 1, 3, 3))
    for name, array in (executor.arg_dict | executor.aux_dict).items():
        array[:] = wave(mx, *array.shape) + 2 * name.endswith("var")
    return executor.forward()[0].asnumpy()


def test_unstamped_files_are_brought_up_to_date():
    dense = node("FullyConnected", "fc", 0, 1, section="param", num_hidden="2", no_bias="True")
    dense["attr"] = {"weight_lr_mult": "3", "ctx_group": "left"}
    norm = node("BatchNorm", "bn", 2, 3, 4, section="param")
    symbol = load(
        graph(variable("x"), variable("w"), dense, variable("g"), variable("b"), norm, version=None)
    )
    assert symbol.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert symbol.attr_dict()["w"] == {"lr_mult": "3", "__lr_mult__": "3"}
    assert symbol.attr_dict()["fc"]["__ctx_group__"] == "left"


@pytest.mark.parametrize(("version", "shape"), [(None, (1,)), (904, (1,)), (905, (2,))])
def test_axis_minus_one_of_argmax_once_meant_all(version, shape):
    symbol = load(graph(variable("x"), node("argmax", "n", 0, section="attr", axis="-1"), version=version))
    assert symbol.infer_shape(x=(2, 3))[1] == [shape]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings(encoding, tmp_path):
    (tmp_path / "s").write_text(network().tojson(), encoding)
    np.testing.assert_array_equal(run(mx.sym.load(tmp_path / "s")), run(network()))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"Activation"', '"Squash"', "Squash"),
        ('"relu"', '"squash"', "squash"),
        ('"name": "bn",', '"name": "bn", "attrs": {"renormalize": "1"},', "renormalize"),
    ],
)
def test_what_we_lack_stays_opaque_and_only_running_fails(old, new, words):
    whole = network()
    symbol = mx.sym.load_json(whole.tojson().replace(old, new))
    assert symbol.list_arguments() == whole.list_arguments()
    assert symbol.list_auxiliary_states() == whole.list_auxiliary_states()
    assert words in symbol.tojson()
    assert symbol.infer_shape_partial(data=(2, 1, 3, 3))[0][1] == (2, 1, 2, 2)
    executor = whole.simple_bind(mx.cpu(), data=(2, 1, 3, 3))
    before = symbol.get_internals()["conv_output"].eval(**executor.arg_dict)
    assert before[0].shape == (2, 2, 2, 2)
    with pytest.raises(Unsupported, match=words):
        symbol.eval(**executor.arg_dict, **executor.aux_dict)


def fused(op, **attrs):
    body = graph(variable("a0"), variable("b0"), node("elemwise_add", "sum", 0, 1), node("relu", "act", 2))
    return graph(variable("a"), variable("b"), node(op, "region", 0, 1, **attrs) | {"subgraphs": [body]})


@pytest.mark.parametrize("op", ["_sg_mkldnn_conv", "_sg_onednn_fully_connected", "_CachedOp"])
def test_regions_run_their_subgraphs_and_those_that_mxnet_lacks_are_saved_as_plain_ops(op):
    symbol = load(fused(op, with_sum="true"))
    for each in (symbol, mx.sym.load_json(symbol.tojson())):
        assert each.list_outputs() == ["region_output"]
        assert each.eval(a=mx.nd.array([1, -5]), b=mx.nd.ones(2))[0].asnumpy().tolist() == [2, 0]
    assert op not in symbol.tojson()


@pytest.mark.parametrize(("version", "prefix"), [("1.9", "_sg_mkldnn"), ("2.0", "_sg_onednn")])
def test_regions_that_mxnet_has_are_saved_as_regions(version, prefix):
    mx.use_dialect(version)
    text = network().get_backend_symbol("fuse").tojson()
    regions = [each["op"] for each in json.loads(text)["nodes"] if "subgraphs" in each]
    assert regions == [f"{prefix}_conv", f"{prefix}_fully_connected"]
    np.testing.assert_allclose(run(mx.sym.load_json(text)), run(network()), rtol=1e-5)


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (fused("_sg_mkldnn_conv", quantized="true"), "quantized _sg_mkldnn_conv"),
        (fused("_npx_foreach"), "wired"),
    ],
)
def test_subgraphs_that_cannot_run_are_kept(document, words):
    symbol = load(document)
    assert json.loads(symbol.tojson())["nodes"][-1]["subgraphs"] == document["nodes"][-1]["subgraphs"]
    with pytest.raises(Unsupported, match=words):
        symbol.eval(a=mx.nd.ones(2), b=mx.nd.ones(2))


def test_amp_casts_are_saved_only_if_asked_and_pickles_keep_them():
    symbol = mx.sym.relu(mx.sym.amp_cast(mx.sym.var("x"), dtype="float16"))
    assert "amp_cast" not in symbol.tojson()
    assert '"amp_cast"' in pickle.loads(pickle.dumps(symbol)).tojson(remove_amp_cast=False)


def test_subscripts_are_saved_in_mxnet_ops():
    mx.use_dialect("2.0")
    text = mx.sym.var("x", shape=(2, 3)).as_np_ndarray()[:, 1].tojson()
    assert '"_index"' not in text
    assert mx.sym.load_json(text).eval(x=mx.nd.arange(6).reshape(2, 3))[0].asnumpy().tolist() == [1, 4]


def nested(depth):
    document = graph(variable("x"), node("relu", "act", 0))
    for _ in range(depth):
        document = graph(variable("x"), node("_CachedOp", "region", 0) | {"subgraphs": [document]})
    return document


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("<html>", "web page"),
        ('{"epochs": 3}', "nodes"),
        (json.dumps(graph(variable("x")))[:-3], "not valid JSON"),
        ("[" * 100_000, "nested"),
        (json.dumps(nested(symbol_reader.MAX_NESTING + 1)), "nested"),
        (json.dumps(graph(node("relu", "loop", 0))), "cycle"),
        (json.dumps(graph(variable("x"), node("elemwise_add", "sum", 0))), "takes 2 inputs"),
        (json.dumps(graph(variable("x"), node("split", "s", 0, num_outputs=str(10**9)))), "too many"),
        (json.dumps(graph(variable("x"), node("Squash", "s", 0)) | {"heads": [[1, 10**9]]}), "too many"),
        (json.dumps(graph(variable("x", __shape__="(-7, 2)"))), "shape"),
    ],
    ids=lambda each: each[:20],
)
def test_accidents_are_named(content, words):
    with pytest.raises(BadFile, match=words):
        mx.sym.load_json(content)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "s", "wb") as stream:
        stream.truncate(symbol_reader.MAX_BYTES + 1)
    with pytest.raises(BadFile, match="too large"):
        mx.sym.load(tmp_path / "s")


def test_a_long_chain_needs_no_recursion():
    symbol = load(graph(variable("x"), *(node("relu", f"n{index}", index) for index in range(3000))))
    assert copy.deepcopy(symbol).infer_shape(x=(2,))[1] == [(2,)] and symbol.tojson()


JUNK = [None, True, -1, 0, 1, 2, 3, 1.5, 1e999, 10**30, [], [0], [0, 0], [[0, 0]], {}, {"a": 1}]
JUNK += [
    "",
    "x",
    "null",
    "-1",
    "0",
    "1",
    "3",
    "nan",
    "inf",
    "None",
    "()",
    "[]",
    "[0]",
    "[0, 0]",
    "[9]",
    "(0, 0)",
]
JUNK += [
    "(1,)",
    "(-1, -1)",
    "((1,),)",
    "9" * 30,
    "_cond",
    "_foreach",
    "_while_loop",
    "Concat",
    "Custom",
    "add_n",
]


def places(tree):
    for key, item in enumerate(tree) if isinstance(tree, list) else tree.items():
        yield tree, key
        if isinstance(item, list | dict):
            yield from places(item)


@pytest.mark.parametrize("name", ["network", "branch_in_loop", "counting"])
def test_damage_gives_a_usable_symbol_or_our_error(name):
    loop = name in PROGRAMS and listed(
        PROGRAMS[name](mx.sym, mx.sym.var("data"), mx.sym.var("s", shape=(2,)))
    )
    text, draw, outcomes = (mx.sym.Group(loop) if loop else network()).tojson(), random.Random(0), set()
    for _ in range(400):
        document = json.loads(text)
        holder, key = draw.choice(list(places(document)))
        if draw.random() < 0.2:
            del holder[key]
        else:
            holder[key] = draw.choice(JUNK)
        try:
            symbol = load(document)
            outcomes.add("loaded")
            mx.sym.load_json(symbol.tojson())
            symbol.infer_shape_partial(data=(3, 2) if loop else (2, 1, 3, 3))
        except MXNetError as error:
            outcomes.add(error.code)
    assert outcomes >= {"loaded", "bad-file"}


@pytest.mark.parametrize("backend", [None, "fuse", "onnxruntime"])
@pytest.mark.parametrize("kernels", ["auto", "tuned"])
def test_an_opaque_op_is_not_taken_for_the_real_one_of_its_name(backend, kernels, command, script, tmp_path):
    conv = mx.sym.Convolution(mx.sym.var("data"), kernel=(1, 1), num_filter=2, stride=(1, 1), no_bias=True)
    (tmp_path / "net.json").write_text(mx.sym.relu(conv).tojson().replace('"stride"', '"strode"'))
    source = f"""
    import mxnet as mx
    symbol = mx.sym.load("net.json")
    symbol = symbol.get_backend_symbol({backend!r}) if {backend!r} else symbol
    arrays = [mx.nd.ones((1, 2, 64, 64)), mx.nd.ones((2, 2, 1, 1))]
    symbol.eval(**dict(zip(symbol.list_arguments(), arrays)))
    """
    shown = command("run", script(source), HYBRIDVIZ_KERNELS=kernels).stderr
    assert "error[unsupported]" in shown and "strode" in shown


def test_saving_a_loaded_loop_or_branch_gives_the_same_text():
    x, start, weight = map(mx.sym.var, ["x", "start", "weight"])
    flow = mx.sym.contrib

    def step(row, states):
        inner, _ = flow.foreach(lambda each, none: (each * weight, none), row, [])
        return inner, [row]

    for graph in [
        flow.foreach(step, x * 2, [start])[0],
        flow.while_loop(lambda i, y: i < 3, lambda i, y: ([], [i + 1, y * weight]), [x, start], 3)[1][1],
        flow.cond(x > 0, lambda: start * weight, lambda: start),
    ]:
        assert mx.sym.load_json(graph.tojson()).tojson() == graph.tojson()
