"""Leads for a wrong size: the literal that set it, the sum that gave it, or the name that was meant."""

from __future__ import annotations

import ast
import difflib
import itertools
import re
from collections.abc import Iterator

from ...flow import Visit, callee_name, evaluate, literals_behind, name_given_to
from ...flow.libraries import LOADERS
from ...flow.syntax import constant_of, entries_of, is_call, is_loaded, is_operation, last_word, receiver_of
from ...replay.sources import Placed
from .call_names import MAKING_DATA, plus_one, stage_of
from .case import Case, Lead
from .costs import EVIDENT, FAIR, HAS_WORKED, LIKELY, NUDGE, PLAUSIBLE, POSSIBLE, TELLTALE

MAX_LITERALS = 8
MAX_GUESSES = 200
SIMILAR_NAMES = 0.7  # the least ratio of `difflib`
_NEVER_A_SIZE = re.compile(r"seed|epoch|worker|axis|axes|^dim$|verbose|interval|ctx|device|flag", re.I)
_COUNT_OF_SAMPLES = re.compile(r"n|count|(n_|num_)?(samples|rows|examples|train|test)", re.I)
_NOT_SIZED_BY = frozenset(
    {"RandomState", "default_rng", "seed", "cpu", "gpu", "Constant"}
    | {"transpose", "swapaxes", "expand_dims", "squeeze"}
)
_MOVING_AXES = ("T", "transpose", "swapaxes", "moveaxis")
_SHAPED_BY = MAKING_DATA | {"zeros", "ones", "full", "empty", "reshape"}

# What a number's use adds to its cost.
MADE_UP_DATA = 1.2  # Made-up data stands for the real thing, which is what it is.
MADE_OF_ONES = 0.9  # Ones mostly stand for data too.
MADE_OF_ZEROS = 0.5  # Zeros are as often a state or a buffer, which is sized by hand.
_STANDING_IN = {
    **dict.fromkeys({*MAKING_DATA, "range", "arange", "infer_shape"}, MADE_UP_DATA),
    "ones": MADE_OF_ONES,
    "zeros": MADE_OF_ZEROS,
}
AMOUNT_OF_DATA = 2.0  # How much data there is, is no mistake.
BATCH_SIZE = 1.0  # Another batch size is hardly ever the cure,
BATCH_SIZE_FOR_SAMPLES = 2.5  # least of all where a size of the samples is wrong.
OTHER_SIZE_FOR_BATCH = 0.3  # Only the batch axis is wrong, and this number is no batch size.
SIZE_OF_ONE = 0.8  # A 1 is written for many reasons.
REORDERED = 1.0  # Sizes in another order rather point to a transpose.
FAR_OFF, MAX_FACTOR = 0.5, 4  # A size that is many times another is rather the size of something else.
NAMED = -0.2  # A number with a name is a setting.
HAS_A_TWIN = -1.3  # A setting of nearly its name has the wanted value.
ONE_OF_SEVERAL = 1.0  # A loop takes each entry of a list, and this one only happens to be the size.

# What is added for using one name in the place of another.
OTHER_NAME = 0.75  # A wrong name is rarer than a wrong number.
SPELLED_ALIKE = -0.6  # At most, since like names are easily mixed up.
OTHERWISE_UNUSED = -0.9  # It was set for something.
USED_ELSEWHERE = -0.4  # The name in use has other work, so its own value is probably right.
STAGE_OF_THE_LINE = -0.5  # It speaks of training or of evaluation, as the rest of the line does.
OTHER_STAGE = 1.2  # It speaks of another stage than the line.
USED_BY_WHAT_WORKED = -0.5  # The code that worked has this name.


def sizes(case: Case) -> Iterator[Lead]:
    """Each expression that has one of the wrong sizes as its value."""
    for visit in case.visits if case.sizes else ():
        if visit.ref.path or isinstance(visit.node, ast.AugAssign):
            continue
        old = case.value(visit.ref)
        if type(old) is int and old in case.sizes and (cost := _fitness(case, visit)) is not None:
            yield from _for_number(case, visit, old, case.sizes[old], cost)


def entries(case: Case) -> Iterator[Lead]:
    """A list of numbers that is written out has one for each class or channel."""
    for node, visit in case.nodes.items() if case.change == "size" else ():
        count, is_listed = len(entries_of(node)), float in map(type, map(constant_of, entries_of(node)))
        if (
            is_listed
            and count in case.sizes
            and case.sizes[count] <= MAX_FACTOR * count
            and not visit.ref.path
        ):
            label, advice = f"has {count} entries", f"give it {case.sizes[count]} entries"
            yield case.advised(TELLTALE, visit, label, None, advice)


def _for_number(case: Case, visit: Visit, old: int, new: int, cost: float) -> Iterator[Lead]:
    node, name = visit.node, name_given_to(case.flow, visit.node)
    is_one = (old == 1 and not name.isupper()) or (new == 1 and bool(case.shapes))
    is_reordered = case.change == "order" or (bool(case.shapes) and not is_one and new in case.have)
    cost += case.doubt + SIZE_OF_ONE * is_one + REORDERED * is_reordered
    cost += FAR_OFF * (not is_one and max(old, new) > MAX_FACTOR * min(old, new))
    if isinstance(node, ast.Constant):
        name = name or "this"
        cost += HAS_WORKED * _is_as_in_what_worked(case, node)
        is_entry = isinstance(case.parent(node), ast.List)  # Its name is that of the others too.
        cost += HAS_A_TWIN * (not is_entry and _has_a_twin(case, name, new))
        cost += ONE_OF_SEVERAL * (is_entry and _may_be_another_entry(case, visit))
        fix = case.edit.replace((node, str(new)))
        yield case.lead(cost, visit, f"{name} is {old}, where {new} is needed", fix)
    elif case.flow.is_made_here(visit.ref) and not isinstance(node, ast.Name | ast.Attribute):
        yield from _worked_out(case, visit, old, new, cost)
    else:
        yield from _other_names(case, visit, old, new, cost)


def consumer_of(visit: Visit) -> str:
    """The name of the call that the number is first given to."""
    calls = (x.node for x in visit.onwards() if x.hops < visit.hops and isinstance(x.node, ast.Call))
    return next((name for name in map(callee_name, calls) if name not in ("int", "len", "max", "min")), "")


def _fitness(case: Case, visit: Visit) -> float | None:
    """The cost of taking this number for the size, by what it is called and used for. None rules it out."""
    copies = [each.node for each in visit.onwards() if each.hops == visit.hops]
    expressions = [node for node in copies if isinstance(node, ast.expr)]
    names = [name for node in expressions if (name := name_given_to(case.flow, node))]
    parameters = [node.arg for node in copies if isinstance(node, ast.arg)]
    consumer, may_be_batch = consumer_of(visit), 0 in case.axes or not case.shapes
    if any(map(_COUNT_OF_SAMPLES.fullmatch, names + parameters)):
        return AMOUNT_OF_DATA if may_be_batch else None
    if consumer in _NOT_SIZED_BY or any(map(_NEVER_A_SIZE.search, names)):
        return None
    if case.is_index(expressions[-1]) or _sizes_another_axis(case, visit, expressions):
        return None
    if _is_arithmetic(case, visit, expressions[-1]):
        return None
    if consumer in LOADERS or any("batch" in name.lower() for name in names):
        cost = BATCH_SIZE if may_be_batch else BATCH_SIZE_FOR_SAMPLES
    else:
        cost = OTHER_SIZE_FOR_BATCH * (case.axes == [0])
    return cost + (0.0 if case.proven else _STANDING_IN.get(consumer, 0.0)) + NAMED * bool(names)


def _is_arithmetic(case: Case, visit: Visit, number: ast.expr) -> bool:
    """Whether it only scales or shifts values. A remainder counts classes, and a list may be repeated."""
    holder = case.parent(number)
    if not is_operation(holder, ast.Add, ast.Sub, ast.Mult):
        return is_operation(holder, ast.Div, ast.Pow) and holder.right is number
    other = visit.ref.at(holder.left if holder.right is number else holder.right)
    return bool(case.observed.shape(other)) or type(case.value(other)) is float


def _sizes_another_axis(case: Case, visit: Visit, copies: list[ast.expr]) -> bool:
    """Whether the number stands in a whole shape, at an axis that is right."""
    if not case.shapes or consumer_of(visit) not in _SHAPED_BY:
        return False
    if any((callee_name(each.node) or last_word(each.node)) in _MOVING_AXES for each in visit.onwards()):
        return False
    for holder in map(case.parent, copies):
        shape = holder.args if is_call(holder, "rand", "randn", "reshape") else entries_of(holder)
        if len(shape) == len(case.have) > 1 and not any(shape[axis] in copies for axis in case.axes):
            return True
    return False


def _is_as_in_what_worked(case: Case, number: ast.Constant) -> bool:
    """Whether the data that worked was made up with the same number in the same place."""
    call = case.parent(number)
    if not is_call(call, *MAKING_DATA) or number not in call.args[1:] or call in case.proven:
        return False
    at = call.args.index(number)
    twins = [x for x in case.proven if is_call(x, callee_name(call)) and len(x.args) == len(call.args)]
    return any(constant_of(each.args[at]) == number.value for each in twins)


def _likeness(first: str, second: str) -> float:
    return difflib.SequenceMatcher(None, first, second).ratio()


def _may_be_another_entry(case: Case, visit: Visit) -> bool:
    """Whether another entry of its list flows the same way."""
    others = [x for x in entries_of(case.parent(visit.node)) if x is not visit.node and x in case.nodes]
    return bool(others) and type(evaluate(case.flow, list(visit.onwards())[-1].ref)) is not int


def _has_a_twin(case: Case, name: str, value: int) -> bool:
    """Whether a setting of nearly this name has the wanted value, as DECODER_LAYERS for ENCODER_LAYERS."""
    others = (name_given_to(case.flow, node) for node in case.nodes if constant_of(node) == value)
    return any(other != name and _likeness(other, name) > SIMILAR_NAMES for other in others)


# A size that is computed


def _worked_out(case: Case, visit: Visit, old: int, new: int, cost: float) -> Iterator[Lead]:
    node = visit.node

    def lead(extra: float, change: tuple[Placed, str] | None) -> Lead:
        fix = case.edit.replace(change) if change else None
        return case.lead(cost + extra, visit, f"comes to {old}, where {new} is needed", fix)

    for side in (node.left, node.right) if isinstance(node, ast.BinOp) else ():
        if case.value(visit.ref.at(side)) == new:
            yield lead(LIKELY - NUDGE, (node, case.edit.text(side)))
    yield from _other_literals(case, visit, old, new, cost)
    if abs(new - old) == 1:
        yield lead(PLAUSIBLE + NUDGE, (node, plus_one(case.edit.text(node), new - old)))
    yield lead(POSSIBLE if callee_name(node) == "len" else FAIR - NUDGE, None)  # `len` only reports a size.
    for term in _terms_for(case, visit, new - old) if new > old + 1 else ():
        yield lead(FAIR, (node, f"{case.edit.text(node)} + {term}"))
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):  # another axis of a shape
        shape = case.observed.shape(visit.ref.at(receiver_of(node.value) or node.value)) or ()
        yield from (lead(EVIDENT, (node.slice, str(axis))) for axis, size in enumerate(shape) if size == new)
    yield from (lead(PLAUSIBLE, (node, name)) for name in _names_for(case, visit, new))


def _terms_for(case: Case, visit: Visit, gap: int) -> Iterator[str]:
    """The length of one list may stand for that of two."""
    is_whole = callee_name(visit.node) == "len" and not isinstance(case.parent(visit.node), ast.BinOp)
    for name, ref in case.flow.variables_at(visit.ref).items() if is_whole else ():
        if isinstance(value := evaluate(case.flow, ref), tuple) and len(value) == gap:
            yield f"len({name})"


def _other_literals(case: Case, visit: Visit, old: int, new: int, cost: float) -> Iterator[Lead]:
    """The literals in a sum, each with the value that would make it come out right."""
    flow = case.flow
    if not evaluate(flow, visit.ref):
        return
    statement = flow.program.statement_of(visit.node)
    for literal in literals_behind(flow, visit.ref)[:MAX_LITERALS]:
        guesses = _guesses(literal.node.value, old, new)
        value = next((x for x in guesses if evaluate(flow, visit.ref, {literal.node: x}) == new), None)
        if value is not None:
            extra = LIKELY + NUDGE if flow.program.holds(statement, literal.node) else FAIR
            label = f"makes a size {old}, where {new} is needed"
            fix = case.edit.replace((literal.node, str(value)))
            yield case.lead(cost + extra, case.nodes.get(literal.node, literal), label, fix)


def _guesses(literal: int, old: int, new: int) -> Iterator[int]:
    """As a term, as a factor and as a divisor; and then each small number."""
    solved = [literal + new - old, literal * new // old, literal * old // new if new else 0]
    guesses = itertools.chain(solved, range(1, 4 * literal + 2))
    return (each for each in itertools.islice(guesses, MAX_GUESSES) if each > 0)


# A size that is named


def _other_names(case: Case, visit: Visit, old: int, new: int, cost: float) -> Iterator[Lead]:
    """A number is right where it is set, and the wrong one to use here."""
    written = ast.unparse(visit.node)
    for name in _names_for(case, visit, new):
        if name != written:
            label = f"{written} is {old}, where {new} is needed, as in {name}"
            fix = case.edit.replace((visit.node, name))
            yield case.lead(cost + _cost_of_name(case, visit, name), visit, label, fix)


def _cost_of_name(case: Case, visit: Visit, name: str) -> float:
    node, written = visit.node, ast.unparse(visit.node)
    kind, program = type(node), case.flow.program
    mentions = sum(ast.unparse(each) == written for each in program.syntax if type(each) is kind)
    cost = OTHER_NAME + SPELLED_ALIKE * _likeness(name, written)
    cost += OTHERWISE_UNUSED * _is_unused(case, visit, name)
    cost += USED_ELSEWHERE * (mentions > (2 if kind is ast.Name else 1))  # A variable's binding is one.
    if stage_of(name) != stage_of(written):
        line = ast.unparse(program.statement_of(node)).partition("\n")[0]
        cost += STAGE_OF_THE_LINE if stage_of(name) == stage_of(line.replace(written, "")) else OTHER_STAGE
    if not stage_of(name) and any(ast.unparse(each) == name for each in case.proven if type(each) is kind):
        cost += USED_BY_WHAT_WORKED
    return cost


def _is_unused(case: Case, visit: Visit, name: str) -> bool:
    if "[" in name:  # The uses of a key are not looked for.
        return False
    program, local = case.flow.program, case.flow.variables_at(visit.ref).get(name)
    if local and isinstance(local.node, ast.arg) and not program.is_used(local.node):
        return True
    word = name.rpartition(".")[2]
    return not any(last_word(each) == word and is_loaded(each) for each in program.syntax)


def _names_for(case: Case, visit: Visit, wanted: int) -> Iterator[str]:
    """The fields and variables that have the value `wanted`, and can be written in the place of `visit`."""
    node, flow, edit = visit.node, case.flow, case.edit
    if isinstance(node, ast.Attribute | ast.Subscript):
        owner, is_keyed = visit.ref.at(node.value), isinstance(node, ast.Subscript)
        for key in flow.fields(owner):
            if evaluate(flow, owner.part(("attr", key))) == wanted:
                yield edit.member(edit.text(node.value), key, is_keyed, node)
    for name, ref in flow.variables_at(visit.ref).items():
        value, seen = evaluate(flow, ref), case.observed.variables[flow.program.scope_of(node)].get(name)
        if value is None and seen and seen.kind == "int":
            value = seen.value
        if value == wanted:
            yield name
