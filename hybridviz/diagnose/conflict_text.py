"""The title and the facts of a shape conflict."""

from __future__ import annotations

import itertools

from ..replay import Log, Node, Step, shape_text
from ..replay.model import Sizes
from ..schema import events
from . import layer_arguments
from .chain_text import history

MAX_INPUTS = 6
_VERBS = {"add": "add", "sub": "subtract", "subtract": "subtract", "mul": "multiply", "multiply": "multiply"}
_VERBS |= {"div": "divide", "divide": "divide", "concat": "concatenate", "concatenate": "concatenate"}
_INPUT_NOUNS = {"in_channels": "input channels", "in_units": "input features", "input_size": "input features"}


def title_of(log: Log, node: Node, steps: list[Step], fields: events.Details) -> str:
    shapes = [log.shape(value) for value in node.inputs]
    loss = node.graph.call and node.graph.call.block
    if loss and loss.is_a("Loss") and loss.method is None and len(node.graph.inputs) == 2:
        prediction, label = (shape_text(log.shape(each.outputs[0])) for each in node.graph.inputs)
        return f"{loss.cls} cannot compare a prediction of {prediction} with a label of {label}"
    verb = _VERBS.get(node.op_title.lower().rpartition("_")[2])
    if verb and fields["kind"] == "equal" and len(steps) > 1:
        cells = [log.cells_of(value.shape_cell) or [] for value in node.inputs]
        pairs = itertools.permutations(range(len(cells)), 2)
        pair = next((p for p in pairs if steps[0].cell in cells[p[0]] and steps[1].cell in cells[p[1]]), ())
        sides = [shapes[index] or () for index in sorted(pair)]
        if sides:
            return (
                f"cannot {verb} {shape_text(sides[0])} and {shape_text(sides[1])}: {_differing(node, sides)}"
            )
    for step, other in zip(steps[:2], steps[1::-1]) if len(steps) > 1 and fields["kind"] == "equal" else ():
        param, dims = step.node.param, log.dims(step.node.outputs[0]) or []
        if (
            param
            and param.parent
            and step in dims
            and (keyword := layer_arguments.input_keyword(param, dims.index(step)))
        ):
            expected, got = (each.low * layer_arguments.groups_of(param) for each in (step, other))
            return f"{param.parent.path} expects {expected} {_INPUT_NOUNS[keyword]}, but gets {got}"
    return f"{node.layer.path if node.layer else node.title}: {fields['problem']}"


def _differing(node: Node, sides: list[Sizes]) -> str:
    rank, is_join = min(map(len, sides)), "concat" in node.op.lower()
    joined = int(node.attrs.get("dim", node.op == "Concat")) % rank if is_join else None
    pairs = enumerate(zip(sides[0][-rank:], sides[1][-rank:]))
    may_stretch = not is_join and ("broadcasts" in node.attrs or not node.op.startswith("elemwise"))
    axes = [i for i, pair in pairs if i != joined and pair[0] != pair[1] and not (may_stretch and 1 in pair)]
    numbers = [str(axis if len(sides[0]) == len(sides[1]) else axis - rank) for axis in axes]
    return f"axis {numbers[0]} differs" if len(numbers) == 1 else f"axes {' and '.join(numbers)} differ"


def facts_of(log: Log, node: Node, steps: list[Step]) -> list[tuple[str, str]]:
    named = list(zip(node.input_names, node.inputs))[:MAX_INPUTS]
    inputs = ", ".join(f"{name} {shape_text(log.shape(value))}" for name, value in named)
    facts = [(node.op_title, inputs)] if node.inputs else []
    return facts + [(f"why {step.text}", history(step)) for step in steps[:2]]
