"""`hybridviz diff`."""

from __future__ import annotations

import sys

import click

from ..session.settings import Settings
from .options import TargetCommand, target_settings


@click.command("diff", cls=TargetCommand)
@click.argument("a")
@click.argument("b")
@target_settings
def command(a: str, b: str, settings: Settings) -> None:
    """Compare two graphs by structure."""
    import difflib

    from ..render.terminal import printable
    from ..replay import main_graph, read
    from ..session.targets import trace_of

    graphs = [main_graph(read(trace_of(target, settings))) for target in (a, b)]
    old, new = ([f"{node.op} {node.attrs}" for node in graph.ops] if graph else [] for graph in graphs)
    for line in difflib.unified_diff(old, new, a, b, lineterm=""):
        click.echo(printable(line))
    sys.exit(int(old != new))
