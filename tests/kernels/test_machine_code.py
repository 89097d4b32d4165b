"""Kernels leave their sizes open, and are unloaded when nothing uses them."""

import gc
from pathlib import Path

import numpy as np
import pytest

import runtime as mx
from runtime import nd
from runtime.core.compile.locks import lock
from runtime.core.support.memo import Bounded
from runtime.core.targets.cpu.native.jit import Compiler, compiler
from runtime.gluon import nn

MAPS = Path("/proc/self/maps")


def test_new_lengths_need_no_new_machine_code(paths, monkeypatch):
    loaded, load = [], Compiler.load
    monkeypatch.setattr(Compiler, "load", lambda itself, text: loaded.append(text) or load(itself, text))

    def attention(F, x, w):
        x = F.FullyConnected(x, w, num_hidden=16, no_bias=True, flatten=False)
        return F.mean(F.batch_dot(F.softmax(F.batch_dot(x, x, transpose_b=True)), x), axis=1)

    for length in range(17, 25):
        paths.check(attention, (3, length, 16), (16, 16), train=True)
    loaded.clear()
    for length in range(25, 32):
        paths.check(attention, (3, length, 16), (16, 16), train=True)
    assert not loaded


@pytest.mark.usefixtures("vectors")
@pytest.mark.parametrize("seed", range(30))
def test_transposing_copies(paths, seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.choice([1, 2, 3, 15, 16, 17, 33], size=random.integers(2, 5)).tolist())
    order, axis = random.permutation(len(shape)).tolist(), int(random.integers(len(shape)))
    x = paths.array(shape)
    with paths.using("tuned"):
        block = nn.HybridLambda(lambda F, x: F.transpose(F.flip(x, axis) if seed % 2 else x, order))
        block.hybridize()
        found = block(nd.array(x)).asnumpy()
    assert paths.finished
    np.testing.assert_array_equal(found, (np.flip(x, axis) if seed % 2 else x).transpose(order))


@pytest.mark.skipif(not MAPS.exists(), reason="counts mappings in /proc")
def test_evicted_code_is_unloaded_but_not_under_a_program_that_uses_it(paths, monkeypatch):
    def executable_bytes():
        gc.collect()
        spans = [line.split()[0].split("-") for line in MAPS.read_text().splitlines() if " r-x" in line]
        return sum(int(end, 16) - int(start, 16) for start, end in spans)

    def clipper(limit):  # Each limit has a kernel of its own.
        block = nn.HybridLambda(lambda F, x: F.clip(x, -1, limit))
        block.hybridize()
        assert block(x).max() == limit
        return block

    library = compiler("")._llvm.ResourceTracker
    locked, dispose = [], library._dispose
    monkeypatch.setattr(library, "_dispose", lambda each: locked.append(lock._is_owned()) or dispose(each))
    monkeypatch.setattr(compiler(""), "_functions", Bounded(4))
    with paths.using("tuned"):
        x = mx.nd.arange(100)
        first, before = clipper(2), executable_bytes()
        held = [clipper(limit) for limit in range(3, 43)]
        assert executable_bytes() - before >= 40 * 4096
        del held[:], paths.finished[:]
        gc.collect()
        clipper(43)
        assert executable_bytes() - before <= 8 * 16384
        assert first(x).max() == 2 and paths.finished
    assert len(locked) >= 30 and all(locked)  # A fork waits for the lock, and so never meets an unloading.


def test_the_bounded_cache_keeps_what_is_new_or_was_used():
    cache = Bounded(16)
    for key in range(1000):
        assert cache.keep(key, -key - 1) == -key - 1 and cache.used(0) == -1 and len(cache) <= 16
    assert set(range(990, 1000)) < set(cache)
