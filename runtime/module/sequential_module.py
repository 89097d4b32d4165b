"""SequentialModule: modules in a chain, each fed the outputs of the one before."""

from __future__ import annotations

import copy
import logging
from collections import Counter
from typing import Any, Self

from ..core.errors import AssertedArgument, Unsupported
from ..executor import GradReq
from ..io.batches import DataBatch, InputShapes
from ..metric.base import EvalMetric
from ..monitor import Monitor
from .base_module import DEFAULT_INITIALIZER, BaseModule, Init, Labels, Logger, OutGrads
from .checkpoints import GivenParameters, Parameters


class SequentialModule(BaseModule):
    """A chain of modules, which `add` extends. Progress goes to `logger`."""

    META_TAKE_LABELS, META_AUTO_WIRING = "take_labels", "auto_wiring"
    symbol = None

    def __init__(self, logger: Logger = logging) -> None:
        super().__init__(logger)
        self._modules: list[BaseModule] = []
        self._labelled: list[BaseModule] = []
        self._wired: list[BaseModule] = []
        self.label_shapes: InputShapes | None = None

    def add(self, module: BaseModule, take_labels: bool = False, auto_wiring: bool = False) -> Self:
        """Append `module`, which is given the batch's labels if it is to `take_labels`.

        With `auto_wiring`, it takes the previous outputs by position, whatever their names.
        """
        self._modules.append(module)
        self._labelled += [module] * take_labels
        self._wired += [module] * auto_wiring
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    @property
    def data_names(self) -> list[str]:
        return self._modules[0].data_names if self._modules else []

    @property
    def output_names(self) -> list[str]:
        return self._modules[-1].output_names if self._modules else []

    @property
    def data_shapes(self) -> InputShapes | None:
        return self._modules[0].data_shapes

    @property
    def output_shapes(self) -> InputShapes:
        return self._modules[-1].output_shapes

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
        if shared_module is not None:
            raise Unsupported("a SequentialModule cannot share another module's parameters")
        if not self._modules:
            raise AssertedArgument("add() a module before bind()")
        for index, module in enumerate(self._modules):
            if module in self._wired:
                if len(module.data_names) != len(data_shapes):
                    raise AssertedArgument(
                        f"module {index} takes {module.data_names}, but is fed {data_shapes}"
                    )
                data_shapes = [(name, shape) for name, (_, shape) in zip(module.data_names, data_shapes)]
            labels = label_shapes if module in self._labelled else None
            passes_back = inputs_need_grad or (for_training and index > 0)
            module.bind(data_shapes, labels, for_training, passes_back, force_rebind, None, grad_req)
            data_shapes = module.output_shapes
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad
        self.label_shapes = label_shapes if self._labelled else None

    def init_params(
        self,
        initializer: Init | None = DEFAULT_INITIALIZER,
        arg_params: GivenParameters | None = None,
        aux_params: GivenParameters | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        if self.params_initialized and not force_init:
            return
        self._require("init_params()", parameters=False)
        for module in self._modules:
            module.init_params(initializer, arg_params, aux_params, allow_missing, force_init, allow_extra)
        names = Counter(name for module in self._modules for group in module.get_params() for name in group)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise AssertedArgument(f"several modules have parameters named {', '.join(repeated)}")
        self.params_initialized = True

    def get_params(self) -> tuple[Parameters, Parameters]:
        self._require("get_params()")
        arguments, auxiliary = (
            {name: array for group in groups for name, array in group.items()}
            for groups in zip(*(module.get_params() for module in self._modules))
        )
        return arguments, auxiliary

    def init_optimizer(self, *arguments: Any, **options: Any) -> None:
        self._require("init_optimizer()")
        for module in self._modules:
            module.init_optimizer(*arguments, **options)
        self.optimizer_initialized = True

    def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None:
        self._require("forward()")
        batch = copy.copy(data_batch)
        for module in self._modules:
            module.forward(batch, is_train)
            batch.data = module.get_outputs()

    def backward(self, out_grads: OutGrads = None) -> None:
        self._require("backward()")
        for module in reversed(self._modules):
            module.backward(out_grads)
            if module is not self._modules[0]:
                out_grads = module.get_input_grads()

    def update(self) -> None:
        self._require("update()", optimizer=True)
        for module in self._modules:
            module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        return self._modules[-1].get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        return self._modules[0].get_input_grads(merge_multi_context)

    def update_metric(self, eval_metric: EvalMetric, labels: Labels, pre_sliced: bool = False) -> None:
        for module in self._labelled:
            module.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Monitor) -> None:
        for module in self._modules:
            module.install_monitor(mon)
