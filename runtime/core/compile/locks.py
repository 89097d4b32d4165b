"""Compiling, and packing shared weights, take turns. A fork waits for its turn, so both are whole."""

import os
import threading
from typing import Any

lock: Any = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock._at_fork_reinit
    )
