"""Iterators that are made from others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.errors import BadArgument
from ..core.watch import data_watch
from .batches import BatchIter, DataBatch, DataDesc


class ResizeIter(BatchIter):
    """Epochs of `size` batches, starting `data_iter` again whenever it runs out."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal, self.cur = data_iter, size, reset_internal, 0
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key

    def reset(self) -> None:
        self._rewound()
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def _advance(self) -> DataBatch | None:
        if self.cur == self.size:
            return None
        self.cur += 1
        if watch := data_watch():
            watch.forget(self.data_iter)
        try:
            return self.data_iter.next()
        except StopIteration:
            self.data_iter.reset()
            return self.data_iter.next()


class PrefetchingIter(BatchIter):
    """Joins the batches of several iterators. Each is read when it is asked for, not ahead of time."""

    def __init__(self, iters: Any, rename_data: Any = None, rename_label: Any = None) -> None:
        self.iters = list(iters) if isinstance(iters, list | tuple) else [iters]
        self.rename_data, self.rename_label = rename_data, rename_label
        first = self.provide_data[0]
        super().__init__(first[1][max(DataDesc.get_batch_axis(getattr(first, "layout", None)), 0)])

    def _joined(self, attribute: str, renames: Sequence[Mapping[str, str]] | None) -> list[Any]:
        if renames is None:
            return [desc for each in self.iters for desc in getattr(each, attribute)]
        return [
            DataDesc(names[desc[0]], desc[1], **getattr(desc, "__dict__", {}))
            for each, names in zip(self.iters, renames)
            for desc in getattr(each, attribute)
        ]

    @property
    def provide_data(self) -> list[Any]:
        return self._joined("provide_data", self.rename_data)

    @property
    def provide_label(self) -> list[Any]:
        return self._joined("provide_label", self.rename_label)

    def reset(self) -> None:
        for each in self.iters:
            each.reset()

    def _advance(self) -> DataBatch | None:
        batches: list[Any] = [next(each, None) for each in self.iters]
        if all(batch is None for batch in batches):
            return None
        if any(batch is None or batch.pad != batches[0].pad for batch in batches):
            raise BadArgument("the iterators of a PrefetchingIter have different numbers of rows")
        data = [array for batch in batches for array in batch.data]
        label = [array for batch in batches for array in batch.label or ()]
        return DataBatch(data, label, batches[0].pad, batches[0].index)

    def next(self) -> DataBatch:
        batch = super().next()
        batch.provide_data, batch.provide_label = self.provide_data, self.provide_label
        return batch
