"""Finishing deferred initialization from a solved graph."""

from __future__ import annotations

from collections.abc import Container

from ..errors import DeferredInitBlocked
from ..ir.graph import Node, Value
from ..shapes.cells import Cell, Type, shape_text
from ..shapes.scope import Scope
from .weight import Weight


def deferred_weights(scope: Scope) -> list[tuple[Node, Type]]:
    return [
        (node, scope.types[Value(node)])
        for node, declaration in scope.declarations.items()
        if declaration.param is not None and node.binding is not None and node.binding._is_deferred()
    ]


def resolve_weights(scope: Scope, required: Container[object]) -> None:
    """Give each deferred parameter in `scope` its shape and values. Those in `required` must get them."""
    pending = deferred_weights(scope)
    scope.settle([found for node, found in pending if node.binding in required])
    for node, found in pending:
        if found.sizes is not None:
            node.binding._learn(found.sizes, [dim.step.id if dim.step else None for dim in found.dims])
    for node, found in pending:
        if node.binding in required and node.binding._is_deferred() and not found.is_known:
            raise _blocked(node.binding, node, found, scope)
    if scope.log and pending:
        scope.log.phase("initialize")
    for node, found in pending:
        if found.is_known:
            node.binding._finish_deferred_init(found)


def _blocked(weight: Weight, node: Node, found: Type, scope: Scope) -> DeferredInitBlocked:
    axes = [axis for axis, dim in enumerate(found.dims) if dim.value is None]
    cells: list[Cell] = [found.dims[axis] for axis in axes] or [found.cell]
    stalled = list(dict.fromkeys(watcher.node for cell in cells for watcher in cell.watchers))
    stalled = stalled or [user for user in scope.nodes if Value(node) in user.inputs]
    what = f"axis {', '.join(map(str, axes))}" if axes else "the shape"
    param = weight._declaration().param
    assert param is not None
    message = (
        f"Deferred initialization failed: cannot work out {what} of {weight.name} {shape_text(found.sizes)}"
    )
    message += f", declared at {param.site}." if param.site else "."
    if bounded := [f"axis {axis} could be {found.dims[axis]}" for axis in axes if found.dims[axis].step]:
        message += f" Inference only shows that {' and '.join(bounded)}."
    if stalled:
        first = stalled[0]
        message += (
            f" Inference stops at {first.op.name} {first.name!r}{f' ({first.site})' if first.site else ''}."
        )
    return DeferredInitBlocked(
        f"{message} Declare the full shape.",
        graph=scope.log.id if scope.log else None,
        node=node.id,
        param=param,
        axes=axes,
        stalled=[each.id for each in stalled],
    )
