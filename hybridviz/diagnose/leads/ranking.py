"""Collects and ranks the leads of a case, and makes the cheapest a finding's cause."""

from __future__ import annotations

from collections.abc import Iterable

from ..finding import Finding, Fix, Mark, marks
from . import (
    datasets,
    dtypes,
    miscounts,
    missing_steps,
    reshaping,
    swapped_values,
    working_contrast,
    wrong_sizes,
    wrong_types,
    wrong_variables,
)
from .case import Case, Lead

MAX_CANDIDATES = 60
CLOSE = 1.0  # in cost, for another line to be offered too
_ON_THEIR_FACE = (
    swapped_values.exchanged,
    swapped_values.namesakes,
    wrong_variables.neglected,
    wrong_variables.repeated,
    wrong_variables.listed_arrays,
    wrong_types.no_result,
    wrong_types.never_built,
)
_SOURCES = (
    wrong_sizes.sizes,
    wrong_sizes.entries,
    datasets.unbatched,
    miscounts.remainders,
    miscounts.off_by_one,
    miscounts.stored_batch_size,
    miscounts.counted_from_data,
    miscounts.filtered,
    reshaping.shaping_calls,
    dtypes.written_dtypes,
    dtypes.left_uncast,
    working_contrast.twins,
    wrong_variables.other_variables,
    wrong_variables.one_of_a_pair,
    wrong_variables.defaults,
    wrong_variables.discarded,
    swapped_values.misfits,
    missing_steps.missing_step,
    *_ON_THEIR_FACE,
)


def leads_for(cases: Iterable[Case]) -> list[Lead]:
    return [lead for case in cases for source in _SOURCES for lead in source(case)]


def on_their_face(case: Case) -> list[Lead]:
    """The lines that flow into a failure, and look wrong whatever it is."""
    return [lead for source in _ON_THEIR_FACE for lead in source(case)]


def _line(lead: Lead) -> tuple[str, int] | None:
    return (lead.site.file, lead.site.line) if lead.site else None


def ranked(leads: Iterable[Lead]) -> list[Lead]:
    """A package's line is never the one to change while there is one of the user's."""
    placed = [each for each in leads if each.site]
    return sorted(placed, key=lambda each: (bool(each.site and "-packages" in each.site.file), each.cost))


def candidates(leads: Iterable[Lead]) -> list[Fix]:
    """The distinct edits, the likeliest first."""
    fixes: dict[object, Fix] = {}
    for lead in ranked(leads):
        if lead.fix and lead.fix.edits:
            fixes.setdefault(lead.fix.edits, lead.fix)
    return list(fixes.values())[:MAX_CANDIDATES]


def any_cheaper(leads: Iterable[Lead], limit: float) -> bool:
    return any(lead.cost < limit for lead in leads)


def settle(finding: Finding, leads: Iterable[Lead]) -> Lead | None:
    """Blame the best lead. The edits of all become candidates for `hybridviz fix` to try."""
    leads = ranked(leads)
    if not leads:
        return None
    best = leads[0]
    assert best.site is not None
    rival = next((x for x in leads if _line(x) != _line(best) and x.fix and x.cost < best.cost + CLOSE), None)
    own = next((x.fix for x in leads if _line(x) == _line(best) and x.fix), None)
    if finding.cause and not finding.related and finding.cause.site.line != best.site.line:
        finding.related = marks((finding.cause.site, "fails here"))
    finding.cause = Mark(best.site, f"{'likely cause' if rival or not own else 'cause'}: {best.label}")
    finding.culprit = best.culprit or finding.culprit
    finding.facts += [best.trail] if best.trail else []
    finding.details += [best.remark] if best.remark else []
    finding.fixes = [own or Fix(best.advice, best.site)]
    finding.fixes += [rival.fix] if rival and rival.fix else []
    finding.candidates = candidates(leads)
    return best
