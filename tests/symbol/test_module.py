import logging

import numpy as np
import pytest

import runtime as mx
from runtime.core.errors import BadArgument, BadFile, MXNetError, ShapeConflict, Unsupported

ROWS = np.random.default_rng(0).normal(size=(40, 2))
LABELS = ROWS[:, 0] > ROWS[:, 1]


def classifier():
    return mx.sym.SoftmaxOutput(
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc"), name="softmax"
    )


def bound(**options):
    module = mx.mod.Module(classifier(), **options)
    module.bind([("data", (8, 2))], [("softmax_label", (8,))])
    module.init_params()
    return module


def test_fit_learns_logs_and_leaves_checkpoints_that_predict(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    batches, module = mx.io.NDArrayIter(ROWS, LABELS, 8), mx.mod.Module(classifier())
    module.fit(
        batches,
        mx.io.NDArrayIter(ROWS, LABELS, 8),
        num_epoch=4,
        optimizer_params={"learning_rate": 1.0},
        batch_end_callback=mx.callback.Speedometer(8, 2),
        epoch_end_callback=mx.callback.do_checkpoint(tmp_path / "m", period=2),
    )
    assert module.score(batches, "acc")[0][1] > 0.9
    assert "Epoch[3] Batch [2-4]\tSpeed" in caplog.text and "Epoch[3] Validation-accuracy=" in caplog.text
    assert sorted(each.name for each in tmp_path.iterdir()) == [
        "m-0002.params",
        "m-0004.params",
        "m-symbol.json",
    ]

    symbol, arguments, states = mx.model.load_checkpoint(tmp_path / "m", 4)
    served = mx.mod.Module(symbol, label_names=None)
    served.bind([("data", (1, 2))], for_training=False)
    served.set_params(arguments, states, allow_missing=True)
    np.testing.assert_allclose(served.predict(ROWS).asnumpy(), module.predict(batches).asnumpy(), rtol=1e-5)


def test_training_goes_on_after_predicting_on_another_shape():
    trained = []
    for interrupted in (False, True):
        mx.random.seed(0)
        module = bound()
        module.init_optimizer()
        if interrupted:
            module.predict(ROWS[:3])
        module.forward_backward(next(mx.io.NDArrayIter(ROWS, LABELS, 8)))
        module.update()
        trained.append(module.get_params()[0]["fc_weight"].asnumpy())
    np.testing.assert_array_equal(*trained)


def test_states_carry_between_batches():
    module = mx.mod.Module(mx.sym.var("data") + mx.sym.var("total"), label_names=None, state_names=["total"])
    module.bind([("data", (2,))], for_training=False)
    module.init_params()
    module.set_states(value=10)
    for _ in range(2):
        module.forward(mx.io.DataBatch([mx.nd.array([1, 2])]))
        module.set_states(module.get_outputs())
    assert module.get_states()[0].asnumpy().tolist() == [12, 14]


def test_untagged_parameters_are_sorted_by_the_symbol(tmp_path):
    mx.sym.BatchNorm(mx.sym.var("x"), name="bn").save(tmp_path / "m-symbol.json")
    mx.nd.save(tmp_path / "m-0000.params", {"bn_beta": mx.nd.ones(1), "bn_moving_var": mx.nd.ones(1)})
    assert [list(each) for each in mx.model.load_checkpoint(tmp_path / "m", 0)[1:]] == [
        ["bn_beta"],
        ["bn_moving_var"],
    ]


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda: mx.mod.Module(classifier(), ["date"]), BadArgument, "Did you mean 'data'"),
        (lambda: mx.mod.Module(classifier()).predict(ROWS), AssertionError, "bind"),
        (lambda: bound().update(), AssertionError, "init_optimizer"),
        (lambda: bound().set_params({}, {}), MXNetError, "fc_weight, fc_bias"),
        (lambda: bound().predict(np.ones((8, 3))), ShapeConflict, "fc_weight"),
        (lambda: bound(context=[mx.cpu(0), mx.cpu(1)]).predict(ROWS[:1]), BadArgument, "too small"),
        (lambda: bound().init_optimizer("dist_sync"), Unsupported, "distributed"),
        (lambda: mx.mod.SequentialModule().bind([]), BadArgument, "add"),
        (lambda: mx.io.NDArrayIter(ROWS, LABELS[1:]), ShapeConflict, "39"),
    ],
)
def test_mistakes_are_named(use, error, words):
    with pytest.raises(error, match=words):
        use()


@pytest.mark.parametrize(("text", "words"), [("a,b\n1,2", "numbers"), ("1,2,3", "3 numbers"), ("", "empty")])
def test_bad_csv_files_are_named(text, words, tmp_path):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(BadFile, match=words):
        mx.io.CSVIter(data_csv=tmp_path / "x.csv", data_shape=(2,), batch_size=1)
