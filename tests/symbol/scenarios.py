"""Uses of the symbolic API."""

import tempfile
import warnings

import numpy as np

from tests.recorded_answers import Suite
from tests.waves import wave

SUITE = Suite(__file__)


def _network(mx, **options):
    x = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, name="fc1", **options)
    x = mx.sym.Activation(mx.sym.BatchNorm(x, fix_gamma=False, name="bn"), act_type="tanh")
    return mx.sym.FullyConnected(x, num_hidden=3, name="fc2")


def _weights(mx, symbol, **shapes):
    found = zip(symbol.list_arguments(), symbol.infer_shape(**shapes)[0])
    return {n: wave(mx, *shape, phase=len(n)) for n, shape in found if n not in shapes and "label" not in n}


def _rows(mx, count=14, **options):
    return mx.io.NDArrayIter(wave(mx, count, 5).asnumpy() ** 3, np.arange(count) % 3, 6, **options)


def _fitted(mx, layer=(), module=(), **options):
    symbol = mx.sym.SoftmaxOutput(_network(mx, **dict(layer)), name="softmax")
    model, weights = mx.mod.Module(symbol, **dict(module)), _weights(mx, symbol, data=(6, 5))
    model.fit(_rows(mx), num_epoch=2, arg_params=weights, **options)
    return model


@SUITE.scenario("1.9")
def listing(mx):
    symbol = _network(mx)
    lists = symbol.list_arguments(), symbol.list_auxiliary_states(), symbol.list_inputs()
    return lists, symbol.get_internals().list_outputs(), symbol.get_children().list_outputs()


@SUITE.scenario("1.9")
def composition(mx):
    head = mx.sym.FullyConnected(name="head", num_hidden=2)
    whole = head(head_data=_network(mx), name="whole")
    return whole.list_arguments(), whole.list_outputs(), head.list_arguments(), whole.infer_shape(data=(7, 5))


@SUITE.scenario("1.9")
def attributes(mx):
    with mx.AttrScope(ctx_group="left"):
        x = mx.sym.var("x", lr_mult=2, attr={"mood": "calm"}, shape=(1, 2), dtype="float16")
        y = mx.sym.Concat(x, x, dim=0, name="y", attr={"__note__": "twice"})
    return y.attr_dict(), mx.sym.load_json(y.tojson()).attr_dict(), y.attr("ctx_group"), y.attr("absent")


@SUITE.scenario("1.9")
def shapes(mx):
    symbol = _network(mx)
    with warnings.catch_warnings(action="ignore"):
        undecided = symbol.infer_shape()
    return symbol.infer_shape(data=(2, 5)), symbol.infer_shape_partial(data=(0, 5)), undecided


@SUITE.scenario("1.9")
def shapes_backwards(mx):
    x = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=4, name="fc")
    return (x + mx.sym.zeros((0, 4)) + mx.sym.var("state")).infer_shape(x=(3, 2))


@SUITE.scenario("2.0")
def unknown_shapes(mx):
    symbol = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=3)
    return symbol.infer_shape_partial(), symbol.infer_shape_partial(x=(-1, 5))


@SUITE.scenario("1.9")
def dtypes(mx):
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=2)
    x = mx.sym.Pooling(mx.sym.BatchNorm(x), kernel=(2, 2))
    x = mx.sym.transpose(mx.sym.reshape(mx.sym.flatten(x), (0, 2, -1)), (0, 2, 1))
    x = mx.sym.concat(*mx.sym.split(x, 2, axis=2), dim=1)
    both = mx.sym.Group([mx.sym.softmax(mx.sym.sum(x, axis=1)), mx.sym.cast(mx.sym.batch_dot(x, x), "int32")])
    return (
        both.infer_type(data="float16"),
        both.infer_type_partial(),
        _network(mx).infer_type(fc1_bias="float64"),
    )


@SUITE.scenario("1.9")
def dtype_of_an_embedding(mx):
    tables = (
        mx.sym.Embedding(mx.sym.var("x"), input_dim=3, output_dim=2, dtype=each)
        for each in ("float32", "float64")
    )
    return [table.infer_type(x="int32") for table in tables]


@SUITE.scenario("1.9")
def executor_trains(mx):
    symbol = _network(mx)
    requests = {"data": "write", "fc1_weight": "add", "bn_gamma": "write"}
    executor = symbol.simple_bind(mx.cpu(), grad_req=requests, data=(3, 5))
    executor.copy_params_from(_weights(mx, symbol, data=(3, 5)))
    output = executor.outputs[0]
    for phase in range(2):
        executor.forward(is_train=True, data=wave(mx, 3, 5, phase=phase))
        executor.backward(wave(mx, 3, 3))
    return output, executor.grad_dict, executor.aux_dict


@SUITE.scenario("1.9")
def executor_reshapes(mx):
    symbol = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2, name="fc")
    executor = symbol.simple_bind(mx.cpu(), x=(3, 2), type_dict={"x": "float64"})
    smaller = executor.reshape(x=(1, 2))
    executor.arg_dict["fc_weight"][:] = 2
    return smaller.forward(x=np.ones((1, 2))), executor.arg_dict["x"], smaller.outputs[0].dtype


@SUITE.scenario("1.9")
def blocked_gradient_is_zero(mx):
    a, b = mx.sym.var("a"), mx.sym.var("b")
    grads = [mx.nd.ones(2), mx.nd.ones(2)]
    executor = (a * mx.sym.argmax(b, axis=0, keepdims=True).tile(2)).bind(mx.cpu(), [wave(mx, 2)] * 2, grads)
    executor.forward()
    executor.backward(mx.nd.ones(2) * 3)
    return grads


@SUITE.scenario("1.9")
def iterators(mx):
    epochs = []
    for handle in ("pad", "discard", "roll_over"):
        np.random.seed(1)
        batches = mx.io.NDArrayIter(np.arange(7), np.arange(7) * 2, 3, True, handle)
        for _ in range(3):
            epochs.append([(batch.data, batch.label, batch.pad) for batch in batches])
            batches.reset()
    named = mx.io.NDArrayIter([np.ones((4, 2))] * 2, {"z": np.ones(4), "b": np.ones(4)}, 2)
    return epochs, [tuple(desc) for desc in named.provide_data + named.provide_label]


@SUITE.scenario("1.9")
def csv_and_wrappers(mx):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/x.csv", np.arange(20).reshape(5, 4), delimiter=",")
        np.savetxt(f"{folder}/y.csv", np.arange(5))
        rows = mx.io.CSVIter(
            data_csv=f"{folder}/x.csv", data_shape=(2, 2), label_csv=f"{folder}/y.csv", batch_size=2
        )
        epochs = []
        for _ in range(3):
            epochs.append([(batch.data[0].asnumpy(), batch.label[0].asnumpy(), batch.pad) for batch in rows])
            rows.reset()
    joined = mx.io.PrefetchingIter([_rows(mx), mx.io.NDArrayIter({"more": np.arange(14)}, None, 6)])
    return epochs, [(batch.data[1], batch.pad) for batch in mx.io.ResizeIter(joined, 4)]


@SUITE.scenario("1.9")
def module_fits(mx):
    model = _fitted(mx, optimizer_params={"learning_rate": 0.5, "momentum": 0.9, "wd": 0.1})
    return model.get_params(), model.predict(_rows(mx)), model.score(_rows(mx), ["acc", "ce"])


@SUITE.scenario("1.9")
def module_on_several_contexts(mx):
    placement = {"context": [mx.cpu(0), mx.cpu(1)], "work_load_list": [1, 1]}
    model = _fitted(mx, module=placement, optimizer_params={"learning_rate": 0.1, "momentum": 0.5})
    return model.get_params(), model.predict(_rows(mx)), model.output_shapes


@SUITE.scenario("1.9")
def module_freezes(mx):
    options = {"layer": {"lr_mult": 0}, "module": {"fixed_param_names": ["fc2_bias"]}}
    return _fitted(mx, **options, optimizer_params={"learning_rate": 0.5}).get_params()


@SUITE.scenario("1.9")
def module_resumes(mx):
    training = {"optimizer_params": {"learning_rate": 0.5, "momentum": 0.9}}
    with tempfile.TemporaryDirectory() as folder:
        _fitted(mx, **training).save_checkpoint(f"{folder}/m", 2, save_optimizer_states=True)
        model = mx.mod.Module.load(f"{folder}/m", 2, load_optimizer_states=True)
        model.fit(_rows(mx), begin_epoch=2, num_epoch=3, **training)
    return model.get_params()


@SUITE.scenario("1.9")
def module_step_by_step(mx):
    symbol = _network(mx)
    model = mx.mod.Module(symbol, label_names=None, context=[mx.cpu(0), mx.cpu(1)])
    model.bind([("data", (4, 5))], inputs_need_grad=True)
    model.init_params(arg_params=_weights(mx, symbol, data=(4, 5)))
    results = []
    for rows in (4, 7):
        model.forward(mx.io.DataBatch([wave(mx, rows, 5)]))
        model.backward([wave(mx, rows, 3)])
        results += [model.get_outputs()[0].asnumpy(), model.get_input_grads()[0].asnumpy()]
    return results


@SUITE.scenario("1.9")
def buckets(mx):
    def generate(length):
        words = mx.sym.Embedding(mx.sym.var("data"), input_dim=5, output_dim=3, name="words")
        scores = mx.sym.FullyConnected(mx.sym.sum(words, axis=1) / length, num_hidden=2)
        return mx.sym.SoftmaxOutput(scores, name="softmax"), ["data"], ["softmax_label"]

    model, labels = mx.mod.BucketingModule(generate, 4), [("softmax_label", (2,))]
    model.bind([("data", (2, 4))], labels)
    model.init_params(arg_params=_weights(mx, model.symbol, data=(2, 4)))
    model.init_optimizer(optimizer="adam", optimizer_params={"learning_rate": 0.1})
    for length in (2, 4, 3, 2):
        data = [mx.nd.arange(2 * length).reshape((2, length)) % 5]
        shapes = {"provide_data": [("data", (2, length))], "provide_label": labels}
        model.forward_backward(mx.io.DataBatch(data, [mx.nd.array([0, 1])], bucket_key=length, **shapes))
        model.update()
    with tempfile.TemporaryDirectory() as folder:
        model.save_checkpoint(f"{folder}/m", 1)
        loaded = mx.mod.BucketingModule.load(f"{folder}/m", 1, generate, 4)
    loaded.bind([("data", (2, 4))], labels)
    return loaded.get_params()


@SUITE.scenario("1.9")
def feed_forward(mx):
    symbol = mx.sym.SoftmaxOutput(_network(mx), name="softmax")
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        weights = _weights(mx, symbol, data=(6, 5))
        model = mx.model.FeedForward(symbol, num_epoch=2, arg_params=weights, learning_rate=0.5)
        model.fit(_rows(mx))
        model.save(f"{folder}/m")
        loaded = mx.model.FeedForward.load(f"{folder}/m", 2, numpy_batch_size=2)
        return loaded.predict(wave(mx, 3, 5).asnumpy()), float(loaded.score(_rows(mx)))
