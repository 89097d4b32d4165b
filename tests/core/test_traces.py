"""The trace file: what it holds, and that damage gives only our own errors."""

import json
import random
from pathlib import Path

import pytest

import hybridviz
import runtime as mx
from runtime.core import events
from runtime.gluon import nn

VERSION_1 = Path(__file__).parent / "version-1.hvtrace"


def convnet():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(20, 5), nn.Dense(2))
    net.initialize()
    return net


@pytest.mark.parametrize("hybridized", [False, True])
def test_a_parameter_can_be_watched_learning_its_shape(hybridized):
    with hybridviz.record() as run:
        net = convnet()
        net.hybridize(hybridized)
        net(mx.nd.ones((1, 3, 8, 8)))
    weight = next(each for each in run.log.params.values() if each.path == "net[0].weight")
    assert [(each.state, each.shape) for each in weight.history] == [
        ("declared", (20, None, 5, 5)),
        ("deferred", (20, None, 5, 5)),
        ("deferred", (20, 3, 5, 5)),
        ("initialized", (20, 3, 5, 5)),
    ]
    assert run.why("net[0].weight:1").chains[1][-1].step.node.name == "data"
    value = weight.nodes[0].outputs[0]
    assert run.log.shape(value, at=weight.history[2].step.position - 1) == (20, None, 5, 5)


@pytest.mark.parametrize("hybridized", [False, True])
def test_later_calls_are_only_counted(hybridized):
    sizes = []
    for calls in (2, 200):
        with hybridviz.record() as run:
            net = convnet()
            net.hybridize(hybridized)
            for _ in range(calls):
                net(mx.nd.ones((1, 3, 8, 8)))
        sizes.append(len(run.log.items))
        assert list(run.log.call_counts.values()) == [calls]
    assert sizes[0] == sizes[1]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_failing_to_record_does_not_fail_the_run(capsys):
    recorder = mx.core.record.start("/dev/full", "test")
    try:
        assert convnet()(mx.nd.ones((1, 3, 8, 8))).shape == (1, 2)
    finally:
        mx.core.record.stop(recorder)
    assert capsys.readouterr().err.count("stopped") == 1


def test_a_version_1_trace_opens_whole():
    run = hybridviz.load(VERSION_1)
    assert all(events.decode(line) is not None for line in VERSION_1.read_bytes().splitlines())
    error = run.findings[0]
    assert (error.code, error.cause.site.line) == ("shape-conflict", 11)
    assert error.fixes[0].text == "nn.Conv2D(8, 3, padding=1)"
    assert error.fixes[0].edits and error.fixes[0].evidence.startswith("output (1, 8, 16, 16)")


def test_a_newer_version_is_refused_by_name(tmp_path):
    (tmp_path / "new").write_bytes(VERSION_1.read_bytes().replace(b'"format":1', b'"format":2', 1))
    with pytest.raises(hybridviz.InputError, match="format 2"):
        hybridviz.load(tmp_path / "new")


def test_a_trace_cut_at_any_byte_opens_and_says_so(tmp_path):
    whole = VERSION_1.read_bytes()
    for end in [*range(0, 120, 7), *random.Random(0).sample(range(len(whole)), 60)]:
        (tmp_path / "cut").write_bytes(whole[:end])
        codes = [each.code for each in hybridviz.load(tmp_path / "cut").findings]
        assert "trace-incomplete" in codes
        assert "rule-crashed" not in codes


def mutated(record, rng):
    key = rng.choice(list(record))
    if isinstance(record[key], list) and record[key] and rng.random() < 0.6:
        inner = dict(enumerate(record[key]))
        return record | {key: list(mutated(inner, rng).values())}
    return record | {key: rng.choice([None, -1, 0, 3, 10**12, 1.5, "", "\x1b", [], [[]], [0], {}, True])}


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_trace_gives_only_our_own_error(tmp_path, seed):
    from hybridviz.render.findings import FindingText
    from hybridviz.render.terminal import plain_text

    rng, lines, refused = random.Random(seed), VERSION_1.read_text().splitlines(), 0
    for _ in range(40):
        damaged, index = list(lines), rng.randrange(1, len(lines))
        changed = json.dumps(mutated(json.loads(lines[index]), rng))
        damaged[index : index + 1] = rng.choice(
            [[changed], [changed], [], [lines[index][:-5]], [lines[index]] * 2]
        )
        (tmp_path / "damaged").write_text("\n".join(damaged) + "\n")
        try:
            run = hybridviz.load(tmp_path / "damaged")
            assert "\x1b" not in "".join(plain_text(FindingText(run.log, each)) for each in run.findings)
        except hybridviz.InputError:
            refused += 1
    assert 0 < refused < 40
