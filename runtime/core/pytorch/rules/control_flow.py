"""Loops, branches and fused regions."""

from __future__ import annotations

from collections.abc import Sequence

from ...export.refusals import Refusal
from ...export.rule_table import names_of
from ...ops.control_flow import Cond, Foreach, WhileLoop
from ...ops.custom import Function
from ...ops.fused_regions import Region
from ..code import Code, Local, infix, named, torch
from ..functions import function_call
from ..tensors import Tensor
from ..translator import Translator
from .table import rule, support


@rule(names_of(Region), typed=True)
def region(b: Translator, op: Region, *inputs: Tensor) -> list[Tensor]:
    return b.inline(op.graphs[0], inputs)


def _variables(b: Translator, starts: Sequence[Tensor], name: str) -> list[Tensor]:
    made = [b.emit("assign", each, Local(name)).targets[0] for each in starts]
    return [b.tensor(Code(local), x.example, x.numpy_dtype) for local, x in zip(made, starts)]


def _assign_all(b: Translator, variables: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """Through copies where one value is another of the variables."""
    places = [each.part for each in variables]
    held = [Code(*b.emit("assign", x, Local()).targets) if x.part in places else x for x in values]
    for place, value in zip(places, held):
        assert isinstance(place, Local)
        b.emit("assign", value, place)


def _lists(b: Translator, count: int) -> list[Local]:
    return [b.emit("assign", [], Local("outputs", is_tensor=False)).targets[0] for _ in range(count)]


def _append_all(b: Translator, lists: Sequence[Local], values: Sequence[Tensor]) -> None:
    for place, value in zip(lists, values):
        b.emit("effect", Code(place).append(value), place)


@rule("_foreach", typed=True)
def foreach(b: Translator, op: Foreach, *inputs: Tensor) -> list[Tensor]:
    data, starts, rest = op._split(inputs)
    states, lists = _variables(b, starts, "state"), _lists(b, op.num_out_data)
    sources = [x.unsqueeze(1) if x.rank == 1 and op.legacy else x for x in data]
    loop = b.emit(
        "for", Code("zip")(*sources, strict=True) if data[1:] else sources[0], *(Local("step") for _ in data)
    )
    shapes = [x.example[1:] or (1,) * op.legacy for x in data]
    steps = [b.tensor(Code(step), shape, x.numpy_dtype) for step, shape, x in zip(loop.targets, shapes, data)]
    with b.inside(loop.body):
        made = b.inline(op.graphs[0], [*steps, *states, *rest])
        _append_all(b, lists, made)
        _assign_all(b, states, made[len(lists) :])
    count = data[0].example[0]
    stacked = [
        b.tensor(torch.stack(Code(each)), (count, *x.example), x.numpy_dtype) for each, x in zip(lists, made)
    ]
    return [*stacked, *states]


@rule("_while_loop", typed=True)
def while_loop(b: Translator, op: WhileLoop, *inputs: Tensor) -> list[Tensor]:
    states, lists = (
        _variables(b, [inputs[place] for place in op.variables], "state"),
        _lists(b, op.num_out_data),
    )
    changed = dict(zip(op.variables, states))
    current = [changed.get(place, each) for place, each in enumerate(inputs)]
    most, going = named(op.max_iterations, "max_iterations"), Local("going", is_tensor=False)
    count = b.emit("assign", 0, Local("count", is_tensor=False)).targets[0]
    b.emit("assign", b.inline(op.graphs[0], current)[0], going)
    loop = b.emit("while", infix(Code(count) < most, "and", Code(going)))
    with b.inside(loop.body):
        made = b.inline(op.graphs[1], current)
        _append_all(b, lists, made)
        _assign_all(b, states, made[len(lists) :])
        b.emit("assign", Code(count) + 1, count)
        b.emit("assign", b.inline(op.graphs[0], current)[0], going)
    stacked = []
    for place, x in zip(lists, made):
        code = support("stack_padded")(
            Code(place), most, x.example, torch.empty(0, **b.placed(x.numpy_dtype))
        )
        stacked.append(b.tensor(code, (op.max_iterations, *x.example), x.numpy_dtype))
    return [*stacked, *states]


@rule("_cond", typed=True)
def cond(b: Translator, op: Cond, *inputs: Tensor) -> list[Tensor]:
    branch = b.emit("if", b.inline(op.graphs[0], inputs)[0])
    results = [Local() for _ in range(op.output_count)]
    for body, graph in zip((branch.body, branch.orelse), op.graphs[1:]):
        with b.inside(body):
            made = b.inline(graph, inputs)
            for result, value in zip(results, made):
                b.emit("assign", value, result)
    return [b.tensor(Code(result), x.example, x.numpy_dtype) for result, x in zip(results, made)]


@rule("_function")
def function(b: Translator, op: Function, *inputs: Tensor) -> list[Code]:
    graphs = b.outline.functions.get(b.node, "it runs Python code")  # type: ignore[arg-type]
    if isinstance(graphs, str):
        raise Refusal(graphs)
    return function_call(b, op.label, graphs, inputs)
