"""`hybridviz export`: writes a model as ONNX or as PyTorch source."""

from __future__ import annotations

import linecache
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ..errors import InputError
from ..session.settings import Settings
from .options import FILE, TargetCommand, check_writable, target_settings

_MARK = b"exported from MXNet by hybridviz"


def _axes(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[int]]:
    axes: dict[str, list[int]] = {}
    for text in texts:
        name, _, numbers = text.rpartition("=")
        try:
            axes.setdefault(name, []).extend(map(int, numbers.split(",")))
        except ValueError:
            raise click.BadParameter(f"{text!r} does not name axes; write them as data=0,2,3") from None
    return axes


@click.command("export", cls=TargetCommand)
@click.argument("target")
@click.option(
    "-o",
    "--output",
    type=FILE,
    required=True,
    help="The file to write: ONNX, or PyTorch source if it ends in .py.",
)
@click.option("--model", metavar="NAME", help="A script's model, by variable or class. Default: the largest.")
@click.option(
    "--dynamic",
    metavar="NAME=AXES",
    multiple=True,
    callback=_axes,
    help="For ONNX: let only these axes vary, as data=0. Default: every axis that can.",
)
@click.option("--static", is_flag=True, help="For ONNX: let no axis vary.")
@click.option(
    "--until",
    metavar="NAME",
    multiple=True,
    help="Make this inner value an output, in place of the model's own.",
)
@click.option(
    "--dtype", "dtypes", metavar="NAME=DTYPE", multiple=True, help="An input's dtype, as data=int32."
)
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    help="The relative difference that counts as agreement. Default: 0.001, or 0.02 with float16.",
)
@click.option("--no-check", is_flag=True, help="Do not run the result, or compare it with ours.")
@target_settings
def command(
    target: str,
    output: Path,
    model: str | None,
    dynamic: dict[str, list[int]],
    static: bool,
    until: tuple[str, ...],
    dtypes: tuple[str, ...],
    tolerance: float | None,
    no_check: bool,
    settings: Settings,
) -> None:
    """Write a script's model or a checkpoint as ONNX or PyTorch source, and compare the results with ours."""
    from ..render import exports
    from ..render.terminal import printable
    from ..session.exporting import export
    from ..structure.for_export import grouping_of

    if static and dynamic:
        raise click.UsageError("--static and --dynamic exclude each other")
    is_source = output.suffix == ".py"
    if output.suffix in (".json", ".params", ".safetensors"):
        raise InputError(f"-o names the .onnx or .py file to write, and {output} looks like an input")
    if is_source and (static or dynamic):
        raise click.UsageError(
            "--static and --dynamic are for ONNX: PyTorch source follows its inputs' sizes"
        )
    (_check_replaceable if is_source else check_writable)(output)
    request = {
        "output": os.path.abspath(output),
        "format": "pytorch" if is_source else "onnx",
        "until": until,
        "model": model,
        "axes": {} if static else dynamic or None,
        "dtypes": dict(text.rpartition("=")[::2] for text in dtypes),
        "compares": not no_check,
        "tolerance": tolerance,
    }
    report = export(target, settings, request, grouping_of)
    if "wrong" in report:
        raise InputError(report["wrong"])
    if "trace" in report or "refused" in report:
        click.echo(printable("\n".join(_failure(report, target))), err=True)
        sys.exit(1)
    describe = exports.pytorch_lines if is_source else exports.onnx_lines
    click.echo(printable("\n".join(describe(report, output))))
    sys.exit(int(report.get("disagrees", False)))


def _check_replaceable(source: Path) -> None:
    """Many a project has a `model.py` or a `model.safetensors` of its own."""
    from safetensors import SafetensorError, safe_open

    check_writable(weights := source.with_suffix(".safetensors"))
    text = source.read_bytes() if source.is_file() else b""
    is_foreign = {
        source: re.search(rb"\b(import|def|class)\b|=", text) and _MARK not in text.partition(b"\n")[0]
    }
    with suppress(OSError, SafetensorError), safe_open(weights, "numpy") as file:
        is_foreign[weights] = (file.metadata() or {}).get("producer") != "hybridviz"
    if file_at_risk := next((path for path, answer in is_foreign.items() if answer), None):
        raise InputError(f"{file_at_risk} exists, and is no earlier export; name another file, or delete it")


def _failure(report: dict[str, Any], target: str) -> Iterator[str]:
    from ..replay.files import FileNames

    if "trace" in report:
        from ..render.findings import print_findings
        from ..render.terminal import console
        from ..runs import Run

        for run in Run.readable([report["trace"]]):
            errors = [each for each in run.findings if each.severity == "error"]
            print_findings(console(stderr=True), run.log, errors, True)
        yield f"hybridviz: {target} ended with status {report['status']} before its model was exported."
        return
    yield f"hybridviz: {report['refused']}"
    names = FileNames(file for file, _ in report["lines"])
    for file, line in dict.fromkeys(map(tuple, report["lines"])):
        if text := linecache.getline(file, line).strip():
            yield f"  {names.name(file)}:{line} | {text}"
    yield from filter(None, [report["advice"], "Nothing was written."])
