"""Writing summaries of the user's variables to the log."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from .. import events
from .recorder import Recorder
from .sites import is_users_code
from .variables import Snapshot, snapshot

MAX_SNAPSHOTS = 400


def emit_variables(recorder: Recorder, taken: Snapshot) -> None:
    def plain(item: object) -> Any:
        if isinstance(item, dict):
            return {key: recorder.id_of(x) if key == "origin" else plain(x) for key, x in item.items()}
        return list(map(plain, item)) if isinstance(item, list) else item

    if taken[1]:
        values = {name: plain(each) for name, each in taken[1].items()}
        recorder.emit(events.VariablesSeen(recorder.id_of(taken[0]), values))


def note_variables(recorder: Recorder) -> None:
    """Those of the innermost functions of the user's, as an array enters the runtime."""
    frame: FrameType | None = sys._getframe(1)
    noted = 0
    while frame is not None and noted < 3 and recorder.snapshots < MAX_SNAPSHOTS and recorder.is_writing:
        if is_users_code(frame.f_code):
            noted += 1
            if frame.f_code.co_name != "<module>":
                recorder.snapshots += 1
                site, found = snapshot(frame)
                emit_variables(
                    recorder, (site, {name: x for name, x in found.items() if "'origin'" not in repr(x)})
                )
        frame = frame.f_back
