"""`hybridviz diff`: compares the graphs of two runs, or two parameter files."""

from __future__ import annotations

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.core import ParameterSource

from ..errors import InputError
from ..session.settings import Settings
from .options import FILE, TargetCommand, check_writable, target_settings
from .picture_options import (
    depth_option,
    progress_line,
    rare_collections,
    source_option,
    tell,
    theme_option,
    timeout_option,
)

if TYPE_CHECKING:
    from ..diagnose import Finding
    from ..render.comparing.pairing import Pairing
    from ..replay import Log
    from ..structure import Flow

_OPTIONS_FOR = {
    "script": ("mxnet", "strict", "values", "compare", "gpu_as_cpu", "tf32", "arguments"),
    "model": ("mxnet", "strict", "params", "shapes"),
    "trace": (),
}


class _Side(NamedTuple):
    """`flows` go by the numbers of their graphs. `notes` say what the record lacks."""

    target: str
    log: Log
    flows: dict[int, Flow]
    error: Finding | None
    notes: list[str]


@click.command("diff", cls=TargetCommand)
@click.argument("a")
@click.argument("b")
@click.option("-o", "--output", type=FILE, help="Also draw it: .svg, .png, .pdf, .dot, or .html for a page.")
@click.option("--graphs", type=int, nargs=2, metavar="N M", help="Only these graphs, as `show` numbers them.")
@depth_option
@source_option
@theme_option
@timeout_option
@target_settings
@rare_collections()
def command(
    a: str,
    b: str,
    output: Path | None,
    graphs: tuple[int, int] | None,
    source: bool,
    settings: Settings,
    **style: Any,
) -> None:
    """Compare the graphs of two runs by structure, whatever their names, or two .params files by value.

    The exit status is 0 if they are the same, 1 if they differ, and 2 for trouble.
    """
    from ..render.comparing.pairing import pair
    from ..render.comparing.report import lone_graphs, report
    from ..render.drawing.picture import format_of
    from ..render.pictures import check_page_options
    from ..render.terminal import console
    from ..session.targets import holds_weights, resolve

    if holds_weights(a) or holds_weights(b):
        sys.exit(int(_compare_weights(a, b, settings)))
    style = {name: value for name, value in style.items() if value is not None}
    if output and format_of(output) == "html":
        check_page_options(style)
    check_writable(output)
    sides = zip((a, b), _divided(settings, a, b), graphs or (None, None))
    old, new = (_side(*each, source) for each in sides)
    pairing = pair(old.flows, new.flows)
    # A model file holds one graph, and so says nothing of the others that a run has.
    is_whole = "model" not in (resolve(a)[0], resolve(b)[0])
    lone = lone_graphs(pairing, a, b, is_whole)
    if output:
        _draw(pairing, old, new, output, style, lone_graphs(pairing, "the old run", "the new run", is_whole))
    out = console()
    for line in report(pairing, a, b, is_whole):
        out.print(line, soft_wrap=True)
    sys.exit(int(any(each.differs for each in pairing.compared.values()) or (is_whole and bool(lone))))


def _draw(
    pairing: Pairing, old: _Side, new: _Side, output: Path, style: dict[str, Any], lone: list[str]
) -> None:
    """A page has every pair of graphs, and a picture the first that differs."""
    from ..output_files import save
    from ..render.comparing.picture import sheet_of
    from ..render.comparing.report import pair_title
    from ..render.drawing.picture import Style, format_of
    from ..render.page import PageOptions, comparison_page

    compared, format, a, b = pairing.compared, format_of(output), old.target, new.target
    if format == "html":
        errors = [(name, x.log, x.error) for name, x in (("old", old), ("new", new)) if x.error]
        remarks = list(dict.fromkeys([*lone, *old.notes, *new.notes]))
        page = comparison_page(list(compared.values()), a, b, PageOptions(**style), remarks, errors)
        save(output, page.html().encode())
        tell(page.advice[len(remarks) :])
        return
    numbers = min(compared, key=lambda each: not compared[each].differs)
    which = [f"Drawn: {pair_title(numbers, compared[numbers])}."] * (len(compared) + len(lone) > 1)
    failed = [f"The {name} run failed: {x.error}" for name, x in (("old", old), ("new", new)) if x.error]
    sheet = sheet_of(compared[numbers], a, b, Style(**style), which + failed)
    with progress_line() as progress:
        save(output, sheet.draw(format, progress))
    tell([*which, *sheet.remarks])


def _compare_weights(a: str, b: str, settings: Settings) -> bool:
    """Whether they differ."""
    from ..render.comparing.weights import differs, report
    from ..render.terminal import console
    from ..session.targets import check_options, holds_weights, resolve
    from ..weights import compare, open_weights

    for weights, other in (a, b), (b, a):
        if not holds_weights(other):
            resolve(other)  # It may be missing.
            raise InputError(f"{weights} holds parameters, and {other} does not; name two of a kind")
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_given and isinstance(option, click.Option):
            raise InputError(f"{option.opts[-1]} does not apply to a parameter file")
    check_options("parameter", settings)
    changes = compare(*(open_weights(Path(each), with_graph=False).weights for each in (a, b)))
    out = console()
    for line in report(changes, a, b):
        out.print(line, soft_wrap=True)
    return differs(changes)


def _divided(settings: Settings, *targets: str) -> list[Settings]:
    """Each option goes to the targets that it applies to, and must apply to one."""
    from ..session.targets import check_options, resolve

    if settings.trace:
        raise InputError("--trace names one file, and diff makes two runs; record each with `hybridviz run`")
    kinds = [resolve(target)[0] for target in targets]
    used = {name: getattr(Settings(), name) for kind in kinds for name in _OPTIONS_FOR[kind]}
    check_options(kinds[0], dataclasses.replace(settings, **used))
    return [Settings(**{name: getattr(settings, name) for name in _OPTIONS_FOR[kind]}) for kind in kinds]


def _side(target: str, settings: Settings, number: int | None, source: bool) -> _Side:
    """With graph `number`, or else with all."""
    from ..render.redaction import without_source
    from ..runs import Run
    from ..session.targets import trace_of
    from ..structure import choose_graph, flow_of, listed_graphs
    from ..structure.flat_graph import caveats
    from ..structure.graph_choice import unrecorded_calls, unrecorded_graphs

    run = Run(trace_of(target, settings))
    log, findings = (run.log, run.findings) if source else without_source(run.log, run.findings)
    error = next((each for each in findings if each.severity == "error"), None)
    graphs = dict(enumerate(listed_graphs(log), 1)) if number is None else {number: choose_graph(log, number)}
    if not graphs:
        raise InputError(f"{target} has no graph to compare" + (f": {error}" if error else ""))
    if error:
        tell([f"{target} failed, and is compared as far as it got: {error}"])
    flows = {number: flow_of(log, graph) for number, graph in graphs.items()}
    notes = [*(text for flow in flows.values() for text in caveats(flow)), *unrecorded_graphs(log)]
    notes += unrecorded_calls(log)
    tell(f"{target}: {text}" for text in dict.fromkeys(notes))
    return _Side(target, log, flows, error, notes)
