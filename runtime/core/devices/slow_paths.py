"""Recording a GPU's slow paths: copies to the host, and fallbacks from kernels and CUDA graphs."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import events, record
from ..support.scopes import ThreadModes
from .cuda import refuse_if_forked

MAX_FALLBACKS = 256
fallbacks: dict[str, str] = {}


class HostWork(ThreadModes):
    """The user's operator that each thread is running, which copies to the host are charged to."""

    op: str | None = None  # a CustomOp, an autograd.Function or a sparse kernel that is running


host_work = HostWork()


def note_fallback(what: str, reason: str) -> None:
    if len(fallbacks) < MAX_FALLBACKS:
        fallbacks[what] = reason
    if (recorder := record.current()) and recorder.is_first(("fell back", what, reason)):
        recorder.emit(events.FellBack(what, reason, recorder.cite(record.here())))


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def to_host(array: Any, op: str | None = None) -> np.ndarray:
    """A dense copy of any array. One from a GPU that `op` needs, or a user's op that runs, is recorded."""
    if not hasattr(type(array), "__cuda_array_interface__"):
        return np.array(array)
    refuse_if_forked(array.device.id)
    if (op := op or host_work.op) and (recorder := record.current()):
        site = record.here()
        if recorder.is_first(("transferred", op, site)):
            device = f"gpu({array.device.id})"
            recorder.emit(events.Transferred(op, device, array.nbytes, recorder.cite(site)))
    with array.device:
        host: np.ndarray = array.get()
    return host
