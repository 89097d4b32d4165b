"""Flow rules for the attributes and elements of objects whose class is the user's."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .call_targets import method_of, with_bases
from .libraries import argument, positional
from .refs import Frame, Path, Ref, Step, field_of
from .syntax import DEFINITIONS, arguments_in, is_stored, variable_name
from .variables import bound, changed
from .walk import Rules, Walker

_COMPUTED_BY_ARRAYS = ("shape", "size", "T", "ndim", "dtype")
_GIVING_ELEMENTS = ("__getitem__", "next", "__next__", "__iter__")


def part_of_object(flow: Walker, ref: Ref, cls: ast.ClassDef) -> Iterator[Step]:
    """`ref` is `cls`, or a call of it."""
    this = ref.whole if isinstance(ref.node, ast.Call) else None
    if (name := field_of(ref.path)) is not None:
        if this and (given := _dataclass_argument(flow, ref, cls, name)):
            yield given, True
        else:
            yield from _member(flow, cls, this, name, ref.path[1:])
    elif ref.path:
        if method := method_of(flow, cls, *_GIVING_ELEMENTS):
            path = ref.path if method.name == "__iter__" else ref.path[1:]
            yield from ((each, True) for each in flow.results(Frame(method, None, this, ()), path))
    elif this:
        yield from _whole_object(flow, this, cls)


def _whole_object(flow: Walker, this: Ref, cls: ast.ClassDef) -> Iterator[Step]:
    yield from ((this.at(each), False) for each in arguments_in(this.node))
    for owner in with_bases(flow, cls):
        for name, nodes in flow.program.members(owner).items():
            if any(map(is_stored, nodes)):
                yield this.part(("attr", name)), False


def _dataclass_argument(flow: Walker, call: Ref, cls: ast.ClassDef, name: str) -> Ref | None:
    body = [statement for owner in reversed(with_bases(flow, cls)) for statement in owner.body]
    fields = [variable_name(each.target) for each in body if isinstance(each, ast.AnnAssign)]
    if name not in fields or method_of(flow, cls, "__init__"):
        return None
    given, rest = argument(call.node, None, name), call.path[1:]
    return call.at(given, *rest) if given else positional(call, fields.index(name), *rest)


def _member(flow: Walker, cls: ast.ClassDef, this: Ref | None, name: str, path: Path) -> Iterator[Step]:
    """All that the class does with the attribute, and its bases too, as far as one that defines it."""
    for owner in with_bases(flow, cls):
        mentions = flow.program.members(owner).get(name, [])
        for node in mentions:
            method, frame = flow.program.definition_of(node), None
            if method and flow.program.holds(owner, method):
                is_constructor = method.name == "__init__" and owner is cls
                frame = Frame(method, this if is_constructor else None, this)
            yield from _mention(flow, Ref(node, frame, path))
        if any(is_stored(node) or isinstance(node, DEFINITIONS) for node in mentions):
            return


def _mention(flow: Walker, ref: Ref) -> Iterator[Step]:
    node = ref.node
    if not isinstance(node, DEFINITIONS):
        yield from bound(flow, ref, node) if is_stored(node) else changed(flow, ref, node)
    elif ref.frame and any("property" in ast.unparse(each) for each in node.decorator_list):
        yield from ((each, True) for each in flow.results(ref.frame, ref.path))
    else:
        yield ref, True


def _class(flow: Walker, ref: Ref) -> Iterator[Step]:
    if ref.path:
        yield from part_of_object(flow, ref, ref.node)


def _attribute(flow: Walker, ref: Ref) -> Iterator[Step]:
    owner, step = ref.node.value, ("attr", ref.node.attr)
    part = ref.at(owner, step, *ref.path)
    if ref.node.attr in _COMPUTED_BY_ARRAYS and all(step in each.path for each in flow.makers(part)):
        yield ref.at(owner), False  # No class of the user's sets it.
    else:
        yield part, True


RULES: Rules = {ast.ClassDef: _class, ast.Attribute: _attribute}
