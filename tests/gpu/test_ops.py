"""Every case of the op tables, forward and backward, on a GPU against the CPU."""

import os
import re
import zlib

import numpy as np
import pytest

import runtime as mx
from runtime.core.execute.compiled_eager import caches_of
from runtime.core.targets.cuda import routines
from runtime.core.watch import data
from tests.gpu.helpers import TOLERANCES, Recorded, assert_close, is_simulated
from tests.gpu.simulated import machine
from tests.ops import running, table

SIMULATED_SHARE = int(os.environ.get("SIMULATE_ONE_REPLAY_IN", "7"))
FAMILIES = {family: table.cases_of(family) for family in table.families()}
CASES = [
    pytest.param(case, id=f"{name}/{case.expression}") for name, cases in FAMILIES.items() for case in cases
]


def results(case, function, hosts):
    found = running.forward(mx, case, function, hosts)
    if case.checks_gradient("mxnet") or case.checks_gradient("numeric"):
        found += running.gradients(mx, case, function, hosts) if hosts[0].dtype.kind == "f" else []
    return found


def in_order(values, *vectors):
    """cuSOLVER need not order eigenvalues, or sign their vectors, as LAPACK does."""
    order = values.argsort()
    columns = [np.take_along_axis(abs(each), order[..., None, :], -1) for each in vectors]
    return [np.sort(values), *columns]


def check(case, found, wanted, dtype="float32"):
    if case.expression.startswith(("np.linalg.eig(", "np.linalg.eigvals(")):
        found, wanted = in_order(*found), in_order(*wanted)
    if case.random:
        running.assert_same(case, found, wanted)
    else:
        assert_close(found, wanted, max(case.tolerance, TOLERANCES.get(dtype, 0)))


@pytest.fixture(autouse=True)
def case_semantics(fresh_runtime, case):
    mx.use_dialect(case.version)
    with running.semantics(mx, case):
        yield


@pytest.mark.parametrize("case", CASES)
def test_matches_the_cpu(gpu, case, tmp_path, monkeypatch):
    """In simulation only float32 has tuned kernels, which saves builds and covers what they give way to."""
    eagerly = running.eagerly(mx, case)
    monkeypatch.setattr(data, "is_sampled", lambda _: False)  # Those visits to the host are rare, and ours.

    def on_device(*inputs):
        downloads = machine.counts["download"]
        outputs = eagerly(*inputs)
        assert all(each.context == gpu for each in outputs)
        assert machine.counts["download"] == downloads or log.of("Transferred"), "an unrecorded transfer"
        return outputs

    for dtype in ("float32", *(each for each in ("float64", "float16", "int32") if each in case.dtypes)):
        try:
            wanted = results(case, eagerly, case.arrays(dtype))
        except mx.MXNetError:
            assert dtype != "float32"
            continue
        if is_simulated() and dtype != "float32":
            monkeypatch.setenv("HYBRIDVIZ_KERNELS", "reference")
            caches_of.cache_clear()
        with gpu, Recorded(tmp_path) as log:
            check(case, results(case, on_device, case.arrays(dtype)), wanted, dtype)


def replayed():
    """A device replays every case. Simulating is slow, so it takes one in `SIMULATED_SHARE`."""
    for each in CASES:
        if each.values[0].traces:
            yield pytest.param("device", *each.values, id=f"device-{each.id}", marks=pytest.mark.gpu)
            if zlib.crc32(each.id.encode()) % SIMULATED_SHARE == 0:  # A new case changes no other's turn.
                yield pytest.param("simulated", *each.values, id=f"simulated-{each.id}")


# The ops that wait for the host, or call CuPy's products or solvers, in some of their forms.
UNCAPTURABLE = re.compile(
    r"""CTCLoss|MakeLoss|all_finite|dot|take|_histogram|_bounded_index|_index(_assign)?|.*(ROI|Proposal).*
    |_(linalg|sample|image_random)_.*|_image_adjust_lighting|_random_.*(gamma|binomial|poisson)
    |_contrib_(Adaptive|Bilinear|MultiBox[DT]|bipartite|box_(encode|nms)|index_array|sldwin_atten).*
    |_npx_(constraint_check|index_add|index_update)
    |_npi_(cholesky|det|eig.*|einsum|insert.*|p?inv.*|matmul|matrix_rank.*|percentile|qr|slogdet|solve|svd)
    |_npi_(bernoulli|choice|exponential|gamma|logistic|multinomial|normal|pareto|rayleigh)""",
    re.VERBOSE,
)
# Their results are empty or sparse, or have sizes that depend on values.
UNCOMPILED = re.compile(r"cast_storage|boolean_mask|unique\(|nonzero|\(z,")


@pytest.mark.parametrize(("gpu", "case"), list(replayed()), indirect=["gpu"])
def test_replays_match_the_cpu(gpu, case, replays, monkeypatch):
    """In the fourth call every routine is a replay, in both directions, unless it has a known obstacle."""
    hosts, block, ran = running.block_inputs(case), running.hybridized(mx, case), []
    wanted, run = results(case, block, hosts), routines.Launches._run

    def watched(routine, arrays):
        buffers = [view.buffer for each in routine._steps for view in each.step.views]
        # The weights are new in each call here, and so is what is prepared from them.
        ran.append(bool(buffers) and not any(each.is_fixed and not each.is_outside for each in buffers))
        return run(routine, arrays)

    monkeypatch.setattr(routines.Launches, "_run", watched)
    with gpu:
        for _ in range(4):
            del ran[:], replays[:]
            check(case, results(case, block, hosts), wanted)
    refused = [what.removeprefix("a CUDA graph, at ") for what in mx.context.gpu_fallbacks()]
    assert all(map(UNCAPTURABLE.fullmatch, refused)), mx.context.gpu_fallbacks()
    assert refused or len(replays) >= sum(ran)
    assert ran or not case.arrays("float32") or UNCOMPILED.search(case.expression)
