"""A column of (N, 1) that meets a row of (N,), and so pairs each sample with every other."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...replay import Lineage, Site, shape_text
from ..finding import Finding
from .evidence import Evidence, detector, warning
from .lineage_walks import (
    POINTWISE,
    REDUCTIONS,
    RESHAPES,
    SOFTMAXES,
    behind,
    kind,
    loss_of,
    reduced_axes,
    shape_of,
)

_ELEMENTWISE = frozenset({"sub", "add", "mul", "div", "equal", "notequal"})
_MAKING_AN_AXIS = RESHAPES | REDUCTIONS | {"index"}
NEARBY_LINES = 2  # Outside a function, only this close does one line belong with another.


@detector
def accidental_broadcasts(evidence: Evidence) -> Iterator[Finding]:
    for record in evidence.used:
        if kind(record) not in _ELEMENTWISE or len(record.parents) != 2 or not record.is_learned:
            continue
        row, column = sorted(record.parents, key=lambda each: len(shape_of(each)))
        shape = shape_of(row)
        if len(shape) != 1 or shape == (1,) or column.shape != (*shape, 1):
            continue
        if behind(row).is_weight:
            continue  # It has an entry for each feature, and the batch only happens to be as long.
        maker = behind(column, POINTWISE - RESHAPES - {"batch"})
        is_meant = behind(column) is behind(row) or _is_made_on_purpose(evidence, maker, column, record)
        if not is_meant and not _is_used_as_a_table(record):
            yield _broadcast(evidence, record, row, column, maker)


def _is_made_on_purpose(evidence: Evidence, maker: Lineage, column: Lineage, record: Lineage) -> bool:
    """Pairwise code spells out the axis of one: on a model's output, or near where it is used."""
    if kind(maker) not in _MAKING_AN_AXIS or maker.layer:
        return False
    return column.is_learned or (kind(record) != "mul" and _are_near(evidence, maker.site, record.site))


def _are_near(evidence: Evidence, one: Site | None, other: Site | None) -> bool:
    first, second = evidence.syntax(one), evidence.syntax(other)
    if first is None or second is None:
        return False
    scope = evidence.program.scope_of(first)
    if scope is not evidence.program.scope_of(second):
        return False
    return not isinstance(scope, ast.Module) or abs(first.lineno - second.lineno) <= NEARBY_LINES


def _is_used_as_a_table(record: Lineage) -> bool:
    """Work along one of the two axes shows that the author knows of both."""
    along_axes = (REDUCTIONS | SOFTMAXES) - {"mean"}
    uses = [use for use in record.uses if kind(use) in along_axes and not loss_of(use)]
    return any(len(reduced_axes(use)) == 1 for use in uses)


def _operands(node: ast.AST | None) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    return [node.left, node.comparators[0]] if isinstance(node, ast.Compare) else []


def _broadcast(evidence: Evidence, record: Lineage, row: Lineage, column: Lineage, maker: Lineage) -> Finding:
    operands = [] if record.layer else _operands(evidence.syntax(record.site))
    fix = (
        evidence.edit.follow(operands[record.parents.index(column)], ".reshape((-1,))") if operands else None
    )
    size, flat, upright = shape_of(row)[0], shape_text(row.shape), shape_text(column.shape)
    return warning(
        "accidental-broadcast",
        f"{upright} against {flat} gives a {size}×{size} table, which pairs each sample with every other",
        (record.site, f"broadcasts to {shape_text(record.shape)}"),
        (maker.written_at, f"gives {upright}"),
        fix=fix,
        advice=f"give both the same shape, {flat} or {upright}",
    )
