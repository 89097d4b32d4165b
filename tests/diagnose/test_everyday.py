"""Mistakes that several edits would silence. The one that their author would make must come first."""

import pytest

MISTAKES = {
    "nn.Dense(48, flatten=False)": """
        qkv = nn.Dense(32, flatten=False)  # <- here
        qkv.initialize()
        q, k, v = mx.nd.split(qkv(mx.nd.ones((2, 5, 16))), num_outputs=3, axis=-1)
    """,
    "nn.Conv2D(32, 1)": """
        net = nn.HybridSequential()
        net.add(nn.Conv2D(30, 1))  # <- here
        net.add(nn.Conv2D(32, 3, groups=32))
        net.initialize()
        net(mx.nd.ones((1, 3, 8, 8)))
    """,
    "x.reshape((x.shape[0], 12))": """
        class Net(gluon.Block):
            def forward(self, x):
                return x.reshape((8, 12))  # <- here

        net = Net()
        for batch in (8, 4):
            net(mx.np.ones((batch, 3, 4)))
    """,
    "mx.sym.reshape(x, shape=(-1, 2880))": """
        x = mx.sym.var("data")
        flat = mx.sym.reshape(x, shape=(-1, 3920))  # <- here
        flat.infer_shape(data=(4, 20, 12, 12))
    """,
    "unit(x, 24)": """
        def unit(data, nf):
            return mx.sym.FullyConnected(data, num_hidden=nf)

        x = mx.sym.var("data")
        a = unit(x, 16)  # <- here
        (a + mx.sym.var("other")).infer_shape(data=(2, 3), other=(2, 24))
    """,
    "mx.np.concatenate([a, b], axis=1)": """
        a, b = mx.np.ones((3, 6)), mx.np.ones((3, 4))
        mx.np.concatenate([a, b])  # <- here
    """,
    "mx.nd.batch_dot(q, q, transpose_b=True)": """
        q = mx.nd.ones((2, 5, 8))
        mx.nd.batch_dot(q, q)  # <- here
    """,
    "x.mean(axis=1, keepdims=True)": """
        x = mx.nd.ones((4, 6))
        mean = x.mean(axis=1)  # <- here
        x - mean
    """,
    "nn.Dense(4)": """
        net = nn.Dense(3)  # <- here
        net.initialize()
        gluon.loss.L2Loss()(net(mx.nd.ones((10, 7))), mx.nd.ones((10, 4)))
    """,
    "nn.Dense(16, flatten=False)": """
        net = nn.Sequential()
        net.add(nn.Dense(16))  # <- here
        net.add(gluon.rnn.GRU(4))
        net.initialize()
        net(mx.nd.ones((5, 3, 2)))
    """,
    "mx.nd.zeros((4, 3, 12))": """
        lstm = gluon.rnn.LSTM(12, num_layers=2, bidirectional=True)
        lstm.initialize()
        states = [mx.nd.zeros((2, 3, 12)) for _ in range(2)]  # <- here
        lstm(mx.nd.ones((5, 3, 7)), states)
    """,
    "Mix(4)": """
        class Mix(gluon.HybridBlock):
            def __init__(self, units):
                super().__init__()
                self._units = units
                self.weight = self.params.get("weight", shape=(self._units, self._units))
                self.other = self.params.get("other", shape=(self._units, self._units))

            def hybrid_forward(self, F, x, weight, other):
                both = F.concat(weight, other, dim=0)
                return F.FullyConnected(x, both, no_bias=True, num_hidden=2 * self._units)

        net = Mix(8)  # <- here
        net.initialize()
        net(mx.nd.ones((2, 4)))
    """,
    "make a new layer for each use": """
        net = nn.HybridSequential()
        net.add(*[nn.Dense(16)] * 3)  # <- here
        net.initialize()
        net.hybridize()
        net(mx.nd.ones((2, 5)))
    """,
    "call second here": """
        class Net(gluon.Block):
            def __init__(self):
                super().__init__()
                self.first, self.widen, self.second = nn.BatchNorm(), nn.Dense(16), nn.BatchNorm()

            def forward(self, x):
                x = self.widen(self.first(x))
                return self.first(x)  # <- here

        net = Net()
        net.initialize()
        net(mx.nd.ones((2, 8)))
    """,
    "give each layer a name of its own": """
        x = mx.sym.var("data")
        for width in (8, 4):
            x = mx.sym.FullyConnected(x, num_hidden=width, name="fc")  # <- here
        x.simple_bind(mx.cpu(), data=(2, 5))
    """,
    "net(mx.nd.ones((2, 2)))": """
        net = nn.Dense(3)
        net.initialize()
        net(mx.nd.ones((2, 2)).asnumpy())  # <- here
    """,
    "ctx=[mx.cpu(0), mx.cpu(1)]": """
        net = nn.Dense(2, in_units=3)
        net.initialize()  # <- here
        for part in gluon.utils.split_and_load(mx.nd.ones((4, 3)), [mx.cpu(0), mx.cpu(1)]):
            net(part)
    """,
    "loss = x * x": """
        x = mx.nd.ones(2)
        x.attach_grad()
        with autograd.record():
            loss = mx.nd.array((x * x).asnumpy())  # <- here
        loss.backward()
    """,
    "label_names=['lro_label']": """
        net = mx.sym.LinearRegressionOutput(mx.sym.var("data"), name="lro")
        module = mx.mod.Module(net, label_names=None)  # <- here
        module.bind([("data", (2, 1))])
        module.init_params()
    """,
    "outer.inner.load_parameters": """
        saved, outer = nn.Dense(2, in_units=2), gluon.Block()
        saved.initialize()
        saved.save_parameters("saved")
        outer.inner = nn.Dense(2)
        outer.load_parameters("saved")  # <- here
    """,
}


@pytest.mark.parametrize("fix", MISTAKES)
def test_the_likeliest_fix_comes_first(run_source, fix):
    outcome = run_source(MISTAKES[fix])
    assert fix in outcome.only(outcome.loud[0].code).fixes[0].text
