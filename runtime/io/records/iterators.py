"""`ImageRecordIter` and its relatives."""

from __future__ import annotations

import dataclasses
import itertools
import os
import warnings
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ...core.devices import CPU
from ...core.errors import BadArgument, ShapeConflict, Unsupported, suggestion
from ...core.formats import params
from ...core.formats.records import split_header
from ...frontend.array import Array
from ...frontend.namespace import default_arrays
from ..batches import BatchIter, DataBatch, DataDesc
from ..lineage import batch_array
from .decoders import BoxDecoder, Decoder, ImageDecoder
from .order import Order, Position
from .prefetching import Prefetcher
from .settings import Augmenting, Detecting, Normalizing, Reading, names_in, read_settings, require


class _RecordIter(BatchIter):
    """As with MXNet's native iterators, `getdata` and `getlabel` give an array, and not a list of them."""

    _augmentation: ClassVar[type]
    _sequence: ClassVar[str]  # MXNet's name for that augmentation
    _dtype: ClassVar[str] = "float32"

    def __init__(self, **settings: object) -> None:
        self._reading = reading = read_settings(Reading, settings)
        if (reading.label_width or 0) < 0:
            self._reading = reading = dataclasses.replace(reading, label_width=None)
        super().__init__(reading.batch_size)
        dtype = np.dtype(reading.dtype or self._dtype)
        if reading.aug_seq not in (None, self._sequence):
            raise Unsupported(f"aug_seq={reading.aug_seq!r} is not supported", fix="leave out aug_seq")
        self._warn_of_unused(settings, dtype)
        self._order, normalizing = Order(reading), read_settings(Normalizing, settings)
        self._decoder = self._make_decoder(normalizing, dtype, settings)
        if normalizing.mean_img and dtype != np.uint8:
            self._decoder.mean = self._mean_image(normalizing.mean_img, settings)
        width = self._decoder.label_width
        self._label_shape = (self.batch_size, width) if width > 1 else (self.batch_size,)
        self.provide_data = [DataDesc(reading.data_name, (self.batch_size, *reading.data_shape), dtype.type)]
        self.provide_label = [DataDesc(reading.label_name, self._label_shape)]
        self._restart = Position()
        self.reset()

    def _make_decoder(
        self, normalizing: Normalizing, dtype: np.dtype, settings: Mapping[str, object]
    ) -> Decoder:
        raise NotImplementedError

    def _warn_of_unused(self, settings: Mapping[str, object], dtype: np.dtype) -> None:
        known = names_in(Reading, Normalizing, self._augmentation)
        unused = [name for name in settings if name not in known]
        if dtype.kind != "f":  # Integers are not scaled, and those without a sign are not centred either.
            given, plain = read_settings(Normalizing, settings), Normalizing()
            idle = [
                name for name in names_in(Normalizing) if dtype == np.uint8 or not name.startswith("mean")
            ]
            unused += sorted(name for name in idle if getattr(given, name) != getattr(plain, name))
            unused += [
                name for name in ("max_random_contrast", "max_random_illumination") if settings.get(name)
            ]
        if unused:
            hint = "" if unused[0] in known else suggestion(unused[0], known)
            problem = f"{type(self).__name__} ignores {', '.join(unused)}, as it does in MXNet."
            warnings.warn(problem + hint, stacklevel=3)

    def _mean_image(self, path: str, settings: Mapping[str, object]) -> np.ndarray:
        """A missing file is written first."""
        shape = self._reading.data_shape
        if not os.path.exists(path):
            params.save(path, {"mean_img": self._computed_mean(settings)}, numpy_shapes=False)
        loaded = params.load(path)
        arrays = list(loaded.values() if isinstance(loaded, dict) else loaded)
        if (shapes := [each.shape for each in arrays]) != [shape]:
            fix = f"delete {path}, so that it is computed again, or pass the data_shape that it was made for"
            raise ShapeConflict(f"mean_img {path} holds {shapes}, but data_shape is {shape}", fix=fix)
        return np.asarray(arrays[0], "float32")

    def _computed_mean(self, settings: Mapping[str, object]) -> np.ndarray:
        """Of the augmented images of all parts, before they are normalized."""
        whole = Order(dataclasses.replace(self._reading, num_parts=1, part_index=0))
        decoder = self._make_decoder(Normalizing(), np.dtype("float32"), settings)
        total, count = np.zeros(self._reading.data_shape), 0
        for batch in iter(Prefetcher(whole.epoch(Position()), decoder.prepare, self._reading).take, None):
            images = batch.data[: self.batch_size - batch.plan.pad]
            total, count = total + images.sum(axis=0, dtype="float64"), count + len(images)
        return (total / count).astype("float32")

    def reset(self) -> None:
        """Start another epoch. It skips the records that filled up the last batch."""
        self._rewound()
        self._start, self._taken, self._has_ended = self._restart, 0, False
        self._prefetcher: Prefetcher | None = None

    def _advance(self) -> DataBatch | None:
        if self._has_ended:
            return None
        if self._prefetcher is None or self._prefetcher.pid != os.getpid():
            plans = itertools.islice(self._order.epoch(self._start), self._taken, None)
            self._prefetcher = Prefetcher(plans, self._decoder.prepare, self._reading)
        self._taken += 1
        if (batch := self._prefetcher.take()) is None:
            self._has_ended, self._prefetcher = True, None
            return None
        self._restart, arrays = batch.plan.restart, default_arrays()
        data = batch_array(self, self._reading.data_name, batch.data, arrays, CPU)
        label = batch_array(
            self, self._reading.label_name, batch.label.reshape(self._label_shape), arrays, CPU
        )
        return DataBatch([data], [label], batch.plan.pad, batch.ids)

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return self.current_batch

    def getdata(self) -> Array:
        return self._current().data[0]

    def getlabel(self) -> Array:
        return (self._current().label or [])[0]

    def _current(self) -> DataBatch:
        if self.current_batch is None:
            raise BadArgument("the iterator is not at a batch: call iter_next(), or reset() after the last")
        return self.current_batch


class ImageRecordIter(_RecordIter):
    """Batches of `batch_size` images of `data_shape`, red first, from the record file `path_imgrec`.

    The keywords are the fields of `Reading`, `Augmenting` and `Normalizing`, and docs/recordio.md explains
    them. `seed` fixes the order and the augmentation, whatever `preprocess_threads` is.
    """

    _augmentation, _sequence = Augmenting, "aug_default"

    def _make_decoder(
        self, normalizing: Normalizing, dtype: np.dtype, settings: Mapping[str, object]
    ) -> Decoder:
        require(
            dtype.kind == "f" or dtype in ("uint8", "int8"),
            "dtype must be a float, uint8 or int8",
            str(dtype),
        )
        return ImageDecoder(self._reading, normalizing, dtype, read_settings(Augmenting, settings))


class ImageRecordUInt8Iter(ImageRecordIter):
    """An `ImageRecordIter` whose pixels stay uint8, and are not normalized."""

    _dtype = "uint8"


class ImageRecordInt8Iter(ImageRecordIter):
    """An `ImageRecordIter` whose pixels, less the rounded mean, are held to int8."""

    _dtype = "int8"


ImageRecordIter_v1, ImageRecordUInt8Iter_v1 = ImageRecordIter, ImageRecordUInt8Iter


class ImageDetRecordIter(_RecordIter):
    """Batches of images with their boxes.

    The keywords are the fields of `Reading`, `Detecting` and `Normalizing`.
    A row of labels is the image's (channels, height, width), the label's length, and the label, which
    `label_pad_value` fills up to `label_pad_width` or to the longest in the file.
    """

    _augmentation, _sequence = Detecting, "det_aug_default"

    def _make_decoder(
        self, normalizing: Normalizing, dtype: np.dtype, settings: Mapping[str, object]
    ) -> Decoder:
        require(dtype.kind == "f", "dtype must be a float", str(dtype))
        detecting = read_settings(Detecting, settings)
        decoder = BoxDecoder(self._reading, normalizing, dtype, detecting)
        labels = (
            decoder.label_of(split_header(each.content, each)[0], each) for each in self._order.records()
        )
        longest, asked = max(map(len, labels)), detecting.label_pad_width
        require(
            not 0 < asked < longest, f"label_pad_width must be at least {longest}, the longest label", asked
        )
        decoder.label_width = 4 + max(longest, asked)
        return decoder
