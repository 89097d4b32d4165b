"""Boxes, anchors and regions of interest."""

from __future__ import annotations

from ...ops.boxes import BoxDecode
from ...ops.proposals import MultiProposal
from ..code import Code, named
from ..tensors import Tensor
from ..translator import Translator
from .table import by_support, needs_floats, rule, with_settings

by_support(
    {
        "_contrib_box_nms": "box_nms",
        "_contrib_box_iou": "box_iou",
        "_contrib_box_encode": "box_encode",
        "_contrib_MultiBoxPrior": "multibox_prior",
        "_contrib_MultiBoxDetection": "multibox_detection",
        "_contrib_ROIAlign": "roi_align",
        "ROIPooling": "roi_pool",
        "_contrib_PSROIPooling": "position_sensitive_roi_pool",
    }
)


@rule("_contrib_box_decode")
def box_decode(b: Translator, op: BoxDecode, offsets: Tensor, anchors: Tensor) -> Code:
    needs_floats(offsets)
    stds = named((op.std0, op.std1, op.std2, op.std3), "stds")
    return with_settings("box_decode", op, offsets, anchors, stds)


@rule("_contrib_Proposal _contrib_MultiProposal")
def proposals(b: Translator, op: MultiProposal, *inputs: Tensor) -> list[Code]:
    needs_floats(inputs[0])
    return b.unpack(with_settings("propose_regions", op, *inputs), 2)
