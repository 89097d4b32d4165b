"""The anchors, training targets and detections of single-shot detectors."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ._common import Array, ArrayModule, Env, Floats, Op, Relations, Type, op
from ._network import has_pixels
from .boxes import as_centres, as_corners, best_first, decode, encode, greedy_matches, overlap, survivors
from .softmax import softmax

VARIANCES = (0.1, 0.1, 0.2, 0.2)


@op("_contrib_MultiBoxPrior", npx="multibox_prior")
class MultiBoxPrior(Op):
    """Anchors around each pixel: every size at the first ratio, then the first size at the other ratios."""

    differentiable = False
    sizes: Floats = (1.0,)
    ratios: Floats = (1.0,)
    clip: bool = False
    steps: Floats = (-1.0, -1.0)
    offsets: Floats = (0.5, 0.5)

    def validate(self) -> None:
        if not self.sizes or min(self.ratios, default=0) <= 0:
            raise self.invalid("it needs at least one size, and positive ratios")
        if len(self.steps) != 2 or len(self.offsets) != 2 or not all(0 <= each <= 1 for each in self.offsets):
            raise self.invalid("steps and offsets must each be (y, x), with offsets from 0 to 1")

    @property
    def _forms(self) -> list[tuple[float, float]]:
        return [(size, self.ratios[0]) for size in self.sizes] + [
            (self.sizes[0], ratio) for ratio in self.ratios[1:]
        ]

    def relate(self, s: Relations, data: Type) -> Type:
        has_pixels(s, space := s.min_rank(data, 4)[2:4])
        pixels = s.product(space)
        return s.tensor([1, s.scaled(pixels, len(self._forms)), 4], data.dtype)

    def compute(self, env: Env, data: Array) -> Array:
        xp, (height, width) = env.xp, data.shape[2:4]
        steps = self.steps if min(self.steps) > 0 else (1 / height, 1 / width)
        boxes = xp.empty((height, width, len(self._forms), 4))
        boxes[..., 0] = (xp.arange(width)[:, None] + self.offsets[1]) * steps[1]
        boxes[..., 1] = (xp.arange(height)[:, None, None] + self.offsets[0]) * steps[0]
        boxes[..., 2:] = xp.asarray(
            [(size * r**0.5 * height / width, size / r**0.5) for size, r in self._forms]
        )
        corners = as_corners(xp, boxes).reshape(env.shape)
        return xp.clip(corners, 0, 1) if self.clip else corners


class _Coded(Op):
    """Works with offsets from anchors, in units of the attribute `variances`."""

    differentiable = False

    def validate(self) -> None:
        if len(self.given.get("variances", VARIANCES)) != 4:
            raise self.invalid("variances must be four numbers")


@op("_contrib_MultiBoxTarget", npx="multibox_target")
class MultiBoxTarget(_Coded):
    """Each anchor's offsets to its object, their mask, and its class: 0 is background, and objects follow.

    `label` holds rows of (class, left, top, right, bottom), ended by one of class -1.
    """

    output_count = 3
    inputs = ("anchor", "label", "cls_pred")
    outputs = ("loc_target", "loc_mask", "cls_target")
    overlap_threshold: float = 0.5
    ignore_label: float = -1.0
    negative_mining_ratio: float = -1.0
    negative_mining_thresh: float = 0.5
    minimum_negative_samples: int = 0
    variances: Floats = VARIANCES

    def relate(self, s: Relations, anchor: Type, label: Type, cls_pred: Type) -> list[Type]:
        dtype, (batch, _, width), count = (
            s.same_dtype(anchor, label, cls_pred),
            s.rank(label, 3),
            s.rank(anchor, 3)[1],
        )
        s.expect(anchor, [1, count, 4])
        s.expect(cls_pred, [batch, s.unknown(), count])
        s.check(lambda size: size >= 5, [width], "each object needs a class and four coordinates")
        offsets = s.tensor([batch, s.scaled(count, 4)], dtype)
        return [offsets, offsets, s.tensor([batch, count], dtype)]

    def _matches(self, xp: ArrayModule, overlaps: Array) -> Array:
        """Each anchor's object, or -1. Every object first takes its best anchor, however poor."""
        close = (overlaps.max(axis=1) > self.overlap_threshold) & (self.overlap_threshold > 0)
        matches = xp.where(close, overlaps.argmax(axis=1), -1)
        for anchor, found in greedy_matches(xp, overlaps, 1e-6):
            matches[anchor] = found
        return matches

    def _negatives(self, xp: ArrayModule, positive: Array, overlaps: Array, scores: Array) -> Array:
        """With mining, only the anchors that least look like background, though they are."""
        if self.negative_mining_ratio <= 0:
            return ~positive
        candidates = xp.flatnonzero(~positive & (overlaps.max(axis=1) < self.negative_mining_thresh))
        count = max(int(positive.sum() * self.negative_mining_ratio), self.minimum_negative_samples)
        hardest: Array = candidates[best_first(xp, -softmax(xp, scores[:, candidates], 0)[0])[:count]]
        return hardest

    def compute(self, env: Env, anchor: Array, label: Array, cls_pred: Array) -> Sequence[Array]:
        xp, anchors = env.xp, anchor[0]
        offsets, mask = (xp.zeros((len(label), *anchors.shape)) for _ in range(2))
        classes = xp.full(env.shapes[2], self.ignore_label)
        for image, rows in enumerate(label):
            objects = rows[: int(xp.cumprod(rows[:, 0] != -1).sum())]
            if not len(objects):
                continue
            overlaps = overlap(xp, anchors[:, None], objects[:, 1:5])
            matches = self._matches(xp, overlaps)
            positive = matches >= 0
            found = objects[matches[positive]]
            coded = encode(xp, as_centres(xp, found[:, 1:5]), as_centres(xp, anchors[positive]))
            offsets[image, positive], mask[image, positive] = coded / xp.asarray(self.variances), 1
            classes[image, positive] = found[:, 0] + 1
            classes[image, self._negatives(xp, positive, overlaps, cls_pred[image])] = 0
        return offsets.reshape(env.shape), mask.reshape(env.shape), classes


@op("_contrib_MultiBoxDetection", npx="multibox_detection")
class MultiBoxDetection(_Coded):
    """Rows of (class, score, left, top, right, bottom), best first. A class of -1 marks a row to ignore."""

    inputs = ("cls_prob", "loc_pred", "anchor")
    clip: bool = True
    threshold: float = 0.01
    background_id: int = 0
    nms_threshold: float = 0.5
    force_suppress: bool = False
    variances: Floats = VARIANCES
    nms_topk: int = -1

    def validate(self) -> None:
        super().validate()
        if self.background_id:
            raise self.invalid("a background_id other than 0 is not supported")

    def relate(self, s: Relations, cls_prob: Type, loc_pred: Type, anchor: Type) -> Type:
        batch, classes, count = s.rank(cls_prob, 3)
        s.check(lambda size: size >= 2, [classes], "there must be a class besides the background")
        s.expect(loc_pred, [batch, s.scaled(count, 4)])
        s.expect(anchor, [1, count, 4])
        return s.tensor([batch, count, 6], s.same_dtype(cls_prob, loc_pred, anchor))

    def _suppress(self, xp: ArrayModule, rows: Array) -> None:
        best = rows[best_first(xp, rows[:, 1])[: self.nms_topk if self.nms_topk > 0 else None]]
        limit = float(np.nextafter(rows.dtype.type(self.nms_threshold), -math.inf))  # A tie suppresses too.
        kept = survivors(xp, best[:, 2:], limit, None if self.force_suppress else best[:, 0])
        rows[: len(best)] = best
        rows[:, 0] = -1
        rows[kept, 0] = best[kept, 0]

    def compute(self, env: Env, cls_prob: Array, loc_pred: Array, anchor: Array) -> Array:
        xp, out = env.xp, env.xp.full(env.shape, -1, env.dtype)
        offsets = loc_pred.reshape(*env.shape[:2], 4) * xp.asarray(self.variances, dtype=env.dtype)
        boxes = as_corners(xp, decode(xp, offsets, as_centres(xp, anchor)))
        boxes = xp.clip(boxes, 0, 1) if self.clip else boxes
        for image, chances in enumerate(cls_prob[:, 1:]):
            rows = xp.column_stack([chances.argmax(axis=0), chances.max(axis=0), boxes[image]]).astype(
                env.dtype
            )
            rows = rows[rows[:, 1] >= self.threshold]
            if 0 < self.nms_threshold <= 1:
                self._suppress(xp, rows)
            out[image, : len(rows)] = rows
        return out
