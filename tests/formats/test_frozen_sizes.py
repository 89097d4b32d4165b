"""An exported graph is right at other sizes, or refuses them."""

import numpy as np
import pytest

import runtime as mx
from runtime.core.errors import ShapeConflict

EXAMPLE = (2, 4, 6)


class Calling(mx.gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def hybrid_forward(self, F, x):
        return self.function(F, x)


def asserting(F, x):
    assert x.shape[0] > 0
    assert x.shape[1] == 4
    return x * 2


def strided(F, x):
    return x / F.Pooling(x, kernel=(1,), stride=(16,)).shape[2]


FROZEN_AXES = {
    "arithmetic": (lambda F, x: x.sum(axis=1) / x.shape[1], {1}),
    "branch": (lambda F, x: x * 2 if x.shape[0] > 1 else x, {0}),
    "range": (lambda F, x: sum(x[:, step] for step in range(x.shape[1])), {1}),
    "size": (lambda F, x: x / x.size, {0, 1, 2}),
    "body": (lambda F, x: F.contrib.foreach(lambda row, _: (row / row.shape[1], []), x, [])[0], {2}),
    "assert": (asserting, {1}),
    "strided": (strided, {2}),
    "subscript": (lambda F, x: x[:, ::-1, -2:], set()),
    "inferred": (lambda F, x: F.elemwise_add(F.zeros((0, 0, 0)), x), set()),
}


@pytest.mark.parametrize("name", FROZEN_AXES)
def test_only_the_axes_that_were_read_are_refused(name, tmp_path):
    function, frozen = FROZEN_AXES[name]
    block = Calling(function)
    block.hybridize()
    block(mx.nd.ones(EXAMPLE))
    block.export(tmp_path / "net")
    loaded = mx.gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", "data")
    for axis, size in [(each, n) for each in range(3) for n in (1, EXAMPLE[each], 40)]:
        x = mx.nd.random.uniform(shape=(*EXAMPLE[:axis], size, *EXAMPLE[axis + 1 :]))
        if axis in frozen and size != EXAMPLE[axis]:
            with pytest.raises(ShapeConflict, match=f"data_axis{axis}_frozen_at_{EXAMPLE[axis]}"):
                loaded(x)
        else:
            np.testing.assert_allclose(loaded(x).asnumpy(), block(x).asnumpy(), rtol=1e-6)


def test_the_latest_size_is_frozen_in_the_cached_graph_too():
    block = Calling(lambda F, x: x / x.shape[0])
    block.hybridize()
    block(mx.nd.ones(2))
    block(mx.nd.ones(4))
    graph = block._cached_graph[1]
    assert graph.eval(data=mx.nd.ones(4))[0].asnumpy().tolist() == [0.25] * 4
    with pytest.raises(ShapeConflict):
        graph.eval(data=mx.nd.ones(2))
