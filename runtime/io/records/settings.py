"""The keywords of the record iterators, by what they govern. The names and defaults are MXNet's."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from ...core.errors import BadArgument, asking_for
from ...core.ir.attributes import DType, Floats, Shape, reader_for


class Settings:
    """A group of keywords, which `check` validates."""

    def check(self) -> None:
        """Not in `__post_init__`, whose generated caller would be taken for a line of the user's."""


S = TypeVar("S", bound=Settings)


def read_settings(kind: type[S], given: Mapping[str, object]) -> S:
    """The dataclass `kind`, from its keywords among `given`. They may be text, and None is the default."""
    values = {}
    for name, annotation in typing.get_type_hints(kind).items():
        if (value := given.get(name)) is not None:
            try:
                values[name] = reader_for(annotation)(value)
            except (ValueError, TypeError, OverflowError) as error:
                raise BadArgument(f"{name}={value!r} is not valid: {error}") from None
    settings = kind(**values)
    settings.check()
    return settings


def names_in(*kinds: type) -> set[str]:
    return {field.name for kind in kinds for field in dataclasses.fields(kind)}


def require(condition: object, rule: str, *values: object) -> None:
    if not condition:
        raise BadArgument(f"{rule}, not {' and '.join(map(repr, values))}")


@dataclass(frozen=True, slots=True)
class Reading(Settings):
    """Which records are read, in what order, and how they are batched. `shuffle_chunk_size` is in MiB."""

    path_imgrec: str = ""
    path_imgidx: str = ""
    path_imglist: str = ""
    data_shape: Shape = ()
    batch_size: int = 0
    label_width: int | None = None
    data_name: str = "data"
    label_name: str = "softmax_label"
    dtype: DType | None = None
    round_batch: bool = True
    num_parts: int = 1
    part_index: int = 0
    shuffle: bool = False
    shuffle_chunk_size: int = 0
    shuffle_chunk_seed: int = 0
    seed: int = 0
    seed_aug: int | None = None
    preprocess_threads: int = 4
    prefetch_buffer: int = 4
    aug_seq: str | None = None
    # These change no result. Batches are always on the CPU, and nothing is logged.
    ctx: Literal["cpu", "gpu", "cpu_pinned"] = "gpu"
    device_id: int = 0
    verbose: bool = True

    def check(self) -> None:
        shape, parts = self.data_shape, (self.part_index, self.num_parts)
        require(self.path_imgrec, "path_imgrec must be the path of a record file", self.path_imgrec)
        if len(shape) != 3 or shape[0] not in (1, 3, 4) or min(shape) < 1:
            problem = f"data_shape is (channels, height, width) with 1, 3 or 4 channels, not {shape}"
            if shape[2:] in ((1,), (3,), (4,)):
                raise BadArgument(problem, **asking_for("data_shape", (shape[2], *shape[:2])))
            raise BadArgument(problem, fix="pass the shape of one image, such as data_shape=(3, 224, 224)")
        require(self.batch_size > 0, "batch_size must be positive", self.batch_size)
        require(0 <= self.part_index < self.num_parts, "part_index must be from 0 to below num_parts", *parts)


@dataclass(frozen=True, slots=True)
class Normalizing(Settings):
    """The normalization keywords: a channel becomes (value - mean) * scale / std.

    The file `mean_img` takes the place of the means.
    """

    mean_img: str = ""
    mean_r: float = 0
    mean_g: float = 0
    mean_b: float = 0
    mean_a: float = 0
    std_r: float = 1
    std_g: float = 1
    std_b: float = 1
    std_a: float = 1
    scale: float = 1


def check_method(method: int) -> None:
    require(method in (0, 1, 2, 3, 4, 9, 10), "inter_method must be from 0 to 4, or 9 or 10", method)


@dataclass(frozen=True, slots=True)
class Augmenting(Settings):
    """What `ImageRecordIter` does to an image, in the order that it is done."""

    resize: int = -1
    inter_method: int = 1
    max_rotate_angle: int = 0
    rotate: int = -1
    rotate_list: Shape = ()
    max_shear_ratio: float = 0
    min_random_scale: float = 1
    max_random_scale: float = 1
    min_aspect_ratio: float | None = None
    max_aspect_ratio: float = 0
    min_img_size: float = 0
    max_img_size: float = 1e10
    fill_value: int = 255
    pad: int = 0
    random_resized_crop: bool = False
    min_random_area: float = 1
    max_random_area: float = 1
    min_crop_size: int = -1
    max_crop_size: int = -1
    rand_crop: bool = False
    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0
    pca_noise: float = 0
    max_random_contrast: float = 0
    max_random_illumination: float = 0
    mirror: bool = False
    rand_mirror: bool = False

    @property
    def aspect_ratios(self) -> tuple[float, float]:
        if self.min_aspect_ratio is None:
            return 1 - self.max_aspect_ratio, 1 + self.max_aspect_ratio
        return self.min_aspect_ratio, self.max_aspect_ratio

    def check(self) -> None:
        check_method(self.inter_method)
        scales, crops = (
            (self.min_random_scale, self.max_random_scale),
            (self.min_crop_size, self.max_crop_size),
        )
        require(min(scales) > 0, "min_random_scale and max_random_scale must be positive", *scales)
        require(self.pad >= 0, "pad must be 0 or more", self.pad)
        rule = "min_crop_size and max_crop_size must be positive and in order"
        require(crops == (-1, -1) or 0 < crops[0] <= crops[1], rule, *crops)
        if self.random_resized_crop and (self.rand_crop or scales != (1, 1) or crops != (-1, -1)):
            others = "rand_crop, min_random_scale, max_random_scale, min_crop_size and max_crop_size"
            raise BadArgument(f"random_resized_crop excludes {others}", fix="leave those out, or it")


@dataclass(frozen=True, slots=True)
class Detecting(Settings):
    """What `ImageDetRecordIter` does to an image and its boxes. A tuple has an entry for each sampler."""

    resize: int = -1
    inter_method: int = 1
    random_hue_prob: float = 0
    max_random_hue: int = 0
    random_saturation_prob: float = 0
    max_random_saturation: int = 0
    random_illumination_prob: float = 0
    max_random_illumination: int = 0
    random_contrast_prob: float = 0
    max_random_contrast: float = 0
    rand_mirror_prob: float = 0
    rand_pad_prob: float = 0
    max_pad_scale: float = 1
    fill_value: int = 127
    rand_crop_prob: float = 0
    num_crop_sampler: int = 1
    min_crop_scales: Floats = (0,)
    max_crop_scales: Floats = (1,)
    min_crop_aspect_ratios: Floats = (1,)
    max_crop_aspect_ratios: Floats = (1,)
    min_crop_overlaps: Floats = (0,)
    max_crop_overlaps: Floats = (1,)
    min_crop_sample_coverages: Floats = (0,)
    max_crop_sample_coverages: Floats = (1,)
    min_crop_object_coverages: Floats = (0,)
    max_crop_object_coverages: Floats = (1,)
    max_crop_trials: Shape = (25,)
    crop_emit_mode: Literal["center", "overlap"] = "center"
    emit_overlap_thresh: float = 0.3
    resize_mode: Literal["force", "shrink", "fit"] = "force"
    label_pad_width: int = 0
    label_pad_value: float = -1

    def check(self) -> None:
        check_method(self.inter_method)
        for name in names_in(Detecting):
            if isinstance(values := getattr(self, name), tuple):
                rule = f"{name} must have one entry or num_crop_sampler={self.num_crop_sampler} entries"
                require(len(values) in (1, self.num_crop_sampler), rule, values)
