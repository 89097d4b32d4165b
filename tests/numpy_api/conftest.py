import pytest

import runtime as mx


@pytest.fixture(params=["1.9", "2.0"])
def version(request, fresh_runtime):
    mx.use_dialect(request.param)
    mx.npx.set_np()
    return request.param


@pytest.fixture
def modern(fresh_runtime):
    mx.use_dialect("2.0")
