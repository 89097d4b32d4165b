"""Decoding records into the rows of a batch. This runs in threads, so it uses NumPy and no array of ours."""

from __future__ import annotations

import dataclasses
import functools
import math
import weakref
from collections import deque
from random import Random

import numpy as np

from ...core.errors import BadArgument, ShapeConflict, asking_for
from ...core.formats import image_files
from ...core.formats.image_lists import read_list
from ...core.formats.jpeg import plain_jpeg
from ...core.formats.records import IRHeader, Record, split_header
from . import classification, detection
from .geometry import Picture
from .order import Plan
from .prefetching import Batch, Task
from .settings import Augmenting, Detecting, Normalizing, Reading

ROWS_PER_TASK = 16  # Few enough to share a batch out evenly, and to stop soon after a reset.


class Decoder:
    """Decodes and normalizes records. `label_width` is that of a batch; `mean` is by channel, or an image."""

    label_width: int

    def __init__(self, reading: Reading, normalizing: Normalizing, dtype: np.dtype) -> None:
        self.reading, self.dtype = reading, dtype
        self._listed = read_list(reading.path_imglist) if reading.path_imglist else None
        self._spare: deque[memoryview] = deque(maxlen=max(reading.prefetch_buffer, 0) + 2)
        channels = "rgba"[: reading.data_shape[0]]
        self.mean = np.array([[[getattr(normalizing, f"mean_{each}")]] for each in channels], "float32")
        spreads = [getattr(normalizing, f"std_{each}") or 1 for each in channels]  # 0 stands for none
        self._factor = np.array([[[normalizing.scale / each]] for each in spreads], "float32")

    def prepare(self, plan: Plan) -> tuple[Batch, list[Task]]:
        size = len(plan.records)
        data = self._empty((size, *self.reading.data_shape))
        batch = Batch(plan, data, np.empty((size, self.label_width), "float32"), np.empty(size, "uint64"))
        step = min(ROWS_PER_TASK, -(-size // max(self.reading.preprocess_threads, 1)))
        return batch, [
            functools.partial(self._fill, batch, range(size)[at : at + step]) for at in range(0, size, step)
        ]

    def _empty(self, shape: tuple[int, ...]) -> np.ndarray:
        """New memory is slow to touch, so a batch's is used again once nothing refers to it."""
        try:
            memory = self._spare.pop()
        except IndexError:
            memory = np.empty(math.prod(shape), self.dtype).data
        flat = np.frombuffer(memory, self.dtype)  # Every view of the batch keeps this alive.
        weakref.finalize(flat, self._spare.append, memory).atexit = False
        return flat.reshape(shape)

    def _fill(self, batch: Batch, rows: range) -> None:
        planes, settings = np.empty(self.reading.data_shape, "float32"), self.reading
        for row in rows:
            position, record = batch.plan.records[row]
            # Each sample has its own stream, so no result depends on which thread decodes it.
            seeds = (settings.seed, position.lap) if settings.seed_aug is None else settings.seed_aug
            draw = Random(f"{seeds} {settings.part_index} {position.number}")
            batch.ids[row], batch.label[row] = self._load(record, planes, draw)
            self._store(planes, batch.data[row], draw)

    def _load(self, record: Record, planes: np.ndarray, draw: Random) -> tuple[int, np.ndarray]:
        """Fill `planes` with the augmented image, not yet normalized. Gives its id and its labels."""
        header, content = split_header(record.content, record)
        try:
            picture = _picture_in(content, self.reading.data_shape, record)
            return header.id, self._augment(picture, self.label_of(header, record), planes, draw)
        except (BadArgument, ShapeConflict) as error:  # Their messages leave the subject to be named here.
            raise type(error)(f"{record} {error}", made=record.made, **error.fields) from None

    def label_of(self, header: IRHeader, record: Record) -> np.ndarray:
        if self._listed is None:
            return np.array(header.label, "float32", ndmin=1)
        if header.id not in self._listed:
            problem = f"has the id {header.id}, which {self.reading.path_imglist} lacks"
            raise record.error(problem, "pass the list that the records were packed from as path_imglist")
        return self._listed[header.id][0][: self.reading.label_width]

    def _augment(self, picture: Picture, label: np.ndarray, planes: np.ndarray, draw: Random) -> np.ndarray:
        raise NotImplementedError

    def _store(self, planes: np.ndarray, row: np.ndarray, draw: Random) -> None:
        raise NotImplementedError


class ImageDecoder(Decoder):
    """The decoder of `ImageRecordIter`."""

    def __init__(
        self, reading: Reading, normalizing: Normalizing, dtype: np.dtype, settings: Augmenting
    ) -> None:
        self._settings, self.label_width = settings, reading.label_width or 1
        super().__init__(dataclasses.replace(reading, label_width=self.label_width), normalizing, dtype)

    def _augment(self, picture: Picture, label: np.ndarray, planes: np.ndarray, draw: Random) -> np.ndarray:
        _check_width(label, self.label_width)
        classification.augment(picture, self._settings, planes, draw)
        return label

    def _store(self, planes: np.ndarray, row: np.ndarray, draw: Random) -> None:
        settings = self._settings
        if settings.mirror or (settings.rand_mirror and draw.random() < 0.5):
            row = row[..., ::-1]
        if self.dtype.kind != "f":
            row[...] = (
                planes if self.dtype == np.uint8 else (planes - np.floor(self.mean + 0.5)).clip(-128, 127)
            )
            return
        planes -= self.mean
        if contrast := settings.max_random_contrast:
            planes *= 1 + draw.uniform(-contrast, contrast)
        if illumination := settings.max_random_illumination:
            planes += draw.uniform(-illumination, illumination)
        np.multiply(planes, self._factor, out=row)


class BoxDecoder(Decoder):
    """The decoder of `ImageDetRecordIter`, which sets `label_width` once it has seen every label."""

    def __init__(
        self, reading: Reading, normalizing: Normalizing, dtype: np.dtype, settings: Detecting
    ) -> None:
        super().__init__(reading, normalizing, dtype)
        self._settings = settings

    def _augment(self, picture: Picture, label: np.ndarray, planes: np.ndarray, draw: Random) -> np.ndarray:
        _check_width(label, self.reading.label_width or len(label))
        found = detection.augment(picture, label, self._settings, planes, draw)
        return np.append(found, [self._settings.label_pad_value] * (self.label_width - len(found)))

    def _store(self, planes: np.ndarray, row: np.ndarray, draw: Random) -> None:
        np.multiply(planes - self.mean, self._factor, out=row)


def _picture_in(content: bytes, shape: tuple[int, ...], record: Record) -> Picture:
    if shape[0] == 3 and (jpeg := plain_jpeg(content)):

        def render(rows: slice, columns: slice) -> np.ndarray:
            try:
                return jpeg.top_rows(rows.stop)[rows, columns]
            except ValueError:  # The ordinary way says what is wrong.
                return image_files.decode(content, 3, record)[rows, columns]

        return Picture(jpeg.height, jpeg.width, render)
    image = image_files.decode(content, None if shape[0] == 4 else shape[0], record)
    if image.shape[2] != shape[0] or image.dtype != np.uint8:
        problem = f"has {image.shape[2]} channels of {image.dtype}, but data_shape asks for 4 of uint8"
        raise ShapeConflict(problem, **asking_for("data_shape", (3, *shape[1:])))
    return Picture.of(image)


def _check_width(label: np.ndarray, width: int) -> None:
    if len(label) != width:
        problem = f"has {len(label)} labels, but label_width is {width}"
        raise ShapeConflict(problem, **asking_for("label_width", len(label)))
