"""Datasets: anything with a length and samples by index."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...core.errors import BadArgument
from ...core.formats.files import PathLike
from ...frontend.array import Array
from ...recordio import MXIndexedRecordIO
from .rows import Indexable, row_of
from .sampler import FilterSampler, SampleFunction

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]


class Dataset:
    """The base class of datasets. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def sample(self, sampler: Iterable[int]) -> Dataset:
        """The samples at these indices."""
        return _Subset(self, list(sampler))

    def filter(self, fn: SampleFunction) -> Dataset:
        return self.sample(FilterSampler(fn, self))

    def take(self, count: int | None) -> Dataset:
        """The first `count` samples, or all of them."""
        return _Subset(self, range(len(self))[:count])

    def shard(self, num_shards: int, index: int) -> Dataset:
        """One of `num_shards` consecutive parts. The first ones may be one sample longer."""
        if not 0 <= index < num_shards:
            raise BadArgument(f"there is no shard {index} among {num_shards}")
        each, spare = divmod(len(self), num_shards)
        return _Subset(self, range(*(edge * each + min(edge, spare) for edge in (index, index + 1))))

    def transform(self, fn: Callable[..., object], lazy: bool = True) -> Dataset:
        """`fn` of each sample, whose fields are its arguments. Unless `lazy`, all are computed now."""
        result = _LazyTransformDataset(self, fn)
        return result if lazy else SimpleDataset([result[index] for index in range(len(result))])

    def transform_first(self, fn: SampleFunction, lazy: bool = True) -> Dataset:
        """Transform only the first field of each sample."""
        return self.transform(_OnFirst(fn), lazy)


class SimpleDataset(Dataset):
    """A dataset whose samples are the items of `data`, a list or an array."""

    def __init__(self, data: Indexable) -> None:
        self._data = data

    def __getitem__(self, idx: object) -> Any:
        return row_of(self._data, idx)

    def __len__(self) -> int:
        return len(self._data)


class _Subset(SimpleDataset):
    def __init__(self, dataset: Indexable, indices: Sequence[int]) -> None:
        super().__init__(indices)
        self._dataset = dataset

    def __getitem__(self, idx: object) -> object:
        return self._dataset[self._data[idx]]


class _LazyTransformDataset(SimpleDataset):
    def __init__(self, data: Indexable, fn: Callable[..., object]) -> None:
        super().__init__(data)
        self._fn = fn

    def __getitem__(self, idx: object) -> object:
        sample = self._data[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)


class _OnFirst:
    """A class rather than a closure, so that it can be pickled."""

    def __init__(self, fn: SampleFunction) -> None:
        self._fn = fn

    def __call__(self, first: object, *rest: object) -> object:
        return (self._fn(first), *rest) if rest else self._fn(first)


class ArrayDataset(Dataset):
    """Zips lists, arrays or datasets of one length: sample i is the tuple of their i-th items.

    With one argument, it is that item alone.
    """

    def __init__(self, *args: Indexable) -> None:
        if len(set(lengths := [len(each) for each in args])) != 1:
            raise BadArgument(f"ArrayDataset takes arrays of one length, but got the lengths {lengths}")
        self._length = lengths[0]
        # An item of a vector should be a number, not an array of shape (1,).
        self._data = [each.asnumpy() if isinstance(each, Array) and each.ndim == 1 else each for each in args]

    def __getitem__(self, idx: object) -> Any:
        fields = tuple([row_of(each, idx) for each in self._data])
        return fields if len(fields) > 1 else fields[0]

    def __len__(self) -> int:
        return self._length


class RecordFileDataset(Dataset):
    """The records of the `.rec` file `filename` as bytes, in the order of the `.idx` file beside it."""

    def __init__(self, filename: PathLike) -> None:
        self.filename, self.idx_file = filename, f"{os.path.splitext(filename)[0]}.idx"
        self._record = MXIndexedRecordIO(self.idx_file, filename, "r")

    def __getitem__(self, idx: int) -> Any:
        return self._record.read_idx(self._record.keys[idx])

    def __len__(self) -> int:
        return len(self._record.keys)
