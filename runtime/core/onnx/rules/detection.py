"""Boxes, anchors, suppression and regions of interest."""

from __future__ import annotations

import math

import numpy as np

from ...export.refusals import Refusal
from ...export.sizes import Extent
from ...ops.boxes import BoxDecode, BoxEncode, BoxIou, BoxNms
from ...ops.multibox import MultiBoxDetection, MultiBoxPrior
from ...ops.roi import RoiAlign, RoiPooling
from ..terms import BOOL, FLOAT32, FLOAT64, INT32, INT64, Term
from ..translator import Translator
from .reductions import ordered
from .table import rule


def _halves(boxes: Term) -> tuple[Term, Term]:
    return boxes.cut(-1, 0, 2), boxes.cut(-1, 2, 4)


def _corners(b: Translator, boxes: Term, given: str = "center") -> Term:
    centre, size = _halves(boxes)
    return boxes if given == "corner" else b.Concat(centre - size / 2, centre + size / 2, axis=-1)


def _centres(b: Translator, boxes: Term, given: str = "corner") -> Term:
    low, high = _halves(boxes)
    return boxes if given == "center" else b.Concat((low + high) / 2, high - low, axis=-1)


def _decoded(b: Translator, offsets: Term, anchors: Term, limit: float = -1) -> Term:
    """Corner boxes, from centre-form anchors."""
    (move, growth), (centre, size) = _halves(offsets), _halves(anchors)
    growth = growth.minimum(limit) if limit > 0 else growth
    return _corners(b, b.Concat(move * size + centre, b.Exp(growth) * size, axis=-1))


def _rows_at(b: Translator, rows: Term, order: Term) -> Term:
    """(image, row, column) by (image, place)."""
    return b.GatherND(rows, order.unsqueeze(-1), batch_dims=1)


def _survivors(
    b: Translator, boxes: Term, valid: Term, classes: Term | None, limit: float, count: Extent
) -> Term:
    """For (image, box), best first: whether it is valid, and no better survivor of its class overlaps it."""
    if limit < 0:
        raise Refusal("ONNX takes no negative overlap threshold")
    low, high = _halves(boxes.astype(FLOAT32))
    members = valid.unsqueeze(1)
    if classes is not None:
        present = b.Unique(classes.flat(), dtype=INT64)
        members = members & classes.unsqueeze(1).equals(present.unsqueeze(1))
    ranks = b.Where(members, b.lift(count, FLOAT32) - b.arange(count, FLOAT32), -1)
    # ONNX would turn an inside-out box round; to us it is empty.
    corners = b.Concat(low, high.maximum(low), axis=-1)
    thresholds = [b.constant([each], FLOAT32) for each in (min(limit, 1), 0)]
    chosen = b.NonMaxSuppression(corners, ranks, [count], *thresholds).at(1, [0, 2])
    ones = b.full(b.Shape(chosen).cut(0, 0, 1), 1, INT32)
    return b.ScatterND(b.full(b.Shape(valid), 0, INT32), chosen, ones).astype(BOOL)


def _compacted(b: Translator, rows: Term, kept: Term, count: Extent) -> Term:
    """The rows that are kept, in order, and then rows of -1."""
    flags, order = ordered(b, kept.astype(INT32), count, 1)
    return b.Where(flags.astype(BOOL).unsqueeze(-1), _rows_at(b, rows, order), -1)


@rule("_contrib_box_nms")
def box_nms(b: Translator, op: BoxNms, x: Term) -> Term:
    if op.topk == 0:
        return x
    total, width = x.shape[-2:]
    rows = x if x.ndim == 3 else x.reshape([math.prod(x.shape[:-2]), total, width])
    count = np.minimum(total, op.topk) if op.topk > 0 else total
    scores = rows.at(2, op.score_index)
    valid = scores > op.valid_thresh
    if op.id_index >= 0:
        valid = valid & ~rows.at(2, op.id_index).astype(INT64).equals(op.background_id)
    scores, order = ordered(b, b.Where(valid, scores, -math.inf), count, 1)
    rows, first = _rows_at(b, rows, order), op.coord_start
    boxes = rows.cut(2, first, first + 4)
    classes = rows.at(2, op.id_index).astype(INT64) if op.id_index >= 0 and not op.force_suppress else None
    kept = _survivors(
        b, _corners(b, boxes, op.in_format), scores > -math.inf, classes, op.overlap_thresh, count
    )
    if op.in_format != op.out_format:
        converted = (_corners if op.out_format == "corner" else _centres)(b, boxes)
        boxes = b.Where(boxes.cut(2, 0, 1) < 0, boxes, converted)
        rows = b.Concat(rows.cut(2, 0, first), boxes, rows.cut(2, first + 4), axis=2)
    out = b.Pad(_compacted(b, rows, kept, count), [0, 0, 0, 0, total - count, 0], -1)
    return out if x.ndim == 3 else out.reshape(x.shape)


def _area(low: Term, high: Term) -> Term:
    return (high - low).maximum(0).reduce("Prod", [-1])


@rule("_contrib_box_iou")
def box_iou(b: Translator, op: BoxIou, x: Term, y: Term) -> Term:
    ours = _halves(_corners(b, x, op.format).unsqueeze(*range(x.ndim - 1, x.ndim + y.ndim - 2)))
    theirs = _halves(_corners(b, y, op.format))
    shared = _area(ours[0].maximum(theirs[0]), ours[1].minimum(theirs[1]))
    return b.Where(shared > 0, shared / (_area(*ours) + _area(*theirs) - shared), 0)


@rule("_contrib_box_decode")
def box_decode(b: Translator, op: BoxDecode, x: Term, anchors: Term) -> Term:
    offsets = x * b.vector([op.std0, op.std1, op.std2, op.std3], x.dtype)
    return _decoded(b, offsets, _centres(b, anchors.cut(0, 0, 1), op.format), op.clip)


@rule("_contrib_box_encode")
def box_encode(
    b: Translator, op: BoxEncode, samples: Term, matches: Term, anchors: Term, *rest: Term
) -> list[Term]:
    (boxes, means, deviations), positive = rest, samples > 0.5
    found = _halves(_centres(b, _rows_at(b, boxes, b.Where(positive, matches, 0).astype(INT64))))
    centre, size = _halves(_centres(b, anchors))
    offsets = b.Concat((found[0] - centre) / size, b.Log(found[1] / size), axis=-1)
    mask = positive.unsqueeze(-1)
    return [b.Where(mask, (offsets - means) / deviations, 0), mask.expand([4])]


@rule("_contrib_MultiBoxPrior")
def multibox_prior(b: Translator, op: MultiBoxPrior, x: Term) -> Term:
    height, width = x.shape[2:4]
    steps = op.steps if min(op.steps) > 0 else (1 / height, 1 / width)
    across = (b.arange(width, FLOAT64).unsqueeze(1) + op.offsets[1]) * steps[1]
    down = (b.arange(height, FLOAT64).unsqueeze(1, 2) + op.offsets[0]) * steps[0]
    wide = b.constant([size * ratio**0.5 / 2 for size, ratio in op._forms]) * (height / width)
    tall = b.constant([size / ratio**0.5 / 2 for size, ratio in op._forms])
    edges = [across - wide, down - tall, across + wide, down + tall]
    boxes = b.stack([each.expand([height, width, len(op._forms)]) for each in edges], -1).reshape([1, -1, 4])
    return boxes.clip(0, 1) if op.clip else boxes


@rule("_contrib_MultiBoxDetection")
def multibox_detection(
    b: Translator, op: MultiBoxDetection, chances: Term, offsets: Term, anchors: Term
) -> Term:
    batch, _, total = chances.shape
    offsets = offsets.reshape([batch, total, 4]) * b.vector(op.variances, offsets.dtype)
    boxes, objects = _decoded(b, offsets, _centres(b, anchors)), chances.cut(1, 1)
    scores, classes = objects.reduce("Max", [1]), b.ArgMax(objects, axis=1, keepdims=0).astype(boxes.dtype)
    rows = b.Concat(b.stack([classes, scores], -1), boxes.clip(0, 1) if op.clip else boxes, axis=-1)
    valid = scores >= op.threshold
    found = _compacted(b, rows, valid, total)
    if not 0 < op.nms_threshold <= 1:
        return found
    count = np.minimum(total, op.nms_topk) if op.nms_topk > 0 else total
    scores, order = ordered(b, b.Where(valid, scores, -math.inf), count, 1)
    valid = scores > -math.inf
    best = b.Where(valid.unsqueeze(-1), _rows_at(b, rows, order), -1)
    limit = float(np.nextafter(np.float32(op.nms_threshold), -math.inf))
    by_class = None if op.force_suppress else best.at(2, 0).astype(INT64)
    kept = _survivors(b, best.cut(2, 2), valid, by_class, limit, count)
    labels = b.Pad(b.Where(kept, best.at(2, 0), -1), [0, 0, 0, total - count], -1)
    rows = b.Concat(best, found.cut(1, count), axis=1)  # What the sort did not reach stays where it was.
    return b.Concat(labels.unsqueeze(-1), rows.cut(2, 1), axis=2)


@rule("_contrib_ROIAlign ROIPooling")
def roi_pooling(b: Translator, op: RoiAlign | RoiPooling, x: Term, rois: Term) -> Term:
    images, corners = rois.at(1, 0), rois.cut(1, 1)
    if isinstance(op, RoiPooling):
        regions = b.Concat(images.maximum(0).unsqueeze(1), corners, axis=1)
        out = b.MaxRoiPool(x, regions, pooled_shape=op.pooled_size, spatial_scale=op.spatial_scale)
    else:
        rows, columns = op.pooled_size
        options: dict[str, object] = {
            "output_height": rows,
            "output_width": columns,
            "spatial_scale": op.spatial_scale,
        }
        mode = "half_pixel" if op.aligned else "output_half_pixel"
        options |= {"sampling_ratio": max(op.sample_ratio, 0), "coordinate_transformation_mode": mode}
        out = b.RoiAlign(x, corners, images.maximum(0).astype(INT64), **options)
        if op.position_sensitive:
            cells, shape = rows * columns, [rois.shape[0], x.shape[1] // (rows * columns)]
            own = out.reshape([*shape, cells * cells]).at(2, np.arange(cells) * (cells + 1))
            out = own.reshape([*shape, rows, columns])
    return b.Where((images > -1).unsqueeze(1, 2, 3), out, 0)
