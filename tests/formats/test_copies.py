"""Saving copies no array, and loading makes only those that it gives. Allocations are counted, not timed."""

import tracemalloc
from pathlib import Path

import pytest

import runtime as mx

SIDE = 2048


def copies_made_by(action):
    tracemalloc.start()
    try:
        action()
        return round(tracemalloc.get_traced_memory()[1] / (4 * SIDE * SIDE))
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("version", ["1.9", "2.0"])
def test_arrays(version, tmp_path):
    mx.use_dialect(version)
    for module, array in [(mx.nd, mx.nd.ones((SIDE, SIDE))), (mx.npx, mx.np.ones((SIDE, SIDE)))]:
        assert copies_made_by(lambda m=module, a=array: m.save(tmp_path / "a", a)) == 0
        assert copies_made_by(lambda m=module: m.load(tmp_path / "a")) == 1


@pytest.mark.parametrize("version", ["1.9", "2.0"])
def test_a_model_and_its_trainer(version, tmp_path):
    mx.use_dialect(version)
    net = mx.gluon.nn.Dense(SIDE, in_units=SIDE)
    net.initialize()
    net.hybridize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9})
    with mx.autograd.record():
        out = net((mx.np if version == "2.0" else mx.nd).ones((1, SIDE)))
    out.backward()
    trainer.step(1)
    assert copies_made_by(lambda: net.export(tmp_path / "net")) == 0
    for save, load in [
        (net.save_parameters, net.load_parameters),
        (trainer.save_states, trainer.load_states),
    ]:
        assert copies_made_by(lambda save=save: save(tmp_path / "a")) == 0
        assert copies_made_by(lambda load=load: load(tmp_path / "a")) == 1


def test_trainer_states_of_the_first_release_load():
    net = mx.gluon.nn.Dense(1, in_units=2, use_bias=False)
    net.initialize(mx.init.Zero())
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
    trainer.load_states(
        Path(__file__).with_name("first-release.states")
    )  # a momentum of (-0.5, -1), which halves
    with mx.autograd.record():
        out = net(mx.nd.zeros((1, 2)))
    out.backward()
    trainer.step(1)
    assert net.weight.data().asnumpy().tolist() == [[-0.25, -0.5]]
