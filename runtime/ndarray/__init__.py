"""`mx.nd`: operators that run at once on NDArrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..core.ir.dtypes import DTYPE_BY_CODE as _DTYPE_BY_CODE
from ..frontend import contrib_updates as _updates
from ..frontend import control_flow as _control_flow
from ..frontend import legacy_random as _legacy_random
from ..frontend import nd_sym_functions as _legacy
from ..frontend import op_functions as _generated
from ..frontend.namespace import ND as _ND
from . import contrib, sparse  # noqa: F401
from .functions import *  # noqa: F403
from .ndarray import NDArray as NDArray
from .utils import *  # noqa: F403

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


_DTYPE_MX_TO_NP = {-1: None} | {code: dtype.type for code, dtype in _DTYPE_BY_CODE.items()}
_DTYPE_NP_TO_MX = {dtype: code for code, dtype in _DTYPE_MX_TO_NP.items()}

for _name, _function in _generated.bound_functions(_ND, _legacy).items():
    globals().setdefault(_name, _function)
_generated.submodule(globals(), "contrib", _generated.bound_functions(_ND, _control_flow, _updates))
_generated.submodule(globals(), "random", _generated.bound_functions(_ND, _legacy_random))
_generated.populate(globals(), _ND)
_generated.add_methods(NDArray, globals(), _legacy.METHODS)

# In `hybrid_forward`, F is this module, and F.np and F.npx must be there.
from .. import numpy as np  # noqa: E402, F401
from .. import numpy_extension as npx  # noqa: E402, F401
