"""Each test runs twice: on a simulated GPU and, under the marker `gpu`, on a real one."""

import sys

import pytest

import runtime as mx
from runtime.core import devices
from runtime.core.compile import memory
from runtime.core.eager.signatures import forget_envs
from runtime.core.execute.compiled_eager import caches_of
from runtime.core.targets.cuda import cuda_graphs
from runtime.core.targets.cuda.generator import CudaGenerator
from tests.gpu.simulated import compilers, machine
from tests.gpu.simulated.cublas import Cublas
from tests.gpu.simulated.modules import make_modules


def pytest_collection_modifyitems(config, items):
    """Without a GPU its tests are left out, unless they were asked for: they then say what is missing."""
    if config.getoption("markexpr") != "gpu" and not mx.context.num_gpus():
        config.hook.pytest_deselected(items=[each for each in items if each.get_closest_marker("gpu")])
        items[:] = [each for each in items if not each.get_closest_marker("gpu")]


def forget_gpus():
    devices.cuda.forget_devices()
    devices.forget_gpu_streams()
    forget_envs()
    caches_of.cache_clear()
    memory._idle.clear()


@pytest.fixture(autouse=True)
def default_gpu_settings(monkeypatch):
    monkeypatch.delenv("HYBRIDVIZ_KERNELS", raising=False)
    devices.slow_paths.fallbacks.clear()
    yield
    mx.context.configure_gpus(gpu_as_cpu=False, tf32=False)


@pytest.fixture
def with_modules(monkeypatch):
    """Call it with what is to be imported in place of CuPy."""

    def install(modules):
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        forget_gpus()

    yield install
    forget_gpus()


@pytest.fixture
def simulated(with_modules, monkeypatch):
    """The first of two simulated GPUs."""
    if missing := compilers.missing_tools():
        pytest.skip(f"simulating a GPU needs {' and '.join(missing)}")
    with_modules(make_modules())
    monkeypatch.setattr("runtime.core.targets.cuda.blas.load_library", lambda cupy: Cublas())
    machine.counts.clear()
    machine.thread.device = 0
    return mx.gpu(0)


@pytest.fixture
def replays(monkeypatch):
    """A list that gains an entry for each replay of a CUDA graph. Short routines are captured too."""
    made, replay = [], cuda_graphs.Recording.replay

    def watched(self, *arguments):
        replay(self, *arguments)
        made.append(id(self))

    monkeypatch.setattr(cuda_graphs.Recording, "replay", watched)
    monkeypatch.setattr(cuda_graphs, "FEWEST_LAUNCHES", 1)
    return made


@pytest.fixture
def kernels(monkeypatch):
    """A list that gains the names of the steps of each routine that finishes."""
    finished, link = [], CudaGenerator.link

    def watched(self, steps, places):
        routine, names = link(self, steps, places), [step.action.name for step in steps]
        return lambda arrays: routine(arrays) and (finished.extend(names) or True)

    monkeypatch.setattr(CudaGenerator, "link", watched)
    caches_of.cache_clear()
    return finished


@pytest.fixture(params=["simulated", pytest.param("device", marks=pytest.mark.gpu)])
def gpu(request):
    """A test fails if a tuned kernel did, although plain launches then give the right result."""
    if request.param == "simulated":
        request.getfixturevalue("simulated")
    caches_of.cache_clear()
    yield mx.gpu(0)
    mx.nd.waitall()
    assert not {what: why for what, why in mx.context.gpu_fallbacks().items() if "kernel" in what}
