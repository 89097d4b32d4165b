"""Samplers: the order in which a DataLoader visits a dataset."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from ...core.errors import BadArgument
from .rows import Indexable

__all__ = [
    "BatchSampler",
    "FilterSampler",
    "IntervalSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
]

SampleFunction: TypeAlias = Callable[[Any], object]


class Indices(Protocol):
    """A sized iterable of indices, such as a Sampler or a list.

    It yields whatever its dataset is indexed by or, for batches, lists of that.
    """

    def __iter__(self) -> Iterator[Any]: ...
    def __len__(self) -> int: ...


class Sampler:
    """The base class of samplers. A subclass defines `__iter__`, which yields indices, and `__len__`."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")


class _Listed(Sampler):
    _indices: Sequence[int]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class SequentialSampler(_Listed):
    """`length` consecutive indices, from `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._length, self._indices = length, range(start, start + length)


class RandomSampler(SequentialSampler):
    """The indices below `length`, in a new order each time.

    The order comes from NumPy's global stream, so `numpy.random.seed` gives MXNet's.
    """

    def __init__(self, length: int) -> None:
        super().__init__(length)

    def __iter__(self) -> Iterator[int]:
        return iter(np.random.permutation(self._length).tolist())


class FilterSampler(_Listed):
    """The indices of the samples of `dataset` for which `fn(sample)` is true."""

    def __init__(self, fn: SampleFunction, dataset: Indexable) -> None:
        self._indices = [index for index in range(len(dataset)) if fn(dataset[index])]


class IntervalSampler(_Listed):
    """Every `interval`-th index below `length` from 0 and then, with `rollover`, from 1, from 2 and so on."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        if not 0 < interval <= length:
            raise BadArgument(f"interval must be from 1 to the length, {length}, not {interval}")
        starts = range(interval if rollover else 1)
        self._indices = [index for start in starts for index in range(start, length, interval)]


class BatchSampler(Sampler):
    """Groups another sampler's indices into lists.

    Args:
        sampler: The source of indices.
        batch_size: The length of a list.
        last_batch: A short last list is kept ("keep"), dropped ("discard"), or put in front of the next
            epoch ("rollover").
    """

    def __init__(self, sampler: Indices, batch_size: int, last_batch: str = "keep") -> None:
        if last_batch not in ("keep", "discard", "rollover"):
            raise BadArgument(f"last_batch must be 'keep', 'discard' or 'rollover', not {last_batch!r}")
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise BadArgument(f"batch_size must be a whole number of at least 1, not {batch_size!r}")
        self._sampler, self._batch_size, self._last_batch = sampler, batch_size, last_batch
        self._prev: list[int] = []

    def __iter__(self) -> Iterator[list[int]]:
        indices, self._prev = itertools.chain(self._prev, self._sampler), []
        while batch := list(itertools.islice(indices, self._batch_size)):
            if len(batch) == self._batch_size or self._last_batch == "keep":
                yield batch
            elif self._last_batch == "rollover":
                self._prev = batch

    def __len__(self) -> int:
        full, spare = divmod(len(self._prev) + len(self._sampler), self._batch_size)
        return full + (spare > 0 and self._last_batch == "keep")
