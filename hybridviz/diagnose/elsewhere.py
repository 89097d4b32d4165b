"""Errors that no rule knows more of than their message. Its sizes say what to look for in the source."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator
from typing import Any

from ..flow import Ref, callee_name, flow_of
from ..flow.libraries import argument
from .finding import Finding, mark
from .leads import Case, Lead, leads_for, seeds, settle
from .leads.files import kept_weights, missing_file, nothing_given, unknown_key
from .leads.kinds import whole_samples, wrong_kind
from .leads.numerals import mistyped_numbers
from .leads.ranking import candidates
from .leads.reshaping import operand_of
from .rules import UNEXPLAINED, Failure, explains

CONVINCING = 2.0  # the most that a lead may cost to be preferred to the line that raised
_SHAPE = re.compile(r"[(\[](\d+(?:, ?\d+)*),?[)\]]")
_LACKING = re.compile(
    r"'(?:\w+\.)*(\w+)' object (?:has no attribute '(\w+)'|is not (?:callable|subscriptable|iterable))"
)
_OURS_ALONE = (
    "asnumpy",
    "asscalar",
    "as_in_context",
    "as_in_ctx",
    "context",
    "attach_grad",
    "expand_dims",
    "one_hot",
)
_NAMING = {
    ("NDArrayIter", "data"): "data_name",
    ("NDArrayIter", "softmax_label"): "label_name",
    **{(each, "data"): "data_names" for each in ("Module", "load")},
    **{(each, "softmax_label"): "label_names" for each in ("Module", "load")},
}
_ABOUT_SIZES = ("ValueError", "IndexError", "AssertionError", "MXNetError")


def _differences(failure: Failure) -> Iterator[tuple[Any, Any]]:
    """Pairs of what something is and what it might have to be."""
    text, fields = failure.error.message.partition("\n")[0], failure.error.fields
    if "have" in fields:
        yield tuple(fields["have"]), tuple(fields["want"])
        return
    shapes = list(dict.fromkeys(tuple(map(int, each.split(","))) for each in _SHAPE.findall(text)))
    numbers = list(
        dict.fromkeys(
            map(
                int,
                re.findall(
                    r"(?<![\w.-])(?<!axis )(?<!sample )(?<!dimension )\d+(?![\w.])", _SHAPE.sub("", text)
                ),
            )
        )
    )
    if "of one element" in text and shapes:
        yield shapes[0], ()
    elif len(shapes) > 1:
        yield from ((shapes[0], shapes[1]), (shapes[1], shapes[0]))
    elif "IndexError" in failure.error.classes and len(numbers) > 1:
        yield from ((numbers[-1], numbers[0] + 1), (numbers[0] + 1, numbers[-1]))
    elif len(numbers) > 1:
        yield from ((numbers[-2], numbers[-1]), (numbers[-1], numbers[-2]))
    elif len(shapes) == 1 and len(shapes[0]) == 2:
        yield from (shapes[0], shapes[0][::-1])
    else:
        yield None, None


def leads_from_message(failure: Failure) -> list[Lead]:
    log, error = failure.log, failure.error
    ref = seeds.value_at(log, failure.stack or failure.site)
    if ref is None:
        return []
    if lacking := _LACKING.search(error.message):
        return _for_kind(failure, ref, *lacking.groups())
    plain = Case(log, [ref], cost=0.8)
    typed = [
        *mistyped_numbers(plain, error.message),
        *missing_file(plain, error.message),
        *nothing_given(plain, error.message),
        *unknown_key(plain, error.message),
    ]
    if typed or (not any(each in error.classes for each in _ABOUT_SIZES) and error.code is None):
        return typed + (list(whole_samples(plain)) if "positional argument" in error.message else [])
    found = [ref, flow_of(log).ref_at(log.site(error.layer))]
    worked = [] if "samples" in error.fields else seeds.earlier_data(log, failure.arrays)
    flow = flow_of(log)
    sides = [flow.slice([ref.at(each)]) for each in getattr(ref.node, "args", ())[:2]]
    common = (
        [x for x in sides[0] if isinstance(x.node, ast.Constant) and x in sides[1]] if len(sides) == 2 else []
    )
    doubt = 1.5 * ("samples" in error.fields)  # A number is the same for every sample.
    cases = [
        Case(log, found, have, want, 0.8, worked, common, kind="size" * bool(doubt), doubt=doubt)
        for have, want in _differences(failure)
    ]
    parts = [
        ref.at(x.elts[0] if len(getattr(x, "elts", ())) == 1 else x) for x in getattr(ref.node, "args", ())
    ]
    shaped = [(each, shape) for each in parts if (shape := cases[0].observed.shape(each))]
    if len(shaped) == 2 and shaped[0][1] != shaped[1][1]:
        is_length = "length" in error.message
        cases += [
            Case(log, [a], have, (want[0], *have[1:]) if is_length else want, 0.8, worked, common)
            for (a, have), (_, want) in (shaped, shaped[::-1])
        ]
    special = [
        *_ragged(failure, cases[0]),
        *_one_shot(failure, cases[0]),
        *_too_long(failure, cases[0]),
        *kept_weights(plain, error.message),
        *_misnamed(failure, cases[0]),
    ]
    return leads_for(cases) + special


def _misnamed(failure: Failure, case: Case) -> Iterator[Lead]:
    """Two parts of a program call one input by different names."""
    names = list(dict.fromkeys(re.findall(r"'(\w+)'", failure.error.message)))[:4]
    edit = case.edit
    names = [] if "ShapeConflict" in failure.error.classes else names
    for old, new in itertools.permutations(names, 2):
        label = f"says {old}, where {new} is needed"
        for node, visit in case.nodes.items():
            option = _NAMING.get((callee_name(node), old))
            is_unnamed = (
                option
                and not argument(node, None, option)
                and not any(isinstance(x, ast.Dict) for x in node.args)
            )
            if option and is_unnamed:
                value = edit.literal(node, [new] if option.endswith("s") else new)
                yield case.lead(-0.2, visit, f"{label}, by default", edit.pass_argument(node, option, value))
            elif isinstance(node, ast.Constant) and node.value == old:
                mentions = sum(
                    getattr(x, "value", 0) == old for tree in case.flow.program.trees for x in ast.walk(tree)
                )
                yield case.lead(
                    mentions / 4 - 0.3, visit, label, edit.replace((node, edit.literal(node, new)))
                )


def _for_kind(failure: Failure, ref: Ref, got: str, attribute: str | None) -> list[Lead]:
    node = ref.node
    holder = node.func if isinstance(node, ast.Call) else node
    subject = getattr(holder, "value", holder) if attribute or isinstance(node, ast.Subscript) else holder
    is_numpys = got == "ndarray" and attribute in _OURS_ALONE
    if re.fullmatch(r"(float|int)\d*|ndarray", got) and attribute in ("backward", *_OURS_ALONE):
        case = Case(failure.log, [ref.at(subject)], cost=0.8)
        reads = [
            (x, visit)
            for x, visit in case.nodes.items()
            if callee_name(x) in ("asscalar", "asnumpy", "item", "float")
        ]
        if reads and not (is_numpys and reads[0][1].hops > 1):
            label = "makes a plain number of it"
            return [
                case.lead(0, visit, label, case.edit.replace((x, case.edit.atom(operand_of(x)[0]))))
                for x, visit in reads
            ]
    if not (
        is_numpys
        or got == "NoneType"
        or (
            got in ("tuple", "list")
            and attribute in (*_OURS_ALONE, "shape", "reshape", "argmax", "mean", "backward")
        )
    ):
        return []
    return list(
        wrong_kind(Case(failure.log, [ref.at(subject)], cost=0.8), "NumPy array" if is_numpys else got)
    )


def _ragged(failure: Failure, case: Case) -> Iterator[Lead]:
    """Samples of different sizes: padding that never cuts, or a resize that keeps the ratio."""
    if "samples" not in failure.error.fields and "inhomogeneous" not in failure.error.message:
        return
    edit = case.edit
    for node, visit in case.nodes.items():
        gaps = [
            x
            for x in ast.walk(node)
            if isinstance(x, ast.BinOp) and isinstance(x.op, ast.Sub) and callee_name(x.right) == "len"
        ]
        is_padding = (
            isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) or callee_name(node) == "pad"
        )
        is_cut = isinstance(case.flow.sources.parent(node), ast.Subscript)
        if gaps and is_padding and not is_cut:
            length = edit.text(gaps[0].left)
            yield case.lead(
                -0.6, visit, f"pads to {length}, but leaves what is longer", edit.follow(node, f"[:{length}]")
            )


def _too_long(failure: Failure, case: Case) -> Iterator[Lead]:
    """A dataset that claims more samples than it has, so that the last are short or missing."""
    first, later = failure.error.fields.get("samples", ((), ()))
    if not (later < first or "IndexError" in failure.error.classes):
        return
    program, edit, done = case.flow.program, case.edit, set()
    for node, visit in case.nodes.items():
        method = program.scope_of(node)
        if (
            getattr(method, "name", "") != "__getitem__"
            or method in done
            or not isinstance(node, ast.Subscript)
        ):
            continue
        members = program.members(program.sources.parent(method))
        result = getattr(next(iter(members.get("__len__", ())), None), "body", [None])[-1]
        terms = {
            edit.text(x)
            for x in ast.walk(method)
            if isinstance(x, ast.Attribute) and type(case.value(visit.ref.at(x))) is int
        }
        is_windowed = any(isinstance(x, ast.BinOp) for x in ast.walk(node.slice))
        if isinstance(result, ast.Return) and result.value and (is_windowed or not later and not first):
            done.add(method)
            length, label = edit.text(result.value), "counts samples that run past the end"
            shorter = [
                f"{length} - {x}{tail}" for x in sorted(terms) if x not in length for tail in (" + 1", "")
            ]
            for text in (
                *shorter,
                length.removesuffix(" + 1") if length.endswith(" + 1") else f"{length} - 1",
            ):
                yield case.lead(
                    -0.4 if is_windowed else 0.1,
                    visit,
                    label,
                    edit.replace((result.value, text)),
                    result.value,
                )


def _one_shot(failure: Failure, case: Case) -> list[Lead]:
    """An iterator that is kept for later use, and is empty by then."""
    if not re.search(r"\[\]|\b0\b|empty", failure.error.message):
        return []
    kept = [(x, visit) for x, visit in case.nodes.items() if callee_name(x) in ("zip", "map", "filter")]
    kept = [(x, visit) for x, visit in kept if isinstance(case.flow.sources.parent(x), ast.Assign)]
    label = "can be gone through only once"
    return [
        case.lead(0, visit, label, case.edit.replace((x, f"list({case.edit.text(x)})"))) for x, visit in kept
    ]


def reconsider(failure: Failure, finding: Finding) -> Finding:
    """Move the blame from the line that raised, if the source shows a better one."""
    leads = leads_from_message(failure)
    if min((each.cost for each in leads), default=CONVINCING) < CONVINCING:
        settle(finding, leads)
    finding.candidates = candidates(leads)
    return finding


@explains(rank=10)
def python_exception(failure: Failure) -> Finding | None:
    error = failure.error
    if error.cause not in (None, error.id):
        return None
    title = f"{error.classes[0]}: {error.message}" if error.message else error.classes[0]
    finding = reconsider(failure, Finding(UNEXPLAINED, "error", title, mark(failure.site, "raised here")))
    return finding if finding.fixes or finding.candidates else None
