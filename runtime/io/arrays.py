"""Iterators over data that fits in memory."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument, BadFile, KindMismatch, ShapeConflict
from ..core.formats.files import PathLike, read_bytes
from ..core.formats.idx import read_idx
from ..core.ir.dtypes import as_dtype
from ..frontend.array import Array, from_host
from ..frontend.namespace import ND
from .batches import BatchIter, DataBatch, DataDesc


def _sources(given: Any, name: str) -> list[tuple[str, Any]]:
    """(name, array) pairs from an array, a list or a dict. NumPy arrays become float32."""
    if not isinstance(given, Mapping):
        items = [] if given is None else given if isinstance(given, list | tuple) else [given]
        given = {name if len(items) == 1 else f"_{index}_{name}": each for index, each in enumerate(items)}
        pairs = list(given.items())
    else:
        pairs = sorted(given.items(), key=lambda pair: pair[0])
    for key, each in pairs:
        if not hasattr(each, "shape"):
            raise KindMismatch(f"{key!r} must be an array, not a {type(each).__name__}")
    return [
        (key, each if isinstance(each, Array) else from_host(ND, each, None, None)) for key, each in pairs
    ]


def _rows(array: Any, rows: Any) -> Any:
    device = array.context
    return array._of([Tensor.from_host(array._handle.data[device.receive(np.asarray(rows))], device)])


class NDArrayIter(BatchIter):
    """Batches along the first axis of arrays.

    A short last batch is filled from the start ("pad"), dropped ("discard"), or put in front of the next
    epoch ("roll_over"). Shuffling draws from `numpy.random`.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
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
        if last_batch_handle not in ("pad", "discard", "roll_over"):
            raise BadArgument(
                f"last_batch_handle must be 'pad', 'discard' or 'roll_over', not {last_batch_handle!r}"
            )
        lengths = {name: len(array) for name, array in self.data + self.label}
        if len(set(lengths.values())) > 1:
            raise ShapeConflict(f"the arrays of an iterator must have as many rows each, but have {lengths}")
        self.shuffle, self.last_batch_handle, self.layout = shuffle, last_batch_handle, layout
        self.num_data = len(self.data[0][1])
        self.idx, self._order = np.arange(self.num_data), np.arange(self.num_data)
        self.hard_reset()

    def _describe(self, sources: Sequence[tuple[str, Any]]) -> list[DataDesc]:
        return [DataDesc(name, (self.batch_size, *x.shape[1:]), x.dtype, self.layout) for name, x in sources]

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._describe(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._describe(self.label)

    @property
    def data_list(self) -> list[Any]:
        return [array for _, array in self.data + self.label]

    @property
    def num_source(self) -> int:
        return len(self.data_list)

    def hard_reset(self) -> None:
        """Start another epoch, and forget rows that were rolled over."""
        self._carried = self._order[:0]
        self.reset()

    def reset(self) -> None:
        if self.shuffle:
            np.random.shuffle(self.idx)  # Compounded as MXNet does, so that a seed gives the same batches.
            self._order = self._order[self.idx]
        self._position = 0
        self._waiting, self._carried = self._carried, self._order[:0]

    def _next_rows(self) -> tuple[np.ndarray, int] | None:
        waiting, self._waiting = self._waiting, self._order[:0]
        fresh = self._order[self._position : self._position + self.batch_size - len(waiting)]
        self._position += len(fresh)
        rows = np.concatenate([waiting, fresh])
        short = self.batch_size - len(rows)
        if not short:
            return rows, len(waiting)
        if len(rows) and self.last_batch_handle == "pad":
            return np.concatenate([rows, np.resize(self._order, short)]), short
        if len(rows) and self.last_batch_handle == "roll_over":
            self._carried = rows
        return None

    def _advance(self) -> DataBatch | None:
        if (found := self._next_rows()) is None:
            return None
        rows, pad = found
        data, label = ([_rows(x, rows) for _, x in sources] for sources in (self.data, self.label))
        return DataBatch(data, label, pad)


def _read_csv(path: PathLike, shape: Sequence[int], dtype: Any) -> Any:
    source = os.fspath(path)
    if not (content := read_bytes(path)).strip():
        raise BadFile(f"{source}: it is empty", file=source)
    try:
        table = np.loadtxt(io.BytesIO(content), delimiter=",", ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise BadFile(f"{source}: not a table of numbers: {error}", file=source) from None
    if table.shape[1] != math.prod(shape):
        raise BadFile(f"{source}: its rows have {table.shape[1]} numbers, not the shape {shape}", file=source)
    return from_host(ND, table.reshape(len(table), *shape), None, as_dtype(dtype))


class CSVIter(NDArrayIter):
    """Batches of the rows of CSV files, which are read whole. Without `label_csv` the labels are zeros.

    With `round_batch`, the rows that filled the last batch are skipped at the start of the next epoch.
    """

    def __init__(
        self,
        data_csv: PathLike,
        data_shape: Sequence[int],
        batch_size: int,
        label_csv: PathLike | None = None,
        label_shape: Sequence[int] = (1,),
        round_batch: bool = True,
        dtype: Any = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        prefetch_buffer: int = 4,
        ctx: str = "cpu",
    ) -> None:
        data = _read_csv(data_csv, tuple(data_shape), dtype)
        if label_csv is None:
            label = from_host(ND, np.zeros(len(data)), None, dtype)
        else:
            label = _read_csv(label_csv, () if tuple(label_shape) == (1,) else tuple(label_shape), dtype)
        self._round_batch = round_batch
        super().__init__(data, label, batch_size, data_name=data_name, label_name=label_name)

    def hard_reset(self) -> None:
        self._borrowed = 0
        super().hard_reset()

    def reset(self) -> None:
        super().reset()
        self._position, self._borrowed = self._borrowed % self.num_data, 0

    def _next_rows(self) -> tuple[np.ndarray, int] | None:
        if (found := super()._next_rows()) and self._round_batch:
            self._borrowed = found[1]
        return found


class MNISTIter(NDArrayIter):
    """Whole batches of MNIST's idx files, with pixels divided by 256. `shuffle` orders them once."""

    def __init__(
        self,
        image: PathLike = "./train-images-idx3-ubyte",
        label: PathLike = "./train-labels-idx1-ubyte",
        batch_size: int = 128,
        shuffle: bool = True,
        flat: bool = False,
        seed: int = 0,
        silent: bool = False,
        num_parts: int = 1,
        part_index: int = 0,
        data_name: str = "data",
        label_name: str = "softmax_label",
        input_shape: Any = None,
        data_shape: Any = None,
        prefetch_buffer: int = 4,
    ) -> None:
        """As in MXNet, `flat` alone decides the shape."""
        pixels, digits = read_idx(image, 3), read_idx(label, 1)
        if len(pixels) != len(digits) or not 0 <= part_index < num_parts:
            raise BadArgument("MNISTIter needs a label for each image, and a part_index below num_parts")
        rows = np.arange(*(len(digits) * part // num_parts for part in (part_index, part_index + 1)))
        if shuffle:
            np.random.default_rng(seed).shuffle(rows)
        data = (pixels.reshape(len(pixels), -1) if flat else pixels[:, None])[rows] / np.float32(256)
        super().__init__(data, digits[rows], batch_size, False, "discard", data_name, label_name)
