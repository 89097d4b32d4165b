"""Leads for a checkpoint that does not fit, from comparing the code that loads with the code that saved."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Sequence

from ..flow import callee_name, evaluate, flow_of
from ..flow.libraries import argument
from ..flow.syntax import constant_of, receiver_of
from ..replay import Block, Log, Param, Site
from ..schema import events
from .editing import Editor
from .finding import Finding, marks
from .leads import Case, Lead, leads_for, seeds, settle
from .leads.costs import LIKELY, NUDGE, TELLTALE, WEAK
from .leads.ranking import any_cheaper, candidates
from .rules import Failure

CONVINCING = WEAK + NUDGE  # the most that a lead may cost
OVERWRITTEN = -1.0  # Below the scale: the run shows that the file did fit.

Saves = list[events.CheckpointUsed]


def compared_with_saver(
    failure: Failure, finding: Finding, param: Param | None = None, sizes: Sequence[int | None] = ()
) -> Finding:
    """`sizes` are those of `param` that differ: in the model, and in the file."""
    file = failure.error.fields.get("file")
    saves = [each for each in failure.log.events_of(events.CheckpointUsed) if each.how == "saved"]
    own = [each for each in saves if each.file == file]
    leads = [
        *leads_for([_built_otherwise(failure, own, param, sizes)]),
        *_other_file(failure, [each for each in saves if each.file != file]),
        *_other_part(failure, own),
        *_overwritten(failure, own),
        *_saved_by_prefix(failure),
    ]
    finding.candidates = candidates(leads)
    if any_cheaper(leads, CONVINCING):
        finding.related = marks((failure.site, "loaded here"))
        settle(finding, leads)
    return finding


def _built_otherwise(
    failure: Failure, saves: Saves, param: Param | None, sizes: Sequence[int | None]
) -> Case:
    """The model that saved is what worked."""
    log, flow = failure.log, flow_of(failure.log)
    saved = [log.params[each] for save in saves for each in save.params if each in log.params]
    worked = [seeds.receiver_at(log, log.site(each.site)) for each in saves]
    worked += [flow.ref_at(each.site) for each in saved if param and _place_of(each) == _place_of(param)]
    found = [flow.ref_at(param.site) if param and sizes else None, seeds.receiver_at(log, failure.stack)]
    have, want = sizes or (None, None)
    return Case(log, found, have, want, worked=worked, subject=param.short_path if param else "the model")


def _place_of(param: Param) -> tuple[str, str]:
    """Within its model, whatever that is called."""
    return param.short_path.partition("[")[2], param.key


def _other_file(failure: Failure, others: Saves) -> Iterator[Lead]:
    log, flow, file = failure.log, flow_of(failure.log), failure.error.fields.get("file")
    loading, edit = flow.ref_at(failure.stack), Editor(log.sources)
    if not (
        loading and isinstance(loading.node, ast.Call) and (given := argument(loading.node, 0, "filename"))
    ):
        return
    for other in (each for each in others if _would_fit(failure, each)):
        name = next((x.node for x in flow.makers(loading.at(given)) if constant_of(x.node) == file), given)
        label = f"names {file}, and {other.file} is the one that fits"
        yield Lead(
            TELLTALE, log.sources.place(name), label, edit.replace((name, edit.literal(name, other.file)))
        )


def _other_part(failure: Failure, saves: Saves) -> list[Lead]:
    """A whole model was saved and a part of it loads the file, or the other way round."""
    log, fields = failure.log, failure.error.fields
    missing, extra = fields.get("missing") or [], fields.get("extra") or []
    saved_at = log.site(saves[-1].site) if saves else None
    return _takes_whole(log, saved_at, missing, extra) or _takes_whole(log, failure.site, extra, missing)


def _takes_whole(log: Log, site: Site | None, part: list[str], whole: list[str]) -> list[Lead]:
    """The call at `site` has the names `whole`, which are those of `part` with a prefix."""
    call = log.sources.expression(site)
    if not (part and isinstance(call, ast.Call) and (model := receiver_of(call))):
        return []
    prefixes = sorted({name.removesuffix(part[0]) for name in whole if name.endswith("." + part[0])})
    paths = [_as_code(prefix) for prefix in prefixes if all(prefix + name in whole for name in part)]
    label = "takes the whole model, where the other side takes a part"
    return [Lead(LIKELY, site, label, Editor(log.sources).follow(model, path)) for path in paths]


def _as_code(prefix: str) -> str:
    """`.body[0]` for "body.0."."""
    return "".join(f"[{key}]" if key.isdigit() else f".{key}" for key in prefix.strip(".").split("."))


def _overwritten(failure: Failure, saves: Saves) -> list[Lead]:
    """The file did fit, until another model was saved under its name."""
    if len(saves) < 2 or not _would_fit(failure, saves[-2]):
        return []
    log, flow, file = failure.log, flow_of(failure.log), saves[-1].file
    site = log.site(saves[-1].site)
    if (saving := flow.ref_at(site)) is None:
        return []

    def is_other_file(value: object) -> bool:
        return isinstance(value, str) and value != file and value.endswith(os.path.splitext(file)[1])

    given = argument(saving.node, 0, "filename") if isinstance(saving.node, ast.Call) else None
    others = [name for name, ref in flow.variables_at(saving).items() if is_other_file(evaluate(flow, ref))]
    fixes = [Editor(log.sources).replace((given, name)) for name in others if given] or [None]
    label, advice = "overwrites the file with another model", "save this model under a name of its own"
    return [Lead(OVERWRITTEN, site, label, fix, advice=advice) for fix in fixes]


def _saved_by_prefix(failure: Failure) -> Iterator[Lead]:
    """`collect_params().save` writes automatic prefixes, which the next model does not have."""
    log, edit, extra = failure.log, Editor(failure.log.sources), failure.error.fields.get("extra")
    is_prefixed = extra and not any("." in name for name in extra)
    if not is_prefixed or callee_name(log.sources.expression(failure.site)) != "load_parameters":
        return
    for save in flow_of(log).program.calls_of("save"):
        params = receiver_of(save)
        if callee_name(params) == "collect_params" and (model := receiver_of(params)):
            fix = edit.replace((save.func, f"{edit.text(model)}.save_parameters"))
            yield Lead(TELLTALE + NUDGE, log.sources.place(save), "names the parameters by prefix", fix)
            return


def _would_fit(failure: Failure, saved: events.CheckpointUsed) -> bool:
    log = failure.log
    param = failure.param or next((log.params[each] for each in failure.error.fields.get("params", ())), None)
    ours = list(param.root.params()) if param and isinstance(param.root, Block) else []
    theirs = [log.params[each] for each in saved.params]
    is_alike = [each.key for each in ours] == [each.key for each in theirs]
    return is_alike and all(fits(own, other.at().shape) for own, other in zip(ours, theirs))


def fits(param: Param, saved: Sequence[int | None] | None) -> bool:
    shape = param.at().shape
    if shape is None or saved is None:
        return True
    return len(shape) == len(saved) and all(size in (None, other) for size, other in zip(shape, saved))
