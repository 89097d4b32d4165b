"""Helpers for users' own tests: comparing arrays, making random ones, and checking Symbols."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import ndarray
from .context import current_context, num_gpus
from .core.devices import Context, as_device, device_scope
from .core.sparse.arrays import Sparse
from .executor import ByName, Entry, Executor, GradReq
from .frontend.array import Array
from .frontend.op_functions import explain_missing
from .gluon import downloads
from .gluon.data.vision import MNIST
from .io import NDArrayIter
from .ndarray.random_sparse import (
    Modifier,
    create_sparse_array,
    create_sparse_array_zd,
    rand_sparse_ndarray,
    shuffle_csr_column_indices,
)
from .symbol import Symbol

__all__ = [
    "almost_equal",
    "assert_allclose",
    "assert_almost_equal",
    "assert_almost_equal_ignore_nan",
    "assert_exception",
    "check_numeric_gradient",
    "check_symbolic_backward",
    "check_symbolic_forward",
    "create_sparse_array",
    "create_sparse_array_zd",
    "default_context",
    "default_device",
    "default_dtype",
    "download",
    "get_mnist",
    "get_mnist_iterator",
    "list_gpus",
    "rand_ndarray",
    "rand_shape_2d",
    "rand_shape_3d",
    "rand_shape_nd",
    "rand_sparse_ndarray",
    "random_arrays",
    "same",
    "same_array",
    "set_default_context",
    "set_default_device",
    "shuffle_csr_column_indices",
    "simple_forward",
]

# (relative, absolute), by the narrower of the two dtypes. Integers must be equal.
_TOLERANCES = {"float16": (1e-2, 1e-1), "float32": (1e-4, 1e-3), "float64": (1e-5, 1e-20)}

default_context = default_device = current_context


def set_default_context(ctx: Context) -> None:
    device_scope.device = ctx


set_default_device = set_default_context


def default_dtype() -> type:
    return np.float32


def list_gpus() -> range:
    return range(num_gpus())


def _closeness(
    a: ArrayLike, b: ArrayLike, rtol: float | None, atol: float | None
) -> tuple[np.ndarray, np.ndarray, float, float]:
    a, b = np.asarray(a), np.asarray(b)
    defaults = max(_TOLERANCES.get(each.dtype.name, (0, 0)) for each in (a, b))
    return a, b, defaults[0] if rtol is None else rtol, defaults[1] if atol is None else atol


def same(a: ArrayLike, b: ArrayLike) -> bool:
    return np.array_equal(a, b)


def same_array(array1: Array, array2: Array) -> bool:
    """Whether the two are the same memory."""
    first, second = array1._handle.data, array2._handle.data
    if Sparse in (type(first), type(second)):
        return first is second
    return first.shape == second.shape and bool(array1.context.xp.shares_memory(first, second))


def almost_equal(
    a: ArrayLike,
    b: ArrayLike,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    if not use_broadcast and np.shape(a) != np.shape(b):
        raise AssertionError(f"the shapes differ: {np.shape(a)} and {np.shape(b)}")
    return np.allclose(*_closeness(a, b, rtol, atol), equal_nan=equal_nan)


def assert_almost_equal(
    a: ArrayLike,
    b: ArrayLike,
    rtol: float | None = None,
    atol: float | None = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: object = None,
) -> None:
    if not almost_equal(a, b, rtol, atol, equal_nan, use_broadcast):
        a, b, rtol, atol = _closeness(a, b, rtol, atol)
        a, b = np.broadcast_arrays(a, b)
        np.testing.assert_allclose(a, b, rtol, atol, equal_nan, f"{names[0]} differs from {names[1]}")


def assert_almost_equal_ignore_nan(
    a: ArrayLike,
    b: ArrayLike,
    rtol: float | None = None,
    atol: float | None = None,
    names: Sequence[str] = ("a", "b"),
) -> None:
    a, b = np.asarray(a), np.asarray(b)
    known = ~(np.isnan(a) | np.isnan(b))
    assert_almost_equal(a[known], b[known], rtol, atol, names)


def assert_allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-7, atol: float = 0, equal_nan: bool = True
) -> None:
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def assert_exception(
    f: Callable[..., object],
    exception_type: type[BaseException] | tuple[type[BaseException], ...],
    *arguments: object,
    **keywords: object,
) -> None:
    try:
        f(*arguments, **keywords)
    except exception_type:
        return
    raise AssertionError(f"{exception_type} was not raised")


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return tuple(np.random.randint(0 if allow_zero_size else 1, dim + 1, num_dim).tolist())


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return rand_shape_nd(1, dim0, allow_zero_size) + rand_shape_nd(1, dim1, allow_zero_size)


def rand_shape_3d(
    dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False
) -> tuple[int, ...]:
    return rand_shape_2d(dim0, dim1, allow_zero_size) + rand_shape_nd(1, dim2, allow_zero_size)


def random_arrays(*shapes: Sequence[int]) -> Any:
    """Normally distributed NumPy arrays; for one shape, not in a list."""
    arrays = [np.asarray(np.random.randn(*shape), np.float32) for shape in shapes]
    return arrays[0] if len(arrays) == 1 else arrays


def rand_ndarray(
    shape: Sequence[int],
    stype: str = "default",
    density: float | None = None,
    dtype: DTypeLike | None = None,
    modifier_func: Modifier | None = None,
    shuffle_csr_indices: bool = False,
    distribution: str | None = None,
    ctx: Context | None = None,
) -> Array:
    """A dense array between -1 and 1, or the array of `rand_sparse_ndarray`."""
    if stype == "default":
        return ndarray.array(np.random.uniform(-1, 1, shape), ctx, dtype)
    return rand_sparse_ndarray(
        shape, stype, density, dtype, distribution, None, None, modifier_func, shuffle_csr_indices, ctx
    )[0]


def _named(names: Sequence[str], arrays: ByName[Entry] | None) -> dict[str, Entry]:
    return dict(arrays) if isinstance(arrays, Mapping) else dict(zip(names, arrays or ()))


def _bind(
    sym: Symbol,
    location: ByName[ArrayLike],
    aux_states: ByName[ArrayLike] | None,
    ctx: Context | None,
    dtype: DTypeLike | None,
    grad_req: GradReq = "null",
    grad_stypes: ByName[str] | None = None,
) -> Executor:
    arguments, auxiliary = (
        {name: ndarray.array(array, ctx, dtype) for name, array in _named(names, arrays).items()}
        for names, arrays in ((sym.list_arguments(), location), (sym.list_auxiliary_states(), aux_states))
    )
    stypes = _named(sym.list_arguments(), grad_stypes)
    grads = {
        name: ndarray.zeros(x.shape, x.context, x.dtype, stypes.get(name)) for name, x in arguments.items()
    }
    return sym.bind(as_device(ctx), arguments, grads, grad_req, auxiliary)


def simple_forward(
    sym: Symbol, ctx: Context | None = None, is_train: bool = False, **inputs: ArrayLike
) -> Any:
    """The outputs as NumPy arrays; for one output, not in a list."""
    outputs = [each.asnumpy() for each in _bind(sym, inputs, inputs, ctx, None).forward(is_train)]
    return outputs[0] if len(outputs) == 1 else outputs


def check_symbolic_forward(
    sym: Symbol,
    location: ByName[ArrayLike],
    expected: ByName[ArrayLike],
    rtol: float | None = None,
    atol: float | None = None,
    aux_states: ByName[ArrayLike] | None = None,
    ctx: Context | None = None,
    equal_nan: bool = False,
    dtype: DTypeLike = np.float32,
) -> list[Array]:
    executor = _bind(sym, location, aux_states, ctx, dtype)
    outputs = executor.forward()
    for name, wanted in _named(sym.list_outputs(), expected).items():
        assert_almost_equal(executor.output_dict[name], wanted, rtol, atol, (name, "expected"), equal_nan)
    return outputs


def check_symbolic_backward(
    sym: Symbol,
    location: ByName[ArrayLike],
    out_grads: ByName[ArrayLike] | None,
    expected: ByName[ArrayLike],
    rtol: float | None = None,
    atol: float | None = None,
    aux_states: ByName[ArrayLike] | None = None,
    grad_req: GradReq = "write",
    ctx: Context | None = None,
    grad_stypes: ByName[str] | None = None,
    equal_nan: bool = False,
    dtype: DTypeLike = np.float32,
) -> dict[str, Array]:
    executor = _bind(sym, location, aux_states, ctx, dtype, grad_req, grad_stypes)
    executor.forward(is_train=True)
    heads = _named(sym.list_outputs(), out_grads)
    executor.backward({name: ndarray.array(grad, ctx, dtype) for name, grad in heads.items()})
    for name, wanted in _named(sym.list_arguments(), expected).items():
        if executor._requests[name] != "null":
            names = f"the gradient of {name}", "expected"
            assert_almost_equal(executor.grad_dict[name], wanted, rtol, atol, names, equal_nan)
    return executor.grad_dict


def check_numeric_gradient(
    sym: Symbol,
    location: ByName[ArrayLike],
    aux_states: ByName[ArrayLike] | None = None,
    numeric_eps: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    grad_nodes: Sequence[str] | None = None,
    use_forward_train: bool = True,
    ctx: Context | None = None,
    grad_stype_dict: Mapping[str, str] | None = None,
    dtype: DTypeLike = np.float32,
) -> None:
    """Compare the gradients of a random projection of the outputs with central differences."""
    step = numeric_eps or float(np.finfo(dtype).eps) ** (1 / 3)
    executor = _bind(sym, location, aux_states, ctx, dtype, "write", grad_stype_dict)
    heads = [rand_ndarray(x.shape, dtype=x.dtype, ctx=ctx) for x in executor.forward(use_forward_train)]
    executor.backward(heads)

    def projected(name: str, values: np.ndarray) -> float:
        outputs = executor.forward(use_forward_train, **{name: values})
        return sum(np.vdot(np.asarray(x, "float64"), head.asnumpy()) for x, head in zip(outputs, heads))

    for name in grad_nodes or sym.list_arguments():
        start = executor.arg_dict[name].asnumpy()
        slopes = np.zeros_like(start)
        for index in np.ndindex(start.shape):
            nudge = np.zeros_like(start)
            nudge[index] = step
            slopes[index] = (projected(name, start + nudge) - projected(name, start - nudge)) / (2 * step)
        executor.arg_dict[name][...] = start
        names = f"the gradient of {name}", "central differences"
        assert_almost_equal(executor.grad_dict[name], slopes, rtol, atol, names)


def download(
    url: str, fname: str | None = None, dirname: str | None = None, overwrite: bool = False, retries: int = 5
) -> str:
    path = os.path.join(dirname or "", fname or url.rpartition("/")[2])
    return downloads.download(url, path, overwrite, retries=retries)


def get_mnist(path: str = "data") -> dict[str, np.ndarray]:
    """Pixels from 0 to 1 and labels, from the files in `path`, the working folder or Gluon's folder."""
    names = "train-images-idx3-ubyte", "train-images-idx3-ubyte.gz"
    root = next((each for each in (path, ".") if any(os.path.exists(f"{each}/{x}") for x in names)), None)
    found = {}
    for part in ("train", "test"):
        images, labels = MNIST(root, train=part == "train")[:]
        found[f"{part}_data"] = images.asnumpy().transpose(0, 3, 1, 2) / np.float32(255)
        found[f"{part}_label"] = labels.astype("int8")
    return found


def get_mnist_iterator(
    batch_size: int, input_shape: Sequence[int], num_parts: int = 1, part_index: int = 0
) -> tuple[NDArrayIter, NDArrayIter]:
    """Iterators for training and for validation, with MNISTIter's scale."""
    found, iterators = get_mnist(), []
    for part in ("train", "test"):
        data, labels = (
            np.array_split(found[f"{part}_{kind}"], num_parts)[part_index] for kind in ("data", "label")
        )
        iterators.append(
            NDArrayIter(
                data.reshape(-1, *input_shape) * (255 / 256), labels, batch_size, part == "train", "discard"
            )
        )
    return iterators[0], iterators[1]


explain_missing(globals())
