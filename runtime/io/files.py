"""`CSVIter` and `MNISTIter`: batches of files that are read into memory whole."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from ..core.errors import BadArgument
from ..core.formats.csv_tables import read_tables
from ..core.formats.files import PathLike
from ..core.formats.idx import read_idx
from ..core.ir.attributes import Shape, reader_for
from ..core.ir.dtypes import as_dtype
from ..frontend.array import Array, from_host
from ..frontend.namespace import ND
from .arrays import NDArrayIter


def read_shape(shape: Sequence[int] | str) -> Shape:
    """As an op reads it: MXNet's native iterators also take a number, or a shape as text."""
    return cast(Shape, reader_for(Shape)(shape))


def _read_csv(paths: PathLike, shape: Sequence[int], dtype: DTypeLike | None) -> Array:
    table = read_tables(paths, math.prod(shape), as_dtype(dtype))
    return from_host(ND, table.reshape(len(table), *shape), None, dtype)


class CSVIter(NDArrayIter):
    """Iterates over batches of the rows of CSV files.

    Args:
        data_csv, label_csv: The files, with a sample on each line. Without `label_csv` the labels are zeros.
        data_shape, label_shape: The shape of one sample, and of its label.
        batch_size: The number of rows in a batch.
        round_batch: Whether a short last batch is filled from the start, and the next epoch skips those rows.
            Otherwise it is filled from the batch before.
        dtype: That of the data and the labels; by default float32.
        data_name, label_name: The names in `provide_data` and `provide_label`.
        prefetch_buffer, ctx: Without effect; they tune MXNet's reader.
    """

    def __init__(
        self,
        data_csv: PathLike,
        data_shape: Sequence[int],
        batch_size: int,
        label_csv: PathLike | None = None,
        label_shape: Sequence[int] = (1,),
        round_batch: bool = True,
        dtype: DTypeLike | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        prefetch_buffer: int = 4,
        ctx: str = "cpu",
        **unused: object,
    ) -> None:
        if unused:
            warnings.warn(f"CSVIter ignores {', '.join(unused)}, as it does in MXNet", stacklevel=2)
        data_shape, label_shape = read_shape(data_shape), read_shape(label_shape)
        data = _read_csv(data_csv, data_shape, dtype)
        if label_csv is None:
            label = from_host(ND, np.zeros(len(data)), None, dtype)
        else:
            label = _read_csv(label_csv, () if math.prod(label_shape) == 1 else label_shape, dtype)
        self._round_batch, self._borrowed = round_batch, 0
        super().__init__(data, label, batch_size, data_name=data_name, label_name=label_name)

    def reset(self) -> None:
        borrowed = self._borrowed
        self.hard_reset()
        self.cursor += borrowed % self.num_data

    def hard_reset(self) -> None:
        super().hard_reset()
        self._borrowed = 0

    def iter_next(self) -> bool:
        if (has_more := super().iter_next()) and self._round_batch:
            self._borrowed = self._overhang()
        return has_more

    def _rows(self) -> np.ndarray:
        rows = super()._rows()
        if not self._round_batch and self.cursor and (pad := self._overhang()):
            rows[-pad:] = np.arange(self.cursor - pad, self.cursor)
        return rows

    def getindex(self) -> np.ndarray:
        return self._rows().astype("uint64")


class MNISTIter(NDArrayIter):
    """Iterates over MNIST's idx files, with pixels divided by 256. A short last batch is dropped.

    Args:
        image, label: The files of images and of digits.
        batch_size: The number of images in a batch.
        shuffle, seed: Whether to reorder the images, once, and the seed of that order.
        flat: Whether an image is a vector, rather than (1, height, width).
        num_parts, part_index: Read only this one of that many consecutive parts.
        data_name, label_name: The names in `provide_data` and `provide_label`.
        silent, input_shape, data_shape, prefetch_buffer: Without effect; as in MXNet, `flat` decides.
    """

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
        input_shape: Sequence[int] | None = None,
        data_shape: Sequence[int] | None = None,
        prefetch_buffer: int = 4,
    ) -> None:
        pixels, digits = read_idx(image, 3), read_idx(label, 1)
        if len(pixels) != len(digits) or not 0 <= part_index < num_parts:
            raise BadArgument("MNISTIter needs a label for each image, and a part_index below num_parts")
        rows = np.arange(*(len(digits) * part // num_parts for part in (part_index, part_index + 1)))
        if shuffle:
            np.random.default_rng(seed).shuffle(rows)
        data = (pixels.reshape(len(pixels), -1) if flat else pixels[:, None])[rows] / np.float32(256)
        super().__init__(data, digits[rows], batch_size, False, "discard", data_name, label_name)
