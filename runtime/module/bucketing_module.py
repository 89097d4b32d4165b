"""BucketingModule: a Symbol for each bucket of inputs, all with the same parameters."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self, TypeAlias

from ..core.errors import BadArgument
from ..core.formats.files import PathLike
from ..core.ir.naming import NameManager
from ..executor import GradReq
from ..io.batches import DataBatch, InputShapes
from ..monitor import Monitor
from ..symbol import Symbol
from .base_module import BaseModule, Logger
from .checkpoints import load_params
from .module import Module

SymbolGenerator: TypeAlias = Callable[[Any], tuple[Symbol, Sequence[str] | None, Sequence[str] | None]]


def _of_current(name: str) -> Any:
    return property(lambda self: getattr(self._current, name))


def _of_default(name: str) -> Any:
    return property(lambda self: getattr(self._default, name))


class BucketingModule(BaseModule):
    """A module with a Symbol for each bucket, such as each sequence length. All share their parameters.

    Args:
        sym_gen: Maps a bucket key to (symbol, data names, label names).
        default_bucket_key: The bucket that is bound first. Its symbol must have every parameter.
        logger, arguments, options: The rest of `Module`'s arguments, from `logger` on.
    """

    def __init__(
        self,
        sym_gen: SymbolGenerator,
        default_bucket_key: Hashable = None,
        logger: Logger = logging,
        *arguments: Any,
        **options: Any,
    ) -> None:
        if default_bucket_key is None:
            raise BadArgument("a BucketingModule needs default_bucket_key")
        self.logger, self._default_bucket_key = logger, default_bucket_key

        def make(key: Hashable) -> Module:
            with NameManager():  # Unnamed layers must get the same names in every bucket.
                return Module(*sym_gen(key), logger, *arguments, **options)

        self._make = make
        self._default = self._current = make(default_bucket_key)
        self._buckets = {default_bucket_key: self._default}

    binded, params_initialized, optimizer_initialized, for_training, inputs_need_grad = map(
        _of_default,
        ["binded", "params_initialized", "optimizer_initialized", "for_training", "inputs_need_grad"],
    )
    init_params, get_params, save_checkpoint = map(
        _of_default, ["init_params", "get_params", "save_checkpoint"]
    )
    _curr_module = property(lambda self: self._current)
    symbol, data_names, output_names, data_shapes, label_shapes, output_shapes = map(
        _of_current, ["symbol", "data_names", "output_names", "data_shapes", "label_shapes", "output_shapes"]
    )
    backward, update, update_metric, get_outputs, get_input_grads, get_states, set_states = map(
        _of_current,
        ["backward", "update", "update_metric", "get_outputs", "get_input_grads", "get_states", "set_states"],
    )

    @classmethod
    def load(
        cls,
        prefix: PathLike,
        epoch: int,
        sym_gen: Any = None,
        default_bucket_key: Hashable = None,
        **options: Any,
    ) -> Self:
        """A module with the parameters of a checkpoint. It still needs `bind`."""
        module = cls(sym_gen, default_bucket_key, **options)
        module._default._unbound, module._default.params_initialized = load_params(prefix, epoch), True
        return module

    def bind(
        self,
        data_shapes: InputShapes,
        label_shapes: InputShapes | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: BucketingModule | None = None,
        grad_req: GradReq = "write",
    ) -> None:
        """Bind the default bucket. The others are bound when a batch first calls for them."""
        if force_rebind or not self.binded:
            self._buckets, self._current = {self._default_bucket_key: self._default}, self._default
            self._grad_req = grad_req
        shared = shared_module._default if shared_module else None
        self._default.bind(
            data_shapes, label_shapes, for_training, inputs_need_grad, force_rebind, shared, grad_req
        )

    def switch_bucket(
        self, bucket_key: Hashable, data_shapes: InputShapes | None, label_shapes: InputShapes | None = None
    ) -> None:
        self._require("switch_bucket()")
        if bucket_key not in self._buckets:
            module, default = self._make(bucket_key), self._default
            if extra := [name for name in module._param_names if name not in default._param_names]:
                raise BadArgument(f"the bucket {bucket_key!r} has parameters that the default lacks: {extra}")
            if data_shapes is None:
                raise BadArgument(f"the first batch of the bucket {bucket_key!r} needs provide_data")
            modes = self.for_training, self.inputs_need_grad
            module.bind(data_shapes, label_shapes, *modes, shared_module=default, grad_req=self._grad_req)
            module.install_monitor(default._monitor)
            self._buckets[bucket_key] = module
        self._current = self._buckets[bucket_key]

    def init_optimizer(self, *arguments: Any, **options: Any) -> None:
        self._default.init_optimizer(*arguments, **options)
        for module in self._buckets.values():
            module.borrow_optimizer(self._default)

    def install_monitor(self, mon: Monitor | None) -> None:
        for module in self._buckets.values():
            module.install_monitor(mon)

    def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None:
        key = self._default_bucket_key if data_batch.bucket_key is None else data_batch.bucket_key
        self.switch_bucket(key, data_batch.provide_data, data_batch.provide_label)
        self._current.forward(data_batch, is_train)
