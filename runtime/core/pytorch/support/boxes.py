"""Bounding boxes, anchors and non-maximum suppression."""

import math

import torch


def box_corners(boxes: torch.Tensor) -> torch.Tensor:
    """From (x, y, width, height) to (left, top, right, bottom)."""
    centers, sizes = boxes.split(2, dim=-1)
    return torch.cat([centers - sizes / 2, centers + sizes / 2], dim=-1)


def box_centers(boxes: torch.Tensor) -> torch.Tensor:
    """From (left, top, right, bottom) to (x, y, width, height)."""
    starts, ends = boxes.split(2, dim=-1)
    return torch.cat([(starts + ends) / 2, ends - starts], dim=-1)


@torch.no_grad()
def box_iou(a: torch.Tensor, b: torch.Tensor, *, format: str = "corner") -> torch.Tensor:
    """The intersection over union of every box in `a` with every box in `b`."""

    def area(*edges: torch.Tensor) -> torch.Tensor:
        left, top, right, bottom = edges
        return (right - left).clamp(min=0) * (bottom - top).clamp(min=0)

    if format == "center":
        a, b = box_corners(a), box_corners(b)
    a, b = a.reshape(*a.shape[:-1], *[1] * (b.dim() - 1), 4).unbind(-1), b.unbind(-1)
    shared = area(*map(torch.maximum, a[:2], b[:2]), *map(torch.minimum, a[2:], b[2:]))
    return torch.where(shared > 0, shared / (area(*a) + area(*b) - shared), 0)


def nms_survivors(
    boxes: torch.Tensor, threshold: float, classes: torch.Tensor | None = None, inclusive: bool = False
) -> torch.Tensor:
    """The indices of the boxes that no better survivor of their class overlaps.

    Boxes are corners, best first. An overlap is an IoU above `threshold` or, if
    `inclusive`, equal to it.
    """
    waiting = torch.arange(len(boxes), device=boxes.device)
    kept = [waiting[:0]]
    while len(waiting):
        block = waiting[:128]  # Taking a few at a time keeps the matrix small.
        iou = box_iou(boxes[block], boxes[waiting])
        covers = iou >= threshold if inclusive else iou > threshold
        if classes is not None:
            covers &= classes[block, None] == classes[waiting]
        within = covers[:, : len(block)].triu(1)
        alive = ~within.any(0)
        while not torch.equal(alive, uncovered := ~within[alive].any(0)):
            alive = uncovered
        kept.append(block[alive])
        waiting = waiting[len(block) :][~covers[alive, len(block) :].any(0)]
    return torch.cat(kept)


def box_nms(
    x: torch.Tensor,
    *,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: str = "corner",
    out_format: str = "corner",
) -> torch.Tensor:
    """Sort each image's rows by score, and drop those that a better box overlaps.

    The rows left over are filled with -1. With an `id_index`, and unless
    `force_suppress`, a box suppresses only those of its own class.
    """
    if topk == 0:
        return x
    images = x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])
    out, columns = torch.full_like(images, -1), slice(coord_start, coord_start + 4)
    for image, rows in enumerate(images):
        valid = rows[:, score_index] > valid_thresh
        if id_index >= 0:
            valid &= rows[:, id_index].long() != background_id
        rows = rows[valid]
        order = rows[:, score_index].argsort(descending=True, stable=True)
        rows = rows[order[:topk] if topk > 0 else order]
        boxes = box_corners(rows[:, columns]) if in_format == "center" else rows[:, columns]
        classes = None if id_index < 0 or force_suppress else rows[:, id_index].long()
        rows = rows[nms_survivors(boxes, overlap_thresh, classes)]
        if in_format != out_format:  # MXNet leaves a box that starts below 0 as it is.
            boxes, convert = rows[:, columns], box_corners if out_format == "corner" else box_centers
            rows[:, columns] = torch.where(boxes[:, :1] < 0, boxes, convert(boxes))
        out[image, : len(rows)] = rows
    return out.reshape(x.shape)


@torch.no_grad()
def box_encode(
    samples: torch.Tensor,
    matches: torch.Tensor,
    anchors: torch.Tensor,
    boxes: torch.Tensor,
    means: torch.Tensor,
    stds: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Offsets from each anchor to the box that it matches, and a mask of positives."""
    positive = samples.unsqueeze(-1) > 0.5
    chosen = torch.where(positive, matches.unsqueeze(-1), 0).long()
    centers, sizes = box_centers(boxes.take_along_dim(chosen, 1)).split(2, dim=-1)
    origins, units = box_centers(anchors).split(2, dim=-1)
    offsets = torch.cat([(centers - origins) / units, (sizes / units).log()], dim=-1)
    return torch.where(positive, (offsets - means) / stds, 0), positive.expand_as(anchors).to(anchors.dtype)


@torch.no_grad()
def box_decode(
    offsets: torch.Tensor,
    anchors: torch.Tensor,
    stds: tuple[float, ...],
    *,
    clip: float = -1.0,
    format: str = "center",
) -> torch.Tensor:
    """Corner boxes from offsets to `anchors[0]`. A positive `clip` bounds log sizes."""
    origins, units = (box_centers(anchors[0]) if format == "corner" else anchors[0]).split(2, dim=-1)
    shifts, growth = (offsets * offsets.new_tensor(stds)).split(2, dim=-1)
    if clip > 0:
        growth = growth.clamp(max=clip)
    return box_corners(torch.cat([shifts * units + origins, growth.exp() * units], dim=-1))


def multibox_prior(
    x: torch.Tensor,
    *,
    sizes: tuple[float, ...] = (1.0,),
    ratios: tuple[float, ...] = (1.0,),
    clip: bool = False,
    steps: tuple[float, ...] = (-1.0, -1.0),
    offsets: tuple[float, ...] = (0.5, 0.5),
) -> torch.Tensor:
    """Anchors around each pixel of `x`, as corners: (1, anchors, 4).

    Each has every size at the first ratio, then the first size at the other ratios.
    """
    height, width = x.shape[2:4]
    steps = steps if min(steps) > 0 else (1 / height, 1 / width)
    forms = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    boxes = x.new_empty(height, width, len(forms), 4)
    boxes[..., 0] = (torch.arange(width, device=x.device)[:, None] + offsets[1]) * steps[1]
    boxes[..., 1] = (torch.arange(height, device=x.device)[:, None, None] + offsets[0]) * steps[0]
    boxes[..., 2:] = x.new_tensor([(s * r**0.5 * height / width, s / r**0.5) for s, r in forms])
    corners = box_corners(boxes).reshape(1, -1, 4)
    return corners.clamp(0, 1) if clip else corners


@torch.no_grad()
def multibox_detection(
    probabilities: torch.Tensor,
    offsets: torch.Tensor,
    anchors: torch.Tensor,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: tuple[float, ...] = (0.1, 0.1, 0.2, 0.2),
    nms_topk: int = -1,
) -> torch.Tensor:
    """Rows of (class, score, left, top, right, bottom). Ignore those of class -1."""
    boxes = box_decode(offsets.unflatten(1, (-1, 4)), anchors, variances, format="corner")
    scores, classes = probabilities[:, 1:, :, None].max(1)
    found = torch.cat([classes.to(scores.dtype), scores, boxes.clamp(0, 1) if clip else boxes], dim=-1)
    out = torch.full_like(found, -1)
    for image, rows in enumerate(found):
        rows = rows[rows[:, 1] >= threshold]
        if 0 < nms_threshold <= 1:
            order = rows[:, 1].argsort(descending=True, stable=True)
            best = rows[order[:nms_topk] if nms_topk > 0 else order]
            kept = nms_survivors(best[:, 2:], nms_threshold, None if force_suppress else best[:, 0], True)
            rows[: len(best)] = best
            rows[:, 0] = -1
            rows[kept, 0] = best[kept, 0]
        out[image, : len(rows)] = rows
    return out


@torch.no_grad()
def propose_regions(
    probabilities: torch.Tensor,
    offsets: torch.Tensor,
    image_info: torch.Tensor,
    *,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: tuple[float, ...] = (4.0, 8.0, 16.0, 32.0),
    ratios: tuple[float, ...] = (0.5, 1.0, 2.0),
    feature_stride: int = 16,
    iou_loss: bool = False,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Faster R-CNN's best regions, as (image, left, top, right, bottom), and scores.

    `image_info` holds each image's (height, width, scale). Too few are repeated.
    """
    sizes, device = [], offsets.device
    for ratio in ratios:
        across = int(math.sqrt(feature_stride**2 // ratio) + 0.5)
        sizes += [(across * scale, int(across * ratio + 0.5) * scale) for scale in scales]
    anchors = offsets.new_empty(*offsets.shape[2:], len(sizes), 4)
    anchors[..., 0] = (torch.arange(offsets.shape[3], device=device)[:, None] + 0.5) * feature_stride
    anchors[..., 1] = (torch.arange(offsets.shape[2], device=device)[:, None, None] + 0.5) * feature_stride
    anchors[..., 2:] = offsets.new_tensor(sizes)
    anchors, moves = anchors.reshape(1, -1, 4), offsets.movedim(1, -1).reshape(len(offsets), -1, 4)
    decoded = box_corners(anchors) + moves if iou_loss else box_decode(moves, anchors, (1, 1, 1, 1))
    ends = offsets.new_tensor([0, 0, 1, 1])  # A region includes its last pixel.
    out = offsets.new_empty(len(offsets), rpn_post_nms_top_n, 6)
    for image, (height, width, scale) in enumerate(image_info.tolist()):
        boxes = (decoded[image] - ends).clamp(min=0).minimum(ends.new_tensor([width, height] * 2) - 1) + ends
        scores = probabilities[image, len(sizes) :].movedim(0, -1).clone()
        scores[int(height / feature_stride) :] = scores[:, int(width / feature_stride) :] = -1
        small = box_centers(boxes)[:, 2:].amin(1) < rpn_min_size * scale
        boxes[small] += (ends - 0.5) * rpn_min_size * scale
        scores = scores.flatten().masked_fill(small, -1)
        order = scores.argsort(descending=True, stable=True)
        order = order[:rpn_pre_nms_top_n] if rpn_pre_nms_top_n > 0 else order
        kept = order[nms_survivors(boxes[order], threshold)]
        kept = kept[torch.arange(rpn_post_nms_top_n, device=device) % len(kept)]
        out[image, :, 0], out[image, :, 1:5], out[image, :, 5] = image, boxes[kept] - ends, scores[kept]
    return out.flatten(0, 1).split(5, dim=1)
