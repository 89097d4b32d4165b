"""Re-exports the runtime's trace events, error base classes and version tables.

This is the only part of the runtime that readers of a trace import. None of it loads NumPy or an op.
"""

from runtime.core import events
from runtime.core.compat.dialect import DEFAULT_VERSION, VERSIONS
from runtime.core.compat.divergences import DIVERGENCES
from runtime.core.errors import Coded, MXNetError, suggestion
from runtime.core.support.byte_counts import bytes_text

__all__ = [
    "DEFAULT_VERSION",
    "DIVERGENCES",
    "VERSIONS",
    "Coded",
    "MXNetError",
    "bytes_text",
    "events",
    "suggestion",
]
