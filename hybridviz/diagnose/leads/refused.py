"""A message describes a value that was refused. The cause is the line that made such a value."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterator

from ...flow import EACH, Ref, Visit, callee_name, evaluate
from ...flow.syntax import constant_of, entries_of, is_stored
from .calls import passes_through
from .case import Case, Lead
from .costs import EVIDENT, FAIR, LIKELY, NUDGE, PLAUSIBLE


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
    seed = case.seeds[0]
    if not (seed and isinstance(seed.node, ast.Subscript) and not is_stored(seed.node)):
        return
    key, is_written = message.strip("'"), isinstance(seed.node.slice, ast.Constant)
    for visit in _makers(case, seed.at(seed.node.value)):
        node = visit.node
        if message.endswith("index out of range") and entries_of(node) and not is_written:
            label = f"has only {len(node.elts)} entries"
            yield case.advised(PLAUSIBLE, visit, label, None, "give it an entry for each index")
        elif isinstance(node, ast.Dict) and message == repr(key):
            keys = {each.value: each for each in node.keys if each and isinstance(constant_of(each), str)}
            for near in difflib.get_close_matches(key, keys, n=1):
                fix = case.edit.replace((keys[near], case.edit.literal(node, key)))
                yield case.lead(LIKELY, visit, f"has {near}, and not {key}", fix)
            yield case.advised(FAIR, visit, f"has no {key}", None, f"add {message} to it")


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
