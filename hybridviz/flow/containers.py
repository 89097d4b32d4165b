"""Flow rules for subscripts, container literals, comprehensions and conditional expressions."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .libraries import positional
from .numbers import evaluate, selector
from .refs import EACH, Frame, Ref, Step, field_of
from .syntax import SEQUENCES
from .walk import Rules, Walker, operands


def _subscript(flow: Walker, ref: Ref) -> Iterator[Step]:
    whole, index = ref.node.value, ref.node.slice
    step = () if isinstance(index, ast.Slice) else (selector(flow, ref.at(index)),)
    part = ref.at(whole, *step, *ref.path)
    # Indexing an array computes a new value. Indexing a container hands on what was put there.
    if not isinstance(index, ast.Tuple) and (ref.path or _leads_into_container(flow, part)):
        yield part, True
    else:
        yield ref.at(whole), False
    if not isinstance(index, ast.Constant):
        yield ref.at(index), False


def _leads_into_container(flow: Walker, part: Ref) -> bool:
    return any(len(each.path) < len(part.path) for each in flow.makers(part))


def _sequence(flow: Walker, ref: Ref) -> Iterator[Step]:
    if not ref.path:
        yield from operands(flow, ref)
    elif type(ref.path[0]) is int:
        if entry := positional(ref, ref.path[0], *ref.path[1:]):
            yield entry, True
    elif ref.path[0] == EACH:
        for each in ref.node.elts:
            is_spread = isinstance(each, ast.Starred)
            yield ref.at(each.value, *ref.path) if is_spread else ref.at(each, *ref.path[1:]), True


def _dict(flow: Walker, ref: Ref) -> Iterator[Step]:
    wanted, rest = field_of(ref.path), ref.path[1:]
    for key, value in reversed(list(zip(ref.node.keys, ref.node.values))):
        if wanted is None:
            yield ref.at(value, *rest), bool(ref.path)
        elif key is None and flow.has_key(ref.at(value), wanted):  # `**value`
            yield ref.at(value, *ref.path), True
            return
        elif key is not None and evaluate(flow, ref.at(key)) == wanted:
            yield ref.at(value, *rest), True
            return


def _comprehension(flow: Walker, ref: Ref) -> Iterator[Step]:
    if not ref.path:
        yield ref.at(ref.node.elt), False
        yield from ((ref.at(each.iter), False) for each in ref.node.generators)
    elif field_of(ref.path) is None:
        frame, (clause, *more) = ref.frame, ref.node.generators
        if type(ref.path[0]) is int and not more and not clause.ifs:  # one turn of the loop
            frame = Frame(clause, ref.whole, ref.this, (ref.at(clause.iter, ref.path[0]),))
        yield Ref(ref.node.elt, frame, ref.path[1:]), True


def _dict_comprehension(flow: Walker, ref: Ref) -> Iterator[Step]:
    yield ref.at(ref.node.value, *ref.path[1:]), bool(ref.path)
    yield from ((ref.at(each.iter), False) for each in ref.node.generators if not ref.path)


def _conditional(flow: Walker, ref: Ref) -> Iterator[Step]:
    node = ref.node
    test = evaluate(flow, ref.at(node.test))
    if test is None or test:
        yield ref.at(node.body, *ref.path), True
    if not test:
        yield ref.at(node.orelse, *ref.path), True
    yield ref.at(node.test), False


def _either(flow: Walker, ref: Ref) -> Iterator[Step]:
    yield from ((ref.at(each, *ref.path), True) for each in ref.node.values)


def _wrapped(flow: Walker, ref: Ref) -> Iterator[Step]:
    yield ref.at(ref.node.value, *ref.path), True


RULES: Rules = {
    ast.Subscript: _subscript,
    **dict.fromkeys(SEQUENCES, _sequence),
    ast.Dict: _dict,
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.GeneratorExp), _comprehension),
    ast.DictComp: _dict_comprehension,
    ast.IfExp: _conditional,
    ast.BoolOp: _either,
    ast.NamedExpr: _wrapped,
    ast.Await: _wrapped,
}
