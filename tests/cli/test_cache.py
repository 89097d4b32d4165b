"""The cache folder holds the user's source, so it is private."""

import os
import stat

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="permissions are POSIX's")

WITH_WORKER = """
import multiprocessing
import mxnet as mx

def work():
    net = mx.gluon.nn.Dense(2)
    net.initialize()
    net.hybridize()
    net(mx.nd.ones((1, 2)))

if __name__ == "__main__":
    worker = multiprocessing.Process(target=work)
    worker.start()
    worker.join()
"""


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("exists", [False, True])
def test_all_of_the_cache_is_private(command, script, tmp_path, exists):
    cache = tmp_path / "cache"
    if exists:
        (cache / "kernels").mkdir(parents=True)
        for name in ("old.hvtrace", "last", "kernels/k0.kernel"):
            (cache / name).write_text("old")
    command("run", script(WITH_WORKER), HYBRIDVIZ_CACHE=str(cache), HYBRIDVIZ_KERNELS="tuned")
    assert len(list(cache.glob("model*.hvtrace"))) == 2
    assert [path for path in [cache, *cache.rglob("*")] if mode(path) & 0o077] == []


def test_other_files_in_the_folder_and_a_chosen_trace_keep_their_permissions(command, script, tmp_path):
    cache = tmp_path / "cache"
    cache.mkdir()
    (cache / "notes.txt").write_text("mine")
    (cache / "link.hvtrace").symlink_to(cache / "notes.txt")
    command("run", "--trace", "run.hvtrace", script(WITH_WORKER), HYBRIDVIZ_CACHE=str(cache))
    assert [mode(path) for path in [cache / "notes.txt", *tmp_path.glob("run*.hvtrace")]] == [0o644] * 3
