"""`hybridviz show`."""

from __future__ import annotations

import click

from ..session.settings import Settings
from .options import TargetCommand, target_settings


@click.command("show", cls=TargetCommand)
@click.argument("target", required=False)
@target_settings
def command(target: str | None, settings: Settings) -> None:
    """List a model's ops and their shapes."""
    from ..errors import InputError
    from ..render.terminal import printable
    from ..replay import main_graph, read, shape_text
    from ..session.targets import trace_of

    log = read(trace_of(target, settings))
    if (graph := main_graph(log)) is None:
        raise InputError("the run recorded no graph")
    for node in graph.ops:
        click.echo(printable(f"{node.title:40} {node.op_title:24} {shape_text(log.shape(node.outputs[0]))}"))
