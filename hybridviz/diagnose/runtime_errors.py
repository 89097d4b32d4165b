"""Errors of the runtime whose own message is the diagnosis, and the edits that it suggests."""

from __future__ import annotations

import ast
import difflib
import re

from ..flow import flow_of
from ..flow.libraries import argument
from ..flow.syntax import constant_of
from ..replay import Site
from .editing import Editor, available
from .finding import Finding, Fix, mark, marks
from .leads import Case, rejected_values, seeds, settle
from .precedence import BY_RUNTIME_MESSAGE
from .python_errors import reconsider
from .rules import Failure, explains

_SILENCING = re.compile("allow_missing|ignore_extra|ignore_stale_grad")
_NEEDED = re.compile(r"\b(needs|takes|must be|must have) ([^,;]*)")
_PHRASES = {"needs": "give it ", "takes": "give it ", "must be": "make it ", "must have": "give it "}
_IMPERATIVE = re.compile(r"[.;:] ((?:pass|use|call|give|set|assign|declare|install|write) .*?)\.?$", re.I)


@explains(rank=BY_RUNTIME_MESSAGE)
def names_its_own_cause(failure: Failure) -> Finding | None:
    error = failure.error
    if error.code in (None, "error"):
        return None
    title, *details = error.message.splitlines() or [error.classes[0]]
    site = failure.site_in("made") or _layer_set_at(failure) or failure.site
    advice = error.fields.get("fix") or _advice_in(title)
    fixes = available(_respelled(failure) or _option_named(failure, site))
    edited = fixes[0].site if fixes else None
    if edited and site and (edited.file, edited.line) != (site.file, site.line):
        site = edited
    finding = Finding(error.code, "error", title, mark(site, "here"), details=[x.strip() for x in details])
    finding.fixes = fixes or ([Fix(advice, site)] if advice else [])
    if site is not failure.site:
        finding.related = marks((failure.site, "fails here"))
        if not fixes and (made := flow_of(failure.log).ref_at(site)):
            settle(finding, rejected_values.quoted_setting(Case(failure.log, [made]), title))
        return finding
    return finding if fixes else reconsider(failure, finding)


def _layer_set_at(failure: Failure) -> Site | None:
    """Where an op of a built-in layer refuses an argument, the layer's settings are what to look at."""
    error, call = failure.error, failure.call
    is_refused = error.code == "bad-argument" and "op" in error.fields
    return call.block.site if call and call.block.method is None and is_refused else None


def _advice_in(title: str) -> str | None:
    if (advised := _IMPERATIVE.search(title)) and not _SILENCING.search(advised[1]):
        return advised[1]
    needed = _NEEDED.search(title)
    return _PHRASES[needed[1]] + needed[2] if needed else None


def _option_named(failure: Failure, site: Site | None) -> Fix | None:
    """The edit for an error that asks for an option of the earlier call at `site`."""
    sources, option = failure.log.sources, re.search(r"with (\w+)=(True|False)", failure.error.message)
    if option and site is not failure.site and isinstance(call := sources.expression(site), ast.Call):
        return Editor(sources).pass_argument(call, *option.groups())
    return None


def _suggestion_in(message: str) -> tuple[str, str] | None:
    """The wrong name, and the one that was meant."""
    if listed := re.search(r"('[^']+') is not valid: choose from (.*)", message):
        nearest = difflib.get_close_matches(listed[1].lower(), listed[2].split(", "), n=1)
        message = f"{listed[1]} Did you mean {''.join(nearest)}"
    names = re.search(r"'([^']+)'[^']*Did you mean '([^']+)'", message)
    return (names[1], names[2]) if names else None


def _respelled(failure: Failure) -> Fix | None:
    """The edit for an error that suggests another name, at the line where the wrong one is written."""
    if (suggestion := _suggestion_in(failure.error.message)) is None:
        return None
    log, edit, (wrong, meant) = failure.log, Editor(failure.log.sources), suggestion
    for node in (ref.node for ref in flow_of(log).slice([seeds.value_at(log, failure.stack)])):
        if isinstance(node, ast.Call) and (value := argument(node, None, wrong)):
            keyword = next(each for each in node.keywords if each.value is value)
            return edit.replace((keyword, f"{meant}={edit.text(value)}"))
        if constant_of(node) == wrong:
            names = _numbered(wrong, meant) if isinstance(log.sources.parent(node), ast.List) else [meant]
            return edit.replace((node, ", ".join(edit.literal(node, name) for name in names)))
    return None


def _numbered(wrong: str, meant: str) -> list[str]:
    """An exported graph numbers its inputs, and all of them must be named."""
    if meant.rstrip("0123456789") != wrong or not meant[-1].isdigit():
        return [meant]
    return [f"{wrong}{number}" for number in range(max(int(meant[-1]), 1) + 1)]
