"""Batches of image files, for Module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import BadArgument, ShapeConflict, Unsupported
from ..frontend.array import from_host
from ..frontend.namespace import default_arrays
from ..io import DataBatch, DataDesc, NDArrayIter
from ..io.batches import BatchIter
from .augmenters import CreateAugmenter
from .decoding import imread
from .listing import read_list


class ImageIter(BatchIter):
    """The images that the `.lst` file `path_imglist`, or `imglist`, names under `path_root`.

    Each goes through `aug_list`, or through what `CreateAugmenter` makes of the other keywords.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: Any = None,
        path_imglist: Any = None,
        path_root: Any = None,
        path_imgidx: Any = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Any = None,
        imglist: Any = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: str = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        if path_imgrec or path_imgidx:
            raise Unsupported(
                "path_imgrec is not supported: RecordIO is left out. Pass path_imglist or imglist."
            )
        if not (path_imglist or imglist) or len(data_shape) != 3 or not 0 <= part_index < num_parts:
            raise BadArgument(
                "ImageIter needs a list of images, a data_shape of (channels, height, width), "
                "and a part_index below num_parts"
            )
        super().__init__(batch_size)
        items = read_list(path_imglist or imglist, path_root or "")
        share = len(items) // num_parts
        self._items = items[part_index * share : (part_index + 1) * share]
        self._rows = NDArrayIter(np.arange(share), None, batch_size, shuffle, last_batch_handle)
        self.data_shape, self.label_width, self.dtype = tuple(data_shape), label_width, dtype
        self.auglist: list[Any] = CreateAugmenter(data_shape, **kwargs) if aug_list is None else aug_list
        self.provide_data = [DataDesc(data_name, (batch_size, *data_shape))]
        self.provide_label = [
            DataDesc(label_name, (batch_size, label_width) if label_width > 1 else (batch_size,))
        ]

    def reset(self) -> None:
        self._rows.reset()

    def hard_reset(self) -> None:
        self._rows.hard_reset()

    def _augmented(self, image: Any, label: np.ndarray) -> tuple[Any, np.ndarray]:
        for augment in self.auglist:
            image = augment(image)
        return image, label

    def _load(self, path: str, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        image, label = self._augmented(imread(path, flag=int(self.data_shape[0] != 1)), label)
        pixels = image.asnumpy().transpose(2, 0, 1)
        if pixels.shape != self.data_shape:
            raise ShapeConflict(
                f"{path} comes out with the shape {pixels.shape}, but data_shape is {self.data_shape}"
            )
        return pixels, label

    def _advance(self) -> DataBatch | None:
        if (rows := next(self._rows, None)) is None:
            return None
        images, labels = zip(*(self._load(*self._items[int(row)]) for row in rows.data[0].asnumpy()))
        data = from_host(default_arrays(), list(images), None, None)
        label = from_host(default_arrays(), np.reshape(labels, self.provide_label[0].shape), None, self.dtype)
        return DataBatch([data], [label], rows.pad)
