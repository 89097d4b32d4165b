"""`float(loss.asnumpy())` on a NumPy that no longer turns an array of one element into a number."""

from __future__ import annotations

from typing import Any

import numpy as np


class _OneElement(np.ndarray):
    """Prints and pickles as a plain array. What is computed from it is plain, unless it is as small."""

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if array.ndim == 0 else convertible(np.asarray(array))


def convertible(array: np.ndarray) -> np.ndarray:
    """`array`, which `float`, `int` and "%f" accept if it has one element, as in MXNet's day."""
    return array.view(_OneElement) if array.size == 1 and array.ndim else array
