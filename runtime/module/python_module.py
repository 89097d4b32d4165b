"""Modules that are written in Python, to be links of a SequentialModule."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .. import ndarray
from ..core.errors import AssertedArgument
from ..executor import GradReq
from ..frontend.array import Array
from ..io.batches import DataBatch, InputShapes
from ..metric.base import EvalMetric
from ..monitor import Monitor
from .base_module import BaseModule, Logger, OutGrads, as_list
from .checkpoints import Parameters


class PythonModule(BaseModule):
    """A module without parameters. A subclass defines `_compute_output_shapes`, `forward` and `backward`.

    Args:
        data_names, label_names, output_names: The names of its inputs, labels and outputs.
        logger: Where warnings go.
    """

    symbol = None
    data_names = property(lambda self: self._data_names)
    output_names = property(lambda self: self._output_names)
    data_shapes = property(lambda self: self._data_shapes)
    label_shapes = property(lambda self: self._label_shapes)
    output_shapes = property(lambda self: self._output_shapes)

    def __init__(
        self,
        data_names: Sequence[str],
        label_names: Sequence[str] | None,
        output_names: Sequence[str],
        logger: Logger = logging,
    ) -> None:
        super().__init__(logger)
        self._data_names, self._label_names = as_list(data_names), as_list(label_names)
        self._output_names = as_list(output_names)
        self._data_shapes: Any = None
        self._label_shapes: InputShapes | None = None
        self._output_shapes: InputShapes | None = None

    def _compute_output_shapes(self) -> InputShapes:
        raise NotImplementedError(f"{type(self).__name__} must define _compute_output_shapes")

    def bind(
        self,
        data_shapes: InputShapes,
        label_shapes: InputShapes | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: BaseModule | None = None,
        grad_req: GradReq = "write",
    ) -> None:
        if self._stays_bound(force_rebind):
            return
        if grad_req != "write":
            raise AssertedArgument(f"a PythonModule only writes its gradients, but grad_req is {grad_req!r}")
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad
        self._data_shapes, self._label_shapes = data_shapes, label_shapes
        self._output_shapes = self._compute_output_shapes()

    def get_params(self) -> tuple[Parameters, Parameters]:
        return {}, {}

    def init_params(self, *arguments: object, **options: object) -> None:
        self.params_initialized = True

    def init_optimizer(self, *arguments: object, **options: object) -> None:
        self.optimizer_initialized = True

    def update(self) -> None:
        """There is nothing to learn."""

    def install_monitor(self, mon: Monitor) -> None:
        """There is no executor to watch."""

    def update_metric(self, eval_metric: EvalMetric, labels: Any, pre_sliced: bool = False) -> None:
        if pre_sliced:
            raise AssertedArgument("a PythonModule takes whole batches, not one part for each device")
        if self._label_shapes is not None:
            eval_metric.update(labels, self.get_outputs())


class PythonLossModule(PythonModule):
    """A loss whose gradient is computed in Python. It passes its scores on unchanged.

    Args:
        name: Its output is called `NAME_output`.
        data_names, label_names: One name each, for the scores and for the labels.
        logger: Where warnings go.
        grad_func: Maps (scores, labels) to the scores' gradient. Or else define `_backward_impl`.
    """

    def __init__(
        self,
        name: str = "pyloss",
        data_names: Sequence[str] = ("data",),
        label_names: Sequence[str] = ("softmax_label",),
        logger: Logger = logging,
        grad_func: Callable[[Array, Array], ArrayLike] | None = None,
    ) -> None:
        super().__init__(data_names, label_names, [f"{name}_output"], logger)
        self._name, self._grad_func = name, grad_func
        # Each is an array once its pass has run.
        self._scores: Any = None
        self._labels: Any = None
        self._scores_grad: Array | None = None

    def _compute_output_shapes(self) -> InputShapes:
        return [(self._output_names[0], self._data_shapes[0][1])]

    def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None:
        self._scores = data_batch.data[0]
        if self.for_training if is_train is None else is_train:
            self._labels = data_batch.label[0]  # type: ignore[index]

    def backward(self, out_grads: OutGrads = None) -> None:
        if out_grads is not None:
            raise AssertedArgument("a loss comes last, so it takes no out_grads")
        self._backward_impl()

    def _backward_impl(self) -> None:
        if self._grad_func is None:
            raise NotImplementedError("pass grad_func, or define _backward_impl")
        self._scores_grad = ndarray.array(self._grad_func(self._scores, self._labels))

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        return [self._scores if merge_multi_context else [self._scores]]

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        return [self._scores_grad if merge_multi_context else [self._scores_grad]]
