"""`mx.sym.npx`, which is `F.npx` in a trace."""

from __future__ import annotations

from ...frontend.namespace import SYM_NP as _SYM_NP
from ...frontend.numpy_functions import extensions as _extensions

_extensions.populate(globals(), _SYM_NP)
