"""Differentiation as MXNet does it."""

from tests.recorded_answers import Suite
from tests.waves import wave

SUITE = Suite(__file__)


def _variable(mx, *shape, request="write", phase=0.0):
    array = wave(mx, *shape, phase=phase)
    array.attach_grad(request)
    return array


@SUITE.scenario("1.9")
def modes(mx):
    ag, seen = mx.autograd, []

    def look():
        seen.append((bool(ag.is_recording()), bool(ag.is_training())))

    for outer in (ag.record(), ag.record(train_mode=False), ag.train_mode()):
        with outer:
            look()
            for inner in (ag.pause(), ag.pause(train_mode=True), ag.predict_mode(), ag.record()):
                with inner:
                    look()
            look()
    look()
    return seen, [bool(ag.set_training(mode)) for mode in (True, False)]


@SUITE.scenario("1.9")
def paused_work_is_constant(mx):
    x = _variable(mx, 3)
    with mx.autograd.record():
        with mx.autograd.pause():
            scale = x * 2
        y = x * scale + x.detach() * x + mx.nd.BlockGrad(x) * 5
    y.backward()
    return x.grad


@SUITE.scenario("1.9")
def requests(mx):
    written, added, ignored = (_variable(mx, 2, request=each) for each in ("write", "add", "null"))
    for scale in (1, 2):
        with mx.autograd.record():
            y = written * added * ignored * scale
        y.backward()
    return written.grad, added.grad


@SUITE.scenario("1.9")
def head_gradients(mx):
    x = _variable(mx, 2, 2)
    with mx.autograd.record():
        heads = [mx.nd.dot(x, x), mx.nd.exp(x).sum(axis=0)]
    mx.autograd.backward(heads, [wave(mx, 2, 2, phase=1), None], retain_graph=True)
    first = x.grad.copy()
    heads[1].backward(wave(mx, 2))
    return first, x.grad


@SUITE.scenario("1.9")
def marked_variables(mx):
    x, buffer = wave(mx, 3), mx.nd.ones(3)
    mx.autograd.mark_variables([x], [buffer], "add")
    with mx.autograd.record():
        y = x * x
    y.backward()
    return buffer


@SUITE.scenario("1.9")
def attaching_cuts_the_tape(mx):
    x = _variable(mx, 2)
    with mx.autograd.record():
        y = x * x
        y.attach_grad()
        z = y * x
    z.backward()
    return x.grad, y.grad


@SUITE.scenario("1.9")
def batch_norm_modes(mx):
    results = []
    for training in (True, False):
        x, gamma, mean, variance = _variable(mx, 4, 2), _variable(mx, 2), mx.nd.zeros(2), mx.nd.ones(2)
        with mx.autograd.record(train_mode=training):
            y = mx.nd.BatchNorm(x, gamma, mx.nd.zeros(2), mean, variance, fix_gamma=False)
        y.backward(wave(mx, 4, 2, phase=2), train_mode=training)
        results.append((y, x.grad, gamma.grad, mean))
    return results


@SUITE.scenario("1.9")
def grad_gives_a_list(mx):
    x = _variable(mx, 2)
    with mx.autograd.record():
        y = x * x
    return mx.autograd.grad(y, x, wave(mx, 2, phase=1)), x.grad


@SUITE.scenario("1.9")
def third_order(mx):
    x, found = _variable(mx, 3), []
    with mx.autograd.record():
        y = mx.nd.sin(x)
        for _ in range(2):
            found.append(y := mx.autograd.grad(y, [x], create_graph=True)[0])
    y.backward()
    return found, x.grad


@SUITE.scenario("1.9")
def norm_of_a_gradient(mx):
    x, weight = _variable(mx, 2, 3), _variable(mx, 2, 3, phase=1)
    with mx.autograd.record():
        y = mx.nd.sigmoid(mx.nd.FullyConnected(x, weight, no_bias=True, num_hidden=2))
        penalty = mx.nd.square(mx.autograd.grad(y, [x], create_graph=True)[0]).sum()
    penalty.backward()
    return penalty


@SUITE.scenario("1.9")
def functions(mx):
    class Both(mx.autograd.Function):
        def forward(self, x, y):
            self.save_for_backward(x, y)
            return x * y, x + y

        def backward(self, product, total):
            x, y = self.saved_tensors
            return product * y + total * 10, (product * x).sum()

    x, y = _variable(mx, 2), _variable(mx, 2, phase=1)
    with mx.autograd.record():
        outputs = Both()(x * 2, y)
        loss = outputs[0] * 3
    loss.backward()
    return outputs, x.grad, y.grad


def _register(mx, kinds):
    class Affine(mx.operator.CustomOp):
        runs = 0

        def __init__(self, shift):
            self.shift = shift

        def forward(self, is_train, req, in_data, out_data, aux):
            self.runs += 1
            kinds.append(type(in_data[0]).__name__)
            self.assign(out_data[0], req[0], in_data[0] * in_data[1] + self.shift)
            self.assign(out_data[1], req[1], in_data[0].sum(axis=1) * 0 + self.runs)
            aux[0][:] += 1 if is_train else 10

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            self.assign(in_grad[0], req[0], out_grad[0] * in_data[1])
            self.assign(in_grad[1], req[1], (out_grad[0] * in_data[0]).sum(axis=0))

    @mx.operator.register("affine")
    class AffineProp(mx.operator.CustomOpProp):
        def __init__(self, shift):
            super().__init__()
            self.shift = float(shift)

        def list_arguments(self):
            return ["data", "scale"]

        def list_outputs(self):
            return ["scaled", "runs"]

        def list_auxiliary_states(self):
            return ["count"]

        def infer_shape(self, shapes):
            return [shapes[0], shapes[0][1:]], [shapes[0], shapes[0][:1]], [[1]]

        def create_operator(self, ctx, shapes, dtypes):
            return Affine(self.shift)


def _custom(mx):
    _register(mx, kinds := [])
    x, scale, count = _variable(mx, 2, 3), _variable(mx, 3, request="add"), mx.nd.zeros(1)
    for _ in range(2):
        with mx.autograd.record():
            outputs = mx.nd.Custom(x, scale, count, op_type="affine", shift=0.5)
        outputs[0].backward(wave(mx, 2, 3, phase=1))
    return outputs, x.grad, scale.grad, count, kinds


@SUITE.scenario("1.9")
def custom_op(mx):
    return _custom(mx)


@SUITE.scenario("2.0")
def custom_op_in_2(mx):
    return _custom(mx)


@SUITE.scenario("1.9")
def custom_op_bound(mx):
    _register(mx, [])
    symbol = mx.sym.Custom(mx.sym.var("x"), op_type="affine", shift=2, name="c")
    executor = symbol.simple_bind(mx.cpu(), x=(2, 3))
    executor.forward(x=wave(mx, 2, 3), c_scale=wave(mx, 3))[0].wait_to_read()
    executor.forward(is_train=True)
    executor.backward([wave(mx, 2, 3), wave(mx, 2)])
    return executor.output_dict, executor.grad_dict, executor.aux_dict
