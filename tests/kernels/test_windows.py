"""Convolution and pooling, against the reference."""

import numpy as np
import pytest

from runtime.core.targets.cpu.lowering import winograd

pytestmark = pytest.mark.usefixtures("vectors")

# data, filters, kernel, other attributes, and the kernel that must have run
CONVOLUTIONS = {
    "few channels": ((2, 3, 13, 11), 10, (5, 3), {"stride": (2, 1), "pad": (2, 1)}, "product"),
    "tested taps": ((2, 17, 7, 9), 70, (3, 3), {"stride": (2, 2), "pad": (1, 1)}, "product"),
    "pointwise": ((3, 19, 5, 7), 33, (1, 1), {}, "product"),
    "skipping": ((1, 16, 9, 8), 16, (1, 2), {"stride": (2, 3)}, "product"),
    "dilated": ((1, 18, 11, 12), 5, (3, 2), {"dilate": (2, 3), "stride": (2, 2), "pad": (3, 1)}, "product"),
    "groups": ((2, 12, 6, 5), 9, (3, 3), {"num_group": 3, "pad": (1, 0)}, "product"),
    "multiplier": ((1, 4, 6, 5), 8, (2, 2), {"num_group": 4}, "product"),
    "large": ((2, 2, 50, 46), 3, (3, 3), {"pad": (1, 1)}, "product"),
    "depthwise": ((2, 21, 9, 31), 21, (3, 3), {"num_group": 21, "pad": (1, 1)}, "window"),
    "depthwise strided": (
        (1, 8, 11, 10),
        8,
        (5, 3),
        {"num_group": 8, "stride": (2, 2), "pad": (2, 0)},
        "window",
    ),
    "depthwise 1-D": ((2, 5, 19), 5, (4,), {"num_group": 5, "dilate": (2,), "pad": (3,)}, "window"),
    "1-D": ((2, 20, 17), 7, (3,), {"pad": (4,)}, "product"),
    "3-D": ((1, 2, 4, 5, 6), 3, (2, 3, 2), {"stride": (1, 2, 1), "pad": (1, 1, 0)}, "product"),
    "one pixel": ((1, 16, 1, 1), 1, (3, 3), {"pad": (1, 1)}, "product"),
}


def convolution(shape, filters, kernel, **attributes):
    def function(F, x, w, b):
        return F.relu(F.Convolution(x, w, b, kernel=kernel, num_filter=filters, **attributes))

    return function, (filters, shape[1] // attributes.get("num_group", 1), *kernel), (filters,)


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(paths, name):
    shape, filters, kernel, attributes, expected = CONVOLUTIONS[name]
    function, *weights = convolution(shape, filters, kernel, **attributes)
    paths.check(function, paths.array(shape, spoiled=True), *weights)
    assert expected in paths.kernels
    paths.check(function, shape, *weights, train=True)


def test_channels_last(paths):
    function = convolution((2, 5), 6, (3, 2), layout="NHWC", pad=(1, 1))[0]
    paths.check(function, (2, 7, 4, 5), (6, 3, 2, 5), (6,), train=True)


def test_deconvolution(paths):
    def function(F, x, w):
        return F.Deconvolution(
            x, w, kernel=(4, 3), stride=(2, 2), pad=(1, 1), adj=(0, 1), num_filter=6, num_group=2
        )

    paths.check(function, (2, 4, 5, 3), (4, 3, 4, 3), train=True)


@pytest.mark.parametrize(
    ("tile", "shape", "filters", "pad"), [(4, (2, 19, 9, 14), 70, 1), (2, (3, 16, 7, 5), 16, 0)]
)
def test_winograd(paths, monkeypatch, tile, shape, filters, pad):
    monkeypatch.setattr(winograd, "best_tile", lambda *arguments: tile)
    function, *weights = convolution(shape, filters, (3, 3), pad=(pad, pad))
    paths.check(function, shape, *weights, train=True)
    assert paths.kernels.count("Winograd output") == 2 and "check" in paths.kernels
    with monkeypatch.context() as patch:  # one image at a time
        patch.setattr(winograd, "divisor_near", lambda *arguments: 1)
        paths.check(function, shape, *weights, train=True)
    paths.check(function, shape, *weights)
    for value in (np.nan, np.inf):  # Either would spread over its tile.
        data = paths.array(shape)
        data[-1, 3, -1, -1] = value
        paths.check(function, data, *weights, native=False)
        assert not paths.finished


def test_winograd_is_chosen_where_it_saves_work(paths):
    function, *weights = convolution((1, 64), 64, (3, 3), pad=(1, 1))
    paths.check(function, (1, 64, 28, 28), *weights)
    assert "Winograd output" in paths.kernels


@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((2, 19, 9, 24), {"pool_type": "max", "kernel": (3, 2), "stride": (2, 2), "pad": (1, 1)}),
        (
            (1, 3, 8, 7),
            {"pool_type": "max", "kernel": (2, 2), "stride": (3, 3), "pooling_convention": "full"},
        ),
        ((2, 5, 7, 6), {"pool_type": "avg", "kernel": (2, 3), "pad": (1, 1), "count_include_pad": False}),
        ((2, 17, 11), {"pool_type": "sum", "kernel": (4,), "stride": (2,)}),
        ((2, 5, 4, 9), {"pool_type": "avg", "kernel": (2, 2), "layout": "NHWC"}),
        ((3, 7, 5, 3), {"pool_type": "avg", "global_pool": True}),
    ],
)
def test_pooling(paths, shape, attributes):
    def function(F, x):
        return F.Pooling(x, **attributes)

    paths.check(function, paths.array(shape, spoiled=True))
    paths.check(function, paths.array(shape).round(), train=True)  # with ties


def test_windows_without_a_kernel_run_in_numpy(paths):
    def function(F, x):
        return F.Pooling(x * 2, kernel=(2, 2), pool_type="lp", p_value=2) + 1

    paths.check(function, (2, 3, 5, 5), train=True, native=False)
    assert {"reference", "loop"} <= set(paths.kernels)
