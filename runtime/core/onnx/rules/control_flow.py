"""Loops, branches and fused regions."""

from __future__ import annotations

from collections.abc import Sequence

from ...export.refusals import Refusal
from ...export.rule_table import names_of
from ...export.sizes import Extent, are_same, varies
from ...ir.graph import Graph
from ...ir.size import concrete
from ...ops.control_flow import Cond, Foreach, LoopSlice, WhileLoop
from ...ops.fused_regions import Region
from ..terms import BOOL, INT64, Term
from ..translator import Translator
from .table import rule


@rule(names_of(Region), typed=True)
def region(b: Translator, op: Region, *inputs: Term) -> list[Term]:
    return b.inline(op.graphs[0], inputs)


def _step_of(data: Term, index: Term | int, legacy: bool) -> Term:
    step = data.at(0, index)
    return step.flat().shaped([1]) if data.ndim == 1 and legacy else step.shaped(data.shape[1:])


@rule("_loop_slice", typed=True)
def loop_slice(b: Translator, op: LoopSlice, data: Term) -> Term:
    """Only met when a size is read from a step."""
    return _step_of(data, 0, op.legacy)


def _outside(shape: Sequence[Extent | None], inputs: Sequence[Term]) -> list[Extent | None]:
    """`shape` with None for each size that only the body knows."""
    known = {id(size) for term in inputs for size in term.shape or ()}
    return [None if varies(size) and id(size) not in known else size for size in shape]


def _common(first: Sequence[Extent | None], second: Sequence[Extent | None]) -> list[Extent | None]:
    if len(first) != len(second):
        raise Refusal(f"one value has {len(first)} axes or {len(second)}, and ONNX needs to know which")
    return [a if are_same([a], [other]) else None for a, other in zip(first, second)]


def _truth(b: Translator, graph: Graph, inputs: Sequence[Term]) -> Term:
    return b.inline(graph, inputs)[0].astype(BOOL).reshape([]).shaped(())


@rule("_foreach", typed=True)
def foreach(b: Translator, op: Foreach, *inputs: Term) -> list[Term]:
    data, states, rest = op._split(inputs)
    steps, count = data[0].shape[0], op.num_out_data
    made: list[Term] = []

    def body(index: Term, *carried: Term) -> list[Term]:
        made[:] = b.inline(op.graphs[0], [*(_step_of(x, index, op.legacy) for x in data), *carried, *rest])
        return [*made[count:], *made[:count]]

    found = b.loop(steps, body, *states)
    stacked = [
        b.sized(term, [steps, *_outside(step.shape, inputs)], [steps, *step.shape])
        for term, step in zip(found[len(states) :], made)
    ]
    return [*stacked, *(term.shaped(start.shape) for term, start in zip(found, states))]


@rule("_while_loop", typed=True)
def while_loop(b: Translator, op: WhileLoop, *inputs: Term) -> list[Term]:
    (test, step), count, most = op.graphs, op.num_out_data, op.max_iterations
    starts = [inputs[place] for place in op.variables]
    shapes: list[list[Extent | None]] = [list(each.shape) for each in starts]

    def with_variables(terms: Sequence[Term]) -> list[Term]:
        changed = dict(zip(op.variables, terms))
        return [changed.get(place, term) for place, term in enumerate(inputs)]

    while True:  # A variable may change its shape. Each round lets more of its sizes vary.
        with b.inner() as body:
            b.input("step", INT64, ())
            b.input("going", BOOL, ())
            carried = [b.sized(b.input("state", x.dtype), n, x.shape) for x, n in zip(starts, shapes)]
            body.inputs[2:] = carried
            made = b.inline(step, with_variables(carried))
            for term in [_truth(b, test, with_variables(made[count:])), *made[count:], *made[:count]]:
                b.output(term)
        after = [_common(term.shape, shape) for term, shape in zip(made[count:], shapes)]
        if all(map(are_same, after, shapes)):
            break
        shapes = after
    dtypes = [term.dtype for term in body.outputs[1:]]
    found = b.emit_all("Loop", dtypes, b.lift(most, INT64), _truth(b, test, inputs), *starts, body=body)
    stacked = []
    for term, one in zip(found[len(starts) :], made):
        shape, done = _outside(one.shape, inputs), b.Shape(term).at(0, 0)
        if all(size is not None for size in shape):  # With no step at all, a runtime cannot tell.
            term = b.Reshape(term, [done, *shape], allowzero=1)
        padded = b.Pad(term, [*[0] * (one.ndim + 1), most - done, *[0] * one.ndim])
        stacked.append(b.sized(padded, [most, *shape], [most, *one.shape]))
    return [*stacked, *(b.sized(term, n, start.shape) for term, n, start in zip(found, shapes, starts))]


@rule("_cond", typed=True)
def cond(b: Translator, op: Cond, *inputs: Term) -> list[Term]:
    bodies = []
    for graph in op.graphs[1:]:
        with b.inner() as body:
            for term in b.inline(graph, inputs):
                b.output(term)
        bodies.append(body)
    pairs = list(zip(*(body.outputs for body in bodies)))
    shapes = [_outside(_common(first.shape, second.shape), inputs) for first, second in pairs]
    branches = {"then_branch": bodies[0], "else_branch": bodies[1]}
    found = b.emit_all("If", [first.dtype for first, _ in pairs], _truth(b, op.graphs[0], inputs), **branches)
    return [b.sized(term, shape, concrete(pair[0].shape)) for term, shape, pair in zip(found, shapes, pairs)]
