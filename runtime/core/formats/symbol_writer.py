"""Writing symbol JSON in the current dialect's form."""

from __future__ import annotations

import itertools
import json
from collections.abc import Sequence
from typing import Any

from ..dialect import dialect
from ..ir.graph import Graph, Node, Value, Variable, auxiliary_inputs, postorder
from ..ops.control_flow import WithSubgraphs
from ..ops.foreign import Opaque


def dumps(outputs: Sequence[Value]) -> str:
    stamp = {"mxnet_version": ["int", 20000 if dialect.gluon2 else 10901]}
    if dialect.gluon2:
        stamp["is_np_shape"] = ["int", 1]
    return json.dumps({**_document(postorder(outputs), outputs), "attrs": stamp}, indent=2)


def _document(nodes: Sequence[Node], outputs: Sequence[Value]) -> dict[str, Any]:
    index = {node: position for position, node in enumerate(nodes)}
    counts = (node.op.output_count + node.op.saved_count for node in nodes)
    return {
        "nodes": [_entry(node, index) for node in nodes],
        "arg_nodes": [index[node] for node in nodes if node.is_variable],
        "node_row_ptr": [0, *itertools.accumulate(counts)],
        "heads": [[index[value.node], value.output, 0] for value in outputs],
    }


def _entry(node: Node, index: dict[Node, int]) -> dict[str, Any]:
    op, extra = node.op, {}
    settings: dict[str, Any] = {} if node.is_variable else op.spelled()
    if isinstance(op, WithSubgraphs):
        parts = [_subgraph(graph, op.required_inputs(position)) for position, graph in enumerate(op.graphs)]
        extra["subgraphs"] = [document for document, _ in parts]
        settings = op.file_attributes([feeds for _, feeds in parts])
    elif isinstance(op, Opaque):
        extra = {"subgraphs": json.loads(op.stored_subgraphs)} if op.stored_subgraphs else {}
    elif op.variadic:
        settings["num_args"] = len(node.inputs)
    attrs = {key: str(value) for key, value in sorted({**settings, **node.attrs}.items())}
    mutated = auxiliary_inputs(node)
    inputs = [[index[value.node], value.output, int(value in mutated)] for value in node.inputs]
    return {
        "op": op.name,
        "name": node.name,
        **({"attrs": attrs} if attrs else {}),
        "inputs": inputs,
        **extra,
    }


def _subgraph(graph: Graph, required: Sequence[int]) -> tuple[dict[str, Any], list[int]]:
    """The subgraph with variables where it was cut, and the input that feeds each variable."""
    variables = [Node(Variable(), (), f"{value.name}-{index}") for index, value in enumerate(graph.inputs)]
    twins = graph.rewrite(replacing={value: Value(node) for value, node in zip(graph.inputs, variables)})
    outputs = [twins[value] for value in graph.outputs]
    nodes = postorder([*outputs, *(Value(variables[index]) for index in required)])
    position = {node: index for index, node in enumerate(variables)}
    return _document(nodes, outputs), [position[node] for node in nodes if node.is_variable]
