"""Leads for two values that are swapped, judged by their names and by which the model computed."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator, Sequence

from ...flow import EACH, Ref, Visit, callee_name
from ...flow.syntax import (
    constant_of,
    entries_of,
    is_call,
    is_loaded,
    last_word,
    names_in,
    receiver_of,
    start_of,
    strings_in,
    variable_name,
)
from ...replay import shape_text
from .call_names import STAGE, operand_of, written_parameters
from .case import Case, Lead
from .costs import LIKELY, NUDGE, PLAUSIBLE, TELLTALE

UNPACKING_SIDE = TELLTALE + NUDGE / 2  # It yields to the packing side only if that is out of order.
MIN_STEM = 3  # letters, for a word inside another to count as the same
_PREDICTION = re.compile("pred|score|out|logit|prob|hat|estimate|guess")
_LABEL = re.compile("label|tru|target|gold|actual|^y$")
_TAKEN = {  # by MXNet's calls whose arrays are easily mixed up
    **dict.fromkeys(("bind", "NDArrayIter", "DataBatch"), ("data", "label")),
    "set_params": ("arg", "aux"),
}

Places = tuple[int, int]


def exchanged(case: Case) -> Iterator[Lead]:
    """Names that are in one order where they are given, and in another where they arrive."""
    done: set[ast.AST] = set()
    for visit in case.visits:
        for call in (visit.node, case.parent(visit.node)):
            if isinstance(call, ast.Call) and call not in done:
                done.add(call)
                yield from _in_call(case, visit, call)
                yield from _in_loss_or_metric(case, visit, call)
        bindings = case.flow.program.lookup(visit.node)[1] if isinstance(visit.node, ast.Name) else []
        for targets in map(case.parent, bindings):
            if isinstance(targets, ast.Tuple) and targets not in done:
                done.add(targets)
                yield from _in_unpacking(case, visit, targets)


def _signatures(case: Case, call: Ref) -> list[list[ast.arg]]:
    if own := case.flow.frames_of(call):
        return [written_parameters(frame.function) for frame in own]
    return [list(map(ast.arg, _TAKEN.get(callee_name(call.node), ())))]


def _in_call(case: Case, visit: Visit, call: ast.Call) -> Iterator[Lead]:
    for parameters in _signatures(case, visit.ref.at(call)):
        names = [each.arg for each in parameters]
        if places := _crossed_names(call.args, parameters) or _crossed_roles(
            case, visit.ref, call.args, names
        ):
            first, second = (call.args[at] for at in places)
            label = f"is passed as {names[places[0]]}, and {ast.unparse(second)} as {names[places[1]]}"
            yield case.lead(TELLTALE - NUDGE, visit, label, case.edit.swap(first, second), first)


def _in_loss_or_metric(case: Case, visit: Visit, call: ast.Call) -> Iterator[Lead]:
    roles = _roles_taken(case, visit.ref.at(call))
    if _crossed_roles(case, visit.ref, call.args, roles):
        # If the names are in the right order, the values were rather exchanged earlier.
        names_agree = any(_role(_word(_first_of(each))) == role for each, role in zip(call.args, roles))
        cost = PLAUSIBLE if names_agree else TELLTALE - NUDGE
        yield case.lead(cost, visit, f"takes the {roles[0]} first", case.edit.swap(*call.args[:2]), call)


def _roles_taken(case: Case, call: Ref) -> list[str]:
    """A metric takes the labels first, and a loss the prediction."""
    receiver = receiver_of(call.node) if callee_name(call.node) == "update" else None
    makers = [each.node for each in case.flow.makers(call.at(receiver or call.node.func))]
    text = " ".join(ast.unparse(each)[:80] for each in makers if isinstance(each, ast.Call))
    if "metric" in text.lower():
        return ["label", "pred"]
    return ["pred", "label"] if "Loss(" in text else []


def _in_unpacking(case: Case, visit: Visit, targets: ast.Tuple) -> Iterator[Lead]:
    """Either side may be the one to change. Values are mostly handed on in the order of their making."""
    for each in case.flow.copies(visit.ref.whole)[1:]:
        if (packed := case.parent(each.node)) is None:
            continue
        given = packed.args if is_call(packed, "ArrayDataset", "zip") else entries_of(packed)
        if each.path not in ((), (EACH,)) or each.node not in given or len(given) != len(targets.elts):
            continue
        names = list(map(_word, targets.elts))
        if places := _crossed_names(given, targets.elts) or _crossed_roles(case, each, given, names):
            a, b = places
            label = f"is {ast.unparse(packed)}, but is unpacked as {ast.unparse(targets)}"
            is_out_of_order = _made_at(case, given[a]) > _made_at(case, given[b]) > (0, 0)
            cost = TELLTALE + NUDGE * (not is_out_of_order)
            yield case.lead(cost, visit, label, case.edit.swap(given[a], given[b]), given[a])
            label = f"unpacks {ast.unparse(packed)} in another order"
            fix = case.edit.swap(targets.elts[a], targets.elts[b])
            yield case.lead(UNPACKING_SIDE, visit, label, fix, targets)
            return


def _made_at(case: Case, value: ast.expr) -> tuple[int, int]:
    """Where the last of its local variables is first bound."""
    program = case.flow.program
    found = [program.bindings(program.scope_of(value), name) for name in names_in(value)]
    return max((start_of(each[0]) for each in found if each), default=(0, 0))


def misfits(case: Case) -> Iterator[Lead]:
    """Of the names that one value is unpacked into, another has the shape that is needed."""
    program, is_miscounted = case.flow.program, case.gaps in ({1}, {-1})
    for node, visit in case.nodes.items() if case.shapes and not is_miscounted else ():
        if not isinstance(node, ast.Name) or not (mine := case.observed.shape(visit.ref)):
            continue
        for binding in program.lookup(node)[1]:
            targets, variables = case.parent(binding), case.observed.variables[program.scope_of(node)]
            if not isinstance(targets, ast.Tuple) or _keeps_its_name(case, visit.ref.at(binding)):
                continue
            for other in targets.elts:
                seen = variables.get(name := variable_name(other))
                if seen and seen.shape and case.is_mended_by(mine, seen.shape):
                    label = f"{node.id} is {shape_text(mine)}, and {name} has what is needed"
                    yield case.lead(LIKELY + NUDGE, visit, label, case.edit.swap(binding, other), targets)


def _keeps_its_name(case: Case, binding: Ref) -> bool:
    earlier = [each.node for each in case.flow.copies(binding)[1:] if not each.path]
    return any(_are_alike(_word(each), _word(binding.node)) for each in earlier)


# By name


def namesakes(case: Case) -> Iterator[Lead]:
    """A parameter is given one value, while another of its own name is at hand."""
    for node, visit in case.nodes.items():
        call = case.parent(node)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(call, ast.Call) and node in call.args:
            for parameters in _signatures(case, visit.ref.at(call)):
                for given, parameter in zip(call.args, parameters):
                    if given is node and not _are_alike(_word(node), _word(parameter)):
                        yield from _named_as(case, visit, parameter, list(map(ast.unparse, call.args)))


def _named_as(case: Case, visit: Visit, parameter: ast.arg, given: list[str]) -> Iterator[Lead]:
    """Names differ all the time, so something else must be amiss too."""
    is_odd = given.count(ast.unparse(visit.node)) > 1 or (case.kind == "class" and not visit.hops)
    for name, is_unused in _at_hand(case, visit):
        is_alike = _are_alike(_word(ast.Name(name.rpartition(".")[2])), _word(parameter))
        if is_alike and name not in given and (is_odd or is_unused):
            label = f"is passed as {parameter.arg}, though there is {name}"
            yield case.lead(TELLTALE, visit, label, case.edit.replace((visit.node, name)))


def _at_hand(case: Case, visit: Visit) -> list[tuple[str, bool]]:
    """What could be written in the place of a variable or a field, and whether it goes unused."""
    if isinstance(visit.node, ast.Name):
        return [(name, case.is_unused(ref)) for name, ref in case.locals_at(visit).items()]
    owner, syntax = visit.node.value, case.flow.program.syntax
    used = {each.attr for each in syntax if isinstance(each, ast.Attribute) and is_loaded(each)}
    fields = case.flow.fields(visit.ref.at(owner))
    return [(f"{case.edit.text(owner)}.{name}", name not in used) for name in fields]


def _word(node: ast.AST | None) -> str:
    """What an expression is called, in the singular and without its stage."""
    if isinstance(node, ast.JoinedStr | ast.BinOp | ast.Constant) or is_call(node, "join", "format"):
        text = " ".join(str(each.value) for each in strings_in(node))
        name = "".join(re.findall("[a-zA-Z]+", text)[-1:])  # A path goes by its ending.
    elif isinstance(node, ast.arg):
        name = node.arg
    elif isinstance(node, ast.Subscript) and isinstance(key := constant_of(node.slice), str):
        name = key
    elif isinstance(node, ast.Subscript | ast.Starred):
        return _word(node.value)
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return _word(operand_of(node)[0])
    else:
        name = last_word(node)
    return STAGE.sub("", name.lower()).strip("_").removesuffix("s")


def _are_alike(first: str, second: str) -> bool:
    shorter, longer = sorted((first, second), key=len)
    return shorter in longer if len(shorter) >= MIN_STEM else shorter == longer != ""


def _crossed_names(given: Sequence[ast.AST], wanted: Sequence[ast.AST]) -> Places | None:
    ours, theirs = list(map(_word, given)), list(map(_word, wanted))
    for a, b in itertools.combinations(range(min(len(ours), len(theirs))), 2):
        both_alike = _are_alike(ours[a], theirs[b]) and _are_alike(ours[b], theirs[a])
        one_exact = ours[a] == theirs[b] != "" or ours[b] == theirs[a] != ""
        one_in_place = _are_alike(ours[a], theirs[a]) or _are_alike(ours[b], theirs[b])
        if (both_alike or one_exact) and not one_in_place:
            return a, b
    return None


# By role


def _role(name: str) -> str:
    if _PREDICTION.search(name):
        return "pred"
    return "label" if _LABEL.search(name) else ""


def _first_of(node: ast.expr) -> ast.expr:
    """A metric takes lists of arrays too."""
    return next(iter(entries_of(node)), node)


def _crossed_roles(case: Case, near: Ref, given: list[ast.expr], names: list[str]) -> Places | None:
    """The model's output is given for the labels, and data for the output."""

    def is_learned(at: int) -> bool:
        seen = case.observed.of(near.at(_first_of(given[at])))
        return bool(seen and seen.lineage and seen.lineage.is_learned)

    roles = [_role(name) for name in names[: len(given)]]
    if roles.count("label") != 1 or roles.count("pred") != 1:
        return None
    label, prediction = roles.index("label"), roles.index("pred")
    return (label, prediction) if is_learned(label) and not is_learned(prediction) else None
