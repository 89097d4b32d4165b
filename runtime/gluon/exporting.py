"""A traced block as Symbols and as files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from ..core.compat.dialect import dialect
from ..core.eager.tensor import Tensor
from ..core.errors import Unsupported
from ..core.formats.files import together
from ..core.formats.size_checks import pinned
from ..core.ir.graph import Graph, Value
from ..core.passes.partition import named_like
from ..core.record.policy import permits
from ..core.shapes.scope import Declaration
from ..core.trace.plan import FinishedTrace, Plan
from ..frontend import array_files
from ..frontend.namespace import ND, namespace_for
from .portable_graph import Portable, all_nodes, lowered


def as_symbols(finished: FinishedTrace, plan: Plan, inputs: Sequence[Declaration]) -> tuple[list[Any], Any]:
    facade = namespace_for(True, any(plan.skeleton[1])).facade
    portable = Portable(finished, inputs)
    graph = portable.graph if plan.graph is plan.unpartitioned else lowered(plan.graph, finished, inputs)
    outputs = named_like(pinned(graph, portable.frozen).outputs, plan.unpartitioned.outputs)
    return [facade._from_values([value]) for value in finished.inputs], facade._from_values(outputs)


def _unique_names(block: Any, graph: Graph) -> dict[Value, str]:
    """What each parameter and constant is called in the files."""
    listed = {param: name for name, param in block.collect_params().items()}
    names: dict[Value, str] = {}
    taken = {value.name for value in graph.inputs if value.node.binding is None}
    for value in graph.inputs:
        if value.node.binding is not None:
            name = listed.get(value.node.binding, value.name)
            names[value] = name if name not in taken else f"{name}_{len(taken)}"
            taken.add(names[value])
    return names


def export(
    block: Any,
    path: Any,
    epoch: int,
    remove_amp_cast: bool,
    finished: FinishedTrace,
    plan: Plan,
    inputs: Sequence[Declaration],
) -> Any:
    # Regions are left out: what a backend fused is of no use to another reader.
    portable = Portable(finished, inputs)
    graph = Graph(pinned(portable.graph, portable.frozen).outputs)
    for node in all_nodes(graph):
        if node.op.is_internal:
            where = f" at {node.site}" if node.site else ""
            raise Unsupported(
                f"cannot export {node.name}{where}: MXNet's format has no op for it", made=node.site
            )
    if portable.cause:
        permits("size-frozen-in-export", site=portable.cause)
    names = _unique_names(block, graph)
    arrays = {}
    for value, name in names.items():
        source = value.node.binding
        if isinstance(source, Tensor):
            array = ND.wrap(source)
        else:
            array = source._reduce() if path is None else source._to_save()
        arrays[f"{'aux' if value in graph.auxiliary else 'arg'}:{name}"] = array
    twins = graph.rewrite(
        replacing={value: Value(value.node.copy(name=name)) for value, name in names.items()}
    )
    symbol = namespace_for(True, any(plan.skeleton[1])).facade._from_values([twins[v] for v in graph.outputs])
    if path is None:
        return symbol, arrays
    files = f"{os.fspath(path)}-symbol.json", f"{os.fspath(path)}-{epoch:04d}.params"
    with together():
        symbol.save(files[0], remove_amp_cast)
        array_files.save_weights(files[1], arrays)
    return files if dialect.gluon2 else None
