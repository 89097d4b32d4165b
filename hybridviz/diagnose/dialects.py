"""Code that needs 2.0's rules, and fails under those of 1.x with an ordinary Python exception."""

from __future__ import annotations

import ast
from typing import Any

from ..replay import Log
from ..replay.names import spellings
from .finding import Finding, Fix, mark
from .rules import Failure, explains


def _conflict(log: Log, kind: str, syntax: Any) -> str | None:
    """The point on which the failing expression takes 2.0's side."""
    statement = log.sources.enclosing(syntax, ast.stmt)
    value = getattr(statement, "value", None)
    is_export = isinstance(value, ast.Call) and getattr(value.func, "attr", None) == "export"
    if kind == "TypeError" and is_export and isinstance(syntax, ast.Tuple | ast.List):
        return "export gives its file names in 2.0, and nothing in 1.x"
    if kind == "KeyError" and isinstance(syntax, ast.Subscript) and isinstance(syntax.slice, ast.Constant):
        paths = {name for param in log.params.values() for name in spellings(param) - {param.name}}
        if syntax.slice.value in paths:
            return "collect_params() is keyed by attribute paths in 2.0, and by prefixed names in 1.x"
    if kind == "AttributeError" and getattr(syntax, "attr", None) == "rnn_param":
        return "a recurrent layer has one flat rnn_param in 2.0, and four arrays per layer in 1.x"
    return None


@explains(rank=3)
def needs_mxnet_2(failure: Failure) -> Finding | None:
    log, error = failure.log, failure.error
    syntax = log.sources.expression(failure.site)
    kind = next((name for name in error.classes if name in ("TypeError", "KeyError", "AttributeError")), "")
    conflict = _conflict(log, kind, syntax) if log.started.mxnet != "2.0" and syntax else None
    if conflict is None:
        return None
    return Finding(
        "needs-mxnet-2",
        "error",
        f"this line needs the rules of MXNet 2.0: {conflict}",
        mark(failure.site, f"{kind}: {error.message}"),
        fixes=[Fix("pass --mxnet 2.0")],
    )
