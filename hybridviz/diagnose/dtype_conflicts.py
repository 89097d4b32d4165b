"""Arrays of different dtypes, traced to where the odd one was chosen."""

from __future__ import annotations

from ..replay import Block, Log, Node, Site, Step, Value
from ..replay.chains import site_of
from .arguments import deciding_line
from .chain_text import spine
from .edit_checks import trial
from .finding import Finding, Fix, mark, marks
from .leads import Case, Lead, leads_for, seeds, settle
from .leads.costs import DOUBTFUL
from .leads.ranking import candidates
from .precedence import GENERAL
from .rules import Failure, explains


def _chosen_at(log: Log, step: Step) -> Site | None:
    param = step.node.param
    cast = next((each for each in reversed(param.history) if each.source == "cast"), None) if param else None
    if cast:
        return cast.site
    return deciding_line(log.sources, site_of(step), [step.low]) if step.node.origin else site_of(step)


def _oddness(source: Step) -> tuple[bool, bool, int]:
    """Data is cast to suit a model, not the other way round; and float32 is what nobody had to ask for."""
    return source.node.param is None, source.low != "float32", source.position


@explains("dtype-conflict", rank=GENERAL)
def dtype_conflict(failure: Failure) -> Finding | None:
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
    cause = mark(site, f"{odd.low} is chosen here")
    finding = Finding("dtype-conflict", "error", title, cause, symptom=node, culprit=odd.node)
    finding.related = marks((node.site or failure.site, "fails here"))
    finding.facts = [(each.low, f"from {each.node.title}") for each in sources]
    if other and other.low != "float32":
        finding.related += marks((_chosen_at(log, other), f"{wanted} is chosen here"))
    finding.fixes = [_cast(log, odd, node, wanted, site)]
    _follow_into_source(finding, log, odd, wanted, site)
    return finding


def _layer_of(source: Step) -> Block | None:
    return source.node.param.parent if source.node.param else None


def _cast(log: Log, odd: Step, failing: Node, wanted: str, site: Site | None) -> Fix:
    from ..session.edited_graphs import Edit, Resolver

    edit = Edit(dtypes=dict.fromkeys(_values_like(odd.node, failing), wanted))
    outcome = trial(Resolver(log, failing.graph), edit, failing)
    evidence = f"{failing.title} gets {wanted} throughout" if outcome.ok else ""
    origin = odd.node.origin
    if origin and origin.made is not origin.dtype and "int" in odd.low and failing.site:
        # Other integer arrays went into it on the way, and the check has not seen those ops.
        return Fix(f'convert the {odd.low} operand here, with .astype("{wanted}")', failing.site, evidence)
    if layer := _layer_of(odd):
        return Fix(f'{layer.path}.cast("{wanted}")', site, evidence)
    return Fix(f'convert it with .astype("{wanted}")', site, evidence)


def _follow_into_source(finding: Finding, log: Log, odd: Step, wanted: str, site: Site | None) -> None:
    if odd.node.role in ("input", "constant"):
        found, worked = seeds.seeds_of_input(log, odd.node), seeds.what_worked(log, odd.node)
        case = Case(log, found, odd.low, wanted, worked=worked, subject=odd.node.title)
        by_lineage = Lead(DOUBTFUL, site, f"{odd.low} is chosen here", finding.fixes[0])
        settle(finding, [*leads_for([case]), by_lineage])
    elif (ref := seeds.value_at(log, site)) and not _layer_of(odd):
        finding.candidates = candidates(leads_for([Case(log, [ref], odd.low, wanted)]))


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
