"""The sample models, with a GPU as the default context."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import runtime as mx

SAMPLES = Path(__file__).parents[2] / "sample_models"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.setitem(sys.modules, "mxnet", mx)
    monkeypatch.setitem(sys.modules, "mxnet.gluon", mx.gluon)
    return lambda name, **options: runpy.run_path(str(SAMPLES / f"{name}.py"), **options)


@pytest.mark.parametrize("name", ["train_cnn", "train_language_model", "train_transformer"])
def test_training_matches_the_cpu(gpu, replays, load, name):
    def losses(ctx):
        sample = load(name)
        if batches := sample.get("batches"):  # A DataLoader gives arrays on the CPU.
            moved = [[each.as_in_context(ctx) for each in batch] for batch in batches(5, 0)]
            sample["train"].__globals__["batches"] = lambda *_, **__: moved
        mx.random.seed(0)
        with ctx:
            return [loss for _, loss in zip(range(5), sample["train"](sample["build"](), 20))]

    np.testing.assert_allclose(losses(gpu), losses(mx.cpu()), rtol=2e-3)
    assert replays
    assert not mx.context.gpu_fallbacks()


@pytest.mark.parametrize("name", ["custom_op_weight", "kbest_viterbi", "lstm_child", "optimize_for_numpy"])
def test_samples_run(gpu, load, name, capsys):
    with gpu:
        load(name, run_name="__main__")
    printed = capsys.readouterr().out
    assert printed
    assert "nan" not in printed
