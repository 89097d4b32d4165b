"""`hybridviz debug`: opens a script or a trace in the terminal debugger."""

from __future__ import annotations

import click

from ..session.settings import Settings
from .options import TargetCommand, target_settings


@click.command("debug", cls=TargetCommand)
@click.argument("target", required=False)
@target_settings
@click.option(
    "--break",
    "breakpoints",
    metavar="WHERE",
    multiple=True,
    help='Pause at FILE:LINE, a block, "step N", "epoch N", "op NAME", "shape PARAMETER", "retrace" or '
    '"nan". "count N" and "if CONDITION" may follow.',
)
@click.option(
    "--watch",
    "watches",
    metavar="NAME",
    multiple=True,
    help="Record the statistics of a block's output, a node or a parameter over the training steps.",
)
def command(
    target: str | None, settings: Settings, breakpoints: tuple[str, ...], watches: tuple[str, ...]
) -> None:
    """Step through a run, forwards and backwards, in the terminal.

    A script runs live, and pauses at breakpoints and on an uncaught error. Press ? for the keys.
    A .params file opens in the array browser.
    """
    from ..tui import open_debugger

    open_debugger(target, settings, breakpoints, watches)
