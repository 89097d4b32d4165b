"""The geometry of a sliding window in one to three dimensions, for convolution and pooling."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from types import EllipsisType
from typing import ClassVar

from ._common import Array, ArrayModule, Dim, Item, Op, Relations, Shape, Subscript

LAYOUTS = {1: ("NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


class Windowed(Op):
    """A sliding-window op. Subclasses annotate `kernel`, `stride`, `pad` and `layout`; () is the default."""

    def _tuple(self, attribute: str, default: int) -> Shape:
        return getattr(self, attribute, ()) or (default,) * len(getattr(self, "kernel"))  # noqa: B009

    @property
    def strides(self) -> Shape:
        return self._tuple("stride", 1)

    @property
    def pads(self) -> Shape:
        return self._tuple("pad", 0)

    @property
    def dilations(self) -> Shape:
        return self._tuple("dilate", 1)

    @property
    def extents(self) -> Shape:
        return tuple((size - 1) * step + 1 for size, step in zip(self._tuple("kernel", 1), self.dilations))

    @property
    def channels_last(self) -> bool:
        return str(self.given.get("layout")).endswith("C")

    def validate(self) -> None:
        kernel = self._tuple("kernel", 1)
        if len(kernel) not in LAYOUTS:
            raise self.invalid(f"kernel={kernel} must have one to three sizes")
        settings = {"kernel": kernel, "stride": self.strides, "dilate": self.dilations, "pad": self.pads}
        for name, sizes in settings.items():
            if len(sizes) != len(kernel):
                raise self.invalid(f"{name}={sizes} must be as long as kernel={kernel}")
            if min(sizes) < (0 if name == "pad" else 1):
                raise self.invalid(f"{name}={sizes} must be {'at least 0' if name == 'pad' else 'positive'}")
        if self.given.get("layout") not in (None, *LAYOUTS[len(kernel)]):
            raise self.invalid(f"with kernel={kernel}, layout must be one of {LAYOUTS[len(kernel)]}")

    def slide(self, s: Relations, space: Sequence[Dim]) -> list[Dim]:
        """How many windows fit along each axis."""
        return [s.window(*each) for each in zip(space, self.extents, self.strides, self.pads)]

    def positions(self, space: Sequence[int]) -> Shape:
        """`slide`, for known sizes."""
        spans = zip(space, self.extents, self.strides, self.pads)
        return tuple((size + 2 * pad - extent) // step + 1 for size, extent, step, pad in spans)

    def split_axes(self, dims: Sequence[Item]) -> tuple[Item, Item, Sequence[Item]]:
        """(batch, channels, space) of data; the same split of a weight gives (filters, channels, kernel)."""
        return (dims[0], dims[-1], dims[1:-1]) if self.channels_last else (dims[0], dims[1], dims[2:])

    def join_axes(self, batch: Item, channels: Item, space: Sequence[Item]) -> list[Item]:
        return [batch, *space, channels] if self.channels_last else [batch, channels, *space]

    def to_channels_first(self, xp: ArrayModule, data: Array) -> Array:
        return xp.moveaxis(data, -1, 1) if self.channels_last else data

    def from_channels_first(self, xp: ArrayModule, data: Array) -> Array:
        return xp.moveaxis(data, 1, -1) if self.channels_last else data

    def taps(self, positions: Sequence[int]) -> Iterator[Subscript]:
        """For each element of the kernel, the index of what it meets in padded, channels-first data."""
        for offsets in itertools.product(*map(range, self._tuple("kernel", 1))):
            starts = (offset * step for offset, step in zip(offsets, self.dilations))
            spans = zip(starts, positions, self.strides)
            yield ..., *(slice(start, start + (count - 1) * step + 1, step) for start, count, step in spans)

    def unfold(self, xp: ArrayModule, data: Array, positions: Sequence[int]) -> Array:
        """(batch, channel, tap, *positions): what each window sees of channels-first data."""
        padded = self.padded(xp, data, positions)
        taps = [padded[tap] for tap in self.taps(positions)]
        return taps[0][:, :, None] if len(taps) == 1 else xp.stack(taps, axis=2)

    def fold(self, xp: ArrayModule, patches: Array, shape: Sequence[int]) -> Array:
        """The transpose of `unfold`: add each window into zeros of `shape`."""
        positions = patches.shape[3:]
        padded = xp.zeros(self.padded_shape(shape, positions), patches.dtype)
        for index, tap in enumerate(self.taps(positions)):
            padded[tap] += patches[:, :, index]
        return padded[self.interior(shape)]

    def padded(self, xp: ArrayModule, data: Array, positions: Sequence[int], fill: float = 0) -> Array:
        """Channels-first data with room for every window, including any that hangs over the end."""
        shape = self.padded_shape(data.shape, positions)
        if shape == data.shape:
            return data
        out = xp.full(shape, fill, data.dtype)
        out[self.interior(data.shape)] = data
        return out

    def padded_shape(self, shape: Sequence[int], positions: Sequence[int]) -> Shape:
        reaches = [
            (count - 1) * step + extent for count, step, extent in zip(positions, self.strides, self.extents)
        ]
        return *shape[:2], *(max(n + 2 * pad, reach) for n, pad, reach in zip(shape[2:], self.pads, reaches))

    def interior(self, shape: Sequence[int]) -> tuple[EllipsisType, *tuple[slice, ...]]:
        return ..., *(slice(pad, pad + size) for pad, size in zip(self.pads, shape[2:]))


class Dilated(Windowed):
    """A sliding-window op whose taps may be spread out by `dilate`."""

    kernel: Shape
    stride: Shape = ()
    dilate: Shape = ()
    pad: Shape = ()


class Filtering(Dilated):
    """A layer with a bank of filters, whose last input is the bias."""

    inputs: ClassVar[tuple[str, ...]] = ("data", "weight", "bias")
    num_filter: int
    num_group: int = 1
    no_bias: bool = False
    layout: str | None = None

    def input_names(self) -> tuple[str, ...]:
        return self.inputs[:-1] if self.no_bias else self.inputs

    def validate(self) -> None:
        super().validate()
        if (groups := self.num_group) < 1 or self.num_filter % groups:
            raise self.invalid(f"num_filter={self.num_filter} must be a multiple of num_group={groups}")
