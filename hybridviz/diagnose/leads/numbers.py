"""A size that should be another: the literal that set it, the sum that gave it, or the name that was meant."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...flow import Ref, Visit, callee_name, evaluate, literals_behind, name_given_to
from ...flow.libraries import argument
from ..finding import Fix
from .case import HAS_WORKED, ON_BOTH_SIDES, Case, Lead
from .wiring import stage_of

_NEVER_A_SIZE = re.compile(r"seed|epoch|worker|axis|axes|^dim$|verbose|interval|ctx|device|flag", re.I)
_COUNT_OF_SAMPLES = re.compile(r"n|count|(n_|num_)?(samples|rows|examples|train|test)", re.I)
_NOT_SIZED_BY = frozenset(
    {
        "RandomState",
        "default_rng",
        "seed",
        "cpu",
        "gpu",
        "transpose",
        "swapaxes",
        "expand_dims",
        "squeeze",
        "Constant",
    }
)
MAKING_DATA = frozenset(
    {
        "rand",
        "randn",
        "normal",
        "uniform",
        "randint",
        "random",
        "poisson",
        "integers",
        "standard_normal",
        "random_sample",
    }
)


_MOVING_AXES = ("T", "transpose", "swapaxes", "moveaxis")
_SHAPED_BY = MAKING_DATA | {"zeros", "ones", "full", "empty", "reshape"}


_STANDING_IN = dict.fromkeys({*MAKING_DATA, "range", "infer_shape"}, 1.2) | {"zeros": 0.5, "ones": 0.9}


def _consumer(visit: Visit) -> Any:
    """The call that the number is first given to."""
    calls = (x.node for x in visit.onwards() if x.hops < visit.hops and isinstance(x.node, ast.Call))
    return next((each for each in calls if callee_name(each) not in ("int", "len", "max", "min")), None)


def _fitness(case: Case, visit: Visit) -> float | None:
    """The cost of taking this number for the size, by what it is called and used for. None rules it out."""
    flow, consumer = case.flow, callee_name(_consumer(visit))
    same = [x.node for x in visit.onwards() if x.hops == visit.hops and isinstance(x.node, ast.expr)]
    names = [name for node in same if (name := name_given_to(flow, node))]
    holder = flow.sources.parent(same[-1])
    passed = [x.node.arg for x in visit.onwards() if x.hops == visit.hops and isinstance(x.node, ast.arg)]
    if any(_COUNT_OF_SAMPLES.fullmatch(name) for name in names + passed):
        return 2.0 if 0 in case.axes or not case.shapes else None  # How much data there is, is no mistake.
    if consumer in _NOT_SIZED_BY or any(map(_NEVER_A_SIZE.search, names)):
        return None
    if isinstance(holder, ast.Subscript) and holder.slice is same[-1]:
        return None
    for each in (flow.sources.parent(x) for x in same):
        entries = getattr(each, "elts", None) or (
            each.args if callee_name(each) in ("rand", "randn", "reshape") else ()
        )  # type: ignore[union-attr]
        is_shape = (
            case.shapes and len(entries) == len(case.have) > 1 and callee_name(_consumer(visit)) in _SHAPED_BY
        )
        is_moved = any(
            (callee_name(x.node) or getattr(x.node, "attr", "")) in _MOVING_AXES for x in visit.onwards()
        )
        if is_shape and not is_moved and not any(entries[axis] in same for axis in case.axes):
            return None
    is_batch = consumer in ("DataLoader", "NDArrayIter") or any("batch" in name.lower() for name in names)
    # Another batch size is hardly ever the cure, and a size of the samples is not the batch's.
    cost = (1.0 if 0 in case.axes or not case.shapes else 2.5) if is_batch else 0.3 * (case.axes == [0])
    # Made-up data stands for the real thing, which is what it is.
    return cost + _STANDING_IN.get(consumer, 0.0) * (not case.proven) - 0.2 * bool(names)


def sizes(case: Case) -> Iterator[Lead]:
    for visit in case.visits if case.sizes else ():
        node = visit.node
        if visit.ref.path or isinstance(node, ast.AugAssign) or type(old := case.value(visit.ref)) is not int:
            continue
        if (new := case.sizes.get(old)) is None or (cost := _fitness(case, visit)) is None:
            continue
        cost += (
            case.doubt + 0.8 * (old == 1 or (new == 1 and bool(case.shapes))) + 1.0 * (case.change == "order")
        )
        name = name_given_to(case.flow, node) or "this"
        if isinstance(node, ast.Constant):
            cost -= 1.3 * _has_a_twin(case, name, new)
            yield case.lead(
                cost, visit, f"{name} is {old}, where {new} is needed", case.edit.replace((node, str(new)))
            )
        elif case.flow.makers(visit.ref) == [visit.ref] and not isinstance(node, ast.Name | ast.Attribute):
            yield from _worked_out(case, visit, old, new, cost)
        else:
            yield from _other_names(case, visit, old, new, cost)


def _has_a_twin(case: Case, name: str, value: int) -> bool:
    """Whether a setting of nearly this name has the wanted value, as DECODER_LAYERS for ENCODER_LAYERS."""
    others = (
        name_given_to(case.flow, x) for x in case.nodes if isinstance(x, ast.Constant) and x.value == value
    )
    return any(each != name and difflib.SequenceMatcher(None, each, name).ratio() > 0.7 for each in others)


def _worked_out(case: Case, visit: Visit, old: int, new: int, cost: float) -> Iterator[Lead]:
    node, edit, label = visit.node, case.edit, f"comes to {old}, where {new} is needed"
    if isinstance(node, ast.BinOp):
        for side in (node.left, node.right):
            if case.value(visit.ref.at(side)) == new:
                yield case.lead(cost - 0.1, visit, label, edit.replace((node, edit.text(side))))
    statement = case.flow.program.statement_of(node)
    for literal in literals_behind(case.flow, visit.ref)[:8] if evaluate(case.flow, visit.ref) else ():
        was = literal.node.value
        guesses = [was + new - old, was * new // old, was * old // new, *range(1, 4 * was + 2)][:200]
        found = (x for x in guesses if x > 0 and evaluate(case.flow, visit.ref, {literal.node: x}) == new)
        if (value := next(found, None)) is not None:
            is_inline = case.flow.program.holds(statement, literal.node)
            outer = case.nodes.get(literal.node, literal)
            fix = edit.replace((literal.node, str(value)))
            yield case.lead(
                cost + (0.1 if is_inline else 0.6), outer, f"makes a size {old}, where {new} is needed", fix
            )
    if abs(new - old) == 1:
        yield case.lead(
            cost + 0.4, visit, label, edit.replace((node, f"{edit.text(node)} {'+-'[new < old]} 1"))
        )
    yield case.lead(cost + 0.5, visit, label, None)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):  # another axis of a shape
        shape = case.observed.shape(visit.ref.at(getattr(node.value, "value", node.value))) or ()
        for axis in (at for at, size in enumerate(shape) if size == new):
            yield case.lead(cost - 0.3, visit, label, edit.replace((node.slice, str(axis))))
    for name, value in _numbers_in_reach(case, visit):
        if value == new:
            yield case.lead(cost + 0.3, visit, label, edit.replace((node, name)))


def _other_names(case: Case, visit: Visit, old: int, new: int, cost: float) -> Iterator[Lead]:
    """A number is right where it is set, and the wrong one to use here."""
    node, written = visit.node, ast.unparse(visit.node)
    uses = sum(
        ast.unparse(x) == written
        for tree in case.flow.program.trees
        for x in ast.walk(tree)
        if type(x) is type(node)
    )
    for name, value in _numbers_in_reach(case, visit):
        if value == new and name != written:
            likeness = difflib.SequenceMatcher(None, name, written).ratio()
            is_idle = not any(
                name.rpartition(".")[2] in (getattr(x, "attr", 0), getattr(x, "id", 0))
                and isinstance(x.ctx, ast.Load)
                for tree in case.flow.program.trees
                for x in ast.walk(tree)
                if isinstance(x, ast.Name | ast.Attribute)
            )
            local = case.flow.variables_at(visit.ref).get(name)
            is_idle |= bool(
                local and isinstance(local.node, ast.arg) and not case.flow.program.is_used(local.node)
            )
            own = (
                cost
                + 0.75
                - 0.6 * likeness
                - 0.9 * (is_idle and "[" not in name)
                - 0.4 * (uses > 1 + isinstance(node, ast.Name))
            )
            context = stage_of(
                ast.unparse(case.flow.program.statement_of(node)).partition("\n")[0].replace(written, "")
            )
            own += 0 if stage_of(name) == stage_of(written) else -0.5 if stage_of(name) == context else 1.2
            own -= 0.5 * any(
                ast.unparse(x) == name
                for x in case.proven
                if isinstance(x, type(node)) and not stage_of(name)
            )
            label = f"{written} is {old}, where {new} is needed, as in {name}"
            yield case.lead(own, visit, label, case.edit.replace((node, name)))


def _numbers_in_reach(case: Case, visit: Visit) -> Iterator[tuple[str, Any]]:
    """What else could be written in the place of `visit`, with its value."""
    node, flow = visit.node, case.flow
    if isinstance(node, ast.Attribute | ast.Subscript):
        owner, is_keyed = case.edit.text(node.value), isinstance(node, ast.Subscript)
        for key in flow.fields(visit.ref.at(node.value)):
            name = f"{owner}[{case.edit.literal(node, key)}]" if is_keyed else f"{owner}.{key}"
            yield name, evaluate(flow, visit.ref.at(node.value, ("attr", key)))
    for name, ref in flow.variables_at(visit.ref).items():
        seen = case.observed.variables[flow.program.scope_of(node)].get(name)
        value = evaluate(flow, ref)
        yield name, seen.value if value is None and seen and seen.kind == "int" else value


def remainders(case: Case) -> Iterator[Lead]:
    """A division that does not come out, and so loses part of a size."""
    for visit in case.visits:
        node = visit.node
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv) and case.change == "size":
            whole, parts = (evaluate(case.flow, visit.ref.at(each)) for each in (node.left, node.right))
            if type(whole) is type(parts) is int and parts > 1 and whole % parts:
                kept = whole // parts
                if not {whole, kept * parts, kept} & {*case.sizes, *case.sizes.values()}:
                    continue
                for literal in _literals_of(case, visit.ref.at(node.left), whole):
                    fix = case.edit.replace((literal, str(whole + -whole % parts)))
                    lead = case.lead(-0.6, visit, f"{whole} is not a multiple of {parts}", fix)
                    remark = f"{ast.unparse(node)} at {lead.site} rounds down to {kept}."
                    yield replace(lead, site=case.log.sources.place(literal), trail=None, remark=remark)


def _literals_of(case: Case, ref: Ref, value: int) -> list[Any]:
    return [
        x.node for x in case.flow.makers(ref) if isinstance(x.node, ast.Constant) and x.node.value == value
    ]


def counted_from_data(case: Case) -> Iterator[Lead]:
    """A size that follows whatever data is at hand, so that a line can work once and fail the next time."""
    for node, visit in case.nodes.items() if case.change == "size" else ():
        name = callee_name(node)
        is_longest = name == "max" and any(
            callee_name(x) == "len" or getattr(x, "id", "") == "len" for x in ast.walk(node)
        )
        is_largest = (
            name == "max"
            and isinstance(holder := case.flow.sources.parent(node), ast.BinOp)
            and getattr(holder.right, "value", 0) == 1
        )
        if (
            name in ("unique", "get_dummies", "bincount", "set", "Counter")
            or isinstance(node, ast.SetComp)
            or is_longest
            or is_largest
        ):
            cost = 0.9 - HAS_WORKED * case.has_worked(node) + 1.8 * (not case.worked)
            advice = "reuse what was worked out from the training data"
            yield replace(
                case.lead(cost, visit, "takes a size from the data at hand, which varies", None),
                advice=advice,
            )
            own = [
                x.call
                for x in visit.ref.frames()
                if x.call and x.call.node not in case.proven and x.call.node in case.nodes
            ]
            for call in own[:1] if node in case.proven else ():
                lead = case.lead(0.5, case.nodes[call.node], "works a size out afresh, from other data", None)
                yield replace(lead, advice=advice, remark=f"It is counted at {case.log.sources.place(node)}.")
        elif name == "NDArrayIter" and not argument(node, None, "last_batch_handle"):
            size = (given := argument(node, 2, "batch_size")) and evaluate(case.flow, visit.ref.at(given))
            is_padded = (
                type(size) is int
                and size
                and any(old % size == 0 < old - new < size for old, new in case.sizes.items())
            )
            if is_padded:
                advice = Fix(
                    "drop the last `batch.pad` rows of what the last batch gives",
                    case.log.sources.place(node),
                )
                yield case.lead(-0.3, visit, f"pads its last batch to {size}", advice)


def off_by_one(case: Case) -> Iterator[Lead]:
    gaps = {new - old for old, new in case.sizes.items() if abs(new - old) == 1}
    for node, visit in case.nodes.items() if gaps else ():
        label = "counts one too many" if -1 in gaps else "counts one too few"
        is_count = isinstance(node, ast.BinOp) and callee_name(case.flow.sources.parent(node)) in (
            "range",
            "arange",
        )
        if is_count and evaluate(case.flow, visit.ref) is None:
            for gap in gaps:
                is_undone = getattr(node.right, "value", 0) == 1 and isinstance(node.op, ast.Add) == (gap < 0)
                text = case.edit.text(node.left) if is_undone else f"{case.edit.text(node)} {'+-'[gap < 0]} 1"
                yield case.lead(0.1 if is_undone else 0.6, visit, label, case.edit.replace((node, text)))


def stored_batch_size(case: Case) -> Iterator[Lead]:
    """Something is made for a full batch, and the last batch is smaller."""
    flow = case.flow
    loaders = [x for name in ("DataLoader", "NDArrayIter") for x in flow.program.calls.get(name, ())]
    given = [
        Ref(each)
        for x in loaders
        if (each := argument(x, 1 + (callee_name(x) != "DataLoader"), "batch_size"))
    ]
    full = {
        value for each in given if (value := evaluate(flow, each)) in case.sizes and case.sizes[value] < value
    }
    for node, visit in case.nodes.items() if full else ():
        holder = flow.sources.parent(node)
        is_used = isinstance(holder, ast.Call | ast.Tuple | ast.keyword) and isinstance(
            node, ast.Name | ast.Attribute | ast.Subscript
        )
        if (
            not is_used
            or callee_name(_consumer(visit)) in ("DataLoader", "NDArrayIter")
            or (old := case.value(visit.ref.whole)) not in full
        ):
            continue
        for name, ref in flow.variables_at(visit.ref).items():
            shape = (
                case.observed.shape(ref)
                if flow.program.scope_of(ref.node) is flow.program.scope_of(node)
                else None
            )
            if shape and shape[0] == case.sizes[old]:
                label = f"is always {old}, and the last batch has {shape[0]}"
                cost = (
                    -0.7 - HAS_WORKED * case.has_worked(node) - ON_BOTH_SIDES * case.is_on_both_sides(visit)
                )
                yield case.lead(cost, visit, label, case.edit.replace((node, f"{name}.shape[0]")))
                break
