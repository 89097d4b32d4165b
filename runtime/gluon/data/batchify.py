"""Functions that make a batch of a list of samples.

Workers send batches through a pipe, so `use_shared_mem` has no effect.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ...core.devices import CPU
from ...core.errors import BadArgument, ShapeConflict
from ...core.ir.op import lookup
from ...core.record import lineage
from ...frontend.array import Array, from_host
from ...frontend.namespace import default_arrays

__all__ = ["Append", "AsList", "Group", "Pad", "Stack"]

Sample = TypeVar("Sample")
BatchifyFn: TypeAlias = Callable[[list[Any]], object]


def _on_host(sample: ArrayLike) -> np.ndarray:
    if type(sample) is np.ndarray:
        return sample
    return sample.asnumpy() if isinstance(sample, Array) else np.asarray(sample)


def _as_batch(values: np.ndarray) -> Array:
    if values.dtype.kind not in "biuf":
        raise BadArgument(f"samples of type {values.dtype} cannot be batched as arrays; pass a batchify_fn")
    return from_host(default_arrays(), values, CPU, values.dtype)


def _fields(samples: Sequence[Collection[object]]) -> list[tuple[object, ...]]:
    if len(counts := {len(sample) for sample in samples}) > 1:
        raise BadArgument(f"the samples of a batch have different numbers of fields: {sorted(counts)}")
    return list(zip(*samples))


def _stacked(samples: list[np.ndarray]) -> np.ndarray:
    shape, dtype = samples[0].shape, samples[0].dtype
    if (
        dtype.kind in "biuf"
        and dtype.isnative
        and all(x.shape == shape and x.dtype == dtype for x in samples)
    ):
        return np.array(samples, dtype)  # `stack` makes several calls for each sample.
    for position, sample in enumerate(samples):
        if sample.shape != shape:
            raise ShapeConflict(
                f"cannot stack a batch whose sample 0 has the shape {shape} and whose sample "
                f"{position} has {sample.shape}. Resize the samples, or pad them with a batchify_fn.",
                samples=[shape, sample.shape],
            )
    return np.stack(samples)


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stack the samples along a new first axis. Tuples are stacked field by field, into a list."""
    if isinstance(data[0], tuple):
        return [default_batchify_fn(field) for field in _fields(data)]
    batch = _as_batch(_stacked([_on_host(sample) for sample in data]))
    if isinstance(data[0], Array):
        tensor, first = batch._handle, data[0]._handle
        tensor.origin = lineage.derive(lookup("stack")(), tensor.origin.made, tensor.data, [first])
    return batch


class Stack:
    """Stack samples of one shape. Tuples and lists are stacked field by field."""

    def __init__(self, use_shared_mem: bool = False) -> None:
        pass

    def __call__(self, data: Sequence[Any]) -> Any:
        if isinstance(data[0], tuple | list):
            return [self(field) for field in _fields(data)]
        return default_batchify_fn(data)


class Pad:
    """Pad the samples at the end of each axis to the largest size, and stack them.

    Args:
        val: The padding; by default 0.
        dtype: That of the batch; by default the first sample's.
        round_to: Each padded size is rounded up to a multiple of it.
    """

    def __init__(
        self,
        val: float | None = None,
        dtype: DTypeLike | None = None,
        round_to: int | None = None,
        use_shared_mem: bool = False,
    ) -> None:
        self._val, self._dtype, self._round_to = val or 0, dtype, round_to or 1

    def __call__(self, data: Sequence[ArrayLike]) -> Array:
        samples = [_on_host(sample) for sample in data]
        if len(ranks := {sample.ndim for sample in samples}) > 1:
            raise ShapeConflict(f"cannot pad samples with different numbers of axes: {sorted(ranks)}")
        longest = np.max([sample.shape for sample in samples], axis=0).astype(int)
        shape = -(-longest // self._round_to) * self._round_to
        batch = np.full((len(samples), *shape), self._val, self._dtype or samples[0].dtype)
        for position, sample in enumerate(samples):
            batch[position : position + 1][(slice(None), *map(slice, sample.shape))] = sample
        return _as_batch(batch)


class Append:
    """Make a list with an array for each sample. With `expand`, each gains an axis of 1 at `batch_axis`."""

    def __init__(self, expand: bool = True, batch_axis: int = 0, use_shared_mem: bool = False) -> None:
        self._axes = (batch_axis,) if expand else ()

    def __call__(self, data: Sequence[ArrayLike]) -> list[Array]:
        arrays = [_on_host(each) if isinstance(each, Array) else np.asarray(each, "float32") for each in data]
        return [_as_batch(np.expand_dims(each, self._axes)) for each in arrays]


class Group:
    """Batch each field of the samples with its own function. They are given as a list, or one by one."""

    def __init__(self, fn: BatchifyFn | Sequence[BatchifyFn], *args: BatchifyFn) -> None:
        self._fn = (*fn, *args) if isinstance(fn, Sequence) else (fn, *args)
        if not all(map(callable, self._fn)):
            raise BadArgument("Group takes functions, one for each field")

    def __call__(self, data: Sequence[Collection[object]]) -> tuple[Any, ...]:
        if len(fields := _fields(data)) != len(self._fn):
            raise BadArgument(
                f"the samples have {len(fields)} fields, but there are {len(self._fn)} functions"
            )
        return tuple(function(list(field)) for function, field in zip(self._fn, fields))


class AsList:
    """Leave the samples as they are, as for strings."""

    def __call__(self, data: Sequence[Sample]) -> list[Sample]:
        return list(data)
