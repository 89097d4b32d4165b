"""The storage types of a graph's values and of their gradients, for allocating them before it runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..ir.graph import Graph, Node, Value
from ..ops.dense import Dot
from ..ops.gather import Embedding
from ..shapes.cells import Type
from .arrays import CSR, DENSE, ROW_SPARSE
from .kernels import find_form


def infer_stypes(graph: Graph, inputs: Sequence[str], types: Mapping[Value, Type]) -> dict[Value, str]:
    stypes = dict(zip(graph.inputs, inputs))
    for node in graph.nodes:
        given, result = [stypes[value] for value in node.inputs], getattr(node.op, "asked_stype", None)
        if set(given) - {DENSE} and all(value in types and types[value].is_known for value in node.inputs):
            found = find_form(node.op, given, [types[value].sizes or () for value in node.inputs])
            result = found[1] if found else result
        stypes.update(dict.fromkeys(node.outputs, result or DENSE))
    return stypes


def gradient_stypes(graph: Graph, stypes: Mapping[Value, str]) -> dict[Value, str]:
    """An input's gradient is sparse if every op that reads it gives a sparse one."""
    found: defaultdict[Value, set[str]] = defaultdict(set)
    for node in graph.nodes:
        for position, value in enumerate(node.inputs):
            found[value].add(_gradient_stype(node, position, stypes))
    return {value: found[value].pop() if len(found[value]) == 1 else DENSE for value in graph.inputs}


def _gradient_stype(node: Node, position: int, stypes: Mapping[Value, str]) -> str:
    op, given = node.op, [stypes[value] for value in node.inputs]
    if isinstance(op, Embedding):
        return ROW_SPARSE if position == 1 and op.is_sparse else DENSE
    if isinstance(op, Dot):
        is_table = position == 1 and given[0] == CSR and not (op.transpose_a or op.transpose_b)
        return ROW_SPARSE if is_table else DENSE
    keeps_storage = op.name == "_square_sum" or given[position] == stypes[node.outputs[0]]
    return given[position] if keeps_storage else DENSE
