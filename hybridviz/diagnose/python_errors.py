"""The fallback for any exception: the sizes and names in its message say what to look for in the source."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from ..flow import Ref, Visit, callee_name, flow_of
from ..flow.libraries import argument
from ..flow.syntax import constant_of, entries_of, receiver_of
from ..replay import Log
from ..schema import events
from .finding import Finding, mark
from .leads import Case, Lead, files, leads_for, on_their_face, rejected_values, seeds, settle
from .leads.call_names import operand_of
from .leads.case import Shape
from .leads.costs import EVIDENT, LIKELY, NUDGE
from .leads.datasets import is_ragged, ragged, too_long
from .leads.empty_data import emptied
from .leads.number_types import mistyped_numbers
from .leads.observed_values import observed_in
from .leads.ranking import any_cheaper, candidates
from .leads.wrong_types import whole_samples, wrong_kind
from .precedence import BY_ANY_MESSAGE
from .rules import UNEXPLAINED, Failure, explains

CONVINCING = 2.0  # the most that a lead may cost to be preferred to the line that raised
FROM_TEXT = 0.8  # More, for every lead here: a message says less than a graph.
SAME_FOR_ALL = 1.5  # More, for a number, where samples differ: it is the same for each of them.
EACH_MENTION = 0.25  # More, since a name that the program uses often is the right one.
MAX_NAMES = 4

T = TypeVar("T")

_SHAPE = re.compile(r"[(\[](\d+(?:, ?\d+)*),?[)\]]")
_SIZE = re.compile(r"(?<![\w.-])(?<!axis )(?<!sample )(?<!dimension )(?<!at index )\d+(?![\w.])")
_LACKING = re.compile(
    r"'(?:\w+\.)*(\w+)' object (?:has no attribute '(\w+)'|is not (?:callable|subscriptable|iterable))"
)
_ABOUT_SIZES = frozenset({"ValueError", "IndexError", "AssertionError", "MXNetError"})
_ABOUT_CONTENT = frozenset({"bad-file", "bad-record"})  # Their numbers are lines and offsets, not sizes.
_OURS_ALONE = frozenset(
    {"asnumpy", "asscalar", "as_in_context", "as_in_ctx", "context", "attach_grad", "expand_dims", "one_hot"}
)
_OF_ARRAYS = _OURS_ALONE | {"backward"} | (set(dir(np.ndarray)) - set(dir(list)))
_BY_MESSAGE = (
    mistyped_numbers,
    files.missing_file,
    files.nothing_given,
    files.unknown_key,
    files.unknown_inputs,
    files.skipped_step,
    rejected_values.quoted_value,
    rejected_values.other_count,
    rejected_values.missing_entry,
    rejected_values.unbatchable,
    rejected_values.without_length,
    rejected_values.other_class,
    rejected_values.other_arguments,
    rejected_values.uncalled,
)
_READING = ("asscalar", "asnumpy", "item", "float")
_NAMING = {  # a call and an input's default name: the option that sets another
    ("NDArrayIter", "data"): "data_name",
    ("NDArrayIter", "softmax_label"): "label_name",
    ("Module", "data"): "data_names",
    ("Module", "softmax_label"): "label_names",
    ("load", "data"): "data_names",
    ("load", "softmax_label"): "label_names",
}


@explains(rank=BY_ANY_MESSAGE)
def python_exception(failure: Failure) -> Finding | None:
    error = failure.error
    if error.cause not in (None, error.id):
        return None
    title = f"{error.classes[0]}: {error.message}" if error.message else error.classes[0]
    finding = reconsider(failure, Finding(UNEXPLAINED, "error", title, mark(failure.site, "raised here")))
    return finding if finding.fixes or finding.candidates else None


def reconsider(failure: Failure, finding: Finding) -> Finding:
    """Move the blame from the line that raised, if the source shows a better one."""
    leads = _leads_from_message(failure)
    if any_cheaper(leads, CONVINCING):
        settle(finding, leads)
    finding.candidates = candidates(leads)
    return finding


def _leads_from_message(failure: Failure) -> list[Lead]:
    error, message = failure.error, failure.error.message
    ref = seeds.value_at(failure.log, failure.stack or failure.site)
    if ref is None:
        return []
    plain = Case(failure.log, [ref], cost=FROM_TEXT)
    if lacking := _LACKING.search(message):
        return [*_for_kind(failure.log, ref, *lacking.groups()), *rejected_values.uncalled(plain, message)]
    leads = [lead for source in _BY_MESSAGE for lead in source(plain, message)]
    is_explained = bool(leads)
    leads += emptied(plain, message)
    if is_explained or (_ABOUT_SIZES.isdisjoint(error.classes) and error.code is None):
        leads += whole_samples(plain) if "positional argument" in message else ()
        return leads + on_their_face(plain)
    cases = _size_cases(failure, ref)
    leads += [
        *leads_for(cases),
        *ragged(cases[0], error),
        *too_long(cases[0], error),
        *files.kept_weights(plain, message),
        *_misnamed(failure, cases[0]),
    ]
    if any_cheaper(leads, CONVINCING):
        return leads
    is_about_a_value = error.code is None and error.classes[0] in ("ValueError", "AssertionError")
    leads += rejected_values.only_setting(plain) if is_about_a_value else []
    return [*leads, *rejected_values.quoted_setting(plain, message)]


# Sizes


def _size_cases(failure: Failure, ref: Ref) -> list[Case]:
    """First what the message says, and then what the run showed of the arguments."""
    log, error = failure.log, failure.error
    found = [ref, flow_of(log).ref_at(log.site(error.layer))]
    samples_differ = is_ragged(error)
    worked = [] if samples_differ else seeds.earlier_data(log, failure.arrays)
    arguments = seeds.given_to(ref) if isinstance(ref.node, ast.Call) else []
    shared = _shared_literals(log, arguments)
    kind, doubt = ("size", SAME_FOR_ALL) if samples_differ else ("", 0.0)
    cases = [
        Case(log, found, have, want, FROM_TEXT, worked, shared, kind=kind, doubt=doubt)
        for have, want in _differences(error)
    ]
    for array, have, other in _unequal_arguments(log, arguments):
        want = (other[0], *have[1:]) if "length" in error.message else other
        cases.append(Case(log, [array], have, want, FROM_TEXT, worked, shared))
    return cases


def _both_ways(first: T, second: T) -> list[tuple[T, T]]:
    return [(first, second), (second, first)]


def _differences(error: events.ErrorRaised) -> Sequence[tuple[Shape | int | None, Shape | int | None]]:
    """Pairs of what something is and what it might have to be."""
    if "have" in error.fields:
        return [(tuple(error.fields["have"]), tuple(error.fields["want"]))]
    if error.code in _ABOUT_CONTENT:
        return [(None, None)]
    text = error.message.partition("\n")[0]
    shapes = list(dict.fromkeys(tuple(map(int, each.split(","))) for each in _SHAPE.findall(text)))
    sizes = list(dict.fromkeys(map(int, _SIZE.findall(_SHAPE.sub("", text)))))
    if "of one element" in text and shapes:
        return [(shapes[0], ())]
    if len(shapes) > 1:
        short, long = sorted(shapes[:2], key=len)
        is_aligned = "broadcast" in text and len(short) < len(long)  # with the last axes
        return _both_ways(*shapes[:2]) + [(short, long[-len(short) :])] * is_aligned
    if text.startswith("cannot reshape") and shapes and sizes:
        return _regroupings(sizes[0], shapes[0])
    if sizes and error.classes[0] == "IndexError":  # An index comes first, and needs one more.
        return _both_ways(sizes[-1], sizes[0] + 1)
    if len(sizes) > 1:
        return _both_ways(*sizes[-2:])
    return _both_ways(*shapes[0]) if shapes and len(shapes[0]) == 2 else [(None, None)]


def _regroupings(count: int, shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """Another count of elements that would fill `shape`, or the nearest size in it that would hold them."""
    room = math.prod(shape) or 1
    found = [(count, max(round(count / room), 1) * room)]
    for old in set(shape) - {0, 1}:
        power = shape.count(old)  # A side is written once for height and width.
        fitting = (new for new in range(2, 4 * old) if count % (room // old**power * new**power or 1) == 0)
        found += [(old, new) for _, new in sorted((abs(new - old), new) for new in fitting)[:1] if new != old]
    return found


def _shared_literals(log: Log, arguments: list[Ref]) -> list[Ref]:
    """Those that flow into both of the first two arguments, and so cannot set them apart."""
    if len(arguments) < 2:
        return []
    first, second = (flow_of(log).slice([each]) for each in arguments[:2])
    return [ref for ref in first if isinstance(ref.node, ast.Constant) and ref in second]


def _unequal_arguments(log: Log, arguments: list[Ref]) -> list[tuple[Ref, Shape, Shape]]:
    """If there are just two arrays, and they differ: each, with its shape and that of the other."""
    arrays = [x.at(x.node.elts[0]) if len(entries_of(x.node)) == 1 else x for x in arguments]
    shaped = [(each, shape) for each in arrays if (shape := observed_in(log).shape(each))]
    if len(shaped) != 2 or shaped[0][1] == shaped[1][1]:
        return []
    return [(array, shape, other) for (array, shape), (_, other) in _both_ways(*shaped)]


# Names


def _misnamed(failure: Failure, case: Case) -> Iterator[Lead]:
    """Two parts of a program call one input by different names."""
    if "ShapeConflict" in failure.error.classes:
        return
    names = list(dict.fromkeys(re.findall(r"'(\w+)'", failure.error.message)))
    for old, new in itertools.permutations(names[:MAX_NAMES], 2):
        yield from _renamed(case, old, new)


def _renamed(case: Case, old: str, new: str) -> Iterator[Lead]:
    edit, label = case.edit, f"says {old}, where {new} is needed"
    for node, visit in case.nodes.items():
        option = _NAMING.get((callee_name(node), old))
        if (
            option
            and isinstance(node, ast.Call)
            and not argument(node, None, option)
            and not any(isinstance(x, ast.Dict) for x in node.args)
        ):
            fix = edit.pass_argument(node, option, edit.literal(node, [new] if option.endswith("s") else new))
            yield case.lead(EVIDENT + NUDGE, visit, f"{label}, by default", fix)
        elif constant_of(node) == old:
            mentions = sum(constant_of(each) == old for each in case.flow.program.syntax)
            fix = edit.replace((node, edit.literal(node, new)))
            yield case.lead(EVIDENT + mentions * EACH_MENTION, visit, label, fix)


# Kinds


def _for_kind(log: Log, ref: Ref, got: str, attribute: str | None) -> list[Lead]:
    """An object of the class `got` lacks `attribute`, or without one, cannot be called or subscripted."""
    subject = ref.node.func if isinstance(ref.node, ast.Call) else ref.node
    if attribute or isinstance(ref.node, ast.Subscript):
        subject = receiver_of(subject) or subject
    case = Case(log, [ref.at(subject)], cost=FROM_TEXT, kind="class")
    return [*on_their_face(case), *_taken_for_an_array(case, got, attribute)]


def _taken_for_an_array(case: Case, got: str, attribute: str | None) -> Iterable[Lead]:
    is_ours = attribute in _OURS_ALONE
    is_numpys = got == "ndarray" and is_ours
    if re.fullmatch(r"(float|int)\d*|ndarray", got) and (attribute == "backward" or is_ours):
        reads = [visit for node, visit in case.nodes.items() if callee_name(node) in _READING]
        if reads and not (is_numpys and reads[0].hops > 1):
            return [_left_unread(case, visit) for visit in reads]
    if is_numpys:
        return wrong_kind(case, "NumPy array")
    is_packed = got in ("tuple", "list") and attribute in _OF_ARRAYS
    return wrong_kind(case, got, "NDArray" if is_ours else "numpy") if is_packed or got == "NoneType" else []


def _left_unread(case: Case, read: Visit) -> Lead:
    array = operand_of(read.node)[0]
    fix = case.edit.reduce_to(read.node, array) if array else None
    return case.lead(LIKELY, read, "makes a plain number of it", fix)
