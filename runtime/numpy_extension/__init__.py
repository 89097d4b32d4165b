"""`mx.npx`: the neural-network operators for `mx.np` arrays, and the switch for NumPy semantics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..context import (  # noqa: F401
    Context,
    Device,
    cpu,
    cpu_pinned,
    current_context,
    current_device,
    gpu,
    gpu_memory_info,
    num_gpus,
)
from ..frontend.namespace import NP as _NP
from ..frontend.numpy_functions import extensions as _extensions
from ..ndarray.functions import waitall as waitall
from ..util import (  # noqa: F401
    is_np_array,
    is_np_default_dtype,
    is_np_shape,
    reset_np,
    set_np,
    set_np_default_dtype,
    use_np,
    use_np_array,
    use_np_shape,
)
from .utils import from_dlpack, from_numpy, load, save, savez  # noqa: F401

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


_extensions.populate(globals(), _NP)
