"""Pinning an input's axis in a symbol file, so that any other size raises an error.

A pin splits the axis into (size, 1) and merges it again, so every reader enforces it. MXNet checks a split,
but takes a plain size in a Reshape on trust.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..ir.graph import Graph, Node, Value
from ..ops.reshape import Reshape

_MARK = "__frozen_axis__"
_KEEP, _KEEP_THE_REST, _MERGE, _SPLIT = 0, -2, -3, -4


def pinned(graph: Graph, sizes: Mapping[tuple[Value, int], int]) -> Graph:
    """`sizes` has the one size that is allowed for each (input, axis)."""
    checked: dict[Value, Value] = {}
    for (value, axis), size in sizes.items():
        name, before = f"{value.name}_axis{axis}_frozen_at_{size}", [_KEEP] * axis
        split = Reshape(shape=(*before, _SPLIT, size, 1, _KEEP_THE_REST))
        merge = Reshape(shape=(*before, _MERGE, _KEEP_THE_REST))
        inner = Node(split, [checked.get(value, value)], name, attrs={_MARK: str(axis)})
        checked[value] = Value(Node(merge, inner.outputs, f"{name}_merged", attrs={_MARK: str(axis)}))
    twins = graph.rewrite(replacing=checked)
    return Graph([value if value in checked else twins[value] for value in graph.outputs], graph.inputs)


def pinned_axes(graph: Graph) -> set[tuple[Value, int]]:
    found = set()
    for node in graph.nodes:
        if (axis := node.attrs.get(_MARK, "")).isdecimal():
            source = Value(node)
            while _MARK in source.node.attrs and source.node.inputs:
                source = source.node.inputs[0]
            found.add((source, int(axis)))
    return found
