"""The lineage of batches that an iterator assembles on the host."""

from __future__ import annotations

import numpy as np

from ..core.devices import Context
from ..core.eager.tensor import Tensor
from ..core.record import birth_of, lineage
from ..frontend.array import Array
from ..frontend.namespace import Namespace
from .batches import DataIter


def batch_array(
    iterator: DataIter, name: str, data: np.ndarray, namespace: Namespace, device: Context
) -> Array:
    """`data`, which nothing else may hold, as an array that comes from the line that made `iterator`."""
    made = birth_of(iterator)
    origin = lineage.batch_of(lineage.source(made, data).then("moved", made, name=name), made, data, 0)
    tensor = Tensor.from_host(data, device, None, origin) if device.gpu else Tensor(data, device, origin)
    return namespace.wrap(tensor)
