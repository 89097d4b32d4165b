"""Rewriting a graph so that MXNet can load it. Its results stay the same."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir.dtypes import is_half
from ..ir.graph import Graph, Node, Value
from ..ir.op import lookup
from ..ops.control_flow import Cond, Foreach, WhileLoop
from ..ops.fused_regions import Region


def loadable(graph: Graph, remove_amp_cast: bool) -> Graph:
    remove_amp_cast = remove_amp_cast and not _needs_casts(graph)
    heads = {value.node for value in graph.outputs}  # Their casts decide the outputs' dtypes, and stay.

    def change(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
        if remove_amp_cast and node.op.name in ("amp_cast", "amp_multicast") and node not in heads:
            return inputs
        if not node.op.subgraphs:
            return None
        bodies = [body.rewritten(change) for body in node.op.subgraphs]
        if isinstance(node.op, Region):
            if node.op.runs_in_mxnet:
                return None
            return inlined(node, bodies[0], inputs)
        return _control_flow(node, bodies, inputs)

    return graph.rewritten(change)


def _needs_casts(graph: Graph) -> bool:
    """Whether weights are stored in the precision that the data is cast to, and would no longer match it."""
    stored = {value.node.op.given.get("dtype") for value in graph.inputs}
    targets = {node.op.given["dtype"] for node in graph.nodes if node.op.name == "amp_cast"}
    return any(map(is_half, targets & stored))


def inlined(region: Node, body: Graph, inputs: Sequence[Value]) -> list[Value]:
    """The plain ops of a region."""
    heads = {value.node for value in body.outputs}

    def keep_output_name(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
        return node.copy(inputs=inputs, name=region.name).outputs if heads == {node} else None

    twins = body.rewrite(keep_output_name, dict(zip(body.inputs, inputs)))
    return [twins[value] for value in body.outputs]


def _control_flow(node: Node, bodies: list[Graph], inputs: Sequence[Value]) -> Sequence[Value]:
    op, start, unused = node.op, 0, []
    if isinstance(op, Foreach | WhileLoop):
        # MXNet knows only the variables that a body reads, so it also emits the others, for nobody.
        body, start = bodies[-1], op.num_out_data
        needed = body.inputs if isinstance(op, Foreach) else [body.inputs[index] for index in op.variables]
        unused = [value for value in needed if value not in body.uses and value not in body.outputs]
        bodies[-1] = Graph([*body.outputs[:start], *unused, *body.outputs[start:]], body.inputs)
        op = op.replace(num_out_data=start + len(unused), graphs=tuple(bodies))
    if isinstance(op, WhileLoop | Cond):
        bodies[0] = _as_float(bodies[0])
    outputs = node.copy(op.replace(graphs=tuple(map(_with_own_outputs, bodies))), inputs).outputs
    return outputs[:start] + outputs[start + len(unused) :]


def _as_float(condition: Graph) -> Graph:
    """MXNet cannot branch on a bool, which is what `mx.np` comparisons give."""
    (value,), cast = condition.outputs, lookup("Cast")(dtype="float32")
    if value.node.op == cast and value not in condition.inputs:
        return condition
    return Graph(Node(cast, [value], f"{value.name}_float").outputs, condition.inputs)


def _with_own_outputs(body: Graph) -> Graph:
    """MXNet needs the outputs of a subgraph to differ from each other and from its inputs."""
    taken, outputs = set(body.inputs), []
    for index, value in enumerate(body.outputs):
        is_taken = value in taken
        outputs.append(
            Value(Node(lookup("_copy")(), [value], f"{value.name}_copy{index}")) if is_taken else value
        )
        taken.add(value)
    return Graph(outputs, body.inputs)
