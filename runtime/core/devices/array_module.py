"""The types that kernels are written against. CuPy's arrays and functions are typed as NumPy's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray  # of NumPy on the CPU, and of CuPy on a GPU


class ArrayModule(Protocol):
    """`numpy`, or a GPU's stand-in for it. Its functions give arrays; few members are anything else."""

    linalg: Any
    special: Any  # SciPy's special functions, on a GPU only

    def __getattr__(self, name: str) -> Callable[..., Array]: ...
