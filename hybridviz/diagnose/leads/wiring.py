"""The right values in the wrong places: another variable, or two that have changed places."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator
from typing import Any

from ...flow import EACH, Ref, Visit, callee_name, evaluate, name_given_to
from ...replay import shape_text
from .case import Case, Lead
from .reshaping import operand_of

_STAGE = re.compile(r"(?<![a-z])(train(?:ing)?|val(?:id|idation)?|test|eval|dev)(?![a-z])", re.I)


def stage_of(text: str) -> str:
    """ "train", "held out", or "" if the names in `text` do not say."""
    found = _STAGE.search(text)
    return "" if found is None else "train" if found[0].lower().startswith("train") else "held out"


def _fits(case: Case, mine: Any, other: Any) -> bool:
    """Whether `other` is as `mine`, but for what is wrong with that."""
    if not (case.shapes and mine and other) or mine == other:
        return False
    if mine == case.have or mine[1:] == case.have[1:] and mine[1:]:
        return other == case.want or (
            other[1:] == case.want[1:] and other[0] == mine[0] and 0 not in case.axes
        )
    is_alike = len(mine) == len(other) == len(case.have) and bool(case.axes)
    return is_alike and all((mine[at], other[at]) == (case.have[at], case.want[at]) for at in case.axes)


def other_variables(case: Case) -> Iterator[Lead]:
    program = case.flow.program
    for node, visit in case.nodes.items():
        if not isinstance(node, ast.Name) or not isinstance(node.ctx, ast.Load) or visit.hops > 6:
            continue
        holder, mine = program.sources.parent(node), case.observed.shape(visit.ref.whole)
        if getattr(holder, "func", None) is node:
            continue
        statement = program.statement_of(node)
        beside = {
            x.id
            for x in ast.walk(program.sources.enclosing(holder, ast.Call) or holder)
            if isinstance(x, ast.Name)
        }
        is_twice = (
            isinstance(holder, ast.Call) and sum(getattr(x, "id", "") == node.id for x in holder.args) > 1
        )
        beside = {node.id} if is_twice else beside
        stages = (
            {
                m.lower()
                for x in ast.walk(statement)
                if isinstance(x, ast.Name) and x is not node
                for m in _STAGE.findall(x.id)
            }
            if not hasattr(statement, "body")
            else set()
        )
        for name, ref in case.flow.variables_at(visit.ref).items():
            if name in beside or program.scope_of(ref.node) is not program.scope_of(node):
                continue
            other = case.observed.shape(ref)
            is_idle = (
                isinstance(ref.node, ast.Name) and not program.is_used(ref.node) and not name.startswith("_")
            )
            fix = case.edit.replace((node, name))
            is_sibling = _STAGE.sub("", name) == _STAGE.sub("", node.id) and (own := _STAGE.search(node.id))
            if (
                is_sibling
                and own[0].lower() not in stages
                and stages & set(map(str.lower, _STAGE.findall(name)))
            ):
                yield case.lead(
                    -2.6 if node in case.proven else -0.4,
                    visit,
                    f"is {node.id}, beside what belongs with {name}",
                    fix,
                )
            elif _fits(case, mine, other):
                label = f"{node.id} is {shape_text(mine)}, and {name} has what is needed: {shape_text(other)}"
                is_passed_on = isinstance(holder, ast.Tuple | ast.List)
                sources = [x.node for x in case.flow.slice([visit.ref.whole]).values() if x.hops < 4]
                is_related = (
                    any(getattr(each, "id", "") == name for each in sources) and node not in case.proven
                )
                strangeness = 0.0 if len(mine or ()) == len(other or ()) else -0.1 if is_related else 0.9
                yield case.lead(
                    0.6
                    + strangeness
                    - 1.2 * is_idle
                    - 0.3 * is_passed_on
                    - 0.9 * (is_twice and holder.args[0] is not node),
                    visit,
                    label,
                    fix,
                )
            elif is_idle and _is_made_from(case, ref, node.id):
                yield case.lead(0.0, visit, f"{name} is made from {node.id}, and then never used", fix)


def _is_made_from(case: Case, ref: Any, name: str) -> bool:
    statement = case.flow.program.statement_of(ref.node)
    is_plain = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)
    return is_plain and any(getattr(each, "id", "") == name for each in ast.walk(statement.value))


def one_of_a_pair(case: Case) -> Iterator[Lead]:
    """Inputs are cut or filtered, and their labels are handed on as they came."""
    for node, visit in case.nodes.items() if case.change == "size" else ():
        pair = case.flow.sources.parent(node)
        if not (
            isinstance(node, ast.Name) and isinstance(pair, ast.Tuple) and isinstance(pair.ctx, ast.Load)
        ):
            continue
        for other in (each for each in pair.elts if isinstance(each, ast.Subscript)):
            parts = getattr(other.slice, "elts", [other.slice])
            is_rows = case.axes == [0] and len(parts) == 1 and not isinstance(parts[0], ast.Constant)
            if is_rows or len(parts) > 1 < len(case.axes):
                index = ", ".join(
                    ["..."] * (not is_rows) + [case.edit.text(x) for x in parts[-len(case.axes) :]]
                )
                label = f"is left whole, though {ast.unparse(other.value)} is cut"
                yield case.lead(-0.3, visit, label, case.edit.follow(node, f"[{index}]"))


def defaults(case: Case) -> Iterator[Lead]:
    """A function falls back on its default, though the program has a setting of that name."""
    flow = case.flow
    for node, visit in case.nodes.items():
        is_default = isinstance(flow.sources.parent(node), ast.arguments) and isinstance(node, ast.Constant)
        frame = visit.parent.ref.frame if is_default and visit.parent else None
        calls = [frame.call] if frame and frame.call else []
        if is_default and not calls:
            calls = [x.call for x in flow.callers(flow.sources.parent(flow.sources.parent(node))) if x.call]  # type: ignore[arg-type]
        name = name_given_to(flow, node)
        for call in calls[:1]:
            for written, ref in _settings_named(case, call, name):
                if (
                    (value := evaluate(flow, ref)) is not None
                    and value != node.value
                    and type(value) is type(node.value)
                ):
                    label = f"leaves {name} at {node.value!r}, and {written} is {value!r}"
                    fix = case.edit.pass_argument(call.node, name, written)
                    yield case.lead(-0.3 if case.cost > 1 else 0.2, visit, label, fix, call.node)


def _settings_named(case: Case, near: Ref, name: str) -> Iterator[tuple[str, Ref]]:
    for variable, ref in case.flow.variables_at(near).items():
        if variable.lower() == name:
            yield variable, ref
        elif name in case.flow.fields(ref):
            is_dict = any(
                isinstance(x.node, ast.Dict) or callee_name(x.node) == "dict" for x in case.flow.makers(ref)
            )
            written = f"{variable}[{case.edit.literal(near.node, name)}]" if is_dict else f"{variable}.{name}"
            yield written, ref.at(ref.node, ("attr", name))


def discarded(case: Case) -> Iterator[Lead]:
    """`x.reshape(...)` on a line of its own changes nothing."""
    program = case.flow.program
    pure = (
        "reshape",
        "astype",
        "transpose",
        "expand_dims",
        "squeeze",
        "as_in_context",
        "resize",
        "convert",
        "transform_first",
        "transform",
        "flatten",
        "swapaxes",
        "detach",
    )
    for node, visit in case.nodes.items():
        if isinstance(node, ast.Name):
            for use in program.names_in(program.scope_of(node)).get(node.id, ()):
                call = program.sources.parent(program.sources.parent(use) or use)
                is_alone = isinstance(program.sources.parent(call or use), ast.Expr)
                if (
                    is_alone
                    and callee_name(call) in pure
                    and call.func.value is use
                    and use.lineno < node.lineno
                ):  # type: ignore[union-attr]
                    fix = case.edit.replace((call, f"{node.id} = {case.edit.text(call)}"))
                    yield case.lead(-0.5, visit, "makes a new value, which is thrown away", fix, call)


def _word(node: Any) -> str:
    name = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "arg", None)
    name = name or getattr(getattr(node, "slice", None), "value", None)
    if isinstance(node, ast.JoinedStr | ast.BinOp | ast.Constant) or callee_name(node) in (
        "join",
        "format",
    ):  # a path, by its ending
        texts = [x.value for x in ast.walk(node) if isinstance(x, ast.Constant) and isinstance(x.value, str)]
        name = "".join(re.findall("[a-zA-Z]+", " ".join(texts))[-1:])
    if not isinstance(name, str):
        inner = getattr(node, "value", None) or (
            operand_of(node)[0]
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
            else None
        )
        return _word(inner) if isinstance(inner, ast.AST) else ""
    return _STAGE.sub("", name.lower()).strip("_").removesuffix("s")


def _crossed(given: list[Any], wanted: list[Any]) -> tuple[int, int] | None:
    def same(a: Any, b: Any) -> bool:
        first, second = _word(a), _word(b)
        return bool(first and second) and (
            first == second or min(len(first), len(second)) > 2 and (first in second or second in first)
        )

    for a, b in itertools.combinations(range(min(len(given), len(wanted))), 2):
        crossed = same(given[a], wanted[b]) + same(given[b], wanted[a])
        is_exact = any(_word(given[x]) == _word(wanted[y]) != "" for x, y in ((a, b), (b, a)))
        if (crossed == 2 or is_exact) and not same(given[a], wanted[a]) and not same(given[b], wanted[b]):
            return a, b
    return None


def _role(name: str) -> str:
    if re.search("pred|score|out|logit|prob|hat|estimate|guess", name):
        return "pred"
    return "label" if re.search("label|tru|target|gold|actual|^y$", name) else ""


def _crossed_roles(case: Case, near: Ref, given: list[Any], names: list[str]) -> tuple[int, int] | None:
    """The model's output is given for the labels, and data for the output."""
    roles = [_role(name) for name in names[: len(given)]]
    if roles.count("label") != 1 or roles.count("pred") != 1:
        return None
    places = roles.index("label"), roles.index("pred")
    entries = [getattr(given[at], "elts", [given[at]]) for at in places]
    seen = [case.observed.of(near.at(each[0])) if each else None for each in entries]
    learned = [each.lineage.is_learned if each and each.lineage else None for each in seen]
    return places if learned in ([True, False], [True, None]) else None


def exchanged(case: Case) -> Iterator[Lead]:
    """Names that are in one order where they are given, and in another where they arrive."""
    flow, done = case.flow, set()
    for visit in case.visits:
        node = visit.node
        for call in (
            x for x in (node, flow.sources.parent(node)) if isinstance(x, ast.Call) and x not in done
        ):
            done.add(call)
            for frame in flow.callees(visit.ref.at(call.func), visit.ref.at(call)):
                names = [x for x in frame.function.args.args if x.arg not in ("self", "F")]
                if pair := _crossed(call.args, names) or _crossed_roles(
                    case, visit.ref, call.args, [x.arg for x in names]
                ):
                    first, second = (call.args[at] for at in pair)
                    label = f"is passed as {names[pair[0]].arg}, and {ast.unparse(second)} as {names[pair[1]].arg}"
                    yield case.lead(-0.7, visit, label, case.edit.swap(first, second), first)
            makers = " ".join(
                ast.unparse(x.node)[:80]
                for x in flow.makers(
                    visit.ref.at(
                        getattr(call.func, "value", call.func) if callee_name(call) == "update" else call.func
                    )
                )
                if isinstance(x.node, ast.Call)
            )
            order = (
                ["label", "pred"]
                if "metric" in makers.lower()
                else ["pred", "label"]
                if "Loss(" in makers
                else []
            )
            if _crossed_roles(case, visit.ref, call.args, order):
                is_own = all(
                    _role(_word(getattr(x, "elts", [x])[0])) != role for x, role in zip(call.args, order)
                )
                label = f"takes the {order[0]} first"
                yield case.lead(-0.7 if is_own else 0.3, visit, label, case.edit.swap(*call.args[:2]), call)
        if isinstance(node, ast.Name):
            yield from _unpacked(case, visit, done)


def _unpacked(case: Case, visit: Visit, done: set[Any]) -> Iterator[Lead]:
    flow = case.flow
    for binding in flow.program.lookup(visit.node)[1]:
        targets = flow.sources.parent(binding)
        if not isinstance(targets, ast.Tuple) or targets in done:
            continue
        done.add(targets)
        for each in flow.copies(visit.ref.whole)[1:]:
            holder = flow.sources.parent(each.node)
            given = getattr(holder, "elts", None) or (
                holder.args if callee_name(holder) in ("ArrayDataset", "zip") else []
            )  # type: ignore[union-attr]
            if (
                each.path in ((), (EACH,))
                and each.node in given
                and len(given) == len(targets.elts)
                and (
                    pair := _crossed(given, targets.elts)
                    or _crossed_roles(case, each, given, list(map(_word, targets.elts)))
                )
            ):
                label = f"is {ast.unparse(holder)}, but is unpacked as {ast.unparse(targets)}"  # type: ignore[arg-type]
                yield case.lead(
                    -0.5, visit, label, case.edit.swap(*(given[at] for at in pair)), given[pair[0]]
                )
                label = f"unpacks {ast.unparse(holder)} in another order"  # type: ignore[arg-type]
                yield case.lead(
                    -0.55, visit, label, case.edit.swap(*(targets.elts[at] for at in pair)), targets
                )
                break
