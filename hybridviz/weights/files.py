"""A parameter file's arrays, with the graph that uses them if it is at hand."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from runtime.core.errors import MXNetError

from ..errors import InputError
from ..session.checkpoint import (
    Checkpoint,
    Misfit,
    Stored,
    bare_name,
    open_checkpoint,
    read_params,
    symbol_beside,
)
from ..session.settings import Settings


class Weight(NamedTuple):
    """One array of a file. `name` is as the file has it. The arrays of a list are `#0`, `#1` and so on."""

    name: str
    data: np.ndarray

    @property
    def key(self) -> str:
        return bare_name(self.name)


@dataclass
class WeightFile:
    """An open parameter file. `trouble` says why the symbol file beside it is not used."""

    path: Path
    weights: list[Weight]
    checkpoint: Checkpoint | None = None
    trouble: str = ""


def open_weights(path: Path, with_graph: bool = True) -> WeightFile:
    stored = read_params(path)
    file = WeightFile(path, _weights(stored))
    if with_graph and (symbol_file := symbol_beside(path)):
        try:
            checkpoint = open_checkpoint(symbol_file, Settings(params=path), stored)
            checkpoint.check_arrays_fit()
            file.checkpoint = checkpoint
        except (InputError, MXNetError) as error:
            file.trouble = (
                f"{symbol_file} is left out: {error.problem if isinstance(error, Misfit) else error}"
            )
    return file


def weights_of(checkpoint: Checkpoint) -> WeightFile | None:
    path = checkpoint.params_file
    return WeightFile(path, _weights(checkpoint.stored), checkpoint) if path else None


def _weights(stored: Stored) -> list[Weight]:
    if isinstance(stored, dict):
        return [Weight(*each) for each in stored.items()]
    return [Weight(f"#{number}", data) for number, data in enumerate(stored)]
