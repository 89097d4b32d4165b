import sys

import numpy as np

import runtime as mx
from runtime.core import events, record
from tests.gpu.simulated.arrays import Module

TOLERANCES = {"float16": 3e-2, "float32": 2e-4, "float64": 1e-9}


def assert_close(found, wanted, tolerance=None):
    """Each array is within a share of the largest element that was wanted."""
    assert len(found) == len(wanted)
    for index, pair in enumerate(zip(found, wanted)):
        ours, theirs = (each.asnumpy() if hasattr(each, "asnumpy") else each for each in pair)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        share = tolerance or TOLERANCES.get(ours.dtype.name, 0)
        largest = float(np.abs(theirs[np.isfinite(theirs)].astype("float64")).max(initial=0))
        np.testing.assert_allclose(
            ours, theirs, rtol=share, atol=share * (largest + 1e-2), err_msg=f"{index}"
        )


def is_simulated():
    return isinstance(sys.modules.get("cupy"), Module)


def drawn(shape, ctx=None, dtype="float32", seed=0):
    return mx.nd.array(np.random.default_rng(seed).uniform(-1, 1, shape), ctx=ctx, dtype=dtype)


class Recorded:
    """`with Recorded(path) as log`, and then `log.of(kind)`. It needs none of the debugger's packages."""

    def __init__(self, path, **options):
        self._path, self._options, self._events = path / "run.hvtrace", options, []

    def __enter__(self):
        self._recorder = record.start(self._path, "a test", **self._options)
        self._recorder.listener = self._events.append
        return self

    def __exit__(self, *exception):
        record.stop(self._recorder)

    def of(self, kind):
        return [each for each in self._events if isinstance(each, getattr(events, kind))]
