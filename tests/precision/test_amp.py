"""Automatic mixed precision: what is rounded, and loss scaling."""

import json
import pickle

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime import amp, autograd, gluon, nd
from runtime.core.errors import BadArgument, KindMismatch
from runtime.gluon import nn

from .models import convnet, error, images, nodes, sequential

both_dtypes = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
both_modes = pytest.mark.parametrize("is_hybridized", [False, True])


def rounded(values, dtype):
    values = np.asarray(values, "float32")
    if dtype == "float16":
        return values.astype("float16").astype("float32")
    bits = values.view("uint32")  # To the nearest even of the upper 16 bits.
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view("float32")


def name_of(array):
    return np.dtype(array.dtype).name


@both_dtypes
@both_modes
def test_a_layer_rounds_its_inputs_its_result_and_its_gradients(dtype, is_hybridized):
    random = np.random.RandomState(0)
    x, w, b, g = (random.randn(*shape).astype("f") for shape in [(600, 5), (3, 5), (3,), (600, 3)])
    amp.init(dtype)
    layer = sequential(nn.Dense(3, in_units=5))
    layer[0].weight.set_data(w), layer[0].bias.set_data(b)
    layer.hybridize(is_hybridized)
    with autograd.record():
        out = layer(nd.array(x))
    out.backward(nd.array(g))
    x, w, b, g = (rounded(each, dtype) for each in (x, w, b, g))
    assert (name_of(out), name_of(layer[0].weight.grad())) == (dtype, "float32")
    assert (out.asnumpy().astype("f") == rounded(x @ w.T + b, dtype)).mean() > 0.995
    np.testing.assert_array_equal(layer[0].weight.grad().asnumpy(), rounded(g.T @ x, dtype))
    np.testing.assert_array_equal(layer[0].bias.grad().asnumpy(), rounded(g.sum(0), dtype))


@pytest.mark.parametrize(
    ("expression", "dtypes"),  # as MXNet 1.9.1 has them
    [
        ("nd.relu(h)", "float16 bfloat16"),
        ("nd.sigmoid(h)", "float16 float32"),
        ("h * 2", "float16 float32"),
        ("h + h", "float16 bfloat16"),
        ("h + x", "float32 float32"),
        ("nd.concat(h, x)", "float32 float32"),
        ("nd.dot(x, x)", "float32 float32"),
        ("nd.softmax(h)", "float32 float32"),
        ("h.sum()", "float32 float32"),
        ("nd.Activation(h, 'softrelu')", "float32 float32"),
        ("nd.take(h, x)", "float16 float32"),
        ("x.astype('int32').sum()", "int32 int32"),
    ],
)
@both_dtypes
def test_each_op_runs_in_its_precision(expression, dtypes, dtype):
    amp.init(dtype)
    x = nd.ones((2, 2))
    assert (
        name_of(eval(expression, {"nd": nd, "x": x, "h": x.astype(dtype)}))
        == dtypes.split()[dtype != "float16"]
    )


def test_indices_and_float64_are_never_rounded():
    amp.init(target_precision_ops=["Embedding", "dot"])
    table = nd.arange(3000).reshape((-1, 1)) % 2
    assert nd.Embedding(nd.array([2049]), table, input_dim=3000, output_dim=1).asscalar() == 1
    assert name_of(nd.dot(*[nd.ones(2, dtype="float64")] * 2)) == "float64"


def test_the_users_lists_replace_the_defaults():
    amp.init("float16", ["dot"], [("Activation", "act_type", ["tanh"])], ["relu"])
    amp.init("bfloat16")
    x = nd.ones((2, 2))
    h, dense = nd.dot(x, x), nd.FullyConnected(x, x, no_bias=True, num_hidden=2)
    found = h, dense, nd.relu(h), nd.exp(h), nd.Activation(h, "tanh"), nd.Activation(h, "softrelu")
    assert [name_of(each)[5:] for each in found] == ["16", "32", "32", "16", "32", "16"]


def test_the_lists_say_what_is_done():
    assert "RNN" in amp.list_lp16_ops("float16") and "RNN" in amp.list_fp32_ops("bfloat16")
    assert "elemwise_add" in amp.list_widest_type_cast(np.float16) and "relu" in amp.list_lp16_fp32_ops(
        "float16"
    )
    assert "SoftmaxOutput" in amp.list_loss_output_functions("float16")
    assert amp.list_lp16_use_fp32_params(amp.amp.bfloat16)["BatchNorm"][:2] == ["gamma", "beta"]
    lists = amp.list_lp16_ops, amp.list_conditional_fp32_ops, amp.list_fp32_ops
    amp.init("float16", *(each("float16") for each in lists))
    assert name_of(nd.Activation(nd.ones(2, dtype="float16"), "softrelu")) == "float32"


def test_wrong_calls_name_their_cause():
    _, trainer = one_weight()
    for call, kind, words in [
        (lambda: amp.init("float32"), BadArgument, "float16 or bfloat16"),
        (lambda: amp.init(fp32_ops=["Convolutoin"]), BadArgument, "Convolution"),
        (lambda: amp.init("float16", ["dot"], None, ["dot"]), BadArgument, "both"),
        (lambda: amp.init_trainer(trainer), AssertionError, "amp.init"),
        (lambda: amp.init_trainer(mx.optimizer.SGD()), KindMismatch, "Trainer"),
        (lambda: amp.unscale(trainer), AssertionError, "init_trainer"),
    ]:
        with pytest.raises(kind, match=words):
            call()
    assert not amp.amp._amp_initialized


def one_weight():
    weight = gluon.Parameter("w", shape=(1,), init="ones")
    weight.initialize()
    return weight, gluon.Trainer([weight], "sgd", {"learning_rate": 0.1})


def test_the_scale_follows_mxnets_course():
    amp.init()
    weight, trainer = one_weight()
    amp.init_trainer(trainer)
    trainer._amp_loss_scaler._scale_seq_len, scales = 3, []
    for step, slope in enumerate([1, np.inf, 1, 1, 1, 1, 1, np.inf, np.nan, 1]):
        with autograd.record(), amp.scale_loss([weight.data() * slope], trainer) as scaled:
            autograd.backward(scaled)
        if step == 4:
            amp.unscale(trainer)
            assert weight.grad().asscalar() == 1
        trainer.step(1)
        scales.append(trainer._amp_loss_scaler.loss_scale / 2**14)
    assert scales == [4, 4, 2, 2, 2, 4, 4, 4, 2, 1]
    assert (weight.data().asscalar(), trainer.optimizer.num_update) == (pytest.approx(0.3), 7)
    assert mx.contrib.amp.amp._amp_initialized and mx.contrib.amp.loss_scaler is amp.loss_scaler


def test_the_scale_never_reaches_zero():
    weight, scaler = one_weight()[0], amp.loss_scaler.LossScaler()
    weight.grad()[:] = np.nan
    assert all(scaler.has_overflow([weight]) for _ in range(2500)) and scaler.loss_scale == 2**-24


def test_an_op_that_makes_its_own_gradient_takes_the_scale():
    amp.init()
    weight, trainer = one_weight()
    amp.init_trainer(trainer)
    with autograd.record(), amp.scale_loss(nd.MakeLoss(weight.data(), grad_scale=2), trainer) as scaled:
        scaled.backward()
    trainer.step(1)
    assert weight.data().asscalar() == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("dtype", "is_hybridized", "values"),
    [("float16", True, True), ("float16", False, False), ("bfloat16", True, False)],
)
def test_training_with_overflows_learns_and_raises_no_alarm(dtype, is_hybridized, values):
    amp.init(dtype)
    with hybridviz.record(values=values) as run:
        net, x, y = sequential(nn.Dense(8, "tanh"), nn.Dense(3)), images(), nd.arange(8) % 3
        net.hybridize(is_hybridized)
        trainer, losses = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01}), []
        amp.init_trainer(trainer)
        for _ in range(30):
            with autograd.record():
                loss = gluon.loss.SoftmaxCrossEntropyLoss(weight=10)(net(x), y)
                with amp.scale_loss(loss, trainer) as scaled:
                    scaled.backward()
            trainer.step(8)
            losses.append(loss.mean().asscalar())
    assert losses[-1] < losses[0] / 2 and (losses[4] == losses[0]) == (dtype == "float16")
    assert [each.code for each in run.findings if each.severity != "note"] == []


def test_a_symbol_made_under_amp_trains_float32_weights():
    amp.init()
    hidden = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc")
    module = mx.mod.Module(
        mx.sym.SoftmaxOutput(hidden + mx.sym.var("shift", shape=(8, 3), init="zeros"), name="softmax")
    )
    batches = mx.io.NDArrayIter(images(), nd.arange(8) % 3, 8)
    module.fit(batches, num_epoch=10, optimizer_params={"learning_rate": 0.5})
    assert {name_of(each) for each in module.get_params()[0].values()} == {"float32"}
    assert module.score(batches, "acc") == [("accuracy", 1)]


@both_dtypes
@pytest.mark.parametrize("stores_casts", [False, True])
@pytest.mark.parametrize("version", ["1.9", "2.0"])
def test_a_converted_block_is_close_and_survives_export(dtype, stores_casts, version, tmp_path):
    net = convnet()
    net.hybridize()
    wanted = net(images())
    converted = amp.convert_hybrid_block(net, dtype, cast_optional_params=stores_casts)
    found = converted(images())
    assert name_of(found) == "float32" and 0 < error(found, wanted) < (3e-3 if dtype == "float16" else 3e-2)
    params = converted.collect_params()
    assert name_of(params["stem_weight"].data()) == (dtype if stores_casts else "float32")
    assert name_of(params["batchnorm0_gamma"].data()) == "float32"
    mx.use_dialect(version)
    for removes in (False, True):
        converted.export(tmp_path / "m", remove_amp_cast=removes)
        again = gluon.SymbolBlock.imports(tmp_path / "m-symbol.json", "data", tmp_path / "m-0000.params")
        assert error(again(images()), wanted if removes and not stores_casts else found) < 1e-6


def test_conversion_casts_each_value_once_and_leaves_excluded_layers():
    x = mx.sym.var("data")
    a, b, c = (mx.sym.FullyConnected(x, num_hidden=2, name=name) for name in "abc")
    converted = amp.convert_symbol(a + b + c, excluded_sym_names=["c"], cast_optional_params=True)
    assert [each["attrs"]["dtype"] for each in nodes(converted, "amp")] == ["float16", "float32"]
    dtypes = dict(zip(converted.list_arguments(), converted.infer_type(data="float32")[0]))
    assert (dtypes["a_weight"], dtypes["c_weight"]) == (np.float16, np.float32)


def test_every_bucket_of_a_module_is_converted():
    def sym_gen(length):
        return mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, flatten=False), ["data"], []

    def predict(module):
        module.forward(mx.io.DataBatch([x], bucket_key=3, provide_data=[("data", x.shape)]), is_train=False)
        return module.get_outputs()[0]

    x, plain = images()[:, :, 0], mx.mod.BucketingModule(sym_gen, 5)
    plain.bind([("data", (8, 5, 8))], for_training=False)
    plain.init_params(mx.init.Xavier())
    converted = amp.convert_bucketing_module(plain, cast_optional_params=True)
    converted.bind([("data", (8, 5, 8))], for_training=False)
    assert 0 < error(predict(converted), predict(plain)) < 3e-3


def test_bfloat16_arrays_keep_their_dtype_in_files_and_pickles(tmp_path):
    array = nd.array([1.00390625, 1.01171875, -3e38]).astype(np.dtype([("bfloat16", "uint16")]))
    nd.save(tmp_path / "a", array)
    for twin in (
        nd.load(tmp_path / "a")[0],
        pickle.loads(pickle.dumps(array)),
        nd.array(array.asnumpy(), dtype="bfloat16"),
    ):
        assert name_of(twin) == "bfloat16" and twin.asnumpy()[:2].tolist() == [1, 1.015625]
    assert name_of(nd.amp_multicast(array, nd.ones(1, dtype="float16"), num_outputs=2)[0]) == "float32"


def test_a_sparse_gradient_is_unscaled_and_checked():
    amp.init("float16")
    table = nn.Embedding(5, 2, sparse_grad=True)
    table.initialize(mx.init.Zero())
    trainer = gluon.Trainer(table.collect_params(), "sgd", {"learning_rate": 1})
    amp.init_trainer(trainer)
    for factor in (1, np.inf):
        with autograd.record(), amp.scale_loss(table(nd.array([3])).sum() * factor, trainer) as scaled:
            autograd.backward(scaled)
        amp.unscale(trainer)
        trainer.step(1)
    assert table.weight.data().asnumpy().tolist() == [[0, 0]] * 3 + [[-1, -1], [0, 0]]


def test_saving_keeps_only_the_cast_that_is_an_output():
    dense = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2)
    saved = json.loads(mx.amp.convert_symbol(dense).tojson())["nodes"]
    assert [node["op"] for node in saved if node["op"] != "null"] == ["FullyConnected", "amp_cast"]
