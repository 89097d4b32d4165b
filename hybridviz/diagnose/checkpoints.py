"""Checkpoints that do not fit their model."""

from __future__ import annotations

import difflib
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..replay import Block, Log, Param, shape_text
from . import layer_arguments
from .arguments import Argument, argument_of
from .checkpoint_leads import compared_with_saver, fits
from .finding import Finding, Fix, mark, marks
from .rules import Failure, explains

MAX_LISTED = 6
_FINE_TUNING = "to fine-tune, load the model as it was saved, and then replace and initialize that layer"
_LOAD_FIRST = "load the checkpoint before the first call, and use inputs of the size it was trained on"
_WIDTH_KEYWORDS = ("units", "channels", "input_dim")


@explains("checkpoint-mismatch")
def checkpoint_mismatch(failure: Failure) -> Finding | None:
    fields = failure.error.fields
    file = os.path.basename(fields.get("file") or "") or "the checkpoint"
    if fields.get("problem") == "names":
        return _forgotten_inputs(failure, file) or compared_with_saver(failure, _other_names(failure, file))
    param = failure.param
    if param is None or fields["problem"] not in ("shape", "dtype"):
        return None
    if fields["problem"] == "shape":
        pairs = zip(param.at(failure.position).shape or (), fields["saved"])
        sizes = next((pair for pair in pairs if pair[0] not in (None, pair[1])), ())
        return compared_with_saver(failure, _other_shape(failure, param, file), param, sizes)
    title = f"{param.path} is {param.at().dtype}, but in {file} it is {fields['saved']}"
    fixes = [
        _with_option(failure, "cast_dtype"),
        Fix(f'call {param.root.path}.cast("{fields["saved"]}") before loading'),
    ]
    return Finding("checkpoint-mismatch", "error", title, mark(failure.site, "loaded here"), fixes=fixes)


def _with_option(failure: Failure, option: str) -> Fix:
    argument = argument_of(failure.log.sources, failure.site, option, ())
    return argument.fix(True) if argument else Fix(f"pass {option}=True", failure.site)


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


def _renamings(
    missing: dict[str, Param], extra: list[str], shapes: Mapping[str, Sequence[int]]
) -> dict[str, str]:
    """For each name that the model lacks, the parameter that it most likely became."""
    by_ending: dict[str, list[str]] = defaultdict(list)
    for name in missing:
        by_ending[_ending(name)].append(name)
    found = {}
    for old in extra:
        fitting = [name for name in by_ending[_ending(old)][:50] if fits(missing[name], shapes.get(old))]
        if fitting:
            found[old] = max(fitting, key=lambda name: difflib.SequenceMatcher(None, old, name).ratio())
            by_ending[_ending(old)].remove(found[old])
    return found


def _ending(name: str) -> str:
    return name.replace(".", "_").rpartition("_")[2]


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
        layer = (absent.parent or absent).short_path
        advice = f"build the model as it was saved, load it, and add {layer} afterwards"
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
    saved, held = tuple(failure.error.fields["saved"]), param.at(failure.position).shape or ()
    title = f"{param.path} is {shape_text(held)}, but in {file} it is {shape_text(saved)}"
    axis = next((i for i, pair in enumerate(zip(held, saved)) if pair[0] not in (None, pair[1])), 0)
    if learned := param.learned(axis):
        fix = Fix(_LOAD_FIRST, learned.site)
    elif len(held) == len(saved) and (argument := _sizing_argument(failure.log, param, axis)):
        fix = Fix(argument.rewritten(saved[axis]), argument.marked)
    else:
        fix = Fix(f"build {(param.parent or param).path} as it was saved", param.site)
    cause = mark(fix.site or failure.site, f"makes it {shape_text(held)}")
    finding = Finding("checkpoint-mismatch", "error", title, cause, marks((failure.site, "loaded here")))
    is_last = isinstance(param.root, Block) and list(param.root.params())[-1].parent is param.parent
    finding.fixes = [fix, Fix(_FINE_TUNING)] if is_last and axis == 0 else [fix]
    return finding


def _sizing_argument(log: Log, param: Param, axis: int) -> Argument | None:
    """The argument of its layer that decides this axis of `param`."""
    if param.parent is None:
        return None
    keywords = [
        layer_arguments.input_keyword(param, axis) or "",
        *(_WIDTH_KEYWORDS if axis == 0 else ("output_dim",)),
    ]
    return next(
        filter(None, (layer_arguments.layer_argument(log, param.parent, each) for each in keywords)), None
    )
