"""Recognizes edits that only get past a mistake by changing what the script computes."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator

from ..diagnose.silent.data import range_of
from ..diagnose.silent.lineage_walks import axis_of, kind
from ..replay import Log
from .files import Changes

_LABELS = re.compile(r"(.*_)?(labels?|targets?|ys?|yb)(_.*)?", re.I)


def _nodes(earlier: Changes, changes: Changes) -> tuple[list[ast.AST], list[ast.AST]]:
    """All the syntax of the edited files, before the last edit and after it."""
    before, after = ({**changes.old, **earlier.new}, changes.new)
    return (
        [node for text in before.values() for node in ast.walk(ast.parse(text))],
        [node for text in after.values() for node in ast.walk(ast.parse(text))],
    )


def _reads_of_labels(nodes: list[ast.AST]) -> int:
    """Asking for their shape reads no label."""
    names = [x for x in nodes if isinstance(x, ast.Name | ast.Attribute) and isinstance(x.ctx, ast.Load)]
    measured = {x.value for x in names if isinstance(x, ast.Attribute) and x.attr in ("shape", "size")}
    return sum(
        bool(_LABELS.fullmatch(x.id if isinstance(x, ast.Name) else x.attr))
        for x in names
        if x not in measured
    )


def drops_labels(earlier: Changes, changes: Changes) -> bool:
    """Whether something else takes the place of the labels, and leaves them unused in that function."""
    before, after = (
        [list(ast.walk(x)) for x in nodes if isinstance(x, ast.Module | ast.FunctionDef | ast.For)]
        for nodes in _nodes(earlier, changes)
    )
    return len(before) == len(after) and any(
        _reads_of_labels(old) and not _reads_of_labels(new) for old, new in zip(before, after)
    )


def _classes(log: Log) -> Iterator[tuple[int, int]]:
    """For each use of class labels, how many classes there is room for, and how many the labels span."""
    for record in log.lineages.values():
        if kind(record) == "onehot":
            labels, room = record.parents[0], record.attrs.get("depth")
        elif kind(record) in ("pick", "softmaxoutput") and len(record.parents) > 1:
            labels, shape, axis = record.parents[1], record.parents[0].shape, axis_of(record)
            room = shape[axis] if shape and axis is not None else None
        else:
            continue
        if room and not labels.is_learned and (found := range_of(labels)) and found.is_whole:
            yield room, int(found.high - found.low) + 1


def adds_empty_classes(earlier: Changes, changes: Changes, log: Log) -> bool:
    """Whether a number of classes that the labels agree with is raised. `log` is of the edited script."""
    before, after = (
        Counter(x.value for x in nodes if isinstance(x, ast.Constant) and type(x.value) is int)
        for nodes in _nodes(earlier, changes)
    )
    uses = list(_classes(log))
    return any(
        old < new and max((span for room, span in uses if room == new), default=None) == old
        for old in before - after
        for new in after - before
    )
