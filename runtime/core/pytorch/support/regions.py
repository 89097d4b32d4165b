"""Pooling regions of interest, given as rows of (image, left, top, right, bottom), to one size."""

import torch
import torch.nn.functional as F

from .numerics import round_half_away


def roi_align(
    x: torch.Tensor,
    rois: torch.Tensor,
    *,
    pooled_size: tuple[int, int],
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> torch.Tensor:
    """The mean of interpolated points in each cell of a grid over each region.

    `rois` holds rows of (image, left, top, right, bottom); image -1 gives zeros. A cell
    has `sample_ratio` points each way or, by default, about one for each pixel.
    """
    dtype, (rows, columns) = torch.promote_types(x.dtype, torch.float32), pooled_size
    rois = rois.detach().to(dtype)
    starts = rois[:, 1:3] * spatial_scale - 0.5 * aligned
    lengths = (rois[:, 3:] - rois[:, 1:3]) * spatial_scale
    lengths = lengths if aligned else lengths.clamp(min=1)
    counts = (lengths / rois.new_tensor([columns, rows])).ceil()
    if sample_ratio > 0:
        counts.fill_(sample_ratio)
    limits = rois.new_tensor([x.shape[3], x.shape[2]])
    out = x.new_zeros(len(rois), x.shape[1], rows, columns)
    # Regions of one image that have equally many points are sampled together.
    kinds, kind_of = torch.cat([rois[:, :1], counts], dim=1).long().unique(dim=0, return_inverse=True)
    for kind, (image, across, down) in enumerate(kinds.tolist()):
        if image < 0 or min(across, down) < 1:
            continue
        chosen = kind_of == kind
        steps = [(torch.arange(n).to(rois) + 0.5) / n for n in (columns * across, rows * down)]
        fractions = torch.stack(torch.meshgrid(*steps, indexing="xy"), dim=-1)
        points = (starts[chosen, None, None] + fractions * lengths[chosen, None, None]).flatten(0, 1)
        grid = 2 * points / (limits - 1).clamp(min=1) - 1
        values = F.grid_sample(x[image, None].to(dtype), grid[None], "bilinear", "border", align_corners=True)
        values = values * ((points >= -1) & (points <= limits)).all(-1)
        cells = F.avg_pool2d(values, (down, across))[0].unflatten(1, (-1, rows))
        out[chosen] = cells.transpose(0, 1).to(x.dtype)
    if position_sensitive:  # Each cell reads channels of its own.
        own = out.flatten(2).unflatten(1, (-1, rows * columns)).diagonal(dim1=2, dim2=3)
        return own.unflatten(2, pooled_size)
    return out


def cell_edges(lengths: torch.Tensor, count: int) -> torch.Tensor:
    """The edges of `count` equal parts of each length: (lengths, count + 1)."""
    return torch.arange(count + 1, device=lengths.device) * (lengths[:, None] / count)


def roi_pool(
    x: torch.Tensor, rois: torch.Tensor, *, pooled_size: tuple[int, int], spatial_scale: float
) -> torch.Tensor:
    """The maximum in each cell of a grid over each region, or 0 if it is empty.

    `rois` holds rows of (image, left, top, right, bottom); image -1 gives zeros.
    """

    def spans(first, last, count, size):
        edges = cell_edges((last - first + 1).clamp(min=1), count)
        bounds = torch.stack([edges[:, :-1].floor(), edges[:, 1:].ceil()])
        return (bounds + first[:, None]).clamp(0, size).long()

    height, width = x.shape[2:]
    left, top, right, bottom = round_half_away(rois[:, 1:].detach().float() * spatial_scale).T
    y0, y1 = spans(top, bottom, pooled_size[0], height).unsqueeze(-1)
    x0, x1 = spans(left, right, pooled_size[1], width).unsqueeze(-2)
    image = rois[:, 0, None, None].long()
    filled = (y1 > y0) & (x1 > x0) & (image >= 0)
    firsts, heights, widths = (
        each.expand_as(filled)[filled] for each in ((image * height + y0) * width + x0, y1 - y0, x1 - x0)
    )
    pixels = x.movedim(1, -1).flatten(0, 2).contiguous()
    out = x.new_zeros(*filled.shape, x.shape[1])
    # Cells of one size are searched together, and only the winners get a gradient.
    winners = torch.empty(len(firsts), x.shape[1], dtype=torch.long, device=x.device)
    for down, across in set(zip(heights.tolist(), widths.tolist(), strict=True)):
        chosen = (heights == down) & (widths == across)
        window = torch.arange(down, device=x.device)[:, None] * width + torch.arange(across, device=x.device)
        places = firsts[chosen, None] + window.flatten()
        winners[chosen] = places.gather(1, pixels.detach()[places].max(1).indices)
    out[filled] = pixels.gather(0, winners)
    return out.movedim(-1, 1)


def position_sensitive_roi_pool(
    x: torch.Tensor, rois: torch.Tensor, *, spatial_scale: float, pooled_size: int, group_size: int = 0
) -> torch.Tensor:
    """The mean in each cell of a grid over each region, from channels of its own.

    `rois` holds rows of (image, left, top, right, bottom); image -1 gives zeros.
    """

    def shares(first, last, size):
        start, stop = first * spatial_scale, (last + 1) * spatial_scale
        edges = (start[:, None] + cell_edges((stop - start).clamp(min=0.1), pooled_size))[..., None]
        places = torch.arange(size, device=x.device)
        inside = ((places >= edges[:, :-1].floor()) & (places < edges[:, 1:].ceil())).to(x.dtype)
        return inside / inside.sum(-1, keepdim=True).clamp(min=1)

    left, top, right, bottom = round_half_away(rois[:, 1:].detach().float()).T
    down, across = shares(top, bottom, x.shape[2]), shares(left, right, x.shape[3])
    groups = group_size or pooled_size
    part = torch.arange(pooled_size, device=x.device) * groups // pooled_size
    planes = x.unflatten(1, (-1, groups, groups))[:, :, part[:, None], part]
    out = x.new_zeros(len(rois), *planes.shape[1:4])
    for image, own in enumerate(planes):
        chosen = rois[:, 0].long() == image
        out[chosen] = torch.einsum("cijhw,rjw,rih->rcij", own, across[chosen], down[chosen])
    return out
