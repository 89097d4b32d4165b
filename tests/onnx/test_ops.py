"""Every case of the op tables: exported with all the axes free that can be, and run at two sizes."""

import numpy as np
import onnx
import pytest

import runtime as mx
from runtime.core.errors import MXNetError, Unsupported
from runtime.core.ir.graph import Graph
from runtime.core.onnx import files
from runtime.core.onnx.export import export
from runtime.exporting import sources
from tests.ops import running
from tests.ops.table import cases_of, families

# Ops that export, except with the attributes that need what ONNX lacks.
PARTLY = {"_npi_delete", "_npi_norm"}
OTHER_DTYPES = ("float16", "int32", "uint8", "float64", "int64")


def other_sizes(exported, examples):
    for name, (_, other) in exported.sizes.items():
        feeds = dict(examples)
        for port in exported.inputs:
            for axis in (axis for axis, size in enumerate(port.shape) if size == name):
                if feeds[port.name].size:
                    feeds[port.name] = np.take(feeds[port.name], np.arange(other), axis, mode="wrap")
        yield feeds


def check(case, dtype, supported):
    block = running.hybridized(mx, case)
    arrays = running.as_arrays(mx, case, case.arrays(dtype) or running.block_inputs(case))
    try:
        source = sources.of_block(block, arrays)
        wanted = source.run(source.examples)
    except (MXNetError, TypeError):
        assert dtype != "float32"
        return
    try:
        exported = export(source.model, None if dtype == "float32" else ())
    except Unsupported as refusal:
        assert refusal.fields["op"] not in supported - PARTLY or "must be floats" in str(refusal)
        return
    draws = [node.op for node in Graph(source.model.outputs).nodes if node.op.is_random]
    assert exported.is_random or all(op.reads_train_mode for op in draws)
    onnx.checker.check_model(exported.content, full_check=True)
    try:
        run = files.session_for(exported.content)
    except files.OnnxRuntimeError as error:
        assert dtype != "float32" or "float64" in case.expression
        assert "Could not find an implementation" in str(error)
        return
    tolerance = 3e-2 if dtype == "float16" else None
    running.assert_same(case, run(source.examples), wanted, tolerance)
    for feeds in other_sizes(exported, source.examples):
        try:
            wanted = source.run(feeds)
        except MXNetError:  # The values may not suit the new sizes.
            continue
        running.assert_same(case, run(feeds), wanted)


@pytest.mark.parametrize("family", families())
def test_exported_ops_give_our_results(family):
    """Each case in float32, and in one more dtype by turns."""
    supported = set(mx.onnx.get_operator_support())
    for index, case in enumerate(each for each in cases_of(family) if each.traces):
        mx.use_dialect(case.version)
        other = OTHER_DTYPES[index % len(OTHER_DTYPES)]
        for dtype in ("float32", *[other] * (other in case.dtypes)):
            with running.semantics(mx, case):
                try:
                    check(case, dtype, supported)
                except Exception as error:
                    error.add_note(f"in {dtype}: {case.key}")
                    raise


def test_the_ops_of_common_models_are_listed():
    names = mx.onnx.get_operator_support()
    assert {"Convolution", "RNN", "_foreach", "_contrib_box_nms", "LayerNorm", "_npi_einsum"} <= set(names)
    assert not {"Custom", "_npi_svd", "_index"} & set(names)
    with pytest.raises(Unsupported, match="opset 11"):
        mx.onnx.get_operator_support(11)
