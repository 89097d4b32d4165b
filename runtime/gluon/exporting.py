"""`HybridBlock.export`: a traced block as a Symbol, and as symbol and parameter files."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.eager.tensor import Tensor
from ..core.errors import Unsupported
from ..core.formats.files import PathLike
from ..core.formats.size_checks import pinned
from ..core.ir.graph import Graph, Value
from ..core.passes.partition import named_like
from ..core.record.policy import permits
from ..core.shapes.declarations import Declaration
from ..core.trace.plan import FinishedTrace, Plan
from ..frontend.namespace import ND, namespace_for
from ..symbol.symbol import Symbol
from .block_protocols import BlockLike
from .loaded_graph import Exported, write_export
from .portable_graph import Portable, all_nodes, lowered


def as_symbols(
    finished: FinishedTrace, plan: Plan, inputs: Sequence[Declaration]
) -> tuple[list[Symbol], Symbol]:
    facade = namespace_for(True, any(plan.skeleton[1])).facade
    portable = Portable(finished, inputs)
    graph = portable.graph if plan.graph is plan.unpartitioned else lowered(plan.graph, finished, inputs)
    outputs = named_like(pinned(graph, portable.frozen).outputs, plan.unpartitioned.outputs)
    return [facade._from_values([value]) for value in finished.inputs], facade._from_values(outputs)


def _unique_names(block: BlockLike, graph: Graph) -> dict[Value, str]:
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
    block: BlockLike,
    path: PathLike | None,
    epoch: int,
    remove_amp_cast: bool,
    finished: FinishedTrace,
    plan: Plan,
    inputs: Sequence[Declaration],
) -> Exported:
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
    return write_export(symbol, arrays, path, epoch, remove_amp_cast)
