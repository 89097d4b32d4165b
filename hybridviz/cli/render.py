"""`hybridviz render`."""

from __future__ import annotations

from pathlib import Path

import click

from ..session.settings import Settings
from .options import FILE, TargetCommand, target_settings


@click.command("render", cls=TargetCommand)
@click.argument("target", required=False)
@click.option("-o", "--output", type=FILE, required=True, help="The SVG file to write.")
@target_settings
def command(target: str | None, output: Path, settings: Settings) -> None:
    """Draw a model."""
    from ..runs import Run
    from ..session.targets import trace_of

    Run(trace_of(target, settings)).render(output)
