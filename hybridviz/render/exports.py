"""The text that `hybridviz export` prints about the files that it wrote."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..schema import bytes_text
from ..structure.formatting import counted


def _shape(sizes: Iterable[int | str | None]) -> str:
    return f"({', '.join('?' if size is None else str(size) for size in sizes)})"


def onnx_lines(report: dict[str, Any], output: Path) -> Iterator[str]:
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
    yield from _verdict(report, "ONNX Runtime")


def pytorch_lines(report: dict[str, Any], output: Path) -> Iterator[str]:
    facts = f"{counted(report['classes'], 'module')} in {counted(report['lines'], 'line')}"
    yield f"Wrote {output} from {report['model']}: {facts}."
    if report["weights"] is None:
        yield f"There is no parameter file, so no weights were written. {report['class']}() has new ones."
    else:
        facts = f"{counted(report['weights'], 'array')}, {bytes_text(report['bytes'])}"
        yield f"Wrote {output.with_suffix('.safetensors')}: {facts}."
    yield f"  {report['class']}.forward({', '.join(report['parameters'])})"
    yield from (f"  {note}" for note in report["notes"])
    yield from _verdict(report, "PyTorch")


def _verdict(report: dict[str, Any], target: str) -> Iterator[str]:
    for name in report["dropped"]:
        yield f"  The loss {name} is left out, as it needs a label. To keep it, give the label's --shape."
    if "not_run" in report:
        yield f"Nothing was compared, as {report['not_run']}"
    if "differences" not in report:
        return
    runtime, limit = f"{target} {report['runtime']}", report["tolerance"]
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
    elif report["is_graph"] and len(report["differences"]) > 1 and target != "PyTorch":
        yield "  The code behind it was not run: if that read sizes and MXNet 2.0 saved it, use --static."


def _differences(report: dict[str, Any], limit: float) -> Iterator[str]:
    for each in report["differences"]:
        shapes = ", ".join(f"{name} {_shape(shape)}" for name, shape in each["shapes"].items())
        found = (
            each["problem"] or f"largest difference {each['absolute']:.2g} ({each['relative']:.2g} relative)"
        )
        yield f"  {shapes}: {found}" + f" in {each['output']}" * (each["relative"] > limit)
        yield from (f"    {remark}" for remark in each["remarks"])
        if each["settled"] is not None:
            yield f"    When both sort, compare and round the same numbers: {each['settled']:.2g} relative."
        if each["without_numbers"]:
            yield f"    Not compared, as they hold no finite number: {', '.join(each['without_numbers'])}."
