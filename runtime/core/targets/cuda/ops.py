"""Which kernel serves which op. A function gets contiguous arrays, none empty, and may answer None."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ...compile.elementwise import is_elementwise, term_for
from ...compile.terms import Formula, formula_of, read
from ...devices.cuda import Gpu
from ...ir.env import Array, Env
from ...ir.op import Op
from . import convolution, formulas, normalization, pooling, recurrent
from .blas import gemm, matmul
from .launching import is_float
from .windows import as_image, from_image, image_shape, new_image, stored

# Each operand of a kernel is an argument, and those have 4 KiB.
MAX_OPERANDS = 16
NORMS = "LayerNorm", "InstanceNorm", "GroupNorm"
FORWARD: dict[str, Callable[..., Any]] = {}  # from (gpu, op, env, *inputs)
BACKWARD: dict[str, Callable[..., Any]] = {}  # from (gpu, op, env, grad, inputs, outputs, needs)
_SUM = formula_of([read(0) + read(1)])[0]


def _serves(table: dict[str, Callable[..., Any]], names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        table.update(dict.fromkeys(names.split(), function))
        return function

    return register


@functools.lru_cache(maxsize=1024)
def chain_of(op: Op, count: int) -> tuple[Formula, list[int]] | None:
    """The formula of an elementwise op that CuPy would need several kernels for, and the inputs it reads."""
    if count > MAX_OPERANDS or not is_elementwise(op, count):
        return None
    term = term_for(op, *map(read, range(count)))
    return formula_of([term]) if term and (term.cost > 1 or term.operation == "sigmoid") else None


def elementwise(gpu: Gpu, op: Op, env: Env, *inputs: Array) -> Array:
    if not (chain := chain_of(op, len(inputs))) or not is_float(*inputs, env):
        return None
    operands = [inputs[index] for index in chain[1]]
    return formulas.evaluate(gpu, chain[0], operands, gpu.xp.empty(env.shape, env.dtype))


@_serves(FORWARD, "FullyConnected")
def _dense(gpu: Gpu, op: Any, env: Env, data: Array, weight: Array, *bias: Array) -> Array:
    out = matmul(gpu, data.reshape(-1, weight.shape[1]), weight.T)
    return (formulas.evaluate(gpu, _SUM, [out, *bias], gpu.xp.empty_like(out)) if bias else out).reshape(
        env.shape
    )


@_serves(BACKWARD, "FullyConnected")
def _dense_gradient(gpu: Gpu, op: Any, env: Env, grad: Array, inputs: Any, outputs: Any, needs: Any) -> Any:
    (data, weight, *_), grad = inputs, grad.reshape(-1, op.num_hidden)
    found = (
        lambda: matmul(gpu, grad, weight).reshape(data.shape),
        lambda: gemm(gpu, grad.T, data.reshape(len(grad), -1), gpu.xp.empty_like(weight)),
        lambda: normalization.channel_sum(gpu, grad, 1),
    )
    return _those_needed(found, needs)


def _those_needed(gradients: Sequence[Callable[[], Array]], needs: Sequence[bool]) -> list[Array | None]:
    return [gradient() if need else None for gradient, need in zip(gradients, needs)]


@_serves(FORWARD, "dot batch_dot _npi_matmul")
def product(gpu: Gpu, op: Any, env: Env, a: Array, b: Array) -> Array:
    """The operands may be any views."""
    if not is_float(a, b):
        return None
    if op.name == "dot":
        a, b = op._matrices(a, b)
    if op.name != "_npi_matmul":
        a, b = (x.swapaxes(-1, -2) if flips else x for x, flips in ((a, op.transpose_a), (b, op.transpose_b)))
    return matmul(gpu, a, b).reshape(env.shape)


@_serves(FORWARD, "Convolution")
def _convolution(gpu: Gpu, op: Any, env: Env, data: Array, weight: Array, bias: Array = None) -> Array:
    if data.ndim > 4:
        return None
    out = new_image(gpu, image_shape(op, env.shape), env.dtype, op.channels_last)
    image, weight = as_image(op, data), as_image(op, weight)
    if not op.channels_last:
        return from_image(op, convolution.forward_first(gpu, op, image, weight, bias, out), data.ndim)
    filters = gpu.xp.ascontiguousarray(convolution.filters_last(op, weight))
    out = from_image(op, convolution.forward_last(gpu, op, image, filters, out), data.ndim)
    return out if bias is None else out + bias


def _convolution_gradient(gpu: Gpu, kernel: Any, op: Any, shape: Sequence[int], *arrays: Array) -> Array:
    images = [stored(gpu, as_image(op, each), last=False) for each in arrays]
    out = gpu.xp.empty(image_shape(op, shape), arrays[0].dtype)
    return from_image(op, kernel(gpu, op, *images, out), len(shape))


@_serves(FORWARD, "_convolution_data_gradient _convolution_weight_gradient")
def _gradient_op(gpu: Gpu, op: Any, env: Env, grad: Array, other: Array) -> Array:
    kernel = convolution.data_gradient if "data" in op.name else convolution.weight_gradient
    return _convolution_gradient(gpu, kernel, op.of, op.shape, grad, other) if grad.ndim <= 4 else None


@_serves(BACKWARD, "Convolution")
def _convolution_gradients(
    gpu: Gpu, op: Any, env: Env, grad: Array, inputs: Any, outputs: Any, needs: Any
) -> Any:
    data, weight, *_ = inputs
    found = (
        lambda: _convolution_gradient(gpu, convolution.data_gradient, op, data.shape, grad, weight),
        lambda: _convolution_gradient(gpu, convolution.weight_gradient, op, weight.shape, grad, data),
        lambda: normalization.channel_sum(gpu, grad, -1 if op.channels_last else 1),
    )
    return _those_needed(found, needs) if data.ndim <= 4 else None


@_serves(FORWARD, "Pooling")
def _pooling(gpu: Gpu, op: Any, env: Env, data: Array) -> Array:
    if not pooling.covers(op, data):
        return None
    out = new_image(gpu, image_shape(op, env.shape), env.dtype, op.channels_last)
    return from_image(op, pooling.forward(gpu, op, as_image(op, data), out, op.channels_last), data.ndim)


@_serves(BACKWARD, "Pooling")
def _pooling_gradient(gpu: Gpu, op: Any, env: Env, grad: Array, inputs: Any, outputs: Any, needs: Any) -> Any:
    if op.global_pool or not pooling.covers(op, grad):
        return None
    images = [stored(gpu, as_image(op, each), last=False) for each in (grad, *inputs, *outputs)]
    return [from_image(op, pooling.backward(gpu, op, *images), grad.ndim)]


@_serves(FORWARD, "BatchNorm")
def _batch_norm(gpu: Gpu, op: Any, env: Env, *inputs: Array) -> Any:
    return normalization.batch_norm(gpu, op, env.training and not op.use_global_stats, *inputs)


@_serves(BACKWARD, "BatchNorm")
def _batch_norm_gradient(
    gpu: Gpu, op: Any, env: Env, grad: Array, inputs: Any, outputs: Any, needs: Any
) -> Any:
    by_batch = env.training and not op.use_global_stats
    return normalization.batch_norm_gradient(gpu, op, by_batch, needs[0], grad, *inputs[:2], *outputs[1:])


@_serves(FORWARD, " ".join(NORMS))
def _norm(gpu: Gpu, op: Any, env: Env, *inputs: Array) -> Array:
    return normalization.standardize(gpu, op, *inputs) if op.output_count == 1 else None


@_serves(FORWARD, "softmax log_softmax softmin")
def _softmax(gpu: Gpu, op: Any, env: Env, data: Array, *length: Array) -> Array:
    return normalization.softmax(gpu, op, data) if data.ndim and not length and is_float(data, env) else None


@_serves(BACKWARD, "softmax log_softmax softmin")
def _softmax_gradient(gpu: Gpu, op: Any, env: Env, grad: Array, inputs: Any, outputs: Any, needs: Any) -> Any:
    if not grad.ndim or not is_float(grad, *outputs):
        return None
    return [normalization.softmax_gradient(gpu, op, grad, outputs[0])]


@_serves(FORWARD, "RNN")
def _recurrent(gpu: Gpu, op: Any, env: Env, *inputs: Array) -> Any:
    return recurrent.run(gpu, op, env, inputs, saves=False)[0] if recurrent.covers(op) else None
