"""Runs an op's shape relation on a lineage record, to find the inputs and settings that decide a size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from runtime.core import ops, record  # noqa: F401  (registers the ops)
from runtime.core.errors import MXNetError
from runtime.core.ir import graph as ir
from runtime.core.ir.op import REGISTRY
from runtime.core.shapes.declarations import Declaration
from runtime.core.shapes.scope import Scope
from runtime.core.shapes.solver import Default, Solver

from ..replay import Lineage


class Decision(NamedTuple):
    """The formula, inputs and setting that decide one size or dtype of an op's output.

    `inputs` are parents with their axes, None for a dtype. `setting` names an attribute that decides.
    """

    formula: str
    inputs: list[tuple[Lineage, int | None]]
    setting: str | None


def decision_of(made: Lineage, axis: int | None) -> Decision | None:
    """No axis asks about the dtype. None if the op cannot be made again from the log."""
    variables = {ir.Node(ir.Variable(), (), "input"): each for each in made.parents}
    scope = Scope(solver=Solver(check_dtypes=False))
    try:
        with record.paused():
            op = REGISTRY[made.op](**{key: _tuples(each) for key, each in made.attrs.items()})
            for variable, parent in variables.items():
                scope.declare(
                    variable, Declaration(parent.shape, np.dtype(parent.dtype) if parent.dtype else None)
                )
            scope.add(node := ir.Node(op, [ir.Value(each) for each in variables], made.op))
            outputs = [scope.types[each] for each in node.outputs]
            scope.settle(outputs, Default.BROADCAST)
    except (MXNetError, LookupError, TypeError, ValueError):
        return None
    output = next((each for each in outputs if each.sizes == made.shape), None)
    step = (output.dtype if axis is None else output.dims[axis]).step if output else None
    if step is None or str(step.low) != str(made.dtype if axis is None else step.high):
        return None
    while step.rule != "attribute" and len(same := [x for x in step.premises if x.low == step.low]) > 0:
        if step.formula and len(step.premises) > 1 and step.rule != "equal":
            break
        step = same[0]
    if step.rule == "attribute":
        return Decision("", [], step.formula)
    inputs, stack = [], [step]
    while stack:
        if (each := stack.pop()).node in variables:
            cells = [dim.id for dim in scope.types[ir.Value(each.node)].dims]
            inputs.append((variables[each.node], cells.index(each.cell) if each.cell in cells else None))
        else:
            stack += reversed(each.premises)
    return Decision(step.formula, list(dict.fromkeys(inputs)), None)


def _tuples(value: object) -> object:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
