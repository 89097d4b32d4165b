"""Loading saved arrays into parameters by name, after checking that all of them fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from ..core import watch
from ..core.devices import CPU
from ..core.eager.tensor import Tensor
from ..core.errors import CheckpointMismatch
from ..core.formats import params as params_format
from ..core.formats.files import PathLike
from ..frontend import array_files
from ..frontend.array import Array
from ..frontend.namespace import ND
from ..frontend.type_aliases import Contexts
from .parameter import Parameter

NamedArrays: TypeAlias = Mapping[str, Array | np.ndarray]


def untagged(name: str) -> str:
    return name[4:] if name.startswith(("arg:", "aux:")) else name


def read_named(filename: PathLike) -> dict[str, Array]:
    arrays = array_files.wrap_loaded(ND, params_format.load_stored(filename))
    if isinstance(arrays, list) and arrays:
        raise CheckpointMismatch(
            f"the arrays in {filename} have no names", problem="unnamed", file=str(filename)
        )
    return arrays or {}


def load_into(
    params: Mapping[str, Parameter],
    given: NamedArrays,
    ctx: Contexts,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
    source: str,
) -> None:
    """Load by name. Everything is checked first, so a file that does not fit changes nothing."""
    arrays = {name: _as_array(array) for name, array in given.items()}
    provided = {params[name] for name in arrays if name in params}
    missing = [name for name, param in params.items() if param not in provided]
    extra = [name for name in arrays if name not in params]
    if (missing and not allow_missing) or (extra and not ignore_extra):
        problems = [f"{_some(missing)} missing from {source}"] if missing else []
        problems += (
            [f"{source} also holds {_some(extra, verb=False)}, which the model lacks"] if extra else []
        )
        option = "allow_missing" if missing and not allow_missing else "ignore_extra"
        raise CheckpointMismatch(
            f"{'; '.join(problems)}. Pass {option}=True if that is meant.",
            problem="names",
            missing=missing,
            extra=extra,
            params=[params[name]._identity for name in missing],
            shapes={name: list(arrays[name].shape) for name in extra},
            allow_missing=allow_missing,
            ignore_extra=ignore_extra,
            file=source,
        )
    matched = [(params[name], array) for name, array in arrays.items() if name in params]
    for param, array in matched:
        param._check_loadable(array, cast_dtype, dtype_source, source)
    watch.checkpoint_used(
        "loaded", source, [param._identity for param, _ in matched], len(arrays), len(missing)
    )
    for param, array in matched:
        param._load_init(array, ctx, cast_dtype, dtype_source, source)


def _some(names: list[str], verb: bool = True) -> str:
    listed = ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return listed + ((" is" if len(names) == 1 else " are") if verb else "")


def _as_array(array: Array | np.ndarray) -> Array:
    return ND.wrap(Tensor(array, CPU)) if isinstance(array, np.ndarray) else array
