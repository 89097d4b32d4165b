"""Saving and loading arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..core.compat.dialect import dialect
from ..core.devices import CPU
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.formats import params
from ..core.formats.files import PathLike
from ..core.sparse.arrays import dense
from .array import Array
from .namespace import Namespace

Saved: TypeAlias = Array | Sequence[Array] | Mapping[str, Array]


def wrap_loaded(namespace: Namespace, arrays: params.StoredArrays) -> Any:
    if isinstance(arrays, dict):
        return {name: namespace.wrap(Tensor(array, CPU)) for name, array in arrays.items()}
    return [namespace.wrap(Tensor(array, CPU)) for array in arrays]


def host_view(array: Array) -> np.ndarray:
    """Its elements, dense, to be read at once and not kept: on the CPU, its own memory."""
    return dense(array._tensor("asnumpy()").host_view())


def to_host(data: Saved) -> Any:
    """An array, or a list or a dict of them, as a list or a dict of host views. Sparse ones stay so."""
    items = [data] if isinstance(data, Array) else data
    members = items.values() if isinstance(items, Mapping) else items
    if not isinstance(items, Mapping | list | tuple) or not all(isinstance(each, Array) for each in members):
        raise BadArgument("only an array, a list of arrays or a dict of arrays by name can be saved")
    if isinstance(items, Mapping):
        return {str(name): each._tensor("saving").host_view() for name, each in items.items()}
    return [each._tensor("saving").host_view() for each in items]


def save(fname: PathLike, data: Saved) -> None:
    """Save an array, a list of arrays or a dict of them, in MXNet's list layout."""
    params.save(fname, to_host(data), dialect.np_shape)


def save_weights(fname: PathLike, arrays: Mapping[str, Array]) -> None:
    """Save in the layout that Gluon of the current dialect writes."""
    if dialect.gluon2:
        params.save_zip(fname, to_host(arrays))
    else:
        save(fname, arrays)
