"""The older parts of MXNet 1.x that scripts still use."""

import random
import struct
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image

from tests.recorded_answers import Suite
from tests.waves import wave

SUITE = Suite(__file__)


def _waves(mx):
    class Waves(mx.init.Initializer):
        def _init_weight(self, name, arr):
            arr[:] = wave(mx, *arr.shape, phase=len(name)) / 2

    return Waves()


def _flat(items):
    return [x for each in items for x in _flat(each)] if isinstance(items, list) else [items]


def _unrolled(mx, cell, shape=(2, 3, 2), arrays=None, **options):
    """Names, outputs, final states and the gradient of the input."""
    outputs, states = cell.unroll(
        shape[options.get("layout", "NT").index("T")], mx.sym.var("data"), **options
    )
    module = mx.mod.Module(mx.sym.Group([x * 1 for x in _flat([outputs, states])]), label_names=None)
    module.bind([("data", shape)], inputs_need_grad=True)
    module.init_params(_waves(mx), arrays)
    module.forward(mx.io.DataBatch([wave(mx, *shape)]))
    results = [each.copy() for each in module.get_outputs()]
    module._exec_group.execs[0].backward(results)
    forms = isinstance(outputs, list), [isinstance(each, list) for each in states], cell.state_shape
    return forms, sorted(module.get_params()[0]), results, module.get_input_grads()


@SUITE.scenario("1.9")
def plain_cells(mx):
    cells = mx.rnn.RNNCell(2, "relu"), mx.rnn.LSTMCell(2, forget_bias=2.0), mx.rnn.GRUCell(2)
    return [
        _unrolled(mx, cell, **options)
        for cell in cells
        for options in ({}, {"layout": "TNC", "merge_outputs": True})
    ]


@SUITE.scenario("1.9")
def convolutional_cells(mx):
    kinds = mx.rnn.ConvRNNCell, mx.rnn.ConvLSTMCell, mx.rnn.ConvGRUCell
    return [_unrolled(mx, kind((1, 2, 3, 3), 1, i2h_stride=(2, 1)), (1, 2, 2, 3, 3)) for kind in kinds]


@SUITE.scenario("1.9")
def fused_cells(mx):
    cells = [
        mx.rnn.FusedRNNCell(2, 2, mode, mode != "gru", get_next_state=True)
        for mode in ("lstm", "gru", "rnn_tanh")
    ]
    return [_unrolled(mx, cell, layout="TNC") for cell in cells], _unrolled(
        mx, mx.rnn.FusedRNNCell(2), merge_outputs=False
    )


@SUITE.scenario("1.9")
def stacked_cells(mx):
    stack = mx.rnn.SequentialRNNCell()
    stack.add(mx.rnn.ResidualCell(mx.rnn.GRUCell(2)))
    stack.add(mx.rnn.DropoutCell(0))
    stack.add(mx.rnn.BidirectionalCell(mx.rnn.LSTMCell(2, "l_"), mx.rnn.RNNCell(1, prefix="r_")))
    return [_unrolled(mx, stack, merge_outputs=merge) for merge in (None, True)]


@SUITE.scenario("1.9")
def full_zoneout(mx):
    """Nearly every state keeps its last value, which is zero."""
    return _unrolled(mx, mx.rnn.ZoneoutCell(mx.rnn.RNNCell(2), zoneout_states=0.999999))


@SUITE.scenario("1.9")
def stepping_and_sharing(mx):
    first, stack = mx.rnn.LSTMCell(2, "enc_"), mx.rnn.SequentialRNNCell()
    stack.add(first)
    stack.add(mx.rnn.LSTMCell(2, "dec_", params=first.params))
    output, states = stack(mx.sym.var("data"), stack.begin_state(func=mx.sym.var))
    graph = mx.sym.Group([output, *states])
    return graph.list_outputs(), sorted(zip(graph.list_arguments(), graph.infer_shape(data=(5, 2))[0]))


@SUITE.scenario("1.9")
def fused_checkpoint_loads_unfused(mx):
    fused, flat = mx.rnn.FusedRNNCell(2, 2, bidirectional=True), mx.nd.zeros(224)
    mx.init.FusedRNN(mx.init.Constant(0.5), 2, 2, "lstm", True, 3.0)._init_weight(mx.init.InitDesc("w"), flat)
    arrays = {"lstm_parameters": flat * wave(mx, 224)}
    with tempfile.TemporaryDirectory() as folder:
        mx.rnn.do_rnn_checkpoint([fused], f"{folder}/m")(0, mx.sym.var("data"), arrays, {})
        saved, loaded = (
            mx.nd.load(f"{folder}/m-0001.params"),
            mx.rnn.load_rnn_checkpoint(fused.unfuse(), f"{folder}/m", 1),
        )
    return (
        saved,
        _unrolled(mx, fused.unfuse(), arrays=loaded[1]),
        fused.pack_weights(fused.unpack_weights(arrays)),
    )


@SUITE.scenario("1.9")
def bucketed_language_model(mx):
    random.seed(0)
    np.random.seed(0)
    text = ["abcdefg"[start : start + 2 + (start + n) % 3] for start in range(4) for n in range(4)]
    sentences, vocab = mx.rnn.encode_sentences(text, invalid_label=0)
    batches, cell = mx.rnn.BucketSentenceIter(sentences, 3, [2, 4, 9], invalid_label=0), mx.rnn.LSTMCell(2)

    def generate(length):
        embedded = mx.sym.Embedding(mx.sym.var("data"), input_dim=8, output_dim=2, name="embed")
        outputs = cell.unroll(length, embedded, merge_outputs=True)[0].reshape((-1, 2))
        scores, label = mx.sym.FullyConnected(outputs, num_hidden=8, name="pred"), mx.sym.var("softmax_label")
        return mx.sym.SoftmaxOutput(scores, label.reshape((-1,))), ["data"], ["softmax_label"]

    module = mx.mod.BucketingModule(generate, batches.default_bucket_key)
    module.fit(batches, eval_metric=mx.metric.Perplexity(0), initializer=_waves(mx), num_epoch=2)
    by_time = mx.rnn.BucketSentenceIter(sentences, 5, layout="TN")
    seen = [(batch.bucket_key, batch.data, batch.label, batch.provide_data[0].shape) for batch in by_time]
    return vocab, module.get_params(), seen, mx.rnn.encode_sentences(["az"], {"a": 1}, unknown_token="?")


def _rows(mx):
    return mx.io.NDArrayIter(wave(mx, 8, 3).asnumpy(), np.arange(8) % 2, 4)


def _dense(mx, name):
    return mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name=name)


@SUITE.scenario("1.9")
def chained_modules(mx):
    def gradient(scores, labels):
        return scores.asnumpy() - np.eye(2)[labels.asnumpy().astype(int)]

    results = []
    for head in (
        mx.mod.Module(mx.sym.SoftmaxOutput(_dense(mx, "b"), name="softmax")),
        mx.mod.PythonLossModule(grad_func=gradient),
    ):
        chain = mx.mod.SequentialModule().add(mx.mod.Module(_dense(mx, "a").tanh(), label_names=None))
        chain.add(head, take_labels=True, auto_wiring=True)
        chain.fit(_rows(mx), initializer=_waves(mx), optimizer_params={"learning_rate": 0.5}, num_epoch=2)
        results.append(
            (chain.get_params(), chain.predict(_rows(mx)), chain.score(_rows(mx), "acc"), chain.output_shapes)
        )
    return results


@SUITE.scenario("1.9")
def monitor(mx):
    rows = []

    class Keeping(mx.mon.Monitor):
        def toc_print(self):
            rows.append([(step, name, float(text)) for step, name, text in self.toc()])

    module = mx.mod.Module(mx.sym.SoftmaxOutput(_dense(mx, "fc"), name="softmax"))
    module.fit(
        _rows(mx),
        initializer=_waves(mx),
        num_epoch=2,
        monitor=Keeping(3, pattern="(?!.*backward)", sort=True),
    )
    return rows


@SUITE.scenario("1.9")
def gradients_through_the_executor_group(mx):
    module = mx.mod.Module(
        mx.sym.SoftmaxOutput(_dense(mx, "fc"), name="softmax"), context=[mx.cpu(0), mx.cpu(1)]
    )
    unbound = module._label_shapes
    module.bind(_rows(mx).provide_data, _rows(mx).provide_label)
    module.init_params(_waves(mx))
    module.init_optimizer()
    module.forward_backward(next(_rows(mx)))
    for grad in _flat(module._exec_group.grad_arrays):
        grad *= 30
    module.update()
    return unbound, module._data_names, module._exec_group.param_names, module._exec_group.param_arrays


@SUITE.scenario("1.9")
def mnist_files_and_loaders(mx):
    with tempfile.TemporaryDirectory() as folder:
        files = {"image": f"{folder}/images", "label": f"{folder}/labels"}
        Path(files["image"]).write_bytes(struct.pack(">4i", 2051, 7, 1, 2) + bytes(range(242, 256)))
        Path(files["label"]).write_bytes(struct.pack(">2i", 2049, 7) + bytes(range(7)))
        settings = {"flat": True}, {"num_parts": 2, "part_index": 1}
        readers = [mx.io.MNISTIter(batch_size=2, shuffle=False, **files, **each) for each in settings]
    rows = mx.gluon.data.ArrayDataset(wave(mx, 5, 2), np.arange(5))
    loader = mx.gluon.data.DataLoader(rows, 2, sampler=mx.gluon.contrib.data.IntervalSampler(5, 2))
    readers.append(mx.contrib.io.DataLoaderIter(loader))
    return [
        [(x.data[0].shape, x.data[0].asnumpy()[: 2 - x.pad], x.label[0].asnumpy()[: 2 - x.pad]) for x in each]
        for each in readers
    ]


@SUITE.scenario("1.9")
def words_and_vectors(mx):
    text = mx.contrib.text
    counts = text.utils.count_tokens_from_str("b A a\nz b  c b y", to_lower=True)
    words = text.vocab.Vocabulary(counts, most_freq_count=3, reserved_tokens=["<pad>"])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "vectors").write_text("3 2\nb 1 2\nq 7 8\na 3 4\nb 5 6\n")
        whole = text.embedding.CustomEmbedding(f"{folder}/vectors", init_unknown_vec=mx.nd.ones)
        chosen = text.embedding.CustomEmbedding(f"{folder}/vectors", vocabulary=words)
    chosen.update_token_vectors("c", mx.nd.array([9, 9]))
    both = text.embedding.CompositeEmbedding(words, [whole, chosen])
    found = whole.get_vecs_by_tokens(["Q", "?"], lower_case_backup=True), both.get_vecs_by_tokens("a")
    return words.to_indices(["a", "z"]), words.to_tokens([1, 4]), whole.idx_to_token, both.idx_to_vec, found


@SUITE.scenario("1.9")
def lazy_updates(mx):
    results = []
    eager = {"momentum": 0.9, "wd": 0.1, "lazy_update": False}
    for name, options in (
        ("sgd", {"momentum": 0.9, "wd": 0.1}),
        ("sgd", eager),
        ("adam", {}),
        ("ftrl", {}),
        ("adagrad", {}),
    ):
        table = mx.gluon.nn.Embedding(4, 2, sparse_grad=True, prefix="table_")
        table.initialize(_waves(mx))
        trainer = mx.gluon.Trainer(table.collect_params(), name, {"learning_rate": 0.1, **options})
        for rows in ([0, 1], [1, 2], [0, 0]):
            with mx.autograd.record():
                loss = (table(mx.nd.array(rows)) - 1) ** 2
            loss.backward()
            trainer.step(2)
        results.append(table.weight.data())
    return results


@SUITE.scenario("1.9")
def boxes_in_batches(mx):
    few, more = (
        [2, 5, 0, 0.1, 0.2, 0.5, 0.6],
        [3, 5, 9, 1, 0, 0, 0.3, 0.4, 2, 0.5, 0.5, 0.2, 0.2, 3, 0.2, 0.1, 0.9, 0.8],
    )
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(np.arange(12, dtype="uint8").reshape(2, 2, 3)).save(f"{folder}/a.png")
        flip = [mx.image.DetHorizontalFlipAug(1)]
        first = mx.image.ImageDetIter(1, (3, 2, 2), imglist=[[few, "a.png"]], path_root=folder, mean=True)
        second = mx.image.ImageDetIter(
            2, (3, 2, 2), imglist=[[few, "a.png"], [more, "a.png"]], path_root=folder, aug_list=flip
        )
        first.sync_label_shape(second)
        return [(batch.data, batch.label) for each in (first, second) for batch in each]


@SUITE.scenario("1.9")
def a_result_as_the_weight(mx):
    net, mean = mx.gluon.nn.Dense(2, in_units=3), wave(mx, 2, 3)
    net.initialize()
    mean.attach_grad()
    with mx.autograd.record():
        net.weight._data[0] = mean * 3
        out = net(wave(mx, 1, 3))
    out.backward()
    return out, mean.grad


@SUITE.scenario("1.9")
def epoch_totals_come_before_the_last_callback(mx):
    logged = []
    logger = SimpleNamespace(info=lambda text, *values: logged.extend(values if "Train" in text else ()))
    module = mx.mod.Module(mx.sym.SoftmaxOutput(_dense(mx, "fc"), name="softmax"), logger=logger)
    module.fit(
        _rows(mx),
        None,
        "ce",
        None,
        lambda step: step.eval_metric.reset(),
        initializer=_waves(mx),
        num_epoch=1,
    )
    return logged
