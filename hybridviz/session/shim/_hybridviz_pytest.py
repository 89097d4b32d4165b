"""A pytest plugin for `hybridviz run -m pytest`. pytest catches every exception, so it must pass them on."""

from __future__ import annotations

import sys

import pytest
from _pytest.assertion import rewrite

# pytest compiles test modules itself, and plain pytest must never read their rewritten bytecode.
if _loading := sys.modules.get("_hybridviz_loading"):
    vars(rewrite)["compile"] = _loading.compile_by_owner
    vars(rewrite)["PYC_TAIL"] = f".hybridviz-{_loading.fingerprint()}{rewrite.PYC_TAIL}"


def pytest_exception_interact(node: pytest.Item | pytest.Collector, call: pytest.CallInfo[object]) -> None:
    process = getattr(sys.modules.get("_hybridviz_shim"), "process", None)
    if process is not None and call.excinfo:
        process.on_test_failure(call.excinfo.value, node.nodeid)
