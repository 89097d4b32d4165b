"""Where CuPy or CUDA computes otherwise than NumPy, a GPU still gives the CPU's numbers."""

import platform
import sys
import types

import numpy as np
import pytest

import runtime as mx
from runtime.core.targets.cuda import blas
from tests.blocks import block_of
from tests.gpu.simulated import machine

FLOATS = ["float16", "float32", "float64"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
EDGES = [0.0, -0.0, 0.1, -0.1, 1, -1, 3, -7.5, 60000, np.inf, -np.inf, np.nan]


def on(gpu, values, dtype=None):
    return mx.np.array(values, dtype=dtype or values.dtype, ctx=gpu)


def assert_identical(found, wanted):
    found = found.asnumpy()
    assert found.dtype == wanted.dtype
    np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0]))


def divisions(dtype):
    random, reach = np.random.default_rng(0), {"float16": 4, "float32": 9, "float64": 18}[dtype]
    a = np.append(random.uniform(-1, 1, 200) * 10 ** random.uniform(0, reach, 200), EDGES)
    return a.astype(dtype)[:, None], np.append(random.uniform(-9, 9, 20), EDGES).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_remainders_and_floored_quotients_are_exact(gpu, dtype):
    a, b = divisions(dtype)
    with np.errstate(all="ignore"):
        quotient, rest = a // b, np.where(b == 0, b.dtype.type(0), a % b)
    assert_identical(on(gpu, a) % on(gpu, b), rest)
    assert_identical(on(gpu, a) // on(gpu, b), quotient)
    assert_identical(mx.nd.broadcast_mod(*(on(gpu, x).as_nd_ndarray() for x in (a, b[None]))), rest)


@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
@pytest.mark.parametrize("expression", ["x % 0.7", "x % -3", "12345.6 % x", "x // 0.1", "1 // x"])
def test_division_with_a_number(gpu, dtype, expression):
    hosts = np.array([1, 0.1, -1234.5, 59999, 7], "float64").astype(dtype)
    found, wanted = (eval(expression, {"x": on(each, hosts)}) for each in (gpu, mx.cpu()))
    assert_identical(found, wanted.asnumpy())


def test_remainders_and_casts_are_captured(gpu, replays):
    hosts = np.array([1e9, -123456789, -5], "float32")
    block = block_of(lambda F, x: (x % 7, x.astype("uint8")))
    for _ in range(4):
        rest, narrow = block(mx.nd.array(hosts, ctx=gpu))
    assert_identical(rest, hosts % 7)
    assert_identical(narrow, hosts.astype("int64").astype("uint8"))
    assert len(replays) == 2
    assert not mx.context.gpu_fallbacks()


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 1, (0, 2)])
@pytest.mark.parametrize(
    ("name", "q"), [("median", ()), ("percentile", (10,)), ("quantile", ([0.0, 0.25, 0.5],))]
)
def test_ranks_of_data_with_nan_are_nan(gpu, name, q, axis, keepdims):
    hosts = np.random.default_rng(0).uniform(size=(2, 5, 3))
    hosts[1, 2, 0] = np.nan
    given = [on(gpu, each, "float64") if isinstance(each, list) else each for each in q]
    found = getattr(mx.np, name)(on(gpu, hosts), *given, axis=axis, keepdims=keepdims)
    np.testing.assert_allclose(found.asnumpy(), getattr(np, name)(hosts, *q, axis=axis, keepdims=keepdims))


def wrapped(value, dtype):
    """Truncated to 32 or 64 bits, or else the lowest such number, and then cut to the width of `dtype`."""
    limit = 2**31 if np.can_cast(dtype, "int32") else 2**63
    if dtype == "uint64" and value >= limit:
        return int(value) if value < 2 * limit else 0
    whole = int(value) if abs(value) < limit else -limit
    return np.array(whole, "int64").astype(dtype).item()


@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize("dtype", INTEGERS)
def test_casts_out_of_range_wrap_as_on_x86(gpu, source, dtype):
    with np.errstate(all="ignore"):
        hosts = np.array([*EDGES, 300.7, -200, 2**31, -3e9, 5e9, 2**63, 1e19, -1e19, 1e20]).astype(source)
        wanted = np.array([wrapped(each, dtype) for each in hosts.tolist()], dtype)
        if platform.machine() == "x86_64":  # One at a time: NumPy's vector loop for uint32 has other results.
            assert [each.astype(dtype) for each in hosts] == list(wanted)
    assert_identical(on(gpu, hosts).astype(dtype), wanted)


@pytest.mark.parametrize(
    "statement",
    [
        "out[:] = floats",
        "out[mx.np.arange(2, dtype='int32', ctx=out.ctx)] = floats",
        "floats.copyto(out)",
        "out = mx.npx.index_update(out, mx.np.array([[0, 1]], dtype='int32', ctx=out.ctx), floats)",
        "out = mx.np.full_like(out, -3.0)",
        "out = mx.np.where(floats > 0, out, -3.0)",
        "out = mx.nd.full((2,), -3.0, out.ctx, 'uint8')",
        "out = mx.nd.one_hot(out.as_nd_ndarray(), 2, on_value=-3, dtype='uint8')",
        "out = mx.nd.pad(out.as_nd_ndarray().reshape(1, 1, 1, 2), 'constant', (0,) * 7 + (1,), -3)",
        "out = mx.nd.SequenceMask(out.as_nd_ndarray()[None], out.as_nd_ndarray(), True, value=-3)",
    ],
)
def test_every_way_into_an_integer_array_wraps(gpu, statement):
    found = []
    for device in (gpu, mx.cpu()):
        names = {"mx": mx, "out": on(device, [0, 0], "uint8"), "floats": on(device, [-3, 300], "float32")}
        exec(statement, names)
        found.append(names["out"])
    assert 253 in found[1].asnumpy()
    assert_identical(found[0], found[1].asnumpy())


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
@pytest.mark.parametrize(
    ("p", "window", "norm"),
    [
        (1, [3, 4, 0, 6], 13),
        (2, [3, 4, 0, 0], 5),
        (2, [3, 4, 3, 1], 5),
        (3, [3, 4, 5, 0], 6),
        (3, [10, 9, 0, 0], 12),
        (3, [6, 8, 0, 0], 8),
        (5, [27, 84, 110, 133], 144),
    ],
)
def test_lp_pooling_of_integers_is_the_whole_part_of_the_norm(gpu, dtype, p, window, norm):
    for device in (gpu, mx.cpu()):
        data = mx.nd.array(window, device, dtype).reshape(1, 1, 2, 2)
        for options in ({"kernel": (2, 2)}, {"global_pool": True}):
            assert mx.nd.Pooling(data, pool_type="lp", p_value=p, **options).asscalar() == norm


def test_powers_and_norms_of_integers_are_whole(gpu):
    bases = mx.nd.array([3, -5, 7, 1, 10], gpu, "int32")
    assert (bases**3).asnumpy().tolist() == [27, -125, 343, 1, 1000]
    assert (bases ** mx.nd.array([2, 1, -1, -2, 9], gpu, "int32")).asnumpy().tolist() == [9, -5, 0, 1, 10**9]
    assert mx.nd.norm(mx.nd.array([3, 4], gpu, "int32")).asscalar() == 5
    assert mx.nd.norm(mx.nd.array([3, -4], gpu, "int32"), 1).asscalar() == 7


def test_our_kernels_keep_subnormals(gpu):
    logits = np.array([[0, -90, -95]], "float32")
    wanted = np.exp(logits.astype("float64"))
    np.testing.assert_allclose(mx.nd.softmax(mx.nd.array(logits, gpu)).asnumpy(), wanted, rtol=1e-3)
    tiny, block = np.full(4, 1e-40, "float32"), block_of(lambda F, x: x * 2 + x)
    np.testing.assert_array_equal([block(mx.nd.array(tiny, gpu)).asnumpy() for _ in range(4)][-1], tiny * 3)


def test_a_card_newer_than_the_compiler_gets_ptx(simulated, kernels, monkeypatch):
    monkeypatch.setattr(machine.Device, "compute_capability", "130")
    assert mx.nd.softmax(mx.nd.zeros((1, 2), simulated)).asnumpy().tolist() == [[0.5, 0.5]]
    assert kernels
    assert not mx.context.gpu_fallbacks()


def test_cublas_is_the_file_that_pathfinder_finds(monkeypatch):
    path = np._core._multiarray_umath.__file__  # Any library will do.
    found = {"cublas": types.SimpleNamespace(abs_path=path)}
    monkeypatch.setitem(
        sys.modules, "cuda.pathfinder", types.SimpleNamespace(load_nvidia_dynamic_lib=found.get)
    )
    assert blas.load_library(np)._name == path
