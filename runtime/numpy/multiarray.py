"""The array class of `mx.np`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..frontend.namespace import NP
from ..frontend.numpy_functions import NumpyMethods
from ..ndarray.ndarray import NDArray


class ndarray(NumpyMethods, NDArray):
    """An array with NumPy's semantics: scalars, empty axes and boolean comparisons."""

    _namespace, _kind = NP, "np.ndarray"

    def item(self, *index: Any) -> Any:
        return self._tensor("item()").to_host().item(*index)

    def tolist(self) -> Any:
        return self._tensor("tolist()").to_host().tolist()

    def __repr__(self) -> str:
        if self._is_traced:
            return super().__repr__()
        data = self.asnumpy()
        suffix = "" if data.dtype in (np.float32, bool) else f", dtype={data.dtype}"
        return f"array({np.array2string(data, separator=', ', prefix='array(')}{suffix})"

    def __str__(self) -> str:
        return repr(self) if self._is_traced else str(self.asnumpy())

    def __format__(self, spec: str) -> str:
        return format(self._single("formatting"), spec) if spec else str(self)
