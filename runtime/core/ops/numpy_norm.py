"""Vector and matrix norms, as `mx.np.linalg` has them."""

from __future__ import annotations

import math

from ._common import Functional, Op, Operand, Relations, Shape, Type, op
from .numpy_base import distinct_axes, reduced_dims
from .unary import float_dtype

# The values of a norm's `flag`, as MXNet's files have them.
FLATTENED, BY_ORDER, SPECTRAL, FROBENIUS, NUCLEAR = -2, -1, 0, 1, 2


@op("_npi_norm")
class NumpyNorm(Op):
    """A vector norm over one axis, or a matrix norm over two."""

    ord: float = 2.0
    axis: Shape | None = None
    keepdims: bool = False
    flag: int = BY_ORDER

    def relate(self, s: Relations, data: Type) -> Type:
        count = len(distinct_axes(s, data, self.axis))
        allowed = {FLATTENED: (count,), FROBENIUS: (1, 2), NUCLEAR: (2,)}.get(self.flag, (1, 2))
        if count not in allowed or (count == 2 and abs(self.ord) not in (1, 2, math.inf)):
            s.fail(f"there is no such norm over {count} axes of {{0}}", data.cell, kind="rank")
        return s.tensor(reduced_dims(s, data, self.axis, self.keepdims), s.derived_dtype(float_dtype, data))

    def expand(self, F: Functional, data: Operand) -> Operand:
        ((shape, dtype),) = F.result_types(self, data)
        axes = range(data.ndim) if self.axis is None else self.axis
        return self._norm(F, data.astype(dtype), [axis % data.ndim for axis in axes]).reshape(shape)

    def _norm(self, F: Functional, data: Operand, axes: list[int]) -> Operand:
        extreme = F._np_max if self.ord > 0 else F._np_min
        if self.flag in (FLATTENED, FROBENIUS) or (len(axes) == 1 and self.ord == 2):
            return F.sqrt(F.square(data).sum(axes))
        if len(axes) == 2 and abs(self.ord) == 2:
            values = F._npi_svd(F._np_moveaxis(data, source=axes, destination=(-2, -1)))[1]
            return values.sum(-1) if self.flag == NUCLEAR else extreme(values, axis=-1)
        if len(axes) == 2:
            summed, compared = axes if abs(self.ord) == 1 else axes[::-1]
            return extreme(F.abs(data).sum(summed, keepdims=True), axis=compared)
        if math.isinf(self.ord):
            return extreme(F.abs(data), axis=axes)
        if self.ord == 0:
            return (1 - data.equals(0)).sum(axes)
        return (F.abs(data) ** self.ord).sum(axes) ** (1 / self.ord)
