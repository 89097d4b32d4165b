"""A pytest plugin for `hybridviz run -m pytest`. pytest catches every exception, so it must pass them on."""

import sys
from typing import Any


def pytest_exception_interact(node: Any, call: Any) -> None:
    process = getattr(sys.modules.get("_hybridviz_shim"), "process", None)
    if process is not None:
        process.on_test_failure(call.excinfo.value, node.nodeid)
