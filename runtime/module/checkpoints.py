"""Checkpoints: a `PREFIX-symbol.json` with a `PREFIX-EPOCH.params` for each epoch."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import BadFile
from ..core.formats import params
from ..core.formats.files import PathLike, together
from ..frontend import array_files
from ..frontend.array import Array
from ..frontend.namespace import ND
from ..metric.base import EvalMetric
from ..symbol import Symbol, load

Parameters = dict[str, Array]
GivenParameters = Mapping[str, Array | np.ndarray]


class BatchEndParam(NamedTuple):
    """The argument of a batch-end callback. `locals` are the variables of the loop that calls it."""

    epoch: int
    nbatch: int
    eval_metric: EvalMetric
    locals: dict[str, Any] | None


def checkpoint_file(prefix: PathLike, epoch: int, extension: str = "params") -> str:
    return f"{os.fspath(prefix)}-{epoch:04d}.{extension}"


def write_parameters(path: PathLike, arguments: Mapping[str, Array], auxiliary: Mapping[str, Array]) -> None:
    groups = {"arg": arguments, "aux": auxiliary}
    array_files.save(path, {f"{tag}:{name}": x for tag, group in groups.items() for name, x in group.items()})


def read_parameters(path: PathLike, symbol: Symbol | None = None) -> tuple[Parameters, Parameters]:
    """The arguments and the auxiliary states in a file. `symbol` tells which an untagged name is."""
    arrays, source = array_files.wrap_loaded(ND, params.load_stored(path)), os.fspath(path)
    if not isinstance(arrays, dict) and arrays:
        raise BadFile(f"{source}: its arrays have no names, so it is no checkpoint", file=source)
    states = set(symbol.list_auxiliary_states()) if symbol is not None else set()
    groups: dict[str, Parameters] = {"arg": {}, "aux": {}}
    for key, array in dict(arrays).items():
        tag, _, name = key.partition(":")
        if tag not in groups:
            tag, name = "aux" if key in states else "arg", key
        groups[tag][name] = array
    return groups["arg"], groups["aux"]


def save_checkpoint(
    prefix: PathLike,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, Array],
    aux_params: Mapping[str, Array],
    remove_amp_cast: bool = True,
) -> None:
    with together():
        if symbol is not None:
            symbol.save(f"{os.fspath(prefix)}-symbol.json", remove_amp_cast)
        write_parameters(path := checkpoint_file(prefix, epoch), arg_params, aux_params)
    logging.info('Saved checkpoint to "%s"', path)


def load_params(prefix: PathLike, epoch: int) -> tuple[Parameters, Parameters]:
    return read_parameters(checkpoint_file(prefix, epoch))


def load_checkpoint(prefix: PathLike, epoch: int) -> tuple[Symbol, Parameters, Parameters]:
    """The symbol, its arguments and its auxiliary states."""
    symbol = load(f"{os.fspath(prefix)}-symbol.json")
    return symbol, *read_parameters(checkpoint_file(prefix, epoch), symbol)
