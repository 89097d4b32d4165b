"""Checkpoints that do not fit their model."""

from __future__ import annotations

import ast
import difflib
import os
from collections import defaultdict
from typing import Any

from runtime.core import events

from ..flow import Ref, callee_name, evaluate, flow_of
from ..flow.libraries import argument as passed
from ..replay import Block, Param, Site, shape_text
from . import layers
from .arguments import argument_of
from .editing import Editor
from .finding import Finding, Fix, mark, marks
from .leads import Case, Lead, leads_for, settle
from .leads.ranking import candidates
from .rules import Failure, explains

MAX_LISTED = 6
CONVINCING = 1.3  # the most that a lead may cost
_FINE_TUNING = "to fine-tune, load the model as it was saved, and then replace and initialize that layer"
_WIDTH_KEYWORDS = ("units", "channels", "input_dim")


@explains("checkpoint-mismatch")
def checkpoint_mismatch(failure: Failure) -> Finding | None:
    fields = failure.error.fields
    file = os.path.basename(fields.get("file") or "") or "the checkpoint"
    if fields.get("problem") == "names":
        return _forgotten_inputs(failure, file) or _compared_with_saver(
            failure, _other_names(failure, file), None
        )
    param = failure.param
    if param is None or fields["problem"] not in ("shape", "dtype"):
        return None
    if fields["problem"] == "shape":
        pairs = zip(param.at(failure.position).shape or (), fields["saved"])
        sizes = next((pair for pair in pairs if pair[0] not in (None, pair[1])), ())
        return _compared_with_saver(failure, _other_shape(failure, param, file), param, sizes)
    title = f"{param.path} is {param.at().dtype}, but in {file} it is {fields['saved']}"
    fixes = [
        _with_option(failure, "cast_dtype"),
        Fix(f'call {param.root.path}.cast("{fields["saved"]}") before loading'),
    ]
    return Finding("checkpoint-mismatch", "error", title, mark(failure.site, "loaded here"), fixes=fixes)


def _with_option(failure: Failure, option: str) -> Fix:
    argument = argument_of(failure.log.sources, failure.site, option, ())
    return argument.fix(True) if argument else Fix(f"pass {option}=True", failure.site)


def _compared_with_saver(failure: Failure, finding: Finding, param: Param | None, sizes: Any = ()) -> Finding:
    """Where the model that loads is built otherwise than the one that saved, or is given another file."""
    log, flow, file = failure.log, flow_of(failure.log), failure.error.fields.get("file")
    saves = [x for x in log.events_of(events.CheckpointUsed) if x.how == "saved"]
    own = [x for x in saves if x.file == file]

    def model_at(site: Site | None) -> Ref | None:
        ref = flow.ref_at(site)
        return (
            ref.at(owner)
            if ref and (owner := getattr(getattr(ref.node, "func", None), "value", None))
            else None
        )

    twins = [
        x
        for each in own
        for x in map(log.params.get, each.params)
        if x
        and param
        and x.short_path.partition("[")[2] == param.short_path.partition("[")[2]
        and x.key == param.key
    ]
    worked = [*(model_at(log.site(each.site)) for each in own), *(flow.ref_at(x.site) for x in twins)]
    found = [flow.ref_at(param.site) if param and sizes else None, model_at(failure.stack)]
    case = Case(
        log, found, *sizes or (None, None), worked=worked, subject=param.short_path if param else "the model"
    )
    leads = leads_for([case])
    loading = flow.ref_at(failure.stack)
    given = passed(loading.node, 0, "filename") if loading and isinstance(loading.node, ast.Call) else None
    for other in (x for x in saves if x.file != file and loading and given and _would_fit(failure, x)):
        literal = next(
            (x.node for x in flow.makers(loading.at(given)) if getattr(x.node, "value", None) == file), given
        )  # type: ignore[union-attr]
        fix = case.edit.replace((literal, case.edit.literal(literal, other.file)))
        leads.append(
            Lead(
                -0.6, log.sources.place(literal), f"names {file}, and {other.file} is the one that fits", fix
            )
        )
    leads += _other_part(failure, own) + _overwritten(failure, own) + _saved_by_prefix(failure)
    finding.candidates = candidates(leads)
    if min((each.cost for each in leads), default=CONVINCING) < CONVINCING:
        finding.related = marks((failure.site, "loaded here"))
        settle(finding, leads)
    return finding


def _saved_by_prefix(failure: Failure) -> list[Lead]:
    """`collect_params().save` writes automatic prefixes, which the next model does not have."""
    log, edit = failure.log, Editor(failure.log.sources)
    is_prefixed = not any("." in name for name in failure.error.fields.get("extra") or ["."])
    saves = [
        x
        for x in flow_of(log).program.calls["save"]
        if callee_name(getattr(x.func, "value", None)) == "collect_params"
    ]
    loading = log.sources.expression(failure.site)
    if not (is_prefixed and saves and callee_name(loading) == "load_parameters"):
        return []
    callee: Any = saves[0].func
    fix = edit.replace((callee, f"{edit.text(callee.value.func.value)}.save_parameters"))
    return [Lead(-0.5, log.sources.place(saves[0]), "names the parameters by prefix", fix)]


def _overwritten(failure: Failure, saves: list[events.CheckpointUsed]) -> list[Lead]:
    """The file did fit, until another model was saved under its name."""
    log = failure.log
    if (
        len(saves) < 2
        or not _would_fit(failure, saves[-2])
        or not (ref := flow_of(log).ref_at(site := log.site(saves[-1].site)))
    ):
        return []
    flow, given = flow_of(log), ref.node.args[0]
    label, advice = "overwrites the file with another model", "save this model under a name of its own"
    values = {name: evaluate(flow, each) for name, each in flow.variables_at(ref).items()}
    ending = os.path.splitext(saves[-1].file)[1]
    others = [
        name
        for name, value in values.items()
        if isinstance(value, str) and value.endswith(ending) and value != saves[-1].file
    ]
    fixes = [Editor(log.sources).replace((given, name)) for name in others] or [None]
    return [Lead(-1.0, site, label, fix, advice=advice) for fix in fixes]


def _other_part(failure: Failure, saves: list[events.CheckpointUsed]) -> list[Lead]:
    """A whole model was saved and a part of it loads the file, or the other way round."""
    log, fields, edit = failure.log, failure.error.fields, Editor(failure.log.sources)
    missing, extra = fields.get("missing") or [""], fields.get("extra") or [""]
    for own, other, site in (
        (missing, extra, saves and log.site(saves[-1].site)),
        (extra, missing, failure.site),
    ):
        prefixes = {name.removesuffix(own[0]) for name in other if own[0] and name.endswith("." + own[0])}
        whole = [each for each in sorted(prefixes) if all(each + name in other for name in own)]
        call = log.sources.expression(site) if whole and site else None
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            paths = [
                "".join(f"[{key}]" if key.isdigit() else f".{key}" for key in x.strip(".").split("."))
                for x in whole
            ]
            label = "takes the whole model, where the other side takes a part"
            return [Lead(0.0, site or None, label, edit.follow(call.func.value, path)) for path in paths]
    return []


def _would_fit(failure: Failure, saved: events.CheckpointUsed) -> bool:
    log = failure.log
    param = failure.param or next((log.params[each] for each in failure.error.fields.get("params", ())), None)
    ours = list(param.root.params()) if param and isinstance(param.root, Block) else []
    theirs = [log.params[each] for each in saved.params]
    return len(ours) == len(theirs) and all(
        a.key == b.key and _fits(a, b.at().shape) for a, b in zip(ours, theirs)
    )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MAX_LISTED]) + (
        f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    )


def _forgotten_inputs(failure: Failure, file: str) -> Finding | None:
    """SymbolBlock takes every variable that is not named as an input for a parameter."""
    fields = failure.error.fields
    endings = ("weight", "bias", "gamma", "beta", "mean", "var")
    if (
        "inputs" not in fields
        or not fields["missing"]
        or any(each.endswith(endings) for each in fields["missing"])
    ):
        return None
    wanted = [*fields["inputs"], *fields["missing"]]
    wanted = sorted(wanted) if all(name.startswith("data") for name in wanted) else wanted
    argument = argument_of(failure.log.sources, failure.site, "input_names", ("symbol_file", "input_names"))
    return Finding(
        "input-taken-for-parameter",
        "error",
        f"{_listed(fields['missing'])} is an input of the graph, but is not among the input names",
        mark(failure.site, f"names only {_listed(fields['inputs'])}"),
        details=[f"SymbolBlock takes every other variable for a parameter, and looks for it in {file}."],
        fixes=[argument.fix(wanted) if argument else Fix(f"name the inputs {wanted}", failure.site)],
    )


def _renamings(missing: dict[str, Param], extra: list[str], shapes: dict[str, Any]) -> dict[str, str]:
    """For each name that the model lacks, the parameter that it most likely became."""
    by_ending: dict[str, list[str]] = defaultdict(list)
    for name in missing:
        by_ending[_ending(name)].append(name)
    found = {}
    for old in extra:
        fitting = [name for name in by_ending[_ending(old)][:50] if _fits(missing[name], shapes.get(old))]
        if fitting:
            found[old] = max(fitting, key=lambda name: difflib.SequenceMatcher(None, old, name).ratio())
            by_ending[_ending(old)].remove(found[old])
    return found


def _ending(name: str) -> str:
    return name.replace(".", "_").rpartition("_")[2]


def _fits(param: Param, saved: Any) -> bool:
    shape = param.at().shape
    if shape is None or saved is None:
        return True
    return len(shape) == len(saved) and all(size in (None, other) for size, other in zip(shape, saved))


def _difference(old: str, new: str) -> tuple[str, str]:
    """The two names up to the last part in which they differ."""
    separator = "." if "." in old + new else "_"
    ours, theirs = old.split(separator), new.split(separator)
    while ours and theirs and ours[-1] == theirs[-1]:
        ours, theirs = ours[:-1], theirs[:-1]
    return separator.join(ours), separator.join(theirs)


def _other_names(failure: Failure, file: str) -> Finding:
    log, fields = failure.log, failure.error.fields
    missing = dict(zip(fields["missing"], (log.params[each] for each in fields["params"])))
    extra = fields["extra"]
    finding = Finding(
        "checkpoint-mismatch", "error", f"{file} does not hold the parameters that the model has"
    )
    finding.cause = mark(failure.site, "loaded here")
    finding.facts = [
        (label, _listed(names)) for label, names in (("missing", list(missing)), ("extra", extra)) if names
    ]
    renamed = _renamings(missing, extra, fields.get("shapes", {}))
    changes = {_difference(old, new): missing[new] for old, new in renamed.items()}
    for (old, new), param in list(changes.items())[:3]:
        finding.facts.append(("renamed?", f"{old or '(no prefix)'} → {new or '(no prefix)'}"))
        finding.related += marks((param.site, f"saved as {old}")) if old and len(changes) <= 3 else []
    if changes:
        (old, new), param = next(iter(changes.items()))
        finding.title = f"{file} has {old or 'no prefix'} where the model has {new or 'no prefix'}"
        _explain_renaming(finding, failure, old, new, param)
        finding.fixes.append(
            Fix("rename the keys: mx.nd.load the file, and mx.nd.save it under the new names")
        )
    if len(renamed) < len(missing) and not fields.get("allow_missing"):
        absent = next(param for name, param in missing.items() if name not in renamed.values())
        finding.related += marks((absent.site, "not in the file"))
        advice = f"build the model as it was saved, load it, and add {(absent.parent or absent).short_path} afterwards"
        finding.fixes.append(Fix(advice, absent.site))
    if len(renamed) < len(extra) and not fields.get("ignore_extra"):
        finding.fixes.append(
            Fix(f"give the model the layers that it had when {file} was saved", failure.site)
        )
    return finding


def _explain_renaming(finding: Finding, failure: Failure, old: str, new: str, param: Param) -> None:
    """The file has `old` where the model has `new`, on the way to `param`."""
    blocks = [each for each in param.ancestry() if isinstance(each, Block)]
    numbered = next(
        (each for each in blocks if each.key == new.rpartition(".")[2] and each.key.isdigit()), None
    )
    if (
        old
        and not any("." in name for name in failure.error.fields["extra"])
        and param.parent is not blocks[-1]
    ):
        finding.title = (
            f"{finding.title.partition(' has ')[0]} names parameters by prefix, and these have others"
        )
        finding.facts[-1:] = [("in the model", param.name)]
        finding.details.append(
            "export() saves automatic prefixes, which count up with each layer that is made."
        )
        fixes = [
            Fix("load the exported pair of files with gluon.SymbolBlock.imports", failure.site),
            Fix("save with save_parameters, which names parameters by their place in the model"),
        ]
    elif numbered and numbered.parent and old.rpartition(".")[2].isdigit():
        siblings = [each for each in numbered.parent.members if isinstance(each, Block)]
        before = siblings[: siblings.index(numbered)]
        added = next((each for each in reversed(before) if not any(each.params())), None)
        finding.details.append(
            f"The numbers are positions in {numbered.parent.path}, and every layer takes one."
        )
        if added and int(numbered.key) > int(old.rpartition(".")[2]):
            finding.related[:0] = marks((added.site, "moves the later layers on"))
        fixes = [
            Fix(
                f"give {numbered.parent.path} the layers that it had when it was saved",
                (added or numbered).site,
            )
        ]
    elif inner := not old and next((each for each in blocks if _key_path(each) == new), None):
        fixes = [Fix(f"load it into that part: {inner.path}.load_parameters(...)", failure.site)]
    else:
        fixes = [
            Fix(
                f"rename {new} back to {old}" if old and new else "build the model as it was saved",
                param.site,
            )
        ]
    finding.fixes += fixes


def _key_path(block: Block) -> str:
    """As `save_parameters` spells it."""
    return ".".join(each.key for each in reversed(list(block.ancestry())[:-1]))


def _other_shape(failure: Failure, param: Param, file: str) -> Finding:
    log, saved, held = (
        failure.log,
        tuple(failure.error.fields["saved"]),
        param.at(failure.position).shape or (),
    )
    title = f"{param.path} is {shape_text(held)}, but in {file} it is {shape_text(saved)}"
    axis = next((i for i, pair in enumerate(zip(held, saved)) if pair[0] not in (None, pair[1])), 0)
    learned, site, fix = (
        param.learned(axis),
        param.site,
        f"build {(param.parent or param).path} as it was saved",
    )
    if learned:
        site, fix = (
            learned.site,
            "load the checkpoint before the first call, and use inputs of the size it was trained on",
        )
    elif param.parent and len(held) == len(saved):
        keywords = [
            layers.input_keyword(param, axis) or "",
            *(_WIDTH_KEYWORDS if axis == 0 else ("output_dim",)),
        ]
        if argument := next(
            filter(None, (layers.layer_argument(log, param.parent, each) for each in keywords)), None
        ):
            site, fix = argument.marked, argument.rewritten(saved[axis])
    is_head = (
        axis == 0 and isinstance(param.root, Block) and list(param.root.params())[-1].parent is param.parent
    )
    cause = mark(site or failure.site, f"makes it {shape_text(held)}")
    return Finding(
        "checkpoint-mismatch",
        "error",
        title,
        cause,
        marks((failure.site, "loaded here")),
        fixes=[Fix(fix, site), *[Fix(_FINE_TUNING)] * is_head],
    )
