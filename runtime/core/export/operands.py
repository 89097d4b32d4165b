"""Expanding composite ops for export, on operands with symbolic sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ir.functional import Functional, Operand
from ..ir.op import Op
from .sizes import Extent, NeedsNumber, are_same


class _Operand(Operand):
    """Without the short cuts that compare sizes."""

    def reshape(self, shape: Sequence[int]) -> Operand:
        return self if are_same(shape, self.shape) else self.F._np_reshape(self, newshape=tuple(shape))

    def broadcast_to(self, shape: Sequence[int]) -> Operand:
        return self if are_same(shape, self.shape) else self.F._np_broadcast_to(self, shape=tuple(shape))


class SizedFunctional(Functional):
    """A `Functional` that never compares a symbolic size, which would fix it."""

    def __call__(self, op: Op, *operands: Operand) -> Any:
        outputs = self.all(op, *operands)
        return outputs[0] if len(outputs) == 1 else outputs

    def wrap(self, handles: Sequence[object]) -> list[Operand]:
        return [_Operand(self, handle) for handle in handles]

    def result_types(self, op: Op, *operands: Operand) -> list[tuple[tuple[Extent, ...], np.dtype]]:
        found = self._infer(op, [operand.handle for operand in operands])
        if any(size is None for each in found for size in each.shape):
            raise NeedsNumber
        return [(each.shape, each.dtype) for each in found]
