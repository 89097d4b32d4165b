"""Control flow as MXNet runs it."""

from tests.control_flow.programs import PROGRAMS, listed
from tests.recorded_answers import Suite
from tests.waves import wave

SUITE = Suite(__file__)


def _differentiated(mx, function, *inputs):
    for each in inputs:
        each.attach_grad()
    with mx.autograd.record():
        outputs = listed(function(*inputs))
        loss = sum((out * out).sum() * (index + 1) for index, out in enumerate(outputs))
    loss.backward()
    return outputs, [each.grad for each in inputs]


@SUITE.scenario("1.9")
def eager_programs(mx):
    return {
        name: _differentiated(mx, lambda *xs, f=program: f(mx.nd, *xs), wave(mx, 3, 2), wave(mx, 2))
        for name, program in PROGRAMS.items()
    }


@SUITE.scenario("1.9")
def listing(mx):
    x, s = mx.sym.var("x"), mx.sym.var("s")
    loop = mx.sym.contrib.foreach(
        lambda row, t: (mx.sym.FullyConnected(row, num_hidden=4, name="fc"), t + 1), x, s
    )
    symbol = mx.sym.Group(list(loop))
    inferred = symbol.infer_shape(x=(5, 2, 3), s=(1,)), symbol.infer_type(x="float64", s="float32")
    return symbol.list_arguments(), symbol.list_outputs(), inferred


def _recurrent(mx, hybridize):
    class Recurrent(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.mix, self.keep = mx.gluon.nn.Dense(2, activation="tanh"), mx.gluon.nn.Dense(2)

        def hybrid_forward(self, F, x, s):
            return F.contrib.foreach(lambda row, state: (self.keep(state), self.mix(row) * state), x, s)

    net = Recurrent()
    net.initialize(mx.init.Constant(0.3))
    net.hybridize(hybridize)
    results = _differentiated(mx, net, wave(mx, 3, 2, 4), wave(mx, 2, 2))
    return results, [param.grad() for param in net.collect_params().values()]


@SUITE.scenario("1.9")
def deferred_layers_eagerly(mx):
    return _recurrent(mx, False)


@SUITE.scenario("1.9")
def deferred_layers_hybridized(mx):
    return _recurrent(mx, True)


@SUITE.scenario("2.0")
def npx_forms(mx):
    x, s = (wave(mx, *shape).as_np_ndarray() for shape in [(3, 2), (2,)])
    return (
        mx.npx.foreach(lambda row, states: (row * states[0], [states[0] + 1]), x, [s]),
        mx.npx.while_loop(lambda a, b: a.sum() < 99, lambda a, b: ([a * 2], [a + b, b * 2]), [s, s + 1], 3),
        [
            mx.npx.cond(lambda a, b: a.sum() < b.sum(), lambda a, b: a * 2, lambda a, b: b * 3, [s, s + k])
            for k in (1, -1)
        ],
    )
