"""Reading images between and away from their pixels."""

import torch
import torch.nn.functional as F


def flow_grid(flow: torch.Tensor) -> torch.Tensor:
    """A sampling grid from -1 to 1 for a flow in pixels. Both have (x, y) on axis 1."""
    height, width = flow.shape[2:]
    x = (flow[:, 0] + torch.arange(width, device=flow.device)) / ((width - 1) / 2)
    y = (flow[:, 1] + torch.arange(height, device=flow.device)[:, None]) / ((height - 1) / 2)
    return torch.stack([x, y], dim=1) - 1


def sample_pixels(images: torch.Tensor, y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """Interpolate at (batch, rows, columns) of pixel positions. Outside is 0."""
    # With sides that are powers of two, a whole position survives scaling exactly.
    # That decides which slope it gets, and learned offsets start at 0.
    height, width = (1 << (size - 1).bit_length() for size in images.shape[2:])
    padded = F.pad(images, (0, width - images.shape[3], 0, height - images.shape[2]))
    grid = torch.stack([(2 * x + 1) / width, (2 * y + 1) / height], dim=-1) - 1
    return F.grid_sample(padded.to(grid.dtype), grid, align_corners=False).to(images.dtype)


def deform_conv2d(
    x: torch.Tensor,
    offset: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    mask: torch.Tensor | None = None,
    stride: tuple[int, int] = (1, 1),
    padding: tuple[int, int] = (0, 0),
    dilation: tuple[int, int] = (1, 1),
) -> torch.Tensor:
    """A convolution whose every tap is moved by its own (y, x), and scaled by `mask`.

    The groups of the filters and those of the offsets follow from the shapes.
    """
    (batch, channels, height, width), kernel, size = x.shape, weight.shape[2:], offset.shape[2:]
    taps = kernel[0] * kernel[1]
    images = x.unflatten(1, (offset.shape[1] // (2 * taps), -1)).flatten(0, 1)
    moves = offset.reshape(len(images), *kernel, 2, *size).to(torch.promote_types(x.dtype, torch.float32))
    ys, xs = (
        torch.arange(k, device=x.device)[:, None] * d + torch.arange(n, device=x.device) * s - p
        for k, n, s, p, d in zip(kernel, size, stride, padding, dilation, strict=True)
    )
    ys = (moves[:, :, :, 0] + ys[:, None, :, None]).flatten(1, 3)
    xs = (moves[:, :, :, 1] + xs[:, None]).flatten(1, 3)
    # Without a mask, MXNet reads nothing before the first pixel, and the last pixel
    # reaches one further.
    if mask is None:
        mask = (ys >= 0) & (xs >= 0) & (ys < height) & (xs < width)
        ys, xs = torch.where(ys < height - 1, ys, height - 1), torch.where(xs < width - 1, xs, width - 1)
    columns = sample_pixels(images, ys, xs) * mask.reshape(ys.shape).unsqueeze(1)
    columns = columns.reshape(batch, channels * taps, *size)
    return F.conv2d(columns, weight.flatten(1)[..., None, None], bias, groups=channels // weight.shape[1])


def correlate(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> torch.Tensor:
    """Compare patches by product or distance, with a channel for each displacement."""
    a, b = F.pad(a, [pad_size - max_displacement] * 4), F.pad(b, [pad_size] * 4)
    starts = range(max_displacement % stride2, 2 * max_displacement + 1, stride2)
    moved = (b[..., y : y + a.shape[2], x : x + a.shape[3]] for y in starts for x in starts)
    planes = [(a * each if is_multiply else (a - each).abs()).mean(1) for each in moved]
    return F.avg_pool2d(torch.stack(planes, dim=1), kernel_size, stride1)
