"""Writing symbol JSON in the current dialect's form."""

from __future__ import annotations

import itertools
import json
from collections.abc import Sequence

from ..compat.dialect import dialect
from ..ir.graph import Graph, Node, Value, Variable, auxiliary_inputs, postorder
from ..ir.op import Op
from ..ops.control_flow import WithSubgraphs
from ..ops.custom import Opaque
from ..ops.fused_products import FusedProduct
from ..ops.quantized_regions import QuantizedRegion
from .for_mxnet import loadable
from .symbol_reader import BARE_USER_ATTRIBUTES


def dumps(outputs: Sequence[Value], remove_amp_cast: bool = False) -> str:
    graph = loadable(Graph(outputs), remove_amp_cast)
    stamp = {"mxnet_version": ["int", 20000 if dialect.gluon2 else 10901]}
    if dialect.np_shape:
        stamp["is_np_shape"] = ["int", 1]
    return json.dumps({**_document(postorder(graph.outputs), graph.outputs), "attrs": stamp}, indent=2)


def _document(nodes: Sequence[Node], outputs: Sequence[Value]) -> dict[str, object]:
    index = {node: position for position, node in enumerate(nodes)}
    counts = (node.op.output_count + node.op.saved_count for node in nodes)
    return {
        "nodes": [_entry(node, index) for node in nodes],
        "arg_nodes": [index[node] for node in nodes if node.is_variable],
        "node_row_ptr": [0, *itertools.accumulate(counts)],
        "heads": [[index[value.node], value.output, 0] for value in outputs],
    }


def _entry(node: Node, index: dict[Node, int]) -> dict[str, object]:
    op, extra = node.op, {}
    settings: dict[str, object] = {} if node.is_variable else dict(op.spelled())
    if isinstance(op, WithSubgraphs):
        parts = [_subgraph(graph) for graph in op.graphs]
        extra["subgraphs"] = [document for document, _ in parts]
        settings = dict(op.file_attributes([feeds for _, feeds in parts]))
    elif isinstance(op, QuantizedRegion):
        extra, settings = {"subgraphs": [_subgraph(op.body)[0]]}, dict(op.file_attributes())
    elif isinstance(op, Opaque | FusedProduct):
        extra = {"subgraphs": json.loads(op.stored_subgraphs)} if op.stored_subgraphs else {}
    elif op.variadic and op.spells_num_args:
        settings["num_args"] = len(node.inputs)
    elif op.name in ("_zeros", "_ones", "_full"):
        settings.setdefault("dtype", "float32")  # Left out, 2.0 would try to infer it.
    attrs = {key: str(value) for key, value in sorted({**settings, **_user_attributes(node)}.items())}
    mutated = set(auxiliary_inputs(node))
    inputs = [[index[value.node], value.output, int(value in mutated)] for value in node.inputs]
    return {
        "op": _name_in_files(op),
        "name": node.name,
        **({"attrs": attrs} if attrs else {}),
        "inputs": inputs,
        **extra,
    }


def _name_in_files(op: Op) -> str:
    """2.0 renamed the fused ops and all `_np_` ops but one, and cannot load their old names."""
    renamed = op.name.replace("_np_", "_npi_", 1).replace("_sg_mkldnn_", "_sg_onednn_")
    return renamed if dialect.gluon2 and renamed in op.aliases and op.name != "_np_reshape" else op.name


def _user_attributes(node: Node) -> dict[str, str]:
    """On an op, a key without double underscores would be read as one of its settings."""
    return {
        key
        if key.startswith("__") or (node.is_variable and key not in BARE_USER_ATTRIBUTES)
        else f"__{key}__": value
        for key, value in node.attrs.items()
    }


def _subgraph(graph: Graph) -> tuple[dict[str, object], list[int]]:
    """The subgraph with variables where it was cut, and the input that feeds each variable."""
    taken, variables = {node.name for node in graph.nodes}, []
    for index, value in enumerate(graph.inputs):
        name = value.name
        while name in taken:  # Only then, so that saving a loaded graph changes no name.
            name = f"{name}-{index}"
        taken.add(name)
        variables.append(Node(Variable(), (), name))
    twins = graph.rewrite(replacing={value: Value(node) for value, node in zip(graph.inputs, variables)})
    outputs = [twins[value] for value in graph.outputs]
    nodes = postorder(outputs)
    position = {node: index for index, node in enumerate(variables)}
    return _document(nodes, outputs), [position[node] for node in nodes if node.is_variable]
