"""Trainer: applies an optimizer to parameters, on every device that holds them."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from .. import kvstore as kvstores
from .. import optimizer as optimizers
from ..core import watch
from ..core.compat.dialect import dialect
from ..core.compat.module_paths import is_ours
from ..core.devices import Context
from ..core.eager.tape import grad_of
from ..core.eager.tensor import Tensor
from ..core.errors import BadArgument, DeviceConflict, StaleGradient, Unsupported
from ..core.execute import settrace_pause
from ..core.formats.files import PathLike, reading
from ..core.record import birth_of, note_birth
from ..frontend.namespace import default_arrays
from ..optimizer.fused_step import step_together
from .parameter import Parameter

__all__ = ["Trainer"]


def _weights(params: list[Parameter]) -> list[Tensor]:
    return [tensor for param in params for tensor in param._tensors.values()]


def _is_built_in(optimizer: optimizers.Optimizer) -> bool:
    scheduler = optimizer.lr_scheduler
    return is_ours(type(optimizer)) and (scheduler is None or is_ours(type(scheduler)))


class _LossScaler(Protocol):
    @property
    def loss_scale(self) -> float: ...
    def has_overflow(self, params: Iterable[Parameter]) -> bool: ...


class Trainer:
    """Updates parameters from their gradients with an optimizer.

    Args:
        params: The parameters to train, as a dict or a list; usually `net.collect_params()`.
        optimizer: An Optimizer, or the name of one, such as "sgd".
        optimizer_params: The arguments of a named optimizer, such as `{"learning_rate": 0.1}`.
        kvstore: A KVStore or its name. Gradients on several devices are summed unless this is None.
        compression_params: Not supported: giving any raises.
        update_on_kvstore: If False, each device's copy is updated by itself. Otherwise the first one is
            updated, and copied to the others.
    """

    # What packages look at before they call `_init_kvstore`.
    _kv_initialized, _params_to_init, _update_on_kvstore = True, (), False
    _amp_loss_scaler: _LossScaler | None = None  # set by `amp.init_trainer`

    def __init__(
        self,
        params: Mapping[str, Parameter] | Sequence[Parameter],
        optimizer: optimizers.Optimizer | str,
        optimizer_params: Mapping[str, object] | None = None,
        kvstore: kvstores.KVStoreBase | str | None = "device",
        compression_params: Mapping[str, object] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        if compression_params:
            raise Unsupported("gradient compression is not supported")
        self._params = _listed(params)
        note_birth(self)
        self._kvstore = kvstores.create(kvstore) if kvstore and isinstance(kvstore, str) else kvstore or None
        self._updates_once, self._is_reduced = (
            self._kvstore is not None and update_on_kvstore is not False,
            False,
        )
        if not isinstance(optimizer, optimizers.Optimizer):
            optimizer = optimizers.create(optimizer, **optimizer_params or {})
        elif optimizer_params:
            raise BadArgument("optimizer_params cannot be given with an Optimizer that is already made")
        self._updaters: list[optimizers.Updater] = []
        self._adopt(optimizer)
        self._scale = optimizer.rescale_grad
        self._check_contexts()
        for param in self._params:
            param._trainer = weakref.proxy(self)

    def _adopt(self, optimizer: optimizers.Optimizer) -> None:
        self._optimizer, optimizer.param_dict = optimizer, dict(enumerate(self._params))

    def _check_contexts(self) -> list[Context]:
        """The devices of the parameters, which must agree. There is an updater for each."""
        first = self._params[0] if self._params else None
        devices = first.list_ctx() if first else []
        for param in self._params:
            if first and (list(param._tensors) or param.list_ctx()) != devices:
                raise DeviceConflict(
                    f"a Trainer's parameters must be on the same devices, but {first.name} is on {devices} "
                    f"and {param.name} is on {param.list_ctx()}",
                    devices=[", ".join(map(str, each.list_ctx())) for each in (first, param)],
                    sites=[first._identity.site, param._identity.site],
                )
        while len(self._updaters) < max(len(devices), 1):
            self._updaters.append(optimizers.get_updater(self._optimizer))
        self._contexts = devices
        return devices

    def _init_kvstore(self) -> None:
        """Packages call this before `_update`. Nothing here needs preparing."""

    _init_params = _init_kvstore

    @property
    def optimizer(self) -> optimizers.Optimizer:
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Sum the gradients across devices, divide them by `batch_size`, and update the parameters.

        Args:
            batch_size: The number of samples that the loss was summed over; 1 if it is already a mean.
            ignore_stale_grad: Skip parameters that no backward pass has reached since the last step,
                instead of raising.
        """
        self._begin(batch_size, ignore_stale_grad)
        self._allreduce_grads()
        self._update(ignore_stale_grad)

    def allreduce_grads(self) -> None:
        """The first half of `step`, for changing the summed gradients before `update`."""
        self._allreduce_grads()

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """The second half of `step`."""
        self._begin(batch_size, ignore_stale_grad)
        self._update(ignore_stale_grad)

    def _begin(self, batch_size: float, ignore_stale_grad: bool) -> None:
        if not batch_size:
            raise BadArgument("batch_size must not be 0: the gradients are divided by it")
        if not ignore_stale_grad:
            self._refuse_stale()
        self._optimizer.rescale_grad = self._scale / float(batch_size)
        watch.optimizer_steps(self._optimizer, birth_of(self), lambda: _weights(self._params))

    def _learning(self) -> list[tuple[int, Parameter]]:
        return [(index, param) for index, param in enumerate(self._params) if param._grad_req != "null"]

    def _refuse_stale(self) -> None:
        for _, param in self._learning():
            if not param._tensors:
                raise param._not_ready()
            for device, tensor in param._tensors.items():
                if not getattr(tensor.source, "is_fresh", False):
                    raise StaleGradient(
                        f"no backward pass has reached {param.name} on {device} since the last step",
                        param=param._identity,
                    )

    def _allreduce_grads(self) -> None:
        if self._kvstore is None:
            return
        self._is_reduced = True
        for _, param in self._learning():
            if len(param._tensors) > 1:
                grads = [grad for tensor in param._tensors.values() if (grad := grad_of(tensor))]
                total = kvstores.summed(grads)
                for grad in grads:
                    grad.overwrite(total)

    def _update(self, ignore_stale_grad: bool = False) -> None:
        if settrace_pause.tracer and _is_built_in(self._optimizer):
            settrace_pause.call(self._apply_optimizer, ignore_stale_grad)
        else:
            self._apply_optimizer(ignore_stale_grad)

    def _apply_optimizer(self, ignore_stale_grad: bool) -> None:
        if not ignore_stale_grad:
            self._refuse_stale()
        if self._updates_once and not self._is_reduced:
            self._allreduce_grads()
        self._is_reduced = False
        if self._amp_loss_scaler is not None and self._amp_loss_scaler.has_overflow(self._params):
            return
        wrap, devices = default_arrays().wrap, self._check_contexts()
        if len(devices) == 1 and step_together(self._updaters[0], self._learning(), devices[0]):
            return
        groups = [devices] if self._updates_once else [[device] for device in devices]
        for index, param in self._learning():
            for updater, group in zip(self._updaters, groups if param._tensors else ()):
                first, *others = copies = [param._tensors[device] for device in group]
                if any(map(_is_fresh, copies)):
                    updater(index, grad := wrap(first.source.grad), wrap(first))
                    for tensor in others:
                        tensor.overwrite_rows(first, self._optimizer._stepped_rows(index, grad))
                    for tensor in copies:
                        tensor.source.is_fresh = False

    def save_states(self, fname: PathLike) -> None:
        """Save the optimizer's settings, step counts and momenta. The file holds only data."""
        self._updaters[0]._save(fname, dump_optimizer=True)

    def load_states(self, fname: PathLike) -> None:
        """Resume from a file that `save_states` wrote, here or in MXNet. No code in the file is run."""
        shapes = {index: param.shape for index, param in enumerate(self._params) if param._has_shape}
        self._check_contexts()
        with reading(fname) as stream:
            for updater in self._updaters:
                updater._load(stream, str(fname), shapes)
        self._adopt(self._updaters[0].optimizer)
        for updater in self._updaters:
            updater.optimizer = self._optimizer


def _is_fresh(tensor: Tensor) -> bool:
    return getattr(tensor.source, "is_fresh", False)


def _listed(params: Mapping[str, Parameter] | Sequence[Parameter]) -> list[Parameter]:
    if isinstance(params, Mapping):
        # The order numbers the saved states.
        params = [params[name] for name in (list(params) if dialect.gluon2 else sorted(params))]
    if not isinstance(params, list | tuple):
        raise BadArgument(
            f"a Trainer takes a list or a dict of Parameters, such as net.collect_params(), "
            f"not a {type(params).__name__}"
        )
    for param in params:
        if not isinstance(param, Parameter):
            raise BadArgument(f"a Trainer takes Parameters, but got a {type(param).__name__}")
    return list(dict.fromkeys(params))
