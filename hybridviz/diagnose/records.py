"""Record files, and the iterators over images: their errors, and batches of the wrong `data_shape`."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from ..flow import Ref, callee_name, flow_of
from ..flow.libraries import argument
from ..replay import Lineage, Log, Site
from .editing import Editor
from .finding import Finding, Fix, mark, marks
from .leads import Lead, settle
from .leads.costs import EVIDENT, FAIR
from .rules import Failure, explains

_ITERATORS = re.compile(r"Image(Det)?(Record(U?Int8)?)?Iter(_v1)?")
_CHANNELS = (1, 3, 4)


@explains("bad-record")
def bad_record(failure: Failure) -> Finding | None:
    """No line of the script is wrong, so the one that names the file is blamed."""
    error, opened = failure.error, failure.site_in("made")
    site = opened or failure.site
    finding = Finding(
        "bad-record", "error", error.message, mark(site, "the file is opened here" if opened else "here")
    )
    finding.related = marks((failure.site, "fails here")) if _line(site) != _line(failure.site) else []
    finding.fixes = [Fix(error.fields["fix"], site)]
    return finding


@explains("bad-argument", "shape-conflict")
def keyword_needed(failure: Failure) -> Finding | None:
    """The error knows what its iterator should have been given."""
    error, site = failure.error, failure.site_in("made") or failure.site
    if "keyword" not in error.fields or error.code is None:
        return None
    keyword, needed = error.fields["keyword"], error.fields["needed"]
    fix = _passing(failure.log, site, keyword, needed) or Fix(error.fields["fix"], site)
    finding = Finding(
        error.code, "error", error.message, mark(fix.site, f"{keyword} must be {needed}"), fixes=[fix]
    )
    finding.related = marks((failure.site, "fails here")) if _line(site) != _line(failure.site) else []
    return finding


@explains("shape-conflict")
def module_given_other_images(failure: Failure) -> Finding | None:
    """A Module was bound for one shape, and an iterator's images have another."""
    error, fields = failure.error, failure.error.fields
    bound, given = tuple(fields.get("have") or ()), tuple(fields.get("want") or ())
    if failure.node is not None or len(bound) != len(given):
        return None
    for array in (each for each in failure.arrays if each.shape == given):
        if lead := data_shape_lead(failure.log, array, bound, has_run=False):
            finding = Finding("shape-conflict", "error", error.message, mark(failure.site, "fails here"))
            settle(finding, [lead])
            return finding
    return None


def data_shape_lead(
    log: Log, array: Lineage | None, fitting: Sequence[int | None], has_run: bool
) -> Lead | None:
    """If the images of `array` are an iterator's, the edit to its `data_shape` that makes them `fitting`."""
    batch = _batch_behind(log, array)
    if batch is None or not batch.shape or len(fitting) != 4 or fitting[1] not in _CHANNELS:
        return None
    have, want = batch.shape[1:], tuple(fitting[1:])
    if have == want or not (fix := _passing(log, batch.site, "data_shape", repr(want))):
        return None
    # An iterator turns any image gray or colour, so of two numbers of channels its own is the arbitrary one.
    cost = EVIDENT if has_run or have[1:] == want[1:] else FAIR
    return Lead(
        cost,
        fix.site,
        f"data_shape is {have}, but the model {'has run on' if has_run else 'takes'} {want}",
        fix,
    )


def _batch_behind(log: Log, array: Lineage | None) -> Lineage | None:
    """The batch of an image iterator that `array` is, but for changes that leave the images' shape."""
    while array and array.shape and len(array.shape) == 4 and array.parents:
        if array.op == "batch":
            return array if _iterator_call(log, array.site) else None
        parent = array.parents[0]
        array = parent if parent.shape and parent.shape[1:] == array.shape[1:] else None
    return None


def _iterator_call(log: Log, site: Site | None) -> Ref | None:
    ref = flow_of(log).ref_at(site)
    return ref if ref and _ITERATORS.fullmatch(callee_name(ref.node)) else None


def _passing(log: Log, site: Site | None, keyword: str, value: str) -> Fix | None:
    """The edit to the iterator's call at `site`, or to the tuple that a name in that call stands for."""
    if (call := _iterator_call(log, site)) is None:
        return None
    edit, position = Editor(log.sources), 1 if keyword == "data_shape" else None
    if (given := argument(call.node, position, keyword)) is None:
        is_hidden = any(each.arg is None for each in call.node.keywords)  # `**options` may hold it.
        return None if is_hidden else edit.pass_argument(call.node, keyword, value)
    makers = flow_of(log).makers(call.at(given))
    is_written_once = len(makers) == 1 and isinstance(makers[0].node, ast.Tuple) and not makers[0].path
    return edit.replace((makers[0].node if is_written_once else given, value))


def _line(site: Site | None) -> tuple[str, int] | None:
    return (site.file, site.line) if site else None
