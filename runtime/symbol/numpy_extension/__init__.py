"""`mx.sym.npx`, which is `F.npx` in a trace."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...frontend.namespace import SYM_NP as _SYM_NP
from ...frontend.numpy_functions import extensions as _extensions

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


_extensions.populate(globals(), _SYM_NP)
