"""`mx.sym.np`, which is `F.np` in a trace."""

from __future__ import annotations

from ...frontend import generated as _generated
from ...frontend import numpy_functions as _functions
from ...frontend.namespace import SYM_NP as _SYM_NP
from ._symbol import _Symbol, load, load_json  # noqa: F401

globals().update(_generated.bound_functions(_SYM_NP, _functions))
_generated.add_methods(_Symbol, globals(), _functions.METHODS)
_generated.explain_missing(globals())
