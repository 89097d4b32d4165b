"""`ResizeIter` and `PrefetchingIter`: iterators that wrap others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ..core.errors import BadArgument
from ..core.watch import data_watch
from .batches import BatchIter, DataBatch, DataDesc, DataIter

Renames: TypeAlias = Sequence[Mapping[str, str]] | None


class ResizeIter(BatchIter):
    """Gives another iterator epochs of a fixed length.

    Args:
        data_iter: The iterator, which is started again whenever it runs out.
        size: The number of batches in an epoch.
        reset_internal: Whether `reset` also resets `data_iter`.
    """

    def __init__(self, data_iter: DataIter, size: int, reset_internal: bool = True) -> None:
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
    """Joins the batches of several iterators. Each is read when it is asked for, not ahead of time.

    Args:
        iters: An iterator, or a list of them with as many rows each.
        rename_data, rename_label: For each iterator, a dict from its names to new ones.
    """

    def __init__(
        self, iters: DataIter | Sequence[DataIter], rename_data: Renames = None, rename_label: Renames = None
    ) -> None:
        self.iters = list(iters) if isinstance(iters, Sequence) else [iters]
        self.rename_data, self.rename_label = rename_data, rename_label
        first = self.provide_data[0]
        super().__init__(first[1][max(DataDesc.get_batch_axis(getattr(first, "layout", None)), 0)])

    def _joined(self, attribute: str, renames: Renames) -> list[DataDesc]:
        if renames is None:
            return [desc for each in self.iters for desc in getattr(each, attribute)]
        return [
            DataDesc(names[desc[0]], desc[1], **getattr(desc, "__dict__", {}))
            for each, names in zip(self.iters, renames)
            for desc in getattr(each, attribute)
        ]

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._joined("provide_data", self.rename_data)

    @property
    def provide_label(self) -> list[DataDesc]:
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
