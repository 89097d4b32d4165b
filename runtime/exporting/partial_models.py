"""Exporting only the part of a model that leads to some of its inner values."""

from __future__ import annotations

import dataclasses
import functools
import shlex
from collections import Counter
from collections.abc import Sequence

from ..core.errors import BadArgument, suggestion
from ..core.export.model import Model
from ..core.ir.graph import Graph, Value
from .example_inputs import is_weight
from .sources import Source, run_graph

MAX_SUGGESTED = 8


def _by_name(graph: Graph) -> dict[str, Value]:
    """Of several with one name, the second is `name#2`."""
    counts, found = Counter[str](), {}
    for value in (value for node in graph.nodes for value in node.outputs):
        counts[value.name] += 1
        found[value.name + f"#{counts[value.name]}" * (counts[value.name] > 1)] = value
    return found


def cut_at(source: Source, names: Sequence[str]) -> Source:
    """A node's name stands for its first output."""
    known = _by_name(Graph(source.model.outputs))
    known = {value.node.name: value for value in reversed(known.values())} | known
    if stray := next((name for name in names if name not in known), None):
        raise BadArgument(f"the model computes nothing named {stray!r}.{suggestion(stray, known)}")
    model = dataclasses.replace(source.model, outputs=[known[name] for name in names])
    return dataclasses.replace(source, model=model, run=functools.partial(run_graph, model), is_cut=True)


def advice_on_sampling(model: Model) -> str:
    """How to export the network that gives a model's distribution; "" if it draws no samples from one."""
    graph = Graph(model.outputs)
    learned = {value for value in graph.inputs if value in model.weights or is_weight(graph, value)}
    drawn: set[Value] = set()
    edge: dict[Value, None] = {}
    for node in graph.nodes:
        if (node.op.is_random and not node.op.reads_train_mode) or not drawn.isdisjoint(node.inputs):
            drawn.update(node.outputs)
            edge |= {x: None for x in node.inputs if x in learned and x not in drawn and x.node.inputs}
        elif not learned.isdisjoint(node.inputs):
            learned.update(node.outputs)
    if not edge:
        return ""
    names = {value: name for name, value in _by_name(graph).items()}
    options = " ".join(f"--until {shlex.quote(names[value])}" for value in list(edge)[:MAX_SUGGESTED])
    return f"To export the network up to its first draws, and sample in your own code, add: {options}"
