"""Turning one graph into a tree of PyTorch modules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..export.model import Model
from ..export.refusals import Refusal, refusal
from ..ir.graph import Node
from ..ir.size import Size
from ..trace.pytrees import SLOT, leaves_of
from . import names
from .cells import as_standard_cell, as_unrolled_cell
from .code import Code, Local, infix, literal_text, parts_of
from .members import FunctionClass, Module
from .modules import Modules, Probe
from .open_shapes import OpenShapes
from .outline import Outline
from .rules import RULES
from .statements import Needs, Statement, walk
from .translator import Translator
from .user_names import hints_of


@dataclass(frozen=True)
class Program:
    """An exported model as a tree of PyTorch modules, from `root` down.

    `nodes` are those that the source computes.
    """

    root: Module
    probes: Sequence[Probe]
    nodes: Sequence[Node]


def program_of(
    model: Model, outline: Outline, shapes: OpenShapes, functions: dict[FunctionClass, str]
) -> Program:
    """Raises Unsupported, naming every node that cannot be written. It adds its classes to `functions`."""
    b = Translator(outline, shapes, functions, RULES, as_unrolled_cell)
    parameters, defaults = _entry(b, shapes)
    b.translate_all(as_standard_cell)
    b.node, b.call = None, outline.root
    result = b.emit("return", _result(b, outline.result, iter([b.tensor_of(each) for each in model.outputs])))
    statements = _needed(b, result)
    hints = hints_of(statements, list(b.calls), b.parts)
    for local in (*parameters, *(b.parts[value] for value in outline.inputs)):
        if isinstance(local, Local) and local.hint:  # The blocks that it is passed to have their own names.
            hints[outline.root].names[local], local.hint = local.hint, ""
    anchor = next((b.parts[value] for value in outline.inputs), None)
    modules = Modules(statements, b.parts, hints, anchor)  # type: ignore[arg-type]
    root = modules.root(outline.root, statements, parameters)
    root.parameters = tuple(name + default for name, default in zip(root.parameters, defaults))
    return Program(root, modules.probes, list({x.node: None for x in walk(statements) if x.node}))


def _entry(b: Translator, shapes: OpenShapes) -> tuple[list[Local], list[str]]:
    """`forward` takes what the block was called with. Arguments that are not arrays can only be the same."""
    values, parameters, defaults = iter(b.outline.inputs), list[Local](), list[str]()

    def take(local: Local, skeleton: Any) -> None:
        if skeleton is SLOT:
            value = next(values)
            b.bind(value, b.tensor(Code(local), *shapes.type_of(value)))
            return
        local.is_tensor = False
        if not any(leaf is SLOT for leaf in leaves_of(skeleton)):
            if _is_literal(skeleton):
                symbol = "is not" if skeleton is None else "!="
                check = b.emit("check", infix(Code(local), symbol, Code(literal_text(skeleton))))
                check.message = f"the model was exported for {local.hint}={skeleton!r}"
        elif isinstance(skeleton, dict):
            for key, item in skeleton.items():
                if any(leaf is SLOT for leaf in leaves_of(item)):
                    take(b.emit("assign", Code(local)[key], Local(names.variable(str(key)))).targets[0], item)
        else:
            fields = getattr(skeleton, "_fields", [f"{local.hint}_{at}" for at in range(len(skeleton))])
            targets = b.emit("unpack", Code(local), *(Local(names.variable(each)) for each in fields)).targets
            for target, item in zip(targets, skeleton):
                take(target, item)

    for each in b.outline.parameters:
        parameters.append(Local(names.variable(each.name)))
        take(parameters[-1], each.skeleton)
    for each in reversed(b.outline.parameters):
        is_optional = all(defaults) and _is_literal(each.skeleton)
        defaults.insert(0, f"={literal_text(each.skeleton)}" if is_optional else "")
    return parameters, defaults


def _is_literal(value: object) -> bool:
    return value is None or type(value) in (bool, int, float, str)


def _result(b: Translator, skeleton: object, tensors: Iterator[Code]) -> Code:
    if skeleton is SLOT:
        return next(tensors)
    if isinstance(skeleton, dict):
        pairs = [
            (*parts_of(key), ": ", *parts_of(_result(b, item, tensors)), ", ")
            for key, item in skeleton.items()
        ]
        return Code("{", *(part for pair in pairs for part in pair), "}")
    if isinstance(skeleton, list):
        return b.listed([_result(b, item, tensors) for item in skeleton])
    if isinstance(skeleton, tuple):
        return Code(*parts_of(tuple(_result(b, item, tensors) for item in skeleton) or Code("()")))
    value = b.size_here(skeleton) if type(skeleton) is Size else skeleton
    if type(value) is not Size and not _is_literal(value):
        raise Refusal(f"it returns a {type(value).__name__}")
    return Code(*parts_of(value))


def _needed(b: Translator, result: Statement) -> list[Statement]:
    """What the result needs, with the checks and the other results of the calls that compute it."""
    needs = Needs(b.statements)
    needs.kept = needs.behind(
        (), [result, *(x for x in b.statements if x.form == "effect" and not x.targets)]
    )
    if refused := {x.node: x.problem for x in walk(b.statements) if x.problem and x.node and x in needs.kept}:
        raise refusal(refused)
    live = {call for statement in needs.kept for call in statement.call.outwards()}
    for call in b.calls:
        if call in live and call.parent and call.owner.kind in ("written", "composite"):
            for value in call.results:
                needs.keep_if_writable([part] if isinstance(part := b.parts.get(value), Local) else [])
    for statement in walk(b.statements):
        if statement.form == "check" and statement.call in live:
            needs.keep_if_writable((), [statement])
    return needs.pruned(b.statements)
