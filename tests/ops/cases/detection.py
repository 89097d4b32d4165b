import numpy as np

from tests.ops.table import FLOATS, case, data, fixed, floats, indices, shaped


def corners(values):
    """Boxes within the unit square that overlap often, in the last four columns of values from 0 to 1."""
    values[..., -4:-2] *= 0.4
    values[..., -2:] = values[..., -4:-2] + 0.3 + 0.3 * values[..., -2:]
    return values


def classed(values):
    values[..., 0] = np.floor(values[..., 0] * 3)
    return corners(values)


def unit(*shape):
    return floats(shape, 0, 1)


def boxes(*shape):
    return shaped(unit(*shape, 4), corners)


def found(expression, *inputs, **options):
    return case(expression, *inputs, **{"grad": False, "dtypes": ("float64",)} | options)


def pooled(expression, channels=2, rois=None, **options):
    regions = fixed(rois or [[1, 0.6, 1.2, 7.1, 5.8], [0, -3, 2, 3, 13], [0, 4, 4, 4.5, 4.2]])
    expression = expression.replace("(a, b,", "(a, b.astype(a.dtype),")
    return case(expression, (2, channels, 4, 5), regions, dtypes=FLOATS, train=True, **options)


DETECTIONS = shaped(unit(2, 7, 6), classed)
OBJECTS = fixed(
    [[[1, 0.1, 0.1, 0.5, 0.6], [0, 0.3, 0.3, 0.9, 0.8]], [[2, 0, 0.2, 0.4, 0.9], [-1] * 5], [[-1] * 5] * 2]
)
TARGET = boxes(1, 8), OBJECTS, (3, 3, 8)
DETECTION = unit(2, 3, 7), (2, 28), boxes(1, 7)
PROPOSAL = "scales=(1, 2), ratios=(0.5, 2), feature_stride=8, rpn_min_size=6, rpn_post_nms_top_n"

CASES = [
    found("F.contrib.box_nms(a, 0.3)", DETECTIONS, grad="mxnet", infers="a"),
    found("F.contrib.box_nms(a, 0.2, 0.2, id_index=0, background_id=1)", DETECTIONS, grad="mxnet"),
    found(
        "F.contrib.box_nms(a, 0.4, topk=4, id_index=0, force_suppress=True, out_format='center')", DETECTIONS
    ),
    found("F.contrib.box_nms(a, 0.3, coord_start=1, score_index=0, in_format='center')", unit(6, 5)),
    found("F.contrib.box_nms(a, topk=0)", unit(3, 6)),
    found("F.contrib.box_nms(a, out_format='center')", data([[0, 0.5, -1, 0, 1, 2], [0, 0.5, 3, 3, 4, 5]])),
    found("F.contrib.box_iou(a, b)", boxes(2, 2), boxes(3), grad="mxnet"),
    found("F.contrib.box_iou(a, b, format='center')", unit(3, 4), unit(2, 4)),
    found(
        "F.contrib.box_encode(a, b, c, d, e, f)",
        fixed([[1, -1, 0, 1]]),
        indices((1, 4), 2),
        boxes(1, 4),
        boxes(1, 2),
        (4,),
        floats((4,), 0.1, 1),
        dtypes=(),
        infers="a b c e f",
    ),
    found("F.contrib.box_decode(a, b)", (2, 3, 4), unit(1, 3, 4), infers="a", grad="mxnet"),
    found(
        "F.contrib.box_decode(a, b, 0.1, 0.2, 0.5, 0.6, clip=0.3, format='corner')", (1, 3, 4), boxes(1, 3)
    ),
    found("F.contrib.bipartite_matching(a, threshold=0.4)", unit(2, 3, 4), infers="a"),
    found("F.contrib.bipartite_matching(a, is_ascend=True, threshold=0.9, topk=1)", unit(4, 4)),
    found("F.contrib.MultiBoxPrior(a)", (1, 1, 2, 3)),
    found("F.contrib.MultiBoxPrior(a, sizes=(0.5, 0.2), ratios=(2, 0.5), clip=True)", (2, 1, 2, 1)),
    found("npx.multibox_prior(a, sizes=(0.3,), steps=(0.2, 0.3), offsets=(0, 1))", (1, 1, 2, 3)),
    found("F.contrib.MultiBoxTarget(a, b, c)", *TARGET, dtypes=()),
    found("F.contrib.MultiBoxTarget(a, b, c, 0.9, -2, 2, 0.4, variances=(1, 2, 3, 4))", *TARGET, dtypes=()),
    found("F.contrib.MultiBoxDetection(a, b, c, threshold=0.5, nms_threshold=0.3)", *DETECTION, infers="b c"),
    found("F.contrib.MultiBoxDetection(a, b, c, False, 0.4, force_suppress=True, nms_topk=3)", *DETECTION),
    found("F.contrib.MultiBoxDetection(a, b, c, threshold=0.6, nms_threshold=0)", *DETECTION),
    found(
        f"F.contrib.Proposal(a, b, c, {PROPOSAL}=6, threshold=0.3, output_score=True)",
        unit(1, 8, 3, 3),
        floats((1, 16, 3, 3), -0.5, 0.5),
        fixed([[24, 20, 1]]),
        dtypes=(),
        infers="b c",
    ),
    found(
        f"F.contrib.Proposal(a, b, c, {PROPOSAL}=5, rpn_pre_nms_top_n=3, iou_loss=True)",
        unit(1, 8, 2, 2),
        (1, 16, 2, 2),
        fixed([[16, 16, 1]]),
        dtypes=(),
    ),
    found(
        f"F.contrib.MultiProposal(a, b, c, {PROPOSAL}=3)",
        unit(2, 8, 2, 2),
        floats((2, 16, 2, 2), -0.5, 0.5),
        fixed([[16, 16, 1], [16, 20, 1.5]]),
        dtypes=(),
    ),
    pooled("F.ROIPooling(a, b, (2, 3), 0.5)"),
    pooled("npx.roi_pooling(a, b, (2, 2), 1)"),
    pooled("F.contrib.ROIAlign(a, b, (2, 3), 0.5)"),
    pooled("F.contrib.ROIAlign(a, b, (2, 2), 0.5, 2)", rois=[[0, 0, 0, 4, 4], [1, 1, 1, 12, 5]]),
    pooled("F.contrib.ROIAlign(a, b, (2, 2), 0.5, aligned=True)"),
    pooled("F.contrib.ROIAlign(a, b, (1, 2), 0.5, 1, position_sensitive=True)", 4),
    pooled("F.contrib.PSROIPooling(a, b, 0.5, 1, 2)", 4),
    pooled("F.contrib.PSROIPooling(a, b, 0.5, 1, 3, 2)", 4),
]
