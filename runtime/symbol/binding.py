"""Binding a Symbol to arrays that are allocated for it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from ..core.devices import Context
from ..core.eager.tensor import Tensor
from ..core.errors import Unsupported
from ..core.sparse.arrays import DENSE, ROW_SPARSE, declared_stype, zeros_on
from ..core.sparse.inference import gradient_stypes, infer_stypes
from ..executor import Bindable, Executor, GradReq, gradient_requests
from ..frontend.array import Array
from ..frontend.namespace import namespace_for
from .inference import Dtypes, Shapes, solve_inputs

Placement: TypeAlias = Mapping[str, Context] | None  # `group2ctx`


def allocate(
    symbol: Bindable,
    ctx: Context,
    grad_req: GradReq,
    shapes: Shapes,
    dtypes: Dtypes,
    shared: Mapping[str, Array | None],
    shared_grads: Mapping[str, Array | None],
    stypes: Mapping[str, str] | None = None,
) -> Executor:
    """An executor on zeros of the inferred shapes, but for the arrays in `shared` that have those shapes.

    `stypes` overrides the storage types that variables declare. Those of gradients follow from the graph.
    """
    graph, arrays = symbol._graph, namespace_for(False, symbol._namespace.numpy)
    scope = solve_inputs(graph, shapes, dtypes)
    types = {value.name: scope.types[value] for value in graph.inputs}
    declared = [(stypes or {}).get(value.name) or declared_stype(value.node.attrs) for value in graph.inputs]
    found = gradient_stypes(graph, infer_stypes(graph, declared, scope.types))
    grad_stypes = {value.name: stype for value, stype in found.items()}
    # Sparse storage is on the host, so a GPU holds its tables densely. Their gradients stay sparse.
    held = [DENSE if ctx.gpu and stype == ROW_SPARSE else stype for stype in declared]

    def array_for(name: str, stype: str, pool: Mapping[str, Array | None]) -> Array:
        shape, dtype = types[name].sizes or (), types[name].dtype.value
        if (old := pool.get(name)) is not None and (old.shape, old.dtype, old.context) == (shape, dtype, ctx):
            return old
        return arrays.wrap(Tensor(zeros_on(ctx, stype, shape, dtype), ctx))

    requests = gradient_requests(symbol.list_arguments(), grad_req)
    inputs = {value.name: array_for(value.name, stype, shared) for value, stype in zip(graph.inputs, held)}
    grads = {
        name: array_for(name, grad_stypes[name], shared_grads)
        for name, request in requests.items()
        if request != "null"
    }
    return Executor(symbol, ctx, inputs, grads, requests, inputs)


def refuse_placement(group2ctx: Placement) -> None:
    if group2ctx:
        raise Unsupported("group2ctx is not supported: an executor runs on one device")
