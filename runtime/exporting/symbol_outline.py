"""The block structure of a symbol file or a Module, for PyTorch export."""

from __future__ import annotations

import dataclasses
from typing import Literal

from ..core.ir.graph import Graph, Value
from ..core.pytorch.outline import Call, Outline, Owner, Parameter, Stored
from ..core.shapes.scope import Scope
from ..core.trace.pytrees import SLOT
from .example_inputs import data_inputs, is_label, is_weight, made_up
from .recovered_outline import Recover, Recovery
from .sources import Source, of_symbol


def completed(source: Source) -> tuple[Source, bool]:
    """With every variable an input or a weight. True if the weights had to be made up, for want of a file."""
    model, graph = source.model, Graph(source.model.outputs)
    left = [
        x
        for x in graph.inputs
        if x not in model.weights and x not in model.inputs.values() and not is_label(graph, x)
    ]
    if not left:
        return source, False
    with model.aside():
        types = model.solve(model.shapes).types
    arrays = dict(model.weights.values())
    invented = [] if arrays else [value for value in left if is_weight(graph, value)]
    arrays |= {x.name: made_up(graph, x, types[x].sizes or (), types[x].dtype.value) for x in invented}
    others = {value.name: types[value].sizes or () for value in left if value not in invented}
    used = {value.name for value in graph.inputs}
    shapes = {name: shape for name, shape in model.shapes.items() if name in used}
    shapes |= {name: others[name] for name in data_inputs(graph, arrays) if name in others}
    dtypes = {value.name: types[value].dtype.value for value in graph.inputs}
    whole = of_symbol(graph, arrays, shapes, dtypes, source.examples)
    return dataclasses.replace(
        whole, frozen=source.frozen, is_cut=source.is_cut, dropped=source.dropped
    ), bool(invented)


def symbol_outline(source: Source, scope: Scope, recover: Recover) -> Outline:
    model, graph = source.model, Graph(source.model.outputs)

    def role(value: Value) -> Literal["trained", "frozen", "buffer"]:
        if value in graph.auxiliary or model.weights[value][1].dtype.kind != "f":
            return "buffer"
        return "frozen" if value.name in source.frozen or multiplier(value, "lr") == 0 else "trained"

    stored = {
        value: Stored(value, name, array, role(value)) for value, (name, array) in model.weights.items()
    }
    root = Call(Owner("Model", "recovered"), None)
    recovery = Recovery(root, graph.nodes, stored, scope, recover)
    parameters = [Parameter(name, SLOT) for name in model.inputs]
    result = SLOT if len(model.outputs) == 1 else (SLOT,) * len(model.outputs)
    return Outline(
        root, recovery.order, recovery.calls, stored, parameters, list(model.inputs.values()), result
    )


def multiplier(value: Value, kind: Literal["lr", "wd"]) -> float:
    """A weight's factor on the learning rate or the weight decay."""
    if (found := getattr(value.node.binding, f"{kind}_mult", None)) is not None:
        return found
    try:
        return float(value.node.attrs.get(f"__{kind}_mult__", 1))
    except ValueError:
        return 1
