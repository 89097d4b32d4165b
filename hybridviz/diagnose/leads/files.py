"""A file that is missing or does not fit: the name or the number that asks for it, and what is kept of it."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterator

from ...flow import Ref, callee_name
from .case import Case, Lead

_WRITING = (
    "save_parameters",
    "save_checkpoint",
    "do_checkpoint",
    "module_checkpoint",
    "export",
    "save",
    "save_states",
)


def missing_file(case: Case, message: str) -> Iterator[Lead]:
    if "no such file" not in message.lower():
        return
    flow, edit = case.flow, case.edit
    written = flow.slice(
        Ref(each)
        for name in _WRITING
        for call in flow.program.calls.get(name, ())
        for each in (*call.args, *(x.value for x in call.keywords))
    )
    theirs = {ref.node for ref in written}
    names = [x.value for x in theirs if isinstance(x, ast.Constant) and isinstance(x.value, str)]
    label = "asks for a file that was never written"
    for node, visit in case.nodes.items():
        value = node.value if isinstance(node, ast.Constant) else None
        if node in theirs or visit.hops > 4:
            continue
        if callee_name(node) == "range" and len(node.args) == 1:
            fix = edit.replace((node.args[0], f"1, {edit.text(node.args[0])} + 1"))
            yield case.lead(0.1 if "0000" in message else 0.9, visit, label, fix)
        elif isinstance(value, str) and len(value) > 2 and value in message:
            for other in difflib.get_close_matches(value, [each for each in names if each != value], 2, 0.4):
                yield case.lead(0.0, visit, label, edit.replace((node, edit.literal(node, other))))
        elif visit.hops and (
            type(value) is int
            or callee_name(node) in ("int", "argmax", "argmin", "index")
            or isinstance(node, ast.BinOp)
            and isinstance(node.op, ast.Add | ast.Sub)
            and type(getattr(node.right, "value", None)) is int
        ):
            for step in (1, -1):
                text = f"{edit.text(node)} {'+-'[step < 0]} 1" if value is None else str(value + step)
                yield case.lead(0.3 + visit.hops / 10, visit, label, edit.replace((node, text)))
        elif isinstance(node, ast.Name) and type(case.value(visit.ref)) is int and visit.hops == 1:
            yield case.lead(0.8, visit, label, edit.replace((node, f"{node.id} - 1")))


def kept_weights(case: Case, message: str) -> Iterator[Lead]:
    """For fine-tuning, the old head's weights are filtered out by name."""
    for node, visit in case.nodes.items() if "is bound with the shape" in message else ():
        if isinstance(node, ast.DictComp) and node.generators[0].ifs:
            test, name = node.generators[0].ifs[0], message.split("'")[1].rpartition("_")[0]
            literal = next(
                (x for x in ast.walk(test) if isinstance(x, ast.Constant) and isinstance(x.value, str)), None
            )
            fix = case.edit.replace((literal, case.edit.literal(literal, name))) if literal else None
            yield case.lead(-0.5, visit, f"keeps the old weights of {name}", fix, test)


def nothing_given(case: Case, message: str) -> Iterator[Lead]:
    """An empty dict stands in for values that were loaded, and then dropped."""
    program = case.flow.program
    for node, visit in case.nodes.items() if message.startswith("no value was given") else ():
        if isinstance(node, ast.Dict) and not node.keys:
            around = case.flow.variables_at(visit.ref).items()
            idle = [
                name
                for name, ref in around
                if isinstance(ref.node, ast.Name) and not program.is_used(ref.node)
            ]
            fixes = [case.edit.replace((node, name)) for name in idle] or [None]
            yield from (case.lead(-0.3, visit, "is empty", fix) for fix in fixes)


def unknown_key(case: Case, message: str) -> Iterator[Lead]:
    """The one name that an error quotes is written somewhere as a key."""
    names = re.findall(r"'(\w+)'", message)
    for node, visit in case.nodes.items() if len(names) == 1 else ():
        entries = list(zip(node.keys, node.values)) if isinstance(node, ast.Dict) else []
        keys = [getattr(key, "value", None) for key, _ in entries]
        if names[0] in keys and "has no" in message and None not in keys:
            kept = [
                f"{case.edit.text(key)}: {case.edit.text(value)}"
                for key, value in entries
                if key.value != names[0]
            ]
            fix = case.edit.replace((node, "{" + ", ".join(kept) + "}"))
            yield case.lead(-0.3, visit, f"has {names[0]}", fix, entries[keys.index(names[0])][0])
