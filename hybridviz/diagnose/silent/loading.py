"""Checkpoints and snapshots of weights that fail to restore anything."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator

from ...replay import Block, Param, ParamState, Site
from ...schema import events
from ..finding import Finding
from .evidence import Evidence, detector, warning

_KEEPSAKE = re.compile("best|snapshot|backup")


@detector
def lost_checkpoints(evidence: Evidence) -> Iterator[Finding]:
    for event in evidence.log.events_of(events.CheckpointUsed):
        if event.how != "loaded":
            continue
        if event.params:
            yield from _loaded_then_lost(evidence, event)
        elif event.held and event.missing:
            yield warning(
                "nothing-loaded",
                f"none of the {event.held} arrays in {os.path.basename(event.file)} has the name of a "
                "parameter, so nothing is loaded",
                (evidence.site(event.site), "the options hide that"),
                advice="build the model as it was saved, or load into the part that was saved; "
                "then drop allow_missing and ignore_extra",
            )


def _loaded_then_lost(evidence: Evidence, event: events.CheckpointUsed) -> Iterator[Finding]:
    params, loaded_at = [evidence.log.params[each] for each in event.params], evidence.log.position_of(event)
    losses = [_reinitialization(param, loaded_at) for param in params]
    if not all(losses) or (lost := losses[0]) is None:
        return
    models = [root for root in {param.root for param in params} if isinstance(root, Block)]
    calls = [call.position for model in models for call in model.calls if call.position <= lost.position]
    # Only a model's first calls are recorded. After those, the source must show that none came between.
    if calls and (max(calls) >= loaded_at or not _is_next_line(evidence.site(event.site), lost.site)):
        return
    call = evidence.call_at(lost.site)
    is_whole_model = len(models) == 1 and len(list(models[0].params())) == len(params)
    yield warning(
        "loaded-then-lost",
        f"all {len(params)} parameters that were loaded from {os.path.basename(event.file)} "
        "are initialized again before any use",
        (lost.site, "overwrites them"),
        (evidence.site(event.site), "loaded here"),
        fix=evidence.edit.remove(call) if call and is_whole_model else None,
        advice="initialize first, and load afterwards",
    )


def _is_next_line(first: Site | None, second: Site | None) -> bool:
    return bool(first and second and (first.file, first.end_line + 1) == (second.file, second.line))


def _reinitialization(param: Param, since: int) -> ParamState | None:
    """What follows the load at `since`, if that is an initializer's work."""
    changes = [each for each in param.history if each.position >= since and each.axis is None]
    for change, following in zip(changes, changes[1:]):
        if change.state == "loaded":
            is_initialized = following.state in ("initialized", "deferred") and following.source != "set_data"
            return following if is_initialized else None
    return None


@detector
def uncopied_snapshots(evidence: Evidence) -> Iterator[Finding]:
    """`data()` is the parameter's own array. One that is kept as the best so far goes on changing."""
    for call in evidence.program.calls["data"] if evidence.is_training else ():
        holder, statement = evidence.sources.parent(call), evidence.program.statement_of(call)
        is_collected = isinstance(holder, ast.DictComp | ast.ListComp)
        if not (is_collected and isinstance(statement, ast.Assign) and statement.value is holder):
            continue
        name = ast.unparse(statement.targets[0])
        if _KEEPSAKE.search(name) and not _is_saved_beside(evidence, statement, name):
            yield warning(
                "snapshot-not-copied",
                f"{name} holds the parameters' own arrays, which training goes on changing",
                (evidence.place(call), "is no copy"),
                fix=evidence.edit.follow(call, ".copy()"),
                advice="copy them",
            )


def _is_saved_beside(evidence: Evidence, statement: ast.Assign, name: str) -> bool:
    """Arrays that go to a file within the same block need no copy."""
    saving = [call for callee in ("save", "savez", "dump") for call in evidence.program.calls[callee]]
    nearby = [call for call in saving if evidence.block_of(call) is evidence.block_of(statement)]
    return any(name in map(ast.unparse, call.args) for call in nearby)
