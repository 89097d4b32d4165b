"""Leads for files and keys that are missing or do not fit, and for a Module's steps that were skipped."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterator

from ...flow import Ref, Visit, callee_name
from ...flow.syntax import arguments_in, constant_of, is_operation, receiver_of, strings_in
from .call_names import plus_one
from .case import Case, Lead, Option
from .costs import EVIDENT, LIKELY, NUDGE, PLAUSIBLE, POSSIBLE, TELLTALE

MAX_HOPS = 4
SIMILAR_FILE_NAMES = 0.4  # the least ratio of `difflib`
_WRITING = ("save", "save_parameters", "save_states", "save_checkpoint", "export")
_STEP_BEFORE = {"init_params": ("bind",), "init_optimizer": ("init_params", "set_params")}
_SPELLED = {"lr": "learning_rate", "weight_decay": "wd", "eps": "epsilon"}  # as other frameworks do
_WRITING_LATER = ("do_checkpoint", "module_checkpoint")


def missing_file(case: Case, message: str) -> Iterator[Lead]:
    """What goes into the name that is read, and not into the names that are written."""
    if "no such file" not in message.lower():
        return
    writers = case.flow.program.calls_of(*_WRITING, *_WRITING_LATER)
    given = [Ref(each) for call in writers for each in arguments_in(call)]
    written = dict.fromkeys(ref.node for ref in case.flow.slice(given))
    names = [text for text in map(constant_of, written) if isinstance(text, str)]
    for node, visit in case.nodes.items():
        if node not in written and visit.hops <= MAX_HOPS:
            for cost, fix in _other_file(case, visit, message, names):
                yield case.lead(cost, visit, "asks for a file that was never written", fix)


def _other_file(case: Case, visit: Visit, message: str, names: list[str]) -> Iterator[Option]:
    """Another name, or the next epoch: checkpoints are numbered from 1."""
    node, edit, value = visit.node, case.edit, constant_of(visit.node)
    if callee_name(node) == "range" and len(node.args) == 1:
        fix = edit.replace((node.args[0], f"1, {edit.text(node.args[0])} + 1"))
        yield LIKELY + NUDGE if "0000" in message else POSSIBLE, fix
    elif isinstance(value, str) and len(value) > 2 and value in message:
        others = [each for each in names if each != value]
        is_prefix = value + "-" in message  # No other string would make the name right.
        for other in difflib.get_close_matches(
            value, others, n=2, cutoff=0 if is_prefix else SIMILAR_FILE_NAMES
        ):
            yield LIKELY, edit.replace((node, edit.literal(node, other)))
    elif visit.hops and _is_whole_number(node):
        for step in (1, -1):
            text = str(value + step) if isinstance(value, int) else plus_one(edit.text(node), step)
            yield PLAUSIBLE + visit.hops * NUDGE, edit.replace((node, text))
    elif isinstance(node, ast.Name) and type(case.value(visit.ref)) is int and visit.hops == 1:
        yield POSSIBLE - NUDGE, edit.replace((node, f"{node.id} - 1"))


def _is_whole_number(node: ast.AST) -> bool:
    if is_operation(node, ast.Add, ast.Sub):
        return type(constant_of(node.right)) is int
    return type(constant_of(node)) is int or callee_name(node) in ("int", "argmax", "argmin", "index")


def kept_weights(case: Case, message: str) -> Iterator[Lead]:
    """For fine-tuning, the old head's weights are filtered out by name."""
    if "is bound with the shape" not in message:
        return
    for node, visit in case.nodes.items():
        if isinstance(node, ast.DictComp) and node.generators[0].ifs:
            test, layer = node.generators[0].ifs[0], message.split("'")[1].rpartition("_")[0]
            literal = next(iter(strings_in(test)), None)
            fix = case.edit.replace((literal, case.edit.literal(literal, layer))) if literal else None
            yield case.lead(TELLTALE + NUDGE, visit, f"keeps the old weights of {layer}", fix, test)


def nothing_given(case: Case, message: str) -> Iterator[Lead]:
    """An empty dict stands in for values that were loaded, and then dropped."""
    if not message.startswith("no value was given"):
        return
    for node, visit in case.nodes.items():
        if isinstance(node, ast.Dict) and not node.keys:
            unused = [name for name, ref in case.flow.variables_at(visit.ref).items() if case.is_unused(ref)]
            fixes = [case.edit.replace((node, name)) for name in unused] or [None]
            yield from (case.lead(EVIDENT, visit, "is empty", fix) for fix in fixes)


def unknown_key(case: Case, message: str) -> Iterator[Lead]:
    """The one name that an error quotes is written somewhere as a key."""
    names, edit = re.findall(r"'(\w+)'", message), case.edit
    if len(names) != 1 or "has no" not in message:
        return
    for node, visit in case.nodes.items():
        if not isinstance(node, ast.Dict):
            continue
        keys, written = list(map(constant_of, node.keys)), list(filter(None, node.keys))
        if names[0] not in keys or None in keys:
            continue
        stray = written[keys.index(names[0])]
        if meant := _SPELLED.get(names[0]):
            fix = edit.replace((stray, edit.literal(stray, meant)))
        else:
            kept = (": ".join(map(edit.text, x)) for x in zip(written, node.values) if x[0] is not stray)
            fix = edit.replace((node, "{" + ", ".join(kept) + "}"))
        yield case.lead(EVIDENT, visit, f"has {names[0]}", fix, stray)


def unknown_inputs(case: Case, message: str) -> Iterator[Lead]:
    """A saved graph has its own names for its inputs."""
    if not (found := re.search(r"has no input '(\w+)'; its inputs are ([\w, ]+)", message)):
        return
    for node, visit in case.nodes.items():
        if constant_of(node) == found[1]:
            names, listed = found[2].split(", "), case.parent(node)
            whole = listed if isinstance(listed, ast.List | ast.Tuple) else node
            fix = case.edit.replace((whole, case.edit.literal(node, names)))
            yield case.lead(EVIDENT, visit, f"says {found[1]}, and the graph has {found[2]}", fix)


def skipped_step(case: Case, message: str) -> Iterator[Lead]:
    """A Module is set up in steps. One that is missing belongs after the one before it."""
    found = re.match(r"call (\w+)\(\).* before", message)
    if not (found and found[1] in _STEP_BEFORE and (seed := case.seeds[0])):
        return
    module, step = receiver_of(seed.node), found[1]
    makers = {each.node for each in case.flow.makers(seed.at(module))} if module else set()

    def calls_of(*names: str) -> list[tuple[ast.Call, ast.expr]]:
        calls = [(each, owner) for each in case.flow.program.calls_of(*names) if (owner := receiver_of(each))]
        return [
            (x, owner) for x, owner in calls if any(y.node in makers for y in case.flow.makers(Ref(owner)))
        ]

    if calls_of(step):  # It is there, and comes too late.
        return
    for call, owner in calls_of(*_STEP_BEFORE[step])[-1:]:
        fix = case.edit.insert(call, f"{case.edit.text(owner)}.{step}()", after=True)
        yield Lead(LIKELY, case.place(call), f"is not followed by {step}()", fix)
