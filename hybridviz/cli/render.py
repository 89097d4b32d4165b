"""`hybridviz render`."""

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
    progress_line,
    rare_collections,
    tell,
    theme_option,
    timeout_option,
)

# Spelled out so that --help imports nothing; a test compares them with the views.
VIEWS = ("shapes", "init", "kinds", "partitions", "time", "memory", "values", "backward", "history")


class _RenderCommand(TargetCommand):
    """`--params FILE` names a model's parameters, as in every command. Without such a file, it shows them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from ..session.store import SUFFIX

        end, args = args.index("--") if "--" in args else len(args), list(args)
        for index, following in enumerate([*args[1:end], "-"][:end]):
            if args[index] == "--params" and (
                following[:1] == "-" or following.endswith((".py", ".json", SUFFIX))
            ):
                args[index] = "--show-params"
        return super().parse_args(ctx, args)


@click.command("render", cls=_RenderCommand)
@click.argument("target", required=False)
@click.option("-o", "--output", type=FILE, required=True, help="The file to write: .svg, .png, .pdf or .dot.")
@click.option("--view", type=click.Choice(VIEWS), help="What to show. Default: what suits the run.")
@graph_option
@click.option("--at", type=int, metavar="EVENT", help="Draw what was known at this event; -1 is the last.")
@depth_option
@click.option("--open", metavar="BLOCK", multiple=True, help="Open this block, and fold the rest.")
@click.option("--focus", metavar="NODE", help="Show this op, layer or parameter with its neighbours.")
@click.option("--show-params", is_flag=True, help="List parameters. So does --params without a file.")
@click.option("--unfold", is_flag=True, help="One box for each op: no repeats, no chains.")
@theme_option
@timeout_option
@target_settings
@rare_collections()
def command(target: str | None, output: Path, settings: Settings, show_params: bool, **options: Any) -> None:
    """Draw a model, folded to fit a page; a failure is drawn with its cause. Or plot its training."""
    from ..render import views
    from ..render.drawing.sheet import format_of
    from ..render.pictures import HISTORY, check_history_options, render
    from ..runs import Run
    from ..session.targets import resolve, trace_of

    format, options["params"] = format_of(output), show_params
    check_writable(output)
    if options["view"] == HISTORY:
        source = click.get_current_context().get_parameter_source
        options = {
            name: value
            for name, value in options.items()
            if (value if name == "params" else source(name) is not ParameterSource.DEFAULT)
        }
        check_history_options(format, options)
    elif options["view"] and views.VIEWS[options["view"]].needs_values and resolve(target)[0] == "script":
        settings = dataclasses.replace(settings, values=True)
    elif options["view"] == "partitions" and settings.shapes:
        settings = dataclasses.replace(settings, compiles=True)
    run = Run(trace_of(target, settings))
    with progress_line() as progress:
        notes = render(run.log, run.findings, output, progress=progress, **options)
    tell(notes)
