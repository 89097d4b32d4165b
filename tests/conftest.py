import itertools

import pytest

import runtime as mx


@pytest.fixture(scope="session")
def cache_folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("caches")
    return (root / str(number) for number in itertools.count())


@pytest.fixture(autouse=True)
def fresh_runtime(cache_folders, monkeypatch):
    """Default rules, fresh name counters, a fixed seed, and a cache folder of the test's own."""
    monkeypatch.setenv("HYBRIDVIZ_CACHE", str(next(cache_folders)))
    mx.use_dialect()
    mx.random.seed(0)
    with mx.name.NameManager():
        yield
    mx.use_dialect()
