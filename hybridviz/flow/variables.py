"""Flow rules for variables: bindings, changes in place, and imports."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from ..replay.sources import Placed
from .libraries import argument
from .numbers import selector
from .program import Mention
from .refs import EACH, Frame, Path, Ref, Step, field_of
from .syntax import DEFINITIONS, callee_name, is_loaded, is_stored, start_of
from .walk import Rules, Walker

# Methods that add elements, each with the way from its argument to one of those.
_GROWING: dict[str, Path] = {"append": (), "add": (), "insert": (), "extend": (EACH,)}
_CHANGING = frozenset({*_GROWING, "update", "bind", "cast", "reshape", "forward", "forward_backward"})


def _name(flow: Walker, ref: Ref) -> Iterator[Step]:
    program, use = flow.program, ref.node
    if is_stored(use) and not isinstance(program.parent(use), ast.AugAssign):
        yield from bound(flow, ref, use)
        return
    scope, bindings = program.lookup(use)
    frame = ref.frame
    while frame and isinstance(frame.function, ast.comprehension):
        if frame.given and frame.function.target in bindings:
            yield frame.given[0].part(*ref.path), True
            return
        frame = frame.call and frame.call.frame
    if scope is not program.scope_of(use):
        frame, use = _seen_from(flow, ref, scope)
    if not bindings:
        yield from _imported_by_star(flow, ref)
    yield from _variable(flow, Ref(ref.node, frame, ref.path), scope, ref.node.id, bindings, use)


def _seen_from(flow: Walker, ref: Ref, scope: ast.AST) -> tuple[Frame | None, Placed | None]:
    """For a variable of an outer `scope`: that scope's frame, and its call that led to `ref`."""
    frame = next((each for each in ref.frames() if each.function is scope), None)
    calls = [each.call.node for each in ref.frames() if each.call]
    return frame, next((call for call in calls if flow.program.scope_of(call) is scope), None)


def _variable(
    flow: Walker, ref: Ref, scope: ast.AST, name: str, bindings: list[Mention], use: Placed | None
) -> Iterator[Step]:
    """What `name` holds at `use`, or without one, at the end of `scope`."""
    reaching = flow.program.reaching(bindings, use) if bindings else []
    since = min(map(start_of, reaching), default=(0, 0))
    mentions = [x for x in flow.program.names_in(scope).get(name, ()) if is_loaded(x) and since < start_of(x)]
    earlier = [x for x in mentions if use is None or start_of(x) < start_of(use)]
    changes = [step for each in reversed(earlier) for step in changed(flow, ref, each)]
    yield from changes
    is_overwritten = field_of(ref.path) is not None and any(same for _, same in changes)
    if not is_overwritten:
        for binding in reaching:
            yield from bound(flow, ref, binding)


# Changes in place


def changed(flow: Walker, ref: Ref, holder: ast.AST) -> Iterator[Step]:
    """`holder` names an object. What the syntax around it puts into that object."""
    parent = flow.program.parent
    member = parent(holder)
    call = parent(member)
    if isinstance(member, ast.Attribute | ast.Subscript) and is_stored(member) and member.value is holder:
        yield from _stored_into(flow, ref, member)
    elif isinstance(call, ast.Call) and call.func is member and isinstance(parent(call), ast.Expr):
        yield from _changed_by_method(flow, ref, call)


def _stored_into(flow: Walker, ref: Ref, target: ast.Attribute | ast.Subscript) -> Iterator[Step]:
    """`a.b = ...` or `a[i] = ...`. Only a named field is known to be replaced whole."""
    if isinstance(target, ast.Attribute):
        stored: str | None = target.attr
    else:
        stored = field_of((selector(flow, ref.at(target.slice)),))
    wanted = field_of(ref.path)
    if stored is None or wanted is None:
        yield from ((each, False) for each, _ in bound(flow, ref.whole, target))
    elif stored == wanted:
        yield from bound(flow, ref.at(target, *ref.path[1:]), target)


def _changed_by_method(flow: Walker, ref: Ref, call: ast.Call) -> Iterator[Step]:
    name, field, rest = callee_name(call), field_of(ref.path), ref.path[1:]
    if name in _GROWING and ref.path:
        if field is None and name != "insert":
            yield from ((ref.at(each, *_GROWING[name], *rest), True) for each in call.args)
    elif name == "update" and field is not None:
        if given := argument(call, None, field):
            yield ref.at(given, *rest), True
        elif any(flow.has_key(ref.at(each), field) for each in call.args):
            yield ref.at(call.args[0], *ref.path), True
    elif name in _CHANGING:
        yield ref.at(call), False


# Bindings


def bound(flow: Walker, ref: Ref, target: ast.AST) -> Iterator[Step]:
    """What the statement around `target` gives it."""
    if isinstance(target, (*DEFINITIONS, ast.ClassDef, ast.alias, ast.arg)):
        yield ref.at(target, *ref.path), True
        return
    path, outer = ref.path, flow.program.parent(target)
    while isinstance(outer, ast.Tuple | ast.List | ast.Starred):
        if not isinstance(outer, ast.Starred):
            path = _unpacked(outer.elts, target, path)
        target, outer = outer, flow.program.parent(outer)
    if isinstance(outer, ast.For | ast.AsyncFor | ast.comprehension):
        yield ref.at(outer.iter, EACH, *path), True
    elif isinstance(outer, ast.AugAssign):
        yield ref.at(outer), True
    elif isinstance(outer, ast.withitem):
        yield ref.at(outer.context_expr, *path), True
    elif isinstance(outer, ast.Assign | ast.AnnAssign | ast.NamedExpr) and outer.value:
        yield ref.at(outer.value, *path), True


def _unpacked(targets: Sequence[ast.AST], target: ast.AST, path: Path) -> Path:
    """The path into the whole sequence, from the path into one of its `targets`."""
    index = targets.index(target)
    if isinstance(target, ast.Starred):
        return (index + path[0], *path[1:]) if path and type(path[0]) is int else path
    is_after_star = any(isinstance(each, ast.Starred) for each in targets[:index])
    return (index - len(targets) if is_after_star else index, *path)


def _augmented(flow: Walker, ref: Ref) -> Iterator[Step]:
    yield ref.at(ref.node.target), False
    yield ref.at(ref.node.value), False


# Imports


def _imported(flow: Walker, ref: Ref) -> Iterator[Step]:
    program, alias = flow.program, ref.node
    statement = program.parent(alias)
    if isinstance(statement, ast.Import):
        if tree := program.module(alias.name if alias.asname else alias.name.partition(".")[0], alias):
            yield Ref(tree, None, ref.path), True
        return
    assert isinstance(statement, ast.ImportFrom)
    package = statement.module or ""
    if tree := program.module(f"{package}.{alias.name}".lstrip("."), alias, statement.level):
        yield Ref(tree, None, ref.path), True
    elif tree := program.module(package, alias, statement.level):
        yield Ref(tree, None, (("attr", alias.name), *ref.path)), True


def _imported_by_star(flow: Walker, ref: Ref) -> Iterator[Step]:
    program = flow.program
    for alias in program.names_in(program.module_of(ref.node)).get("*", ()):
        statement = program.parent(alias)
        assert isinstance(statement, ast.ImportFrom)
        if tree := program.module(statement.module or "", alias, statement.level):
            yield Ref(tree, None, (("attr", ref.node.id), *ref.path)), True


def _global_of_module(flow: Walker, ref: Ref) -> Iterator[Step]:
    if (name := field_of(ref.path)) is not None:
        last = flow.program.bindings(ref.node, name)[-1:]
        yield from _variable(flow, Ref(ref.node, None, ref.path[1:]), ref.node, name, last, None)


RULES: Rules = {
    ast.Name: _name,
    ast.AugAssign: _augmented,
    ast.alias: _imported,
    ast.Module: _global_of_module,
}
