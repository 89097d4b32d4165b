"""Batches, their descriptions, and the protocol of iterators."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..core.errors import ArgumentKindMismatch, BadArgument
from ..core.record import note_birth
from ..core.watch import data_watch


def check_last_batch_handle(handle: str) -> None:
    if handle not in ("pad", "discard", "roll_over"):
        raise BadArgument(f"last_batch_handle must be 'pad', 'discard' or 'roll_over', not {handle!r}")


class DataDesc(namedtuple("DataDesc", ["name", "shape"])):
    """Unpacks as (name, shape). The N in `layout` marks the batch axis."""

    dtype: Any
    layout: str | None

    def __new__(cls, name: str, shape: Any, dtype: Any = np.float32, layout: str | None = "NCHW") -> Self:
        desc = super().__new__(cls, name, shape)
        desc.dtype, desc.layout = dtype, layout
        return desc

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """-1 if the layout has no batch axis."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Sequence[Any], types: Sequence[Any] | None) -> list[DataDesc]:
        """Descriptions from (name, shape) and (name, dtype) pairs."""
        dtypes = dict(types or ())
        return [DataDesc(name, shape, dtypes.get(name, np.float32)) for name, shape in shapes]


class DataBatch:
    """Lists of arrays. The last `pad` rows only fill the batch up."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Any = None,
        provide_label: Any = None,
    ) -> None:
        for name, arrays in (("data", data), ("label", label)):
            if arrays is not None and not isinstance(arrays, list | tuple):
                raise ArgumentKindMismatch(f"the {name} of a DataBatch is a list of arrays; wrap it in [ ]")
        self.data, self.label, self.pad, self.index = data, label, pad, index
        self.bucket_key, self.provide_data, self.provide_label = bucket_key, provide_data, provide_label

    def __str__(self) -> str:
        labels = [each.shape for each in self.label] if self.label else None
        return (
            f"{type(self).__name__}: data shapes: {[each.shape for each in self.data]} label shapes: {labels}"
        )


class DataIter:
    """A subclass defines either `next`, or `iter_next` with `getdata`, `getlabel` and `getpad`."""

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size
        note_birth(self)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DataBatch:
        watch = data_watch()
        had_ended = watch and watch.batch_asked(self)
        try:
            return self.next()
        except StopIteration:
            if watch:
                watch.ran_out(self)
                if had_ended:
                    watch.came_up_empty(self, was_used=True)
            raise

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def reset(self) -> None:
        """Start another epoch."""

    def iter_next(self) -> bool:
        """Move to the next batch, and say whether there is one."""
        return False

    def getdata(self) -> Any:
        return None

    def getlabel(self) -> Any:
        return None

    def getindex(self) -> Any:
        return None

    def getpad(self) -> Any:
        return None


class BatchIter(DataIter):
    """An iterator that is defined by `_advance`, which gives the next batch or None."""

    current_batch: Any = None

    def _advance(self) -> DataBatch | None:
        raise NotImplementedError

    def iter_next(self) -> bool:
        self.current_batch = self._advance()
        return self.current_batch is not None

    def getdata(self) -> Any:
        return self.current_batch.data

    def getlabel(self) -> Any:
        return self.current_batch.label

    def getindex(self) -> Any:
        return self.current_batch.index

    def getpad(self) -> Any:
        return self.current_batch.pad
