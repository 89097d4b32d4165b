"""Parameters that are never trained."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import initializer
from ..frontend.array import Array, from_host
from ..frontend.namespace import default_arrays
from .parameter import Parameter


class Constant(Parameter):
    """A parameter with fixed values and no gradient: `Constant(name, value)`, or 2.0's `Constant(value)`."""

    def __init__(self, name: str | ArrayLike = "const", value: ArrayLike | None = None) -> None:
        if value is None:
            name, value = "const", name
        array: Array = value if isinstance(value, Array) else from_host(default_arrays(), value, None, None)
        self.value = array
        super().__init__(
            str(name), shape=array.shape, dtype=array.dtype, init=_Fixed(array), differentiable=False
        )

    def _adopt(self, saved: dict[str, Any]) -> None:
        # MXNet's `init` names an initializer that only the pickling process had.
        super()._adopt(saved | {"init": _Fixed(saved["value"]), "_differentiable": False})

    def _holds(self, value: ArrayLike) -> bool:
        other = value.asnumpy() if isinstance(value, Array) else np.asarray(value, self.value.dtype)
        return np.array_equal(self.value.asnumpy(), other)


class _Fixed(initializer.Constant):
    def dumps(self) -> str:
        """The values belong in the parameter file, not in the graph."""
        return "zeros"
