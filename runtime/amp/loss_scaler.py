"""Dynamic loss scaling."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..core.eager.tape import grad_of
from ..core.sparse.arrays import stored_on

if TYPE_CHECKING:
    from ..gluon.parameter import Parameter

__all__ = ["LossScaler"]

MIN_SCALE = 2.0**-24  # A gradient that is NaN at any scale would otherwise take it down to zero.


class LossScaler:
    """Halves the scale after an overflow, and doubles it after 2,000 steps without one.

    As in MXNet, a new scale takes effect one step later. The private fields have MXNet's names.
    """

    def __init__(self) -> None:
        self._loss_scale = self._next_loss_scale = 2.0**16
        self._max_loss_scale = 2.0**24
        self._scale_seq_len = 2000
        self._unskipped = 0

    @property
    def loss_scale(self) -> float:
        return self._loss_scale

    def has_overflow(self, params: Iterable[Parameter]) -> bool:
        """Whether a gradient of `params` is infinite or NaN. Each call counts as a step."""
        grads = (grad_of(each) for param in params for each in param._tensors.values())
        overflows = not all(
            x.device.xp.isfinite(stored_on(x.device, x.data)).all() for x in grads if x is not None
        )
        self._loss_scale = self._next_loss_scale
        self._unskipped = 0 if overflows else self._unskipped + 1
        if overflows:
            self._next_loss_scale = max(self._loss_scale / 2, MIN_SCALE)
        elif self._unskipped >= self._scale_seq_len:
            self._next_loss_scale, self._unskipped = min(self._loss_scale * 2, self._max_loss_scale), 0
        return overflows
