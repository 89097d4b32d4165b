"""Leads for using the wrong variable or a default, or dropping a result, while the right value is at hand."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TypeGuard

from ...flow import Ref, Visit, callee_name, evaluate, name_given_to
from ...flow.syntax import entries_of, is_call, is_loaded, last_word, names_in, receiver_of, variable_name
from ...replay import shape_text
from .call_names import STAGE
from .case import Case, Lead
from .costs import EVIDENT, FAIR, HAS_WORKED, LIKELY, NUDGE, PLAUSIBLE, TELLTALE

MAX_HOPS = 6
NEAR = 4  # hops, within which one variable counts as made from another

# What is added for using another variable, which has the wanted shape.
OTHERWISE_UNUSED = -1.2  # It was computed for something.
PACKED = -0.3  # The entries of a tuple are easily mixed up.
REPEATED = -0.9  # `f(x, x)` is seldom meant.
OTHER_RANK = 0.9  # It is another kind of array, unless the one in use is made from it.

LITTLE_KNOWN = 1.0  # In a case that costs more than this, a default that is left counts for more.

_PURE = frozenset(
    {"reshape", "transpose", "swapaxes", "expand_dims", "squeeze", "flatten", "resize", "convert"}
    | {"astype", "as_in_context", "detach", "transform", "transform_first"}
)


def _variables_read(case: Case) -> Iterator[Visit]:
    for node, visit in case.nodes.items():
        is_read = isinstance(node, ast.Name) and is_loaded(node) and not case.is_called(node)
        if is_read and visit.hops <= MAX_HOPS:
            yield visit


def other_variables(case: Case) -> Iterator[Lead]:
    return (lead for visit in _variables_read(case) for lead in _in_place_of(case, visit))


def neglected(case: Case) -> Iterator[Lead]:
    """A variable is computed for something, and the one that it was made from is used in its place."""
    for visit in _variables_read(case):
        node = visit.node
        for name, ref in case.locals_at(visit).items():
            if case.is_unused(ref) and _is_made_from(case, ref, node) and not _is_imported(case, node):
                label = f"{name} is made from {node.id}, and then never used"
                yield case.lead(EVIDENT, visit, label, case.edit.replace((node, name)))


def repeated(case: Case) -> Iterator[Lead]:
    """`f(x, x)`, beside a variable that goes unused."""
    for visit in _variables_read(case):
        if _is_given_twice(case.parent(visit.node), visit.node):
            for name, ref in reversed(case.locals_at(visit).items()):
                if case.is_unused(ref) and not isinstance(case.parent(ref.node), ast.For):  # a counter
                    label = f"is given {visit.node.id} twice, and {name} is never used"
                    yield case.lead(EVIDENT, visit, label, case.edit.replace((visit.node, name)))


def _in_place_of(case: Case, visit: Visit) -> Iterator[Lead]:
    node, mine = visit.node, case.observed.shape(visit.ref.whole)
    holder = case.parent(node)
    call = case.flow.sources.enclosing(holder, ast.Call)
    taken = [node.id] if _is_given_twice(holder, node) else names_in(call or holder)
    if isinstance(holder, ast.Attribute) and call:  # as in `a.take(i) * b`
        taken += names_in(case.parent(call))
    for name, ref in case.locals_at(visit).items():
        if name in taken:
            continue
        other, is_unused = case.observed.shape(ref), case.is_unused(ref)
        if _belongs_here(case, node, name):
            # That the line has worked is no excuse: it worked beside its own stage.
            cost = LIKELY - NUDGE - HAS_WORKED if node in case.proven else EVIDENT - NUDGE
            label = f"is {node.id}, beside what belongs with {name}"
        elif mine and other and case.is_mended_by(mine, other):
            cost = (
                _cost_of_variable(case, visit, name, len(mine) == len(other)) + OTHERWISE_UNUSED * is_unused
            )
            label = f"{node.id} is {shape_text(mine)}, and {name} has what is needed: {shape_text(other)}"
        else:
            continue
        yield case.lead(cost, visit, label, case.edit.replace((node, name)))


def _is_given_twice(holder: ast.AST | None, node: ast.Name) -> TypeGuard[ast.Call]:
    return isinstance(holder, ast.Call) and list(map(variable_name, holder.args)).count(node.id) > 1


def _stages_in(text: str) -> set[str]:
    return set(STAGE.findall(text.lower()))


def _belongs_here(case: Case, node: ast.Name, name: str) -> bool:
    """`y_test` for `y_train`, in a statement whose other names are all about the test."""
    own, statement = STAGE.search(node.id), case.flow.program.statement_of(node)
    if not own or STAGE.sub("", name) != STAGE.sub("", node.id) or hasattr(statement, "body"):
        return False
    if name in names_in(statement):  # It deals with both stages.
        return False
    around = _stages_in(" ".join(variable_name(each) for each in ast.walk(statement) if each is not node))
    return own[0].lower() not in around and not around.isdisjoint(_stages_in(name))


def _cost_of_variable(case: Case, visit: Visit, name: str, has_same_rank: bool) -> float:
    node, holder = visit.node, case.parent(visit.node)
    cost = FAIR + PACKED * isinstance(holder, ast.Tuple | ast.List)
    cost += REPEATED * (_is_given_twice(holder, node) and holder.args[0] is not node)
    if has_same_rank:
        return cost
    sources = [variable_name(x.node) for x in case.flow.slice([visit.ref.whole]).values() if x.hops < NEAR]
    return cost - NUDGE if name in sources and node not in case.proven else cost + OTHER_RANK


def _is_imported(case: Case, node: ast.Name) -> bool:
    return any(isinstance(each, ast.alias) for each in case.flow.program.lookup(node)[1])


def _is_made_from(case: Case, binding: Ref, use: ast.Name) -> bool:
    """Directly, or in several steps that end just before `use`."""
    program = case.flow.program
    statement = program.statement_of(binding.node)
    if not (isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)):
        return False
    if statement.end_lineno != program.statement_of(use).lineno - 1:
        return use.id in names_in(statement.value)
    earlier = (each.node for each in case.flow.slice([binding]) if each.frame == binding.frame)
    return use.id in map(variable_name, earlier)


def one_of_a_pair(case: Case) -> Iterator[Lead]:
    """Inputs are cut or filtered, and their labels are handed on as they came."""
    for node, visit in case.nodes.items() if case.change == "size" else ():
        pair = case.parent(node)
        if not (isinstance(node, ast.Name) and isinstance(pair, ast.Tuple) and is_loaded(pair)):
            continue
        is_cut = isinstance(_as_assigned(case, node), ast.Subscript)
        for other in (_as_assigned(case, each) for each in pair.elts if not is_cut):
            if isinstance(other, ast.Subscript) and (index := _same_cut(case, other)):
                label = f"is left whole, though {ast.unparse(other.value)} is cut"
                yield case.lead(EVIDENT, visit, label, case.edit.follow(node, f"[{index}]"))


def _as_assigned(case: Case, node: ast.expr) -> ast.expr:
    """For a local variable, the expression that it was last given."""
    program = case.flow.program
    bindings = program.bindings(program.scope_of(node), variable_name(node))
    holder = case.parent(next(iter(program.reaching(bindings, node)), None))
    return holder.value if isinstance(holder, ast.Assign) else node


def _same_cut(case: Case, cut: ast.Subscript) -> str | None:
    """The index that cuts the wrong axes as `cut` does: its rows, or its last axes."""
    parts = entries_of(cut.slice) or [cut.slice]
    if case.axes == [0] and len(parts) == 1 and not isinstance(parts[0], ast.Constant):
        return case.edit.text(parts[0])
    if len(parts) == 2 and case.axes == [1] and case.gaps == {-1} and ast.unparse(parts[1]) == ":-1":
        return ":, 1:"  # The targets of a sequence are its next steps.
    if len(parts) > 1 and len(case.axes) > 1:
        return ", ".join(["...", *map(case.edit.text, parts[-len(case.axes) :])])
    return None


def defaults(case: Case) -> Iterator[Lead]:
    """A function falls back on its default, though the program has a setting of that name."""
    cost = EVIDENT if case.cost > LITTLE_KNOWN else PLAUSIBLE - NUDGE
    for node, visit in case.nodes.items():
        is_default = isinstance(case.parent(node), ast.arguments)
        if (
            not (is_default and isinstance(node, ast.Constant))
            or (call := _call_that_omits(case, visit)) is None
        ):
            continue
        name = name_given_to(case.flow, node)
        for written, setting in _settings_named(case, call, name):
            value = evaluate(case.flow, setting)
            if type(value) is type(node.value) and value != node.value:
                label = f"leaves {name} at {node.value!r}, and {written} is {value!r}"
                # A parameter that has other work may never have been meant for this call.
                is_busy = isinstance(setting.node, ast.arg) and case.flow.program.is_used(setting.node)
                fix = case.edit.pass_argument(call.node, name, written)
                yield case.lead(cost + case.doubt * is_busy, visit, label, fix, call.node)


def _call_that_omits(case: Case, default: Visit) -> Ref | None:
    frame = default.parent.ref.frame if default.parent else None
    frames = [frame] if frame and frame.call else case.flow.callers(case.parent(case.parent(default.node)))
    return next((each.call for each in frames if each.call and isinstance(each.call.node, ast.Call)), None)


def _settings_named(case: Case, near: Ref, name: str) -> Iterator[tuple[str, Ref]]:
    for variable, ref in case.flow.variables_at(near).items():
        if variable.lower() == name:
            yield variable, ref
        elif name in case.flow.fields(ref):
            makers = [each.node for each in case.flow.makers(ref)]
            is_dict = any(isinstance(each, ast.Dict) or callee_name(each) == "dict" for each in makers)
            yield case.edit.member(variable, name, is_dict, near.node), ref.part(("attr", name))


def discarded(case: Case) -> Iterator[Lead]:
    """`x.reshape(...)` on a line of its own changes nothing."""
    program = case.flow.program
    for node, visit in case.nodes.items():
        if not isinstance(node, ast.Name):
            continue
        for use in program.names_in(program.scope_of(node)).get(node.id, ()):
            call = case.parent(case.parent(use))
            if not is_call(call, *_PURE) or receiver_of(call) is not use:
                continue
            if isinstance(case.parent(call), ast.Expr) and use.lineno < node.lineno:
                fix = case.edit.replace((call, f"{node.id} = {case.edit.text(call)}"))
                yield case.lead(TELLTALE + NUDGE, visit, "makes a new value, which is thrown away", fix, call)


def listed_arrays(case: Case) -> Iterator[Lead]:
    """`nd.load` gives a list, even where one array was saved."""
    for node, visit in case.nodes.items():
        if callee_name(node) == "load" and last_word(receiver_of(node)) in ("nd", "ndarray", "npx"):
            same = [each for each in visit.onwards() if each.hops == visit.hops]
            seen = [seen for each in same if (seen := case.observed.of(each.ref))]
            is_listed = any((each.kind, each.value) == ("list", 1) for each in seen)
            if is_listed and not any(isinstance(each.node, ast.Subscript) for each in visit.onwards()):
                yield case.lead(TELLTALE, visit, "gives a list of one array", case.edit.follow(node, "[0]"))
