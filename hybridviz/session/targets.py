"""Resolving a command's TARGET, which is a script, a trace or a model file, to a trace.

`show`, `debug` and `diff` also take a parameter file, which has no trace, and `show` a record file.
"""

from __future__ import annotations

import re
import subprocess
import sys
from codecs import BOM_UTF8
from pathlib import Path
from typing import Literal

from ..errors import InputError
from . import trace_cache
from .launch import Script
from .settings import Settings

Kind = Literal["script", "trace", "model"]

_WEIGHT_SUFFIXES = (".params", ".npz", ".npy", ".nd")
# MXNet's list, a NumPy array, or a zip archive whose first member is one
_WEIGHT_START = re.compile(rb"\x12\x01\0{6}|\x93NUMPY|PK\x03\x04.{26}[^\0]*\.npy", re.DOTALL)
_RECORD_START = b"\x0a\x23\xd7\xce"


def holds_records(target: str | None) -> bool:
    if target is None:
        return False
    return (path := Path(target)).suffix == ".rec" or (
        path.is_file() and _start(path).startswith(_RECORD_START)
    )


def refuse_records(target: str | None) -> None:
    """A record file, or its index, holds neither a model nor a run."""
    if holds_records(target):
        advice = f"`hybridviz show {target}` summarizes it, and other commands take the script that reads it"
        raise InputError(f"{target} is a record file, which holds data and no model; {advice}")
    if target and (path := Path(target)).suffix == ".idx" and (records := path.with_suffix(".rec")).is_file():
        raise InputError(f"{target} is the index of a record file; `hybridviz show {records}` checks both")


def holds_weights(target: str | None) -> bool:
    if target is None or (path := Path(target)).suffix == ".json":
        return False
    return path.suffix in _WEIGHT_SUFFIXES or (path.is_file() and bool(_WEIGHT_START.match(_start(path))))


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(512)
    except OSError as error:
        raise InputError(f"cannot open {path}: {(error.strerror or '').lower()}") from None


def resolve(target: str | None) -> tuple[Kind, Path]:
    """No target is the last run."""
    path = trace_cache.last_trace() if target is None else Path(target)
    start = _start(path)
    refuse_records(target)
    if start.removeprefix(BOM_UTF8).startswith(b'{"e":') or path.suffix == trace_cache.SUFFIX:
        return "trace", path
    if holds_weights(target):
        raise InputError(f"{path} holds parameters, not a graph; name the -symbol.json, and add --params")
    if path.suffix in (".py", ".pyw") or start.startswith(b"#!"):
        return "script", path
    # The symbol reader knows best how to say what any other file is.
    return "model", path


def check_options(kind: Kind | Literal["parameter", "record"], settings: Settings) -> None:
    """Refuse options that could have no effect on this kind of target."""
    for_model: dict[str, object] = {"--params": settings.params, "--shape": settings.shapes}
    for_script: dict[str, object] = {
        "--values": settings.values,
        "--compare": settings.compare,
        "--gpu-as-cpu": settings.gpu_as_cpu,
        "--tf32": settings.tf32,
        "--ignore": settings.ignore,
        "ARGS": settings.arguments,
    }
    for_either: dict[str, object] = {
        "--strict": settings.strict,
        "--mxnet": settings.mxnet != "1.9",
        "--trace": settings.trace,
    }
    idle = {"script": for_model, "model": for_script}.get(kind, for_model | for_script | for_either)
    if given := next((option for option, value in idle.items() if value), None):
        raise InputError(f"{given} does not apply to a {kind} file")


def trace_of(target: str | None, settings: Settings) -> Path:
    """A script is run, with its output on standard error so that the command's own stays clean."""
    kind, path = resolve(target)
    check_options(kind, settings)
    if kind == "script":
        has_stream = hasattr(sys.stderr, "fileno") and sys.stderr is sys.__stderr__
        return (
            Script([str(path)], settings).run(stdout=sys.stderr if has_stream else subprocess.DEVNULL).trace
        )
    if kind == "model":
        from .checkpoint import open_checkpoint  # These load NumPy, which a trace does not need.
        from .model_files import record_model

        return record_model(open_checkpoint(path, settings), settings)
    return path
