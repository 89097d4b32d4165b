"""The array types that kernels are written against. CuPy's arrays and functions are typed as NumPy's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray  # of NumPy on the CPU, and of CuPy on a GPU


class ArrayFunctions(Protocol):
    """A module of functions that give arrays, such as `numpy.linalg` or `scipy.special`."""

    def __getattr__(self, name: str, /) -> Callable[..., Array]: ...


class ArrayModule(ArrayFunctions, Protocol):
    """`numpy`, or a GPU's stand-in for it. The members that do not simply give an array are listed."""

    @property
    def linalg(self) -> ArrayFunctions: ...

    @property
    def ndarray(self) -> type[Array]: ...

    @property
    def add(self) -> np.ufunc: ...

    @property
    def promote_types(self) -> Callable[..., np.dtype]: ...
