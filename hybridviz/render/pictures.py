"""A run as a picture."""

from __future__ import annotations

import os
from collections.abc import Sequence

import graphviz
import pygraphviz

from ..diagnose import Finding
from ..errors import InputError
from ..replay import Log, main_graph, shape_text
from ..saving import save


def render(
    log: Log, findings: Sequence[Finding], path: str | os.PathLike[str], at: int | None = None
) -> None:
    if (graph := main_graph(log)) is None:
        raise InputError("the run recorded no graph")
    dot = graphviz.Digraph(node_attr={"shape": "box"})
    for node in graph.nodes.values():
        if node.param is None and (at is None or node.position <= at):
            dot.node(
                str(node.id), graphviz.escape(f"{node.title} {shape_text(log.shape(node.outputs[0], at))}")
            )
            dot.edges((str(value.node.id), str(node.id)) for value in node.inputs if not value.node.param)
    save(path, pygraphviz.AGraph(string=dot.source).draw(format="svg", prog="dot"))
