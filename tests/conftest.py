import pytest

import runtime as mx


@pytest.fixture(autouse=True)
def fresh_runtime(tmp_path_factory, monkeypatch):
    """Default rules, fresh name counters, a fixed seed, and a cache folder of the test's own."""
    monkeypatch.setenv("HYBRIDVIZ_CACHE", str(tmp_path_factory.mktemp("cache")))
    mx.use_dialect()
    mx.random.seed(0)
    with mx.name.NameManager():
        yield
    mx.use_dialect()
