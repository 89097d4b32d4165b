"""`mx.sym.np`, which is `F.np` in a trace."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...frontend import numpy_functions as _functions
from ...frontend.namespace import SYM_NP as _SYM_NP
from ...numpy import array  # noqa: F401  (its result enters a trace as a constant)
from ._symbol import _Symbol, load, load_json  # noqa: F401

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


_functions.populate(globals(), _SYM_NP, _Symbol)
