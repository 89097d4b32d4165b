import importlib.util
import zlib

import pytest

import runtime as mx
from runtime.core import backends
from runtime.partition import accept, reject

HAS_ONNX = all(map(importlib.util.find_spec, ("onnx", "onnxruntime")))
NEEDS_ONNX = pytest.mark.skipif(not HAS_ONNX, reason="the onnx extra is not installed")


class Picky:
    """Takes two nodes in three, by their names, and runs them with `mx.nd`."""

    def judge(self, node):
        is_taken = zlib.crc32(node.name.encode()) % 3 and node.op != "Custom"
        return accept() if is_taken else reject("unlucky")

    def compile(self, region):
        def run(*arrays):
            values = {
                value: mx.nd.array(each, dtype=each.dtype) for value, each in zip(region.inputs, arrays)
            }
            for node in region.nodes:
                out = getattr(mx.nd, node.op, None) or getattr(mx.nd._internal, node.op)
                out = out(*(values[each] for each in node.inputs), **node.attrs)
                values.update(zip(node.outputs, out if isinstance(out, list) else [out]))
            return [values[each].asnumpy() for each in region.outputs]

        return run


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(backends, "BACKENDS", dict(backends.BACKENDS))
    monkeypatch.delenv("MXNET_SUBGRAPH_BACKEND", raising=False)
    mx.partition.backend("picky")(Picky)


@pytest.fixture(params=["fuse", pytest.param("onnxruntime", marks=NEEDS_ONNX), "picky"])
def backend(request):
    return request.param


@mx.operator.register("partition_test_double")
class DoubleProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, shapes, dtypes):
        class Double(mx.operator.CustomOp):
            def forward(self, is_train, req, in_data, out_data, aux):
                self.assign(out_data[0], req[0], in_data[0] * 2)

            def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
                self.assign(in_grad[0], req[0], out_grad[0] * 2)

        return Double()
