"""Saving, loading and importing `mx.np` arrays."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ..core.compat.dialect import dialect
from ..core.devices import CPU
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.formats import params
from ..core.formats.files import PathLike, reading, replacing
from ..core.ir.dtypes import as_dtype
from ..frontend import array_files
from ..frontend.array import Array
from ..frontend.namespace import NP


def save(file: PathLike, arr: array_files.Saved) -> None:
    """Save an array, or a list or a dict of them. Under 2.0, one array makes a `.npy` file."""
    if not (dialect.gluon2 and isinstance(arr, Array)):
        params.save(file, array_files.to_host(arr), True)
        return
    with replacing(file) as stream:
        params.write_npy(stream, array_files.host_view(arr))


def savez(file: PathLike, *args: Array, **kwds: Array) -> None:
    """Save arrays as a `.npz` file. Those without a keyword are named arr_0, arr_1..."""
    numbered = {f"arr_{position}": array for position, array in enumerate(args)}
    if taken := numbered.keys() & kwds.keys():
        raise BadArgument(f"savez: the name {min(taken)} is also that of a positional array")
    params.save_zip(file, array_files.to_host(numbered | kwds))


def load(file: PathLike) -> Any:
    """The list or the dict of arrays in a file; for a `.npy` file, its one array."""
    with reading(file) as stream:
        is_npy = stream.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX
        arrays = array_files.wrap_loaded(NP, params.read(stream, os.fspath(file)))
    return arrays[0] if is_npy else arrays


def from_numpy(ndarray: np.ndarray, zero_copy: bool = True) -> Any:
    """An array on the CPU with this one's dtype and, with `zero_copy`, its storage."""
    as_dtype(ndarray.dtype)
    if zero_copy and not ndarray.flags.c_contiguous:
        raise BadArgument("from_numpy can share only a contiguous array; pass zero_copy=False")
    return NP.wrap(Tensor(ndarray.view(), CPU).lent() if zero_copy else Tensor.from_host(ndarray, CPU))


def from_dlpack(x: Any) -> Any:
    """A copy of another library's array on the CPU."""
    return from_numpy(np.from_dlpack(x), zero_copy=False)
