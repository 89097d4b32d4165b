"""A DataLoader as an iterator for Module."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from .. import ndarray
from ..frontend.array import Array
from ..io import DataBatch, DataDesc
from ..io.batches import BatchIter


class DataLoaderIter(BatchIter):
    """Iterates over a DataLoader for Module. Batches shorter than the first are padded with zeros.

    Args:
        loader: It gives (data, label) pairs.
        data_name, label_name: The names in `provide_data` and `provide_label`.
        dtype: What both are cast to.
    """

    def __init__(
        self,
        loader: Iterable[Sequence[Array]],
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
    ) -> None:
        data, label = next(iter(loader))
        super().__init__(len(data))
        self._loader, self.dtype = loader, dtype
        self.provide_data = [DataDesc(data_name, data.shape, dtype)]
        self.provide_label = [DataDesc(label_name, label.shape, dtype)]
        self.reset()

    def reset(self) -> None:
        self._batches = iter(self._loader)

    def _advance(self) -> DataBatch | None:
        if (pair := next(self._batches, None)) is None:
            return None
        pad = self.batch_size - len(pair[0])
        data, label = (np.pad(x.asnumpy(), [(0, pad)] + [(0, 0)] * (x.ndim - 1)) for x in pair)
        return DataBatch(
            [ndarray.array(data, dtype=self.dtype)], [ndarray.array(label, dtype=self.dtype)], pad
        )
