"""A value of the wrong kind: a NumPy array, a Symbol or a tuple, where one of our arrays is due."""

from __future__ import annotations

import ast

from ..flow import Ref, Visit, evaluate, flow_of
from ..flow.syntax import variable_name
from ..replay import Site
from .arguments import deciding_line
from .finding import Finding, Fix, mark, marks
from .leads import Case, on_their_face, seeds, settle
from .leads.number_types import mistyped_numbers
from .leads.observed_values import observed_in
from .leads.wrong_types import lacks_return, whole_samples, without_return, wrong_kind
from .precedence import GENERAL, UPSTREAM_CAUSE
from .rules import Failure, explains

LAST_CALLS = 20
_NO_VALUE = "A Symbol has no value, so it cannot be computed with beside an NDArray."
_CONVERSIONS = {
    ("NumPy array", "NDArray"): "convert it with mx.nd.array(...)",
    ("NumPy array", "np.ndarray"): "convert it with mx.np.array(...)",
    ("NDArray", "np.ndarray"): "convert it with .as_np_ndarray()",
    ("np.ndarray", "NDArray"): "convert it with .as_nd_ndarray()",
}


@explains("kind-mismatch", rank=GENERAL)
def kind_mismatch(failure: Failure) -> Finding | None:
    fields, made = failure.error.fields, failure.site_in("made")
    if "got" not in fields:
        return None
    got, wanted, use, site = fields["got"], fields["wanted"], fields["use"], failure.site
    calls = list(failure.call.outwards()) if failure.call else []
    if made is None and calls and (calls[-1].passed is None or calls[0].block.method is None):
        # What the user sees is the block that they called, and not the Symbols that we sized it with.
        called = calls[-1] if calls[-1].passed is None else calls[0]
        made, use = called.site, called.block.path
        is_numpy = failure.log.started.mxnet == "2.0" or wanted == "_Symbol"
        wanted = calls[-1].passed or ("np.ndarray" if is_numpy else "NDArray")
    article = "an" if got.startswith(("ND", "np")) else "a"
    title = f"{use} needs {wanted}s, but is given {article} {got}"
    fix = _advice(got, wanted, is_in_block=bool(calls))
    details = [_NO_VALUE] if "Symbol" in got else []
    made = deciding_line(failure.log.sources, made)
    cause = mark(made or site, f"this is the {got}" if made else f"passes a {got}")
    related = marks((site, "fails here")) if made and made is not site else []
    fixes = [Fix(fix, made or site)]
    finding = Finding("kind-mismatch", "error", title, cause, related, details=details, fixes=fixes)
    if "Symbol" not in got + wanted:
        around = Case(failure.log, [seeds.value_at(failure.log, failure.stack)])
        worked = seeds.earlier_data(failure.log, [])
        strays = wrong_kind(Case(failure.log, _strays(failure, got, made), worked=worked), got, wanted)
        leads = [*strays, *whole_samples(around), *mistyped_numbers(around, title), *on_their_face(around)]
        settle(finding, leads)
    return finding


def _advice(got: str, wanted: str, is_in_block: bool) -> str:
    if "Symbol" in got:
        return "make it an array, as with mx.nd.zeros(shape) or a cell's begin_state(batch_size)"
    if got in ("tuple", "list") and is_in_block:
        return "unpack it first: a recurrent layer that is given states returns (output, states)"
    if "Symbol" in wanted:
        return "pass it as an input, or hold it with self.params.get_constant"
    return _CONVERSIONS.get((got, wanted), f"pass {wanted}s")


def _strays(failure: Failure, got: str, made: Site | None) -> list[Ref | None]:
    """The expression on the user's stack that held a `got`, or else the first that may have."""
    log, kind = failure.log, "numpy" if got == "NumPy array" else got
    if got in ("NDArray", "np.ndarray"):
        return [seeds.value_at(log, made)]
    flow, observed = flow_of(log), observed_in(log)

    def is_written_as_one(ref: Ref) -> bool:
        return any(type(each.node).__name__.lower() == kind and not each.path for each in flow.makers(ref))

    def is_unknown(ref: Ref) -> bool:
        return evaluate(flow, ref) is None and (isinstance(ref.node, ast.Call) or not observed.of(ref))

    unknown: list[Ref | None] = []
    for site in failure.stack.outwards() if failure.stack else ():
        given = [ref for ref in seeds.given_to(seeds.value_at(log, site)) if variable_name(ref.node) != "F"]
        held = [ref for ref in given if (seen := observed.of(ref)) and seen.kind == kind]
        held += filter(is_written_as_one, given)
        if held:
            return [held[0]]
        unknown += [ref for ref in given if is_unknown(ref)]
    return unknown[:1]


@explains(rank=UPSTREAM_CAUSE)
def block_returns_nothing(failure: Failure) -> Finding | None:
    """None goes on through containers and ops, and may fail as anything."""
    sources = failure.log.sources
    done = [call for call in failure.log.calls.values() if call.end and not call.failed]
    for call in reversed(done[-LAST_CALLS:]):
        method = sources.enclosing(sources.expression(call.block.method), ast.FunctionDef)
        if method is None or not lacks_return(method):
            continue
        is_passed_on = call.parent and call.parent.block.method is None  # by a container
        if is_passed_on or not isinstance(sources.parent(sources.expression(call.site)), ast.Expr):
            title = f"{call.block.path} returns None, which is taken for an array"
            finding = Finding("kind-mismatch", "error", title, related=marks((failure.site, "fails here")))
            leads = without_return(Case(failure.log, []), Visit(Ref(method.body[-1]), None, 0), method)
            return finding if settle(finding, leads) else None
    return None


@explains("symbol-has-no-value", rank=GENERAL)
def symbol_has_no_value(failure: Failure) -> Finding:
    made, use = failure.site_in("made"), failure.error.fields.get("use", "this")
    return Finding(
        "symbol-has-no-value",
        "error",
        f"{use} needs an NDArray, but this is a Symbol, which has no value",
        mark(failure.site, "needs a value"),
        marks((made, "made here, as part of a graph")),
        details=["What a hybridized block stores in an attribute, or hands to a hook, is a Symbol too."],
        fixes=[Fix("return it from the block, or evaluate the Symbol with eval() or bind()", made)],
    )
