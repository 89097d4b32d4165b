"""A value of the wrong kind: NumPy's for one of ours, a tuple for an array, or None. The cause is where it was made."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from ...flow import Visit, callee_name
from .case import Case, Lead

_GIVE_NOTHING = frozenset(
    {
        "initialize",
        "hybridize",
        "load_parameters",
        "add",
        "append",
        "shuffle",
        "sort",
        "attach_grad",
        "cast",
        "backward",
        "reset_ctx",
        "thumbnail",
    }
)


def wrong_kind(case: Case, got: str, wanted: str = "NDArray") -> Iterator[Lead]:
    edit, flow = case.edit, case.flow
    for seed in filter(None, case.seeds):
        same = [x for x in case.visits if x.ref in flow.copies(seed) and not x.ref.path]
        makers = [x for x in same if x.ref in flow.makers(seed)]
        for rank, visit in enumerate([*makers, *same[:1]]):
            node, cost = visit.node, rank / 4
            if got in ("tuple", "list"):
                yield from _packed(case, visit, got, cost)
            elif got == "NoneType":
                if callee_name(node) in _GIVE_NOTHING and isinstance(node.func, ast.Attribute):
                    statement = flow.program.statement_of(node)
                    is_same = ast.unparse(getattr(statement, "targets", [node])[0]) == ast.unparse(
                        node.func.value
                    )
                    fix = edit.replace((statement, edit.text(node))) if is_same else None
                    yield case.lead(-0.5, visit, f"{callee_name(node)}() gives None", fix)
                for frame in (
                    flow.callees(visit.ref.at(node.func), visit.ref) if isinstance(node, ast.Call) else ()
                ):
                    yield from _without_return(case, visit, frame.function)
            elif callee_name(node) == "asnumpy" and got.lower().startswith(("numpy", "ndarray")):
                yield case.lead(
                    cost - 0.3, visit, "makes it NumPy's", edit.replace((node, edit.atom(node.func.value)))
                )
            else:
                module = edit.spelling(node, "np" if wanted == "np.ndarray" else "nd")
                method = {"NDArray": ".as_np_ndarray()", "np.ndarray": ".as_nd_ndarray()"}.get(got)
                method = ".asnumpy()" if wanted == "numpy" else method
                fix = (
                    edit.follow(node, method)
                    if method
                    else edit.replace((node, f"{module}.array({edit.text(node)})"))
                )
                yield case.lead(cost, visit, f"this is the {got}", fix)


def _packed(case: Case, visit: Visit, got: str, cost: float) -> Iterator[Lead]:
    node, edit = visit.node, case.edit
    holder = case.flow.sources.parent(node)
    if isinstance(node, ast.Tuple | ast.List) and len(node.elts) == 1:
        yield case.lead(
            cost - 0.3, visit, f"makes a {got} of one", edit.replace((node, edit.text(node.elts[0])))
        )
        return
    # A function may well give several things. The slip is where its result is taken for one.
    takers = [x for x in visit.onwards() if isinstance(x.node, ast.Call | ast.Attribute) and not x.ref.path]
    taker = takers[0] if takers and not isinstance(node, ast.Call | ast.Attribute) else visit
    holder = case.flow.sources.parent(taker.node)
    label = f"gives a {got}, which is taken for an array"
    if (
        isinstance(holder, ast.Assign)
        and isinstance(holder.targets[0], ast.Name)
        and isinstance(taker.node, ast.Call)
    ):
        yield case.lead(cost, taker, label, edit.replace((holder.targets[0], f"{holder.targets[0].id}, _")))
    for index in (0, 1):
        yield case.lead(cost + 0.1 + index, taker, label, edit.follow(taker.node, f"[{index}]"))


def _without_return(case: Case, visit: Visit, function: Any) -> Iterator[Lead]:
    last = function.body[-1] if isinstance(function, ast.FunctionDef) else None
    if isinstance(last, ast.Expr):
        fix = case.edit.replace((last, f"return {case.edit.text(last)}"))
        yield case.lead(-0.3, visit, f"{function.name} returns nothing", fix, last)
    if last is not None and not isinstance(last, ast.Return):
        stored = [
            x.id
            for x in case.flow.program.inside(function)
            if isinstance(getattr(x, "ctx", 0), ast.Store) and isinstance(x, ast.Name)
        ]
        for name in stored[-1:] + stored[:1]:
            fix = case.edit.insert(last, f"return {name}", after=True)
            yield case.lead(-0.2, visit, f"{function.name} returns nothing", fix, last)


def whole_samples(case: Case) -> Iterator[Lead]:
    """A dataset's `transform` passes the label too, to what takes only the data."""
    for node, visit in case.nodes.items():
        if (
            callee_name(node) == "transform"
            and isinstance(node.func, ast.Attribute)
            and node.args
            and visit.ref.path
        ):
            frames = case.flow.callees(visit.ref.at(node.args[0]), None)
            names = [
                x.arg for frame in frames for x in frame.function.args.args if x.arg not in ("self", "F")
            ]
            if len(names) <= 1:
                fix = case.edit.replace((node.func, f"{case.edit.text(node.func)}_first"))
                yield case.lead(-1.0, visit, "passes the label along with the data", fix)
