"""Arrays of the wrong kind, dtype or device, traced to where that was chosen; and plain errors."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterator

from ..flow import Ref, callee_name, evaluate, flow_of
from ..flow.libraries import argument
from ..replay import Log, Node, Site, Step, Value
from ..replay.chains import site_of
from .arguments import deciding_line
from .chain_text import spine
from .editing import Editor
from .elsewhere import reconsider
from .finding import Finding, Fix, mark, marks
from .leads import Case, Lead, leads_for, seeds, settle
from .leads.kinds import whole_samples, wrong_kind
from .leads.numerals import mistyped_numbers
from .leads.observed import observed_in
from .leads.ranking import candidates
from .rules import Failure, explains
from .trials import trial

_CONVERSIONS = {
    ("NumPy array", "NDArray"): "convert it with mx.nd.array(...)",
    ("NumPy array", "np.ndarray"): "convert it with mx.np.array(...)",
    ("NDArray", "np.ndarray"): "convert it with .as_np_ndarray()",
    ("np.ndarray", "NDArray"): "convert it with .as_nd_ndarray()",
}


@explains("kind-mismatch", rank=1)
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
    title = f"{use} needs {wanted}s, but is given a{'n' * (got[:2] in ('ND', 'np'))} {got}"
    fix, details = _CONVERSIONS.get((got, wanted), f"pass {wanted}s"), []
    if "Symbol" in got:
        fix = "make it an array, as with mx.nd.zeros(shape) or a cell's begin_state(batch_size)"
        details = ["A Symbol has no value, so it cannot be computed with beside an NDArray."]
    elif got in ("tuple", "list") and calls:
        fix = "unpack it first: a recurrent layer that is given states returns (output, states)"
    elif "Symbol" in wanted:
        fix = "pass it as an input, or hold it with self.params.get_constant"
    made = deciding_line(failure.log.sources, made)
    cause = mark(made or site, f"this is the {got}" if made else f"passes a {got}")
    related = marks((site, "fails here")) if made and made is not site else []
    fixes = [Fix(fix, made or site)]
    finding = Finding("kind-mismatch", "error", title, cause, related, details=details, fixes=fixes)
    if "Symbol" not in got + wanted:
        around = Case(failure.log, [seeds.value_at(failure.log, failure.stack)])
        strays = wrong_kind(Case(failure.log, _strays(failure, got, made)), got, wanted)
        settle(finding, [*strays, *whole_samples(around), *mistyped_numbers(around, title)])
    return finding


def _strays(failure: Failure, got: str, made: Site | None) -> list[Ref | None]:
    """The expressions on the user's stack that held a `got`, outermost first."""
    log, kind = failure.log, {"NumPy array": "numpy"}.get(got, got)
    if got in ("NDArray", "np.ndarray"):
        return [seeds.value_at(log, made)]
    flow, observed, unknown = flow_of(log), observed_in(log), []
    for site in failure.stack.outwards() if failure.stack else ():
        ref = seeds.value_at(log, site)
        parts = (
            [*getattr(ref.node, "args", []), *filter(None, map(vars(ref.node).get, ("left", "right")))]
            if ref
            else []
        )
        refs = [ref.at(each) for each in parts if ref and getattr(each, "id", "") != "F"]
        held = [x for x in refs if (seen := observed.of(x)) and seen.kind == kind]
        held += [
            x
            for x in refs
            for maker in flow.makers(x)
            if type(maker.node).__name__.lower() == kind and not maker.path
        ]
        if held:
            return [held[0]]
        unknown += [
            x
            for x in refs
            if evaluate(flow, x) is None and (isinstance(x.node, ast.Call) or not observed.of(x))
        ]
    return unknown[:1]


@explains("symbol-has-no-value", rank=1)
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


def _chosen_at(log: Log, step: Step) -> Site | None:
    param = step.node.param
    cast = next((each for each in reversed(param.history) if each.source == "cast"), None) if param else None
    if cast:
        return cast.site
    return deciding_line(log.sources, site_of(step), [step.low]) if step.node.origin else site_of(step)


def _oddness(source: Step) -> tuple[bool, bool, int]:
    """Data is cast to suit a model, not the other way round; and float32 is what nobody had to ask for."""
    return source.node.param is None, source.low != "float32", source.position


@explains("dtype-conflict", rank=1)
def dtype_conflict(failure: Failure) -> Finding | None:
    from ..session.resolving import Edit, Resolver

    log, node, fields = failure.log, failure.node, failure.error.fields
    sources = [spine(log.steps[each])[0].step for each in fields.get("steps", ()) if each in log.steps]
    if node is None or not sources:
        return None
    odd = max(sources, key=_oddness)
    other = next((each for each in sources if each.low != odd.low), None)
    if other and odd.low == "float32" and _is_the_exception(log, other):
        odd, other = other, odd
    wanted, site = other.low if other else "float32", _chosen_at(log, odd)
    name = node.layer.path if node.layer else node.title
    title = f"{name} mixes {odd.low} with {wanted}" if other else f"{name}: {fields['problem']}"
    finding = Finding(
        "dtype-conflict",
        "error",
        title,
        mark(site, f"{odd.low} is chosen here"),
        symptom=node,
        culprit=odd.node,
    )
    finding.related = marks((node.site or failure.site, "fails here"))
    finding.facts = [(each.low, f"from {each.node.title}") for each in sources]
    if other and other.low != "float32":
        finding.related += marks((_chosen_at(log, other), f"{wanted} is chosen here"))
    edited = _values_like(odd.node, node)
    outcome = trial(Resolver(log, node.graph), Edit(dtypes=dict.fromkeys(edited, wanted)), node)
    layer = odd.node.param and odd.node.param.parent
    text = f'{layer.path}.cast("{wanted}")' if layer else f'convert it with .astype("{wanted}")'
    finding.fixes = [Fix(text, site, f"{node.title} gets {wanted} throughout" if outcome.ok else "")]
    origin = odd.node.origin
    if origin and origin.made is not origin.dtype and "int" in odd.low and node.site:
        # Other integer arrays went into it on the way, and the check has not seen those ops.
        text = f'convert the {odd.low} operand here, with .astype("{wanted}")'
        finding.fixes = [Fix(text, node.site, finding.fixes[0].evidence)]
    if odd.node.role in ("input", "constant"):
        found, worked = seeds.seeds_of_input(log, odd.node), seeds.what_worked(log, odd.node)
        case = Case(log, found, odd.low, wanted, worked=worked, subject=odd.node.title)
        own = [Lead(1.5, site, f"{odd.low} is chosen here", finding.fixes[0])]
        settle(finding, leads_for([case]) + own)
    elif (ref := seeds.value_at(log, site)) and not layer:
        finding.candidates = candidates(leads_for([Case(log, [ref], odd.low, wanted)]))
    return finding


def _is_the_exception(log: Log, source: Step) -> bool:
    """One layer of another dtype, in a model that is mostly float32."""
    dtypes = [param.at().dtype for param in log.params.values()]
    return source.node.param is not None and dtypes.count(source.low) < dtypes.count("float32")


def _values_like(source: Node, failing: Node) -> list[Value]:
    if source.param is None:
        return source.outputs[:1]
    return [
        value
        for value in failing.inputs
        if value.node.param and value.node.param.parent is source.param.parent
    ]


@explains("device-conflict", rank=1)
def device_conflict(failure: Failure) -> Finding | None:
    log, fields = failure.log, failure.error.fields
    if "devices" not in fields:
        return None
    sites = [deciding_line(log.sources, log.site(each)) for each in fields["sites"]]
    if sites[0] is None and failure.call:  # A parameter is needed where the block's input is.
        inputs = [
            node
            for graph in log.graphs.values()
            if graph.call is failure.call.outermost
            for node in graph.inputs
        ]
        chosen = inputs[0].origin.device if inputs and inputs[0].origin else failure.site_in("needed_by")
        sites[0] = deciding_line(log.sources, chosen) or failure.call.outermost.site
    odd = 0 if fields["sites"][0] is None else _misplaced(fields["devices"], failure.call is not None)
    here, there = fields["devices"][odd], fields["devices"][1 - odd]
    places = [
        (sites[odd] or failure.site, f"{here} is chosen here"),
        (sites[1 - odd], f"{there} is chosen here"),
    ]
    fixes = [Fix(f"move it with .as_in_context(mx.{there.partition(',')[0]})", sites[odd])]
    if fields["sites"][0] is None:  # It is a parameter that is elsewhere.
        contexts = ", ".join(f"mx.{each}" for each in (*there.split(", "), here))
        fixes.append(Fix(f"put the parameters on each device, with ctx=[{contexts}]", sites[1]))
        fixes[1] = _on_all_devices(log, sites[1]) or fixes[1]
        lines = log.sources.lines(sites[0].file) if sites[0] and sites[1] else ()
        if any("split_and_load(" in line for line in lines):  # The data is spread on purpose.
            places, fixes = places[::-1], fixes[1:]
    title = f"arrays on {here} and on {there} meet in one operation"
    related = marks((failure.site, "fails here"), places[1])
    finding = Finding("device-conflict", "error", title, mark(*places[0]), related, fixes=fixes)
    leads = list(_not_moved(failure)) if places[0][1].startswith(here) else []
    finding.candidates = candidates(leads)
    settle(finding, [each for each in leads if each.cost < 1])
    return finding


def _not_moved(failure: Failure) -> Iterator[Lead]:
    """An array stays behind on a line that moves its neighbour. Failing that, it can be moved where it is used."""
    log, call = failure.log, failure.call and failure.call.outermost
    ref = flow_of(log).ref_at((call and call.stack) or failure.stack)
    parts = getattr(ref and ref.node, "args", None) or filter(
        None, map(vars(ref.node).get, ("left", "right")) if ref else ()
    )
    case = Case(log, [ref.at(each) for each in parts if ref])
    moves = case.flow.program.calls["as_in_context"]
    for visit in (
        x for x in case.visits if x.hops == 0 and not x.ref.path and callee_name(x.node) != "as_in_context"
    ):
        beside = [x for x in moves if log.sources.parent(x) is log.sources.parent(visit.node)]
        is_moved = any(callee_name(each.node) == "as_in_context" for each in case.flow.copies(visit.ref))
        for move in (beside or moves[:2]) if not is_moved and (beside or visit.parent is None) else ():
            fix = (
                case.edit.follow(visit.node, f".as_in_context({case.edit.text(move.args[0])})")
                if move.args
                else None
            )
            yield case.lead(0.0 if beside else 1.5, visit, "is not moved", fix)


def _on_all_devices(log: Log, site: Site | None) -> Fix | None:
    """Give the call at `site` the devices that the data is spread over."""
    call, edit = log.sources.expression(site), Editor(log.sources)
    if not isinstance(call, ast.Call):
        return None
    given = argument(call, 1, "ctx")
    if isinstance(given, ast.Subscript):
        return edit.replace((given, edit.text(given.value)))
    spread = [argument(each, 1, "ctx_list") for each in flow_of(log).program.calls["split_and_load"]]
    return edit.pass_argument(call, "ctx", edit.text(spread[0])) if spread and spread[0] else None


def _misplaced(devices: list[str], is_in_block: bool) -> int:
    """Beside a GPU, somebody forgot `ctx`. A block's first input is where its parameters are."""
    if "cpu(0)" in devices[:2] and any(each.startswith("gpu") for each in devices):
        return devices.index("cpu(0)")
    return int(is_in_block or devices[0] == "cpu(0)")


_SILENCING = re.compile("allow_missing|ignore_extra|ignore_stale_grad")
_NEEDED = re.compile(r"\b(needs|takes|must be|must have) ([^,;]*)")
_PHRASES = {"needs": "give it ", "takes": "give it ", "must be": "make it ", "must have": "give it "}
_IMPERATIVE = re.compile(r"[.;:] ((?:pass|use|call|give|set|assign|declare|install|write) .*?)\.?$", re.I)


@explains(rank=9)
def names_its_own_cause(failure: Failure) -> Finding | None:
    """The runtime's own message is the diagnosis. In a built-in layer, its settings are what to look at."""
    error, call = failure.error, failure.call
    if error.code in (None, "error"):
        return None
    title, *details = error.message.splitlines() or [error.classes[0]]
    is_setting = call and call.block.method is None and error.code == "bad-argument" and "op" in error.fields
    site = failure.site_in("made") or (call.block.site if call and is_setting else None) or failure.site
    related = marks((failure.site, "fails here")) if site is not failure.site else []
    advised = _IMPERATIVE.search(title)
    needed = _NEEDED.search(title)
    advised = None if advised and _SILENCING.search(advised[1]) else advised
    advice = (
        error.fields.get("fix") or (advised and advised[1]) or (needed and _PHRASES[needed[1]] + needed[2])
    )
    fixes = _respelled(failure) or _option_named(failure, site) or ([Fix(advice, site)] if advice else [])
    details = [line.strip() for line in details]
    if (
        fixes
        and fixes[0].edits
        and (at := fixes[0].site)
        and site
        and (at.file, at.line) != (site.file, site.line)
    ):
        site, related = at, marks((failure.site, "fails here"))
    finding = Finding(error.code, "error", title, mark(site, "here"), related, details=details, fixes=fixes)
    return (
        finding if site is not failure.site or any(x.edits for x in fixes) else reconsider(failure, finding)
    )


def _option_named(failure: Failure, site: Site | None) -> list[Fix]:
    """The edit for an error that asks for an option of the earlier call at `site`."""
    option, call = (
        re.search(r"with (\w+)=(True|False)", failure.error.message),
        failure.log.sources.expression(site),
    )
    if not (option and isinstance(call, ast.Call) and site is not failure.site):
        return []
    return list(filter(None, [Editor(failure.log.sources).pass_argument(call, *option.groups())]))


def _respelled(failure: Failure) -> list[Fix]:
    """The edit for an error that suggests another name, at the line where the wrong one is written."""
    log = failure.log
    message = failure.error.message
    if listed := re.search(r"('[^']+') is not valid: choose from (.*)", message):
        nearest = difflib.get_close_matches(listed[1].lower(), listed[2].split(", "), n=1)
        message = f"{listed[1]} Did you mean {''.join(nearest)}"
    names = re.search(r"'([^']+)'[^']*Did you mean '([^']+)'", message)
    visits = flow_of(log).slice([seeds.value_at(log, failure.stack)]).values() if names else ()
    edit = Editor(log.sources)
    for node in (each.node for each in visits):
        named = [x for x in getattr(node, "keywords", ()) if names and x.arg == names[1]]
        if names and named:
            return list(filter(None, [edit.replace((named[0], f"{names[2]}={edit.text(named[0].value)}"))]))
        if names and isinstance(node, ast.Constant) and node.value == names[1]:
            # An exported graph numbers its inputs, and all of them must be named.
            stem, count = names[2].rstrip("0123456789"), names[2][-1:]
            is_numbered = (
                stem == names[1] and count.isdigit() and isinstance(log.sources.parent(node), ast.List)
            )
            wanted = [f"{stem}{at}" for at in range(max(int(count), 1) + 1)] if is_numbered else [names[2]]
            return list(
                filter(None, [edit.replace((node, ", ".join(edit.literal(node, x) for x in wanted)))])
            )
    return []
