import copy
import json

import numpy as np
import pytest

import runtime as mx
from runtime.core import record
from runtime.core.errors import (
    BadArgument,
    DtypeConflict,
    KindMismatch,
    NotRecorded,
    ShapeConflict,
    Unsupported,
)
from tests.waves import wave


def dense():
    return mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=2, name="fc")


def test_composition_by_position_leaves_the_original_alone():
    total = mx.sym.var("a") - mx.sym.var("b")
    composed = total(mx.sym.var("c") * 3)
    assert composed.eval(c=mx.nd.ones(1), b=mx.nd.ones(1))[0].asscalar() == 2
    assert total.list_arguments() == ["a", "b"]


def test_a_deep_copy_has_its_own_attributes():
    symbol = dense()
    copy.deepcopy(symbol)._set_attr(lr_mult="0")
    assert symbol.attr("lr_mult") is None


def test_variables_of_one_name_share_an_array_and_its_gradient():
    executor = (mx.sym.var("a") * mx.sym.var("a")).simple_bind(mx.cpu(), a=(1,))
    executor.forward(is_train=True, a=np.array([3]))
    executor.backward()
    assert executor.grad_dict["a"].asscalar() == 6


@pytest.mark.parametrize(("version", "first"), [("1.9", 4), ("2.0", 2)])
def test_outputs_are_overwritten_only_under_1x(version, first):
    mx.use_dialect(version)
    executor = (mx.sym.var("a") * 2)._simple_bind(mx.cpu(), a=(1,))
    (output,) = executor.forward(a=np.array([1]))
    executor.forward(a=np.array([2]))
    assert output.asscalar() == first


def test_simple_bind_shares_the_named_arrays():
    symbol = dense()
    first = symbol.simple_bind(mx.cpu(), x=(1, 3))
    second = symbol.simple_bind(mx.cpu(), x=(5, 3), shared_exec=first, shared_arg_names=["fc_weight"])
    assert second.arg_dict["fc_weight"] is first.arg_dict["fc_weight"]
    assert second.arg_dict["fc_bias"] is not first.arg_dict["fc_bias"]


def test_a_monitor_sees_inner_outputs():
    executor, seen = mx.sym.relu(mx.sym.var("a") - 3, name="r").bind(mx.cpu(), [mx.nd.ones(1)]), {}
    executor.set_monitor_callback(lambda name, array: seen.update({name: array.asscalar()}))
    assert len(executor.forward()) == 1
    assert seen == {"_minusscalar0_output": -2, "r_output": 0}


def test_partitioning_keeps_the_interface_and_the_results():
    x = mx.sym.Convolution(mx.sym.var("x"), kernel=(2, 2), num_filter=2)
    symbol = mx.sym.Activation(mx.sym.BatchNorm(x, fix_gamma=False), act_type="relu")
    bound = symbol.simple_bind(mx.cpu(), x=(1, 1, 3, 3))
    arrays = {name: wave(mx, *each.shape) + 1 for name, each in (bound.arg_dict | bound.aux_dict).items()}
    for fused in (symbol.get_backend_symbol("MKLDNN"), symbol.optimize_for("fuse", arrays)):
        assert fused.get_internals().list_outputs() == symbol.list_inputs() + symbol.list_outputs()
        assert fused.list_auxiliary_states() == symbol.list_auxiliary_states()
        mx.test_utils.assert_almost_equal(fused.eval(**arrays)[0], symbol.eval(**arrays)[0], 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda s: s(xx=mx.sym.var("y")), BadArgument, "xx"),
        (lambda s: s(x=mx.nd.ones(1)), KindMismatch, "NDArray"),
        (lambda s: s.infer_shape(x=3), BadArgument, "tuple"),
        (lambda s: s.infer_shape(x=(1, 3), fc_weight=(2, 4)), ShapeConflict, "fc"),
        (lambda s: s.infer_type(x="float32", fc_bias="float64"), DtypeConflict, "float64"),
        (lambda s: s.simple_bind(mx.cpu()), ShapeConflict, "fc_weight"),
        (lambda s: s.simple_bind(mx.cpu(), "sum", x=(1, 3)), BadArgument, "grad_req"),
        (lambda s: s.simple_bind(mx.cpu(), group2ctx={"a": mx.cpu(1)}, x=(1, 3)), Unsupported, "group2ctx"),
        (lambda s: s.simple_bind(mx.cpu(), x=(1, 3)).backward(), NotRecorded, "forward"),
        (lambda s: s.simple_bind(mx.cpu(), x=(1, 3)).forward(x=np.ones(3)), ShapeConflict, r"\(1, 3\)"),
        (lambda s: s.simple_bind(mx.cpu(), x=(1, 3)).reshape(x=(2, 3)), ShapeConflict, "allow_up_sizing"),
        (lambda s: s.simple_bind(mx.cpu(), x=(1, 3)).reshape(x=(1, 2)), ShapeConflict, "partial_shaping"),
        (lambda s: s.eval(x=mx.nd.ones((1, 3))), BadArgument, "fc_weight, fc_bias"),
        (lambda s: s.bind(mx.cpu(), [np.ones(1)] * 3), KindMismatch, "ndarray"),
        (lambda s: s.optimize_for("TensorRT"), Unsupported, "TensorRT"),
        (lambda s: s.optimize_for("fuse", shape_dict={"x": (1, 3), "fc_bias": (3,)}), ShapeConflict, "bias"),
    ],
)
def test_mistakes_are_named(use, error, words):
    with pytest.raises(error, match=words):
        use(dense())


def test_a_dtype_conflict_inside_a_loop_names_the_node():
    x, s = mx.sym.var("x"), mx.sym.var("s")
    loop, _ = mx.sym.contrib.foreach(lambda row, t: (mx.sym.elemwise_add(row, t, name="inner"), t), x, s)
    with pytest.raises(DtypeConflict, match="inner"):
        loop.infer_type(x="float32", s="int32")


def test_solves_are_recorded_with_the_line_that_gave_the_inputs(tmp_path):
    symbol, recorder = dense(), record.start(tmp_path / "log", "test")
    try:
        symbol.infer_shape(x=(1, 3))
        symbol.infer_type(x="float32")
        symbol.optimize_for("fuse", shape_dict={"x": (1, 3)})
        symbol.simple_bind(mx.cpu(), x=(1, 3))
    finally:
        record.stop(recorder)
    events = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    graphs = [event for event in events if event.get("purpose") == "symbol"]
    inputs = [event for event in events if event.get("name") == "x" and "origin" in event]
    assert len(graphs) == len(inputs) >= 4 and all(event["origin"][1] for event in inputs)


def test_the_checks_of_test_utils_can_fail():
    x, checks = np.array([0.5, -1.0]), mx.test_utils
    square = mx.sym.square(a := mx.sym.var("a"))
    for check, right, wrong in (
        (checks.check_symbolic_forward, (square, [x], [x * x]), (square, [x], [x])),
        (checks.check_symbolic_backward, (square, [x], [x], [2 * x * x]), (square, [x], [x], [2 * x])),
        (checks.check_numeric_gradient, (square, [x]), (a * mx.sym.BlockGrad(a), [x])),
        (checks.assert_almost_equal, (mx.nd.array(x), x + 1e-4), (x, x + 1e-4)),
    ):
        np.random.seed(0)
        check(*right)
        with pytest.raises(AssertionError):
            check(*wrong)
