"""`mx.nd`: operators that run at once on NDArrays."""

from __future__ import annotations

from typing import Any

from ..core.ir.dtypes import DTYPE_BY_CODE as _DTYPE_BY_CODE
from ..core.support.lazy_imports import top_level as _top_level
from ..frontend import contrib_updates as _updates
from ..frontend import control_flow as _control_flow
from ..frontend import legacy_random as _legacy_random
from ..frontend import nd_sym_functions as _nd_sym_functions
from ..frontend import op_functions as _op_functions
from ..frontend.namespace import ND as _ND
from . import contrib, sparse  # noqa: F401
from .functions import *  # noqa: F403
from .ndarray import NDArray as NDArray
from .utils import *  # noqa: F403

_DTYPE_MX_TO_NP = {-1: None} | {code: dtype.type for code, dtype in _DTYPE_BY_CODE.items()}
_DTYPE_NP_TO_MX = {dtype: code for code, dtype in _DTYPE_MX_TO_NP.items()}

for _name, _function in _op_functions.bound_functions(_ND, _nd_sym_functions).items():
    globals().setdefault(_name, _function)
_op_functions.submodule(globals(), "contrib", _op_functions.bound_functions(_ND, _control_flow, _updates))
_op_functions.submodule(globals(), "random", _op_functions.bound_functions(_ND, _legacy_random))
_op_functions.populate(globals(), _ND)
_op_functions.add_methods(NDArray, globals(), _nd_sym_functions.METHODS)

_explain_missing = globals()["__getattr__"]


def __getattr__(name: str) -> Any:
    # In `hybrid_forward`, F is this module, and needs F.np and F.npx. Those import it, so they load later.
    if name not in ("np", "npx"):
        return _explain_missing(name)
    return globals().setdefault(name, _top_level(name))
