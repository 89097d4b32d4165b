"""`NDArrayIter`: batches of arrays that are in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument, KindMismatch, ShapeConflict
from ..core.record import birth_of, lineage
from ..core.sparse.arrays import CSR, dense_on
from ..frontend.array import Array, from_host
from ..frontend.namespace import ND
from ..ndarray import sparse
from .batches import DataBatch, DataDesc, DataIter, check_last_batch_handle

Inputs: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
Sources = list[tuple[str, Array]]


def _sources(given: Inputs | None, name: str) -> Sources:
    """(name, array) pairs from an array, a list or a dict. NumPy arrays and inner lists become float32."""
    if not isinstance(given, Mapping):
        items = [] if given is None else given if isinstance(given, list | tuple) else [given]
        pairs = [(name if len(items) == 1 else f"_{index}_{name}", each) for index, each in enumerate(items)]
    else:
        pairs = sorted(given.items(), key=lambda pair: pair[0])
    for key, each in pairs:
        if not (getattr(each, "shape", ()) or isinstance(each, list | tuple | range)):
            raise KindMismatch(f"{key!r} must be an array, not a {type(each).__name__}")
    return [(key, each if isinstance(each, Array) else _named(key, each)) for key, each in pairs]


def _named(key: str, data: object) -> Array:
    """Data and labels of one shape, from one line, would otherwise share their lineage."""
    array = (
        sparse.csr_matrix(data, dtype="float32") if sparse.is_scipy(data) else from_host(ND, data, None, None)
    )
    array._handle.origin = array._handle.origin.then("moved", array._handle.origin.made, name=key)
    return array


class NDArrayIter(DataIter):
    """Iterates over batches of arrays in memory. `cursor` is the row at which the current batch starts.

    Args:
        data, label: An array, a list of arrays, or a dict of them by name. NumPy arrays become float32. A csr
            array or a SciPy matrix gives csr batches.
        batch_size: The number of rows in a batch.
        shuffle: Whether to reorder the rows for each epoch, with `numpy.random`.
        last_batch_handle: A short last batch is filled from the start ("pad"), dropped ("discard"), or put in
            front of the next epoch ("roll_over").
        data_name, label_name: The names of arrays that are not given in a dict.
        layout: Its N marks the batch axis. An array without that axis is batched along its first.
    """

    def __init__(
        self,
        data: Inputs,
        label: Inputs | None = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(batch_size)
        self.data, self.label = _sources(data, data_name), _sources(label, label_name)
        if not self.data or batch_size < 1:
            raise BadArgument("an iterator needs at least one array of data and a positive batch_size")
        check_last_batch_handle(last_batch_handle)
        self.shuffle, self.last_batch_handle, self.layout = shuffle, last_batch_handle, layout
        if not 0 <= DataDesc.get_batch_axis(layout) < self.data[0][1].ndim:
            raise BadArgument(
                f"the layout {layout!r} must have an N for the batch axis of {self.data[0][1].shape}"
            )
        lengths = {name: array.shape[self._axis(array)] for name, array in self.data + self.label}
        if len(set(lengths.values())) > 1:
            raise ShapeConflict(f"the arrays of an iterator must have as many rows each, but have {lengths}")
        self.num_data = lengths[self.data[0][0]]
        self.idx = np.arange(self.num_data)
        self._start(self.idx[:0])

    def _axis(self, array: Array) -> int:
        axis = DataDesc.get_batch_axis(self.layout)
        return axis if axis < array.ndim else 0

    def _describe(self, sources: Sources) -> list[DataDesc]:
        described = []
        for name, array in sources:
            axis = self._axis(array)
            shape = (*array.shape[:axis], self.batch_size, *array.shape[axis + 1 :])
            layout = self.layout if axis == DataDesc.get_batch_axis(self.layout) else "N"
            described.append(DataDesc(name, shape, array.dtype, layout))
        return described

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._describe(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._describe(self.label)

    @property
    def data_list(self) -> list[Array]:
        return [array for _, array in self.data + self.label]

    @property
    def num_source(self) -> int:
        return len(self.data_list)

    def hard_reset(self) -> None:
        """Start another epoch, and forget rows that were rolled over."""
        self._start(self.idx[:0])

    def reset(self) -> None:
        self._rewound()
        rolls = self.last_batch_handle == "roll_over" and 0 < self._overhang() < self.batch_size
        self._start(self._rows() if rolls else self.idx[:0])

    def _start(self, carried: np.ndarray) -> None:
        if self.shuffle:
            np.random.shuffle(self.idx)  # Compounded as MXNet does, so that a seed gives the same batches.
            self.data, self.label = self._shuffled(self.data), self._shuffled(self.label)
            carried = np.argsort(self.idx)[carried]
        self._carried, self.cursor = carried, -self.batch_size - len(carried)

    def _shuffled(self, sources: Sources) -> Sources:
        """In MXNet, a shuffled NDArray is float32."""
        return [
            (name, self._take(x, self.idx, None if x._namespace.numpy else "float32")) for name, x in sources
        ]

    def _take(self, array: Array, rows: np.ndarray, dtype: str | None = None) -> Array:
        device, data, axis = array.context, array._handle.data, self._axis(array)
        if array.stype == CSR and axis == 0:
            taken = data.select_rows(rows)
        else:
            key: tuple[slice | np.ndarray, ...] = (*[slice(None)] * axis, device.receive(rows))
            taken = dense_on(device, data)[key]
        if type(taken) is np.ndarray:  # It is a copy already, and may be the whole dataset.
            tensor = Tensor(np.ascontiguousarray(taken, dtype), device, array._handle.origin)
        else:
            tensor = Tensor.from_host(taken, device, dtype, array._handle.origin)
        if tensor.shape != array.shape or tensor.origin.op != "batch":
            tensor.origin = lineage.batch_of(array._handle.origin, birth_of(self), tensor.data, axis)
        return array._of([tensor])

    def _overhang(self) -> int:
        return max(self.cursor + self.batch_size - self.num_data, 0)

    def _rows(self) -> np.ndarray:
        """The places of the current batch."""
        rows = np.arange(max(self.cursor, 0), self.cursor + self.batch_size)
        rows = rows % self.num_data if self.last_batch_handle == "pad" else rows[rows < self.num_data]
        return np.concatenate([self._carried, rows]) if self.cursor < 0 else rows

    def _batch_of(self, sources: Sources) -> list[Array]:
        if not -self.batch_size < self.cursor < self.num_data:
            raise BadArgument("the iterator is not at a batch: call iter_next(), or reset() after the last")
        rows = self._rows()
        return [self._take(array, rows) for _, array in sources]

    def iter_next(self) -> bool:
        self.cursor += self.batch_size
        return self._moved(self.cursor < self.num_data)

    def next(self) -> DataBatch:
        if not self.iter_next() or (self._overhang() and self.last_batch_handle != "pad"):
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def getdata(self) -> list[Array]:
        return self._batch_of(self.data)

    def getlabel(self) -> list[Array]:
        return self._batch_of(self.label)

    def getpad(self) -> int:
        return self._overhang() if self.last_batch_handle == "pad" else max(-self.cursor, 0)
