"""Every case of the op tables as PyTorch source: its results and gradients, at two sizes."""

import numpy as np
import pytest
import torch

import runtime as mx
from hybridviz.structure.for_export import grouping_of
from runtime.core.errors import MXNetError, Unsupported
from runtime.core.export.axes import resized
from runtime.core.export.loss_heads import LOSS_HEADS
from runtime.core.pytorch import files
from runtime.core.pytorch.rules import RULES
from runtime.core.trace.pytrees import leaves_of
from runtime.exporting import sources
from runtime.exporting.pytorch_check import loaded
from runtime.exporting.translation import Translation
from tests.ops import running
from tests.ops.table import cases_of, families
from tests.pytorch.edge_cases import EDGES

# Ops that export, except with attributes that PyTorch has no counterpart of.
PARTLY = {"BatchNorm", "_contrib_BatchNormWithReLU", "_contrib_SyncBatchNorm"}
# Resized inputs repeat their values, and a singular matrix has no one factorization.
FACTORIZATIONS = {"_linalg_syevd", "_npi_eigh", "_npi_svd", "_npi_qr", "_npi_pinv_scalar_rcond"}
# Their gradients are no derivatives of their results, and the source gives only those.
HEADS = (*LOSS_HEADS, "IdentityAttachKLSparseReg")
# At a tie, PyTorch shares the gradient. The cases that have one are held to MXNet alone.
EXTREMES = {"broadcast_maximum", "broadcast_minimum", "max"}
OTHER_DTYPES = ("float16", "int32", "float64", "int64")


@pytest.fixture(autouse=True)
def unformatted(monkeypatch):
    """Starting ruff would take most of the time."""
    monkeypatch.setattr(files, "_formatted", lambda source: source)


def run(module, case, feeds):
    data = [each.is_data for each in case.inputs.values()] or [False] * len(feeds)
    inputs = [
        torch.tensor(x, requires_grad=wanted and x.dtype.kind == "f")
        for x, wanted in zip(feeds.values(), data)
    ]
    with torch.device("meta"):  # Whatever is made without naming the inputs' device is then useless.
        return inputs, leaves_of(module(*inputs))


def check_gradients(case, block, feeds, inputs, outputs):
    arrays = running.as_arrays(mx, case, list(feeds.values()))
    pairs = [(ours, theirs) for ours, theirs in zip(arrays, inputs) if theirs.requires_grad]
    random = np.random.default_rng(0)
    heads = {
        at: random.uniform(0.5, 1.5, x.shape).astype("float32")
        for at, x in enumerate(outputs)
        if x.is_floating_point()
    }
    for ours, _ in pairs:
        ours.attach_grad()
    with mx.autograd.record(train_mode=False):
        made = leaves_of(block(*arrays))
    if not (taped := [at for at in heads if made[at]._handle.source is not None]):
        return
    seeds = [
        x.astype(made[at].dtype)
        for at, x in zip(taped, running.as_arrays(mx, case, [heads[at] for at in taped]))
    ]
    mx.autograd.backward([made[at] for at in taped], seeds, train_mode=False)
    loss = sum((outputs[at] * torch.from_numpy(heads[at])).sum() for at in heads)
    if loss.requires_grad:
        loss.backward()
    for ours, theirs in pairs:
        found = np.zeros(ours.shape) if theirs.grad is None else theirs.grad.numpy()
        np.testing.assert_allclose(
            found, ours.grad.asnumpy(), rtol=20 * case.tolerance, atol=5 * case.tolerance
        )


def check(case, dtype):
    block = running.hybridized(mx, case)
    arrays = running.as_arrays(mx, case, case.arrays(dtype) or running.block_inputs(case))
    try:
        source = sources.of_block(block, arrays, for_training=True)
        wanted = source.run(source.examples)
    except (MXNetError, TypeError):
        assert dtype != "float32"
        return
    try:
        translation = Translation(source, grouping_of, {})
    except Unsupported as refusal:
        is_known = refusal.fields["op"] not in set(RULES.supported_names()) - PARTLY
        assert is_known or "has no counterpart" in str(refusal) or "must be floats" in str(refusal), refusal
        return
    written = translation.written()
    try:
        module = loaded(written, written.safetensors())
        inputs, outputs = run(module, case, source.examples)
        tolerance = 3e-2 if dtype == "float16" else None
        running.assert_same(case, [x.detach().numpy() for x in outputs], wanted, tolerance)
        if dtype != "float32":
            return
        names = {node.op.name for node in translation.program.nodes}
        is_comparable = not (names & EXTREMES or any(head in case.expression for head in HEADS))
        if case.checks_gradient("numeric") or (case.checks_gradient("mxnet") and is_comparable):
            check_gradients(case, block, source.examples, inputs, outputs)
        for group in () if names & FACTORIZATIONS else translation.groups:
            feeds = translation.feeds(resized(source.model.shapes, dict.fromkeys(group.axes, group.other)))
            try:
                wanted = source.run(feeds)
            except MXNetError:  # The values may not suit the new sizes.
                continue
            running.assert_same(case, [x.detach().numpy() for x in run(module, case, feeds)[1]], wanted)
    except Exception as error:
        error.add_note(
            written.source[
                written.source.index("class Expression")
                if "class Expression" in written.source
                else 0 : written.source.index("def load(")
            ]
        )
        raise


@pytest.mark.parametrize("family", [*families(), "edges"])
def test_exported_ops_give_our_results(family):
    """Each case in float32, and in one more dtype by turns."""
    failures, cases = [], EDGES if family == "edges" else cases_of(family)
    for index, case in enumerate(each for each in cases if each.traces):
        mx.use_dialect(case.version)
        other = OTHER_DTYPES[index % len(OTHER_DTYPES)]
        for dtype in ("float32", *[other] * (other in case.dtypes)):
            with running.semantics(mx, case):
                try:
                    check(case, dtype)
                except Exception as error:
                    error.add_note(f"in {dtype}: {case.key}")
                    failures.append(error)
                    break
    if failures:
        raise ExceptionGroup(f"{len(failures)} cases", failures)
