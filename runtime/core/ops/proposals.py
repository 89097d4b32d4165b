"""The region proposals of Faster R-CNN. Coordinates count whole pixels, so a box includes both its ends."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..devices.slow_paths import to_host
from ._common import Array, ArrayModule, Env, Floats, Op, Relations, Type, op
from .boxes import as_centres, as_corners, best_first, decode, survivors


@op("_contrib_MultiProposal")
class MultiProposal(Op):
    """The best regions of each image, as rows of (image, left, top, right, bottom), repeated if too few.

    `im_info` holds each image's (height, width, scale).
    """

    inputs = ("cls_prob", "bbox_pred", "im_info")
    outputs = ("output", "score")
    differentiable = False
    rpn_pre_nms_top_n: int = 6000
    rpn_post_nms_top_n: int = 300
    threshold: float = 0.7
    rpn_min_size: int = 16
    scales: Floats = (4.0, 8.0, 16.0, 32.0)
    ratios: Floats = (0.5, 1.0, 2.0)
    feature_stride: int = 16
    output_score: bool = False
    iou_loss: bool = False

    def validate(self) -> None:
        numbers = self.feature_stride, self.rpn_post_nms_top_n, *self.ratios, *self.scales
        if not self.ratios or not self.scales or min(numbers) <= 0:
            raise self.invalid("feature_stride, rpn_post_nms_top_n, scales and ratios must be positive")

    @property
    def output_count(self) -> int:
        return 1 + self.output_score

    def relate(self, s: Relations, cls_prob: Type, bbox_pred: Type, im_info: Type) -> list[Type]:
        dtype, (batch, _, *space) = s.same_dtype(cls_prob, bbox_pred, im_info), s.rank(cls_prob, 4)
        forms = len(self.scales) * len(self.ratios)
        s.expect(cls_prob, [batch, s.size(2 * forms, "scales"), *space])
        s.expect(bbox_pred, [batch, s.size(4 * forms, "scales"), *space])
        s.expect(im_info, [batch, 3])
        rows = s.scaled(batch, self.rpn_post_nms_top_n)
        return [s.tensor([rows, width], dtype) for width in (5, 1)[: self.output_count]]

    def _anchors(self, xp: ArrayModule, height: int, width: int) -> Array:
        """(row, column, form, 4), as centres and sizes."""
        step, sizes = self.feature_stride, []
        for ratio in self.ratios:
            across = math.floor(math.sqrt(math.floor(step * step / ratio)) + 0.5)
            sizes += [(across * scale, math.floor(across * ratio + 0.5) * scale) for scale in self.scales]
        anchors = xp.empty((height, width, len(sizes), 4))
        anchors[..., 0] = (xp.arange(width)[:, None] + 0.5) * step
        anchors[..., 1] = (xp.arange(height)[:, None, None] + 0.5) * step
        anchors[..., 2:] = xp.asarray(sizes)
        return anchors

    def _propose(
        self, xp: ArrayModule, scores: Array, offsets: Array, info: Sequence[float]
    ) -> tuple[Array, Array]:
        height, width, scale = info
        anchors, ends = self._anchors(xp, *scores.shape[:2]), xp.asarray([0, 0, 1, 1])
        boxes = (
            as_corners(xp, anchors) + offsets
            if self.iou_loss
            else as_corners(xp, decode(xp, offsets, anchors))
        )
        boxes = xp.clip(boxes - ends, 0, xp.asarray([width, height] * 2) - 1) + ends
        scores[int(height / self.feature_stride) :] = scores[:, int(width / self.feature_stride) :] = -1
        boxes, scores, least = boxes.reshape(-1, 4), scores.reshape(-1), self.rpn_min_size * scale
        small = as_centres(xp, boxes)[:, 2:].min(axis=1) < least
        boxes[small] += (ends - 0.5) * least
        scores[small] = -1
        order = best_first(xp, scores)[: self.rpn_pre_nms_top_n if self.rpn_pre_nms_top_n > 0 else None]
        kept = order[survivors(xp, boxes[order], self.threshold, most=self.rpn_post_nms_top_n)]
        kept = kept[xp.arange(self.rpn_post_nms_top_n) % len(kept)]
        return boxes[kept] - ends, scores[kept]

    def compute(self, env: Env, cls_prob: Array, bbox_pred: Array, im_info: Array) -> Sequence[Array]:
        xp, forms = env.xp, cls_prob.shape[1] // 2
        infos = to_host(im_info, self.name).tolist()
        rows = xp.empty((len(cls_prob), self.rpn_post_nms_top_n, 6))
        for image, out in enumerate(rows):
            scores = cls_prob[image, forms:].transpose(1, 2, 0).copy()
            offsets = bbox_pred[image].transpose(1, 2, 0).reshape(*scores.shape, 4)
            out[:, 0] = image
            out[:, 1:5], out[:, 5] = self._propose(xp, scores, offsets, infos[image])
        return [rows[..., :5].reshape(-1, 5), rows[..., 5].reshape(-1, 1)][: self.output_count]


@op("_contrib_Proposal")
class Proposal(MultiProposal):
    """`MultiProposal` for a single image."""

    def relate(self, s: Relations, cls_prob: Type, bbox_pred: Type, im_info: Type) -> list[Type]:
        s.expect(im_info, [1, 3])
        return super().relate(s, cls_prob, bbox_pred, im_info)
