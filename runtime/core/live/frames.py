"""The Python frames of a paused script, and running the user's own code beside them."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from .. import record
from ..execute.observers import observing
from ..grad_mode import grad_mode
from ..record import call_stack
from ..record.sites import anchor, is_library_code, is_users_code
from ..support.scopes import aside
from ..watch.traced_reads import read_scope


def is_shown(frame: FrameType) -> bool:
    """The user's code and the packages that it calls, without the runtime, NumPy or the standard library."""
    code, package = frame.f_code, str(frame.f_globals.get("__name__")).partition(".")[0]
    return is_users_code(code) or (is_library_code(code) and package != "numpy")


def running_frames() -> list[FrameType]:
    """Innermost first."""
    return [frame for frame, _ in traceback.walk_stack(sys._getframe()) if is_shown(frame)]


def frames_of(error: BaseException) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__) if is_shown(frame)][::-1]


@contextmanager
def off_the_record() -> Iterator[None]:
    """What runs here is not recorded, taped, traced or paused, and sees predict mode."""
    outside = (
        observing.using(observer=None, graph=None)
        .also(call_stack, frame=None)
        .also(anchor, at=(None, None))
        .also(read_scope, reads=None)
        .also(grad_mode, training=False)
    )
    with aside(), record.paused(), outside:
        yield
