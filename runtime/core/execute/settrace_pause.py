"""Suspends the debugger's `sys.settrace` function around our own code.

Python 3.11 runs all code slowly under a trace function, so the debugger's is suspended where it can be.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

from ..ir.op import Op, defines

_CORE = __package__.rpartition(".")[0]
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

tracer: Callable[..., Any] | None = None  # the debugger's trace function, while it has one


def call(
    work: Callable[_Parameters, _Result], *arguments: _Parameters.args, **named: _Parameters.kwargs
) -> _Result:
    """`work` must run none of the user's code, whose breakpoints would be missed."""
    if tracer is None or sys.gettrace() is not tracer:
        return work(*arguments, **named)
    sys.settrace(None)
    try:
        return work(*arguments, **named)
    finally:
        sys.settrace(tracer)  # Breakpoints may have changed meanwhile.


def are_built_in(ops: Iterable[Op]) -> bool:
    """Whether none of the user's code runs for these ops."""
    return all(
        type(op).__module__.startswith(_CORE) and not (defines(type(op), "launch") or op.subgraphs)
        for op in ops
    )
