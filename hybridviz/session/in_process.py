"""Recording in this process."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from . import trace_cache
from .shim import _hybridviz_shim as shim

if TYPE_CHECKING:
    from runtime.core.record import Recorder


def install(mxnet: str | None, strict: bool) -> None:
    runtime = shim.part("")
    if sys.modules.get("mxnet", runtime) is not runtime:
        raise InputError("another mxnet is already imported; call hybridviz.install() before importing it")
    if mxnet is not None or strict:
        runtime.use_dialect(mxnet or "1.9", strict)
    shim.install()


@contextmanager
def recording(
    trace: str | os.PathLike[str] | None, target: str, values: bool = False, compare: bool = False
) -> Iterator[Recorder]:
    """Gives the recorder."""
    record = shim.part(".core.record")
    path = trace_cache.new_trace(target) if trace is None else Path(trace)
    trace_cache.claim(path)
    recorder = record.start(path, target, values, compare)
    try:
        yield recorder
    except Exception as error:
        record.describe_failure(recorder, error, shown=True)
        raise
    finally:
        record.stop(recorder)
