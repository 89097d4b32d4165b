"""Inputs and labels that do not belong together, or that are one and the same. The source shows these."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from ...flow import Ref, callee_name, evaluate
from ...flow.libraries import argument
from ...replay import Log
from ..finding import Finding
from ..leads import seeds
from ..leads.wiring import stage_of
from ..rules import notices
from .evidence import Evidence, ahead, evidence_in, kind, warning


@notices
def mispaired(log: Log) -> Iterator[Finding]:
    evidence = evidence_in(log)
    data = [each for each in evidence.trained if each.samples and not each.is_learned]
    inputs = [x for x in data if any(parent.is_weight for use in ahead(x) for parent in use.parents)]
    labels = [each for each in data if each not in inputs and kind(each) not in ("zeros", "ones")]
    entries = [[seed for each in side for seed in seeds.made_at(log, each)] for side in (inputs, labels)]
    if not all(entries):
        return
    yield from _overlapping(evidence)
    yield from _shuffled_apart(evidence, *(_behind(evidence, each) for each in entries))
    cuts = [[seeds.value_at(log, x.site) for x in side if x.op == "_index"] for side in (inputs, labels)]
    is_classified = any(kind(use) in ("pick", "softmaxoutput") for each in labels for use in ahead(each))
    yield from _label_in_input(
        evidence, *(_behind(evidence, a + b) for a, b in zip(cuts, entries)), is_classified
    )


def _behind(evidence: Evidence, refs: list[Ref | None]) -> dict[Any, Ref]:
    return {each.node: each.ref for each in evidence.flow.slice(refs).values()}


def _shuffled_apart(evidence: Evidence, inputs: dict[Any, Ref], labels: dict[Any, Ref]) -> Iterator[Finding]:
    program, place = evidence.flow.program, evidence.sources.place
    first, second = (
        next(iter(_shuffles(evidence, *pair)), None) for pair in ((inputs, labels), (labels, inputs))
    )
    if (
        not (first and second)
        or program.scope_of(first) is not program.scope_of(second)
        or program.calls.get("get_state")
    ):
        return
    start, end = sorted((first.lineno, second.lineno))
    seeding = [x for name in ("seed", "RandomState", "default_rng") for x in program.calls.get(name, ())]
    if end - start < 4 and not any(start <= each.lineno <= end for each in seeding):
        title = "inputs and labels are shuffled one after the other, so they no longer belong together"
        advice = "draw one permutation, and index both with it"
        yield warning(
            "shuffled-apart",
            title,
            (place(second), "shuffles the labels"),
            None,
            advice,
            (place(first), "shuffles the inputs"),
        )


def _shuffles(evidence: Evidence, own: dict[Any, Ref], other: dict[Any, Ref]) -> Iterator[ast.Call]:
    program = evidence.flow.program
    for call in (*program.calls["shuffle"], *program.calls["permutation"], *program.calls["DataLoader"]):
        given = call.args[0] if call.args else None
        if callee_name(call) == "DataLoader":
            users = {call} if getattr(argument(call, 2, "shuffle"), "value", False) is True else set()
        elif callee_name(call) == "shuffle" and isinstance(given, ast.Name):
            users = {
                x
                for x in program.names_in(program.scope_of(call)).get(given.id, ())
                if x.lineno > call.lineno
            }
        else:
            users = {call}
        if users & own.keys() and not users & other.keys():
            yield call


def _columns(evidence: Evidence, nodes: dict[Any, Ref]) -> Iterator[tuple[Any, str, Any]]:
    """Each `table[:, part]`, with the table's name and the part as a number or a pair of bounds."""
    for node, ref in nodes.items():
        parts = getattr(getattr(node, "slice", None), "elts", ())
        if len(parts) == 2 and ast.unparse(parts[0]) == ":":
            bounds = (
                [getattr(parts[1], name) for name in ("lower", "upper")]
                if isinstance(parts[1], ast.Slice)
                else [parts[1]]
            )
            values = [None if each is None else evaluate(evidence.flow, ref.at(each)) for each in bounds]
            if all(type(value) is int or each is None for value, each in zip(values, bounds)):
                yield node, ast.unparse(node.value), tuple(values)


def _label_in_input(
    evidence: Evidence, inputs: dict[Any, Ref], labels: dict[Any, Ref], is_classified: bool
) -> Iterator[Finding]:
    place, scope = evidence.sources.place, evidence.flow.program.scope_of
    for taken, table, columns in _columns(
        evidence, {node: ref for node, ref in inputs.items() if node not in labels}
    ):
        for label, other, part in _columns(
            evidence, {node: ref for node, ref in labels.items() if node not in inputs}
        ):
            if (
                other != table
                or scope(label) is not scope(taken)
                or abs(label.lineno - taken.lineno) > 2
                or len(columns) != 2
            ):
                continue
            low, high = columns
            if part == (-1,) and high is None and (low or 0) >= 0:
                fix = evidence.edit.replace((taken.slice.elts[1], f"{low or ''}:-1"))
                title = f"the label is the last column of {table}, and the inputs hold that column too"
                yield warning(
                    "label-in-input",
                    title,
                    (place(taken), "keeps the label"),
                    fix,
                    "leave it out",
                    (place(label), "the label"),
                )
            elif part == (0,) and not low and (high is None or high < 0):
                fix = evidence.edit.replace((taken.slice.elts[1], f"1:{high or ''}"))
                title = f"the label is the first column of {table}, and the inputs hold that column too"
                yield warning(
                    "label-in-input",
                    title,
                    (place(taken), "keeps the label"),
                    fix,
                    "leave it out",
                    (place(label), "the label"),
                )
            elif part == columns == (None, -1) and is_classified:
                title = (
                    "the targets are the inputs themselves, not shifted by one, so the model learns to copy"
                )
                yield warning(
                    "label-in-input",
                    title,
                    (place(label), "the same as the inputs"),
                    evidence.edit.replace((label.slice.elts[1], "1:")),
                    "shift them",
                )


def _overlapping(evidence: Evidence) -> Iterator[Finding]:
    """Rows that are cut for evaluation from those that are cut for training."""
    program, cuts = evidence.flow.program, []
    for node in (x for tree in program.trees for x in ast.walk(tree) if isinstance(x, ast.Subscript)):
        statement = program.statement_of(node)
        stage = stage_of(ast.unparse(statement.targets[0])) if isinstance(statement, ast.Assign) else ""
        is_plain = (
            isinstance(node.slice, ast.Slice) and not node.slice.step and isinstance(node.value, ast.Name)
        )
        if (
            stage
            and is_plain
            and len(set(map(stage_of, ast.unparse(statement.targets[0]).split(",")))) == 1
            and not stage_of(node.value.id)
        ):  # type: ignore[attr-defined]
            cuts.append((stage, node))
    for training, held in (
        (a, b) for one, a in cuts for two, b in cuts if (one, two) == ("train", "held out")
    ):
        if ast.unparse(training.value) != ast.unparse(held.value) or abs(held.lineno - training.lineno) > 3:
            continue
        ours, theirs = training.slice, held.slice
        end, start = (each and evaluate(evidence.flow, Ref(each)) for each in (ours.upper, theirs.lower))  # type: ignore[attr-defined]
        is_inside = theirs.lower is None or (type(end) is type(start) is int and 0 <= start < end // 2)  # type: ignore[attr-defined]
        if ours.lower is None and ours.upper is not None and is_inside:  # type: ignore[attr-defined]
            fix = evidence.edit.replace((theirs, f"{evidence.edit.text(ours.upper)}:"))  # type: ignore[attr-defined]
            title = f"rows of {ast.unparse(held.value)} that are trained on are also cut out for evaluation"
            place = evidence.sources.place
            yield warning(
                "evaluated-on-training-rows",
                title,
                (place(held), "overlaps"),
                fix,
                "take the other rows",
                (place(training), "the training rows"),
            )
            return
