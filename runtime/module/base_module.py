"""`BaseModule`: the loops that every module shares, which are fit, score and predict."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, overload

import numpy as np

from .. import metric, ndarray
from ..core.errors import BadArgument, Coded
from ..core.formats.files import PathLike
from ..executor import GradReq
from ..frontend.array import Array
from ..initializer import InitDesc, Uniform
from ..io import DataBatch
from ..io.batches import BatchSource, InputShapes
from ..kvstore import KVStore
from ..metric.base import EvalMetric, MetricLike, NameValues
from ..monitor import Monitor
from ..optimizer import Optimizer
from ..symbol import Symbol
from .checkpoints import BatchEndParam, GivenParameters, Parameters, read_parameters, write_parameters

DEFAULT_INITIALIZER = Uniform(0.01)
DEFAULT_OPTIMIZER_PARAMS = (("learning_rate", 0.01),)

Item = TypeVar("Item")
Batch: TypeAlias = DataBatch | list[DataBatch]  # A list has a part for each device.
Labels: TypeAlias = Array | Sequence[Array] | Sequence[Sequence[Array] | None] | None
OutGrads: TypeAlias = Array | Sequence[Array] | None
Init: TypeAlias = Callable[[InitDesc, Array], object]
OptimizerParams: TypeAlias = Mapping[str, object] | Iterable[tuple[str, object]]
Callback: TypeAlias = Callable[..., object]
BatchEndCallback: TypeAlias = Callable[[BatchEndParam], object]
BatchEndCallbacks: TypeAlias = BatchEndCallback | Sequence[BatchEndCallback] | None
EpochEndCallback: TypeAlias = Callable[[int, Symbol, Parameters, Parameters], object]
EpochEndCallbacks: TypeAlias = EpochEndCallback | Sequence[EpochEndCallback] | None


class Logger(Protocol):
    """A `logging.Logger`, or the `logging` module itself."""

    def info(self, message: str, /, *values: object) -> None: ...
    def warning(self, message: str, /, *values: object) -> None: ...


class ModuleNotReady(Coded, AssertionError):
    """A module was used before it was bound, or given its parameters or optimizer."""

    code = "not-initialized"


@overload
def as_list(items: Sequence[Item] | None) -> list[Item]: ...
@overload
def as_list(items: Item | Sequence[Item] | None) -> list[Item]: ...
def as_list(items: object) -> list[Any]:
    return [] if items is None else list(items) if isinstance(items, list | tuple) else [items]


def _notify(callbacks: Callback | Sequence[Callback] | None, *arguments: object) -> None:
    for callback in as_list(callbacks):
        callback(*arguments)


def _as_metric(spelling: MetricLike) -> EvalMetric:
    return spelling if isinstance(spelling, metric.EvalMetric) else metric.create(spelling)


class BaseModule:
    """The base class of modules. A subclass defines binding, parameters, `forward`, `backward` and `update`.

    Progress goes to `logger`. The methods' `sparse_row_id_fn` chooses rows to fetch ahead in MXNet, and has
    no effect here, where parameters are always whole.
    """

    symbol: Symbol | None

    if TYPE_CHECKING:

        @property
        def data_names(self) -> list[str]: ...
        @property
        def output_names(self) -> list[str]: ...
        @property
        def data_shapes(self) -> InputShapes | None: ...
        @property
        def output_shapes(self) -> InputShapes: ...
        def bind(
            self,
            data_shapes: InputShapes,
            label_shapes: InputShapes | None = None,
            for_training: bool = True,
            inputs_need_grad: bool = False,
            force_rebind: bool = False,
            shared_module: None = None,
            grad_req: GradReq = "write",
        ) -> None: ...
        def init_params(
            self,
            initializer: Init | None = ...,
            arg_params: GivenParameters | None = None,
            aux_params: GivenParameters | None = None,
            allow_missing: bool = False,
            force_init: bool = False,
            allow_extra: bool = False,
        ) -> None: ...
        def init_optimizer(
            self,
            kvstore: str | KVStore | None = "local",
            optimizer: str | Optimizer = "sgd",
            optimizer_params: OptimizerParams = ...,
            force_init: bool = False,
        ) -> None: ...
        def get_params(self) -> tuple[Parameters, Parameters]: ...
        def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None: ...
        def backward(self, out_grads: OutGrads = None) -> None: ...
        def update(self) -> None: ...
        def update_metric(
            self, eval_metric: EvalMetric, labels: Labels, pre_sliced: bool = False
        ) -> None: ...
        def install_monitor(self, mon: Monitor) -> None: ...
        # Each entry is an array or, without `merge_multi_context`, a list with one for each device.
        def get_outputs(self, merge_multi_context: bool = True) -> list[Any]: ...
        def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]: ...

    def __init__(self, logger: Logger = logging) -> None:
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

    def prepare(self, data_batch: DataBatch, sparse_row_id_fn: object = None) -> None:
        """Called ahead of each batch. Nothing needs fetching by default."""

    def forward_backward(self, data_batch: DataBatch) -> None:
        self.forward(data_batch, is_train=True)
        self.backward()

    def set_params(
        self,
        arg_params: GivenParameters | None,
        aux_params: GivenParameters | None,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        self.init_params(None, arg_params, aux_params, allow_missing, force_init, allow_extra)

    def save_params(self, fname: PathLike) -> None:
        write_parameters(fname, *self.get_params())

    def load_params(self, fname: PathLike) -> None:
        self.set_params(*read_parameters(fname, self.symbol))

    def _inferred(
        self, batches: BatchSource, count: int | None, reset: bool
    ) -> Iterator[tuple[int, DataBatch]]:
        if reset:
            batches.reset()
        for number, batch in enumerate(itertools.islice(batches, count)):
            self.prepare(batch)
            self.forward(batch, is_train=False)
            yield number, batch

    def _measure(self, eval_metric: EvalMetric, batch: Batch) -> None:
        if isinstance(batch, list):
            self.update_metric(eval_metric, [part.label for part in batch], pre_sliced=True)
        else:
            self.update_metric(eval_metric, batch.label)

    def score(
        self,
        eval_data: BatchSource,
        eval_metric: MetricLike,
        num_batch: int | None = None,
        batch_end_callback: BatchEndCallbacks = None,
        score_end_callback: BatchEndCallbacks = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: object = None,
    ) -> NameValues:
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
        self,
        eval_data: BatchSource,
        num_batch: int | None = None,
        reset: bool = True,
        sparse_row_id_fn: object = None,
    ) -> Iterator[tuple[list[Array], int, DataBatch]]:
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
        eval_data: BatchSource | Array | np.ndarray,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: object = None,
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
        train_data: BatchSource,
        eval_data: BatchSource | None = None,
        eval_metric: MetricLike = "acc",
        epoch_end_callback: EpochEndCallbacks = None,
        batch_end_callback: BatchEndCallbacks = None,
        kvstore: str | KVStore | None = "local",
        optimizer: str | Optimizer = "sgd",
        optimizer_params: OptimizerParams = DEFAULT_OPTIMIZER_PARAMS,
        eval_end_callback: BatchEndCallbacks = None,
        eval_batch_end_callback: BatchEndCallbacks = None,
        initializer: Init | None = DEFAULT_INITIALIZER,
        arg_params: GivenParameters | None = None,
        aux_params: GivenParameters | None = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: MetricLike | None = None,
        monitor: Monitor | None = None,
        sparse_row_id_fn: object = None,
    ) -> None:
        """Bind and initialize where that is not done yet, then train from `begin_epoch` to `num_epoch`.

        Args:
            train_data, eval_data: Iterators of batches. `eval_data` is scored after each epoch.
            eval_metric, validation_metric: Anything that `mx.metric.create` takes; the first is the default
                of the second.
            epoch_end_callback: Functions of (epoch, symbol, arg_params, aux_params).
            batch_end_callback, eval_end_callback, eval_batch_end_callback: Functions of a `BatchEndParam`.
            kvstore, optimizer, optimizer_params: For `init_optimizer`.
            initializer, arg_params, aux_params, allow_missing, force_init: For `init_params`.
            force_rebind: For `bind`.
            monitor: A `Monitor` to report on the training batches.
        """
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
        self,
        epoch: int,
        train_data: BatchSource,
        eval_metric: EvalMetric,
        callbacks: BatchEndCallbacks,
        monitor: Monitor | None,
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
