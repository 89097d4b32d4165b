"""Batches of image files with the boxes of their objects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import BadArgument
from ..io import DataDesc
from .box_augmenters import *  # noqa: F403
from .box_augmenters import CreateDetAugmenter
from .iterator import ImageIter


def _objects(path: str, numbers: np.ndarray) -> np.ndarray:
    """A row for each box that has an area."""
    header, width = map(int, numbers[:2]) if len(numbers) >= 7 else (0, 0)
    if header < 2 or width < 5 or (len(numbers) - header) % width:
        layout = "the header's length, an object's length, the rest of the header, and then the objects"
        raise BadArgument(f"the label of {path} must be {layout}")
    rows = numbers[header:].reshape(-1, width)
    rows = rows[(rows[:, 3:5] > rows[:, 1:3]).all(axis=1)]
    if not len(rows):
        raise BadArgument(f"the label of {path} has no box with an area")
    return rows


class ImageDetIter(ImageIter):
    """An ImageIter whose labels have a row for each object, and rows of -1 after those."""

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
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
        label_name: str = "label",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        chain = CreateDetAugmenter(data_shape, **kwargs) if aug_list is None else aug_list
        files = path_imgrec, path_imglist, path_root, path_imgidx
        rest: Any = (
            shuffle,
            part_index,
            num_parts,
            chain,
            imglist,
            data_name,
            label_name,
            "float32",
            last_batch_handle,
        )
        super().__init__(batch_size, data_shape, 1, *files, *rest)
        shapes = (
            _objects(path, label.asnumpy()).shape for label, path in map(self.imglist.__getitem__, self.seq)
        )
        self.label_shape = tuple(map(max, zip(*shapes)))
        self.reshape(label_shape=self.label_shape)
        for _ in range(2):  # MXNet shuffles twice more, and a seed should give its batches.
            ImageIter.reset(self)

    def check_label_shape(self, label_shape: Sequence[int]) -> None:
        if (
            len(label_shape) != 2
            or label_shape[0] < self.label_shape[0]
            or label_shape[1] != self.label_shape[1]
        ):
            raise BadArgument(
                f"labels of {self.label_shape} can only gain rows, and not become {label_shape}"
            )

    def reshape(
        self, data_shape: Sequence[int] | None = None, label_shape: Sequence[int] | None = None
    ) -> None:
        if data_shape is not None:
            self.check_data_shape(data_shape)
            self.data_shape = tuple(data_shape)
            self.provide_data = [DataDesc(self.provide_data[0].name, (self.batch_size, *data_shape))]
        if label_shape is not None:
            self.check_label_shape(label_shape)
            self.label_shape = tuple(label_shape)
            self.provide_label = [DataDesc(self.provide_label[0].name, (self.batch_size, *label_shape))]

    def sync_label_shape(self, it: ImageDetIter, verbose: bool = False) -> ImageDetIter:
        """Give both iterators the larger label shape. Returns `it`."""
        larger = max(self.label_shape, it.label_shape)
        self.reshape(label_shape=larger)
        it.reshape(label_shape=larger)
        return it

    def augmentation_transform(self, data: Any, label: np.ndarray) -> tuple[Any, np.ndarray]:  # type: ignore[override]
        for augment in self.auglist:
            data, label = augment(data, label)
        return data, label

    def _augmented(self, image: Any, label: np.ndarray) -> tuple[Any, np.ndarray]:
        image, label = self.augmentation_transform(image, _objects(self._latest_path(), label))
        return image, np.pad(label, ((0, self.label_shape[0] - len(label)), (0, 0)), constant_values=-1)
