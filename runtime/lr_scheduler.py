"""Learning rate schedules: the rate as a function of the number of updates made."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from .core.errors import BadArgument

__all__ = ["CosineScheduler", "FactorScheduler", "LRScheduler", "MultiFactorScheduler", "PolyScheduler"]


class LRScheduler:
    """The base of learning rate schedules. A subclass defines `__call__(num_update)`, which gives the rate.

    Args:
        base_lr: The rate after the warm-up and before any decay. An optimizer that is given a `learning_rate`
            overwrites it.
        warmup_steps: The number of updates in the warm-up.
        warmup_begin_lr: The rate at the start of the warm-up.
        warmup_mode: "linear" rises from `warmup_begin_lr` to `base_lr`. "constant" stays at
            `warmup_begin_lr`.
    """

    def __init__(
        self,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        if warmup_steps < 0:
            raise BadArgument(f"warmup_steps must be at least 0, not {warmup_steps}")
        if warmup_begin_lr > base_lr:
            raise BadArgument(f"warmup_begin_lr, {warmup_begin_lr}, must not exceed base_lr, {base_lr}")
        if warmup_mode not in ("linear", "constant"):
            raise BadArgument(f"warmup_mode must be 'linear' or 'constant', not {warmup_mode!r}")
        self.base_lr = self.warmup_final_lr = base_lr
        self.warmup_steps, self.warmup_begin_lr, self.warmup_mode = warmup_steps, warmup_begin_lr, warmup_mode

    def get_warmup_lr(self, num_update: int) -> float:
        progress = num_update / self.warmup_steps if self.warmup_mode == "linear" else 0
        return self.warmup_begin_lr + progress * (self.warmup_final_lr - self.warmup_begin_lr)

    def __call__(self, num_update: int) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


def _check_steps(steps: Sequence[int], factor: float) -> None:
    if not steps or any(before >= after for before, after in itertools.pairwise([0, *steps])):
        raise BadArgument(f"the steps must be positive and increasing, not {list(steps)}")
    if factor > 1:
        raise BadArgument(f"factor must be at most 1, not {factor}")


class FactorScheduler(LRScheduler):
    """Step decay: multiplies the rate by `factor` at regular intervals.

    Args:
        step: The number of updates in an interval.
        factor: The multiplier, at most 1.
        stop_factor_lr: The rate never decays below this.
        base_lr, warmup_steps, warmup_begin_lr, warmup_mode: See `LRScheduler`.
    """

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        _check_steps([step], factor)
        self.step, self.factor, self.stop_factor_lr = step, factor, stop_factor_lr
        self.count = 0  # the updates whose decay `base_lr` already includes

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        if (due := math.ceil((num_update - self.count) / self.step) - 1) > 0:
            self.count += due * self.step
            self.base_lr = max(self.base_lr * self.factor**due, self.stop_factor_lr)
        return self.base_lr


class MultiFactorScheduler(LRScheduler):
    """Step decay: multiplies the rate by `factor` at given milestones.

    Args:
        step: The increasing update counts after which the rate decays.
        factor: The multiplier, at most 1.
        base_lr, warmup_steps, warmup_begin_lr, warmup_mode: See `LRScheduler`.
    """

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        _check_steps(step, factor)
        self.step, self.factor = list(step), factor
        self.cur_step_ind = 0  # the steps whose decay `base_lr` already includes

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        due = sum(num_update > step for step in self.step[self.cur_step_ind :])
        self.cur_step_ind += due
        self.base_lr *= self.factor**due
        return self.base_lr


class _Annealing(LRScheduler):
    """Falls from `base_lr` to `final_lr` between the warm-up and `max_update`.

    As in MXNet, it starts from the rate that it was made with, whatever the optimizer is given.
    """

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if max_update < 1:
            raise BadArgument(f"max_update must be at least 1, not {max_update}")
        self.max_update, self.final_lr, self.base_lr_orig = max_update, final_lr, base_lr
        self.max_steps = max_update - warmup_steps

    def _remaining(self, progress: float) -> float:
        raise NotImplementedError

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        if num_update <= self.max_update:
            progress = (num_update - self.warmup_steps) / self.max_steps if self.max_steps else 1.0
            self.base_lr = self.final_lr + self._remaining(progress) * (self.base_lr_orig - self.final_lr)
        return self.base_lr


class PolyScheduler(_Annealing):
    """Polynomial decay: `final_lr + (base_lr - final_lr) * (1 - progress)**pwr`.

    `progress` runs from 0 at the end of the warm-up to 1 at `max_update`.

    Args:
        max_update: The update at which the decay ends, counting those of the warm-up.
        base_lr: The rate at which the decay starts, whatever `learning_rate` the optimizer is given.
        pwr: The power; 1 gives linear decay.
        final_lr: The rate from `max_update` on.
        warmup_steps, warmup_begin_lr, warmup_mode: See `LRScheduler`.
    """

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, base_lr, final_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.power = pwr

    def _remaining(self, progress: float) -> float:
        return (1 - progress) ** self.power


class CosineScheduler(_Annealing):
    """Cosine decay: `final_lr + (base_lr - final_lr) * (1 + cos(pi * progress)) / 2`.

    `progress` runs from 0 at the end of the warm-up to 1 at `max_update`.

    Args:
        max_update: The update at which the decay ends, counting those of the warm-up.
        base_lr: The rate at which the decay starts, whatever `learning_rate` the optimizer is given.
        final_lr: The rate from `max_update` on.
        warmup_steps, warmup_begin_lr, warmup_mode: See `LRScheduler`.
    """

    def _remaining(self, progress: float) -> float:
        return math.cos(math.pi * progress / 2) ** 2
