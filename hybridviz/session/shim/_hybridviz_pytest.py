"""A pytest plugin for `hybridviz run -m pytest`. pytest catches every exception, so it must pass them on."""

import sys
from typing import Any

from _pytest.assertion import rewrite

# pytest compiles test modules itself, and plain pytest must never read their rewritten bytecode.
if _loading := sys.modules.get("_hybridviz_loading"):
    vars(rewrite)["compile"] = _loading.compile_by_owner
    vars(rewrite)["PYC_TAIL"] = f".hybridviz-{_loading.fingerprint()}{rewrite.PYC_TAIL}"


def pytest_exception_interact(node: Any, call: Any) -> None:
    process = getattr(sys.modules.get("_hybridviz_shim"), "process", None)
    if process is not None:
        process.on_test_failure(call.excinfo.value, node.nodeid)
