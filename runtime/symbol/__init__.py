"""`mx.sym`: operators that build a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..frontend import control_flow as _control_flow
from ..frontend import legacy_random as _legacy_random
from ..frontend import nd_sym_functions as _nd_sym_functions
from ..frontend import op_functions as _op_functions
from ..frontend.namespace import SYM as _SYM
from . import numpy as np  # noqa: F401
from . import numpy_extension as npx  # noqa: F401
from .symbol import Group, Symbol, load, load_json, var  # noqa: F401

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


Variable, fromjson = var, load_json

globals().update(_op_functions.bound_functions(_SYM, _nd_sym_functions))
_op_functions.submodule(globals(), "contrib", _op_functions.bound_functions(_SYM, _control_flow))
_op_functions.submodule(globals(), "random", _op_functions.bound_functions(_SYM, _legacy_random))
_op_functions.populate(globals(), _SYM)
_op_functions.add_methods(Symbol, globals(), _nd_sym_functions.METHODS)
