"""Random shapes, scalar and empty ones included, and random arguments: we answer or refuse as NumPy does."""

import random
import warnings

import numpy as np
import pytest

import runtime as mx
from tests.numpy_api.operands import listed

# x and y have any shapes, and `same` has that of x; i, j and k are small whole numbers of either sign.
CALLS = """
x * y
np.where(x > 0, y, 1.0)
np.broadcast_arrays(x, y)
np.broadcast_to(x, y.shape)
np.sum(x, axis=axes, keepdims=flag)
np.prod(x, axis=axes, keepdims=flag)
np.max(x, axis=axes, keepdims=flag)
np.any(x > 1, axis=axes, keepdims=flag)
np.var(x, axis=axes, keepdims=flag)
np.count_nonzero(x > 0, axis=axes)
np.cumsum(x[None], axis=axis)
np.argmax(x[None], axis=axis)
np.diff(x, abs(k) + 1, i)
np.sort(x[None], axis=axis)
np.argsort(x[None], axis=axis)
np.unique(np.round(x), return_counts=True)
np.argwhere(x[None] > 0)
x[x > 0]
np.take_along_axis(x, np.argsort(same, axis=i), i)
np.reshape(x, (abs(i), -1), order="F" if flag else "C")
np.moveaxis(x, i, j)
np.rollaxis(x, i, j)
np.expand_dims(x, (i, j))
np.flip(x, axes)
np.roll(x, k, axis)
np.rot90(x, k, (i, j))
np.tile(x, (abs(i), abs(j)))
np.repeat(x[None], abs(k), axis)
np.pad(x[None], (abs(i), abs(j)), mode)
np.tril(x, k)
np.diag(x, k)
np.diagonal(x, k, i, j)
np.trace(x, k, i, j)
np.atleast_3d(x)
np.concatenate([x, same, y], axis)
np.vstack([x, y])
np.hstack([x, y])
np.dstack([x, same])
np.column_stack([x, y])
np.split(x, abs(k), i)
np.split(x, [j, k], i)
np.array_split(x, abs(k), i)
np.delete(x, k, axis)
np.delete(x, slice(i, j, k or None), axis)
np.insert(x, k, y, axis)
np.insert(x, [0, k], 7, axis)
np.dot(x, y)
x @ y
np.tensordot(x, y, abs(k))
np.tensordot(x, same, (axes or (), axes or ()))
np.inner(x[None], y[None])
np.kron(x, y)
np.einsum("...i,...i->...", x, y)
np.einsum("ii...", x)
np.linalg.norm(x[None], abs(k) + 1, i)
np.linalg.vector_norm(x[None], ord=1, axis=axes, keepdims=flag)
np.linalg.det(np.diagflat(x) + 0.1)
np.isclose(x, y, atol=0.5)
""".strip().splitlines()


def arguments(rng):
    def array(shape):
        return np.array([rng.uniform(-2, 2) for _ in range(int(np.prod(shape)))]).reshape(shape)

    x, y = (array([rng.choice((0, 1, 1, 2, 2, 2, 3, 3)) for _ in range(rng.randint(0, 3))]) for _ in "xy")
    axes = tuple(axis - rng.choice((0, x.ndim)) for axis in rng.sample(range(x.ndim), rng.randint(0, x.ndim)))
    return {
        "x": x,
        "y": y,
        "same": array(x.shape),
        "axes": rng.choice((None, axes, axes)),
        **{name: rng.randint(-2, 2) for name in "ijk"},
        "axis": rng.choice((None, 0, 1, -1, -2)),
        "flag": rng.random() < 0.5,
        "mode": rng.choice(("constant", "edge", "reflect", "symmetric", "wrap", "minimum")),
    }


def as_ours(value):
    return mx.np.array(value, dtype=value.dtype) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("call", CALLS)
def test_agrees_with_numpy(call, modern):
    if "vector_norm" in call and np.__version__ < "2":
        pytest.skip("the answer comes from a function of NumPy 2")
    rng, answered = random.Random(call), 0
    for _ in range(40):
        given = arguments(rng)
        ours = {"np": mx.np} | {name: as_ours(value) for name, value in given.items()}
        context = str({name: getattr(value, "shape", value) for name, value in given.items()})
        try:
            with warnings.catch_warnings(action="ignore"):
                wanted = listed(eval(call, {"np": np} | given))
        except (ValueError, IndexError, TypeError, ZeroDivisionError):
            with pytest.raises(mx.MXNetError):
                eval(call, ours)
                pytest.fail(f"NumPy refuses {context}")
            continue
        answered += 1
        try:
            found = listed(eval(call, ours))
        except Exception as error:
            pytest.fail(f"{error!r} for {context}")
        assert [each.shape for each in found] == [np.shape(each) for each in wanted], context
        for result, answer in zip(found, wanted):
            np.testing.assert_allclose(result.asnumpy(), answer, rtol=1e-9, atol=1e-12, err_msg=context)
    assert answered >= 3
