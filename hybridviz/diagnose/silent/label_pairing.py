"""Inputs and labels that do not belong together, or that are one and the same. The source shows these."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...flow import Ref, callee_name, evaluate
from ...flow.libraries import argument
from ...replay import Lineage
from ..finding import Finding
from ..leads import seeds
from ..leads.call_names import stage_of
from .evidence import Evidence, detector, warning
from .lineage_walks import ahead, kind, takes_a_weight

# Lines that do one job for two arrays stand together.
SHUFFLES_APART, COLUMNS_APART, ROWS_APART = 3, 2, 3

Way = dict[ast.AST, Ref]  # all syntax that flows into some data


class Columns(NamedTuple):
    """A selection of columns: `table[:, part]`. `bounds` has one number for a column, and two for a slice."""

    node: ast.Subscript
    table: str
    part: ast.expr
    bounds: tuple[Any, ...]


@detector
def mispaired(evidence: Evidence) -> Iterator[Finding]:
    inputs, labels = _inputs_and_labels(evidence)
    made = [_made_at(evidence, side) for side in (inputs, labels)]
    if not all(made):
        return
    yield from _overlapping_rows(evidence)
    to_inputs = _way(evidence, _cut_at(evidence, inputs) + made[0])
    to_labels = _way(evidence, _cut_at(evidence, labels) + made[1])
    yield from _shuffled_apart(evidence, to_inputs, to_labels)
    is_classified = any(kind(use) in ("pick", "softmaxoutput") for each in labels for use in ahead(each))
    for taken in _columns(evidence, to_inputs, to_labels):
        for label in _columns(evidence, to_labels, to_inputs):
            if found := _label_in_input(evidence, taken, label, is_classified):
                yield found


def _inputs_and_labels(evidence: Evidence) -> tuple[list[Lineage], list[Lineage]]:
    """Inputs meet weights, and labels do not."""
    inputs, labels = [], []
    for data in (each for each in evidence.trained if each.samples and not each.is_learned):
        if any(takes_a_weight(use) for use in ahead(data)):
            inputs.append(data)
        elif kind(data) not in ("zeros", "ones"):
            labels.append(data)
    return inputs, labels


def _made_at(evidence: Evidence, data: list[Lineage]) -> list[Ref | None]:
    return [seed for each in data for seed in seeds.made_at(evidence.log, each)]


def _cut_at(evidence: Evidence, data: list[Lineage]) -> list[Ref | None]:
    return [seeds.value_at(evidence.log, each.site) for each in data if each.op == "_index"]


def _way(evidence: Evidence, ends: list[Ref | None]) -> Way:
    return {visit.node: visit.ref for visit in evidence.flow.slice(ends).values()}


def _shuffled_apart(evidence: Evidence, inputs: Way, labels: Way) -> Iterator[Finding]:
    program = evidence.program
    first, second = _own_shuffle(evidence, inputs, labels), _own_shuffle(evidence, labels, inputs)
    if not (first and second) or program.scope_of(first) is not program.scope_of(second):
        return
    start, end = sorted((first.lineno, second.lineno))
    seeding = [call for name in ("seed", "RandomState", "default_rng") for call in program.calls[name]]
    repeats_the_draw = program.calls["get_state"] or any(start <= call.lineno <= end for call in seeding)
    if end - start <= SHUFFLES_APART and not repeats_the_draw:
        yield warning(
            "shuffled-apart",
            "inputs and labels are shuffled one after the other, so they no longer belong together",
            (evidence.place(second), "shuffles the labels"),
            (evidence.place(first), "shuffles the inputs"),
            advice="draw one permutation, and index both with it",
        )


def _own_shuffle(evidence: Evidence, own: Way, other: Way) -> ast.Call | None:
    for name in ("shuffle", "permutation", "DataLoader"):
        for call in evidence.program.calls[name]:
            shuffled = _shuffled_by(evidence, call)
            if shuffled & own.keys() and not shuffled & other.keys():
                return call
    return None


def _shuffled_by(evidence: Evidence, call: ast.Call) -> set[ast.AST]:
    """The syntax whose value `call` has shuffled."""
    if callee_name(call) == "DataLoader":
        option = argument(call, 2, "shuffle")
        return {call} if isinstance(option, ast.Constant) and option.value is True else set()
    stands_alone = isinstance(evidence.sources.parent(call), ast.Expr)
    if (
        callee_name(call) == "shuffle"
        and stands_alone
        and call.args
        and isinstance(array := call.args[0], ast.Name)
    ):
        uses = evidence.program.names_in(evidence.program.scope_of(call)).get(array.id, ())
        return {use for use in uses if use.lineno > call.lineno}  # It works in place.
    return {call}


def _columns(evidence: Evidence, own: Way, other: Way) -> Iterator[Columns]:
    for node, ref in own.items():
        if node in other or not isinstance(node, ast.Subscript) or not isinstance(node.slice, ast.Tuple):
            continue
        if len(node.slice.elts) != 2 or ast.unparse(node.slice.elts[0]) != ":":
            continue
        part = node.slice.elts[1]
        written = [part.lower, part.upper] if isinstance(part, ast.Slice) else [part]
        bounds = tuple(each and evaluate(evidence.flow, ref.at(each)) for each in written)
        if all(each is None or type(bound) is int for each, bound in zip(written, bounds)):
            yield Columns(node, ast.unparse(node.value), part, bounds)


def _label_in_input(
    evidence: Evidence, taken: Columns, label: Columns, is_classified: bool
) -> Finding | None:
    scope_of = evidence.program.scope_of
    is_near = abs(label.node.lineno - taken.node.lineno) <= COLUMNS_APART
    is_same_table = label.table == taken.table and scope_of(label.node) is scope_of(taken.node)
    if not (is_near and is_same_table and len(taken.bounds) == 2):
        return None
    low, high = taken.bounds
    if label.bounds == (-1,) and high is None and (low or 0) >= 0:
        return _column_kept(evidence, taken, label, "last", f"{low or ''}:-1")
    if label.bounds == (0,) and not low and (high is None or high < 0):
        return _column_kept(evidence, taken, label, "first", f"1:{high or ''}")
    if label.bounds == taken.bounds == (None, -1) and is_classified:
        return warning(
            "label-in-input",
            "the targets are the inputs themselves, not shifted by one, so the model learns to copy",
            (evidence.place(label.node), "the same as the inputs"),
            fix=evidence.edit.replace((label.part, "1:")),
            advice="shift them",
        )
    return None


def _column_kept(evidence: Evidence, taken: Columns, label: Columns, which: str, others: str) -> Finding:
    return warning(
        "label-in-input",
        f"the label is the {which} column of {taken.table}, and the inputs hold that column too",
        (evidence.place(taken.node), "keeps the label"),
        (evidence.place(label.node), "the label"),
        fix=evidence.edit.replace((taken.part, others)),
        advice="leave it out",
    )


class Rows(NamedTuple):
    """A selection of rows: `table[part]`, which is assigned to a name that tells of a `stage`."""

    stage: str
    node: ast.Subscript
    table: str
    part: ast.Slice


def _rows(evidence: Evidence) -> Iterator[Rows]:
    for node in evidence.nodes(ast.Subscript):
        if not isinstance(node.slice, ast.Slice) or node.slice.step or not isinstance(node.value, ast.Name):
            continue
        statement = evidence.program.statement_of(node)
        if not isinstance(statement, ast.Assign) or stage_of(node.value.id):
            continue
        stages = {stage_of(name) for name in ast.unparse(statement.targets[0]).split(",")}
        if len(stages) == 1:
            yield Rows(stages.pop(), node, node.value.id, node.slice)


def _overlapping_rows(evidence: Evidence) -> Iterator[Finding]:
    """Rows that are cut for evaluation from those that are cut for training."""
    cuts = list(_rows(evidence))
    for training in (each for each in cuts if each.stage == "train"):
        for held in (each for each in cuts if each.stage == "held out"):
            if (end := training.part.upper) and _overlap(evidence, training, held):
                yield warning(
                    "evaluated-on-training-rows",
                    f"rows of {held.table} that are trained on are also cut out for evaluation",
                    (evidence.place(held.node), "overlaps"),
                    (evidence.place(training.node), "the training rows"),
                    fix=evidence.edit.replace((held.part, f"{evidence.edit.text(end)}:")),
                    advice="take the other rows",
                )
                return


def _overlap(evidence: Evidence, training: Rows, held: Rows) -> bool:
    if training.table != held.table or abs(held.node.lineno - training.node.lineno) > ROWS_APART:
        return False
    if training.part.lower is not None or training.part.upper is None:
        return False
    if held.part.lower is None:
        return True
    end, start = (evaluate(evidence.flow, Ref(each)) for each in (training.part.upper, held.part.lower))
    # A forecast starts a little before the end, to fill its first window.
    return type(end) is type(start) is int and 0 <= start < end // 2
