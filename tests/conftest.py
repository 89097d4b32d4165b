import itertools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import runtime as mx

PROJECT = Path(__file__).parents[1]


def pytest_ignore_collect(collection_path, config):
    """`pytest -m gpu` runs where the packages that other tests import are missing."""
    is_area = collection_path.parent == config.rootpath / "tests" and collection_path.name != "gpu"
    return True if is_area and config.getoption("markexpr") == "gpu" else None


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


@pytest.fixture
def command(tmp_path):
    """Runs `hybridviz ...` in a scratch folder. With `wait=False` it gives the running process."""

    def command(*words, wait=True, stdin="", **variables):
        line = [sys.executable, "-P", "-m", "hybridviz", *map(str, words)]
        options = {
            "cwd": tmp_path,
            "text": True,
            "env": os.environ | {"PYTHONPATH": str(PROJECT)} | variables,
        }
        if not wait:
            return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        return subprocess.run(line, input=stdin, capture_output=True, timeout=120, **options)

    return command


@pytest.fixture
def script(tmp_path):
    def script(source, name="model.py"):
        (tmp_path / name).write_text(textwrap.dedent(source), "utf-8")
        return name

    return script
