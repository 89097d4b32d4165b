"""Turns a solver conflict into an exception whose message names the cause, even with no recorder."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..errors import DtypeConflict, IndexOutOfRange, MXNetError, ShapeConflict
from ..ir.graph import Node, Value
from .cells import Cell, Dim, ShapeCell, Step, Type, shape_text
from .declarations import Declaration
from .solver import Clash

_ERRORS = {"dtype": DtypeConflict, "index": IndexOutOfRange}


def conflict_error(
    clash: Clash, types: Mapping[Value, Type], declarations: Mapping[Node, Declaration], graph: int | None
) -> MXNetError:
    node = clash.node
    inputs = {name: types[value] for name, value in zip(node.input_names(), node.inputs)}
    if node.is_variable:
        inputs = {node.name: types[Value(node)]}
    # Operands often share a dim, so the second of two cells is looked for from the last input on.
    orders = [inputs, dict(reversed(inputs.items())) if len(inputs) == 2 else inputs]
    names = [_name_of(cell, orders[index == 1]) for index, cell in enumerate(clash.cells)]
    problem = re.sub(r"\{(\d+)\}", lambda match: names[int(match[1])], clash.problem)
    title = node.op.name if node.name == node.op.name else f"{node.op.name} {node.name!r}"
    lines = [f"{title}{f' at {node.site}' if node.site else ''}: {problem}"]
    if inputs:
        lines.append(
            "  input shapes: " + ", ".join(f"{n} {shape_text(t.sizes)}" for n, t in list(inputs.items())[:8])
        )
    for cell in clash.cells[:2]:
        if cell.step and (source := deciding_step(cell.step)).node is not node:
            lines.append(f"  {cell.step.low} comes from {_describe(source, declarations)}")
    return _ERRORS.get(clash.kind, ShapeConflict)(
        "\n".join(lines),
        graph=graph,
        node=node.id,
        op=node.op.name,
        kind=clash.kind,
        problem=problem,
        divisor=clash.divisor,
        cells=[cell.id for cell in clash.cells],
        steps=[cell.step.id if cell.step else None for cell in clash.cells],
    )


def deciding_step(step: Step) -> Step:
    """The earliest step in the chain that already had this value."""
    while len(step.premises) == 1 and step.premises[0].low == step.low:
        step = step.premises[0]
    return step


def _describe(step: Step, declarations: Mapping[Node, Declaration]) -> str:
    node, site = step.node, step.node.site
    if declaration := declarations.get(node):
        if declaration.param:
            site = declaration.param.site
        elif declaration.origin:
            site = declaration.origin.dtype if step.high is None else declaration.origin.shape
    elif node.frame and node.frame.block.method is None:
        site = node.frame.block.site
    return node.name + (f", {step.formula}" if step.formula else "") + (f" ({site})" if site else "")


def _name_of(cell: Cell, inputs: Mapping[str, Type]) -> str:
    for name, each in inputs.items():
        if cell is each.cell or cell is each.dtype:
            return name
        if cell in each.dims:
            return f"axis {each.dims.index(cell)} of {name}"
    if not isinstance(cell, Dim):
        return "the shape that is needed" if isinstance(cell, ShapeCell) else "the dtype that is needed"
    if cell.step is None or not cell.step.formula:
        return "the size that is needed"
    return cell.step.formula if cell.step.rule == "attribute" else f"the size {cell.step.formula}"
