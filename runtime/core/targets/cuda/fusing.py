"""Running a graph without a tape, in as few launches as may be. It is slow Python, meant to be captured.

Elementwise results stay `Term`s until something else reads them, so a chain, or the bias, norm, residual and
activation after a product, is one kernel. Images stay channels-last, and reshapes and transposes stay views.
"""

from __future__ import annotations

import functools
import types
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ...compile.elementwise import term_for
from ...compile.terms import Term, formula_of, read
from ...devices import Context
from ...devices.cuda import Gpu
from ...eager.signatures import env_for
from ...eager.tensor import Tensor
from ...execute.run import run_op
from ...ir.env import Array, Env
from ...ir.graph import Graph, Node, Value
from ...ops.layout import Concat, Split, SwapAxis, Transpose
from ...ops.reshape import Reshaping
from ...ops.slicing import Slicing
from . import convolution, formulas, ops, pooling
from .blas import matmul
from .launching import is_float
from .windows import as_image, from_image, image_shape, is_channels_last, new_image, stored

# With the operands of one more op, a term of this cost still fits a kernel's arguments.
MAX_COST = 48


class Held:
    """An array as the payload of a term. A weight `is_fixed` until its version changes."""

    def __init__(self, array: Array, is_fixed: bool = False) -> None:
        self.array, self.shape, self.is_fixed = array, array.shape, is_fixed


def _loaded(array: Array) -> Term:
    return read(Held(array))


class FusedGraph:
    """`node` is the one that ran last. Each input that `is_fixed` must be the same array at every run."""

    def __init__(self, graph: Graph, device: Context, gpu: Gpu, is_fixed: Sequence[bool]) -> None:
        self._graph, self._device, self._gpu, self._is_fixed = graph, device, gpu, is_fixed
        self._derived: dict[Hashable, tuple[Array, Callable[[], Array]]] = {}
        self.node: Node | None = None

    def refresh(self) -> None:
        """Compute again, into the same memory, what follows from the weights alone."""
        for array, compute in self._derived.values():
            array[...] = compute()

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """The outputs, contiguous. They may be views of the inputs."""
        graph = self._graph
        terms = {value: read(Held(*each)) for value, *each in zip(graph.inputs, inputs, self._is_fixed)}
        dtypes = {value: array.dtype for value, array in zip(graph.inputs, inputs)}
        readers = Counter([*(value for node in graph.nodes for value in set(node.inputs)), *graph.outputs])
        for node in graph.nodes:
            self.node = node
            kinds = [types.SimpleNamespace(shape=terms[v].shape, dtype=dtypes[v]) for v in node.inputs]
            env = env_for(node.op, [Tensor(kind, self._device) for kind in kinds], self._device, node)
            is_plain = bool(kinds) and all(env.shape) and all(all(kind.shape) for kind in kinds)
            operands = [terms[value] for value in node.inputs]
            results = self._fused(node, env, kinds, operands) if is_plain else None
            if results is None:
                results = self._by_op(node, env, terms)
            for value in set(node.inputs):
                readers[value] -= 1
                if not readers[value]:
                    del terms[value]
            del operands
            for value, term, dtype in zip(node.outputs, results, env.dtypes):
                is_shared = term.cost and (readers[value] > 1 or term.cost > MAX_COST)
                terms[value], dtypes[value] = _loaded(self._array(term)) if is_shared else term, dtype
        return [self._contiguous(terms[value]) for value in graph.outputs]

    def _by_op(self, node: Node, env: Env, terms: dict[Value, Term]) -> list[Term]:
        if node.op.auxiliary:  # It may overwrite what a waiting term reads.
            terms.update({value: _loaded(self._array(term)) for value, term in terms.items() if term.cost})
        arrays = {value: self._contiguous(terms[value]) for value in node.inputs}
        tensors = [Tensor(arrays[value], self._device) for value in node.inputs]
        return [_loaded(each.data) for each in run_op(node.op, tensors, site=node.site, env=env)]

    def _fused(self, node: Node, env: Env, kinds: Sequence[Any], operands: list[Term]) -> list[Term] | None:
        op: Any = node.op
        if isinstance(op, Reshaping | Transpose | SwapAxis | Split | Slicing):
            views = op.compute(env, *map(self._array, operands))
            views = views if isinstance(views, list) else [views]
            return [_loaded(view.reshape(shape)) for view, shape in zip(views, env.shapes)]
        if op.name == "Dropout" and (op.p == 0 or not (env.training or op.mode == "always")):
            return operands
        if not is_float(*kinds, env) or op.output_count != 1:
            return None
        is_small = len(operands) <= ops.MAX_OPERANDS and sum(each.cost for each in operands) <= 2 * MAX_COST
        if is_small and not op.subgraphs and (term := term_for(op, *operands)):
            return [term]
        method = _METHODS.get(op.name)
        term = method and method(self, op, env, *operands)
        return [term] if term else None

    # From terms to arrays

    def _fill(self, out: Array, term: Term) -> Array:
        formula, held = formula_of([term])
        return formulas.evaluate(self._gpu, formula, [each.array for each in held], out)

    def _array(self, term: Term, last: bool | None = None) -> Array:
        """The term's value. A new image has its channels `last`, by default if an operand has."""
        if term.operation == "load":
            return term.payload.array
        arrays = [each.array for each in formula_of([term])[1]]
        if last is None:
            images = [each for each in arrays if each.ndim == 4 and each.shape == term.shape]
            last = any(is_channels_last(each) and not each.flags.c_contiguous for each in images)
        return self._fill(new_image(self._gpu, term.shape, arrays[0].dtype, last), term)

    def _contiguous(self, term: Term) -> Array:
        return self._gpu.xp.asarray(self._array(term, last=False), order="C")

    def _once(self, key: Hashable, function: Callable[..., Array], *operands: Term) -> Array:
        """`function` of the operands. If they are all weights it is kept, and is no part of the replay."""
        arrays = [self._array(each) for each in operands]
        if not all(each.operation == "load" and each.is_fixed for each in operands):
            return function(*arrays)
        if (key := (self.node, key)) not in self._derived:
            self._gpu.refuse_capture("its weights were not prepared")
            self._derived[key] = function(*arrays).copy(), functools.partial(function, *arrays)
        return self._derived[key][0]

    # Ops

    def _along(self, vector: Array, axis: int, rank: int) -> Term:
        return _loaded(vector.reshape(-1, *[1] * (rank - 1 - axis % rank)))

    def _dense(self, op: Any, env: Env, data: Term, weight: Term, *bias: Term) -> Term:
        rows = self._array(data, last=False).reshape(-1, weight.shape[1])
        out = _loaded(matmul(self._gpu, rows, self._array(weight).T).reshape(env.shape))
        return out + bias[0] if bias else out

    def _product(self, op: Any, env: Env, a: Term, b: Term) -> Term:
        return _loaded(ops.product(self._gpu, op, env, self._array(a), self._array(b)))

    def _convolution(self, op: Any, env: Env, data: Term, weight: Term, *bias: Term) -> Term | None:
        gpu, rank = self._gpu, len(env.shape)
        if rank > 4:
            return None

        def arranged(array: Array) -> Array:
            return gpu.xp.ascontiguousarray(convolution.filters_last(op, as_image(op, array)))

        array = self._array(data, last=rank == 4 and not op.channels_last)
        image = stored(gpu, as_image(op, array), last=True)
        out = new_image(gpu, image_shape(op, env.shape), env.dtype, last=True)
        convolution.forward_last(gpu, op, image, self._once("filters", arranged, weight), out)
        term = _loaded(from_image(op, out, rank))
        return term + self._along(self._array(bias[0]), -1 if op.channels_last else 1, rank) if bias else term

    def _pooling(self, op: Any, env: Env, data: Term) -> Term | None:
        if len(data.shape) > 4 or op.pool_type == "lp":
            return None
        image = as_image(op, self._array(data))
        last = is_channels_last(image)
        out = new_image(self._gpu, image_shape(op, env.shape), env.dtype, last)
        pooling.forward(self._gpu, op, stored(self._gpu, image, last), out, last)
        return _loaded(from_image(op, out, len(env.shape)))

    def _batch_norm(
        self, op: Any, env: Env, data: Term, gamma: Term, beta: Term, mean: Term, variance: Term
    ) -> Term | None:
        if env.training:
            return None
        xp = self._gpu.xp

        def scale(gamma: Array, variance: Array) -> Array:
            return (1 if op.fix_gamma else gamma) / xp.sqrt(variance + op.eps)

        vectors = self._array(mean), self._once("scale", scale, gamma, variance), self._array(beta)
        centre, factor, shift = (self._along(each, op.axis, len(env.shape)) for each in vectors)
        return (data - centre) * factor + shift

    def _concat(self, op: Concat, env: Env, *parts: Term) -> Term | None:
        if op.dim is None or any(len(part.shape) != len(env.shape) for part in parts):
            return None
        images = [each.array for each in formula_of(parts[:1])[1] if each.array.ndim == len(env.shape) == 4]
        last = any(not image.flags.c_contiguous and is_channels_last(image) for image in images)
        out, axis, start = new_image(self._gpu, env.shape, env.dtype, last), op.dim % len(env.shape), 0
        for part in parts:
            self._fill(out[(slice(None),) * axis + (slice(start, start + part.shape[axis]),)], part)
            start += part.shape[axis]
        return _loaded(out)


_METHODS: dict[str, Callable[..., Term | None]] = {
    **dict.fromkeys(("dot", "batch_dot", "_npi_matmul"), FusedGraph._product),
    "FullyConnected": FusedGraph._dense,
    "Convolution": FusedGraph._convolution,
    "Pooling": FusedGraph._pooling,
    "BatchNorm": FusedGraph._batch_norm,
    "Concat": FusedGraph._concat,
}
