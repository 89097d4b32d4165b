"""`hybridviz diff`."""

from __future__ import annotations

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from ..errors import InputError
from ..session.settings import Settings
from .options import FILE, TargetCommand, check_writable, target_settings
from .picture_options import depth_option, progress_line, rare_collections, tell, theme_option, timeout_option

if TYPE_CHECKING:
    from ..structure import Flow

_OPTIONS_FOR = {
    "script": ("mxnet", "strict", "values", "compare", "gpu_as_cpu", "tf32", "arguments"),
    "model": ("mxnet", "strict", "params", "shapes"),
    "trace": (),
}


@click.command("diff", cls=TargetCommand)
@click.argument("a")
@click.argument("b")
@click.option("-o", "--output", type=FILE, help="Also draw it: .svg, .png, .pdf or .dot.")
@click.option(
    "--graphs", type=int, nargs=2, metavar="N M", help="Which graph of each run, as `show` numbers them."
)
@depth_option
@theme_option
@timeout_option
@target_settings
@rare_collections()
def command(
    a: str, b: str, output: Path | None, graphs: tuple[int, int] | None, settings: Settings, **style: Any
) -> None:
    """Compare two graphs by structure, whatever their names, or two .params files by value.

    The exit status is 0 if they are the same, 1 if they differ, and 2 for trouble.
    """
    from ..render.comparing import compare
    from ..render.comparing.picture import sheet_of
    from ..render.comparing.report import report
    from ..render.drawing.sheet import Style, format_of
    from ..render.terminal import console
    from ..saving import save
    from ..session.targets import holds_weights

    if holds_weights(a) or holds_weights(b):
        sys.exit(int(_compare_weights(a, b, settings)))
    format = format_of(output) if output else ""
    check_writable(output)
    sides = zip((a, b), _divided(settings, a, b), graphs or (None, None))
    comparison = compare(*(_flow(*side) for side in sides))
    if output:
        sheet = sheet_of(comparison, a, b, Style(**style))
        with progress_line() as progress:
            save(output, sheet.draw(format, progress))
        tell(sheet.remarks)
    out = console()
    for line in report(comparison, a, b):
        out.print(line, soft_wrap=True)
    sys.exit(int(comparison.differs))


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


def _flow(target: str, settings: Settings, number: int | None) -> Flow:
    from ..runs import Run
    from ..session.targets import trace_of
    from ..structure import choose_graph, flow_of
    from ..structure.flow import caveats

    run = Run(trace_of(target, settings))
    graph, error = (
        choose_graph(run.log, number),
        next((f for f in run.findings if f.severity == "error"), None),
    )
    if graph is None:
        raise InputError(f"{target} has no graph to compare" + (f": {error}" if error else ""))
    if error:
        tell([f"{target} failed, and is compared as far as it got: {error}"])
    flow = flow_of(run.log, graph)
    tell(f"{target}: {text}" for text in caveats(flow))
    return flow
