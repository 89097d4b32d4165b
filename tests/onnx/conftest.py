import numpy as np
import pytest

import runtime as mx

pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


class File:
    """An exported model, run by ONNX Runtime with nothing of ours in between."""

    def __init__(self, path):
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        self._session = onnxruntime.InferenceSession(str(path), options)
        self.inputs = {each.name: each.shape for each in self._session.get_inputs()}
        self.outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, *arrays):
        return self._session.run(None, dict(zip(self.inputs, map(np.asarray, arrays), strict=True)))

    def agrees_with(self, block, *hosts):
        out = block(*(mx.nd.array(each, dtype=each.dtype) for each in hosts))
        wanted = [each.asnumpy() for each in (out if isinstance(out, list | tuple) else [out])]
        for found, own in zip(self(*hosts), wanted, strict=True):
            assert (found.shape, found.dtype) == (own.shape, own.dtype)
            np.testing.assert_allclose(found, own, rtol=1e-4, atol=1e-5)


@pytest.fixture
def opened():
    return File


@pytest.fixture
def exported(tmp_path):
    def exported(block, *hosts, **options):
        arrays = tuple(mx.nd.array(each, dtype=each.dtype) for each in hosts)
        return File(mx.onnx.export_block(block, arrays, tmp_path / "model.onnx", **options))

    return exported
