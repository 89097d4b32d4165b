import pytest

from runtime.core import dispatch


@pytest.fixture(autouse=True)
def amp_off(monkeypatch):
    """`amp.init` lasts for the process."""
    monkeypatch.setattr(dispatch, "autocast", None)
