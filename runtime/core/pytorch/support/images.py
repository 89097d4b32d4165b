"""Cropping, resizing and rearranging images."""

import math

import torch
import torch.nn.functional as F


def center_crop(x: torch.Tensor, size: tuple[int, int]) -> torch.Tensor:
    """The middle (height, width) of the last two axes."""
    top, left = (x.shape[-2] - size[0]) // 2, (x.shape[-1] - size[1]) // 2
    return x[..., top : top + size[0], left : left + size[1]]


@torch.no_grad()
def resize_image(
    x: torch.Tensor, size: tuple[int, ...], mode: str = "bilinear", keep_ratio: bool = False
) -> torch.Tensor:
    """Resize (..., height, width, channels) to a side, or to (width, height).

    With `keep_ratio`, a single side is that of the shorter one.
    """
    old, new = x.shape[-3:-1], [size[-1], size[0]]
    if keep_ratio and len(size) == 1:
        new = [side * size[0] // min(old) for side in old]
    if mode == "nearest":  # OpenCV's rounding decides between neighbors.
        rows, columns = ([int(i * (1 / (n / m))) for i in range(n)] for m, n in zip(old, new, strict=True))
        return x[..., rows, :, :][..., columns, :]
    images = x.reshape(-1, *x.shape[-3:]).movedim(-1, 1).to(torch.promote_types(x.dtype, torch.float32))
    out = F.interpolate(images, new, mode=mode).movedim(1, -1)
    if not x.is_floating_point():
        out = out.round().clamp(torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)
    return out.to(x.dtype).reshape(*x.shape[:-3], *out.shape[1:])


def depth_to_space(x: torch.Tensor, *, block_size: int) -> torch.Tensor:
    """`F.pixel_shuffle`, for channels that are ordered by place in the block first."""
    return F.pixel_shuffle(x.unflatten(1, (block_size**2, -1)).transpose(1, 2).flatten(1, 2), block_size)


def space_to_depth(x: torch.Tensor, *, block_size: int) -> torch.Tensor:
    """`F.pixel_unshuffle`, with the channels ordered by place in the block first."""
    return F.pixel_unshuffle(x, block_size).unflatten(1, (-1, block_size**2)).transpose(1, 2).flatten(1, 2)


def unfold_nd(
    x: torch.Tensor,
    kernel_size: tuple[int, ...],
    dilation: tuple[int, ...],
    padding: tuple[int, ...],
    stride: tuple[int, ...],
) -> torch.Tensor:
    """`F.unfold` for any number of axes and any dtype."""
    rank = len(kernel_size)
    x = F.pad(x, [pad for pad in reversed(padding) for _ in range(2)])
    for dim, (taps, gap, step) in enumerate(zip(kernel_size, dilation, stride, strict=True)):
        x = x.unfold(dim + 2, (taps - 1) * gap + 1, step)[..., ::gap]
    return x.flatten(2, rank + 1).movedim(2, -1).flatten(1, -2)


def fold_nd(x: torch.Tensor, output_size: tuple[int, ...], **window: tuple[int, ...]) -> torch.Tensor:
    """`F.fold` for any number of axes and any dtype. `window` is as for `unfold_nd`."""
    count = math.prod(output_size)
    numbers = torch.arange(1, count + 1, device=x.device)  # The padding goes to 0.
    places = unfold_nd(numbers.reshape(1, 1, *output_size), **window)[0]
    taps = x.unflatten(1, (-1, len(places))).flatten(2)
    totals = x.new_zeros(*taps.shape[:2], count + 1).index_add(2, places.flatten(), taps)
    return totals[..., 1:].unflatten(2, output_size)
