"""`DataBatch`, `DataDesc` and `DataIter`: a batch, the description of an input, and the base of iterators."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..core.errors import ArgumentKindMismatch, BadArgument
from ..core.record import note_birth
from ..core.watch import data_watch
from ..frontend.array import Array

InputShapes: TypeAlias = Sequence[tuple[str, Sequence[int]]]  # DataDescs, or (name, shape) pairs


def check_last_batch_handle(handle: str) -> None:
    if handle not in ("pad", "discard", "roll_over"):
        raise BadArgument(f"last_batch_handle must be 'pad', 'discard' or 'roll_over', not {handle!r}")


class DataDesc(namedtuple("DataDesc", ["name", "shape"])):
    """Describes one input of a model. It unpacks as (name, shape).

    Args:
        name: The name of the symbol's argument.
        shape, dtype: Those of a whole batch.
        layout: A letter for each axis, such as "NCHW" or "TN". N marks the batch axis.
    """

    dtype: DTypeLike
    layout: str | None

    def __new__(
        cls, name: str, shape: Sequence[int], dtype: DTypeLike = np.float32, layout: str | None = "NCHW"
    ) -> Self:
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
    def get_list(shapes: InputShapes, types: Sequence[tuple[str, DTypeLike]] | None) -> list[DataDesc]:
        """Descriptions from (name, shape) and (name, dtype) pairs."""
        dtypes = dict(types or ())
        return [DataDesc(name, shape, dtypes.get(name, np.float32)) for name, shape in shapes]


class DataBatch:
    """One batch of inputs and labels.

    Args:
        data, label: Lists of arrays, in the order of the module's data and label names.
        pad: How many of the last rows only fill the batch up.
        index: The number of each sample in the dataset.
        bucket_key: For a BucketingModule, the bucket that runs this batch.
        provide_data, provide_label: The (name, shape) pairs that this bucket is bound with.
    """

    def __init__(
        self,
        data: Sequence[Array],
        label: Sequence[Array] | None = None,
        pad: int | None = None,
        index: ArrayLike | None = None,
        bucket_key: Hashable = None,
        provide_data: InputShapes | None = None,
        provide_label: InputShapes | None = None,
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


class BatchSource(Protocol):
    """What Module reads batches from: a DataIter, or a user's class with these members."""

    @property
    def provide_data(self) -> InputShapes: ...
    @property
    def provide_label(self) -> InputShapes | None: ...
    def __iter__(self) -> Iterator[DataBatch]: ...
    def reset(self) -> None: ...


class DataIter:
    """The base class of iterators over batches of `batch_size` samples.

    A subclass defines either `next`, or `iter_next` with `getdata`, `getlabel` and `getpad`.
    """

    # Lists of DataDescs, which a subclass offers as attributes or as properties.
    provide_data: Any
    provide_label: Any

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

    def _moved(self, has_batch: bool) -> bool:
        """For scripts that call `next` or `iter_next` themselves."""
        if watch := data_watch():
            (watch.batch_asked if has_batch else watch.ran_out)(self)
        return has_batch

    def _rewound(self) -> None:
        if watch := data_watch():
            watch.rewound(self)

    def iter_next(self) -> bool:
        """Move to the next batch, and say whether there is one."""
        return False

    def getdata(self) -> Any:
        return None

    def getlabel(self) -> Any:
        return None

    def getindex(self) -> ArrayLike | None:
        return None

    def getpad(self) -> int | None:
        return None


class BatchIter(DataIter):
    """An iterator that is defined by `_advance`, which gives the next batch or None."""

    current_batch: Any = None

    def _advance(self) -> DataBatch | None:
        raise NotImplementedError

    def iter_next(self) -> bool:
        self.current_batch = self._advance()
        return self._moved(self.current_batch is not None)

    def getdata(self) -> Any:
        return self.current_batch.data

    def getlabel(self) -> Any:
        return self.current_batch.label

    def getindex(self) -> ArrayLike | None:
        return self.current_batch.index

    def getpad(self) -> int | None:
        return self.current_batch.pad
