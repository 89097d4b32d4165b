"""Seeded random graphs: whatever is fused, shared or laid out anew, values and gradients stay."""

import random

import pytest


def random_function(seed, length=14):
    """Every value is (2, 6, 6, 6), so that any op may follow any other."""

    def function(F, x, dense, filters, vector):
        choose, values = random.Random(seed).choice, [x]
        steps = [
            lambda a, b: a + b,
            lambda a, b: a * F.sigmoid(b),
            lambda a, b: F.tanh(a) - 0.5,
            lambda a, b: F.broadcast_mul(a, vector.reshape(choose([(6,), (6, 1, 1)]))),
            lambda a, b: F.broadcast_sub(a, F.mean(b, choose([1, 3, (0, 2, 3)]), keepdims=True)),
            lambda a, b: a.transpose(choose([(0, 2, 3, 1), (0, 3, 2, 1)])),
            lambda a, b: F.flip(a, choose([1, 3])),
            lambda a, b: a.reshape((2, 3, 72)).swapaxes(1, 2).reshape((2, 6, 6, 6)),
            lambda a, b: F.concat(F.slice_axis(a, 1, 4, 6), F.slice_axis(b, 1, 1, 5), dim=1),
            lambda a, b: F.FullyConnected(a, dense * 0.4, vector, num_hidden=6, flatten=False),
            lambda a, b: F.Convolution(a, filters, vector, kernel=(3, 3), pad=(1, 1), num_filter=6) * 0.1,
            lambda a, b: F.Pooling(a, kernel=(3, 3), pad=(1, 1), pool_type="avg"),
            lambda a, b: F.batch_dot(a, b, transpose_b=choose([True, False])) * 0.2,
            lambda a, b: F.softmax(a, axis=choose([1, 3])),
            lambda a, b: F.sin(a) + F.ones_like(b),
        ]
        for _ in range(length):
            values.append(choose(steps)(choose(values[-2:]), choose(values)))
        return values[-1], choose(values)

    return function


SHAPES = (2, 6, 6, 6), (6, 6), (6, 6, 3, 3), (6,)


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs(paths, seed):
    for train in (False, True):
        paths.check(random_function(seed), *SHAPES, train=train, native=False, tolerance=1e-4)
        assert paths.finished
