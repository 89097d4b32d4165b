"""Uses of the Estimator."""

import importlib
import os
import tempfile

import numpy as np

from tests.recorded_answers import Suite
from tests.waves import wave

SUITE = Suite(__file__)


def _setting(mx, **options):
    tools = importlib.import_module(f"{mx.__name__}.gluon.contrib.estimator")
    rows = mx.gluon.data.ArrayDataset(wave(mx, 8, 4).asnumpy() ** 3, np.arange(8, dtype="float32") % 3)
    net = mx.gluon.nn.Dense(3, in_units=4)
    net.hybridize()
    net.initialize(mx.init.Constant(0.1), options.get("context"))
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5, "momentum": 0.5})
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    return (
        tools,
        mx.gluon.data.DataLoader(rows, 4),
        tools.Estimator(net, loss, trainer=trainer, **options),
    )


def _outcome(estimator):
    return [
        each.get() for each in estimator.train_metrics + estimator.val_metrics
    ], estimator.net.weight.data(estimator.net.weight.list_ctx()[0])


def _fitted(mx, **options):
    tools, batches, estimator = _setting(mx, **options)
    heard = []

    class Listener(
        tools.TrainBegin, tools.EpochBegin, tools.BatchBegin, tools.BatchEnd, tools.EpochEnd, tools.TrainEnd
    ):
        pass

    for moment in ("train_begin", "epoch_begin", "batch_begin", "batch_end", "epoch_end", "train_end"):
        setattr(
            Listener, moment, lambda *_, moment=moment, **details: heard.append([moment, *sorted(details)])
        )
    estimator.fit(batches, batches, batches=3, event_handlers=Listener())
    return heard, _outcome(estimator)


@SUITE.scenario("1.9")
def on_two_devices(mx):
    return _fitted(mx, context=[mx.cpu(0), mx.cpu(1)], val_metrics=mx.metric.TopKAccuracy(2))


@SUITE.scenario("2.0")
def in_gluon_2(mx):
    return _fitted(mx, device=mx.cpu())


@SUITE.scenario("1.9")
def checkpoints_and_resuming(mx):
    with tempfile.TemporaryDirectory() as folder:
        tools, batches, estimator = _setting(mx)
        best = {"monitor": estimator.val_metrics[1], "save_best": True}
        saving = tools.CheckpointHandler(folder, batch_period=3, max_checkpoints=2, **best)
        estimator.fit(batches, batches, epochs=2, event_handlers=[saving])
        first = sorted(os.listdir(folder))
        estimator = _setting(mx)[2]
        estimator.fit(
            batches,
            batches,
            epochs=4,
            event_handlers=[tools.CheckpointHandler(folder, resume_from_checkpoint=True)],
        )
        return first, sorted(os.listdir(folder)), _outcome(estimator)


@SUITE.scenario("1.9")
def early_stopping(mx):
    results = []
    for index, options in (
        (0, {"patience": 2}),
        (1, {"min_delta": 0.06, "mode": "min"}),
        (1, {"mode": "max", "baseline": 2, "patience": 3}),
    ):
        tools, batches, estimator = _setting(mx)
        stopping = tools.EarlyStoppingHandler(estimator.val_metrics[index], **options)
        estimator.fit(batches, batches, epochs=9, event_handlers=[stopping])
        results.append((stopping.stopped_epoch, stopping.best, _outcome(estimator)))
    return results


@SUITE.scenario("1.9")
def defaults(mx):
    tools, batches, _ = _setting(mx)
    estimator = tools.Estimator(mx.gluon.nn.Dense(1), mx.gluon.loss.L2Loss(), initializer=mx.init.One())
    estimator.fit(batches, batches, epochs=1)
    return _outcome(estimator)
