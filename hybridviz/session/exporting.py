"""Exporting a TARGET: a model file here, and a script's model in the script's own process."""

from __future__ import annotations

import dataclasses
import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .launch import Script
from .settings import Settings
from .targets import check_options, resolve

if TYPE_CHECKING:
    from runtime.exporting.recovered_outline import Recover


def export(target: str, settings: Settings, request: dict[str, Any], recover: Recover) -> dict[str, Any]:
    """The runtime's report. If the script failed, its "trace" and "status" instead.

    `recover` finds blocks in a model file.
    """
    kind, path = resolve(target)
    if kind == "trace":
        raise InputError(f"{path} is a trace, which holds no weights; name the script or the -symbol.json")
    for package in ("onnx", "onnxruntime")[: (1 + request["compares"]) * (request["format"] == "onnx")]:
        if not importlib.util.find_spec(package):
            way_out = ", or pass --no-check" * (package == "onnxruntime")
            raise InputError(f"export needs the package {package}: pip install 'hybridviz[onnx]'{way_out}")
    if kind == "script":
        check_options(kind, dataclasses.replace(settings, shapes={}))
        if request["dtypes"] and not settings.shapes:
            raise InputError("for a script, --dtype goes with --shape")
        return _export_script(path, settings, request)
    check_options(kind, settings)
    if request["model"] or settings.trace:
        raise InputError(f"{'--trace' if settings.trace else '--model'} does not apply to a model file")
    return _export_checkpoint(path, settings, request, recover)


def _export_script(path: Path, settings: Settings, request: dict[str, Any]) -> dict[str, Any]:
    script = Script([str(path)], settings)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        request = request | {"report": str(report), "shapes": settings.shapes}
        script.command[:0] = ["-m", "_hybridviz_export", json.dumps(request)]
        outcome = script.run(stdout=sys.stderr if sys.stderr is sys.__stderr__ else subprocess.DEVNULL)
        if report.exists():
            return dict(json.loads(report.read_text("utf-8")))
    return {"trace": outcome.trace, "status": outcome.status}


def _export_checkpoint(
    path: Path, settings: Settings, request: dict[str, Any], recover: Recover
) -> dict[str, Any]:
    from runtime.core.compat.dialect import dialect
    from runtime.exporting import command

    from .checkpoint import open_checkpoint

    before = dict(vars(dialect))
    dialect.select(settings.mxnet, settings.strict)
    try:
        found = open_checkpoint(path, settings)
        found.check_arrays_fit()
        given = found.graph, found.arrays, found.shapes, request["dtypes"]
        return command.carry_out(lambda: (path.name, command.checkpoint_source(*given)), request, recover)
    finally:
        vars(dialect).update(before)
