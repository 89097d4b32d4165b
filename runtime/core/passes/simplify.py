"""What a graph need not compute on every call: repeats, constants, and copies that nobody sees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..ir.graph import Graph, Node, Value
from ..ir.op import Op, defines
from .judging import Change, TypedGraph, Verdict, accept


def is_pure(op: Op) -> bool:
    """Whether its outputs follow from its inputs alone, and computing them changes nothing else."""
    acts = op.is_random or op.reads_train_mode or op.auxiliary or defines(type(op), "launch")
    return not acts and not op.subgraphs


def constants(graph: Graph) -> set[Node]:
    """The nodes that no input reaches."""
    found: set[Node] = set()
    for node in graph.nodes:
        if node.inputs and node.inputs[0].node not in found:
            continue
        if all(value.node in found for value in node.inputs) and is_pure(node.op) and not node.op.is_dynamic:
            found.add(node)
    return found


def common_subexpressions(graph: TypedGraph) -> Change:
    """Outputs stay, as their names are part of the model."""
    outputs = {value.node for value in graph.outputs}
    firsts: dict[Any, Node] = {}

    def change(node: Node, inputs: tuple[Value, ...]) -> tuple[Sequence[Value], Verdict | None] | None:
        if not is_pure(node.op):
            return None
        key = node.op, repr(node.op.given), inputs  # -0.0 equals 0.0
        if (first := firsts.get(key)) and node not in outputs:
            return first.outputs, accept("common-subexpression", "it repeats `{first}`", first=first.name)
        kept = node if inputs == node.inputs else node.copy(inputs=inputs)
        firsts.setdefault(key, kept)
        return None if kept is node else (kept.outputs, None)

    return change


def dead_code(graph: TypedGraph) -> Change:
    """What no output needs is in no graph to begin with. That leaves ops which change nothing."""
    outputs = {value.node for value in graph.outputs}

    def change(node: Node, inputs: tuple[Value, ...]) -> tuple[Sequence[Value], Verdict] | None:
        if node.op.name not in ("_copy", "Cast") or node in outputs:
            return None
        before, after = graph.dtype(node.inputs[0]), graph.dtype(Value(node))
        # A state may be overwritten before the copy's reader runs.
        if (node.op.name == "Cast" and (before is None or before != after)) or node.inputs[
            0
        ] in graph.auxiliary:
            return None
        return inputs, accept("dead-code", "it changes nothing, and is left out")

    return change
