"""The loops that every module shares: fit, score and predict."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .. import metric, ndarray
from ..core.errors import BadArgument, Coded
from ..core.formats.files import PathLike
from ..frontend.array import Array
from ..initializer import Uniform
from ..io import DataBatch
from .checkpoints import BatchEndParam, read_parameters, write_parameters

DEFAULT_INITIALIZER = Uniform(0.01)
DEFAULT_OPTIMIZER_PARAMS = (("learning_rate", 0.01),)


class ModuleNotReady(Coded, AssertionError):
    code = "not-initialized"


def as_list(items: Any) -> list[Any]:
    return [] if items is None else list(items) if isinstance(items, list | tuple) else [items]


def _notify(callbacks: Any, *arguments: Any) -> None:
    for callback in as_list(callbacks):
        callback(*arguments)


def _as_metric(spelling: Any) -> Any:
    return spelling if isinstance(spelling, metric.EvalMetric) else metric.create(spelling)


class BaseModule:
    """A subclass defines binding, parameters, `forward`, `backward` and `update`.

    `sparse_row_id_fn` chooses rows to fetch ahead in MXNet. Parameters here are always whole.
    """

    symbol: Any
    bind: Any
    init_params: Any
    get_params: Any
    init_optimizer: Any
    forward: Any
    backward: Any
    update: Any
    update_metric: Any
    get_outputs: Any
    install_monitor: Any

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = self.params_initialized = self.optimizer_initialized = False
        self.for_training = self.inputs_need_grad = False

    def _require(self, use: str, parameters: bool = True, optimizer: bool = False) -> None:
        for is_missing, step in (
            (not self.binded, "bind()"),
            (parameters and not self.params_initialized, "init_params() or set_params()"),
            (optimizer and not self.optimizer_initialized, "init_optimizer()"),
        ):
            if is_missing:
                raise ModuleNotReady(f"call {step} before {use}")

    def _stays_bound(self, force_rebind: bool) -> bool:
        if stays := self.binded and not force_rebind:
            self.logger.warning("the module is already bound; pass force_rebind=True to bind it again")
        return stays

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """Called ahead of each batch. Nothing needs fetching by default."""

    def forward_backward(self, data_batch: Any) -> None:
        self.forward(data_batch, is_train=True)
        self.backward()

    def set_params(
        self,
        arg_params: Mapping[str, Any] | None,
        aux_params: Mapping[str, Any] | None,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        self.init_params(None, arg_params, aux_params, allow_missing, force_init, allow_extra)

    def save_params(self, fname: PathLike) -> None:
        write_parameters(fname, *self.get_params())

    def load_params(self, fname: PathLike) -> None:
        self.set_params(*read_parameters(fname, self.symbol))

    def _inferred(self, batches: Any, count: int | None, reset: bool) -> Iterator[tuple[int, Any]]:
        if reset:
            batches.reset()
        for number, batch in enumerate(itertools.islice(batches, count)):
            self.prepare(batch)
            self.forward(batch, is_train=False)
            yield number, batch

    def _measure(self, eval_metric: Any, batch: Any) -> None:
        if isinstance(batch, list):
            self.update_metric(eval_metric, [part.label for part in batch], pre_sliced=True)
        else:
            self.update_metric(eval_metric, batch.label)

    def score(
        self,
        eval_data: Any,
        eval_metric: Any,
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        score_end_callback: Any = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """The (name, value) pairs of the metric over `eval_data`. As in MXNet, padding rows count."""
        self._require("score()")
        eval_metric, nbatch = _as_metric(eval_metric), -1
        eval_metric.reset()
        for nbatch, eval_batch in self._inferred(eval_data, num_batch, reset):
            self._measure(eval_metric, eval_batch)
            _notify(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
        _notify(score_end_callback, BatchEndParam(epoch, nbatch + 1, eval_metric, locals()))
        return eval_metric.get_name_value()

    def iter_predict(
        self, eval_data: Any, num_batch: int | None = None, reset: bool = True, sparse_row_id_fn: Any = None
    ) -> Iterator[tuple[list[Any], int, Any]]:
        """(outputs without padding, batch number, batch) for each batch."""
        self._require("predict()")
        for number, batch in self._inferred(eval_data, num_batch, reset):
            pad = getattr(batch, "pad", None) or 0
            yield (
                [(out[: len(out) - pad] if pad else out).copy() for out in self.get_outputs()],
                number,
                batch,
            )

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """The outputs for an iterator, joined along the first axis, or the first output for one array."""
        if isinstance(eval_data, Array | np.ndarray):
            self.forward(DataBatch([ndarray.array(eval_data)]), is_train=False)
            return self.get_outputs()[0].copy()
        batches = [outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset)]
        if not merge_batches or not batches:
            return batches
        merged = [ndarray.concat(*parts, dim=0) for parts in zip(*batches)]
        return merged[0] if len(merged) == 1 and not always_output_list else merged

    def fit(
        self,
        train_data: Any,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: Mapping[str, Any] | None = None,
        aux_params: Mapping[str, Any] | None = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: Any = None,
        monitor: Any = None,
        sparse_row_id_fn: Any = None,
    ) -> None:
        """Bind and initialize where that is not done yet, then train from `begin_epoch` to `num_epoch`."""
        if num_epoch is None:
            raise BadArgument("fit needs num_epoch")
        self.bind(train_data.provide_data, train_data.provide_label, True, force_rebind=force_rebind)
        if monitor is not None:
            self.install_monitor(monitor)
        self.init_params(initializer, arg_params, aux_params, allow_missing, force_init)
        self.init_optimizer(kvstore, optimizer, optimizer_params)
        validation_metric, eval_metric = validation_metric or eval_metric, _as_metric(eval_metric)
        for epoch in range(begin_epoch, num_epoch):
            self._train_epoch(epoch, train_data, eval_metric, batch_end_callback, monitor)
            model = self.symbol, *self.get_params()
            self.set_params(*model[1:])  # Devices start each epoch from the same moving statistics.
            _notify(epoch_end_callback, epoch, *model)
            if eval_data is not None:
                callbacks = eval_batch_end_callback, eval_end_callback
                for name, value in self.score(eval_data, validation_metric, None, *callbacks, epoch=epoch):
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, name, value)
            train_data.reset()

    def _train_epoch(
        self, epoch: int, train_data: Any, eval_metric: Any, callbacks: Any, monitor: Any
    ) -> None:
        started = time.perf_counter()
        eval_metric.reset()
        batches, totals = iter(train_data), []
        data_batch, nbatch = next(batches, None), 0
        while data_batch is not None:
            self.prepare(data_batch)
            if monitor is not None:
                monitor.tic()
            self.forward_backward(data_batch)
            self.update()
            self._measure(eval_metric, data_batch)
            if monitor is not None:
                monitor.toc_print()
            if (following := next(batches, None)) is None:
                totals = eval_metric.get_global_name_value()  # before a Speedometer can reset the metric
            _notify(callbacks, BatchEndParam(epoch, nbatch, eval_metric, locals()))
            data_batch, nbatch = following, nbatch + 1
        for name, value in totals:
            self.logger.info("Epoch[%d] Train-%s=%f", epoch, name, value)
        self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.perf_counter() - started)
