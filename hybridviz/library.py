"""Recording and reading runs from Python."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from .runs import Run
from .session import in_process


def install(mxnet: str | None = None, strict: bool = False) -> None:
    """Make `import mxnet` give our runtime in this process, under the rules of the version named, if any."""
    in_process.install(mxnet, strict)


@contextmanager
def record(
    trace: str | os.PathLike[str] | None = None, *, values: bool = False, compare: bool = False
) -> Iterator[Run]:
    """Record what the runtime does inside a `with` statement. An exception is diagnosed, and goes on."""
    with in_process.recording(trace, "this process", values, compare) as recorder:
        yield Run(recorder.path)


def load(path: str | os.PathLike[str]) -> Run:
    """The run in a saved trace."""
    return Run(path)
