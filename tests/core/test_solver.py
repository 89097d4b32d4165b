"""The solver, through Symbols: both directions, and never a guess."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hybridviz
import runtime as mx
from runtime import gluon

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def partial_shapes(symbol, **shapes):
    return dict(zip(symbol.list_arguments(), symbol.infer_shape_partial(**shapes)[0]))


@quick
@given(st.integers(5, 40), st.integers(1, 5), st.integers(1, 3), st.integers(0, 2))
def test_a_window_forwards_counts_positions_and_backwards_never_picks(size, kernel, stride, pad):
    positions = len(range(0, size + 2 * pad - kernel + 1, stride))
    window = {"kernel": (kernel,), "stride": (stride,), "pad": (pad,)}
    out = mx.sym.Convolution(mx.sym.var("x"), num_filter=2, **window)
    assert out.infer_shape(x=(1, 3, size))[1] == [(1, 2, positions)]
    found = partial_shapes(mx.sym.elemwise_add(out, mx.sym.var("y")), x=(1, 3, 0), y=(1, 2, positions))
    assert found["x"] == (1, 3, size if stride == 1 else 0)


def test_sums_and_products_count_a_repeated_dim():
    x = mx.sym.var("x", shape=(0,))
    total = mx.sym.elemwise_add(mx.sym.concat(x, x, mx.sym.ones(960), dim=0), mx.sym.ones(1520))
    assert partial_shapes(total)["x"] == (280,)
    square = mx.sym.dot(x.expand_dims(1), x.expand_dims(0)).reshape(-1)
    assert partial_shapes(mx.sym.elemwise_add(square, mx.sym.ones(49)))["x"] == (7,)


def test_a_hard_constraint_wins_over_the_default_for_broadcasting():
    w = mx.sym.var("w", shape=(0,))
    both = mx.sym.Group([mx.sym.broadcast_add(mx.sym.ones(5), w), mx.sym.elemwise_add(w, mx.sym.ones(1))])
    assert both.infer_shape()[0] == [(1,)]


def through_custom_op(rule, width):
    @mx.operator.register("ruled")
    class Prop(mx.operator.CustomOpProp):
        def infer_shape(self, shapes):
            return shapes, [[rule(shapes[0][0])]], []

    out = mx.sym.Custom(mx.sym.var("x", shape=(0,)), op_type="ruled")
    with warnings.catch_warnings(action="ignore"):
        return mx.sym.elemwise_add(out, mx.sym.ones(width)).infer_shape()[0]


@pytest.mark.parametrize(
    ("rule", "width", "found"),
    [
        (lambda n: n, 5, [(5,)]),
        (lambda n: 2 * n + 1, 11, [(5,)]),
        (lambda n: max(n, 8), 12, [(12,)]),
        (lambda n: max(n, 8), 8, None),
        (lambda n: n // 2, 4, None),
    ],
)
def test_a_users_shape_rule_is_inverted_only_if_one_size_fits(rule, width, found):
    assert through_custom_op(rule, width) == found


class Deep(gluon.HybridBlock):
    def hybrid_forward(self, F, x):
        for _ in range(3000):
            x = F.Pooling(x, kernel=(1,))
        return x


def test_long_chains_hit_no_recursion_limit():
    net = Deep()
    net.hybridize()
    with hybridviz.record() as run:
        np.testing.assert_array_equal(net(mx.nd.ones((1, 1, 4))).asnumpy(), [[[1] * 4]])
    (link,) = run.why("deep0:2").chains[2]
    assert (link.step.value, link.kept_by) == (4, 3000)
