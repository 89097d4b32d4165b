"""Checks on blocks while recording: unregistered children and parameters, and attributes read in a trace."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core import events, record
from ..core.record import BlockIdentity, ParamIdentity, Recorder
from ..core.trace.tracer import tracing
from ..core.watch.traced_reads import Reads, read_scope
from ..core.watch.training import TrainingWatch
from .block_protocols import BlockLike

MAX_DEPTH = 3
MAX_ITEMS = 1024
_OWN_TABLES = frozenset({"_children", "_reg_params"})

_lock = threading.Lock()
_tracing = 0


def survey(recorder: Recorder, block: BlockLike) -> None:
    """On a block's first call: note its parameters, and members that only a list, tuple or dict holds."""
    block._identity.surveyed_by = recorder.number
    params = list(block._reg_params.values())
    for name, value in list(vars(block).items()):
        for key, member in [] if name in _OWN_TABLES else _contents(value, name, 0):
            identity = vars(member)["_identity"]
            if key != name and identity.parent is None:
                container = type(value).__name__
                ids = recorder.id_of(identity), recorder.id_of(block._identity)
                recorder.emit(events.Hidden(*ids, key, name, container))
                params += [member] * isinstance(identity, ParamIdentity)
    recorder.companion(TrainingWatch).note_used(params)


def _contents(value: object, key: str, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple | dict):
        if depth < MAX_DEPTH and len(value) <= MAX_ITEMS:
            for index, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from _contents(item, f"{key}[{index!r}]", depth + 1)
    elif isinstance(getattr(value, "__dict__", {}).get("_identity"), BlockIdentity | ParamIdentity):
        yield key, value


def _noting_getattribute(block: BlockLike, name: str) -> object:
    value = object.__getattribute__(block, name)
    if read_scope.reads is not None and tracing.trace is not None:
        read_scope.reads.attribute_read(block, name, value, sys._getframe(1).f_code)
    return value


@contextmanager
def noting_reads(base: Any, root: BlockLike) -> Iterator[Reads | None]:
    """While recording, note what is read from instances of `base`. Outside a trace that costs nothing."""
    global _tracing
    if not record.current():
        yield None
        return
    reads = Reads(root)
    with _lock:
        _tracing += 1
        base.__getattribute__ = _noting_getattribute
    try:
        with read_scope.using(reads=reads):
            reads.block_entered(root, getattr(type(root), root._identity.style, None))
            yield reads
    finally:
        with _lock:
            _tracing -= 1
            if not _tracing:
                del base.__getattribute__
    reads.finish()
