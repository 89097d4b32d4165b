"""Splitting batches across devices, clipping gradients, and fetching files."""

from __future__ import annotations

import itertools
import math
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from ..core.compat.dialect import dialect
from ..core.devices import Context
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument
from ..core.record import here
from ..core.sparse.arrays import CSR, stored
from ..frontend.array import Array, SameArray, from_host
from ..frontend.namespace import default_arrays
from ..util import is_np_array as is_np_array
from .base_block import HookHandle
from .downloads import _get_repo_file_url as _get_repo_file_url
from .downloads import _get_repo_url as _get_repo_url
from .downloads import check_sha1, download

__all__ = [
    "HookHandle",
    "check_sha1",
    "clip_global_norm",
    "download",
    "replace_file",
    "shape_is_known",
    "split_and_load",
    "split_data",
]

replace_file = os.replace


def split_data(
    data: SameArray, num_slice: int, batch_axis: int = 0, even_split: bool = True
) -> list[SameArray]:
    """`num_slice` pieces along `batch_axis`. Unless `even_split`, the first ones may be one longer."""
    size = data.shape[batch_axis]
    if num_slice < 1:
        raise BadArgument(f"cannot cut axis {batch_axis} of the shape {data.shape} into {num_slice} slices")
    each, spare = divmod(size, num_slice)
    if spare and even_split:
        raise BadArgument(
            f"axis {batch_axis} of the shape {data.shape} does not divide into {num_slice} equal slices. "
            f"Use a batch size that is a multiple of {num_slice}, or pass even_split=False."
        )
    edges = [index * each + min(index, spare) for index in range(num_slice + 1)]
    if getattr(data, "stype", None) == CSR and batch_axis == 0:
        return [data[begin:end] for begin, end in itertools.pairwise(edges)]
    return [
        data._namespace.call("slice_axis", data, axis=batch_axis, begin=begin, end=end)
        if begin < end
        else from_host(data._namespace, data.asnumpy().take([], batch_axis), data.context, data.dtype)
        for begin, end in itertools.pairwise(edges)
    ]


def split_and_load(
    data: ArrayLike, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[Array]:
    """Split `data` as `split_data` does, and put one piece on each device of `ctx_list`."""
    if not isinstance(ctx_list, Sequence) or not ctx_list:
        raise BadArgument(f"ctx_list must be a list of devices, such as [mx.cpu()], not {ctx_list!r}")
    whole = data if isinstance(data, Array) else from_host(default_arrays(), data, ctx_list[0], None)
    pieces = [whole] if len(ctx_list) == 1 else split_data(whole, len(ctx_list), batch_axis, even_split)
    return [piece.as_in_context(device) for piece, device in zip(pieces, ctx_list)]


def clip_global_norm(arrays: Iterable[Array], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale `arrays` in place so that their joint 2-norm is at most `max_norm`. Returns the norm they had.

    The norm is a number or, without `check_isfinite`, an array.
    """
    arrays = list(arrays)
    if not arrays:
        raise BadArgument("clip_global_norm needs at least one array")
    tensors = [array._tensor("clip_global_norm") for array in arrays]
    squares = list(map(_sum_of_squares, tensors))  # All are launched before any is waited for.
    norm = math.sqrt(sum(map(float, squares)))
    if check_isfinite and not math.isfinite(norm):
        warnings.warn(f"the global norm is {norm}, so the clipped arrays are not usable", stacklevel=2)
    if (scale := max_norm / (norm + 1e-8)) < 1:
        site = here()
        for tensor in tensors:
            with np.errstate(all="ignore"):
                data = stored(tensor.data)
                (np if type(data) is np.ndarray else tensor.device.xp).multiply(data, scale, out=data)
            tensor.touch(site)
    result = from_host(arrays[0]._namespace, [norm], tensors[0].device, None)
    return result.asscalar() if check_isfinite else result


def _sum_of_squares(tensor: Tensor) -> SupportsFloat:
    tensor.device.activate()
    flat = stored(tensor.data).astype("float64", copy=False).reshape(-1)
    return flat @ flat


def shape_is_known(shape: Sequence[int] | None) -> bool:
    if shape is None or (not shape and not dialect.np_shape):
        return False
    return dialect.unknown_size not in shape


def _indent(text: str, spaces: int) -> str:
    """Indent every line but the first."""
    return text.replace("\n", "\n" + " " * spaces)


def _brief_print_list(items: Iterable[object], limit: int = 7) -> str:
    quoted = [f"'{item}'" for item in items]
    if len(quoted) > limit:
        quoted[limit // 2 : -limit // 2] = ["..."]
    return ", ".join(quoted)
