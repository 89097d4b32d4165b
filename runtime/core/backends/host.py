"""Moving tensors to and from a backend that computes with NumPy arrays on the host."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..devices import default_device
from ..eager.tensor import Tensor


def on_host(tensor: Tensor) -> np.ndarray:
    """On the CPU, the tensor's own storage."""
    return tensor.data if type(tensor.data) is np.ndarray else tensor.to_host()


def stored(array: np.ndarray, inputs: Sequence[Tensor], is_new: bool = False) -> Tensor:
    """A result, on the device of the inputs. It is copied unless nothing else holds it."""
    device = inputs[0].device if inputs else default_device()
    if is_new and device.xp is np and array.flags.writeable and array.flags.c_contiguous:
        return Tensor(array, device)
    return Tensor.from_host(array, device)
