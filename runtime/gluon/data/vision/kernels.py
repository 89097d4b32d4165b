"""The built-in transforms as kernels on host arrays, for a loader to run without a block call for each."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .... import image, ndarray
from ....core.backends import default_backend
from ....core.devices import CPU
from ....core.eager.signatures import env_for
from ....core.eager.tensor import Tensor
from ....core.ir.op import lookup
from ....core.ops import resampling
from ....core.support.silencing import quietly
from ....image import geometry
from ...block import Block
from ...nn import HybridSequential, Sequential
from ..override_checks import is_unpatched
from . import transforms

MAX_CHUNK_ELEMENTS = 1 << 16  # What one kernel leaves for the next should stay in the cache.

CHAINS = (transforms.Compose, transforms.HybridCompose, Sequential, HybridSequential)
_CROPS = (transforms.CenterCrop, transforms.RandomCrop, transforms.RandomResizedCrop)
_SINGLE_OPS = (
    transforms.Normalize,
    transforms.RandomBrightness,
    transforms.RandomColorJitter,
    transforms.RandomContrast,
    transforms.RandomFlipLeftRight,
    transforms.RandomFlipTopBottom,
    transforms.RandomHue,
    transforms.RandomLighting,
    transforms.RandomSaturation,
    transforms.Resize,
    transforms.ToTensor,
)
_GEOMETRY = (
    "center_crop",
    "random_crop",
    "random_size_crop",
    "copyMakeBorder",
    "fixed_crop",
    "imresize",
    "scale_down",
)


def is_plain(block: Any) -> bool:
    """Whether a call of this block runs only the runtime's code, apart from its children's."""
    if block._forward_hooks or block._forward_pre_hooks or block._op_hook:
        return False
    if getattr(block, "_active", False) and (block._backend or block._given_graph or default_backend()):
        return False
    return is_unpatched(block, "__call__", "forward", "hybrid_forward", "_apply")


def leaves_of(block: Block) -> list[Block] | None:
    """The transforms that `block` runs, in order, or None unless all of them have kernels."""
    if type(block) not in CHAINS:
        return [block] if _has_kernels(block) and is_plain(block) else None
    leaves: list[Block] = []
    for child in block._children.values():
        # A cached graph keeps the children that an inner chain had when it was traced.
        may_be_stale = type(child) in CHAINS and getattr(block, "_active", False)
        if may_be_stale or (found := leaves_of(child)) is None:
            return None
        leaves += found
    return leaves if leaves and is_plain(block) else None


def _has_kernels(block: Any) -> bool:
    kind = type(block)
    if kind in _CROPS:
        # Whether a sample is resized can be down to chance, so the first need not show a bad setting.
        is_fixed = type(block._interpolation) is int and block._interpolation in resampling.METHODS
        is_fixed &= [type(side) is int and side > 0 for side in block._size] == [True, True]
        return is_fixed and is_unpatched(image, *_GEOMETRY) and is_unpatched(geometry, *_GEOMETRY)
    if kind is transforms.CropResize:
        return is_unpatched(ndarray.image, "crop", "resize")
    if kind is transforms.Cast:
        return is_unpatched(ndarray, "cast")
    return kind in _SINGLE_OPS and is_unpatched(ndarray.image, block._op)


class _Kernel(NamedTuple):
    """A random one takes one sample. The others also take many, and give each the same bits."""

    run: Callable[[np.ndarray], np.ndarray]
    is_random: bool = False


class Kernels:
    """A chain of transforms, `leaves`, as NumPy kernels for samples like `sample`, which they accepted."""

    def __init__(self, leaves: Sequence[Block], sample: Tensor) -> None:
        self._sample, self._largest = sample, sample.data.size
        self._kernels: list[_Kernel] = []
        self.can_fail = False  # for some random draws; the blocks must then run, to raise their own error
        for leaf in leaves:
            self._add(leaf)
        draws = [at for at, kernel in enumerate(self._kernels) if kernel.is_random]
        self._first_draw, self._past_draws = (draws[0], draws[-1] + 1) if draws else (0, 0)
        self._chunk = max(1, MAX_CHUNK_ELEMENTS // max(1, self._largest))

    def of_rows(self, data: np.ndarray, rows: Sequence[int]) -> list[np.ndarray]:
        """The results for `data[rows]`. Each sample draws all its random numbers before the next."""
        results: list[np.ndarray] = []
        drawing = self._kernels[self._first_draw : self._past_draws]
        for start in range(0, len(rows), self._chunk):
            chunk = _run(self._kernels[: self._first_draw], data.take(rows[start : start + self._chunk], 0))
            if drawing:
                chunk = np.array([_run(drawing, each) for each in chunk])
            results.extend(_run(self._kernels[self._past_draws :], chunk))
        return results

    def begin(self, sample: np.ndarray) -> np.ndarray:
        """A copy of one sample, taken past its last random draw. The user's code may draw next."""
        return _run(self._kernels[: self._past_draws], sample.copy())

    def finish(self, begun: Sequence[np.ndarray]) -> list[np.ndarray]:
        results: list[np.ndarray] = []
        for start in range(0, len(begun), self._chunk):
            chunk = np.array(begun[start : start + self._chunk])
            results.extend(_run(self._kernels[self._past_draws :], chunk))
        return results

    def _add(self, leaf: Block) -> None:
        if type(leaf) is transforms.Cast:
            self._add_op("cast", dtype=leaf._dtype)
        elif type(leaf) is transforms.CropResize:
            crop: Any = lookup("_image_crop")(**leaf._settings)
            self._add_crop(crop.width, crop.height, lambda: (crop.x, crop.y))
            if leaf._size:
                self._add_op("_image_resize", size=leaf._size, interp=leaf._interpolation)
        elif type(leaf) is transforms.RandomResizedCrop:
            self._add_resized_crop(leaf)
        elif isinstance(leaf, _CROPS):
            self._add_placed_crop(leaf)
        else:
            assert isinstance(leaf, transforms._Transform)
            self._add_op(f"_image_{leaf._op}", **leaf._settings)

    def _add_op(self, name: str, **settings: object) -> None:
        op = lookup(name)(**{key: value for key, value in settings.items() if value is not None})
        env = env_for(op, [self._sample], CPU)
        kernel = _Kernel(lambda data: np.asarray(op.compute(env, data), env.dtype, order="C"), op.is_random)
        self._append(kernel, env.shape, env.dtype)

    def _add_placed_crop(self, leaf: transforms.CenterCrop) -> None:
        is_random = type(leaf) is transforms.RandomCrop
        if type(leaf) is transforms.RandomCrop and any(leaf._pad):
            self._add_border(leaf._pad, leaf._pad_value)
        rows, columns, _ = self._sample.shape
        width, height = geometry.scale_down((columns, rows), leaf._size)

        def corner() -> tuple[int, int]:
            if is_random:
                return random.randint(0, columns - width), random.randint(0, rows - height)
            return (columns - width) // 2, (rows - height) // 2

        self._add_crop(width, height, corner, is_random)
        if leaf._size != (width, height):
            self._add_op("_image_resize", size=leaf._size, interp=leaf._interpolation)

    def _add_resized_crop(self, leaf: transforms.RandomResizedCrop) -> None:
        rows, columns, channels = self._sample.shape
        middle = geometry.scale_down((columns, rows), leaf._size)
        self.can_fail |= bool(0 in middle or np.min(leaf._scale) < 0)

        def crop(data: np.ndarray) -> np.ndarray:
            if extent := geometry.random_extent((columns, rows), leaf._scale, leaf._ratio):
                left, top = random.randint(0, columns - extent[0]), random.randint(0, rows - extent[1])
            else:
                extent, left, top = middle, (columns - middle[0]) // 2, (rows - middle[1]) // 2
            part = data[top : top + extent[1], left : left + extent[0]].copy()
            if extent == leaf._size:
                return part
            return resampling.resize(np, part, leaf._size[1], leaf._size[0], leaf._interpolation)

        self._append(_Kernel(crop, True), (leaf._size[1], leaf._size[0], channels), self._sample.dtype)

    def _add_crop(
        self, width: int, height: int, corner: Callable[[], tuple[int, int]], is_random: bool = False
    ) -> None:
        def crop(data: np.ndarray) -> np.ndarray:
            left, top = corner()
            return data[..., top : top + height, left : left + width, :].copy()

        *outer, _, _, channels = self._sample.shape
        self._append(_Kernel(crop, is_random), (*outer, height, width, channels), self._sample.dtype)

    def _add_border(self, widths: Sequence[int], value: float) -> None:
        (top, bottom, left, right), (rows, columns, channels) = widths, self._sample.shape
        shape = top + rows + bottom, left + columns + right, channels

        def pad(data: np.ndarray) -> np.ndarray:
            padded = np.empty((*data.shape[:-3], *shape), data.dtype)
            padded[...] = value
            padded[..., top : top + rows, left : left + columns, :] = data
            return padded

        self._append(_Kernel(pad), shape, self._sample.dtype)

    def _append(self, kernel: _Kernel, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._kernels.append(kernel)
        self._sample = Tensor(np.empty(shape, dtype), CPU, self._sample.origin)  # Only its type is read.
        self._largest = max(self._largest, self._sample.data.size)


@quietly
def _run(kernels: Sequence[_Kernel], data: np.ndarray) -> np.ndarray:
    for kernel in kernels:
        data = kernel.run(data)
    return data
