"""`hybridviz show`."""

from __future__ import annotations

import json

import click

from ..session.settings import Settings
from .options import TargetCommand, target_settings
from .picture_options import depth_option, graph_option, rare_collections


@click.command("show", cls=TargetCommand)
@click.argument("target", required=False)
@graph_option
@depth_option
@click.option("--unfold", is_flag=True, help="One row for each op: no repeats, no chains.")
@click.option("--json", "as_json", is_flag=True, help="Print every block, op and parameter as JSON.")
@target_settings
@rare_collections()
def command(
    target: str | None, graph: int | None, depth: int | None, unfold: bool, as_json: bool, settings: Settings
) -> None:
    """List blocks with their shapes, parameters, FLOPs and memory, and what a backend took."""
    from ..render.summary import Summary
    from ..render.terminal import TABLE_WIDTH, console, plain_text
    from ..runs import Run
    from ..session.targets import trace_of

    if as_json and depth:
        raise click.UsageError("--json always holds every level, so --depth does not apply")
    run = Run(trace_of(target, settings))
    summary = Summary(run.log, run.findings, graph)
    if as_json:
        click.echo(json.dumps(summary.as_json(), indent=2))
        return
    out = console()
    for each in summary.as_text(depth, unfold):
        out.print(each if out.is_terminal else plain_text(each, TABLE_WIDTH), soft_wrap=not out.is_terminal)
