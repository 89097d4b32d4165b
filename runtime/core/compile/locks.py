"""The lock around compiling and packing shared weights. A fork waits for it, so neither is left half done."""

import os
import threading
from typing import Any

lock: Any = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock._at_fork_reinit
    )
