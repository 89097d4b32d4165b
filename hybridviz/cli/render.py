"""`hybridviz render`: draws a model or its training, as a picture or an HTML page."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..session.settings import Settings
from .options import FILE, TargetCommand, check_writable, target_settings
from .picture_options import (
    depth_option,
    graph_option,
    open_with_weights,
    progress_line,
    rare_collections,
    source_option,
    tell,
    theme_option,
    timeout_option,
)

# Spelled out so that --help imports nothing; a test compares them with the views.
VIEWS = ("shapes", "init", "kinds", "partitions", "time", "memory", "values", "backward", "history")


class _RenderCommand(TargetCommand):
    """`--params FILE` names a model's parameters, as in every command. Without such a file, it shows them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from ..session.trace_cache import SUFFIX

        end, args = args.index("--") if "--" in args else len(args), list(args)
        for index, following in enumerate([*args[1:end], "-"][:end]):
            if args[index] == "--params" and (
                following[:1] == "-" or following.endswith((".py", ".json", SUFFIX))
            ):
                args[index] = "--show-params"
        return super().parse_args(ctx, args)


@click.command("render", cls=_RenderCommand)
@click.argument("target", required=False)
@click.option("-o", "--output", type=FILE, required=True, help="A .svg, .png, .pdf, .dot or .html file.")
@click.option("--view", type=click.Choice(VIEWS), help="What to show. Default: what suits the run.")
@graph_option
@click.option("--at", type=int, metavar="EVENT", help="Draw what was known at this event; -1 is the last.")
@depth_option
@click.option("--open", metavar="BLOCK", multiple=True, help="Open this block, and fold the rest.")
@click.option("--focus", metavar="NODE", help="Show this op, layer or parameter with its neighbours.")
@click.option("--show-params", is_flag=True, help="List parameters. So does --params without a file.")
@click.option("--unfold", is_flag=True, help="One box for each op: no repeats, no chains.")
@source_option
@theme_option
@timeout_option
@target_settings
@rare_collections()
def command(
    target: str | None, output: Path, settings: Settings, show_params: bool, source: bool, **options: Any
) -> None:
    """Draw a model or its training, with the cause of any failure. A .html file is a page to explore."""
    from ..render import views
    from ..render.default_view import HISTORY
    from ..render.drawing.picture import format_of
    from ..render.pictures import check_history_options, check_page_options, render
    from ..runs import Run
    from ..session.targets import resolve, trace_of

    format, given = format_of(output), click.get_current_context().get_parameter_source
    options = {name: value for name, value in options.items() if given(name) is not ParameterSource.DEFAULT}
    options |= {"params": True} if show_params else {}
    check_writable(output)
    view = options.get("view")
    if format == "html":
        check_page_options(options)
    elif view == HISTORY:
        check_history_options(format, options)
    if view in views.VIEWS and views.VIEWS[view].needs_values and resolve(target)[0] == "script":
        settings = dataclasses.replace(settings, values=True)
    elif view == "partitions" and settings.shapes:
        settings = dataclasses.replace(settings, compiles=True)
    trace, file = (
        open_with_weights(target, settings) if format == "html" else (trace_of(target, settings), None)
    )
    if file:
        from ..weights import Survey  # It loads NumPy, which a trace does not need.

        options["weights"] = Survey(file)
    run = Run(trace)
    with progress_line() as progress:
        notes = render(run.log, run.findings, output, source=source, progress=progress, **options)
    tell(notes)
