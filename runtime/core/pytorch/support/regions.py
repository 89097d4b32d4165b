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
    grid, size = rois.new_tensor([columns, rows]), rois.new_tensor([x.shape[3], x.shape[2]])
    counts = torch.full_like(lengths, sample_ratio) if sample_ratio > 0 else (lengths / grid).ceil()
    counts = counts.long().clamp(min=0) * (rois[:, :1] > -1)

    # List every point of every cell, as (x, y).
    per_cell = counts.prod(1).repeat_interleave(rows * columns)
    firsts, cell = per_cell.cumsum(0) - per_cell, torch.repeat_interleave(per_cell)
    region, number = cell // (rows * columns), torch.arange(len(cell), device=x.device) - firsts[cell]
    within = torch.stack([number % counts[region, 0], number // counts[region, 0]], dim=1)
    corner = torch.stack([cell % columns, cell // columns % rows], dim=1)
    points = starts[region] + (corner + (within + 0.5) / counts[region]) * (lengths / grid)[region]

    # A cell is a weighted sum of the four pixels around each of its points.
    share = ((points >= -1) & (points <= size)).all(1) / per_cell[cell].to(dtype)
    points = points.clamp(min=0).minimum(size - 1)
    xs, ys = torch.stack([points.floor(), points.ceil()], dim=2).long().unbind(1)
    across, down = torch.stack([1 - points.frac(), points.frac()], dim=2).unbind(1)
    places = (rois[region, :1].long() * x.shape[2] + ys).unsqueeze(2) * x.shape[3] + xs.unsqueeze(1)
    weights = (share.unsqueeze(1) * down).unsqueeze(2) * across.unsqueeze(1)
    pixels = x.movedim(1, -1).flatten(0, 2).to(dtype).contiguous()
    out = F.embedding_bag(
        places.flatten(), pixels, 4 * firsts, mode="sum", per_sample_weights=weights.flatten()
    )
    out = out.to(x.dtype).unflatten(0, (len(rois), rows, columns)).movedim(-1, 1)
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

    def spans(first: torch.Tensor, last: torch.Tensor, count: int, size: int) -> torch.Tensor:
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

    def shares(first: torch.Tensor, last: torch.Tensor, size: int) -> torch.Tensor:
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
