"""Each thread's CUDA graph capture, which uploads and random draws have to take part in."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from cupy import ndarray as CupyArray


class Capture(Protocol):
    """A CUDA graph that is being captured. Its random draws read their key and counter from `cell`."""

    cell: CupyArray

    def keep(self, array: CupyArray) -> None: ...

    def next_draw(self) -> int: ...


class CaptureState(threading.local):
    """The graph that this thread's launches go into, if any."""

    capture: Capture | None = None
