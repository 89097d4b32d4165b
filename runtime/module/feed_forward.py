"""`mx.model.FeedForward`, the interface that came before Module, on top of Module."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..core.devices import CPU
from ..core.errors import BadArgument
from ..core.formats.files import PathLike
from ..frontend.array import Array
from ..frontend.type_aliases import Contexts
from ..io import NDArrayIter, ResizeIter
from ..io.batches import BatchSource
from ..kvstore import KVStore
from ..metric.base import MetricLike
from ..optimizer import Optimizer
from ..symbol import Symbol
from .base_module import DEFAULT_INITIALIZER, BatchEndCallbacks, EpochEndCallbacks, Init, Logger
from .checkpoints import load_checkpoint, save_checkpoint
from .module import Module

Data: TypeAlias = BatchSource | Array | np.ndarray


class FeedForward:
    """Trains and runs a Symbol, whose arguments with names that end in "label" are its labels.

    Args:
        symbol: The model.
        ctx: A device, or a list of devices that share each batch.
        begin_epoch, num_epoch: `fit` trains from the first up to the second.
        epoch_size: The number of batches in an epoch; by default, one pass over the data.
        optimizer, kwargs: An optimizer, or its name and settings.
        initializer: For the parameters that are not given.
        numpy_batch_size: The batch size when the data is an array, rather than an iterator.
        arg_params, aux_params: Parameters and auxiliary states to start from.
        allow_extra_params: Without effect; extra ones are always ignored.
    """

    def __init__(
        self,
        symbol: Symbol,
        ctx: Contexts = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: str | Optimizer = "sgd",
        initializer: Init | None = DEFAULT_INITIALIZER,
        numpy_batch_size: int = 128,
        arg_params: Mapping[str, Array] | None = None,
        aux_params: Mapping[str, Array] | None = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: object,
    ) -> None:
        self.symbol, self.ctx, self.arg_params, self.aux_params = symbol, ctx or CPU, arg_params, aux_params
        self.begin_epoch, self.num_epoch, self.epoch_size = begin_epoch, num_epoch, epoch_size
        self.optimizer, self.initializer, self.kwargs = optimizer, initializer, kwargs
        self.numpy_batch_size = numpy_batch_size
        self._labels = [name for name in symbol.list_arguments() if name.endswith("label")]

    @classmethod
    def load(cls, prefix: PathLike, epoch: int, ctx: Contexts = None, **options: Any) -> Self:
        symbol, arguments, auxiliary = load_checkpoint(prefix, epoch)
        return cls(symbol, ctx, arg_params=arguments, aux_params=auxiliary, begin_epoch=epoch, **options)

    def save(self, prefix: PathLike, epoch: int | None = None, remove_amp_cast: bool = True) -> None:
        epoch = self.num_epoch if epoch is None else epoch
        if epoch is None or self.arg_params is None:
            raise BadArgument("saving needs an epoch, and a model that was fitted or loaded")
        save_checkpoint(prefix, epoch, self.symbol, self.arg_params, self.aux_params or {}, remove_amp_cast)

    @classmethod
    def create(
        cls, symbol: Symbol, X: Data, y: ArrayLike | None = None, ctx: Contexts = None, **options: Any
    ) -> Self:
        """Make a model and fit it."""
        for_fit = ("eval_data", "eval_metric", "kvstore", "logger", "work_load_list")
        fitting = {key: options.pop(key) for key in list(options) if key in for_fit or "callback" in key}
        model = cls(symbol, ctx, **options)
        model.fit(X, y, **fitting)
        return model

    def _batches(self, X: Any, y: ArrayLike | None = None, training: bool = False) -> Any:
        if hasattr(X, "provide_data"):
            return X
        if training and y is None:
            raise BadArgument("fitting on an array needs its labels, y")
        label = None if y is None else {(self._labels or ["softmax_label"])[0]: y}
        size = min(len(X), self.numpy_batch_size)
        return NDArrayIter(X, label, size, training, "roll_over" if training else "pad")

    def _module(self, batches: BatchSource, **options: Any) -> Module:
        given = [desc[0] for desc in batches.provide_label or ()]
        labels = [name for name in self.symbol.list_arguments() if name in given or name in self._labels]
        return Module(
            self.symbol, [desc[0] for desc in batches.provide_data], labels, context=self.ctx, **options
        )

    def _predictor(self, batches: BatchSource) -> Module:
        module = self._module(batches)
        module.bind(batches.provide_data, for_training=False)
        module.set_params(self.arg_params or {}, self.aux_params or {})
        return module

    def predict(
        self, X: Data, num_batch: int | None = None, return_data: bool = False, reset: bool = True
    ) -> Any:
        """The outputs as NumPy arrays; with `return_data`, also the data and labels that they came from."""
        batches, rows = self._batches(X), []
        for outputs, _, batch in self._predictor(batches).iter_predict(batches, num_batch, reset):
            inputs = (batch.data, batch.label or []) if return_data else ()
            rows.append([outputs, *([x[: len(x) - (batch.pad or 0)] for x in group] for group in inputs)])
        results = []
        for group in zip(*rows):
            joined = [np.concatenate([part.asnumpy() for part in parts]) for parts in zip(*group)]
            results.append(joined[0] if len(joined) == 1 else joined)
        return tuple(results) if return_data else results[0]

    def score(
        self,
        X: BatchSource,
        eval_metric: MetricLike = "acc",
        num_batch: int | None = None,
        batch_end_callback: BatchEndCallbacks = None,
        reset: bool = True,
    ) -> Any:
        readings = self._predictor(X).score(X, eval_metric, num_batch, batch_end_callback, reset=reset)
        values = [value for _, value in readings]
        return values[0] if len(values) == 1 else values

    def fit(
        self,
        X: Data,
        y: ArrayLike | None = None,
        eval_data: BatchSource | tuple[Data, ArrayLike] | list[Any] | None = None,
        eval_metric: MetricLike = "acc",
        epoch_end_callback: EpochEndCallbacks = None,
        batch_end_callback: BatchEndCallbacks = None,
        kvstore: str | KVStore | None = "local",
        logger: Logger | None = None,
        work_load_list: Sequence[float] | None = None,
        **options: Any,
    ) -> None:
        batches = self._batches(X, y, training=True)
        if self.epoch_size is not None:
            batches = ResizeIter(batches, self.epoch_size, reset_internal=False)
        if isinstance(eval_data, list | tuple):
            eval_data = self._batches(*eval_data)
        module = self._module(batches, logger=logger or logging, work_load_list=work_load_list)
        module.fit(
            *(batches, eval_data, eval_metric, epoch_end_callback, batch_end_callback, kvstore),
            optimizer=self.optimizer,
            optimizer_params=self.kwargs,
            initializer=self.initializer,
            arg_params=self.arg_params,
            aux_params=self.aux_params,
            allow_missing=True,
            begin_epoch=self.begin_epoch,
            num_epoch=self.num_epoch,
            **options,
        )
        self.arg_params, self.aux_params = module.get_params()
