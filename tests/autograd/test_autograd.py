"""What MXNet refuses or gets wrong, against answers worked out by hand."""

import numpy as np
import pytest

import runtime as mx
from runtime.core.errors import BadArgument, KindMismatch, NotRecorded, ShapeConflict, Unsupported


def variable(*values):
    array = mx.nd.array(values)
    array.attach_grad()
    return array


def values(*arrays):
    return [each.asnumpy().tolist() for each in arrays]


def test_grad_with_respect_to_intermediates():
    x, unused = variable(1, 2), variable(5)
    with mx.autograd.record():
        y = x * x
        z = y * y + x
    assert values(*mx.autograd.grad(z, [y, x, z, unused])) == [[2, 8], [5, 33], [1, 1], [0]]
    assert values(x.grad) == [[0, 0]]


def test_a_gradient_penalty_reaches_the_weights():
    x, weight = variable(1, 2), variable(3, 4)
    with mx.autograd.record():
        (slope,) = mx.autograd.grad((weight * x * x).sum(), x, create_graph=True)
        penalty = (slope * slope).sum()  # 4 w² x²
    penalty.backward()
    assert values(weight.grad, x.grad) == [[24, 128], [72, 256]]


def test_second_order_through_a_hybridized_loop():
    cube = mx.gluon.nn.HybridLambda(lambda F, x: F.contrib.foreach(lambda _, p: ([], p * x), F.ones(2), x)[1])
    cube.hybridize()
    x = variable(1, 2)
    with mx.autograd.record():
        (slope,) = mx.autograd.grad(cube(x), [x], create_graph=True)
    slope.backward()
    assert values(slope, x.grad) == [[3, 12], [6, 12]]


def test_what_was_not_recorded_or_is_freed_is_refused():
    x = variable(1, 2)
    with pytest.raises(NotRecorded, match="record"):
        (x * 2).backward()
    with mx.autograd.record():
        shared = x * x
        first, second = shared * 2, shared * 3
    with pytest.raises(NotRecorded, match="attach_grad"):
        mx.autograd.grad(first, [mx.nd.ones(2)])
    with pytest.raises(ShapeConflict, match="head gradient"):
        first.backward(mx.nd.ones(3))
    first.backward()
    for head in (first, second):
        with pytest.raises(NotRecorded, match="retain_graph"):
            head.backward()


def test_get_symbol_replays_the_recording():
    x, offset = variable(1, 2), mx.nd.ones(2)
    with mx.autograd.record():
        y = x * x + offset
    symbol = mx.autograd.get_symbol(y)
    assert values(*symbol.eval(var0=mx.nd.array([3, 4]), var1=offset * 2)) == [[11, 18]]


class Square(mx.autograd.Function):
    def __init__(self, spoil=lambda grad: grad):
        self.spoil = spoil

    def forward(self, x):
        self.save_for_backward(x)
        return x * x

    def backward(self, grad):
        return self.spoil(grad * self.saved_tensors[0] * 10)


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_function_can_be_called_twice_and_traced(hybridize):
    square, x = Square(), variable(1, 2)
    block = mx.gluon.nn.HybridLambda(lambda F, x: square(x) + square(x * 2))
    block.hybridize(hybridize)
    with mx.autograd.record():
        y = block(x)
    y.backward()
    assert values(y, x.grad) == [[5, 20], [50, 100]]


@pytest.mark.parametrize(
    ("spoil", "error", "words"),
    [
        (lambda grad: (grad, grad), BadArgument, "2 gradients for 1"),
        (lambda grad: grad.asnumpy(), KindMismatch, "Square.backward"),
        (lambda grad: grad.tile(2), ShapeConflict, r"\(4,\)"),
    ],
)
def test_mistakes_in_a_function_are_named(spoil, error, words):
    with mx.autograd.record():
        y = Square(spoil)(variable(1, 2))
    with pytest.raises(error, match=words):
        y.backward()


def test_a_function_has_no_second_order():
    x = variable(1, 2)
    with mx.autograd.record():
        (slope,) = mx.autograd.grad(Square()(x), x, create_graph=True)
    with pytest.raises(Unsupported, match="gradient of"):
        slope.backward()


def register(name, rule, forward=lambda x: x):
    class Operator(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], forward(in_data[0].asnumpy()))

    @mx.operator.register(name)
    class Prop(mx.operator.CustomOpProp):
        def infer_shape(self, shapes):
            return shapes, [rule(*shapes[0])], []

        def create_operator(self, ctx, shapes, dtypes):
            return Operator()


@pytest.mark.parametrize(
    ("rule", "found"),
    [
        (lambda rows, columns: [columns, rows], (8, 3)),
        (lambda rows, columns: [3, rows + columns], (3, 5)),
        (lambda rows, columns: [3, max(columns, 8)], (3, 0)),  # Any of 1 to 8 would do.
    ],
)
def test_shapes_are_inferred_backwards_through_a_custom_op(rule, found):
    register("reshaping", rule)
    declared = (0, 0) if found == (8, 3) else (3, 0)
    out = mx.sym.Custom(mx.sym.var("w", shape=declared), op_type="reshaping") + mx.sym.var("x")
    assert out.infer_shape_partial(x=(3, 8))[0][0] == found


def test_a_deferred_weight_behind_a_custom_op():
    register("transposing", lambda rows, columns: [columns, rows], np.transpose)

    class Layer(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(0, 2), allow_deferred_init=True)

        def hybrid_forward(self, F, x, weight):
            return F.FullyConnected(x, F.Custom(weight, op_type="transposing"), no_bias=True, num_hidden=2)

    layer = Layer()
    layer.initialize(mx.init.One())
    assert values(layer(mx.nd.ones((1, 5)))) == [[[5, 5]]] and layer.weight.shape == (5, 2)


def test_mistakes_in_a_custom_op_are_named():
    register("lying", lambda size: [size + 1])
    with pytest.raises(ShapeConflict) as raised:
        mx.nd.Custom(mx.nd.ones(2), op_type="lying")
    assert raised.value.fields["op_type"] == "lying"
    with pytest.raises(Unsupported, match="Did you mean 'lying'"):
        mx.nd.Custom(mx.nd.ones(2), op_type="lyng")
