"""`mx.npx`: the neural-network operators for `mx.np` arrays, and the switch for NumPy semantics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..context import cpu, current_context, gpu, num_gpus  # noqa: F401
from ..frontend import control_flow as _control_flow
from ..frontend import generated as _generated
from ..frontend.namespace import NP as _NP
from ..util import is_np_array, is_np_shape, reset_np, set_np, use_np, use_np_array, use_np_shape  # noqa: F401

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


def waitall() -> None:
    """Ops run to completion when called, so there is nothing to wait for."""


globals().update(_generated.npx_functions(_NP) | _generated.bound_functions(_NP, _control_flow))
_generated.explain_missing(globals())
