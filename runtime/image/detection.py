"""`ImageDetIter`: batches of images with the boxes of their objects."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import BadArgument, Unsupported
from ..core.formats.files import PathLike
from ..frontend.array import Array
from ..io import DataDesc
from .augmenters import _IMAGENET_MEAN, _IMAGENET_STD
from .box_augmenters import *  # noqa: F403
from .box_augmenters import CreateDetAugmenter, Labelled
from .drawing import with_boxes
from .iterator import ImageIter


def _objects(source: str, numbers: np.ndarray) -> np.ndarray:
    """A row for each box that has an area."""
    header, width = map(int, numbers[:2]) if len(numbers) >= 7 else (0, 0)
    if header < 2 or width < 5 or (len(numbers) - header) % width:
        layout = "the header's length, an object's length, the rest of the header, and then the objects"
        raise BadArgument(f"the label of {source} must be {layout}")
    rows = numbers[header:].reshape(-1, width)
    rows = rows[(rows[:, 3:5] > rows[:, 1:3]).all(axis=1)]
    if not len(rows):
        raise BadArgument(f"the label of {source} has no box with an area")
    return rows


class ImageDetIter(ImageIter):
    """An `ImageIter` for detection, whose augmenters take (image, label) or come from `CreateDetAugmenter`.

    A stored label is the header's length, an object's length, the rest of the header, and then the objects.
    A batch's label has a row for each object, and rows of -1 after those.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike | None = None,
        path_imgidx: PathLike | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Callable[[Array, np.ndarray], Labelled]] | None = None,
        imglist: Sequence[Sequence[ArrayLike]] | None = None,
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
        self.label_shape = tuple(map(max, zip(*self._label_shapes())))
        if not self.label_shape:
            raise BadArgument("ImageDetIter needs at least one image in its part of the data")
        self.reshape(label_shape=self.label_shape)
        for _ in range(2):  # MXNet shuffles twice more, and a seed should give its batches.
            ImageIter.reset(self)

    def _label_shapes(self) -> Iterator[tuple[int, ...]]:
        if self.imgrec is None:
            for label, path in map(self.imglist.__getitem__, self.seq):
                yield _objects(path, label.asnumpy()).shape
            return
        with suppress(StopIteration):
            while True:
                label, _ = ImageIter.next_sample(self)
                yield _objects(self._source, np.atleast_1d(label)).shape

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

    def draw_next(
        self,
        color: Sequence[int] | None = None,
        thickness: int = 2,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
        clip: bool = True,
        waitKey: int | None = None,
        window_name: str = "draw_next",
        id2labels: Mapping[int, str] | None = None,
    ) -> Iterator[np.ndarray]:
        """Each remaining image of the epoch, augmented and with its boxes drawn, in uint8 with blue first.

        `color` is (red, green, blue), or else random for each box. `mean` and `std` undo a normalization,
        and True means ImageNet's. `id2labels` names the classes. No window can be opened, with `waitKey`.
        """
        if waitKey is not None:
            fix = "leave out waitKey, and show or save the images that draw_next yields"
            raise Unsupported(f"waitKey is not supported: the window {window_name!r} needs OpenCV", fix=fix)
        mean = _IMAGENET_MEAN if mean is True else 0 if mean is None else mean
        std = _IMAGENET_STD if std is True else 1 if std is None else std
        while True:
            try:
                label, content = self.next_sample()
            except StopIteration:
                return
            image, objects = self._augmented(self.imdecode(content), np.asarray(label))
            pixels = np.asarray(image) * np.asarray(std, "float32") + np.asarray(mean, "float32")
            pixels = (pixels.clip(0, 255) if clip else pixels).astype("uint8")
            yield with_boxes(pixels, objects[objects[:, 1] >= 0], color, thickness, id2labels)[
                ..., ::-1
            ].copy()

    def augmentation_transform(self, data: Array, label: np.ndarray) -> Labelled:  # type: ignore[override]
        for augment in self.auglist:
            data, label = augment(data, label)
        return data, label

    def _augmented(self, image: Array, label: np.ndarray) -> Labelled:
        image, label = self.augmentation_transform(image, _objects(self._source, label))
        return image, np.pad(label, ((0, self.label_shape[0] - len(label)), (0, 0)), constant_values=-1)
