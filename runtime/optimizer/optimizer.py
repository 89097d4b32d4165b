"""`Optimizer`, the base class: learning rates, weight decay, step counts and float32 master weights."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar

import numpy as np

from ..core import watch
from ..core.compat.dialect import dialect
from ..core.errors import BadArgument, suggestion
from ..core.support.lazy_imports import members_of_package
from ..frontend.array import Array

Index: TypeAlias = int | str  # what a weight is known by: its number, or its key in a KVStore
Registered = TypeVar("Registered", bound="type[Optimizer]")


class Multipliers(Protocol):
    """What an optimizer reads from a Gluon `Parameter`."""

    lr_mult: float
    wd_mult: float


class SymbolAttributes(Protocol):
    """What an optimizer reads from a `Symbol`."""

    def attr_dict(self) -> dict[str, dict[str, str]]: ...

    def list_arguments(self) -> list[str]: ...


def listed(index: object, *others: object) -> tuple[Any, ...]:
    """The arguments of `update` as lists. MXNet 1.x passes one weight at a time, and 2.0 several."""
    return (index, *others) if isinstance(index, list | tuple) else ([index], *([each] for each in others))


class Optimizer:
    """The base of optimizers. Every built-in optimizer also takes these arguments, by keyword.

    Their formulas call the weight `w`, its learning rate `lr` and its count of updates `t`. `g` is
    `clip(rescale_grad * grad) + wd * w`, but lacks the last term where a formula applies `wd` itself. Under
    1.x rules Adam, Adamax, Nadam, FTML and RMSProp add that term before they clip; AdaBelief always does.

    A subclass defines `create_state`, and either 1.x's `update(index, weight, grad, state)` or 2.0's
    `step(indices, weights, grads, states)`.

    Args:
        rescale_grad: Multiplies every gradient. `Trainer.step` divides it by the batch size.
        param_idx2name: The name of each weight, by its index.
        wd: The weight decay: the coefficient of an L2 penalty.
        clip_gradient: Clips each element of the rescaled gradient to plus or minus this. None does not clip.
        learning_rate: The step size. None means the scheduler's `base_lr`, or 0.01 without a scheduler.
        lr_scheduler: An `LRScheduler`, which gives the rate for each count of updates.
        sym: A Symbol whose variables carry `lr_mult` and `wd_mult`.
        begin_num_update: The count of updates to start from, when training is resumed.
        multi_precision: Keep a float32 copy of each float16 weight, and update that.
        param_dict: The Gluon `Parameter` at each index, for its `lr_mult` and `wd_mult`. `Trainer` sets it.
        aggregate_num: How many weights MXNet updates in one kernel. It does not change results.
        use_fused_step: Have `update` call `fused_step` rather than `step`. Built-in optimizers do the same in
            both.
    """

    opt_registry: ClassVar[dict[str, type[Optimizer]]] = {}

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[Any, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Any = None,  # an LRScheduler, or any function of the update count
        sym: SymbolAttributes | None = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Any, Multipliers] | None = None,
        aggregate_num: int | None = None,
        use_fused_step: bool | None = None,
    ) -> None:
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self.lr: Any = 0.01 if learning_rate is None and lr_scheduler is None else learning_rate
        self.lr_scheduler = lr_scheduler
        if lr_scheduler is not None and learning_rate is not None:
            lr_scheduler.base_lr = learning_rate
        self.begin_num_update = self.num_update = begin_num_update
        self._all_index_update_counts: dict[int, dict[Index, int]] = {}
        self._set_current_context(0)
        self.multi_precision, self.use_fused_step = multi_precision, bool(use_fused_step)
        self.aggregate_num = aggregate_num or int(dialect.gluon2)
        self.idx2name, self.param_dict = dict(param_idx2name or {}), param_dict or {}
        self.sym_info: tuple[Any, ...] = () if sym is None else (sym.attr_dict(), sym.list_arguments())
        self.allow_np_array = dialect.np_array
        self.set_lr_mult({})
        self.set_wd_mult({})
        watch.optimizer_made(self)

    def __getstate__(self) -> dict[str, object]:
        return {name: each for name, each in vars(self).items() if name != "_scheduled"} | {"param_dict": {}}

    def __setstate__(self, saved: dict[str, object]) -> None:
        vars(self).update({"param_dict": {}, "use_fused_step": False} | saved)  # MXNet's pickles lack these.

    @staticmethod
    def register(klass: Registered) -> Registered:
        """A class decorator that makes an optimizer available by its lower-case name."""
        name = klass.__name__.lower()
        if held := Optimizer.opt_registry.get(name):
            warnings.warn(f"the optimizer {name!r} from {held.__module__} is replaced", stacklevel=2)
        Optimizer.opt_registry[name] = klass
        return klass

    @staticmethod
    def create_optimizer(name: str, **kwargs: Any) -> Optimizer:
        known, key = Optimizer.opt_registry, str(name).lower()
        if key not in known:
            hint = suggestion(key, known) or f" There are: {', '.join(sorted(known))}."
            raise BadArgument(f"there is no optimizer {name!r}.{hint}")
        return known[key](**kwargs)

    # Rates and decays

    @property
    def learning_rate(self) -> float:
        if self.lr_scheduler is None:
            return self.lr
        self._scheduled = self.lr_scheduler(self.num_update)  # for the run's history
        return self._scheduled

    def set_learning_rate(self, lr: float) -> None:
        if self.lr_scheduler is not None:
            raise UserWarning(
                "the learning rate cannot be set, as it comes from the optimizer's lr_scheduler"
            )
        self.lr = lr

    def _declared(self, key: str) -> dict[Index, float]:
        """The multipliers that the symbol's variables carry."""
        attributes, names = self.sym_info or ({}, ())
        return {name: float(attributes[name][key]) for name in names if key in attributes.get(name, ())}

    def set_lr_mult(self, args_lr_mult: Mapping[Any, float]) -> None:
        """Scale the learning rates of some weights, given by name or index."""
        self.lr_mult = self._declared("__lr_mult__") | dict(args_lr_mult)

    def set_wd_mult(self, args_wd_mult: Mapping[Any, float]) -> None:
        """Likewise for weight decay. In 1.x, of named arrays only weights and gammas decay by default."""
        names = () if dialect.gluon2 else self.idx2name.values()
        spared: dict[Index, float] = {name: 0.0 for name in names if not name.endswith(("_weight", "_gamma"))}
        self.wd_mult = spared | self._declared("__wd_mult__") | dict(args_wd_mult)

    def _multiplier(self, kind: str, index: Index) -> float:
        if index in self.param_dict:
            return getattr(self.param_dict[index], kind)
        table = getattr(self, kind)
        return table[index] if index in table else table.get(self.idx2name.get(index), 1.0)

    def _get_lr(self, index: Index) -> float:
        return self.learning_rate * self._multiplier("lr_mult", index)

    def _get_wd(self, index: Index) -> float:
        return self.wd * self._multiplier("wd_mult", index)

    def _get_lrs(self, indices: Sequence[Index]) -> list[float]:
        return [self._get_lr(index) for index in indices]

    def _get_wds(self, indices: Sequence[Index]) -> list[float]:
        return [self._get_wd(index) for index in indices]

    # Counting steps

    def _set_current_context(self, device_id: int) -> None:
        """Each device's copy of a weight is updated once a step, so each has its own counts."""
        self._index_update_count = self._all_index_update_counts.setdefault(device_id, {})

    _set_current_device = _set_current_context

    def _update_count(self, index: Index | Sequence[Index]) -> None:
        counts = self._index_update_count
        for each in index if isinstance(index, (list, tuple)) else (index,):
            count = counts[each] = counts.get(each, self.begin_num_update) + 1
            if count > self.num_update:
                self.num_update = count

    # Updating

    def create_state(self, index: Index, weight: Array) -> Any:
        """What the optimizer keeps for this weight between steps."""
        return None

    def _has_master(self, weight: Array) -> bool:
        return self.multi_precision and weight.dtype == np.float16

    def _master_first(self, pair: Any) -> Any:
        """Swaps the master weight and its state, for optimizers whose state files have them the other way."""
        return pair

    def create_state_multi_precision(self, index: Index, weight: Array) -> Any:
        """For a float16 weight with `multi_precision`: (a float32 copy, the state for that copy)."""
        if self._has_master(weight):
            master = weight.detach().astype("float32")
            return self._master_first((master, self.create_state(index, master)))
        if weight.dtype == np.float16:
            warnings.warn("float16 weights lose small updates; consider multi_precision=True", stacklevel=2)
        return self.create_state(index, weight)

    def _in_full_precision(self, weight: Array, grad: Array, state: object) -> tuple[Array, Array, object]:
        if not self._has_master(weight):
            return weight, grad, state
        master, state = self._master_first(state)
        return master, grad.astype("float32"), state

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        indices, weights, grads, states = listed(index, weight, grad, state)
        precise = [self._in_full_precision(*each) for each in zip(weights, grads, states)]
        self.update(index, *(map(list, zip(*precise)) if indices is index else precise[0]))
        for key, each, (master, slope, _) in zip(indices, weights, precise):
            if master is not each:
                rows = self._stepped_rows(key, slope)
                each._tensor("an update").overwrite_rows(master._tensor("an update"), rows)

    def _stepped_rows(self, index: Index, grad: Array) -> np.ndarray | None:
        """The only rows that an update with `grad` changes, if they are known."""
        return None

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Change `weight` and `state` in place. The arguments may also be lists."""
        (self.fused_step if self.use_fused_step else self.step)(*listed(index, weight, grad, state))

    def step(
        self,
        indices: Sequence[Index],
        weights: Sequence[Array],
        grads: Sequence[Array],
        states: Sequence[Any],
    ) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define update or step")

    def fused_step(
        self,
        indices: Sequence[Index],
        weights: Sequence[Array],
        grads: Sequence[Array],
        states: Sequence[Any],
    ) -> None:
        self.step(indices, weights, grads, states)


register = Optimizer.register
create = Optimizer.create_optimizer


__getattr__ = members_of_package(globals())
