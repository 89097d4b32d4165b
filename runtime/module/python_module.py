"""Modules that are written in Python, to be links of a SequentialModule."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import Any

from .. import ndarray
from ..core.errors import AssertedArgument
from .base_module import BaseModule, as_list
from .checkpoints import Parameters


class PythonModule(BaseModule):
    """It has no parameters. A subclass defines `_compute_output_shapes`, `forward` and `backward`."""

    symbol = None
    data_names = property(lambda self: self._data_names)
    output_names = property(lambda self: self._output_names)
    data_shapes = property(lambda self: self._data_shapes)
    label_shapes = property(lambda self: self._label_shapes)
    output_shapes = property(lambda self: self._output_shapes)

    def __init__(self, data_names: Any, label_names: Any, output_names: Any, logger: Any = logging) -> None:
        super().__init__(logger)
        self._data_names, self._label_names, self._output_names = map(
            as_list, (data_names, label_names, output_names)
        )
        self._data_shapes: Any = None
        self._label_shapes = self._output_shapes = None

    def _compute_output_shapes(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _compute_output_shapes")

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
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

    def init_params(self, *arguments: Any, **options: Any) -> None:
        self.params_initialized = True

    def init_optimizer(self, *arguments: Any, **options: Any) -> None:
        self.optimizer_initialized = True

    def update(self) -> None:
        """There is nothing to learn."""

    def install_monitor(self, mon: Any) -> None:
        """There is no executor to watch."""

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        if pre_sliced:
            raise AssertedArgument("a PythonModule takes whole batches, not one part for each device")
        if self._label_shapes is not None:
            eval_metric.update(labels, self.get_outputs())


class PythonLossModule(PythonModule):
    """Passes its scores on unchanged. Their gradient is `grad_func(scores, labels)`."""

    def __init__(
        self,
        name: str = "pyloss",
        data_names: Sequence[str] = ("data",),
        label_names: Sequence[str] = ("softmax_label",),
        logger: Any = logging,
        grad_func: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        super().__init__(data_names, label_names, [f"{name}_output"], logger)
        self._name, self._grad_func = name, grad_func
        self._scores = self._labels = self._scores_grad = None

    def _compute_output_shapes(self) -> Any:
        return [(self._output_names[0], self._data_shapes[0][1])]

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._scores = data_batch.data[0]
        if self.for_training if is_train is None else is_train:
            self._labels = data_batch.label[0]

    def backward(self, out_grads: Any = None) -> None:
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
