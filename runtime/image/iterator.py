"""`ImageIter`: batches of image files or records, decoded and augmented in Python."""

from __future__ import annotations

import os
import random
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.devices import default_device
from ..core.errors import BadArgument, BadFile, BadRecord, ShapeConflict, asking_for
from ..core.formats.files import PathLike, read_bytes
from ..core.formats.image_lists import read_list
from ..core.formats.records import record_of
from ..core.record import birth_of
from ..frontend.array import Array, from_host
from ..frontend.namespace import default_arrays
from ..io import DataBatch, DataDesc
from ..io.batches import BatchIter, check_last_batch_handle
from ..io.lineage import batch_array
from ..recordio import MXIndexedRecordIO, MXRecordIO, unpack
from .augmenters import CreateAugmenter
from .decoding import imdecode

Sample = tuple[np.ndarray, np.ndarray]


class ImageIter(BatchIter):
    """Iterates over batches of augmented images. A subclass may replace any step from `next_sample` on.

    Args:
        batch_size: The number of images in a batch.
        data_shape: The (channels, height, width) of an augmented image.
        label_width: The number of labels of an image.
        path_imgrec, path_imgidx: A record file, and its index. Records need the index to be shuffled, divided
            into parts, or labelled by a list.
        path_imglist, imglist: A `.lst` file, or a list of [label, path].
        path_root: The folder that the listed paths start from.
        shuffle: Whether to reorder the images for each epoch, with Python's `random`.
        part_index, num_parts: Read only this one of that many equal parts.
        aug_list, kwargs: The augmenters, or else the keywords from which `CreateAugmenter` makes them.
        data_name, label_name: The names in `provide_data` and `provide_label`.
        dtype: What listed labels are cast to. Batches are float32.
        last_batch_handle: "pad", "discard" or "roll_over", as for `NDArrayIter`.
    """

    _source = "the sample"  # what errors call the latest one

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike | None = None,
        path_imgidx: PathLike | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Callable[[Array], Array]] | None = None,
        imglist: Sequence[Sequence[ArrayLike]] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: str = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        if (
            not (path_imgrec or path_imglist or imglist)
            or len(data_shape) != 3
            or not 0 <= part_index < num_parts
        ):
            raise BadArgument(
                "ImageIter needs a record file or a list of images, "
                "a data_shape of (channels, height, width), and a part_index below num_parts"
            )
        super().__init__(batch_size)
        check_last_batch_handle(last_batch_handle)
        self.imglist: Any = None
        if listing := path_imglist or imglist:
            self.imglist = {
                key: (from_host(default_arrays(), label.astype(dtype), None, None), path)
                for key, (label, path) in read_list(listing).items()
            }
        self.imgrec: Any = None
        self.imgidx: list[Hashable] | None = None
        self.seq: Any = None
        self.num_image: int | None = None
        if path_imgrec and path_imgidx:
            self.imgrec = MXIndexedRecordIO(path_imgidx, path_imgrec, "r")
            self.imgidx = list(self.imgrec.keys)
        elif path_imgrec:
            if shuffle or num_parts > 1:
                problem = "to shuffle a record file or divide it into parts, ImageIter needs its index"
                raise BadArgument(problem, fix="pass the .idx file as path_imgidx")
            if listing:
                warnings.warn(
                    "without path_imgidx, the labels are the records' own, as in MXNet", stacklevel=2
                )
            self.imgrec = MXRecordIO(path_imgrec, "r")
        if (keys := self.imgidx if path_imgrec else list(self.imglist)) is not None:
            self.num_image = len(keys) // num_parts
            self.seq = keys[part_index * self.num_image :][: self.num_image]
        self.path_root, self.shuffle = path_root, shuffle
        self.data_shape, self.label_width = tuple(data_shape), label_width
        self.last_batch_handle = last_batch_handle
        self.auglist: Sequence[Any] = CreateAugmenter(data_shape, **kwargs) if aug_list is None else aug_list
        self.provide_data = [DataDesc(data_name, (batch_size, *data_shape))]
        self.provide_label = [
            DataDesc(label_name, (batch_size, label_width) if label_width > 1 else (batch_size,))
        ]
        self.cur, self._has_ended = 0, False
        self._carried: list[Sample] = []
        ImageIter.reset(self)

    def reset(self) -> None:
        if self.shuffle:
            random.shuffle(self.seq)
        self._has_ended = False
        self._rewind()

    def _rewind(self) -> None:
        self.cur = 0
        if self.imgrec is not None and self.seq is None:
            self.imgrec.reset()

    def hard_reset(self) -> None:
        """Start another epoch, and forget images that were rolled over."""
        self._carried = []
        self.reset()

    def next_sample(self) -> tuple[ArrayLike, bytes]:
        """The next label, and the content of its image file."""
        if self.seq is None:
            return self._unpacked(self.imgrec.read())
        if self.cur >= len(self.seq):
            raise StopIteration
        key = self.seq[self.cur]
        self.cur += 1
        if self.imgrec is None:
            label, path = self.imglist[key]
            return label, self.read_image(path)
        label, content = self._unpacked(self.imgrec.read_idx(key))
        if self.imglist is not None and key not in self.imglist:
            problem = f"{self._source} has the key {key!r}, which the list of images lacks"
            raise BadRecord(
                problem, made=birth_of(self), fix="pass the list that the records were packed from"
            )
        return label if self.imglist is None else self.imglist[key][0], content

    def _unpacked(self, record: bytes | None) -> tuple[ArrayLike, bytes]:
        if record is None:
            raise StopIteration
        self._source = str(record_of(record) or "the record")
        header, content = unpack(record)
        return header.label, content

    def read_image(self, fname: str) -> bytes:
        self._source = os.path.join(self.path_root or "", fname)
        return read_bytes(self._source)

    def imdecode(self, s: bytes) -> Array:
        try:
            return imdecode(s, flag=int(self.data_shape[0] != 1))
        except BadRecord:
            raise
        except BadFile as error:
            raise BadFile(str(error).replace("the buffer", self._source, 1), file=self._source) from None

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        if len(data_shape) != 3 or data_shape[0] not in (1, 3):
            raise BadArgument(f"data_shape must be (1 or 3 channels, height, width), not {data_shape}")

    def check_valid_image(self, data: Sequence[Array]) -> None:
        if not data[0].shape:
            raise BadArgument(f"{self._source} gave an image with no axes")

    def augmentation_transform(self, data: Array) -> Array:
        for augment in self.auglist:
            data = augment(data)
        return data

    def postprocess_data(self, datum: Array) -> Array:
        return datum.transpose((2, 0, 1))

    def _augmented(self, image: Array, label: np.ndarray) -> tuple[Array, np.ndarray]:
        if label.size not in (1, self.label_width):
            problem = f"has {label.size} labels, but label_width is {self.label_width}"
            raise ShapeConflict(
                f"{self._source} {problem}", made=birth_of(self), **asking_for("label_width", label.size)
            )
        return self.augmentation_transform(image), np.resize(label, self.provide_label[0].shape[1:])

    def _load(self) -> Sample:
        label, content = self.next_sample()
        image = self.imdecode(content)
        self.check_valid_image([image])
        image, label = self._augmented(image, np.asarray(label))
        pixels = np.asarray(self.postprocess_data(image))
        if pixels.shape != self.data_shape:
            problem = f"comes out with the shape {pixels.shape}, but data_shape is {self.data_shape}"
            fix = "give data_shape as (channels, height, width), and let the augmenters crop or resize to it"
            raise ShapeConflict(f"{self._source} {problem}", made=birth_of(self), fix=fix)
        return pixels, label

    def _fill(self, samples: list[Sample]) -> int:
        """Add to `samples` up to a batch, or to the end of the list. Gives the number that still lack."""
        with suppress(StopIteration):
            while len(samples) < self.batch_size:
                samples.append(self._load())
        return self.batch_size - len(samples)

    def _advance(self) -> DataBatch | None:
        if self._has_ended:
            return None
        samples, self._carried = self._carried, []
        pad = self.batch_size - len(samples) if samples else 0
        if short := self._fill(samples):
            self._has_ended, pad = True, short
            if not samples or self.last_batch_handle != "pad":
                self._carried = samples if self.last_batch_handle == "roll_over" else []
                return None
            for _ in range(short):  # A list may be shorter than the gap.
                self._rewind()
                if not self._fill(samples):
                    break
        data, label = (
            batch_array(self, described[0][0], np.array(each, "float32"), default_arrays(), default_device())
            for described, each in zip((self.provide_data, self.provide_label), zip(*samples))
        )
        return DataBatch([data], [label], pad)
