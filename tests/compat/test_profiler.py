import json

import pytest

import runtime as mx
from runtime.core.errors import BadArgument
from runtime.core.execute.observers import observing


@pytest.fixture
def profiler(tmp_path, monkeypatch):
    monkeypatch.setattr(mx.profiler, "_profile", mx.profiler._Profile())
    mx.profiler.set_config(profile_all=True, aggregate_stats=True, filename=tmp_path / "profile.json")
    mx.profiler.set_state("run")
    yield mx.profiler
    mx.profiler.set_state("stop")
    assert observing.observer is None


def counts(profiler, **options):
    rows = json.loads(profiler.dumps(format="json", **options))["Time"].get("operator", {})
    return {name: row["Count"] for name, row in rows.items()}


@pytest.mark.parametrize("hybridized", [False, True])
def test_ops_and_gradients_are_counted_unless_paused(profiler, hybridized):
    net = mx.gluon.nn.Dense(2, in_units=3)
    net.initialize()
    net.hybridize(hybridized)
    for switch in (profiler.pause, profiler.resume, profiler.resume):
        switch()
        with mx.autograd.record():
            out = net(mx.nd.ones((1, 3)))
        out.backward()
    assert "_backward_FullyConnected" in profiler.dumps()
    found = counts(profiler, reset=True)
    assert (found["FullyConnected"], found["_backward_FullyConnected"], counts(profiler)) == (2, 2, {})


def test_the_trace_nests_ops_in_tasks(profiler, tmp_path):
    domain = profiler.Domain("mine")
    task, counter = domain.new_task("work"), domain.new_counter("rows", 2)
    task.start()
    with profiler.scope("outer"):
        mx.nd.ones(3)
    task.stop()
    counter += 3
    profiler.dump()
    mx.nd.ones(3)
    events = {
        each["name"]: each for each in json.loads((tmp_path / "profile.json").read_text())["traceEvents"]
    }
    assert events["rows"]["args"] == {"rows": 5}
    assert 0 < events["outer:_ones"]["dur"] < events["work"]["dur"]
    assert counts(profiler) == {"outer:_ones": 1}


def test_a_mistyped_setting_is_named():
    with pytest.raises(BadArgument, match="Did you mean 'filename'"):
        mx.profiler.set_config(file_name="x")
