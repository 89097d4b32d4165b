"""`hybridviz export`."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from runtime.core.byte_counts import bytes_text

from ..errors import InputError
from ..session.settings import Settings
from .options import FILE, TargetCommand, check_writable, target_settings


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
@click.option("-o", "--output", type=FILE, required=True, help="The .onnx file to write.")
@click.option("--model", metavar="NAME", help="A script's model, by variable or class. Default: the largest.")
@click.option(
    "--dynamic",
    metavar="NAME=AXES",
    multiple=True,
    callback=_axes,
    help="Let only these axes vary, as data=0. Default: every axis that can.",
)
@click.option("--static", is_flag=True, help="Let no axis vary.")
@click.option(
    "--dtype", "dtypes", metavar="NAME=DTYPE", multiple=True, help="An input's dtype, as data=int32."
)
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    help="The relative difference that counts as agreement. Default: 0.001, or 0.02 with float16.",
)
@click.option("--no-check", is_flag=True, help="Do not run the result in ONNX Runtime.")
@target_settings
def command(
    target: str,
    output: Path,
    model: str | None,
    dynamic: dict[str, list[int]],
    static: bool,
    dtypes: tuple[str, ...],
    tolerance: float | None,
    no_check: bool,
    settings: Settings,
) -> None:
    """Write a script's model or a checkpoint as ONNX, and compare ONNX Runtime's results with ours."""
    from ..render.terminal import printable
    from ..session.exporting import export

    if static and dynamic:
        raise click.UsageError("--static and --dynamic exclude each other")
    if output.suffix in (".py", ".json", ".params"):
        raise InputError(f"-o names the ONNX file to write, and {output} looks like an input")
    check_writable(output)
    request = {
        "output": os.path.abspath(output),
        "model": model,
        "axes": {} if static else dynamic or None,
        "dtypes": dict(text.rpartition("=")[::2] for text in dtypes),
        "compares": not no_check,
        "tolerance": tolerance,
    }
    report = export(target, settings, request)
    if "wrong" in report:
        raise InputError(report["wrong"])
    if "trace" in report or "refused" in report:
        click.echo(printable("\n".join(_failure(report, target))), err=True)
        sys.exit(1)
    click.echo(printable("\n".join([*_description(report, output), *_verdict(report)])))
    sys.exit(int(report.get("disagrees", False)))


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
    yield "Nothing was written."


def _shape(sizes: Any) -> str:
    return f"({', '.join('?' if size is None else str(size) for size in sizes)})"


def _description(report: dict[str, Any], output: Path) -> Iterator[str]:
    facts = f"{report['nodes']} nodes, opset {report['opset']}, {bytes_text(report['bytes'])}"
    yield f"Wrote {output} from {report['model']}: {facts}."
    ports = [(role, port) for role in ("input", "output") for port in report[f"{role}s"]]
    width = max(len(port["name"]) for _, port in ports)
    for role, port in ports:
        yield f"  {role:6}  {port['name']:{width}}  {port['dtype']} {_shape(port['shape'])}"
    if count := report["missing_weights"]:
        yield f"  There is no parameter file, so {count} weights are inputs too."
    for name, axis, size, why in report["fixed"]:
        yield f"  Axis {axis} of {name} is fixed at {size}: {why}."
    for condition in report["conditions"]:
        yield f"  The file checks that {condition}."


def _verdict(report: dict[str, Any]) -> Iterator[str]:
    if "runtime" not in report:
        return
    runtime, limit = f"ONNX Runtime {report['runtime']}", report["tolerance"]
    if "not_run" in report:
        yield f"Nothing was compared, as {report['not_run']}"
        return
    other = " with the stored graph" * report["is_graph"]
    if report["disagrees"]:
        yield f"{runtime} DISAGREES, by more than {limit:g} relative:"
    elif report["is_random"]:
        yield f"{runtime} gives the same shapes and dtypes. The model is random, so values were not compared."
    elif any(each["relative"] > limit for each in report["differences"]):
        yield f"{runtime} agrees{other}, except where rounding breaks a near tie the other way:"
    else:
        yield f"{runtime} agrees{other}:"
    if report["disagrees"] or not report["is_random"]:
        yield from _differences(report, limit)
    if report["untried"]:
        yield f"  Not compared at another size of {', '.join(report['untried'])}: our own run failed there."
    elif report["is_graph"] and len(report["differences"]) > 1:
        yield "  The code behind it was not run: if that read sizes and MXNet 2.0 saved it, use --static."


def _differences(report: dict[str, Any], limit: float) -> Iterator[str]:
    for each in report["differences"]:
        shapes = ", ".join(f"{name} {_shape(shape)}" for name, shape in each["shapes"].items())
        found = (
            each["problem"] or f"largest difference {each['absolute']:.2g} ({each['relative']:.2g} relative)"
        )
        yield f"  {shapes}: {found}" + f" in {each['output']}" * (each["relative"] > limit)
        if each["settled"] is not None:
            yield f"    When both sort, compare and round the same numbers: {each['settled']:.2g} relative."
        if each["without_numbers"]:
            yield f"    Not compared, as they hold no finite number: {', '.join(each['without_numbers'])}."
