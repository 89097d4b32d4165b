"""Fetching the samples of one batch, together where the dataset or its last transforms are built in.

The first sample always goes the ordinary way. It gives the batch its lineage, is what the log sees, and
raises any error that its shape or dtype leads to. Samples like it then follow as host arrays.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from ...core import record
from ...core.compat.dialect import dialect
from ...core.devices import CPU
from ...core.eager.tensor import Tensor
from ...core.execute.observers import observer, observing
from ...core.grad_mode import grad_mode
from ...core.record import call_stack
from ...core.trace.tracer import tracing
from ...frontend.namespace import ND, NP
from .. import calls
from .batchify import Stack, default_batchify_fn
from .dataset import ArrayDataset, SimpleDataset, _LazyTransformDataset, _OnFirst, _Subset
from .override_checks import is_unpatched
from .rows import Indexable
from .vision.datasets import CIFAR10, CIFAR100, MNIST, FashionMNIST
from .vision.kernels import CHAINS, Kernels, is_plain, leaves_of

MIN_SAMPLES = 3  # Fewer do not repay a look at the dataset.


class OneByOne:
    """Fetches a batch's samples by plain indexing. Call `first`, and then `rest`."""

    def __init__(self, dataset: Indexable, indices: Iterable[object]) -> None:
        self._dataset, self._indices = dataset, iter(indices)

    def first(self) -> list[object]:
        for index in self._indices:
            return [self._fetch(index)]
        return []

    def rest(self) -> list[object]:
        return [self._fetch(index) for index in self._indices]

    def _fetch(self, index: object) -> object:
        return self._dataset[index]


def fetcher_for(dataset: Any, indices: Any, batchify_fn: object) -> OneByOne:
    """The dataset is looked at for each batch, since a hook or a patch may come at any time."""
    is_listed = type(indices) in (list, tuple, range) or (type(indices) is np.ndarray and indices.ndim == 1)
    if not is_listed or len(indices) < MIN_SAMPLES or not _takes_host_arrays(batchify_fn) or _is_watched():
        return OneByOne(dataset, indices)
    stages: list[_Stage] = []
    while type(dataset) in (_Subset, _LazyTransformDataset) and is_unpatched(dataset, "__getitem__"):
        if type(dataset) is _Subset:
            if type(dataset._data) not in (list, range) or not _are_rows(indices, len(dataset._data)):
                break
            dataset, indices = dataset._dataset, [dataset._data[index] for index in indices]
        elif (stages and stages[0].head) or not (stage := _Stage(dataset._fn)).leaves:
            break
        else:
            dataset, stages = dataset._data, [stage, *stages]
    columns = _columns_of(dataset)
    if columns and not (stages and stages[0].head) and _are_rows(indices, min(map(len, columns))):
        return _FromColumns(dataset, indices, stages, columns)
    return _WithTail(dataset, indices, stages) if stages else OneByOne(dataset, indices)


def _takes_host_arrays(function: object) -> bool:
    """Whether it makes the same batch if all samples but the first are NumPy's."""
    return function is default_batchify_fn or (type(function) is Stack and is_unpatched(function, "__call__"))


def _is_watched() -> bool:
    """Whether something follows each op or each block call, as the debugger and the tape do."""
    if observer() or observing.activations is not None or observing.on_model_call:
        return True
    recorder = record.current()
    is_within = (
        grad_mode.taping or call_stack.frame is not None or tracing.trace is not None or tracing.symbolic
    )
    return bool(is_within or (recorder and recorder.compares))


def _are_rows(indices: Collection[int], count: int) -> bool:
    is_whole = all(kind is int or issubclass(kind, np.integer) for kind in set(map(type, indices)))
    return is_whole and min(indices) >= 0 and max(indices) < count


def _host_tensor(array: Any) -> Tensor | None:
    """Of an ordinary array on the CPU. Reading one that a model computed is an event, so those are left."""
    if type(array) not in (ND.facade, NP.facade) or type(tensor := array._handle) is not Tensor:
        return None
    return tensor if tensor.device == CPU and not tensor.origin.is_learned else None


def _columns_of(dataset: Any) -> list[Indexable]:
    """What holds each field of a built-in dataset, if its items are the rows of that. Else it is empty."""
    if type(dataset) is ArrayDataset:
        held = dataset._data
    elif type(dataset) is SimpleDataset:
        held = [dataset._data]
    elif type(dataset) in (MNIST, FashionMNIST, CIFAR10, CIFAR100) and dataset._transform is None:
        held = [dataset._data, dataset._label]
    else:
        return []
    columns = []
    for each in held:
        if (tensor := _host_tensor(each)) and tensor.data.ndim > 1 and is_unpatched(each, "__getitem__"):
            columns.append(tensor.data)
        elif type(each) is np.ndarray or (type(each) in (list, range) and columns):
            columns.append(each)
        else:
            return []
    return columns if is_unpatched(dataset, "__getitem__") else []


class _Stage:
    """One `transform` or `transform_first`. `leaves` have kernels, and follow the `head` of a Compose."""

    def __init__(self, function: Any) -> None:
        self.function, self.is_on_first = function, type(function) is _OnFirst
        self.block = block = function._fn if self.is_on_first else function
        self.head, self.leaves = 0, leaves_of(block) or []
        if not self.leaves and type(block) in CHAINS and not hasattr(block, "_active") and is_plain(block):
            children = list(block._children.values())
            while children and (found := leaves_of(children[-1])):
                self.leaves = found + self.leaves
                children.pop()
            self.head = len(children)

    def __call__(self, sample: object) -> object:
        return self.function(*sample) if isinstance(sample, tuple) else self.function(sample)


class _Staged(OneByOne):
    def __init__(self, dataset: Indexable, indices: Iterable[object], stages: list[_Stage]) -> None:
        super().__init__(dataset, indices)
        self._stages = stages
        self._like: Any = None  # the first sample, as it reached the transforms that have kernels

    def _reaches_kernels(self, fields: Sequence[object]) -> bool:
        """Whether the transforms get the first of these fields alone."""
        return len(fields) == 1 or (len(fields) > 1 and all(stage.is_on_first for stage in self._stages))

    @cached_property
    def _kernels(self) -> Kernels:
        return Kernels([leaf for stage in self._stages for leaf in stage.leaves], self._like._handle)

    def _count_calls(self, count: int) -> None:
        """Of the blocks that kernels stood in for."""
        if recorder := record.current():
            for stage in self._stages:
                if not stage.head and recorder.knows(identity := stage.block._identity):
                    recorder.calls[recorder.id_of(identity)] += count


class _FromColumns(_Staged):
    """All is built in, so none of the user's code runs between two samples."""

    def __init__(
        self, dataset: Indexable, indices: Iterable[object], stages: list[_Stage], columns: list[Any]
    ) -> None:
        super().__init__(dataset, indices, stages)
        self._columns = columns

    def _fetch(self, index: object) -> object:
        sample = self._dataset[index]
        self._like = _fields_of(sample)[0]
        for stage in self._stages:
            sample = stage(sample)
        return sample

    def rest(self) -> list[object]:
        is_suited = self._reaches_kernels(self._columns) and _host_tensor(self._like)
        if self._stages and (not is_suited or self._kernels.can_fail):
            return super().rest()
        rows = cast(list[int], list(self._indices))  # `fetcher_for` has checked that.
        first, *others = self._columns
        fields: list[list[Any]] = [
            self._kernels.of_rows(first, rows) if self._stages else [first[row] for row in rows]
        ]
        fields += [[column[row] for row in rows] for column in others]
        self._count_calls(len(rows))
        return list(zip(*fields)) if others else fields[0]


class _WithTail(_Staged):
    """The user's code gives each sample, and the built-in transforms after it wait for the whole batch."""

    _is_first, _field_count = True, 0

    def rest(self) -> list[object]:
        self._is_first = False
        samples = super().rest()
        begun = {at: sample for at, sample in enumerate(samples) if type(sample) is _Begun}
        if begun:
            for at, done in zip(begun, self._kernels.finish([each.data for each in begun.values()])):
                samples[at] = (done, *begun[at].others) if begun[at].others else done
        return samples

    def _fetch(self, index: object) -> object:
        sample, (stage, *later) = self._dataset[index], self._stages
        fields = _fields_of(sample)
        if self._is_first:
            self._field_count = len(fields)
        if len(fields) != self._field_count or not self._reaches_kernels(fields):
            sample = stage(sample)
        else:
            first, *others = fields
            if stage.head:
                first = calls.call(stage.block, lambda args, _: self._run_compose(*args), (first,), {})
            else:
                first = self._begun(first) or stage.block(first)
            if type(first) is _Begun:
                first.others = others
                self._count_calls(1)
                return first
            sample = (first, *others) if others else first
        for stage in later:
            sample = stage(sample)
        return sample

    def _run_compose(self, x: object) -> object:
        """The chain of the first stage, left where its kernels can take over."""
        stage, rest = self._stages[0], list[object]()
        for at, child in enumerate(stage.block._children.values()):
            if at == stage.head and not rest and (begun := self._begun(x)):
                return begun
            x = child(x, *rest)
            x, *rest = x if dialect.gluon2 and isinstance(x, list | tuple) else [x]
        return (x, *rest) if rest else x

    def _begun(self, array: Any) -> _Begun | None:
        if (tensor := _host_tensor(array)) is None:
            return None
        if self._is_first:
            self._like = array
            return None
        like = self._like
        if type(array) is not type(like) or tracing.capture:
            return None
        if tensor.shape != like._handle.shape or tensor.dtype != like._handle.dtype:
            return None
        return None if self._kernels.can_fail else _Begun(self._kernels.begin(tensor.data))


class _Begun:
    """A sample whose first field waits for the rest of its kernels."""

    others: Sequence[object] = ()

    def __init__(self, data: np.ndarray) -> None:
        self.data = data


def _fields_of(sample: object) -> tuple[object, ...]:
    return sample if isinstance(sample, tuple) else (sample,)
