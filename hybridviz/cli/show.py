"""`hybridviz show`: summarizes a model, a parameter file or a record file."""

from __future__ import annotations

import dataclasses
import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import InputError
from ..session.settings import Settings
from .options import TargetCommand, target_settings
from .picture_options import depth_option, graph_option, open_with_weights, rare_collections, tell

if TYPE_CHECKING:
    from ..weights import WeightFile


@click.command("show", cls=TargetCommand)
@click.argument("target", required=False)
@graph_option
@depth_option
@click.option("--unfold", is_flag=True, help="One row for each op: no repeats, no chains.")
@click.option("--kernels", is_flag=True, help="List every kernel and reason. It compiles a model file.")
@click.option("--json", "as_json", is_flag=True, help="Print every block, op and parameter as JSON.")
@target_settings
@rare_collections()
def command(
    target: str | None,
    graph: int | None,
    depth: int | None,
    unfold: bool,
    kernels: bool,
    as_json: bool,
    settings: Settings,
) -> None:
    """List blocks with their shapes, parameters, FLOPs and memory, their kernels, and what a backend took.

    For a .params file, or a model that has one, list each array's statistics, NaNs and dead units.

    For a .rec file, list its records, labels, images and damage, and check the .idx file beside it.
    """
    from ..render.summary import Summary
    from ..render.terminal import console, print_wide
    from ..runs import Run
    from ..session.targets import holds_records, holds_weights

    if holds_records(target):
        given = {"--graph": graph is not None, "--depth": depth, "--unfold": unfold, "--kernels": kernels}
        if option := next(filter(given.get, given), None):
            raise InputError(f"{option} does not apply to a record file")
        _show_records(Path(str(target)), as_json, settings)
        return
    if as_json and depth:
        raise click.UsageError("--json always holds every level, so --depth does not apply")
    is_params, settings = holds_weights(target), dataclasses.replace(settings, compiles=kernels)
    trace, file = (
        _open_params(Path(str(target)), settings) if is_params else open_with_weights(target, settings)
    )
    if trace is None and (graph is not None or depth or kernels):
        option = "--depth" if depth else "--kernels" if kernels else "--graph"
        raise InputError(f"{option} does not apply to a parameter file")
    run = Run(trace) if trace else None
    summary = Summary(run.log, run.findings, graph) if run else None
    if file:
        from ..render import weights  # These load NumPy, which a trace does not need.
        from ..weights import Survey

        survey = Survey(file)
    if as_json:
        found = summary.as_json() if summary else {}
        click.echo(json.dumps(found | {"weights": weights.as_json(survey) if file else None}, indent=2))
        return
    out = console()

    def print_graph() -> None:
        print_wide(out, summary.as_text(depth, unfold, kernels) if summary else ())

    def print_weights() -> None:
        width = out.width if out.is_terminal else math.inf
        for line in weights.report(survey, width, not (is_params or unfold)) if file else ():
            out.print(line, soft_wrap=True)

    first, second = (print_weights, print_graph) if is_params else (print_graph, print_weights)
    first()
    if summary and file:
        out.print()
    second()


def _show_records(path: Path, as_json: bool, settings: Settings) -> None:
    from ..render import records
    from ..render.terminal import console
    from ..session.record_files import survey_records
    from ..session.targets import check_options

    check_options("record", settings)
    survey = survey_records(path)
    if as_json:
        click.echo(json.dumps({"records": records.as_json(survey)}, indent=2))
        return
    out = console()
    for line in records.report(survey):
        out.print(line, soft_wrap=True)


def _open_params(path: Path, settings: Settings) -> tuple[Path | None, WeightFile | None]:
    """The trace of the graph beside it, if that fits, and its weights."""
    from ..session.model_files import record_model
    from ..session.targets import check_options
    from ..weights import open_weights

    file = open_weights(path)
    tell([file.trouble] * bool(file.trouble))
    if file.checkpoint is None or settings.params:
        check_options("parameter", settings)
        return None, file
    check_options("model", settings)
    file.checkpoint.give_shapes(settings.shapes)
    return record_model(file.checkpoint, settings), file
