"""Leads for a value that an error message describes: the line that made such a value."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterator
from dataclasses import replace

from ...flow import EACH, Ref, Visit, callee_name, evaluate, name_given_to
from ...flow.syntax import constant_of, entries_of, is_call, receiver_of
from ..finding import Fix
from .call_names import passes_through, written_parameters
from .case import Case, Lead
from .costs import EVIDENT, FAIR, LIKELY, NUDGE, PLAUSIBLE, POSSIBLE
from .seeds import given_to
from .wrong_types import wrong_kind

NEAR = 2  # hops
_GIVING = ("collect_params", "data", "grad", "asnumpy", "asscalar", "mean", "sum", "flatten", "squeeze")


def _makers(case: Case, ref: Ref) -> list[Visit]:
    """The expressions that spell out the very value of `ref`."""
    visits = case.flow.slice([ref])
    return [visits[each] for each in case.flow.makers(ref) if each in visits and not each.path]


def quoted_value(case: Case, message: str) -> Iterator[Lead]:
    """`... must be a whole number, not (4,)`"""
    found = re.search(r", (?:not|got|but got) (.+?)\.?$", message)
    for visit in case.visits if found else ():
        node, value = visit.node, evaluate(case.flow, visit.ref)
        if found and repr(value) == found[1] and value is not None and case.flow.is_made_here(visit.ref):
            only = entries_of(node)[0] if len(entries_of(node)) == 1 else None
            fix = case.edit.replace((node, case.edit.text(only))) if only else None
            yield case.advised(LIKELY, visit, f"is {found[1]}", fix, "give it a value that is taken there")


def other_count(case: Case, message: str) -> Iterator[Lead]:
    """A tuple is unpacked into more names than it has entries, or fewer."""
    found = re.search(r"values to unpack \(expected (\d+)", message)
    if not (found and (seed := case.seeds[0])):
        return
    count = int(found[1])
    for visit in _makers(case, seed):
        given = entries_of(visit.node)
        if isinstance(visit.node, ast.Tuple) and len(given) != count:
            kept = ", ".join(map(case.edit.text, given[:count]))
            text = f"({kept})" if case.edit.text(visit.node).startswith("(") else kept
            fix = case.edit.replace((visit.node, text)) if len(given) > count else None
            label = f"gives {len(given)} values, which are unpacked into {count} names"
            yield case.advised(PLAUSIBLE, visit, label, fix, f"give {count} values, or unpack {len(given)}")


def missing_entry(case: Case, message: str) -> Iterator[Lead]:
    """A list is too short for an index that is computed, or a dict lacks a key."""
    for node, visit in case.nodes.items():
        if isinstance(node, ast.Subscript) and not visit.parent:
            is_computed = message.endswith("index out of range") and not isinstance(node.slice, ast.Constant)
            for table in _makers(case, visit.ref.at(node.value)):
                if is_computed and entries_of(table.node):
                    label = f"has only {len(table.node.elts)} entries"
                    yield case.advised(PLAUSIBLE, table, label, None, "give it an entry for each index")
                elif re.fullmatch(r"'\w+'", message):
                    yield from _without_key(case, table, message.strip("'"))
        elif (
            is_call(node, "get")
            and len(node.args) == 1
            and "None" in message
            and (owner := receiver_of(node))
        ):
            for table in _makers(case, visit.ref.at(owner)):
                yield from _without_key(case, table, evaluate(case.flow, visit.ref.at(node.args[0])))


def _without_key(case: Case, table: Visit, key: object) -> Iterator[Lead]:
    written = table.node.keys if isinstance(table.node, ast.Dict) else []
    keys = {text: each for each in written if each and isinstance(text := constant_of(each), str)}
    if not keys or not isinstance(key, str) or key in keys:
        return
    for near in difflib.get_close_matches(key, keys, n=1):
        fix = case.edit.replace((keys[near], case.edit.literal(table.node, key)))
        yield case.lead(LIKELY, table, f"has {near}, and not {key}", fix, keys[near])
    *_, lookup = table.onwards()
    if case.flow.program.scope_of(table.node) is not case.flow.program.scope_of(lookup.node):
        yield case.advised(FAIR, table, f"has no {key}", None, f"add {key!r} to it")


def unbatchable(case: Case, message: str) -> Iterator[Lead]:
    """A sample holds text or a dict, of which no array can be made."""
    if "cannot be batched" not in message:
        return
    for node, visit in case.nodes.items():
        if isinstance(node, ast.Dict) and not visit.hops and "type object" in message:
            fix = case.edit.replace((node, f"({', '.join(map(case.edit.text, node.values))})"))
            yield case.lead(EVIDENT, visit, "makes each sample a dict", fix)
        elif isinstance(node, ast.ListComp | ast.List) and "<U" in message and _holds_text(case, visit):
            entry = node.elt if isinstance(node, ast.ListComp) else None
            fix = case.edit.wrap(entry, "float") if entry else None
            yield case.advised(LIKELY + NUDGE, visit, "holds text", fix, "turn the text into numbers here")


def _holds_text(case: Case, listed: Visit) -> bool:
    """Whether its entries are strings or parts of lines, which nothing converts."""
    if passes_through(listed, "int", "float", "array", "astype"):
        return False
    visits = case.flow.slice([listed.ref.whole.part(EACH)]).values()
    texts = [x for x in visits if callee_name(x.node) == "split" or type(constant_of(x.node)) is str]
    return any(not passes_through(each, "int", "float", "len", "index", "get") for each in texts)


def without_length(case: Case, message: str) -> Iterator[Lead]:
    if found := re.search(r"'(generator|map|zip|filter)' has no len", message):
        for node, visit in case.nodes.items():
            if callee_name(node) == found[1] or (found[1] == "generator" and _generates(case, visit)):
                yield case.lead(LIKELY, visit, f"is a {found[1]}, and no list", case.edit.wrap(node, "list"))


def _generates(case: Case, visit: Visit) -> bool:
    bodies = [case.flow.program.inside(frame.function) for frame in case.flow.frames_of(visit.ref)]
    yields = any(isinstance(each, ast.Yield) for body in bodies for each in body)
    return yields or isinstance(visit.node, ast.GeneratorExp)


def other_class(case: Case, message: str) -> Iterator[Lead]:
    """Python refuses a tuple, or one of our arrays, where a number is due."""
    if "'tuple'" in message and "support" in message:
        for operand in given_to(case.seeds[0]):
            if (seen := case.observed.of(operand)) and seen.kind == "tuple":
                yield from wrong_kind(replace(case, seeds=[operand]), "tuple")
    elif re.search(r"NDArray is not JSON|passed to NDArray.__format__", message):
        for visit in case.visits:
            seen = case.observed.of(visit.ref) if case.flow.is_made_here(visit.ref) else None
            if seen and seen.kind == "array" and seen.shape == (1,):
                fix = case.edit.follow(visit.node, ".asscalar().item()")
                yield case.lead(LIKELY, visit, "is an array, and no number", fix)


def quoted_setting(case: Case, message: str) -> Iterator[Lead]:
    """A name that the message quotes is chosen on another line."""
    for visit in _settings(case):
        if isinstance(visit.node.value, str) and repr(visit.node.value) in message:
            yield _for_setting(case, visit, LIKELY)


def only_setting(case: Case) -> list[Lead]:
    """Nothing else is known, and the line works with just one setting."""
    found = _settings(case)
    return [_for_setting(case, found[0], POSSIBLE + NUDGE)] if len(found) == 1 else []


def _settings(case: Case) -> list[Visit]:
    return [each for each in case.nodes.values() if each.hops <= NEAR and _is_setting(case, each)]


def _for_setting(case: Case, visit: Visit, cost: float) -> Lead:
    name = name_given_to(case.flow, visit.node)
    return case.advised(cost, visit, f"{name} is {visit.node.value!r}", None, f"give {name} another value")


def _is_setting(case: Case, visit: Visit) -> bool:
    """A literal that has a name, and is written apart from the line that failed."""
    program, (*_, seed) = case.flow.program, visit.onwards()
    if type(constant_of(visit.node)) not in (int, float, str) or not name_given_to(case.flow, visit.node):
        return False
    holder = case.parent(visit.node)
    is_option = not isinstance(holder, ast.keyword) or holder.arg == "default"
    is_apart = program.statement_of(visit.node) is not program.statement_of(seed.node)
    return is_option and is_apart and isinstance(program.scope_of(visit.node), ast.Module)


def uncalled(case: Case, message: str) -> Iterator[Lead]:
    """A method stands where its result was meant."""
    if not re.search(r"not a method|'(builtin_function_or_)?method'", message):
        return
    for node, visit in case.nodes.items():
        holder = case.parent(node)
        is_kept = isinstance(holder, ast.Return | ast.Assign) or node in getattr(holder, "args", ())
        if isinstance(node, ast.Attribute) and is_kept and node.attr in _GIVING and visit.hops <= 1:
            yield case.lead(EVIDENT, visit, "is not called", case.edit.follow(node, "()"))


def other_arguments(case: Case, message: str) -> Iterator[Lead]:
    """A dict that is spread has a key that is no parameter, or a list is not spread at all."""
    seed = case.seeds[0]
    if not (seed and isinstance(call := seed.node, ast.Call)):
        return
    if found := re.search(r"unexpected keyword argument '(\w+)'", message):
        names = [x.arg for frame in case.flow.frames_of(seed) for x in written_parameters(frame.function)]
        spread = [seed.at(each.value, ("key", found[1])) for each in call.keywords if each.arg is None]
        for visit in (
            each for ref in spread for each in case.flow.slice([ref]).values() if not each.ref.path
        ):
            meant = next(iter(difflib.get_close_matches(found[1], names, n=1)), None)
            fix = _renamed_key(case, visit.node, meant) if meant else None
            yield case.advised(LIKELY, visit, f"gives {found[1]}", fix, f"leave {found[1]} out")
            return
    elif "required positional argument" in message and len(call.args) == 1:
        seen = case.observed.of(seed.at(call.args[0]))
        if seen and seen.kind in ("list", "tuple"):
            fix = case.edit.replace((call.args[0], "*" + case.edit.atom(call.args[0])))
            yield case.lead(LIKELY, case.nodes[call], f"passes a {seen.kind} as one argument", fix)


def _renamed_key(case: Case, value: ast.expr, name: str) -> Fix | None:
    holder = case.parent(value)
    if isinstance(holder, ast.Dict) and (key := holder.keys[holder.values.index(value)]):
        return case.edit.replace((key, case.edit.literal(value, name)))
    if isinstance(holder, ast.keyword):
        return case.edit.replace((holder, f"{name}={case.edit.text(value)}"))
    return None
