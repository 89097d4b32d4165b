"""Random subscripts against NumPy: eagerly, and exported then run on inputs of other sizes."""

import numpy as np
import pytest

import runtime as mx


def random_key(random):
    """A key for an array of four axes that are all at least 3 long."""

    def bound():
        return None if random.random() < 0.5 else int(random.integers(-5, 6))

    kinds = [
        lambda: int(random.integers(-3, 3)),
        lambda: slice(bound(), bound(), [None, 1, 2, -1, -2][random.integers(5)]),
        lambda: slice(None),
        # Without repeats, since which of several writes to one element stays is not defined.
        lambda: (random.permutation(3)[:2] - 3 * random.integers(2)).tolist(),
    ]
    key = [kinds[random.integers(4)]() for _ in range(random.integers(1, 5))]
    for extra in (None, ...):
        if random.random() < 0.3:
            key.insert(random.integers(len(key) + 1), extra)
    return tuple(key)


KEYS = [random_key(np.random.default_rng(seed)) for seed in range(60)]


class Subscripting(mx.gluon.HybridBlock):
    def __init__(self, key):
        super().__init__()
        self.key = key

    def hybrid_forward(self, F, x):
        changed = x * 1
        changed[self.key] = -x[self.key]
        return x[self.key], changed


def numbered(*shape):
    return np.arange(np.prod(shape), dtype="float32").reshape(shape)


def assert_like_numpy(outputs, host, key):
    changed = host.copy()
    changed[key] = -host[key]
    for found, wanted in zip(outputs, (np.atleast_1d(host[key]), changed), strict=True):
        np.testing.assert_array_equal(found.asnumpy(), wanted, strict=True)


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_reading_and_assigning(key):
    block, host = Subscripting(key), numbered(3, 4, 3, 5)
    assert_like_numpy(block(mx.nd.array(host)), host, key)
    block.hybridize()
    assert_like_numpy(block(mx.nd.array(host)), host, key)

    symbol, saved = block.export(None)
    assert '"_index' not in symbol.tojson()
    other = numbered(4, 3, 6, 4)
    constants = {name.partition(":")[2]: array for name, array in saved.items()}
    assert_like_numpy(
        mx.sym.load_json(symbol.tojson()).eval(data=mx.nd.array(other), **constants), other, key
    )


@pytest.mark.parametrize("key", [2, (0, -4), (0, 0, 0), [2], ([0], [3])], ids=str)
def test_an_index_out_of_range_is_an_index_error(key):
    array = mx.nd.zeros((2, 3))
    with pytest.raises(IndexError):
        array[key]
    with pytest.raises(IndexError):
        array[key] = 1


@pytest.mark.parametrize("key", [1.0, "a", slice(0.5), (..., ...)], ids=str)
def test_what_is_no_index_is_refused(key):
    with pytest.raises(mx.MXNetError, match="index|indices"):
        mx.nd.zeros((2, 3))[key]


def test_a_value_must_fit_the_selection():
    with pytest.raises(ValueError, match="must fit the selection"):
        mx.nd.zeros((2, 3))[:, 0] = mx.nd.ones((2, 1))


@pytest.mark.parametrize("keeps", [False, True])
@pytest.mark.parametrize("shape", [(), (2,)])
def test_a_scalar_mask_keeps_everything_or_nothing(keeps, shape):
    mx.use_dialect("2.0")
    array, mask, host = mx.np.ones(shape), mx.np.array(keeps, dtype=bool), np.ones(shape, "float32")
    np.testing.assert_array_equal(array[mask].asnumpy(), host[keeps], strict=True)
    array[mask] = host[keeps] = 5
    np.testing.assert_array_equal(array.asnumpy(), host, strict=True)
