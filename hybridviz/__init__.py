"""Run, record, diagnose and draw unmodified MXNet Gluon code.

Names load on first use, so that the command line starts quickly.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .diagnose import Finding
    from .errors import InputError
    from .library import install, load, record
    from .notebook import load_ipython_extension, unload_ipython_extension
    from .runs import Run

__all__ = [
    "Finding",
    "InputError",
    "Run",
    "install",
    "load",
    "load_ipython_extension",
    "record",
    "unload_ipython_extension",
]
_HOMES = {"Finding": "diagnose", "InputError": "errors", "Run": "runs"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = _HOMES.get(name, "notebook" if "ipython" in name else "library")
    return getattr(importlib.import_module(f".{home}", __name__), name)
