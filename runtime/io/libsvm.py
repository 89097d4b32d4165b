"""Batches from a LibSVM text file."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..core.devices import CPU
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.formats.files import PathLike
from ..core.formats.libsvm import read_libsvm
from ..core.ir.dtypes import as_dtype
from ..core.sparse.arrays import Sparse
from ..frontend.namespace import ND
from .arrays import NDArrayIter
from .files import CSVIter, read_shape


def _width(shape: Sequence[int], name: str) -> int:
    if len(sizes := read_shape(shape)) != 1:
        raise BadArgument(f"{name} must be (the number of columns,), not {sizes}")
    return sizes[0]


class LibSVMIter(CSVIter):
    """Iterates over csr batches of a LibSVM file, whose columns count from 0.

    Args:
        data_libsvm: The file. Each line starts with its label.
        data_shape: (the number of columns,).
        batch_size: The number of rows in a batch.
        label_libsvm, label_shape: A file whose elements are the labels instead, and (its number of columns,).
        num_parts, part_index: Cut the file by bytes into that many parts, and read only this one.
        round_batch, dtype, data_name, label_name, prefetch_buffer, ctx: As for `CSVIter`.
    """

    def __init__(
        self,
        data_libsvm: PathLike,
        data_shape: Sequence[int],
        batch_size: int,
        label_libsvm: PathLike | None = None,
        label_shape: Sequence[int] = (1,),
        num_parts: int = 1,
        part_index: int = 0,
        round_batch: bool = True,
        dtype: DTypeLike | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        prefetch_buffer: int = 4,
        ctx: str = "cpu",
        **unused: object,
    ) -> None:
        if unused:
            warnings.warn(f"LibSVMIter ignores {', '.join(unused)}, as it does in MXNet", stacklevel=2)
        samples, label_width = (
            read_libsvm(data_libsvm, _width(data_shape, "data_shape")),
            _width(label_shape, "label_shape"),
        )
        parts = np.maximum(samples.offsets - 1, 0) // math.ceil(samples.size / max(num_parts, 1))
        if not part_index < num_parts or not (rows := np.flatnonzero(parts == part_index)).size:
            raise BadArgument(f"{data_libsvm} has no lines in part {part_index} of {num_parts}")
        labels: Sparse | np.ndarray = samples.labels[rows]
        if label_libsvm not in (None, "NULL"):
            table = read_libsvm(label_libsvm, label_width).features
            if (count := table.shape[0]) != len(parts):
                raise BadArgument(f"{data_libsvm} has {len(parts)} samples, but {label_libsvm} has {count}")
            labels = table.select_rows(rows)
        elif label_width != 1:
            raise BadArgument(f"labels of {label_width} columns need a file of their own: pass label_libsvm")
        chosen = samples.features.select_rows(rows), labels
        data, label = (ND.wrap(Tensor(each.astype(as_dtype(dtype), copy=False), CPU)) for each in chosen)
        self._round_batch, self._borrowed = round_batch, 0
        NDArrayIter.__init__(self, data, label, batch_size, data_name=data_name, label_name=label_name)
