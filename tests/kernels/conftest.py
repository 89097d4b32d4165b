import contextlib

import numpy as np
import pytest

import runtime as mx
from runtime.core.compile import program
from runtime.core.execute.compiled_eager import caches_of
from runtime.core.targets import target_of
from runtime.core.targets.cpu import routines
from runtime.core.targets.cpu.native.jit import compiler
from runtime.core.targets.cpu.updates import Updates


class Function(mx.gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def hybrid_forward(self, F, *inputs):
        return self.function(F, *inputs)


class Paths:
    """Runs code on the reference and on the tuned path, and knows which kernels finished."""

    def __init__(self, monkeypatch):
        self.monkeypatch, self.finished, self.random = monkeypatch, [], np.random.default_rng(0)
        run, link, self.launched = program.Program.run, routines.link, []

        def watched(itself, *arguments, **keywords):
            if found := run(itself, *arguments, **keywords):
                self.finished.append(itself)
            return found

        def linked(compiler, steps, places):
            routine, names = link(compiler, steps, places), [step.action.name for step in steps]
            return lambda arrays: routine(arrays) and (self.launched.append(names) or True)

        monkeypatch.setattr(program.Program, "run", watched)
        monkeypatch.setattr(routines, "link", linked)

    @contextlib.contextmanager
    def using(self, mode):
        with self.monkeypatch.context() as patch:
            patch.setenv("HYBRIDVIZ_KERNELS", mode)
            patch.setattr(target_of(False), "update", Updates(target_of(False)).update)
            caches_of.cache_clear()
            mx.random.seed(1)
            yield
            caches_of.cache_clear()

    @property
    def kernels(self):
        return [name for names in self.launched for name in names]

    def array(self, shape, spoiled=False):
        """`spoiled` plants a NaN and both infinities."""
        values = self.random.standard_normal(shape).astype("float32")
        if spoiled:
            values.flat[self.random.integers(values.size, size=3)] = np.nan, np.inf, -np.inf
        return values

    def agree(self, work, tolerance=2e-5):
        """`work()` gives arrays. The tolerance is relative to the largest finite element of each."""
        self.finished.clear()
        self.launched.clear()
        with self.using("reference"):
            expected = [each.asnumpy() for each in work()]
        assert not self.finished
        with self.using("tuned"):
            found = [each.asnumpy() for each in work()]
        assert len(found) == len(expected)
        for ours, theirs in zip(found, expected):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            scale = np.abs(theirs[np.abs(theirs) < 1e38]).max(initial=1e-3)
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * scale)

    def check(self, function, *inputs, train=False, native=True, hybrid=True, tolerance=2e-5):
        """Compare `function(F, *inputs)`, and with `train` its gradients. Inputs are arrays or shapes."""
        inputs = [self.array(each) if isinstance(each, tuple) else each for each in inputs]

        def work():
            block, arrays = Function(function), [mx.nd.array(each, dtype=each.dtype) for each in inputs]
            block.hybridize(hybrid)
            for each in arrays if train else ():
                each.attach_grad()
            with mx.autograd.record() if train else contextlib.nullcontext():
                outputs = block(*arrays)
            outputs = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
            if train:
                seeds = [np.cos(np.arange(each.size)).reshape(each.shape) for each in outputs]
                mx.autograd.backward(outputs, [mx.nd.array(each) for each in seeds])
            return [*outputs, *arrays, *(each.grad for each in arrays if train)]

        self.agree(work, tolerance)
        if native:
            assert self.finished and "reference" not in self.kernels


@pytest.fixture
def paths(monkeypatch):
    if compiler() is None:
        pytest.skip("this machine has no tuned path")
    return Paths(monkeypatch)


@pytest.fixture(params=["widest", "avx2"])
def vectors(request, monkeypatch, paths):
    """Both widths, where the processor has two."""
    if request.param == "avx2":
        if compiler().machine.lanes != 16:
            pytest.skip("the widest vectors are the only ones")
        monkeypatch.setenv("HYBRIDVIZ_VECTORS", "avx2")
