"""The compiler's decisions in the debugger, and the verdicts of traces from before it recorded any."""

import json

import pytest
from click.testing import CliRunner

import hybridviz
import runtime as mx
from hybridviz.cli import main
from runtime.core.targets.cpu.native.jit import compiler
from tests.tui.driving import DEFERRED, SCRIPTS, debugging, journey


@pytest.fixture
def trace(tmp_path, monkeypatch):
    """Trained on one shape, compiled only at its second call; then run for inference on another."""
    if compiler() is None:
        pytest.skip("this machine has no tuned path")
    with hybridviz.record(tmp_path / "run.hvtrace"):
        net = mx.gluon.nn.HybridSequential()
        net.add(mx.gluon.nn.Dense(24, "relu"), mx.gluon.nn.HybridLambda("sort"))
        net.initialize()
        net.hybridize()
        for mode in ("reference", "tuned"):
            monkeypatch.setenv("HYBRIDVIZ_KERNELS", mode)
            with mx.autograd.record():
                net(mx.nd.ones((20, 8)))
        monkeypatch.setenv("HYBRIDVIZ_KERNELS", "reference")
        net(mx.nd.ones((2, 8)))
    return tmp_path / "run.hvtrace"


@journey
async def test_stepping_visits_each_decision_and_stepping_over_skips_them(trace):
    async with debugging(trace) as user:
        await user.press("7", "0")
        await user.repeat("s", "In training it runs op by op", 80)
        assert "3 ops run op by op" in user.pane("partitions")
        await user.repeat("s", "Compiled 3 ops for training")
        assert "execute" in user.status and "op by op" not in user.pane("partitions")
        await user.press("s")
        assert "→ product: the ops that follow" in user.caption and "Dense 24" in user.selected("partitions")
        assert "training: ✓ product #1" in user.pane("why")
        await user.press("n")
        assert "The product of 2 ops launches" in user.caption
        await user.press("2", "v", "v", "v")
        assert "✗ reference" in user.pane("graph") and "training" in user.pane("graph")


@journey
async def test_the_pane_has_both_modes_though_their_shapes_differ(trace):
    async with debugging(trace) as user:
        await user.press("$", "7", "+")
        first, _, second = user.pane("partitions").partition("net on (20, 8)")
    assert "Inference: 3 ops run op by op" in first and "Training: of 3 ops, 2 in 1 kernel" in second
    assert second.index("no kernel for sort") < second.index("▣ product")


@journey
async def test_a_live_script_shows_the_kernels_of_optimize_for_and_that_it_is_watched():
    async with debugging(SCRIPTS / "deferred.py") as user:
        await user.press("7", "c")
        await user.until("FINISHED")
        await user.press("$", "+")
        assert "being watched" in user.pane("partitions") and "▣ product" in user.pane("partitions")


@pytest.mark.parametrize("backend", ["fuse", "cuda-graph"])
def test_a_released_trace_shows_its_verdict(tmp_path, backend):
    path = tmp_path / "old.hvtrace"
    path.write_text(DEFERRED.read_text().replace('"backend":"fuse"', f'"backend":"{backend}"'))
    for words in (["show"], ["explain", "--kernels"]):
        assert (
            f"Backend '{backend}' took 4 of 5 ops, in 2 regions"
            in CliRunner().invoke(main, [*words, str(path)]).output
        )
    assert json.loads(CliRunner().invoke(main, ["show", str(path), "--json"]).output)["kernels"] == []
