"""`Settings`: the options of a run."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

FIX_SECONDS = 100  # for all the runs of one search for a repair


@dataclass(frozen=True)
class Settings:
    """The options of a run.

    `arguments` are a script's; `params` and `shapes` are for a model file, which `compiles` on demand.
    """

    mxnet: str = "1.9"
    strict: bool = False
    values: bool = False
    compare: bool = False
    gpu_as_cpu: bool = False
    tf32: bool = False
    ignore: tuple[str, ...] = ()
    trace: Path | None = None
    arguments: tuple[str, ...] = ()
    params: Path | None = None
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    compiles: bool = False
