"""Evaluating a breakpoint's condition in the script's own variables."""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping, Sequence
from types import CodeType, FrameType

from .frames import off_the_record


class NoValueYet(LookupError):
    """A condition used an activation that has not been computed.

    It makes a condition false, as a variable without a value does.
    """


@functools.cache
def _compiled(condition: str) -> CodeType:
    return compile(condition, "<condition>", "eval")


def holds(
    condition: str, frames: Sequence[FrameType], own: Mapping[str, object], fallback: Mapping[str, object]
) -> bool:
    """A name is looked for in `own`, then in `frames` from the innermost, and then in `fallback`.

    An array holds if any of its elements does. A variable that has no value yet makes the condition false.
    """
    names = dict(fallback) | vars(sys.modules["__main__"])
    for frame in reversed(frames):
        names |= {**frame.f_globals, **frame.f_locals}
    try:
        with off_the_record():
            result = eval(_compiled(condition), names | dict(own))
            result = result.asnumpy() if hasattr(result, "asnumpy") else result
            return bool(result.any() if hasattr(result, "any") else result)
    except NoValueYet:
        return False
    except NameError as error:
        if any(error.name in _variables_of(frame.f_code) for frame in frames):
            return False
        raise


def _variables_of(code: CodeType) -> tuple[str, ...]:
    return code.co_names if code.co_name == "<module>" else (*code.co_varnames, *code.co_cellvars)
