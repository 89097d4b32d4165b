"""Checkpoints: a `PREFIX-symbol.json` with a `PREFIX-EPOCH.params` for each epoch."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..core.errors import BadFile
from ..core.formats import params
from ..core.formats.files import PathLike, together
from ..frontend import array_files
from ..frontend.namespace import ND
from ..symbol import Symbol, load

Parameters = dict[str, Any]


class BatchEndParam(NamedTuple):
    """What a batch-end callback is told."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: Any


def checkpoint_file(prefix: PathLike, epoch: int, extension: str = "params") -> str:
    return f"{os.fspath(prefix)}-{epoch:04d}.{extension}"


def write_parameters(path: PathLike, arguments: Mapping[str, Any], auxiliary: Mapping[str, Any]) -> None:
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
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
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
