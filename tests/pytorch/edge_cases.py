"""Cases where PyTorch's nearest function differs from our op, or that the op tables are too small for."""

import numpy as np

from tests.ops.cases.detection import classed, unit
from tests.ops.table import case, data, fixed, floats, indices, shaped


def crowded(values):
    """Small boxes, so that survivors are found in several rounds."""
    values = classed(values)
    values[..., -2:] = values[..., -4:-2] + (values[..., -2:] - values[..., -4:-2]) / 4
    return values


def zeros(values):
    return values * 0


ROIS = fixed([[1, 1, 2, 25, 17], [-1, 0, 0, 9, 9], [0, -9, -7, 40, 31], [0, 50, 50, 60, 60], [1, 9, 9, 3, 3]])
LSTM = "state_size=2, num_layers=2, mode='lstm', bidirectional=True, state_outputs=True"
SEQUENCE = (4, 2, 2)
WINDOW = "stride=(2, 1), dilate=(1, 2), pad=(1, 2), num_filter=4, num_group=2, num_deformable_group=2"

EDGES = [
    case("F.contrib.box_nms(a, 0.3, id_index=0)", shaped(unit(1, 400, 6), crowded), dtypes=()),
    case("F.contrib.box_nms(a, valid_thresh=2)", unit(2, 1, 3, 6)),
    case("F.ROIPooling(a, b, (7, 3), 0.5)", (2, 2, 13, 15), ROIS, dtypes=()),
    case("F.contrib.ROIAlign(a, b, (2, 3), 0.5)", (2, 2, 13, 15), ROIS, dtypes=()),
    case("F.contrib.ROIAlign(a, b, (2, 3), 0.5, aligned=True)", (2, 2, 1, 15), ROIS, dtypes=()),
    case("F.contrib.PSROIPooling(a, b, 0.5, 2, 2)", (2, 8, 13, 15), ROIS, dtypes=()),
    case("F.contrib.ROIAlign(a, b, (2, 3), 0.5)", (1, 2, 3, 3), fixed([[-1, 0, 0, 2, 2]]), dtypes=()),
    # Offsets start at 0, where every tap is at a kink.
    case(
        f"F.contrib.DeformableConvolution(a, b, c, kernel=(3, 2), no_bias=True, {WINDOW})",
        (2, 4, 7, 11),
        shaped((2, 24, 4, 13), zeros),
        (4, 2, 3, 2),
    ),
    case(
        f"F.contrib.ModulatedDeformableConvolution(a, b, c, d, kernel=(3, 2), no_bias=True, {WINDOW})",
        (2, 4, 7, 11),
        shaped((2, 24, 4, 13), zeros),
        (2, 12, 4, 13),
        (4, 2, 3, 2),
    ),
    case("F.Correlation(a, b, 3, 3, 2, 2, 2, False)", (1, 2, 7, 8), (1, 2, 7, 8)),
    case("F.Crop(a, b, center_crop=True, num_args=2)", (1, 1, 5, 6), (1, 1, 2, 3)),
    case("F.UpSampling(a, F.ones((2, 1, 5, 5)), scale=3, sample_type='bilinear', num_args=2)", (1, 2, 2, 3)),
    case("F.col2im(F.im2col(a, (2,), (2,), (2,), (1,)), (7,), (2,), (2,), (2,), (1,))", (2, 2, 7)),
    case(
        f"F.RNN(a, b, c, d, {LSTM}, lstm_state_clip_min=-0.3, lstm_state_clip_max=0.2)",
        SEQUENCE,
        (224,),
        SEQUENCE,
        SEQUENCE,
    ),
    case(
        f"F.RNN(a, b, c, d, e, {LSTM}, projection_size=1, use_sequence_length=True)",
        SEQUENCE,
        (168,),
        (4, 2, 1),
        SEQUENCE,
        fixed([3, 0]),
    ),
    case(
        "F.RNN(a, b, c, sequence_length=d, state_size=2, num_layers=1, mode='gru', use_sequence_length=True)",
        SEQUENCE,
        (36,),
        (1, 2, 2),
        fixed([1, 4]),
    ),
    case("F.SequenceReverse(a, b, True, axis=1)", (2, 4, 2), fixed([3, 0])),
    case(
        "[F.rint(a), F.round(a)]", data([-0.49999997, 0.5, -1.5, 8388609, np.inf]), dtypes=(), tolerance=1e-9
    ),
    case("[np.rint(a), a // b]", data([0.5, 1.5, -2.5]), data([2, -2, 3]), version="2.0"),
    case("[F.clip(a, 0, 1), F.maximum(a, 1), F.minimum(a, 0), F.relu(a), F.abs(a)]", data([-1, 0, 1, 2])),
    case("[F.sum(a, axis=-1), F.max(a, axis=0), F.argmax(a, 0), F.norm(a, axis=0), F.topk(a)]", (1,)),
    case("[F.sum(a, axis=(0, 1), exclude=True), F.mean(a, axis=-2, exclude=True)]", (2, 3)),
    case("[F.argmax(a, 1), F.topk(a, k=2), F.argsort(a, is_ascend=False)]", data([[1, 2, 2], [0, 0, 0]])),
    case(
        "[F.pick(a, b, axis=1), F.pick(a, b, axis=-2, keepdims=True)]", (2, 3, 2), indices((2, 1, 2), 5, -1)
    ),
    case("F.softmax(a, b, axis=0, use_length=True)", (3, 2), fixed([2, 0], "int32")),
    case("F.log_softmax(a, axis=0, dtype='float64')", (3, 2)),
    case("F.split(a, 1, axis=-1, squeeze_axis=True)", (2, 1)),
    case("F.Pooling(a, (3, 3), 'avg', stride=(2, 2), pad=(1, 1), pooling_convention='full')", (1, 1, 6, 5)),
    case("F.Pooling(a, (1, 1), 'max', stride=(2, 2), pooling_convention='full')", (1, 1, 3, 5)),
    case(
        "[a[b, 1], a[1, :, b], a[:, 1, b], a[None, 1, b], a[..., ::-1, :], a[b, ..., 0]]",
        (2, 3, 2),
        indices((2, 2), 2),
        numpy=True,
    ),
    case("[np.reshape(a, (1, a.shape[0], a.shape[1], 1)), a.reshape(a.size)]", (2, 3), version="2.0"),
    *(
        case(f"np.pad(a, ((0, 0), (0, 0), (5, 1), (0, 4)), mode={mode!r})", (1, 2, 3, 2), version="2.0")
        for mode in ("edge", "reflect", "symmetric", "wrap", "maximum")
    ),
    case("[np.roll(a, (1, 2), 0), np.roll(a, 1, (0, -1)), np.rot90(a, -1, (1, 0))]", (4, 3), version="2.0"),
    case(
        "[np.insert(a, b, 7, axis=1), np.insert(a, slice(0, 3, 2), c, axis=-1)]",
        (2, 3),
        fixed([3, -1, 0, 0], "int64"),
        (2, 2),
        version="2.0",
    ),
    case(
        "[np.delete(a, b, axis=0), np.delete(a, slice(None, None, -2))]",
        (4, 2),
        fixed([1, -1, 1], "int64"),
        version="2.0",
    ),
    case("np.unique(a, True, True, True, axis=0)", data([[2, 1], [1, 3], [2, 1]]), grad=False, version="2.0"),
    case(
        "[np.percentile(a, 40, (0, 2), interpolation='nearest'), np.var(a, ()), np.any(a, ())]",
        (2, 3, 4),
        grad=False,
        version="2.0",
    ),
    case(
        "[np.interp(a, b, c, period=2), np.interp(a, np.sort(b), c, left=7, right=8)]",
        floats((9,), -4, 4),
        (3,),
        (3,),
        version="2.0",
    ),
    case(
        "[np.linalg.norm(a, 'nuc'), np.linalg.norm(a, -1), np.linalg.norm(a, 3, 0, True)]",
        (2, 3),
        version="2.0",
    ),
    case(
        "[np.cross(a, b, axis=0), np.tensordot(a, b, (0, 0)), np.dot(a[0, 0], b), np.kron(a.T, b[0])]",
        (3, 2),
        (3, 2),
        version="2.0",
    ),
    case("a * npx.constraint_check(a > -9, 'too low')", (3,), version="2.0"),
    # These depend on a size, so the tracer cannot fold them into constants.
    case(
        "[np.eye(a.shape[0], 3, 1), np.linspace(0, 1, a.shape[0]), np.hanning(a.shape[0])]",
        (4,),
        version="2.0",
    ),
]
